"""One series: its level, steps, slope and season."""

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from series import dates, forecaster, noise, relative_error

pytestmark = cut_short  # a flat series is no better than a constant


def forecast(y, n_past, freq="D", X=None, **options):
    X = dates(len(y), freq) if X is None else X
    return forecaster(**options).fit(X[:n_past], y[:n_past]).predict(X[n_past:])


@pytest.mark.parametrize(
    ("freq", "n_past", "since"),
    [("D", 365, 60), ("D", 365, 5), ("D", 1095, 60), ("MS", 48, 3), ("W", 60, 2)],
)
@pytest.mark.parametrize(("before", "after"), [(200, 100), (-50, 100)])
def test_it_starts_from_the_level_after_a_step(freq, n_past, since, before, after):
    t = np.arange(n_past + n_past // 5)
    y = np.where(t < n_past - since, before, after) + 3 * noise(len(t))
    assert_allclose(forecast(y, n_past, freq), after, atol=9)


def test_one_wild_last_value_is_no_step():
    y = 100 + 3 * noise(230)
    y[199] = 400
    assert_allclose(forecast(y, 200), 100, atol=3)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
@pytest.mark.parametrize("slope", [0.2, -0.1])
def test_a_line_goes_on(loss, slope):
    line = 200 + slope * np.arange(700)
    assert_allclose(forecast(line + 3 * noise(700), 600, loss=loss), line[600:], atol=4)


@pytest.mark.parametrize("slope", [1, -1])
def test_the_slope_dies_away_and_never_leads_below_zero(slope):
    model = forecaster().fit(dates(200), 250 + slope * np.arange(200) + noise(200))
    far = model.predict(pd.DataFrame({"time": pd.to_datetime(["2050", "2200"])}))
    assert far[0] == pytest.approx(far[1], rel=1e-12)
    assert 0 < far[0] < 450 + 2.1 * 200


def test_a_count_that_has_levelled_off_stays_there():
    y = np.random.default_rng(0).poisson(500 / (1 + np.exp((250 - np.arange(545)) / 15)))
    assert relative_error(forecast(y, 365, loss="poisson"), 500) < 0.15


def test_one_year_of_a_season_is_not_continued_as_a_trend():
    y = 100 + 30 * np.cos(2 * np.pi * np.arange(730) / 365.25) + 5 * noise(730)
    assert forecast(y, 365).max() < 150


def test_two_years_tell_a_season_from_a_trend():
    t = np.arange(1095)
    mean = 100 + t / 20 + 30 * np.cos(2 * np.pi * t / 365.25)
    assert relative_error(forecast(mean + 5 * noise(1095), 730), mean[730:]) < 0.04


@pytest.mark.parametrize("column", ["year", "month", "number", "shipped"])
def test_a_column_that_repeats_the_time_does_not_hide_the_trend(column):
    X, line = dates(600), 100 + 0.2 * np.arange(600)
    time = X.time
    repeats = {"year": time.dt.year, "month": time.dt.month, "number": X.index}
    X[column] = repeats.get(column, time + pd.Timedelta(days=2))
    assert abs(forecast(line + 3 * noise(600), 500, X=X) - line[500:]).mean() < 3


def test_a_column_that_drifts_is_not_mistaken_for_the_level():
    # Ever better machines at the same mean price: the price of any one of them falls.
    month = np.arange(3000) // 100
    X = pd.DataFrame({"time": month, "speed": month / 10 + noise(3000, seed=1)})
    mean = 1000 + 200 * (X.speed - month / 10).to_numpy()
    y = mean + 20 * noise(3000)
    forecasts = [forecast(y, 2500, X=X, random_state=seed) for seed in range(4)]
    assert abs(np.mean(forecasts, axis=0) - mean[2500:]).mean() < 30


@pytest.mark.parametrize("offset", [0, -800])
@pytest.mark.parametrize("kind", [float, "category"])
@pytest.mark.parametrize("prices", [[10, 15] * 2, [10, 12, 8, 11, 15, 8, 10, 12, 8, 15]])
def test_a_column_that_changes_slowly_keeps_its_effect(prices, kind, offset):
    price = np.r_[np.repeat(prices, 200 // len(prices)), [min(prices), 15] * 7]
    mean = 1e5 / price**2 + 100 * (np.arange(214) % 7 == 0) * (offset < 0) + offset
    X = dates(214).assign(price=price).astype({"price": kind})
    assert abs(forecast(mean + 20 * noise(214), 200, X=X) - mean[200:]).mean() < 60


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
def test_predict_is_the_mean_of_a_skewed_y(loss):
    X, y = dates(700).loc[np.arange(700).repeat(4)], np.exp(noise(2800))
    model = forecaster(loss=loss).fit(X[:2400], y[:2400])
    assert model.predict(X[2400:]).mean() == pytest.approx(np.exp(0.5), rel=0.12)
    tolerance = 0.03 if loss == "squared_error" else 1e-4
    assert model.predict(X[:2400]).sum() == pytest.approx(y[:2400].sum(), rel=tolerance)


def test_rows_inside_the_training_period_get_a_fitted_value_but_not_their_own():
    mean = 100 + 30 * np.sin(np.arange(300) / 20) + 80 * (np.arange(300) > 150)
    y = mean + 3 * noise(300)
    fitted = forecaster().fit(dates(300), y).predict(dates(300))
    assert np.median(abs(fitted - mean)) < 1.5
    share_of_own_noise = np.median((fitted - mean) / (y - mean))
    assert share_of_own_noise < 0.5


def test_a_row_without_a_time_is_predicted_for_the_last():
    X, y = dates(200), np.arange(200.0) + noise(200)
    X.loc[::20, "time"] = pd.NaT
    assert forecaster().fit(X, y).predict(X[:1]) == pytest.approx(199, abs=4)


def test_rows_after_a_pause_are_the_present_level():
    X = pd.DataFrame(
        {"time": pd.Timestamp("2021") + pd.to_timedelta(np.r_[:350, 850:880], "D")}
    )
    y = np.where(X.index < 350, 100, 200) + 3 * noise(380)
    assert_allclose(forecast(y, 360, X=X), 200, atol=6)


@pytest.mark.parametrize("strays", [["1970-01-01"] * 3, ["2042-01-06"], ["2099-12-31"] * 3])
def test_stray_times_are_named_and_do_no_harm(strays):
    X, line = dates(500), np.arange(500) / 10
    X.loc[5 : 4 + len(strays), "time"] = pd.to_datetime(strays)
    with pytest.warns(UserWarning, match="times in column 'time' lie far from"):
        assert_allclose(forecast(line + noise(500), 450, X=X), line[450:], atol=2)


@pytest.mark.parametrize(("spelling", "freq"), [("%Y%m%d", "D"), ("%Y%m", "MS")])
def test_dates_that_are_spelt_as_numbers_are_dates(spelling, freq):
    X, y = dates(400, freq), np.arange(400) / 10 + noise(400)
    stamps = X.time.dt.strftime(spelling).astype(int).to_frame()
    assert_allclose(forecast(y, 330, X=stamps), forecast(y, 330, X=X))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_y_does_not_matter(unit):
    y = 100 + np.arange(150) + 10 * (np.arange(150) % 7 == 0) + noise(150)
    assert_allclose(forecast(unit * y, 120) / unit, forecast(y, 120), rtol=1e-3)


def test_rows_of_weight_zero_have_no_say_and_heavy_rows_more():
    X, is_high = dates(100).loc[np.arange(100).repeat(3)], np.arange(300) % 3
    y = 100 + 50.0 * is_high + noise(300)
    model = forecaster().fit(X, y, np.array([3, 1, 0])[is_high])
    assert model.predict(dates(110)[-1:]) == pytest.approx(112.5, abs=1)


def test_each_output_has_its_own_level():
    t = np.arange(240)
    means = np.column_stack([1e6 + 1e3 * t, 50 - t, np.full(240, 7)])
    y = means + [1e3, 1, 0] * noise(240, 3)
    assert_allclose(forecast(y, 200), means[200:], rtol=0.03)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 30), st.sampled_from("abc"), st.sampled_from([0, 0, 1, 2.5, 1e6])
        ),
        min_size=4,
        max_size=60,
    ),
    st.sampled_from([0, -3]),
)
@pytest.mark.filterwarnings("ignore:A few times", "ignore:.*too few for the quantiles")
def test_any_small_table_gives_finite_and_ordered_forecasts(rows, offset):
    table = pd.DataFrame(
        [(0, "a", 1), (15, "a", 1), (31, "a", 2), *rows], columns=list("tsy")
    )
    model = forecaster(time_feature="t", series_features=["s"], quantiles=[0.3, 0.7], cv=2)
    model.fit(table[["t", "s"]], table.y + offset)
    new = pd.DataFrame({"t": [-5, 10, 40, 1e9], "s": list("abcd")})
    low, high = model.predict_quantiles(new).T
    assert (abs(model.predict(new)) < 1e9).all()
    assert (low <= high).all()
    assert offset or low.min() >= 0
