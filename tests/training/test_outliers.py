"""Converged means near a minimum, whatever the features' tails."""

import numpy as np
import pytest
from helpers import logistic_regression, peak_bytes, small
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import log_loss

from sklearn_bp import BPClassifier, cost_and_gradient

# Each makes a column from a normal one, the column before it, the labels and a generator.
AWKWARD = {
    "plain": lambda z, other, y, rng: z,
    "code": lambda z, other, y, rng: np.where(rng.random(len(z)) < 0.15, -9999, z),
    "mostly code": lambda z, other, y, rng: np.where(rng.random(len(z)) < 0.6, 1e7, z),
    "telling code": lambda z, other, y, rng: np.where((y == 0) & (other > 0), -9999, z),
    "log-normal": lambda z, other, y, rng: np.exp(4 * z),
    "both tails": lambda z, other, y, rng: z / rng.normal(size=len(z)) ** 2,
    "near duplicate": lambda z, other, y, rng: other * (1 + 1e-5 * z),
    "rare indicator": lambda z, other, y, rng: 1000.0 * (z > 2.2),
    "large": lambda z, other, y, rng: 1e5 + 1e4 * z,
}


@pytest.mark.filterwarnings("ignore")  # the oracle's, and ours of hidden features
@settings(max_examples=40)
@example(kinds=["rare indicator"], n_classes=3, alpha=1, container=np.asarray, seed=216)
@example(
    kinds=["mostly code", "near duplicate"],
    n_classes=3,
    alpha=0.01,
    container=np.asarray,
    seed=737,
)
@example(
    kinds=["telling code", "code", "log-normal"],
    n_classes=5,
    alpha=0.01,
    container=sparse.csr_array,
    seed=6,
)
@given(
    kinds=st.lists(st.sampled_from(list(AWKWARD)), min_size=1, max_size=5),
    n_classes=st.integers(2, 5),
    alpha=st.sampled_from([0.01, 1]),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
    seed=st.integers(0, 2**16),
)
def test_no_hidden_layer_reaches_logistic_regression(
    kinds, n_classes, alpha, container, seed
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, len(kinds)))
    y = (
        X @ rng.normal(size=(len(kinds), n_classes)) + rng.gumbel(size=(300, n_classes))
    ).argmax(1)
    for j, kind in enumerate(kinds):
        X[:, j] = AWKWARD[kind](X[:, j], X[:, j - 1], y, rng)
    model = small((), loss="softmax", alpha=alpha).fit(container(X), y)
    oracle = logistic_regression(X, y, alpha)
    thetas, Y = (
        [np.c_[oracle.intercept_, oracle.coef_]],
        np.eye(n_classes)[y][:, -model.n_outputs_ :],
    )
    assert model.stop_reason_ == "converged"
    # The stopping rule counts J as at least a thousandth of the baseline.
    assert model.loss_ < 1.002 * max(
        cost_and_gradient(thetas, X, Y, alpha, loss="softmax")[0], 1e-3
    )


@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize("kind", ["code", "mostly code", "log-normal"])
def test_an_awkward_column_is_not_ignored(kind, activation):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(1000, 3))
    y = Z[:, 0] > 0.3
    X = np.c_[AWKWARD[kind](Z[:, 0], None, y, rng), Z[:, 1:]]
    usual = abs(X[:, 0]) < 9999
    model = BPClassifier(10, activation, max_iter=3000, random_state=0).fit(X, y)
    assert model.score(X[usual], y[usual]) > 0.95


@pytest.mark.parametrize("activation", ["logistic", "relu"])
def test_one_wild_row_costs_little(iris, activation):
    X, y = iris
    plain = small(20, activation=activation).fit(X, y).loss_
    X[0] = 1e7
    assert small(20, activation=activation).fit(X, y).loss_ < 1.1 * plain


@pytest.mark.parametrize("activation", ["logistic", "tanh", "relu"])
@pytest.mark.parametrize("unit", [1e-2, 1e-6])
def test_features_too_faint_for_the_penalty_do_no_harm(iris, activation, unit):
    X, y = iris
    for seed in range(4):
        model = small(10, activation=activation, random_state=seed)
        without = model.fit(X[:, 3:], y).loss_
        assert model.fit(X * [unit, unit, unit, 1], y).loss_ < 1.03 * without


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sparse_rows_with_large_values_stay_sparse():
    rng = np.random.default_rng(0)
    where = rng.integers(20_000, size=200_000), rng.integers(10_000, size=200_000)
    X = sparse.csr_array((rng.lognormal(3, 3, 200_000), where))
    assert peak_bytes(small(4, max_iter=2).fit, X, np.arange(X.shape[0]) % 2) < 100e6


def test_the_stages_do_not_overfit_behind_the_validation_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 10))
    y = X[:, 0] + rng.logistic(size=900) > 0
    X[::10, 1] = -9999
    model = small(50, alpha=1e-4, early_stopping=True)
    model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    assert min(model.validation_loss_curve_) < 2 * np.log(2)


# Beside a code of 1e7, rounding can end the line search. That is not what is tested.
@pytest.mark.filterwarnings("ignore:L-BFGS did not converge")
@pytest.mark.parametrize("seed", range(4))
def test_a_code_raises_no_false_alarm_of_overfitting(seed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = X[:, 0] > 0.3
    X[:, 0] = AWKWARD["mostly code"](X[:, 0], None, y, rng)
    model = small(10, random_state=seed).fit(X[:1000], y[:1000])
    held_out = log_loss(y[1000:], model.predict_proba(X[1000:]))
    assert model.loo_loss_ == pytest.approx(held_out, rel=0.2)
