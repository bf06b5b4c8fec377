"""What the ensembles share: reading a raw table, the search, and the attributes."""

import math
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed

from .._encoder.cautions import word_faults
from .._encoder.encoder import Encoder
from .._encoder.schema import Schema
from .._ensemble.build import Outcome, combine, cv_predictions
from .._ensemble.calibration import calibrate
from .._ensemble.importance import importances
from .._ensemble.members import Member
from .._ensemble.model import Ensemble
from .._ensemble.search import (
    MAX_CANDIDATES,
    Candidate,
    Workers,
    find_candidates,
    has_time_for_ramps,
)
from .._ensemble.table import Fold, Folds, Table, make_folds
from .._ensemble.targets import Targets
from .._inputs.columns import Frame
from .._inputs.copies import copies_of_text, find_copies
from .._inputs.features import is_dask, listing
from .._inputs.options import draw_seed
from .._inputs.sample_weight import read_sample_weight
from .._inputs.splits import (
    forward_splits,
    join_groups,
    parted_copies,
    read_groups,
    shuffled_splits,
)
from .._network.arrays import Array
from .base import Estimator
from .on_dask import Refit, draw_sample, for_workers
from .progress import progress
from .quantities import squeeze

_N_PARTS = 5  # for cross-fitting
# The share of `max_time` that the search may use. The rest is for choosing the average.
_SEARCH_SHARE = 0.9
_MEAN_SHARE = 0.7  # of `max_time`, if quantiles need the rest
_SAMPLE_SHARE = 0.5  # of that, if a cluster needs the rest
# A gain over the baseline counts if it is two standard errors, or this share of the loss.
_CLEAR_GAIN = 0.05


class TableEnsemble(Estimator):
    """Averages networks on a raw table."""

    _ensemble: Ensemble

    def get_metadata_routing(self) -> MetadataRequest:
        """Say which metadata `fit` asks for. That includes `groups` if `cv` needs them.

        Returns
        -------
        MetadataRequest
            See scikit-learn's guide to metadata routing.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> request = BPEnsembleClassifier(cv=GroupKFold()).get_metadata_routing()
        >>> request.consumes("fit", ["groups"])
        {'groups'}
        """
        request = super().get_metadata_routing()
        needed = get_routing_for_object(self.cv).consumes("split", ["groups"])
        if needed and request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=True)
        return request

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
        with self._fitting(), ExitStack() as cleanup:
            X, y, sample_weight, refit = draw_sample(
                self, X, y, sample_weight, groups, cleanup
            )
            frame, rng = Frame(X), np.random.default_rng(draw_seed(self.random_state))
            frame.check_names(self, reset=True)
            s = read_sample_weight(sample_weight, frame.shape[0])
            schema = Schema(
                frame, self.categorical_features, self.text_features, self.time_feature
            )
            targets, y = self._read_targets(y, s, frame.shape[0])
            encoder, positions, located = Encoder.learn(schema, targets.sample_weight > 0)
            self.is_categorical_, self.is_text_ = schema.is_categorical, schema.is_text
            for message in word_faults(schema.faults):
                warnings.warn(message, stacklevel=3)
            splits, parts, n_copies = self._split(X, y, groups, schema, targets, rng)
            reading = time.monotonic() - started
            if self.max_time and reading > self.max_time / 3:
                splits = splits[-2:]  # one round of them all would overrun
            ramps = has_time_for_ramps(reading, len(y), self.max_time)
            table = Table.of(encoder, positions, schema.times, targets, ramps)
            folds = Folds(splits, table, encoder, located, parts, n_copies)
            profiles = schema.profiles
            del schema  # and its copy of the table

            self._learn(folds, started, rng, refit)
            self._ensemble = self._ensemble._replace(profiles=profiles)
        return self

    def _split(
        self,
        X: Any,
        y: Array,
        groups: Any,
        schema: Schema,
        targets: Targets,
        rng: np.random.Generator,
    ) -> tuple[list[Fold], Array, float]:
        """Return the folds, each row's part for cross-fitting, and its mean of copies."""
        counted, n_rows = targets.sample_weight > 0, len(y)
        copies = find_copies(schema.matrix, y, counted)
        for texts in schema.long_texts:
            if (same := copies_of_text(texts, y)) is not None:
                copies = join_groups(same, copies, _N_PARTS)
        # An iterator of splits can be read only once.
        cv = list(self.cv) if hasattr(self.cv, "__next__") else self.cv
        strata = np.where(counted, y.reshape(n_rows, -1)[:, 0], np.inf)
        split = partial(shuffled_splits, cv, X, y, groups, strata, rng, copies)
        if schema.time_column is not None and isinstance(cv, Integral | None):
            times = np.where(counted, schema.times, np.nan)
            split = partial(forward_splits, int(cv or 5), times, groups, rng)
        splits = [pair for _ in range(self.n_repeats) for pair in split()]
        if message := parted_copies(splits, copies):
            warnings.warn(message, stacklevel=4)
        folds = make_folds(splits, targets, rng)
        together = np.arange(n_rows) if groups is None else read_groups(groups, n_rows)
        together = join_groups(together, copies, _N_PARTS)
        if schema.time_column is not None:  # rows of one time share its luck
            moments = np.unique(schema.times, return_inverse=True, equal_nan=False)[1]
            together = join_groups(together, moments, _N_PARTS)
        n_copies = 1.0 if copies is None else float(np.bincount(copies)[copies].mean())
        return folds, (rng.permutation(together.max() + 1) % _N_PARTS)[together], n_copies

    def _learn(
        self, folds: Folds, started: float, rng: np.random.Generator, refit: Refit | None
    ) -> None:
        def run(jobs: Iterable[tuple[Any, ...]]) -> list[list[Member]]:
            return list(parallel(delayed(function)(*given) for function, *given in jobs))

        def report(candidate: Candidate) -> None:
            step(f"alpha = {candidate.recipe.alpha:.3g}, loss = {candidate.loss:.4g}")

        levels, seconds = getattr(self, "quantiles", None), self.max_time or math.inf
        for_refit = seconds * (1 if levels is None else _MEAN_SHARE)
        for_mean = for_refit * (_SAMPLE_SHARE if refit else 1)
        with (
            Parallel(self.n_jobs, batch_size=1) as parallel,
            progress(self.verbose, MAX_CANDIDATES, "candidate") as step,
        ):
            workers = Workers(run, effective_n_jobs(self.n_jobs), report)
            candidates = find_candidates(folds, workers, started + _SEARCH_SHARE * for_mean)
            outcome = combine(folds, candidates, workers, started + for_mean)
            self.feature_importances_ = importances(
                folds, outcome.of_fold, started + for_mean
            )
            if refit:
                folds, outcome = refit(folds, candidates, outcome, started + for_refit)
            self._ensemble = outcome.ensemble
            if levels is not None:
                _check_levels(levels := np.array(levels, float), folds)
                quiet = workers._replace(report=lambda _: None)
                ranges = calibrate(
                    folds,
                    outcome.held_out,
                    levels,
                    quiet,
                    started + _SEARCH_SHARE * seconds,
                    rng,
                )
                self._ensemble = self._ensemble._replace(ranges=ranges)
        self.__dict__.pop("cv_predictions_", None)
        if self.store_cv_predictions:
            self.cv_predictions_ = squeeze(cv_predictions(folds, outcome))
        self._keep(outcome, candidates, folds.tested.unit_of_loss)

    def _keep(self, outcome: Outcome, candidates: list[Candidate], unit: float) -> None:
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
                stacklevel=5,
            )

    def _read(self, X: Any) -> Frame:
        self._check_fitted()
        frame = Frame(X)
        frame.check_names(self, reset=False)
        return frame

    def _predict(
        self, X: Any, finish: Callable[[Array], Array], method: Any = Ensemble.predict
    ) -> Any:
        if not is_dask(X):
            frame = self._read(X)
            return finish(method(self._ensemble, frame, warn_of_column))
        from .._inputs.dask import map_lazily

        return map_lazily(for_workers(self, X, finish, method), X, Frame, np.nan)


def warn_of_column(message: str) -> None:
    """Pass on what the encoder finds in new rows."""
    warnings.warn(message, stacklevel=6)


def _check_levels(levels: Array, folds: Folds) -> None:
    s = folds.table.targets.sample_weight[np.unique(folds.held_out)]
    n_rows = s.sum() ** 2 / (s @ s)
    if (thin := np.minimum(levels, 1 - levels) * (n_rows + 1) < 1).any():
        warnings.warn(
            f"{n_rows:,.0f} held-out rows are too few for the quantiles "
            f"{listing(levels[thin])}: not one row is expected beyond them, so they will "
            "be too near the mean. Ask for less extreme levels, or get more rows.",
            stacklevel=5,
        )
