"""L-BFGS on a J with kinks."""

import numpy as np
import pytest
from helpers import cost_of, cut_short, one_hot, small
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from sklearn_bp import BPClassifier
from sklearn_bp._training.precondition.bases import EigenBasis


@cut_short
def test_reaches_mlp_classifiers_cost_on_nearly_separable_rows():
    X, y = load_breast_cancer(return_X_y=True)
    X, ratios = scale(X), []
    for seed in range(9):
        options = {"solver": "lbfgs", "alpha": 1, "tol": 0, "random_state": seed}
        theirs = MLPClassifier(25, "relu", max_iter=200, **options).fit(X, one_hot(y))
        ours = BPClassifier(25, "relu", max_iter=70, **options).fit(X, y)
        ratios.append(ours.loss_ / theirs.loss_)
    assert np.median(ratios) < 1.01


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("hidden", [2, 8])
@pytest.mark.parametrize("seed", range(8))
def test_narrow_networks_do_not_end_stuck_on_a_kink(iris, seed, hidden, dtype):
    X, y = iris[0].astype(dtype), iris[1]
    model = small(hidden, activation="relu", loss="softmax", alpha=0.03, random_state=seed)
    assert model.fit(X, y).stop_reason_ == "converged"
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert model.loss_ == pytest.approx(cost_of(model, X, y), rel=1e-4)


def test_a_network_with_no_row_in_doubt_is_left_alone():
    thetas = [[[0, 100]], [[-2000, 40]]]
    model = BPClassifier.from_thetas(thetas, activation="relu", alpha=0, warm_start=True)
    model.fit([[-1.0], [1.0]], [0, 1])
    assert (model.stop_reason_, model.loss_) == ("converged", 0)


def test_a_refined_basis_suits_the_new_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(5, 1, (50, 3)) @ rng.normal(size=(3, 3))
    unit, share = np.array([1, 0.1, 2]), rng.dirichlet(np.ones(50))
    basis = EigenBasis.build(X.mean(axis=0), np.cov((X * unit).T), unit, X.dtype)
    b, W = basis.axes()
    v = X @ W.T + b
    refined = basis.refined(share @ v, (v.T * share) @ v)
    inputs = np.c_[np.ones(50), X] @ refined.matrix
    assert_allclose((inputs.T * share) @ inputs, np.diag(refined.variances), atol=1e-10)
    assert_allclose(refined.lengths, np.linalg.norm(refined.matrix[1:], axis=0) ** 2)
