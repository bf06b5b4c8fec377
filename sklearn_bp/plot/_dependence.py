"""The numbers of an effect: partial dependence, and the means in each bin."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.regression import squeeze
from .._network.arrays import Array
from ._bins import Axis, Bins
from ._raw_table import RawTable

_MAX_ROWS = 1000  # of which the partial dependence is the mean
_CELLS_PER_CALL = 2**22


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One column's numbers, by bin. The means have a second axis for several outputs."""

    grid_values: list[Any]
    counts: Array
    weights: Array
    partial_dependence: Array
    actual: Array | None
    predicted: Array | None
    axis: Axis


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """A table, with what is known and what is predicted of its rows."""

    table: RawTable
    predict: Callable[[Any], Array]
    predictions: Array  # (n_rows, n_outputs)
    y: Array | None  # the same shape
    weights: Array  # (n_rows,)

    def effect(self, index: int, bins: Bins) -> Effect:
        """Return the numbers of one column."""
        counted = bins.codes >= 0
        codes, weights = bins.codes[counted], self.weights[counted]
        totals = np.bincount(codes, weights)

        def means(values: Array) -> Array:
            sums = [np.bincount(codes, weights * output) for output in values[counted].T]
            return squeeze(np.transpose(sums / totals))

        return Effect(
            grid_values=bins.axis.values(),
            counts=np.bincount(codes),
            weights=totals,
            partial_dependence=squeeze(self._partial_dependence(index, bins)),
            actual=None if self.y is None else means(self.y),
            predicted=None if self.y is None else means(self.predictions),
            axis=bins.axis,
        )

    def _partial_dependence(self, index: int, bins: Bins) -> Array:
        """Return (n_bins, n_outputs): the mean prediction, were all rows in each bin."""
        rows, shares = self._sample()
        rng, n_bins = np.random.default_rng(0), len(bins.donors)
        order = rng.permutation(len(rows))  # so that a row's donor is not like the row
        donors = np.array([self._spread(some, len(rows))[order] for some in bins.donors])
        n_calls = math.ceil(donors.size * self.table.frame.shape[1] / _CELLS_PER_CALL)
        total = np.zeros((n_bins, self.predictions.shape[1]))
        for part in np.array_split(np.arange(len(rows)), min(n_calls, len(rows))):
            mixed = self.table.mix(
                np.tile(rows[part], n_bins), index, donors[:, part].ravel()
            )
            # The model has warned of the real rows. These are made up.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                total += shares[part] @ self.predict(mixed).reshape(n_bins, len(part), -1)
        return total

    def _sample(self) -> tuple[Array, Array]:
        """Return the rows to average over, and their shares."""
        rows = np.flatnonzero(self.weights)
        if len(rows) <= _MAX_ROWS:
            return rows, self.weights[rows] / self.weights.sum()
        # Evenly through the predictions, so that the sample's mean is that of all rows.
        rows = rows[np.argsort(self.predictions[rows, 0], kind="stable")]
        return self._spread(rows, _MAX_ROWS), np.full(_MAX_ROWS, 1 / _MAX_ROWS)

    def _spread(self, rows: Array, count: int) -> Array:
        """Pick among the rows at equal steps of weight."""
        ranks = np.cumsum(self.weights[rows])
        steps = (np.arange(count) + 0.5) / count
        return np.asarray(rows[ranks.searchsorted(steps * ranks[-1])])
