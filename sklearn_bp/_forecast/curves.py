"""What a model keeps of the smoothing: a broken line in time for each series."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._network.arrays import Array
from .panel import Panel, ratio
from .series import SeriesIndex
from .smoothing import Smoothed, smooth_past

_PAST_KNOTS, _FUTURE_KNOTS = 128, 32
_FURTHEST = 10  # spans of the training rows. By then every slope has died away.
_BACKFITS = 5
_FLOOR = 0.01  # of a series' mean, or of its least value above zero if that is less


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelCurves:
    """One output's levels, through the training period and beyond it."""

    is_relative: bool  # as in `Panel`
    knots: Array  # (n_knots,) ascending times
    levels: Array  # (n_series + 1, n_knots); the last row is a typical series
    # For each column that names a series, (n_codes,): how much a new series with that code
    # exceeds the typical one. They add up, as logarithms if the levels are relative.
    effects: list[Array]

    @classmethod
    def of(
        cls, panel: Panel, remainder: Array, smoothed: Smoothed, index: SeriesIndex
    ) -> Self:
        """Join the fit to the past, given the rows' remainder, with the forecast."""
        times, everyone = panel.period_times, np.arange(panel.n_series)
        # Not at every period, since the model is to hold no training rows.
        n_past = min(_PAST_KNOTS, len(times) // 2)
        earlier = np.linspace(0, len(times) - 1, n_past, endpoint=False).astype(int)
        ahead = np.r_[0, np.geomspace(panel.step, _FURTHEST * panel.span, _FUTURE_KNOTS)]
        future = smoothed.forecast(-1, everyone, ahead[:, np.newaxis])
        levels = np.vstack([smooth_past(panel, remainder, smoothed, earlier), future]).T

        has_rows = panel.cell_weights.sum(axis=0) > 0
        typical, effects = _typical(
            levels[has_rows], n_past, index, has_rows, panel.is_relative
        )
        curves = cls(
            is_relative=panel.is_relative,
            knots=np.r_[times[earlier], times[-1] + ahead],
            levels=np.vstack([levels, typical]),
            effects=effects,
        )
        # In a backtest, a series may have had no rows yet.
        absent = np.flatnonzero(~has_rows)
        codes = index.own_codes[absent, np.newaxis]
        curves.levels[absent] = curves.at(np.array(panel.n_series), codes, curves.knots)
        return curves

    def above_zero(self, panel: Panel) -> Self:
        """Give each level a floor, far below the series' own values.

        Under a log link, a forecast of 0 has an infinite loss if the series comes back.
        """
        is_positive = panel.y > 0
        smallest = panel.mean_by_series(panel.y)
        np.minimum.at(smallest, panel.series[is_positive], panel.y[is_positive])
        floors = _FLOOR * np.append(smallest, 0)[:, np.newaxis]  # none for a new series
        return replace(self, levels=np.maximum(self.levels, floors))

    def at(self, series: Array, codes: Array, times: Array) -> Array:
        """Return the rows' levels. The arguments broadcast, as in `Places`."""
        level = interpolate(self.levels, self.knots, series, times)
        effect = self.effect_of_new(series, codes)
        return np.asarray(level * np.exp(effect) if self.is_relative else level + effect)

    def effect_of_new(self, series: Array, codes: Array) -> Array:
        """Return the sum of the `effects` where the series is new, and elsewhere 0."""
        total = sum(effects[codes[..., k]] for k, effects in enumerate(self.effects))
        return np.where(series == len(self.levels) - 1, total, 0.0)


def interpolate(table: Array, knots: Array, series: Array, times: Array) -> Array:
    """Read a table of (n_series + 1, n_knots) linearly, and flat beyond the knots."""
    position = np.interp(times, knots, np.arange(len(knots)))
    below = np.minimum(position.astype(int), len(knots) - 2)
    before, after = table[series, below], table[series, below + 1]
    return np.asarray(before + (position - below) * (after - before))


def _typical(
    levels: Array, now: int, index: SeriesIndex, has_rows: Array, is_relative: bool
) -> tuple[Array, list[Array]]:
    """Return a typical curve, and the effect of each code on the present level."""
    present, codes = levels[:, now], index.own_codes[has_rows]
    if is_relative:
        if not present.any():
            return np.zeros(levels.shape[1]), [np.zeros(e.width) for e in index.columns]
        levels, codes, present = (x[present > 0] for x in (levels, codes, present))
        sizes = np.log(np.maximum(present, 1e-3 * levels[:, : now + 1].mean(axis=1)))
        typical = np.exp(sizes.mean()) * np.median(levels / present[:, np.newaxis], axis=0)
    else:
        sizes = present
        typical = sizes.mean() + np.median(levels - present[:, np.newaxis], axis=0)

    effects = [np.zeros(encoding.width) for encoding in index.columns]
    left = sizes - sizes.mean()
    for _ in range(_BACKFITS):
        for own, effect in zip(codes.T, effects, strict=True):
            n_codes = len(effect)
            step = ratio(np.bincount(own, left, n_codes), np.bincount(own, None, n_codes))
            effect += step
            left = left - step[own]
    return typical, effects
