"""The ensembles beside boosted trees and MLPs, all at their defaults."""

from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor, BPRegressorCV

from . import peers, tables
from .measure import (
    on_each_core,
    table,
)

FOLDS = "CatBoost, five folds"
CLASSIFIERS = {
    "BPEnsembleClassifier": BPEnsembleClassifier(random_state=0),
    "CatBoost": peers.CatBoostClassifier(),
    FOLDS: peers.CatBoostFolds("Logloss"),
    "HistGradientBoosting": make_pipeline(
        peers.FewLevels(), HistGradientBoostingClassifier(random_state=0)
    ),
    "MLPClassifier": make_pipeline(tables.to_numbers(), MLPClassifier(random_state=0)),
}
REGRESSORS = {
    "BPEnsembleRegressor": BPEnsembleRegressor(random_state=0),
    "CatBoost": peers.CatBoostRegressor(),
    FOLDS: peers.CatBoostFolds(),
    "HistGradientBoosting": make_pipeline(
        peers.FewLevels(), HistGradientBoostingRegressor(random_state=0)
    ),
    "BPRegressorCV": make_pipeline(tables.to_numbers(), BPRegressorCV(random_state=0)),
    "MLPRegressor": make_pipeline(
        tables.to_numbers(),
        TransformedTargetRegressor(
            MLPRegressor(random_state=0), transformer=StandardScaler()
        ),
    ),
}


def _evaluate(models, name):
    kind = REGRESSORS if name in tables.QUANTITIES else CLASSIFIERS
    kind = kind | {"sklearn_bp": next(iter(kind.values()))}
    return np.array([tables.evaluate(kind[model], name) for model in models])


def _compare(models, names):
    """Tabulate loss and time, and then each model's as a multiple of CatBoost's."""
    results = np.array(on_each_core(partial(_evaluate, list(models)), names[::-1])[::-1])
    rows = []
    for name, result in zip(names, results, strict=True):
        best = f"{result[:, 0].min():.3f}"
        cells = [
            f"{loss:.3f} / {time:.3g} s".replace(best, f"**{best}**")
            for loss, time in result
        ]
        rows.append([name, *cells])
    results[..., 0] += tables.FLOOR
    ratios = results / results[:, [list(models).index("CatBoost")]]
    for label, summary in [("geometric mean", gmean), ("worst", np.max)]:
        cells = [f"{loss:.3f} / {time:.2f}" for loss, time in summary(ratios, axis=0)]
        rows.append([f"÷ CatBoost, {label}", *cells])
    return table(["table", *models], rows)


open_tables = partial(_compare, CLASSIFIERS, tables.OPEN)
large_tables = partial(_compare, [m for m in CLASSIFIERS if m != FOLDS], tables.LARGE[::-1])
regression_tables = partial(_compare, REGRESSORS, tables.REGRESSION)
fresh_tables = partial(
    _compare,
    ["sklearn_bp", "CatBoost", FOLDS, "HistGradientBoosting"],
    tables.FRESH_CLASSES + tables.FRESH_QUANTITIES,
)
