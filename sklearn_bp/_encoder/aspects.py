"""What can be taken of a column. Stored models name these, so none may ever change."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs.columns import Column, Factor, factorize
from .._network.arrays import Array

DAY = 86_400  # seconds


def _month(column: Column) -> Factor:
    days = column.numbers() // DAY
    months = np.nan_to_num(days).astype(int).astype("M8[D]").astype("M8[M]").astype(int)
    return factorize(np.where(np.isnan(days), np.nan, months % 12))


def _weekday(column: Column) -> Factor:
    return factorize(column.numbers() // DAY % 7)


def _hour(column: Column) -> Array:
    return np.asarray(column.numbers() % DAY / 3600)


ASPECTS: dict[str, Callable[[Column], Any]] = {
    "levels": Column.levels,
    "value": Column.numbers,
    "month": _month,  # 0 is January
    "weekday": _weekday,  # 0 is Thursday
    "hour": _hour,
}
