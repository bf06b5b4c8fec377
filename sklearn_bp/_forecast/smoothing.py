"""Exponential smoothing of each series' level, with a damped slope.

Many settings are tried in a backtest. Each series averages those that forecast it, and the
other series, well. Weights fall with a row's age in time, so periods may be skipped or
irregular.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from .._network.arrays import Array
from .panel import Panel, ratio
from .pauses import Pauses
from .steps import find_odd, find_shifts

_N_LEVEL_SPANS = 9  # from a third of a period to the whole span of the rows
# How far back the slope is taken, as multiples of that span. A slope is damped over the
# same time: the longer it has held, the longer it is continued.
_SLOPE_SPANS = (0.03, 0.1, 0.3, 2)
_POOLINGS = (0, 0.75)  # the share of the slope that comes from all the series together
_PRIOR_CELLS = 0.5  # a slope is drawn to the others' as if by so many cells
# The backtest starts from so many periods of the later half, and looks this share of the
# periods ahead, in so many windows.
_N_ORIGINS, _HORIZON, _N_WINDOWS = 24, 0.15, 7
# A setting is judged this much by the series' own errors, and otherwise by those of all.
# Its weight falls by e if the logarithm of its squared error rises by the temperature.
_OWN_SHARE, _TEMPERATURE = 0.5, 0.15
_QUIET = 0.1  # y is not divided by a smaller factor, whose error would then be all


class Cells(NamedTuple):
    """(n_periods, n_series) sums, whose ratio is y without its remainder."""

    totals: Array
    weights: Array

    @classmethod
    def of(cls, panel: Panel, remainder: Array) -> Self:
        """Take a remainder out of each row."""
        if panel.is_relative:
            # Rows of a quiet season say little of the level, and so count for little.
            return cls(panel.by_cell(panel.y), panel.by_cell(factor(remainder)))
        return cls(panel.by_cell(panel.y - remainder), panel.cell_weights)

    @property
    def values(self) -> Array:
        return ratio(self.totals, self.weights)

    def without(self, cells: Array) -> "Cells":
        """Empty the cells that are flagged."""
        return Cells(self.totals * ~cells, self.weights * ~cells)

    def shifted(self, shifts: Array, is_relative: bool) -> "Cells":
        """Take the steps out, and give each series' cells a mean weight of 1."""
        totals, weights = self
        if is_relative:
            weights = weights * np.exp(shifts)
        else:
            totals = totals - shifts * weights
        usual = ratio(weights.sum(axis=0), np.count_nonzero(weights, axis=0), otherwise=1)
        return Cells(totals / usual, weights / usual)


LEAST_FACTOR = 1e-3


def factor(remainder: Array) -> Array:
    """Return by what a relative panel's level is multiplied."""
    return np.asarray(np.maximum(1 + remainder, LEAST_FACTOR))


def with_shifts(panel: Panel, remainder: Array, shifts: Array) -> Array:
    """Return the remainder that the rows have about the level after the last step."""
    own = shifts[panel.periods, panel.series]
    return np.asarray(
        factor(remainder) * np.exp(own) - 1 if panel.is_relative else remainder + own
    )


class _Line(NamedTuple):
    """A weighted least-squares line for each of some times, and each series."""

    mean: Array  # of the values
    lag: Array  # from the mean of their times to the line's own
    slope: Array
    trust: Array  # in the slope, from 0 to 1


class _State(NamedTuple):
    """What one setting makes of each series at each origin: (n_origins, n_series)."""

    level: Array
    slope: Array
    damping: float  # the time in which the slope falls to 1/e of itself


@dataclass(frozen=True, kw_only=True)
class Smoothed:
    """The settings' average, from each origin. The last origin is the last period."""

    origins: Array  # (n_origins,) periods
    levels: Array  # (n_origins, n_series)
    slopes: dict[float, Array]  # by their damping time, each (n_origins, n_series)
    span_weights: dict[float, Array]  # by the level's span, each (n_series,)
    shifts: Array  # (n_periods, n_series), from `find_shifts`. The levels are without them.
    is_left_out: Array  # (n_periods, n_series) the cells that say nothing of the level
    pauses: Pauses
    is_relative: bool

    def forecast(self, origin: Array | int, series: Array, ahead: Array) -> Array:
        """Return the level of each series, some time ahead of each origin."""
        level = self.levels[origin, series]
        change = sum(
            slope[origin, series] * _damped(ahead, damping)
            for damping, slope in self.slopes.items()
        )
        if not self.is_relative:
            return np.asarray(level + change)
        # A falling line bends once it has lost half the level, and so never reaches zero.
        growth = ratio(np.asarray(change), level)
        bend = np.exp(np.minimum(2 * growth + 1, 0))
        return np.asarray(level * np.maximum(1 + growth, 0.5) * bend)


def smooth(panel: Panel, remainder: Array) -> Smoothed:
    """Take the rows' remainder and any steps out of y, and average the best settings."""
    cells, pauses = Cells.of(panel, remainder), Pauses.of(panel)
    is_quiet = cells.weights < _QUIET * panel.cell_weights
    is_quiet &= np.any(~is_quiet & (cells.totals > 0), axis=0)  # or nothing would be left
    # Zeros that the remainder expects, as when a column says "closed", are no stop.
    has_stopped = np.logical_or.accumulate(pauses.ongoing & ~is_quiet)
    cells = cells.without(is_quiet | pauses.all)
    cells = cells.without(find_odd(panel, cells.values, cells.weights > 0))
    shifts = find_shifts(panel, cells.values, cells.weights > 0, seasonal=False)
    cells = cells.shifted(shifts, panel.is_relative)
    n_periods = len(panel.period_times)
    earlier = np.linspace((n_periods - 1) // 2, max(n_periods - 2, 0), _N_ORIGINS)
    origins = np.unique(np.append(earlier.astype(int), n_periods - 1))
    states = _Settings(panel, cells, origins)

    losses = _backtest(panel, cells, origins, states)
    weights = softly_best(losses, _OWN_SHARE, _TEMPERATURE)
    levels = np.zeros((len(origins), panel.n_series))
    slopes: dict[float, Array] = defaultdict(lambda: np.zeros_like(levels))
    span_weights: dict[float, Array] = defaultdict(lambda: np.zeros(panel.n_series))
    for weight, (span, state) in zip(weights, states, strict=True):
        levels += weight * state.level
        slopes[state.damping] += weight * state.slope
        span_weights[span] += weight
    return Smoothed(
        origins=origins,
        levels=levels * ~has_stopped[origins],
        slopes=dict(slopes),
        span_weights=dict(span_weights),
        shifts=shifts,
        is_left_out=cells.weights == 0,
        pauses=Pauses(pauses.ended & ~is_quiet, has_stopped),
        is_relative=panel.is_relative,
    )


def smooth_past(
    panel: Panel, remainder: Array, smoothed: Smoothed, periods: Array
) -> Array:
    """Return the (n_periods, n_series) levels of some training periods, from both sides."""
    cells = Cells.of(panel, remainder).without(smoothed.is_left_out)
    cells = cells.shifted(smoothed.shifts, panel.is_relative)
    levels = np.zeros((len(periods), panel.n_series))
    ages = panel.period_times[periods, np.newaxis] - panel.period_times
    for span, weight in smoothed.span_weights.items():
        span = max(span, panel.step)  # or the model would hold its training rows
        line = _fit_line(cells, ages, _decay(abs(ages), span))
        change = line.trust * line.slope * line.lag.clip(-2 * span, 2 * span)
        levels += weight * _moved(line.mean, change, panel.is_relative)
    levels[smoothed.pauses.all[periods]] = 0
    shifts = smoothed.shifts[periods]
    return np.asarray(levels * np.exp(shifts) if panel.is_relative else levels + shifts)


def softly_best(losses: Array, own_share: float, temperature: float) -> Array:
    """Turn (n_options, n_series) log losses, NaN for an untested series, into weights."""
    is_tested = ~np.isnan(losses[0])
    if not is_tested.any():
        return np.full(losses.shape, 1 / len(losses))
    of_all = losses[:, is_tested].mean(axis=1, keepdims=True)
    losses = np.where(is_tested, own_share * losses + (1 - own_share) * of_all, of_all)
    return np.asarray(softmax(-losses / temperature, axis=0))


class _Settings:
    """Yields each setting's span and state. All at once they would not fit in memory."""

    def __init__(self, panel: Panel, cells: Cells, origins: Array) -> None:
        self._panel = panel
        times = panel.period_times[origins, np.newaxis]
        ages = times - panel.period_times

        def line(span: float) -> _Line:
            return _fit_line(cells, ages, np.where(ages >= 0, _decay(abs(ages), span), 0))

        spans = np.geomspace(0.3 * panel.step, panel.span, _N_LEVEL_SPANS).tolist()
        self._lines = {span: line(span) for span in spans}
        # For how long each series has had no rows. Its slope is damped from its last.
        last_seen = panel.without(cells.weights == 0).last_seen
        self._silence = np.minimum(times - last_seen[origins], panel.span)
        units = np.sqrt(panel.mean_by_series(panel.y**2))
        self._slopes = []
        for share in _SLOPE_SPANS:
            own = line(max(share * panel.span, panel.step))
            shared = _shared_slope(own, own.mean if panel.is_relative else units)
            for pooling in _POOLINGS if panel.n_series > 1 else [0]:
                slope = shared + (1 - pooling) * own.trust * (own.slope - shared)
                self._slopes.append((share * panel.span, slope))

    def __iter__(self) -> Iterator[tuple[float, _State]]:
        for span, line in self._lines.items():
            yield span, _State(line.mean, np.zeros_like(line.mean), self._slopes[0][0])
            for damping, slope in self._slopes:
                if damping < span:
                    continue  # a slope changes more slowly than a level
                # The weighted mean lags behind, by an amount that the slope makes up.
                behind = line.lag - self._silence + _damped(self._silence, damping)
                level = _moved(line.mean, slope * behind, self._panel.is_relative)
                yield span, _State(level, slope * np.exp(-self._silence / damping), damping)


def _backtest(panel: Panel, cells: Cells, origins: Array, states: _Settings) -> Array:
    """Return (n_settings, n_series) log squared errors, averaged over the horizons."""
    times, n_periods = panel.period_times[:, np.newaxis], len(panel.period_times)
    horizons = np.linspace(1, max(_HORIZON * n_periods, 2), _N_WINDOWS).round().astype(int)
    edges = (origins[:, np.newaxis] + np.unique([0, *horizons])).clip(max=n_periods - 1)

    def by_window(values: Array) -> Array:  # (n_origins, n_windows, n_series)
        return np.asarray(np.diff(np.cumsum(values, axis=0)[edges], axis=1))

    has_begun = np.logical_or.accumulate(cells.weights > 0)[origins, np.newaxis]
    weights = by_window(cells.weights)
    actual = ratio(by_window(cells.totals), weights)
    ahead = ratio(by_window(cells.weights * (times - times[0])), weights)
    ahead = (ahead - (times - times[0])[origins, np.newaxis]).clip(min=0)
    weights = weights * has_begun
    is_tested = weights.any(axis=0)
    shares = ratio(weights, weights.sum(axis=0))
    # Errors below this are rounding. It also keeps the logarithm finite.
    least = 1e-20 * panel.mean_by_series(panel.y**2) + np.finfo(float).tiny
    reach = cache(lambda damping: _damped(ahead, damping))

    losses = []
    for _, (level, slope, damping) in states:
        errors = level[:, np.newaxis] + slope[:, np.newaxis] * reach(damping) - actual
        logs = np.log(np.einsum("ows,ows,ows->ws", shares, errors, errors) + least)
        losses.append(ratio((logs * is_tested).sum(axis=0), is_tested.sum(axis=0), np.nan))
    return np.array(losses)


def _fit_line(cells: Cells, ages: Array, kernel: Array) -> _Line:
    """Regress the cells on time, under (n_times, n_periods) weights."""
    weight = kernel @ cells.weights
    mean = ratio(kernel @ cells.totals, weight)
    lag = ratio((kernel * ages) @ cells.weights, weight)
    variance = (ratio((kernel * ages**2) @ cells.weights, weight) - lag**2).clip(min=0)
    covariance = mean * lag - ratio((kernel * ages) @ cells.totals, weight)
    # That of the times of a series with rows in every period.
    shares = kernel / kernel.sum(axis=1, keepdims=True)
    full = np.sum(
        shares * (ages - np.sum(shares * ages, 1, keepdims=True)) ** 2, 1, keepdims=True
    )
    trust = ratio(weight * variance, weight * variance + _PRIOR_CELLS * full)
    return _Line(mean, lag, ratio(covariance, variance + 1e-9 * full), trust)


def _shared_slope(line: _Line, units: Array) -> Array:
    """Return the median slope of the series with enough rows, in each one's `units`."""
    pairs = zip(ratio(line.slope, units), line.trust >= 0.5, strict=True)
    medians = [np.median(rates[enough]) if enough.any() else 0 for rates, enough in pairs]
    return np.asarray(units * np.array(medians)[:, np.newaxis])


def _decay(ages: Array, span: float) -> Array:
    """Return about exp(−age/span), with a tail that outlasts a long pause."""
    return np.asarray((1 + ages / (20 * span)) ** -20)


def _damped(ahead: Array, damping: float) -> Array:
    """Return the time for which an undamped slope would have to go on instead."""
    return np.asarray(-damping * np.expm1(-ahead / damping))


def _moved(mean: Array, change: Array, is_relative: bool) -> Array:
    """Add a change to a weighted mean. A level that cannot be negative keeps some of it."""
    return np.asarray(np.maximum(mean + change, mean / 4) if is_relative else mean + change)
