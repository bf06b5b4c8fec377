"""The ensembles beside boosted trees and MLPs, all at their defaults."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor, BPRegressorCV

from . import peers, tables
from .measure import (
    fastest,
    in_new_process,
    on_each_core,
    peak_growth,
    seconds,
    table,
    timed,
)

CLASSIFIERS = {
    "BPEnsembleClassifier": BPEnsembleClassifier(random_state=0),
    "CatBoost": peers.CatBoostClassifier(),
    "HistGradientBoosting": make_pipeline(
        peers.FewLevels(), HistGradientBoostingClassifier(random_state=0)
    ),
    "MLPClassifier": make_pipeline(tables.to_numbers(), MLPClassifier(random_state=0)),
}
REGRESSORS = {
    "BPEnsembleRegressor": BPEnsembleRegressor(random_state=0),
    "CatBoost": peers.CatBoostRegressor(),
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
    return np.array([tables.evaluate(model, name) for model in models.values()])


def _compare(models, names):
    """Tabulate loss and time, and then each model's as a multiple of CatBoost's."""
    results = np.array(on_each_core(partial(_evaluate, models), names[::-1])[::-1])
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
large_tables = partial(_compare, CLASSIFIERS, tables.LARGE[::-1])
regression_tables = partial(_compare, REGRESSORS, tables.REGRESSION)


def mixed(n_rows):
    """Return 20 columns of numbers with gaps and 10 of categories, and two classes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    score = X.x0 * X.x1 + np.sin(2 * X.x2) + (X.x3 > 1) + rng.logistic(size=n_rows)
    for index, levels in enumerate([2, 3, 4, 5, 8, 12, 20, 50, 200, 2000]):
        codes = rng.integers(levels, size=n_rows)
        X[f"c{index}"] = pd.Categorical.from_codes(codes, [f"v{k}" for k in range(levels)])
        score += np.random.default_rng(index).normal(0, 0.5 * (index % 2), levels)[codes]
    X.iloc[::20, 15:20] = np.nan
    return X, (score > 0).to_numpy()


def _fit_mixed(n_rows, max_time=None):
    spent, model = [], BPEnsembleClassifier(random_state=0, max_time=max_time)
    growth = peak_growth(
        lambda *data: spent.append(timed(model.fit, *data)), *mixed(n_rows)
    )
    return spent[0], growth, model.cv_loss_


def scaling():
    runs = {(100_000, None): None, (1_000_000, None): None, (1_000_000, 30): None}
    rows = []
    for n_rows, limit in runs:
        spent, growth, loss = runs[n_rows, limit] = in_new_process(
            _fit_mixed, n_rows, limit
        )
        rows.append(
            [f"{n_rows:,}", limit, seconds(spent), f"{growth:,.0f} MB", f"{loss:.4f}"]
        )
    return table(["rows", "`max_time`", "fit", "peak beyond the frame", "`cv_loss_`"], rows)


def latency():
    warnings.simplefilter("ignore")
    rows = []
    for name in ("credit", "churn", "spambase"):
        X, y, X_test, _ = next(tables.splits(name))
        ours, parallel = (BPEnsembleClassifier(random_state=0, n_jobs=n) for n in (1, 2))
        parallel.fit(X[:500], y[:500])  # starts the workers
        with threadpool_limits(1):
            one = min(timed(ours.fit, X, y) for _ in range(2))
        two = min(timed(parallel.fit, X, y) for _ in range(2))
        theirs = peers.CatBoostClassifier().fit(X, y).model_
        row = peers.without_gaps_in_categories(X_test)[:1]
        a, b = (fastest(m.predict_proba, row, calls=100) for m in (ours, theirs))
        rows.append([name, seconds(one), f"{one / two:.2f}×", seconds(a), f"{a / b:.1f}×"])
    header = ["table", "fit, one core", "`n_jobs=2` is sooner", "one row", "÷ CatBoost's"]
    return table(header, rows)
