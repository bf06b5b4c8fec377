"""One-hot encoding of categories."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column, Level
from .._table.readers.base import WRITTEN_MISSING
from .base import Basis, Encoding, Features, Unsupervised

FEW_LEVELS = 64  # a column with more is also target encoded
# If this share of the rows would still have no slot, the column relies on target encoding,
# and more slots would only overfit.
_LONG_TAIL = 0.25
# Text that is read as a missing value, unless it is a level. ONNX has no null for text.
MISSING_SPELLINGS = ["", "nan", "None", "<NA>"]
# New rows get a warning if there are at least so many and most have unknown levels,
# provided that less than this share had rare levels in `fit`.
_FEW_ROWS, _FEW_RARE = 8, 0.1


@dataclass(frozen=True, eq=False)
class Categorical(Encoding):
    """Knows some levels by their index. All others share the next one."""

    levels: list[Level]  # the most frequent first; None is the missing value
    rare_share: float  # of the rows in `fit`: those that had other levels

    def locate(self, values: Column) -> Array:
        (levels, codes, former), other = values.levels(), len(self.levels)
        found = [self.index.get(level, other) for level in levels]
        if values.key and other in found:
            keyed = self._index_by(values.key)
            found = [
                keyed.get(values.key(level), other) if index == other else index
                for level, index in zip(levels, found, strict=True)
            ]
        for code, level in (former or {}).items():
            if found[code] == other and level in self.index:
                is_alike = type(self.levels[self.index[level]]) is type(level)
                found[code] = self.index[level] if is_alike else other
        return np.asarray(np.array(found)[codes])

    def doubt(self, values: Column, located: Array) -> str | None:
        if (
            self.aspect != "levels"
            or self.rare_share >= _FEW_RARE
            or len(located) < _FEW_ROWS
        ):
            return None
        levels, codes, _ = values.levels()
        is_unknown = located == len(self.levels)
        is_new = is_unknown & np.array([level is not None for level in levels])[codes]
        new, known = np.count_nonzero(is_new), np.count_nonzero(~is_unknown)
        if new + known < _FEW_ROWS or new <= known:
            return None
        return (
            f"has levels that fit did not see in {new:,} of {len(codes):,} rows, such "
            f"as {levels[codes[is_new].min()]!r:.60}. Check that it is "
            f"written as in fit, which saw {self.levels[0]!r:.60}."
        )

    @cached_property
    def index(self) -> dict[Level, int]:
        """Each level's index, and that of each spelling of a missing value."""
        index = {level: code for code, level in enumerate(self.levels)}
        if None not in index:
            return index
        return {**dict.fromkeys(MISSING_SPELLINGS, index[None]), **index}

    def _index_by(self, key: Callable[[Level], Level]) -> dict[Level, int]:
        """Return each level's index by its key. A column's key never changes."""
        if not self._keyed:
            index = {key(level): code for code, level in enumerate(self.levels)}
            # read_csv turns a level such as "NA" into a missing value, so the two must
            # match in either direction.
            written = [c for k, c in index.items() if str(k).lower() in WRITTEN_MISSING]
            if None in index or len(written) == 1:
                missing = index.get(None, written[0])
                spellings = [*WRITTEN_MISSING, "NA"] if None in index else []
                index = dict.fromkeys([None, *spellings], missing) | index
            self._keyed.update(index)
        return self._keyed

    @cached_property
    def _keyed(self) -> dict[Level, int]:
        return {}


@dataclass(frozen=True, eq=False)
class Levels(Categorical, Unsupervised):
    """A slot for each frequent level, and one for those that are rare or new."""

    name = "levels"

    @classmethod
    def learn(cls, column: int, aspect: str, values: Column, basis: Basis) -> Self:
        levels, rare_share = repeated_levels(values, basis, basis.n_levels)
        if rare_share > _LONG_TAIL and len(levels) > FEW_LEVELS:
            levels, rare_share = repeated_levels(values, basis, FEW_LEVELS)
        return cls(column, aspect, levels, rare_share)

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        return np.eye(len(share))[:, share > 0]

    def features(self, positions: Array, ramps: Iterable[bool]) -> Iterator[Features]:
        if len(self.levels) <= FEW_LEVELS:
            return super().features(positions, ramps)
        # Many levels are left uncentred and taken as uncorrelated, to keep the map sparse.
        counts = np.bincount(positions.astype(np.intp), minlength=self.width)
        share = counts / len(positions)
        values = np.eye(self.width)
        if not share[-1]:
            values[-1] = share  # what training never saw counts as the average
        is_seen = share > 0
        features = Features(values[:, is_seen], np.diag((share * (1 - share))[is_seen]))
        return (features for _ in ramps)


def repeated_levels(
    values: Column, basis: Basis, most: int | None = None
) -> tuple[list[Level], float]:
    """Return those that enough rows share, by frequency, and the share of the rest."""
    factor = values.levels()
    codes = factor.codes[basis.counted]
    counts = np.bincount(codes)
    first = np.full(len(counts), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.lexsort([first, -counts])[: np.count_nonzero(counts >= basis.least_rows)][
        :most
    ]
    rare_share = float(1 - counts[order].sum() / counts.sum())
    return [factor.levels[code] for code in order], rare_share
