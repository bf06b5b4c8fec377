"""One output's rows, summed into a matrix of periods × series."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._network.arrays import Array

_MAX_PERIODS, _MAX_CELLS, _LEAST_PERIODS = 20_000, 4_000_000, 64
_PERIODS_PER_ROW = 4  # of the longest series, where each has times of its own


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel:
    """Rows that have a time and a weight.

    A *period* is one distinct time or, if those are very many, a run of them. A *cell* is
    one series in one period.
    """

    times: Array  # (n_rows,)
    series: Array  # (n_rows,)
    y: Array  # (n_rows,)
    sample_weight: Array  # (n_rows,)
    n_series: int
    # If y is never negative, it is level · (1 + remainder). Otherwise it is their sum.
    is_relative: bool

    def take(self, rows: Array) -> "Panel":
        """Return some of the rows. All the series are kept, even with none."""
        return replace(
            self,
            times=self.times[rows],
            series=self.series[rows],
            y=self.y[rows],
            sample_weight=self.sample_weight[rows],
        )

    def without(self, cells: Array) -> "Panel":
        """Give no weight to the rows of the cells that are flagged. The periods stay."""
        if not cells.any():
            return self
        is_kept = ~cells[self.periods, self.series]
        return replace(self, sample_weight=self.sample_weight * is_kept)

    @cached_property
    def periods(self) -> Array:
        """(n_rows,) each row's period."""
        distinct, ranks = np.unique(self.times, return_inverse=True)
        most = min(
            _MAX_PERIODS,
            max(_MAX_CELLS // self.n_series, _LEAST_PERIODS),
            _PERIODS_PER_ROW * np.bincount(self.series).max(),
        )
        # Runs of equal length, counted from the end so that the last is whole.
        length = -(-len(distinct) // most)
        return np.asarray((ranks + -len(distinct) % length) // length)

    @cached_property
    def period_times(self) -> Array:
        """(n_periods,) the middle of each period's times."""
        first = np.full(self.periods.max() + 1, np.inf)
        last = np.full(len(first), -np.inf)
        np.minimum.at(first, self.periods, self.times)
        np.maximum.at(last, self.periods, self.times)
        return np.asarray(first + (last - first) / 2)

    @cached_property
    def step(self) -> float:
        """The usual time from one period to the next."""
        gaps = np.diff(self.period_times)
        return float(np.median(gaps)) if len(gaps) else 1.0

    @cached_property
    def span(self) -> float:
        """The time from the first period to the last, but at least one step."""
        return max(float(np.ptp(self.period_times)), self.step)

    @cached_property
    def cell_weights(self) -> Array:
        """(n_periods, n_series) the total sample weight."""
        return self.by_cell(1.0)

    @cached_property
    def last_seen(self) -> Array:
        """(n_periods, n_series) the time of the latest cell with rows, or else −∞."""
        times = np.where(self.cell_weights > 0, self.period_times[:, np.newaxis], -np.inf)
        return np.maximum.accumulate(times)

    def by_cell(self, values: Array | float) -> Array:
        """Return weighted sums of the rows' values: (n_periods, n_series)."""
        cells = self.periods * self.n_series + self.series
        n_cells = len(self.period_times) * self.n_series
        return np.bincount(cells, self.sample_weight * values, n_cells).reshape(
            -1, self.n_series
        )

    def mean_by_series(self, values: Array) -> Array:
        """Return weighted means of the rows' values: (n_series,), with 0 for no rows."""
        sums = np.bincount(self.series, self.sample_weight * values, self.n_series)
        return ratio(sums, self.cell_weights.sum(axis=0))

    def window_sums(self, cells: Array, centres: Array, width: float) -> Array:
        """Sum each series' `cells` in windows about (n_windows, n_series) `centres`.

        A period that a window covers in part counts in part.
        """
        gaps = np.diff(self.period_times, prepend=-np.inf, append=np.inf)
        halves = np.minimum(np.minimum(gaps[:-1], gaps[1:]), self.step) / 2
        edges = np.ravel(
            [self.period_times - halves, self.period_times + halves], order="F"
        )
        n_before = np.arange(1, len(edges) + 1) // 2
        totals = np.vstack([np.zeros(self.n_series), np.cumsum(cells, axis=0)])

        def total_until(times: Array) -> Array:
            position = np.interp(times, edges, n_before)
            whole = np.minimum(position.astype(int), len(cells) - 1)
            in_part = (position - whole) * np.take_along_axis(cells, whole, axis=0)
            return np.asarray(np.take_along_axis(totals, whole, axis=0) + in_part)

        return np.asarray(
            total_until(centres + width / 2) - total_until(centres - width / 2)
        )


def ratio(numerator: Array, denominator: Array, otherwise: float = 0) -> Array:
    """Divide, where the denominator is above zero."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    out = np.full(shape, float(otherwise))
    return np.asarray(np.divide(numerator, denominator, out=out, where=denominator > 0))
