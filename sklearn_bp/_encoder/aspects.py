"""What can be taken of a column. Stored models name these, so none may ever change."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .._table.readers.text import word_pattern
from .._table.times import DAY, YEAR
from .words import count_words, digests


def _month_and_day(seconds: Array) -> tuple[Array, Array]:
    """Return both, counted from 0. The arithmetic starts each year on 1 March."""
    days = (seconds // DAY + 719_468) % 146_097  # into the calendar's cycle of 400 years
    years = (days - days // 1460 + days // 36_524 - days // 146_096) // 365
    days = days - (365 * years + years // 4 - years // 100)
    months = (5 * days + 2) // 153
    return (months + 2) % 12, days - (153 * months + 2) // 5


def _weekday(seconds: Array) -> Array:
    weekday: Array = seconds // DAY % 7  # 0 is Thursday
    return weekday


def _anniversary(seconds: Array) -> Array:
    """Number a day such as the 25th of December."""
    month, day = _month_and_day(seconds)
    number: Array = 31 * month + day
    return number


def _nth_weekday(seconds: Array) -> Array:
    """Number a day such as the fourth Thursday of November."""
    month, day = _month_and_day(seconds)
    number: Array = 35 * month + 7 * (day // 7) + _weekday(seconds)
    return number


# Functions of the seconds since 1970, on the column's clock. They are plain arithmetic, so
# that NaN stays NaN and the ONNX export can trace them.
CALENDAR: dict[str, Callable[[Array], Array]] = {
    "hour": lambda seconds: seconds % DAY / 3600,
    "weekday": _weekday,
    "day": lambda seconds: _month_and_day(seconds)[1],
    "month": lambda seconds: _month_and_day(seconds)[0],
    "sine": lambda seconds: np.sin(2 * np.pi * (seconds / YEAR)),
    "cosine": lambda seconds: np.sin(2 * np.pi * (seconds / YEAR + 0.25)),
    "anniversary": _anniversary,
    "nth weekday": _nth_weekday,
}


def _of_calendar(part: Callable[[Array], Array], column: Column) -> Column:
    return Column("numbers", part(column.numbers()))


_WORD_IN_1_2 = (
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|\w+|\S"  # for release 1.2's models
)
ASPECTS: dict[str, Callable[[Column], Any]] = {
    "levels": lambda column: column,
    "value": lambda column: column,
    "terms": lambda column: count_words(column, word_pattern().pattern),
    "words": partial(count_words, pattern=_WORD_IN_1_2),
    "digest": digests,
    **{name: partial(_of_calendar, part) for name, part in CALENDAR.items()},
}
