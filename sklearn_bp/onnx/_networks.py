"""The graph of one network."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .._network.arrays import Array, DType
from .._network.network import FittedNetwork
from ._graph import Graph, Value

OPERATORS = {"logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "identity": "Identity"}


def scores(
    node: Graph, network: FittedNetwork, inputs: Sequence[Value]
) -> tuple[str, DType]:
    """Return z(L) and its dtype. As in `predict`, float64 weights make it float64."""
    dtype = np.result_type(network.layers[0][1], *(x.dtype for x in inputs))
    z = node.join(inputs, dtype)
    for index, (b, W) in enumerate(network.layers):
        a = node(OPERATORS[network.activation.name], z) if index else z
        # ONNX Runtime drops an Add whose constant would be zero in float32.
        add = "Sum" if 0 < abs(b).max() < 1e-37 else "Add"
        z = node(add, node("MatMul", a, W.T.astype(dtype)), b.astype(dtype))
    return z, dtype


def log_sigmoid(node: Graph, z: str, dtype: DTypeLike) -> str:
    """ln g(z), spelt out because ONNX Runtime has no float64 Softplus."""
    small = node("Exp", node("Neg", node("Abs", z)))
    tail = node("Log", node("Add", np.ones((), dtype), small))
    return node("Sub", node("Min", z, np.zeros((), dtype)), tail)


def ramps(node: Graph, x: str, knots: Array) -> str:
    """Return a column for each pair of knots, which rises from 0 to 1 between them."""
    return node("Clip", node("Div", node("Sub", x, knots[:-1]), np.diff(knots)), 0.0, 1.0)
