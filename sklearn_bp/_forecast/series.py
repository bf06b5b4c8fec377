"""Finding a row's series."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._encoder.levels import Levels
from .._network.arrays import Array
from .._table.column import Column


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """The series of `fit`. A row's *codes* are its levels' indices, one per column."""

    columns: list[Levels]  # each with all its levels; with none, there is one series
    keys: Array  # (n_series,) ascending: the series' codes, each joined into one number

    @classmethod
    def learn(cls, columns: dict[int, Column], rows: Array) -> Self:
        """List the series that occur in these rows."""
        encodings = []
        for index, column in columns.items():
            levels, codes, _ = column.levels()
            present = [levels[code] for code in np.unique(codes[rows])]
            encodings.append(Levels(index, "levels", present, 0.0))
        if math.prod(encoding.width for encoding in encodings) > 2**53:
            raise ValueError(
                "The columns of series_features have too many combinations of levels. Name "
                "only those that are needed to tell the series apart."
            )
        empty = cls(encodings, np.empty(0, np.int64))
        codes = empty.codes([column.take(rows) for column in columns.values()], len(rows))
        return cls(encodings, np.unique(codes @ empty.strides))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def strides(self) -> Array:
        """(n_columns,) by what each code is multiplied in a key."""
        return np.cumprod([1, *(e.width for e in self.columns)], dtype=np.int64)[:-1]

    @property
    def own_codes(self) -> Array:
        """(n_series, n_columns) those of the series."""
        widths = np.array([encoding.width for encoding in self.columns], np.int64)
        return np.asarray(self.keys[:, np.newaxis] // self.strides % widths)

    def codes(self, columns: list[Column], n_rows: int) -> Array:
        """Return (n_rows, n_columns) codes. A new level gets the one after the last."""
        codes = np.empty((n_rows, len(columns)), np.int64)
        for place, (encoding, column) in enumerate(zip(self.columns, columns, strict=True)):
            codes[:, place] = encoding.locate(column)
        return codes

    def find(self, codes: Array) -> Array:
        """Return each row's series, or `n_series` for one that is new."""
        keys = codes @ self.strides
        found = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return np.where(self.keys[found] == keys, found, len(self))
