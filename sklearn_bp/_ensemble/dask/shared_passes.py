"""Several fits that share each pass over the rows, where a pass is slow to begin."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import TypeAlias, TypeVar

import numpy as np

from ..._rows.base import Block, Kernel, Sums

_T = TypeVar("_T")
# Runs a kernel on every block of the rows, and adds up the results.
_Sum: TypeAlias = Callable[[Kernel], Sums]


def share_passes(sum_rows: _Sum, fits: Sequence[Callable[[_Sum], _T]]) -> list[_T]:
    """Call each fit with its own way to `sum_rows`, and return their results.

    Each waits on a thread of its own, until all that still run have asked for a sum.
    """
    kernels: list[SimpleQueue[Kernel | None]] = [SimpleQueue() for _ in fits]
    answers: list[SimpleQueue[Sums | None]] = [SimpleQueue() for _ in fits]

    def ask(index: int, kernel: Kernel) -> Sums:
        kernels[index].put(kernel)
        if (sums := answers[index].get()) is None:
            raise CancelledError
        return sums

    def run(index: int) -> _T:
        try:
            return fits[index](partial(ask, index))
        finally:
            kernels[index].put(None)

    with ThreadPoolExecutor(len(fits), "share_passes") as pool:
        try:
            running = list(range(len(fits)))
            results = pool.map(run, running)
            # A fit that has ended asks for None.
            while asked := {i: kernel for i in running if (kernel := kernels[i].get())}:
                running = list(asked)
                n_blocks, lengths, *sums = sum_rows(partial(_each, list(asked.values())))
                items = iter(sums)
                for index, length in zip(running, lengths / n_blocks, strict=True):
                    answers[index].put(tuple(islice(items, int(length))))
            return list(results)
        finally:
            for answer in answers:
                answer.put(None)


def _each(kernels: list[Kernel], block: Block) -> Sums:
    """Return a count of blocks, the number of each kernel's sums, and all those sums."""
    parts = [kernel(block) for kernel in kernels]
    return 1, np.array(list(map(len, parts))), *chain(*parts)
