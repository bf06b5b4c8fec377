"""Rows in this process's memory, worked on in blocks that stay in cache."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from .._network.arrays import Allocator, Array, DType, Matrix, dense, precision_of
from .._network.network import Architecture
from .._network.parameters import Sizes, count_weights
from .base import Block, Kernel, Summable, Sums, add, sampled
from .threads import run_blocks

_ACTIVATIONS_PER_BLOCK = 2**18
_MAX_ACTIVATIONS_PER_BLOCK = 2**22
_MIN_ROWS_PER_BLOCK = 128
# Multiply-adds from which a second thread is worth its overhead. Short blocks need more,
# since each makes a whole gradient.
_WORK_FOR_TWO_BLOCKS = 2**22


def block_borders(X: Matrix, n_rows: int, sizes: Sizes) -> list[slice]:
    """Cut rows into blocks, by shape alone, so results do not depend on the threads."""
    units = sum(sizes[1:])
    if isinstance(X, np.ndarray):
        length = _ACTIVATIONS_PER_BLOCK / (units + sizes[0] / 8)
        worth_two = _WORK_FOR_TWO_BLOCKS * (1 if n_rows >= 2 * _MIN_ROWS_PER_BLOCK else 8)
        least = 2 if n_rows * count_weights(sizes) > worth_two else 1
    else:
        # Every block makes a whole gradient, so it must hold enough entries.
        enough = units * 2 * X.shape[1] * X.shape[0] / max(X.nnz, 1)
        length = np.clip(enough, _ACTIVATIONS_PER_BLOCK, _MAX_ACTIVATIONS_PER_BLOCK) / units
        least = 1
    count = max(math.ceil(n_rows / max(length, _MIN_ROWS_PER_BLOCK)), least)
    if count > 1:
        count = min(count + count % 2, n_rows)  # an odd block would idle a thread
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def read_rows(X: Matrix, which: slice | Array) -> Matrix:
    """Return some rows in one fixed layout, so results do not depend on X's own."""
    if isinstance(X, np.ndarray):
        return np.ascontiguousarray(X[which], precision_of(X))
    is_whole = isinstance(which, slice) and which.indices(X.shape[0]) == (0, X.shape[0], 1)
    rows = sparse.csr_array(X if is_whole else X[which])  # slicing would copy
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


class Rows(Summable, Protocol):
    """Training data, wherever it lives."""

    def sample(self, share: float) -> "Rows":
        """Return about that share of the rows, picked by their positions alone."""

    def collect(self) -> "LocalRows":
        """Return the rows in this process. Only asked of few rows."""


@dataclass
class LocalRows:
    """The rows of X, or those that `index` picks. X is never copied whole."""

    X: Matrix
    targets: Array  # one entry or row per sample, as the head reads them
    sample_weight: Array | None
    architecture: Architecture
    index: Array | None = None
    offset: int = 0  # how many rows come before these, on other machines
    single_thread: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        n_rows = self.X.shape[0] if self.index is None else len(self.index)
        return n_rows, self.X.shape[1]

    @property
    def dtype(self) -> DType:
        return precision_of(self.X)

    def take(self, which: Array) -> "LocalRows":
        """Return a view of some of the rows."""
        return replace(self, index=which if self.index is None else self.index[which])

    def sum(self, kernel: Kernel) -> Sums:
        borders = block_borders(self.X, self.shape[0], self.architecture.sizes)
        return _sum_blocks(kernel, self._block, borders, self.single_thread)

    def sample(self, share: float) -> "LocalRows":
        return self.take(sampled(self.offset, self.offset + self.shape[0], share))

    def collect(self) -> "LocalRows":
        which = slice(None) if self.index is None else self.index
        s = None if self.sample_weight is None else self.sample_weight[which]
        return LocalRows(
            read_rows(self.X, which), self.targets[which], s, self.architecture
        )

    def counted(self) -> "LocalRows":
        """Return a view without the rows of weight zero, on which a pass might overflow."""
        s = self.sample_weight
        if s is None or s.all():
            return self
        return self.take(np.flatnonzero(s if self.index is None else s[self.index]))

    def merged(self) -> "LocalRows":
        """Return the distinct rows that count, sorted, with their duplicates' weights."""
        rows = self.counted().collect()
        X = dense(rows.X)
        s = np.ones(len(X)) if rows.sample_weight is None else rows.sample_weight
        keys = np.column_stack([X, rows.targets])
        _, first, merged = np.unique(keys, return_index=True, return_inverse=True, axis=0)
        distinct = rows.take(first).collect()
        return replace(distinct, sample_weight=np.bincount(merged.ravel(), s))

    def in_blocks(self, dtype: DType) -> "BlockRows":
        """Copy the rows into blocks that are ready for passes in `dtype`."""
        borders = block_borders(self.X, self.shape[0], self.architecture.sizes)
        blocks: dict[int, Block] = {}

        def copy(index: int, _: Allocator) -> None:
            block = self._block(borders[index], np.empty)
            blocks[index] = block._replace(X=block.X.astype(dtype, copy=False))

        run_blocks(copy, len(borders))
        return BlockRows([blocks[index] for index in sorted(blocks)], self.architecture)

    def _block(self, border: slice, empty: Allocator) -> Block:
        which = border if self.index is None else self.index[border]
        sizes, _, head = self.architecture
        y = head.targets(self.targets[which], sizes[-1])
        sample_weight = None if self.sample_weight is None else self.sample_weight[which]
        return Block(read_rows(self.X, which), y, sample_weight, empty)


@dataclass
class BlockRows:
    """Rows that were cut into blocks once, for the many passes of a fit."""

    blocks: list[Block]
    architecture: Architecture

    @property
    def shape(self) -> tuple[int, int]:
        return sum(b.X.shape[0] for b in self.blocks), self.architecture.sizes[0]

    @property
    def dtype(self) -> DType:
        return np.result_type(self.blocks[0].X.dtype)

    def sum(self, kernel: Kernel) -> Sums:
        if len(self.blocks) == 1:  # a small pass is as quick as handing it to the threads
            with np.errstate(all="ignore"):
                return add(None, kernel(self.blocks[0]))
        return _sum_blocks(kernel, lambda b, empty: b._replace(empty=empty), self.blocks)


def _sum_blocks(
    kernel: Kernel,
    read: Callable[[Any, Allocator], Block],
    keys: Sequence[Any],
    single_thread: bool = False,
) -> Sums:
    """Add the blocks' results in their order, whichever thread ends first."""
    total: Sums | None = None
    finished: dict[int, Sums] = {}
    turn = 0
    lock = threading.Lock()

    def job(index: int, empty: Allocator) -> None:
        nonlocal total, turn
        part = kernel(read(keys[index], empty))
        with lock:
            finished[index] = part
            while turn in finished:
                total = add(total, finished.pop(turn))
                turn += 1

    run_blocks(job, len(keys), single_thread)
    assert total is not None
    return total
