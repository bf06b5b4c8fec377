"""A useless fit says so, and a hard one still succeeds."""

import numpy as np
import pytest
from helpers import LOSSES, SOLVERS, any_alpha, cut_short, one_hot, overfitted, small
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut

from sklearn_bp import BPClassifier, BPClassifierCV, backward, cost_and_gradient, forward

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def assert_useless(model, *data, cause):
    message = f"no better than predicting the class frequencies.*{cause}"
    with pytest.warns(ConvergenceWarning, match=message) as seen:
        model.fit(*data)
    (text,) = [str(warning.message) for warning in seen]
    return text


def causes(text):
    words = ["sample weights", "spread", "Large features", "learning rate", "too strong"]
    return {word for word in words if word in text}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_huge_penalty(iris, solver, loss):
    model = BPClassifier(solver=solver, loss=loss, alpha=1000, random_state=0)
    text = assert_useless(model, *iris, cause="alpha=1000")
    baseline = {"logistic": np.log(27 / 4), "softmax": np.log(3), "squared_error": 1 / 3}
    assert f"its cost is {model.loss_:.4g}, theirs {baseline[loss]:.4g}" in text
    assert causes(text) == {"too strong", *["learning rate"] * (solver != "lbfgs")}
    assert log_loss(iris[1], model.predict_proba(iris[0])) > 0.9 * np.log(3)


def test_a_huge_penalty_in_cross_validation_or_on_multilabel(iris, multilabel):
    assert_useless(
        BPClassifierCV(5, alphas=[1000], random_state=0), *iris, cause="alpha=1000"
    )
    assert_useless(small(alpha=1000), *multilabel, cause="alpha=1000")


def test_the_baseline_uses_weighted_frequencies(iris):
    assert_useless(small(alpha=1e5, class_weight={0: 20}), *iris, cause="alpha")


def test_other_causes_are_named(iris):
    X, y = iris
    model = BPClassifier(alpha=0.3, random_state=0)
    assert causes(assert_useless(model, *XOR, cause="alpha=0.3")) == {"too strong"}
    assert model.predict_proba(XOR[0]) == pytest.approx(0.5, abs=0.01)
    text = assert_useless(model, X, y, np.full(150, 1e-4), cause="sum to only 0.015")
    assert causes(text) == {"sample weights", "too strong"}
    text = assert_useless(model, X * 1e-6, y, cause="spread.*StandardScaler")
    assert causes(text) == {"spread", "too strong"}
    assert not causes(assert_useless(model, np.ones_like(X), y, cause="constant"))
    assert_useless(
        small(solver="sgd", max_iter=1), X, y, cause="learning_rate_init.*max_iter=1"
    )
    text = assert_useless(
        small(alpha="auto"), X * 1e-6, y, cause="any alpha.*StandardScaler"
    )
    assert causes(text) == {"spread"}


def test_outliers_that_hide_a_feature_from_a_linear_model_are_named():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = X.sum(axis=1) > 0
    X[:50, 1] = -9999
    with pytest.warns(ConvergenceWarning, match="positions 1, so.*QuantileTransformer"):
        small(()).fit(X, y)
    assert small(20).fit(X, y).score(X, y) > 0.95
    assert small(()).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.95  # and it is silent


def noisy(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20))
    return X, X[:, 0] + rng.logistic(size=n_rows) > 0


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_an_overfitted_model_says_so_once(loss):
    pattern = "overfitted.*alpha=0.3.*alpha='auto'.*BPEnsembleClassifier"
    X, y = noisy(600, 0)
    with pytest.warns(ConvergenceWarning, match=pattern) as seen:
        model = BPClassifier(alpha=0.3, loss=loss, random_state=0).fit(X, y)
    (text,) = [str(warning.message) for warning in seen]
    guessing = log_loss(y, [y.mean()] * len(y))
    assert f"{model.loo_loss_:.3g}" in text
    assert f"{guessing:.3g}" in text
    X_new, y_new = noisy(3000, 1)
    assert log_loss(y_new, model.predict_proba(X_new)) > guessing


@pytest.mark.parametrize("weights", [None, np.arange(200) % 3 + 0.5])
def test_the_estimate_is_near_true_leave_one_out(weights):
    X, y = noisy(200, 0)
    X, s = X[:, :8], np.ones(200) if weights is None else weights
    p = [
        LogisticRegression().fit(X[train], y[train], s[train]).predict_proba(X[test])[0]
        for train, test in LeaveOneOut().split(X)
    ]
    model = small((), loss="softmax", alpha=1).fit(X, y, weights)
    fitted, true = (log_loss(y, q, sample_weight=s) for q in (model.predict_proba(X), p))
    assert model.loo_loss_ - fitted == pytest.approx(true - fitted, rel=0.4)


@cut_short
def test_where_there_is_no_estimate(iris):
    search = BPClassifierCV(3, alphas=[1], cv=2).fit(*iris)
    options = [{"solver": "adam"}, {"early_stopping": True}, {"max_iter": 2}]
    models = [small(**{"max_iter": 20, **given}).fit(*iris) for given in options]
    models += [search.best_estimator_, BPClassifier.from_thetas([[[0, 1]]])]
    assert np.isnan([model.loo_loss_ for model in models]).all()
    assert 0 < small().fit(*iris).loo_loss_ < 0.3


@pytest.mark.parametrize(("limit", "verdict"), [(11, "not done"), (150, "change little")])
def test_the_limit_says_how_much_j_still_fell(iris, limit, verdict):
    with pytest.warns(ConvergenceWarning, match=verdict) as seen:
        curve = small(30, alpha=0.03, tol=0, max_iter=limit).fit(*iris).loss_curve_
    assert f"J fell by {1 - curve[-1] / curve[-11]:.2%} in the last 10" in str(
        seen[0].message
    )


def test_the_advice_for_adaboost_works(iris):
    with pytest.warns(ConvergenceWarning, match="AdaBoost, set alpha=0.002"):
        AdaBoostClassifier(small(), n_estimators=1).fit(*iris)
    boosted = AdaBoostClassifier(small(alpha=0.002), n_estimators=1, random_state=0)
    assert boosted.fit(*iris).score(*iris) > 0.95


def test_partial_fit_is_exempt(iris):
    model = small(solver="adam", alpha=1000).partial_fit(*iris, classes=[0, 1, 2])
    assert model.loss_ > 3


@pytest.mark.parametrize("seed", range(20))
def test_xor(seed):
    assert BPClassifier(alpha=0.001, random_state=seed).fit(*XOR).score(*XOR) == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_disc_with_three_layers(seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (200, 2))
    y = np.hypot(*X.T) < 0.7
    assert small((10, 10, 10), alpha=0.01, random_state=seed).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("hidden", [(), 100])
def test_no_penalty_on_a_separable_class(iris, hidden, dtype):
    X, y = iris[0].astype(dtype), iris[1]
    model = small(hidden, alpha=0).fit(X, y)
    assert all(np.isfinite(theta).all() for theta in model.thetas_)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X, y) > 0.95


@overfitted  # the penalty means nothing at these scales
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("factor", "alpha"), [(1e30, 0.3), (1e-20, 0)])
def test_extreme_but_workable_scales(iris, factor, alpha, dtype):
    X, y = (iris[0] * factor).astype(dtype), iris[1]
    assert BPClassifier(alpha=alpha, random_state=0).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("model", [*(small(solver=s) for s in SOLVERS), BPClassifierCV()])
def test_an_impossible_scale(iris, model):
    with pytest.raises(ValueError, match="scale of X"):
        model.fit(iris[0] * 1e300, iris[1])


def test_overflow_outside_fit():
    thetas, X = [[[0, 1e300]]], [[1e300]]
    for call in [
        lambda: forward(thetas, X),
        lambda: backward(thetas, X, [[0]]),
        lambda: cost_and_gradient(thetas, X, [[0]]),
        lambda: BPClassifier.from_thetas(thetas).predict_proba(X),
    ]:
        with pytest.raises(ValueError, match="scale of X"):
            call()


@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize("rate", [1e4, 1e200])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_a_diverging_learning_rate(iris, solver, rate, activation):
    model = small(solver=solver, learning_rate_init=rate, activation=activation)
    with pytest.raises(ValueError, match="learning rate"):
        model.fit(*iris)
    with pytest.raises(ValueError, match="learning rate"):
        model.partial_fit(*iris, classes=[0, 1, 2])
    assert not hasattr(model, "coefs_")


@any_alpha
@pytest.mark.parametrize(
    "model", [small(), BPClassifierCV(5, alphas=[0.1], random_state=0)]
)
def test_one_hot_targets_are_read_as_multilabel(iris, model):
    with pytest.warns(UserWarning, match="multilabel.*1-D labels") as seen:
        model.fit(iris[0], one_hot(iris[1]))
    assert [warning.filename for warning in seen] == [__file__]
    assert model.predict(iris[0]).shape == (150, 3)


def test_a_doubtful_estimate_warns_only_where_the_fit_is_far_better():
    X, y = noisy(300, 0)
    with pytest.warns(ConvergenceWarning, match="overfitted"):
        loose = BPClassifier(alpha=1.5, random_state=0).fit(X, y)
    tight = BPClassifier(alpha=20, random_state=0, hidden_layer_sizes=()).fit(X, y)
    guessing = log_loss(y, [y.mean()] * len(y))
    assert 0.85 * guessing < tight.loo_loss_ < loose.loo_loss_ < guessing
