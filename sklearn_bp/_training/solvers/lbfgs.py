"""scipy's L-BFGS-B, restarted now and then in freshly preconditioned coordinates."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..._network.arrays import Array
from ..config import FitConfig, Result
from ..precondition.coordinates import Preconditioner
from ..precondition.tuning import tuning_for
from ..stopping import History, Patience, Report, has_levelled_off
from ..training_set import TrainingSet

# scipy's own work grows with its memory, and more than this saves no iterations.
_CORRECTIONS = 5
# The first step's share of the Newton step. Each layer's estimate ignores that
# the others move too, so the whole step overshoots.
_FIRST_STEP = 0.15
# Below this share of the baseline's cost, J is as good as zero.
_NEGLIGIBLE_COST = 1e-3


class _Point(NamedTuple):
    theta: Array
    cost: float
    gradient: Array


class _LeaveScipy(Exception):
    """Ends a call of `minimize` from inside the objective or the callback."""


@dataclass(frozen=True)
class LBFGS:
    """Full-batch steps, with a line search."""

    max_fun: int = 15000
    near_minimum: bool = False  # there the curvature has settled, so restarts are rare

    name = "lbfgs"
    spread_limits = (0, math.inf)  # as in `MiniBatch`

    def run(
        self, data: TrainingSet, config: FitConfig, start: Array, report: Report
    ) -> Result:
        """Minimise J from `start`, which is not modified."""
        result = _Run(self, data, config, start, report).finish()
        return replace(result, theta=result.theta.astype(data.precision(), copy=False))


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
        self.solver, self.basis, self.config = solver, data.basis, config
        self.objective = objective = data.objective(config.alpha, line_search=True)
        self.history = History(objective, data.validation, report)
        theta = start.astype(np.float64)
        if objective.penalty.curvature:
            # Weights that no row can see are zero at the minimum. Start there.
            b, W = data.architecture.network(theta).layers[0]
            visible = data.basis.visible(W)
            b += (W - visible) @ data.summary.mean
            W[...] = visible
        self.floor = _NEGLIGIBLE_COST * (data.baseline or 1)
        self.patience, self.tuning = Patience(config.tol), tuning_for(data.architecture)
        self.point = self.trial = _Point(theta, *objective.cost_and_gradient(theta))
        self.evaluations = 1
        self.stop_reason: str | None = None
        if not (math.isfinite(self.point.cost) and np.isfinite(self.point.gradient).all()):
            raise FloatingPointError("the cost or its gradient overflowed")

    def finish(self) -> Result:
        schedule = self.tuning.schedule
        lengths = chain(() if self.solver.near_minimum else schedule, repeat(schedule[-1]))
        while self.stop_reason is None:
            origin, iterations = self.point, next(lengths)
            coordinates = Preconditioner(
                self.objective, self.basis, origin.theta, origin.gradient
            )
            self._descend(origin, coordinates, iterations)
            if self._is_stuck_at(origin):
                self._escape_or_stop(coordinates, iterations)
        if not self.history.costs:
            self.history.record(self.point.theta, self.point.cost)
        return self.history.result(self.point.theta, self.stop_reason)

    def _is_stuck_at(self, point: _Point) -> bool:
        return self.stop_reason is None and not self.point.cost < point.cost

    def _escape_or_stop(self, coordinates: Preconditioner, iterations: int) -> None:
        """No step helped. That is a minimum if the Newton step promised little."""
        stuck = self.point
        slope = coordinates.contract(stuck.gradient)
        promised = float(slope @ slope) / 2
        noise = 100 * float(np.finfo(self.objective.dtype).eps)
        if promised < max(self.config.tol, noise) * max(stuck.cost, self.floor):
            self.stop_reason = "converged"
            return
        if self.tuning.hop:
            share = self.tuning.hop * stuck.cost / (2 * promised)
            with suppress(_LeaveScipy):
                self._try(stuck.theta - coordinates.expand(share * slope))
                self._descend(self.trial, coordinates, iterations)
        if self._is_stuck_at(stuck):
            self.stop_reason = "line_search"

    def _descend(
        self, origin: _Point, coordinates: Preconditioner, iterations: int
    ) -> None:
        """Run scipy once, in `coordinates` about `origin`."""
        slope = coordinates.contract(origin.gradient)
        # scipy's first step has length 1.
        unit = _FIRST_STEP * float(np.linalg.norm(slope))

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

        options = {"maxiter": iterations, "maxcor": _CORRECTIONS, "ftol": 0, "gtol": 0}
        with suppress(_LeaveScipy):
            minimize(
                cost,
                np.zeros_like(slope),
                jac=gradient,
                method="L-BFGS-B",
                callback=self._accept,
                options=options,
            )

    def _try(self, theta: Array) -> None:
        if self.evaluations >= self.solver.max_fun:
            self.stop_reason = "max_fun"
            raise _LeaveScipy
        self.evaluations += 1
        self.trial = _Point(theta, *self.objective.cost_and_gradient(theta))
        if not math.isfinite(self.trial.cost):
            raise _LeaveScipy

    def _accept(self, _: Array) -> None:
        """Take the point that scipy accepted, the last it tried, unless J was lower."""
        if self.trial.cost > self.point.cost:
            return  # still on the way down from a hop
        self.point, config = self.trial, self.config
        validation_loss = self.history.record(self.point.theta, self.point.cost)
        costs, window = self.history.costs, config.n_iter_no_change
        if validation_loss is not None:
            self.patience.update(validation_loss)
        if self.patience.misses > window:
            self.stop_reason = "early_stopping"
        elif has_levelled_off(costs, window, config.tol, self.floor):
            self.stop_reason = "converged"
        elif len(costs) >= config.max_iter:
            self.stop_reason = "max_iter"
        elif time.monotonic() > config.deadline:
            self.stop_reason = "max_time"
        if self.stop_reason is not None:
            raise _LeaveScipy
