"""Gradient descent, Adam and partial_fit."""

import pickle
import warnings

import numpy as np
import pytest
from helpers import assert_same_weights, cost_of, cut_short, flat, one_hot, small
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from sklearn_bp import BPClassifier, cost_and_gradient

pytestmark = cut_short

RECIPES = [
    {"solver": "adam"},
    {"solver": "adam", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-12},
    {"solver": "sgd"},
    {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.6},
    {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.25},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 2},
]
every_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=str)


def test_one_batch_without_momentum_is_textbook_gradient_descent(iris):
    X, y = iris
    rng, weights = np.random.default_rng(0), y + 0.5
    thetas = [rng.normal(size=(4, 5)), rng.normal(size=(3, 5))]
    model = BPClassifier.from_thetas(thetas, solver="sgd", alpha=2, warm_start=True)
    model.set_params(batch_size=150, momentum=0, learning_rate_init=0.5, max_iter=5)
    costs = []
    _, gradients = cost_and_gradient(thetas, X, one_hot(y), 2, sample_weight=weights)
    for _ in range(5):
        thetas = [theta - 0.5 * g for theta, g in zip(thetas, gradients, strict=True)]
        J, gradients = cost_and_gradient(thetas, X, one_hot(y), 2, sample_weight=weights)
        costs.append(J)
    model.fit(X, y, weights)
    assert_allclose(flat(model.thetas_), flat(thetas), rtol=1e-11)
    assert_allclose(model.loss_curve_, costs, rtol=1e-12)


@every_recipe
def test_takes_the_steps_of_mlp_classifier(iris, recipe):
    X, y = iris
    params = {"alpha": 0, "shuffle": False, "batch_size": 40, "activation": "tanh"}
    params |= {"learning_rate_init": 0.01, "epsilon": 1e-12, **recipe}
    mlp = MLPClassifier(4, random_state=0, **params)
    # One step too small to matter gives it weights to share.
    mlp.set_params(learning_rate_init=1e-300, max_iter=1).fit(X, y)
    thetas = [np.c_[b, w.T] for w, b in zip(mlp.coefs_, mlp.intercepts_, strict=True)]
    mlp.set_params(learning_rate_init=0.01, max_iter=9, warm_start=True)
    mlp.t_, mlp.best_loss_ = 0, np.inf
    ours = BPClassifier.from_thetas(thetas, loss="softmax", **params)
    ours.set_params(max_iter=9, warm_start=True)
    assert_allclose(ours.fit(X, y).coefs_[0], mlp.fit(X, y).coefs_[0], atol=1e-7)
    assert ours.t_ == mlp.t_ == 9 * 150


@pytest.mark.parametrize(("solver", "rate"), [("sgd", 0.05), ("adam", 0.01)])
@pytest.mark.parametrize("batch_size", [10, 1000])
def test_alpha_means_the_same_cost_under_every_solver(iris, solver, rate, batch_size):
    X, y = iris
    weights, params = 1 + 4 * (y == 1), {"loss": "softmax", "alpha": 30}
    best = small((), tol=1e-10, **params).fit(X, y, weights).loss_
    model = small(
        (), solver=solver, learning_rate_init=rate, batch_size=batch_size, **params
    )
    model.set_params(tol=1e-6, n_iter_no_change=30).fit(X, y, weights)
    assert model.loss_ == pytest.approx(cost_of(model, X, y, sample_weight=weights))
    assert model.loss_ == pytest.approx(best, rel=0.03)


def test_adaptive_schedule_goes_on_where_constant_stops(iris):
    model = small(solver="sgd", learning_rate_init=0.1, tol=10, n_iter_no_change=2)
    assert (model.fit(*iris).n_iter_, model.stop_reason_) == (4, "converged")
    # 0.1 / 5⁸ is the first rate below 1e-6, and each rate gets three epochs.
    assert model.set_params(learning_rate="adaptive").fit(*iris).n_iter_ == 4 + 8 * 3


@every_recipe
@pytest.mark.parametrize("shuffle", [False, True])
def test_calls_equal_epochs_even_across_pickling(iris, recipe, shuffle):
    whole = small(alpha=0, shuffle=shuffle, batch_size=32, max_iter=8, **recipe).fit(*iris)
    model = clone(whole)
    for _ in range(8):
        model = pickle.loads(pickle.dumps(model.partial_fit(*iris, classes=[0, 1, 2])))
    assert_same_weights(model, whole)
    assert (model.loss_curve_, model.t_, model.n_iter_) == (whole.loss_curve_, whole.t_, 1)


def test_m_is_all_the_weight_seen_so_far(iris):
    X, y = iris
    model = small(solver="sgd", momentum=0, learning_rate_init=0.1, alpha=6)
    thetas = model.partial_fit(X, y, np.full(150, 2), classes=[0, 1, 2]).thetas_
    model.partial_fit(X[:1], y[:1], [3])
    _, gradients = cost_and_gradient(thetas, X[:1], one_hot(y)[:1], alpha=6 / 303)
    assert_allclose(flat(model.thetas_), flat(thetas) - 0.1 * flat(gradients), rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_learns_from_one_row_at_a_time(iris, dtype):
    X, y = iris[0].astype(dtype), np.array(["a", "b", "c"])[iris[1]]
    model = small(10, solver="adam", learning_rate_init=0.02)
    for row in np.random.default_rng(0).integers(150, size=500):
        model.partial_fit(X[[row]], y[[row]], classes=["c", "b", "a"])
    assert model.score(X, y) > 0.9
    assert model.coefs_[0].dtype == dtype


def test_partial_fit_goes_on_from_any_fit(iris, multilabel):
    model = small().fit(*iris).set_params(solver="adam")
    assert model.partial_fit(iris[0][:5], iris[1][:5]).score(*iris) > 0.95
    assert model.set_params(solver="sgd").partial_fit(*iris).t_ == 155
    model = small(solver="adam").partial_fit(*multilabel, classes=[0, 1, 2])
    assert model.partial_fit(*multilabel).predict(multilabel[0]).shape == (120, 3)


def test_a_batch_of_a_switched_off_class_changes_nothing(iris):
    model = small(solver="adam", class_weight={0: 0}).partial_fit(*iris, classes=[0, 1, 2])
    before = pickle.dumps(model)
    assert pickle.dumps(model.partial_fit(iris[0][:1], [0])) == before


def test_an_epoch_loop_goes_on_even_when_the_network_is_flat(iris):
    model = small(solver="adam", alpha=0, warm_start=True, max_iter=1)
    for _ in range(5):
        model.fit(iris[0] * 1e-4, iris[1])
    assert len(set(model.loss_curve_)) == 5


def test_only_partial_fit_grows_the_curve_in_place(iris):
    model = small(solver="adam").partial_fit(*iris, classes=[0, 1, 2])
    curve = model.loss_curve_
    assert model.partial_fit(*iris).loss_curve_ is curve
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ConvergenceWarning, match="max_iter"),
    ):
        model.set_params(warm_start=True, max_iter=3).fit(*iris)
    assert len(model.loss_curve_) == 2


def test_partial_fit_is_absent_under_lbfgs():
    assert not hasattr(BPClassifier(), "partial_fit")


@pytest.mark.parametrize(
    ("params", "classes", "message"),
    [
        ({}, None, "classes must be passed"),
        ({}, [0, 1], "not among the classes.*2"),
        ({}, [0], "at least two"),
        ({"class_weight": "balanced"}, [0, 1, 2], "class_weight='balanced'"),
        ({"early_stopping": True}, [0, 1, 2], "early_stopping"),
        ({"n_init": 2}, [0, 1, 2], "n_init"),
    ],
)
def test_partial_fit_refusals(iris, params, classes, message):
    model = small(solver="adam", **params)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*iris, classes=classes)
    assert vars(model) == model.get_params()


def test_partial_fit_cannot_change_the_classes(iris):
    model = small(solver="adam").partial_fit(*iris, classes=[0, 1, 2])
    with pytest.raises(ValueError, match="partial_fit cannot change the classes"):
        model.partial_fit(*iris, classes=[0, 1, 2, 3])
