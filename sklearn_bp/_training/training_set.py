"""One data set, with all that fits on it can share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._network.arrays import Array, DType
from .._network.network import Architecture
from .._network.parameters import count_weights
from .._network.penalty import Penalty
from .._rows.base import Block, Summable, Sums
from .._rows.local import LocalRows, Rows
from .cache import cached
from .objective import Objective
from .outliers import Outliers, find_outliers
from .precondition.bases import Basis
from .precondition.inputs import input_basis
from .precondition.kfac import curvature_basis
from .span import Span, is_worth_a_span
from .summary import Summary, summarize

# The largest ratio of a feature's mean to its spread at which float32 will do:
# for a line search, which must see tiny changes of J, and for predicting.
_MAX_OFFSET_TO_SEARCH = 1e2
_MAX_OFFSET_TO_PREDICT = 1e4
# From this many multiply-adds in a pass, L-BFGS begins in float32. Smaller fits would gain
# little, and in float64 are reproducible to many digits. The second limit is for the rough
# fits of a search, which need not be.
_WORK_FOR_FLOAT32 = 1e7, 5e5
_SAFE_IN_FLOAT32 = 1e-9, 1e9
# With this few units, converting X in each pass would dominate, so a small X is copied.
_FEW_UNITS, _VALUES_TO_COPY = 64, 2**23
_ALWAYS_COPIED = 2**21
# The inputs' correlations are taken from this many rows.
_ROWS_FOR_BASIS = 4000
# The first stage has at least this many rows, and each has this many times the last's.
_ROWS_PER_STAGE, _GROWTH = 2000, 5
# The successive stages clip outliers at these multiples of their feature's typical spread.
_REACHES = 10.0 ** np.array([0, 1.5, 3, 4.5, 6, 8, 10])


class TrainingSet:
    """Rows, and the validation rows for early stopping if there are any.

    What it works out is cached, and may be set beforehand by a caller who knows it.
    """

    def __init__(
        self, rows: Any, validation: Rows | None = None, rough: bool = False
    ) -> None:
        self.rows: Rows = rows
        self.validation, self._rough = validation, rough
        self.architecture: Architecture = rows.architecture

    @classmethod
    def known(
        cls,
        rows: Summable,
        *,
        summary: Summary | None = None,
        basis: Basis | None = None,
        samples: Sequence["TrainingSet"] = (),
        rough: bool = False,
    ) -> "TrainingSet":
        """Return rows that are trained on as they are, in one stage."""
        data = cls(rows, rough=rough)
        data.outliers = None
        data.span = None
        data.stages = []
        data.samples = list(samples)
        data._rows_for_basis = rows
        if summary is not None:
            data.summary = summary
        if basis is not None:
            data.basis = basis
        return data

    @cached
    def summary(self) -> Summary:
        """The moments."""
        return summarize(self.rows)

    @cached
    def baseline(self) -> float:
        """The cost of the best constant prediction."""
        return self.architecture.head.constant_cost(self.summary.target_mean, self.average)

    @cached
    def outliers(self) -> Outliers | None:
        """The features with gross outliers."""
        return find_outliers(self.rows, self.summary)

    @cached
    def typical(self) -> Summary:
        """The moments without outliers, if units can saturate on those."""
        sizes, g, _ = self.architecture
        if g.saturates and len(sizes) > 2 and self.outliers:
            return summarize(self.outliers.drawn_in(self.rows, _REACHES[0]))
        return self.summary

    @cached
    def span(self) -> tuple[Span, "TrainingSet"] | None:
        """With fewer rows than features: their span, and the data in its coordinates."""
        if self.outliers or not is_worth_a_span(self.rows, self.summary):
            return None
        span = Span(self.rows if isinstance(self.rows, LocalRows) else self.rows.collect())
        inner = TrainingSet.known(span.rows, rough=self._rough)
        del inner._rows_for_basis  # these rows can be sampled
        inner.first_rows = span.rows.in_blocks(inner.first_precision)
        inner.validation = self.validation and span.restrict(self.validation.collect())
        return span, inner

    @cached
    def samples(self) -> list["TrainingSet"]:
        """Ever larger samples of many rows. They share these rows' moments."""
        samples: list[TrainingSet] = []
        for rows, m in self._sampled_rows:
            summary = self.summary._replace(m=m)
            sample = TrainingSet.known(
                rows, summary=summary, basis=self.basis, samples=samples
            )
            sample.baseline = self.baseline
            sample.first_precision = self.first_precision
            samples.append(sample)
        return samples

    @cached
    def stages(self) -> list["TrainingSet"]:
        """Easier problems for a warm start: samples, and rows with clipped outliers."""
        if self.validation:
            return []  # early stopping could not watch the stages overfit
        if not (outliers := self.outliers):
            return self.samples
        # No tail is longer than that of a lone outlier.
        ratios = self.summary.spread[outliers.columns] / outliers.typical_spread
        first, *later = _REACHES[_REACHES < ratios.max() * self.rows.shape[0] ** 0.5]

        counted = [*(rows for rows, _ in self._sampled_rows), self.rows]
        stages = [TrainingSet.known(outliers.drawn_in(rows, first)) for rows in counted]
        for reach in later:
            stage = TrainingSet.known(outliers.drawn_in(self.rows, reach))
            stage.outliers = outliers
            if np.allclose(stage.summary.spread, self.summary.spread, rtol=0.01, atol=0):
                break
            stages.append(stage)
        return stages

    @cached
    def basis(self) -> Basis:
        """The input layer's basis."""
        return input_basis(self._rows_for_basis, self.summary, self.first_precision)

    def basis_at(self, objective: Objective, theta: Array) -> Basis:
        """Return the input layer's basis, which under outliers depends on the weights."""
        return curvature_basis(objective, theta) if self.outliers else self.basis

    def precision(self, line_search: bool = False) -> DType:
        """Return X's precision, or float64 where w·x and the bias nearly cancel."""
        most = _MAX_OFFSET_TO_SEARCH if line_search else _MAX_OFFSET_TO_PREDICT
        rough = self._is_offset(most) or (line_search and self.outliers)
        return np.dtype(np.float64) if rough else self.rows.dtype

    @cached
    def first_precision(self) -> DType:
        """The precision in which L-BFGS begins. Most iterations need no float64."""
        work = self.rows.shape[0] * count_weights(self.architecture.sizes)
        size = np.hypot(self.summary.mean, self.summary.spread).max(initial=0)
        safe = _SAFE_IN_FLOAT32[0] < size < _SAFE_IN_FLOAT32[1] and not self.outliers
        if (
            work > _WORK_FOR_FLOAT32[self._rough]
            and safe
            and not self._is_offset(_MAX_OFFSET_TO_SEARCH)
        ):
            return np.dtype(np.float32)
        return self.precision(line_search=True)

    def objective(self, alpha: float, dtype: DType, earlier_m: float = 0) -> Objective:
        """Return J, with passes in `dtype`. `earlier_m` adds to λ/m's m."""
        m = self.summary.m
        penalty = Penalty(float(alpha) / (m + earlier_m), self.architecture.sizes)
        return Objective(self.rows, m, penalty, dtype, fuse=True)

    @cached
    def first_rows(self) -> Summable:
        """The rows for passes in `first_precision`: a ready copy, where that is small."""
        rows = self.rows
        if not isinstance(rows, LocalRows):
            return rows
        few_units = sum(self.architecture.sizes[1:]) <= _FEW_UNITS
        worth_it = few_units and rows.X.dtype.itemsize >= 4  # not if larger than X itself
        values = rows.X.size * rows.shape[0] / rows.X.shape[0]
        values += rows.shape[0] * self.architecture.sizes[-1] / 4
        if values > (_VALUES_TO_COPY if worth_it else _ALWAYS_COPIED):
            return rows
        return rows.in_blocks(self.first_precision)

    @cached
    def _rows_for_basis(self) -> Summable:
        share = _ROWS_FOR_BASIS / self.rows.shape[0]
        return self.rows.sample(share) if share < 0.5 else self.rows

    @cached
    def _sampled_rows(self) -> list[tuple[Rows, float]]:
        """The rows of each sample that has any sample weight, and its total."""
        found: list[tuple[Rows, float]] = []
        share = 1 / _GROWTH
        while share * self.rows.shape[0] >= _ROWS_PER_STAGE:
            rows = self.rows.sample(share)
            if m := float(rows.sum(_m)[0]):
                found.insert(0, (rows, m))
            share /= _GROWTH
        return found

    def _is_offset(self, most: float) -> bool:
        mean, spread = self.summary.mean, self.summary.spread
        return bool(((abs(mean) > most * spread) & (spread > 0)).any())

    def average(self, function: Callable[[Array], Array]) -> Array:
        """Return the weighted mean of a function of the targets."""
        (total,) = self.rows.sum(lambda block: (block.total(function(block.y)),))
        return np.asarray(total / self.summary.m)


def _m(block: Block) -> Sums:
    return (block.m,)
