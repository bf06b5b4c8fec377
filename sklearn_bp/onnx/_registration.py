"""Letting skl2onnx's own functions convert our networks."""

from typing import Any

import numpy as np
import skl2onnx
from sklearn.base import is_classifier

from .._estimators.network.predicting import NetworkPredictor
from ._estimators import Outputs, close, emit, is_multilabel
from ._graph import Graph
from ._skl2onnx import TENSORS, replay, values_of


def register(kind: type) -> None:
    """Let skl2onnx's own functions convert a class too, from now on."""
    options = {"raw_scores": [True, False], "zipmap": [True, False], "nocl": [True, False]}
    skl2onnx.update_registered_converter(
        kind, f"SklearnBP{kind.__name__}", _shape, _convert, parser=_parse, options=options
    )


def _parse(
    scope: Any, model: NetworkPredictor, inputs: Any, custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator(f"SklearnBP{type(model).__name__}", model)
    operator.inputs = inputs
    names = ["label", "probabilities"] if is_classifier(model) else ["variable"]
    operator.outputs.extend([scope.declare_local_variable(name) for name in names])
    return operator.outputs


def _shape(operator: Any) -> None:
    model, dtype = operator.raw_operator, _precision(operator)
    names = [variable.onnx_name for variable in operator.outputs]
    outputs = close(Graph(), model, Outputs("", ""), dtype, names)
    for variable, value in zip(operator.outputs, outputs, strict=True):
        width = value.width if is_classifier(model) else model._network().sizes[-1]
        variable.type = TENSORS[np.dtype(value.dtype)]([None, width] if width else [None])


def _precision(operator: Any) -> Any:
    return np.result_type(np.float32, *(x.dtype for x in values_of(operator.inputs)))


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, names = operator.raw_operator, [v.onnx_name for v in operator.outputs]
    node = Graph(names[-1] + "/")
    outputs = emit(node, model, values_of(operator.inputs))
    # Calibration asks for the decision function, and for two classes in two columns.
    if container.get_options(model, {"raw_scores": False})["raw_scores"]:
        raw = outputs.decisions
        if len(model.classes_) == 2 and not is_multilabel(model):
            raw = node("Concat", node("Neg", raw), raw, axis=1)
        outputs = outputs._replace(values=raw)
    close(node, model, outputs, _precision(operator), names)
    replay(node, container)
