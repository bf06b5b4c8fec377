"""From a table's values to sparse slots. The encoder is frozen once it is learned.

A number lies between two knots and is shared between their slots, so a weight per slot
is a piecewise-linear function of it. A level fills one slot. The last slot of each
variable takes gaps, and levels that are rare or new.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._network.arrays import Array, Matrix

MAX_BINS = 32
# Only this many levels get a slot. With more, all are also told by their targets' means.
MAX_LEVELS = 64
_TAIL_SHARE, _TAIL_ROWS = 0.01, 20
_QUARTILES = [0.25, 0.5, 0.75]


class Variable(NamedTuple):
    """One column, or one aspect of a date, as numbers or as levels."""

    column: int
    aspect: str  # what was taken of the column
    knots: Array  # ascending; empty for levels
    levels: list[Any]  # the most frequent first; None is a gap

    @property
    def n_slots(self) -> int:
        """How many slots it takes."""
        return len(self.knots) + min(len(self.levels), MAX_LEVELS) + 1

    @property
    def has_many_levels(self) -> bool:
        """Whether it also needs a target encoding."""
        return len(self.levels) > MAX_LEVELS

    def locate(self, values: Array | list[Any]) -> Array:
        """Return each value's position among the knots, or its level's index."""
        if isinstance(values, list):
            index = dict(zip(self.levels, range(len(self.levels)), strict=True))
            return np.fromiter(map(index.get, values, repeat(len(index))), int, len(values))
        n = len(self.knots)
        # Halved, since the distance between two extreme knots may overflow.
        positions = np.interp(values / 2, self.knots / 2, np.arange(n)) if n else 0
        return np.where(np.isnan(values), n, positions)


def learn_variable(
    column: int, aspect: str, values: Array | list[Any], counted: Array, n_bins: int
) -> Variable:
    """Choose knots or levels from the rows that are `counted`."""
    if isinstance(values, list):
        counts = Counter(
            value for value, c in zip(values, counted.tolist(), strict=True) if c
        )
        return Variable(
            column, aspect, np.empty(0), [v for v, n in counts.most_common() if n > 1]
        )
    values = values[counted & ~np.isnan(values)]
    return Variable(
        column, aspect, _knots(values, n_bins) if len(values) else np.empty(0), []
    )


def soften(values: Array, counts: Array) -> Array:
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
    tails = np.searchsorted(soften(distinct, counts), np.arange(-5, 6))
    tails = tails[(tails < quantiles[1]) | (tails > quantiles[-2])]
    # A frequent value, such as 0 or −9999, may differ from both its neighbours.
    frequent = np.flatnonzero(counts * n_bins >= len(values))
    picked = np.r_[quantiles, tails, frequent - 1, frequent + 1]
    return np.asarray(distinct[np.unique(picked.clip(0, len(distinct) - 1))])


def to_slots(variables: Sequence[Variable], positions: Array, means: Array) -> Matrix:
    """Return a CSR row per row of `positions`: the slots, and then the target `means`."""
    n_slots = np.array([variable.n_slots for variable in variables], np.int32)
    numeric = np.array([len(variable.knots) > 0 for variable in variables], bool)
    first, total = np.cumsum(n_slots, dtype=np.int32) - n_slots, int(n_slots.sum())
    positions = np.minimum(positions, (n_slots - 1).astype(np.float32))
    below = np.floor(positions)
    share = (positions - below)[:, numeric]
    slots = below.astype(np.int32) + first
    extra = np.broadcast_to(total + np.arange(means.shape[1], dtype=np.int32), means.shape)
    indices = np.hstack([slots, slots[:, numeric] + (share > 0), extra])
    data = np.hstack([1 - (positions - below), share, means], dtype=np.float32)
    starts = np.arange(len(data) + 1, dtype=np.int32) * data.shape[1]
    shape = len(data), total + means.shape[1]
    rows = sparse.csr_array((data.ravel(), indices.ravel(), starts), shape)
    rows.eliminate_zeros()
    return rows
