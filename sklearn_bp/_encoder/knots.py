"""Piecewise-linear encoding of numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._network.arrays import Array
from .base import Histogram

_TAIL_SHARE, _TAIL_ROWS = 0.01, 20
_QUARTILES = [0.25, 0.5, 0.75]
# The robustly scaled value's size beside the ramps, which have a variance of 1 together.
_SCALED_BESIDE_RAMPS = 0.7


@dataclass(frozen=True, eq=False)
class Knots(Histogram):
    """A slot per knot and one for gaps, so that a weight per slot is a broken line."""

    name = "knots"
    knots: Array  # ascending

    @classmethod
    def learn(
        cls, column: int, aspect: str, values: Array, counted: Array, n_bins: int
    ) -> Self | None:
        values = values[counted & ~np.isnan(values)]
        return cls(column, aspect, _knots(values, n_bins)) if len(values) else None

    @property
    def width(self) -> int:
        return len(self.knots) + 1

    def locate(self, values: Array) -> Array:
        n = len(self.knots)
        # Halved, since the distance between two extreme knots may overflow.
        positions = np.interp(values / 2, self.knots / 2, np.arange(n))
        return np.where(np.isnan(values), n, positions)

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        n_knots, known = len(self.knots), share[:-1] / (share[:-1].sum() or 1)

        def with_gaps(values: Array) -> Array:
            return np.vstack([values, known @ values])

        if n_knots == 2:
            values = with_gaps(np.array([[0], [np.sqrt(2)]]))
        else:
            values = with_gaps(_scale_robustly(self.knots, known + 1e-9)[:, np.newaxis])
        if ramps and n_knots > 2:
            steps = with_gaps(np.tri(n_knots, n_knots - 1, -1))
            steps /= np.sqrt(max(np.sum(steps * (covariance @ steps)), 1e-9))
            values = np.hstack([_SCALED_BESIDE_RAMPS * values, steps])
        return np.column_stack([values, np.eye(n_knots + 1)[-1]]) if share[-1] else values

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
