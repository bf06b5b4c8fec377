"""Judging a forecast: its loss on later rows, and what each column is worth."""

import numpy as np

from .._ensemble.importance import as_shares
from .._ensemble.splitting import Splitter
from .._ensemble.targets import Losses, Targets
from .._inputs.splits import given_splits
from .._network.arrays import Array
from .._network.heads import Head
from .._rows.base import sampled
from .curves import LevelCurves
from .model import TINY, Forecast, Places
from .panel import Panel
from .series import SeriesIndex
from .smoothing import factor, smooth
from .splits import in_time_order

_ROWS_FOR_IMPORTANCES = 20_000


def backtest(
    panels: list[Panel],
    remainders: list[Array],
    index: SeriesIndex,
    targets: Targets,
    times: Array,
    splitter: Splitter,
    rng: np.random.Generator,
) -> tuple[Losses, Array]:
    """Smooth each fold's training rows anew, and predict its test rows.

    The `remainders` are out of fold. `times` is of all rows, and NaN in those that the
    panels lack. Return the losses, and (n_rows, n_outputs) predictions or NaN.
    """
    is_used = ~np.isnan(times)
    place = np.cumsum(is_used) - 1  # in the panels
    splitter = in_time_order(splitter, times, rng)
    result = np.full((len(times), len(panels)), np.nan)
    tested, predictions, constants = [], [], []
    given = given_splits(splitter.cv, splitter.X, splitter.y, splitter.groups, len(times))
    splits = [(train[is_used[train]], test[is_used[test]]) for train, test in given]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]

    # A series that had not begun says nothing of those that the model is to forecast.
    # Under a log link zeros are no beginning, since the start would have an infinite loss.
    begins = np.asarray(targets.values.any(axis=1) | (not targets.head.has_log_link))
    after_a_start = [split for split in splits if begins[place[split[0]]].any()]
    for train, test in after_a_start or splits:
        seen = place[train][begins[place[train]]]
        had_begun = np.isin(panels[0].series[place[test]], panels[0].series[seen])
        if had_begun.any() and splitter.groups is None:
            test = test[had_begun]
        for k, (panel, remainder) in enumerate(zip(panels, remainders, strict=True)):
            result[test, k] = _predict(
                panel, remainder, index, place[train], place[test], targets.head
            )
        tested.append(place[test])
        predictions.append(targets.in_network_units(result[test]))
        constants.append(targets.take(place[train]).constant(len(test)))
    if not tested:
        raise ValueError(
            "No fold has both training and test rows with a time and a weight above zero. "
            "Check cv, groups and sample_weight."
        )
    tested_targets = targets.take(np.concatenate(tested))
    return tested_targets.judge(np.hstack(predictions), np.hstack(constants)), result


def _predict(
    panel: Panel,
    remainder: Array,
    index: SeriesIndex,
    train: Array,
    test: Array,
    head: Head,
) -> Array:
    earlier = panel.take(train)
    smoothed = smooth(earlier, remainder[train])
    curves = LevelCurves.of(earlier, remainder[train], smoothed, index)
    if head.has_log_link:
        curves = curves.above_zero(earlier)
    series = panel.series[test]
    level = curves.at(series, index.own_codes[series], panel.times[test])
    if panel.is_relative:
        return np.asarray(np.maximum(level * factor(remainder[test]), TINY))
    return np.asarray(level + remainder[test])


def importances(
    forecast: Forecast, places: Places, remainder: Array, targets: Targets, shares: Array
) -> Array:
    """Return each column's share of the rise of the loss when it is permuted.

    The time and the series act through the level. All the columns act through the
    ensemble's out-of-fold `remainder`, in which they have their `shares`.
    """
    rows = sampled(0, len(remainder), _ROWS_FOR_IMPORTANCES / len(remainder))
    others = np.random.default_rng(0).permutation(rows)
    own, targets = places.take(rows), targets.take(rows)

    def loss(remainder: Array, places: Places) -> float:
        return targets.loss(targets.in_network_units(forecast.combine(remainder, places)))

    plain = loss(remainder[rows], own)
    rises = shares * max(loss(remainder[others], own) - plain, 0)
    late = Places(places.times[others], own.codes)
    rises[forecast.time_column] += max(loss(remainder[rows], late) - plain, 0)
    for place, encoding in enumerate(forecast.index.columns):
        codes = own.codes.copy()
        codes[:, place] = places.codes[others, place]
        rises[encoding.column] += max(
            loss(remainder[rows], Places(own.times, codes)) - plain, 0
        )
    return as_shares(rises)
