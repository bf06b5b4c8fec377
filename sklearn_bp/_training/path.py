"""Training at one λ after another within one fold."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .._network.arrays import Array
from .._network.network import FittedNetwork
from .config import FitConfig, Result
from .solvers import LBFGS
from .train import train
from .training_set import TrainingSet


class FoldFit(NamedTuple):
    """One λ in one fold."""

    alpha: float
    result: Result
    network: FittedNetwork
    seconds: float


def fit_fold(data: TrainingSet, config: FitConfig, near: Array | None = None) -> FoldFit:
    """Train afresh, or from weights that are `near` the minimum."""
    started = time.perf_counter()
    if near is None:
        result = train(data, config)
    else:
        result = train(data, replace(config, solver=LBFGS(near_minimum=True)), [near])
    network = data.architecture.network(result.theta)
    return FoldFit(config.alpha, result, network, time.perf_counter() - started)


def alpha_path(data: TrainingSet, configs: Iterable[FitConfig]) -> Iterator[FoldFit]:
    """Fit each λ from the weights of the one before, from weak to strong.

    The other way round fails: a strong penalty drives the weights to zero, where the
    gradient vanishes, and no weaker one brings them back.
    """
    # A bias that sinks without end would count against the later λ.
    can_carry, near = (
        data.architecture.head.has_best_constant(data.summary.target_mean),
        None,
    )
    for config in configs:
        yield (fit := fit_fold(data, config, near))
        near = fit.result.theta if can_carry else None
