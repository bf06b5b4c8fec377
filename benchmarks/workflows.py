"""Everyday jobs beside MLPClassifier: predicting, Adam, and searching for λ."""

import warnings

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.utils.parallel import Parallel, delayed

from sklearn_bp import BPClassifier, BPClassifierCV
from sklearn_bp._rows.threads import borrow_threads

from . import datasets
from .measure import fastest, seconds, table, timed


def predict():
    X, y = datasets.standardised("digits")
    ours = BPClassifier(max_iter=20, random_state=0).fit(X, y)
    theirs = MLPClassifier(activation="logistic", max_iter=20, random_state=0).fit(X, y)
    rows = []
    for n_rows, calls in [(1, 2000), (100_000, 3)]:
        batch = np.resize(X, (n_rows, X.shape[1]))
        a, b = (fastest(m.predict_proba, batch, calls=calls) for m in (ours, theirs))
        rows.append([f"{n_rows:,}", seconds(a), f"{seconds(b)} ({b / a:.1f}×)"])
    return table(["rows", "BPClassifier", "MLPClassifier"], rows)


def adam():
    settings = MLPClassifier().get_params()
    rows = []
    for name in ("digits", "fashion"):
        X, y = datasets.load(name)
        X_train, X_test, y_train, y_test = train_test_split(
            X / X.max(), y, stratify=y, random_state=0
        )
        runs = []
        for seed in range(3):
            settings["random_state"] = seed
            models = BPClassifier(loss="softmax", **settings), MLPClassifier(**settings)
            runs.append(
                [
                    (timed(m.fit, X_train, y_train) / m.n_iter_, m.score(X_test, y_test))
                    for m in models
                ]
            )
        (a, our_score), (b, their_score) = np.mean(runs, axis=0)
        epochs = seconds(a), f"{seconds(b)} ({b / a:.2f}×)"
        rows.append([name, *epochs, f"{our_score:.1%}", f"{their_score:.1%}"])
    header = ["data", "epoch", "MLPClassifier's", "held-out accuracy", "MLPClassifier's"]
    return table(header, rows)


def _threads_in_a_fit():
    with borrow_threads() as team:
        return team.size


def search():
    warnings.filterwarnings("ignore", "The best alpha")
    rows = []
    for name in ("digits", "breast cancer"):
        X, y = datasets.standardised(name)
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, stratify=y, random_state=0
        )
        path = BPClassifierCV(random_state=0).fit(X_train, y_train)
        options = {"param_grid": {"alpha": path.alphas_}, "scoring": "neg_log_loss"}
        ours = BPClassifier(random_state=0)
        theirs = MLPClassifier(activation="logistic", solver="lbfgs", random_state=0)
        searches = {
            "BPClassifierCV": path,
            "GridSearchCV(BPClassifier)": GridSearchCV(ours, **options),
            "the same, n_jobs=2": GridSearchCV(ours, n_jobs=2, **options),
            "GridSearchCV(MLPClassifier)": GridSearchCV(theirs, **options),
        }
        spent = {
            label: fastest(model.fit, X_train, y_train, repeats=2)
            for label, model in searches.items()
        }
        for label, model in searches.items():
            ratio = spent[label] / spent["BPClassifierCV"]
            loss = log_loss(y_test, model.predict_proba(X_test))
            time = f"{seconds(spent[label])} ({ratio:.2f}×)"
            rows.append(
                [name, label, time, f"{model.best_estimator_.alpha:.3g}", f"{loss:.4f}"]
            )
    threads = Parallel(2)(delayed(_threads_in_a_fit)() for _ in range(2))
    return (
        table(["data", "search", "time", "chosen λ", "held-out log loss"], rows)
        + f"\n\nThreads per fit: {_threads_in_a_fit()} alone, "
        f"{max(threads)} under `n_jobs=2`."
    )
