"""Encoding a Dask frame where it lives, with target means from all of its rows."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed

from ..._encoder.aspects import ASPECTS
from ..._encoder.encoder import Encoded, Encoder
from ..._encoder.target_means import TargetMeans
from ..._inputs.data import Task
from ..._inputs.duplicates import find_duplicates
from ..._network.arrays import Array
from ..._rows.base import Kernel, Sums, add
from ..._rows.dask import large_graphs, persisted, sum_on_workers
from ..._table.column import Column, Level
from ..._table.frame import Frame
from ..._table.schema import ignore
from ..._table.table import Role
from ..encoded import blocks_of_slots
from ..splitting import N_PARTS
from ..targets import Targets
from .frame import Piece
from .sample import SampledFrame

_FAN_IN = 8
_MAX_LEVELS = 200_000  # of a column; those of most weight are kept


@dataclass(frozen=True, kw_only=True)
class EncodedGroup:
    """Encoded rows on one worker."""

    positions: Array  # (n_rows, n_unsupervised)
    # (n_rows, n_scores) to train on: they hold nothing of a row's own y.
    cross_fitted: Array
    scores: Array  # (n_rows, n_scores) that the rows would get if they were new
    targets: Targets
    is_trained: Array  # (n_rows,) false for the rows that are held out


@dataclass(frozen=True)
class EncodedFrame:
    """All the rows, encoded, in delayed `EncodedGroup`s that stay on the workers."""

    encoder: Encoder
    groups: list[Delayed]

    def sum(self, kernel: Kernel) -> Sums:
        """Run `kernel` on the slots of the training rows, block by block, and add up."""
        bare = replace(self.encoder, supervised=[])  # the groups have the scores
        return self.sum_groups(partial(_sum_blocks, bare, kernel))

    def sum_groups(self, function: Callable[[EncodedGroup], Sums]) -> Sums:
        """Add up a `function` of each whole group."""
        return sum_on_workers(_call, function, [[group] for group in self.groups])


class _Read(NamedTuple):
    """A piece of the frame that lacks only its target means."""

    rows: EncodedGroup
    columns: dict[int, Column]  # by the place of their encoding among the supervised
    parts: Array  # (n_rows,) for cross-fitting


class _Tally(NamedTuple):
    levels: Sequence[Level]
    keys: Sequence[Level]  # which the spellings of one level share
    n_rows: Array  # (n_levels,)
    sums: Array  # (n_levels, n_parts, 1 + n_scores): the weight, and the weighted targets


def encode_frame(
    cluster: SampledFrame,
    roles: list[Role],
    encoder: Encoder,
    scores: Array,
    like: Targets,
    cleanup: ExitStack,
) -> EncodedFrame:
    """Encode every row once, and keep the result until `cleanup` closes.

    `encoder` was fitted on the sample, whose cross-fitted `scores` and targets are given.
    """
    frame, picked = cluster.frame, cluster.sample.numbers
    own_scores = np.split(scores, np.cumsum([len(rows) for rows in picked])[:-1])
    to_targets = partial(
        targets_like, like.take(slice(0)), cluster.task, cluster.mean_weight
    )
    tasks = frame.map(
        partial(_read, encoder, to_targets),
        cluster.held_out.numbers,
        picked,
        own_scores,
        frame.cuts + cluster.seed,
    )
    with large_graphs(), persisted(tasks) as pieces:
        supervised, cross_fitted = list(encoder.supervised), {}
        means = {i: e for i, e in enumerate(supervised) if isinstance(e, TargetMeans)}
        tallies = dask.compute(*(_tally_all(place, pieces) for place in means))
        for (place, encoding), tally in zip(means.items(), tallies, strict=True):
            least_rows = roles[encoding.column].least_rows
            supervised[place], cross_fitted[place] = _fit_means(encoding, tally, least_rows)
        encoder = replace(encoder, supervised=supervised)
        join = dask.delayed(partial(_join, encoder, cross_fitted))
        groups = [join(*pieces[slice(*frame.cuts.searchsorted(g))]) for g in frame.groups]
        return EncodedFrame(encoder, cleanup.enter_context(persisted(groups)))


def targets_like(like: Targets, task: Task, mean_weight: float, piece: Piece) -> Targets:
    """Return a piece's y and weights, in the units of the sample's."""
    values, s = task.encode(piece.y, piece.sample_weight)
    s = np.ones(len(values)) if s is None else s
    return replace(like, values=values, sample_weight=s / mean_weight)


def _tally_all(place: int, pieces: list[Delayed]) -> Delayed:
    tallies = [dask.delayed(_tally)(place, piece) for piece in pieces]
    while len(tallies) > 1:
        starts = range(0, len(tallies), _FAN_IN)
        tallies = [dask.delayed(_add_tallies)(*tallies[i : i + _FAN_IN]) for i in starts]
    return tallies[0]


def _fit_means(
    encoding: TargetMeans, tally: _Tally, least_rows: int
) -> tuple[TargetMeans, Array]:
    """Return it fitted, and the cross-fitted scores: (n_levels + 1, n_parts, n_scores)."""
    is_repeated = np.count_nonzero(tally.sums[..., 0], axis=1) > 1
    is_repeated &= tally.n_rows >= least_rows
    rare = tally.sums[~is_repeated].sum(axis=0, keepdims=True)
    sums = np.concatenate([tally.sums[is_repeated], rare])
    encoding = replace(
        encoding,
        levels=[tally.levels[code] for code in np.flatnonzero(is_repeated).tolist()],
        rare_share=float(rare[..., 0].sum() / sums[..., 0].sum()),
    )
    # Pool the rows of each level and part into one row, with their total weight.
    s, *totals = sums.reshape(-1, sums.shape[2]).T
    codes, parts = np.divmod(np.arange(len(s)), N_PARTS)
    fitted, scores = encoding.fit(codes, totals / np.where(s > 0, s, 1), s, parts)
    spread = np.sqrt(np.average(scores**2, axis=0, weights=s).sum()) or 1
    fitted = replace(fitted, target_means=fitted.target_means / spread)
    return fitted, scores.reshape(len(sums), N_PARTS, -1) / spread


# The rest runs on the workers.


def _read(
    encoder: Encoder,
    to_targets: Callable[[Piece], Targets],
    piece: Piece,
    held_out: Array,
    picked: Array,
    picked_scores: Array,
    seed: int,
) -> _Read:
    frame, targets = Frame(piece.X), to_targets(piece)
    rows = encoder.encode(frame, ignore)  # one partition may well differ from the sample
    cross_fitted = rows.scores.copy()
    cross_fitted[picked] = picked_scores
    columns = {
        place: ASPECTS[e.aspect](encoder.schema.read(frame, e.column, ignore))
        for place, e in enumerate(encoder.supervised)
        if isinstance(e, TargetMeans)
    }
    parts = np.random.default_rng(seed).integers(N_PARTS, size=rows.n_rows, dtype=np.int8)
    if columns:  # as in memory, duplicates of a row share a part
        codes = (column.levels().codes for column in columns.values())
        matrix = np.column_stack([rows.positions, *codes])
        if (duplicates := find_duplicates(matrix, targets.values)) is not None:
            parts = parts[duplicates]
    group = EncodedGroup(
        positions=rows.positions,
        cross_fitted=cross_fitted,
        scores=rows.scores,
        targets=targets,
        is_trained=np.isin(np.arange(rows.n_rows), held_out, invert=True),
    )
    return _Read(group, columns, parts)


def _tally(place: int, piece: _Read) -> _Tally:
    column = piece.columns[place]
    levels, codes, _ = column.levels()
    keys = list(map(column.key, levels)) if column.key else levels
    s = piece.rows.targets.sample_weight * piece.rows.is_trained
    cells, terms = (
        codes * N_PARTS + piece.parts,
        [s, *(piece.rows.targets.for_scores(logs=TargetMeans.takes_logs) * s)],
    )
    sums = np.transpose([np.bincount(cells, t, len(levels) * N_PARTS) for t in terms])
    n_rows = np.bincount(codes, s > 0, len(levels))
    return _add_tallies(
        _Tally(levels, keys, n_rows, sums.reshape(len(levels), N_PARTS, -1))
    )


def _add_tallies(*tallies: _Tally) -> _Tally:
    index: dict[Level, int] = {}
    codes = [index.setdefault(key, len(index)) for tally in tallies for key in tally.keys]
    levels = dict(zip(codes, (v for tally in tallies for v in tally.levels), strict=True))
    n_rows = np.bincount(codes, np.concatenate([tally.n_rows for tally in tallies]))
    sums, keys = np.zeros((len(index), *tallies[0].sums.shape[1:])), list(index)
    np.add.at(sums, codes, np.concatenate([tally.sums for tally in tallies]))
    kept = np.argsort(-sums[..., 0].sum(axis=1), kind="stable")[:_MAX_LEVELS].tolist()
    return _Tally(
        [levels[c] for c in kept], [keys[c] for c in kept], n_rows[kept], sums[kept]
    )


def _join(encoder: Encoder, cross_fitted: dict[int, Array], *pieces: _Read) -> EncodedGroup:
    """Fill in the target means, and join the pieces of one group."""
    groups = [piece.rows for piece in pieces]
    joined = EncodedGroup(
        positions=np.concatenate([group.positions for group in groups]),
        cross_fitted=np.concatenate([group.cross_fitted for group in groups]),
        scores=np.concatenate([group.scores for group in groups]),
        targets=replace(
            groups[0].targets,
            values=np.concatenate([group.targets.values for group in groups]),
            sample_weight=np.concatenate([group.targets.sample_weight for group in groups]),
        ),
        is_trained=np.concatenate([group.is_trained for group in groups]),
    )
    parts = np.concatenate([piece.parts for piece in pieces])
    borders = np.cumsum([0, *(encoding.width for encoding in encoder.supervised)])
    for place, table in cross_fitted.items():
        encoding, own = encoder.supervised[place], slice(borders[place], borders[place + 1])
        codes = np.concatenate([encoding.locate(piece.columns[place]) for piece in pieces])
        joined.cross_fitted[:, own] = table[codes, parts]
        joined.scores[:, own] = encoding.scores(codes)
    return joined


def _call(function: Callable[[EncodedGroup], Sums], group: EncodedGroup) -> Sums:
    return function(group)


def _sum_blocks(encoder: Encoder, kernel: Kernel, group: EncodedGroup) -> Sums:
    weights = group.targets.sample_weight * group.is_trained
    rows = Encoded(group.positions, group.cross_fitted)
    blocks = blocks_of_slots(encoder, rows, replace(group.targets, sample_weight=weights))
    first = add(None, kernel(next(blocks)))
    return reduce(add, map(kernel, blocks), first)
