"""Forecasts beside exponential smoothing, boosted trees and the seasonal naive forecast."""

import time
from functools import partial

import numpy as np
import pandas as pd

from sklearn_bp import BPEnsembleRegressor

from . import peers, scores
from .forecast_tables import FRESH, TASKS, TUNING, split
from .measure import in_new_process, on_each_core, peak_growth, table
from .work import fit_alone

_LONG_SEASON = 24  # periods, beyond which AutoETS takes no season


def _ets(y, task):
    from statsforecast.models import MSTL, AutoETS

    model = AutoETS(task.season)
    if task.season > _LONG_SEASON:
        model = MSTL([*task.shorter_seasons, task.season])
    return model.forecast(y, task.n_ahead)["mean"]


def _last_season(y, task):
    return np.resize(y[-task.season :], task.n_ahead)


def _evaluate(name):
    """Return the count of series, the four RMSSEs, our coverage and our seconds."""
    past, future = split(name)
    history = past.groupby(["time", "series"]).y.mean().unstack()
    step_sizes = np.sqrt((history.diff() ** 2).mean())

    def rmsse(predictions):
        errors = np.sqrt(((future.y - predictions) ** 2).groupby(future.series).mean())
        return (errors / step_sizes)[step_sizes > 0].mean()

    def each_series(method):
        ahead = {key: method(y.to_numpy(), TASKS[name]) for key, y in history.items()}
        ahead = pd.DataFrame(ahead, index=np.unique(future.time)).stack()
        return ahead.loc[list(zip(future.time, future.series, strict=True))].to_numpy()

    model = BPEnsembleRegressor(time_feature="time", quantiles=[0.05, 0.95], random_state=0)
    trees = peers.skrub_pipeline(classes=False)
    seconds = fit_alone(model, past.drop(columns="y"), past.y)
    fit_alone(trees, past.drop(columns="y"), past.y)
    X = future.drop(columns="y")
    inside = future.y.between(*model.predict_quantiles(X).T).mean()
    forecasts = [
        model.predict(X),
        each_series(_ets),
        trees.predict(X),
        each_series(_last_season),
    ]
    return history.shape[1], *map(rmsse, forecasts), inside, seconds


def _compare(names):
    results = np.array(on_each_core(_evaluate, names))
    n_series, errors = results[:, 0], results[:, 1:5]
    inside, seconds = results[:, 5], results[:, 6]
    rows = [
        [
            f"{name} ({n_series[k]:.0f})",
            *scores.cells(errors[k], digits=2),
            f"{inside[k]:.0%}",
            f"{seconds[k]:.1f} s",
        ]
        for k, name in enumerate(names)
    ]
    rows += [[*row, "", ""] for row in scores.summary(errors)]
    models = ["our ensemble", "ETS", "skrub", "seasonal naive"]
    return (
        f"{table(['table (series)', *models, 'inside', 'our fit'], rows)}\n\n"
        f"On average, {inside.mean():.1%} of the rows are inside our 90% range."
    )


fresh = partial(_compare, list(FRESH))
tuning = partial(_compare, list(TUNING))


def _fit_many(n_series, n_months):
    rng, months = (
        np.random.default_rng(0),
        pd.date_range("2015", periods=n_months, freq="MS"),
    )
    names = np.array([f"item {k}" for k in range(n_series)], object)
    X = pd.DataFrame({"month": months.repeat(n_series), "item": np.tile(names, n_months)})
    walks = rng.normal(0, 0.02, (n_months, n_series)).cumsum(axis=0)
    season = 0.2 * np.sin(np.pi * months.month.to_numpy() / 6)[:, np.newaxis]
    y = np.exp(
        rng.normal(5, 2, n_series) + walks + season + rng.normal(0, 0.05, walks.shape)
    )
    model = BPEnsembleRegressor(
        time_feature="month", quantiles=[0.05, 0.95], random_state=0
    )
    start = time.perf_counter()
    growth = peak_growth(model.fit, X, y.ravel())
    return time.perf_counter() - start, growth


def many_series():
    seconds, growth = in_new_process(_fit_many, 10_000, 100)
    return (
        f"10,000 made-up series of 100 months, with quantiles, take {seconds:.0f} s on two "
        f"cores, and {growth:,.0f} MB beyond the frame."
    )
