"""The Tweedie loss, and its power's way through every estimator."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import cut_short
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance
from sklearn.model_selection import KFold

from sklearn_bp import (
    BPEnsembleRegressor,
    BPRegressor,
    BPRegressorCV,
    check_gradient,
    cost_and_gradient,
    forward,
    load_model,
    save_model,
)
from sklearn_bp._network.heads import Tweedie
from sklearn_bp.onnx import to_onnx


def spending(mean):
    """Draw sums of a Poisson number of amounts, which are 0 where that number is."""
    rng = np.random.default_rng(1)
    return 100 * rng.gamma(2 * rng.poisson(mean), 0.5)


X = np.random.default_rng(0).normal(size=(600, 3))
y, WEIGHTS = spending(np.exp(0.7 * X[:, 0])), np.arange(600) % 3 + 1
THETAS = [np.full((1, 4), 0.1)]
TWEEDIE = {"loss": "tweedie", "power": 1.7, "random_state": 0}

every_model = pytest.mark.parametrize(
    "model",
    [
        BPRegressor(4, alpha=1, **TWEEDIE),
        BPRegressorCV(4, alphas=[1], cv=2, **TWEEDIE),
        BPEnsembleRegressor(cv=2, **TWEEDIE),
    ],
    ids=lambda model: type(model).__name__,
)


@pytest.mark.parametrize("power", [1.01, 1.5, np.float32(1.75), 1.99])
def test_no_hidden_layer_is_tweedie_regression(power):
    options = {"loss": "tweedie", "power": power}
    ours = BPRegressor((), alpha=60, normalize_y=False, tol=1e-13, **options).fit(X, y)
    oracle = TweedieRegressor(power=float(power), alpha=0.1, tol=1e-10).fit(X, y)
    assert_allclose(ours.predict(X), oracle.predict(X), rtol=1e-4)
    assert ours.loss_ == pytest.approx(
        cost_and_gradient(ours.thetas_, X, y, 60, **options)[0]
    )
    assert 2 * cost_and_gradient(ours.thetas_, X, y, **options)[0] == pytest.approx(
        mean_tweedie_deviance(y, ours.predict(X), power=float(power))
    )


@every_model
def test_units_do_not_matter_and_the_total_is_kept(model):
    plain, scaled = (clone(model).fit(X, unit * y).predict(X) for unit in (1, 1e-9))
    assert_allclose(1e9 * scaled, plain, rtol=1e-4)
    assert plain.min() > 0
    assert plain.sum() == pytest.approx(y.sum(), rel=0.02)


@pytest.mark.parametrize("power", [1.1, 1.9])
def test_the_ensembles_losses_are_scikit_learns(power):
    t = np.where(np.arange(600) % 7, y, 1e-9)  # at a high power, far from 0
    model = BPEnsembleRegressor(cv=2, store_cv_predictions=True, **TWEEDIE)
    model.set_params(power=power).fit(X, t, WEIGHTS)
    options = {"power": power, "sample_weight": WEIGHTS}
    mean = np.full(600, np.average(t, weights=WEIGHTS))
    assert model.cv_loss_ == pytest.approx(
        mean_tweedie_deviance(t, model.cv_predictions_, **options)
    )
    assert model.baseline_loss_ == pytest.approx(
        mean_tweedie_deviance(t, mean, **options), rel=0.01
    )


def test_a_forecast_has_the_deviance_of_its_backtest_and_quantiles():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=600)})
    t = spending(np.where(days.day.dt.day_of_week < 5, 4, 0.5))
    model = BPEnsembleRegressor(
        time_feature="day", quantiles=[0.1, 0.9], store_cv_predictions=True, **TWEEDIE
    ).fit(days, t)
    tested = ~np.isnan(model.cv_predictions_)
    assert model.cv_loss_ == pytest.approx(
        mean_tweedie_deviance(t[tested], model.cv_predictions_[tested], power=1.7)
    )
    assert model.predict(days).sum() == pytest.approx(t.sum(), rel=0.02)
    low, high = model.predict_quantiles(days).T
    assert low.min() >= 0
    assert np.mean(t <= high) == pytest.approx(0.9, abs=0.05)


def test_a_series_that_comes_back_to_life_leaves_the_loss_finite():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=300)})
    t = np.r_[y[:100] + 100, np.zeros(170), y[:30]]
    model = BPEnsembleRegressor(time_feature="day", **TWEEDIE | {"power": 1.999})
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        model.fit(days, t)
    assert np.isfinite([model.cv_loss_, *model.feature_importances_]).all()


def test_the_search_trains_and_scores_at_its_power():
    model = BPRegressorCV(4, alphas=[1], cv=2, **TWEEDIE).fit(X, y)
    train, test = next(KFold(2).split(X))
    predicted = BPRegressor(4, alpha=1, **TWEEDIE).fit(X[train], y[train]).predict(X[test])
    assert -model.cv_results_["split0_test_score"][0] == pytest.approx(
        mean_tweedie_deviance(y[test], predicted, power=1.7)
    )
    assert model.best_estimator_.power == 1.7


@cut_short
@pytest.mark.parametrize(("solver", "method"), [("lbfgs", "fit"), ("sgd", "partial_fit")])
def test_resuming_trains_at_the_new_power(solver, method):
    options = {"solver": solver, "warm_start": True, "learning_rate_init": 1e-12}
    model = BPRegressor((), alpha=0, **options, **TWEEDIE)
    t = y / y.mean()
    before = getattr(model, method)(X, t).predict(X)
    assert_array_equal(model.set_params(power=1.2).predict(X), before)
    after = getattr(model, method)(X, t).predict(X)
    assert 2 * model.loss_ == pytest.approx(mean_tweedie_deviance(t, after, power=1.2))


@pytest.mark.parametrize("first", [0, 200])
def test_a_stream_from_one_row_on_ends_near_the_true_mean(first):
    model = BPRegressor(8, solver="adam", alpha=0.05, learning_rate_init=0.03, **TWEEDIE)
    model.partial_fit(X[:1], [first])
    for rows in np.array_split(np.arange(600), 12) * 12:
        model.partial_fit(X[rows], y[rows])
    best = d2_tweedie_score(y, 100 * np.exp(0.7 * X[:, 0]), power=1.7)
    assert d2_tweedie_score(y, model.predict(X), power=1.7) > 0.9 * best


@every_model
def test_it_is_stored_and_exported(model, tmp_path):
    model = clone(model).fit(X, y)
    save_model(model, tmp_path / "model.npz")
    for copy in [load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))]:
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(X), model.predict(X))
    session = onnxruntime.InferenceSession(to_onnx(model, X[:1]).SerializeToString())
    names = [given.name for given in session.get_inputs()]
    feed = dict(zip(names, np.split(X, len(names), axis=1), strict=True))
    assert_allclose(session.run(["prediction"], feed)[0][:, 0], model.predict(X), rtol=1e-4)


def test_a_stored_ensemble_keeps_its_fitted_power_and_checks_it():
    model = BPEnsembleRegressor(cv=2, **TWEEDIE).fit(X, y).set_params(power=1.2)
    assert pickle.loads(pickle.dumps(model))._ensemble.output.head == Tweedie(1.7)
    state = model.__getstate__()
    for damage in [{"power": None}, {"power": 2.0}, {"loss": "poisson"}]:
        with pytest.raises(ValueError, match="power does not suit"):
            clone(model).__setstate__(state | {"_ensemble": state["_ensemble"] | damage})


@every_model
@pytest.mark.parametrize("power", [0, 1, 2, 3, np.nan, "1.5", None, True])
def test_a_power_out_of_range_points_to_the_other_losses(model, power):
    message = "'power'.*between 1 and 2.*'poisson'.*'gamma'"
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(power=power).fit(X, y)
    with pytest.raises(ValueError, match=message):
        cost_and_gradient(THETAS, X, y, loss="tweedie", power=power)


@every_model
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_another_loss_does_not_ignore_the_power(model, loss):
    with pytest.raises(ValueError, match=f"power=1.7 has no effect under loss='{loss}'"):
        clone(model).set_params(loss=loss).fit(X, y + 1)
    with pytest.raises(ValueError, match=f"power=1.7 has no effect under loss='{loss}'"):
        forward(THETAS, X, loss=loss, power=1.7)


def test_the_gradient_check_hands_on_the_power():
    def own(thetas, X, Y, alpha, loss, power):
        h = np.exp(thetas[0][0, 0] + X @ thetas[0][0, 1:])
        delta, W = (h - Y) * h ** (1 - power), thetas[0] * [0, 1, 1, 1]
        penalty = alpha / len(Y) * (W**2).sum()
        cost = (mean_tweedie_deviance(Y, h, power=power) + penalty) / 2
        return cost, [(delta @ np.c_[np.ones(len(Y)), X] + alpha * W) / len(Y)]

    result = check_gradient(THETAS, X, y, function=own, loss="tweedie", power=1.2)
    assert result.passed
    assert "your J" not in repr(result)
