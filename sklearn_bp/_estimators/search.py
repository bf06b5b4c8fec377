"""Choosing λ by cross-validation, for any estimator of one network."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.data import LocalData
from .._inputs.features import listing, refuse_dask
from .._inputs.options import draw_seed
from .._inputs.splits import read_splits
from .._network.arrays import Array
from .._network.network import FittedNetwork
from .diagnosis import UNFINISHED
from .folds import FoldScorer, Point, make_grid, tabulate
from .predicting import NetworkPredictor
from .progress import progress
from .scoring import make_scorer, route
from .single import SingleNetwork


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
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=_from_fit("split"))
        return router.add(
            scorer=make_scorer(self.scoring), method_mapping=_from_fit("score")
        )

    def _network(self) -> FittedNetwork:
        return self.best_estimator_._network()

    def _decoder(self) -> Any:
        return self.best_estimator_._decoder()

    def _fit(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> Self:
        with self._fitting():
            refuse_dask(f"{type(self).__name__}.fit", X)
            data = LocalData.read(X, y, sample_weight, self._task(), self, reset=True)
            self._check_task(data.task)
            model = self._searched()
            shared = model.get_params().keys() & self.get_params().keys() - {"verbose"}
            model.set_params(**{name: getattr(self, name) for name in shared})
            model.n_features_in_ = self.n_features_in_
            model._architecture(data.task)  # refuses a huge network at once
            scorer, y = make_scorer(self.scoring), np.asarray(data.y)
            split_params, score_params = route(self, scorer, data.sample_weight, params)
            splitter = check_cv(self.cv, y, classifier=True)
            splits = read_splits(splitter.split(data.X, y, **split_params), len(y))
            self.alphas_ = make_grid(self.alphas, data.task.m)
            config = model._config(draw_seed(self.random_state))
            path = FoldScorer(model, data, config, self.alphas_, scorer, score_params)

            with progress(self.verbose, len(splits) * len(self.alphas_) + 1, "fit") as step:
                folds = self._walk_folds(path, splits, step)
                self._choose(folds)
                problem = model.set_params(alpha=self.alpha_)._train(data)
                step(f"alpha = {self.alpha_:.3g}, on all rows")
            self.best_estimator_: SingleNetwork = model
            self.classes_, self.n_iter_ = model.classes_, model.n_iter_
            if hasattr(self, "feature_names_in_"):
                model.feature_names_in_ = self.feature_names_in_
            self._warn(folds, problem)
        return self

    def _walk_folds(
        self,
        path: FoldScorer,
        splits: list[tuple[Array, Array]],
        step: Callable[[str], None],
    ) -> list[list[Point]]:
        if effective_n_jobs(self.n_jobs) == 1:
            walks = (path.walk(*split) for split in splits)
        else:
            # Not every joblib back end can hand results over as they come.
            parallel = Parallel(
                self.n_jobs, return_as="generator" if self.verbose else "list"
            )
            walks = parallel(delayed(path.walk_all)(*split) for split in splits)
        folds: list[list[Point]] = []
        for walk in walks:
            folds.append([])
            for point in walk:
                folds[-1].append(point)
                step(f"alpha = {point.alpha:.3g}, score = {point.test_score:.4g}")
        return folds

    def _choose(self, folds: list[list[Point]]) -> None:
        self.cv_results_ = tabulate(self.alphas_, folds)
        best = np.flatnonzero(self.cv_results_["rank_test_score"] == 1)[-1]
        self.alpha_ = float(self.alphas_[best])
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])

    def _warn(self, folds: list[list[Point]], final_problem: str | None) -> None:
        points = [point for fold in folds for point in fold]
        unfinished = [point for point in points if point.stop_reason in UNFINISHED]
        problems = [f"In the final fit: {final_problem}"] if final_problem else []
        if unfinished:
            alphas = sorted({float(f"{point.alpha:.3g}") for point in unfinished})
            reasons = " and ".join(sorted({point.stop_reason for point in unfinished}))
            problems.append(
                f"{len(unfinished)} of {len(points)} cross-validation fits did not "
                f"converge ({reasons}), at alpha {listing(alphas)}. Raise "
                f"max_iter={self.max_iter} or tol, or leave those values out of alphas."
            )
        if problems:
            warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=4)

        scores = np.array([[point.test_score for point in fold] for fold in folds])
        if (undefined := np.flatnonzero(~np.isfinite(scores).all(axis=1))).size:
            warnings.warn(
                f"The score is not finite in folds {listing(undefined)}, so alpha was "
                "chosen without them. Use another scoring, or folds that hold every class.",
                stacklevel=4,
            )

        inside_is_best = (self.cv_results_["rank_test_score"][1:-1] == 1).any()
        if len(self.alphas_) > 1 and self.alpha_ > 0 and not inside_is_best:
            side = "smaller" if self.alpha_ == self.alphas_[0] else "larger"
            warnings.warn(
                f"The best alpha, {self.alpha_:.3g}, lies at the edge of the grid. Pass "
                f"alphas that include {side} values.",
                stacklevel=4,
            )


def _from_fit(callee: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=callee)
