"""Dask collections, on a real cluster of two worker processes."""

import os
import pickle
import signal
import subprocess
import sys
from itertools import count
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from helpers import METHODS, any_alpha, cut_short, small, tasks_on, wait_until
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

from sklearn_bp import BPClassifierCV, BPRegressor, forward
from sklearn_bp._rows import dask as dask_rows
from sklearn_bp._training.stopping import History

pytestmark = [cut_short, pytest.mark.xdist_group("cluster")]

X, y = make_classification(
    600, 6, n_informative=4, n_classes=3, shuffle=False, random_state=0
)
X, y = X[np.argsort(y)], np.sort(y)  # so that partitions lack classes
WEIGHTS = np.random.default_rng(0).uniform(0, 2, 600) * (np.arange(600) > 40)
NAMES = list("abcdef")
TABLE = pd.DataFrame(X, columns=NAMES).assign(
    y=np.array(["é", "long word", "z"])[y], w=WEIGHTS
)


@pytest.fixture(params=["cluster", "local"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


def assert_as_in_memory(lazy, plain, **params):
    model = small(max_iter=12, **params)
    spread, local = clone(model).fit(*lazy), clone(model).fit(*plain)
    assert_allclose(spread.loss_curve_, local.loss_curve_, rtol=1e-8)
    assert_array_equal(spread.classes_, local.classes_)
    for method in METHODS:
        result, expected = (
            getattr(spread, method)(lazy[0]),
            getattr(spread, method)(plain[0]),
        )
        assert isinstance(result, da.Array)
        assert result.dtype == result.compute().dtype == expected.dtype
        compare = assert_array_equal if method == "predict" else assert_allclose
        compare(result.compute(), expected)
    assert spread.score(*lazy) == pytest.approx(local.score(*plain))
    return spread


def test_arrays_chunked_every_which_way(scheduler):
    lazy = (
        da.from_array(X, ((250, 0, 1, 349), (4, 2))),
        da.from_array(y, 170),
        da.from_array(WEIGHTS, 600),
    )
    assert_as_in_memory(lazy, (X, y, WEIGHTS), class_weight="balanced")


def test_frames_of_unknown_length_with_string_labels(scheduler):
    frame = dd.from_pandas(TABLE, npartitions=20)
    frame, table = frame[frame.w > 0], TABLE[TABLE.w > 0]  # empties the first partition
    lazy = frame[NAMES], frame.y.repartition(npartitions=3), frame.w
    model = assert_as_in_memory(
        lazy, (table[NAMES], table.y, table.w), class_weight={"z": 3}
    )
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[NAMES[::-1]])


def test_arrays_of_unknown_length_with_labels_in_memory(scheduler):
    lazy, keep = da.from_array(X, (100, 6)), X[:, 0] > -1
    assert_as_in_memory((lazy[lazy[:, 0] > -1], y[keep].tolist()), (X[keep], y[keep]))


def test_multilabel_and_sparse(scheduler):
    lazy = da.from_array(X, (100, 6))
    assert_as_in_memory((lazy, lazy[:, :2] > 0), (X, X[:, :2] > 0))
    compressed = lazy.map_blocks(sparse.csr_matrix, meta=sparse.csr_matrix((0, 0)))
    assert_as_in_memory((compressed, y > 0), (X, y > 0), loss="softmax")


@pytest.mark.parametrize(
    "reorder",
    [
        lambda frame: frame.sort_values("key"),
        lambda frame: frame.shuffle("key"),
        lambda frame: frame.set_index("key"),
    ],
)
def test_predictions_after_a_shuffle_warn_until_it_is_persisted(scheduler, reorder):
    model = small(max_iter=5).fit(TABLE[NAMES], y)
    frame = reorder(dd.from_pandas(TABLE.assign(key=np.arange(600) % 7), npartitions=4))
    with pytest.warns(UserWarning, match="persist") as seen:
        model.predict(frame[NAMES])
    assert seen[0].filename == __file__
    rows = frame.persist()[NAMES]
    assert_array_equal(model.predict(rows).compute(), model.predict(rows.compute()))


def test_a_slice_by_label(scheduler):
    frame, table = dd.from_pandas(TABLE, npartitions=6).loc[140:], TABLE.loc[140:]
    model = assert_as_in_memory((frame[NAMES], frame.y), (table[NAMES], table.y))
    for method in (model.input_gradient, model.hidden_activations):
        assert_allclose(method(frame[NAMES]).compute(), method(table[NAMES]))


@pytest.mark.parametrize(
    ("loss", "power"), [("squared_error", 1.5), ("poisson", 1.5), ("tweedie", 1.2)]
)
def test_regression(scheduler, loss, power):
    targets = 1e5 * np.exp(X[:, :2] / 3)
    lazy = da.from_array(X, (100, 6)), da.from_array(targets, (170, 2)), WEIGHTS
    model = BPRegressor(5, alpha=3, loss=loss, power=power, max_iter=12, random_state=0)
    spread, local = clone(model).fit(*lazy), clone(model).fit(X, targets, WEIGHTS)
    assert_allclose(spread.predict(lazy[0]).compute(), local.predict(X), rtol=1e-6)
    assert spread.score(*lazy) == pytest.approx(local.score(X, targets, WEIGHTS))


def test_samples_and_outliers_are_those_in_memory(scheduler):
    rows = np.random.default_rng(0).normal(size=(11_000, 3))
    labels = rows.sum(axis=1) + np.random.default_rng(1).logistic(size=11_000) > 0
    for code in (0, 999):
        rows[::9, 0] = code
        model = small((), max_iter=3)
        spread = clone(model).fit(da.from_array(rows, (3000, 3)), labels)
        assert_allclose(spread.loss_curve_, model.fit(rows, labels).loss_curve_, rtol=1e-6)


def test_few_long_rows(scheduler):
    wide = np.random.default_rng(0).normal(size=(30, 400))
    assert_as_in_memory((da.from_array(wide, (7, 400)), y[::20]), (wide, y[::20]))


def test_many_groups_are_added_up_on_the_workers():
    lazy = da.from_array(X, (100, 6))
    with patch.object(dask_rows, "_VALUES_PER_GROUP", 100):
        assert_as_in_memory((lazy, y), (X, y))
        n_groups, gathered, compute = (
            len(dask_rows.group_borders(*X.shape)),
            [],
            dask.compute,
        )

        def spy(*tasks, **options):
            if options.get("optimize_graph") is False:
                gathered.append(len(tasks))
            return compute(*tasks, **options)

        with patch.object(dask, "compute", spy):
            small(max_iter=1).fit(lazy, y)
    assert n_groups >= 36
    assert set(gathered) == {-(-n_groups // 16)}


def test_float32_warm_start_and_parquet(client, tmp_path):
    table = TABLE.astype(dict.fromkeys(NAMES, "float32"))
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = (
        small(max_iter=4, warm_start=True)
        .fit(table[NAMES], table.y)
        .fit(frame[NAMES], frame.y)
    )
    assert model.loss_curve_[4] < model.loss_curve_[3]
    assert model.coefs_[0].dtype == model.predict_proba(frame[NAMES]).dtype == np.float32


def test_rows_are_read_once_on_the_workers_and_summed_in_few_tasks(client, tmp_path):
    def read(block, block_id):
        with (tmp_path / str(os.getpid())).open("a") as log:
            log.write(".")
        return block

    lazy = da.from_array(X, (10, 6)).map_blocks(read, meta=np.empty((0, 0)))
    with get_task_stream(client) as stream:
        model = small(max_iter=5).fit(lazy, y)
    model.predict(lazy)
    reads = {int(log.name): len(log.read_text()) for log in tmp_path.iterdir()}
    assert sum(reads.values()) == 60
    assert os.getpid() not in reads
    assert 0 < sum("sum_group" in str(task["key"]) for task in stream.data) < 60


def test_workers_use_one_thread_per_task(client):
    from threadpoolctl import threadpool_limits

    def kernel(block):
        import threading

        from threadpoolctl import threadpool_info

        blas = max(i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas")
        return 1, blas, threading.current_thread().name.startswith("sklearn_bp")

    def spy(rows, _):
        totals.extend(true_sum(rows, kernel))
        raise KeyboardInterrupt

    totals, true_sum = [], dask_rows.DaskRows.sum
    client.run(lambda: threadpool_limits(4) and None)
    with patch.object(dask_rows.DaskRows, "sum", spy), pytest.raises(KeyboardInterrupt):
        small(5000).fit(da.from_array(X, (100, 6)), y)
    blocks, blas_threads, helpers = totals
    assert (blocks > 2, blas_threads, helpers) == (True, blocks, 0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: t.assign(c=t.c.mask(t.index == 555)),
        lambda t: t.assign(d=t.d.mask(t.index == 5, np.inf)),
        lambda t: t.assign(e="text"),
        lambda t: t.assign(e=pd.Timestamp(0)),
        lambda t: t.assign(y=t.y.mask(t.index == 555)),
        lambda t: t.assign(y=t.a),
        lambda t: t.assign(y=1),
        lambda t: t.assign(w=t.w.mask(t.index == 555, -1)),
        lambda t: t.assign(w=0),
        lambda t: t.assign(a=t.a * 1e300),
    ],
)
def test_bad_values_give_the_in_memory_error_and_free_the_cluster(client, spoil):
    errors = []
    for table in (spoil(TABLE), dd.from_pandas(spoil(TABLE), npartitions=4)):
        with pytest.raises((ValueError, TypeError)) as caught:
            small().fit(table[NAMES], table.y, table.w)
        errors.append(caught.value)
    assert repr(errors[0]) == repr(errors[1])
    wait_until(lambda: tasks_on(client) == 0)


def test_a_fit_frees_its_own_data_and_no_other(client):
    lazy = da.from_array(X, (100, 6)).persist()
    small(max_iter=2).fit(lazy, y)
    wait_until(lambda: tasks_on(client) == 6)
    assert_array_equal(lazy.compute(), X)


def test_rows_that_do_not_match_are_refused():
    frame = dd.from_pandas(TABLE, npartitions=1)
    with pytest.raises(ValueError, match="X has 600 rows and y has 599"):
        small().fit(frame[NAMES], y[1:])
    with pytest.raises(ValueError, match="no rows"):
        small().fit(frame[frame.w < 0][NAMES], y[:0])


def test_X_and_y_stay_together_through_a_shuffle(client):
    def in_any_order(part):
        return part.sample(frac=1).reset_index(drop=True)

    frame = dd.from_pandas(TABLE, npartitions=6)
    keys = dd.from_pandas(TABLE[["w"]].drop_duplicates().assign(other=1), npartitions=6)
    frame = frame.merge(keys, on="w").map_partitions(in_any_order)
    spread = small(max_iter=12).fit(frame[NAMES], frame.y)
    assert_allclose(spread.loss_curve_, small(max_iter=12).fit(X, TABLE.y).loss_curve_)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (small(solver="adam").fit, "solver='adam'"),
        (small(solver="sgd").partial_fit, "partial_fit"),
        (small(early_stopping=True).fit, "early_stopping"),
        (BPClassifierCV().fit, "BPClassifierCV"),
        (lambda X, y: forward([np.ones((2, 7))], X), "This function"),
    ],
)
def test_what_cannot_be_spread_is_refused_by_name(call, name):
    with pytest.raises(ValueError, match=f"{name}.*Dask"):
        call(da.from_array(X), y)


def test_the_model_loads_without_dask(client):
    model = small(max_iter=2).fit(da.from_array(X), y)
    program = (
        "import pickle, sys; sys.modules['dask'] = sys.modules['distributed'] = None;"
        "print(pickle.load(sys.stdin.buffer).predict([[0] * 6]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps(model)
    )
    assert output.decode().strip() == str(model.predict([[0] * 6]))


@any_alpha
@pytest.mark.parametrize(
    "search",
    [
        BPClassifierCV(3, alphas=[0.1, 1], cv=3, max_iter=5, random_state=0),
        BPClassifierCV(3, alphas=[0.1, 1], cv=3, max_iter=5, random_state=0, verbose=1),
        GridSearchCV(small(max_iter=5), {"alpha": [0.1, 1]}, cv=3),
    ],
)
def test_folds_spread_under_joblibs_back_end(client, search):
    expected = clone(search).fit(X, y).cv_results_["mean_test_score"]
    with get_task_stream(client) as stream, joblib.parallel_config("dask", client=client):
        actual = clone(search).fit(X, y).cv_results_["mean_test_score"]
    assert_array_equal(actual, expected)
    assert stream.data


def test_a_lost_worker_costs_only_time(client):
    record, iterations = History.record, count()
    pids = client.run(os.getpid)
    for nanny in client.cluster.workers.values():
        nanny.close_gracefully()  # which only means: do not replace a dead worker

    def kill_at_the_third(*args):
        if next(iterations) == 3:
            holders = [worker for worker, keys in client.has_what().items() if keys]
            os.kill(pids[holders[0]], signal.SIGKILL)
        return record(*args)

    with patch.object(History, "record", kill_at_the_third):
        model = small(max_iter=12).fit(da.from_array(X, (100, 6)), da.from_array(y, 100))
    assert_allclose(model.loss_curve_, small(max_iter=12).fit(X, y).loss_curve_, rtol=1e-8)
    assert client.run(os.getpid) != pids
