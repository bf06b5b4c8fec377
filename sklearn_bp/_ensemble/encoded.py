"""The training table once it is encoded, and the rows of it that a member trains on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from .._encoder.base import Features, Located
from .._encoder.encoder import Encoded, Encoder, side_by_side
from .._network.arrays import Array, Product, Sparse, dense
from .._network.network import Architecture
from .._rows.base import Block, sampled
from .._rows.local import BlockRows
from .._training.precondition.bases import LeadingBasis
from .._training.summary import Summary
from .._training.training_set import TrainingSet
from .features import Components, FeatureSet
from .monotonic import Constraints
from .targets import Targets

_ROWS_PER_BLOCK = 4096
# The preconditioner decorrelates this many directions. Its short-lived factors come from
# this many rows.
_LEADING, _ROWS_FOR_FACTORS = 64, 600
_WIDE = 1500  # slots, from which the map to the components is nearly all zeros


@dataclass(frozen=True, kw_only=True)
class EncodedTable:
    """All the rows. The supervised encodings are fitted anew on each set of them."""

    encoder: Encoder
    positions: Array  # (n_rows, n_unsupervised)
    located: list[Located]  # by each supervised encoding
    targets: Targets
    parts: Array  # (n_rows,) for cross-fitting
    # Of each unsupervised encoding: without ramps, and with them if there is time.
    features: dict[bool, FeatureSet]
    constraints: Constraints | None

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        positions: Array,
        located: list[Located],
        targets: Targets,
        parts: Array,
        *,
        ramps: bool,
        constraints: Constraints | None = None,
    ) -> Self:
        """Work out the features from the rows that have weight."""
        wanted = [False, True] if ramps else [False]
        features: dict[bool, list[Features]] = {has_ramps: [] for has_ramps in wanted}
        counted = targets.counted
        for encoding, column in zip(encoder.unsupervised, positions.T, strict=True):
            found = encoding.features(column[counted], wanted)
            for has_ramps, own in zip(wanted, found, strict=True):
                features[has_ramps].append(own)
        return cls(
            encoder=encoder,
            positions=positions,
            located=located,
            targets=targets,
            parts=parts,
            features={key: FeatureSet(own) for key, own in features.items()},
            constraints=constraints,
        )

    def encode(self, encoder: Encoder, rows: Array) -> Encoded:
        """Return some rows as a fitted `encoder` would encode them if they were new."""
        return encoder.scored(self.positions[rows], (x[rows] for x in self.located))

    def fit_encoder(self, rows: Array) -> tuple[Encoder, "TableRows"]:
        """Fit the supervised encodings on some rows, and return those rows to train on."""
        targets = self.targets.take(rows)
        encoder, scores = self.encoder.fit(
            (x[rows] for x in self.located),
            lambda encoding: targets.for_scores(logs=encoding.takes_logs),
            targets.sample_weight,
            self.parts[rows],
        )
        return encoder, TableRows(
            encoder=replace(encoder, supervised=[]),
            positions=self.positions,
            targets=self.targets,
            index=rows,
            scores=side_by_side(scores, len(rows)),
            features={key: own.with_scores(scores) for key, own in self.features.items()},
            constraints=self.constraints,
        )


@dataclass(frozen=True, kw_only=True)
class TableRows:
    """Some rows in memory, as `TrainingRows`. All the members of a fold share them."""

    # These three are the whole table's, so a worker is sent them once for all the folds.
    encoder: Encoder  # without the supervised encodings, whose scores are given
    positions: Array  # (n_table_rows, n_unsupervised)
    targets: Targets
    index: Array  # (n_rows,) into the table
    scores: Array  # (n_rows, n_scores), cross-fitted
    features: dict[bool, FeatureSet]  # of every encoding, by whether they have ramps
    constraints: Constraints | None

    @cached_property
    def m(self) -> float:
        """The total sample weight."""
        return float(self.targets.sample_weight[self.index].sum())

    def best_constant(self) -> Array:
        """Return the (n_outputs,) z(L) that predicts the mean of y."""
        return self.targets.take(self.index).best_constant()

    def take(self, rows: Array | slice) -> "TableRows":
        """Return some of the rows."""
        return replace(self, index=self.index[rows], scores=self.scores[rows])

    def training_set(
        self, components: Components, architecture: Architecture
    ) -> TrainingSet:
        """Return the rows with the `components` as their inputs."""
        view = View.of(components, architecture, self.targets)
        variances, few = components.variances, self._few
        n_filled = few.X.size / few.X.shape[0]
        # In a pass, a dense feature costs less than half as much as a filled slot.
        prepare = view.multiplied_out if len(variances) <= n_filled else view
        blocks = list(map(prepare, self._blocks()))
        to_leading = components.of_slots[:, :_LEADING]
        if to_leading.shape[0] <= _WIDE:
            to_leading = to_leading.toarray()
        basis = LeadingBasis(variances, dense(few.X @ to_leading))
        # One spread for all, so that low-variance components get no larger first weights.
        spread = np.sqrt(variances.sum() / max(len(variances), 1))
        summary = Summary(
            m=self.m,
            mean=np.zeros(len(variances)),
            spread=np.full(len(variances), spread),
            target_mean=np.sum([b.total(b.y) for b in blocks], axis=0) / self.m,
        )
        samples = []
        share = few.X.shape[0] / len(self.index)
        # A sample of little weight has missed the rows that matter most.
        if share < 1 and few.m > share * self.m / 2:
            rows = BlockRows([prepare(few)], architecture)
            moments = summary._replace(m=few.m)
            samples.append(TrainingSet.known(rows, summary=moments, basis=basis))
        return TrainingSet.known(
            BlockRows(blocks, architecture), summary=summary, basis=basis, samples=samples
        )

    @cached_property
    def _few(self) -> Block:
        """The sample from which the preconditioner is estimated."""
        share = _ROWS_FOR_FACTORS / len(self.index)
        rows = self.take(sampled(0, len(self.index), share)) if share < 2 / 3 else self
        return rows._blocks()[0]

    def _blocks(self) -> list[Block]:
        rows = Encoded(self.positions[self.index], self.scores)
        return list(blocks_of_slots(self.encoder, rows, self.targets.take(self.index)))


def blocks_of_slots(encoder: Encoder, rows: Encoded, targets: Targets) -> Iterator[Block]:
    """Yield the rows' slots and targets in float32, a block at a time."""
    n_blocks = math.ceil(rows.n_rows / _ROWS_PER_BLOCK)
    if n_blocks > 1 and n_blocks % 2:
        n_blocks += 1  # an odd block would idle a thread
    for start, stop in pairwise(rows.n_rows * i // n_blocks for i in range(n_blocks + 1)):
        own = targets.take(slice(start, stop))
        y, s = own.y(), own.sample_weight.astype(np.float32)
        yield Block(
            X=encoder.slots(rows.take(slice(start, stop))),
            y=y.astype(np.float32) if y.dtype.kind == "f" else y,
            sample_weight=None if (s == 1).all() else s,
            empty=np.empty,
        )


@dataclass(frozen=True)
class View:
    """Turns a block of slots into what one member trains on."""

    of_slots: Sparse  # (n_slots, n_components)
    relative_to: Targets | None  # with no rows, if the member has a log link of its own

    @classmethod
    def of(
        cls, components: Components, architecture: Architecture, targets: Targets
    ) -> Self:
        """Return the view of a member with these inputs and this head."""
        has_own_link = architecture.head.name != targets.head.name
        return cls(components.of_slots, targets.take(slice(0)) if has_own_link else None)

    def __call__(self, block: Block) -> Block:
        """Return it as a block of components, without multiplying it out."""
        y = self.relative_to.relative(block.y) if self.relative_to else block.y
        return block._replace(X=Product(block.X, self.of_slots), y=y)

    def multiplied_out(self, block: Block) -> Block:
        """Return it with a dense X."""
        return self(block)._replace(X=dense(block.X @ self.of_slots))
