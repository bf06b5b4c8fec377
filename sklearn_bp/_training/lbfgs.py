"""scipy's L-BFGS-B, restarted now and then in freshly preconditioned coordinates."""

import math
from contextlib import suppress
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .._network.arrays import Array
from .bases import Basis
from .objective import Objective
from .precondition import Preconditioner
from .settings import Result, Settings
from .stopping import History, Patience, has_levelled_off
from .tactics import tactics_for

# scipy's own work grows with its memory, and more than this saves no iterations.
_CORRECTIONS = 7
# The first step's share of the Newton step. Each layer's estimate ignores that
# the others move too, so the whole step overshoots.
_FIRST_STEP = 0.15


class _Point(NamedTuple):
    weights: Array
    cost: float
    gradient: Array


class _LeaveScipy(Exception):
    """Ends a call of `minimize` from inside the objective or the callback."""


class LBFGS:
    """One run from `weights`. Changes of J are judged against at least `floor`."""

    def __init__(
        self,
        objective: Objective,
        basis: Basis,
        weights: Array,
        settings: Settings,
        history: History,
        floor: float,
    ) -> None:
        self.objective, self.basis, self.settings = objective, basis, settings
        self.history, self.floor = history, floor
        self.patience, self.tactics = Patience(settings.tol), tactics_for(objective.network)
        self.point = self.trial = _Point(weights, *objective.cost_and_gradient(weights))
        self.evaluations = 1
        self.stop_reason: str | None = None
        if not (math.isfinite(self.point.cost) and np.isfinite(self.point.gradient).all()):
            raise FloatingPointError("the cost or its gradient overflowed")

    def run(self, near_minimum: bool) -> Result:
        """Minimise J. Near a minimum the curvature has settled, so restarts are rare."""
        schedule = self.tactics.schedule
        lengths = chain(() if near_minimum else schedule, repeat(schedule[-1]))
        while self.stop_reason is None:
            origin, iterations = self.point, next(lengths)
            coordinates = Preconditioner(
                self.objective, self.basis, origin.weights, origin.gradient
            )
            self._descend(origin, coordinates, iterations)
            if self._is_stuck_at(origin):
                self._escape_or_stop(coordinates, iterations)
        if not self.history.costs:
            self.history.record(self.point.weights, self.point.cost)
        return self.history.result(self.point.weights, self.stop_reason)

    def _is_stuck_at(self, point: _Point) -> bool:
        return self.stop_reason is None and not self.point.cost < point.cost

    def _escape_or_stop(self, coordinates: Preconditioner, iterations: int) -> None:
        """No step helped. That is a minimum if the Newton step promised little."""
        stuck = self.point
        slope = coordinates.contract(stuck.gradient)
        promised = float(slope @ slope) / 2
        noise = 100 * float(np.finfo(self.objective.dtype).eps)
        if promised < max(self.settings.tol, noise) * max(stuck.cost, self.floor):
            self.stop_reason = "converged"
            return
        if self.tactics.hop:
            share = self.tactics.hop * stuck.cost / (2 * promised)
            with suppress(_LeaveScipy):
                self._try(stuck.weights - coordinates.expand(share * slope))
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
                self._try(origin.weights + coordinates.expand(unit * u))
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

    def _try(self, weights: Array) -> None:
        if self.evaluations >= self.settings.max_fun:
            self.stop_reason = "max_fun"
            raise _LeaveScipy
        self.evaluations += 1
        self.trial = _Point(weights, *self.objective.cost_and_gradient(weights))
        if not math.isfinite(self.trial.cost):
            raise _LeaveScipy

    def _accept(self, _: Array) -> None:
        """Take the point that scipy accepted, the last it tried, unless J was lower."""
        if self.trial.cost > self.point.cost:
            return  # still on the way down from a hop
        self.point, settings = self.trial, self.settings
        validation_loss = self.history.record(self.point.weights, self.point.cost)
        costs, window = self.history.costs, settings.n_iter_no_change
        if validation_loss is not None:
            self.patience.update(validation_loss)
        if self.patience.misses > window:
            self.stop_reason = "early_stopping"
        elif has_levelled_off(costs, window, settings.tol, self.floor):
            self.stop_reason = "converged"
        elif len(costs) >= settings.max_iter:
            self.stop_reason = "max_iter"
        if self.stop_reason is not None:
            raise _LeaveScipy
