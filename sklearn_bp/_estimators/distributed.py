"""Dask collections as X, y and sample_weight.

The workers read their rows with the functions that read rows in memory. Only
totals reach the client.
"""

from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any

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
    group_borders,
    known_lengths,
    measure,
    partitions,
    persisted,
)
from .._rows.local import LocalRows
from .data import Data
from .features import is_dask, read_features
from .predictor import Predictor, Reading
from .targets import Targets, check_length, is_one_hot, read_targets, to_array
from .weights import check_some_weight, class_totals, combine, read_weights

# The same rows of X, y and sample_weight, checked.
_Group = tuple[Matrix, Targets, Array | None]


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
        self.n_features = _check_columns(estimator, X, reset)
        self._borders, groups = _read_groups(X, y, sample_weight)
        self._groups = cleanup.enter_context(persisted(groups))
        descriptions = dask.compute(*map(dask.delayed(_describe), self._groups))
        dtypes, classes, indicators, totals, one_hot = zip(*descriptions, strict=True)
        self._dtype = np.result_type(*dtypes)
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
        localize = partial(_localize, self.classes, self.factors(class_weight), sizes)
        offsets = [start for start, _ in self._borders]
        shape = self._borders[-1][1], self.n_features
        return DaskRows(self._groups, offsets, localize, shape, self._dtype)


def apply_lazily(estimator: Any, predictor: Predictor, reading: Reading, X: Any) -> Any:
    """Return a Dask array of predictions, partitioned like X."""
    n_features = _check_columns(estimator, X, reset=False)
    if predictor.indicator == "sparse":
        predictor = predictor._replace(indicator="dense")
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
    counts = dask.compute(*map(count, _read_groups(X, y, sample_weight)[1]))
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


def _read_groups(
    X: Any, y: Any, sample_weight: Any
) -> tuple[list[tuple[int, int]], list[Any]]:
    """Cut all three at the same rows. Return the borders and the delayed groups."""
    features, labels, *weights = measure(
        X, y if is_dask(y) else _plain_labels(y), *filter(is_dask, [sample_weight])
    )
    n_rows = features.n_rows
    if n_rows == 0:
        raise ValueError("X has no rows: found 0 sample(s), while at least 1 is required.")
    check_length("y", labels.n_rows, n_rows)
    if weights:
        check_length("sample_weight", weights[0].n_rows, n_rows)
    elif sample_weight is not None:
        weights = measure(read_weights(sample_weight, n_rows))
    borders = group_borders(n_rows, X.shape[1])
    read = dask.delayed(_read_group)
    return borders, [
        read(*(data.between(*rows) for data in (features, labels, *weights)))
        for rows in borders
    ]


def _plain_labels(y: Any) -> Array:
    labels = to_array(y)
    if hasattr(y, "__array__"):
        return labels
    targets = read_targets(y)  # a list takes its dtype from all its items
    return labels.astype(targets.classes.dtype)


# The rest runs on the workers.


def _read_group(X: list[Any], y: list[Any], weights: list[Any] | None = None) -> _Group:
    matrix = _join_features(X)
    targets = read_targets(np.concatenate([to_array(piece) for piece in y]))
    joined = None if weights is None else np.concatenate(weights)
    return matrix, targets, read_weights(joined, matrix.shape[0])


def _join_features(pieces: list[Any]) -> Matrix:
    matrices = [read_features(piece) for piece in pieces]
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    if len(matrices) == 1:
        return np.ascontiguousarray(matrices[0])
    shape = sum(map(len, matrices)), matrices[0].shape[1]
    return np.concatenate(matrices, out=np.empty(shape, np.result_type(*matrices)))


def _describe(group: _Group) -> tuple[Any, ...]:
    X, targets, weights = group
    totals = class_totals(targets, weights)
    return X.dtype, targets.classes, targets.indicator, totals, is_one_hot(targets)


def _localize(classes: Array, factors: Array, sizes: Sizes, group: _Group) -> LocalRows:
    X, targets, weights = group
    targets = targets.recode(classes)
    return LocalRows(X, targets.codes, combine(targets, weights, factors), sizes)


def _apply_to_part(predictor: Predictor, reading: Reading, empty: Array, part: Any) -> Any:
    if part.shape[0] == 0:
        return empty
    result = predictor.apply(reading, read_features(part), alone=True)
    return result.astype(empty.dtype, copy=False)


def _count_hits(predictor: Predictor, group: _Group) -> tuple[float, float]:
    X, targets, weights = group
    total = float(class_totals(targets, weights).sum())
    if total == 0:
        return 0, 0
    predicted = predictor.apply(choices, X, alone=True)
    return total * accuracy_score(targets.labels(), predicted, sample_weight=weights), total
