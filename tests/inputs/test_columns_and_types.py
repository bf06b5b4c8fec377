"""One network reads columns by their labels, and loses no value in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import small
from numpy.testing import assert_equal

from sklearn_bp import BPClassifierCV, BPRegressor, load_model, save_model

X = np.random.default_rng(0).normal(size=(60, 3))
y = X[:, 0] > 0
TIMES = np.arange(60).astype("m8[ns]")


@pytest.fixture(params=["classifier", "regressor", "search"])
def model(request):
    return {
        "classifier": small(),
        "regressor": BPRegressor(3, random_state=0),
        "search": BPClassifierCV(3, alphas=[1], cv=2, random_state=0),
    }[request.param]


@pytest.mark.parametrize(
    "labels",
    [
        [7, 8, 9],
        [2, 0, 1],
        [0.5, 1.5, 2.5],
        pd.date_range("2020", periods=3),
        pd.MultiIndex.from_product([["a"], [1, 2, 3]]),
    ],
)
def test_labels_that_are_not_strings_keep_their_order(model, labels, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    save_model(model.fit(frame, y), tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    for fitted in (model, loaded, getattr(model, "best_estimator_", model)):
        assert_equal(fitted.predict(frame), model.predict(X))
        with pytest.raises(ValueError, match="out of order. In fit they were"):
            fitted.predict(frame.iloc[:, ::-1])
    assert not hasattr(model.fit(X, y), "_column_labels")


def test_positions_in_another_order_are_named(model):
    frame = pd.DataFrame(X)
    with pytest.warns(UserWarning, match="columns 2, 1, 0, which are out of order"):
        model.fit(frame, y).predict(frame[[2, 1, 0]])


def test_a_record_batch_has_names(model):
    batch = pa.record_batch(list(X.T), names=["a", "b", "c"])
    assert model.fit(batch, y).feature_names_in_.tolist() == ["a", "b", "c"]
    assert_equal(model.predict(batch), model.predict(pa.table(batch)))
    with pytest.raises(ValueError, match="same order"):
        model.predict(batch.select([2, 1, 0]))


def test_names_set_to_none(model):  # as shap's KernelExplainer does
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    expected = model.fit(frame, y).predict(frame)
    model.feature_names_in_ = None
    assert_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    "rows",
    [
        [[time, 1.0] for time in TIMES],
        np.array([[np.datetime64(k, "ns"), 1.0] for k in range(60)], object),
        pd.DataFrame({0: pd.Series(list(TIMES), dtype=object)}),
        pa.record_batch([TIMES], names=["0"]),
    ],
)
def test_times_are_not_taken_for_numbers(rows):
    with pytest.raises(TypeError, match="dates or durations in column '?0"):
        small().fit(rows, y)


def test_a_list_of_masked_rows():
    with pytest.raises(ValueError, match="missing values.* in column 1"):
        small().fit(list(np.ma.masked_equal(X, X[5, 1])), y)


def test_whole_numbers_of_128_bits():
    whole = (10 * X[:, :1]).astype(int)
    frame = pl.DataFrame({"total": pl.Series(whole[:, 0], dtype=pl.Int128)})
    assert_equal(small().fit(frame, y).thetas_, small().fit(whole, y).thetas_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("hold", [np.array, list, pd.DataFrame, pl.from_records])
def test_whole_numbers_too_long_for_a_float(hold):
    rows = [[k, 2**60 + k, 2**55 * k + 2**54] for k in range(60)]
    with pytest.warns(UserWarning, match=r"in column \S*1'? differ only beyond"):
        small().fit(hold(rows, orient="row") if hold is pl.from_records else hold(rows), y)
