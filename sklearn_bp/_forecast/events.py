"""Pauses and wild values, which the networks are to learn only if they can be foreseen."""

import numpy as np

from .._network.arrays import Array
from .._table.table import Role, Table
from .._table.times import YEAR
from .panel import Panel, ratio
from .pauses import Pauses
from .steps import find_odd

CLEAR = 4  # standard errors


def without_accidents(panel: Panel, table: Table, places: Array) -> Panel:
    """Give no weight to the pauses and the odd values that no column marks.

    `places` are those of the table's rows in the panel, or −1.
    """
    is_idle = Pauses.of(panel).all
    values = ratio(panel.by_cell(panel.y), panel.cell_weights)
    is_odd = find_odd(panel, values, (panel.cell_weights > 0) & ~is_idle)
    is_odd &= ~_are_holidays(panel, is_odd)

    rows = np.flatnonzero(places >= 0)
    cells = panel.periods[places[rows]], panel.series[places[rows]]
    is_accident = is_idle | is_odd
    is_marked = _are_marked(table, rows, is_accident[cells])
    is_accident[cells[0][is_marked], cells[1][is_marked]] = False
    return panel.without(is_accident)


def _are_holidays(panel: Panel, is_odd: Array) -> Array:
    """Flag the cells whose series was odd about a year earlier or later."""
    times, result = panel.period_times, np.zeros(is_odd.shape, bool)
    n_before = np.vstack([np.zeros(panel.n_series), np.cumsum(is_odd, axis=0)])
    margin = max(YEAR / 52, panel.step / 2)  # a holiday on a fixed weekday moves
    for then in (times - YEAR, times + YEAR):
        first, stop = np.searchsorted(times, [then - margin, then + margin])
        result |= n_before[stop] > n_before[first]
    return result


def _are_marked(table: Table, rows: Array, is_event: Array) -> Array:
    """Flag the rows in which a column leaves its usual value, if most are events."""
    result = np.zeros(len(rows), bool)
    if is_event.all() or not is_event.any():
        return result
    for index in other_columns(table):
        codes = table.columns[index].take(rows).levels().codes
        is_unusual = codes != np.bincount(codes[~is_event]).argmax()
        if is_unusual[~is_event].mean() >= 0.5 or not is_unusual.any():
            continue
        score = np.corrcoef(is_unusual, is_event)[0, 1] * np.sqrt(len(rows))
        if is_event[is_unusual].mean() > 0.5 and score > CLEAR:
            result |= is_unusual
    return result


def other_columns(table: Table) -> list[int]:
    """Return the categories and numbers that are neither the time nor a series' name."""
    own = {table.time_column, *(table.series_columns or [])}
    return [
        index
        for index, (column, role) in enumerate(zip(table.columns, table.roles, strict=True))
        if index not in own
        and (role is Role.CATEGORY or (role is Role.AMOUNT and column.kind == "numbers"))
    ]
