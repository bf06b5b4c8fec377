"""Cross-validated quality beside other classifiers, all at their defaults."""

import warnings

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPClassifier, BPClassifierCV

from . import datasets
from .measure import table

NAMES = [
    "iris",
    "wine",
    "glass",
    "sonar",
    "ionosphere",
    "breast cancer",
    "diabetes",
    "vehicle",
    "digits",
]
MODELS = [
    BPClassifierCV(random_state=0),
    BPClassifier(random_state=0),
    MLPClassifier(random_state=0),
    LogisticRegressionCV(),
    HistGradientBoostingClassifier(random_state=0),
]


def _measure(model, X, y):
    with warnings.catch_warnings(action="ignore"):
        result = cross_validate(
            make_pipeline(StandardScaler(), model),
            X,
            y,
            cv=StratifiedKFold(shuffle=True, random_state=0),
            scoring=["accuracy", "neg_log_loss"],
            error_score="raise",
        )
    return [
        result[key].mean() for key in ("test_accuracy", "test_neg_log_loss", "fit_time")
    ]


def _cells(figures):
    def mark(value, best):
        text = f"{abs(value):.3f}"
        return f"**{text}**" if text == f"{abs(best):.3f}" else text

    best = figures.max(axis=0)
    return [f"{mark(a, best[0])} / {mark(b, best[1])} / {t:.2g} s" for a, b, t in figures]


def compare():
    rows, everything = [], []
    for name in NAMES:
        X, y = datasets.load(name)
        everything.append(np.array([_measure(model, X, y) for model in MODELS]))
        rows.append([f"{name} ({len(X):,} × {X.shape[1]})", *_cells(everything[-1])])
    rows.append(["mean", *_cells(np.mean(everything, axis=0))])
    return table(["data", *(type(model).__name__ for model in MODELS)], rows)
