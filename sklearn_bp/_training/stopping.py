"""Keeping the curves of a run, and telling when progress has ended."""

import math

from .._network.arrays import Array
from .._rows.base import Summable
from .config import Report, Result
from .objective import Objective


class Patience:
    """Counts the values in a row that fail to beat the best by `tol`."""

    def __init__(self, tol: float, best: float = math.inf, misses: int = 0) -> None:
        self.tol, self.best, self.misses = tol, best, misses

    def update(self, value: float) -> None:
        self.misses = 0 if value < self.best - self.tol else self.misses + 1
        self.best = min(self.best, value)


class History:
    """The curves of one run and, with validation rows, its best weights."""

    def __init__(
        self, objective: Objective, validation: Summable | None, report: Report
    ) -> None:
        self._objective, self._validation, self._report = objective, validation, report
        self.costs: list[float] = []
        self._losses: list[float] = []
        self._scores: list[float] = []
        self._best: tuple[float, Array, float] | None = None

    def record(self, theta: Array, cost: float) -> float | None:
        """Note an iteration, and return its validation loss if there is one."""
        self.costs.append(cost)
        loss = None
        if self._validation is not None:
            loss, score = self._objective.loss_and_score(theta, self._validation)
            if not math.isfinite(loss):
                raise FloatingPointError("the validation loss overflowed")
            self._losses.append(loss)
            self._scores.append(score)
            if self._best is None or loss < self._best[0]:
                self._best = loss, theta.copy(), cost
        self._report(cost, loss)
        return loss

    def result(self, theta: Array, stop_reason: str) -> Result:
        """Close the run, going back to the best weights on the validation rows."""
        cost = self.costs[-1]
        if self._best is not None:
            _, theta, cost = self._best
        return Result(theta, cost, stop_reason, self.costs, self._losses, self._scores)


def has_levelled_off(costs: list[float], window: float, tol: float, floor: float) -> bool:
    """Tell whether J fell by less than `tol` of itself per iteration of late.

    The gradient's size would not do: it depends on the features' units. J counts
    as at least `floor`, since on separable data at λ = 0 it falls for ever.
    """
    if len(costs) <= window:
        return False
    fall = costs[-int(window) - 1] - costs[-1]
    return fall < tol * window * max(costs[-1], floor)


def ignore(cost: float, validation_loss: float | None) -> None:
    """Report to nobody."""
