"""Coordinates in which J is well conditioned.

Within one layer, J's curvature is roughly A ⊗ G + λ/m. In the eigenbases of A and
G that is diagonal, so one scale per entry makes it 1. The change of variables is
linear: J and its minima stay the same.
"""

from typing import NamedTuple

import numpy as np

from ..._network.arrays import Array
from ..._network.parameters import roll, unroll
from ..objective import Objective
from .bases import Basis, damping, eigh
from .kfac import estimate_factors
from .tuning import Tuning


class _Layer(NamedTuple):
    inputs: Basis
    rotation: Array | None  # G's eigenvectors; None where G is diagonal
    scale: Array
    place: slice  # among the coordinates


class Preconditioner:
    """The change of variables that suits J near `theta`, where it has `gradient`."""

    def __init__(
        self,
        objective: Objective,
        tuning: Tuning,
        basis: Basis,
        theta: Array,
        gradient: Array,
    ) -> None:
        dtype = objective.dtype
        factors = estimate_factors(objective, basis, theta)
        self._sizes = objective.rows.architecture.sizes
        self._layers: list[_Layer] = []
        gradients, start = roll(gradient, self._sizes), 0
        for (inputs, G), layer_gradient in zip(factors, gradients, strict=True):
            curvatures, rotation = G, None
            if G.ndim == 2:
                curvatures, rotation = eigh(G.astype(dtype, copy=False))
            needed = np.sqrt(np.mean(layer_gradient[:, 0] ** 2)) / tuning.reach
            curvatures = curvatures.clip(min=0) + max(needed - curvatures.max(), 0)
            curvature = np.outer(curvatures, inputs.variances)
            decay = objective.penalty.curvature
            added = damping(inputs, decay * tuning.decay_damping)
            curvature += decay * inputs.lengths + added + 100 * np.finfo(dtype).eps
            scale = (1 / np.sqrt(curvature)).astype(dtype)
            place, start = slice(start, start + scale.size), start + scale.size
            self._layers.append(_Layer(inputs, rotation, scale, place))
        self._scale = unroll([layer.scale for layer in self._layers])

    def expand(self, coordinates: Array) -> Array:
        """Return the change of weights that `coordinates` stand for."""
        scaled = coordinates.astype(self._scale.dtype, copy=False) * self._scale
        changes = []
        for inputs, rotation, scale, place in self._layers:
            part = scaled[place].reshape(scale.shape)
            changes.append(inputs.expand(part if rotation is None else rotation.dot(part)))
        return unroll(changes)

    def contract(self, gradient: Array) -> Array:
        """Return the gradient with respect to the coordinates."""
        matrices = roll(gradient.astype(self._scale.dtype, copy=False), self._sizes)
        parts = []
        for (inputs, rotation, _, _), matrix in zip(self._layers, matrices, strict=True):
            part = inputs.contract(matrix)
            parts.append(part if rotation is None else rotation.T.dot(part))
        return np.asarray(unroll(parts) * self._scale, np.float64)

    def inverse_along(self, activations: list[Array]) -> list[tuple[Array | None, Array]]:
        """Return each layer's G axes, and [1; a]ᵀ·H⁻¹·[1; a] by axis and sample."""
        result = []
        for (inputs, rotation, scale, _), a in zip(self._layers, activations, strict=True):
            turned = inputs.contract(np.column_stack([np.ones_like(a[0]), a.T]))
            result.append((rotation, np.square(scale) @ np.square(turned).T))
        return result
