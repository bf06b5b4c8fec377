"""How the ensembles scale with rows, cores and a time limit, and how quickly they serve."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier, save_model

from . import peers, tables
from .ensembles import CATBOOST, CLASSIFIERS, ENSEMBLE, REGRESSORS
from .measure import (
    fastest,
    in_new_process,
    on_each_core,
    peak_growth,
    seconds,
    table,
    timed,
)

SERVED = ["credit", "churn", "hpc", "spambase", "phoneme", "concrete", "wage", "hotel"]


def mixed(n_rows):
    """Return 20 columns of numbers and 10 of categories, and two classes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    score = X.x0 * X.x1 + np.sin(2 * X.x2) + (X.x3 > 1) + rng.logistic(size=n_rows)
    for index, levels in enumerate([2, 3, 4, 5, 8, 12, 20, 50, 200, 2000]):
        codes = rng.integers(levels, size=n_rows)
        X[f"c{index}"] = pd.Categorical.from_codes(codes, [f"v{k}" for k in range(levels)])
        score += np.random.default_rng(index).normal(0, 0.5 * (index % 2), levels)[codes]
    X.iloc[::20, 15:20] = np.nan
    return X, (score > 0).to_numpy()


def _fit_mixed(n_rows, n_columns, max_time):
    warnings.simplefilter("ignore")
    X, y = mixed(n_rows + 20_000)
    noise = np.random.default_rng(1).normal(size=(len(y), n_columns - X.shape[1]))
    X = X.join(pd.DataFrame(noise).add_prefix("noise"))
    spent, model = [], BPEnsembleClassifier(random_state=0, max_time=max_time)
    growth = peak_growth(
        lambda *data: spent.append(timed(model.fit, *data)), X[:n_rows], y[:n_rows]
    )
    loss = log_loss(y[n_rows:], model.predict_proba(X[n_rows:]))
    return seconds(spent[0]), f"{growth:,.0f} MB", f"{loss:.4f}"


def scaling():
    runs = [(100_000, 30, None), (1_000_000, 30, None), (1_000_000, 30, 30)]
    runs += [(2000, 300, 0.5), (300, 2000, 0.5), (2000, 2000, 10)]
    return table(
        ["rows", "columns", "`max_time`", "fit", "peak beyond the frame", "held-out loss"],
        [[f"{n:,}", f"{d:,}", t, *in_new_process(_fit_mixed, n, d, t)] for n, d, t in runs],
    )


def _fit_on_one_thread(name):
    X, y, *_ = next(tables.splits(name))
    with threadpool_limits(1):
        model = BPEnsembleClassifier(random_state=0)
        return min(timed(model.fit, X, y) for _ in range(2))


def latency():
    rows = []
    for name in ("credit", "churn", "spambase"):
        X, y, *_ = next(tables.splits(name))
        parallel = BPEnsembleClassifier(random_state=0, n_jobs=2)
        parallel.fit(X[:500], y[:500])  # starts the workers
        one, two = (
            _fit_on_one_thread(name),
            min(timed(parallel.fit, X, y) for _ in range(2)),
        )
        apart = np.mean(on_each_core(_fit_on_one_thread, [name, name]))
        rows.append([name, seconds(one), f"{one / two:.2f}×", f"{2 * one / apart:.2f}×"])
    header = ["table", "fit, one core", "`n_jobs=2` is sooner", "two separate fits gain"]
    return table(header, rows)


def _serve(name):
    X, y, X_test, _ = next(tables.splits(name))
    models = REGRESSORS if name in tables.REGRESSION else CLASSIFIERS
    method = "predict" if name in tables.REGRESSION else "predict_proba"
    ours, theirs = (clone(models[key]).fit(X, y) for key in (ENSEMBLE, CATBOOST))
    many = X_test.sample(20_000, replace=True, random_state=0)
    prepared = peers.without_missing_levels(many)

    def catboost(rows):
        return getattr(theirs.model_, method)(rows, thread_count=1)

    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "ours"), Path(folder, "theirs")]
        save_model(ours, files[0])
        theirs.model_.save_model(files[1])
        both = [(getattr(ours, method), many), (catboost, prepared)]
        return [
            [fastest(predict, rows) for predict, rows in both],
            [fastest(predict, rows[:1], calls=100) for predict, rows in both],
            [file.stat().st_size for file in files],
        ]


def serving():
    results = np.array(list(map(_serve, SERVED)))
    ours, ratios = results[..., 0], results[..., 0] / results[..., 1]
    rows = [
        [
            name,
            *map("{} / {:.2f}".format, [seconds(a), seconds(b), f"{c / 1e3:.0f} kB"], own),
        ]
        for name, (a, b, c), own in zip(SERVED, ours, ratios, strict=True)
    ]
    rows.append(["÷ CatBoost, geometric mean", *(f"{r:.2f}" for r in gmean(ratios))])
    return table(["table", "20,000 rows", "one row", "file"], rows)
