"""The ensembles beside skrub and a well-used CatBoost: text and counts."""

import time
import warnings

import numpy as np
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor

from . import peers, scores
from .measure import on_each_core, table
from .tables import FLOOR
from .work_tables import CLASSES, COUNTS, TEXT, split

CONTENDERS = ["our ensemble", "skrub", "CatBoost, five folds"]


def contenders(name):
    if name in COUNTS:
        ours = BPEnsembleRegressor(loss="poisson", random_state=0)
        return ours, peers.skrub_pipeline(False, "poisson"), peers.CatBoostFolds("Poisson")
    kind, loss = BPEnsembleRegressor, "RMSE"
    if name in CLASSES:
        kind, loss = BPEnsembleClassifier, "Logloss"
    return (
        kind(random_state=0),
        peers.skrub_pipeline(name in CLASSES),
        peers.CatBoostFolds(loss, text=True),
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
    losses, seconds = results[..., 0], results[..., 1]
    rows = [
        [name, *scores.cells(losses[k], seconds[k]), f"{results[k, 0, 2]:.2f}"]
        for k, name in enumerate(names)
    ]
    rows += [[*row, ""] for row in scores.summary(losses + FLOOR, seconds)]
    return table(["table", *CONTENDERS, "test loss ÷ `cv_loss_`"], rows)


def text():
    return _compare(TEXT)


def counts():
    return _compare(COUNTS)
