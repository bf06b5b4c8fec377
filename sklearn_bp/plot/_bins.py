"""Cutting a column into the bins of a panel."""

import datetime
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._encoder.base import Basis
from .._encoder.knots import Knots
from .._network.arrays import Array
from .._table.column import Column
from .._table.readers.levels import Categories
from .._table.times import DAY
from ._raw_table import RawTable

_MISSING = "(missing)"
_MAX_LEVELS = 12
_MIN_BINS, _MAX_BINS, _ROWS_PER_BIN = 10, 24, 100
_FINEST = 50  # steps across the axis, for values that each have a bar
_TAIL, _NEAR = 0.01, 0.15  # a tail is cut, unless it ends within this share of the range
_CROWDED = 0.2  # of the axis. If most rows lie within less, it is made logarithmic.
_SECONDS = {"days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True, kw_only=True)
class Axis:
    """Where a column's bins lie: first those on a scale, and then those with a label."""

    kind: str = "levels"  # or "numbers", "dates" or "durations"
    unit: str = ""
    # Of an asinh scale, which is logarithmic but near zero. None for a linear one.
    linear_width: float | None = None
    # (n_on_scale,) and (n_on_scale, 2). Dates are in seconds since 1970.
    positions: Array = field(default_factory=lambda: np.empty(0))
    edges: Array = field(default_factory=lambda: np.empty((0, 2)))
    labels: list[str]

    def values(self) -> list[Any]:
        """Return each bin's number, date or label."""
        positions = self.positions
        if self.kind == "dates":
            positions = (1000 * positions).round().astype("M8[ms]")
        return [*positions.tolist(), *self.labels]


class Bins(NamedTuple):
    """A column's rows, in bins."""

    axis: Axis
    codes: Array  # (n_rows,) each row's bin, or −1 if it has no weight
    donors: list[Array]  # for each bin, the rows whose cells stand for it


def cut(table: RawTable, index: int, model: BaseEstimator, weights: Array) -> Bins:
    """Return the bins of one column. None of them is empty."""
    reader, column = table.read(index, model)
    if isinstance(reader, Categories) or _suits_levels(column.numbers()[weights > 0]):
        return _cut_levels(table, index, column, weights)
    return _cut_amounts(column, getattr(reader, "unit", ""), weights)


def _suits_levels(numbers: Array) -> bool:
    """Tell a flag, or a few values that a scale would crowd, as 1, 2, 3 and 9999."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) <= 2:
        return True
    is_crowded = np.ptp(distinct) > _FINEST * np.diff(distinct).min()
    return len(distinct) <= _MAX_LEVELS and bool(is_crowded)


def _cut_levels(table: RawTable, index: int, column: Column, weights: Array) -> Bins:
    levels, codes, _ = column.levels()
    totals = np.bincount(codes, weights, len(levels))
    present = np.flatnonzero(totals).tolist()
    known = [code for code in present if levels[code] is not None]
    known.sort(key=lambda code: (-totals[code], str(levels[code])))
    kept, others = known[:_MAX_LEVELS], known[_MAX_LEVELS:]
    if len(others) == 1:
        kept, others = known, []

    rows = {code: np.flatnonzero((codes == code) & (weights > 0)) for code in kept}
    firsts = np.array([rows[code][0] for code in kept], int)
    cells = dict(zip(kept, table.cells(index, firsts), strict=True))
    if order := table.order_of_levels(index):
        kept.sort(key=lambda code: order.index(cells[code]))
    elif not column.is_text:
        kept.sort(key=lambda code: levels[code] or 0)

    # The cell tells True from 1, but a text's level has its commonest spelling.
    labels = [_label(levels[code] if column.is_text else cells[code]) for code in kept]
    members = [rows[code] for code in kept]
    donors = [some[:1] for some in members]
    missing = [code for code in present if levels[code] is None]
    for label, some in [(f"({len(others):,} others)", others), (_MISSING, missing)]:
        if some:
            labels.append(label)
            members.append(np.flatnonzero(np.isin(codes, some) & (weights > 0)))
            donors.append(members[-1])
    return Bins(Axis(labels=labels), _codes(members, len(codes)), donors)


def _cut_amounts(column: Column, unit: str, weights: Array) -> Bins:
    numbers, counted = column.numbers(), weights > 0
    is_code = np.isinf(numbers) | np.isin(numbers, _sentinels(column, counted))
    rows = np.flatnonzero(counted & ~is_code & ~np.isnan(numbers))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    if column.kind == "durations":
        typical = np.quantile(abs(numbers[rows]), 0.9)
        unit = next((u for u, size in _SECONDS.items() if typical >= 2 * size), "seconds")
        numbers = numbers / _SECONDS[unit]

    x = numbers[rows]
    edges, linear_width = _edges(x, weights[rows], is_dates=column.kind == "dates")
    places = np.searchsorted(edges[1:, 0], x, side="right")  # the tails go into the ends
    filled, starts = np.unique(places, return_index=True)
    members = np.split(rows, starts[1:])
    edges, donors, positions = edges[filled], [], []
    for some, (low, high) in zip(members, edges, strict=True):
        inside = some[(low <= numbers[some]) & (numbers[some] <= high)]
        median = inside[_quantile_index(weights[inside], 0.5)]
        positions.append(numbers[median])
        # Dates average over the bin, or one date's weekday and hour would bias it.
        donors.append(inside if column.kind == "dates" else np.array([median]))

    labels = []
    for code in np.unique(numbers[counted & is_code]):
        is_date = column.kind == "dates" and np.isfinite(code)
        labels.append(_label(np.datetime64(int(code), "s") if is_date else code))
        members.append(np.flatnonzero(counted & (numbers == code)))
    if len(missing := np.flatnonzero(counted & np.isnan(numbers))):
        labels.append(_MISSING)
        members.append(missing)
    donors += [some[:1] for some in members[len(donors) :]]
    axis = Axis(
        kind=column.kind,
        unit=unit,
        linear_width=linear_width,
        positions=np.array(positions),
        edges=edges,
        labels=labels,
    )
    return Bins(axis, _codes(members, len(numbers)), donors)


def _sentinels(column: Column, counted: Array) -> Array:
    """Return the values that the ensembles would take for sentinels, such as −9999."""
    knots = Knots.learn(0, "value", column, Basis(counted, _MAX_BINS, 2))
    return knots.knots[knots.codes] if knots else np.empty(0)


def _edges(x: Array, weights: Array, *, is_dates: bool) -> tuple[Array, float | None]:
    """Return (n_bins, 2) edges that look equally far apart, and the `linear_width`."""
    distinct, starts = np.unique(x, return_index=True)
    steps = np.diff(distinct)
    if len(distinct) <= _MAX_BINS and np.ptp(distinct) <= _FINEST * steps.min():
        return distinct[:, np.newaxis] + steps.min() * np.array([-0.5, 0.5]), None

    totals = np.add.reduceat(weights, starts)
    # Cap the weight of a frequent value, such as 0, or all others would count as tails.
    totals = totals.clip(max=np.delete(totals, totals.argmax()).sum() / 5)
    tail = min(max(_TAIL, 1.5 / len(x)), 0.1)  # at least one row
    marks = distinct[_quantile_index(totals, [tail, 0.2, 0.8, 1 - tail])]
    low, high = marks[[0, -1]] if marks[0] < marks[-1] else distinct[[0, -1]]
    reach = _NEAR * (high - low)
    shown = distinct[(low - reach <= distinct) & (distinct <= high + reach)]
    low, high = shown[[0, -1]]
    n_bins = int(np.clip(len(x) // _ROWS_PER_BIN, _MIN_BINS, _MAX_BINS))
    step = _usual_step(shown)

    # With both signs, too small a linear part would split one hump into two.
    sizes = abs(distinct[distinct != 0])
    linear_width = float(np.quantile(sizes, 0.5 if low < 0 < high else 0.05))
    bulk = _bulk(marks)
    is_heavy = bulk < _CROWDED and 1.5 * bulk < _bulk(np.arcsinh(marks / linear_width))
    # Whole numbers up to a few dozen read best with a bar each.
    if is_heavy and not is_dates and high - low > _MAX_BINS * step:
        start, stop = np.arcsinh(np.array([low, high]) / linear_width)
        borders = linear_width * np.sinh(np.linspace(start, stop, n_bins + 1))
        borders[[0, -1]] = low, high  # to the last bit
        return np.column_stack([borders[:-1], borders[1:]]), linear_width

    # A whole number of steps, or bins would hold unequal numbers of integers.
    width = step * np.ceil((high - low + step) / (n_bins * step) - 1e-9)
    borders = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    return np.column_stack([borders[:-1], borders[1:]]), None


def _usual_step(distinct: Array) -> float:
    """Return the usual distance between neighbours: of months, their mean length."""
    steps = np.diff(distinct)
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.isclose(steps, median, rtol=0.15, atol=0)].mean())


def _bulk(marks: Array) -> float:
    """Return the share of the outer quantiles' range that lies between the inner ones."""
    return float((marks[2] - marks[1]) / (marks[3] - marks[0] or 1))


def _quantile_index(weights: Array, levels: float | list[float]) -> Array:
    ranks = np.cumsum(weights)
    return np.asarray(ranks.searchsorted(np.multiply(levels, ranks[-1])))


def _codes(members: list[Array], n_rows: int) -> Array:
    codes = np.full(n_rows, -1)
    for code, rows in enumerate(members):
        codes[rows] = code
    return codes


def _label(cell: Any) -> str:
    """Write a value alike, whatever library or dtype held it."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[s]").item()
    elif isinstance(cell, np.timedelta64):
        cell = cell.astype("m8[us]").item()
    if isinstance(cell, datetime.datetime):
        return str(cell.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(cell, datetime.timedelta):
        return str(datetime.timedelta(seconds=cell.total_seconds())).removesuffix(
            ", 0:00:00"
        )
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if float(cell).is_integer() else f"{cell:.7g}"
    return str(cell)
