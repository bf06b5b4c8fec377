"""The fitted forecast: each series' level, times or plus what an ensemble predicts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._ensemble.model import Ensemble
from .._ensemble.shapley import Layer, contributions
from .._network.arrays import Array
from .._table.frame import Frame
from .._table.schema import Warn, ignore
from .curves import LevelCurves
from .seasons import CYCLES, Season
from .series import SeriesIndex
from .smoothing import LEAST_FACTOR
from .widths import Widths

TINY = np.finfo(float).tiny


class Places(NamedTuple):
    """Where rows lie. The arrays broadcast, except in the codes' last axis."""

    times: Array  # (...)
    codes: Array  # (..., n_series_columns), as in `SeriesIndex`

    def take(self, rows: Array | slice) -> "Places":
        """Return some of the rows."""
        return Places(self.times[rows], self.codes[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class OutputForecast:
    """All that one output adds to the ensemble."""

    curves: LevelCurves
    spreads: Array  # (n_series + 1,) the unit of the ensemble's prediction
    seasons: list[Season]

    def terms(self, series: Array, places: Places) -> tuple[Array, Array, Array]:
        """Return the three terms of y = max(offset + gain · ensemble, floor)."""
        level = self.curves.at(series, places.codes, places.times)
        season = sum(season.at(series, places.times) for season in self.seasons)
        if self.curves.is_relative:
            floor = np.maximum(LEAST_FACTOR * level, TINY)
            return level * (1 + season), level * self.spreads[series], floor
        gain = np.broadcast_to(self.spreads[series], level.shape)
        return level + season, gain, np.full(level.shape, -np.inf)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecast:
    """A layer around an ensemble. Its first methods are those of `Model`."""

    ensemble: Ensemble
    time_column: int
    last_time: float  # of the training rows. A row without a time is taken to have it.
    index: SeriesIndex
    outputs: list[OutputForecast]
    widths: Widths | None = None

    @property
    def quantile_levels(self) -> Array | None:
        return self.widths.levels if self.widths else None

    def predict(self, frame: Frame, warn: Warn) -> Array:
        return self.combine(self.ensemble.predict(frame, warn), self.locate(frame))

    def predict_quantiles(self, frame: Frame, warn: Warn) -> Array:
        assert self.widths
        remainder, places = self.ensemble.predict(frame, warn), self.locate(frame)
        mean, series = self.combine(remainder, places)[:, 0], self.index.find(places.codes)
        curves = self.outputs[0].curves
        return self.widths.around(mean, curves, series, places.codes, places.times)

    def explain(
        self, frame: Frame, background: Frame, picked: Array, warn: Warn
    ) -> tuple[Array, Array]:
        ensemble = self.ensemble
        rows, places = ensemble.encoder.encode(frame, warn), self.locate(frame)
        others = ensemble.encoder.encode(background, warn).take(picked)
        other_places = self.locate(background).take(picked)
        predictions = self.combine(ensemble.predict_rows(rows), places)
        base = self.combine(ensemble.predict_rows(others), other_places)

        def layer_for(group: Array) -> Layer:
            return self._layer(places, other_places.take(group))

        values = contributions(ensemble, rows, predictions, others, base, layer_for)
        return values, base.mean(axis=0)

    @property
    def own_columns(self) -> list[int]:
        """The time column, and then those that name the series."""
        return [self.time_column, *(encoding.column for encoding in self.index.columns)]

    def locate(self, frame: Frame) -> Places:
        """Read the time and the series. The ensemble's encoder warns of what is suspect."""
        schema = self.ensemble.encoder.schema
        time, *names = (schema.read(frame, index, ignore) for index in self.own_columns)
        times = time.numbers()
        times = np.where(np.isfinite(times), times, self.last_time)
        return Places(times, self.index.codes(names, len(times)))

    def combine(self, remainder: Array, places: Places) -> Array:
        """Return (n_rows, n_outputs) predictions, given those of the ensemble."""
        offset, gain, floor = self._terms(places)
        return np.asarray(np.maximum(offset + gain * remainder, floor))

    def is_valid(self) -> bool:
        """Tell whether the parts of a forecast that was loaded fit together."""
        n_rows, widths = len(self.index) + 1, self.widths
        n_codes = [encoding.width for encoding in self.index.columns]
        for output in self.outputs:
            curves = output.curves
            if (
                len(curves.knots) < 2
                or (np.diff(curves.knots) < 0).any()
                or {len(curves.levels), len(output.spreads)} != {n_rows}
                or [len(effects) for effects in curves.effects] != n_codes
                or any(
                    s.effects.shape != (n_rows, CYCLES[s.aspect][1]) for s in output.seasons
                )
                or (widths is not None and widths.widths.shape != curves.levels.shape)
            ):
                return False
        return (
            len(self.index) > 0
            and len(self.outputs) == self.ensemble.output.scale.shape[1]
            and set(self.own_columns) <= set(range(self.ensemble.encoder.schema.n_columns))
        )

    def _terms(self, places: Places) -> Array:
        """Return the outputs' terms: (3, ..., n_outputs)."""
        series = self.index.find(places.codes)
        return np.stack([output.terms(series, places) for output in self.outputs], axis=-1)

    def _layer(self, rows: Places, background: Places) -> Layer:
        """Return the terms for every mix of a row's columns with a background row's."""

        @lru_cache(maxsize=64)
        def terms(
            start: int, stop: int, from_rows: tuple[bool, ...]
        ) -> tuple[Array, Array]:
            own = rows.take(slice(start, stop))
            times = np.where(from_rows[0], own.times[:, np.newaxis], background.times)
            codes = np.where(from_rows[1:], own.codes[:, np.newaxis], background.codes)
            offset, gain, _ = self._terms(Places(times, codes))
            return offset, gain

        columns = self.own_columns
        return lambda block, mask: terms(block.start, block.stop, tuple(mask[columns]))
