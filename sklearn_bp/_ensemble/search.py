"""Which networks to try: first values of λ, and then rounds of shrinking the features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from .._network.arrays import Array
from .._network.heads import ClassHead
from .budget import Budget
from .folds import CrossValidation
from .members import Member, MemberConfig, MemberJob, shrunk_scale
from .workers import Workers

_PLAIN = MemberConfig(ramps=False, layers=(32,), alpha=10)
_DEEP = MemberConfig(ramps=True, layers=(32, 32), alpha=10)
# Each family's first try. tanh levels off, which guards against rows that are extreme in
# many columns at once.
_FOR_CLASSES = [replace(_DEEP, alpha=30), _PLAIN]
_FOR_LOG_LINK = [replace(_DEEP, activation="tanh"), _PLAIN]
_FOR_QUANTITIES = [replace(_DEEP, activation="tanh", alpha=4), _DEEP]

# Past so many rows or outputs there is more to learn: wider layers, for more iterations.
_MANY_ROWS, _MANY_OUTPUTS = 10_000, 10
_WIDE_UNITS, _LONG_ITERATIONS = 48, 75
# With fewer, J's slow fall is mostly overfitting, so members stop at this tolerance.
_ROUGH_TOL = 0.025
_ALPHA_STEP = 2.5
_MAX_ALPHAS, _MAX_SHRINKS = 8, 4  # for each family
# A step of λ, or a round of shrinking, must lower the loss to this share to be followed up.
_WORTH_A_STEP = 0.995
_SHRUNK_ALPHA_STEP = 1.4  # shrunk features bear a weaker penalty
# Short of time, more rows are worth more than iterations beyond these.
_HURRIED_ITERATIONS = 25
MAX_CANDIDATES = 2 * (_MAX_ALPHAS + _MAX_SHRINKS + 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """One config, with a member for each fold."""

    config: MemberConfig
    members: list[Member]
    loss: float  # out of fold, in the networks' units


def predict_held_out(members: list[Member], validation: CrossValidation) -> Array:
    """Return what one member per fold predicts: (n_values, n_held_out), fold after fold."""
    z = np.concatenate([m.test_z for m in members if m.test_z is not None], 1, dtype=float)
    return validation.tested.head.expected(z)


class _Request(NamedTuple):
    config: MemberConfig
    parent: Candidate | None = None  # whose members it builds on


# A family's candidates so far, in the order in which they were tried.
_Family: TypeAlias = list[Candidate]


def first_configs(
    validation: CrossValidation, mean_duplicates: float
) -> list[MemberConfig]:
    """Return the first try of each family of networks that suits the table."""
    targets = validation.table.targets
    if isinstance(targets.head, ClassHead):
        configs = _FOR_CLASSES
    elif targets.head.has_log_link:
        configs = _FOR_LOG_LINK
    else:
        configs = _FOR_QUANTITIES
    if True not in validation.table.features:  # there was no time to make the ramps
        configs = [c for c in configs if not c.ramps] or [_PLAIN]
    # Duplicates count against the penalty as new rows would, but tell nothing new.
    configs = [replace(c, alpha=c.alpha * mean_duplicates) for c in configs]
    if is_large(validation):
        return [widened(config) for config in configs]
    return [replace(config, tol=_ROUGH_TOL) for config in configs]


def is_large(validation: CrossValidation) -> bool:
    """Tell whether there are many rows or many outputs."""
    n_rows, n_outputs = len(validation.folds[0].train), validation.tested.n_outputs
    return n_rows > _MANY_ROWS or n_outputs > _MANY_OUTPUTS


def widened(config: MemberConfig) -> MemberConfig:
    """Return the config for a large table."""
    config = replace(config, layers=(_WIDE_UNITS,) * len(config.layers))
    return replace(config, max_iter=_LONG_ITERATIONS) if config.ramps else config


class Search:
    """Trains candidates in rounds: one for each family, so that every worker is busy."""

    def __init__(
        self,
        validation: CrossValidation,
        workers: Workers,
        budget: Budget,
        report: Callable[[Candidate], None] | None = None,
    ) -> None:
        self._validation = validation
        self._workers = workers
        self._budget = budget
        self._report = report
        first = validation.folds[0]
        self._for_sample = budget.for_sample(len(first.sample) / len(first.train))
        self._families: list[_Family] = []
        self._on_all_rows: list[Candidate] = []

    @property
    def candidates(self) -> list[Candidate]:
        """All that were tried, with the families taking turns. Each may be averaged."""
        turns = zip_longest(*self._families)
        return [c for turn in turns for c in turn if c is not None] + self._on_all_rows

    def choose_penalty(self, configs: list[MemberConfig]) -> None:
        """From each family's first config, step λ while the held-out loss falls."""
        first = self._train([_Request(config) for config in configs], self._for_sample)
        self._families = [[candidate] for candidate in first]
        self._go_on(_next_penalty)

    def shrink_features(self) -> None:
        """Shrink what each family's best hardly used, while the held-out loss falls."""
        self._go_on(_next_shrinking)

    def go_beyond_sample(self) -> None:
        """If that was a sample, train each family's best further on its whole folds."""
        if not self._validation.is_sampled:
            return
        best = sorted(map(_best, self._families), key=lambda candidate: candidate.loss)
        fold = self._validation.folds[0]
        seconds = self._budget.left * self._workers.count
        # The seconds that one iteration on one row takes, in all the folds.
        costs = [
            sum(m.seconds_per_iteration for m in c.members) / len(fold.sample) for c in best
        ]
        if sum(costs) * len(fold.train) * MemberConfig.max_iter <= seconds:
            requests = [_Request(c.config.on_all_rows(), c) for c in best]
            self._on_all_rows = self._train(requests, self._budget)
            return
        # There is time only for the best family, on some more rows. It starts afresh,
        # since a search that was cut short leaves overfitted networks.
        n_rows = int(seconds / costs[0] / _HURRIED_ITERATIONS)
        if n_rows > len(fold.sample):
            config = best[0].config.on_all_rows()
            request = _Request(replace(config, n_shrinks=config.n_shrinks + 1), best[0])
            self._on_all_rows = self._train([request], self._budget, n_rows)

    def _go_on(self, propose: Callable[[_Family], _Request | None]) -> None:
        while not self._for_sample.is_spent():
            proposals = [(family, propose(family)) for family in self._families]
            families = [family for family, request in proposals if request]
            requests = [request for _, request in proposals if request]
            if not requests:
                return
            tried = self._train(requests, self._for_sample)
            for family, candidate in zip(families, tried, strict=True):
                family.append(candidate)

    def _train(
        self, requests: list[_Request], budget: Budget, n_rows: int | None = None
    ) -> list[Candidate]:
        """Train a member in each fold for each request, and judge the candidates."""
        n_folds = len(self._validation.folds)
        jobs = [self._job(r, fold, n_rows) for r in requests for fold in range(n_folds)]
        trained = self._workers.train(jobs, budget)
        candidates = []
        for index, request in enumerate(requests):
            members = trained[index * n_folds : (index + 1) * n_folds]
            loss = self._validation.tested.loss(predict_held_out(members, self._validation))
            candidates.append(Candidate(config=request.config, members=members, loss=loss))
            if self._report:
                self._report(candidates[-1])
        return candidates

    def _job(self, request: _Request, fold: int, n_rows: int | None) -> MemberJob:
        config, parent = request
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
            return replace(job, scale=shrunk_scale(member, config, job.rows))
        return replace(job, scale=member.scale, start=member.thetas)


def _best(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.loss)


def _next_penalty(family: _Family) -> _Request | None:
    """Try a weaker λ, and then go on in the direction that was better."""
    first = family[0].config
    if len(family) == 1:
        return _Request(replace(first, alpha=first.alpha / _ALPHA_STEP))
    has_stalled = (
        len(family) > 2 and family[-1].loss > _WORTH_A_STEP * _best(family[:-1]).loss
    )
    if has_stalled or len(family) == _MAX_ALPHAS:
        return None
    step = _ALPHA_STEP if family[0].loss <= family[1].loss else 1 / _ALPHA_STEP
    return _Request(replace(first, alpha=_best(family).config.alpha * step))


def _next_shrinking(family: _Family) -> _Request | None:
    """Shrink the features of the best λ, and then those of the last shrinking."""
    chain = [_best([c for c in family if not c.config.n_shrinks])]
    chain += [c for c in family if c.config.n_shrinks]
    last = chain[-1]
    has_stalled = len(chain) > 1 and last.loss > _WORTH_A_STEP * chain[-2].loss
    if has_stalled or last.config.n_shrinks == _MAX_SHRINKS:
        return None
    alpha, n_shrinks = last.config.alpha / _SHRUNK_ALPHA_STEP, last.config.n_shrinks + 1
    return _Request(replace(last.config, alpha=alpha, n_shrinks=n_shrinks), last)
