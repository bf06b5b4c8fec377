"""One data set, ready to be trained on from any start and at any λ."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import entr

from .._network.arrays import Array
from .._network.parameters import roll, to_layers
from .._rows.base import Block, Rows, Sums
from .bases import Basis, input_basis
from .initialize import initial_weights
from .lbfgs import LBFGS
from .objective import Network, Objective
from .outliers import without_outliers
from .settings import Result, Settings
from .stochastic import State, run_epochs
from .stopping import History, Report
from .summary import Summary, summarize

# The largest ratio of a feature's mean to its spread at which float32 will do:
# for a line search, which must see tiny changes of J, and for predicting.
_MAX_OFFSET_TO_SEARCH = 1e2
_MAX_OFFSET_TO_PREDICT = 1e4
# Below this share of the baseline's cost, J is as good as zero.
_NEGLIGIBLE_COST = 1e-3
# A network whose z(L) has a smaller spread than this ignores its input.
_FLAT = 1e-3
# Outliers that inflate a spread this many times can stall a network.
_SWAMPED = 1e3


class Trainer:
    """Holds what runs on the same rows can share: their moments and basis."""

    def __init__(
        self, network: Network, rows: Rows, settings: Settings, validation: Rows | None
    ) -> None:
        self.network, self.rows, self.settings = network, rows, settings
        self.validation = validation
        self.summary: Summary = summarize(rows)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The precision in which to keep the trained weights."""
        return self.summary.precision(self.rows.dtype, _MAX_OFFSET_TO_PREDICT)

    @cached_property
    def baseline(self) -> float:
        """The cost of predicting the class frequencies for every row."""
        p = self.summary.frequencies.round(12).clip(0, 1)  # a constant y must cost 0
        if self.network.loss == "squared_error":
            return float(p @ (1 - p) / 2)
        if self.network.loss == "softmax":
            return float(entr(p).sum())
        return float((entr(p) + entr(1 - p)).sum())

    def objective(self, alpha: float, earlier_weight: float = 0) -> Objective:
        """Return J. `earlier_weight` adds the rows of earlier calls to λ/m's m."""
        dtype, weight = self.dtype, self.summary.weight
        if self.settings.solver == "lbfgs":
            dtype = self.summary.precision(dtype, _MAX_OFFSET_TO_SEARCH)
        decay = float(alpha) / (weight + earlier_weight)
        return Objective(self.network, self.rows, weight, decay, dtype)

    def random_weights(self, rng: np.random.Generator) -> Array:
        """Draw a starting point."""
        return initial_weights(self.network, self._typical[1], rng, self.settings.solver)

    def run(
        self, objective: Objective, weights: Array, report: Report, state: State
    ) -> Result:
        """Run the solver from `weights`. Only mini-batch solvers use `state`."""
        history = History(objective, self.validation, report)
        if self.settings.solver != "lbfgs":
            return run_epochs(objective, weights, self.settings, history, state)
        return self._run_lbfgs(objective, weights, history, near_minimum=False)

    def follow(self, alpha: float, minima: list[Array]) -> Result:
        """Run L-BFGS at the next λ of a path, given the minima at the earlier ones."""
        objective, start = self.objective(alpha), minima[-1]
        if len(minima) > 1:
            # The minimum tends to go on moving as it last did.
            move = minima[-1] - minima[-2]
            start = min([start, start + move / 2, start + move], key=objective.cost)
        history = History(objective, self.validation, lambda *_: None)
        return self._run_lbfgs(objective, start, history, near_minimum=True)

    def _run_lbfgs(
        self, objective: Objective, weights: Array, history: History, near_minimum: bool
    ) -> Result:
        weights = weights.astype(np.float64)
        if objective.decay:
            # Weights that no row can see are zero at the minimum. Start there.
            b, W = to_layers(roll(weights, self.network.sizes))[0]
            visible = self._basis.visible(W)
            b += (W - visible) @ self.summary.mean
            W[...] = visible
        floor = _NEGLIGIBLE_COST * (self.baseline or 1)
        solver = LBFGS(objective, self._basis, weights, self.settings, history, floor)
        result = solver.run(near_minimum)
        return replace(result, weights=result.weights.astype(self.dtype, copy=False))

    def has_collapsed(self, weights: Array) -> bool:
        """Tell whether the hidden units are dead, or all alike in some layer.

        The gradient can neither revive such units nor tell them apart.
        """
        hidden = roll(weights, self.network.sizes)[:-1]
        if not hidden or not self.summary.spread.any():
            return False
        if any(len(theta) > 1 and (theta == theta[0]).all() for theta in hidden):
            return True
        kernel = partial(_score_moments, self.network, weights.astype(np.float64))
        mean, square = (total / self.summary.weight for total in self.rows.sum(kernel))
        return bool((square - mean**2 < _FLAT**2).all())

    def swamped_features(self) -> Array:
        """Return the features whose outliers hide their other values from training."""
        if self._saturates:
            return np.empty(0, int)
        _, typical = without_outliers(self.rows, self.summary)
        return np.flatnonzero(self.summary.spread > _SWAMPED * typical.spread)

    @property
    def _saturates(self) -> bool:
        """Only units that saturate can ignore an outlier. Others must scale to it."""
        return len(self.network.sizes) > 2 and self.network.activation in {
            "logistic",
            "tanh",
        }

    @cached_property
    def _typical(self) -> tuple[Rows, Summary]:
        data = self.rows, self.summary
        return without_outliers(*data) if self._saturates else data

    @cached_property
    def _basis(self) -> Basis:
        return input_basis(*self._typical, self.objective(0).dtype)


def _score_moments(network: Network, weights: Array, block: Block) -> Sums:
    _, z = network.forward(weights, block)
    return block.total(z), block.total(z**2)
