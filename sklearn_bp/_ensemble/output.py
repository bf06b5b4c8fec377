"""From the members' average to the user's units."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._network.arrays import Array
from .._network.heads import HEADS, ClassHead, Head
from .targets import Targets

# The shares of y that may lie beyond a limit.
_TAILS = np.array([0, 0.001, 0.0025, 0.005, 0.01])


class Output(NamedTuple):
    """Scales each predicted value, and keeps it within limits."""

    head: Head
    scale: Array  # offsets, units, lowest and highest predictions

    @classmethod
    def learn(cls, targets: Targets, held_out: Array, predictions: Array) -> Self:
        """Set the limits by the out-of-fold `predictions` of the rows `held_out`."""
        offset, unit = targets.offset, targets.unit
        limits = np.array([[0], [1]])
        if not isinstance(targets.head, ClassHead):
            limits = _limits(targets, held_out, predictions)
        return cls(targets.head, np.vstack([offset, unit, offset + unit * limits]))

    def __call__(self, average: Array) -> Array:
        """Convert predictions that have a row per sample."""
        offset, unit, low, high = self.scale
        return np.asarray((offset + unit * average).clip(low, high))

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        loss = next(name for name, kind in HEADS.items() if kind is type(self.head))
        return {"loss": loss, "_target_scale": self.scale}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        return cls(HEADS[plain["loss"]](), plain["_target_scale"])


def _limits(targets: Targets, held_out: Array, predictions: Array) -> Array:
    """Return the lowest and the highest prediction to allow, for each output.

    They are the targets' extremes, or a little inside those if the held-out rows show that
    the most extreme predictions overshoot.
    """
    y, s = targets.values[held_out].T, targets.sample_weight[held_out]
    counted, limits = targets.values[targets.sample_weight > 0], []
    for shares, draw_in in [(_TAILS, np.maximum), (1 - _TAILS, np.minimum)]:
        options = np.quantile(counted, shares, axis=0)
        losses = [(draw_in(predictions, o[:, np.newaxis]) - y) ** 2 @ s for o in options]
        limits.append(options[np.argmin(losses, axis=0), np.arange(len(y))])
    return np.array(limits)
