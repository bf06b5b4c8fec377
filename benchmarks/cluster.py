"""Training on a Dask cluster of two one-thread workers."""

import hashlib
import logging
import tempfile
import time
import warnings
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from sklearn_bp import BPClassifier, BPEnsembleClassifier
from sklearn_bp._estimators.network import base as single

from . import datasets
from .measure import in_new_process, peak_growth, seconds, table, timed
from .serving import mixed

N_ROWS = 2_000_000


def _client(**options):
    return Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
        **options,
    )


def _lazy_tall(n_rows, n_parts):
    length = n_rows // n_parts
    parts = [dask.delayed(datasets.tall, nout=2)(length, seed) for seed in range(n_parts)]
    return (
        da.concatenate([da.from_delayed(X, (length, 50), float) for X, _ in parts]),
        da.concatenate([da.from_delayed(y, (length,), int) for _, y in parts]),
    )


def _iteration(X, y):
    """Return the mean time from one iteration to the next, and the set-up's."""
    stamps = [time.perf_counter()]

    def progress(*_):
        return nullcontext(lambda *_: stamps.append(time.perf_counter()))

    with (
        patch.object(single, "iteration_progress", progress),
        warnings.catch_warnings(action="ignore"),
    ):
        BPClassifier(alpha=0.3, max_iter=11, random_state=0).fit(X, y)
    return np.diff(stamps[1:]).mean(), stamps[1] - stamps[0]


def _in_memory(n_rows, n_parts):
    return _iteration(*dask.compute(*_lazy_tall(n_rows, n_parts)))


def _on_cluster(n_rows, n_parts):
    with _client(), warnings.catch_warnings(action="ignore"):
        X, y = _lazy_tall(n_rows, n_parts)
        # A fit of its own, since watching the memory takes time from the workers.
        growth = peak_growth(BPClassifier(alpha=0.3, max_iter=2).fit, X, y)
        return *_iteration(X, y), growth


def scaling():
    rows = []
    for n_rows, n_parts in [(2_000, 2), (2_000, 200), (N_ROWS, 200)]:
        local, _ = in_new_process(_in_memory, n_rows, n_parts)
        spread, set_up, growth = in_new_process(_on_cluster, n_rows, n_parts)
        times = (
            seconds(local),
            f"{seconds(spread)} ({spread / local:.2f}×)",
            seconds(set_up),
        )
        rows.append([f"{n_rows:,}", n_parts, *times, f"{growth:.0f} MB"])
    header = [
        "rows",
        "partitions",
        "iteration in memory",
        "on Dask",
        "set-up",
        "client grows",
    ]
    return table(header, rows)


def _hashed(n_rows, n_tested):
    """Return training rows sorted by class, and test rows, with hashes for levels."""
    X, y = mixed(n_rows + n_tested)
    for name in X.select_dtypes("category"):
        X[name] = X[name].cat.rename_categories(
            lambda level: hashlib.sha512(level.encode()).hexdigest()
        )
    X["label"] = y
    return X[:n_rows].sort_values("label", kind="stable"), X[n_rows:]


def _fit_ensemble(frame):
    model, spent = BPEnsembleClassifier(random_state=0), []
    X, y = frame.drop(columns="label"), frame["label"]
    with threadpool_limits(1):
        growth = peak_growth(lambda: spent.append(timed(model.fit, X, y)))
    return model, spent[0], growth


def _fit_files(folder, limit):
    with _client(memory_limit=limit):
        return _fit_ensemble(dd.read_parquet(folder))


def ensemble(n_files=84, rows_per_file=10_000, limit=600e6, n_sampled=100_000):
    train, test = _hashed(n_files * rows_per_file, 200_000)
    as_text = dict.fromkeys(train.select_dtypes("category"), str)
    with tempfile.TemporaryDirectory() as folder:
        for index in range(n_files):
            part = train.iloc[index * rows_per_file :][:rows_per_file].astype(as_text)
            path = Path(folder) / f"{index:03}.parquet"
            part.to_parquet(path, index=False, compression=None, use_dictionary=False)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        fits = {"on Dask": in_new_process(_fit_files, folder, limit)}
    fits["in memory"] = in_new_process(_fit_ensemble, train)
    sample = train.sample(n_sampled, random_state=0)
    fits[f"{n_sampled:,} rows alone"] = in_new_process(_fit_ensemble, sample)
    y = test.pop("label")
    losses = {name: log_loss(y, fit[0].predict_proba(test)) for name, fit in fits.items()}
    rows = [
        [
            name,
            f"{losses[name]:.4f}",
            f"{losses[name] / losses['in memory']:.3f}",
            seconds(spent),
            f"{growth:,.0f} MB",
        ]
        for name, (_, spent, growth) in fits.items()
    ]
    return (
        f"{len(train):,} rows in {size / 1e9:.2f} GB of Parquet files, on two workers "
        f"limited to {limit / 1e9:.1f} GB each:\n\n"
    ) + table(["fit", "test log loss", "÷ in memory", "time", "client grows"], rows)
