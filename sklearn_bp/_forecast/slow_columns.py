"""A rough effect of the columns that change slowly, such as a price.

A moving average would absorb it before the networks saw it. So it is read from how y moves
when such a column does, and is kept out of the average. The networks then learn its shape.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array
from .._table.column import Column, Level
from .._table.frame import Frame
from .._table.schema import Schema, ignore
from .._table.table import Role, Table
from .._table.times import DAY
from .events import CLEAR, other_columns
from .history import History
from .panel import Panel, ratio

_MOST_LEVELS, _MOST_TERMS = 12, 32  # of a category, and of the regression
_MOST_LOG = 5  # of a relative effect


class _Term(NamedTuple):
    """A column of numbers, or the flag of one level of a category."""

    column: int
    is_flag: bool
    level: Level = None
    for_gaps: float = 0  # among numbers

    def values(self, column: Column) -> Array:
        if self.is_flag:
            levels, codes, _ = column.levels()
            return np.asarray(np.array([v == self.level for v in levels], float)[codes])
        numbers = column.numbers()
        return np.where(np.isfinite(numbers), numbers, self.for_gaps)


def slow_effects(panel: Panel, table: Table, history: History, places: Array) -> Array:
    """Return the effect in each of the panel's rows. In a relative one, it is a logarithm.

    `places` are those of the table's rows in the panel, or −1.
    """
    none, rows = np.zeros(len(panel.y)), np.flatnonzero(places >= 0)
    if not other_columns(table):
        return none
    assert table.time_column is not None
    sample = panel.take(places[rows])
    y = ratio(sample.by_cell(sample.y), sample.cell_weights)
    is_seen = y > 0 if panel.is_relative else sample.cell_weights > 0
    later, earlier = _neighbours(sample, is_seen, table.columns[table.time_column].kind)

    terms: list[_Term] = []
    moves = []
    for term in _terms(table, rows):
        values = term.values(table.columns[term.column].take(rows))
        values = values - sample.mean_by_series(values)[sample.series]
        cells = ratio(sample.by_cell(values), sample.cell_weights)
        move = cells[later] - cells[earlier]
        if len(terms) < _MOST_TERMS and _is_slow(cells[later], move):
            terms.append(term)
            moves.append(move)
    if not terms:
        return none

    if panel.is_relative:
        changes, units = np.log(y[later] / y[earlier]), np.ones(panel.n_series)
    else:
        changes, series = y[later] - y[earlier], later[1]
        counts = np.bincount(series, None, panel.n_series)
        units = ratio(np.bincount(series, abs(changes), panel.n_series), counts)
        changes = ratio(changes, units[series])
    slopes = _clear_slopes(np.transpose(moves), changes)
    if not slopes.any():
        return none
    effects = history.apply(partial(_effects, table.schema, terms, slopes))
    effects = effects[~np.isnan(history.times)]
    # A zero was in no pair, and its row may hold anything, such as a price of 9999.
    is_used = (panel.y > 0) | (not panel.is_relative)
    means = ratio(panel.mean_by_series(effects * is_used), panel.mean_by_series(is_used))
    effects = (effects - means[panel.series]) * units[panel.series]
    return np.asarray(effects.clip(-_MOST_LOG, _MOST_LOG) if panel.is_relative else effects)


def _terms(table: Table, rows: Array) -> Iterator[_Term]:
    for index in other_columns(table):
        column = table.columns[index].take(rows)
        if table.roles[index] is Role.CATEGORY:
            levels, codes, _ = column.levels()
            if len(levels) <= _MOST_LEVELS:  # the commonest is the base
                for code in np.argsort(np.bincount(codes), kind="stable")[:-1]:
                    yield _Term(index, is_flag=True, level=levels[code])
        elif (is_known := np.isfinite(column.numbers())).any():
            median = float(np.median(column.numbers()[is_known]))
            yield _Term(index, is_flag=False, for_gaps=median)


def _neighbours(
    panel: Panel, is_seen: Array, kind: str
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Return pairs of a series' cells, a period apart or, to cancel the weekday, a week."""
    times = panel.period_times
    before = np.arange(len(times)) - 1
    if kind == "dates" and panel.step < 7 * DAY <= panel.span / 4:
        before = np.searchsorted(times, times - 7 * DAY, "right") - 1
    periods, series = np.nonzero(is_seen & is_seen[before] & (before >= 0)[:, np.newaxis])
    return (periods, series), (before[periods], series)


def _is_slow(values: Array, moves: Array) -> bool:
    """Tell whether centred values outlast their moves, which go both ways.

    A column that only rises, such as the year, cannot be told from the trend.
    """
    return bool(moves @ moves < values @ values and abs(moves.sum()) < abs(moves).sum() / 2)


def _clear_slopes(moves: Array, changes: Array) -> Array:
    """Regress the changes of y on the moves, and keep the slopes that are beyond doubt."""
    scales = np.linalg.norm(moves, axis=0)
    moves, changes = (moves - moves.mean(axis=0)) / scales, changes - changes.mean()
    is_kept = np.ones(len(scales), bool)
    while is_kept.any():
        kept = moves[:, is_kept]
        inverse = np.linalg.pinv(kept.T @ kept, 1e-9, hermitian=True)
        slopes = inverse @ (kept.T @ changes)
        errors = changes - kept @ slopes
        variance = errors @ errors / max(len(errors) - len(slopes) - 1, 1e-9)
        scores = ratio(slopes**2, variance * np.diag(inverse), otherwise=np.inf)
        if scores.min() > CLEAR**2:
            scales[is_kept] = slopes / scales[is_kept]
            break
        is_kept[np.flatnonzero(is_kept)[scores.argmin()]] = False
    return np.where(is_kept, scales, 0)


def _effects(schema: Schema, terms: list[_Term], slopes: Array, frame: Frame) -> Array:
    parts = (
        slope * term.values(schema.read(frame, term.column, ignore))
        for term, slope in zip(terms, slopes, strict=True)
        if slope
    )
    return np.asarray(sum(parts))
