"""Series that start, pause or stop, and odd values."""

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short
from numpy.testing import assert_allclose
from series import dates, forecaster, noise

pytestmark = cut_short  # a flat series is no better than a constant

T = np.arange(230)
Y = 100 + 3 * noise(230)


def forecast(y, X=None, n_past=200):
    X = dates(len(y)) if X is None else X
    return forecaster().fit(X[:n_past], y[:n_past]).predict(X[n_past:])


@pytest.mark.parametrize(
    ("freq", "first", "stop"),
    [("D", 0, 197), ("D", 0, 170), ("D", 100, 190), ("W", 0, 180)],
)
def test_zeros_before_a_start_or_a_restart_are_not_the_level(freq, first, stop):
    y = Y * ~np.isin(T, range(first, stop))
    X = dates(230, freq).assign(weather=noise(230, seed=1))
    assert_allclose(forecast(y, X), 100, atol=8)


@pytest.mark.parametrize("stop", [197, 185, 50])
def test_a_series_that_has_stopped_stays_at_zero_and_the_others_go_on(stop):
    X = dates(230).loc[T.repeat(2)].assign(shop=["a", "b"] * 230)
    y = np.column_stack([Y * (stop > T), Y[::-1]]).ravel()
    assert_allclose(forecast(y, X, 400), [0, 100] * 30, rtol=0.03, atol=1e-9)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("first", [0, 120])
def test_a_series_that_comes_back_does_not_swamp_the_deviance(loss, first):
    X = dates(230).loc[T.repeat(6)].assign(shop=list("abcdef") * 230)
    means = np.outer(np.ones(230), [5, 1, 10, 30, 100, 300])
    means[first:220, 0] = 0
    y = np.random.default_rng(0).poisson(means).ravel()
    model = forecaster(loss=loss, store_cv_predictions=True).fit(X, y)
    assert model.cv_loss_ < 0.5 * model.baseline_loss_
    if first:
        assert 0.005 < model.cv_predictions_[-6] < 0.02
    else:  # it had not begun
        assert np.isnan(model.cv_predictions_[-6])


def test_a_pause_is_fitted_as_zero_and_does_not_widen_the_range():
    model = forecaster(quantiles=[0.05, 0.95]).fit(dates(200), (Y * (T >= 150))[:200])
    assert model.predict(dates(140)).max() < 1e-9
    assert_allclose(model.predict_quantiles(dates(201)[-1:]), [[95, 105]], atol=4)


def test_the_zeros_from_which_a_count_fades_in_are_its_level():
    y = np.random.default_rng(0).poisson(500 / (1 + np.exp((250 - np.arange(545)) / 15)))
    model = forecaster(loss="poisson").fit(dates(365), y[:365])
    assert model.predict(dates(545)[365:]).mean() == pytest.approx(500, rel=0.08)


def test_zeros_that_come_every_winter_are_a_season():
    X = dates(140, "W")
    is_open = X.time.dt.month.between(3, 10).to_numpy()
    assert np.median(abs(forecast(Y[:140] * is_open, X, 104) - 100 * is_open[104:])) < 8


@pytest.mark.parametrize(("days", "times"), [(range(100, 120), 0), ([30, 90, 150], 3)])
def test_events_that_a_column_marks_are_learned(days, times):
    is_event = np.isin(T, [*days, 210])
    factors = np.where(is_event, times, 1)
    predicted = forecast(Y * factors, dates(230).assign(event=is_event))
    # Three events are few, so their effect is shrunk.
    assert_allclose(predicted, 100 * factors[200:], atol=5, rtol=0.4)


def test_a_sale_on_a_closed_day_is_not_the_level():
    X = dates(230)
    is_open = (X.time.dt.day_of_week < 5).to_numpy()
    y = np.where(np.isin(T, [197, 198]), 30, Y * is_open)
    assert not is_open[197:199].any()
    models = [forecaster(random_state=seed).fit(X[:200], y[:200]) for seed in range(6)]
    mean = np.mean([model.predict(X[200:]) for model in models], axis=0)
    assert_allclose(mean[is_open[200:]], 100, atol=4)


@pytest.mark.parametrize(
    ("days", "value"), [([199], 0), ([50, 199], 1000), ([180], 1e4), ([50, 180], -1e4)]
)
def test_odd_values_change_neither_the_level_nor_the_season(days, value):
    season = 1 + 0.5 * (T % 7 == 3)
    y = np.where(np.isin(T, days), value, Y * season)
    assert_allclose(forecast(y), 100 * season[200:], rtol=0.04)


def test_frequent_spikes_belong_in_the_mean():
    y = 100 + 3 * noise(1000) + 1000 * (np.random.default_rng(0).random(1000) < 0.035)
    X = pd.DataFrame({"time": np.arange(1000)})
    assert forecast(y, X, 950).mean() == pytest.approx(y.mean(), rel=0.12)


def test_a_late_start_of_the_only_series_does_not_swamp_the_deviance():
    y = np.random.default_rng(0).poisson(20, 230) * (T >= 130)
    model = forecaster(loss="poisson").fit(dates(230), y)
    assert model.cv_loss_ == pytest.approx(1, abs=0.5)  # that of Poisson noise
    forecaster(loss="poisson").fit(dates(230), y * (T >= 220))  # with no fold to spare
