"""The interface to the data: all that training needs is a sum over blocks of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._network.arrays import Allocator, Array, DType, Matrix
from .._network.network import Architecture

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_RARE_ROWS = 300


class Block(NamedTuple):
    """Some consecutive rows."""

    X: Matrix  # one row per sample, C-contiguous or CSR; read it only
    y: Array  # the targets, one column per sample
    sample_weight: Array | None  # None means all ones
    empty: Allocator  # scratch arrays, valid until the kernel returns

    @property
    def m(self) -> Any:
        """The total sample weight."""
        return self.total(np.ones(self.X.shape[0]))

    def total(self, values: Matrix) -> Any:
        """Return the weighted sum over the last axis, which runs over samples."""
        if self.sample_weight is not None:
            return values @ self.sample_weight
        return (
            values.sum(dtype=float)
            if values.ndim == 1
            else values @ np.ones(values.shape[1])
        )


# A kernel returns numbers and new arrays, never scratch.
Sums = tuple[Any, ...]
Kernel = Callable[[Block], Sums]


class Summable(Protocol):
    """All that J and its curvature need of the rows."""

    @property
    def architecture(self) -> Architecture:
        """The network for which the rows are cut into blocks."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of features."""

    @property
    def dtype(self) -> DType:
        """The precision of X."""

    def sum(self, kernel: Kernel) -> Sums:
        """Run `kernel` on every block, and add the results up in float64."""


def sampled(start: int, stop: int, share: float) -> Array:
    """Sample the rows from `start` to `stop`. Return indices relative to `start`.

    Multiples of the golden ratio fall evenly, and avoid aliasing with periodic data.
    """
    return np.flatnonzero(np.arange(start, stop) * _GOLDEN_RATIO % 1 < share)


def enough_for_rare_classes(totals: Array) -> float:
    """Return the size of a sample with enough rows outside the largest of these classes."""
    return _RARE_ROWS / max(float(1 - totals.max() / totals.sum()), 1e-9)


def add(total: Sums | None, part: Sums) -> Sums:
    """Add `part` to a running total, in place. The first part becomes the total."""
    if total is None:
        return tuple(np.asarray(item, dtype=np.float64) for item in part)
    for running, item in zip(total, part, strict=True):
        running += item
    return total
