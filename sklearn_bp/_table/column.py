"""One column's values, whatever frame library held them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from .._network.arrays import Array

# One value of a categorical column. None is the missing value, and 1 is the same as 1.0.
Level: TypeAlias = str | int | float | None
Name: TypeAlias = str | int  # of a column


class Factor(NamedTuple):
    """A column as its distinct values, and each row's index among them."""

    levels: Sequence[Level]
    codes: Array  # (n_rows,)
    former: dict[int, Level] | None = None  # by code: how release 1.1 stored the level


def factorize(values: Array) -> Factor:
    """Return numbers as levels."""
    distinct, codes = np.unique(values, return_inverse=True)
    return Factor([None if v != v else v for v in distinct.tolist()], codes)


@dataclass(slots=True)
class Column:
    """A column's values, and what kind of thing they are."""

    # "numbers", "text", "text and numbers", "dates" or "durations". A column in which every
    # value is missing has the kind "gaps".
    kind: str
    # (n_rows,) numbers, with NaN where missing; dates are seconds since 1970, in UTC if
    # they have `offsets`. Or the levels of anything that was held as objects.
    values: Array | Factor
    _: KW_ONLY
    is_category: bool = False  # by its dtype
    # Of dates that have a zone: (n_rows,) each one's seconds ahead of UTC, and any name of
    # it.
    offsets: Array | None = None
    zone: str = ""
    # Of categories: gives what the spellings of one level have in common.
    key: Callable[[Level], Level] | None = None
    exact: Array | None = None  # (n_rows,) the dates or durations themselves

    def __len__(self) -> int:
        return len(self.values.codes if isinstance(self.values, Factor) else self.values)

    @property
    def is_text(self) -> bool:
        """Whether it holds any text."""
        return self.kind in ("text", "text and numbers")

    def numbers(self) -> Array:
        """Return the values as floats."""
        if isinstance(self.values, Factor):
            return np.asarray(np.array(self.values.levels, float)[self.values.codes])
        return np.asarray(self.values, float)

    def levels(self) -> Factor:
        """Return the values as categories."""
        return self.values if isinstance(self.values, Factor) else factorize(self.values)

    def take(self, rows: Array) -> "Column":
        """Return some of the rows."""
        if isinstance(self.values, Factor):
            return replace(self, values=self.values._replace(codes=self.values.codes[rows]))
        offsets = None if self.offsets is None else self.offsets[rows]
        return replace(self, values=self.values[rows], offsets=offsets, exact=None)
