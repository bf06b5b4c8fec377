"""Scoring a path of λ in one fold, and the table of all folds."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._inputs.data import LocalData
from .._inputs.sample_weight import check_some_weight
from .._network.arrays import Array
from .._rows.threads import borrow_threads
from .._training.config import FitConfig
from .._training.path import alpha_path
from .._training.training_set import TrainingSet
from .diagnosis import overflow_explained
from .single import SingleNetwork


class Point(NamedTuple):
    """One fit: one λ in one fold."""

    alpha: float
    train_score: float
    test_score: float
    cost: float
    fit_time: float
    n_iter: int
    stop_reason: str


@dataclass(frozen=True)
class FoldScorer:
    """All that the folds have in common."""

    model: SingleNetwork
    data: LocalData
    config: FitConfig
    alphas: Array  # ascending
    scorer: Any
    score_params: dict[str, Any]

    def walk(self, train: Array, test: Array) -> Iterator[Point]:
        """Fit and score each λ."""
        model, training, held_out = copy(self.model), *map(self.data.take, (train, test))
        check_some_weight(held_out.task.totals.sum(), "Every row of a validation fold")
        with borrow_threads():
            with overflow_explained(self.config):
                data = TrainingSet(training.rows(model._architecture(training.task)))
                fits = list(alpha_path(data, held_out.X, self.config, self.alphas.tolist()))
            for alpha, result, network, _, seconds in fits:
                model.alpha = alpha
                model._keep(network, training.task)
                model._clear_history()
                model._record(result, data.summary.m)
                scores = (
                    self._score(model, training, train),
                    self._score(model, held_out, test),
                )
                yield Point(
                    alpha, *scores, result.cost, seconds, model.n_iter_, result.stop_reason
                )

    def walk_all(self, train: Array, test: Array) -> list[Point]:
        """Do `walk` in one go, as a job for another process."""
        return list(self.walk(train, test))

    def _score(self, model: SingleNetwork, part: LocalData, index: Array) -> float:
        def take(value: Any) -> Any:
            per_row = np.shape(value)[:1] == self.data.X.shape[:1]
            return np.asarray(value)[index] if per_row else value

        params = {name: take(value) for name, value in self.score_params.items()}
        try:
            return float(self.scorer(model, part.X, np.asarray(part.y), **params))
        except ValueError:
            if part.task.totals.all():
                raise
            return np.nan  # many metrics are undefined when a class is absent


def make_grid(alphas: Any, m: float) -> Array:
    """Return the values of λ, ascending."""
    if not isinstance(alphas, Integral):
        return np.unique(np.asarray(alphas, dtype=np.float64))
    # Sigmoid networks collapse not far above λ = 0.03·m. But the best λ hardly grows
    # with the number of rows, so the weak end stays at 0.01 while it can.
    ends = np.clip(0.01, 1e-6 * m, 3e-4 * m), 0.03 * m
    return np.geomspace(*ends, int(alphas)) if alphas != 1 else np.geomspace(*ends, 3)[1:2]


def tabulate(alphas: Array, folds: list[list[Point]]) -> dict[str, Any]:
    """Return `cv_results_`: a column per key, and a row per λ."""

    def grid(field: str) -> Array:
        return np.array([[getattr(point, field) for point in fold] for fold in folds])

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
