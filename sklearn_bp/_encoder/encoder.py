"""All the encodings of a table, side by side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._inputs.columns import Column, Frame
from .._network.arrays import Array, Matrix
from .aspects import ASPECTS
from .base import Encoding, Histogram, Supervised
from .levels import Levels
from .schema import Schema, check_kind

# Few rows, or very many columns, get fewer bins.
_MAX_BINS, _ROWS_PER_BIN, _BINS_IN_ALL = 32, 4, 40_000


class Encoded(NamedTuple):
    """Rows in the compact form from which their slots are made."""

    positions: Array  # a column per histogram
    scores: Array  # the slots of the supervised encodings

    def take(self, rows: Array | slice) -> "Encoded":
        """Return some of the rows."""
        return Encoded(self.positions[rows], self.scores[rows])


@dataclass(frozen=True, eq=False)
class Encoder:
    """The slots of the histograms come first, and those of the supervised follow."""

    kinds: list[str]  # what each column held in `fit`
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
        for kind, column, aspect, values in schema.read():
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
            histograms = [Levels(0, "levels", [])]
            positions = [np.zeros(len(counted), np.float32)]
        encoder = cls(schema.kinds, histograms, supervised)
        return encoder, np.column_stack(positions), located

    def fit(
        self, located: Iterable[Any], y: Array, sample_weight: Array, parts: Array
    ) -> tuple[Self, list[Array]]:
        """Fit the supervised encodings, and return each one's cross-fitted scores too."""
        pairs = zip(self.supervised, located, strict=True)
        fits = [encoding.fit(rows, y, sample_weight, parts) for encoding, rows in pairs]
        return replace(self, supervised=[e for e, _ in fits]), [s for _, s in fits]

    def __iter__(self) -> Iterator[Encoding]:
        return iter([*self.histograms, *self.supervised])

    def encode(self, frame: Frame) -> Encoded:
        """Read new rows."""

        @lru_cache(1)
        def read(index: int) -> Column:
            check_kind(column := frame[index], frame.names[index], self.kinds[index])
            return column

        frame.unpack()
        located = {}
        for encoding in sorted(self, key=lambda encoding: encoding.column):
            found = encoding.locate(ASPECTS[encoding.aspect](read(encoding.column)))
            is_scored = isinstance(encoding, Supervised)
            located[encoding] = found if is_scored else found.astype(np.float32)
        positions = np.array([located.pop(encoding) for encoding in self.histograms]).T
        return self.scored(positions, located.values())

    def scored(self, positions: Array, located: Iterable[Any]) -> Encoded:
        """Complete new rows with the scores of what the supervised encodings located."""
        pairs = zip(self.supervised, located, strict=True)
        return side_by_side(positions, [encoding.scores(rows) for encoding, rows in pairs])

    def slots(self, rows: Encoded) -> Matrix:
        """Return a CSR row of slots for each."""
        (positions, scores), first = rows, self._borders
        below = np.floor(positions)
        share, slots = positions - below, below.astype(np.int32) + first[:-1]
        extra = first[-1] + np.arange(scores.shape[1], dtype=np.int32)
        indices = np.hstack([slots, slots + 1, np.broadcast_to(extra, scores.shape)])
        data = np.hstack([1 - share, share, scores], dtype=np.float32)
        filled = data != 0
        starts = np.zeros(len(data) + 1, np.int32)
        np.cumsum(filled.sum(axis=1), out=starts[1:])
        shape = len(data), first[-1] + scores.shape[1]
        return sparse.csr_array((data[filled], indices[filled], starts), shape)

    @cached_property
    def owners(self) -> Array:
        """The column to which each slot belongs."""
        return np.repeat([e.column for e in self], [e.width for e in self])

    @cached_property
    def _borders(self) -> Array:
        return np.cumsum([0, *(e.width for e in self.histograms)], dtype=np.int32)

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        encodings = [
            {"type": e.name} | {f.name: getattr(e, f.name) for f in fields(e)} for e in self
        ]
        return {"kinds": self.kinds, "encodings": encodings}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        stored = map(dict, plain["encodings"])
        encodings = [Encoding.by_name[given.pop("type")](**given) for given in stored]
        histograms = [e for e in encodings if isinstance(e, Histogram)]
        return cls(plain["kinds"], histograms, encodings[len(histograms) :])

    def is_valid(self) -> bool:
        """Tell whether encodings that were loaded are sound."""
        columns = range(len(self.kinds))
        return all(
            e.column in columns and e.aspect in ASPECTS and e.is_valid() for e in self
        )


def side_by_side(positions: Array, scores: list[Array]) -> Encoded:
    """Join the scores of several supervised encodings."""
    return Encoded(positions, np.hstack([positions[:, :0], *scores], dtype=np.float32))
