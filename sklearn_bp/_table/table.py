"""The training table: its columns, and what each one is taken for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from numbers import Integral
from typing import TypeAlias

import numpy as np

from .._inputs.features import listing
from .._network.arrays import Array
from .cautions import find_fault_in_text, has_too_many_digits, word_faults
from .column import Column
from .frame import NOT_DENSE, Frame
from .schema import Schema
from .spelling import read_dates
from .times import are_years_and_weeks, stamps_as_dates, without_strays

MAX_COLUMNS = 20_000
_LEVELS_OF_TEXT = 64  # text_features="auto" takes text with more for free text

# Names, positions or a boolean mask; or None, or a word such as "auto".
ColumnNames: TypeAlias = str | Iterable[str | int | bool] | None


class Role(Enum):
    """What a column is taken for."""

    AMOUNT = "amount"  # numbers, dates or durations, whose order counts
    CATEGORY = "category"
    ID = "id"  # a category that differs in nearly every row
    TEXT = "text"


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The estimator's parameters that name columns."""

    categorical_features: ColumnNames = "from_dtype"
    text_features: ColumnNames = None
    time_feature: str | int | None = None
    series_features: ColumnNames = None

    def find_in(self, frame: Frame) -> tuple[set[int], ...]:
        """Return the columns that each option names, in the order of the fields."""
        _check_size(frame)
        time_feature = None if self.time_feature is None else [self.time_feature]
        categorical = _named("categorical_features", self.categorical_features, frame)
        text = _named("text_features", self.text_features, frame)
        time = _named("time_feature", time_feature, frame)
        series = _named("series_features", self.series_features, frame)
        if twice := ((categorical | series) & (text | time)) | (text & time):
            raise ValueError(
                f"Column {frame.names[min(twice)]!r} can be named in only one of "
                "text_features, time_feature, and categorical_features or series_features."
            )
        if series and not time:
            raise ValueError("series_features needs time_feature: name the column of time.")
        return categorical, text, time, series


@dataclass(frozen=True, kw_only=True)
class Table:
    """The columns of `fit`, read."""

    columns: list[Column]
    roles: list[Role]
    n_rows: int
    time_column: int | None
    series_columns: list[int] | None  # None if they are still to be found
    warnings: list[str]

    @property
    def schema(self) -> Schema:
        """What new rows must hold."""
        return Schema([c.kind for c in self.columns], [c.zone for c in self.columns])

    def times_of(self, counted: Array) -> Array:
        """Return the time column's (n_rows,) values, with NaN in the rows not `counted`."""
        assert self.time_column is not None
        return np.where(counted, self.columns[self.time_column].numbers(), np.nan)

    def has_role(self, *roles: Role) -> Array:
        """Return a mask of the columns."""
        return np.array([role in roles for role in self.roles])

    def with_series(self, columns: list[int]) -> "Table":
        """Return the table in which these columns name the series, as categories."""
        roles = [
            Role.CATEGORY if index in columns else role
            for index, role in enumerate(self.roles)
        ]
        return replace(self, roles=roles, series_columns=columns)


def read_table(frame: Frame, options: ColumnOptions) -> Table:
    """Read every column, and decide its role."""
    categorical, text, time, series = options.find_in(frame)
    columns, roles = [], []
    faults: dict[str, list[str | int]] = defaultdict(list)
    for index, (name, column) in enumerate(zip(frame.names, frame, strict=True)):
        if index in time:
            column, role, fault = _read_time(column, name)
        elif index in text:
            column, role, fault = _read_free_text(column, name)
        elif index in categorical or index in series:
            column, role, fault = _read_category(column)
        else:
            column, role, fault = _read_unnamed(column, name, options)
        columns.append(column)
        roles.append(role)
        if fault:
            faults[fault].append(name)
    return Table(
        columns=columns,
        roles=roles,
        n_rows=frame.shape[0],
        time_column=min(time, default=None),
        series_columns=None if isinstance(options.series_features, str) else sorted(series),
        warnings=list(word_faults(faults)),
    )


def _check_size(frame: Frame) -> None:
    # pandas gives a frame this accessor if all its columns are sparse.
    if hasattr(getattr(frame.native, "sparse", None), "to_coo"):
        raise TypeError(NOT_DENSE)
    if frame.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has {frame.shape[1]:,} columns, and the ensembles take at most "
            f"{MAX_COLUMNS:,}. Select columns first, or use BPClassifierCV or "
            "BPRegressorCV."
        )


# A column as it was read, its role, and the key of any warning in `cautions`.
_Read = tuple[Column, Role, str | None]


def _read_time(column: Column, name: str | int) -> _Read:
    if column.is_text:
        column = read_dates(column, name)
    elif column.kind == "numbers":
        column = stamps_as_dates(column) or column
    times = column.numbers()
    if column.kind == "numbers" and are_years_and_weeks(times):
        raise ValueError(
            f"The times in column {name!r} look like YYYYWW, which leaps at the end of a "
            "year. Convert them to dates, or to a count of weeks."
        )
    fault = "digits" if has_too_many_digits(column) else None
    kept = without_strays(times)
    if (np.isnan(kept) & np.isfinite(times)).any():
        fault = "strays"
    return replace(column, values=kept), Role.AMOUNT, fault


def _read_free_text(column: Column, name: str | int) -> _Read:
    if not column.is_text and column.kind != "gaps":
        raise ValueError(f"text_features names {name!r}, which holds {column.kind}.")
    return column, Role.TEXT, None


def _read_category(column: Column) -> _Read:
    if column.is_text and find_fault_in_text(column, meant_as_levels=True) == "ids":
        return column, Role.ID, "ids"
    return column, Role.CATEGORY, None


def _read_unnamed(column: Column, name: str | int, options: ColumnOptions) -> _Read:
    if column.is_text:
        try:
            column = read_dates(column, name)
        except ValueError:
            return _read_other_text(column, isinstance(options.text_features, str))
    from_dtype = isinstance(options.categorical_features, str)
    if from_dtype and column.is_category and column.kind == "numbers":
        return column, Role.CATEGORY, None
    return column, Role.AMOUNT, "digits" if has_too_many_digits(column) else None


def _read_other_text(column: Column, finds_free_text: bool) -> _Read:
    fault = find_fault_in_text(column, meant_as_levels=False)
    has_many_levels = len(column.levels().levels) > _LEVELS_OF_TEXT
    if finds_free_text and (fault in ("prose", "ids") or (has_many_levels and not fault)):
        return column, Role.TEXT, None
    if column.is_category and fault == "numbers":  # the dtype says that they are codes
        fault = None
    return column, Role.ID if fault == "ids" else Role.CATEGORY, fault


def _named(option: str, given: ColumnNames, frame: Frame) -> set[int]:
    """Return the columns that an option names, by name, by position or by a mask."""
    names = frame.names
    items = [] if given is None or isinstance(given, str) else list(given)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"{option} is a mask of {len(items)} values, but X has {len(names)} "
                "columns."
            )
        return set(np.flatnonzero(items).tolist())
    found = set()
    for item in items:
        if isinstance(item, Integral) and 0 <= int(item) < len(names):
            found.add(int(item))
        elif isinstance(item, str) and item in names:
            found.add(names.index(item))
        else:
            raise ValueError(
                f"{option} holds {item!r}, which is neither the name nor the position of a "
                f"column. The columns are {listing(names)}."
            )
    return found
