"""The predicting methods agree with each other and with the equations, for any Θ."""

import numpy as np
import pytest
from helpers import METHODS, small
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_expit, softmax
from sklearn.exceptions import NotFittedError

from sklearn_bp import BPClassifier, BPClassifierCV, forward


@st.composite
def scored(draw, widths):
    """Return a model whose z(L) is its input, and some input."""
    K, dtype = draw(widths), draw(st.sampled_from([np.float32, np.float64]))
    offset = draw(st.sampled_from([0, 0, -1000, 1000, 38]))
    values = st.floats(-30, 30, width=32) | st.sampled_from([0, 1e-20, -1e-20, 800, -800])
    z = (draw(arrays(np.float64, (6, K), elements=values)) + offset).astype(dtype)
    loss = draw(st.sampled_from(["logistic", "softmax"]))
    return BPClassifier.from_thetas([np.eye(K, K + 1, 1, dtype)], loss=loss), z


@given(scored(st.integers(1, 5)))
def test_probabilities_are_finite_and_sum_to_one(case):
    model, z = case
    p, log_p = model.predict_proba(z), model.predict_log_proba(z)
    tol = 20 * np.finfo(z.dtype).eps
    assert p.dtype == log_p.dtype == z.dtype
    assert np.isfinite(log_p).all()
    assert (log_p <= 0).all()
    assert_allclose(p.sum(axis=1), 1, rtol=tol)
    assert_allclose(np.exp(log_p), p, atol=tol)


@given(scored(st.integers(1, 5)))
def test_all_methods_name_the_same_winner(case):
    model, z = case
    winners = z.argmax(axis=1) if z.shape[1] > 1 else z[:, 0] > 0
    decision = model.decision_function(z)
    assert_array_equal(model.predict(z), winners)
    assert_array_equal(model.predict_proba(z).argmax(axis=1), winners)
    assert_array_equal(model.predict_log_proba(z).argmax(axis=1), winners)
    assert_array_equal(
        decision > 0 if decision.ndim == 1 else decision.argmax(axis=1), winners
    )


@given(scored(st.integers(1, 2)))
def test_two_classes_rank_rows_alike(case):
    model, z = case
    decision, log_p = model.decision_function(z), model.predict_log_proba(z)
    assert (np.diff(model.predict_proba(z)[np.argsort(decision), 1]) >= 0).all()
    assert_allclose(decision, log_p[:, 1] - log_p[:, 0], rtol=1e-5, atol=1e-6)


@given(scored(st.integers(2, 5)))
def test_probabilities_are_h_over_its_sum(case):
    model, z = case
    log_h = z.astype(float) if model.loss == "softmax" else log_expit(z.astype(float))
    tol = 2000 * np.finfo(z.dtype).eps
    assert_allclose(model.predict_proba(z), softmax(log_h, axis=1), atol=tol)


def test_two_sigmoids_do_not_rank_by_the_difference_of_z():
    model = BPClassifier.from_thetas([np.eye(2, 3, 1)])
    wide_gap, narrow_gap = model.decision_function([[5, 9], [-6, -5]])
    assert narrow_gap > wide_gap > 0


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_many_rows_equal_the_forward_pass(container):
    rng = np.random.default_rng(0)
    thetas = [rng.normal(size=(90, 5)), rng.normal(size=(3, 91))]
    X, model = rng.normal(size=(10_001, 4)), BPClassifier.from_thetas(thetas)
    assert_allclose(
        model.decision_function(container(X)), forward(thetas, X).z[-1], atol=1e-12
    )
    for method in METHODS:
        whole = getattr(model, method)(container(X))
        assert_allclose(whole[-1:], getattr(model, method)(X[-1:]), atol=1e-12)


def test_from_thetas_keeps_each_label_with_its_unit():
    model = BPClassifier.from_thetas([np.eye(3, 4, 1)], classes=["c", "a", "b"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict(np.eye(3)).tolist() == ["c", "a", "b"]
    lone = BPClassifier.from_thetas([[[0, 1]]], classes=["yes", "no"])
    assert lone.predict([[-1], [1]]).tolist() == ["yes", "no"]


def test_from_thetas_round_trip(iris):
    fitted = small((4, 3), activation="tanh").fit(*iris)
    thetas = fitted.thetas_
    copy = BPClassifier.from_thetas(thetas, activation="tanh")
    thetas[0][:] = 0
    assert copy.hidden_layer_sizes == (4, 3)
    assert_array_equal(copy.predict_proba(iris[0]), fitted.predict_proba(iris[0]))


def test_writing_to_the_weights_changes_the_model(iris):
    model = small().fit(*iris)
    model.coefs_[1][:] = 0
    model.intercepts_[1] = np.array([0.0, 0.0, 1.0])
    assert set(model.predict(iris[0])) == {2}
    assert_array_equal(model.thetas_[1], np.c_[[0, 0, 1], np.zeros((3, 5))])


def test_set_params_does_not_change_predictions(iris):
    model = small().fit(*iris)
    before = model.predict_proba(iris[0])
    model.set_params(activation="relu", loss="softmax")
    assert_array_equal(model.predict_proba(iris[0]), before)


@pytest.mark.parametrize("estimator", [BPClassifier, BPClassifierCV])
@pytest.mark.parametrize("method", METHODS)
def test_unfitted(estimator, method):
    with pytest.raises(NotFittedError):
        getattr(estimator(), method)([[1.0]])
