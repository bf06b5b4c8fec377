"""Shapley values, sampled by walking through orders of the columns, and back.

A walk leads from a background row to a row, and swaps in one column at each step. z(2) is a
sum over the columns, so a step costs only the later layers.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._encoder.encoder import Encoded
from .._network.arrays import Allocator, Array
from .._network.stack import Stack
from .._rows.threads import run_blocks

if TYPE_CHECKING:
    from .model import Ensemble

_VALUES_PER_BLOCK, _MAX_ROWS_PER_BLOCK = 2**20, 256
# The networks share about so many orders, by weight. The background is shared among some
# rotations of each.
_N_ORDERS, _N_ROTATIONS = 18, 4

# For a model that is offset + gain · the ensemble's prediction. It is given a block of the
# rows, and a mask of the columns that come from them and not from the background. It
# returns the offset and the gain, each (n_rows, n_background, n_values).
Layer: TypeAlias = Callable[[slice, Array], tuple[Array, Array]]


def contributions(
    ensemble: "Ensemble",
    rows: Encoded,
    predictions: Array,
    background: Encoded,
    base: Array,
    layer: Layer | None = None,
) -> Array:
    """Share out the rows' `predictions` less the background's, `base`, among the columns.

    The result is (n_rows, n_columns, n_values), in the user's units.
    """
    n_columns, n_values = ensemble.encoder.schema.n_columns, base.shape[1]
    length = _VALUES_PER_BLOCK // (background.n_rows * n_columns * n_values)
    length = int(np.clip(length, 1, _MAX_ROWS_PER_BLOCK))
    result = np.empty((rows.n_rows, n_columns, n_values))

    def job(index: int, _: Allocator) -> None:
        block = slice(index * length, (index + 1) * length)
        values = _walk(ensemble, rows, block, background, layer)
        # What the limits of the output take away goes to the columns by their sizes.
        missing = predictions[block, np.newaxis] - base - values.sum(axis=0)
        sizes = abs(values).sum(axis=0)
        values += abs(values) * (missing / np.where(sizes > 0, sizes, 1))
        result[block] = values.mean(axis=2).swapaxes(0, 1)

    run_blocks(job, math.ceil(rows.n_rows / length))
    return result


def _walk(
    ensemble: "Ensemble",
    rows: Encoded,
    block: slice,
    background: Encoded,
    layer: Layer | None,
) -> Array:
    """Return each column's mean step: (n_columns, n_rows, n_background, n_values)."""
    encoder, head, rows = ensemble.encoder, ensemble.output.head, rows.take(block)
    offset, unit, _, _ = ensemble.output.scale
    n_columns, rng = encoder.schema.n_columns, np.random.default_rng(0)
    slots = [encoder.by_column(encoder.slots(some)) for some in (rows, background)]
    total = np.zeros((n_columns, rows.n_rows, background.n_rows, len(unit)))
    n_rotations = min(_N_ROTATIONS, background.n_rows)

    def through_layer(walk: Array, from_rows: Array, some: slice) -> Array:
        assert layer
        values = offset + unit * walk.astype(float)
        for step, mask in enumerate(from_rows):
            shift, gain = layer(block, mask)
            values[step] = shift[:, some] + gain[:, some] * values[step]
        return np.asarray(values)

    for stack, network, weight in _networks(ensemble.stacks):
        first = np.hsplit(stack.first, len(stack.weights))[network]
        twice = np.tile(rng.permutation(n_columns), 2)
        sums = [_running_sums(part @ first, twice) for part in slots]
        for rotation in range(n_rotations):
            start = rotation * n_columns // n_rotations
            order, some = (
                twice[start : start + n_columns],
                slice(rotation, None, n_rotations),
            )
            own, other = (s[start : start + n_columns + 1] - s[start] for s in sums)
            other = other[:, some]
            # From the background to the rows, and in the same order the other way.
            there = stack.predict_pairs(own, other[-1] - other, head, network)
            back = stack.predict_pairs(own[-1] - own, other, head, network)
            if layer:
                swapped = np.argsort(order) < np.arange(n_columns + 1)[:, np.newaxis]
                there = through_layer(there, swapped, some)
                back = through_layer(back, ~swapped, some)
            total[order, :, some] += weight / 2 * np.diff(there - back, axis=0)

    # Where a column is the same in both rows, all that it got was rounding.
    probe = rng.normal(size=len(encoder.column_of_slot))
    own, other = ((part @ probe).reshape(n_columns, -1) for part in slots)
    is_same = own[:, :, np.newaxis] == other[:, np.newaxis]
    if layer:
        is_same &= ~_moves_layer(layer, block, n_columns)
    total[is_same] = 0
    return total if layer else np.asarray(total * unit)


def _networks(stacks: list[Stack]) -> Iterator[tuple[Stack, int, float]]:
    """Yield a network for each order, with that order's weight."""
    for stack in stacks:
        for network, weight in enumerate(stack.weights):
            n_orders = max(round(weight * _N_ORDERS), 1)
            for _ in range(n_orders):
                yield stack, network, weight / n_orders


def _running_sums(terms: Array, order: Array) -> Array:
    """Add up the columns' terms of z(2) in an `order` that goes round twice, from zero."""
    terms = terms.reshape(len(order) // 2, -1, terms.shape[1])
    sums = np.zeros((len(order) + 1, *terms.shape[1:]), np.float32)
    np.cumsum(terms[order], axis=0, out=sums[1:])
    return sums


def _moves_layer(layer: Layer, block: slice, n_columns: int) -> Array:
    """Return (n_columns, n_rows, n_background): whether a swap changes the layer."""
    before = np.array(layer(block, np.zeros(n_columns, bool)))
    afters = (np.array(layer(block, mask)) for mask in np.eye(n_columns, dtype=bool))
    return np.array([(after != before).any(axis=(0, -1)) for after in afters])
