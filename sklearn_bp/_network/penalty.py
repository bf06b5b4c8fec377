"""The L2 penalty, which spares the biases."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .parameters import Sizes, bias_positions


class Penalty(NamedTuple):
    """(λ/2m)·Σ‖Θ without column 0‖²."""

    curvature: float  # λ/m, the second derivative in each weight
    sizes: Sizes

    def value_and_gradient(self, theta: Array) -> tuple[float, Array]:
        """Return the penalty, and (λ/m)·(Θ with column 0 set to zero)."""
        W = theta.copy()
        W[bias_positions(self.sizes)] = 0
        # Tested first because 0·∞ is NaN, and huge weights are no fault at λ = 0.
        value = self.curvature / 2 * float(W @ W) if self.curvature else 0.0
        W *= self.curvature
        return value, W

    def value(self, theta: Array) -> float:
        """Return the penalty, summed in float64."""
        return self.value_and_gradient(theta.astype(np.float64, copy=False))[0]
