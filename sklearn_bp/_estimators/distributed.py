"""Dask collections as X, y and sample_weight.

The workers read their rows with the functions that read rows in memory. Only
totals reach the client.
"""

from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import validate_data

from .._network.arrays import Array, Matrix
from .._network.parameters import Sizes
from .._network.predictions import choices
from .._rows.dask import (
    DaskRows,
    Partitioned,
    group_borders,
    known_lengths,
    partitions,
    persisted,
)
from .._rows.local import LocalRows
from .data import Data
from .features import is_dask, read_features
from .predictor import Predictor, Reading
from .targets import Targets, check_length, is_one_hot, read_targets, to_array
from .weights import check_some_weight, class_totals, combine, read_weights


class _Group(NamedTuple):
    """The delayed pieces of the same rows of X, y and sample_weight."""

    start: int
    X: list[Any]
    y: list[Any]
    weights: list[Any]


class DaskData(Data):
    """Data on the workers. It stays there until `cleanup` closes."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        reset: bool,
        cleanup: ExitStack,
    ) -> None:
        self._cleanup = cleanup
        self.n_features = _check_columns(estimator, X, reset)
        self._n_rows, groups = _align(X, y, sample_weight)
        self._starts = [group.start for group in groups]
        # One call, so that X and y come from the same reading of their source.
        kept = cleanup.enter_context(
            persisted(
                [dask.delayed(_join_features)(*group.X) for group in groups]
                + [_delayed_targets(group) for group in groups]
            )
        )
        self._features, self._targets = kept[: len(groups)], kept[len(groups) :]
        dtypes, descriptions = dask.compute(
            [dask.delayed(getattr)(X, "dtype") for X in self._features],
            [dask.delayed(_describe)(targets) for targets in self._targets],
        )
        self._dtype = np.result_type(*dtypes)
        classes, indicators, totals, one_hot = zip(*descriptions, strict=True)
        self.indicator, self.one_hot = indicators[0], all(one_hot)
        if self.indicator:
            self.classes, self.totals = classes[0], np.sum(totals, axis=0)
        else:
            mixed = len({part.dtype.kind for part in classes}) > 1
            labels = np.concatenate(classes, dtype=object if mixed else None)
            merged = read_targets(labels)
            self.classes = merged.classes
            self.totals = class_totals(merged, np.concatenate(totals))

    def rows(self, sizes: Sizes, class_weight: Any) -> DaskRows:
        encode = dask.delayed(
            partial(_encode, self.classes, self.factors(class_weight), sizes)
        )
        tasks = list(map(encode, self._targets, self._starts))
        targets = self._cleanup.enter_context(persisted(tasks))
        return DaskRows(
            self._features, targets, (self._n_rows, self.n_features), self._dtype
        )


def apply_lazily(estimator: Any, predictor: Predictor, reading: Reading, X: Any) -> Any:
    """Return a Dask array of predictions, partitioned like X."""
    n_features = _check_columns(estimator, X, reset=False)
    if predictor.indicator == "sparse":
        predictor = predictor._replace(indicator="int64")
    dtypes = list(X.dtypes) if hasattr(X, "columns") else [X.dtype]
    single = all(dtype == np.float32 for dtype in dtypes)
    empty = np.zeros((1, n_features), np.float32 if single else np.float64)
    empty = predictor.apply(reading, empty)[:0]
    # A copy, so that later changes to the model do not reach these predictions.
    apply = dask.delayed(partial(_apply_to_part, deepcopy(predictor), reading, empty))
    blocks = [
        da.from_delayed(apply(part), (length, *empty.shape[1:]), meta=empty)
        for part, length in zip(partitions(X), known_lengths(X), strict=True)
    ]
    return da.concatenate(blocks)


def accuracy(
    estimator: Any, predictor: Predictor, X: Any, y: Any, sample_weight: Any
) -> float:
    """Return the weighted share of correct rows."""
    _check_columns(estimator, X, reset=False)
    count = dask.delayed(partial(_count_hits, predictor))
    _, groups = _align(X, y, sample_weight)
    counts = dask.compute(*(count(_delayed_targets(group), *group.X) for group in groups))
    hits, total = np.sum(counts, axis=0)
    check_some_weight(total)
    return float(hits / total)


def _check_columns(estimator: Any, X: Any, reset: bool) -> int:
    if getattr(X, "ndim", None) != 2 or not hasattr(X, "to_delayed"):
        raise ValueError(f"X must be a 2-D Dask array or a Dask DataFrame. Got {X!r}.")
    if np.isnan(X.shape[1]):
        raise ValueError(
            "X has an unknown number of columns. Call X.compute_chunk_sizes()."
        )
    header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return int(X.shape[1])


def _align(X: Any, y: Any, sample_weight: Any) -> tuple[int, list[_Group]]:
    """Cut all three at the same rows, however they were partitioned."""
    features = _partitioned(X)
    n_rows = features.n_rows
    if n_rows == 0:
        raise ValueError("X has no rows: found 0 sample(s), while at least 1 is required.")
    labels = _partitioned(y if is_dask(y) else _plain_labels(y))
    check_length("y", labels.n_rows, n_rows)
    weights = None
    if sample_weight is not None:
        lazy = is_dask(sample_weight)
        weights = _partitioned(
            sample_weight if lazy else read_weights(sample_weight, n_rows)
        )
        check_length("sample_weight", weights.n_rows, n_rows)
    return n_rows, [
        _Group(
            rows[0],
            features.between(*rows),
            labels.between(*rows),
            weights.between(*rows) if weights else [],
        )
        for rows in group_borders(n_rows, X.shape[1])
    ]


def _plain_labels(y: Any) -> Array:
    labels = to_array(y)
    if hasattr(y, "__array__"):
        return labels
    targets = read_targets(y)  # a list takes its dtype from all its items
    return labels.astype(targets.indicator or targets.classes.dtype)


def _partitioned(data: Any) -> Partitioned:
    if is_dask(data):
        return Partitioned(partitions(data), known_lengths(data))
    return Partitioned([dask.delayed(data, traverse=False)], [len(data)])


def _delayed_targets(group: _Group) -> Any:
    indexes = [dask.delayed(_pandas_index)(piece) for piece in group.X]
    return dask.delayed(_join_targets)(group.y, group.weights, indexes)


# The rest runs on the workers.


def _join_features(*pieces: Any) -> Matrix:
    matrices = [read_features(piece) for piece in pieces]
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    if len(matrices) == 1:
        return np.ascontiguousarray(matrices[0])
    shape = sum(map(len, matrices)), matrices[0].shape[1]
    return np.concatenate(matrices, out=np.empty(shape, np.result_type(*matrices)))


def _pandas_index(piece: Any) -> Any:
    return piece.index if hasattr(piece, "iloc") else None


def _join_targets(
    y: list[Any], weights: list[Any], indexes: list[Any]
) -> tuple[Targets, Array | None]:
    for name, pieces in [("y", y), ("sample_weight", weights)]:
        _check_same_order(name, indexes, [_pandas_index(piece) for piece in pieces])
    labels = np.concatenate([to_array(piece) for piece in y])
    joined = np.concatenate(weights) if weights else None
    return read_targets(labels), read_weights(joined, len(labels))


def _check_same_order(name: str, of_X: list[Any], of_other: list[Any]) -> None:
    """Dask may run a shuffle once for X and again, in another order, for y."""
    if of_other and all(index is not None for index in of_X + of_other):
        left, right = of_X[0].append(of_X[1:]), of_other[0].append(of_other[1:])
        if not left.equals(right) and left.sort_values().equals(right.sort_values()):
            raise ValueError(
                f"X and {name} hold the same index in different orders, as after a shuffle "
                "or a merge. Call .persist() on the DataFrame before taking them from it."
            )


def _describe(group: tuple[Targets, Array | None]) -> tuple[Array, str | None, Array, bool]:
    targets, weights = group
    return (
        targets.classes,
        targets.indicator,
        class_totals(targets, weights),
        is_one_hot(targets),
    )


def _encode(
    classes: Array,
    factors: Array,
    sizes: Sizes,
    group: tuple[Targets, Array | None],
    start: int,
) -> LocalRows:
    targets = group[0].recode(classes)
    weights = combine(targets, group[1], factors)
    # Alone, because the worker already runs a task on each of its threads.
    return LocalRows(None, targets.codes, weights, sizes, offset=start, alone=True)


def _apply_to_part(predictor: Predictor, reading: Reading, empty: Array, part: Any) -> Any:
    if part.shape[0] == 0:
        return empty
    result = predictor.apply(reading, read_features(part), alone=True)
    return result.astype(empty.dtype, copy=False)


def _count_hits(
    predictor: Predictor, group: tuple[Targets, Array | None], *pieces: Any
) -> tuple[float, float]:
    targets, weights = group
    total = float(class_totals(targets, weights).sum())
    if total == 0:
        return 0, 0
    truth = targets.codes if targets.indicator else targets.classes[targets.codes]
    predicted = predictor.apply(choices, _join_features(*pieces), alone=True)
    return total * accuracy_score(truth, predicted, sample_weight=weights), total
