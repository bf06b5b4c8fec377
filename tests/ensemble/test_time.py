"""Dates, and tables whose new rows come later."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cut_short
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import ensemble, regressor

from sklearn_bp._encoder.aspects import CALENDAR
from sklearn_bp._ensemble.targets import Targets
from sklearn_bp._ensemble.trend import damping
from sklearn_bp._inputs.splits import forward_splits
from sklearn_bp._network.heads import Linear


def days(n, start="2019-01-01"):
    return pd.DataFrame({"day": pd.date_range(start, periods=n)})


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@given(st.datetimes(datetime.datetime(1500, 1, 1), datetime.datetime(2500, 1, 1)))
def test_the_calendar_is_pythons(when):
    seconds = np.array([(when - datetime.datetime(1970, 1, 1)).total_seconds() // 1])
    when = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds[0])
    assert CALENDAR["month"](seconds) == when.month - 1
    assert CALENDAR["day"](seconds) == when.day - 1
    assert CALENDAR["weekday"](seconds) == (when.weekday() - 3) % 7
    assert CALENDAR["hour"](seconds) // 1 == when.hour


def test_holidays_are_learned_with_no_list():
    X = days(7 * 365)
    day = X.day.dt
    fixed = (day.month == 12) & (day.day == 25)
    moving = (day.month == 11) & (day.day_of_week == 3) & day.day.between(22, 28)
    y = 100 - 10 * (day.day_of_week > 4) - 40 * (fixed | moving) + noise(len(X))
    errors = (regressor().fit(X[:-365], y[:-365]).predict(X) - y)[-365:]
    assert abs(errors[fixed | moving]).max() < 15
    assert errors.std() < 2


def test_a_season_that_training_never_saw_does_no_harm():
    X = days(330)
    y = np.minimum(np.arange(330), 100) / 10 + (X.day.dt.day_of_week > 4) + noise(330) / 10
    predicted = regressor().fit(X[:200], y[:200]).predict(X[200:])
    assert abs(predicted - y[200:]).max() < 1


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", " %Y-%m-%dT%H:%MZ", "%G-W%V-%u"]
)
def test_iso_text_is_read_as_dates(form):
    X = days(120).mask(np.arange(120)[:, None] % 20 == 0)
    text, y = X.assign(day=X.day.dt.strftime(form)), np.arange(120) > 50
    expected, model = ensemble().fit(X, y).predict_proba(X), ensemble().fit(text, y)
    for rows in (X, text, pl.from_pandas(text), text.fillna("NA")):
        assert_array_equal(model.predict_proba(rows), expected)
    assert not model.is_categorical_[0]
    with pytest.raises(ValueError, match="'day' must hold dates, but '01/02/2019'"):
        model.predict(pd.DataFrame({"day": ["01/02/2019"]}))


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_each_store_keeps_its_direction_and_none_goes_below_zero(loss):
    X = pd.concat([days(400).assign(store=name) for name in ("up", "down")])
    t = np.tile(np.arange(400), 2)
    y = np.where(X.store == "up", 100 + t / 2, 300 - t / 2) + 3 * noise(800)
    order = np.random.default_rng(0).permutation(np.flatnonzero(t < 340))
    model = regressor(cv=3, loss=loss, time_feature="day").fit(X.iloc[order], y[order])
    assert_allclose(model.predict(X[t == 399]), [299.5, 100.5], atol=16)
    far = model.predict(X[t == 0].assign(day=pd.Timestamp("2100-01-01")))
    assert far[0] > 1000
    assert 0 <= far[1] < 1


def test_a_series_with_no_trend_gets_none():
    X = days(900)
    y = 50 + 10 * (X.day.dt.day_of_week > 4) + noise(900)
    predicted = regressor(time_feature=0).fit(X[:500], y[:500]).predict(X[500:])
    assert abs(np.mean(predicted - y[500:])) < 0.5


def test_the_trend_goes_on_under_shuffled_folds_too():
    X, y = pd.DataFrame({"step": np.arange(900) // 10}), np.arange(900) / 10 + noise(900)
    model = regressor(cv=KFold(2, shuffle=True, random_state=0), time_feature="step")
    assert 78 < model.fit(X[:600], y[:600]).predict(X[-1:])[0] < 90


def test_one_odd_period_does_not_set_the_trend():
    y = np.repeat([0.5, 0.5, -40], 10)[:, np.newaxis]
    targets, now = Targets.of(y, None, 1, Linear(), 0, 1, None), np.zeros((1, 30))
    assert damping(targets, now, now - 1, np.ones(30), np.array([0, 10, 20])) == 0.5


@cut_short
def test_the_loss_is_that_of_later_rows_unless_a_splitter_is_given():
    X, y = pd.DataFrame({"step": np.arange(600)}), noise(600).cumsum()
    forward = regressor(cv=5, time_feature="step", store_cv_predictions=True).fit(X, y)
    shuffled = regressor(cv=KFold(2, shuffle=True, random_state=0), time_feature="step")
    assert forward.cv_loss_ > 4 * shuffled.fit(X, y).cv_loss_
    assert np.isnan(forward.cv_predictions_[:300]).all()
    error = mean_squared_error(y[300:], forward.cv_predictions_[300:])
    assert forward.cv_loss_ == pytest.approx(error)


def test_the_classifier_with_shared_and_missing_times():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(20, size=3000) * 1.0, "x": noise(3000, 1)})
    y = 0.25 * (X.year - 15) + X.x + rng.logistic(size=3000) > 0
    X.loc[::30, "year"] = np.nan
    model = ensemble(cv=3, time_feature="year").fit(X, y)
    rows = pd.DataFrame({"year": [19, 25, np.nan], "x": -1})
    last, later, unknown = model.predict_proba(rows)[:, 1]
    assert later > last + 0.1
    assert 0 < unknown < last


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


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["soon", "late"] * 20, {}, "'when' must hold dates, but 'soon'"),
        ([3] * 40, {}, "two different times"),
        (range(40), {"categorical_features": ["when"]}, "'when' can be named in only one"),
        (range(40), {"time_feature": "then"}, "time_feature holds 'then'"),
    ],
)
def test_a_bad_time_feature(values, options, message):
    with pytest.raises(ValueError, match=message):
        regressor(**{"time_feature": "when"} | options).fit(
            pd.DataFrame({"when": values}), noise(40)
        )


def growing():
    return days(800), np.arange(800) / 10 + noise(800)


@pytest.mark.parametrize("stray", ["1970-01-01", "2042-01-06"])
def test_a_stray_time_is_named_and_does_no_harm(stray):
    X, y = growing()
    X.loc[5, "day"] = pd.Timestamp(stray)
    with pytest.warns(UserWarning, match="times in column 'day' lie far from"):
        model = regressor(time_feature="day").fit(X[:700], y[:700])
    assert model.cv_loss_ < 8
    assert mean_squared_error(y[700:], model.predict(X[700:])) < 4


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%Y%m"])
def test_a_date_that_is_spelt_as_a_number_is_named(spelling):
    X, y = growing()
    stamps = X.day.dt.strftime(spelling).astype(int).to_frame()
    with pytest.warns(UserWarning, match="column 'day' look like YYYYMMDD"):
        regressor(time_feature="day").fit(stamps, y)


def test_a_fold_of_less_than_a_year_takes_no_season_for_the_trend():
    X, y = growing()
    model = regressor(cv=TimeSeriesSplit(3), time_feature="day").fit(X[:700], y[:700])
    assert model.cv_loss_ < 12
    assert mean_squared_error(y[700:], model.predict(X[700:])) < 4


def test_codes_of_the_shape_of_a_month_stay_levels():
    X = pd.DataFrame({"part": ["1001-01", "4520-03", "7300-11"] * 20})
    assert regressor().fit(X, np.arange(60) % 3).is_categorical_[0]
