"""What a fit is told, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from .._network.arrays import Array
from .objective import Term
from .training_set import TrainingSet

# Told J and the validation loss, if there is one, after each iteration.
Report = Callable[[float, float | None], None]


@dataclass(frozen=True)
class FitConfig:
    """All the settings of one fit, already checked, under the estimators' names."""

    solver: "Solver"
    alpha: float
    seed: int = 0  # all of a fit's randomness follows from it
    max_iter: int = 1000
    tol: float = 1e-4
    n_iter_no_change: float = 10
    n_init: int = 1
    is_out_of_time: Callable[[], bool] | None = None  # L-BFGS asks after each iteration
    extra: Term | None = None  # a further term of J, for L-BFGS
    rows_seen: int = 0  # by the mini-batch solvers, before this fit


@dataclass(frozen=True)
class Result:
    """The outcome of one run of a solver."""

    theta: Array
    cost: float
    stop_reason: str
    costs: list[float]
    validation_losses: list[float]
    validation_scores: list[float]
    # What a mini-batch solver needs to carry on, in plain types.
    state: dict[str, Any] = field(default_factory=dict)


class Solver(Protocol):
    """A frozen value that holds its own options."""

    name: ClassVar[str]

    def start(
        self, data: TrainingSet, config: FitConfig, rng: np.random.Generator
    ) -> Array:
        """Draw starting weights."""

    def run(
        self, data: TrainingSet, config: FitConfig, start: Array, report: Report
    ) -> Result:
        """Minimise J from `start`, which is not modified."""
