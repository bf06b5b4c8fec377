"""How each column of a table is read: decided in `fit`, and held to afterwards."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs.columns import NOT_DENSE, Column, Frame
from .._inputs.features import listing
from .._inputs.spelling import read_dates
from .._network.arrays import Array
from .aspects import ASPECTS, DAY, YEAR
from .base import Encoding
from .cautions import are_stamps, find_fault_in_text, find_strays, has_too_many_digits
from .knots import Knots
from .levels import MAX_LEVELS, Levels
from .profiles import Profile
from .target_means import TargetMeans
from .words import WORD, Words

MAX_COLUMNS = 20_000

# What is taken of each sort of column, and how that is encoded.
Plan = list[tuple[str, type[Encoding]]]
_NUMBERS: Plan = [("value", Knots)]
_CATEGORIES: Plan = [("levels", Levels), ("levels", TargetMeans)]
_TEXT: Plan = [("words", Words), ("digest", Levels), ("digest", TargetMeans)]
_CYCLES: dict[float, Plan] = {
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
CYCLE_OF = {aspect: length for length, plan in _CYCLES.items() for aspect, _ in plan}
# The dates must span a cycle this often. Otherwise its parts only stand in for the time,
# and mislead on the parts that come later.
_LAPS = 1.5
_LONG_TEXT = 5  # words, from which two people do not write the same by chance


class Schema:
    """Learns each column's kind while `read` goes through the table."""

    def __init__(
        self,
        frame: Frame,
        categorical_features: Any,
        text_features: Any = None,
        time_feature: Any = None,
    ) -> None:
        # pandas gives a frame this accessor if all its columns are sparse.
        if hasattr(getattr(frame.native, "sparse", None), "to_coo"):
            raise TypeError(NOT_DENSE)
        if frame.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"X has {frame.shape[1]:,} columns, and the ensembles take at most "
                f"{MAX_COLUMNS:,}. Select columns first, or use BPClassifierCV or "
                "BPRegressorCV."
            )
        self._frame, self.n_columns = frame, frame.shape[1]
        self._from_dtype = isinstance(categorical_features, str)
        self._finds_text = isinstance(text_features, str)
        self.is_categorical = _named("categorical_features", categorical_features, frame)
        self.is_text = _named("text_features", text_features, frame)
        timed = _named("time_feature", [time_feature] * (time_feature is not None), frame)
        self.time_column = int(timed.argmax()) if timed.any() else None
        for index in np.flatnonzero(sum([self.is_categorical, self.is_text, timed]) > 1):
            raise ValueError(
                f"Column {frame.names[index]!r} can be named in only one of "
                "categorical_features, text_features and time_feature."
            )
        self.kinds: list[str] = []
        self.zones: list[str] = []
        self.faults: dict[str, list[Any]] = defaultdict(list)
        # The table as numbers, without its IDs. And codes that only long texts share.
        self.matrix = np.zeros(frame.shape, order="F")
        self.profiles: list[Profile] = []
        self.long_texts: list[Array] = []
        self.times = np.full(frame.shape[0], np.nan)

    def read(self, counted: Array) -> Iterator[tuple[type[Encoding], int, str, Any]]:
        """Yield each encoding to try, with its column, its aspect and their values."""
        for index, column in enumerate(self._frame):
            column, fault = self._decide(index, column)
            if index == self.time_column:
                column, fault = _as_time(column, fault)
            self.kinds.append(column.kind)
            self.zones.append(column.zone)
            if fault:
                self.faults[fault].append(self._frame.names[index])
            has_order = not (self.is_text[index] or self.is_categorical[index])
            self.profiles.append(Profile.of(column, counted, has_order))
            if not has_order:
                plan = _TEXT if self.is_text[index] else _CATEGORIES
                self.matrix[:, index] = 0 if fault == "ids" else column.levels().codes
            else:
                self.matrix[:, index] = values = column.numbers()
                plan = _NUMBERS + (
                    _cycles(values[counted]) if column.kind == "dates" else []
                )
            if index == self.time_column:
                self.times = np.where(np.isinf(values), np.nan, values)
            if self.is_text[index]:
                self.long_texts.append(_long_texts(column))
            for aspect, kind in plan:
                yield kind, index, aspect, ASPECTS[aspect](column)

    def _decide(self, index: int, column: Column) -> tuple[Column, str | None]:
        """Flag the column as text or as a category. Return it as read, and its fault."""
        name, named = self._frame.names[index], self.is_categorical[index]
        if self.is_text[index]:
            if not column.kind.startswith(("text", "gaps")):
                raise ValueError(
                    f"text_features names {name!r}, which holds {column.kind}."
                )
            return column, None
        if column.kind.startswith("text") and not named:
            with suppress(*[ValueError] * (index != self.time_column)):
                column = read_dates(column, name)
        if not column.kind.startswith("text"):
            by_dtype = self._from_dtype and column.is_category and column.kind == "numbers"
            self.is_categorical[index] |= by_dtype and index != self.time_column
            is_blurred = not self.is_categorical[index] and has_too_many_digits(column)
            return column, "digits" if is_blurred else None
        fault = find_fault_in_text(column, named)
        if self._finds_text and not named and fault not in ("dates", "numbers"):
            self.is_text[index] = bool(fault) or len(column.levels().levels) > MAX_LEVELS
        self.is_categorical[index] = not self.is_text[index]
        is_meant = (named and fault == "prose") or (
            column.is_category and fault == "numbers"
        )
        return column, None if self.is_text[index] or is_meant else fault


def hold_to(kind: str, column: Column, name: Any) -> Column:
    """Return a column of new rows as the `kind` that it was in `fit`, or raise."""
    if kind == "dates" and column.kind == "text":
        column = read_dates(column, name)
    mixed = kind == "text and numbers" and column.kind in {"text", "numbers"}
    if column.kind != kind and "gaps" not in {kind, column.kind} and not mixed:
        raise ValueError(
            f"Column {name!r} held {kind} in fit, but now it holds {column.kind}. "
            f"Convert it to {kind}."
        )
    return column


def _as_time(column: Column, fault: str | None) -> tuple[Column, str | None]:
    """Blank stray times, each of which would be a forecast's worst error by far."""
    times = column.numbers()
    if column.kind == "numbers" and are_stamps(times):
        return column, "stamps"
    if (strays := find_strays(times)).any():
        return column._replace(values=np.where(strays, np.nan, times)), "strays"
    return column, fault


def _cycles(seconds: Array) -> Plan:
    span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    return [p for length, plan in _CYCLES.items() if span >= _LAPS * length for p in plan]


def _long_texts(column: Column) -> Array:
    levels, codes, _ = column.levels()
    is_long = np.bincount(codes) > (1 if len(levels) > MAX_LEVELS else np.inf)
    for code in np.flatnonzero(is_long):
        is_long[code] = len(WORD.findall(str(levels[code]))) >= _LONG_TEXT
    return np.where(is_long[codes], codes, len(levels) + np.arange(len(codes)))


def _named(option: str, given: Any, frame: Frame) -> Array:
    """Return which columns an option names, by name, position or mask."""
    names, mask = frame.names, np.zeros(frame.shape[1], bool)
    items = [] if given is None or isinstance(given, str) else list(given)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"{option} is a mask of {len(items)} values, but X has {len(names)} "
                "columns."
            )
        return np.array(items)
    for item in items:
        if isinstance(item, Integral) and 0 <= int(item) < len(names):
            mask[int(item)] = True
        elif isinstance(item, str) and item in names:
            mask[names.index(item)] = True
        else:
            raise ValueError(
                f"{option} holds {item!r}, which is neither the name nor the position of a "
                f"column. The columns are {listing(names)}."
            )
    return mask
