"""The ensembles beside skrub and a well-used CatBoost: futures, text and counts."""

import time
import warnings

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor

from . import peers
from .measure import on_each_core, table
from .tables import FLOOR
from .work_tables import CLASSES, COUNTS, FUTURES, TEXT, TIME, split

CONTENDERS = ["sklearn_bp", "skrub", "CatBoost, five folds"]


def contenders(name):
    if name in COUNTS:
        ours = BPEnsembleRegressor(loss="poisson", random_state=0)
        return ours, peers.skrub_pipeline(False, "poisson"), peers.CatBoostFolds("Poisson")
    kind, loss = BPEnsembleRegressor, "RMSE"
    if name in CLASSES:
        kind, loss = BPEnsembleClassifier, "Logloss"
    options = {"time_feature": TIME[name]} if name in TIME else {"text_features": "auto"}
    return (
        kind(random_state=0, **options),
        peers.skrub_pipeline(name in CLASSES),
        peers.CatBoostFolds(loss, text=name in TEXT),
    )


def fit_alone(model, X, y):
    """Fit on one thread, and return the seconds."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start


def evaluate(name, model):
    """Return the score, the seconds, and the test rows' loss over any `cv_loss_`."""
    X, y, X_test, y_test = split(name)
    seconds = fit_alone(model, X, y)
    if name in CLASSES:
        score = loss = log_loss(y_test, model.predict_proba(X_test))
    elif name in COUNTS:
        loss = mean_poisson_deviance(y_test, model.predict(X_test))
        score = loss / mean_poisson_deviance(y_test, np.full(len(y_test), y.mean()))
    else:
        error = root_mean_squared_error(y_test, model.predict(X_test))
        score, loss = error / y_test.std(), error**2
    return score, seconds, loss / getattr(model, "cv_loss_", np.nan)


def _evaluate_all(name):
    return [evaluate(name, model) for model in contenders(name)]


def _compare(names):
    results = np.array(on_each_core(_evaluate_all, list(names)))
    scores, seconds = results[..., 0] + FLOOR, results[..., 1]

    def cells(scores, seconds):
        marks = np.where(scores == scores.min(), "**", "")
        triples = zip(marks, scores, seconds, strict=True)
        return [f"{mark}{score:.3f}{mark} / {time:.3g} s" for mark, score, time in triples]

    rows = [
        [name, *cells(result[:, 0], result[:, 1]), f"{result[0, 2]:.2f}"]
        for name, result in zip(names, results, strict=True)
    ]
    rows.append(["geometric mean", *cells(gmean(scores), gmean(seconds)), ""])
    return (
        f"{table(['table', *CONTENDERS, 'test loss ÷ `cv_loss_`'], rows)}\n\n"
        f"Our worst score is {np.max(scores[:, 0] / scores[:, 1]):.2f} of skrub's. We take "
        f"{gmean(seconds[:, 0] / seconds[:, 2]):.2f} of CatBoost's time."
    )


def futures():
    return _compare(FUTURES)


def text():
    return _compare(TEXT)


def counts():
    return _compare(COUNTS)
