"""From the members' average to the user's units."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._encoder.rounding import quantiles_of, rounded
from .._network.arrays import Array
from .._network.heads import ClassHead, Head
from .targets import Targets

# The shares of the rows that a limit may clip, and the most that clipping may remove of y's
# mean absolute deviation.
_TAILS, _MAX_CUT = np.array([0, 0.001, 0.0025, 0.005, 0.01]), 0.05
_FINENESS = 256  # of the limits' rounding: high, since they clip predictions


class Output(NamedTuple):
    """Scales each predicted value, and keeps it within limits."""

    head: Head
    scale: Array  # (4, n_values): the offset, the unit, the lowest and highest prediction

    @classmethod
    def learn(cls, targets: Targets, held_out: Array, predictions: Array) -> Self:
        """Set the limits by the out-of-fold `predictions` of the rows `held_out`."""
        offset, unit, limits = targets.offset, targets.unit, targets.extremes
        if not isinstance(targets.head, ClassHead):
            inner = offset + unit * _limits(targets, held_out, predictions)
            limits = np.where(np.isnan(inner), limits, inner.clip(*limits))
            y = targets.in_user_units(targets.values[targets.counted].T)
            limits = np.transpose(list(map(_rounded, limits.T, y.T)))
        if targets.head.has_log_link:
            limits = limits.clip(min=np.finfo(float).tiny)
        return cls(targets.head, np.vstack([offset, unit, limits]))

    def rescaled(self, shortfall: Callable[["Output"], Array]) -> "Output":
        """Under a log link, make the predictions add up to the total of y.

        `shortfall` gives that total over the predictions' total, for each output.
        """
        output = self
        for _ in range(3):  # since the limits do not move with the unit
            scale = output.scale.copy()
            scale[1] *= shortfall(output)
            output = output._replace(scale=scale)
        return output

    def __call__(self, average: Array) -> Array:
        """Convert predictions of (n_rows, n_values)."""
        offset, unit, low, high = self.scale
        return np.asarray((offset + unit * average).clip(low, high))

    @property
    def floor(self) -> Array:
        """What nothing may go below: about zero, for an output that is never negative."""
        low = self.scale[2]
        return np.where(low < 0, -np.inf, np.minimum(low, np.finfo(float).tiny))


def _rounded(limits: Array, y: Array) -> Array:
    """Round a limit inward, unless several rows reach it."""
    if not np.isfinite(limits).all():
        return limits
    error = 1e-7 * abs(y / 2 - y[0] / 2).max()  # y comes back from the networks' units
    n_reaching = np.count_nonzero(abs(y[:, np.newaxis] / 2 - limits / 2) <= error, axis=0)
    known = np.sort(np.r_[limits, y[(limits[0] < y) & (y < limits[1])]])
    inward = rounded(quantiles_of(known), known, fineness=_FINENESS)[[0, -1]]
    return np.where(n_reaching > 1, limits, inward)


def _limits(targets: Targets, held_out: Array, predictions: Array) -> Array:
    """Return limits a little inside y's extremes, for each output, or else NaN.

    A limit is set only where clipping to it lowers the held-out squared error.
    """
    tested, limits = targets.take(held_out), []
    y = targets.values[targets.counted]
    most = _MAX_CUT * abs(y - np.median(y, axis=0)).mean(axis=0)
    for shares, draw_in in [(_TAILS, np.maximum), (1 - _TAILS, np.minimum)]:
        options, losses = np.quantile(y, shares, axis=0), []
        for limit in options:
            errors = draw_in(predictions.T, limit) - tested.values
            # Where a few rows hold much of y, as claims do, the tail is the signal.
            is_mild = abs(draw_in(y, limit) - y).mean(axis=0) <= most
            losses.append(np.where(is_mild, tested.sample_weight @ errors**2, np.inf))
        options[0] = np.nan
        limits.append(options[np.argmin(losses, axis=0), np.arange(y.shape[1])])
    return np.array(limits)
