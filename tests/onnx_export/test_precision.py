"""An export keeps the model's digits, or is refused with the cause."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import cut_short, needs_skl2onnx, small
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPClassifier, BPRegressor
from sklearn_bp.onnx import to_onnx
from sklearn_bp.onnx._estimators import CALIBRATES_PROBABILITIES

pytestmark = cut_short
X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
y = X[:, 0] > 0


def served(model, rows):
    """Export on one row, so that the export's own check cannot be what saves it."""
    session = onnxruntime.InferenceSession(to_onnx(model, rows[:1]).SerializeToString())
    is_frame = hasattr(rows, "columns")
    feed = {name: rows[[name]].to_numpy() for name in rows} if is_frame else {"X": rows}
    for given in session.get_inputs():
        if is_frame and given.type == "tensor(double)":  # an old narwhals knows no float16
            feed[given.name] = feed[given.name].astype(float)
    return session.run(None, feed)[-1]


@pytest.mark.parametrize(
    ("offset", "unit", "dtype"), [(5, 1, np.float32), (1e5, 1, float), (-2e9, 30, float)]
)
def test_y_far_from_zero(offset, unit, dtype):
    model = BPRegressor(5, random_state=0).fit(X, offset + unit * X[:, 0].astype(float))
    assert served(model, X).dtype == dtype
    assert_allclose(served(model, X)[:, 0], model.predict(X), rtol=0, atol=1e-4 * unit)


@pytest.mark.parametrize(
    ("unit", "loss"), [(1e-60, "squared_error"), (1e60, "squared_error"), (1e60, "poisson")]
)
def test_y_beyond_the_range_of_float32(unit, loss):
    model = BPRegressor(5, loss=loss, random_state=0).fit(X.astype(float), unit * (1 + y))
    assert_allclose(served(model, X)[:, 0], model.predict(X), rtol=1e-4)


@pytest.mark.parametrize("code", [np.int64(-1), np.uint8(9), np.float32(-0.5)])
def test_a_numpy_number_marks_the_gaps(code):
    needs_skl2onnx()
    rows = np.where(X[::-1] > 1, np.float32(code), X)
    model = make_pipeline(SimpleImputer(missing_values=code), small()).fit(rows, y)
    assert_allclose(served(model, rows), model.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("other", [np.float32, float])
def test_a_column_in_float16(other):
    needs_skl2onnx()
    frame = pd.DataFrame({"a": X[:, 0].astype(np.float16), "b": X[:, 1].astype(other)})
    columns = make_column_transformer((StandardScaler(), ["a", "b"]))
    model = make_pipeline(columns, small()).fit(frame, y)
    assert_allclose(served(model, frame), model.predict_proba(frame), atol=1e-4)


def test_an_isotonic_curve_that_jumps_within_rounding():
    network = FrozenEstimator(BPClassifier.from_thetas([[[1, 1]]]))
    step = 1e-14 if CALIBRATES_PROBABILITIES else 1e-15  # a sigmoid shrinks it fivefold
    rows = np.where(y, step, 0)[:, np.newaxis]
    model = CalibratedClassifierCV(network, method="isotonic").fit(rows, y.astype(int))
    with pytest.raises(ValueError, match="isotonic curve jumps.*sigmoid"):
        to_onnx(model, rows[:1])


def test_names_set_to_none():
    model = small().fit(X, y)
    model.feature_names_in_ = None
    assert_allclose(served(model, X), model.predict_proba(X), atol=1e-4)
