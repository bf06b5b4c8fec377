"""One-hot encoding of categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column, Factor, Level
from .._table.spelling import loosely
from .base import Encoding, Unsupervised

MAX_LEVELS = 64
# How a missing value may come as text, unless that is a level.
# ONNX has no other way to say it.
MISSING_SPELLINGS = ["", "nan", "None", "<NA>"]
# It is suspect if more than half of at least so many rows are unknown, where `fit` saw
# less than this share of rare levels.
_FEW_ROWS, _FEW_RARE = 8, 0.1
_LOOKED_AT = 1000  # unknown levels


@dataclass(frozen=True, eq=False)
class Categorical(Encoding):
    """Knows some levels by their index. All others share the next one."""

    levels: list[Level]  # the most frequent first; None is the missing value
    rare_share: float  # of the rows in `fit`: those that had other levels

    def locate(self, values: Column) -> Array:
        factor = values.levels()
        return np.asarray(self._indices(factor)[factor.codes])

    def doubt(self, values: Column, located: Array) -> str | None:
        if self.aspect != "levels" or not (unknown := located == len(self.levels)).any():
            return None
        levels, codes, _ = values.levels()
        strangers = [levels[code] for code in np.unique(codes[unknown])[:_LOOKED_AT]]
        for level in (level for level in strangers if level is not None):
            if (key := loosely(level)) in self._loose:
                return (
                    f"holds {level!r:.60}, which counts as a new level, though fit saw "
                    f"{self._loose[key]!r:.60}. If they are the same, write them alike."
                )
        known = len(codes) - np.count_nonzero(unknown)
        new = len(codes) - known
        if None in strangers:
            new -= np.count_nonzero(codes == levels.index(None))
        if new + known >= _FEW_ROWS and new > known and self.rare_share < _FEW_RARE:
            return (
                f"has levels that fit did not see in {new:,} of {len(codes):,} rows, such "
                f"as {next(v for v in strangers if v is not None)!r:.60}. Check that it is "
                f"written as in fit, which saw {self.levels[0]!r:.60}."
            )
        return None

    @cached_property
    def index(self) -> dict[Level, int]:
        """Each level's index, and that of each spelling of a missing value."""
        index = {level: code for code, level in enumerate(self.levels)}
        if None not in index:
            return index
        return {**dict.fromkeys(MISSING_SPELLINGS, index[None]), **index}

    @cached_property
    def _loose(self) -> dict[str, Level]:
        return {loosely(level): level for level in reversed(self.levels)}

    def _indices(self, factor: Factor) -> Array:
        index, other, former = self.index, len(self.levels), factor.former or {}
        found = [index.get(level, other) for level in factor.levels]
        for code, level in former.items():
            if (
                found[code] == other
                and level in index
                and type(self.levels[index[level]]) is type(level)
            ):
                found[code] = index[level]
        return np.array(found)


@dataclass(frozen=True, eq=False)
class Levels(Categorical, Unsupervised):
    """A slot for each frequent level, and one for those that are rare or new."""

    name = "levels"

    @classmethod
    def learn(
        cls, column: int, aspect: str, values: Column, counted: Array, n_bins: int
    ) -> Self:
        return cls(column, aspect, *repeated_levels(values, counted, MAX_LEVELS))

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        return np.eye(len(share))[:, share > 0]


def repeated_levels(
    values: Column, counted: Array, most: int | None = None
) -> tuple[list[Level], float]:
    """Return those that occur twice or more, by frequency, and the share of the rest."""
    factor = values.levels()
    codes = factor.codes[counted]
    counts = np.bincount(codes)
    first = np.full(len(counts), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.lexsort([first, -counts])[: np.count_nonzero(counts > 1)][:most]
    rare_share = float(1 - counts[order].sum() / counts.sum())
    return [factor.levels[code] for code in order], rare_share
