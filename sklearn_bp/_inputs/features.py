"""Reading X, with errors that name the columns at fault."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._network.arrays import Array, Matrix

_FLOATS = [np.dtype(np.float64), np.dtype(np.float32)]
_NUMBERS = [
    *_FLOATS,
    *map(np.dtype, ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2"]),
]
_NUMPY_TIMES = np.datetime64, np.timedelta64  # which `float` takes, in any unit
_MAX_LISTED = 10

_DATES = (
    "X holds dates or durations in {}. Turn them into numbers first, for example with "
    "a FunctionTransformer in a ColumnTransformer."
)
_TEXT = (
    "X holds text or other non-numeric values in {}. Encode them first, for example "
    "with OneHotEncoder in a ColumnTransformer. The ensembles take such columns as they "
    "are."
)
_MISSING = (
    "X contains NaN (missing values) in {}. Fill them in first, for example with "
    "SimpleImputer in a Pipeline."
)
_INFINITE = (
    "X contains infinity in {}. Clip it first, or replace it with NaN and use "
    "SimpleImputer in a Pipeline."
)


def listing(items: Iterable[object]) -> str:
    """Quote the first few items."""
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    rest = f" and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(map(repr, items[:_MAX_LISTED])) + rest


def is_dask(data: object) -> bool:
    """Tell Dask's collections without importing Dask."""
    return type(data).__module__.partition(".")[0] in {"dask", "dask_expr"}


def refuse_dask(what: str, *arguments: object) -> None:
    """Raise rather than gather a Dask collection."""
    if any(map(is_dask, arguments)):
        raise ValueError(
            f"{what} cannot work on Dask collections. Do without it, or call "
            ".compute() if the data fits in memory."
        )


def read_features(
    X: Any, estimator: BaseEstimator | None = None, *, reset: bool = False
) -> Matrix:
    """Return X as a finite numeric array or CSR matrix, copied only if it must be.

    With an `estimator`, record (`reset`) or check its features' count and names.
    """
    if reset and estimator is not None and _is_plain(X):
        vars(estimator).pop("feature_names_in_", None)
        vars(estimator).pop("_column_labels", None)
        estimator.n_features_in_ = X.shape[1]
    if _is_plain(X) and _is_expected(X, estimator):
        matrix = X
    else:
        matrix = convert(X)
        if estimator is not None:
            if not reset:
                check_no_ones(matrix, getattr(estimator, "n_features_in_", None))
            check_names(estimator, X if hasattr(X, "columns") else matrix, reset)
            if reset:
                _check_digits(matrix, X)
    _check_finite(matrix, X)
    return matrix


def as_table(X: Any) -> Any:
    """Return a pyarrow RecordBatch as a Table, which more libraries read, or else X."""
    arrow = nw.dependencies.get_pyarrow()
    return arrow.Table.from_batches([X]) if arrow and type(X) is arrow.RecordBatch else X


def check_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    """Record (`reset`) or check the columns' count and labels, be they strings or not."""
    validate_data(estimator, as_table(X), reset=reset, skip_check_array=True)
    if reset:
        vars(estimator).pop("_column_labels", None)
    if all(isinstance(label, str) for label in _labels(X, 0)):
        return
    labels = list(map(str, _labels(X, 0)))
    positions = list(map(str, range(len(labels))))
    if reset and labels != positions:
        estimator._column_labels = labels
    fitted = getattr(estimator, "_column_labels", positions)
    if labels != fitted and sorted(labels) == sorted(fitted):
        message = f"X has the columns {listing(_labels(X, 0))}, which are out of order"
        if fitted is not positions:
            raise ValueError(f"{message}. In fit they were {listing(fitted)}.")
        # The array that `fit` got may have come from a frame in this same order.
        warnings.warn(f"{message}. They are read by position, not by label.", stacklevel=2)


def _is_plain(X: object) -> bool:
    """Spot input that needs no validation, which would dominate the time for few rows."""
    return type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and X.size > 0


def _is_expected(X: Array, estimator: BaseEstimator | None) -> bool:
    n_features = getattr(estimator, "n_features_in_", None)
    return X.shape[1] == n_features and not hasattr(estimator, "feature_names_in_")


def convert(X: Any) -> Matrix:
    """Return X as a numeric array or CSR matrix, whose values may not be finite."""
    # Conversion would quietly unmask entries, and turn dates into numbers.
    if isinstance(X, list | tuple) and any(isinstance(r, np.ma.MaskedArray) for r in X):
        X = np.ma.stack(X)
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2 and np.ma.is_masked(X):
        raise ValueError(_MISSING.format(_columns(X, np.ma.getmaskarray(X).any(axis=0))))
    X = _check_column_types(as_table(X))
    # Dense X keeps a narrow dtype, and is converted block by block. Sparse X is converted
    # now.
    dtypes = _FLOATS if sparse.issparse(X) else _NUMBERS
    try:
        return check_array(
            X, accept_sparse="csr", dtype=dtypes, ensure_all_finite=False, input_name="X"
        )
    except (TypeError, ValueError) as error:
        explanation = _explain_objects(X)
        if not explanation:
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{explanation} ({error})") from error


def _check_column_types(X: Any) -> Any:
    """Name dates and text before anything is copied. Return X in types that numpy has."""
    kind = getattr(getattr(X, "dtype", None), "kind", None)
    if kind in {"M", "m"}:
        raise TypeError(_DATES.format("all its columns"))
    if (kind == "O" and X.ndim == 2) or isinstance(X, list | tuple):
        first = X[0] if len(X) and np.iterable(X[0]) else []
        if any(dated := [isinstance(value, _NUMPY_TIMES) for value in first]):
            raise TypeError(_DATES.format(_columns(X, dated)))
    if not hasattr(X, "collect_schema") and all(
        getattr(dtype, "kind", "O") in "biuf" for dtype in getattr(X, "dtypes", [None])
    ):
        return X
    check_is_collected(X)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        faults = list(map(_fault_of, frame.iter_columns()))
        if explanation := _explain(X, faults):
            raise (TypeError if _DATES in faults else ValueError)(explanation)
        if wide := [
            k for k, dtype in frame.schema.items() if dtype in (nw.Int128, nw.UInt128)
        ]:
            return frame.with_columns(nw.col(wide).cast(nw.Float64)).to_native()
    return X


def _fault_of(series: Any) -> str | None:
    if series.dtype.is_temporal():
        return _DATES
    is_number = series.dtype.is_numeric() or series.dtype == nw.Boolean
    return None if is_number else _first_fault(series.drop_nulls().head(1000).to_list())


def _explain_objects(X: Any) -> str | None:
    """Say which columns are not numbers, if that is why conversion failed."""
    table = np.asarray(X.to_numpy() if hasattr(X, "to_numpy") else X, dtype=object)
    return _explain(X, list(map(_first_fault, table.T))) if table.ndim == 2 else None


def _explain(X: Any, faults: list[str | None]) -> str:
    return " ".join(
        message.format(_columns(X, [fault is message for fault in faults]))
        for message in (_TEXT, _DATES, _MISSING)
        if message in faults
    )


def _first_fault(column: Iterable[Any]) -> str | None:
    for value in column:
        if value is None or isinstance(value, complex | np.complexfloating):
            continue
        if isinstance(value, _NUMPY_TIMES):
            return _DATES
        try:
            float(value)
        except (TypeError, ValueError):
            if type(value).__name__ == "NAType":
                return _MISSING
            dated = hasattr(value, "isoformat") or hasattr(value, "total_seconds")
            return _DATES if dated or hasattr(value, "start_time") else _TEXT
    return None


def _check_finite(matrix: Matrix, original: Any) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    # Reductions, because a mask would take an eighth of X's memory.
    with np.errstate(all="ignore"):
        if values.dtype.kind != "f" or np.isfinite(values.sum()):
            return
    found = []
    for message, test in [(_MISSING, np.isnan), (_INFINITE, np.isinf)]:
        if not isinstance(matrix, np.ndarray):
            bad = np.bincount(matrix.indices[test(values)], minlength=matrix.shape[1]) > 0
        else:
            bad = test(matrix.min(axis=0)) | test(matrix.max(axis=0))
        if bad.any():
            found.append(message.format(_columns(original, bad)))
    if found:
        raise ValueError(" ".join(found))


def _check_digits(matrix: Matrix, X: Any) -> None:
    """Warn of whole numbers that differ only in digits which a float does not hold."""
    if not isinstance(matrix, np.ndarray):
        return
    lost = abs(matrix[0].astype(float)) > 2**53
    for index in np.flatnonzero(lost).tolist():
        table = nw.from_native(as_table(X), pass_through=True)
        is_frame = isinstance(table, nw.DataFrame)
        values = table[:, index].to_list() if is_frame else [row[index] for row in X]
        whole = [int(value) for value in values if isinstance(value, Integral)] or [0]
        lost[index] = 0 < max(whole) - min(whole) < abs(whole[0]) / 2**48
    if lost.any():
        warnings.warn(
            f"The values in {_columns(X, lost)} differ only beyond the 15th digit, where "
            "floats lose them. Subtract a constant first.",
            stacklevel=2,
        )


def _labels(X: Any, n_columns: int) -> list[Any]:
    # The columns of a pyarrow Table are its data, not its names.
    names = getattr(X, "columns", range(n_columns))
    return list(
        X.column_names if isinstance(names, list) and hasattr(X, "column_names") else names
    )


def _columns(X: Any, mask: ArrayLike) -> str:
    names = _labels(X, np.size(mask))
    chosen = [names[index] for index in np.flatnonzero(mask)]
    return f"{'columns' if len(chosen) > 1 else 'column'} {listing(chosen)}"


def check_no_ones(X: Matrix, n_features: int | None) -> None:
    """Raise if X's one extra column is the course's leading column of ones."""
    if X.shape[1] - 1 == n_features and X[:, [0]].min() == X[:, [0]].max() == 1:
        raise ValueError(
            f"X has {X.shape[1]} features, but the network is expecting {n_features} "
            "features as input. X begins with a column of ones: leave it out, since the "
            "network adds the bias itself."
        )


def check_is_collected(X: object) -> None:
    """Refuse a frame whose rows are not computed yet."""
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise TypeError(
            f"X is a lazy {type(X).__name__}. Turn it into a frame in memory first, with "
            ".collect() or its like."
        )
