"""Runs of zeros in which a series has not begun, is interrupted, or has stopped.

They say nothing of its level or its season while it runs.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import gammaln

from .._network.arrays import Array
from .panel import Panel, ratio
from .seasons import CYCLES

_CHANCE = 1e-3  # of so long a run, if the series' zeros fell at random
# A series may have so many pauses, each over twice as long as its other runs. With more,
# it comes in bursts, and the zeros between them belong in its mean.
_MOST_PAUSES = 3
# A series fades in if so many values after a run are below this share of its mean value.
# Then the zeros were its level, rounded.
_FIRST_VALUES, _FAINT = 10, 0.02


class Pauses(NamedTuple):
    """(n_periods, n_series) flags."""

    ended: Array  # the series began or went on afterwards
    ongoing: Array

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """Find them. If y may be negative, zero is a level like any other."""
        has_rows = panel.cell_weights > 0
        values = ratio(panel.by_cell(panel.y), panel.cell_weights)
        is_zero = has_rows & (values == 0) & panel.is_relative
        if not is_zero.any():
            return cls(is_zero, is_zero)
        # A run's number is that of the cells above zero before it.
        runs = np.cumsum(has_rows & ~is_zero, axis=0)
        keys = runs * panel.n_series + np.arange(panel.n_series)
        lengths = np.bincount(keys[is_zero], minlength=keys.size + panel.n_series)
        lengths = lengths.reshape(-1, panel.n_series)

        is_long = lengths > 2 * np.sort(lengths, axis=0)[-_MOST_PAUSES - 1 :][0]
        in_long = is_zero & is_long.ravel()[keys]
        is_pause = is_long & _are_unlikely(lengths, has_rows.sum(axis=0), runs[-1])
        is_pause &= ~_fade_in(values, runs)
        for cycle, _ in CYCLES.values():  # a run that mostly recurs is a season
            recurs = in_long & _recurs(panel, np.where(in_long, runs, -1), cycle)
            counts = np.bincount(keys[recurs], minlength=lengths.size)
            is_pause &= 2 * counts.reshape(lengths.shape) <= lengths
        is_idle = is_zero & is_pause.ravel()[keys]
        is_last = runs == runs[-1]
        return cls(is_idle & ~is_last, is_idle & is_last)

    @property
    def all(self) -> Array:
        return np.asarray(self.ended | self.ongoing)


def _are_unlikely(lengths: Array, n_cells: Array, n_above: Array) -> Array:
    """Flag the (n_runs, n_series) runs that chance does not explain."""

    def log_ways(n: Array) -> Array:  # to place the values above zero in so many cells
        return np.asarray(gammaln(n + 1) - gammaln(n - n_above + 1))

    chance = (n_above + 1) * np.exp(log_ways(n_cells - lengths) - log_ways(n_cells))
    return np.asarray((chance < _CHANCE) & (n_above > 1))


def _fade_in(values: Array, runs: Array) -> Array:
    """Flag the (n_runs, n_series) runs that are followed by faint values only."""
    periods, series = np.nonzero(values)
    following = np.zeros((len(values) + 1, values.shape[1]))
    following[runs[periods, series] - 1, series] = values[periods, series]
    origin = -(_FIRST_VALUES // 2)
    most = maximum_filter1d(following, _FIRST_VALUES, 0, mode="constant", origin=origin)
    return np.asarray((most > 0) & (most < _FAINT * ratio(values.sum(axis=0), runs[-1])))


def _recurs(panel: Panel, runs: Array, cycle: float) -> Array:
    """Flag the cells that have another run a cycle earlier or later. No run is −1."""
    times, result = panel.period_times, np.zeros(runs.shape, bool)
    for then in (times - cycle, times + cycle):
        nearest = np.interp(then, times, np.arange(len(times))).round().astype(int)
        is_seen = abs(times[nearest] - then) <= panel.step
        result |= is_seen[:, np.newaxis] & (runs[nearest] >= 0) & (runs[nearest] != runs)
    return result
