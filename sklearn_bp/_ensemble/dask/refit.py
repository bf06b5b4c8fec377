"""Refitting an ensemble that was made from a sample, on all the rows of a cluster."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._encoder.encoder import Encoded
from ..._network.arrays import Array, DType
from ..._network.network import Architecture
from ..._rows.base import Block, Kernel, Sums
from ..._table.frame import Frame
from ..._table.schema import ignore
from ..._table.table import Role
from ..._training.training_set import TrainingSet
from ..budget import Budget
from ..candidates import Candidate
from ..encoded import EncodedTable, TableRows, View
from ..features import Components, FeatureSet
from ..folds import CrossValidation
from ..members import CONSTANT, MemberJob, train_member
from ..model import Ensemble
from ..monotonic import Constraints
from ..output import Output
from ..selection import HeldOut, Pick, greedy_weights, stacks_of
from ..splitting import N_PARTS
from ..targets import Targets
from .encoding import EncodedFrame, EncodedGroup, encode_frame, targets_like
from .sample import SampledFrame
from .shared_passes import share_passes

# A family's members take these multiples of its λ, since more rows may need a larger one.
_ALPHA_FACTORS = 1, 2, 4


@dataclass(frozen=True, kw_only=True)
class ClusterRows:
    """All the rows on the cluster, as `TrainingRows`."""

    sample: TableRows  # weighted to stand for all rows; gives the preconditioner's moments
    sum_slots: Callable[[Kernel], Sums]  # over all the rows
    n_rows: int

    @property
    def features(self) -> dict[bool, FeatureSet]:
        return self.sample.features

    @property
    def targets(self) -> Targets:
        return self.sample.targets

    @property
    def constraints(self) -> Constraints | None:
        return self.sample.constraints

    @property
    def m(self) -> float:
        return self.sample.m

    def best_constant(self) -> Array:
        return self.sample.best_constant()

    def training_set(
        self, components: Components, architecture: Architecture
    ) -> TrainingSet:
        local = self.sample.training_set(components, architecture)
        rows = _Components(
            sum_slots=self.sum_slots,
            view=View.of(components, architecture, self.targets),
            architecture=architecture,
            shape=(self.n_rows, architecture.sizes[0]),
        )
        return TrainingSet.known(
            rows, summary=local.summary, basis=local.basis, samples=local.samples
        )


@dataclass(frozen=True, kw_only=True)
class _Components:
    """The cluster's rows with one member's inputs, as the trainer sums over them."""

    sum_slots: Callable[[Kernel], Sums]
    view: View
    architecture: Architecture
    shape: tuple[int, int]

    @property
    def dtype(self) -> DType:
        return np.dtype(np.float32)

    def sum(self, kernel: Kernel) -> Sums:
        return self.sum_slots(partial(_in_view, self.view, kernel))


def refit_on_cluster(
    cluster: SampledFrame,
    roles: list[Role],
    validation: CrossValidation,
    candidates: list[Candidate],
    ensemble: Ensemble,
    held_out: HeldOut,
    budget: Budget,
) -> tuple[Ensemble, HeldOut]:
    """Train each family's best further, and pick a new average on the held-out rows.

    Those rows then give the losses too, unless some rows were in no training fold, as in
    time order.
    """
    piece, table = cluster.held_out.rows, validation.table
    if budget.is_spent() or not piece.sample_weight.any():
        return ensemble, held_out
    piece = piece._replace(y=cluster.task.read(piece.y))
    tested = targets_like(table.targets, cluster.task, piece.sample_weight.mean(), piece)
    with ExitStack() as cleanup:
        encoded, sample = _encode(cluster, roles, validation, cleanup)
        picks = _train(encoded, sample, cluster.frame.shape[0], _bests(candidates), budget)
        rows = encoded.encoder.encode(Frame(piece.X), ignore)
        ensemble = _pick(
            replace(ensemble, encoder=encoded.encoder), picks, table, rows, tested
        )
        if tested.head.has_log_link:
            output = ensemble.output.rescaled(partial(_shortfall, encoded, ensemble))
            ensemble = replace(ensemble, output=output)
    if not validation.trains_on_every_row:
        return ensemble, held_out
    predictions = ensemble.average(rows).T
    return ensemble, HeldOut(
        positions=rows.positions,
        targets=tested,
        predictions=predictions,
        parts=np.arange(rows.n_rows) % N_PARTS,
        losses=tested.judge(predictions, table.targets.constant(rows.n_rows)),
    )


def _encode(
    cluster: SampledFrame,
    roles: list[Role],
    validation: CrossValidation,
    cleanup: ExitStack,
) -> tuple[EncodedFrame, TableRows]:
    """Encode all the rows. Also return a subsample, weighted to stand for them all."""
    targets = validation.table.targets
    counted = np.flatnonzero(targets.counted)
    encoder, sample = validation.table.fit_encoder(counted)
    scores = np.zeros((len(targets.values), sample.scores.shape[1]), np.float32)
    scores[counted] = sample.scores
    encoded = encode_frame(cluster, roles, encoder, scores, targets, cleanup)

    n_searched = len(validation.folds[0].sample)
    sample = sample.take(np.random.default_rng(0).permutation(len(counted))[:n_searched])
    weights = targets.sample_weight * cluster.n_counted / sample.m
    return encoded, replace(sample, targets=replace(targets, sample_weight=weights))


def _bests(candidates: list[Candidate]) -> list[Candidate]:
    """Return the best candidate of each family."""
    networks = [candidate for candidate in candidates if candidate.config != CONSTANT]
    worst_first = sorted(networks, key=lambda candidate: -candidate.loss)
    return list({c.config.family: c for c in worst_first}.values())


def _train(
    encoded: EncodedFrame,
    sample: TableRows,
    n_rows: int,
    bests: list[Candidate],
    budget: Budget,
) -> list[Pick]:
    """Train a member for each candidate and multiple of its λ. They share their passes."""

    def fit(best: Candidate, index: int, sum_slots: Callable[[Kernel], Sums]) -> Pick:
        alpha = best.config.alpha * _ALPHA_FACTORS[index]
        start = best.members[-1 - index % len(best.members)]
        job = MemberJob(
            config=replace(best.config.on_all_rows(), alpha=alpha),
            rows=ClusterRows(sample=sample, sum_slots=sum_slots, n_rows=n_rows),
            seed=0,
            scale=start.scale,
            start=start.thetas,
        )
        return Pick(1, job.config, [train_member(job, budget.left)])

    fits = [partial(fit, best, i) for best in bests for i in range(len(_ALPHA_FACTORS))]
    return share_passes(encoded.sum, fits)


def _pick(
    ensemble: Ensemble,
    picks: list[Pick],
    table: EncodedTable,
    rows: Encoded,
    tested: Targets,
) -> Ensemble:
    """Average the new members and the ensemble as it was, which they may not beat."""
    options = [ensemble.stacks, *(stacks_of([p], table, ensemble.encoder) for p in picks)]
    predictions = (replace(ensemble, stacks=stacks).average(rows).T for stacks in options)
    outcomes = np.array([tested.head.outcome(p, tested.values) for p in predictions])
    kept, *weights = greedy_weights(outcomes, tested)
    stacks = [replace(s, weights=kept * s.weights) for s in ensemble.stacks if kept]
    picks = [p._replace(weight=w) for w, p in zip(weights, picks, strict=True) if w]
    return replace(ensemble, stacks=stacks + stacks_of(picks, table, ensemble.encoder))


def _shortfall(encoded: EncodedFrame, ensemble: Ensemble, output: Output) -> Array:
    total, predicted = encoded.sum_groups(
        partial(_totals, replace(ensemble, output=output))
    )
    return np.asarray(total / predicted)


# The rest runs on the workers.


def _in_view(view: View, kernel: Kernel, block: Block) -> Sums:
    return kernel(view(block))


def _totals(ensemble: Ensemble, group: EncodedGroup) -> Sums:
    targets = group.targets
    predictions = ensemble.predict_rows(Encoded(group.positions, group.scores))
    s = targets.sample_weight
    return targets.unit * (s @ targets.values), s @ predictions
