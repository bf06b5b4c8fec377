"""Target encoding of categories with too many levels for one-hot encoding alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .base import Basis, Supervised
from .levels import FEW_LEVELS, Categorical, repeated_levels

# The limits of the prior's weight, in rows, by which a level's mean is shrunk to the
# overall mean.
_LEAST_PRIOR, _MOST_PRIOR = 0.01, 100


@dataclass(frozen=True, eq=False)
class TargetMeans(Categorical, Supervised):
    """Scores each level by the standardised mean of its rows' targets."""

    name = "means"
    takes_logs = True
    target_means: Array  # (n_levels + 1, n_scores); the last row is for rare and new levels

    @classmethod
    def learn(cls, column: int, aspect: str, values: Column, basis: Basis) -> Self | None:
        levels, rare_share = repeated_levels(values, basis)
        unfitted = cls(column, aspect, levels, rare_share, np.empty((len(levels) + 1, 0)))
        return unfitted if len(levels) > FEW_LEVELS else None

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
        prior = _prior_rows(sums[:, :-1])
        means, others = (s[..., 1:] / (s[..., :1] + prior) for s in (whole, whole - sums))
        # The last code pools the rare levels. Its cross-fitted mean would only identify the
        # row's part, so it is set to 0.
        means[-1] = others[:, -1] = 0
        cross_fitted = others[parts, located]
        spread = np.sqrt(np.square(cross_fitted).mean(axis=0).sum()) or np.inf
        return replace(self, target_means=means / spread), cross_fitted / spread

    def scores(self, located: Array) -> Array:
        return np.asarray(self.target_means[located])

    def is_valid(self) -> bool:
        return len(self.target_means) == len(self.levels) + 1


def _prior_rows(sums: Array) -> Array:
    """Return the variance within the levels ÷ that between them, for each score.

    That is the smoothing of empirical Bayes. Both come from a one-way analysis of variance
    of the `sums`, which are (n_parts, n_levels, 1 + n_scores) weights and weighted targets.
    It compares whole parts, so duplicates of a row do not pass for agreement.
    """
    weights, totals = sums[..., 0], sums[..., 1:]
    level_weights = weights.sum(axis=0)
    n_cells, n_levels = np.count_nonzero(weights), np.count_nonzero(level_weights)
    m = level_weights.sum()
    # This is 0 if one level has all the weight.
    spare = m - level_weights / (m or 1) @ level_weights
    if n_cells == n_levels or spare <= 1e-9 * m:
        return np.full(totals.shape[-1], _MOST_PRIOR)

    def squares(totals: Array, weights: Array) -> Array:
        totals, weights = totals[weights > 0], weights[weights > 0, np.newaxis]
        return np.asarray((totals / weights * totals).sum(axis=0))

    of_levels = squares(totals.sum(axis=0), level_weights)
    within = (squares(totals, weights) - of_levels) / (n_cells - n_levels)
    excess = of_levels - totals.sum(axis=(0, 1)) ** 2 / m - (n_levels - 1) * within
    between = excess / spare
    prior = np.divide(within, between, out=np.full(len(within), np.inf), where=between > 0)
    return np.asarray(prior.clip(_LEAST_PRIOR, _MOST_PRIOR))
