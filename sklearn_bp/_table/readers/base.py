"""What a reader is, and how those that parse text treat the cells that they cannot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NoReturn, TypeAlias

import numpy as np

from ..._network.arrays import Array
from ..column import Column, Level, Name

# Is told what is suspect about a column.
Warn: TypeAlias = Callable[[str], None]

# How libraries write a missing value, and how people do. The latter are counted in a
# warning.
WRITTEN_MISSING = frozenset({"", "na", "n/a", "<na>", "nan", "nat", "none", "null", "#n/a"})
_TYPED_MISSING = frozenset({"?", "-", "--", "–", "—", ".", "n.a.", "missing", "unknown"})
# A column may have this share of other unparsable cells. It may have up to half if they are
# at most so many different words, beside at least so many different parsed values.
_FEW, _FEW_WORDS, _MANY_VALUES = 0.05, 3, 20
_FIRST_LEVELS = 40  # are parsed first, to reject a column quickly


@dataclass(frozen=True)
class Reader(ABC):
    """Reads one column of any rows alike. Its fields are its stored form."""

    name: ClassVar[str]  # under which it is stored

    @property
    def gives(self) -> str:
        """The kind of the columns that `read` returns."""
        return self.name

    @abstractmethod
    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        """Return the column as the encoder takes it, or raise if it cannot be that."""

    def for_drift(self, column: Column) -> Column:
        """Return what is counted of a column that was read, to see whether it changes."""
        return column

    def refuse(self, column: Column, name: Name) -> NoReturn:
        """Raise for a column that holds another kind of thing."""
        raise ValueError(
            f"Column {name!r} held {self.gives} in fit, but now it holds {column.kind}. "
            f"Convert it to {self.gives}."
        )


@dataclass(frozen=True)
class Ignored(Reader):
    """A column that is not used: an empty one, or a row number."""

    name = "ignored"

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        return column

    def for_drift(self, column: Column) -> Column:
        levels, codes, _ = column.levels()
        return Column(
            "numbers", np.array([np.nan if v is None else 0 for v in levels])[codes]
        )


class Cells:
    """A column's distinct values, for a reader to parse each once."""

    def __init__(self, column: Column) -> None:
        self.levels, self.codes, _ = column.levels()
        self.counts = np.bincount(self.codes, minlength=len(self.levels))

    def seem(self, parse: Callable[[Level], object]) -> bool:
        """Tell quickly whether any but a few of the first values can be parsed."""
        first = [level for level in self.levels[:_FIRST_LEVELS] if not _is_marker(level)]
        n_parsed = sum(parse(level) is not None for level in first)
        return n_parsed > 0 and 2 * n_parsed >= len(first) - _FEW_WORDS

    def are_mostly(self, is_parsed: Array) -> bool:
        """Tell whether the cells that were not parsed are few enough to be missing."""
        odd = [
            code for code in self._unparsed(is_parsed) if not _is_marker(self.levels[code])
        ]
        n_odd, n_parsed = self.counts[odd].sum(), self.counts[is_parsed].sum()
        if len(odd) <= _FEW_WORDS and is_parsed.sum() >= _MANY_VALUES:
            return bool(n_odd <= n_parsed)
        return bool(n_parsed and n_odd <= _FEW * (n_odd + n_parsed))

    def spread(
        self, values: Sequence[float] | Array, what: str, name: Name, warn: Warn
    ) -> Array:
        """Return the rows' values, given each level's or NaN, and tell of the odd cells."""
        values = np.asarray(values, float)
        is_parsed = ~np.isnan(values)
        odd = [
            code
            for code in self._unparsed(is_parsed)
            if str(self.levels[code]).strip().lower() not in WRITTEN_MISSING
        ]
        foreign = [code for code in odd if not _is_marker(self.levels[code])]
        if self.counts[foreign].sum() > self.counts[is_parsed].sum():
            example = self.levels[foreign[0]]
            # One row with a word is a missing value, as it would be in a batch.
            if len(foreign) > _FEW_WORDS or any(c.isdigit() for c in str(example)):
                raise ValueError(
                    f"Column {name!r} must hold {what}, written as in fit, but it holds "
                    f"{example!r:.60}."
                )
        if odd:
            warn(
                f"Column {name!r} holds {what}, except in {self.counts[odd].sum():,} "
                f"cell(s) such as {self.levels[odd[0]]!r:.60}. Those were read as missing "
                "values."
            )
        return np.asarray(values[self.codes])

    def _unparsed(self, is_parsed: Array) -> list[int]:
        codes: list[int] = np.flatnonzero(~is_parsed & (self.counts > 0)).tolist()
        return codes


def _is_marker(level: Level) -> bool:
    """Tell whether this is a usual way to say that there is no value."""
    text = str(level).strip().lower()
    is_spreadsheet_error = text.startswith("#") and text.endswith(("!", "?"))
    return text in WRITTEN_MISSING or text in _TYPED_MISSING or is_spreadsheet_error
