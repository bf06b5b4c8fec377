"""The graph of each encoding, from a column to its slots."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from .._encoder.aspects import CALENDAR
from .._encoder.base import Encoding
from .._encoder.knots import Knots
from .._encoder.levels import Categorical, Levels
from .._encoder.target_means import TargetMeans
from .._network.arrays import Array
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
    other = len(encoding.levels)
    missing, is_text = encoding.index.get(None, other), column.dtype is object
    index = {
        k: v
        for k, v in encoding.index.items()
        if k is not None and isinstance(k, str) == is_text
    }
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
    numbers = {k: v for k, v in index.items() if not isinstance(k, str)}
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
    index = {k: v for k, v in index.items() if float(k) == k}
    matches = node.cast(node("Equal", x, np.array([0, *index], float)), float)
    steps = np.array([[other, *index.values()]], float).T - other
    return _or_missing(
        node, x, node("Add", node("MatMul", matches, steps), float(other)), missing
    )


def _or_missing(node: Graph, x: str, position: str | float, missing: int) -> str:
    return node("Where", node("Equal", x, x), position, float(missing))
