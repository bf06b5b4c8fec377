"""alpha="auto", the default of BPClassifier and BPRegressor."""

import itertools
from unittest.mock import patch

import dask.array as da
import numpy as np
import pytest
from helpers import assert_same_weights, cut_short
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from sklearn_bp import BPClassifier, BPRegressor, BPRegressorCV, cost_and_gradient
from sklearn_bp._estimators.network import auto_alpha

KINDS = [BPClassifier, BPRegressor]


def noisy(n_rows=300, n_features=10):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X[:, 0] + rng.logistic(size=n_rows) > 0).astype(int)


def auto(kind=BPClassifier, **options):
    return kind(20, **{"random_state": 0, **options})


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_the_exact_fit_at_the_chosen_alpha(kind):
    model = auto(kind).fit(*noisy())
    given = auto(kind, alpha=model.alpha_).fit(*noisy())
    assert_same_weights(model, given)
    assert (model.alpha, given.alpha_) == ("auto", model.alpha_)
    assert model.loss_curve_ == given.loss_curve_


@pytest.mark.parametrize("how", ["plain", "sorted by class", "three of each row"])
def test_noisy_rows_are_not_overfitted(how):
    X, y = noisy(3000, 20)
    rows = {
        "plain": np.arange(400),
        "sorted by class": np.argsort(y[:400]),
        "three of each row": np.tile(np.arange(400), 3),
    }[how]
    model = auto().fit(X[rows], y[rows])
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.65


@pytest.mark.parametrize("n_bits", [2, 3])
@pytest.mark.parametrize("repeats", [1, 50])
def test_a_truth_table_is_fitted(n_bits, repeats):
    X = np.array(list(itertools.product([0, 1], repeat=n_bits)) * repeats)
    y = X.sum(axis=1) % 2
    model = BPClassifier(random_state=0).fit(X, y)
    assert (model.alpha_, model.score(X, y)) == (0.01, 1)


@pytest.mark.parametrize("as_counts", [False, True])
def test_rows_that_repeat_by_chance_are_dealt_to_every_fold(as_counts):
    rng = np.random.default_rng(0)
    chances, levels = rng.uniform(0.1, 0.9, 30), rng.integers(30, size=6000)
    rows, counts = np.c_[levels, rng.random(6000) < chances[levels]], None
    if as_counts:
        rows, counts = np.unique(rows, axis=0, return_counts=True)
    model = auto().fit(np.eye(30)[rows[:, 0]], rows[:, 1], counts)
    assert abs(model.predict_proba(np.eye(30))[:, 1] - chances).mean() < 0.04


@cut_short
@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("kind", [BPRegressor, BPRegressorCV])
def test_the_search_crosses_a_plateau(kind, slope):
    X = np.random.default_rng(0).uniform(-1.7, 1.7, (900, 2))
    wave = np.sin(3 * X[:, 0]) * np.cos(3 * X[:, 1])
    y = wave + slope * X[:, 0]
    model = kind(random_state=0).fit(X[:600], y[:600])
    assert np.std(model.predict(X[600:]) - y[600:]) < 0.3 * wave.std()


@pytest.mark.parametrize("kind", [*KINDS, BPRegressorCV])
def test_it_says_so_when_no_alpha_learns_anything(kind):
    X, y = noisy()
    with pytest.warns(ConvergenceWarning, match="no better than.*under any alpha"):
        model = auto(kind).fit(X[:, 1:], y)
    assert model.alpha_ >= 3


@pytest.mark.parametrize("kind", KINDS)
def test_weights_order_and_container_do_not_change_the_choice(kind):
    X, y = noisy()
    counts = np.random.default_rng(1).integers(4, size=len(y))
    seen = []
    for given in [
        (X, y, counts),
        (X.repeat(counts, axis=0)[::-1], y.repeat(counts)[::-1]),
        (sparse.csr_array(X), y, counts),
        (da.from_array(X, (70, 10)), y, counts),
    ]:
        with patch.object(auto_alpha, "Verdict", wraps=auto_alpha.Verdict) as verdicts:
            auto(kind).fit(*given)
        seen.append([call.args[0] for call in verdicts.call_args_list])
    assert seen[0] == seen[1] == seen[3]
    assert_allclose(seen[2], seen[0], rtol=1e-2)


def test_the_choice_follows_the_scale_of_the_weights():
    plain, scaled = (auto().fit(*noisy(), np.full(300, w)) for w in (1, 2.0**-10))
    assert scaled.alpha_ == plain.alpha_ * 2.0**-10


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_large_table_is_searched_on_a_sample(on_dask):
    X, y = noisy(6000, 3)
    with (
        patch.object(auto_alpha, "_MAX_ROWS", 1500),
        patch.object(auto_alpha, "train", wraps=auto_alpha.train) as train,
    ):
        model = auto().fit(da.from_array(X, (1000, 3)) if on_dask else X, y)
    sizes = [call.args[0].rows.shape[0] for call in train.call_args_list]
    assert sizes == pytest.approx([1000] * len(sizes), abs=5)
    J, _ = cost_and_gradient(model.thetas_, X, np.eye(2)[y], model.alpha_)
    assert model.loss_ == pytest.approx(J)


@cut_short
@pytest.mark.parametrize(("kind", "constant"), [(BPClassifier, 0.3), (BPRegressor, 3)])
@pytest.mark.parametrize(
    "options", [{"solver": "sgd"}, {"solver": "adam"}, {"early_stopping": True}]
)
def test_without_a_search_it_is_a_constant(kind, constant, options):
    model = auto(kind, max_iter=5, **options).fit(*noisy())
    assert model.alpha_ == constant
    assert_same_weights(
        model, auto(kind, max_iter=5, alpha=constant, **options).fit(*noisy())
    )


def test_going_on_keeps_the_choice():
    X, y = noisy()
    assert auto(BPRegressor, solver="adam").partial_fit(X, y).alpha_ == 3
    model = auto(warm_start=True).fit(X, y)
    chosen = model.alpha_
    assert chosen > 1
    assert model.fit(X, (X[:, 1] > 0).astype(int)).alpha_ == chosen
    assert model.set_params(solver="adam").partial_fit(X, y).alpha_ == chosen


def test_the_equations_need_a_number():
    with pytest.raises(ValueError, match="'alpha' parameter must be a finite number"):
        cost_and_gradient([[[0, 1]]], [[1]], [[1]], "auto")
