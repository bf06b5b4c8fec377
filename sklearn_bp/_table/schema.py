"""How each column was read in `fit`, which new rows are held to."""

from dataclasses import dataclass
from functools import cached_property

from .column import Column
from .frame import Frame
from .readers.base import Reader, Warn

__all__ = ["Schema", "Warn", "ignore"]


@dataclass(frozen=True)
class Schema:
    """A reader for each column."""

    readers: list[Reader]

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        return len(self.readers)

    @cached_property
    def kinds(self) -> list[str]:
        """What each column holds once it is read."""
        return [reader.gives for reader in self.readers]

    def read(self, frame: Frame, index: int, warn: Warn) -> Column:
        """Return one column of new rows, whose columns are in the order of `fit`."""
        return self.readers[index].read(frame[index], frame.names[index], warn)


def ignore(message: str) -> None:
    """Drop a warning about rows that were already read once, or are part of many."""
