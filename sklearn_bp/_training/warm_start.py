"""Going on from fitted weights, without staying stuck in a collapsed network."""

from functools import partial
from itertools import chain

import numpy as np

from .._network.arrays import Array
from .._network.network import FittedNetwork
from .._rows.base import Block, Sums
from .config import FitConfig, Result
from .train import Progress, fresh_starts, train
from .training_set import TrainingSet

# A fresh start replaces a warm one only if its J is below this share of the other's.
_CLEARLY_LOWER = 0.99
# A network whose z(L) has a smaller spread than this ignores its input.
_FLAT = 1e-3


def train_further(
    data: TrainingSet, config: FitConfig, theta: Array, alpha: float, progress: Progress
) -> Result:
    """Go on from `theta`, which was fitted at `alpha`, or afresh if that cannot help."""
    run = partial(train, data, config, progress=progress)
    fresh = partial(fresh_starts, data, config)
    # On tiny features even a fresh network is flat, and would be no cure.
    if _has_collapsed(data, theta) and not _has_collapsed(data, next(fresh(1))):
        return run()
    result = run(chain([theta], fresh(config.n_init - 1)))
    # A run that was cut short, as in a loop over epochs, is not stuck.
    ended = result.stop_reason not in {"max_iter", "max_fun"}
    has_hidden_layer = len(data.architecture.sizes) > 2
    if ended and config.alpha < alpha and config.n_init == 1 and has_hidden_layer:
        # The stronger penalty may have merged units, and no gradient parts them.
        rival = run()
        if rival.cost < _CLEARLY_LOWER * result.cost:
            return rival
    return result


def has_identical_units(thetas: list[Array]) -> bool:
    """Tell whether all the units of some hidden layer have the same weights."""
    return any(len(Theta) > 1 and (Theta == Theta[0]).all() for Theta in thetas[:-1])


def _has_collapsed(data: TrainingSet, theta: Array) -> bool:
    """Tell whether the hidden units are dead, or all alike in some layer.

    The gradient can neither revive such units nor tell them apart.
    """
    network = data.architecture.network(theta.astype(np.float64))
    if len(network.layers) == 1 or not data.summary.spread.any():
        return False
    if has_identical_units(network.thetas):
        return True
    sums = data.rows.sum(partial(_score_moments, network))
    mean, square = (total / data.summary.m for total in sums)
    return bool((square - mean**2 < _FLAT**2).all())


def _score_moments(network: FittedNetwork, block: Block) -> Sums:
    _, z = network.forward(block.X, block.empty)
    return block.total(z), block.total(z**2)
