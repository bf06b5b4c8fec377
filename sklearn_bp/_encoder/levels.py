"""One-hot encoding of categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._inputs.columns import Factor
from .._network.arrays import Array
from .base import Encoding, Histogram

MAX_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Categorical(Encoding):
    """Knows some levels by their index. All others share the next one."""

    levels: list[Any]  # the most frequent first; None is a gap

    def locate(self, values: Factor) -> Array:
        index, other = self._index, len(self.levels)
        return np.array([index.get(level, other) for level in values.levels])[values.codes]

    @cached_property
    def _index(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class Levels(Categorical, Histogram):
    """A slot for each frequent level, and one for those that are rare or new."""

    name = "levels"

    @classmethod
    def learn(
        cls, column: int, aspect: str, values: Factor, counted: Array, n_bins: int
    ) -> Self:
        return cls(column, aspect, repeated_levels(values, counted)[:MAX_LEVELS])

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        return np.eye(len(share))[:, share > 0]


def repeated_levels(values: Factor, counted: Array) -> list[Any]:
    """Return those that occur twice or more, by frequency and then as they appear."""
    codes, first, counts = np.unique(
        values.codes[counted], return_index=True, return_counts=True
    )
    order = np.lexsort([first, -counts])[: np.count_nonzero(counts > 1)]
    return [values.levels[code] for code in codes[order]]
