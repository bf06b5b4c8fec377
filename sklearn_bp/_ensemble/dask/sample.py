"""Drawing the rows on which the search runs, from all the partitions of a Dask frame."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._inputs.classification import Classification
from ..._inputs.dask import is_shuffled
from ..._inputs.data import Task
from ..._inputs.labels import Labels, read_labels
from ..._network.arrays import Array
from ..._rows.dask import persisted
from .frame import DaskFrame, Piece, join

# The most rows and the most values to draw, and the range of a rare class's quota of rows.
_ROWS, _VALUES, _ROWS_OF_RARE = 120_000, 10**7, (30, 1000)
_HELD_OUT = 1 / 6  # of those. The others are the sample.


class Drawn(NamedTuple):
    """Some rows, with weights that stand for all."""

    rows: Piece
    numbers: list[Array]  # for each piece of the frame, those of its rows that were drawn


@dataclass(frozen=True, kw_only=True)
class SampledFrame:
    """All the rows on the cluster, and two small parts of them in this process."""

    frame: DaskFrame
    sample: Drawn
    held_out: Drawn
    task: Task  # classes are counted in all the rows; y's moments come from the sample
    n_counted: int  # rows that have any weight
    mean_weight: float  # of those
    seed: int

    @property
    def is_whole(self) -> bool:
        """Whether the sample is all the rows."""
        return len(self.sample.rows.y) == self.frame.shape[0]

    @property
    def row_numbers(self) -> Array:
        """Those of the sample, among all the rows."""
        pairs = zip(self.frame.cuts, self.sample.numbers, strict=False)
        return np.concatenate([start + numbers for start, numbers in pairs])


def draw_sample(
    frame: DaskFrame, seed: Callable[[], int], cleanup: ExitStack
) -> SampledFrame:
    """Draw by strata, so that a rare class, or a y that is rarely other than 0, is seen."""
    if is_shuffled(frame.pieces[0]):  # or the sample's rows could not be found again
        frame.pieces = cleanup.enter_context(persisted(frame.pieces))
    tasks, strata_of_pieces, counts = zip(
        *frame.compute(partial(_describe, frame.task)), strict=True
    )
    task, strata = frame.task.merge(tasks), Classification().merge(strata_of_pieces)
    if isinstance(task, Classification):
        list(task.cautions())  # raises if every row is a class of its own

    n_rows, n_columns = frame.shape
    n_wanted = min(_ROWS, _VALUES / n_columns)
    if 2 * n_wanted >= n_rows:  # a refit would add little
        n_wanted *= 2
    least = np.clip(n_wanted / len(strata.totals), *_ROWS_OF_RARE)
    drawn_shares = np.maximum(n_wanted / n_rows, least / strata.totals).clip(max=1)
    held_shares, own_seed = np.zeros(len(drawn_shares)), 0
    if (drawn_shares < 1).any():
        held_shares = np.where(
            strata.totals > _ROWS_OF_RARE[0], _HELD_OUT * drawn_shares, 0
        )
        own_seed = seed()

    draw = partial(_draw, strata.classes, held_shares, drawn_shares, own_seed)
    held_out, sample = (
        Drawn(join([part.rows for part in parts]), [part.numbers[0] for part in parts])
        for parts in zip(*frame.compute(draw, frame.cuts), strict=True)
    )
    mean_weight = task.m / max(sum(counts), 1)
    if not isinstance(task, Classification):  # the networks keep the sample's units
        task = task.describe(sample.rows.y, sample.rows.sample_weight)
    return SampledFrame(
        frame=frame,
        sample=sample,
        held_out=held_out,
        task=task,
        n_counted=sum(counts),
        mean_weight=mean_weight,
        seed=own_seed,
    )


# The rest runs on the workers.


def _strata(y: Labels | Array) -> Labels:
    if isinstance(y, Labels) and not y.multilabel:
        return y
    values = np.asarray(y)
    return read_labels(values.reshape(len(values), -1).any(axis=1))


def _describe(task: Task, piece: Piece) -> tuple[Task, Classification, int]:
    strata = Classification().describe(_strata(piece.y), None)
    n_counted = int(np.count_nonzero(piece.sample_weight))
    return task.describe(piece.y, piece.sample_weight), strata, n_counted


def _draw(
    strata: Array,
    held_shares: Array,
    drawn_shares: Array,
    seed: int,
    piece: Piece,
    start: int,
) -> tuple[Drawn, Drawn]:
    """Give each row a random number, which may put it among the held-out or the sample."""
    numbers = np.random.default_rng([seed, start]).random(len(piece.sample_weight))
    codes = _strata(piece.y).recode(strata).codes

    def between(low: Array, high: Array) -> Drawn:
        rows = np.flatnonzero((low <= numbers) & (numbers < high))
        weights = piece.sample_weight[rows] / (high - low)[rows]
        return Drawn(
            Piece(piece.X.take(rows, axis=0), np.asarray(piece.y[rows]), weights), [rows]
        )

    held, drawn = held_shares[codes], drawn_shares[codes]
    return between(np.zeros(len(codes)), held), between(held, drawn)
