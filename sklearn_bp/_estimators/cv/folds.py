"""Fitting and scoring in one fold, and the table of all folds."""

import math
import time
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..._inputs.data import LocalData, Task
from ..._inputs.types import Scorer
from ..._network.arrays import Array
from ..._rows.local import LocalRows
from ..._rows.threads import borrowing_threads
from ..._training.alpha_search import Verdict, held_out_losses, still_falling
from ..._training.cache import cached
from ..._training.config import FitConfig
from ..._training.train import train
from ..._training.training_set import TrainingSet
from ..network.base import SingleNetwork, for_lbfgs
from ..network.diagnosis import overflow_explained


@dataclass(frozen=True, kw_only=True)
class FoldFit:
    """One λ in one fold."""

    alpha: float
    train_score: float
    test_score: float
    loss: float  # on the test rows, as in `Verdict`
    constant_loss: float
    unsettled: float
    cost: float
    fit_time: float
    n_iter: int
    stop_reason: str


@dataclass(kw_only=True)
class AlphaFold:
    """One split, with the set-up that its fits share."""

    model: SingleNetwork
    data: LocalData
    train: Array
    test: Array
    scorer: Scorer
    score_params: dict[str, object]
    rough: bool = False  # as in `TrainingSet`

    @borrowing_threads
    def fit(self, configs: list[FitConfig]) -> list[FoldFit]:
        """Fit and score each λ afresh. Weights from another λ lead to other minima."""
        return [self._fit(config) for config in configs]

    def _fit(self, config: FitConfig) -> FoldFit:
        started = time.perf_counter()
        with overflow_explained(config):
            result = train(self._training, config)
        fit_time = time.perf_counter() - started

        network = self._training.architecture.network(result.theta)
        held_out = self._rows.take(self.test).counted()
        loss, constant_loss = held_out_losses(network, self._training, held_out)
        model = copy(self.model).set_params(alpha=config.alpha)
        model._keep(network, self._task)
        model._clear_history()
        model._record(config.alpha, result, self._training.summary.m)
        return FoldFit(
            alpha=config.alpha,
            train_score=self._score_rows(model, self.train),
            test_score=self._score_rows(model, self.test),
            loss=loss,
            constant_loss=constant_loss,
            unsettled=still_falling(result),
            cost=result.cost,
            fit_time=fit_time,
            n_iter=len(result.costs),
            stop_reason=result.stop_reason,
        )

    @cached
    def _task(self) -> Task:
        return self.data.describe(self.train)

    @cached
    def _rows(self) -> LocalRows:
        """All the rows, with y and the weights as this fold's training rows set them."""
        targets, sample_weight = self._task.encode(self.data.y, self.data.sample_weight)
        architecture = self.model._architecture(self._task)
        return LocalRows(self.data.X, targets, sample_weight, architecture)

    @cached
    def _training(self) -> TrainingSet:
        return TrainingSet(for_lbfgs(self._rows.take(self.train)), rough=self.rough)

    def _score_rows(self, model: SingleNetwork, rows: Array) -> float:
        def take(value: Any) -> object:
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


def verdict_of(fits: list[FoldFit]) -> Verdict:
    """Average one λ's fits, over the folds in which each measure is defined."""

    def mean(values: list[float], otherwise: float) -> float:
        defined = [value for value in values if math.isfinite(value)]
        return sum(defined) / len(defined) if defined else otherwise

    return Verdict(
        score=mean([fit.test_score for fit in fits], -math.inf),
        loss=mean([fit.loss for fit in fits], math.inf),
        constant_loss=mean([fit.constant_loss for fit in fits], math.inf),
        unsettled=mean([fit.unsettled for fit in fits], 0),
    )


def tabulate(alphas: Array, fits: list[list[FoldFit]]) -> dict[str, Any]:
    """Return `cv_results_`: a column per key, and a row per λ of `fits`."""

    def grid(field: str) -> Array:
        return np.array([[getattr(fit, field) for fit in folds] for folds in fits]).T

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
