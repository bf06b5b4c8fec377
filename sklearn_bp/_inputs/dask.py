"""Dask collections as X, y and sample_weight.

The workers read their rows with the functions that read rows in memory. Only
totals reach the client.
"""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.utils import key_split
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from .._network.arrays import Array, DType, Matrix, dense, precision_of
from .._network.network import Architecture
from .._rows.dask import (
    DaskRows,
    Partitioned,
    group_borders,
    known_lengths,
    measure,
    partitions,
    persisted,
)
from .._rows.local import LocalRows
from .data import Task
from .features import check_names, is_dask, read_features
from .labels import check_length, to_array
from .sample_weight import read_sample_weight

# The same rows of X, y and sample_weight, checked.
Group = tuple[Matrix, Any, Array | None]


class DaskData:
    """Data on the workers. It stays there until `cleanup` closes."""

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        task: Task,
        cleanup: ExitStack,
    ) -> None:
        self._borders, groups = _read_groups(X, y, sample_weight, task)
        self._groups = cleanup.enter_context(persisted(groups))
        describe = dask.delayed(partial(_describe, task))
        dtypes, tasks = zip(*dask.compute(*map(describe, self._groups)), strict=True)
        self._dtype, self.task = np.result_type(*dtypes), task.merge(tasks)

    def rows(self, architecture: Architecture) -> DaskRows:
        localize = partial(_localize, self.task, architecture)
        offsets = [start for start, _ in self._borders]
        shape = self._borders[-1][1], architecture.sizes[0]
        return DaskRows(self._groups, offsets, localize, architecture, shape, self._dtype)


def map_lazily(
    function: Callable[[Any], Any], X: Any, read: Any = read_features, blank: float = 0
) -> Any:
    """Return a Dask array of `function` of the rows as `read`, partitioned like X.

    A row that is all `blank` tells the result's form.
    """
    dtypes = list(X.dtypes) if hasattr(X, "columns") else [X.dtype]
    single = all(dtype == np.float32 for dtype in dtypes)
    row = np.full((1, X.shape[1]), blank, np.float32 if single else float)
    empty, parts = dense(function(read(row)))[:0], partitions(X)
    if is_shuffled(parts[0]):
        warnings.warn(
            "X comes from a sort, a shuffle or a merge, after which Dask may order the "
            "rows anew in each compute. Call persist() on the frame first, or these "
            "predictions may not match its rows.",
            stacklevel=4,
        )
    apply = partial(_apply_to_part, function, read, empty)
    if hasattr(X, "columns"):
        return X.map_partitions(apply, meta=empty)
    shared = dask.delayed(apply)
    blocks = [
        da.from_delayed(shared(part), (length, *empty.shape[1:]), meta=empty)
        for part, length in zip(parts, known_lengths(X), strict=True)
    ]
    return da.concatenate(blocks)


def map_groups(
    function: Callable[[Group], Any],
    X: Any,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    task: Task,
) -> Any:
    """Return `function` of each group of checked rows, computed on the workers."""
    _, groups = _read_groups(X, y, sample_weight, task)
    return dask.compute(*map(dask.delayed(function), groups))


def check_columns(X: Any, estimator: BaseEstimator, reset: bool) -> None:
    """Record (`reset`) or check the features' count and names."""
    if getattr(X, "ndim", None) != 2 or not hasattr(X, "to_delayed"):
        raise ValueError(f"X must be a 2-D Dask array or a Dask DataFrame. Got {X!r}.")
    if np.isnan(X.shape[1]):
        raise ValueError(
            "X has an unknown number of columns. Call X.compute_chunk_sizes()."
        )
    header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    check_names(estimator, header, reset)


def is_shuffled(delayed: Delayed) -> bool:
    """Tell whether the rows may come in another order in each compute."""
    # Such a task ends every shuffle that takes rows in the order in which they arrive.
    return any(key_split(key).endswith("barrier") for key in delayed.dask)


def measure_all(
    X: Any, y: ArrayLike, sample_weight: ArrayLike | None, task: Task
) -> list[Partitioned]:
    """Return X, y and any sample weights, which must have the same number of rows."""
    features, labels, *weighting = measure(
        X, y if is_dask(y) else _plain_targets(y, task), *filter(is_dask, [sample_weight])
    )
    n_rows = features.n_rows
    if n_rows == 0:
        raise ValueError("X has no rows: found 0 sample(s), while at least 1 is required.")
    check_length("y", labels.n_rows, n_rows)
    if weighting:
        check_length("sample_weight", weighting[0].n_rows, n_rows)
    elif sample_weight is not None:
        weighting = measure(read_sample_weight(sample_weight, n_rows))
    return [features, labels, *weighting]


def _read_groups(
    X: Any, y: ArrayLike, sample_weight: ArrayLike | None, task: Task
) -> tuple[list[tuple[int, int]], list[Delayed]]:
    """Cut all three at the same rows. Return the borders and the delayed groups."""
    given = measure_all(X, y, sample_weight, task)
    borders = group_borders(given[0].n_rows, X.shape[1])
    read = dask.delayed(partial(_read_group, task))
    return borders, [read(*(data.between(*rows) for data in given)) for rows in borders]


def _plain_targets(y: ArrayLike, task: Task) -> Array:
    # A list takes its dtype from all its items.
    values = to_array(y)
    return (
        values if hasattr(y, "__array__") else values.astype(np.asarray(task.read(y)).dtype)
    )


# The rest runs on the workers.


def read_targets(
    task: Task, y: list[Any], sample_weight: list[Any] | None = None
) -> tuple[Any, Array | None]:
    """Join and check some pieces of y, and of any sample weights."""
    values = np.concatenate([to_array(piece) for piece in y])
    joined = None if sample_weight is None else np.concatenate(sample_weight)
    return task.read(values), read_sample_weight(joined, len(values))


def _read_group(task: Task, X: list[Any], *others: list[Any]) -> Group:
    return _join_features(X), *read_targets(task, *others)


def _join_features(pieces: list[Any]) -> Matrix:
    matrices = [read_features(piece) for piece in pieces]
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    if len(matrices) == 1:
        return np.ascontiguousarray(matrices[0])
    shape = sum(map(len, matrices)), matrices[0].shape[1]
    return np.concatenate(matrices, out=np.empty(shape, np.result_type(*matrices)))


def _describe(task: Task, group: Group) -> tuple[DType, Task]:
    X, y, sample_weight = group
    return precision_of(X), task.describe(y, sample_weight)


def _localize(task: Task, architecture: Architecture, group: Group) -> LocalRows:
    X, y, sample_weight = group
    return LocalRows(X, *task.encode(y, sample_weight), architecture)


def _apply_to_part(function: Any, read: Any, empty: Array, part: Any) -> Any:
    if part.shape[0] == 0:
        return empty
    return dense(function(read(part))).astype(empty.dtype, copy=False)
