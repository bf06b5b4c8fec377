"""Refitting an ensemble that was made from a sample, on all the rows of a cluster."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._inputs.columns import Frame
from .._inputs.dask_table import DaskTable
from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Matrix, Product
from .._network.network import Architecture
from .._rows.base import Block, Kernel, Sums
from .._rows.changed import ChangedRows
from .._rows.dask import DaskRows
from .._rows.local import LocalRows
from .._rows.shared import share_passes
from .build import HeldOut, Outcome, for_refit, stacks_of
from .members import train_member
from .model import Ensemble
from .search import Candidate
from .selection import greedy_weights
from .spread import encode_table, quiet, targets_of
from .table import Fold, Folds, Table
from .targets import Targets

# A family's members take these multiples of its λ, since more rows may need a larger one.
_ALPHA_FACTORS = 1, 2, 4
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
) -> tuple[Folds, Outcome]:
    """Train each family's best further, and pick a new average on the held-out rows.

    Those rows then take the folds' place, unless only folds in time order can judge.
    """
    X, y, s = spread.held_out
    if time.monotonic() > deadline or not s.any():
        return folds, outcome
    held_out = X, spread.task.read(y), s
    tested = targets_of(held_out, spread.task, folds.tested, s.mean())
    if folds.reach is not None:  # rows from all times cannot tell which family forecasts
        candidates = [candidates[np.argmax(outcome.weights)]]
    with ExitStack() as cleanup:
        encoder, rows, refitted = _train(spread, folds, candidates, deadline, cleanup)
        held = encoder.encode(Frame(X), quiet)
        ensemble = outcome.ensemble._replace(encoder=encoder)
        ensemble = _pick(ensemble, folds.table, refitted, held, tested)
        for _ in range(2 * tested.head.has_log_link):  # since the limits do not move
            total, predicted = rows.sum(partial(_totals, ensemble))
            scale = ensemble.output.scale.copy()
            scale[1] *= tested.unit * total / predicted
            ensemble = ensemble._replace(output=ensemble.output._replace(scale=scale))
    if folds.reach is not None:
        return folds, outcome._replace(ensemble=ensemble)

    index, predictions = np.arange(len(s)), ensemble.average(held).T
    table = replace(folds.table, positions=held.positions, times=held.times, targets=tested)
    fold = Fold(index[:0], index[:0], index, index[:0], spread.seed)
    return Folds([fold], table, table.encoder, [], index % 5), outcome._replace(
        ensemble=ensemble,
        loss=tested.loss(predictions),
        baseline=tested.loss(folds.table.targets.constant(len(s))),
        held_out=HeldOut(index, predictions),
    )


def _train(
    spread: DaskTable,
    folds: Folds,
    candidates: list[Candidate],
    deadline: float,
    cleanup: ExitStack,
) -> tuple[Encoder, DaskRows, list[Candidate]]:
    """Return the new encoder, all the rows, and candidates of one member each."""
    table, targets = folds.table, folds.table.targets
    counted = np.flatnonzero(targets.sample_weight)
    encoder, whole = folds.fit(counted, counted[:1], spread.seed)
    scores = np.zeros((len(targets.values), whole.scores.shape[1]), np.float32)
    scores[counted] = whole.scores
    encoder, groups = encode_table(spread, encoder, scores, targets, cleanup)
    # This hidden layer only sets the length of the blocks.
    sizes = len(encoder.histograms), 32, targets.n_outputs
    network = Architecture(sizes, ACTIVATIONS["relu"], targets.head)
    offsets, shape = [start for start, _ in spread.groups], (spread.n_rows, sizes[0])
    rows = DaskRows(
        groups, offsets, partial(_open, network, False), network, shape, _FLOAT32
    )

    # A few rows, with the weight of all, give the preconditioner its moments.
    few = np.random.default_rng(0).permutation(len(counted))[: len(folds[0].sample)]
    whole = whole._replace(rows=counted[few], scores=whole.scores[few])
    s = targets.sample_weight * spread.n_counted / targets.sample_weight[whole.rows].sum()
    table = replace(table, targets=targets._replace(sample_weight=s))

    def fit(best: Candidate, index: int, ask: Any) -> Candidate:
        alpha = best.recipe.alpha * _ALPHA_FACTORS[index]
        recipe = replace(best.recipe.on_all_rows(), alpha=alpha)
        start, left = best.members[-1 - index % len(folds)], deadline - time.monotonic()
        scale, view = (
            for_refit(table, recipe.ramps, start.scale),
            partial(_Asked, ask, shape),
        )
        member = train_member(table, whole, recipe, scale, start.thetas, left, view)
        return best._replace(recipe=recipe, members=[member])

    worst_first = sorted(candidates, key=lambda candidate: -candidate.loss)
    bests = {(c.recipe.ramps, c.recipe.activation): c for c in worst_first}.values()
    fits = [partial(fit, best, i) for best in bests for i in range(len(_ALPHA_FACTORS))]
    refitted = share_passes(ChangedRows(rows, partial(_in_slots, table.encoder)), fits)
    return encoder, replace(rows, localize=partial(_open, network, True)), refitted


def _pick(
    ensemble: Ensemble,
    table: Table,
    refitted: list[Candidate],
    held: Encoded,
    tested: Targets,
) -> Ensemble:
    """Average the `refitted` and the ensemble as it was, which they may not beat."""
    encoder, stacks = ensemble.encoder, ensemble.stacks
    options = [stacks, *(stacks_of(table, encoder, [(1, c)]) for c in refitted)]
    expected = (ensemble._replace(stacks=own).average(held).T for own in options)
    outcomes = np.array([tested.head.outcome(each, tested.values) for each in expected])
    kept, *weights = greedy_weights(outcomes, tested)
    stacks = [stack._replace(weights=kept * stack.weights) for stack in stacks if kept]
    picks = [(w, c) for w, c in zip(weights, refitted, strict=True) if w]
    return ensemble._replace(stacks=stacks + stacks_of(table, encoder, picks))


def _encoded(encoder: Encoder, X: Array, as_new: int) -> Encoded:
    positions, scores = np.hsplit(X, [len(encoder.histograms)])
    return Encoded(positions, np.hsplit(scores, 2)[as_new], np.full(len(X), np.nan))


# The rest runs on the workers.


def _open(architecture: Architecture, with_held_out: bool, group: Any) -> LocalRows:
    X, y, s, is_trained = group
    return LocalRows(X, y, s if with_held_out else s * is_trained, architecture)


def _in_slots(encoder: Encoder, block: Block) -> Block:
    return block._replace(X=encoder.slots(_encoded(encoder, block.X, 0)))


def _behind(of_slots: Matrix, kernel: Kernel, block: Block) -> Sums:
    return kernel(block._replace(X=Product(block.X, of_slots)))


def _totals(ensemble: Ensemble, block: Block) -> Sums:
    predictions = ensemble.output(ensemble.average(_encoded(ensemble.encoder, block.X, 1)))
    return block.total(block.y), block.total(predictions.T)
