"""Rows that are changed, block by block, as they are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .._network.arrays import DType
from .._network.network import Architecture
from .base import Block, Kernel, Summable, Sums


@dataclass(frozen=True)
class ChangedRows:
    """A view of `rows`. Nothing is copied but a block at a time."""

    rows: Summable
    change: Callable[[Block], Block]

    @property
    def architecture(self) -> Architecture:
        return self.rows.architecture

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @property
    def dtype(self) -> DType:
        return self.rows.dtype

    def sum(self, kernel: Kernel) -> Sums:
        return self.rows.sum(partial(_changed, kernel, self.change))


def _changed(kernel: Kernel, change: Callable[[Block], Block], block: Block) -> Sums:
    return kernel(change(block))
