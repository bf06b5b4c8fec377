"""The steps that skl2onnx converts for us."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import skl2onnx
from onnx import helper
from skl2onnx.common import data_types
from sklearn.base import BaseEstimator, is_classifier
from sklearn.impute import MissingIndicator, SimpleImputer

from ._graph import OPSETS, Graph, Value

TENSORS = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int32): data_types.Int32TensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(bool): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}


def convert_foreign(
    node: Graph, step: BaseEstimator, inputs: Sequence[Value]
) -> list[Value]:
    """Add a fitted step that is not ours, and return its outputs."""
    # skl2onnx finds a ColumnTransformer's columns by the inputs' names.
    types = [
        (x.column if isinstance(x.column, str) else f"x{index}", tensor(x))
        for index, x in enumerate(inputs)
    ]
    try:
        model = skl2onnx.convert_sklearn(
            step,
            initial_types=types,
            target_opset=OPSETS,
            options={id(step): {"zipmap": False}} if is_classifier(step) else None,
            custom_parsers=dict.fromkeys([SimpleImputer, MissingIndicator], _parse_imputer),
        )
    except (RuntimeError, NotImplementedError) as error:
        raise ValueError(
            f"skl2onnx cannot convert the {type(step).__name__}: {error}"
        ) from error
    names = node.include(model, [x.name for x in inputs])
    kinds = [output.type.tensor_type for output in model.graph.output]
    return [
        Value(name, _dtype(kind.elem_type), kind.shape.dim[-1].dim_value or None)
        for name, kind in zip(names, kinds, strict=True)
    ]


def tensor(value: Value) -> Any:
    """Return skl2onnx's type for a matrix."""
    return TENSORS[np.dtype(value.dtype)]([None, value.width])


def values_of(variables: Sequence[Any]) -> list[Value]:
    """Return skl2onnx's variables as ours."""
    dtypes = {kind: dtype for dtype, kind in TENSORS.items()}
    return [Value(v.onnx_name, dtypes[type(v.type)], v.type.shape[-1]) for v in variables]


def replay(node: Graph, container: Any) -> None:
    """Copy a graph into the one that skl2onnx is building."""
    for constant in node.constants:
        content = list(constant.string_data) or constant  # it would spoil a tensor of text
        container.add_initializer(constant.name, constant.data_type, constant.dims, content)
    for n in node.nodes:
        attributes = {a.name: helper.get_attribute_value(a) for a in n.attribute}
        version = OPSETS[n.domain]
        container.add_node(
            n.op_type,
            list(n.input),
            list(n.output),
            n.domain,
            version,
            n.name,
            **attributes,
        )


def _dtype(tensor_type: int) -> Any:
    dtype = helper.tensor_dtype_to_np_dtype(tensor_type)
    return object if dtype.kind == "O" else dtype


# skl2onnx's own imputer has neither float64 nor indicators.


class _Imputer:
    """The key for our converter, which leaves skl2onnx's own as it is."""


def _parse_imputer(
    scope: Any, step: BaseEstimator, inputs: Any, custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator("SklearnBPImputer", step)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("imputed", type(inputs[0].type)()))
    return operator.outputs


def _shape_imputed(operator: Any) -> None:
    dtypes = [x.dtype for x in values_of(operator.inputs)]
    dtype = object if object in dtypes else np.result_type(np.float32, *dtypes)
    width = len(operator.raw_operator.get_feature_names_out())
    operator.outputs[0].type = tensor(Value("", dtype, width))


def _convert_imputed(scope: Any, operator: Any, container: Any) -> None:
    step, (output,) = operator.raw_operator, values_of(operator.outputs)
    node, dtype = Graph(output.name + "/"), output.dtype
    x, missing = node.join(values_of(operator.inputs), dtype), step.missing_values
    if dtype.kind == "O":
        spellings = [missing] if isinstance(missing, str) else ["", str(missing)]
        found = node(
            "LabelEncoder",
            x,
            domain="ai.onnx.ml",
            keys_strings=spellings,
            values_int64s=[1] * len(spellings),
            default_int64=0,
        )
        is_missing = node.cast(found, bool)
    elif isinstance(missing, Real | np.bool_) and missing == missing:
        is_missing = node("Equal", x, np.array(missing, dtype))
    else:
        is_missing = node("Not", node("Equal", x, x))
    parts, indicator = [], getattr(step, "indicator_", step)
    if isinstance(step, SimpleImputer):
        fill = step.statistics_.astype(dtype)
        kept = np.flatnonzero(fill == fill)  # a column that had no values is dropped
        fill = fill.astype(str).astype(object) if dtype.kind == "O" else fill
        parts.append(node("Gather", node("Where", is_missing, fill, x), kept, axis=1))
    if indicator is not None:
        parts.append(
            node("Gather", node.cast(is_missing, dtype), indicator.features_, axis=1)
        )
    node("Concat", *parts, axis=1, output=output.name)
    replay(node, container)


skl2onnx.update_registered_converter(
    _Imputer, "SklearnBPImputer", _shape_imputed, _convert_imputed
)
