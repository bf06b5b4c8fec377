"""scipy's L-BFGS-B, restarted now and then in freshly preconditioned coordinates."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..._network.arrays import Array
from ..config import FitConfig, Report, Result
from ..initialize import initial_theta, temper
from ..precondition.coordinates import Preconditioner
from ..precondition.hessian import ExactPreconditioner
from ..precondition.tuning import tuning_for
from ..stopping import History, Patience, has_levelled_off, ignore
from ..training_set import TrainingSet

# From so many weights, a long L-BFGS history is costly.
_MANY_WEIGHTS = 4000
# The most steps of one line search. An outlier can make J so steep that it takes dozens.
_TRIALS = 60
# Passes in float32 end when an iteration lowers J by less than this share.
_FLOAT32_NOISE = 2e-6
# A stage goes further the more rows it has for each weight, since it overfits less.
_STAGE_ITERATIONS, _STAGE_TOL, _STAGE_TOL_PER_WEIGHT = (18, 100), 2e-3, 0.01
# A feature's spread counts as at least this times √(λ/m) at the start. The weights that
# would suit a smaller one cost so much penalty that units die while they are shrunk.
_FAINT = 6
# Below this share of the baseline's cost, J is as good as zero.
_NEGLIGIBLE_COST = 1e-3

_Coordinates = Preconditioner | ExactPreconditioner


class _Point(NamedTuple):
    theta: Array
    cost: float
    gradient: Array

    def is_finite(self) -> bool:
        return math.isfinite(self.cost + self.gradient.sum())


class _LeaveScipy(Exception):
    """Ends a call of `minimize` from inside the objective or the callback."""


@dataclass(frozen=True)
class LBFGS:
    """Full-batch steps, with a line search."""

    max_fun: int = 15000
    brief: bool = False  # whether only some twenty iterations are expected

    name: ClassVar[str] = "lbfgs"

    def start(
        self, data: TrainingSet, config: FitConfig, rng: np.random.Generator
    ) -> Array:
        """Draw starting weights, and train them through any easier stages."""
        moments = data.stages[0].summary if data.stages else data.typical
        least = min(_FAINT * math.sqrt(config.alpha / data.summary.m), 1)
        theta = initial_theta(data.architecture, moments, (least, math.inf), rng)
        for stage in data.stages:
            rows_per_weight = stage.rows.shape[0] / len(theta)
            iterations = np.clip(25 * math.sqrt(rows_per_weight), *_STAGE_ITERATIONS)
            tol = min(_STAGE_TOL, _STAGE_TOL_PER_WEIGHT / rows_per_weight)
            rough = replace(
                config,
                alpha=config.alpha * stage.summary.m / data.summary.m,
                max_iter=min(config.max_iter, int(iterations)),
                tol=max(config.tol, tol),
                n_iter_no_change=3,
            )
            theta = _Run(self, stage, rough, theta, ignore).finish().theta
        return theta

    def run(
        self, data: TrainingSet, config: FitConfig, start: Array, report: Report
    ) -> Result:
        """Minimise J from `start`, which is not modified."""
        if data.span:
            span, inner = data.span
            result = self.run(inner, config, inside := span.project(start), report)
            theta = span.lift(result.theta)
            if not config.alpha and not data.validation:
                theta += start - span.lift(inside)  # which only a penalty would remove
        else:
            run = _Run(self, data, config, start, report)
            result = run.in_full_precision(run.finish())
            theta = result.theta
        return replace(result, theta=theta.astype(data.precision(), copy=False))


class _Run:
    """The state of one minimisation."""

    def __init__(
        self,
        solver: LBFGS,
        data: TrainingSet,
        config: FitConfig,
        start: Array,
        report: Report,
    ) -> None:
        self.solver, self.data, self.config = solver, data, config
        plain = data.objective(config.alpha, data.precision(line_search=True))
        self.exact = replace(plain, extra=config.extra)
        self.objective = replace(
            self.exact, rows=data.first_rows, dtype=data.first_precision
        )
        self.history = History(self.objective, data.validation, report)
        theta = start.astype(np.float64)
        if config.alpha:
            # The weights of constant features are zero at the minimum. Start there.
            b, W = data.architecture.network(theta).layers[0]
            constant = data.summary.spread == 0
            b += W[:, constant] @ data.summary.mean[constant]
            W[:, constant] = 0
        if data.outliers:
            temper(theta, data.objective(0, self.exact.dtype), data.baseline)
        self.floor = _NEGLIGIBLE_COST * (data.baseline or 1)
        self.patience = Patience(config.tol)
        self.tuning = tuning_for(data.architecture, bool(data.outliers), solver.brief)
        self.point = self.trial = _Point(theta, *self.objective.cost_and_gradient(theta))
        self.lowest, self.evaluations = self.point, 1
        self.stop_reason: str | None = None
        if not self.point.is_finite():
            raise FloatingPointError("the cost or its gradient overflowed")

    def finish(self) -> Result:
        schedule = self.tuning.schedule
        early = list(schedule[:-1])
        while self.stop_reason is None:
            origin, coordinates = self.point, self._coordinates(roughly=bool(early))
            iterations = early.pop(0) if early else schedule[-1]
            self._descend(origin, coordinates, iterations)
            if self._has_outgrown_float32(origin):
                self.objective, theta = self.exact, self.point.theta
                self.point = _Point(theta, *self.exact.cost_and_gradient(theta))
            elif self._is_stuck_at(origin):
                self._escape_or_stop(coordinates, iterations)
        if not self.history.costs:
            self.history.record(self.point.theta, self.point.cost)
        return self.history.result(self.point.theta, self.stop_reason)

    def in_full_precision(self, result: Result) -> Result:
        """Give the returned weights their exact cost."""
        if self.data.first_precision == self.exact.dtype:
            return result
        cost = self.exact.cost(result.theta)
        costs = [cost if value == result.cost else value for value in result.costs]
        return replace(result, cost=cost, costs=costs)

    def _coordinates(self, roughly: bool) -> _Coordinates:
        """Precondition at the present point. Short-lived factors come from a sample."""
        data, objective, (theta, _, gradient) = self.data, self.objective, self.point
        basis = data.basis_at(objective, theta)
        if self.tuning.exact:
            return ExactPreconditioner(objective, basis, theta)
        if roughly and data.samples and not data.outliers:
            sample = data.samples[-1]
            objective = replace(objective, rows=sample.first_rows, m=sample.summary.m)
        return Preconditioner(objective, self.tuning, basis, theta, gradient)

    def _has_outgrown_float32(self, origin: _Point | None = None) -> bool:
        if self.objective.dtype == self.exact.dtype or self.stop_reason:
            return False
        is_slow = has_levelled_off(self.history.costs, 2, _FLOAT32_NOISE, self.floor)
        return is_slow or (origin is not None and self._is_stuck_at(origin))

    def _is_stuck_at(self, point: _Point) -> bool:
        return self.stop_reason is None and not self.point.cost < point.cost

    def _escape_or_stop(self, coordinates: _Coordinates, iterations: int) -> None:
        """No step helped. That is a minimum if the Newton step promised little."""
        stuck = self.point
        slope = coordinates.contract(stuck.gradient)
        promised = float(slope @ slope) / 2
        noise = max(100 * float(np.finfo(self.objective.dtype).eps), 1e-11)
        if promised < max(self.config.tol, noise) * max(stuck.cost, self.floor):
            self.stop_reason = "converged"
            return
        for hop in self.tuning.hops:
            share = hop * stuck.cost / (2 * promised)
            with suppress(_LeaveScipy):
                self._try(stuck.theta - coordinates.expand(share * slope))
                self._descend(self.trial, coordinates, iterations)
            if not self._is_stuck_at(stuck):
                return
        self.stop_reason = "line_search"

    def _descend(self, origin: _Point, coordinates: _Coordinates, iterations: int) -> None:
        """Run scipy once, in `coordinates` about `origin`."""
        slope, self.lowest = coordinates.contract(origin.gradient), origin
        # scipy's first step has length 1.
        unit = self.tuning.first_step * float(np.linalg.norm(slope))

        def cost(u: Array) -> float:
            if not u.any():
                self.trial = origin
            else:
                self._try(origin.theta + coordinates.expand(unit * u))
            return self.trial.cost

        def gradient(_: Array) -> Array:
            # scipy asks for it right after the cost, at the same point.
            if self.trial is origin:
                return unit * slope
            return unit * coordinates.contract(self.trial.gradient)

        options = {
            "maxiter": iterations,
            "maxcor": self.tuning.memory[len(slope) > _MANY_WEIGHTS],
            "ftol": 0,
            "gtol": 0,
            "maxls": _TRIALS,
        }
        with suppress(_LeaveScipy):
            minimize(
                cost,
                np.zeros_like(slope),
                jac=gradient,
                method="L-BFGS-B",
                callback=self._accept,
                options=options,
            )
            # A line search that fails may yet have come upon a lower point.
            if self.lowest.cost < self.point.cost:
                self.trial = self.lowest
                self._accept(slope)

    def _try(self, theta: Array) -> None:
        if self.evaluations >= self.solver.max_fun:
            self.stop_reason = "max_fun"
            raise _LeaveScipy
        self.evaluations += 1
        self.trial = _Point(theta, *self.objective.cost_and_gradient(theta))
        if self.trial.cost < self.lowest.cost:
            self.lowest = self.trial
        if not self.trial.is_finite():
            # scipy's line search backs off from a large cost, but not from an infinite one.
            self.trial = _Point(theta, 2 * self.point.cost + 1, -self.point.gradient)

    def _accept(self, _: Array) -> None:
        """Move to the point that scipy accepted, its last trial, unless J rose."""
        if self.trial.cost > self.point.cost:
            return  # still on the way down from a hop
        self.point, config = self.trial, self.config
        validation_loss = self.history.record(self.point.theta, self.point.cost)
        costs, window = self.history.costs, config.n_iter_no_change
        if validation_loss is not None:
            self.patience.update(validation_loss)
        if self.patience.misses > window:
            self.stop_reason = "early_stopping"
        elif has_levelled_off(costs, window, config.tol * self.tuning.caution, self.floor):
            self.stop_reason = "converged"
        elif len(costs) >= config.max_iter:
            self.stop_reason = "max_iter"
        elif config.is_out_of_time and config.is_out_of_time():
            self.stop_reason = "max_time"
        if self.stop_reason is not None or self._has_outgrown_float32():
            raise _LeaveScipy
