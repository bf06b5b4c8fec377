"""Choosing λ by cross-validation, for any estimator of one network."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.copies import find_copies
from .._inputs.data import LocalData
from .._inputs.features import listing, refuse_dask
from .._inputs.options import draw_seed
from .._inputs.sample_weight import check_some_weight, read_sample_weight
from .._inputs.splits import parted_copies, read_splits, splits_of_originals
from .._network.network import FittedNetwork
from .diagnosis import UNFINISHED
from .folds import Fold, Point, tabulate
from .predicting import NetworkPredictor
from .progress import progress
from .scoring import child_router, make_scorer, refuses_weights, route
from .single import SingleNetwork
from .strategies import MAX_CLIMB, Points, climb, make_grid, sweep, thinned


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

    def _decoder(self) -> Any:
        return self.best_estimator_._decoder()

    def _fit(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> Self:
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
            config = model._config(draw_seed(self.random_state))

            grid = (
                None
                if isinstance(self.alphas, str)
                else make_grid(self.alphas, data.task.m)
            )
            n_fits = len(folds) * (MAX_CLIMB if grid is None else len(grid))
            with (
                Parallel(self.n_jobs) as parallel,
                progress(self.verbose, n_fits + 1, "fit") as step,
            ):
                run = partial(_run, parallel, step)
                if grid is None:
                    folds = [thinned(fold, sizes) for fold in folds]
                    points = climb(folds, config, *_scales_of_alpha(data), run)
                else:
                    points = sweep(folds, config, grid.tolist(), run)
                self._choose(points)
                folds.clear()  # and their copies
                problem = model.set_params(alpha=self.alpha_)._train(data, estimate=False)
                step(f"alpha = {self.alpha_:.3g}, on all rows")
            self.best_estimator_: SingleNetwork = model
            for name in ("classes_", "n_iter_"):
                if hasattr(model, name):
                    setattr(self, name, getattr(model, name))
            for name in vars(self).keys() & {"feature_names_in_", "_column_labels"}:
                setattr(model, name, getattr(self, name))
            self._warn(points, problem)
        return self

    def _folds(
        self,
        model: SingleNetwork,
        data: LocalData,
        sample_weight: Any,
        params: dict[str, Any],
    ) -> list[Fold]:
        scorer, y = make_scorer(self, data), np.asarray(data.y)
        s = read_sample_weight(sample_weight, len(y))
        if self.scoring is None:
            _, s = data.task.encode(data.y, data.sample_weight)  # times class_weight
        split_params, score_params = route(self, scorer, s, params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        splits = read_splits(splitter.split(data.X, y, **split_params), len(y))
        copies = find_copies(data.X, y, None if s is None else s > 0)
        if copies is not None and isinstance(self.cv, Integral | None):
            with suppress(ValueError):  # there are too few originals for so many folds
                splits = splits_of_originals(splitter, y, copies)
        if message := parted_copies(splits, copies):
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
        return [Fold(model, data, *split, scorer, score_params) for split in splits]

    def _choose(self, points: Points) -> None:
        self.alphas_ = np.array(sorted(points))
        self.cv_results_ = tabulate(
            self.alphas_, [points[alpha] for alpha in sorted(points)]
        )
        best = np.flatnonzero(self.cv_results_["rank_test_score"] == 1)[-1]
        self.alpha_ = float(self.alphas_[best])
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])

    def _warn(self, points: Points, final_problem: str | None) -> None:
        fits = [fit for folds in points.values() for fit in folds]
        # Fits that the search itself cut short are no cause for worry.
        unfinished = [
            fit
            for fit in fits
            if fit.stop_reason in UNFINISHED
            and (fit.n_iter >= self.max_iter or fit.stop_reason != "max_iter")
        ]
        problems = [f"In the final fit: {final_problem}"] if final_problem else []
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
            [[fit.test_score for fit in folds] for folds in points.values()]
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


def _run(
    parallel: Parallel, step: Callable[[str], None], jobs: list[tuple[Any, ...]]
) -> list[Point]:
    """Run the jobs, and join their results."""
    fits: list[Point] = []
    first_pass = jobs[0][0] is Fold.walk
    length = 1 if effective_n_jobs(parallel.n_jobs) == 1 else len(jobs)
    for start in range(0, len(jobs), length):
        calls = (delayed(job)(*given) for job, *given in jobs[start : start + length])
        for fit in chain.from_iterable(parallel(calls)):
            fits.append(fit)
            if first_pass:
                step(f"alpha = {fit.alpha:.3g}, score = {fit.test_score:.4g}")
    return fits


def _scales_of_alpha(data: LocalData) -> tuple[float, float]:
    """Return λ's unit for these weights and features, and the largest variance in X."""
    given, sample = (
        data.task.encode(data.y, data.sample_weight)[1],
        data.X[:: -(-data.X.shape[0] // 200)].astype(float),
    )
    given = np.ones(1) if given is None else given[given > 0]
    # Weights that count repeats must act just as repeated rows do.
    repeats = given / given.min()
    are_counts = repeats.mean() < 10 and np.allclose(repeats, repeats.round(), rtol=0)
    unit = given.min() if are_counts else given.mean()
    # Unit vectors, such as tf-idf and embeddings, need larger weights than scaled columns.
    with np.errstate(all="ignore"):
        squares = sample.multiply(sample) if sparse.issparse(sample) else sample**2
        is_small = squares.sum() / sample.shape[0] < 2
        variance = np.max(
            np.ravel(squares.mean(axis=0)) - np.ravel(sample.mean(axis=0)) ** 2
        )
    return float(unit / (16 if is_small else 1)), float(variance)
