"""Training candidates: first on some of the folds, and on all only if they show promise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._network.arrays import Array
from .budget import Budget
from .candidates import Candidate, Request, Trial, predict_held_out
from .folds import CrossValidation
from .members import CONSTANT, Member, MemberJob, train_member
from .targets import Targets
from .workers import Workers

_SHARES = 0.15, 0.3, 0.5, 0.75, 1  # that a new candidate may get in the blend
_ROWS_OF_A_TRIAL = 2000  # held out, past which more folds would tell little more


class Race:
    """Judges each candidate beside a *blend*: a running average of the earlier ones.

    A candidate's own loss would not do. An overfitted network is poor by itself, and yet
    can lower the loss of an average.
    """

    def __init__(
        self,
        validation: CrossValidation,
        workers: Workers,
        report: Callable[[Candidate], None] | None,
    ) -> None:
        self._validation = validation
        self._workers = workers
        self._report = report
        self._folds = range(len(validation.folds))
        jobs = [self._job(Request(CONSTANT), fold, None) for fold in self._folds]
        members = [train_member(job, math.inf) for job in jobs]
        self._blend, _ = self._outcome(members)
        self.constant = self._admitted(Request(CONSTANT), members)

    def run(
        self, requests: list[Request], budget: Budget, n_rows: int | None = None
    ) -> list[Candidate]:
        """Return a candidate for each request. `n_rows` limits those of each fold."""
        if not requests:
            return []
        # The last folds come first, since in time order they train on the most rows.
        n_folds = len(self._folds)
        cuts = [n_folds - self._n_tried(request.trial) for request in requests]
        share = 1 - sum(cuts) / (n_folds * len(requests))
        folds = [self._folds[cut:] for cut in cuts]
        first = self._train(requests, folds, Budget.from_now(share * budget.left), n_rows)

        dropped = [
            self._dropped(request, members) if cut else None
            for request, members, cut in zip(requests, first, cuts, strict=True)
        ]
        folds = [range(0 if out else cut) for out, cut in zip(dropped, cuts, strict=True)]
        rest = self._train(requests, folds, budget, n_rows)

        outcomes = zip(requests, dropped, rest, first, strict=True)
        return [
            out or self._admitted(request, early + late)
            for request, out, early, late in outcomes
        ]

    def _n_tried(self, trial: Trial | None) -> int:
        """Return the number of folds on which a request is first trained."""
        if trial is None:
            return len(self._folds)
        enough = _ROWS_OF_A_TRIAL / len(self._validation.held_out)
        return math.ceil(min(trial.share_of_folds, enough) * len(self._folds))

    def _dropped(self, request: Request, members: list[Member]) -> Candidate | None:
        """Return the candidate if its members in the last folds have failed the trial."""
        config, _, trial, rival = request
        assert trial is not None
        assert rival is not None
        outcome, tested = self._outcome(members)
        rival_loss = _loss(self._outcome(rival.members[-len(members) :])[0], tested)
        ratio = _loss(outcome, tested) / rival_loss if rival_loss > 0 else 1
        _, gain = self._blended(outcome, tested)
        if gain >= trial.least_gain or ratio < trial.most_loss:
            return None
        return Candidate(config=config, members=[], loss=max(ratio, 1) * rival.loss)

    def _admitted(self, request: Request, members: list[Member]) -> Candidate:
        outcome, tested = self._outcome(members)
        self._blend, gain = self._blended(outcome, tested)
        loss = _loss(outcome, tested)
        candidate = Candidate(config=request.config, members=members, loss=loss, gain=gain)
        if self._report:
            self._report(candidate)
        return candidate

    def _outcome(self, members: list[Member]) -> tuple[Array, Targets]:
        """Return the head's `outcome` of the last folds' members, and their targets."""
        predictions = predict_held_out(members)
        tested = self._validation.tested.take(slice(-predictions.shape[1], None))
        return tested.head.outcome(predictions, tested.values), tested

    def _blended(self, outcome: Array, tested: Targets) -> tuple[Array, float]:
        """Return the blend with the best share of `outcome` in it, and the gain."""
        old = best = self._blend[..., -outcome.shape[-1] :]
        old_loss = lowest = _loss(old, tested)
        for share in _SHARES:
            blend = (1 - share) * old + share * outcome
            if not (loss := _loss(blend, tested)) < lowest:
                break  # the loss is convex in the share
            best, lowest = blend, loss
        return best, 1 - lowest / old_loss if old_loss > 0 else 0

    def _train(
        self,
        requests: list[Request],
        folds: Sequence[range],
        budget: Budget,
        n_rows: int | None,
    ) -> list[list[Member]]:
        """Train each request in its own folds, all in one round of the workers."""
        pairs = zip(requests, folds, strict=True)
        jobs = [self._job(request, fold, n_rows) for request, own in pairs for fold in own]
        members = iter(self._workers.train(jobs, budget))
        return [[next(members) for _ in own] for own in folds]

    def _job(self, request: Request, fold: int, n_rows: int | None) -> MemberJob:
        config, parent = request.config, request.parent
        fitted = self._validation.fitted(fold, all_rows=config.all_rows)
        job = MemberJob(
            config=config,
            rows=fitted.rows if n_rows is None else fitted.rows.take(slice(n_rows)),
            seed=self._validation.folds[fold].seed,
            test_slots=fitted.test_slots,
        )
        if parent is None:
            return job
        # Each fold builds on its own member alone, so that its test rows stay unseen.
        member = parent.members[fold]
        if config.n_shrinks > parent.config.n_shrinks:
            # Starting afresh varies the members, and revives units that were lost.
            return job.shrunk_by(member, keeps_weights=False)
        if config.n_runs > parent.config.n_runs:
            return job.shrunk_by(member, keeps_weights=True)
        return replace(job, scale=member.scale, start=member.thetas)


def _loss(outcome: Array, tested: Targets) -> float:
    losses = tested.head.deviance(outcome, tested.values)
    return float(losses @ tested.sample_weight / np.sum(tested.sample_weight))
