"""Choosing λ by cross-validation, for any estimator of one network."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.parallel import Parallel, delayed

from ..._inputs.data import LocalData
from ..._inputs.duplicates import find_duplicates
from ..._inputs.features import listing, refuse_dask
from ..._inputs.options import draw_seed
from ..._inputs.sample_weight import check_some_weight, read_sample_weight
from ..._inputs.splits import parted_duplicates, read_splits, splits_of_originals
from ..._inputs.types import Alphas
from ..._network.arrays import Array, Matrix
from ..._network.network import FittedNetwork
from ..._network.parameters import Sizes
from ..._rows.base import enough_for_rare_classes, sampled
from ..._training.alpha_search import (
    MAX_TRIED,
    Scales,
    Verdict,
    rows_to_search,
    search_alpha,
)
from ..._training.config import FitConfig
from ..network.base import SingleNetwork
from ..network.diagnosis import UNFINISHED, nothing_learned
from ..network.predicting import NetworkPredictor
from ..progress import progress
from .folds import AlphaFold, FoldFit, tabulate, verdict_of
from .scoring import child_router, make_scorer, refuses_weights, route

# Each λ's fits, one per fold.
Fits = dict[float, list[FoldFit]]


class AlphaSearch(NetworkPredictor):
    """Cross-validates a `_searched`, and predicts with the best one."""

    _searched: type[SingleNetwork]

    def get_metadata_routing(self) -> MetadataRouter:
        """Say which of `fit`'s metadata goes to the splitter and to the scorer.

        Returns
        -------
        MetadataRouter
            See scikit-learn's guide to metadata routing.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from sklearn_bp import BPClassifierCV
        >>> router = BPClassifierCV(cv=GroupKFold()).get_metadata_routing()
        >>> router.consumes("fit", ["groups"])
        {'groups'}
        """
        return child_router(self).add_self_request(self)

    def _network(self) -> FittedNetwork:
        return self.best_estimator_._network()

    def _decoder(self) -> Callable[[Array], Matrix]:
        decoder: Callable[[Array], Matrix] = self.best_estimator_._decoder()
        return decoder

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        params: dict[str, object],
    ) -> Self:
        with self._fitting():
            refuse_dask(f"{type(self).__name__}.fit", X)
            own_weight = None if refuses_weights(self) else sample_weight
            data = LocalData.read(X, y, own_weight, self._task(), self, reset=True)
            self._check_task(data.task)
            model = self._searched()
            shared = model.get_params().keys() & self.get_params().keys() - {"verbose"}
            model.set_params(**{name: getattr(self, name) for name in shared})
            model.n_features_in_ = self.n_features_in_
            sizes = model._architecture(data.task).sizes  # refuses a huge network at once
            folds = self._folds(model, data, sample_weight, params)
            config = model._config(0, draw_seed(self.random_state))

            is_auto = isinstance(self.alphas, str)
            grid = [] if is_auto else _make_grid(self.alphas, data.task.m).tolist()
            n_fits = len(folds) * (MAX_TRIED if is_auto else len(grid))
            with (
                Parallel(self.n_jobs) as parallel,
                progress(self.verbose, n_fits + 1, "fit") as step,
            ):
                run = partial(_run, parallel, step)
                if is_auto:
                    fits = _search([_thinned(fold, sizes) for fold in folds], config, run)
                else:
                    fits = run(folds, [replace(config, alpha=alpha) for alpha in grid])
                self._choose(fits)
                folds.clear()  # and their copies of the rows
                problem = model.set_params(alpha=self.alpha_)._train(data, estimate=False)
                step(f"alpha = {self.alpha_:.3g}, on all rows")
            self.best_estimator_: SingleNetwork = model
            for name in ("classes_", "n_iter_"):
                if hasattr(model, name):
                    setattr(self, name, getattr(model, name))
            for name in vars(self).keys() & {"feature_names_in_", "_column_labels"}:
                setattr(model, name, getattr(self, name))
            self._warn(fits, problem)
        return self

    def _folds(
        self,
        model: SingleNetwork,
        data: LocalData,
        sample_weight: ArrayLike | None,
        params: dict[str, object],
    ) -> list[AlphaFold]:
        scorer, y = make_scorer(self, data), np.asarray(data.y)
        s = read_sample_weight(sample_weight, len(y))
        if self.scoring is None:
            _, s = data.task.encode(data.y, data.sample_weight)  # times class_weight
        split_params, score_params = route(self, scorer, s, params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        splits = read_splits(splitter.split(data.X, y, **split_params), len(y))
        duplicates = find_duplicates(data.X, y, None if s is None else s > 0)
        if duplicates is not None and isinstance(self.cv, Integral | None):
            with suppress(ValueError):  # there are too few originals for so many folds
                splits = splits_of_originals(splitter, y, duplicates)
        if message := parted_duplicates(splits, duplicates):
            warnings.warn(message, stacklevel=4)
        for train, test in splits:
            check_some_weight(data.describe(train).m, "Every training row of a fold")
            check_some_weight(
                1 if s is None else s[test].sum(), "Every row of a validation fold"
            )
        if data.sample_weight is not None:
            splits = [
                (train[data.sample_weight[train] > 0], test) for train, test in splits
            ]
        return [
            AlphaFold(
                model=model,
                data=data,
                train=train,
                test=test,
                scorer=scorer,
                score_params=score_params,
            )
            for train, test in splits
        ]

    def _choose(self, fits: Fits) -> None:
        self.alphas_ = np.array(sorted(fits))
        self.cv_results_ = tabulate(self.alphas_, [fits[alpha] for alpha in sorted(fits)])
        best = np.flatnonzero(self.cv_results_["rank_test_score"] == 1)[-1]
        self.alpha_ = float(self.alphas_[best])
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])

    def _warn(self, by_alpha: Fits, final_problem: str | None) -> None:
        fits = [fit for folds in by_alpha.values() for fit in folds]
        # The loose fits of alphas="auto" are cut short on purpose.
        unfinished = [
            fit
            for fit in fits
            if fit.stop_reason in UNFINISHED
            and (fit.n_iter >= self.max_iter or fit.stop_reason != "max_iter")
        ]
        problems = [f"In the final fit: {final_problem}"] if final_problem else []
        verdicts = [verdict_of(folds) for folds in by_alpha.values()]
        if isinstance(self.alphas, str) and not any(v.has_learned for v in verdicts):
            problems = [nothing_learned(self._wording)]
        if unfinished:
            alphas = sorted({float(f"{fit.alpha:.3g}") for fit in unfinished})
            reasons = " and ".join(sorted({fit.stop_reason for fit in unfinished}))
            problems.append(
                f"{len(unfinished)} of {len(fits)} cross-validation fits did not "
                f"converge ({reasons}), at alpha {listing(alphas)}. Raise "
                f"max_iter={self.max_iter} or tol, or leave those values out of alphas."
            )
        if problems:
            warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)

        scores = np.array(
            [[fit.test_score for fit in folds] for folds in by_alpha.values()]
        ).T
        if (undefined := np.flatnonzero(~np.isfinite(scores).all(axis=1))).size:
            warnings.warn(
                f"The score is not finite in folds {listing(undefined)}, so alpha was "
                "chosen without them. Use another scoring, or folds that hold every class.",
                stacklevel=4,
            )

        inside_is_best = (self.cv_results_["rank_test_score"][1:-1] == 1).any()
        is_grid = len(self.alphas_) > 1 and not isinstance(self.alphas, str)
        if is_grid and self.alpha_ > 0 and not inside_is_best:
            side = "smaller" if self.alpha_ == self.alphas_[0] else "larger"
            warnings.warn(
                f"The best alpha, {self.alpha_:.3g}, lies at the edge of the grid. Pass "
                f"alphas that include {side} values.",
                stacklevel=4,
            )


def _make_grid(alphas: Alphas, m: float) -> Array:
    """Return the values of λ, ascending."""
    if not isinstance(alphas, Integral):
        return np.unique(np.asarray(alphas, dtype=np.float64))
    # Sigmoid networks collapse not far above λ = 0.03·m. But the best λ hardly grows
    # with the number of rows, so the weak end stays at 0.01 while it can.
    ends = np.clip(0.01, 1e-6 * m, 3e-4 * m), 0.03 * m
    return np.geomspace(*ends, int(alphas)) if alphas != 1 else np.geomspace(*ends, 3)[1:2]


def _thinned(fold: AlphaFold, sizes: Sizes) -> AlphaFold:
    """Return the fold for loose fits, with a sample of many training rows."""
    most, n_rows = rows_to_search(sizes), len(fold.train)
    if (totals := fold.data.task.class_totals) is not None:
        most = max(most, enough_for_rare_classes(totals))
    return replace(fold, train=fold.train[sampled(0, n_rows, most / n_rows)], rough=True)


def _search(
    folds: list[AlphaFold],
    config: FitConfig,
    run: Callable[[list[AlphaFold], list[FitConfig]], Fits],
) -> Fits:
    """Return the fits of each λ that the search tries."""
    fits: Fits = {}

    def cross_validate(config: FitConfig) -> Verdict:
        fits.update(run(folds, [config]))
        return verdict_of(fits[config.alpha])

    data = folds[0].data
    _, sample_weight = data.task.encode(data.y, data.sample_weight)
    search_alpha(cross_validate, config, Scales.of(data.X, sample_weight))
    return fits


def _run(
    parallel: Parallel,
    step: Callable[[str], None],
    folds: list[AlphaFold],
    configs: list[FitConfig],
) -> Fits:
    """Fit each of the `configs` in each fold. A fold is one job, so it is set up once."""
    fits: Fits = {config.alpha: [] for config in configs}
    if effective_n_jobs(parallel.n_jobs) == 1:  # so that progress shows after each fit
        results = (fold.fit([config]) for fold in folds for config in configs)
    else:
        results = parallel(delayed(fold.fit)(configs) for fold in folds)
    for fit in chain.from_iterable(results):
        fits[fit.alpha].append(fit)
        step(f"alpha = {fit.alpha:.3g}, score = {fit.test_score:.4g}")
    return fits
