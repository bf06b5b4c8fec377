"""A floor or a ceiling that many rows of y reach, and the quantiles that lie on it."""

from typing import NamedTuple, Self

import numpy as np

from .._network.arrays import Array

_LEAST_ROWS, _LEAST_SHARE = 5, 0.01
FAR = np.finfo(float).max  # stands for infinity, which is not stored


class Bounds(NamedTuple):
    """Clips quantiles to the ends, and sets them to an end where the mean is near it."""

    ends: Array  # (2,) the floor and the ceiling
    # (2, n_quantiles) the means up to which a quantile is the floor, and from which it is
    # the ceiling.
    cuts: Array

    @classmethod
    def learn(
        cls, ends: Array, y: Array, mean: Array, sample_weight: Array, levels: Array
    ) -> Self | None:
        """Place the cuts by held-out rows, each with its predicted `mean`."""
        if (abs(ends) == FAR).all():
            return None
        low = _cuts(mean, y <= ends[0], sample_weight, levels)
        high = -_cuts(-mean, y >= ends[1], sample_weight, 1 - levels)
        return cls(ends, np.array([low, high]))

    def __call__(self, quantiles: Array, mean: Array) -> Array:
        """Correct (n_rows, n_quantiles), given the (n_rows, 1) means."""
        floor, ceiling = self.ends
        quantiles = np.where(mean < self.cuts[0], floor, quantiles.clip(floor, ceiling))
        return np.where(mean > self.cuts[1], ceiling, quantiles)


def ends_of(y: Array) -> Array:
    """Return the lowest and the highest y where many rows have it, and otherwise ∓FAR."""
    ends = np.array([y.min(), y.max()])
    counts = np.count_nonzero(y[:, np.newaxis] == ends, axis=0)
    return np.where(counts >= max(_LEAST_ROWS, _LEAST_SHARE * len(y)), ends, [-FAR, FAR])


def _cuts(mean: Array, is_at_end: Array, sample_weight: Array, levels: Array) -> Array:
    """Return for each level the mean below which more than that share is at the end."""
    means, codes = np.unique(mean, return_inverse=True)
    at_end, in_all = (
        np.append(0, np.bincount(codes, weights).cumsum())
        for weights in (sample_weight * is_at_end, sample_weight)
    )
    between = np.r_[-FAR, means[:-1] / 2 + means[1:] / 2, FAR]
    return np.asarray(between[np.argmax(at_end - np.outer(levels, in_all), axis=1)])
