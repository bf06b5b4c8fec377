"""What the other floors may ask of a head."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..arrays import Allocator, Array

# Given a function of the targets y, returns its weighted mean over all the rows.
Average = Callable[[Callable[[Array], Array]], Array]


def floored_log(x: Array) -> Array:
    """ln x, where 0 counts as the least number of full precision."""
    return np.asarray(np.log(np.maximum(x, np.finfo(x.dtype).tiny)))


class Head(ABC):
    """A link and its loss. Losses work from z(L), never from a clipped h."""

    name: ClassVar[str]  # of the loss, as the public equations and the files have it
    out_activation: ClassVar[str]  # the link's name, for `out_activation_`
    exclusive: ClassVar[bool] = False  # whether the outputs add up to 1
    has_log_link: ClassVar[bool] = False

    def for_layer(self, n_outputs: int, multilabel: bool = False) -> "Head":
        """Return the head with this loss for such an output layer."""
        return self

    @abstractmethod
    def targets(self, stored: Array, n_outputs: int) -> Array:
        """Return y, with one column per sample, from targets as the rows store them."""

    @abstractmethod
    def output(self, z: Array, out: Array) -> Array:
        """Write h into `out`."""

    @abstractmethod
    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        """Return each sample's term of J, and δ(L)."""

    @abstractmethod
    def curvature(self, h: Array) -> Array:
        """Return the term's second derivative in each z(L), or a positive stand-in."""

    @abstractmethod
    def best_constant(self, mean: Array, m: float) -> Array:
        """Return the z(L) that predicts `mean`, the mean of y over m rows."""

    @abstractmethod
    def constant_cost(self, mean: Array, average: Average) -> float:
        """Return the loss of predicting `mean` for every row."""

    @abstractmethod
    def predict(self, z: Array) -> Array:
        """Return the predictions, in the form in which the rows store targets."""

    @abstractmethod
    def score_terms(self, z: Array, y: Array) -> Array:
        """Return the values, one column per sample, whose means give `score`."""

    @abstractmethod
    def expected(self, z: Array) -> Array:
        """Return what an ensemble averages: every class's probability, or h."""

    @abstractmethod
    def outcome(self, expected: Array, stored: Array) -> Array:
        """Return all that `deviance` needs of a prediction. It is linear in that."""

    @abstractmethod
    def deviance(self, outcome: Array, stored: Array) -> Array:
        """Return each sample's loss as scikit-learn has it. Leading axes are kept."""

    def second_derivative(self, h: Array, j: int, k: int) -> Array:
        """Return the term's derivative in the j-th and then the k-th z(L)."""
        return np.asarray(self.curvature(h[j]) * (j == k))

    def predictive_loss(self, z: Array, y: Array) -> Array:
        """Return each sample's loss by the usual measure, which may not be J's."""
        return self.loss_and_delta(z, y, np.empty)[0]

    def score(self, means: Array) -> float:
        """Return what the estimator's `score` would."""
        return float(means)
