"""The graph of an ensemble: its encoder, its stacks and its output."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._encoder.knots import Knots
from .._encoder.levels import Categorical, Levels
from .._encoder.target_means import TargetMeans
from .._ensemble.model import Ensemble, Stack
from .._network.heads import Head
from ._graph import Graph, Value
from ._networks import OPERATORS, ramps

# How a gap in text may be spelt, unless that is a level. ONNX has no null.
GAP_SPELLINGS = ["", "nan", "None", "<NA>"]


def predictions(node: Graph, ensemble: Ensemble, columns: Sequence[Value]) -> str:
    """Return the predictions in the user's units, as float64."""
    encoder, stacks, output = ensemble
    slots = [_EMITTERS[type(e)](node, e, columns[e.column]) for e in encoder]
    x = node("Concat", *slots, axis=1)
    average = node("Sum", *(_stack(node, stack, output.head, x) for stack in stacks))
    offset, unit, low, high = output.scale
    return node(
        "Min", node("Max", node("Add", node("Mul", average, unit), offset), low), high
    )


def _stack(node: Graph, stack: Stack, head: Head, x: str) -> str:
    activation, weights, first, biases, deeper = stack
    # From here on the axes are networks × samples × units.
    z = node("Reshape", node("MatMul", x, first), np.array([-1, *biases[0].shape]))
    z = node("Add", node("Transpose", z, perm=[1, 0, 2]), biases[0][:, np.newaxis])
    for b, W in zip(biases[1:], deeper, strict=True):
        z = node("MatMul", node(OPERATORS[activation], z), W.swapaxes(1, 2))
        z = node("Add", z, b[:, np.newaxis])
    weighted = node("Mul", _LINKS[head.out_activation](node, z), weights.reshape(-1, 1, 1))
    return node("ReduceSum", weighted, np.array([0]), keepdims=0)


_LINKS: dict[str, Callable[[Graph, str], str]] = {
    "identity": lambda node, z: z,
    "exp": lambda node, z: node("Exp", z),
    "softmax": lambda node, z: node("Softmax", z, axis=2),
    "logistic": lambda node, z: node("Softmax", node("MatMul", z, np.eye(2)[1:]), axis=2),
}


def _knots(node: Graph, encoding: Knots, column: Value) -> str:
    x, knots = node.cast(column.name, float), encoding.knots
    position: Any = 0.0
    if len(knots) > 1:
        position = node("ReduceSum", ramps(node, x, knots), np.array([1]))
    return _histogram(node, _or_gap(node, x, position, len(knots)), encoding.width)


def _levels(node: Graph, encoding: Levels, column: Value) -> str:
    return _histogram(node, _codes(node, encoding, column), encoding.width)


def _target_means(node: Graph, encoding: TargetMeans, column: Value) -> str:
    codes = node.cast(_codes(node, encoding, column), np.int64)
    table = encoding.target_means.astype(np.float32).astype(float)
    return node("Gather", table, node("Reshape", codes, np.array([-1])))


# Each returns the encoding's slots.
_EMITTERS: dict[type, Callable[[Graph, Any, Value], str]] = {
    Knots: _knots,
    Levels: _levels,
    TargetMeans: _target_means,
}


def _histogram(node: Graph, position: str, width: int) -> str:
    distance = node("Abs", node("Sub", position, np.arange(width, dtype=float)))
    return node("Relu", node("Sub", 1.0, distance))


def _codes(node: Graph, encoding: Categorical, column: Value) -> str:
    index = {level: code for code, level in enumerate(encoding.levels)}
    other = len(index)
    gap = index.pop(None, other)
    look_up = partial(node, "LabelEncoder", domain="ai.onnx.ml", default_int64=other)
    if column.dtype is object:
        index = dict.fromkeys(GAP_SPELLINGS, gap) | index
        codes = look_up(
            column.name, keys_strings=list(index), values_int64s=list(index.values())
        )
        return node.cast(codes, float)
    x = node.cast(column.name, float)
    # The table has no float64 keys, so only whole numbers can be looked up.
    if index and all(level % 1 == 0 for level in index):
        whole = node.cast(column.name, np.int64)
        codes = look_up(
            whole, keys_int64s=list(map(int, index)), values_int64s=list(index.values())
        )
        is_whole = node("Equal", x, node.cast(whole, float))
        return _or_gap(
            node, x, node("Where", is_whole, node.cast(codes, float), float(other)), gap
        )
    matches = node.cast(node("Equal", x, np.array([0, *index], float)), float)
    steps = np.array([[other, *index.values()]], float).T - other
    return _or_gap(node, x, node("Add", node("MatMul", matches, steps), float(other)), gap)


def _or_gap(node: Graph, x: str, position: Any, gap: int) -> str:
    return node("Where", node("Equal", x, x), position, float(gap))
