"""The options that work under every solver."""

import threading
from unittest.mock import patch

import numpy as np
import pytest
from helpers import (
    LOSSES,
    SOLVERS,
    assert_same_weights,
    cost_of,
    cut_short,
    flat,
    overfitted,
    small,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.utils.class_weight import compute_sample_weight
from tqdm import notebook

from sklearn_bp import BPClassifier, cost_and_gradient
from sklearn_bp._inputs.data import hold_out
from sklearn_bp._rows.local import LocalRows

every_solver = pytest.mark.parametrize("solver", SOLVERS)


@cut_short
@every_solver
def test_float32_stays_float32(iris, solver):
    X = iris[0].astype(np.float32)
    model = small(solver=solver, max_iter=20).fit(X, iris[1])
    arrays = [*model.coefs_, *model.intercepts_, model.predict_proba(X)]
    assert {array.dtype for array in arrays} == {np.dtype(np.float32)}
    assert model.loss_ == pytest.approx(cost_of(model, *iris), rel=1e-5)


@cut_short
@every_solver
def test_random_state(iris, solver):
    def fit(state):
        return small(solver=solver, max_iter=3, batch_size=20, random_state=state).fit(
            *iris
        )

    assert_same_weights(fit(1), fit(np.random.RandomState(1)))
    assert fit(1).loss_ != fit(2).loss_


@overfitted
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("container", [np.asarray, np.bool_, sparse.csr_matrix])
def test_multilabel(multilabel, loss, container):
    X, Y = multilabel[0], container(multilabel[1])
    model = small(20, loss=loss, alpha=0.03).fit(X, Y)
    predicted = model.predict(X)
    assert (type(predicted), predicted.dtype) == (type(Y), int)  # as MLPClassifier
    assert model.out_activation_ == "logistic"
    assert model.score(X, Y) > 0.8
    assert_array_equal(sparse.csr_array(predicted).toarray(), model.predict_proba(X) > 0.5)


@pytest.mark.parametrize(("loss", "n_outputs"), [("logistic", 2), ("softmax", 1)])
def test_outputs_for_two_classes(iris, loss, n_outputs):
    model = small(loss=loss).fit(iris[0], iris[1] == 1)
    assert (model.n_outputs_, model.out_activation_) == (n_outputs, "logistic")
    assert model.score(iris[0], iris[1] == 1) > 0.9


@cut_short
@every_solver
def test_class_weight_multiplies_sample_weight(iris, solver):
    X, y = iris
    weights, model = np.arange(150) % 4 + (y == 0), small(solver=solver, max_iter=10)
    for class_weight, factors in [
        ({1: 3, 2: 0.5}, np.array([1, 3, 0.5])[y]),
        (
            "balanced",
            compute_sample_weight("balanced", y.repeat(weights))[weights.cumsum() - 1],
        ),
    ]:
        expected = model.set_params(class_weight=None).fit(X, y, weights * factors).thetas_
        actual = model.set_params(class_weight=class_weight).fit(X, y, weights).thetas_
        assert_allclose(flat(actual), flat(expected), atol=1e-9)


@pytest.mark.parametrize(("solver", "rate"), [("lbfgs", 1), ("sgd", 0.3), ("adam", 0.02)])
def test_early_stopping_restores_the_best_weights(solver, rate):
    X, y = make_classification(300, flip_y=0.2, class_sep=2, random_state=0)
    model = small(
        30, solver=solver, learning_rate_init=rate, alpha=1e-4, early_stopping=True
    )
    model.set_params(validation_fraction=0.3).fit(X, y)
    losses, scores = model.validation_loss_curve_, model.validation_scores_
    best = int(np.argmin(losses))
    assert model.stop_reason_ == "early_stopping"
    assert len(losses) == len(scores) == len(model.loss_curve_) == model.n_iter_ > best + 1
    assert (model.best_loss_, model.best_validation_score_) == (None, max(scores))
    assert model.loss_ == model.loss_curve_[best]
    # The two parts' losses must add up to that of all rows, at the returned weights.
    penalty = 1e-4 / (2 * 210) * sum((w**2).sum() for w in model.coefs_)
    whole = cost_of(model.set_params(alpha=0), X, y)
    assert whole == pytest.approx(0.7 * (model.loss_ - penalty) + 0.3 * losses[best])


def test_the_validation_split_is_stratified():
    y = np.repeat([0, 1, 2, 3], [600, 300, 99, 1])
    weights = np.r_[np.zeros(100), np.ones(900)]
    rows = LocalRows(np.zeros((1000, 1)), y, weights, None)
    train, validation = hold_out(rows, 0.1, np.random.default_rng(0))
    assert np.bincount(y[validation.index], minlength=4).tolist() == [50, 30, 10, 0]
    assert sorted([*train.index, *validation.index]) == list(range(100, 1000))


def test_too_few_validation_rows(iris):
    with pytest.raises(ValueError, match="validation_fraction=0.001"):
        small(early_stopping=True, validation_fraction=0.001).fit(*iris)


@cut_short
@every_solver
def test_n_init_keeps_the_lowest_cost(iris, solver):
    def fit(n_init, seed):
        return small(solver=solver, max_iter=3, n_init=n_init, random_state=seed).fit(*iris)

    gains = np.diff(
        [[fit(n_init, seed).loss_ for n_init in range(1, 5)] for seed in range(4)]
    )
    assert gains.max() == 0 > gains.min()
    assert fit(4, 1).loss_ == pytest.approx(cost_of(fit(4, 1), *iris))


@cut_short
@every_solver
def test_warm_start_goes_on(iris, solver):
    model = small(solver=solver, max_iter=4, warm_start=True).fit(*iris)
    first = model.loss_curve_
    model.set_params(max_iter=3).fit(*iris)
    assert (model.n_iter_, len(model.loss_curve_), model.loss_curve_[:4]) == (3, 7, first)
    assert model.loss_curve_[4] < first[-1]
    assert len(model.set_params(warm_start=False).fit(*iris).loss_curve_) == 3


def test_warm_start_from_thetas(iris):
    cold = small().fit(*iris)
    warm = BPClassifier.from_thetas(cold.thetas_, warm_start=True).fit(*iris)
    assert warm.loss_curve_[0] <= cold.loss_
    assert warm.n_iter_ < cold.n_iter_


@cut_short
def test_an_epoch_loop_that_lowers_alpha_keeps_its_weights(iris):
    model = small(solver="adam", activation="relu", max_iter=1, warm_start=True).fit(*iris)
    model.coefs_ = [5 * W for W in model.coefs_]
    before = flat(model.thetas_)
    assert_allclose(flat(model.set_params(alpha=0.1).fit(*iris).thetas_), before, atol=0.01)


def test_warm_start_refuses_another_problem(iris):
    X, y = iris
    model = small(warm_start=True).fit(X, y)
    for other in (y + 1, y % 2, np.c_[y > 0, y > 1, y > 0]):
        with pytest.raises(ValueError, match="warm_start cannot change the classes"):
            model.fit(X, other)
    with pytest.raises(ValueError, match="3 features"):
        model.fit(X[:, :3], y)
    with pytest.raises(ValueError, match=r"warm_start.*hidden_layer_sizes is \(6,\)"):
        model.set_params(hidden_layer_sizes=6).fit(X, y)


@cut_short
@pytest.mark.parametrize("strong", [10, 30, 100, 1e4])
def test_warm_start_recovers_from_a_strong_penalty(digits, strong):
    X, y = digits[0][:600], digits[1][:600]
    model = small(20, alpha=strong, warm_start=True).fit(X, y)
    assert (
        model.set_params(alpha=0.1).fit(X, y).loss_
        < 1.03 * small(20, alpha=0.1).fit(X, y).loss_
    )


@pytest.mark.parametrize("value", [0, 0.5])
@pytest.mark.parametrize(("solver", "rate"), [("lbfgs", 1), ("sgd", 0.3), ("adam", 0.02)])
def test_warm_start_recovers_from_equal_weights(iris, value, solver, rate):
    thetas = [np.full((5, 5), value), np.full((3, 6), value)]
    model = BPClassifier.from_thetas(thetas, solver=solver, warm_start=True, random_state=0)
    with pytest.warns(UserWarning, match="identical weights"):
        assert model.set_params(learning_rate_init=rate).fit(*iris).score(*iris) > 0.95


@cut_short
@every_solver
def test_verbose(iris, solver, capsys):
    threads = set(threading.enumerate())
    model = small(solver=solver, max_iter=3)
    model.fit(*iris)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(*iris)
    bar = capsys.readouterr().err
    assert "3/3" in bar
    assert f"cost = {model.loss_:.6g}" in bar
    assert set(threading.enumerate()) <= threads
    model.set_params(verbose=2).fit(*iris)
    lines = [f"Iteration {i}, cost = {J:.6g}" for i, J in enumerate(model.loss_curve_, 1)]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_notebooks_bar_is_full_after_converging_early(iris):
    bars = []

    class Notebook(notebook.tqdm):
        def __init__(self, **options):
            super().__init__(display=False, **options)
            bars.append(self)

    with patch("tqdm.auto.tqdm", Notebook):
        model = small(verbose=1).fit(*iris)
    _, gauge, text = bars[0].container.children
    assert gauge.value == gauge.max == model.n_iter_ < model.max_iter
    assert f"{model.loss_:.6g}" in text.value


@cut_short
@every_solver
def test_own_validation_rows(iris, solver):
    X, y = iris
    weights = np.arange(75) % 4
    model = small(solver=solver, early_stopping=True, max_iter=30, class_weight={2: 3})
    model.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2], sample_weight_val=weights)
    s = weights * np.where(y[1::2] == 2, 3, 1)
    held_out, _ = cost_and_gradient(
        model.thetas_, X[1::2], np.eye(3)[y[1::2]], sample_weight=s
    )
    assert min(model.validation_loss_curve_) == pytest.approx(held_out)
    trained = cost_of(model, X[::2], y[::2], sample_weight=np.where(y[::2] == 2, 3, 1))
    assert model.loss_ == pytest.approx(trained)


def test_bad_validation_rows(iris):
    X, y = iris
    for given, message in [
        ({"X_val": X}, "go together"),
        ({"X_val": X[:, :2], "y_val": y}, "In X_val.*2 features"),
        ({"X_val": X, "y_val": y + 1}, "In y_val.*not among the classes"),
        ({"X_val": X, "y_val": X > 0}, "In y_val.*1 column"),
        ({"X_val": X, "y_val": y, "sample_weight_val": 0 * y}, "X_val has weight zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            small(early_stopping=True).fit(X, y, **given)
    with pytest.raises(ValueError, match="set early_stopping=True"):
        small().fit(X, y, X_val=X, y_val=y)


def test_class_weight_may_name_a_class_that_a_fold_lacks(iris):
    named = small(class_weight={0: 1, 1: 2, 2: 1, 3: 5}).fit(*iris)
    with pytest.warns(UserWarning, match="keys that are no class: 3"):
        partly = small(class_weight={1: 2, 3: 5}).fit(*iris)
    for model in (named, partly):
        assert_same_weights(model, small(class_weight={1: 2}).fit(*iris))
