"""How L-BFGS is steered on a smooth J, and on one with relu's kinks."""

from typing import NamedTuple

from ..._network.network import Architecture
from ..._network.parameters import count_weights


class Tuning(NamedTuple):
    """These change how soon a minimum is reached, never what J is."""

    # Iterations between restarts; the last repeats. The curvature changes fastest early.
    schedule: tuple[int, ...]
    # Curvature added in every direction, as a share of λ/m. Without it the unpenalised
    # biases take huge steps while the penalty shrinks the weights, and units are lost.
    decay_damping: float
    # How far a Newton step may shift z, even along G's stiffest direction. If the later
    # weights are small, a layer's estimated curvature is near zero, and the step would
    # saturate its units.
    reach: float
    # The first step's share of the Newton step. Each layer's estimate ignores that the
    # others move too, so the whole step overshoots.
    first_step: float
    # At a kink the gradient holds on one side only, and the line search fails. The run then
    # hops across, by steps whose predicted decreases are these shares of J.
    hops: tuple[float, ...]
    # Multiplies `tol`, where J may all but stall and then fall again.
    caution: float = 1
    # L-BFGS's history size (scipy's `maxcor`), with few weights and with many.
    memory: tuple[int, int] = (7, 4)
    exact: bool = False  # precondition with the Hessian itself, not with K-FAC


_HOPS = 1e-2, 1e-4, 1e-6
_SMOOTH = Tuning((5, 8, 14, 24, 40), decay_damping=0.6, reach=0.3, first_step=0.3, hops=())
# Only L-BFGS's history captures the kinks, so restarts lose more. Steps are smaller, since
# a dead relu unit gets no gradient to bring it back.
_KINKED = Tuning((7, 14, 100), decay_damping=2.0, reach=0.1, first_step=0.15, hops=_HOPS)
# For outliers and no hidden layer. Different rows dominate each class's Hessian, which
# K-FAC cannot represent. So L-BFGS gets a long history, or the exact Hessian if that is
# small.
_CONVEX = Tuning(
    (5, 10, 60), 0.6, 0.3, first_step=1, hops=_HOPS, caution=0.01, memory=(28, 16)
)
_EXACT = _CONVEX._replace(schedule=(5, 10, 20), exact=True)
_MAX_EXACT_WEIGHTS, _MAX_EXACT_OUTPUTS = 300, 16
# For J's curvature as it is.
UNDAMPED = _SMOOTH._replace(decay_damping=0.05)


def tuning_for(architecture: Architecture, outliers: bool, brief: bool) -> Tuning:
    """Choose by the activation of the hidden layers, if there are any."""
    sizes, g, _ = architecture
    tuning = _KINKED if g.has_kinks and len(sizes) > 2 else _SMOOTH
    if brief:  # too short a fit to repay a second restart or a long history
        return tuning._replace(schedule=(7, 100), memory=(3, 3))
    if not outliers:
        return tuning
    if len(sizes) > 2:
        # An outlier's curvature changes within a few steps, so restart often.
        return tuning._replace(schedule=(5, 8, 13), hops=_HOPS, caution=0.1)
    is_small = count_weights(sizes) <= _MAX_EXACT_WEIGHTS and sizes[1] <= _MAX_EXACT_OUTPUTS
    return _EXACT if is_small else _CONVEX
