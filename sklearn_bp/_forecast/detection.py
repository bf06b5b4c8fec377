"""`series_features="auto"`: which columns name a series."""

import numpy as np

from .._network.arrays import Array
from .._rows.base import sampled
from .._table.table import Role, Table

# So many rows are looked at, in whole periods, of which there are at least so many.
_ROWS, _LEAST_PERIODS = 20_000, 8
_MAX_TRIED = 1000  # sets of columns
# Columns tell the rows apart if chance would put so many pairs of rows in one series and
# period, and they put at most this share of that.
_ENOUGH_PAIRS, _STRAY_SHARE = 15, 0.05
# If none do, some rows may be there twice. A larger share takes more pairs to be sure.
_MANY_PAIRS, _TWICE_SHARE = 40, 0.25
# Levels are series in any case if their sizes differ by this factor, they explain this
# share of the variance of ln |y|, and they have so many rows on average.
_SIZE_RATIO, _EXPLAINED, _ROWS_PER_SERIES = 10, 0.8, 8


def find_series_columns(table: Table, times: Array, y: Array) -> list[int]:
    """Return the columns, given the (n_rows,) times that are NaN in rows of no use."""
    usable = np.flatnonzero(~np.isnan(times))
    return _telling_rows_apart(table, times, usable) or _of_unlike_size(table, y, usable)


def _telling_rows_apart(table: Table, times: Array, rows: Array) -> list[int]:
    """Return the fewest columns that leave one row to each series and period.

    Customers who seldom buy twice on a day are no series: chance alone keeps them apart.
    """
    distinct, periods = np.unique(times[rows], return_inverse=True)
    share = max(_ROWS / len(rows), _LEAST_PERIODS / len(distinct))
    is_picked = np.isin(periods, sampled(0, len(distinct), share))
    rows, periods = rows[is_picked], _numbered(periods[is_picked])
    in_one_period = _n_pairs(periods)
    across_periods = len(rows) * (len(rows) - 1) / 2 - in_one_period
    if not in_one_period or not across_periods:
        return []

    candidates = _candidates(table, rows)
    order = list(candidates)
    # Sets of columns, each with its rows' series. Smaller sets come first.
    queue: list[tuple[list[int], Array]] = [([], np.zeros(len(rows), np.int64))]
    n_tried = 0
    next_best: list[int] = []
    share_to_beat = _TWICE_SHARE
    while queue and n_tried < _MAX_TRIED:
        columns, series = queue.pop(0)
        start = order.index(columns[-1]) + 1 if columns else 0
        for column in order[start:]:
            n_tried += 1
            finer = _combined(series, candidates[column])
            together = _n_pairs(_combined(finer, periods))
            by_chance = in_one_period * (_n_pairs(finer) - together) / across_periods
            if by_chance < min(_ENOUGH_PAIRS, len(rows) / 4):
                continue  # the series are too many, and more columns would add to them
            if together <= _STRAY_SHARE * by_chance:
                return sorted([*columns, column])
            if by_chance >= _MANY_PAIRS and together <= share_to_beat * by_chance:
                # More columns must do clearly better, and not only by luck.
                next_best, share_to_beat = [*columns, column], together / by_chance / 2
            if finer.max() > series.max():
                queue.append(([*columns, column], finer))
    return sorted(next_best)


def _candidates(table: Table, rows: Array) -> dict[int, Array]:
    """Return the codes of the categories, and then those of whole numbers, such as IDs."""
    categories, whole_numbers = {}, {}
    for index, (column, role) in enumerate(zip(table.columns, table.roles, strict=True)):
        if role in (Role.CATEGORY, Role.ID):
            categories[index] = _numbered(column.take(rows).levels().codes)
        elif index == table.time_column or table.signs[index]:
            continue
        elif role is Role.AMOUNT and column.kind == "numbers":
            values = column.take(rows).numbers()
            if np.array_equal(values, np.floor(values)):
                whole_numbers[index] = _numbered(column.take(rows).levels().codes)
    return categories | whole_numbers


def _of_unlike_size(table: Table, y: Array, rows: Array) -> list[int]:
    """Return categories whose levels are too unlike to share one scale.

    At irregular times, or with many rows to a period, nothing else shows the series.
    """
    sizes = abs(y.reshape(len(y), -1)[rows, 0])
    rows, logs = rows[sizes > 0], np.log(sizes[sizes > 0])
    candidates = {
        int(index): _numbered(table.columns[index].take(rows).levels().codes)
        for index in np.flatnonzero(table.has_role(Role.CATEGORY))
    }
    chosen, series = [], np.zeros(len(rows), np.int64)
    left = logs - logs.mean() if len(rows) else logs
    while len(rows):
        options = []
        for column, codes in candidates.items():
            finer = _combined(series, codes)
            means = np.bincount(finer, left) / np.bincount(finer)
            if np.ptp(means) >= np.log(_SIZE_RATIO) and len(rows) >= _ROWS_PER_SERIES * len(
                means
            ):
                options.append((np.var(left - means[finer]), column, finer, means))
        if not options:
            break
        _, column, series, means = min(options, key=lambda option: option[0])
        chosen.append(column)
        left = left - means[series]
    is_explained = len(chosen) > 0 and np.var(left) <= (1 - _EXPLAINED) * np.var(logs)
    return sorted(chosen) if is_explained else []


def _numbered(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _combined(first: Array, second: Array) -> Array:
    return _numbered(first * (second.max() + 1) + second)


def _n_pairs(codes: Array) -> float:
    """Count the pairs of rows that have the same code."""
    counts = np.bincount(codes).astype(float)
    return float(counts @ (counts - 1) / 2)
