"""Folds in time, `cv_loss_`, and a forecast's quantiles."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from series import dates, forecaster, noise, shops
from sklearn.metrics import mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import ensemble

from sklearn_bp._ensemble import fit
from sklearn_bp._forecast.splits import forward_splits

NINETY = [0.05, 0.95]


@cut_short
@pytest.mark.parametrize(
    ("loss", "metric"),
    [("squared_error", mean_squared_error), ("poisson", mean_poisson_deviance)],
)
def test_the_loss_is_that_of_later_rows_unless_a_splitter_is_given(loss, metric):
    X, y = pd.DataFrame({"time": np.arange(600)}), 100 + noise(600).cumsum()
    forward = forecaster(cv=5, loss=loss, store_cv_predictions=True).fit(X, y)
    shuffled = forecaster(cv=KFold(2, shuffle=True, random_state=0), loss=loss)
    assert forward.cv_loss_ > 4 * shuffled.fit(X, y).cv_loss_
    assert np.isnan(forward.cv_predictions_[:300]).all()
    assert forward.cv_loss_ == pytest.approx(metric(y[300:], forward.cv_predictions_[300:]))


@cut_short
def test_the_backtest_does_not_see_a_step_coming():
    y = np.where(np.arange(400) < 330, 100, 200) + noise(400)
    model = forecaster(cv=TimeSeriesSplit(3), store_cv_predictions=True).fit(dates(400), y)
    assert model.cv_predictions_[300:] == pytest.approx(100, abs=3)


@cut_short
def test_with_groups_the_loss_is_that_of_new_series():
    X, mean = shops(12, 24)
    plain, grouped = (forecaster().fit(X, mean, groups=groups) for groups in (None, X.shop))
    assert grouped.cv_loss_ > 20 * plain.cv_loss_


@given(
    st.lists(st.integers(0, 9) | st.just(np.nan), min_size=2, max_size=40), st.booleans()
)
def test_forward_splits_test_later_rows_of_other_groups(times, grouped):
    times = np.r_[0, 9, times]
    groups = np.arange(len(times)) % 7 if grouped else None
    for train, test in forward_splits(3, times, groups, np.random.default_rng(0)):
        assert not (times[train, np.newaxis] >= times[test]).any()
        assert not np.isnan(times[test]).any()
        assert not grouped or not set(groups[train]) & set(groups[test])


@cut_short
@pytest.mark.parametrize("model", [forecaster(), ensemble(time_feature="time")])
def test_rows_of_one_time_share_a_fold_and_a_part(model):
    times = np.random.default_rng(0).integers(97, size=500)
    with patch.object(fit, "CrossValidation", wraps=fit.CrossValidation) as spy:
        model.fit(pd.DataFrame({"time": times, "x": noise(500)}), times % 2)
    table, folds = spy.call_args.args
    for fold in folds:
        assert not set(times[fold.train]) & set(times[fold.test])
    assert pd.Series(table.parts).groupby(times).nunique().max() == 1


def test_the_classifier_is_judged_on_later_rows_and_continues_no_trend():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(20, size=3000) * 1.0, "x": noise(3000, seed=1)})
    y = 0.25 * (X.year - 15) + X.x + rng.logistic(size=3000) > 0
    X.loc[::30, "year"] = np.nan
    model = ensemble(cv=3, time_feature="year", store_cv_predictions=True).fit(X, y)
    assert np.isnan(model.cv_predictions_[~(X.year > 8)]).all()
    rows = pd.DataFrame({"year": [19, 25, np.nan], "x": -1})
    last, later, unknown = model.predict_proba(rows)[:, 1]
    assert 0 < unknown < last == later
    assert last == pytest.approx(0.5, abs=0.15)


def test_the_classifier_learns_what_only_the_newest_rows_show():
    X = dates(600).assign(x=noise(600))
    y = np.where((X.index > 450) & (X.x > 0.7), "c", np.where(X.x > 0, "a", "b"))
    model = ensemble(cv=5, time_feature="time").fit(X[:530], y[:530])
    assert np.mean(model.predict(X[530:])[y[530:] == "c"] == "c") > 0.7


def test_a_range_is_on_the_scale_of_its_own_series():
    X, mean = shops(60)
    spread = np.tile([0.01, 0.05], len(X) // 2)
    y, past = mean * (1 + spread * noise(len(X))), X.time < "2024"
    model = forecaster(quantiles=NINETY).fit(X[past], y[past])
    low, high = model.predict_quantiles(X[~past]).T
    assert 0.85 < np.mean((low < y[~past]) & (y[~past] < high)) < 0.99
    widths = (high - low) / (3.29 * spread * mean)[~past]
    assert 0.85 < np.median(widths[::2]) < 2.2
    assert 0.85 < np.median(widths[1::2]) < 1.7
    assert_array_equal(model.predict(X), forecaster().fit(X[past], y[past]).predict(X))


@cut_short
def test_a_range_widens_with_the_horizon():
    y = 100 + noise(100, 40).cumsum(axis=0).ravel()
    X = pd.DataFrame({"time": np.arange(4000) // 40, "shop": np.arange(4000) % 40})
    found = forecaster(quantiles=NINETY).fit(X[:3200], y[:3200]).predict_quantiles(X[3200:])
    assert 0.85 < np.mean((found[:, 0] < y[3200:]) & (y[3200:] < found[:, 1])) < 0.99
    widths = np.ptp(found, axis=1).reshape(20, 40).mean(axis=1)
    assert (np.diff(widths) > 0).all()
    assert widths[-1] > 2.5 * widths[0]


def test_the_range_of_a_busy_day_is_wider_and_skewed_as_its_noise_is():
    X = dates(700)
    mean = np.where(X.time.dt.day_of_week > 4, 100, 10)
    y = mean * np.random.default_rng(0).gamma(3, 1 / 3, 700)
    model = forecaster(quantiles=[0.95, 0.05]).fit(X, y)
    week = dates(707)[700:]
    (high, low), middle = model.predict_quantiles(week).T, model.predict(week)
    is_weekend = week.time.dt.day_of_week > 4
    assert (high - low)[is_weekend].min() > 4 * (high - low)[~is_weekend].max()
    assert (high - middle > 1.2 * (middle - low)).all()
