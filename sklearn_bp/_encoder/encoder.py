"""All the encodings of a table, side by side."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._inputs.columns import Column, Frame
from .._network.arrays import Array, Matrix
from .aspects import ASPECTS
from .base import Encoding, Histogram, Supervised
from .levels import Levels
from .schema import Schema, hold_to

# Few rows, or very many columns, get fewer bins.
_MAX_BINS, _ROWS_PER_BIN, _BINS_IN_ALL = 32, 4, 40_000


class Encoded(NamedTuple):
    """Rows in the compact form from which their slots are made."""

    positions: Array  # a column per histogram
    scores: Array  # the slots of the supervised encodings
    times: Array  # of the `time_feature`, or NaN

    def take(self, rows: Array | slice) -> "Encoded":
        """Return some of the rows."""
        return Encoded(*(values[rows] for values in self))


@dataclass(frozen=True, eq=False)
class Encoder:
    """The slots of the histograms come first, and those of the supervised follow."""

    kinds: list[str]  # what each column held in `fit`
    zones: list[str]  # as in `Column`
    time_column: int | None
    histograms: list[Histogram]
    supervised: list[Supervised]

    @classmethod
    def learn(cls, schema: Schema, counted: Array) -> tuple[Self, Array, list[Any]]:
        """Return the encoder, the rows' positions, and what each supervised one located.

        Only what varies in the `counted` rows is kept. The supervised are not yet fitted.
        """
        most = min(counted.sum() // _ROWS_PER_BIN, _BINS_IN_ALL // schema.n_columns)
        n_bins = int(np.clip(most, 2, _MAX_BINS))
        histograms, positions, supervised, located = [], [], [], []
        for kind, column, aspect, values in schema.read(counted):
            encoding = kind.learn(column, aspect, values, counted, n_bins)
            if isinstance(encoding, Supervised):
                supervised.append(encoding)
                located.append(encoding.locate(values))
            elif isinstance(encoding, Histogram):
                found = encoding.locate(values).astype(np.float32)
                if np.ptp(found[counted]):
                    histograms.append(encoding)
                    positions.append(found)
        if not histograms:  # one constant gives a constant model
            histograms = [Levels(0, "levels", [], 1.0)]
            positions = [np.zeros(len(counted), np.float32)]
        encoder = cls(
            schema.kinds, schema.zones, schema.time_column, histograms, supervised
        )
        return encoder, np.transpose(positions), located

    def fit(
        self, located: Iterable[Any], y: Array, sample_weight: Array, parts: Array
    ) -> tuple[Self, list[Array]]:
        """Fit the supervised encodings, and return each one's cross-fitted scores too."""
        pairs = zip(self.supervised, located, strict=True)
        fits = [encoding.fit(rows, y, sample_weight, parts) for encoding, rows in pairs]
        return replace(self, supervised=[e for e, _ in fits]), [s for _, s in fits]

    def __iter__(self) -> Iterator[Encoding]:
        return iter([*self.histograms, *self.supervised])

    def read(self, frame: Frame, index: int, warn: Callable[[str], None]) -> Column:
        """Return a column of new rows, which must hold what it held in `fit`."""
        name = frame.names[index]
        column = hold_to(self.kinds[index], frame[index], name)
        if {column.zone, self.zones[index]} == {"naive", "zoned"}:
            warn(
                f"Column {name!r} has gained or lost a time zone since fit. Times without "
                "one count as UTC, so the hours may be shifted. Give the times as in fit."
            )
        return column

    def encode(self, frame: Frame, warn: Callable[[str], None]) -> Encoded:
        """Read new rows."""
        frame.unpack()
        positions = np.empty((frame.shape[0], len(self.histograms)), np.float32, "F")
        located: list[Any] = list(self)
        times = np.full(frame.shape[0], np.nan)
        for index, encodings in self._by_column.items():
            column, doubt = self.read(frame, index, warn), None
            for place, encoding in encodings:
                found = encoding.locate(values := ASPECTS[encoding.aspect](column))
                doubt = encoding.doubt(values, found)  # the last knows the most levels
                if place < len(self.histograms):
                    positions[:, place] = found
                else:
                    located[place] = found
            if index == self.time_column:
                times = column.numbers()
            if doubt:
                warn(f"Column {frame.names[index]!r} {doubt}")
        return self.scored(positions, located[len(self.histograms) :], times)

    def scored(self, positions: Array, located: Iterable[Any], times: Array) -> Encoded:
        """Complete new rows with the scores of what the supervised encodings located."""
        pairs = zip(self.supervised, located, strict=True)
        scores = [encoding.scores(rows) for encoding, rows in pairs]
        return Encoded(positions, side_by_side(scores, len(times)), times)

    def slots(self, rows: Encoded) -> Matrix:
        """Return a CSR row of slots for each."""
        (positions, scores, _), first = rows, self._borders
        n, width = positions.shape[1], 2 * positions.shape[1] + scores.shape[1]
        data, indices = (np.empty((len(scores), width), t) for t in (np.float32, np.int32))
        positions = np.ascontiguousarray(positions)
        below = np.floor(positions)
        share, slots = positions - below, below.astype(np.int32) + first[:-1]
        np.concatenate([1 - share, share, scores], axis=1, out=data)
        indices[:, :n], indices[:, n : 2 * n] = slots, slots + 1
        indices[:, 2 * n :] = first[-1] + np.arange(scores.shape[1])
        starts = np.arange(0, data.size + 1, width, dtype=np.int32)
        shape = len(data), first[-1] + scores.shape[1]
        matrix = sparse.csr_array((data.ravel(), indices.ravel(), starts), shape)
        matrix.eliminate_zeros()
        return matrix

    def by_column(self, slots: Matrix) -> Matrix:
        """Part rows of slots into a row for each column and sample, in that order."""
        slots, (n_rows, width) = slots.tocoo(), slots.shape
        where = self.owners[slots.col] * n_rows + slots.row, slots.col
        return sparse.csr_array((slots.data, where), (len(self.kinds) * n_rows, width))

    @cached_property
    def owners(self) -> Array:
        """The column to which each slot belongs."""
        return np.repeat([e.column for e in self], [e.width for e in self])

    @cached_property
    def clock(self) -> Any:
        """The index of the histogram of the `time_feature` itself, if there is one."""
        found = self._by_column.get(self.time_column)
        return found[0][0] if found else None

    @cached_property
    def _by_column(self) -> dict[Any, list[tuple[int, Encoding]]]:
        encodings: dict[int, list[tuple[int, Encoding]]] = {}
        for place, encoding in enumerate(self):
            encodings.setdefault(encoding.column, []).append((place, encoding))
        return encodings

    @cached_property
    def _borders(self) -> Array:
        return np.cumsum([0, *(e.width for e in self.histograms)], dtype=np.int32)

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        encodings = [
            {"type": e.name} | {f.name: getattr(e, f.name) for f in fields(e)} for e in self
        ]
        return {
            "kinds": self.kinds,
            "zones": self.zones,
            "time_column": self.time_column,
            "encodings": encodings,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        stored = map(dict, plain["encodings"])
        encodings = [Encoding.by_name[given.pop("type")](**given) for given in stored]
        histograms = [e for e in encodings if isinstance(e, Histogram)]
        return cls(
            plain["kinds"],
            plain["zones"],
            plain["time_column"],
            histograms,
            encodings[len(histograms) :],
        )

    def is_valid(self) -> bool:
        """Tell whether encodings that were loaded are sound."""
        columns = range(len(self.kinds) * (len(self.kinds) == len(self.zones)))
        return all(
            e.column in columns and e.aspect in ASPECTS and e.is_valid() for e in self
        )


def side_by_side(scores: list[Array], n_rows: int) -> Array:
    """Join the scores of any number of supervised encodings."""
    return np.hstack([np.empty((n_rows, 0)), *scores], dtype=np.float32)
