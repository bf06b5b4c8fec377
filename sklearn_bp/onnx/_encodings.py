"""The graph of each encoding, from a column to its slots."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from .._encoder.aspects import CALENDAR
from .._encoder.base import Encoding
from .._encoder.knots import Knots
from .._encoder.levels import MISSING_SPELLINGS, Categorical, Levels
from .._encoder.target_means import TargetMeans
from .._network.arrays import Array
from .._table.column import Column, Factor, Level
from ._graph import Graph, Value
from ._networks import ramps
from ._tracing import Traced


def slots(node: Graph, encoding: Encoding, column: Value) -> str:
    """Return a float64 matrix of the encoding's slots."""
    if encoding.aspect in CALENDAR:
        part = calendar_part(encoding.aspect, Traced(node, node.cast(column.name, float)))
        column = Value(part.name, np.dtype(float), 1)
    return _EMITTERS[type(encoding)](node, encoding, column)


def calendar_part(aspect: str, seconds: Traced) -> Traced:
    """Trace the arithmetic that numpy does in `predict`."""
    return cast(Traced, CALENDAR[aspect](cast(Array, seconds)))


def _shared_out(node: Graph, position: str, width: int) -> str:
    """Share each position between its two slots."""
    distance = node("Abs", node("Sub", position, np.arange(width, dtype=float)))
    return node("Relu", node("Sub", 1.0, distance))


def _knots(node: Graph, encoding: Knots, column: Value) -> str:
    # Halved, since the distance between two extreme knots may overflow.
    x, knots = node("Mul", node.cast(column.name, float), 0.5), encoding.knots / 2
    position: str | float = 0.0
    if len(knots) > 1:
        position = node("ReduceSum", ramps(node, x, knots), np.array([1]))
    return _shared_out(node, _or_missing(node, x, position, len(knots)), encoding.width)


def _levels(node: Graph, encoding: Levels, column: Value) -> str:
    return _shared_out(node, codes_of(node, encoding, column), encoding.width)


def _target_means(node: Graph, encoding: TargetMeans, column: Value) -> str:
    codes = node.cast(codes_of(node, encoding, column), np.int64)
    table = encoding.target_means.astype(np.float32).astype(float)
    return node("Gather", table, node("Reshape", codes, np.array([-1])))


_EMITTERS: dict[type, Callable[[Graph, Any, Value], str]] = {
    Knots: _knots,
    Levels: _levels,
    TargetMeans: _target_means,
}


def codes_of(node: Graph, encoding: Categorical, column: Value) -> str:
    """Return the index of each row's level, as float64."""
    other, is_text = len(encoding.levels), column.dtype is object
    index = _index_of_spellings(encoding, column)
    missing = index.pop(None, other)
    look_up = partial(node, "LabelEncoder", domain="ai.onnx.ml", default_int64=other)
    if is_text:
        index = index or {"": other}
        codes = look_up(
            column.name, keys_strings=list(index), values_int64s=list(index.values())
        )
        return node.cast(codes, float)
    # Keys are int64, so only whole numbers can be looked up. Unsigned ones wrap round.
    x, whole = node.cast(column.name, float), node.cast(column.name, np.int64)
    low, is_float = 0 if column.dtype == np.uint64 else -(2**63), column.dtype.kind == "f"
    numbers = {k: v for k, v in index.items() if isinstance(k, int | float)}
    keys = {k: v for k, v in numbers.items() if low <= k < low + 2**64 and k % 1 == 0}
    if keys and (len(keys) == len(index) or not is_float):
        wrapped = [(int(key) + 2**63) % 2**64 - 2**63 for key in keys]
        codes = node.cast(
            look_up(whole, keys_int64s=wrapped, values_int64s=list(keys.values())), float
        )
        if is_float:
            codes = node(
                "Where", node("Equal", x, node.cast(whole, float)), codes, float(other)
            )
        return _or_missing(node, x, codes, missing)
    numbers = {k: v for k, v in numbers.items() if float(k) == k}
    matches = node.cast(node("Equal", x, np.array([0, *numbers], float)), float)
    steps = np.array([[other, *numbers.values()]], float).T - other
    return _or_missing(
        node, x, node("Add", node("MatMul", matches, steps), float(other)), missing
    )


def _index_of_spellings(encoding: Categorical, column: Value) -> dict[Level, int]:
    """Ask the encoding about each value of the input's type that is likely to come.

    A graph cannot tidy text, so it knows the levels' usual cases and the sample's.
    """
    likely = [*encoding.levels, *column.spellings]
    likely += map(column.key, likely[:]) if column.key else []
    values: list[Level]
    if column.dtype is object:
        texts = [str(value) for value in likely if value is not None]
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        values = [*MISSING_SPELLINGS, *(case(text) for case in cases for text in texts)]
    else:
        numbers = [value for value in likely if isinstance(value, int | float)]
        values = [*numbers, *(float(np.float32(v)) for v in numbers if abs(v) < 2**24)]
    values = list(dict.fromkeys([None, *values]))
    found = encoding.locate(
        Column("text", Factor(values, np.arange(len(values))), key=column.key)
    )
    pairs = zip(values, found.tolist(), strict=True)
    return {value: code for value, code in pairs if code < len(encoding.levels)}


def _or_missing(node: Graph, x: str, position: str | float, missing: int) -> str:
    return node("Where", node("Equal", x, x), position, float(missing))
