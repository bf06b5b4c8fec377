"""BPClassifierCV."""

import warnings
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, any_alpha, assert_same_weights, cut_short, overfitted, small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    StratifiedKFold,
    validation_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPClassifier, BPClassifierCV, BPRegressor, BPRegressorCV
from sklearn_bp._training import alpha_search


def search(hidden=5, **params):
    return BPClassifierCV(hidden, **{"random_state": 0, "cv": 3, **params})


def scores(model):
    return {k: v.tolist() for k, v in model.cv_results_.items() if k.endswith("score")}


def test_one_line_gives_good_probabilities():
    X, y = load_breast_cancer(return_X_y=True)
    model = make_pipeline(StandardScaler(), BPClassifierCV(random_state=0)).fit(X, y)[-1]
    assert len(model.alphas_) == 9
    assert np.ptp(np.diff(np.log(model.alphas_))) < 1e-12
    assert 0.1 < model.alpha_ < 5
    assert -model.best_score_ < 0.1


def test_results_and_refit(iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    model = search(alphas=[3, 1e-4, 0.1, 3]).fit(X, iris[1])
    table = pd.DataFrame(model.cv_results_)
    assert table["param_alpha"].tolist() == model.alphas_.tolist() == [1e-4, 0.1, 3]
    for part in ("train", "test"):
        folds = table[[f"split{i}_{part}_score" for i in range(3)]]
        assert_allclose(table[f"mean_{part}_score"], folds.mean(axis=1))
        assert_allclose(table[f"std_{part}_score"], folds.std(axis=1, ddof=0))
    assert (model.alpha_, table["rank_test_score"][1]) == (0.1, 1)
    assert model.best_score_ == table["mean_test_score"].max()
    plain = small(alpha=0.1).fit(X, iris[1])
    assert_same_weights(model.best_estimator_, plain)
    assert model.n_iter_ == plain.n_iter_
    for method in METHODS:
        assert_array_equal(getattr(model, method)(X), getattr(plain, method)(X))
        assert_array_equal(
            getattr(model.best_estimator_, method)(X), getattr(plain, method)(X)
        )


@any_alpha
@pytest.mark.parametrize("scoring", ["neg_log_loss", "f1_macro", "roc_auc_ovr"])
def test_agrees_with_grid_search_where_the_minimum_is_unique(iris, scoring):
    alphas, options = [0.1, 1, 10], {"scoring": scoring, "cv": 3}
    ours = search((), alphas=alphas, tol=1e-12, class_weight={1: 2}, **options).fit(*iris)
    plain = small((), tol=1e-12, class_weight={1: 2})
    theirs = GridSearchCV(plain, {"alpha": alphas}, return_train_score=True, **options).fit(
        *iris
    )
    for key, values in scores(ours).items():
        assert_allclose(values, theirs.cv_results_[key], atol=1e-5)


@any_alpha
@cut_short
@pytest.mark.parametrize("kind", ["classes", "quantities"])
@pytest.mark.parametrize("alphas", [[0, 0.01, 0.1, 1, 100], 3])
def test_a_list_or_a_count_gives_the_validation_curve(digits, kind, alphas):
    X, y = digits[0][:400], digits[1][:400]
    ours, plain, scoring = BPClassifierCV, BPClassifier, "neg_log_loss"
    if kind == "quantities":
        ours, plain, scoring = BPRegressorCV, BPRegressor, "neg_mean_squared_error"
    cv, options = KFold(2, shuffle=True, random_state=0), {"random_state": 0, "tol": 1e-3}
    model = ours(10, alphas=alphas, cv=cv, **options).fit(X, y)
    curves = validation_curve(
        plain(10, **options),
        X,
        y,
        param_name="alpha",
        param_range=model.alphas_,
        cv=cv,
        scoring=scoring,
    )
    for part, curve in zip(["train", "test"], curves, strict=True):
        for fold in range(2):
            reported = model.cv_results_[f"split{fold}_{part}_score"]
            # scikit-learn's log loss clips the confident mistakes of λ = 0.
            penalised = model.alphas_ > 0
            assert_allclose(reported[penalised], curve[penalised, fold], rtol=1e-3)


def noisy(n_rows=500, rare=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    return X, X[:, 0] + rng.logistic(size=n_rows) > rare


@pytest.mark.parametrize("data", ["noisy", "iris", "small features"])
def test_auto_climbs_to_the_best_penalty(iris, data):
    X, y = noisy() if data == "noisy" else iris
    X = X / 30 if data == "small features" else X
    model = search(20, alphas="auto").fit(X, y)
    assert model.alphas_.tolist() == sorted(model.cv_results_["param_alpha"])
    assert model.alphas_[0] <= model.alpha_ < model.alphas_[-1]
    assert_same_weights(model.best_estimator_, small(20, alpha=model.alpha_).fit(X, y))
    with warnings.catch_warnings(action="ignore"):
        grid = search(20, alphas=np.geomspace(1e-5, 100, 15)).fit(X, y)
    assert -model.best_score_ < -1.1 * grid.best_score_
    assert model.cv_results_["mean_n_iter"].max() <= 40


@pytest.mark.parametrize("factor", [2.0**-12, 2.0**12])
def test_auto_follows_the_scale_of_the_weights(factor):
    plain, scaled = (
        search(alphas="auto").fit(*noisy(), np.full(500, w)) for w in (1, factor)
    )
    assert_allclose(scaled.alphas_, factor * plain.alphas_)
    assert scaled.alpha_ == pytest.approx(factor * plain.alpha_)


def test_auto_is_not_misled_by_a_few_tiny_weights():
    weights = np.r_[np.full(5, 2.0**-20), np.ones(495)]
    assert search(alphas="auto").fit(*noisy(), weights).alpha_ > 0.5


def test_auto_thins_large_folds_but_keeps_a_rare_class():
    def rows_trained_on(rare):
        def scoring(model, X, y):
            seen.add(len(y))
            return -model.alpha

        seen = set()
        with patch.multiple(alpha_search, _WORK=1, MAX_TRIED=2):
            search(2, alphas="auto", scoring=scoring, cv=2).fit(*noisy(8000, rare))
        return min(seen)

    assert rows_trained_on(rare=0) == pytest.approx(1000, abs=5)
    assert rows_trained_on(rare=3.5) == 4000


def test_the_default_score_is_weighted_like_the_training():
    X, y = noisy(rare=2.5)
    model = search(alphas=[3], class_weight="balanced").fit(X, y)
    train, test = next(StratifiedKFold(3).split(X, y))
    p = (
        small(alpha=3, class_weight="balanced")
        .fit(X[train], y[train])
        .predict_proba(X[test])
    )
    expected = log_loss(y[test], p, sample_weight=1 / np.bincount(y)[y[test].astype(int)])
    assert model.cv_results_["split0_test_score"][0] == pytest.approx(-expected)


@any_alpha
@pytest.mark.parametrize("scoring", [None, "accuracy", "scorer"])
def test_routing_obeys_a_refusal_and_an_alias(iris, scoring):
    X, y = iris
    weights, expected = np.where(y == 1, 1e-3, 1), small(alpha=1)
    with config_context(enable_metadata_routing=True):
        if scoring == "scorer":
            scoring = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        model = search(alphas=[1], scoring=scoring)
        scaler = StandardScaler(with_mean=False, with_std=False)
        pipeline = make_pipeline(scaler.set_fit_request(sample_weight=True), model)
        model.set_fit_request(sample_weight=False)
        pipeline.fit(X, y, sample_weight=weights)
        assert_same_weights(model.best_estimator_, expected.fit(X, y))
        if not callable(scoring):
            model.set_fit_request(sample_weight="own")
            pipeline.fit(X, y, sample_weight=weights[::-1] + 1, own=weights)
            assert_same_weights(model.best_estimator_, expected.fit(X, y, weights))


@any_alpha
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_progress_under_any_joblib_backend(iris, backend, capsys):
    with joblib.parallel_config(backend=backend):
        search(alphas=2, n_jobs=2, verbose=1).fit(*iris)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_grid_follows_the_total_weight(iris, factor):
    plain, scaled = (search(20).fit(*iris, np.full(150, w)) for w in (1, factor))
    assert scaled.alphas_[-1] == pytest.approx(factor * plain.alphas_[-1])
    assert scaled.best_score_ == pytest.approx(plain.best_score_, rel=0.2)


@any_alpha
@pytest.mark.parametrize("verbose", [0, 1])
def test_parallel_folds_give_the_same_result(iris, verbose, capsys):
    serial, parallel = (
        search(alphas=4, n_jobs=n, verbose=verbose, random_state=np.random.RandomState(0))
        for n in (1, 2)
    )
    assert scores(serial.fit(*iris)) == scores(parallel.fit(*iris))
    assert_same_weights(serial.best_estimator_, parallel.best_estimator_)
    bars = capsys.readouterr().err.split("\n")[:-1]
    assert ["13/13" in bar for bar in bars] == [True, True] * verbose


@any_alpha
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("kind", ["default", "name", "scorer", "function"])
def test_groups_and_weights_reach_the_splitter_and_the_scorer(iris, routing, kind):
    X, y = iris
    groups, weights = np.arange(150) % 3, 1 + np.arange(150) % 7
    with config_context(enable_metadata_routing=routing):
        scoring = {
            "default": None,
            "name": "accuracy",
            "scorer": make_scorer(accuracy_score),
            "function": lambda model, X, y, sample_weight: model.score(X, y, sample_weight),
        }[kind]
        model = search(alphas=[10], cv=GroupKFold(3), scoring=scoring)
        if routing:
            if kind == "scorer":
                scoring.set_score_request(sample_weight=True)
            pipeline = make_pipeline(model.set_fit_request(sample_weight=True))
            pipeline.fit(X, y, sample_weight=weights, groups=groups)
        else:
            model.fit(X, y, weights, groups=groups)
    train, test = next(GroupKFold(3).split(X, y, groups))
    fold = small(alpha=10).fit(X[train], y[train], weights[train])
    expected = fold.score(X[test], y[test], weights[test])
    if kind == "default":
        expected = -log_loss(
            y[test], fold.predict_proba(X[test]), sample_weight=weights[test]
        )
    assert model.cv_results_["split0_test_score"][0] == pytest.approx(expected)


def test_metadata_that_cannot_be_used_is_named(iris):
    with pytest.raises(TypeError, match="group'"):
        search().fit(*iris, group=iris[1])
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search(alphas=[1], scoring=lambda model, X, y: 0).fit(*iris, iris[1] + 1)


@overfitted
def test_multilabel_is_scored_per_column(multilabel):
    X, Y = multilabel
    model = search(alphas=[0.5]).fit(X, Y)
    train, test = next(KFold(3).split(X))
    p = small(alpha=0.5).fit(X[train], Y[train]).predict_proba(X[test])
    expected = -np.mean([log_loss(Y[test, k], p[:, k]) for k in range(3)])
    assert model.cv_results_["split0_test_score"][0] == pytest.approx(expected)


@any_alpha
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("n_rows", [51, 101])
def test_a_fold_may_lack_a_rare_class(iris, n_rows, loss):
    X, y = iris[0][:n_rows], iris[1][:n_rows]
    model = search(alphas=[0.01, 0.1], loss=loss, class_weight="balanced").fit(X, y)
    assert np.isfinite(list(scores(model).values())).all()
    assert model.score(X, y) > 0.95


@any_alpha
def test_many_rows_of_few_kinds():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(20_000, 2))
    y = (X[:, 0] != X[:, 1]) ^ (rng.random(20_000) < 0.3)
    assert search(alphas=4, cv=2).fit(X, y).score(X, y) > 0.68


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_scorer_that_needs_every_class(iris):
    y = np.r_[7, iris[1][1:]]
    with pytest.warns(UserWarning, match="not finite in folds"):
        assert search(alphas=[0.1], scoring="roc_auc_ovr").fit(iris[0], y).best_score_ > 0.5


def test_folds_with_no_score_are_left_out_and_named(iris):
    def scoring(model, X, y):
        return np.nan if len(y) == 10 else model.score(X, y)

    rows = np.arange(150)
    splits = [(rows[10:], rows[:10]), (rows[::2], rows[1::2])]
    with pytest.warns(UserWarning, match="not finite in folds 0"):
        model = search(alphas=[1], cv=splits, scoring=scoring).fit(*iris)
    assert model.best_score_ == model.cv_results_["split1_test_score"][0]
    with pytest.raises(ValueError, match="Every fold"):
        model.set_params(cv=splits[:1]).fit(*iris)


@pytest.mark.parametrize(
    ("alphas", "side"), [([1, 3, 9], "smaller"), ([1e-5, 1e-3], "larger")]
)
def test_the_edge_of_the_grid_is_reported(iris, alphas, side):
    with pytest.warns(UserWarning, match=f"edge of the grid.*{side}"):
        search(alphas=alphas).fit(*iris)


def test_unconverged_fits_give_one_warning(iris):
    with warnings.catch_warnings(record=True, action="always") as seen:
        search(max_iter=5).fit(*iris)
    (message,) = [str(w.message) for w in seen if w.category is ConvergenceWarning]
    assert "27 of 27" in message
    assert "max_iter=5" in message


@pytest.mark.parametrize("cv", [[], [([0, 60, 120], [])], [([0, 60], [150])]])
def test_bad_splits(iris, cv):
    with pytest.raises(ValueError, match="cv must give"):
        search(cv=cv).fit(*iris)


@cut_short
@pytest.mark.parametrize("units", [1e3, np.geomspace(1e2, 1e5, 4)])
def test_the_climb_reaches_the_penalty_for_large_units(units):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 4))
    X, y = X * units, X[:, :2].sum(axis=1) + rng.normal(size=1200) > 0
    model = BPClassifierCV(20, "relu", alphas="auto", cv=3, random_state=0)
    model.fit(X[:200], y[:200])
    assert log_loss(y[200:], model.predict_proba(X[200:])) < 0.9 * np.log(2)
