"""Many series: finding them, and what they borrow from each other."""

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short
from numpy.testing import assert_allclose
from series import dates, forecaster, noise, relative_error, shops

from sklearn_bp._forecast.detection import find_series_columns
from sklearn_bp._table.frame import Frame
from sklearn_bp._table.table import ColumnOptions, read_table

RNG = np.random.default_rng(0)
X, MEAN = shops()
Y = MEAN * (1 + 0.02 * noise(len(MEAN)))
PAST = (X.time < "2024").to_numpy()


def found(X, y=None):
    table = read_table(Frame(X), ColumnOptions(time_feature="time"))
    y = 10 + noise(len(X)) if y is None else y
    return [X.columns[k] for k in find_series_columns(table, table.times_of(True), y)]


def grid(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def test_the_columns_that_tell_the_rows_apart_are_found_among_others():
    table = grid(time=range(30), shop=list("abcde"), item=range(100, 108))
    table = table.assign(
        city=table.shop.isin(["a", "b"]).map({True: "x", False: "y"}),
        weather=RNG.choice(list("pqrstuvwxyz"), len(table)),
        visitors=RNG.integers(500, size=len(table)),
        number=table.index,
    )
    assert found(table[table.columns[::-1]]) == ["item", "shop"]
    assert found(table.sample(frac=0.3, random_state=0)) == ["shop", "item"]


@pytest.mark.parametrize(("n_shops", "share"), [(2, 0.05), (3, 0.03), (10, 0.1)])
def test_some_rows_may_be_there_twice(n_shops, share):
    table = grid(time=range(200), shop=list("abcdefghij")[:n_shops])
    table = pd.concat([table, table.sample(frac=share, random_state=0)])
    weather = np.random.default_rng(0).choice(list("xy"), len(table))
    assert found(table.assign(weather=weather)) == ["shop"]


def test_many_sales_to_a_day_are_one_series():
    n_rows = 3000
    customers = [f"c{k}" for k in RNG.integers(900, size=n_rows)]
    table = pd.DataFrame({"time": RNG.integers(300, size=n_rows), "customer": customers})
    assert found(table.assign(kind=RNG.choice(list("abc"), n_rows))) == []


def test_one_row_to_a_time_is_one_series():
    assert found(dates(200).assign(kind=RNG.choice(list("abc"), 200))) == []


def test_series_of_unlike_size_at_times_of_their_own():
    sensor = RNG.integers(4, size=800)
    time = pd.Timestamp("2021") + pd.to_timedelta(np.sort(RNG.uniform(0, 200, 800)), "D")
    table = pd.DataFrame({"time": time, "sensor": np.array(list("abcd"))[sensor]})
    mean = 19 * 100.0**sensor * (1 + np.arange(800) / 4000)
    model = forecaster().fit(table[:700], (mean * (1 + 0.02 * noise(800)))[:700])
    assert model.series_features_ == ["sensor"]
    assert_allclose(model.predict(table[700:]), mean[700:], rtol=0.03)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie", "gamma"])
def test_sizes_may_differ_by_a_million(loss):
    model = forecaster(loss=loss).fit(X[PAST], Y[PAST])
    assert model.series_features_ == ["shop"]
    assert_allclose(model.predict(X[~PAST]), MEAN[~PAST], rtol=0.06)
    assert model.feature_importances_[1] > 0.8


@pytest.mark.parametrize("kind", ["skip months", "start late", "end early"])
def test_series_may_be_incomplete(kind):
    month, shop = np.divmod(np.arange(len(X)), 30)
    is_kept = {
        "skip months": RNG.random(len(X)) > 0.3,
        "start late": month >= np.minimum(shop * 1.3, 34),
        "end early": month < 36 - shop % 12,
    }[kind]
    model = forecaster().fit(X[PAST & is_kept], Y[PAST & is_kept])
    assert relative_error(model.predict(X[~PAST]), MEAN[~PAST]) < 0.04


def test_a_short_series_borrows_the_season_and_a_new_one_the_size_too():
    model = forecaster(quantiles=[0.05, 0.95])
    is_kept = PAST & ((X.shop != "s3") | (X.time >= "2023-11"))
    model.fit(X[is_kept], Y[is_kept])
    short = ~PAST & (X.shop == "s3")
    assert_allclose(model.predict(X[short]), MEAN[short], rtol=0.1)
    new = X[short].assign(shop="new")
    assert_allclose(model.predict(new) / MEAN[short], 1000 / 1e6 ** (3 / 29), rtol=0.15)
    low, high = model.predict_quantiles(new).T
    assert (high > 10 * low).all()


@cut_short
def test_a_new_pair_of_known_levels_gets_the_size_of_both():
    table = grid(time=range(20), shop=range(5), item=range(5))
    mean = (3.0**table.shop * 5.0**table.item).to_numpy()
    is_new = (table.shop == 4) & (table.item == 3)
    model = forecaster().fit(table[~is_new], (mean * (1 + 0.01 * noise(500)))[~is_new])
    assert model.is_categorical_.tolist() == [False, True, True]
    assert_allclose(model.predict(table[is_new]), mean[is_new], rtol=0.05)


def test_each_of_many_series_keeps_its_own_season():
    table, _ = shops(120)
    mean = 100 * (1 + 0.1 * np.tile(noise(12, 120, seed=1), (4, 1))[:42].ravel())
    past = table.time < "2024"
    model = forecaster().fit(table[past], (mean + noise(len(mean)))[past])
    assert relative_error(model.predict(table[~past]), mean[~past]) < 0.025


def test_each_series_keeps_its_direction_and_a_short_one_takes_the_others():
    table = grid(time=range(120), shop=range(8))
    mean = (200 + table.time * np.where(table.shop == 0, -1, 1)).to_numpy()
    is_kept = (table.time < 100) & ((table.shop != 7) | (table.time > 96))
    model = forecaster().fit(table[is_kept], (mean + 2 * noise(960))[is_kept])
    assert_allclose(model.predict(table[-8:]), mean[-8:], atol=9)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_series_that_are_mostly_or_only_zeros(loss):
    table = grid(time=dates(230).time, shop=range(20))
    rate = np.tile(np.r_[0, np.geomspace(0.03, 1, 19)], 230)
    y = np.random.default_rng(1).poisson(rate)
    models = [forecaster(loss=loss, random_state=seed) for seed in range(3)]
    forecasts = [m.fit(table[:4000], y[:4000]).predict(table[4000:]) for m in models]
    predicted = np.mean(forecasts, axis=0)
    assert predicted.sum() == pytest.approx(rate[4000:].sum(), rel=0.1)
    assert abs(predicted - rate[4000:]).mean() < 0.06
    assert 0 < predicted[::20].max() < 1e-9


@cut_short
def test_the_series_can_be_named_or_refused():
    table = X[PAST].assign(half=X.index[PAST] % 2)
    assert forecaster(series_features=None).fit(table, Y[PAST]).series_features_ == []
    assert forecaster(series_features=[2]).fit(table, Y[PAST]).series_features_ == ["half"]
    assert forecaster(time_feature=None).fit(table, Y[PAST]).series_features_ == []


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["soon", "late"] * 20, {}, "'time' must hold dates or numbers.* 'soon'"),
        ([3] * 40, {}, "two different times"),
        ([202451, 202452, 202501, 202502] * 10, {}, "'time' look like YYYYWW"),
        (range(40), {"categorical_features": ["time"]}, "'time' can be named in only one"),
        (range(40), {"series_features": ["time"]}, "'time' can be named in only one"),
        (range(40), {"time_feature": "then"}, "time_feature holds 'then'"),
        (range(40), {"series_features": ["shop"]}, "series_features holds 'shop'"),
        (range(40), {"series_features": [0], "time_feature": None}, "needs time_feature"),
        (range(40), {"series_features": "time"}, "'series_features' parameter must be"),
    ],
)
def test_bad_options(times, options, message):
    with pytest.raises(ValueError, match=message):
        forecaster(**options).fit(pd.DataFrame({"time": times}), noise(40))
