"""The fitted ensemble: an encoder, and stacks of networks on its slots."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._network.activations import ACTIVATIONS
from .._network.arrays import Allocator, Array, Matrix
from .._network.backprop import forward_pass
from .._rows.threads import run_blocks
from .encoder import Variable
from .metrics import Metric
from .table import encode

_FEW_ROWS = 8  # for which threads and the BLAS limit cost more than the work
_ACTIVATIONS_PER_BLOCK = 2**19


class Stack(NamedTuple):
    """Networks of one shape, whose arrays are stacked so that they run as one."""

    activation: str
    weights: Array  # each network's share of the average
    first: Array  # the first layer's W, as slots × (networks · units)
    biases: list[Array]  # of every layer, as networks × units
    deeper: list[Array]  # the later layers' W, as networks × units × inputs

    @classmethod
    def of(
        cls, activation: str, weights: Sequence[float], networks: Sequence[list[Array]]
    ) -> Self:
        """Stack networks that are given as Θ matrices."""
        first, *later = (np.array(layer, float) for layer in zip(*networks, strict=True))
        return cls(
            activation,
            np.array(weights),
            np.ascontiguousarray(np.vstack(list(first))[:, 1:].T),
            [Theta[..., 0].copy() for Theta in (first, *later)],
            [Theta[..., 1:].copy() for Theta in later],
        )

    def predict(self, sums: Array, metric: Metric) -> Array:
        """Return the weighted sum of the predictions, from slots·`first`."""
        z = (sums + self.biases[0].ravel()).T.reshape(*self.biases[0].shape, -1)
        g = ACTIVATIONS[self.activation]
        g.value(z, z)
        layers = list(zip(self.biases[1:], self.deeper, strict=True))
        _, z = forward_pass(layers, z, g)
        predictions = metric.prediction(z.swapaxes(0, 1).reshape(z.shape[1], -1))
        return np.asarray(self.weights @ predictions.reshape(-1, len(z), len(sums)))


class Ensemble(NamedTuple):
    """All that predicting needs."""

    variables: list[Variable]
    target_means: list[Array]  # a table for each variable of many levels
    stacks: list[Stack]

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        return {
            "variables": [variable._asdict() for variable in self.variables],
            "target_means": self.target_means,
            "stacks": [stack._asdict() for stack in self.stacks],
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        variables = [Variable(**variable) for variable in plain["variables"]]
        return cls(variables, plain["target_means"], [Stack(**s) for s in plain["stacks"]])

    def slots(self, positions: Array) -> Matrix:
        """Encode rows."""
        return encode(self.variables, positions, self.target_means)

    def predict(self, positions: Array, metric: Metric) -> Array:
        """Return the average prediction, with a row per sample."""

        def of_rows(rows: Array) -> Any:
            slots = self.slots(rows)
            return sum(s.predict(slots @ s.first, metric).T for s in self.stacks)

        def job(index: int, _: Allocator) -> None:
            parts[index] = of_rows(positions[index * length : (index + 1) * length])

        if len(positions) <= _FEW_ROWS:
            return np.asarray(of_rows(positions))
        length = max(
            _ACTIVATIONS_PER_BLOCK // sum(s.first.shape[1] for s in self.stacks), 64
        )
        parts: list[Any] = [None] * -(-len(positions) // length)
        run_blocks(job, len(parts))
        return np.concatenate(parts)
