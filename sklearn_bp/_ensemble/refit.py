"""From the folds' members to an ensemble that has seen all the rows."""

from dataclasses import replace

import numpy as np

from .._encoder.encoder import Encoded
from .._network.arrays import Array
from .budget import Budget
from .encoded import TableRows
from .folds import CrossValidation
from .members import Member, MemberConfig, MemberJob
from .model import Ensemble
from .selection import Average, Pick, stacks_of, with_fewer_members
from .targets import Targets
from .workers import Workers

# Members that were trained further have more to learn from the other rows too.
_REFIT_ITERATIONS, _AFTER_RUNS = 15, 60


def refit(
    validation: CrossValidation, average: Average, workers: Workers, budget: Budget
) -> Ensemble:
    """Fit the encoder on all the rows, and train the best members further on them."""
    table, picks = validation.table, with_fewer_members(average.picks)
    counted = np.flatnonzero(table.targets.counted)
    encoder, rows = table.fit_encoder(counted)
    rng = np.random.default_rng(validation.folds[0].seed)
    rows = rows.take(rng.permutation(len(counted)))

    one_iteration = sum(m.seconds_per_iteration for pick in picks for m in pick.members)
    if budget.left > 2 * one_iteration:
        if not validation.trains_on_every_row:
            picks = _learn_anew(picks, rows, workers, budget)
        elif not validation.is_sampled:  # a large table gains little from the other folds
            picks = _train_further(picks, rows, workers, budget)

    stacks = stacks_of(picks, table, encoder)
    ensemble = Ensemble(encoder=encoder, stacks=stacks, output=average.output)
    if ensemble.output.head.has_log_link:
        encoded, targets = table.encode(encoder, counted), table.targets.take(counted)
        ensemble = _with_the_total_of_y(ensemble, encoded, targets)
    return ensemble


def _train_further(
    picks: list[Pick], rows: TableRows, workers: Workers, budget: Budget
) -> list[Pick]:
    jobs = [
        MemberJob(
            config=replace(
                pick.config,
                max_iter=_AFTER_RUNS if pick.config.n_runs else _REFIT_ITERATIONS,
            ),
            rows=rows,
            seed=0,
            scale=member.scale,
            start=member.thetas,
        )
        for pick in picks
        for member in pick.members
    ]
    members = iter(workers.train(jobs, budget))
    return [p._replace(members=[next(members) for _ in p.members]) for p in picks]


def _learn_anew(
    picks: list[Pick], rows: TableRows, workers: Workers, budget: Budget
) -> list[Pick]:
    """Train the picks' configs from scratch, since some rows were in no training fold.

    The folds' members may have shrunk features that matter only in those rows.
    """
    plans = [_steps_to(pick.config) for pick in picks for _ in pick.members]
    members: dict[int, Member] = {}
    n_steps = max(map(len, plans))
    for step in range(n_steps):
        if step and budget.is_spent():
            break
        jobs = {
            seed: _job(plan[step], rows, seed, members.get(seed))
            for seed, plan in enumerate(plans)
            if step < len(plan)
        }
        share = Budget.from_now(budget.left / (n_steps - step))
        members |= zip(jobs, workers.train(list(jobs.values()), share), strict=True)
    final = iter(members.values())
    return [p._replace(members=[next(final) for _ in p.members]) for p in picks]


def _steps_to(config: MemberConfig) -> list[MemberConfig]:
    """Return a fresh start, a shrinking if there was any, and the longer runs."""
    first, *runs = *config.earlier, config
    return [first, first, *runs] if first.n_shrinks else [first, *runs]


def _job(
    config: MemberConfig, rows: TableRows, seed: int, last: Member | None
) -> MemberJob:
    job = MemberJob(config=config, rows=rows, seed=seed)
    return job if last is None else job.shrunk_by(last, keeps_weights=config.n_runs > 0)


def _with_the_total_of_y(ensemble: Ensemble, rows: Encoded, targets: Targets) -> Ensemble:
    s, average = targets.sample_weight, ensemble.average(rows)
    total: Array = targets.unit * (s @ targets.values)
    output = ensemble.output.rescaled(lambda output: total / (s @ output(average)))
    return replace(ensemble, output=output)
