"""Export to ONNX. This needs the `onnx` extra."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer

from .._estimators.base import Estimator
from .._estimators.ensemble.base import TableEnsemble
from .._estimators.network.predicting import NetworkPredictor
from .._inputs.features import refuse_dask

try:
    from onnx import ModelProto

    from . import _check, _inputs
    from ._estimators import close, emit, exceeds_float32, first_steps, leaves_of
    from ._graph import Graph, Value
except ImportError as error:
    raise ImportError(
        "sklearn_bp.onnx needs onnx and onnxruntime. Install sklearn_bp's 'onnx' extra."
    ) from error

__all__ = ["to_onnx"]

_ROWS_CHECKED = 1000


def to_onnx(model_or_pipeline: Any, sample: Any) -> ModelProto:
    """Convert a fitted model, and check on `sample` that the graph agrees with it.

    Parameters
    ----------
    model_or_pipeline : estimator
        Any of this package's, alone or within Pipelines, searches, calibration, a
        decision threshold or voting. skl2onnx must support the other steps.
    sample : {DataFrame, array-like} of shape (n_samples, n_features)
        Rows like those to be served. They set the inputs' types, and up to 1,000 are
        checked. An ensemble, or a ColumnTransformer given a DataFrame, has one input per
        column; an ensemble's dates are float64 seconds since 1970, unless the sample has
        them as numbers such as 20241231. Other models have one, ``X``: text or float32 if
        the sample is, otherwise float64.

    Returns
    -------
    onnx.ModelProto
        A classifier's outputs are ``label``, like `predict`, and the matrix
        ``probabilities``. A regressor's is the matrix ``prediction``, and after it
        ``quantiles`` if it has any. The matrices are float32 if the inputs are, unless they
        go straight into an ensemble or float32 cannot resolve y. Otherwise they are
        float64.

    Raises
    ------
    ValueError
        Names the step or the column that cannot be exported faithfully, such as one of free
        text.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_bp import BPClassifier
    >>> from sklearn_bp.onnx import to_onnx
    >>> exported = to_onnx(BPClassifier.from_thetas([[[0, 2]]]), np.zeros((1, 1)))
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    model = model_or_pipeline
    leaves = list(leaves_of(model))
    if not any(isinstance(leaf, Estimator) for leaf in leaves):
        raise TypeError(
            "to_onnx takes an estimator of sklearn_bp, alone or at the end of a Pipeline, "
            f"a search, calibration, a threshold or voting. Got {type(leaves[0]).__name__}."
        )
    refuse_dask("to_onnx", sample)
    whole = sample.tocsr() if sparse.issparse(sample) else sample
    sample = whole[:_ROWS_CHECKED]
    _inputs.check_columns(model, sample)

    node, readers = Graph(), list(first_steps(model))
    ensemble = next((step for step in readers if isinstance(step, TableEnsemble)), None)
    by_name = any(isinstance(step, ColumnTransformer) for step in readers)
    if ensemble or (by_name and hasattr(sample, "columns")):
        inputs, feed = _inputs.by_column(
            whole, ensemble
        )  # a late missing value still sets the type
        inside = inputs if ensemble else _inputs.widened(node, inputs, feed)
        feed = {name: values[:_ROWS_CHECKED] for name, values in feed.items()}
    else:
        matrix, feed = _inputs.one_matrix(sample)
        inputs = inside = [matrix]
    expected = _check.predictions(model, sample)
    double = ensemble or any(x.dtype == np.float64 for x in inputs)
    dtype = float if double or any(map(exceeds_float32, leaves)) else np.float32
    names = ["label", "probabilities"] if is_classifier(model) else ["prediction"]
    outputs = close(node, model, emitted := emit(node, model, inside), dtype, names)
    if not is_classifier(model):
        outputs = [outputs[0]._replace(width=expected[0].shape[1])]
    if emitted.quantiles:
        node.cast(emitted.quantiles, dtype, output="quantiles")
        outputs.append(Value("quantiles", dtype, len(leaves[0]._model().quantile_levels)))
        if model is leaves[0]:
            expected.append(model.predict_quantiles(sample))
    exported = node.to_model(inputs, outputs)
    _check.check(exported, feed, expected, model)

    with suppress(ImportError):  # then no one can call skl2onnx's own functions either
        from ._registration import register

        for kind in {type(leaf) for leaf in leaves if isinstance(leaf, NetworkPredictor)}:
            register(kind)
    return exported
