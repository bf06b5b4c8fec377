"""What the ensembles share: reading a raw table, the search, and the attributes."""

import math
import time
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed

from .._encoder.encoder import Encoder
from .._encoder.schema import Schema
from .._ensemble.build import Outcome, combine
from .._ensemble.members import Member
from .._ensemble.model import Ensemble
from .._ensemble.search import MAX_CANDIDATES, Candidate, Workers, find_candidates
from .._ensemble.table import Folds, Table, make_folds
from .._ensemble.targets import Targets
from .._inputs.columns import Frame
from .._inputs.options import draw_seed
from .._inputs.sample_weight import read_sample_weight
from .._inputs.splits import Split, read_groups, shuffled_splits
from .._network.arrays import Array
from .base import Estimator
from .progress import progress

_N_PARTS = 5  # for cross-fitting
# The share of `max_time` that the search may use. The rest is for choosing the average.
_SEARCH_SHARE = 0.9
# A gain over the baseline counts if it is two standard errors, or this share of the loss.
_CLEAR_GAIN = 0.05


class TableEnsemble(Estimator):
    """Averages networks on a raw table."""

    _ensemble: Ensemble

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_ensemble" in state:
            state["_ensemble"] = self._ensemble.to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_ensemble" in state:
            self._ensemble = Ensemble.from_plain(vars(self)["_ensemble"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_loss_")

    def _read_targets(self, y: Any, s: Array | None, n_rows: int) -> tuple[Targets, Array]:
        """Return the targets, and y as a splitter is to see it."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        started = time.monotonic()
        with self._fitting():
            frame, rng = Frame(X), np.random.default_rng(draw_seed(self.random_state))
            frame.check_names(self, reset=True)
            schema, n_rows = Schema(frame, self.categorical_features), frame.shape[0]
            s = read_sample_weight(sample_weight, n_rows)
            targets, y = self._read_targets(y, s, n_rows)
            counted = targets.sample_weight > 0
            splits = make_folds(self._split(X, y, groups, counted, rng), targets, rng)

            encoder, positions, located = Encoder.learn(schema, counted)
            self.is_categorical_ = schema.is_categorical
            for message in schema.warnings():
                warnings.warn(message, stacklevel=3)
            codes = np.arange(n_rows) if groups is None else read_groups(groups, n_rows)
            parts = (rng.permutation(codes.max() + 1) % _N_PARTS)[codes]
            table = Table.of(encoder, positions, targets)
            folds = Folds(splits, table, encoder, located, parts)

            candidates = self._search(folds, started)
            outcome = combine(folds, candidates, started + (self.max_time or math.inf))
            self._keep(outcome, candidates, targets.unit_of_loss)
        return self

    def _split(
        self, X: Any, y: Array, groups: Any, counted: Array, rng: np.random.Generator
    ) -> list[Split]:
        # An iterator of splits can be read only once.
        cv = list(self.cv) if hasattr(self.cv, "__next__") else self.cv
        strata = np.where(counted, y.reshape(len(y), -1)[:, 0], np.inf)
        return [
            split
            for _ in range(self.n_repeats)
            for split in shuffled_splits(cv, X, y, groups, strata, rng)
        ]

    def _search(self, folds: Folds, started: float) -> list[Candidate]:
        def run(jobs: Iterable[tuple[Any, ...]]) -> list[Member]:
            return list(parallel(delayed(function)(*given) for function, *given in jobs))

        def report(candidate: Candidate) -> None:
            step(f"alpha = {candidate.recipe.alpha:.3g}, loss = {candidate.loss:.4g}")

        deadline = started + _SEARCH_SHARE * (self.max_time or math.inf)
        with (
            Parallel(self.n_jobs, batch_size=1) as parallel,
            progress(self.verbose, MAX_CANDIDATES, "candidate") as step,
        ):
            workers = Workers(run, effective_n_jobs(self.n_jobs), report)
            return find_candidates(folds, workers, deadline)

    def _keep(self, outcome: Outcome, candidates: list[Candidate], unit: float) -> None:
        self._ensemble, self.feature_importances_ = outcome.ensemble, outcome.importances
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

    def _predict(self, X: Any) -> Array:
        """Return the predictions, with a row per sample."""
        self._check_fitted()
        frame = Frame(X)
        frame.check_names(self, reset=False)
        return self._ensemble.predict(frame)
