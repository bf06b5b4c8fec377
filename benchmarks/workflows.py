"""Everyday jobs beside MLPClassifier: predicting, and Adam."""

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from sklearn_bp import BPClassifier

from . import datasets
from .measure import fastest, seconds, table, timed


def predict():
    X, y = datasets.standardised("digits")
    ours = BPClassifier(alpha=0.3, max_iter=20, random_state=0).fit(X, y)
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
