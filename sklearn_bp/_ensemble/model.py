"""The fitted ensemble: an encoder, stacks of networks on its slots, and an output."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._formats.ensemble import ENSEMBLE_3
from .._formats.forms import check_form, require
from .._inputs.columns import Frame
from .._network.activations import ACTIVATIONS
from .._network.arrays import Allocator, Array
from .._network.backprop import forward_pass
from .._network.heads import Head
from .._rows.threads import run_blocks
from .output import Output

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

    def predict(self, sums: Array, head: Head) -> Array:
        """Return the weighted sum of the predictions, from slots·`first`."""
        z = (sums + self.biases[0].ravel()).T.reshape(*self.biases[0].shape, -1)
        g = ACTIVATIONS[self.activation]
        g.value(z, z)
        layers = list(zip(self.biases[1:], self.deeper, strict=True))
        _, z = forward_pass(layers, z, g)
        predictions = head.expected(z.swapaxes(0, 1).reshape(z.shape[1], -1))
        return np.asarray(self.weights @ predictions.reshape(-1, len(z), len(sums)))


class Ensemble(NamedTuple):
    """All that predicting needs."""

    encoder: Encoder
    stacks: list[Stack]
    output: Output

    def predict(self, frame: Frame) -> Array:
        """Return the predictions in the user's units, with a row per sample."""
        return self.output(self.average(self.encoder.encode(frame)))

    def average(self, rows: Encoded) -> Array:
        """Return the members' average, with a row per sample."""

        def of_rows(some: Encoded) -> Any:
            slots, head = self.encoder.slots(some), self.output.head
            return sum(s.predict(slots @ s.first, head).T for s in self.stacks)

        def job(index: int, _: Allocator) -> None:
            parts[index] = of_rows(rows.take(slice(index * length, (index + 1) * length)))

        if (n_rows := len(rows.positions)) <= _FEW_ROWS:
            return np.asarray(of_rows(rows))
        n_units = sum(stack.first.shape[1] for stack in self.stacks)
        length = max(_ACTIVATIONS_PER_BLOCK // n_units, 64)
        parts: list[Any] = [None] * -(-n_rows // length)
        run_blocks(job, len(parts))
        return np.concatenate(parts)

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        stacks = [stack._asdict() for stack in self.stacks]
        return self.encoder.to_plain() | {"stacks": stacks} | self.output.to_plain()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`, unless the ensemble was damaged meanwhile."""
        check_form(plain, ENSEMBLE_3, "_ensemble", {})
        stacks = [Stack(**stack) for stack in plain["stacks"]]
        ensemble = cls(Encoder.from_plain(plain), stacks, Output.from_plain(plain))
        require(ensemble._is_valid(), "_ensemble", "has parts that do not fit together")
        return ensemble

    def _is_valid(self) -> bool:
        if not self.stacks or not self.encoder.is_valid():
            return False
        for _, _, first, biases, deeper in self.stacks:
            shapes = [(*b.shape, a.shape[1]) for a, b in pairwise(biases)]
            n_values = len(self.output.head.expected(biases[-1].T))
            if (
                first.shape != (len(self.encoder.owners), biases[0].size)
                or [W.shape for W in deeper] != shapes
                or n_values != self.output.scale.shape[1]
            ):
                return False
        return True
