"""The user's X, from any frame library, an array, a dict or a list of dicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._inputs.features import as_table, check_is_collected, is_dask, listing
from .._network.arrays import Array
from .column import Column, Name
from .objects import from_array, from_objects, seconds_of
from .zones import name_of

NOT_DENSE = (
    "The ensembles take a dense table. For sparse input use BPClassifierCV or "
    "BPRegressorCV, which keep it sparse."
)
_FEW_ROWS = 8
_MOST_EXACT = 2**53  # of whole numbers in a float


class Frame:
    """A table, whose columns are read one at a time and only when asked for."""

    def __init__(self, X: Any) -> None:
        self.is_labelled = True  # or else the names are only positions
        self._matrix: Array | None = None  # all the cells, if they are held as an array
        is_pandas = nw.dependencies.is_pandas_dataframe(X)
        self._is_pandas = is_pandas and all(X.shape) and X.columns.is_unique
        names: Sequence[Name]
        if self._is_pandas:
            names = X.columns.tolist()
        elif (isinstance(X, Mapping) and not sparse.issparse(X)) or (
            isinstance(X, list) and X and isinstance(X[0], Mapping)
        ):
            names, X = _from_dicts(X)
            self._matrix = X
        else:
            X = _checked(as_table(X))
            if isinstance(X, np.ndarray):
                self.is_labelled, self._matrix = False, X
                names = range(X.shape[1])
            else:
                names = nw.from_native(X).columns
        self.native = X
        self.names = list(names)
        self.n_rows: int = len(X)
        self._places = list(range(len(self.names)))  # of the columns in `native`

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return self.n_rows, len(self.names)

    def select(self, labels: Sequence[str]) -> None:
        """Keep the columns with these labels, in this order, or name the absent ones."""
        places = {str(name): place for place, name in enumerate(self.names)}
        if absent := [label for label in labels if label not in places]:
            raise ValueError(
                f"X lacks the column(s) {listing(absent)}, which it had in fit. Its "
                f"feature names are {listing(self.names)}."
            )
        chosen = [places[label] for label in labels]
        self.names = [self.names[place] for place in chosen]
        self._places = [self._places[place] for place in chosen]

    def unpack(self) -> None:
        """Take a few rows out of pandas at once, since it is slow to hand over a column."""
        if not self._is_pandas or self.n_rows > _FEW_ROWS or self._matrix is not None:
            return
        rows = self.native
        # One row is quicker by itself, unless that gives its numbers a common type.
        is_one_mixed = self.n_rows == 1 and any(dtype.kind == "O" for dtype in rows.dtypes)
        if is_one_mixed and (row := rows.iloc[0]).dtype == object:
            rows = row
        cells = rows.to_numpy(dtype=object).reshape(self.n_rows, -1)
        # pandas converts large integers to floats if any is missing, which loses digits.
        if not any(isinstance(v, float) and abs(v) >= _MOST_EXACT for v in cells.flat):
            self._matrix = cells

    def __iter__(self) -> Iterator[Column]:
        return map(self.__getitem__, range(len(self.names)))

    def __getitem__(self, index: int) -> Column:
        name = self.names[index]
        if self._matrix is not None:
            column = from_array(self._matrix[:, self._places[index]], name)
        elif self._is_pandas:
            column = _from_pandas(self.native[name], name)
        else:
            column = _from_series(self._table.get_column(name), name)
        values = column.values
        if (
            isinstance(values, np.ndarray)
            and np.isnan(values[0])
            and np.isnan(values).all()
        ):
            return replace(column, kind="gaps")
        return column

    @cached_property
    def _table(self) -> Any:
        return nw.from_native(self.native, eager_only=True)


def _checked(X: Any) -> Any:
    """Return a frame that has rows and columns, or else a 2-D array."""
    if sparse.issparse(X):
        raise TypeError(NOT_DENSE)
    if is_dask(X):
        raise TypeError(
            "explain and drift cannot work on Dask collections. Give them rows in "
            "memory, such as X.sample(frac=0.01).compute()."
        )
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        return X
    check_is_collected(X)
    if np.ma.is_masked(X) and X.dtype.kind in "Mm":
        X = X.filled(np.array("NaT", X.dtype))
    elif np.ma.is_masked(X):
        X = np.where(X.mask, None, X.data.astype(object))
    elif isinstance(X, list | tuple):
        X = np.array(X, object)  # left to itself, numpy would turn [1, "a"] into strings
    if getattr(getattr(X, "dtype", None), "kind", None) == "T":
        X = X.astype(object)
    return np.asarray(check_array(X, dtype=None, ensure_all_finite=False, input_name="X"))


def _from_dicts(
    X: Mapping[Name, Any] | list[Mapping[Name, Any]],
) -> tuple[list[Name], Array]:
    """Return the names and the cells of a list of rows, a dict of columns, or one row."""
    if isinstance(X, Mapping):
        columns = {name: _as_list(values) for name, values in X.items()}
    else:
        names = dict.fromkeys(name for row in X for name in row)
        columns = {name: [row.get(name) for row in X] for name in names}
    lengths = {len(values) for values in columns.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise ValueError(
            "X needs at least one column, and the same number of rows in each, which is "
            f"not 0. Its columns have {sorted(lengths)} rows."
        )
    cells = [np.fromiter(values, object, len(values)) for values in columns.values()]
    return list(columns), np.column_stack(cells)


def _as_list(values: Any) -> list[object]:
    if isinstance(values, Mapping):  # by the rows' labels, as pandas' to_dict has them
        return list(values.values())
    is_one = isinstance(values, str | bytes) or not np.iterable(values)
    return [values] if is_one else list(values)


def _from_pandas(series: Any, name: Name) -> Column:
    """Read the usual dtypes directly, which on a wide table is twice as quick."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        values = series.to_numpy()
        return (
            from_objects(values.tolist(), name)
            if dtype.kind == "O"
            else from_array(values, name)
        )
    if zone := getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None):
        # With Arrow's dtype, dropping the zone would give UTC instead of the local time.
        series = series.astype(f"datetime64[{dtype.pyarrow_dtype.unit}, {zone}]")
    if dtype.name == "category":
        return replace(_factorized(series.array, name), is_category=True)
    return _from_series(nw.from_native(series, series_only=True), name)


def _factorized(array: Any, name: Name) -> Column:
    """Read one of pandas' own arrays, each distinct value once."""
    is_known = ~np.asarray(array.isna())
    if is_known.all():
        codes, distinct = array.factorize()
        return from_objects(distinct.tolist(), name).take(codes)
    # Missing values are coded separately: in an Arrow dictionary, pandas 2 gives them the
    # code of another value.
    known_codes, distinct = array[is_known].factorize()
    codes = np.full(len(array), len(distinct))
    codes[is_known] = known_codes
    return from_objects([*distinct.tolist(), None], name).take(codes)


def _from_series(series: "nw.Series[Any]", name: Name) -> Column:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        local = seconds_of(series.dt.replace_time_zone(None).to_numpy())
        column = from_array(utc, name)
        offsets = np.round(local - column.numbers())
        return replace(column, offsets=offsets, zone=name_of(dtype.time_zone))
    is_plain = dtype.is_numeric() and not isinstance(dtype, nw.Int128 | nw.UInt128)
    if is_plain or isinstance(dtype, nw.Boolean | nw.Datetime | nw.Duration):
        values = series.to_numpy()
        # Integers with missing values come as floats, in which long codes lose digits.
        are_blurred = dtype.is_integer() and values.dtype.kind == "f"
        if not (are_blurred and (abs(values) > _MOST_EXACT).any()):
            return from_array(values, name)
    native = series.to_native()
    if series.implementation.is_pandas():
        column = _factorized(native.array, name)
    else:
        column = from_objects(series.to_list(), name)
    return replace(column, is_category=isinstance(dtype, nw.Categorical | nw.Enum))
