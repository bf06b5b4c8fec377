"""Target encoding: telling a level by the mean of its rows' targets."""

from typing import NamedTuple

import numpy as np

from .._network.arrays import Array

# A level's mean is drawn to the overall mean as if by this many rows.
_PRIOR_ROWS = 10
# More outputs are mixed down to this many.
MAX_OUTPUTS = 8


class TargetMeans(NamedTuple):
    """The standardised means of one variable."""

    table: Array  # a row per level, and one for rare and new levels
    cross_fitted: Array  # a row per training row, from the other parts' rows alone


def target_means(
    codes: Array, n_levels: int, y: Array, sample_weight: Array, parts: Array
) -> TargetMeans:
    """Encode the level `codes` by y, which has one column per sample.

    A row's own target must not be in its value, or a network would only read it back.
    """
    n_parts = parts.max() + 1
    cells = parts * (n_levels + 1) + codes
    centred = y - np.average(y, axis=1, weights=sample_weight)[:, np.newaxis]
    terms = [sample_weight, *(centred * sample_weight)]
    sums = np.transpose([np.bincount(cells, t, n_parts * (n_levels + 1)) for t in terms])
    sums = sums.reshape(n_parts, n_levels + 1, -1)
    whole = sums.sum(axis=0)
    table, others = (s[..., 1:] / (s[..., :1] + _PRIOR_ROWS) for s in (whole, whole - sums))
    # The last level pools so many rows that its value would only betray their part.
    table[-1] = others[:, -1] = 0
    cross_fitted = others[parts, codes]
    spread = np.sqrt(np.square(cross_fitted).mean(axis=0).sum()) or np.inf
    return TargetMeans(table / spread, cross_fitted / spread)
