"""Shapley values, sampled by walking through orders of the columns, and back.

z(2) is a sum over the columns. So a walk from a background row to a row, which swaps in
one column at a time, costs only the later layers.
"""

import numpy as np

from .._encoder.encoder import Encoded
from .._network.arrays import Allocator, Array
from .._rows.threads import run_blocks
from .model import Ensemble

_VALUES_PER_BLOCK, _MAX_ROWS_PER_BLOCK = 2**20, 256
# The networks share about so many orders, by weight. The background is shared among some
# rotations of each.
_ORDERS, _TURNS = 18, 4


def contributions(ensemble: Ensemble, rows: Encoded, background: Encoded) -> Array:
    """Return rows × columns × predicted values, in the user's units."""
    shape = len(rows.times), len(ensemble.encoder.kinds), ensemble.output.scale.shape[1]
    length = _VALUES_PER_BLOCK // (len(background.times) * shape[1] * shape[2])
    result, length = np.empty(shape), int(np.clip(length, 1, _MAX_ROWS_PER_BLOCK))

    def job(index: int, _: Allocator) -> None:
        block = slice(index * length, (index + 1) * length)
        result[block] = (
            _of_pairs(ensemble, rows.take(block), background).mean(axis=2).swapaxes(0, 1)
        )

    run_blocks(job, -(-len(result) // length))
    return result


def _of_pairs(ensemble: Ensemble, rows: Encoded, background: Encoded) -> Array:
    """Return columns × rows × background rows × values, which add up for every pair."""
    encoder, output, trend = ensemble.encoder, ensemble.output, ensemble.trend
    values, both = _walk(ensemble, rows, background), (rows, background)
    if trend and any(trend.reach(some.times).any() for some in both):
        # The trend adds reach · (now − then), which the product rule shares out.
        earlier = [trend.moved_back(encoder, some) for some in both]
        ends, starts = (trend.reach(some.times)[:, np.newaxis] for some in both)
        values += (ends[:, np.newaxis] + starts) / 2 * (values - _walk(ensemble, *earlier))
        own, other = (
            output(ensemble.average(now)) - output(ensemble.average(then))
            for now, then in zip(both, earlier, strict=True)
        )
        values[encoder.time_column] += (
            (ends[:, np.newaxis] - starts) * (own[:, np.newaxis] + other) / 2
        )
    # What the limits take away, or a link bends, goes to the columns by their sizes.
    whole = ensemble.predict_rows(rows)[:, np.newaxis] - ensemble.predict_rows(background)
    sizes = abs(values).sum(axis=0)
    values += abs(values) * ((whole - values.sum(axis=0)) / np.where(sizes > 0, sizes, 1))
    return values


def _walk(ensemble: Ensemble, rows: Encoded, background: Encoded) -> Array:
    """Return each column's mean change of the networks' average, scaled but not limited."""
    encoder, (head, scale) = ensemble.encoder, ensemble.output
    n_columns, rng = len(encoder.kinds), np.random.default_rng(0)
    parts = [encoder.by_column(encoder.slots(some)) for some in (rows, background)]
    total = np.zeros((n_columns, len(rows.times), len(background.times), scale.shape[1]))
    n_turns = min(_TURNS, len(background.times))
    for stack in ensemble.stacks:
        firsts = np.hsplit(stack.first, len(stack.weights))
        counts = np.rint(stack.weights * _ORDERS).astype(int).clip(min=1)
        for network in np.repeat(range(len(counts)), counts):
            first, weight = firsts[network], stack.weights[network] / counts[network]
            order = np.tile(rng.permutation(n_columns), 2)
            sums = [_running_sums(part @ first, order) for part in parts]
            for turn in range(n_turns):
                start, some = turn * n_columns // n_turns, slice(turn, None, n_turns)
                own, other = (s[start : start + n_columns + 1] - s[start] for s in sums)
                other = other[:, some]
                walk = stack.predict_pairs(own, other[-1] - other, head, network)
                walk -= stack.predict_pairs(own[-1] - own, other, head, network)
                steps = weight / 2 * np.diff(walk, axis=0)
                total[order[start : start + n_columns], :, some] += steps
    # Where a column is the same in both rows, all that it got was rounding.
    probe = rng.normal(size=len(encoder.owners))
    own, other = ((part @ probe).reshape(n_columns, -1) for part in parts)
    total[own[:, :, np.newaxis] == other[:, np.newaxis]] = 0
    return np.asarray(total * scale[1])


def _running_sums(terms: Array, order: Array) -> Array:
    """Add up the columns' terms of z(2) in an `order` that goes round twice, from zero."""
    terms = terms.reshape(len(order) // 2, -1, terms.shape[1])
    sums = np.zeros((len(order) + 1, *terms.shape[1:]), np.float32)
    np.cumsum(terms[order], axis=0, out=sums[1:])
    return sums
