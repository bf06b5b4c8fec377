"""The heads for regression."""

import numpy as np
from scipy.special import xlogy

from ..arrays import Allocator, Array
from .base import Average, Head


class Linear(Head):
    """h = z, with ½ Σ (h − y)² and δ = h − y."""

    out_activation = "identity"

    def targets(self, stored: Array, n_outputs: int) -> Array:
        return np.ascontiguousarray(stored.T)

    def output(self, z: Array, out: Array) -> Array:
        return np.positive(z, out=out)

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        error = np.subtract(z, y, out=empty(z.shape, z.dtype))
        return 0.5 * np.einsum("ki,ki->i", error, error), error

    def curvature(self, h: Array) -> Array:
        return np.ones_like(h)

    def best_constant(self, mean: Array, m: float) -> Array:
        return mean

    def has_best_constant(self, mean: Array) -> bool:
        return self.out_activation == "identity" or super().has_best_constant(mean)

    def constant_cost(self, mean: Array, average: Average) -> float:
        constant = self.best_constant(mean, np.inf)[:, np.newaxis]
        return float(average(lambda y: self.predictive_loss(constant + 0 * y, y)))

    def predict(self, z: Array) -> Array:
        return self.output(z, np.empty_like(z))

    def score_terms(self, z: Array, y: Array) -> Array:
        return np.vstack([(self.predict(z) - y) ** 2, y, y**2])

    def score(self, means: Array) -> float:
        error, mean, square = means.reshape(3, -1)
        return r_squared(error, square - mean**2)


class Poisson(Linear):
    """h = exp(z), with half the deviance, Σ y·ln(y/h) − y + h, and δ = h − y."""

    out_activation = "exp"

    def output(self, z: Array, out: Array) -> Array:
        return np.asarray(np.exp(z, out=out))

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        error = self.output(z, empty(z.shape, z.dtype))
        error -= y
        return (xlogy(y, y) - y * z + error).sum(axis=0), error

    def curvature(self, h: Array) -> Array:
        return h

    def best_constant(self, mean: Array, m: float) -> Array:
        # Clear of 0, since a first partial_fit may bring only zeros.
        return np.asarray(np.log(np.where(mean > 0, mean, max(0.5 / (m + 1), 1e-12))))


def r_squared(error: Array, variance: Array) -> float:
    """Average R² over the outputs. A constant one scores 1 if it is met, and 0 if not."""
    share = np.divide(error, variance, out=np.sign(error), where=variance > 0)
    return float(1 - share.mean())
