"""The families of networks that suit a table. A family is one shape, under several λ."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._network.heads import ClassHead
from .folds import CrossValidation
from .members import MemberConfig

_PLAIN = MemberConfig(ramps=False, layers=(32,), alpha=10)
_DEEP = MemberConfig(ramps=True, layers=(32, 16, 16), alpha=10)
# tanh levels off, which guards against rows that are extreme in many columns at once.
_TANH = MemberConfig(ramps=True, layers=(32, 32), alpha=10, activation="tanh")
# Without ramps, and given many iterations, this fits smooth interactions best.
_SMOOTH = MemberConfig(ramps=False, layers=(48, 32, 16), alpha=10, activation="tanh")
# Under a log link this is a generalised linear model, which very noisy amounts need.
_LINEAR = MemberConfig(ramps=False, layers=(4,), alpha=10, activation="identity")
MAX_FAMILIES = 4

# Past so many rows or outputs there is more to learn: wider layers, for more iterations.
_MANY_ROWS, _MANY_OUTPUTS = 10_000, 10
_WIDE_UNITS, _LONG_ITERATIONS = 48, 75
# On smaller tables J's slow fall is mostly overfitting, so members stop at this tolerance.
_ROUGH_TOL = 0.025


class Families(NamedTuple):
    """The first config of each family."""

    main: list[MemberConfig]
    further: list[MemberConfig]  # for a table with little noise


def families_for(validation: CrossValidation, mean_duplicates: float) -> Families:
    """Return those that suit the table."""
    targets, large = validation.table.targets, is_large(validation)
    if isinstance(targets.head, ClassHead):
        # A third layer finds more interactions of classes, but overfits noisy ones.
        main = [replace(_DEEP, layers=(32, 32), alpha=30), _PLAIN]
        further = [replace(_SMOOTH, alpha=4), replace(_DEEP, alpha=20)]
    elif targets.head.has_log_link:
        main, further = [_TANH, _PLAIN, _LINEAR], [_SMOOTH]
    else:
        main, further = [replace(_TANH, alpha=4), _DEEP], [replace(_SMOOTH, alpha=2)]
    if validation.table.constraints:
        # With no negative weights, one hidden layer is too few, and a third gains nothing.
        main, further = [_TANH, replace(_TANH, activation="relu")], []
    if True not in validation.table.features:  # there was no time to make the ramps
        main = [_PLAIN]
    elif targets.suits_log_link:
        further.append(replace(_TANH, log_link=True))

    def scaled(config: MemberConfig) -> MemberConfig:
        # Duplicates dilute the penalty but add no information, so λ grows with them.
        alpha = config.alpha * mean_duplicates
        if targets.head.has_log_link or config.log_link:
            # There y has a mean of 1, not a variance of 1, and λ must match its noise.
            alpha *= float(np.mean(targets.dispersion)) or 1
        return replace(config, alpha=alpha)

    return Families(
        main=[scaled(widened(c) if large else _rough(c)) for c in main],
        further=[scaled(_rough(c)) for c in further],
    )


def _rough(config: MemberConfig) -> MemberConfig:
    return replace(config, tol=_ROUGH_TOL)


def is_large(validation: CrossValidation) -> bool:
    """Tell whether there are many rows or many outputs."""
    n_rows, n_outputs = len(validation.folds[0].train), validation.tested.n_outputs
    return n_rows > _MANY_ROWS or n_outputs > _MANY_OUTPUTS


def widened(config: MemberConfig) -> MemberConfig:
    """Return the config for a large table.

    Long training needs a strong λ, under which a third hidden layer loses its units.
    """
    config = replace(config, layers=(_WIDE_UNITS,) * min(len(config.layers), 2))
    return replace(config, max_iter=_LONG_ITERATIONS) if config.ramps else config
