"""How L-BFGS is steered on a smooth J, and on one with relu's kinks."""

from typing import NamedTuple

from ..._network.network import Architecture


class Tuning(NamedTuple):
    """These change how soon a minimum is reached, never what J is."""

    # Iterations between restarts; the last repeats. The curvature changes fastest early.
    schedule: tuple[int, ...]
    # Curvature added in every direction, as a share of λ/m. Without it the unpenalised
    # biases take huge steps while the penalty shrinks the weights, and units are lost.
    decay_damping: float
    # How far a Newton step may shift z, even along G's stiffest direction. Small weights
    # above a layer promise it almost no curvature, and the step would saturate its units.
    reach: float
    # Whether each row counts in the factors as much as the loss curves there.
    curvature_weighted: bool
    # Right on a kink, the gradient tells of one side only and the line search fails. The
    # run then hops across, by a step that the gradient expects to gain this share of J.
    hop: float


_SMOOTH = Tuning(
    schedule=(5, 8, 13, 20, 30, 50),
    decay_damping=0.4,
    reach=0.3,
    curvature_weighted=False,
    hop=0,
)
# Only L-BFGS's memory knows the kinks, so restarts cost more. Steps are more wary,
# since a unit that no row switches on gets no gradient to bring it back.
_KINKED = Tuning(
    schedule=(7, 14, 100), decay_damping=2.0, reach=0.1, curvature_weighted=True, hop=0.01
)


def tuning_for(architecture: Architecture) -> Tuning:
    """Choose by the activation of the hidden layers, if there are any."""
    sizes, g, _ = architecture
    return _KINKED if g.has_kinks and len(sizes) > 2 else _SMOOTH
