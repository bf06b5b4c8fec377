"""An export agrees with its model, or is refused by name."""

import sys
from unittest.mock import patch

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import needs_skl2onnx, small
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from tables import customers, ensemble

from sklearn_bp.onnx import to_onnx

X, y = make_classification(300, 5, n_informative=3, n_classes=3, random_state=0)
WORDS = np.array(["a", "b", "c"])[y]
every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_agrees(model, rows):
    session = onnxruntime.InferenceSession(to_onnx(model, rows[:1]).SerializeToString())
    names = [given.name for given in session.get_inputs()]
    if names == ["X"]:
        feed = {"X": np.asarray(rows)}
    else:
        frame = pd.DataFrame(rows)
        feed = {n: frame[[c]].to_numpy() for n, c in zip(names, frame, strict=True)}
    labels, probabilities = session.run(None, feed)
    assert_array_equal(labels, model.predict(rows))
    if hasattr(model, "predict_proba"):
        assert_allclose(probabilities, model.predict_proba(rows), atol=1e-4)
    return names


def scaled(**params):
    return make_pipeline(StandardScaler(), small(**params))


def voters():
    return [
        ("a", scaled()),
        ("b", "drop"),
        ("c", LogisticRegression()),
        ("d", small(alpha=2)),
    ]


WRAPPERS = {
    "search": lambda: GridSearchCV(scaled(), {"bpclassifier__alpha": [0.3, 1]}, cv=2),
    "sigmoid": lambda: CalibratedClassifierCV(scaled(), cv=2),
    "isotonic": lambda: CalibratedClassifierCV(
        small(loss="softmax"), method="isotonic", cv=2
    ),
    "calibrated ensemble": lambda: CalibratedClassifierCV(ensemble(), cv=2, ensemble=False),
    "soft": lambda: VotingClassifier(voters(), voting="soft", weights=[1, 9, 2, 4]),
    "hard": lambda: VotingClassifier(voters(), weights=[2, 9, 1, 1]),
    "sampler": lambda: make_sampling_pipeline(RandomOverSampler(random_state=0), small()),
    "passthrough": lambda: make_pipeline("passthrough", StandardScaler(), ensemble()),
}


@every_dtype
@pytest.mark.parametrize("labels", [WORDS, y == 1], ids=["three", "two"])
@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers(name, labels, dtype):
    if name in ("soft", "hard"):
        needs_skl2onnx()
    assert_agrees(WRAPPERS[name]().fit(X.astype(dtype), labels), X.astype(dtype))


@pytest.mark.parametrize("labels", [WORDS, y == 1], ids=["three", "two"])
def test_a_temperature_on_a_frozen_model(labels):
    if "temperature" not in CalibratedClassifierCV.__doc__:
        pytest.skip("this scikit-learn has no temperature scaling")
    frozen = FrozenEstimator(small().fit(X[:150], labels[:150]))
    assert_agrees(CalibratedClassifierCV(frozen, method="temperature").fit(X, labels), X)


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(scaled()),
        FixedThresholdClassifier(small(), threshold=0.8),
        FixedThresholdClassifier(small(), threshold=0.8, pos_label="a"),
        FixedThresholdClassifier(
            small(), threshold=1, pos_label="a", response_method="decision_function"
        ),
        TunedThresholdClassifierCV(small(), cv=2),
    ],
)
def test_thresholds(model):
    assert_agrees(model.fit(X, np.where(y, "b", "a")), X)


@pytest.mark.parametrize("labels", [y, y == 1], ids=["three", "two"])
def test_skl2onnx_itself_calibrates_the_right_scores(labels):
    skl2onnx = needs_skl2onnx()
    rows = X.astype(np.float32)
    to_onnx(small().fit(rows, labels), rows)
    model = CalibratedClassifierCV(small(), cv=2).fit(rows, labels)
    options = {id(model): {"zipmap": False}}
    graph = skl2onnx.to_onnx(model, rows[:1], options=options, target_opset=17)
    _, served = onnxruntime.InferenceSession(graph.SerializeToString()).run(
        None, {"X": rows}
    )
    assert_allclose(served, model.predict_proba(rows), atol=1e-4)


@every_dtype
@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(add_indicator=True),
        SimpleImputer(missing_values=-1, strategy="median"),
        make_union(SimpleImputer(), MissingIndicator()),
    ],
)
def test_gaps(step, dtype):
    needs_skl2onnx()
    gaps = (np.random.default_rng(0).random(X.shape) < 0.1) & [
        True,
        False,
        True,
        True,
        False,
    ]
    rows = np.where(gaps, getattr(step, "missing_values", np.nan), X).astype(dtype)
    assert_agrees(make_pipeline(step, small()).fit(rows, y), rows)


@every_dtype
def test_a_table_with_awkward_names_and_long_whole_numbers(dtype):
    needs_skl2onnx()
    frame, score = customers()
    frame = frame.assign(t=1_700_000_000 + frame.age, plan=frame.plan.astype("category"))
    frame = frame.astype({"spend": dtype}).rename(columns={"spend": "2 $ spent"})
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["2 $ spent"]),
        (StandardScaler(), ["t"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["plan"]),
    )
    model = make_pipeline(columns, small()).fit(frame, score > 0)
    assert assert_agrees(model, frame) == [
        "age",
        "_2_spent",
        "plan",
        "active",
        "noise",
        "t",
    ]
    with pytest.raises(ValueError, match="in that order"):
        to_onnx(model, frame[frame.columns[::-1]])


def test_a_step_that_cannot_be_converted_is_named():
    needs_skl2onnx()
    model = make_pipeline(FunctionTransformer(np.tanh), small()).fit(X, y)
    with pytest.raises(ValueError, match="cannot convert the FunctionTransformer"):
        to_onnx(model, X)


@every_dtype
@pytest.mark.parametrize(("with_mean", "with_std"), [(1, 1), (0, 1), (1, 0)])
def test_a_scaler_needs_no_skl2onnx_and_other_steps_name_it(
    with_mean, with_std, dtype, monkeypatch
):
    rows = (3 * X + 2).astype(dtype)
    scaler = StandardScaler(with_mean=bool(with_mean), with_std=bool(with_std))
    monkeypatch.setitem(sys.modules, "sklearn_bp.onnx._skl2onnx", None)
    assert_agrees(make_pipeline(scaler, small()).fit(rows, y), rows)
    with pytest.raises(ImportError, match="SimpleImputer needs skl2onnx"):
        to_onnx(make_pipeline(SimpleImputer(), small()).fit(rows, y), rows)


def test_an_export_that_disagrees_is_refused():
    model = scaled().fit(X, y)
    with (
        patch.object(StandardScaler, "transform", lambda self, rows: rows + 1),
        pytest.raises(ValueError, match="StandardScaler.*other predictions"),
    ):
        to_onnx(model, X)
