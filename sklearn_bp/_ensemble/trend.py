"""Going on beyond the last training row, where the networks are flat in time.

A row's slope is the model's own: its prediction, less that for the same row at an earlier
time. So a store that grows and one that shrinks each keep their direction.
"""

from typing import NamedTuple, Self

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._inputs.columns import Column
from .._network.arrays import Array
from .._network.heads import Head
from .targets import Targets

_LOOK_BACK = 0.5  # of the training rows' span
# Of that slope. The penalty flattens it, and growth compounds, so more than all may do.
_SHARES = np.linspace(0, 1.5, 16)
# Shuffled folds reach too little ahead to judge a trend by.
_LEAST_REACH, _USUAL_SHARE = 0.02, 0.7


class Trend(NamedTuple):
    """A straight line for each row, on the scale of z(L)."""

    start: float  # the time from which it goes on
    earlier: float  # the position, among the time's knots, from which it comes
    rate: float  # how often each unit of time repeats the rise between those

    @classmethod
    def of(cls, encoder: Encoder, times: Array) -> Self:
        """Return the undamped trend of a fit on rows of these times."""
        knots = encoder.histograms[encoder.clock]
        ends = np.delete(knots.knots, knots.codes)[[0, -1]]
        first, start = np.fmin.reduce(times), np.fmax.reduce(times)
        first, start = np.nan_to_num([first, start], nan=ends[1]).clip(*ends)
        span = _LOOK_BACK * (start - first)
        (earlier,) = knots.locate(Column("numbers", np.array([start - span])))
        return cls(float(start), float(earlier), float(1 / span) if span else 0.0)

    def times(self, factor: float) -> Self:
        """Return it with a multiple of its rate."""
        return self._replace(rate=float(factor * self.rate))

    def reach(self, times: Array) -> Array:
        """Return how often each row repeats the rise. Not at all, if it has no time."""
        ahead: Array = np.nan_to_num(times - self.start, posinf=0).clip(min=0)
        return self.rate * ahead

    def moved_back(self, encoder: Encoder, rows: Encoded) -> Encoded:
        """Return the rows at the earlier time, but on the same weekday and season."""
        positions = rows.positions.copy()
        positions[:, encoder.clock] = self.earlier
        return rows._replace(positions=positions)


def extend(head: Head, now: Array, then: Array, reach: Array) -> Array:
    """Continue predictions, which have one column per sample."""
    return head.shifted(now, reach * (head.link(now) - head.link(then)))


def damping(
    targets: Targets, now: Array, then: Array, reach: Array, starts: Array
) -> float:
    """Return the median of the shares of the trend that best forecast each fold's rows.

    Those begin at `starts`. One odd period would rule a sum of their losses. They look
    less far ahead than a user may, so the usual share has a third of the votes.
    """
    losses = [targets.losses(extend(targets.head, now, then, s * reach)) for s in _SHARES]
    of_folds = np.add.reduceat(losses * targets.sample_weight, starts, axis=1)
    tells = np.maximum.reduceat(reach, starts) > _LEAST_REACH
    votes = list(_SHARES[of_folds.argmin(axis=0)[tells]]) or [_USUAL_SHARE]
    return float(np.median(votes + [_USUAL_SHARE] * (len(votes) // 2)))
