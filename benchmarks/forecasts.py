"""Forecasts beside exponential smoothing and the seasonal naive forecast."""

import time

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sklearn_bp import BPEnsembleRegressor

from .forecast_tables import TASKS, split
from .measure import in_new_process, on_each_core, peak_growth, table
from .work import fit_alone

_LONG_SEASON = 24  # periods, beyond which AutoETS takes no season


def _ets(y, task):
    from statsforecast.models import MSTL, AutoETS

    model = MSTL(task.season) if task.season > _LONG_SEASON else AutoETS(task.season)
    return model.forecast(y, task.n_ahead)["mean"]


def _last_season(y, task):
    return np.resize(y[-task.season :], task.n_ahead)


def _evaluate(name):
    """Return the count of series, the three RMSSEs, our coverage and our seconds."""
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
    seconds = fit_alone(model, past.drop(columns="y"), past.y)
    X = future.drop(columns="y")
    inside = future.y.between(*model.predict_quantiles(X).T).mean()
    forecasts = model.predict(X), each_series(_ets), each_series(_last_season)
    return history.shape[1], *map(rmsse, forecasts), inside, seconds


def compare():
    results = np.array(on_each_core(_evaluate, list(TASKS)))
    scores, inside, seconds = results[:, 1:4], results[:, 4], results[:, 5]

    def cells(scores, inside, seconds):
        marked = [f"**{s:.2f}**" if s == scores.min() else f"{s:.2f}" for s in scores]
        return [*marked, f"{inside:.0%}", f"{seconds:.1f} s"]

    rows = [
        [name, f"{results[k, 0]:.0f}", *cells(scores[k], inside[k], seconds[k])]
        for k, name in enumerate(TASKS)
    ]
    rows.append(["mean", "", *cells(gmean(scores), inside.mean(), gmean(seconds))])
    header = ["table", "series", "sklearn_bp", "ETS", "seasonal naive", "inside", "our fit"]
    ratios = scores[:, :1] / scores[:, 1:]
    return (
        f"{table(header, rows)}\n\n"
        f"We have {gmean(ratios[:, 0]):.2f} of the error of ETS, and at worst "
        f"{ratios[:, 0].max():.2f}. Against the seasonal naive forecast those are "
        f"{gmean(ratios[:, 1]):.2f} and {ratios[:, 1].max():.2f}."
    )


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
