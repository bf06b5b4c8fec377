"""Fitting a forecast, in the four steps of docs/forecasting.md."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._ensemble.calibration import too_few_rows
from .._ensemble.fit import EnsembleFit, Settings, fit_ensemble
from .._ensemble.model import Ensemble
from .._ensemble.targets import Targets, with_mean_one
from .._inputs.regression import Regression
from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .._table.column import Column
from .._table.frame import Frame
from .._table.schema import ignore
from .._table.table import Table
from .backtest import backtest, importances
from .curves import LevelCurves
from .detection import find_series_columns
from .events import without_accidents
from .history import History
from .model import Forecast, OutputForecast, Places
from .panel import Panel, ratio
from .remainder import Remainder, smoothed, window_for
from .seasons import learn_seasons
from .series import SeriesIndex
from .slow_columns import slow_effects
from .smoothing import smooth
from .splits import check_two_times, in_blocks
from .widths import Widths

_ENSEMBLE_SHARE = 0.8  # of `max_time`. Smoothing and the backtest cannot be cut short.


@dataclass(frozen=True, kw_only=True)
class _Learned:
    """What the ensemble predicts for the rows of a panel: (n_rows, n_outputs)."""

    out_of_fold: Array
    fitted: Array
    at_the_end: Array  # had each row come at the last time, in the same season


@borrowing_threads
def fit_forecast(
    frame: Frame,
    table: Table,
    task: Regression,
    y: Array,
    weights: Array,
    settings: Settings,
) -> tuple[Forecast, EnsembleFit, Table]:
    """Return the forecast, what its backtest says, and the table with its series."""
    time_column = table.time_column
    assert time_column is not None
    times = table.times_of(weights > 0)
    check_two_times(times)
    series_columns = table.series_columns
    if series_columns is None:
        series_columns = find_series_columns(table, times, y)
    table = table.with_series(series_columns)
    if settings.cluster is None:
        history = History.in_memory(frame, table, y, weights)
    else:
        history = History.on_cluster(settings.cluster, table)
    used = np.flatnonzero(~np.isnan(history.times))
    index = SeriesIndex.learn(history.series_columns, used)
    codes = index.codes(list(history.series_columns.values()), len(history.times))
    places = Places(history.times, codes).take(used)
    panels = _panels(history, used, index.find(places.codes), len(index))

    # 1. Take each series' moving average out of y.
    has_dates = table.columns[time_column].kind == "dates"
    window = window_for(panels[0], has_dates)
    in_panel = np.full(len(history.times), -1)
    in_panel[used] = np.arange(len(used))
    of_table = in_panel[history.in_table]
    usual = [without_accidents(panel, table, of_table) for panel in panels]
    remainders = [
        Remainder.of(
            panel, slow_effects(panel, table, history, of_table), window, task.head.degree
        )
        for panel in usual
    ]

    # 2. Let an ordinary ensemble learn the remainder.
    fit, learned = _learn_remainder(table, history, used, panels, remainders, settings)

    # 3. Take what it learned out of y, and smooth what is left: the level.
    outputs, for_backtest, widths = [], [], None
    for k, (panel, remainder) in enumerate(zip(panels, remainders, strict=True)):
        spreads = remainder.spreads[panel.series]
        known = spreads * learned.out_of_fold[:, k]
        seasons, effects = learn_seasons(
            usual[k],
            remainder.values - known,
            remainder.weights,
            window if has_dates else 0,
        )
        known += effects
        # The networks are flat beyond the last time. So whatever slow change they have
        # put down to the time belongs to the level, which can continue it.
        change = spreads * (learned.at_the_end[:, k] - learned.fitted[:, k])
        as_at_the_end = known + smoothed(usual[k], change, window)
        levels = smooth(panel, as_at_the_end)
        curves = LevelCurves.of(panel, known, levels, index)
        if task.head.has_log_link:
            curves = curves.above_zero(panel)
        all_spreads = np.append(remainder.spreads, np.median(remainder.spreads))
        outputs.append(OutputForecast(curves=curves, spreads=all_spreads, seasons=seasons))
        for_backtest.append(as_at_the_end)
        if settings.quantile_levels is not None:
            widths = Widths.learn(
                settings.quantile_levels,
                panel.without(levels.pauses.ended),
                as_at_the_end,
                remainder.spreads,
                levels,
                curves,
            )
    forecast = Forecast(
        ensemble=fit.ensemble,
        time_column=time_column,
        last_time=float(places.times.max()),
        index=index,
        outputs=outputs,
        widths=widths,
    )
    if task.head.has_log_link:
        _match_totals(forecast, panels, places, learned.fitted)

    # 4. Judge the whole by forecasting later rows from earlier ones.
    targets = Targets.of_quantities(task, history.y[used], history.sample_weight[used])
    losses, predictions = backtest(
        panels, for_backtest, index, targets, history.times, settings.splitter, settings.rng
    )
    warnings = list(fit.warnings)
    if widths is not None:
        is_tested = ~np.isnan(predictions[used, 0])
        if message := too_few_rows(widths.levels, targets.sample_weight[is_tested]):
            warnings.append(message)
    fit = replace(
        fit,
        losses=losses,
        cv_predictions=predictions if settings.wants_cv_predictions else None,
        importances=importances(
            forecast, places, learned.out_of_fold, targets, fit.importances
        ),
        warnings=warnings,
    )
    return forecast, fit, table


def _panels(history: History, used: Array, series: Array, n_series: int) -> list[Panel]:
    """Return a panel for each output."""
    return [
        Panel(
            times=history.times[used],
            series=series,
            y=y,
            sample_weight=with_mean_one(history.sample_weight[used], len(used)),
            n_series=n_series,
            is_relative=bool(y.min() >= 0),
        )
        for y in history.y[used].T
    ]


def _learn_remainder(
    table: Table,
    history: History,
    used: Array,
    panels: list[Panel],
    remainders: list[Remainder],
    settings: Settings,
) -> tuple[EnsembleFit, _Learned]:
    """Fit the ensemble on the table's rows, and predict all that are `used`."""
    assert table.time_column is not None
    series = panels[0].series
    y, weights = np.zeros(history.y.shape), np.zeros(len(history.y))
    y[used] = np.transpose([ratio(r.values, r.spreads[series]) for r in remainders])
    weights[used] = panels[0].sample_weight * np.mean(
        [r.weights for r in remainders], axis=0
    )
    y, weights = y[history.in_table], weights[history.in_table]

    # Squared error gives the remainder's mean under every loss. That sets only the weights.
    targets = Targets.of_quantities(Regression("squared_error"), y, weights)
    splitter = replace(settings.splitter, y=y)
    inner = replace(
        settings,
        splitter=in_blocks(splitter, history.times[history.in_table], settings.rng),
        budget=settings.budget.until(_ENSEMBLE_SHARE),
        quantile_levels=None,
        wants_cv_predictions=True,
        cluster=None,
        # What long runs gain between the training blocks does not carry into the future.
        goes_further=False,
    )
    fit = fit_ensemble(table, targets, inner)
    assert fit.cv_predictions is not None

    last_time = history.times[used].max()
    both = history.apply(partial(_now_and_at, fit.ensemble, table.time_column, last_time))
    fitted, at_the_end = both[:, 0], both[:, 1]
    out_of_fold = fitted.copy()  # which rows outside the table are already
    was_held_out = ~np.isnan(fit.cv_predictions[:, 0])
    out_of_fold[history.in_table[was_held_out]] = fit.cv_predictions[was_held_out]
    return fit, _Learned(
        out_of_fold=out_of_fold[used], fitted=fitted[used], at_the_end=at_the_end[used]
    )


def _now_and_at(ensemble: Ensemble, time_column: int, time: float, frame: Frame) -> Array:
    """Predict the rows, and again at another time but with the same calendar parts."""
    rows = ensemble.encoder.encode(frame, ignore)
    now = ensemble.predict_rows(rows)
    for place, encoding in enumerate(ensemble.encoder.unsupervised):
        if (encoding.column, encoding.aspect) == (time_column, "value"):
            rows.positions[:, place] = encoding.locate(Column("numbers", np.array([time])))
    return np.stack([now, ensemble.predict_rows(rows)], axis=1)


def _match_totals(
    forecast: Forecast, panels: list[Panel], places: Places, fitted: Array
) -> None:
    """Rescale the past of each level, in place, so that its fitted values add up to y."""
    for _ in range(3):  # since the present level does not move
        predictions = forecast.combine(fitted, places).T
        for output, panel, own in zip(forecast.outputs, panels, predictions, strict=True):
            shortfall = ratio(panel.mean_by_series(panel.y), panel.mean_by_series(own), 1)
            is_past = output.curves.knots < panel.period_times[-1]
            output.curves.levels[:-1, is_past] *= shortfall[:, np.newaxis]
