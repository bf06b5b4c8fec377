"""Piecewise-linear encoding of numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .base import Basis, Unsupervised
from .rounding import rounded

_MOST_BINS_OF_A_VALUE = 4  # one value counts as at most so many bins' rows
_TAIL_SHARE, _TAIL_ROWS = 0.01, 20
# Up to so many values at each end are sentinels if they lie this many ranges away.
_MAX_SENTINELS, _FAR = 4, 2
_SENTINEL_FLAG = 3  # large, or the penalty would suppress a rare sentinel's effect
_LEAST_GUARD = 1e-300  # from its sentinel, so that the slope between them is finite
_QUARTILES = [0.25, 0.5, 0.75]
# The robustly scaled value's size beside the ramps, which have a variance of 1 together.
_SCALED_BESIDE_RAMPS = 0.7


@dataclass(frozen=True, eq=False)
class Knots(Unsupervised):
    """A slot per knot and one for NaN, so that a weight per slot is a broken line."""

    name = "knots"
    knots: Array  # (n_knots,) ascending
    codes: list[int]  # the indices of sentinels, such as −9999, and of their guards

    @classmethod
    def learn(cls, column: int, aspect: str, values: Column, basis: Basis) -> Self | None:
        numbers, n_bins = values.numbers()[basis.counted], basis.n_bins
        if not len(numbers := numbers[~np.isnan(numbers)]):
            return None
        distinct, counts = np.unique(numbers, return_counts=True)
        known = distinct.repeat(counts)
        below, above = (
            _sentinels(distinct, counts),
            -_sentinels(-distinct[::-1], counts[::-1]),
        )
        if not len(codes := np.concatenate([below, above])):
            return cls(column, aspect, rounded(_knots(distinct, counts, n_bins), known), [])
        low, high = below.max(initial=-np.inf), above.min(initial=np.inf)
        amounts = (low < distinct) & (distinct < high)
        distinct, counts = distinct[amounts], counts[amounts]
        low, high = distinct[[0, -1]]
        with np.errstate(over="ignore"):
            far = np.nan_to_num([low - 1e6 * (high - low), high + 1e6 * (high - low)])
        if basis.is_monotonic:
            codes = np.nan_to_num(codes)  # or values past `far` would count as ±∞
            codes = np.union1d(codes, _guards(codes))
        codes = np.where(np.isinf(codes), codes.clip(*far), codes)
        # Next to a sentinel, the extreme amount is a knot too. Otherwise the tail would be
        # interpolated towards the sentinel.
        ends = []
        if len(below):
            ends.append(low)
        if len(above):
            ends.append(high)
        knots = rounded(np.union1d(_knots(distinct, counts, n_bins), ends), known)
        knots = np.union1d(knots, codes)
        return cls(column, aspect, knots, np.flatnonzero(np.isin(knots, codes)).tolist())

    @property
    def width(self) -> int:
        return len(self.knots) + 1

    @property
    def in_order(self) -> Array:
        """The slots of a monotonic column, less those of NaN and of the sentinels."""
        is_guarded = np.isin(_guards(self.knots), self.knots).all(axis=0)
        sentinels = np.intersect1d(self.codes, np.flatnonzero(is_guarded))
        return np.setdiff1d(np.arange(len(self.knots)), sentinels)

    def locate(self, values: Column) -> Array:
        numbers, n = values.numbers(), len(self.knots)
        # Halved, since the distance between two extreme knots may overflow.
        positions = np.interp(numbers / 2, self.knots / 2, np.arange(n))
        return np.where(np.isnan(numbers), n, positions)

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        amounts = np.delete(np.arange(len(self.knots)), self.codes)
        n_knots, known = len(amounts), share[amounts] / (share[amounts].sum() or 1)
        # A sentinel is flagged, and counts as the nearest amount. NaN counts as the mean.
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
        values = np.hstack([values, _SENTINEL_FLAG * flags[:, self.codes]])
        if share[-1]:  # some values are missing
            values = np.hstack([values, flags[:, -1:]])
        return values

    def is_valid(self) -> bool:
        return len(self.knots) > 0 and bool((np.diff(self.knots / 2) >= 0).all())


def _scale_robustly(values: Array, counts: Array) -> Array:
    """Standardise ascending, distinct values, and compress their tails."""
    if len(values) < 2:
        return np.zeros_like(values)
    values = values / 2
    low, median, high = values[
        np.searchsorted(np.cumsum(counts) / counts.sum(), _QUARTILES)
    ]
    spread = 1.5 * (high - low) or 2 * np.median(abs(values - median)[values != median])
    with np.errstate(over="ignore"):
        t = np.arcsinh(((values - median) / spread).clip(-1e30, 1e30))
    t -= (t * counts).sum() / counts.sum()
    z = t / (np.sqrt((t**2 * counts).sum() / counts.sum()) or 1)
    return np.asarray(z / np.sqrt(1 + (z / 6) ** 2))


def _sentinels(distinct: Array, counts: Array) -> Array:
    """Return those of the lowest values that are infinite, or recur far below the rest."""
    if len(distinct) <= 2 * _MAX_SENTINELS + 2:
        return np.empty(0)
    halves = distinct[: _MAX_SENTINELS + 1] / 2
    jumps = np.diff(halves) / _FAR > distinct[-1 - _MAX_SENTINELS] / 2 - halves[-1]
    jumps[0] |= distinct[0] < 0 <= distinct[1]  # as −1 among counts
    is_far = np.logical_or.accumulate(jumps[::-1])[::-1]
    lowest = distinct[:_MAX_SENTINELS]
    return np.asarray(lowest[is_far & ((counts[:_MAX_SENTINELS] > 1) | np.isinf(lowest))])


def _guards(sentinels: Array) -> Array:
    """Return (2, n) knots for the floats on either side of each sentinel.

    These guards count as the nearest amount, so no value is interpolated into a sentinel.
    """
    with np.errstate(over="ignore"):
        below = np.minimum(np.nextafter(sentinels, -np.inf), sentinels - _LEAST_GUARD)
        above = np.maximum(np.nextafter(sentinels, np.inf), sentinels + _LEAST_GUARD)
    return np.asarray(np.nan_to_num([below, above]))


def _knots(distinct: Array, counts: Array, n_bins: int) -> Array:
    """Pick values that occur: at quantiles, along the tails, and beside frequent ones."""
    ranks, n_rows = np.cumsum(counts), counts.sum()
    if len(distinct) > n_bins + 1:
        # The outer knots lie inside the range, so that no outlier sets a tail's slope.
        beyond = int(min(_TAIL_SHARE * n_rows, _TAIL_ROWS))
        low, high = ranks.searchsorted([beyond + 1, n_rows - beyond])
        if low < high:
            distinct, ranks = distinct[low : high + 1], np.append(ranks[low:high], n_rows)
            counts = ranks - np.append(0, ranks[:-1])
    if not np.isfinite(distinct[[0, -1]]).all():
        # An infinity stands one range beyond the finite values.
        finite = distinct[np.isfinite(distinct)]
        low, high = finite[[0, -1]] if len(finite) else (0.0, 0.0)
        with np.errstate(over="ignore"):
            reach = high - low or abs(high) or 1
            distinct = np.nan_to_num(distinct.clip(low - reach, high + reach))
    if len(distinct) <= n_bins + 1:
        return distinct
    # A column that is mostly 0 needs its bins for the other values.
    capped = np.cumsum(counts.clip(max=_MOST_BINS_OF_A_VALUE * n_rows / n_bins))
    quantiles = capped.searchsorted(np.linspace(0, capped[-1], n_bins + 1))
    tails = np.searchsorted(_scale_robustly(distinct, counts), np.arange(-5, 6))
    tails = tails[(tails < quantiles[1]) | (tails > quantiles[-2])]
    # A frequent value, such as 0 or −9999, may differ from both its neighbours.
    frequent = np.flatnonzero(counts * n_bins >= n_rows)
    picked = np.concatenate([quantiles, tails, frequent - 1, frequent + 1])
    return np.asarray(distinct[np.unique(picked.clip(0, len(distinct) - 1))])
