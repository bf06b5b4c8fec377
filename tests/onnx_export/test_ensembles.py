"""Exported ensembles, run in ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import customers, ensemble, regressor

from sklearn_bp.onnx import to_onnx
from sklearn_bp.onnx._graph import Graph


def table(n, seed):
    X, score = customers(n, seed)
    rng = np.random.default_rng(seed)
    town, code = rng.integers(90 + 20 * seed, size=n), rng.integers(5 + seed, size=n)
    X = X.assign(
        **{"the $ town": [f"ø{t}" for t in town], "code": 2**60 + code, "label": 1}
    )
    return X.assign(
        grade=np.where(code == 0, np.nan, code / 2)
    ), score + town % 3 + code % 2


def serve(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    assert names == [name + "_" * (name == "label") for name in X]
    return session.run(None, {n: X[[c]].to_numpy() for n, c in zip(names, X, strict=True)})


@pytest.mark.parametrize("borders", [[2], [0, 3]])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_gaps_and_new_levels(borders, library):
    (X, score), (new, _) = table(600, 0), table(300, 1)
    labels = np.array(["low", "mid", "höch"])[np.digitize(score, borders)]
    model = ensemble(categorical_features=["code", "grade"]).fit(X, labels)
    new.loc[:20, "noise"] = [np.nan, np.inf, -1e9] * 7
    served = serve(to_onnx(model, library(X[:1])), new)
    assert_array_equal(served[0], model.predict(new))
    assert_allclose(served[1], model.predict_proba(new), atol=1e-5)


def test_an_array_gives_an_input_per_column(iris):
    model = ensemble().fit(*iris)
    frame = pd.DataFrame(iris[0]).add_prefix("x")
    _, served = serve(to_onnx(model, iris[0]), frame)
    assert_allclose(served, model.predict_proba(iris[0]), atol=1e-5)


def test_a_column_that_onnx_cannot_carry_is_named():
    X, score = customers()
    X = X.assign(extra=["so good", "so bad"] * 200)
    with pytest.raises(ValueError, match="cannot carry.* column 'extra'"):
        to_onnx(ensemble(text_features=["extra"]).fit(X, score > 0), X)


@pytest.mark.parametrize(
    "model",
    [
        ensemble(),
        regressor(quantiles=[0.9, 0.1]),
        regressor(loss="poisson", quantiles=[0.5]),
    ],
    ids=["classes", "quantities", "counts"],
)
def test_dates_the_level_and_quantiles(model):
    when = pd.Series(pd.date_range("1968", periods=900, freq="31h")).mask(
        lambda t: t.index == 5
    )
    X = pd.DataFrame({"when": when, "wait": pd.to_timedelta(np.arange(900) % 5, "m")})
    y = (
        np.arange(900) / 90
        + np.random.default_rng(0).gamma(2, size=900)
        + (when.dt.day_of_week > 4)
    )
    is_classifier = hasattr(model, "predict_proba")
    model.set_params(time_feature="when").fit(
        X[:700], (y > 8 if is_classifier else y)[:700]
    )
    seconds = X.assign(when=when - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
    first, second = serve(to_onnx(model, X[:3]), seconds)
    assert_allclose(first.ravel(), model.predict(X), rtol=1e-4)
    expected = model.predict_proba(X) if is_classifier else model.predict_quantiles(X)
    assert_allclose(second, expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Column 'it'")
@pytest.mark.parametrize(
    ("levels", "others"),
    [
        (np.array(["a", "b", None]), np.array(["None", "nan", "", "<NA>", "A"], object)),
        (np.uint64([1, 2**63 + 1, 2**64 - 1]), np.uint64([1, 2**63 + 1, 2**63, 2**64 - 1])),
        (np.array([-1, 1e30, 0.5]), np.array([-1, 1e30, 2e30, np.inf, np.nan])),
        (np.array([1.0, 2, 3]), np.array([1, 1.5, 2.0**70, np.nan])),
    ],
)
def test_odd_levels_are_served_as_they_are_predicted(levels, others):
    X, new = pd.DataFrame({"it": np.tile(levels, 20)}), pd.DataFrame({"it": others})
    model = ensemble(categorical_features=["it"]).fit(X, np.arange(60) % 3)
    assert_allclose(serve(to_onnx(model, X), new)[1], model.predict_proba(new), atol=1e-5)


def test_codes_that_mix_numbers_and_text_are_fed_as_text():
    X, y = pd.DataFrame({"code": [1, 2, "a"] * 20}), [0, 1, 2] * 20
    labels, _ = serve(to_onnx(ensemble().fit(X, y), X), X.astype(str).astype(object))
    assert labels.tolist() == y


def test_zoned_times_are_fed_in_utc_and_text_amounts_as_numbers():
    rng = np.random.default_rng(0)
    at = pd.date_range("2024-03-15", periods=600, freq="73min", tz="America/New_York")
    at = at.append(at - pd.Timedelta(days=60))
    price, town = rng.integers(900, 9000, 1200), rng.choice(["Bern", "new york"], 1200)
    X = pd.DataFrame({"at": at, "price": [f"${v:,}" for v in price], "town": town})
    y = (at.hour == 9) * 3 + price / 4000 + (town == "Bern")
    model = regressor(quantiles=[0.5, 0.9]).fit(X, np.clip(y, 1, 3))
    fed = X.assign(
        at=at.as_unit("s").asi8 * 1.0, price=price * 1.0, town=X.town.str.upper()
    )
    served = serve(to_onnx(model, X[["town", "price", "at"]]), fed)
    assert_allclose(served[0][:, 0], model.predict(X), atol=1e-4)
    assert_allclose(served[1], model.predict_quantiles(X), atol=1e-4)


def test_our_own_estimators_need_no_skl2onnx():
    program = """
import sys
sys.modules["skl2onnx"] = None
import numpy as np
from sklearn_bp import BPClassifier, BPEnsembleClassifier
from sklearn_bp.onnx import to_onnx

X = np.linspace(-1, 1, 40)[:, np.newaxis]
for model in BPClassifier(alpha=0.1), BPEnsembleClassifier(cv=2):
    print(to_onnx(model.fit(X, X[:, 0] > 0), X).graph.output[0].name)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program]).split() == [b"label"] * 2
    )


def test_whole_constants_are_int64_on_every_platform():
    graph = Graph()
    graph("Reshape", "x", np.array([-1], np.int32))
    assert graph.constants[0].data_type == onnx.TensorProto.INT64


@pytest.mark.parametrize("dtype", [np.int64, float])
@pytest.mark.parametrize(("spelling", "freq"), [("%Y%m%d", "D"), ("%Y%m", "MS")])
def test_dates_that_are_numbers_are_fed_as_those(spelling, freq, dtype):
    days = pd.date_range("1999-06-01", periods=400, freq=freq)
    X = pd.DataFrame({"when": days.strftime(spelling).astype(int).astype(dtype)})
    y = np.arange(400) / 50 + 3 * (days.day_of_week == 5) + 2 * (days.month == 3)
    model = regressor(time_feature="when")
    exported = to_onnx(model.fit(X[:350], y[:350]), X[:5]).SerializeToString()
    (served,) = onnxruntime.InferenceSession(exported).run(None, {"when": X.to_numpy()})
    assert_allclose(served[:, 0], model.predict(X), atol=1e-3)


def test_placeholders_among_such_dates_are_missing_and_other_numbers_are_refused():
    days = pd.date_range("2024-01-01", periods=200)
    X = pd.DataFrame({"when": days.strftime("%Y%m%d").astype(int)})
    X.loc[[0, 50], "when"], X.loc[9, "when"] = 0, 99991231
    with pytest.warns(UserWarning, match="missing values"):
        model = regressor().fit(X, np.arange(200.0))
    with pytest.warns(UserWarning, match="missing values"):
        exported, expected = to_onnx(model, X).SerializeToString(), model.predict(X)
    (served,) = onnxruntime.InferenceSession(exported).run(None, {"when": X.to_numpy()})
    assert_allclose(served[:, 0], expected, atol=1e-2)
    with pytest.raises(ValueError, match="dates in column 'when'.*feed seconds"):
        to_onnx(model, X.assign(when=days.strftime("%Y%m%d120000").astype(np.int64)))
