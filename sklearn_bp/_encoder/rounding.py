"""Rounding the stored numbers that only one row has, for that row's privacy."""

import numpy as np

from .._network.arrays import Array

_SHARES = np.linspace(0, 1, 21)


def rounded(
    stored: Array, known: Array, *, outward: bool = False, fineness: int = 32
) -> Array:
    """Return the distinct numbers `stored`, with those that are once in `known` rounded.

    Both are ascending. The grid comes from the column and not from the decimal digits, so
    that a change of units changes no prediction. It has at least `fineness` steps between a
    number and its nearer neighbour.
    """
    is_lone = known.searchsorted(stored, "right") - known.searchsorted(stored) == 1
    if not is_lone.any() or len(stored) < 2:
        return stored
    halves = stored / 2  # which cannot overflow
    middle = halves[len(halves) // 4 : len(halves) - len(halves) // 4]
    centre = (middle / len(middle)).sum()
    # With an irrational unit, evenly spaced numbers do not lie on the grid.
    unit = (abs(middle - centre) / len(middle)).sum() / np.sqrt(2)
    gaps = np.diff(halves)
    gaps = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    with np.errstate(all="ignore"):
        steps = unit * 2 ** np.floor(np.log2(gaps / unit / fineness))
        n_steps = np.trunc((halves - centre) / steps)
        moved = 2 * (centre + steps * (n_steps + outward * np.sign(n_steps)))
    return np.where(is_lone & np.isfinite(moved), moved, stored)


def quantiles_of(known: Array) -> Array:
    """Return the distinct values at every twentieth of the ascending `known`."""
    return np.unique(known[np.rint(_SHARES * (len(known) - 1)).astype(int)])
