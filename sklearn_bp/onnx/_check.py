"""Running an export, to see that it agrees with its model."""

import warnings
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto
from sklearn.base import BaseEstimator, is_classifier

from .._network.arrays import Array, dense
from ._inputs import Feed

_TOLERANCE = 1e-3


def predictions(model: BaseEstimator, sample: Any) -> list[Array]:
    """Return what the graph's outputs must be, each as a matrix."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        results = [model.predict(sample)]
        if hasattr(model, "predict_proba"):
            results.append(model.predict_proba(sample))
    return [result.reshape(len(result), -1) for result in map(dense, results)]


def check(
    exported: ModelProto, feed: Feed, expected: list[Array], model: BaseEstimator
) -> None:
    """Raise unless ONNX Runtime gives what the model gives."""
    name = " ".join(repr(model).split())
    try:
        session = onnxruntime.InferenceSession(
            exported.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        served = [result.reshape(len(result), -1) for result in session.run(None, feed)]
    except Exception as error:  # its errors share no other base
        raise ValueError(
            f"ONNX Runtime cannot run the export of {name}: {error}"
        ) from error
    if is_classifier(model):
        # Rounding may tip a row that lies on the border between two classes.
        wrong = np.mean(served[0] != expected[0]) > 0.01
        wrong |= len(expected) > 1 and not abs(served[1] - expected[1]).max() <= _TOLERANCE
    else:
        span = np.ptp(expected[0], axis=0)
        unit = span + 0.01 * abs(expected[0]).max(axis=0) + 1e-6 * (span == 0)
        pairs = zip(served, expected, strict=False)
        wrong = not all((abs(a - b) <= _TOLERANCE * unit).all() for a, b in pairs)
    if wrong:
        raise ValueError(
            f"The export of {name} gives other predictions than the model on this sample. "
            "Try a float64 sample, since ONNX Runtime rounds float32 and float16 "
            "differently. Or leave out steps that skl2onnx converts inexactly, or whose "
            "output jumps at tied values."
        )
