"""Running stacks of networks over encoded rows."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._network.arrays import Allocator, Array
from .._network.heads import Head
from .._network.stack import Stack
from .._rows.threads import run_blocks

_FEW_ROWS = 8  # for which threads and the BLAS limit cost more than the work
_ROWS_PER_BLOCK = 1024


def average(encoder: Encoder, stacks: list[Stack], head: Head, rows: Encoded) -> Array:
    """Return the networks' weighted average, with a row per sample."""

    def of_rows(some: Encoded) -> Any:
        slots = encoder.slots(some)
        return sum(stack.predict(slots, head) for stack in stacks)

    def job(index: int, _: Allocator) -> None:
        start = index * _ROWS_PER_BLOCK
        parts[index] = of_rows(rows.take(slice(start, start + _ROWS_PER_BLOCK)))

    if len(rows.times) <= _FEW_ROWS:
        return np.asarray(of_rows(rows))
    parts: list[Any] = [None] * -(-len(rows.times) // _ROWS_PER_BLOCK)
    run_blocks(job, len(parts))
    return np.concatenate(parts)


def can_average(encoder: Encoder, stacks: list[Stack], head: Head, n_values: int) -> bool:
    """Tell whether stacks that were loaded lead from the slots to so many values."""
    return bool(stacks) and all(
        first.shape == (len(encoder.owners), biases[0].size)
        and [W.shape for W in deeper]
        == [(*b.shape, a.shape[1]) for a, b in pairwise(biases)]
        and len(head.expected(biases[-1].T)) == n_values
        for _, _, first, biases, deeper in stacks
    )
