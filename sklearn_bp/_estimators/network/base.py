"""Fitting one network, and keeping its weights and history as attributes."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from ..._inputs.data import Data, LocalData, Task, hold_out
from ..._inputs.features import is_dask, refuse_dask
from ..._inputs.options import draw_seed, network_sizes, read_config
from ..._network.activations import ACTIVATIONS
from ..._network.arrays import Array
from ..._network.network import Architecture, FittedNetwork
from ..._network.parameters import unroll
from ..._rows.local import LocalRows, Rows
from ..._rows.threads import borrowing_threads
from ..._training.alpha_search import MAX_TRIED
from ..._training.config import FitConfig, Result
from ..._training.leave_one_out import Losses, leave_one_out
from ..._training.solvers import LBFGS, SOLVERS
from ..._training.solvers.stochastic import MiniBatch, new_state
from ..._training.stopping import History
from ..._training.train import fresh_starts, train
from ..._training.training_set import TrainingSet
from ..._training.warm_start import has_identical_units, train_further
from ..progress import iteration_progress, progress
from .auto_alpha import Choice, choose_alpha
from .diagnosis import diagnose, overflow_explained
from .predicting import NetworkPredictor

# On so few rows and features a weak penalty leaves J nearly flat, and the fit magnifies
# rounding. So duplicates are merged, and the result is the same in any order of the rows,
# and with weights in place of repeats.
_TINY_ROWS, _TINY_FEATURES = 64, 256


def for_lbfgs(rows: LocalRows) -> LocalRows:
    """Return the rows that have any weight, with the duplicates merged if they are few."""
    if rows.shape[0] <= _TINY_ROWS and rows.shape[1] <= _TINY_FEATURES:
        return rows.merged()
    return rows.counted()


class SingleNetwork(NetworkPredictor):
    """An estimator with MLPClassifier's parameters, for any kind of y.

    To handle y, a subclass has `_task`, `_check_task`, `_keep_task`, `_check_same_task` and
    `_head`: docs/architecture.md says what they do.
    """

    alpha_: float
    loss_curve_: list[float]
    _fixed_alpha: ClassVar[float]  # what "auto" means where there is no search

    @property
    def thetas_(self) -> list[Array]:
        """Copies of the weights as Θ matrices, with the biases in column 0."""
        self._check_fitted()
        return self._network().thetas

    def _network(self) -> FittedNetwork:
        """Look at the weights as they are now: users may write to them."""
        pairs = zip(self.intercepts_, self.coefs_, strict=True)
        layers = [(np.asarray(b).ravel(), np.asarray(w).T) for b, w in pairs]
        # The default serves a model whose public attributes were set by hand.
        activation = ACTIVATIONS[vars(self).get("_activation", self.activation)]
        return FittedNetwork(layers, activation, self._head())

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        validation: tuple[Any, ...],
    ) -> Self:
        warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
        with self._fitting(), self._open(X, y, sample_weight, reset=not warm) as data:
            self._check_task(data.task)
            given = self._read_validation(*validation)
            if warm and has_identical_units(self.thetas_):
                warnings.warn(
                    "The hidden units start with identical weights, such as all zeros. No "
                    "gradient can break that symmetry, so fit starts from random weights.",
                    stacklevel=3,
                )
            if problem := self._train(data, warm, given):
                warnings.warn(problem, ConvergenceWarning, stacklevel=3)
        return self

    @contextmanager
    def _open(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, reset: bool
    ) -> Iterator[Data]:
        """Check the data, and free afterwards whatever was put on a cluster."""
        if not is_dask(X):
            yield LocalData.read(X, y, sample_weight, self._task(), self, reset)
            return
        if issubclass(SOLVERS[self.solver], MiniBatch):
            refuse_dask(f"solver={self.solver!r}", X)
        if self.early_stopping:
            refuse_dask("early_stopping=True", X)

        from ..._inputs.dask import DaskData, check_columns

        check_columns(X, self, reset)
        with ExitStack() as cleanup:
            yield DaskData(X, y, sample_weight, self._task(), cleanup)

    def _read_validation(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> LocalData | None:
        if X is None and y is None and sample_weight is None:
            return None
        if X is None or y is None:
            raise ValueError(
                "X_val and y_val go together, and sample_weight_val needs both."
            )
        if not self.early_stopping:
            raise ValueError(
                "X_val and y_val are for early stopping: set early_stopping=True."
            )
        refuse_dask("X_val", X)
        try:
            return LocalData.read(X, y, sample_weight, self._task(), self, reset=False)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In X_val, y_val or sample_weight_val: {error}") from error

    def _config(self, alpha: float, seed: int) -> FitConfig:
        return read_config(vars(self), alpha, seed)

    def _alpha_without_search(self, resumed: bool) -> float:
        if not isinstance(self.alpha, str):
            return float(self.alpha)
        return self.alpha_ if resumed else self._fixed_alpha

    def _choose_alpha(self, rows: Rows, task: Task, seed: int, warm: bool) -> Choice:
        can_search = self.solver == LBFGS.name and not self.early_stopping and not warm
        if not (can_search and isinstance(self.alpha, str)):
            return Choice(self._alpha_without_search(warm))
        with (
            progress(self.verbose, MAX_TRIED, "candidate") as report,
            overflow_explained(self._config(0, seed)),
        ):
            return choose_alpha(rows, task.class_totals, seed, report)

    def _architecture(self, task: Task, resumed_by: str | None = None) -> Architecture:
        """Plan the network for `task`. If resumed, that must be the fitted one."""
        if resumed_by:
            self._check_same_task(task, resumed_by)
        n_outputs, head = task.output_layer(self.n_outputs_ if resumed_by else None)
        sizes = network_sizes(self.n_features_in_, self.hidden_layer_sizes, n_outputs)
        if resumed_by and (fitted := self._network().sizes[1:-1]) != sizes[1:-1]:
            raise ValueError(
                f"{resumed_by} cannot change the layer sizes: hidden_layer_sizes is "
                f"{sizes[1:-1]}, but the fitted model has {fitted}. Fit afresh instead."
            )
        return Architecture(sizes, ACTIVATIONS[self.activation], head)

    @borrowing_threads
    def _train(
        self,
        data: Data,
        warm: bool = False,
        given: LocalData | None = None,
        estimate: bool = True,
    ) -> str | None:
        """Fit to checked data, and return what is wrong with the result, if anything."""
        architecture = self._architecture(data.task, "warm_start" if warm else None)
        if warm:
            self.loss_curve_ = self.loss_curve_.copy()  # a warning may yet undo this fit
        else:
            self._clear_history()
        seed = draw_seed(self.random_state)
        rows, validation = data.rows(architecture), None
        choice = self._choose_alpha(rows, data.task, seed, warm)
        config = replace(self._config(choice.alpha, seed), rows_seen=self.t_)
        if given:
            validation = given.rows_for(data.task, architecture).counted()
        elif self.early_stopping:
            assert isinstance(rows, LocalRows)
            rng = np.random.default_rng(config.seed + 1)
            rows, validation = hold_out(rows, self.validation_fraction, rng)
        if isinstance(rows, LocalRows) and isinstance(config.solver, LBFGS):
            rows = for_lbfgs(rows)
        report = partial(iteration_progress, self.verbose, config.max_iter)
        with overflow_explained(config):
            training = TrainingSet(rows, validation)
            if warm:
                theta = unroll(data.task.in_training_units(self._network()).thetas)
                # No penalty has shaped weights that came from `from_thetas`.
                earlier_alpha = self.alpha_ if self.loss_curve_ else 0
                result = train_further(training, config, theta, earlier_alpha, report)
            else:
                result = train(training, config, progress=report)
            losses = Losses()
            if estimate and is_classifier(self) and isinstance(config.solver, LBFGS):
                losses = leave_one_out(training, config.alpha, result)
            problem = diagnose(
                training, config, result, losses, self._wording, choice.has_learned
            )
        self._keep(architecture.network(result.theta), data.task)
        self._record(config.alpha, result, training.summary.m, losses.left_out)
        return problem

    def _can_partial_fit(self) -> bool:
        if self.solver == LBFGS.name:
            raise AttributeError("partial_fit needs solver='sgd' or 'adam', not 'lbfgs'.")
        return True

    def _read_batch(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> LocalData:
        """Check the arguments of `partial_fit`, and the options that need all the rows."""
        refuse_dask("partial_fit", X)
        balanced = isinstance(getattr(self, "class_weight", None), str)
        for option, is_set in {
            "early_stopping=True": self.early_stopping,
            f"n_init={self.n_init}": self.n_init > 1,
            "class_weight='balanced' (pass a dict)": balanced,
        }.items():
            if is_set:
                raise ValueError(
                    f"partial_fit does not support {option}: it sees only some rows."
                )
        reset = not self.__sklearn_is_fitted__()
        return LocalData.read(X, y, sample_weight, self._task(), self, reset)

    @borrowing_threads
    def _train_one_epoch(self, data: LocalData) -> None:
        resumed = self.__sklearn_is_fitted__()
        architecture = self._architecture(data.task, "partial_fit" if resumed else None)
        if not resumed:
            self._clear_history()
        state = self._solver_state or new_state(draw_seed(self.random_state), self.t_)
        alpha = self._alpha_without_search(resumed)
        config = replace(self._config(alpha, state["seed"]), max_iter=1)
        assert isinstance(config.solver, MiniBatch)
        with overflow_explained(config):
            training = TrainingSet(data.rows(architecture))
            objective = training.objective(alpha, training.precision(), self._m_seen)
            if resumed:
                theta = unroll(data.task.in_training_units(self._network()).thetas)
                objective = replace(objective, dtype=np.result_type(theta, np.float32))
            else:
                (theta,) = fresh_starts(training, config, 1)
            with iteration_progress(self.verbose, 1) as report:
                history = History(objective, None, report)
                result = config.solver.resume(objective, config, theta, history, state)
        self._keep(architecture.network(result.theta), data.task)
        self._record(alpha, result, self._m_seen + training.summary.m)

    def _keep(self, network: FittedNetwork, task: Task) -> None:
        network = task.in_own_units(network)
        self.coefs_ = [W.T.copy() for _, W in network.layers]
        self.intercepts_ = [b.copy() for b, _ in network.layers]
        self.n_features_in_, *_, self.n_outputs_ = sizes = network.sizes
        self.n_layers_, self.out_activation_ = len(sizes), network.head.out_activation
        self._activation = network.activation.name  # set_params must not change predictions
        self._keep_task(task)

    def _clear_history(self) -> None:
        self.loss_: float | None = None
        self.loss_curve_ = []
        self.best_loss_: float | None = None
        self.validation_loss_curve_: list[float] | None = None
        self.validation_scores_: list[float] | None = None
        self.best_validation_score_: float | None = None
        self.stop_reason_: str | None = None
        self.n_iter_ = self.t_ = 0
        self._loo_loss = math.nan
        self._m_seen = 0.0
        self._solver_state: dict[str, Any] = {}

    def _record(
        self, alpha: float, result: Result, m_seen: float, loo: float = math.nan
    ) -> None:
        """Add a run to the history."""
        self._loo_loss = loo
        self.loss_, self.stop_reason_ = result.cost, result.stop_reason
        self.n_iter_ = len(result.costs)
        if self.early_stopping:
            losses, scores = self.validation_loss_curve_, self.validation_scores_
            self.validation_loss_curve_ = (losses or []) + result.validation_losses
            self.validation_scores_ = (scores or []) + result.validation_scores
            self.best_validation_score_ = max(self.validation_scores_)
            self.best_loss_ = None
        else:
            self.validation_loss_curve_ = self.validation_scores_ = None
            self.best_validation_score_ = None
            earlier = self.loss_curve_ if self.best_loss_ is None else [self.best_loss_]
            self.best_loss_ = min(earlier + result.costs)
        self.t_ = result.state.get("rows_seen", self.t_)
        self.alpha_, self._m_seen = alpha, m_seen
        self._solver_state = result.state
        # In place, or many calls of partial_fit would take quadratic time. Last, as
        # it cannot be undone.
        self.loss_curve_ += result.costs
