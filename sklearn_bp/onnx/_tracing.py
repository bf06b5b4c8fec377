"""Arithmetic that is written for numpy, as nodes of a graph."""

from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._network.arrays import Array
from ._graph import Graph

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.sin: "Sin",
}


class Traced(NDArrayOperatorsMixin):
    """Stands for a float64 tensor. Each operation on it adds a node."""

    def __init__(self, node: Graph, name: str) -> None:
        self.node, self.name = node, name

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **_: object
    ) -> Any:
        if ufunc is np.remainder:
            return inputs[0] - inputs[0] // inputs[1] * inputs[1]
        if ufunc is np.floor_divide:
            return Traced(self.node, self.node("Floor", (inputs[0] / inputs[1]).name))
        return self._apply(_OPERATORS[ufunc], *inputs)

    def _apply(self, operator: str, *inputs: "Operand") -> "Traced":
        names = (x.name if isinstance(x, Traced) else np.asarray(x, float) for x in inputs)
        return Traced(self.node, self.node(operator, *names))

    def clip(self, low: "Operand | None" = None, high: "Operand | None" = None) -> "Traced":
        """Return it within limits, which broadcast."""
        result = self if low is None else self._apply("Max", self, low)
        return result if high is None else self._apply("Min", result, high)

    def exp(self) -> "Traced":
        """Return e to its power."""
        return Traced(self.node, self.node("Exp", self.name))

    def look_up(self, table: Array | str) -> "Traced":
        """Take its values as indices into the table, read row by row."""
        indices = self.node.cast(self.name, np.int64)
        values = table if isinstance(table, str) else table.ravel()
        return Traced(self.node, self.node("Gather", values, indices))

    def column(self, index: int) -> "Traced":
        """Return one column of a matrix, as a matrix."""
        return Traced(self.node, self.node("Gather", self.name, np.array([index]), axis=1))


Operand: TypeAlias = Traced | Array | float
