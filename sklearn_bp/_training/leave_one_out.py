"""The loss on new rows, estimated without refitting: approximate leave-one-out.

Leaving a row out moves its z(L) by about δ·v / (1 − w·v). Here w is the loss's curvature,
and v = jᵀH⁻¹j the leverage, with j the gradient of that z(L) in the weights and H the
Hessian of m·J in Kronecker factors.
"""

import math
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array, dense
from .._network.backprop import backward_pass
from .._network.network import FittedNetwork
from .._rows.local import LocalRows
from .config import Result
from .precondition.coordinates import Preconditioner
from .precondition.tuning import UNDAMPED
from .training_set import TrainingSet

# The estimate may take this share of the fit's passes, but it sees at least so many rows.
_SHARE_OF_FIT, _MIN_ROWS, _MAX_ROWS = 0.04, 400, 4000
_FEWEST_ROWS = 30  # fewer are a truth table more often than a sample
_MAX_OUTPUTS = 100  # each takes a backward pass
_MAX_VALUES = 2**21  # in those rows, when dense
# The approximation breaks down as w·v nears 1.
_MIN_DIVISOR = 0.3
_MAX_LOSS = 4  # of one row, unless its class is so rare that guessing costs more
# K-FAC gives leverages that are too low by about this factor.
_UNDERRATED = 1.15


class Losses(NamedTuple):
    """Predictive losses, or NaN where there is no estimate."""

    left_out: float = math.nan
    fitted: float = math.nan
    constant: float = math.nan


def leave_one_out(data: TrainingSet, alpha: float, result: Result) -> Losses:
    """Estimate the loss on new rows, beside that on these rows and that of a constant."""
    theta = result.theta
    if data.span:
        span, data = data.span
        theta = span.project(theta)
    (n_rows, n_features), n_outputs = data.rows.shape, data.architecture.sizes[-1]
    cut_short = result.stop_reason.startswith("max") and len(result.costs) < 10
    in_reach = n_rows >= _FEWEST_ROWS and _MIN_ROWS * n_features <= _MAX_VALUES
    if data.validation or cut_short or not in_reach or n_outputs > _MAX_OUTPUTS:
        return Losses()
    affordable = _SHARE_OF_FIT * len(result.costs) * n_rows / (1 + n_outputs / 2)
    count = min(max(affordable, _MIN_ROWS), _MAX_ROWS, _MAX_VALUES / n_features)
    sample = data.rows.sample(min(count / n_rows, 1)).collect()
    s = np.ones(sample.shape[0]) if sample.sample_weight is None else sample.sample_weight
    if not s.any() or not data.baseline:
        return Losses()

    objective = data.objective(alpha, data.first_precision)
    network, head, m = objective.network(theta), data.architecture.head, data.summary.m
    basis = data.basis_at(objective, theta)
    curvature = Preconditioner(objective, UNDAMPED, basis, theta, np.zeros_like(theta))
    z, v = _leverages(network, curvature, sample)
    y, v = head.targets(sample.targets, n_outputs), _UNDERRATED * v * s / m
    if data.outliers:  # K-FAC's averages do not describe the curvature at outliers
        v[:, data.outliers.in_tails(sample.X)] = 0
    _, delta = head.loss_and_delta(z, y, np.empty)
    w = head.curvature(head.output(z, np.empty_like(z)))
    left_out = z + delta * v / np.maximum(1 - w * v, _MIN_DIVISOR)

    constant = head.best_constant(data.summary.target_mean, 1e12)[:, np.newaxis]

    def constant_loss(y: Array) -> Array:
        return head.predictive_loss(np.repeat(constant, y.shape[1], axis=1), y)

    # As a ratio to the constant's loss, so that sampling noise in rare classes cancels.
    plain = constant_loss(y)
    most = np.maximum(_MAX_LOSS, plain + 1)
    sums = [np.minimum(head.predictive_loss(at, y), most) @ s for at in (left_out, z)]
    baseline = float(data.average(constant_loss))
    new, fitted = (float(total / (plain @ s)) * baseline for total in sums)
    return Losses(new, fitted, baseline)


def _leverages(
    network: FittedNetwork, curvature: Preconditioner, rows: LocalRows
) -> tuple[Array, Array]:
    """Return z(L), and jᵀ·(H/m)⁻¹·j for each of its entries."""
    activations, z = network.forward(dense(rows.X))
    factors = curvature.inverse_along(activations)
    v = np.zeros(z.shape)
    for output, unit in enumerate(np.eye(len(z), dtype=z.dtype)):
        seed = np.repeat(unit[:, np.newaxis], z.shape[1], axis=1)
        deltas = backward_pass(network.layers, activations, seed, network.activation)
        for delta, (rotation, inverse) in zip(deltas, factors, strict=True):
            turned = delta if rotation is None else rotation.T @ delta
            v[output] += np.einsum("ij,ij,ij->j", turned, turned, inverse)
    return z, v
