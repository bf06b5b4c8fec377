"""Target encoding of categories with too many levels for one-hot encoding alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .base import Basis, Supervised
from .levels import MAX_LEVELS, Categorical, repeated_levels

# A level's mean is drawn to the overall mean as if by this many rows.
_PRIOR_ROWS = 10


@dataclass(frozen=True, eq=False)
class TargetMeans(Categorical, Supervised):
    """Scores each level by the standardised mean of its rows' targets."""

    name = "means"
    target_means: Array  # (n_levels + 1, n_scores); the last row is for rare and new levels

    @classmethod
    def learn(cls, column: int, aspect: str, values: Column, basis: Basis) -> Self | None:
        levels, rare_share = repeated_levels(values, basis)
        unfitted = cls(column, aspect, levels, rare_share, np.empty((len(levels) + 1, 0)))
        return unfitted if len(levels) > MAX_LEVELS else None

    @property
    def width(self) -> int:
        return int(self.target_means.shape[1])

    def fit(
        self, located: Array, y: Array, sample_weight: Array, parts: Array
    ) -> tuple[Self, Array]:
        n_parts, n_codes = parts.max() + 1, len(self.levels) + 1
        cells = parts * n_codes + located
        centred = y - np.average(y, axis=1, weights=sample_weight)[:, np.newaxis]
        terms = [sample_weight, *(centred * sample_weight)]
        sums = np.transpose([np.bincount(cells, t, n_parts * n_codes) for t in terms])
        sums = sums.reshape(n_parts, n_codes, -1)
        whole = sums.sum(axis=0)
        means, others = (
            s[..., 1:] / (s[..., :1] + _PRIOR_ROWS) for s in (whole, whole - sums)
        )
        # The last level pools so many rows that its value would only betray their part.
        means[-1] = others[:, -1] = 0
        cross_fitted = others[parts, located]
        spread = np.sqrt(np.square(cross_fitted).mean(axis=0).sum()) or np.inf
        return replace(self, target_means=means / spread), cross_fitted / spread

    def scores(self, located: Array) -> Array:
        return np.asarray(self.target_means[located])

    def is_valid(self) -> bool:
        return len(self.target_means) == len(self.levels) + 1
