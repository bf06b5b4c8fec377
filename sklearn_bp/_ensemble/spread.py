"""Encoding a table where it lives, with target means from all of its rows."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from .._encoder.aspects import ASPECTS
from .._encoder.encoder import Encoded, Encoder
from .._encoder.target_means import TargetMeans
from .._inputs.columns import Column, Factor, Frame
from .._inputs.copies import find_copies, row_keys
from .._inputs.dask_table import DaskTable, Piece
from .._network.arrays import Array
from .._rows.dask import large_graphs, persisted
from .targets import Targets

_N_PARTS, _FAN_IN = 5, 8
_MAX_LEVELS = 200_000  # of a column: the heaviest

# Levels, and for each of them and each part, the sample weight and the weighted targets.
Tally = tuple[list[Any], Array]


class Read(NamedTuple):
    """A piece of the table that lacks only its target means."""

    rows: Encoded
    cross_fitted: Array  # scores for training, which hold nothing of a row's own y
    factors: dict[int, Factor]  # by the place of their encoding among the supervised
    parts: Array
    targets: Targets
    is_trained: Array


def encode_table(
    table: DaskTable, encoder: Encoder, scores: Array, form: Targets, cleanup: ExitStack
) -> tuple[Encoder, list[Any]]:
    """Return the encoder for all the rows, and keep each group of rows on its worker.

    `encoder` was fitted on the sample, whose cross-fitted `scores` are given. A group's X
    has the positions, the cross-fitted scores, and those that the rows would get if new.
    """
    own = np.split(scores, np.cumsum(list(map(len, table.picked)))[:-1])
    read = partial(_read, encoder, table.task, form.take(np.arange(0)), table.mean_weight)
    tasks = table.map(read, table.held, table.picked, own, table.cuts + table.seed)
    with large_graphs(), persisted(tasks) as pieces:
        supervised, tables = list(encoder.supervised), {}
        places = [i for i, e in enumerate(supervised) if isinstance(e, TargetMeans)]
        tallies = dask.compute(*(_tally_all(place, pieces) for place in places))
        for place, tally in zip(places, tallies, strict=True):
            supervised[place], tables[place] = _fit_means(supervised[place], *tally)
        encoder = replace(encoder, supervised=supervised)
        join = dask.delayed(partial(_join, encoder, tables))
        groups = [join(*pieces[slice(*table.cuts.searchsorted(g))]) for g in table.groups]
        return encoder, cleanup.enter_context(persisted(groups))


def _tally_all(place: int, pieces: list[Any]) -> Any:
    tallies, add = [dask.delayed(_tally)(place, p) for p in pieces], dask.delayed(_add)
    while len(tallies) > 1:
        tallies = [add(*tallies[i : i + _FAN_IN]) for i in range(0, len(tallies), _FAN_IN)]
    return tallies[0]


def _fit_means(encoding: Any, levels: list[Any], sums: Array) -> tuple[TargetMeans, Array]:
    """Return it fitted, and the cross-fitted scores by level and part."""
    repeated = np.count_nonzero(sums[..., 0], axis=1) > 1
    sums = np.concatenate([sums[repeated], sums[~repeated].sum(axis=0, keepdims=True)])
    kept = [levels[code] for code in np.flatnonzero(repeated)]
    encoding = replace(
        encoding, levels=kept, rare_share=float(sums[-1, :, 0].sum() / sums[..., 0].sum())
    )
    # All the rows of one level and part count as one heavy row.
    s, *totals = sums.reshape(-1, sums.shape[2]).T
    codes, parts = np.divmod(np.arange(len(s)), _N_PARTS)
    fitted, scores = encoding.fit(codes, totals / np.where(s > 0, s, 1), s, parts)
    spread = np.sqrt(np.average(scores**2, axis=0, weights=s).sum()) or 1
    fitted = replace(fitted, target_means=fitted.target_means / spread)
    return fitted, scores.reshape(len(sums), _N_PARTS, -1) / spread


def targets_of(piece: Piece, task: Any, form: Targets, mean_weight: float) -> Targets:
    """Return y and the sample weights in the `form` of the sample's."""
    values, s = task.encode(*piece[1:])
    s = np.ones(len(values)) if s is None else s
    return form._replace(values=values, sample_weight=s / mean_weight)


def quiet(message: str) -> None:
    """Drop a doubt about new rows. One partition may well differ from the sample."""


# The rest runs on the workers.


def _read(
    encoder: Encoder,
    task: Any,
    form: Targets,
    mean_weight: float,
    piece: Piece,
    held: Array,
    picked: Array,
    scores: Array,
    seed: int,
) -> Read:
    frame, targets = Frame(piece[0]), targets_of(piece, task, form, mean_weight)
    n_rows = frame.shape[0]
    rows = encoder.encode(frame, quiet)
    cross_fitted = rows.scores.copy()
    cross_fitted[picked] = scores
    factors = {
        place: ASPECTS[e.aspect](encoder.read(frame, e.column, quiet)).levels()
        for place, e in enumerate(encoder.supervised)
        if isinstance(e, TargetMeans)
    }
    # As in memory, copies of a row share a part, and so do rows of one time.
    parts = np.random.default_rng(seed).integers(_N_PARTS, size=n_rows, dtype=np.int8)
    if factors:
        matrix = np.column_stack([rows.positions, *(f.codes for f in factors.values())])
        if (same := find_copies(matrix, targets.values)) is not None:
            parts = parts[same]
        timed = ~np.isnan(rows.times)
        parts[timed] = (row_keys(rows.times[:, np.newaxis]) % _N_PARTS)[timed]
    is_trained = np.isin(np.arange(n_rows), held, invert=True)
    return Read(rows, cross_fitted, factors, parts, targets, is_trained)


def _tally(place: int, piece: Read) -> Tally:
    (levels, codes, _), s = (
        piece.factors[place],
        piece.targets.sample_weight * piece.is_trained,
    )
    cells, terms = codes * _N_PARTS + piece.parts, [s, *(piece.targets.few() * s)]
    sums = np.transpose([np.bincount(cells, t, len(levels) * _N_PARTS) for t in terms])
    return _add((levels, sums.reshape(len(levels), _N_PARTS, -1)))


def _add(*tallies: Tally) -> Tally:
    index: dict[Any, int] = {}
    codes = [index.setdefault(v, len(index)) for levels, _ in tallies for v in levels]
    sums, levels = np.zeros((len(index), *tallies[0][1].shape[1:])), list(index)
    np.add.at(sums, codes, np.concatenate([part for _, part in tallies]))
    order = np.argsort(-sums[..., 0].sum(axis=1), kind="stable")[:_MAX_LEVELS]
    return [levels[code] for code in order], sums[order]


def _join(encoder: Encoder, tables: dict[int, Array], *pieces: Read) -> Any:
    borders, filled = np.cumsum([0, *(e.width for e in encoder.supervised)]), []
    for rows, cross_fitted, factors, parts, targets, is_trained in pieces:
        scores = np.stack([cross_fitted, rows.scores])
        for place, factor in factors.items():
            encoding = encoder.supervised[place]
            codes, own = encoding.locate(Column("", factor)), slice(*borders[place:][:2])
            scores[:, :, own] = tables[place][codes, parts], encoding.scores(codes)
        X = np.hstack([rows.positions, *scores])
        filled.append((X, targets.values, targets.sample_weight, is_trained))
    X, *others = map(np.concatenate, zip(*filled, strict=True))
    return np.ascontiguousarray(X), *others
