"""Our models beside boosted trees and MLPs on tidy tables, with nothing tuned."""

from functools import partial

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPClassifier, BPEnsembleClassifier, BPEnsembleRegressor, BPRegressor

from . import peers, scores, tables
from .measure import on_each_core, table

ENSEMBLE, NETWORK = "our ensemble", "our network"
FOLDS, CATBOOST = "CatBoost, five folds", "CatBoost"
TREES, MLP, CONSTANT = "HistGradientBoosting", "MLP", "a constant"
CLASSIFIERS = {
    ENSEMBLE: BPEnsembleClassifier(random_state=0),
    NETWORK: make_pipeline(tables.to_numbers(), BPClassifier(random_state=0)),
    FOLDS: peers.CatBoostFolds("Logloss"),
    CATBOOST: peers.CatBoostClassifier(),
    TREES: make_pipeline(peers.FewLevels(), HistGradientBoostingClassifier(random_state=0)),
    MLP: make_pipeline(tables.to_numbers(), MLPClassifier(random_state=0)),
    CONSTANT: DummyClassifier(),
}
REGRESSORS = {
    ENSEMBLE: BPEnsembleRegressor(random_state=0),
    NETWORK: make_pipeline(tables.to_numbers(), BPRegressor(random_state=0)),
    FOLDS: peers.CatBoostFolds(),
    CATBOOST: peers.CatBoostRegressor(),
    TREES: make_pipeline(peers.FewLevels(), HistGradientBoostingRegressor(random_state=0)),
    MLP: make_pipeline(
        tables.to_numbers(),
        TransformedTargetRegressor(
            MLPRegressor(random_state=0), transformer=StandardScaler()
        ),
    ),
    CONSTANT: DummyRegressor(),
}


def _evaluate(models, name):
    kind = REGRESSORS if name in tables.QUANTITIES else CLASSIFIERS
    return [tables.evaluate(kind[model], name) for model in [*models, CONSTANT]]


def _compare(models, names):
    """Tabulate each model's loss and time, and a constant's loss."""
    # The slowest tables are listed last, and must start first.
    results = np.array(on_each_core(partial(_evaluate, models), names[::-1])[::-1])
    losses, seconds = results[:, :-1, 0], results[:, :-1, 1]
    rows = [
        [name, *scores.cells(losses[k], seconds[k]), f"{results[k, -1, 0]:.3f}"]
        for k, name in enumerate(names)
    ]
    rows += [[*row, ""] for row in scores.summary(losses + tables.FLOOR, seconds)]
    return table(["table", *models, CONSTANT], rows)


fresh_tables = partial(_compare, [ENSEMBLE, FOLDS, CATBOOST, TREES], tables.FRESH)
fresh_networks = partial(_compare, [NETWORK, MLP], tables.FRESH)
class_tables = partial(_compare, [ENSEMBLE, FOLDS, TREES, NETWORK, MLP], tables.CLASSES)
regression_tables = partial(
    _compare, [ENSEMBLE, FOLDS, TREES, NETWORK, MLP], tables.REGRESSION
)
large_tables = partial(_compare, [ENSEMBLE, CATBOOST, TREES], tables.LARGE)
