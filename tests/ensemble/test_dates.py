"""Columns of dates, without `time_feature`."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from tables import ensemble, regressor

from sklearn_bp._encoder.aspects import CALENDAR

later_rows = pytest.mark.filterwarnings("ignore:Most rows are later")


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


@later_rows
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
    with pytest.raises(ValueError, match="'day' holds dates such as '01/02/2019'"):
        model.predict(pd.DataFrame({"day": ["01/02/2019"]}))


def test_later_rows_are_named_if_the_dates_matter():
    X = days(300).assign(x=noise(300, 1))
    model = regressor().fit(X[:200], np.arange(200) / 20 + noise(200))
    model.predict(X[150:240])
    with pytest.warns(UserWarning, match="later than any in fit.*time_feature='day'"):
        model.predict(X[190:])
    regressor().fit(X[:200], 5 * X.x[:200] + noise(200)).predict(X[200:])


def test_codes_of_the_shape_of_a_month_stay_levels():
    X = pd.DataFrame({"part": ["1001-01", "4520-03", "7300-11"] * 20})
    assert regressor().fit(X, np.arange(60) % 3).is_categorical_[0]
