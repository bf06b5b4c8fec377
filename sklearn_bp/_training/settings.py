"""What a solver is told, and what it hands back."""

from dataclasses import dataclass, field
from typing import Any

from .._network.arrays import Array


@dataclass(frozen=True)
class Settings:
    """The solvers' options, under the estimator's names."""

    solver: str
    max_iter: int
    max_fun: int
    tol: float
    n_iter_no_change: float
    batch_size: int | str
    shuffle: bool
    learning_rate: str
    learning_rate_init: float
    power_t: float
    momentum: float
    nesterovs_momentum: bool
    beta_1: float
    beta_2: float
    epsilon: float


@dataclass(frozen=True)
class Result:
    """The outcome of one run of a solver."""

    weights: Array
    cost: float
    stop_reason: str
    costs: list[float]
    validation_losses: list[float]
    validation_scores: list[float]
    # What a mini-batch solver needs to carry on, in plain types.
    state: dict[str, Any] = field(default_factory=dict)
