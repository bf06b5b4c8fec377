"""One data set, with all that fits on it can share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._network.arrays import Array
from .._network.penalty import Penalty
from .._rows.base import Rows
from .objective import Objective
from .outliers import without_outliers
from .precondition.bases import Basis, input_basis
from .summary import Summary, summarize

# The largest ratio of a feature's mean to its spread at which float32 will do:
# for a line search, which must see tiny changes of J, and for predicting.
_MAX_OFFSET_TO_SEARCH = 1e2
_MAX_OFFSET_TO_PREDICT = 1e4
# Outliers that inflate a spread this many times can stall a network.
_SWAMPED = 1e3


class TrainingSet:
    """Rows, and the validation rows for early stopping if there are any."""

    def __init__(
        self, rows: Rows, validation: Rows | None = None, summary: Summary | None = None
    ) -> None:
        self.rows, self.validation = rows, validation
        self.architecture, self.summary = rows.architecture, summary or summarize(rows)

    def precision(self, line_search: bool = False) -> np.dtype[Any]:
        """Return X's precision, or float64 where w·x and the bias nearly cancel."""
        most = _MAX_OFFSET_TO_SEARCH if line_search else _MAX_OFFSET_TO_PREDICT
        mean, spread = self.summary.mean, self.summary.spread
        offset = (abs(mean) > most * spread) & (spread > 0)
        return np.dtype(np.float64) if offset.any() else self.rows.dtype

    def objective(self, alpha: float, line_search: bool, earlier_m: float = 0) -> Objective:
        """Return J. `earlier_m` adds the rows of earlier calls to λ/m's m."""
        m = self.summary.m
        penalty = Penalty(float(alpha) / (m + earlier_m), self.architecture.sizes)
        return Objective(self.rows, m, penalty, self.precision(line_search))

    @cached_property
    def baseline(self) -> float:
        """The cost of the best constant prediction."""
        return self.architecture.head.constant_cost(self.summary.target_mean, self._average)

    @cached_property
    def typical(self) -> tuple[Rows, Summary]:
        """The rows from whose moments to start and to precondition."""
        data = self.rows, self.summary
        return without_outliers(*data) if self._saturates else data

    @cached_property
    def basis(self) -> Basis:
        """The input layer's basis."""
        return input_basis(*self.typical, self.precision(line_search=True))

    def swamped_features(self) -> Array:
        """Return the features whose outliers hide their other values from training."""
        if self._saturates:
            return np.empty(0, int)
        _, typical = without_outliers(self.rows, self.summary)
        return np.flatnonzero(self.summary.spread > _SWAMPED * typical.spread)

    @property
    def _saturates(self) -> bool:
        """Only units that saturate can ignore an outlier. Others must scale to it."""
        return len(self.architecture.sizes) > 2 and self.architecture.activation.saturates

    def _average(self, function: Callable[[Array], Array]) -> Array:
        (total,) = self.rows.sum(lambda block: (block.total(function(block.y)),))
        return np.asarray(total / self.summary.m)
