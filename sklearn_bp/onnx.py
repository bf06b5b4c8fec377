"""Export to ONNX, through skl2onnx. This needs the `onnx` extra."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from ._estimators.classes import NetworkClassifier
from ._inputs.features import convert, refuse_dask
from ._network.arrays import Array

try:
    import skl2onnx
    from onnx import ModelProto, helper
    from skl2onnx.common import data_types
except ImportError as error:
    raise ImportError(
        "sklearn_bp.onnx needs skl2onnx and onnx. Install sklearn_bp's 'onnx' extra."
    ) from error

__all__ = ["to_onnx"]

_ALIAS = "SklearnBPClassifier"
_OPSETS = {"": 17, "ai.onnx.ml": 3}
_OPERATORS = {"logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "identity": "Identity"}
# By the kind of the labels' dtype: their dtype in ONNX, and skl2onnx's name for it.
_LABEL_TYPES = {
    "b": (np.bool_, data_types.BooleanTensorType),
    "i": (np.int64, data_types.Int64TensorType),
    "u": (np.int64, data_types.Int64TensorType),
    "f": (np.float64, data_types.DoubleTensorType),
    "U": (object, data_types.StringTensorType),
    "O": (object, data_types.StringTensorType),
}


def to_onnx(model_or_pipeline: Any, sample: Any) -> ModelProto:
    """Convert a fitted model, alone or at the end of a Pipeline.

    Parameters
    ----------
    model_or_pipeline : BPClassifier, BPClassifierCV or Pipeline
        skl2onnx must support the earlier steps of a Pipeline.
    sample : array-like of shape (n_samples, n_features)
        Rows like those to be served. The graph has one input, ``X``: text or
        float32 if the sample is, otherwise float64. A DataFrame for a Pipeline that
        begins with a ColumnTransformer gives one input per column instead.

    Returns
    -------
    onnx.ModelProto
        Its outputs are ``label``, like `predict`, and the matrix ``probabilities``,
        like `predict_proba`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_bp import BPClassifier
    >>> from sklearn_bp.onnx import to_onnx
    >>> exported = to_onnx(BPClassifier.from_thetas([[[0, 2]]]), np.zeros((1, 1)))
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    first = last = model_or_pipeline
    while isinstance(first, Pipeline):
        first = first[0]
    while isinstance(last, Pipeline):
        last = last[-1]
    if not isinstance(last, NetworkClassifier):
        raise TypeError(
            "to_onnx takes a BPClassifier or a BPClassifierCV, or a Pipeline that ends in "
            f"one. Got {type(last).__name__}."
        )
    refuse_dask("to_onnx", sample)
    last._check_fitted()
    if np.asarray(last.classes_).dtype.kind not in _LABEL_TYPES:
        raise TypeError(f"ONNX has no type for labels of dtype {last.classes_.dtype}.")
    by_column = isinstance(first, ColumnTransformer) and hasattr(sample, "columns")
    if first is not last and not by_column and _holds_text(sample):
        sample = np.asarray(sample, dtype=str)[:1]
    elif not by_column:
        sample = _as_matrix(sample, model_or_pipeline)
    # The shapes are set while parsing.
    skl2onnx.update_registered_converter(
        type(last), _ALIAS, lambda operator: None, _convert, parser=_parse
    )
    exported: ModelProto = skl2onnx.to_onnx(model_or_pipeline, sample, target_opset=_OPSETS)
    return exported


def _holds_text(sample: Any) -> bool:
    rows = np.empty(0) if sparse.issparse(sample) else np.asarray(sample[:1], dtype=object)
    return any(isinstance(value, str) for value in rows.flat)


def _as_matrix(sample: Any, model: BaseEstimator) -> Array:
    matrix = convert(sample)[:1]  # NaN may pass: the Pipeline may impute it
    expected = getattr(model, "n_features_in_", matrix.shape[1])
    if matrix.shape[1] != expected:
        raise ValueError(
            f"sample has {matrix.shape[1]} features, but the model takes {expected}."
        )
    names = getattr(model, "feature_names_in_", None)
    if names is not None and list(getattr(sample, "columns", names)) != list(names):
        raise ValueError(f"sample must have the columns {list(names)}, in that order.")
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _parse(
    scope: Any, model: BaseEstimator, inputs: list[Any], custom_parsers: Any = None
) -> Any:
    """Declare the two outputs."""
    classes, multilabel = np.asarray(model.classes_), model._network().head.multilabel
    operator = scope.declare_local_operator(_ALIAS, model)
    operator.inputs = inputs
    matrix = [None, len(classes)]
    label_type = _LABEL_TYPES[classes.dtype.kind][1]
    single = _input_dtype(operator) == np.float32
    real_type = data_types.FloatTensorType if single else data_types.DoubleTensorType
    for name, kind in [
        ("label", label_type(matrix if multilabel else [None])),
        ("probabilities", real_type(matrix)),
    ]:
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _input_dtype(operator: Any) -> Any:
    """Return the precision of the graph's inputs, which its probabilities share."""
    inputs = [v.type for v in operator.scope_inst.variables.values() if v.is_root]
    double = any(isinstance(kind, data_types.DoubleTensorType) for kind in inputs)
    return np.float64 if double else np.float32


class _Graph:
    """Adds nodes to skl2onnx's container."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def __call__(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        output = attributes.pop("output", None) or self._name(kind)
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        name = self._scope.get_unique_operator_name(kind)
        self._container.add_node(
            kind, names, [output], name=name, op_version=17, **attributes
        )
        return str(output)

    def cast(self, value: str, dtype: Any, output: str | None = None) -> str:
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self("Cast", value, to=to, output=output)

    def _constant(self, value: Array) -> str:
        name = self._name("constant")
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        items = [x.encode() if isinstance(x, str) else x for x in value.ravel().tolist()]
        self._container.add_initializer(name, kind, list(value.shape), items)
        return name

    def _name(self, seed: str) -> str:
        return str(self._scope.get_unique_variable_name(seed))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    layers, g, head = operator.raw_operator._network()
    classes = np.asarray(operator.raw_operator.classes_)
    node = _Graph(scope, container)
    label, probabilities = (output.full_name for output in operator.outputs)
    # As in predict, float64 weights make float32 input float64.
    dtype = np.result_type(_input_dtype(operator), layers[0][1])
    zero, one = np.zeros((), dtype), np.ones((), dtype)

    z = node("Concat", *(node.cast(x.full_name, dtype) for x in operator.inputs), axis=1)
    for index, (b, W) in enumerate(layers):
        a = node(_OPERATORS[g.name], z) if index else z
        z = node("Add", node("MatMul", a, W.T.astype(dtype)), b.astype(dtype))
    if len(layers[-1][0]) == 1:
        z = node("Concat", node("Neg", z), z, axis=1)  # g(−z) = 1 − g(z)

    log_h = z
    if head.out_activation != "softmax":
        # ln g(z), spelt out because ONNX Runtime has no float64 Softplus.
        tail = node("Log", node("Add", one, node("Exp", node("Neg", node("Abs", z)))))
        log_h = node("Sub", node("Min", z, zero), tail)
    if head.multilabel:
        node.cast(node("Greater", z, zero), np.int64, output=label)
        h = node("Exp", log_h)
    else:
        label_dtype, _ = _LABEL_TYPES[classes.dtype.kind]
        classes = classes.astype(label_dtype)
        node("Gather", classes, node("ArgMax", z, axis=1, keepdims=0), output=label)
        h = node("Softmax", log_h, axis=1)
    node.cast(h, _input_dtype(operator), output=probabilities)
