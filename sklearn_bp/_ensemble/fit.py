"""Fitting an ensemble, in the six steps of docs/ensemble.md."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.parallel import Parallel

from .._encoder.encoder import Encoder
from .._encoder.profiles import Profile
from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .._table.table import Table
from .budget import Budget, Schedule
from .calibration import calibrate, too_few_rows
from .candidates import Candidate
from .encoded import EncodedTable
from .families import families_for
from .folds import CrossValidation, sample_folds
from .importance import importances
from .model import Ensemble
from .monotonic import Constraints
from .refit import refit
from .search import Search
from .selection import choose_average, out_of_fold_predictions
from .splitting import Splitter
from .targets import Losses, Targets
from .workers import Workers

if TYPE_CHECKING:
    from .dask.sample import SampledFrame


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that a fit is told beside its rows."""

    splitter: Splitter
    budget: Budget
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]  # is told of each candidate
    quantile_levels: Array | None  # (n_quantiles,)
    wants_cv_predictions: bool
    cluster: "SampledFrame | None"  # all the rows, if the table is only a sample of them
    goes_further: bool = True  # whether step 4 is taken


@dataclass(frozen=True, kw_only=True)
class EnsembleFit:
    """An ensemble, and what its held-out rows say of it."""

    ensemble: Ensemble
    losses: Losses
    cv_results: dict[str, object]
    cv_predictions: Array | None  # (n_rows, n_values)
    importances: Array  # (n_columns,)
    warnings: list[str]


@borrowing_threads
def fit_ensemble(table: Table, targets: Targets, settings: Settings) -> EnsembleFit:
    """Train an average of networks on the table."""
    budget, levels, counted = settings.budget, settings.quantile_levels, targets.counted
    schedule = Schedule.of(
        budget, has_quantiles=levels is not None, has_cluster=settings.cluster is not None
    )

    def report(candidate: Candidate) -> None:
        settings.report(
            f"alpha = {candidate.config.alpha:.3g}, loss = {candidate.loss:.4g}"
        )

    # 1. Encode the columns, and cut the rows into folds.
    encoder, positions, located = Encoder.learn(table, counted)
    columns = zip(table.schema.readers, table.columns, table.roles, strict=True)
    profiles = [
        Profile.of(reader.for_drift(column.take(counted)), role)
        for reader, column, role in columns
    ]
    partition = settings.splitter.partition(table, counted, settings.rng)
    ramps = budget.allows_ramps(table.n_rows)
    encoded = EncodedTable.of(
        encoder,
        positions,
        located,
        targets,
        partition.parts,
        ramps=ramps,
        constraints=Constraints.of(encoder, table.signs),
    )
    validation = CrossValidation(encoded, sample_folds(partition.folds, targets))
    warnings = [partition.warning]

    with Parallel(settings.n_jobs, batch_size=1) as parallel:
        workers = Workers(parallel)
        search = Search(validation, workers, schedule.search, report)

        # 2. Choose the penalty for each family of networks.
        families = families_for(validation, partition.mean_duplicates)
        search.choose_penalty(families.main)

        # 3. Shrink the features that are of no use.
        search.shrink_features()

        # 4. Where there is little noise, try more families and longer runs.
        if settings.goes_further:
            search.go_further(families.further)
        search.go_beyond_sample()  # of a long table, the search saw only some rows

        # 5. Average the best candidates.
        average = choose_average(validation, search.candidates)
        held_out = average.held_out

        # 6. Refit them on all the rows.
        ensemble = refit(validation, average, workers, schedule.refit)
        shares = importances(validation, average, schedule.refit)
        if settings.cluster is not None:
            from .dask.refit import refit_on_cluster

            ensemble, held_out = refit_on_cluster(
                settings.cluster,
                table.roles,
                validation,
                search.candidates,
                ensemble,
                held_out,
                schedule.cluster,
            )

        quantiles = None
        if levels is not None:
            quantiles = calibrate(
                encoder, held_out, levels, workers, schedule.quantiles, settings.rng
            )
            test_rows = np.unique(validation.held_out)
            warnings.append(too_few_rows(levels, targets.sample_weight[test_rows]))

    cv_predictions = None
    if settings.wants_cv_predictions:
        cv_predictions = out_of_fold_predictions(validation, average)
    return EnsembleFit(
        ensemble=replace(ensemble, quantiles=quantiles, profiles=profiles),
        losses=held_out.losses,
        cv_results=_tabulate(search.candidates, average.weights, targets.unit_of_loss),
        cv_predictions=cv_predictions,
        importances=shares,
        warnings=[message for message in warnings if message],
    )


def _tabulate(
    candidates: list[Candidate], weights: Array, unit: float
) -> dict[str, object]:
    return {
        "layers": [c.config.layers for c in candidates],
        "encoding": [c.config.describe() for c in candidates],
        "alpha": np.array([c.config.alpha for c in candidates], float),
        "loss": unit * np.array([c.loss for c in candidates]),
        "weight": weights,
        "seconds": np.array([sum(m.seconds for m in c.members) for c in candidates]),
    }
