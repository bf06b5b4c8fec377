"""A fitted forecast: its explanations, files and ONNX graph."""

import itertools
import math
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from series import dates, forecaster, noise

from sklearn_bp import load_model, save_model
from sklearn_bp.onnx import to_onnx

X = pd.MultiIndex.from_product(
    [dates(150).time, ["a", "b", "c"], [1, 2]], names=["time", "shop", "item"]
).to_frame(index=False)[1:]
X = X[(X.shop != "c") | (X.item == 1)].assign(price=lambda X: noise(len(X)))
SIZE = X.shop.map({"a": 1, "b": 3, "c": 9}) * X.item
DAY = (X.time - X.time.min()).dt.days
WEEKEND = (X.time.dt.day_of_week > 4) * (X.shop == "a")
Y = (
    SIZE * (50 + DAY) * np.exp(WEEKEND / 3 - X.price / 4 + noise(len(X), seed=1) / 20)
).to_numpy()
NEW = pd.DataFrame(
    {
        "time": pd.to_datetime(
            ["2020-06-01", "2021-02-03", "2021-06-05", "2024-01-01", None] * 3
        ),
        "shop": ["a", "c", "new"] * 5,
        "item": [1, 2] * 7 + [7],
        "price": noise(15),
    }
)
pytestmark = pytest.mark.filterwarnings("ignore:Column '(shop|item)' has levels")


@pytest.fixture(
    scope="module", params=["relative", "additive", "two outputs", "one series"]
)
def model(request):
    quantiles = [0.9, 0.1]
    options, y = {
        "relative": ({"loss": "poisson", "quantiles": quantiles}, Y),
        "additive": ({"quantiles": quantiles}, Y - 300),
        "two outputs": ({}, np.column_stack([Y, -Y])),
        "one series": ({"series_features": None, "quantiles": quantiles}, Y),
    }[request.param]
    return forecaster(**options).fit(X, y)


def test_explanations_against_many_rows_are_the_mean_of_those_against_few(model):
    rows, background = X[400:406], X.sample(400, replace=True, random_state=0)
    result = model.explain(rows, background)
    assert_allclose(result.base_values + result.values.sum(axis=1), model.predict(rows))
    parts = [model.explain(rows, background[k::4]).values for k in range(4)]
    error = result.values - np.mean(parts, axis=0)
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(result.values)


@pytest.mark.parametrize("days_later", [0, 200, 2000])
def test_explanations_add_up_and_are_near_those_of_all_the_orders(model, days_later):
    rows = X[400:406].assign(time=lambda X: X.time + pd.Timedelta(days=days_later))
    background = X.sample(12, random_state=0)
    result = model.explain(rows, background)
    assert_allclose(result.base_values + result.values.sum(axis=1), model.predict(rows))

    def worth(columns):
        mixed = pd.concat([background] * 6, ignore_index=True)
        for name in columns:
            mixed[name] = rows[name].repeat(12).to_numpy()
        return model.predict(mixed).reshape(6, 12, -1).mean(axis=1)

    subsets = (itertools.combinations(X.columns, size) for size in range(5))
    worths = {frozenset(columns): worth(columns) for columns in itertools.chain(*subsets)}
    exact = np.zeros((6, 4, len(worths[frozenset()][0])))
    for order in itertools.permutations(range(4)):
        for step, column in enumerate(order):
            before = frozenset(X.columns[list(order[:step])])
            gain = worths[before | {X.columns[column]}] - worths[before]
            exact[:, column] += gain / math.factorial(4)
    error = result.values.reshape(exact.shape) - exact
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)


def test_a_row_alone_and_in_polars_is_predicted_as_in_the_batch(model):
    expected = model.predict(NEW)
    assert_allclose(model.predict(pl.from_pandas(NEW)), expected)
    for row in range(5):
        assert_allclose(
            model.predict(NEW[row : row + 1]), expected[row : row + 1], rtol=1e-6
        )
    assert model.drift(X)["psi"].max() == 0


def test_it_is_stored_whole(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    for loaded in (load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert loaded.series_features_ == model.series_features_
        assert_array_equal(loaded.predict(NEW), model.predict(NEW))
        if model.quantiles:
            assert_array_equal(loaded.predict_quantiles(NEW), model.predict_quantiles(NEW))
    assert b"sklearn_bp." not in pickle.dumps(model)


def test_a_damaged_forecast_is_refused(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = dict(file)
    for name in (name for name in arrays if "_forecast" in name):
        np.savez(tmp_path / "bad.npz", **arrays | {name: arrays[name][1:]})
        with pytest.raises(ValueError, match="inconsistent: _forecast"):
            load_model(tmp_path / "bad.npz")


def test_onnx_agrees_for_any_time_and_for_new_series(model):
    session = onnxruntime.InferenceSession(to_onnx(model, X).SerializeToString())
    fed = NEW.assign(time=(NEW.time - pd.Timestamp(0)).dt.total_seconds())
    prediction, *quantiles = session.run(
        None, {name: fed[[name]].to_numpy() for name in fed}
    )
    assert_allclose(prediction, model.predict(NEW).reshape(15, -1), rtol=1e-4)
    if model.quantiles:
        assert_allclose(quantiles[0], model.predict_quantiles(NEW), rtol=1e-4, atol=1e-2)
