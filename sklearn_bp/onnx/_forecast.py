"""The graph of a forecast. It follows `Forecast`, `LevelCurves` and `Widths`."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from .._forecast.curves import LevelCurves
from .._forecast.model import TINY, Forecast, OutputForecast
from .._forecast.smoothing import LEAST_FACTOR
from .._forecast.widths import LEAST_SIZE, Widths
from .._network.arrays import Array
from ._encodings import calendar_part, codes_of
from ._ensemble import bounded
from ._graph import Graph, Value
from ._networks import ramps
from ._tracing import Operand, Traced


class _Places(NamedTuple):
    """Each is a float64 matrix of one column."""

    times: Traced
    series: Traced
    codes: list[Traced]


def forecasts(
    node: Graph, forecast: Forecast, remainder: Traced, columns: Sequence[Value]
) -> tuple[Traced, str]:
    """Return the predictions, given the ensemble's, and any quantiles."""
    places = _locate(node, forecast, columns)
    means = [
        _mean(output, remainder.column(k), places)
        for k, output in enumerate(forecast.outputs)
    ]
    quantiles = ""
    if forecast.widths:
        quantiles = _quantiles(
            forecast.widths, forecast.outputs[0].curves, means[0], places
        )
    return Traced(node, node("Concat", *(mean.name for mean in means), axis=1)), quantiles


def _locate(node: Graph, forecast: Forecast, columns: Sequence[Value]) -> _Places:
    given = node.cast(columns[forecast.time_column].name, float)
    is_finite = node("Less", node("Abs", given), np.inf)
    times = Traced(node, node("Where", is_finite, given, forecast.last_time))
    index = forecast.index
    codes = [Traced(node, codes_of(node, e, columns[e.column])) for e in index.columns]
    key = times * 0
    for code, stride in zip(codes, index.strides, strict=True):
        key = key + code * stride
    series = node(
        "LabelEncoder",
        node.cast(key.name, np.int64),
        domain="ai.onnx.ml",
        keys_int64s=index.keys.tolist(),
        values_int64s=list(range(len(index))),
        default_int64=len(index),
    )
    return _Places(times, Traced(node, node.cast(series, float)), codes)


def _mean(output: OutputForecast, remainder: Traced, places: _Places) -> Traced:
    curves = output.curves
    remainder = remainder * places.series.look_up(output.spreads)
    for season in output.seasons:
        n_phases = season.effects.shape[1]
        phase = (calendar_part(season.aspect, places.times) // 1).clip(0, n_phases - 1)
        remainder = remainder + (places.series * n_phases + phase).look_up(season.effects)
    level, effect = (
        _interpolate(curves.levels, curves.knots, places),
        _effect(curves, places),
    )
    if curves.is_relative:
        mean = level * effect.exp() * (remainder + 1).clip(LEAST_FACTOR)
        mean = mean.clip(TINY)
    else:
        mean = level + effect + remainder
    return cast(Traced, mean)


def _quantiles(widths: Widths, curves: LevelCurves, mean: Traced, places: _Places) -> str:
    size = places.series.look_up(widths.sizes)
    width = _interpolate(widths.widths, curves.knots, places)
    lowest = None
    if curves.is_relative:
        size = size * _effect(curves, places).exp()
        width = (
            width * (mean / size.clip(TINY) + LEAST_SIZE).clip(high=1e30) ** widths.power
        )
        lowest = 0
    values: Traced = mean + width * size * widths.multiples
    return bounded(widths.bounds, values, mean).clip(lowest).name


def _interpolate(table: Array, knots: Array, places: _Places) -> Traced:
    node = places.times.node
    steps = ramps(node, places.times.name, knots)
    position = Traced(node, node("ReduceSum", steps, np.array([1])))
    below = (position // 1).clip(high=len(knots) - 2)
    at = places.series * len(knots) + below
    stored = node.constant(table.ravel())  # once, though it is read twice
    before, after = at.look_up(stored), (at + 1).look_up(stored)
    result: Traced = before + (position - below) * (after - before)
    return result


def _effect(curves: LevelCurves, places: _Places) -> Traced:
    total: Operand = 0
    for code, effects in zip(places.codes, curves.effects, strict=True):
        total = code.look_up(effects) + total
    is_new = (places.series - (len(curves.levels) - 2)).clip(0)
    effect: Traced = is_new * total
    return effect
