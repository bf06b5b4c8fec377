"""The default solver: where it ends, why it stops, and what data it copes with."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import (
    ACTIVATIONS,
    LOSSES,
    cost_of,
    cut_short,
    flat,
    logistic_regression,
    one_hot,
    overfitted,
    peak_bytes,
    small,
    training_set,
)
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from sklearn_bp import BPClassifier, cost_and_gradient
from sklearn_bp._training.objective import Objective

# One shape for each way of preconditioning.
SHAPES = {
    (60, 8): "EigenBasis",
    (30, 400): "Span",
    (1030, 1100): "LowRankBasis",
    (1030, 4100): "DiagonalBasis",
}


@pytest.fixture
def in_float64(monkeypatch):
    """The widest shape would begin in float32, whose rounding hides small differences."""
    monkeypatch.setattr("sklearn_bp._training.training_set._WORK_FOR_FLOAT32", [np.inf])


def random_problem(shape):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, shape) * (rng.random(shape) < min(0.7, 30 / shape[1]))
    X[:, 0], X[:, 1] = 0, 7
    return X, rng.integers(3, size=len(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gets_its_basis(shape, container):
    X, y = random_problem(shape)
    data = training_set(container(X), y)
    assert type(data.span[0] if data.span else data.basis).__name__ == SHAPES[shape]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("hidden", [(), 8, (8, 6)])
def test_learns_and_reports_its_cost(iris, hidden, activation, loss):
    model = small(hidden, activation=activation, loss=loss, alpha=0.03).fit(*iris)
    assert model.score(*iris) > 0.85
    assert model.stop_reason_ == "converged"
    assert model.loss_ == model.loss_curve_[-1] == pytest.approx(cost_of(model, *iris))
    assert len(model.loss_curve_) == model.n_iter_
    assert (np.diff(model.loss_curve_) <= 0).all()


@overfitted  # the labels are noise
@pytest.mark.parametrize(
    ("shape", "hidden"), [*((shape, 3) for shape in SHAPES), ((40, 3), (410, 3))]
)
def test_preconditioning_keeps_the_minimum(shape, hidden):
    X, y = random_problem(shape)
    model = small(hidden, alpha=0.2, tol=1e-10, max_iter=5000).fit(X, y)
    _, gradients = cost_and_gradient(model.thetas_, X, one_hot(y), 0.2)
    assert abs(flat(gradients)).max() < 1e-4


@cut_short
@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize("shape", SHAPES)
def test_dense_and_sparse_take_the_same_steps(shape, activation, in_float64):
    X, y = random_problem(shape)
    weights = np.arange(len(y)) % 3
    dense = small(activation=activation, max_iter=12).fit(X, y, weights)
    compressed = small(activation=activation, max_iter=12).fit(
        sparse.csr_array(X), y, weights
    )
    assert_allclose(compressed.loss_curve_, dense.loss_curve_, rtol=1e-8)


@cut_short
@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize("shape", SHAPES)
def test_weights_take_the_same_steps_as_repeated_rows(shape, activation, in_float64):
    X, y = random_problem(shape)
    counts = np.arange(len(y)) % 4
    weighted = small(activation=activation, max_iter=12).fit(X, y, counts)
    repeated = small(activation=activation, max_iter=12).fit(
        X.repeat(counts, axis=0), y.repeat(counts)
    )
    assert_allclose(weighted.loss_curve_, repeated.loss_curve_, rtol=1e-8)


@overfitted
@pytest.mark.parametrize("n_factors", [1, 40, 300])
def test_many_correlated_features_take_few_iterations(n_factors):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(1500, n_factors))
    X = factors / np.arange(1, n_factors + 1) @ rng.normal(size=(n_factors, 1100))
    y = factors[:, 0] + factors[:, -1] + rng.logistic(size=1500) > 0
    ours, oracle = (
        small((), loss="softmax", alpha=1).fit(X, y),
        logistic_regression(X, y, 1),
    )
    thetas = [np.c_[oracle.intercept_, oracle.coef_]]
    assert ours.loss_ < 1.0001 * cost_and_gradient(thetas, X, y[:, np.newaxis], 1)[0]
    assert ours.n_iter_ < 30


def test_no_hidden_layer_is_logistic_regression(iris):
    ours = small((), loss="softmax", alpha=2, tol=1e-12).fit(*iris)
    theirs = logistic_regression(*iris, alpha=2)
    assert_allclose(ours.predict_proba(iris[0]), theirs.predict_proba(iris[0]), atol=1e-5)


@cut_short
def test_needs_half_of_mlp_classifiers_iterations(digits):
    X, y = digits
    mlp = MLPClassifier(
        25, "logistic", solver="lbfgs", alpha=1, max_iter=120, random_state=0
    )
    assert (
        small(25, alpha=1, max_iter=60).fit(X, y).loss_
        < 1.01 * mlp.fit(X, one_hot(y)).loss_
    )


@pytest.mark.parametrize("prepare", [np.asarray, scale])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_defaults_converge_on_raw_and_standardised_data(name, prepare):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = BPClassifier(random_state=0).fit(prepare(X), y)
    assert model.stop_reason_ == "converged"
    assert model.score(prepare(X), y) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_raw_wine_with_five_units(seed):
    X, y = datasets.load_wine(return_X_y=True)
    assert small(5, random_state=seed).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize(
    "column",
    ["a year", "a day", "minutes", "nanoseconds", "constant", "huge constant", "duplicate"],
)
def test_an_awkward_column_does_no_harm(column, activation, dtype, container):
    X, y = datasets.load_iris(return_X_y=True)
    noise = np.random.default_rng(0).random(150)
    columns = {
        "a year": 1.7e9 + 3e7 * noise,
        "a day": 1.7e9 + 86400 * noise,
        "minutes": 1.7e9 + 2 * np.arange(150),
        "nanoseconds": 1.7e18 + 3e16 * noise,
        "constant": np.full(150, 0.1),
        "huge constant": np.full(150, 1.7e9),
        "duplicate": X[:, 2],
    }
    X = container(np.c_[X, columns[column]].astype(dtype))
    assert small(100, activation=activation).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_small_starting_weights_end_as_well_as_our_own(seed):
    X, y = datasets.load_digits(return_X_y=True)
    rng = np.random.default_rng(seed)
    thetas = [rng.uniform(-0.12, 0.12, shape) for shape in [(25, 65), (10, 26)]]
    model = BPClassifier.from_thetas(thetas, alpha=1, warm_start=True).fit(X / 16, y)
    assert model.loss_ < 1.02 * small(25, alpha=1).fit(X / 16, y).loss_


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("sentinel", [-9999, 99999, 1e9])
@pytest.mark.parametrize("where", [np.s_[0], np.s_[::30, 2]], ids=["a row", "some cells"])
@pytest.mark.parametrize("name", ["iris", "wine"])
def test_gross_outliers_do_not_stall_training(name, where, sentinel, container):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X[where] = sentinel
    assert small(20).fit(container(X), y).score(container(X), y) > 0.93


def test_five_sigmoid_layers_train(iris):
    assert small((20,) * 5, alpha=0.01).fit(*iris).score(*iris) > 0.95


@pytest.mark.parametrize("limit", ["max_iter", "max_fun"])
def test_a_limit_gives_one_warning_that_names_it(iris, limit):
    spy = patch.object(
        Objective,
        "cost_and_gradient",
        autospec=True,
        side_effect=Objective.cost_and_gradient,
    )
    with (
        spy as calls,
        pytest.warns(ConvergenceWarning, match=f"{limit}=7.*Raise {limit}") as seen,
    ):
        model = small(**{limit: 7}).fit(*iris)
    assert (len(seen), seen[0].filename, model.stop_reason_) == (1, __file__, limit)
    assert (model.n_iter_ if limit == "max_iter" else calls.call_count) == 7
    assert model.loss_ == pytest.approx(cost_of(model, *iris))


@pytest.mark.parametrize("activation", ["logistic", "relu"])
def test_a_failed_line_search_is_reported(iris, activation):
    true = Objective.cost_and_gradient

    def uphill(objective, weights):
        cost, gradient = true(objective, weights)
        return cost, -gradient

    with (
        patch.object(Objective, "cost_and_gradient", uphill),
        pytest.warns(ConvergenceWarning, match="line search"),
    ):
        assert small(activation=activation).fit(*iris).stop_reason_ == "line_search"


def test_tol_and_its_window_set_the_stop(iris):
    curve = np.array(small(tol=1e-2, n_iter_no_change=4).fit(*iris).loss_curve_)
    is_level = (curve[:-4] - curve[4:]) / 4 < 1e-2 * curve[4:]
    assert is_level.tolist() == [False] * (len(is_level) - 1) + [True]


@cut_short
@pytest.mark.parametrize("params", [{}, {"early_stopping": True}, {"solver": "adam"}])
def test_a_memmap_is_used_in_place(tmp_path, params):
    from threadpoolctl import threadpool_limits

    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(100_000, 80)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y, model = X[:, 0] > 0, small(100, max_iter=1, **params)
    with threadpool_limits(2):  # each thread has buffers of its own
        assert peak_bytes(model.fit, X, y) < X.nbytes / 2
        assert peak_bytes(model.predict, X) < X.nbytes / 2


@cut_short
@pytest.mark.parametrize("n_rows", [100, 2000])
def test_wide_sparse_input_is_never_made_dense(n_rows):
    rng = np.random.default_rng(0)
    where = rng.integers(n_rows, size=20_000), rng.integers(100_000, size=20_000)
    X = sparse.csr_array((np.ones(20_000), where), (n_rows, 100_000))
    assert peak_bytes(small(2, max_iter=3).fit, X, np.arange(n_rows) % 2) < 40e6


@pytest.mark.parametrize("spoilt", [(np.inf, 1), (np.nan, 1), (1, np.nan)])
def test_a_step_that_overflows_is_taken_back(iris, monkeypatch, spoilt):
    model, exact, calls = small((), tol=1e-9), Objective.cost_and_gradient, []
    least = model.fit(*iris).loss_

    def overflowing(objective, theta):
        """The first step fails, and so does any retry until it is a tenth as long."""
        calls.append(theta.copy())
        cost, gradient = exact(objective, theta)
        lengths = [np.linalg.norm(tried - calls[0]) for tried in calls[1:]]
        if lengths and min(lengths) > lengths[0] / 10:
            return cost * spoilt[0], gradient * spoilt[1]
        return cost, gradient

    monkeypatch.setattr(Objective, "cost_and_gradient", overflowing)
    assert model.fit(*iris).stop_reason_ == "converged"
    assert model.loss_ == pytest.approx(least, rel=1e-6)
