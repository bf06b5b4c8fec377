"""Each series' own season, as far as it differs from what the networks have learned.

Small networks cannot hold twelve numbers for each of hundreds of series. A table can.
"""

from dataclasses import dataclass

import numpy as np

from .._encoder.aspects import CALENDAR
from .._network.arrays import Array
from .._table.times import DAY, YEAR
from .panel import Panel, ratio

# The length of each cycle, and the number of its phases.
CYCLES = {"month": (YEAR, 12), "weekday": (7 * DAY, 7), "hour": (DAY, 24)}


@dataclass(frozen=True, eq=False)
class Season:
    """What is added to the remainder, by series and by month, weekday or hour."""

    aspect: str  # a key of `CYCLES`
    effects: Array  # (n_series + 1, n_phases); the last row, for new series, is zero

    def at(self, series: Array, times: Array) -> Array:
        """Return the rows' effects."""
        return np.asarray(self.effects[series, _phases(self.aspect, times)])


def learn_seasons(
    panel: Panel, errors: Array, weights: Array, window: float
) -> tuple[list[Season], Array]:
    """Return the seasons in the networks' out-of-fold errors, and the rows' effects.

    A row's effect is learned without its own cell, so that it can be used in a backtest.
    """
    seasons, left_out = [], np.zeros(len(errors))
    for aspect, (length, _) in CYCLES.items():
        # A longer cycle is in the moving average, and a shorter one is not seen.
        if panel.n_series > 1 and 1.5 * panel.step < length <= window:
            season, effects = _learn_season(panel, aspect, errors - left_out, weights)
            seasons.append(season)
            left_out += effects
    return seasons, left_out


def _learn_season(
    panel: Panel, aspect: str, errors: Array, weights: Array
) -> tuple[Season, Array]:
    """Shrink each phase's mean error, by how far its laps of the cycle agree."""
    length, n_phases = CYCLES[aspect]
    phases = panel.series * n_phases + _phases(aspect, panel.times)
    # The rows of one phase in one lap, such as the days of one March, share their luck.
    order = np.lexsort([panel.times, phases])
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(phases[order]) > 0) | (np.diff(panel.times[order]) > length / 2)
    visits = np.empty(len(order), int)
    visits[order] = np.cumsum(is_first) - 1
    weights = weights * panel.sample_weight
    means = ratio(np.bincount(visits, weights * errors), np.bincount(visits, weights))
    phase = phases[order][is_first]
    series, n_all = phase // n_phases, (panel.n_series + 1) * n_phases

    totals, counts = np.bincount(phase, means, n_all), np.bincount(phase, None, n_all)
    others, n_others = totals[phase] - means, counts[phase] - 1

    def mean_by_series(values: Array, counts: Array) -> Array:
        sums = np.bincount(series, values, panel.n_series + 1)
        return ratio(sums, np.bincount(series, counts, panel.n_series + 1))

    # The correlation of two laps of one phase, as the mean of each series' own and of all.
    variances = mean_by_series(means**2, np.ones(len(means)))
    own = ratio(mean_by_series(means * others, n_others), variances)
    has_laps = np.bincount(series, n_others, panel.n_series + 1) > 0
    usual = own[has_laps].mean() if has_laps.any() else 0
    prior_laps = 1 / ((own + usual) / 2).clip(1e-6, 0.99) - 1
    effects = totals.reshape(-1, n_phases) / (
        counts.reshape(-1, n_phases) + prior_laps[:, None]
    )
    effects[~has_laps] = 0  # such a series is too short to have shown its season
    return Season(aspect, effects), (others / (n_others + prior_laps[series]))[visits]


def _phases(aspect: str, times: Array) -> Array:
    return CALENDAR[aspect](times).astype(int).clip(0, CYCLES[aspect][1] - 1)
