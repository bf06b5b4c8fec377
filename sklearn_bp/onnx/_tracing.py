"""Arithmetic that is written for numpy, as nodes of a graph."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._graph import Graph

_OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.minimum: "Min",
    np.maximum: "Max",
    np.exp: "Exp",
    np.log: "Log",
    np.sin: "Sin",
}


class Traced(NDArrayOperatorsMixin):
    """Stands for a float64 tensor. Each operation on it adds a node."""

    def __init__(self, node: Graph, name: str) -> None:
        self.node, self.name = node, name

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **_: Any) -> Any:
        if ufunc is np.remainder:
            return inputs[0] - inputs[0] // inputs[1] * inputs[1]
        if ufunc is np.floor_divide:
            return Traced(self.node, self.node("Floor", (inputs[0] / inputs[1]).name))
        names = (x.name if isinstance(x, Traced) else np.asarray(x, float) for x in inputs)
        return Traced(self.node, self.node(_OPERATORS[ufunc], *names))

    def column(self, index: int) -> "Traced":
        """Return one column of a matrix, as a matrix."""
        return Traced(self.node, self.node("Gather", self.name, np.array([index]), axis=1))
