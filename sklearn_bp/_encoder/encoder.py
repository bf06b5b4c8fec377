"""All the encodings of a table, side by side."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._network.arrays import Array, Sparse
from .._table.frame import Frame
from .._table.schema import Schema, Warn
from .._table.table import Table
from .aspects import ASPECTS
from .base import Basis, Encoding, Located, Supervised, Unsupervised
from .levels import FEW_LEVELS, Levels
from .plans import plan_for

# Few rows, or very many columns, get fewer bins.
_MAX_BINS, _ROWS_PER_BIN, _BINS_IN_ALL = 32, 4, 40_000
_MAX_LEVELS, _LEVELS_IN_ALL = 400, 16_000  # that get a slot of their own


class Encoded(NamedTuple):
    """Rows in the compact form from which their slots are made."""

    positions: Array  # (n_rows, n_unsupervised), float32
    scores: Array  # (n_rows, n_scores), float32: the slots of the supervised encodings

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.positions)

    def take(self, rows: Array | slice) -> "Encoded":
        """Return some of the rows."""
        return Encoded(self.positions[rows], self.scores[rows])


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns rows into slots: first those of the unsupervised encodings, then the others."""

    schema: Schema
    unsupervised: list[Unsupervised]
    supervised: list[Supervised]

    @classmethod
    def learn(cls, table: Table, counted: Array) -> tuple[Self, Array, list[Located]]:
        """Return the encoder, the rows' positions, and what each supervised one located.

        Only what varies in the `counted` rows is kept. The supervised are not yet fitted.
        """
        most = min(counted.sum() // _ROWS_PER_BIN, _BINS_IN_ALL // len(table.columns))
        n_bins = int(np.clip(most, 2, _MAX_BINS))
        n_levels = np.clip(_LEVELS_IN_ALL // len(table.columns), FEW_LEVELS, _MAX_LEVELS)
        unsupervised, positions, supervised, located = [], [], [], []
        for index, (column, role) in enumerate(
            zip(table.columns, table.roles, strict=True)
        ):
            basis = Basis(
                counted, n_bins, role.least_rows, n_levels, table.signs[index] != 0
            )
            for aspect, kind in plan_for(column, role, counted):
                values = ASPECTS[aspect](column)
                encoding = kind.learn(index, aspect, values, basis)
                if isinstance(encoding, Supervised):
                    supervised.append(encoding)
                    located.append(encoding.locate(values))
                elif isinstance(encoding, Unsupervised):
                    found = encoding.locate(values).astype(np.float32)
                    if np.ptp(found[counted]):
                        unsupervised.append(encoding)
                        positions.append(found)
        if not unsupervised:  # one constant gives a constant model
            unsupervised = [Levels(0, "levels", [], 1.0)]
            positions = [np.zeros(table.n_rows, np.float32)]
        encoder = cls(table.schema, unsupervised, supervised)
        return encoder, np.column_stack(positions), located

    def fit(
        self,
        located: Iterable[Located],
        y_for: Callable[[Supervised], Array],
        sample_weight: Array,
        parts: Array,
    ) -> tuple[Self, list[Array]]:
        """Fit the supervised encodings, and return each one's cross-fitted scores too."""
        fitted, scores = [], []
        for encoding, rows in zip(self.supervised, located, strict=True):
            encoding, cross_fitted = encoding.fit(
                rows, y_for(encoding), sample_weight, parts
            )
            fitted.append(encoding)
            scores.append(cross_fitted)
        return replace(self, supervised=fitted), scores

    def __iter__(self) -> Iterator[Encoding]:
        return iter([*self.unsupervised, *self.supervised])

    def encode(self, frame: Frame, warn: Warn) -> Encoded:
        """Read new rows, each column once."""
        frame.unpack()
        n_unsupervised = len(self.unsupervised)
        positions = np.empty((frame.shape[0], n_unsupervised), np.float32, order="F")
        located: dict[int, Located] = {}
        for index, encodings in self._by_column.items():
            column, doubt = self.schema.read(frame, index, warn), None
            for place, encoding in encodings:
                values = ASPECTS[encoding.aspect](column)
                found = encoding.locate(values)
                doubt = encoding.doubt(values, found)  # the last knows the most levels
                if place < n_unsupervised:
                    positions[:, place] = found
                else:
                    located[place] = found
            if doubt:
                warn(f"Column {frame.names[index]!r} {doubt}")
        return self.scored(positions, (located[place] for place in sorted(located)))

    def scored(self, positions: Array, located: Iterable[Located]) -> Encoded:
        """Complete new rows with the scores of what the supervised encodings located."""
        pairs = zip(self.supervised, located, strict=True)
        scores = [encoding.scores(rows) for encoding, rows in pairs]
        return Encoded(positions, side_by_side(scores, len(positions)))

    def slots(self, rows: Encoded) -> Sparse:
        """Return the rows' slots, as a CSR matrix of (n_rows, n_slots)."""
        positions, scores = np.ascontiguousarray(rows.positions), rows.scores
        n_rows, n = positions.shape
        first_slots, first_score = self._borders[:-1], self._borders[-1]
        # A position fills the slots on either side of it, and a score fills its own.
        width = 2 * n + scores.shape[1]
        data = np.empty((n_rows, width), np.float32)
        indices = np.empty((n_rows, width), np.int32)
        below = np.floor(positions)
        share = positions - below
        np.concatenate([1 - share, share, scores], axis=1, out=data)
        indices[:, :n] = below.astype(np.int32) + first_slots
        indices[:, n : 2 * n] = indices[:, :n] + 1
        indices[:, 2 * n :] = first_score + np.arange(scores.shape[1])
        starts = np.arange(0, data.size + 1, width, dtype=np.int32)
        shape = n_rows, first_score + scores.shape[1]
        matrix = sparse.csr_array((data.ravel(), indices.ravel(), starts), shape)
        matrix.eliminate_zeros()
        return matrix

    def by_column(self, slots: Sparse) -> Sparse:
        """Give each column's slots a row of their own: (n_columns · n_rows, n_slots)."""
        n_rows, n_slots = slots.shape
        entries = slots.tocoo()
        rows = self.column_of_slot[entries.col] * n_rows + entries.row
        shape = self.schema.n_columns * n_rows, n_slots
        return sparse.csr_array((entries.data, (rows, entries.col)), shape)

    @cached_property
    def column_of_slot(self) -> Array:
        """(n_slots,) the column to which each slot belongs."""
        return np.repeat([e.column for e in self], [e.width for e in self])

    def is_valid(self) -> bool:
        """Tell whether encodings that were loaded are sound."""
        columns = range(self.schema.n_columns)
        return all(
            e.column in columns and e.aspect in ASPECTS and e.is_valid() for e in self
        )

    @cached_property
    def _by_column(self) -> dict[int, list[tuple[int, Encoding]]]:
        """Each column's encodings, with their places among all."""
        encodings: dict[int, list[tuple[int, Encoding]]] = {}
        for place, encoding in enumerate(self):
            encodings.setdefault(encoding.column, []).append((place, encoding))
        return encodings

    @cached_property
    def _borders(self) -> Array:
        return np.cumsum([0, *(e.width for e in self.unsupervised)], dtype=np.int32)


def side_by_side(scores: list[Array], n_rows: int) -> Array:
    """Join the scores of any number of supervised encodings."""
    return np.hstack([np.empty((n_rows, 0)), *scores], dtype=np.float32)
