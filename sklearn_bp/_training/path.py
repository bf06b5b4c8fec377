"""Training along a path of λ within one fold."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array, Matrix
from .._network.network import FittedNetwork
from .._rows.predict import predict
from .config import FitConfig, Result
from .solvers import LBFGS
from .train import train
from .training_set import TrainingSet


class FoldFit(NamedTuple):
    """One λ in one fold."""

    alpha: float
    result: Result
    network: FittedNetwork
    out_of_fold: Array  # z(L), with a row for each held-out sample
    seconds: float


def alpha_path(
    data: TrainingSet, held_out: Matrix, config: FitConfig, alphas: Sequence[float]
) -> Iterator[FoldFit]:
    """Fit each λ from the weights of the one before, from weak to strong.

    The other way round fails: a strong penalty drives the weights to zero, where the
    gradient vanishes, and no weaker one brings them back.
    """
    # The bias of an output whose targets are all zero sinks without end. Carried along
    # the path, it would count against the later λ.
    can_carry = data.summary.target_mean.all()
    minima: list[Array] = []
    for alpha in alphas:
        started = time.perf_counter()
        if minima and can_carry:
            near = replace(config, alpha=alpha, solver=LBFGS(near_minimum=True))
            result = train(data, near, [_extrapolate(data, alpha, minima)])
        else:
            result = train(data, replace(config, alpha=alpha))
        minima = [*minima[-1:], result.theta]
        network = data.architecture.network(result.theta)
        z = predict(network, np.asarray, held_out)
        yield FoldFit(alpha, result, network, z, time.perf_counter() - started)


def _extrapolate(data: TrainingSet, alpha: float, minima: list[Array]) -> Array:
    """Guess the next minimum, which tends to go on moving as it last did."""
    if len(minima) == 1:
        return minima[0]
    last, move = minima[1], minima[1] - minima[0]
    cost = data.objective(alpha, data.first_precision).cost
    return min([last, last + move / 2, last + move], key=cost)
