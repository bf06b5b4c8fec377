"""What an ensemble is to predict, and how its predictions are judged."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._network.arrays import Array
from .._network.heads import Head, QuantityHead

# For the supervised encodings, more outputs are mixed down to this many.
_MAX_MIXED = 8


class Targets(NamedTuple):
    """y in the networks' units. Predictions have one column per sample."""

    values: Array  # class codes, or a row of quantities per sample
    sample_weight: Array
    n_outputs: int
    head: Head
    # The user's y is offset + unit · the networks', for each value that is predicted.
    offset: Array
    unit: Array
    extremes: Array  # the user's lowest and highest y

    @classmethod
    def of(cls, values: Array, s: Array | None, *others: Any) -> Self:
        """Give the sample weights that are above zero a mean of 1."""
        s = np.ones(len(values)) if s is None else s
        return cls(values, s / s[s > 0].mean(), *others)

    @property
    def unit_of_loss(self) -> float:
        """The factor from a loss in the networks' units to one in the user's."""
        degree = self.head.degree if isinstance(self.head, QuantityHead) else 0
        return float(np.mean(self.unit**degree))

    def take(self, rows: Array) -> "Targets":
        """Return those of some rows."""
        return self._replace(
            values=self.values[rows], sample_weight=self.sample_weight[rows]
        )

    def y(self) -> Array:
        """Return them as the head trains on them."""
        return self.head.targets(self.values, self.n_outputs)

    def few(self) -> Array:
        """Return `y` or, for many outputs, a few fixed random mixtures of it."""
        if self.n_outputs <= _MAX_MIXED:
            return self.y()
        mix = np.random.default_rng(0).standard_normal((self.n_outputs, _MAX_MIXED))
        pieces = np.array_split(self.values, len(self.values) // 4096 + 1)
        return np.hstack([mix.T @ self.head.targets(p, self.n_outputs) for p in pieces])

    def constant(self, n_rows: int) -> Array:
        """Return the best constant prediction, for so many rows."""
        s = self.sample_weight
        z = self.head.best_constant(np.array([y @ s for y in self.y()]) / s.sum(), s.sum())
        return self.head.expected(np.repeat(z[:, np.newaxis], n_rows, axis=1))

    def losses(self, predictions: Array) -> Array:
        """Return each row's loss."""
        return self.head.deviance(self.head.outcome(predictions, self.values), self.values)

    def loss(self, predictions: Array) -> float:
        """Return their weighted mean."""
        return float(np.average(self.losses(predictions), weights=self.sample_weight))
