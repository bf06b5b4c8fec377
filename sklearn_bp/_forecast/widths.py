"""A forecast's quantiles: multiples of the backtest's error at each horizon."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._ensemble.bounds import FAR, Bounds, ends_of
from .._ensemble.calibration import weighted_quantile
from .._network.arrays import Array
from .curves import LevelCurves, interpolate
from .panel import Panel, ratio
from .smoothing import Smoothed, factor, softly_best, with_shifts

_HORIZON = 0.3  # of the periods, from each origin
_ERRORS, _ERRORS_PER_SERIES = 100_000, 50  # that are looked at, whichever is more
# The variance grows as 1 + (ahead / doubling time)^exponent: like that of a random walk, or
# of a wrong slope.
_EXPONENTS, _N_DOUBLING_TIMES = (1, 2), 7
_OWN_SHARE, _TEMPERATURE = 0.5, 0.02  # as in the smoothing
_POWERS = (0, 0.5, 1)  # of the prediction, with which an error may grow within a series
LEAST_SIZE = 0.05  # of a series' mean: even a prediction of zero may be wrong
_PRIOR_ERRORS = 5  # a series' typical error is drawn to the others' as if by so many
# The backtest chose the settings and saw every season, so it flatters them. In new rows,
# the variance that grows with the horizon is this much larger.
_GROWTH_ALLOWANCE = 3.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Widths:
    """A quantile is the mean + multiple · width · size · (mean / size + 0.05)^power."""

    levels: Array  # (n_quantiles,)
    multiples: Array  # (n_quantiles,)
    widths: Array  # (n_series + 1, n_knots), at the knots of the level curves
    sizes: Array  # (n_series + 1,)
    power: float
    bounds: Bounds | None

    @classmethod
    def learn(
        cls,
        levels: Array,
        panel: Panel,
        remainder: Array,
        spreads: Array,
        smoothed: Smoothed,
        curves: LevelCurves,
    ) -> Self:
        """Forecast the rows after each origin, given their out-of-fold `remainder`."""
        remainder = with_shifts(panel, remainder, smoothed.shifts)
        origins, rows = _rows_ahead(panel, smoothed.origins)
        series, s = panel.series[rows], panel.sample_weight[rows]
        ahead = panel.times[rows] - panel.last_seen[smoothed.origins[origins], series]
        ahead_of_origin = panel.times[rows] - panel.period_times[smoothed.origins[origins]]
        level = smoothed.forecast(origins, series, ahead_of_origin)
        mean = (
            level * factor(remainder[rows])
            if panel.is_relative
            else level + remainder[rows]
        )
        sizes = panel.mean_by_series(abs(panel.y))
        errors = ratio(panel.y[rows] - mean, sizes[series])
        fit = _ScaleFit(series, s, panel.n_series)

        power = 0.0
        if panel.is_relative:
            shapes = {p: _shape(mean, sizes[series], p) for p in _POWERS}
            power = min(shapes, key=lambda p: np.nansum(fit.loss(errors, shapes[p])))
            errors = errors / shapes[power]

        doubling_times = np.geomspace(panel.step / 4, panel.span, _N_DOUBLING_TIMES)
        growths = [(time, exponent) for time in doubling_times for exponent in _EXPONENTS]
        losses = [fit.loss(errors, _growth(ahead, *growth)) for growth in growths]
        weights = softly_best(np.array(losses), _OWN_SHARE, _TEMPERATURE)
        relative_spreads = spreads if panel.is_relative else ratio(spreads, sizes)
        at_knots = (curves.knots[:, np.newaxis] - panel.last_seen[-1]).clip(min=0)
        tested, widths = np.zeros(len(rows)), np.zeros(at_knots.shape)
        for weight, growth in zip(weights, growths, strict=True):
            in_backtest = _growth(ahead, *growth)
            scale = weight * fit.shrunk_scale(errors, in_backtest, relative_spreads)
            tested += scale[series] * in_backtest
            widths += scale * _growth(at_knots, *growth, _GROWTH_ALLOWANCE)

        # A new series may have any of the sizes that were seen.
        now = np.searchsorted(curves.knots, panel.period_times[-1])
        typical_size = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
        unknown = abs(curves.levels[:-1, now] - curves.levels[-1, now]).mean()
        of_new = np.hypot(np.median(widths, axis=1), ratio(unknown, np.array(typical_size)))
        standardised = ratio(errors, tested)
        drift = 1 - np.mean(ratio(widths[0, series], tested, 1).clip(max=1) ** 2)
        return cls(
            levels=levels,
            multiples=_multiples(standardised, s, levels, drift),
            widths=np.vstack([widths.T, of_new]),
            sizes=np.append(sizes, typical_size),
            power=float(power),
            bounds=Bounds.learn(_lasting_ends(panel), panel.y[rows], mean, s, levels),
        )

    def around(
        self, mean: Array, curves: LevelCurves, series: Array, codes: Array, times: Array
    ) -> Array:
        """Return the (n_rows, n_quantiles) quantiles about the rows' (n_rows,) means."""
        sizes = self.sizes[series]
        if curves.is_relative:
            sizes = sizes * np.exp(curves.effect_of_new(series, codes))
        widths = interpolate(self.widths, curves.knots, series, times) * sizes
        if curves.is_relative:
            widths = widths * _shape(mean, sizes, self.power)
        values = mean[:, np.newaxis] + np.outer(widths, self.multiples)
        if self.bounds:
            values = self.bounds(values, mean[:, np.newaxis])
        return np.asarray(values.clip(min=0) if curves.is_relative else values)


def _lasting_ends(panel: Panel) -> Array:
    """Return a floor and a ceiling that both halves of the time reach, unlike a trend."""
    middle = np.median(panel.times)
    earlier = ends_of(panel.y[panel.times <= middle])
    later = ends_of(panel.y[panel.times >= middle])
    return np.where(earlier == later, later, [-FAR, FAR])


class _ScaleFit:
    """Fits a mean absolute error to each series, for errors of a given shape."""

    def __init__(self, series: Array, sample_weight: Array, n_series: int) -> None:
        self._series, self._s, self._n_series = series, sample_weight, n_series

    def loss(self, errors: Array, shape: Array) -> Array:
        """Return each series' Laplace log loss, or NaN if it has no errors."""
        scale = self._mean(abs(errors) / shape)
        return np.asarray(
            np.log(np.where(scale > 0, scale, np.nan)) + self._mean(np.log(shape))
        )

    def shrunk_scale(self, errors: Array, shape: Array, spreads: Array) -> Array:
        """Return each series' scale. With few errors, it follows the series' spread."""
        own = self._mean(abs(errors) / shape)
        counts = np.bincount(self._series, minlength=self._n_series)
        is_known = (counts > 0) & (spreads > 0)
        usual = np.median(own[is_known] / spreads[is_known]) if is_known.any() else 1
        return np.asarray(
            (counts * own + _PRIOR_ERRORS * usual * spreads) / (counts + _PRIOR_ERRORS)
        )

    def _mean(self, values: Array) -> Array:
        sums = np.bincount(self._series, self._s * values, self._n_series)
        return ratio(sums, np.bincount(self._series, self._s, self._n_series))


def _rows_ahead(panel: Panel, origins: Array) -> tuple[Array, Array]:
    """Return pairs of an origin's place and a later row, of a series that had begun."""
    order = np.argsort(panel.periods, kind="stable")
    horizon = max(round(_HORIZON * len(panel.period_times)), 1)
    borders = np.searchsorted(panel.periods[order], [origins, origins + horizon], "right")
    most = max(_ERRORS, _ERRORS_PER_SERIES * panel.n_series) // len(origins)
    rng, places, rows = np.random.default_rng(0), [], []
    for place, (start, stop) in enumerate(borders.T):
        later = order[
            start + rng.choice(stop - start, min(stop - start, most), replace=False)
        ]
        later = later[np.isfinite(panel.last_seen[origins[place], panel.series[later]])]
        places.append(np.full(len(later), place))
        rows.append(later)
    if not sum(map(len, rows)):
        raise ValueError("quantiles need a series that has rows at two different times.")
    return np.concatenate(places), np.concatenate(rows)


def _shape(mean: Array, sizes: Array, power: float) -> Array:
    return np.asarray((ratio(mean, sizes) + LEAST_SIZE) ** power)


def _growth(
    ahead: Array, doubling_time: float, exponent: float, allowance: float = 1
) -> Array:
    return np.asarray(
        np.sqrt(1 + allowance * (ahead.clip(min=0) / doubling_time) ** exponent)
    )


def _multiples(errors: Array, sample_weight: Array, levels: Array, drift: float) -> Array:
    """Return quantiles of the errors, made symmetric as far as their share of `drift` goes.

    Noise has a skew of its own. But that the level drifted one way in the backtest is luck.
    """
    own = np.array([weighted_quantile(errors, sample_weight, level) for level in levels])
    both_ways = np.concatenate([errors, -errors]), np.tile(sample_weight, 2)
    symmetric = np.array([weighted_quantile(*both_ways, level) for level in levels])
    return np.asarray((1 - drift) * own + drift * symmetric)
