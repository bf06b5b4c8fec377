"""Several fits that share each pass over the rows, where a pass is dear to begin."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any

import numpy as np

from .base import Block, Kernel, Summable, Sums


def share_passes(rows: Summable, fits: Sequence[Callable[[Any], Any]]) -> list[Any]:
    """Call each fit with a stand-in for `rows.sum`, and return their results.

    Each waits on a thread of its own, until all that still run have asked for a sum.
    """
    kernels: list[SimpleQueue[Kernel | None]] = [SimpleQueue() for _ in fits]
    answers: list[SimpleQueue[Sums | None]] = [SimpleQueue() for _ in fits]

    def ask(index: int, kernel: Kernel) -> Sums:
        kernels[index].put(kernel)
        if (sums := answers[index].get()) is None:
            raise CancelledError
        return sums

    def run(index: int) -> Any:
        try:
            return fits[index](partial(ask, index))
        finally:
            kernels[index].put(None)

    with ThreadPoolExecutor(len(fits), "share_passes") as pool:
        try:
            asked: Any = range(len(fits))
            results = pool.map(run, asked)
            while asked := {i: kernel for i in asked if (kernel := kernels[i].get())}:
                n_blocks, lengths, *sums = rows.sum(partial(_each, list(asked.values())))
                items = iter(sums)
                for index, length in zip(asked, lengths / n_blocks, strict=True):
                    answers[index].put(tuple(islice(items, int(length))))
            return list(results)
        finally:
            for answer in answers:
                answer.put(None)


def _each(kernels: list[Kernel], block: Block) -> Sums:
    parts = [kernel(block) for kernel in kernels]
    return 1, np.array(list(map(len, parts))), *chain(*parts)
