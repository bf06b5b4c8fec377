"""Telling duplicates of a row from rows that repeat because the columns have few values."""

from collections.abc import Iterator

import numpy as np
from scipy.special import pdtrc

from .._network.arrays import Array, Matrix

_FEW = 0.02  # of the rows: so few duplicates mislead no search
_COMMON = 0.1  # of the rows: a row that is more frequent will recur in new data too
_VARIED = (
    0.4  # equal rows are not duplicates if y differs this often, relative to random pairs
)
_BEYOND_CHANCE = 3
_JUDGED, _BLOCK = 2000, 2**16  # distinct rows; values that are hashed at a time


def find_duplicates(
    X: Matrix, y: Array, counted: Array | None = None, source: Array | None = None
) -> Array | None:
    """Return a number per row that its duplicates share, or None if there is no need.

    X holds numbers, with levels as codes or one-hot. Rows not `counted` stay alone. If
    X has each distinct row only once, `source` gives the row of X for each row of y.
    """
    source = np.arange(len(y)) if source is None else source
    rows = np.arange(len(y)) if counted is None else np.flatnonzero(counted)
    keys = row_keys(X)[source[rows]]
    if len(_number(keys)[1]) >= (1 - _FEW) * len(rows):
        return None
    y = y if y.dtype.kind in "biuf" else np.unique(y, return_inverse=True)[1]
    y_keys = row_keys(y.reshape(len(y), -1))[rows]
    groups, sizes = _number(keys)
    # Average over rows, not pairs, or a single large group would dominate.
    twins, alike = sizes[groups] - 1, _twins(keys + y_keys)
    differing = np.mean(1 - alike[twins > 0] / twins[twins > 0])
    y_twins = _twins(y_keys)
    agreement = y_twins.mean() / (len(rows) - 1)
    if differing > _VARIED * (1 - agreement):
        # X repeats but y varies. Only a nearly unique y can still reveal duplicates.
        if agreement > _FEW or np.mean(2 * alike > y_twins) < 0.5:
            return None
        groups, sizes = _number(keys + y_keys)
    elif _is_chance(X, source[rows[np.unique(groups, return_index=True)[1]]], sizes):
        return None
    joined = (sizes[groups] > 1) & (sizes[groups] <= _COMMON * len(rows))
    if joined.mean() < _FEW:
        return None
    numbers = np.arange(len(y))
    numbers[rows[joined]] = len(y) + groups[joined]
    return _number(numbers)[0]


def row_keys(X: Matrix) -> Array:
    """Return a 64-bit hash of each row. NaN equals NaN, and -0.0 equals 0.0."""
    rng = np.random.default_rng(X.shape[1])
    odd = np.asarray(rng.integers(2**64, size=X.shape[1], dtype=np.uint64) | 1)
    if not isinstance(X, np.ndarray):
        X = X.tocsr()
        terms = np.concatenate([np.zeros(1, "u8"), _mixed(X.data) * odd[X.indices]])
        return np.asarray(np.diff(terms.cumsum()[X.indptr]))
    step = _BLOCK // max(X.shape[1], 1) + 1
    return np.concatenate([_mixed(X[i : i + step]) @ odd for i in range(0, len(X), step)])


def _mixed(values: Array) -> Array:
    """Spread each value over all 64 bits. Zero stays zero."""
    bits = np.where(np.isnan(values), np.nan, values.astype(float) + 0.0).view("u8")
    bits = (bits ^ bits >> 32) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(bits ^ bits >> 29)


def _number(values: Array) -> tuple[Array, Array]:
    _, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    return numbers, counts


def _twins(keys: Array) -> Array:
    groups, sizes = _number(keys)
    return np.asarray(sizes[groups] - 1)


def _is_chance(X: Matrix, distinct: Array, sizes: Array) -> bool:
    """Tell whether the columns' own frequencies explain how often the rows repeat."""
    n_rows, n_distinct = sizes.sum(), len(sizes)
    step = -(-n_distinct // _JUDGED)  # they are in the order of their hashes
    sample, sizes = (
        (X if isinstance(X, np.ndarray) else X.tocsr())[distinct[::step]],
        sizes[::step],
    )
    columns = sorted(_columns(sample), key=lambda column: -column[0].max())
    has_key = any(is_code and codes.max() == len(codes) - 1 for codes, is_code in columns)
    if has_key and len(columns) <= 4 and np.median(sizes) >= 8:
        return True  # a lookup table, such as towns with their coordinates
    cells, expected = 1.0, np.full(len(sizes), n_rows - 1.0)
    parents: list[Array] = []
    for codes, _ in columns:
        # Skip a column that an earlier one determines, as a city does its latitude. A
        # nearly unique column determines all others, so it does not count as such a parent.
        if any(len(np.unique(p * len(p) + codes)) == p.max() + 1 for p in parents):
            continue
        if codes.max() < len(codes) / 2 and len(parents) < 16:
            parents.append(codes)
        cells *= int(codes.max()) + 1
        expected *= np.bincount(codes, sizes)[codes] / sizes.sum()
    limit = _BEYOND_CHANCE * expected
    surprising = np.average(sizes - 1 > limit, weights=sizes)
    by_chance = np.average(pdtrc(np.floor(limit), expected), weights=sizes)
    return bool(cells <= _BEYOND_CHANCE * n_distinct or surprising < _FEW + 2 * by_chance)


def _columns(X: Matrix) -> Iterator[tuple[Array, bool]]:
    """Yield each column's values, numbered, and whether they look like codes of levels.

    Neighbouring flags that exclude each other are one column, encoded one-hot.
    """
    if not isinstance(X, np.ndarray):
        X = X[:, np.unique(X.indices)[: 2 * _JUDGED]].toarray()
    levels = np.zeros(len(X), int)
    for values in X.T.astype(float):
        codes, counts = _number(values)
        if len(counts) > 2:
            yield codes, not (values > np.floor(values)).any()
        elif len(counts) == 2:
            if levels[codes == 1].any():
                yield _number(levels)[0], True
                levels[:] = 0
            levels[codes == 1] = levels.max() + 1
    if levels.any():
        yield _number(levels)[0], True


def duplicates_of_text(texts: Array, y: Array) -> Array | None:
    """Return a number per row that equal `texts` share, if they also share their y."""
    twins, alike = _twins(texts), _twins(row_keys(np.column_stack([texts, y])))
    if np.mean(twins > 0) < _FEW or np.mean((alike == twins)[twins > 0]) < 0.9:
        return None
    return _number(texts)[0]
