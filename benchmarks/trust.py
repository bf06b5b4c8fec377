"""The ensembles' quantiles and explanations."""

import math
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import mean_pinball_loss
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor

from . import peers, tables
from .measure import fastest, on_each_core, table, timed
from .work import fit_alone

LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
EXPLAINED = ["concrete", "wage", "pima", "phoneme", "hpc"]
LOANS, BACKGROUNDS = ["credit", "hmda", "german"], [24, 100, 1000]


def _first_split(name):
    return next(tables.splits(name))


def _model(name):
    kind = BPEnsembleRegressor if name in tables.QUANTITIES else BPEnsembleClassifier
    return kind(random_state=0)


def judge_quantiles(model, X, y, X_test, y_test):
    """Return the pinball loss ÷ a constant's, both coverages, and the seconds."""

    def pinball(quantiles):
        pairs = zip(quantiles.T, LEVELS, strict=True)
        return sum(mean_pinball_loss(y_test, q, alpha=level) for q, level in pairs)

    seconds, found = fit_alone(model, X, y), model.predict_quantiles(X_test)
    constant = np.tile(np.quantile(y, LEVELS), (len(y_test), 1))
    inside = (found[:, 0] <= y_test) & (y_test <= found[:, -1])
    thirds = np.array_split(inside[np.argsort(found[:, 3], kind="stable")], 3)
    return (
        pinball(found) / pinball(constant),
        inside.mean(),
        min(map(np.mean, thirds)),
        seconds,
    )


def _quantiles_of(name):
    data = _first_split(name)
    plain = fit_alone(_model(name), *data[:2])
    *ours, seconds = judge_quantiles(_model(name).set_params(quantiles=LEVELS), *data)
    *theirs, _ = judge_quantiles(peers.QuantileTrees(LEVELS), *data)
    return *ours, seconds / plain, *theirs


def quantiles():
    results = np.array(on_each_core(_quantiles_of, tables.FRESH_QUANTITIES))
    forms = [".3f", ".1%", ".1%", ".2f", ".3f", ".1%", ".1%"]
    is_share = [form.endswith("%") for form in forms]
    rows = dict(zip(tables.FRESH_QUANTITIES, results, strict=True))
    rows["*mean*"] = np.where(is_share, results.mean(axis=0), gmean(results))
    header = ["pinball", "inside", "worst third"]
    return table(
        ["table", *header, "time ÷ without", *(f"trees: {h}" for h in header)],
        [[name, *map(format, row, forms)] for name, row in rows.items()],
    )


def exact_shapley(predict, row, background):
    """Return columns × outputs, from all the subsets of the columns."""
    d = row.shape[1]
    masks = np.arange(2**d)[:, np.newaxis] >> np.arange(d) & 1
    which = np.where(masks[:, np.newaxis], 0, 1 + np.arange(len(background))[:, np.newaxis])
    both, which = pd.concat([row, background]), which.reshape(-1, d)
    mixed = pd.DataFrame(
        {name: both[name].array[which[:, j]] for j, name in enumerate(both)}
    )
    worth = predict(mixed).reshape(2**d, len(background), -1).mean(axis=1)
    shares = np.array([1 / (d * math.comb(d - 1, size)) for size in range(d)])
    values = []
    for j in range(d):
        (without,) = np.nonzero(1 - masks[:, j])
        values.append(
            shares[masks[without].sum(axis=1)] @ (worth[without + 2**j] - worth[without])
        )
    return np.array(values)


def _explanations_of(name):
    X, y, X_test, _ = _first_split(name)
    seconds, background = fit_alone(model := _model(name), X, y), X[:24]
    predict = getattr(model, "predict_proba", model.predict)
    many = X_test.sample(20_000, replace=True, random_state=0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        explaining = timed(model.explain, many[:1000], background)
        ratio = 20 * explaining / fastest(predict, many, repeats=3)
        if name not in EXPLAINED:
            return [name, "", f"{ratio:.0f}", f"{explaining / seconds:.2f}"]
        exact = np.array(
            [exact_shapley(predict, X_test[i : i + 1], background) for i in range(8)]
        )
        ours = model.explain(X_test[:8], background).values.reshape(exact.shape)
    error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
    return [name, f"{error:.3f}", f"{ratio:.0f}", f"{explaining / seconds:.2f}"]


def _changed_reasons_of(name):
    """Return how often two backgrounds give another top reason, and the cost of more."""
    X, y, X_test, _ = _first_split(name)
    fit_alone(model := _model(name), X, y)
    bad = np.unique(y, return_counts=True)[1].argmin()
    risk = model.predict_proba(X_test)[:, bad]
    declined, shares, seconds = X_test[risk >= np.quantile(risk, 0.8)], [], {}
    for size in BACKGROUNDS:
        # With replacement, or two large draws from a small table would be nearly the same.
        draws = [X.sample(size, replace=True, random_state=seed) for seed in range(8)]
        tops = [model.explain(declined, draw).values[..., bad].argmax(1) for draw in draws]
        shares.append(np.mean([a != b for a, b in combinations(tops, 2)]))
        with threadpool_limits(1):
            seconds[size] = fastest(model.explain, declined, draws[0], repeats=3)
    cost = seconds[1000] / seconds[100]
    return [name, *(f"{share:.1%}" for share in shares), f"{cost:.1f}"]


def changed_reasons():
    header = ["table", *(f"{size:,} rows" for size in BACKGROUNDS), "time of 1,000 ÷ 100"]
    return table(header, on_each_core(_changed_reasons_of, LOANS))


def explanations():
    header = [
        "table",
        "error",
        "a row's time ÷ `predict`'s",
        "1,000 rows' time ÷ the fit's",
    ]
    return table(header, on_each_core(_explanations_of, ["ames", *EXPLAINED]))
