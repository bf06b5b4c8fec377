"""The ensembles on Dask frames, with a sample so small that a few rows outgrow it."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from helpers import tasks_on, wait_until
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold
from tables import customers, ensemble, regressor

from sklearn_bp import load_model
from sklearn_bp._encoder.encoder import Encoder
from sklearn_bp._ensemble import budget
from sklearn_bp._ensemble.dask import encoding, sample
from sklearn_bp._ensemble.dask.encoding import EncodedFrame

pytestmark = pytest.mark.xdist_group("cluster")

X, SCORE = customers(4000)
NEW, NEW_SCORE = customers(4000, seed=1)


@pytest.fixture(autouse=True)
def _small_sample():
    with (
        patch.multiple(sample, _ROWS=600, _ROWS_OF_RARE=(30, 60)),
        dask.config.set(scheduler=dask.get),
    ):
        yield


def lazy(table, n_partitions=5):
    return dd.from_pandas(table.reset_index(drop=True), n_partitions, sort=False)


def of_parts(parts):
    return dd.from_map(lambda k: parts[k], range(len(parts)), meta=parts[0][:0])


def shops(n, seed):
    """Return a table of 300 shops, of which a sample has a row or two each."""
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(300, size=n), rng.normal(size=n)
    y = np.random.default_rng(9).normal(size=300)[shop] + x + rng.normal(size=n) / 2
    return pd.DataFrame({"shop": [f"shop {k}" for k in shop], "x": x}), y


def test_a_small_frame_gives_the_fit_in_memory():
    table = X[:300].assign(y=np.where(SCORE[:300] > 0, "yes", "no"), s=np.arange(300) % 3)
    frame, model = lazy(table), ensemble(class_weight="balanced")
    expected = clone(model).fit(table[X.columns], table.y, table.s)
    model.fit(frame[list(X)], frame.y.repartition(npartitions=2), frame.s)
    assert_array_equal(model.predict_proba(NEW), expected.predict_proba(NEW))
    assert model.cv_loss_ == expected.cv_loss_


# A real sample would show every shop, and give each its slot as the whole table does.
@patch("sklearn_bp._encoder.encoder._MAX_LEVELS", 64)
def test_all_the_rows_count_and_the_quantiles_narrow_with_them():
    (train, y), (new, new_y) = shops(8000, 0), shops(4000, 1)
    order = np.argsort(y)
    models = [
        regressor(quantiles=[0.1, 0.9]).fit(lazy(train.iloc[order]), y[order]),
        regressor().fit(train, y),
        regressor().fit(train[:400], y[:400]),
    ]
    on_dask, in_memory, few = (mean_squared_error(new_y, m.predict(new)) for m in models)
    assert on_dask < min(1.03 * in_memory, few / 2)
    low, high = models[0].predict_quantiles(new).T
    assert 0.76 < np.mean((low < new_y) & (new_y < high)) < 0.86


@pytest.mark.parametrize("text_features", [None, ["code"]])
@patch("sklearn_bp._table.identifiers.LEAST_SHARED", 2)  # rare words would leak the most
def test_no_row_is_trained_on_a_score_of_its_own_y(text_features):
    rng, true_join, groups = np.random.default_rng(0), encoding._join, []
    codes = [f"w{k}x" for k in rng.integers(700, size=2000)]
    table = pd.DataFrame({"code": codes, "x": rng.normal(size=2000)})

    def spy(encoder, *others):
        group = true_join(encoder, *others)
        groups.append(np.hstack([group.targets.values, group.cross_fitted, group.scores]))
        return group

    with patch.object(encoding, "_join", spy), patch.object(sample, "_ROWS", 900):
        model = regressor(text_features=text_features)
        model.fit(lazy(table), table.x.to_numpy() / 2 + rng.normal(size=2000))
    trained_on, as_new = np.split(np.corrcoef(np.vstack(groups).T)[0, 1:], 2)
    assert len(trained_on) == 1 + bool(text_features)
    assert abs(trained_on).max() < 0.08
    assert as_new.min() > 0.2


def test_a_class_and_a_level_of_one_partition_and_an_empty_one():
    y = np.where(SCORE > 0, "yes", "no").astype(object)
    table = X.assign(y=y)
    table.loc[3900:, ["plan", "y"]] = "gold", "yes"
    table.loc[:2, ["age", "y"]] = 17, "rare"
    table.loc[:799, "spend"] = np.nan
    frame = of_parts([table[:800], table[800:1600], table[:0], table[2400:]])
    model = ensemble().fit(frame[list(X)], frame.y)
    assert model.classes_.tolist() == ["no", "rare", "yes"]
    assert np.mean(model.predict(NEW.assign(plan="gold")) == "yes") > 0.9
    shares = model.predict_proba(frame[list(X)]).compute().mean(axis=0)
    assert shares[1] == pytest.approx(3 / 3200, rel=0.7)


def test_categories_that_are_unknown_and_differ():
    effects = np.array([3.0, -2, 0, 4, -4, 1])
    codes = np.random.default_rng(0).integers(2, size=(3, 600)) + np.c_[[0, 2, 4]]
    parts = [
        pd.DataFrame({"code": c, "name": c.astype("U").astype(object) + "th"})
        for c in codes
    ]
    frame = of_parts([part.astype("category") for part in parts])
    frame = frame.assign(
        code=frame.code.cat.as_unknown(), name=frame["name"].cat.as_unknown()
    )
    model = regressor().fit(frame, effects[codes.ravel()])
    assert model.is_categorical_.all()
    assert_allclose(model.predict(frame).compute(), effects[codes.ravel()], atol=0.1)


def test_weights_count_in_the_refit():
    y, s = SCORE > 0, np.ones(4000)
    y[::2], s[::2] = ~y[::2], 0
    with patch.object(sample, "_ROWS", 1600):
        model = ensemble(class_weight={True: 5}).fit(lazy(X), y, da.from_array(s, 999))
    expected = clone(model).fit(X, y, s)
    losses = [
        log_loss(NEW_SCORE > 0, m.predict_proba(NEW), sample_weight=1 + 4 * (NEW_SCORE > 0))
        for m in (model, expected)
    ]
    assert losses[0] < 1.06 * losses[1]


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_predictions_under_a_log_link_add_up_to_y(loss):
    (table, z), rng = shops(4000, 0), np.random.default_rng(0)
    y = rng.poisson(np.exp(z - 4)) if loss == "poisson" else 1e4 * np.exp(z)
    s, options = rng.uniform(size=4000), {}
    if loss == "tweedie":
        y, options = y * rng.poisson(1, 4000), {"power": 1.3}
    model = regressor(loss=loss, **options).fit(lazy(table), y, s)
    assert s @ model.predict(table) == pytest.approx(s @ y, rel=0.005)


def test_a_trend_goes_on_in_every_output():
    days = pd.date_range("2020", periods=1100).repeat(3)
    table = pd.DataFrame({"day": days, "x": np.random.default_rng(0).normal(size=3300)})
    y = np.column_stack([np.arange(3300) / 100 + table.x, 5 * table.x])
    model = regressor(time_feature="day").fit(lazy(table[:3000]), y[:3000])
    errors = model.predict(table[3200:]) - y[3200:]
    assert abs(errors).mean(axis=0).max() < 1  # staying flat would miss by 2.5


def test_the_level_of_every_series_comes_from_all_its_rows():
    rng, months = np.random.default_rng(0), pd.date_range("2020", periods=27, freq="MS")
    table = pd.DataFrame({"month": months.repeat(150), "shop": np.tile(range(150), 27)})
    level = rng.lognormal(5, 2, 150) * np.exp(rng.normal(0, 0.03, (27, 150)).cumsum(axis=0))
    y, past = level.ravel(), table.month < months[-1]
    model = regressor(time_feature="month", quantiles=[0.05, 0.95])
    model.fit(lazy(table[past]), y[past])
    assert model.series_features_ == ["shop"]
    assert abs(model.predict(lazy(table[~past])).compute() / y[~past] - 1).mean() < 0.03
    low, high = model.predict_quantiles(table[~past]).T
    assert np.mean((low < y[~past]) & (y[~past] < high)) > 0.8


def test_max_time_ends_the_passes():
    def slow(rows, kernel):
        clock[0] += 100
        return true_sum(rows, kernel)

    clock, true_sum = [0], EncodedFrame.sum
    with (
        patch.object(budget, "now", lambda: clock[0]),
        patch.object(EncodedFrame, "sum", slow),
    ):
        model = regressor(max_time=500).fit(lazy(X), SCORE)
    assert 500 <= clock[0] <= 800
    assert model.score(NEW, NEW_SCORE) > 0.85


def test_each_row_is_encoded_once_and_the_members_share_their_passes():
    rows, true_read = [], encoding._read

    def spy(*arguments):
        rows.append(len((read := true_read(*arguments)).parts))
        return read

    with (
        patch.object(encoding, "_read", spy),
        patch.object(
            EncodedFrame, "sum", autospec=True, side_effect=EncodedFrame.sum
        ) as passes,
    ):
        ensemble(cv=3).fit(da.from_array(X[["age", "spend"]].to_numpy(), 900), SCORE > 0)
    assert sum(rows) == 4000
    assert 5 < passes.call_count < 70


def test_a_shuffle_runs_once_for_the_sample_and_the_refit():
    def note(part):
        runs.append(len(part))
        return part

    runs, frame = [], lazy(X.assign(y=SCORE)).shuffle("age", shuffle_method="disk")
    frame = frame.map_partitions(note, meta=frame._meta)
    assert regressor().fit(frame[list(X)], frame.y).score(NEW, NEW_SCORE) > 0.85
    assert sum(runs) == 2 * 4000  # and once for the partitions' lengths


def test_predictions_are_lazy_and_those_in_memory():
    table, s = NEW[:200], np.arange(200.0)
    labels, keep = np.where(SCORE > 0, "yes", "no"), slice(50, None)
    frame = of_parts([table[:0], table[50:51], table[51:]])
    for model, y, methods in [
        (ensemble(), labels, ["predict", "predict_proba", "predict_log_proba"]),
        (regressor(quantiles=[0.2, 0.8]), SCORE, ["predict", "predict_quantiles"]),
    ]:
        with pytest.raises(NotFittedError):
            model.score(frame, y[50:200])
        model.fit(X[:200], y[:200])
        for method in (getattr(model, name) for name in methods):
            with patch.object(
                Encoder, "encode", autospec=True, side_effect=Encoder.encode
            ) as encode:
                result = method(frame)
            assert encode.call_count == 1  # of a blank row
            expected = method(table[keep])
            assert result.dtype == expected.dtype
            compare = assert_allclose if expected.dtype.kind == "f" else assert_array_equal
            compare(result.compute(), expected)
        given = y[50:200], s[keep]
        assert model.score(frame, *given) == pytest.approx(model.score(table[keep], *given))
        assert model.score(frame[list(X)[::-1]], *given) == model.score(frame, *given)
        with pytest.raises(ValueError, match="lacks the column"):
            model.predict(frame[list(X)[1:]])
    for call in (model.drift, lambda rows: model.explain(rows, table)):
        with pytest.raises(TypeError, match="explain and drift.*Dask"):
            call(frame)


@pytest.mark.parametrize("name", ["ensemble_classifier", "ensemble_regressor"])
def test_a_model_of_release_1_1_predicts_lazily(name):
    path = Path(__file__).parents[1] / "fixtures" / "1.1" / f"{name}.npz"
    model, stored = load_model(path), json.loads(path.with_suffix(".json").read_bytes())
    table = pd.DataFrame(stored["rows"], columns=model.feature_names_in_)
    table = table.astype(dict.fromkeys(stored.get("dates", []), "datetime64[ns]"))
    table = table.astype(dict.fromkeys(stored.get("durations", []), "timedelta64[ns]"))
    method = getattr(model, "predict_proba", model.predict)
    assert_allclose(method(lazy(table, 2)).compute(), method(table), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "groups", "name"),
    [
        ({}, np.arange(4000), "groups.*Dask"),
        ({"cv": KFold()}, None, "cv.*Dask"),
        ({"store_cv_predictions": True}, None, "store_cv_predictions.*Dask"),
        ({"time_feature": "when"}, None, "time_feature holds 'when'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(options, groups, name):
    frame = lazy(X).map_partitions(lambda _: 1 / 0, meta=X[:0])
    with pytest.raises(ValueError, match=name):
        regressor(**options).fit(frame, SCORE, groups=groups)


def test_a_failed_pass_leaves_no_thread_and_no_data(client):
    model, frame = ensemble(), lazy(X).shuffle("age", shuffle_method="tasks")
    with (
        patch.object(EncodedFrame, "sum", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        model.fit(frame, frame.age > 40)
    assert not hasattr(model, "n_features_in_")
    assert not [t for t in threading.enumerate() if t.name.startswith("share_passes")]
    wait_until(lambda: tasks_on(client) == 0)


def test_a_lost_worker_costs_only_time_and_the_model_needs_no_dask(client):
    (table, y), passes, true_sum = shops(3000, 0), count(), EncodedFrame.sum
    frame, pids = lazy(table.assign(y=y)), client.run(os.getpid)
    for nanny in client.cluster.workers.values():
        nanny.close_gracefully()  # which only means: do not replace a dead worker

    def kill_at_the_third(*arguments):
        if next(passes) == 3:
            holders = [worker for worker, keys in client.has_what().items() if keys]
            os.kill(pids[holders[0]], signal.SIGKILL)
        return true_sum(*arguments)

    with (
        dask.config.set(scheduler=dask.get),
        patch(
            "sklearn_bp._ensemble.dask.frame.group_borders",
            lambda *_: [(0, 1500), (1500, 3000)],
        ),
    ):
        expected = regressor().fit(frame[["shop", "x"]], frame.y).predict(table)
    with patch.object(EncodedFrame, "sum", kill_at_the_third):
        model = regressor().fit(frame[["shop", "x"]], frame.y)
    assert client.run(os.getpid) != pids
    assert_allclose(model.predict(frame[["shop", "x"]]).compute(), expected, atol=1e-5)
    program = (
        "import pickle, sys; sys.modules['dask'] = sys.modules['distributed'] = None;"
        "model, X = pickle.load(sys.stdin.buffer); print(model.predict(X)[0])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps((model, table[:1]))
    )
    assert float(output) == pytest.approx(expected[0], abs=1e-5)


def test_the_floor_for_ids_and_the_spellings_of_a_level_hold_on_all_the_rows():
    rng = np.random.default_rng(0)
    people = np.r_[np.arange(100).repeat(16), np.arange(100, 200).repeat(4)]
    people = rng.permutation(people)
    emails = pd.Series([f"p{k}@example.com" for k in people])
    table = pd.DataFrame({"it": emails.where(emails.index < 1000, emails.str.upper())})
    with patch.object(sample, "_ROWS", 900):
        model = regressor().fit(lazy(table), people % 3 + rng.normal(0, 0.1, 2000))
    (means,) = model._ensemble.encoder.supervised
    expected = [f"p{k}@example.com" for k in range(100)]
    assert sorted(map(str.lower, means.levels)) == sorted(expected)
