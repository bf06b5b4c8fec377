"""Piecewise-linear encoding of numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._inputs.columns import Column
from .._network.arrays import Array
from .base import Histogram

_TAIL_SHARE, _TAIL_ROWS = 0.01, 20
# Up to so many values at each end are codes if they lie this many ranges from the others.
_MAX_CODES, _FAR = 4, 2
_CODE_FLAG = 3  # large, or the penalty would leave a rare code no say
_QUARTILES = [0.25, 0.5, 0.75]
# The robustly scaled value's size beside the ramps, which have a variance of 1 together.
_SCALED_BESIDE_RAMPS = 0.7


@dataclass(frozen=True, eq=False)
class Knots(Histogram):
    """A slot per knot and one for gaps, so that a weight per slot is a broken line."""

    name = "knots"
    knots: Array  # ascending
    codes: list[int]  # the knots that are codes such as −9999, and no amounts

    @classmethod
    def learn(
        cls, column: int, aspect: str, values: Column, counted: Array, n_bins: int
    ) -> Self | None:
        numbers = values.numbers()[counted]
        if not len(numbers := numbers[~np.isnan(numbers)]):
            return None
        below, above = _codes(numbers), -_codes(-numbers)
        low, high = below.max(initial=-np.inf), above.min(initial=np.inf)
        if not len(codes := np.r_[below, above]):
            return cls(column, aspect, _knots(numbers, n_bins), [])
        amounts = numbers[(low < numbers) & (numbers < high)]
        low, high = amounts.min(), amounts.max()
        with np.errstate(over="ignore"):
            far = np.nan_to_num([low - 1e6 * (high - low), high + 1e6 * (high - low)])
        codes = np.where(np.isinf(codes), codes.clip(*far), codes)
        # The true ends are knots too, or the tails would lie on the way to a code.
        ends = [low] * len(below) + [high] * len(above)
        knots = np.unique(np.r_[_knots(amounts, n_bins), ends, codes])
        return cls(column, aspect, knots, np.flatnonzero(np.isin(knots, codes)).tolist())

    @property
    def width(self) -> int:
        return len(self.knots) + 1

    def locate(self, values: Column) -> Array:
        numbers, n = values.numbers(), len(self.knots)
        # Halved, since the distance between two extreme knots may overflow.
        positions = np.interp(numbers / 2, self.knots / 2, np.arange(n))
        return np.where(np.isnan(numbers), n, positions)

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        amounts = np.delete(np.arange(len(self.knots)), self.codes)
        n_knots, known = len(amounts), share[amounts] / (share[amounts].sum() or 1)
        # A code is flagged, and counts as the nearest amount. A gap counts as the mean.
        nearest = (np.arange(len(self.knots)) - amounts[0]).clip(0, n_knots - 1)

        def by_slot(values: Array) -> Array:
            return np.vstack([values[nearest], known @ values])

        if n_knots == 2:
            values = by_slot(np.array([[0], [np.sqrt(2)]]))
        else:
            scaled = _scale_robustly(self.knots[amounts], known + 1e-9)
            values = by_slot(scaled[:, np.newaxis])
        if ramps and n_knots > 2:
            steps = by_slot(np.tri(n_knots, n_knots - 1, -1))
            steps /= np.sqrt(max(np.sum(steps * (covariance @ steps)), 1e-9))
            values = np.hstack([_SCALED_BESIDE_RAMPS * values, steps])
        flags = np.eye(self.width)
        gaps = flags[:, [-1] * bool(share[-1])]
        return np.hstack([values, _CODE_FLAG * flags[:, self.codes], gaps])

    def is_valid(self) -> bool:
        return len(self.knots) > 0 and bool((np.diff(self.knots / 2) >= 0).all())


def _scale_robustly(values: Array, counts: Array) -> Array:
    """Standardise ascending, distinct values, and draw in their tails."""
    if len(values) < 2:
        return np.zeros_like(values)
    values = values / 2
    low, median, high = values[
        np.searchsorted(np.cumsum(counts) / counts.sum(), _QUARTILES)
    ]
    distance = abs(values - median)
    spread = 1.5 * (high - low) or 2 * np.median(distance[distance > 0])
    with np.errstate(over="ignore"):
        t = np.arcsinh(((values - median) / spread).clip(-1e30, 1e30))
    t -= np.average(t, weights=counts)
    z = t / (np.sqrt(np.average(t**2, weights=counts)) or 1)
    return np.asarray(z / np.sqrt(1 + (z / 6) ** 2))


def _codes(values: Array) -> Array:
    """Return those of the lowest values that are infinite, or recur far below the rest."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2 * _MAX_CODES + 2:
        return np.empty(0)
    halves, lowest = distinct / 2, slice(_MAX_CODES)
    jumps = np.diff(halves)[lowest] / _FAR > halves[-1 - _MAX_CODES] - halves[_MAX_CODES]
    jumps[0] |= distinct[0] < 0 <= distinct[1]  # as −1 among counts
    is_far = np.logical_or.accumulate(jumps[::-1])[::-1]
    return np.asarray(
        distinct[lowest][is_far & ((counts > 1) | np.isinf(distinct))[lowest]]
    )


def _knots(values: Array, n_bins: int) -> Array:
    """Pick values that occur: at quantiles, along the tails, and beside frequent ones."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > n_bins + 1:
        # Beyond the last knot all is flat. Or one odd row would set the slope of a tail.
        beyond = int(min(_TAIL_SHARE * len(values), _TAIL_ROWS))
        ends = np.partition(values, [beyond, -1 - beyond])[[beyond, -1 - beyond]]
        if ends[0] < ends[1]:
            distinct, counts = np.unique(values.clip(*ends), return_counts=True)
    if not np.isfinite(distinct[[0, -1]]).all():
        # An infinity stands one range beyond the finite values.
        finite = distinct[np.isfinite(distinct)]
        low, high = finite[[0, -1]] if len(finite) else (0.0, 0.0)
        with np.errstate(over="ignore"):
            reach = high - low or abs(high) or 1
            distinct = np.nan_to_num(distinct.clip(low - reach, high + reach))
    if len(distinct) <= n_bins + 1:
        return distinct
    quantiles = np.searchsorted(np.cumsum(counts), np.linspace(0, len(values), n_bins + 1))
    tails = np.searchsorted(_scale_robustly(distinct, counts), np.arange(-5, 6))
    tails = tails[(tails < quantiles[1]) | (tails > quantiles[-2])]
    # A frequent value, such as 0 or −9999, may differ from both its neighbours.
    frequent = np.flatnonzero(counts * n_bins >= len(values))
    picked = np.r_[quantiles, tails, frequent - 1, frequent + 1]
    return np.asarray(distinct[np.unique(picked.clip(0, len(distinct) - 1))])
