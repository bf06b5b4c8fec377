"""Rows that stay on Dask's workers.

The weights travel inside the tasks and the rows keep their task graph, so whatever a
lost worker held can be computed again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, compress, pairwise
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from distributed import Client, futures_of, get_client
from scipy import sparse

from .._network.arrays import Array, DType, Matrix
from .._network.network import Architecture
from .base import Kernel, Sums, add, sampled
from .local import LocalRows

# Groups are large, since Dask's work stealing would move queued tasks and their rows in
# every evaluation. But a worker must hold a few groups at once in order to spill.
_SHARE_OF_MEMORY = 1 / 12
_VALUES_PER_GROUP = 2**23  # where no memory limit is known
_FAN_IN = 16


def partitions(collection: Any) -> list[Delayed]:
    """Return the delayed row partitions of a Dask array, DataFrame or Series."""
    if hasattr(collection, "chunks") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    # Optimised apart, X and y would each get their own run of a shuffle or a merge,
    # and two runs need not give the rows in the same order.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else list(parts.ravel())


def known_lengths(collection: Any) -> list[float]:
    """Return each partition's number of rows, or NaN where only computing can tell."""
    if hasattr(collection, "chunks"):
        return list(collection.chunks[0])
    return [math.nan] * int(collection.npartitions)


class Partitioned:
    """A collection's partitions, which can be cut anew at any rows."""

    def __init__(self, parts: Sequence[Delayed], lengths: Sequence[int]) -> None:
        self._parts = parts
        self.borders = [0, *accumulate(lengths)]
        self.n_rows = self.borders[-1]

    def between(self, start: int, stop: int) -> list[Delayed]:
        """Return delayed pieces that together are these rows. None is empty."""
        pieces = []
        for part, (first, last) in zip(self._parts, pairwise(self.borders), strict=True):
            low, high = max(start, first) - first, min(stop, last) - first
            if low < high:
                whole = high - low == last - first
                pieces.append(part if whole else dask.delayed(_cut)(part, low, high))
        return pieces


def measure(*arguments: Any) -> list[Partitioned]:
    """Find the partitions' lengths in at most one pass. An array is one partition."""
    parts, lengths = [], []
    for data in arguments:
        lazy = not isinstance(data, np.ndarray)
        parts.append(partitions(data) if lazy else [dask.delayed(data, traverse=False)])
        known = zip(parts[-1], known_lengths(data) if lazy else [len(data)], strict=True)
        lengths.append(
            [dask.delayed(_length)(part) if math.isnan(n) else n for part, n in known]
        )
    return list(map(Partitioned, parts, dask.compute(*lengths)))


def group_borders(n_rows: int, n_features: int) -> list[tuple[int, int]]:
    """Cut the rows into equal groups, the same number for every thread at work."""
    threads, values = CPU_COUNT, _VALUES_PER_GROUP
    if client := _client():
        threads = max(sum(client.nthreads().values()), 1)
        workers = client.scheduler_info()["workers"].values()
        room = min(((w["memory_limit"] or 0) / w["nthreads"] for w in workers), default=0)
        values = int(room * _SHARE_OF_MEMORY / 8) or values
    rounds = math.ceil(n_rows * n_features / (values * threads))
    count = min(max(rounds, 1) * threads, n_rows)
    return list(pairwise(n_rows * i // count for i in range(count + 1)))


def large_graphs() -> dask.config.set:
    """Silence Dask. A large model makes a large graph, and that is as it should be."""
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})


@contextmanager
def persisted(tasks: list[Delayed]) -> Iterator[list[Delayed]]:
    """Keep the results of delayed `tasks` on the workers, and free them afterwards."""
    kept = list(dask.persist(*tasks))
    try:
        yield kept
    finally:
        # Not left to the garbage collector: a traceback would keep them alive.
        for future in futures_of(kept):
            future.release()


def sum_on_workers(
    task: Callable[..., Sums],
    kernel: Callable[..., Sums],
    groups: Sequence[Sequence[object]],
) -> Sums:
    """Run `task(kernel, *group)` for each group, and add up in a fixed order."""
    # One task for the kernel, so that its weights are sent once.
    shared = dask.delayed(kernel, traverse=False)
    parts = [dask.delayed(task)(shared, *group) for group in groups]
    while len(parts) > _FAN_IN:
        starts = range(0, len(parts), _FAN_IN)
        parts = [dask.delayed(_add_all)(*parts[i : i + _FAN_IN]) for i in starts]
    with large_graphs():
        return _add_all(*dask.compute(*parts, optimize_graph=False))


@dataclass(frozen=True)
class DaskRows:
    """Groups of rows, each of which one task sums with `LocalRows`."""

    # A group holds X and y together, so that it is lost and remade as a whole.
    groups: list[Delayed]
    offsets: list[int]
    localize: Callable[[Any], LocalRows]  # opens a group, on its worker
    architecture: Architecture
    shape: tuple[int, int]
    dtype: DType
    share: float = 1  # of each group, if this is a sample. A sample has no samples.

    def sum(self, kernel: Kernel) -> Sums:
        opened = [
            (self.localize, self.share, *at)
            for at in zip(self.groups, self.offsets, strict=True)
        ]
        return sum_on_workers(_sum_group, kernel, opened)

    def sample(self, share: float) -> "DaskRows":
        borders = pairwise([*self.offsets, self.shape[0]])
        counts = [len(sampled(*rows, share)) for rows in borders]
        return replace(
            self,
            groups=list(compress(self.groups, counts)),
            offsets=list(compress(self.offsets, counts)),
            shape=(sum(counts), self.shape[1]),
            share=share,
        )

    def collect(self) -> LocalRows:
        fetch = partial(dask.delayed(_collect_group), self.localize, self.share)
        parts = dask.compute(*map(fetch, self.groups, self.offsets), optimize_graph=False)
        X, targets, weightings = zip(*parts, strict=True)
        stack = sparse.vstack if sparse.issparse(X[0]) else np.vstack
        joined = stack(X), np.concatenate(targets), np.concatenate(weightings)
        return LocalRows(*joined, self.architecture)


def _client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def _length(part: Any) -> int:
    return int(part.shape[0])


def _cut(part: Any, start: int, stop: int) -> Any:
    rows = part.tocsr() if hasattr(part, "tocsr") else getattr(part, "iloc", part)
    return rows[start:stop]


def _open_group(
    localize: Callable[[Any], LocalRows], share: float, group: Any, offset: int
) -> LocalRows:
    # The worker already runs a task on each of its threads.
    rows: LocalRows = replace(localize(group), offset=offset, single_thread=True)
    return rows if share == 1 else rows.sample(share)


def _sum_group(kernel: Kernel, *where: Any) -> Sums:
    return _open_group(*where).sum(kernel)


def _collect_group(*where: Any) -> tuple[Matrix, Array, Array]:
    rows = _open_group(*where).collect()
    given = rows.sample_weight
    return rows.X, rows.targets, np.ones(rows.shape[0]) if given is None else given


def _add_all(*parts: Sums) -> Sums:
    return reduce(add, parts[1:], deepcopy(parts[0]))  # a task must not change its input
