"""Exported models, run in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import ACTIVATIONS, LOSSES, cut_short, needs_skl2onnx, small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_bp import BPClassifier, BPClassifierCV
from sklearn_bp.onnx import to_onnx

pytestmark = cut_short
every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_serves(model, X, feed=None):
    exported = to_onnx(model, X[:1])
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    assert [output.name for output in session.get_outputs()] == ["label", "probabilities"]
    labels, probabilities = session.run(None, feed or {"X": np.asarray(X)})
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-5)
    return labels, probabilities


@every_dtype
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("task", ["strings", "binary", "multilabel"])
def test_every_activation_and_loss(iris, task, activation, loss, dtype):
    X, y = iris[0].astype(dtype), iris[1]
    y = {"strings": np.array(["ä", "b", "花"])[y], "binary": y % 2, "multilabel": X > 0}[
        task
    ]
    model = small((5, 4), activation=activation, loss=loss, alpha=0.01, max_iter=20).fit(
        X, y
    )
    assert assert_serves(model, X)[1].dtype == dtype


@pytest.mark.parametrize("labels", [[False, True], [1.0, 5.0], np.array([3, 4], np.uint8)])
def test_labels_keep_their_kind(labels):
    model = BPClassifier.from_thetas([[[0, 1]]], labels)
    served, _ = assert_serves(model, np.array([[-1.0], [0.0], [1.0]]))
    assert type(served.item(0)) is type(model.classes_.item(0))


@every_dtype
@pytest.mark.parametrize("offset", [-1000, 1000])
def test_saturated_outputs(dtype, offset):
    model = BPClassifier.from_thetas([np.eye(3, 4, 1, dtype)])
    assert_serves(model, np.array([[0, 1, 2], [3, -1, 0]], dtype) + offset)


@every_dtype
def test_in_a_pipeline(iris, dtype):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1]
    X.iloc[0, 0] = np.nan
    search = BPClassifierCV(5, alphas=[1], cv=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), make_pipeline(search))
    assert_serves(pipeline.fit(X[1:], y[1:]), X[1:].astype(dtype))
    if dtype is np.float32:  # ONNX's Imputer has no float64
        needs_skl2onnx()
        assert_serves(make_pipeline(SimpleImputer(), small()).fit(X, y), X.astype(dtype))


@every_dtype
def test_a_table_with_categories(iris, dtype):
    needs_skl2onnx()
    colours = np.array(["red", "blue"], object)[np.arange(150) % 2]
    X = pd.DataFrame({"size": iris[0][:, 2].astype(dtype), "colour": colours})
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(), ["colour"])
    )
    feed = {name: X[[name]].to_numpy() for name in X}
    assert_serves(make_pipeline(columns, small()).fit(X, iris[1]), X, feed)


def test_a_pipeline_that_takes_text():
    needs_skl2onnx()
    X = np.array([["red", "big"], ["blue", "big"], ["red", "small"]] * 9, object)
    assert_serves(make_pipeline(OneHotEncoder(), small()).fit(X, X[:, 0]), X)


def test_refusals(iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    model = small().fit(X, iris[1])
    with pytest.raises(NotFittedError):
        to_onnx(BPClassifier(), X)
    with pytest.raises(TypeError, match="Got StandardScaler"):
        to_onnx(make_pipeline(StandardScaler()), X)
    with pytest.raises(ValueError, match="3 features"):
        to_onnx(model, X[["a", "b", "c"]])
    with pytest.raises(ValueError, match="in that order"):
        to_onnx(model, X[["b", "a", "c", "d"]])
