"""Shapley values, from sampled permutations of the columns and their reverses.

A walk leads from a background row to a row, and swaps in one column at each step. z(2) is a
sum over the columns, so a step costs only the later layers. A large background is split
into groups, and each group is walked by only some of the networks, its team.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .._encoder.encoder import Encoded
from .._network.arrays import Allocator, Array
from .._network.stack import Stack
from .._rows.threads import run_blocks

if TYPE_CHECKING:
    from .model import Ensemble

_VALUES_PER_BLOCK, _MAX_ROWS_PER_BLOCK = 2**20, 256
# The networks share about so many orders, by weight. A group of background rows is shared
# among some rotations of each.
_N_ORDERS, _N_ROTATIONS = 18, 4
# Each network walks from about so many groups, however many there are.
_ROWS_PER_GROUP, _GROUPS_PER_NETWORK = 100, 2

# For a model that is offset + gain · the ensemble's prediction. It is given a block of the
# rows, and a mask of the columns that come from them and not from the background. It
# returns the offset and the gain, each (n_rows, n_background, n_values).
Layer: TypeAlias = Callable[[slice, Array], tuple[Array, Array]]


class _Walker(NamedTuple):
    """A network, which walks through the columns in one order."""

    stack: Stack
    network: int
    weight: float


def contributions(
    ensemble: "Ensemble",
    rows: Encoded,
    predictions: Array,
    background: Encoded,
    base: Array,
    layer_for: Callable[[Array], Layer] | None = None,
) -> Array:
    """Share out the rows' `predictions` less the background's, `base`, among the columns.

    `layer_for` is given the indices of some background rows. The result is
    (n_rows, n_columns, n_values), in the user's units.
    """
    n_columns, n_values = ensemble.encoder.schema.n_columns, base.shape[1]
    groups = _groups(base)
    teams = _teams(_walkers(ensemble.stacks), len(groups))
    length = _VALUES_PER_BLOCK // (len(groups[0]) * n_columns * n_values)
    length = int(np.clip(length, 1, _MAX_ROWS_PER_BLOCK))
    result = np.empty((rows.n_rows, n_columns, n_values))

    def job(index: int, _: Allocator) -> None:
        block = slice(index * length, (index + 1) * length)
        own = predictions[block]
        total = np.zeros((n_columns, *own.shape))
        rng = np.random.default_rng(0)  # so that every block takes the same orders
        for group, team in zip(groups, teams, strict=True):
            layer = layer_for(group) if layer_for else None
            values = _walk(ensemble, team, rows, block, background.take(group), layer, rng)
            # The walks ignore the output's clipping and the other networks, so correct
            # their sum.
            _make_add_up(values, own[:, np.newaxis] - base[group])
            total += values.sum(axis=2) / len(base)
        # Correct again, for the pairs of rows whose contributions were all zero.
        _make_add_up(total, own - base.mean(axis=0))
        result[block] = total.swapaxes(0, 1)

    run_blocks(job, math.ceil(rows.n_rows / length))
    return result


def _groups(base: Array) -> list[Array]:
    """Deal out the background's rows by their predictions, so that the groups are alike."""
    n_groups = math.ceil(len(base) / _ROWS_PER_GROUP)
    ranked = np.argsort(base[:, 0], kind="stable")
    return [np.sort(ranked[first::n_groups]) for first in range(n_groups)]


def _walkers(stacks: list[Stack]) -> list[_Walker]:
    """Give each network a number of orders that suits its weight."""
    walkers = []
    for stack in stacks:
        for network, weight in enumerate(stack.weights):
            n_orders = max(round(weight * _N_ORDERS), 1)
            walkers += [_Walker(stack, network, weight / n_orders)] * n_orders
    return walkers


def _teams(walkers: list[_Walker], n_groups: int) -> list[list[_Walker]]:
    """Return each group's walkers, which weigh as much together as all the networks do.

    The weights are laid end to end and cut into equal lengths. A walker that is cut serves
    two groups, so that over all the groups each network keeps its exact weight.
    """
    if n_groups <= _GROUPS_PER_NETWORK:
        return [walkers] * n_groups
    walkers = walkers * _GROUPS_PER_NETWORK
    borders = np.cumsum([0, *(walker.weight for walker in walkers)])
    teams = []
    for start, stop in pairwise(np.linspace(0, borders[-1], n_groups + 1)):
        weights = np.diff(borders.clip(start, stop)) * n_groups / _GROUPS_PER_NETWORK
        pairs = zip(walkers, weights, strict=True)
        teams.append([walker._replace(weight=w) for walker, w in pairs if w > 1e-9])
    return teams


def _make_add_up(values: Array, totals: Array) -> None:
    """Make (n_columns, ...) `values` sum to `totals`, each moving by its magnitude."""
    sizes = abs(values)
    size = sizes.sum(axis=0)
    sizes *= (totals - values.sum(axis=0)) / np.where(size > 0, size, 1)
    values += sizes


def _walk(
    ensemble: "Ensemble",
    walkers: list[_Walker],
    rows: Encoded,
    block: slice,
    background: Encoded,
    layer: Layer | None,
    rng: np.random.Generator,
) -> Array:
    """Return each column's mean step: (n_columns, n_rows, n_background, n_values)."""
    encoder, head, rows = ensemble.encoder, ensemble.output.head, rows.take(block)
    offset, unit, _, _ = ensemble.output.scale
    n_columns = encoder.schema.n_columns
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

    for stack, network, weight in walkers:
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

    # A column that is the same in both rows gets exactly 0, not rounding error.
    probe = rng.normal(size=len(encoder.column_of_slot))
    own, other = ((part @ probe).reshape(n_columns, -1) for part in slots)
    is_same = own[:, :, np.newaxis] == other[:, np.newaxis]
    if layer:
        is_same &= ~_moves_layer(layer, block, n_columns)
    total[is_same] = 0
    return total if layer else np.asarray(total * unit)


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
