"""The graph of one network, and that of an ensemble."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._ensemble.encoder import Variable
from .._ensemble.model import Ensemble
from .._network.arrays import Array
from .._network.network import FittedNetwork
from ._graph import Graph, Value

_OPERATORS = {"logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "identity": "Identity"}
# How a gap in text may be spelt, unless that is a level. ONNX has no null.
GAP_SPELLINGS = ["", "nan", "None", "<NA>"]


def scores(node: Graph, network: FittedNetwork, inputs: Sequence[Value]) -> tuple[str, Any]:
    """Return z(L) and its dtype. As in `predict`, float64 weights make it float64."""
    dtype = np.result_type(network.layers[0][1], *(x.dtype for x in inputs))
    z = node.join(inputs, dtype)
    for index, (b, W) in enumerate(network.layers):
        a = node(_OPERATORS[network.activation.name], z) if index else z
        z = node("Add", node("MatMul", a, W.T.astype(dtype)), b.astype(dtype))
    return z, dtype


def log_sigmoid(node: Graph, z: str, dtype: Any) -> str:
    """ln g(z), spelt out because ONNX Runtime has no float64 Softplus."""
    small = node("Exp", node("Neg", node("Abs", z)))
    tail = node("Log", node("Add", np.ones((), dtype), small))
    return node("Sub", node("Min", z, np.zeros((), dtype)), tail)


def ramps(node: Graph, x: str, knots: Array) -> str:
    """Return a column for each pair of knots, which rises from 0 to 1 between them."""
    return node("Clip", node("Div", node("Sub", x, knots[:-1]), np.diff(knots)), 0.0, 1.0)


def average(node: Graph, ensemble: Ensemble, columns: dict[int, Value], link: bool) -> str:
    """Return the members' average z(L) or, with `link`, their average probabilities."""
    slots, means, tables = [], [], iter(ensemble.target_means)
    for variable in ensemble.variables:
        locate = _among_levels if variable.aspect == "levels" else _among_knots
        position = locate(node, variable, columns[variable.column])
        if variable.has_many_levels:
            index = node("Reshape", node.cast(position, np.int64), np.array([-1]))
            means.append(
                node("Gather", next(tables).astype(np.float32).astype(float), index)
            )
        numbers = np.arange(variable.n_slots, dtype=float)
        distance = node("Abs", node("Sub", node("Min", position, numbers[-1]), numbers))
        slots.append(node("Relu", node("Sub", 1.0, distance)))
    x = node("Concat", *slots, *means, axis=1)

    parts = []
    for activation, weights, first, biases, deeper in ensemble.stacks:
        # From here on the axes are networks × samples × units.
        z = node("Reshape", node("MatMul", x, first), np.array([-1, *biases[0].shape]))
        z = node("Add", node("Transpose", z, perm=[1, 0, 2]), biases[0][:, np.newaxis])
        for b, W in zip(biases[1:], deeper, strict=True):
            z = node(
                "Add",
                node("MatMul", node(_OPERATORS[activation], z), W.swapaxes(1, 2)),
                b[:, np.newaxis],
            )
        if link:
            if biases[-1].shape[1] == 1:
                z = node("MatMul", z, np.array([[0.0, 1.0]]))
            z = node("Softmax", z, axis=2)
        weighted = node("Mul", z, weights.reshape(-1, 1, 1))
        parts.append(node("ReduceSum", weighted, np.array([0]), keepdims=0))
    return node("Sum", *parts)


def _among_knots(node: Graph, variable: Variable, column: Value) -> str:
    x, knots = node.cast(column.name, float), variable.knots
    position: Any = 0.0
    if len(knots) > 1:
        position = node("ReduceSum", ramps(node, x, knots), np.array([1]))
    return _or_gap(node, x, position, len(knots))


def _among_levels(node: Graph, variable: Variable, column: Value) -> str:
    index = {level: code for code, level in enumerate(variable.levels)}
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
