"""Which encodings each role of column gets."""

from typing import TypeAlias

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .._table.table import Role
from .._table.times import DAY, YEAR
from .base import Encoding
from .knots import Knots
from .levels import Levels
from .target_means import TargetMeans
from .words import Words

# The aspects that are taken of a column, each with its encoding.
Plan: TypeAlias = list[tuple[str, type[Encoding]]]

_AMOUNTS: Plan = [("value", Knots)]
_CATEGORIES: Plan = [("levels", Levels), ("levels", TargetMeans)]
_TEXT: Plan = [("terms", Words), ("digest", Levels), ("digest", TargetMeans)]
# By the length of the cycle, in seconds.
_CALENDAR: dict[float, Plan] = {
    DAY: [("hour", Knots)],
    7 * DAY: [("weekday", Levels)],
    YEAR / 12: [("day", Knots)],
    YEAR: [
        ("month", Levels),
        ("sine", Knots),
        ("cosine", Knots),
        ("anniversary", TargetMeans),
        ("nth weekday", TargetMeans),
    ],
}
# The dates must span a cycle this often. Otherwise its calendar parts are only a proxy for
# the time, and mislead on later dates.
LEAST_CYCLES = 1.5


def plan_for(column: Column, role: Role, counted: Array) -> Plan:
    """Return the encodings to try, given which rows have any weight."""
    if role is Role.IGNORED:
        return []
    if role is Role.TEXT:
        return _TEXT
    if role is not Role.AMOUNT:
        return _CATEGORIES
    plan = list(_AMOUNTS)
    if column.kind == "dates":
        seconds = column.numbers()[counted]
        span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
        for cycle, parts in _CALENDAR.items():
            if span >= LEAST_CYCLES * cycle:
                plan += parts
    return plan
