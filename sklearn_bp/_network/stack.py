"""Networks of one shape that predict as one. fused/stack.h repeats this, compiled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from . import fused
from .activations import ACTIVATIONS
from .arrays import Array, Matrix
from .backprop import forward_pass
from .heads import Head, Poisson


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack:
    """Networks with hidden layers. Their arrays are float32, or float64 in old models."""

    activation: str
    weights: Array  # each network's share of the average; float64, so that they add up
    first: Array  # the first layer's W, as slots × (networks · units)
    biases: list[Array]  # of every layer, as networks × units
    deeper: list[Array]  # the later layers' W, as networks × units × inputs
    # With a log link under a linear head, they predict log_unit · (exp(z) − 1).
    log_unit: Array | None = None  # (n_outputs,)

    @classmethod
    def of(
        cls,
        activation: str,
        weights: Sequence[float],
        networks: Sequence[list[Array]],
        log_unit: Array | None = None,
    ) -> Self:
        """Stack networks that are given as Θ matrices."""
        first, *later = (
            np.array(Thetas, np.float32) for Thetas in zip(*networks, strict=True)
        )
        return cls(
            activation=activation,
            weights=np.array(weights, float),
            first=np.ascontiguousarray(np.vstack(list(first))[:, 1:].T),
            biases=[Theta[..., 0].copy() for Theta in (first, *later)],
            deeper=[Theta[..., 1:].copy() for Theta in later],
            log_unit=log_unit,
        )

    def predict(self, slots: Matrix, head: Head) -> Array:
        """Return the weighted sum of the networks' `expected`, for a CSR matrix's rows."""
        if slots.shape[1] != len(self.first):
            raise ValueError(f"Expected {len(self.first)} slots, but got {slots.shape[1]}.")
        if self.log_unit is not None:
            relative = self._relative.predict(slots, Poisson())
            return np.asarray(self.log_unit * (relative - self.weights.sum()))
        if networks := self._compiled(head, slice(None)):
            return fused.predict_slots(networks, self.weights, self.first, slots)
        sums = (slots @ self.first).T.reshape(*self.biases[0].shape, slots.shape[0])
        expected = self._expected(sums, head, slice(None))
        return np.ascontiguousarray((self.weights @ expected).T)

    def predict_pairs(self, left: Array, right: Array, head: Head, network: int) -> Array:
        """Return one network's `expected` at z(2) = left[step, i] + right[step, j] + b.

        The result is float32, as steps × i × j × predictions.
        """
        if self.log_unit is not None:
            relative = self._relative.predict_pairs(left, right, Poisson(), network)
            return np.asarray(self.log_unit.astype(np.float32) * (relative - 1))
        one, shape = slice(network, network + 1), (*left.shape[:2], right.shape[1])
        if networks := self._compiled(head, one):
            return fused.predict_pairs(networks, left, right)
        k = len(head.expected(self.biases[-1].T))
        out = np.empty((*shape, k), np.float32)
        for step, (lefts, rights) in enumerate(zip(left, right, strict=True)):
            sums = (lefts[:, np.newaxis] + rights).reshape(1, -1, left.shape[2])
            expected = self._expected(sums.swapaxes(1, 2), head, one)
            out[step] = expected[:, 0].T.reshape(out.shape[1:])
        return out

    @property
    def _relative(self) -> Self:
        """The same networks, which predict exp(z) itself."""
        return replace(self, log_unit=None)

    def _compiled(self, head: Head, which: slice) -> "fused.Networks | None":
        biases, deeper = ([x[which] for x in part] for part in (self.biases, self.deeper))
        return fused.networks(self.activation, head, biases, deeper)

    def _expected(self, sums: Array, head: Head, which: slice) -> Array:
        """Go from networks × units × samples to predictions × networks × samples."""
        # In float64, since BLAS rounds a sample differently in another batch.
        z = np.add(sums, self.biases[0][which, :, np.newaxis], dtype=float, order="C")
        layers = [
            (b[which], W[which].astype(float, copy=False))
            for b, W in zip(self.biases[1:], self.deeper, strict=True)
        ]
        g = ACTIVATIONS[self.activation]
        with np.errstate(over="ignore"):  # of a sigmoid's exp
            g.value(z, z)
            _, z = forward_pass(layers, z, g)
        expected = head.expected(z.swapaxes(0, 1).reshape(z.shape[1], -1))
        return expected.reshape(len(expected), len(z), z.shape[2])
