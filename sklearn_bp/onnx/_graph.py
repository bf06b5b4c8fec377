"""Building an ONNX graph, node by node."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from .._network.arrays import Array
from .._table.column import Level

OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8  # the one that goes with those


class Value(NamedTuple):
    """A matrix in the graph, with a row per sample."""

    name: str
    dtype: Any  # a numpy dtype, or `object` for text
    width: int | None
    column: str | int | None = None  # of the user's table, if it is one
    spellings: Sequence[Level] = ()  # of a category's levels, in the sample
    key: Callable[[Level], Level] | None = None  # as in `Column`
    stamp: str = ""  # "day" for dates that are fed as 20241231, "month" for 202412


class Graph:
    """Calling it adds a node, and returns the name of its output."""

    def __init__(self, prefix: str = "/") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"{prefix}{number}" for number in count())

    def __call__(self, kind: str, *inputs: str | Array | float, **attributes: Any) -> str:
        output = attributes.pop("output", None) or next(self._names)
        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in inputs]
        node = helper.make_node(kind, names, [output], next(self._names), **attributes)
        self.nodes.append(node)
        return output

    def cast(self, value: str | Array, dtype: DTypeLike, output: str | None = None) -> str:
        """Convert to a numpy dtype."""
        return self("Cast", value, to=tensor_type(dtype), output=output)

    def join(self, values: Sequence[Value], dtype: DTypeLike) -> str:
        """Stand matrices side by side."""
        return self("Concat", *(self.cast(x.name, dtype) for x in values), axis=1)

    def include(self, model: onnx.ModelProto, inputs: Sequence[str]) -> list[str]:
        """Copy in a graph that reads `inputs`, and return the names of its outputs."""
        graph = onnx.compose.add_prefix(model, next(self._names) + "/").graph
        for given, taken in zip(inputs, graph.input, strict=True):
            self("Identity", given, output=taken.name)
        self.nodes += graph.node
        self.constants += graph.initializer
        return [output.name for output in graph.output]

    def to_model(
        self, inputs: Sequence[Value], outputs: Sequence[Value]
    ) -> onnx.ModelProto:
        """Close the graph. An output without a width is a vector."""

        def declare(value: Value) -> onnx.ValueInfoProto:
            shape = [None] if value.width is None else [None, value.width]
            return helper.make_tensor_value_info(
                value.name, tensor_type(value.dtype), shape
            )

        ends = list(map(declare, inputs)), list(map(declare, outputs))
        return helper.make_model(
            helper.make_graph(self.nodes, "sklearn_bp", *ends, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="sklearn_bp",
        )

    def constant(self, value: Array) -> str:
        """Store an array, and return its name."""
        if value.dtype.kind == "i":  # numpy's default integer differs between platforms
            value = value.astype(np.int64)
        self.constants.append(numpy_helper.from_array(value, next(self._names)))
        return str(self.constants[-1].name)


def tensor_type(dtype: DTypeLike) -> int:
    """Return ONNX's number for a numpy dtype."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
