"""The training table: its columns, and what each one is taken for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np

from .._inputs.features import listing
from .._network.arrays import Array
from . import identifiers
from .column import Column, Name
from .frame import NOT_DENSE, Frame
from .readers.base import Cells, Ignored, Reader, Warn
from .readers.dates import Dates
from .readers.durations import Durations
from .readers.levels import Categories
from .readers.numbers import Numbers, refuse_mixed_units
from .readers.text import FreeText, is_prose
from .schema import Schema, ignore
from .signs import Monotonic, read_signs
from .times import are_years_and_weeks, may_be_stamps, stamps_as_dates, without_strays

MAX_COLUMNS = 20_000
_LOOKED_AT = 1000  # rows, for digits that a float loses

# Names, positions or a boolean mask; or None, or a word such as "auto".
ColumnNames: TypeAlias = str | Iterable[str | int | bool] | None


class Role(Enum):
    """What a column is taken for."""

    AMOUNT = "amount"  # numbers, dates or durations, whose order counts
    CATEGORY = "category"
    ID = "id"  # a category that names a row or a person
    TEXT = "text"
    IGNORED = "ignored"

    @property
    def least_rows(self) -> int:
        """How many rows must share a value or a word for a model to keep it."""
        return identifiers.LEAST_SHARED if self in (Role.ID, Role.TEXT) else 2


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The estimator's parameters that name columns."""

    categorical_features: ColumnNames = "from_dtype"
    text_features: ColumnNames = "auto"
    time_feature: str | int | None = None
    series_features: ColumnNames = None
    monotonic_cst: Monotonic = None

    def is_coded(self, column: Column) -> bool:
        """Tell whether the column's dtype makes it a category."""
        return column.is_category and isinstance(self.categorical_features, str)

    def find_in(self, frame: Frame) -> tuple[set[int], ...]:
        """Return the columns that each option names, except `monotonic_cst`."""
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

    schema: Schema
    columns: list[Column]
    roles: list[Role]
    signs: Array  # (n_columns,) 1 or −1 if predictions must rise or fall with it, or 0
    n_rows: int
    time_column: int | None
    series_columns: list[int] | None  # None if they are still to be found
    warnings: list[str]

    def times_of(self, counted: Array) -> Array:
        """Return the time column's (n_rows,) values, with NaN in the rows not `counted`."""
        assert self.time_column is not None
        return np.where(counted, self.columns[self.time_column].numbers(), np.nan)

    def has_role(self, *roles: Role) -> Array:
        """Return a mask of the columns."""
        return np.array([role in roles for role in self.roles])

    def with_series(self, columns: list[int]) -> "Table":
        """Return the table in which these columns name the series, as categories."""
        readers, values, roles = (
            list(self.schema.readers),
            list(self.columns),
            list(self.roles),
        )
        for index in columns:
            if roles[index] is Role.AMOUNT:
                readers[index] = Categories.learn(values[index])
                values[index] = readers[index].read(values[index], index, ignore)
            roles[index] = Role.CATEGORY
        return replace(
            self,
            schema=Schema(readers),
            columns=values,
            roles=roles,
            series_columns=columns,
        )


class _Read(NamedTuple):
    reader: Reader
    column: Column
    role: Role


def read_table(frame: Frame, options: ColumnOptions) -> Table:
    """Learn how to read each column, read it, and decide its role."""
    categorical, text, time, series = options.find_in(frame)
    signs = read_signs(options.monotonic_cst, frame)
    warnings: list[str] = []
    warn, read = warnings.append, []
    for index, (name, column) in enumerate(zip(frame.names, frame, strict=True)):
        if signs[index] and index in categorical | text | time | series:
            raise ValueError(
                f"Column {name!r} cannot be in monotonic_cst, since it is named in "
                "categorical_features, text_features, time_feature or series_features."
            )
        if signs[index]:
            read.append(_read_monotonic(column, name, options, warn))
        elif index in time:
            read.append(_read_time(column, name, warn))
        elif index in text:
            if not column.is_text and column.kind != "gaps":
                raise ValueError(
                    f"text_features names {name!r}, which holds {column.kind}."
                )
            read.append(_with(FreeText(), column, Role.TEXT, name, warn))
        elif index in categorical or index in series:
            read.append(_with(Categories.learn(column), column, Role.CATEGORY, name, warn))
        else:
            read.append(_read_unnamed(column, name, options, frame.shape[1] > 1, warn))
    return Table(
        schema=Schema([each.reader for each in read]),
        columns=[each.column for each in read],
        roles=[each.role for each in read],
        signs=signs,
        n_rows=frame.n_rows,
        time_column=min(time, default=None),
        series_columns=None if isinstance(options.series_features, str) else sorted(series),
        warnings=warnings,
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


def _with(reader: Reader, column: Column, role: Role, name: Name, warn: Warn) -> _Read:
    return _Read(reader, reader.read(column, name, warn), role)


def _read_unnamed(
    column: Column, name: Name, options: ColumnOptions, has_others: bool, warn: Warn
) -> _Read:
    """Read a column that no option names."""
    if column.kind == "gaps":
        return _Read(Ignored(), column, Role.IGNORED)
    amount = _read_amount(column, name, warn, is_coded=options.is_coded(column))
    if amount is None:
        return _read_levels(column, name, isinstance(options.text_features, str), warn)
    if amount.column.kind == "numbers":
        if identifiers.is_named_as_row_number(amount.column, name):
            return _Read(Ignored(), column, Role.IGNORED)
        if has_others and identifiers.counts_the_rows(amount.column, name):
            warn(
                f"Column {name!r} counts the rows, so it is not used. If it is a time, "
                "name it in time_feature. If it is an amount, convert it to floats."
            )
            return _Read(Ignored(), column, Role.IGNORED)
        if identifiers.is_personal(amount.column, name):
            return _with(Categories.learn(column), column, Role.ID, name, warn)
    _warn_of_lost_digits(amount.column, name, warn)
    return amount


def _read_amount(column: Column, name: Name, warn: Warn, *, is_coded: bool) -> _Read | None:
    """Read dates, numbers or durations. If `is_coded`, its dtype is categorical."""
    if is_coded and column.kind == "numbers":
        return None
    is_number = column.kind == "numbers"
    if column.is_text or column.kind == "dates" or (is_number and may_be_stamps(column)):
        dates = Dates.learn(column, name, warn)
        if dates:
            return _Read(*dates, Role.AMOUNT)
    reader: Reader | None = None
    if not column.is_text:
        reader = Durations() if column.kind == "durations" else Numbers()
    elif not is_coded:
        reader = Numbers.learn(column)
        if reader is None or not reader.takes_every_unit(column):
            reader = Durations.learn(column) or reader
        if reader is None:
            refuse_mixed_units(column, name)
    return None if reader is None else _with(reader, column, Role.AMOUNT, name, warn)


def _read_levels(column: Column, name: Name, finds_prose: bool, warn: Warn) -> _Read:
    """Read a column that holds no amounts."""
    read = _with(Categories.learn(column), column, Role.CATEGORY, name, warn)
    if column.is_text and is_prose(read.column):
        if finds_prose:
            return _with(FreeText(), column, Role.TEXT, name, warn)
        return read._replace(role=Role.ID)
    if column.is_text and identifiers.is_nearly_unique(read.column):
        warn(
            f"The text in column {name!r} differs in every row, or nearly, like an ID. "
            f"Only values that at least {identifiers.LEAST_SHARED} rows share are used. "
            "If its words matter, name it in text_features."
        )
        return read._replace(role=Role.ID)
    return read._replace(role=Role.ID) if identifiers.is_personal(column, name) else read


def _read_monotonic(
    column: Column, name: Name, options: ColumnOptions, warn: Warn
) -> _Read:
    if column.kind == "gaps":
        return _Read(Ignored(), column, Role.IGNORED)
    read = _read_amount(column, name, warn, is_coded=options.is_coded(column))
    if read is None or read.column.kind == "dates":
        kind = "dates" if read else "categories or text"
        raise ValueError(
            f"monotonic_cst constrains column {name!r}, which holds {kind}. Only numbers "
            "and durations can be constrained. If its values have an order, give them as "
            "numbers."
        )
    _warn_of_lost_digits(read.column, name, warn)
    return read


def _read_time(column: Column, name: Name, warn: Warn) -> _Read:
    if column.kind == "numbers":
        column = stamps_as_dates(column) or column
    read = _read_amount(column, name, warn, is_coded=False)
    if read is None:
        example = next(level for level in Cells(column).levels if level is not None)
        raise ValueError(
            f"Column {name!r} must hold dates or numbers, as the time_feature, but it "
            f"holds text such as {example!r:.60}. Convert it, as with pandas.to_datetime."
        )
    times = read.column.numbers()
    if read.column.kind == "numbers" and are_years_and_weeks(times):
        raise ValueError(
            f"The times in column {name!r} look like YYYYWW, which is not evenly spaced "
            "across years. Convert them to dates, or to a count of weeks."
        )
    _warn_of_lost_digits(read.column, name, warn)
    kept = without_strays(times)
    if (np.isnan(kept) & np.isfinite(times)).any():
        warn(
            f"A few times in column {name!r} lie far from all the others, like typing "
            "errors or placeholders, so they were read as missing. Correct them, or "
            "leave them empty."
        )
    return read._replace(column=replace(read.column, values=kept))


def _warn_of_lost_digits(column: Column, name: Name, warn: Warn) -> None:
    """Warn if most of the column's distinct values are the same as floats."""
    exact = column.values if column.exact is None else column.exact
    if isinstance(exact, np.ndarray) and (exact.itemsize < 8 or exact.dtype.kind == "f"):
        return
    exact = exact if isinstance(exact, np.ndarray) else exact.codes
    n_floats = len(np.unique(column.numbers()[:_LOOKED_AT]))
    if 2 * n_floats <= len(np.unique(exact[:_LOOKED_AT])):
        warn(
            f"The values in column {name!r} differ only in digits that float64 cannot "
            "hold. Subtract the smallest from them or, if they are codes, name them in "
            "categorical_features."
        )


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
