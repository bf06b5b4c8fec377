"""What each column held in `fit`, which new rows are held to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from .column import Column
from .frame import Frame
from .spelling import read_dates
from .times import stamps_as_dates

# Is told what is suspect about new rows.
Warn: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Schema:
    """Reads the columns of new rows as they were read in `fit`."""

    kinds: list[str]  # as in `Column`, like the zones
    zones: list[str]

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        return len(self.kinds)

    def read(self, frame: Frame, index: int, warn: Warn) -> Column:
        """Return one column of new rows, or raise if it holds another kind of thing."""
        name = frame.names[index]
        column = as_kind(self.kinds[index], frame[index], name)
        if {column.zone, self.zones[index]} == {"naive", "zoned"}:
            warn(
                f"Column {name!r} has gained or lost a time zone since fit. Times without "
                "one count as UTC, so the hours may be shifted. Give the times as in fit."
            )
        return column


def as_kind(kind: str, column: Column, name: str | int) -> Column:
    """Return a column as the `kind` that it was in `fit`, or raise."""
    if kind == "dates" and column.kind == "text":
        column = read_dates(column, name)
    if kind == "dates" and column.kind == "numbers":
        column = stamps_as_dates(column) or column
    is_part_of_mix = kind == "text and numbers" and column.kind in {"text", "numbers"}
    if column.kind != kind and "gaps" not in {kind, column.kind} and not is_part_of_mix:
        raise ValueError(
            f"Column {name!r} held {kind} in fit, but now it holds {column.kind}. "
            f"Convert it to {kind}."
        )
    return column


def ignore(message: str) -> None:
    """Drop a warning about rows that were already read once, or are part of many."""
