"""Going on from fitted weights, without staying stuck in a collapsed network."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from .._network.arrays import Array
from .._network.parameters import unroll
from .._training.settings import Result
from .._training.trainer import Trainer
from .fitting import best_run, random_starts

# A fresh start replaces a warm one only if its J is below this share of the other's.
_CLEARLY_LOWER = 0.99


def warm_run(model: Any, trainer: Trainer, seed: int) -> Result:
    """Train a fitted BPClassifier further, or afresh if that cannot help."""

    def best_of(starts: Iterable[Array]) -> Result:
        return best_run(trainer, model.alpha, starts, seed, model.verbose, model.t_)

    weights, fresh = unroll(model.thetas_), random_starts(trainer, 1, seed)
    # On tiny features even a fresh network is flat, and would be no cure.
    if trainer.has_collapsed(weights) and not trainer.has_collapsed(next(fresh)):
        return best_of(random_starts(trainer, model.n_init, seed))
    result = best_of(chain([weights], random_starts(trainer, model.n_init - 1, seed)))
    # A run that was cut short, as in a loop over epochs, is not stuck.
    ended = result.stop_reason not in {"max_iter", "max_fun"}
    if ended and model.alpha < model._alpha and model.n_init == 1 and model.n_layers_ > 2:
        # The stronger penalty may have merged units, and no gradient parts them.
        rival = best_of(random_starts(trainer, 1, seed))
        if rival.cost < _CLEARLY_LOWER * result.cost:
            return rival
    return result
