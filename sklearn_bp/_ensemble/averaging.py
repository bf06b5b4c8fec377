"""Running stacks of networks over encoded rows."""

import math
from itertools import pairwise

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._network.arrays import Allocator, Array
from .._network.heads import Head
from .._network.stack import Stack
from .._rows.threads import run_blocks

_FEW_ROWS = 8  # for which threads and the BLAS limit cost more than the work
_ROWS_PER_BLOCK = 1024


def average(encoder: Encoder, stacks: list[Stack], head: Head, rows: Encoded) -> Array:
    """Return the networks' weighted average, as (n_rows, n_values)."""

    def of_rows(some: Encoded) -> Array:
        slots = encoder.slots(some)
        return np.asarray(sum(stack.predict(slots, head) for stack in stacks))

    def job(index: int, _: Allocator) -> None:
        start = index * _ROWS_PER_BLOCK
        parts[index] = of_rows(rows.take(slice(start, start + _ROWS_PER_BLOCK)))

    if rows.n_rows <= _FEW_ROWS:
        return of_rows(rows)
    parts: dict[int, Array] = {}
    run_blocks(job, math.ceil(rows.n_rows / _ROWS_PER_BLOCK))
    return np.concatenate([parts[index] for index in sorted(parts)])


def can_average(encoder: Encoder, stacks: list[Stack], head: Head, n_values: int) -> bool:
    """Tell whether stacks that were loaded lead from the slots to so many values."""
    for stack in stacks:
        biases = stack.biases
        shapes = [(*later.shape, earlier.shape[1]) for earlier, later in pairwise(biases)]
        if (
            stack.first.shape != (len(encoder.column_of_slot), biases[0].size)
            or [W.shape for W in stack.deeper] != shapes
            or len(head.expected(biases[-1].T)) != n_values
            or (stack.log_unit is not None and len(stack.log_unit) != n_values)
        ):
            return False
    return bool(stacks)
