"""Reading a table column by column, from any frame library or array."""

import datetime
import enum
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from .._inputs.features import as_table, check_is_collected, check_names, is_dask
from .._network.arrays import Array
from .column import Column, Factor, Level

NOT_DENSE = (
    "The ensembles take a dense table. For sparse input use BPClassifierCV or "
    "BPRegressorCV, which keep it sparse."
)
_FEW_ROWS = 8
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_UTC = {"UTC", "Etc/UTC", "+00:00"}
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class Frame:
    """A table, whose columns are read one at a time and only when asked for."""

    def __init__(self, X: Any) -> None:
        if sparse.issparse(X):
            raise TypeError(NOT_DENSE)
        if is_dask(X):
            raise TypeError(
                "explain and drift cannot work on Dask collections. Give them rows in "
                "memory, such as X.sample(frac=0.01).compute()."
            )
        self.native = X = as_table(X)
        self._table: Any = nw.from_native(X, pass_through=True)
        if isinstance(self._table, nw.DataFrame) and all(self._table.shape):
            self.names: list[str | int] = list(self._table.columns)
        else:
            check_is_collected(X)
            self._table = self.native = _to_matrix(X)
            self.names = list(range(self._table.shape[1]))
        self.shape: tuple[int, int] = self._table.shape

    def check_names(self, estimator: BaseEstimator, reset: bool) -> None:
        """Record (`reset`) or check the columns' count and names."""
        names = getattr(estimator, "feature_names_in_", None)
        fitted = [] if names is None else list(names)
        # scikit-learn's own check is slow beside one row.
        if reset or fitted != self.names:
            check_names(estimator, self.native, reset)
        # An older scikit-learn does not find the names of every kind of frame.
        if all(isinstance(name, str) for name in self.names):
            if reset:
                estimator.feature_names_in_ = np.array(self.names, object)
            elif fitted and fitted != self.names:
                raise ValueError(f"X must have the columns {fitted}, in the same order.")

    def unpack(self) -> None:
        """Take a few rows out of pandas at once, since it is slow to hand over a column."""
        if self.shape[0] <= _FEW_ROWS and nw.dependencies.is_pandas_dataframe(self.native):
            # One row is quicker by itself, unless that gives its numbers a common type.
            rows = self.native
            if len(rows) == 1 and (row := rows.iloc[0]).dtype == object:
                rows = row
            self._table = rows.to_numpy(dtype=object).reshape(self.shape)

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, range(len(self.names)))

    def __getitem__(self, index: int) -> Column:
        name = self.names[index]
        if isinstance(self._table, np.ndarray):
            column = _from_array(self._table[:, index], name)
        else:
            column = _from_series(self._table.get_column(name))
        values = column.values
        if (
            isinstance(values, np.ndarray)
            and np.isnan(values[0])
            and np.isnan(values).all()
        ):
            return replace(column, kind="gaps")
        return column


def _to_matrix(X: Any) -> Array:
    if np.ma.is_masked(X) and X.dtype.kind in "Mm":
        X = X.filled(X.dtype.type("NaT"))
    elif np.ma.is_masked(X):
        X = np.where(X.mask, None, X.data.astype(object))
    elif isinstance(X, list | tuple):
        X = np.array(X, object)  # left to itself, numpy would turn [1, "a"] into strings
    if getattr(getattr(X, "dtype", None), "kind", None) == "T":
        X = X.astype(object)
    return np.asarray(check_array(X, dtype=None, ensure_all_finite=False, input_name="X"))


def _from_series(series: "nw.Series[Any]") -> Column:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        zone = "" if dtype.time_zone in _UTC else "zoned"
        return replace(_from_array(utc, series.name), zone=zone)
    is_plain = dtype.is_numeric() and not isinstance(dtype, nw.Int128 | nw.UInt128)
    # Integers with missing values come as floats, in which long codes would lose digits.
    if is_plain or isinstance(dtype, nw.Boolean | nw.Datetime | nw.Duration):
        values = series.to_numpy()
        if not (
            dtype.is_integer() and values.dtype.kind == "f" and (abs(values) > 2**53).any()
        ):
            return _from_array(values, series.name)
    is_category, native = isinstance(dtype, nw.Categorical | nw.Enum), series.to_native()
    if series.implementation.is_pandas() and native.dtype != object:
        codes, distinct = native.factorize(use_na_sentinel=False)
        column = from_objects(distinct.tolist(), series.name).take(codes)
    else:
        column = from_objects(series.to_list(), series.name)
    return replace(column, is_category=is_category)


def _from_array(values: Array, name: str | int | None) -> Column:
    kind = values.dtype.kind
    if kind in "biuf":
        return Column("numbers", values)
    if kind in "Mm":
        # Whole seconds apart, so that the unit moves no bit and none overflows.
        whole, second = values.astype(f"{kind}8[s]"), np.timedelta64(1, "s")
        seconds = (whole - np.zeros_like(whole, shape=())) / second + (
            values - whole
        ) / second
        if kind == "m":
            return Column("durations", seconds, exact=values)
        return Column("dates", seconds, zone="naive", exact=values)
    items = values.tolist()
    types = set(map(type, items))
    if types <= {float, np.float64} or types == {np.int64}:  # as `Frame.unpack` gives
        return Column("numbers", np.array(items))
    return from_objects(items, name)


def from_objects(values: list[Any], name: str | int | None) -> Column:
    """Read Python's objects, each distinct one once."""
    try:
        read = {value: _from_object(value) for value in dict.fromkeys(values)}
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} cannot be read ({error}). Each value of the X argument must "
            "be a string, a number, a date or missing."
        ) from error
    kinds = {kind for kind, _ in read.values()} - {"gaps"}
    if len(kinds) > 1 and kinds != {"text", "numbers"}:
        raise TypeError(f"Column {name!r} mixes {' and '.join(sorted(kinds))}. Convert it.")
    if kinds == {"dates"}:
        # One by one, since the hour that comes twice in autumn is equal to itself.
        seconds = np.array([_from_object(value)[1] for value in values], float)
        dated = (value for value, (kind, _) in read.items() if kind == "dates")
        zones = {str(getattr(value, "tzinfo", None)) for value in dated} - _UTC
        zone = "naive" if zones else ""
        if zones - {"None"}:
            zone = "zoned"
        return Column("dates", seconds, zone=zone)
    index: dict[Level, int] = {}
    code = {
        value: index.setdefault(level, len(index)) for value, (_, level) in read.items()
    }
    codes = np.fromiter(map(code.__getitem__, values), np.intp, len(values))
    former: dict[int, Level] = {
        code[value]: str(value) if kind == "text" else float(value)
        for value, (kind, _) in read.items()
        if (kind == "text" and type(value) is not str) or isinstance(value, Decimal)
    }
    kind = "text and numbers" if len(kinds) > 1 else next(iter(kinds), "gaps")
    return Column(kind, Factor(list(index), codes, former))


def _from_object(value: Any) -> tuple[str, Any]:
    if type(value) is str:
        return "text", value
    if type(value) is int:
        return "numbers", value
    if isinstance(value, enum.Enum) and isinstance(value.value, str):
        return "text", value.value
    if isinstance(value, bytes):
        return "text", value.decode(errors="backslashreplace")
    if type(value).__name__ in _MISSING_TYPES or value != value:
        return "gaps", None
    value = getattr(value, "start_time", value)  # of a period
    value = getattr(value, "asm8", value)  # pandas' own, with their nanoseconds
    if isinstance(value, np.datetime64 | np.timedelta64):
        column = _from_array(np.array([value]), None)
        return column.kind, float(column.numbers()[0])
    if isinstance(value, Real | Decimal | np.bool_):
        is_whole = isinstance(value, int | np.integer) or (
            isinstance(value, Decimal) and value.is_finite() and value == int(value)
        )
        return "numbers", int(value) if is_whole else float(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.date):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        zoned = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return "dates", (zoned - _EPOCH).total_seconds()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value, datetime.UTC) - _EPOCH
    if isinstance(value, datetime.timedelta):
        return "durations", value.total_seconds()
    if isinstance(value, complex | np.complexfloating):
        raise TypeError("Complex data not supported")
    if (
        type(value).__name__ == "Interval"
    ):  # whose ends a missing value in the column makes floats
        return "text", re.sub(r"\.0(?=[,)\]])", "", str(value))
    return "text", str(value)  # such as a UUID
