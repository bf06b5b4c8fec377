"""What the networks learn: y without its series' moving average, on a common scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._encoder.plans import LEAST_CYCLES
from .._network.arrays import Array
from .._table.times import DAY, YEAR
from .panel import Panel, ratio
from .steps import find_shifts

# Where the dates span no season: a share of their span, and at least so many periods.
_WINDOW_SHARE, _LEAST_WINDOW = 0.25, 3
_FOUR_WEEKS = 28 * DAY
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-3, 10
_ROUNDING = 1e-9  # of y: a smaller remainder is only that of the sums


def window_for(panel: Panel, has_dates: bool) -> float:
    """Return the moving average's width. It covers whole seasons, which then cancel."""
    if has_dates and panel.span >= LEAST_CYCLES * YEAR and panel.step < YEAR / 2:
        return YEAR
    if has_dates and panel.span >= 2 * _FOUR_WEEKS and panel.step <= 3.5 * DAY:
        return _FOUR_WEEKS
    return max(_WINDOW_SHARE * panel.span, _LEAST_WINDOW * panel.step)


@dataclass(frozen=True, kw_only=True)
class Remainder:
    """y ÷ its moving average − 1 in a relative panel, and otherwise y − that average."""

    values: Array  # (n_rows,)
    spreads: Array  # (n_series,) by which they are divided for the networks
    weights: Array  # (n_rows,) how much each is worth, beside its sample weight

    @classmethod
    def of(cls, panel: Panel, effects: Array, window: float, degree: float) -> Self:
        """Split the panel's y, under a loss that scales as y's unit to this `degree`.

        The rows' `effects`, as in `slow_effects`, stay out of the average.
        """
        y = panel.y / np.exp(effects) if panel.is_relative else panel.y - effects
        first = panel.period_times[np.argmax(panel.cell_weights > 0, axis=0)]
        start, stop = first - panel.step / 2, panel.last_seen[-1] + panel.step / 2
        averages = _moving_average(replace(panel, y=y), start, stop, window)
        is_counted = panel.sample_weight > 0
        average = np.where(is_counted, averages[panel.periods, panel.series], panel.y)
        sizes = panel.mean_by_series(abs(panel.y))
        if panel.is_relative:
            values = ratio(panel.y, average, otherwise=1) - 1
            units = np.ones(panel.n_series)
            # A relative error costs more where the level is higher, as the loss says.
            weights = ratio(average, sizes[panel.series]) ** degree * (average > 0)
        else:
            values, units, weights = panel.y - average, sizes, np.ones(len(panel.y))
        values[abs(values) < _ROUNDING * units[panel.series]] = 0

        # A series that is shorter than the window has lost some of its season to its
        # average. So it says little, and takes its spread from the others.
        n_cells = np.count_nonzero(panel.cell_weights, axis=0)
        trust = np.minimum((stop - start) / window, (n_cells - 1) / _LEAST_WINDOW).clip(
            0, 1
        )
        own = np.sqrt(panel.mean_by_series(values**2))
        usual = units * np.median(ratio(own, units)[trust >= np.median(trust)])
        weights *= is_counted * trust[panel.series] ** 2
        return cls(
            values=values,
            spreads=trust * own + (1 - trust) * usual,
            weights=weights.clip(_LEAST_WEIGHT, _MOST_WEIGHT),
        )


def smoothed(panel: Panel, values: Array, window: float) -> Array:
    """Return the mean of the rows' values in each row's series and window."""
    centres = np.broadcast_to(panel.period_times[:, np.newaxis], panel.cell_weights.shape)
    sums = panel.window_sums(panel.by_cell(values), centres, window)
    means = ratio(sums, panel.window_sums(panel.cell_weights, centres, window))
    return np.asarray(means[panel.periods, panel.series])


def _moving_average(panel: Panel, start: Array, stop: Array, window: float) -> Array:
    """Return (n_periods, n_series) centred means, for series from `start` to `stop`.

    Within half a window of either end, the means go on along their slope.
    """
    sums = panel.by_cell(panel.y)
    # An average across a step would leave the networks a false season.
    values, has_rows = ratio(sums, panel.cell_weights), panel.cell_weights > 0
    shifts = find_shifts(panel, values, has_rows, seasonal=True)
    sums = (
        sums / np.exp(shifts) if panel.is_relative else sums - shifts * panel.cell_weights
    )

    def mean_at(centres: Array) -> Array:
        weights = panel.window_sums(panel.cell_weights, centres, window)
        return ratio(panel.window_sums(sums, centres, window), weights, otherwise=np.nan)

    middle = (start + stop) / 2
    earliest = np.minimum(start + window / 2, middle)
    latest = np.maximum(stop - window / 2, middle)
    times = panel.period_times[:, np.newaxis]
    centres = times.clip(earliest, latest)

    inwards = np.minimum(latest - earliest, window / 2)
    before = mean_at(np.array([earliest, latest - inwards]))
    after = mean_at(np.array([earliest + inwards, latest]))
    rises = after - before
    if panel.is_relative:  # as a rate of growth, which cannot lead below zero
        rises = ratio(rises, (after + before) / 2)
    # A rise over a short time is mostly noise.
    first_slope, last_slope = np.nan_to_num(rises) / np.maximum(inwards, window / 4)
    change = (times - centres).clip(-window, window) * np.where(
        times < centres, first_slope, last_slope
    )
    if panel.is_relative:
        return np.asarray(mean_at(centres).clip(min=0) * np.exp(change + shifts))
    return np.asarray(mean_at(centres) + change + shifts)
