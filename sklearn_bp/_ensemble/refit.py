"""Refitting an ensemble that was made from a sample, on all the rows of a cluster."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import dask
import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._inputs.dask_table import DaskTable
from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Matrix, Product
from .._network.heads import QuantityHead
from .._network.network import Architecture
from .._rows.base import Block, Kernel, Sums
from .._rows.changed import ChangedRows
from .._rows.dask import DaskRows
from .._rows.local import LocalRows
from .._rows.shared import share_passes
from .build import Outcome, Picks, for_refit, stacks_of
from .members import Member, Recipe, train_member
from .model import Ensemble
from .search import Candidate
from .spread import encode_table
from .table import Folds

_MAX_MEMBERS = 3  # of a family. On so many rows, more add little to the average.
_FLOAT32 = np.dtype(np.float32)


class _Asked(NamedTuple):
    """One member's view of the shared passes."""

    ask: Callable[[Kernel], Sums]
    shape: tuple[int, int]
    architecture: Architecture
    of_slots: Matrix
    dtype: Any = _FLOAT32

    def sum(self, kernel: Kernel) -> Sums:
        return self.ask(partial(_behind, self.of_slots, kernel))


def refit(
    spread: DaskTable,
    folds: Folds,
    candidates: list[Candidate],
    outcome: Outcome,
    deadline: float,
) -> Outcome:
    """Train each family's heaviest pick further, and put those in the average's place."""
    if time.monotonic() > deadline:
        return outcome
    table, targets = folds.table, folds.table.targets
    counted = np.flatnonzero(targets.sample_weight)
    encoder, whole = folds.fit(counted, counted[:1], spread.seed)
    scores = np.zeros((len(targets.values), whole.scores.shape[1]), np.float32)
    scores[counted] = whole.scores
    # A few rows, with the weight of all, give the preconditioner its moments.
    few = np.random.default_rng(0).permutation(len(counted))[: len(folds[0].sample)]
    whole = whole._replace(rows=counted[few], scores=whole.scores[few])
    s = targets.sample_weight * spread.n_counted / targets.sample_weight[whole.rows].sum()
    table = replace(table, targets=targets._replace(sample_weight=s))

    def fit(recipe: Recipe, member: Member, ask: Any) -> Member:
        recipe = replace(recipe, all_rows=True, max_iter=Recipe.max_iter)
        scale, left = (
            for_refit(table, recipe.ramps, member.scale),
            deadline - time.monotonic(),
        )
        view = partial(_Asked, ask, rows.shape)
        return train_member(table, whole, recipe, scale, member.thetas, left, view)

    with ExitStack() as cleanup:
        encoder, groups = encode_table(spread, encoder, scores, targets, cleanup)
        # The hidden layer only sets the length of the blocks.
        sizes = len(encoder.histograms), 32, targets.n_outputs
        shape = Architecture(sizes, ACTIVATIONS["relu"], targets.head)
        offsets, opened = [start for start, _ in spread.groups], partial(_open, shape)
        rows = DaskRows(groups, offsets, opened, shape, (spread.n_rows, sizes[0]), _FLOAT32)

        picks, n = _heaviest(candidates, outcome.weights), min(len(folds), _MAX_MEMBERS)
        fits = [partial(fit, c.recipe, m) for _, c in picks for m in c.members[-n:]]
        slots = ChangedRows(rows, partial(_in_slots, table.encoder))
        members = iter(share_passes(slots, fits))
        picks = [(w, c._replace(members=list(islice(members, n)))) for w, c in picks]
        stacks = stacks_of(table, encoder, picks, range(n))
        ensemble = outcome.ensemble._replace(encoder=encoder, stacks=stacks)
        for _ in range(2 * targets.head.has_log_link):  # since the limits do not move
            total, predicted = rows.sum(partial(_totals, ensemble))
            scale = ensemble.output.scale.copy()
            scale[1] *= targets.unit * total / predicted
            ensemble = ensemble._replace(output=ensemble.output._replace(scale=scale))

        held_out = outcome.held_out
        if folds.reach is None and isinstance(targets.head, QuantityHead):
            # The quantiles need new rows' errors. Those lie above the errors in training
            # and below the sample's, and each differs from the noise as 1 / rows.
            share = 2 * len(scores) / (len(scores) + spread.n_rows)
            X = _fetch_sample(spread, groups)[held_out.rows]
            fitted = ensemble.average(_encoded(encoder, X, 0)).T
            mixed = share * held_out.predictions + (1 - share) * fitted
            held_out = held_out._replace(predictions=mixed)
    return outcome._replace(ensemble=ensemble, held_out=held_out)


def _heaviest(candidates: list[Candidate], weights: Array) -> Picks:
    """Give each family's whole weight to one of its candidates."""
    families: dict[Any, Picks] = defaultdict(list)
    for weight, c in zip(weights, candidates, strict=True):
        if weight:
            families[c.recipe.ramps, c.recipe.activation].append((weight, c))
    return [
        (sum(w for w, _ in picks), max(picks, key=lambda pick: pick[0])[1])
        for picks in families.values()
    ]


def _fetch_sample(spread: DaskTable, groups: list[Any]) -> Array:
    rows = np.concatenate(list(map(np.add, spread.picked, spread.cuts)))
    parts = [
        group[0][rows[(start <= rows) & (rows < stop)] - start]
        for group, (start, stop) in zip(groups, spread.groups, strict=True)
    ]
    return np.concatenate(dask.compute(*parts))


def _encoded(encoder: Encoder, X: Array, as_new: int) -> Encoded:
    positions, scores = np.hsplit(X, [len(encoder.histograms)])
    return Encoded(positions, np.hsplit(scores, 2)[as_new], np.full(len(X), np.nan))


# The rest runs on the workers.


def _open(architecture: Architecture, group: Any) -> LocalRows:
    X, y, s = group
    return LocalRows(X, y, None if (s == 1).all() else s, architecture)


def _in_slots(encoder: Encoder, block: Block) -> Block:
    return block._replace(X=encoder.slots(_encoded(encoder, block.X, 0)))


def _behind(of_slots: Matrix, kernel: Kernel, block: Block) -> Sums:
    return kernel(block._replace(X=Product(block.X, of_slots)))


def _totals(ensemble: Ensemble, block: Block) -> Sums:
    predictions = ensemble.output(ensemble.average(_encoded(ensemble.encoder, block.X, 1)))
    return block.total(block.y), block.total(predictions.T)
