"""BPRegressor, BPRegressorCV and BPEnsembleRegressor."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import SOLVERS, any_alpha, cut_short
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import GammaRegressor, PoissonRegressor, Ridge
from sklearn.metrics import (
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_squared_error,
    r2_score,
)
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neural_network import MLPRegressor
from tables import customers

from sklearn_bp import (
    BPClassifier,
    BPEnsembleRegressor,
    BPRegressor,
    BPRegressorCV,
    check_gradient,
    cost_and_gradient,
)
from sklearn_bp.onnx import to_onnx
from sklearn_bp.plot import AlphaPathDisplay, LossCurveDisplay, WeightsDisplay

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
y = np.sin(X[:, 0]) + X[:, 1] ** 2 / 2 + RNG.normal(0, 0.1, 400)
COUNTS = RNG.poisson(20 * np.exp(X[:, 0] / 2))
BRISK = {"learning_rate_init": 0.03, "batch_size": 40, "alpha": 0.05}

every_model = pytest.mark.parametrize(
    "model",
    [
        BPRegressor(8, alpha=1, random_state=0),
        BPRegressorCV(8, cv=2, random_state=0),
        BPEnsembleRegressor(cv=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)


def small(hidden=8, **params):
    return BPRegressor(hidden, **{"alpha": 1, "random_state": 0, **params})


def test_it_has_the_classifiers_parameters():
    ours, theirs = BPRegressor().get_params(), BPClassifier().get_params()
    assert set(ours) ^ set(theirs) == {"normalize_y", "power", "class_weight"}
    assert {name for name in set(ours) & set(theirs) if ours[name] != theirs[name]} == {
        "loss"
    }


@cut_short
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_without_normalizing_the_cost_is_mlp_regressors(loss):
    if loss == "poisson" and "loss" not in MLPRegressor().get_params():
        pytest.skip("this MLPRegressor has no Poisson loss")
    options = {"loss": loss} if loss == "poisson" else {}
    options |= {"solver": "lbfgs", "alpha": 2, "random_state": 0}
    theirs = MLPRegressor(
        hidden_layer_sizes=8, activation="logistic", max_iter=500, **options
    ).fit(X, COUNTS)
    thetas = [np.c_[b, W.T] for b, W in zip(theirs.intercepts_, theirs.coefs_, strict=True)]
    name = "poisson" if loss == "poisson" else "linear"
    assert cost_and_gradient(thetas, X, COUNTS, 2, loss=name)[0] == pytest.approx(
        theirs.loss_
    )
    ours = small(normalize_y=False, **options).fit(X, COUNTS)
    assert ours.loss_ == pytest.approx(
        cost_and_gradient(ours.thetas_, X, COUNTS, 2, loss=name)[0]
    )
    assert ours.loss_ < 1.04 * theirs.loss_  # its own seeds end 2% apart
    assert ours.out_activation_ == theirs.out_activation_


def test_no_hidden_layer_is_ridge_or_poisson_regression():
    Y, weights = np.c_[y, COUNTS], np.arange(400) % 3
    ridge = small((), alpha=30, tol=1e-13).fit(sparse.csr_array(X), Y, weights)
    assert_allclose(ridge.coefs_[0].T, Ridge(30).fit(X, Y, weights).coef_, atol=1e-6)
    counts = small((), alpha=40, loss="poisson", tol=1e-13).fit(X, COUNTS)
    oracle = PoissonRegressor(alpha=0.1 * COUNTS.mean(), tol=1e-10).fit(X, COUNTS)
    assert_allclose(counts.predict(X), oracle.predict(X), rtol=1e-5)


@every_model
def test_the_units_of_y_do_not_matter(model):
    plain, dollars = (clone(model).fit(X, t).predict(X) for t in (y, 1e6 * y + 1e9))
    assert_allclose((dollars - 1e9) / 1e6, plain, atol=1e-4)
    assert r2_score(y, plain) > 0.9


def test_float32_rows_keep_the_digits_of_offset_targets():
    rows = X.astype(np.float32)
    assert small().fit(rows, y).predict(rows).dtype == np.float32
    assert small().fit(rows, y + 1e9).score(rows, y + 1e9) > 0.9


@every_model
def test_several_outputs_and_a_constant_one(model):
    Y, weights = np.c_[y, 1e6 * X[:, 2], np.full(400, 0.1)], np.arange(400) % 3
    predicted = (fitted := clone(model).fit(X, Y, weights)).predict(X)
    assert r2_score(Y[:, :2], predicted[:, :2], multioutput="raw_values").min() > 0.85
    assert (predicted[:, 2] == 0.1).all()
    assert fitted.score(X, Y + 1, weights) < r2_score(Y[:, :2], predicted[:, :2])


@every_model
def test_a_constant_target_gives_a_constant_model(model):
    assert_array_equal(clone(model).fit(X, np.full(400, 7.3)).predict(3 * X), 7.3)


@every_model
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.r_[np.nan, y[1:]], "missing"),
        ([None, *y[1:]], "missing"),
        (pd.array([None, *COUNTS[1:]], "Int64"), "missing"),
        (np.r_[np.inf, y[1:]], "infinity"),
        (["cheap"] * 400, "text.*'cheap'"),
        (y.astype(str), "text"),
        (pd.date_range("2020", periods=400), "dates"),
        (y[1:], "y has 399"),
    ],
)
def test_bad_targets(model, bad, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, bad)


def test_rows_of_weight_zero_cannot_overflow():
    rows, counted = np.r_[X, [[1e4, 0, 0]]], np.arange(401) < 400
    masked = small((), loss="poisson").fit(rows, np.r_[COUNTS, 0], counted)
    assert_allclose(masked.predict(X), small((), loss="poisson").fit(X, COUNTS).predict(X))


def test_no_hidden_layer_is_gamma_regression():
    amounts = np.random.default_rng(0).gamma(0.2, np.exp(X[:, 0]))
    assert amounts.min() < 1e-9 * amounts.mean()
    ours = small((), alpha=40, loss="gamma", tol=1e-13).fit(X, amounts)
    oracle = GammaRegressor(alpha=0.1, tol=1e-10).fit(X, amounts)
    assert_allclose(ours.predict(X), oracle.predict(X), rtol=1e-5)
    assert ours.loss_ == pytest.approx(
        cost_and_gradient(ours.thetas_, X, amounts, 40, loss="gamma")[0]
    )
    assert check_gradient([np.full((1, 4), 0.1)], X, amounts, loss="gamma").passed


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-170, 1e-40, 1e100])
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
def test_extreme_units_do_not_matter(loss, unit, dtype):
    rows, t = X.astype(dtype), np.exp(y / 2)
    plain, scaled = (small(loss=loss, warm_start=True).fit(rows, u * t) for u in (1, unit))
    assert_allclose(scaled.predict(rows) / unit, plain.predict(rows), rtol=1e-4)
    assert scaled.score(rows, unit * t) == pytest.approx(plain.score(rows, t), abs=1e-4)
    assert scaled.fit(rows, unit * t).loss_curve_[-scaled.n_iter_] < 1.01 * plain.loss_


@any_alpha
def test_the_search_is_the_same_for_a_y_whose_squares_underflow():
    plain, tiny = (
        BPRegressorCV(5, alphas=4, random_state=0).fit(X, u * y) for u in (1, 1e-170)
    )
    assert_array_equal(*(m.cv_results_["rank_test_score"] for m in (plain, tiny)))


@pytest.mark.parametrize("threshold", [0, 1.5])
def test_a_target_far_from_zero_is_no_constant(threshold):
    t = 1e15 + (X[:, 0] > threshold)
    assert small(alpha=0.1).fit(X, t).score(X, t) > 0.8


def test_rare_counts_keep_their_total():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 2))
    claims = rng.poisson(0.005 * np.exp(rows[:, 0]))
    assert (claims == 0).mean() > 0.99
    predicted = small(2, loss="poisson", alpha=100).fit(rows, claims).predict(rows)
    assert predicted.min() > 0
    assert predicted.sum() == pytest.approx(claims.sum(), rel=0.02)
    assert np.corrcoef(np.log(predicted), rows[:, 0])[0, 1] > 0.8


@pytest.mark.parametrize("kind", [BPRegressor, BPRegressorCV])
@pytest.mark.parametrize(
    ("loss", "values", "message"),
    [
        ("poisson", [-1, 0, -2], "'poisson'.* 2 row.*'squared_error'"),
        ("gamma", [-1, 0, -2], "'gamma'.* 3 row.*'squared_error'"),
        ("gamma", [0, 1, 2], "'gamma'.* 1 row.*'tweedie'"),
        ("tweedie", [-1, 0, -2], "'tweedie'.* 2 row.*'squared_error'"),
    ],
)
def test_targets_outside_the_domain_even_of_no_weight(kind, loss, values, message):
    t = np.r_[values, np.ones(397)]
    with pytest.raises(ValueError, match=message):
        kind(loss=loss).fit(X, np.c_[t, t], np.arange(400) > 2)
    with pytest.raises(ValueError, match=message.replace("squared_error", "linear")):
        cost_and_gradient([np.zeros((1, 4))], X, t, loss=loss)


def test_bad_losses():
    with pytest.raises(ValueError, match="poisson.*negative"):
        small(loss="poisson").fit(X, y)
    with pytest.raises(ValueError, match="'loss'.*'squared_error', 'poisson'"):
        small(loss="logistic").fit(X, y)
    with pytest.raises(ValueError, match="'loss' parameter"):
        BPClassifier(loss="linear").fit(X, y > 0)


@cut_short
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_with_early_stopping_and_a_warm_start(solver, loss):
    t = 1e4 * COUNTS
    model = small(solver=solver, loss=loss, early_stopping=True, warm_start=True, **BRISK)
    model.fit(X[:300], t[:300], X_val=X[300:], y_val=t[300:])
    kept = np.argmin(model.validation_loss_curve_)
    assert model.validation_scores_[kept] == pytest.approx(
        r2_score(t[300:], model.predict(X[300:]))
    )
    assert model.score(X, t) == pytest.approx(r2_score(t, model.predict(X)))
    assert model.set_params(max_iter=1).fit(X, t).score(X, t) > 0.75
    with pytest.raises(ValueError, match="warm_start cannot change"):
        model.fit(X, np.c_[t, t])


@pytest.mark.parametrize("first", [0, 2e5])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_stream_may_begin_with_one_row(loss, first):
    model, t = small(solver="adam", loss=loss, **BRISK), 1e4 * COUNTS
    model.partial_fit(X[:1], [first])
    for rows in np.array_split(np.arange(400), 8) * 12:
        model.partial_fit(X[rows], t[rows])
    assert model.score(X, t) > 0.8


def test_the_warnings_speak_of_regression():
    with pytest.warns(ConvergenceWarning, match="no better than.*means.*alpha='auto'"):
        small(alpha=1e5).fit(X, y)
    noise = np.random.default_rng(1).normal(size=(150, 4))
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        BPEnsembleRegressor(cv=2, random_state=0).fit(noise[:, 1:], noise[:, 0])


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("squared_error", mean_squared_error),
        ("poisson", mean_poisson_deviance),
        ("gamma", mean_gamma_deviance),
    ],
)
def test_the_search_scores_by_its_loss(loss, metric):
    model = BPRegressorCV(8, alphas=[1], cv=2, loss=loss, random_state=0).fit(X, COUNTS)
    train, test = next(KFold(2).split(X))
    predicted = small(alpha=1, loss=loss).fit(X[train], COUNTS[train]).predict(X[test])
    assert -model.cv_results_["split0_test_score"][0] == pytest.approx(
        metric(COUNTS[test], predicted)
    )
    assert AlphaPathDisplay.from_estimator(
        model
    ).score_name == "negative " + metric.__name__.replace("_", " ")
    assert len(LossCurveDisplay.from_estimator(model).loss_curve) == model.n_iter_
    assert WeightsDisplay.from_estimator(model).weights.shape == (3, 8)


def test_the_ensemble_on_a_raw_table_and_far_outside_it():
    (rows, score), (new, new_score) = customers(), customers(2000, 1)
    model = BPEnsembleRegressor(random_state=0).fit(rows, 1e5 * score)
    error = mean_squared_error(1e5 * new_score, model.predict(new))
    assert model.cv_loss_ == pytest.approx(error, rel=0.3)
    assert model.baseline_loss_ == pytest.approx(np.var(1e5 * score), rel=0.02)
    assert error < 0.15 * model.baseline_loss_
    far = model.predict(new.assign(age=1e9, spend=-1e9, noise=np.inf)) / 1e5
    assert score.mean() < far.min() <= far.max() <= score.max()


def test_the_ensembles_splitter_sees_y_as_it_was_given():
    ratings = np.digitize(y, [0, 0.5, 1])
    model = BPEnsembleRegressor(cv=StratifiedKFold(2), random_state=0)
    assert model.fit(X, ratings).score(X, ratings) > 0.8


def test_the_ensemble_predicts_the_mean_of_skewed_noise():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(3000, 1))
    t = rng.lognormal(size=3000) * (1 + 3 * rows[:, 0])
    predicted = BPEnsembleRegressor(cv=2, random_state=0).fit(rows, t).predict([[0], [1]])
    assert_allclose(predicted, [t[rows[:, 0] == k].mean() for k in (0, 1)], rtol=0.05)


@pytest.mark.parametrize("targets", [1e5 * COUNTS, np.c_[COUNTS, y**2]], ids=["one", "two"])
@pytest.mark.parametrize(
    "model",
    [small(), BPRegressorCV(4, loss="poisson", alphas=[1]), BPEnsembleRegressor(cv=2)],
)
def test_onnx(model, targets):
    exported = to_onnx(model.set_params(random_state=0).fit(X, targets), X[:1])
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    feed = dict(zip(names, np.split(2 * X, len(names), axis=1), strict=True))
    (served,) = session.run(["prediction"], feed)
    assert_allclose(served, model.predict(2 * X).reshape(400, -1), rtol=1e-4, atol=1e-4)


@any_alpha
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_no_output_chooses_the_penalty_by_its_unit(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    Y = np.c_[2 + np.sin(2 * X), rng.random(120), np.ones(120)]
    model = BPRegressorCV(5, alphas=[0.1, 30], cv=2, loss=loss, random_state=0)
    plain, scaled = (
        model.fit(X, Y * unit).cv_results_["mean_test_score"]
        for unit in (1, [1, 1, 1e4, 5])
    )
    assert model.alpha_ == 0.1
    assert scaled[0] / scaled[1] == pytest.approx(plain[0] / plain[1], rel=1e-3)
