"""Fitting and scoring in one fold, and the table of all folds."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._inputs.data import LocalData
from .._network.arrays import Array
from .._rows.local import LocalRows
from .._rows.threads import borrowing_threads
from .._training.cache import cached
from .._training.config import FitConfig
from .._training.path import FoldFit, alpha_path, fit_fold
from .._training.training_set import TrainingSet
from .diagnosis import overflow_explained
from .single import SingleNetwork


class Point(NamedTuple):
    """One λ in one fold."""

    alpha: float
    train_score: float
    test_score: float
    cost: float
    is_constant: bool  # the penalty has left nothing of the network
    fit_time: float
    n_iter: int
    stop_reason: str
    theta: Array


@dataclass
class Fold:
    """One split. Its methods are jobs, for this process or another."""

    model: SingleNetwork
    data: LocalData
    train: Array
    test: Array
    scorer: Any
    score_params: dict[str, Any]

    @borrowing_threads
    def walk(self, configs: Sequence[FitConfig]) -> list[Point]:
        """Fit and score each λ, from the weights of the one before."""
        with overflow_explained(configs[0]):
            fits = list(alpha_path(self._training, configs))
        return list(map(self._score, fits))

    @borrowing_threads
    def resume(self, config: FitConfig, earlier: Point) -> list[Point]:
        """Go on with a fit that was cut short."""
        if earlier.stop_reason != "max_iter":
            return [earlier]
        with overflow_explained(config):
            fit = fit_fold(self._training, config, earlier.theta)
        point = self._score(fit)
        seconds, n_iter = point.fit_time + earlier.fit_time, point.n_iter + earlier.n_iter
        return [point._replace(fit_time=seconds, n_iter=n_iter)]

    @cached
    def _task(self) -> Any:
        return self.data.describe(self.train)

    @cached
    def _training(self) -> TrainingSet:
        data, architecture = self.data, self.model._architecture(self._task)
        targets, sample_weight = self._task.encode(data.y, data.sample_weight)
        rows = LocalRows(data.X, targets, sample_weight, architecture, self.train)
        return TrainingSet(rows, rough=True)

    def _score(self, fit: FoldFit) -> Point:
        model, result, data = copy(self.model), fit.result, self._training
        model.alpha = fit.alpha
        model._keep(fit.network, self._task)
        model._clear_history()
        model._record(result, data.summary.m)
        return Point(
            fit.alpha,
            self._score_rows(model, self.train),
            self._score_rows(model, self.test),
            result.cost,
            result.cost > 0.99 * data.baseline,
            fit.seconds,
            len(result.costs),
            result.stop_reason,
            result.theta,
        )

    def _score_rows(self, model: SingleNetwork, rows: Array) -> float:
        def take(value: Any) -> Any:
            per_row = np.shape(value)[:1] == self.data.X.shape[:1]
            return np.asarray(value)[rows] if per_row else value

        params = {name: take(value) for name, value in self.score_params.items()}
        X, y = self.data.X[rows], np.asarray(self.data.y[rows])
        try:
            return float(self.scorer(model, X, y, **params))
        except ValueError:
            if np.all(getattr(self.data.describe(rows), "totals", True)):
                raise
            return np.nan  # many metrics are undefined when a class is absent


def tabulate(alphas: Array, points: list[list[Point]]) -> dict[str, Any]:
    """Return `cv_results_`: a column per key, and a row per λ of `points`."""

    def grid(field: str) -> Array:
        return np.array([[getattr(point, field) for point in folds] for folds in points]).T

    results: dict[str, Any] = {
        "param_alpha": alphas.copy(),
        "params": [{"alpha": alpha} for alpha in alphas.tolist()],
    }
    for name in ("test_score", "train_score"):
        scores = grid(name)
        results |= {f"split{i}_{name}": row for i, row in enumerate(scores)}
        # A fold on which the score is undefined says nothing about any λ.
        scores = scores[np.isfinite(scores).all(axis=1)]
        if not len(scores):
            raise ValueError(
                f"Every fold has a {name} that is not finite. Use another scoring, or a cv "
                "whose folds hold every class."
            )
        results |= {f"mean_{name}": scores.mean(axis=0), f"std_{name}": scores.std(axis=0)}
    return results | {
        "rank_test_score": rankdata(-results["mean_test_score"], "min").astype(int),
        "mean_train_cost": grid("cost").mean(axis=0),
        "mean_fit_time": grid("fit_time").mean(axis=0),
        "std_fit_time": grid("fit_time").std(axis=0),
        "mean_n_iter": grid("n_iter").mean(axis=0),
    }
