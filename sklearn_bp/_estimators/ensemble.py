"""What the ensembles share: reading a raw table, the search, and the attributes."""

import math
import time
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed

from .._ensemble.build import Outcome, combine, make_folds
from .._ensemble.members import Member
from .._ensemble.metrics import Metric
from .._ensemble.model import Ensemble
from .._ensemble.search import MAX_CANDIDATES, Candidate, find_candidates
from .._ensemble.table import Fold, Table, learn_encoding
from .._inputs.columns import Column, Frame
from .._inputs.options import draw_seed
from .._inputs.regression import read_quantities
from .._inputs.sample_weight import check_some_weight, read_sample_weight
from .._inputs.schema import Schema, check_kind, read_aspect
from .._inputs.splits import read_groups, shuffled_splits
from .._network.arrays import Array
from .base import Estimator
from .progress import progress

_N_PARTS = 5  # for cross-fitting
# The share of `max_time` that the search may use. The rest is for choosing the average.
_SEARCH_SHARE = 0.9
# A gain over the baseline counts if it is two standard errors, or this share of the loss.
_CLEAR_GAIN = 0.05


class TableEnsemble(Estimator):
    """Averages networks on a raw table.

    A subclass has `_metric`, and `_read_targets`, which returns the targets, their sample
    weights and the number of outputs.
    """

    _metric: Metric

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_loss_")

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        started = time.monotonic()
        with self._fitting():
            frame, rng = Frame(X), np.random.default_rng(draw_seed(self.random_state))
            frame.check_names(self, reset=True)
            schema, n_rows = Schema(frame, self.categorical_features), frame.shape[0]
            s = read_sample_weight(sample_weight, n_rows)
            targets, s, n_outputs = self._read_targets(y, s, n_rows)
            s = np.ones(n_rows) if s is None else s
            check_some_weight(s.sum())
            folds = self._folds(X, y, targets, groups, s > 0, rng)

            variables, positions, features = learn_encoding(
                schema.read(), frame.shape[1], s > 0
            )
            self._kinds, self.is_categorical_ = schema.kinds, schema.is_categorical
            for message in schema.warnings():
                warnings.warn(message, stacklevel=3)
            codes = np.arange(n_rows) if groups is None else read_groups(groups, n_rows)
            parts = (rng.permutation(codes.max() + 1) % _N_PARTS)[codes]
            head, s = self._metric.head(n_outputs), s / s[s > 0].mean()
            table = Table(
                variables, positions, targets, s, parts, head, n_outputs, features
            )

            candidates = self._search(table, folds, started)
            outcome = combine(
                table,
                folds,
                candidates,
                self._metric,
                frame.shape[1],
                started + (self.max_time or math.inf),
            )
            self._keep(outcome, table, candidates)
        return self

    def _folds(
        self,
        X: Any,
        y: Any,
        targets: Array,
        groups: Any,
        counted: Array,
        rng: np.random.Generator,
    ) -> list[Fold]:
        # An iterator of splits can be read only once.
        cv = list(self.cv) if hasattr(self.cv, "__next__") else self.cv
        y = targets if targets.ndim == 1 else read_quantities(y, "y")
        strata = np.where(counted, y.reshape(len(y), -1)[:, 0], np.inf)
        splits = [
            split
            for _ in range(self.n_repeats)
            for split in shuffled_splits(cv, X, y, groups, strata, rng)
        ]
        if not (folds := make_folds(splits, counted, targets, rng)):
            raise ValueError(
                "No fold has both training and test rows with a weight above zero. Check "
                "cv and sample_weight."
            )
        return folds

    def _search(self, table: Table, folds: list[Fold], started: float) -> list[Candidate]:
        def run(jobs: Iterable[tuple[Any, ...]]) -> list[Member]:
            return list(parallel(delayed(function)(*given) for function, *given in jobs))

        def report(candidate: Candidate) -> None:
            step(f"alpha = {candidate.recipe.alpha:.3g}, loss = {candidate.loss:.4g}")

        deadline = started + _SEARCH_SHARE * (self.max_time or math.inf)
        n_workers = effective_n_jobs(self.n_jobs)
        with (
            Parallel(self.n_jobs, batch_size=1) as parallel,
            progress(self.verbose, MAX_CANDIDATES, "candidate") as step,
        ):
            return find_candidates(
                table, folds, self._metric, run, n_workers, deadline, report
            )

    def _keep(self, outcome: Outcome, table: Table, candidates: list[Candidate]) -> None:
        self._ensemble = outcome.ensemble.to_plain()
        self.feature_importances_ = outcome.importances
        unit = self._finish(outcome, table)
        self.cv_loss_, self.baseline_loss_ = unit * outcome.loss, unit * outcome.baseline
        recipes = [candidate.recipe for candidate in candidates]
        self.cv_results_ = {
            "layers": [recipe.layers for recipe in recipes],
            "encoding": [recipe.encoding for recipe in recipes],
            "alpha": np.array([recipe.alpha for recipe in recipes], float),
            "loss": unit * np.array([candidate.loss for candidate in candidates]),
            "weight": outcome.weights,
            "seconds": np.array([sum(m.seconds for m in c.members) for c in candidates]),
        }
        noise = min(2 * outcome.standard_error, _CLEAR_GAIN * outcome.baseline)
        gain = outcome.baseline - outcome.loss
        if outcome.baseline and gain <= max(noise, 1e-3 * outcome.baseline):
            warnings.warn(
                "The ensemble is no better than a constant prediction, beyond chance: "
                f"cv_loss_ is {self.cv_loss_:.4g} and baseline_loss_ is "
                f"{self.baseline_loss_:.4g}. The columns may say nothing about y, the rows "
                "may be too few, or y may be in another order than X.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _finish(self, outcome: Outcome, table: Table) -> float:
        """Learn what else the held-out rows can teach, and return the losses' unit."""
        return 1.0

    def _average(self, X: Any) -> Array:
        """Return the members' average prediction, with a row per sample."""

        @cache
        def read(index: int) -> Column:
            read.cache_clear()  # a column's variables are neighbours
            check_kind(column := frame[index], frame.names[index], self._kinds[index])
            return column

        self._check_fitted()
        frame, ensemble = Frame(X), Ensemble.from_plain(self._ensemble)
        frame.check_names(self, reset=False)
        frame.unpack()
        positions = np.empty((len(ensemble.variables), frame.shape[0]), np.float32)
        for row, variable in zip(positions, ensemble.variables, strict=True):
            row[:] = variable.locate(read_aspect(read(variable.column), variable.aspect))
        return ensemble.predict(positions.T, self._metric)
