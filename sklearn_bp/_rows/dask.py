"""Rows that stay on Dask's workers.

The weights travel inside the tasks and the rows keep their recipe, so whatever a
lost worker held can be computed again.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from dask.system import CPU_COUNT
from distributed import futures_of, get_client

from .._network.arrays import Array, Matrix
from .base import Kernel, Sums, add
from .local import LocalRows, inner_products

# Overhead grows with the number of tasks, and a worker's memory with their size.
_VALUES_PER_GROUP = 2**23
_FAN_IN = 16


def partitions(collection: Any) -> list[Any]:
    """Return the delayed row partitions of a Dask array, DataFrame or Series."""
    if not hasattr(collection, "chunks"):
        return list(collection.to_delayed())
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed().ravel())


def known_lengths(collection: Any) -> list[float]:
    """Return each partition's number of rows, or NaN where only computing can tell."""
    if hasattr(collection, "chunks"):
        return list(collection.chunks[0])
    return [math.nan] * int(collection.npartitions)


class Partitioned:
    """A collection's partitions, which can be cut anew at any rows."""

    def __init__(self, parts: Sequence[Any], lengths: Sequence[float]) -> None:
        if np.isnan(lengths).any():
            lengths = dask.compute(*(dask.delayed(_length)(part) for part in parts))
        self._parts = parts
        self._borders = [0, *accumulate(map(int, lengths))]
        self.n_rows = self._borders[-1]

    def between(self, start: int, stop: int) -> list[Any]:
        """Return delayed pieces that together are these rows. None is empty."""
        pieces = []
        for part, (first, last) in zip(self._parts, pairwise(self._borders), strict=True):
            low, high = max(start, first) - first, min(stop, last) - first
            if low < high:
                whole = high - low == last - first
                pieces.append(part if whole else dask.delayed(_cut)(part, low, high))
        return pieces


def group_borders(n_rows: int, n_features: int) -> list[tuple[int, int]]:
    """Cut the rows into equal groups, the same number for every thread at work."""
    client = _client()
    threads = max(sum(client.nthreads().values()), 1) if client else CPU_COUNT
    rounds = math.ceil(n_rows * n_features / (_VALUES_PER_GROUP * threads))
    count = min(max(rounds, 1) * threads, n_rows)
    return list(pairwise(n_rows * i // count for i in range(count + 1)))


@contextmanager
def persisted(tasks: list[Any]) -> Iterator[list[Any]]:
    """Keep the results of delayed `tasks` on the workers, and free them afterwards."""
    kept = list(dask.persist(*tasks))
    try:
        yield kept
    finally:
        # Not left to the garbage collector: a traceback would keep them alive.
        for future in futures_of(kept):
            future.release()


@dataclass(frozen=True)
class DaskRows:
    """Groups of rows, each of which one task sums with `LocalRows`."""

    features: list[Any]  # each group's delayed X
    targets: list[Any]  # and the rest of it, as a delayed LocalRows that lacks X
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    def sum(self, kernel: Kernel) -> Sums:
        """Send the kernel out, and add up in a fixed order what comes back."""
        shared = dask.delayed(kernel, traverse=False)  # sent once, not once per task
        parts = [
            dask.delayed(_sum_group)(shared, X, rest)
            for X, rest in zip(self.features, self.targets, strict=True)
        ]
        while len(parts) > _FAN_IN:
            starts = range(0, len(parts), _FAN_IN)
            parts = [dask.delayed(_add_all)(*parts[i : i + _FAN_IN]) for i in starts]
        # A large network makes a large graph, and that is as it should be.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return _add_all(*dask.compute(*parts, optimize_graph=False))

    def gram(self) -> Array:
        product = dask.delayed(inner_products)
        (blocks,) = dask.compute(
            [[product(a, b) for b in self.features] for a in self.features]
        )
        return np.block(blocks)


def _client() -> Any:
    try:
        return get_client()
    except ValueError:
        return None


def _length(part: Any) -> int:
    return int(part.shape[0])


def _cut(part: Any, start: int, stop: int) -> Any:
    rows = part.tocsr() if hasattr(part, "tocsr") else getattr(part, "iloc", part)
    return rows[start:stop]


def _sum_group(kernel: Kernel, X: Matrix, rest: LocalRows) -> Sums:
    return replace(rest, X=X).sum(kernel)


def _add_all(*parts: Sums) -> Sums:
    return reduce(add, parts[1:], add(None, parts[0]))
