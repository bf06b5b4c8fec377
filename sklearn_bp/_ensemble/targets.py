"""What an ensemble is to predict, and how its predictions are judged."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._inputs.classification import Classification
from .._inputs.labels import Labels
from .._inputs.regression import Regression
from .._network.arrays import Array
from .._network.heads import Head, Linear, QuantityHead

MAX_OUTPUTS = 1000  # or classes. The time and the memory grow with them.
# For the supervised encodings, more outputs are mixed down to this many.
_MAX_MIXED = 8
# A gain over the constant counts if it is two standard errors, or this share of its loss.
_CLEAR_GAIN = 0.05
# If y's spread is less than this share of its mean, ln y is as good as linear in it.
_LEAST_SPREAD_FOR_LOG = 0.2
# `Targets.small` is this quantile of the positive y, and at least this share of y's mean.
_SMALL_SHARE, _LEAST_SMALL = 0.01, 1e-7


@dataclass(frozen=True, kw_only=True)
class Targets:
    """y in the networks' units.

    A *prediction* here is (n_values, n_rows): every class's probability, or every output.
    """

    values: Array  # (n_rows,) class codes, or (n_rows, n_outputs) quantities
    sample_weight: Array  # (n_rows,)
    n_outputs: int  # of the networks
    head: Head
    # The user's y is offset + unit · the networks'.
    offset: Array  # (n_values,)
    unit: Array  # (n_values,)
    extremes: Array  # (2, n_values) the user's lowest and highest y
    # (n_values,) a small y above zero, ÷ the mean. It is added before taking logarithms.
    small: Array | None = None

    @classmethod
    def of_classes(
        cls, task: Classification, labels: Labels, sample_weight: Array | None
    ) -> Self:
        """Code the labels of a task that was described by them."""
        codes, sample_weight = task.encode(labels, sample_weight)
        n_outputs, head = task.output_layer()
        zeros, ones = np.zeros(len(task.classes)), np.ones(len(task.classes))
        return cls(
            values=codes,
            sample_weight=with_mean_one(sample_weight, len(codes)),
            n_outputs=n_outputs,
            head=head,
            offset=zeros,
            unit=ones,
            extremes=np.array([zeros, ones]),
        )

    @classmethod
    def of_quantities(cls, task: Regression, y: Array, sample_weight: Array | None) -> Self:
        """Normalise y, which is (n_rows,) or (n_rows, n_outputs)."""
        task = task.describe(y, sample_weight)
        weights = with_mean_one(sample_weight, len(y))
        counted = y.reshape(len(y), -1)[weights > 0]
        offset, unit = task.offset_and_unit()
        return cls(
            values=task.encode(y, sample_weight)[0],
            sample_weight=weights,
            n_outputs=counted.shape[1],
            head=task.head,
            offset=offset,
            unit=unit,
            extremes=np.array([counted.min(axis=0), counted.max(axis=0)]),
            small=np.array([_small(column) for column in counted.T]),
        )

    @property
    def counted(self) -> Array:
        """(n_rows,) whether each row has any weight."""
        return self.sample_weight > 0

    @property
    def unit_of_loss(self) -> float:
        """The factor from a loss in the networks' units to one in the user's."""
        degree = self.head.degree if isinstance(self.head, QuantityHead) else 0
        return float(np.mean(self.unit**degree))

    @property
    def mean_in_units(self) -> Array:
        """(n_values,) under squared error: y's mean ÷ its standard deviation."""
        return np.asarray(self.offset / self.unit)

    @property
    def suits_log_link(self) -> bool:
        """Whether the loss is squared error, yet effects on y may well multiply."""
        is_wide = self.unit > _LEAST_SPREAD_FOR_LOG * self.offset
        is_linear = isinstance(self.head, Linear)
        return is_linear and bool((is_wide & (self.extremes[0] >= 0)).all())

    @property
    def dispersion(self) -> Array:
        """(n_values,) the variance of (y ÷ its mean), for a y that is never negative."""
        relative, s = self.relative(self.y()), self.sample_weight
        return np.asarray(np.square(relative - 1) @ s / s.sum())

    def relative(self, y: Array) -> Array:
        """Turn a `y` that is never negative into y ÷ its mean."""
        if self.head.has_log_link:
            return y
        return np.maximum(1 + y / self.mean_in_units[:, np.newaxis], 0, dtype=y.dtype)

    def take(self, rows: Array | slice) -> "Targets":
        """Return those of some rows."""
        return replace(
            self, values=self.values[rows], sample_weight=self.sample_weight[rows]
        )

    def y(self) -> Array:
        """Return them as the head trains on them: (n_outputs, n_rows)."""
        return self.head.targets(self.values, self.n_outputs)

    def for_scores(self, *, logs: bool) -> Array:
        """Return what a supervised encoding learns from: (n_scores, n_rows).

        That is `y` or, for many outputs, a few fixed random mixtures of it. With `logs`
        it is ln y wherever a log link is used or tried.
        """
        logs = logs and (self.head.has_log_link or self.suits_log_link)

        def of(values: Array) -> Array:
            y = self.head.targets(values, self.n_outputs)
            return np.log(self.relative(y) + np.c_[self.small]) if logs else y

        if self.n_outputs <= _MAX_MIXED:
            return of(self.values)
        mix = np.random.default_rng(0).standard_normal((self.n_outputs, _MAX_MIXED))
        pieces = np.array_split(self.values, len(self.values) // 4096 + 1)
        return np.hstack([mix.T @ of(piece) for piece in pieces])

    def best_constant(self) -> Array:
        """Return the (n_outputs,) z(L) that predicts the mean of y."""
        s = self.sample_weight
        return self.head.best_constant(
            np.array([y @ s for y in self.y()]) / s.sum(), s.sum()
        )

    def constant(self, n_rows: int) -> Array:
        """Return the best constant prediction, for so many rows."""
        z = self.best_constant()
        return self.head.expected(np.repeat(z[:, np.newaxis], n_rows, axis=1))

    def in_user_units(self, predictions: Array) -> Array:
        """Return predictions as the user gets them: (n_rows, n_values)."""
        return np.asarray(self.offset + self.unit * predictions.T)

    def in_network_units(self, values: Array) -> Array:
        """Undo `in_user_units`."""
        return np.asarray((values - self.offset) / np.where(self.unit > 0, self.unit, 1)).T

    def losses(self, predictions: Array) -> Array:
        """Return each row's loss."""
        return self.head.deviance(self.head.outcome(predictions, self.values), self.values)

    def loss(self, predictions: Array) -> float:
        """Return their weighted mean."""
        return float(np.average(self.losses(predictions), weights=self.sample_weight))

    def judge(self, predictions: Array, constant: Array) -> "Losses":
        """Compare held-out predictions with those of a constant."""
        s, unit = self.sample_weight, self.unit_of_loss
        losses, constant_losses = self.losses(predictions), self.losses(constant)
        loss = float(np.average(losses, weights=s))
        baseline = float(np.average(constant_losses, weights=s))
        deviations = losses - constant_losses - (loss - baseline)
        noise = min(2 * np.linalg.norm(s * deviations) / s.sum(), _CLEAR_GAIN * baseline)
        has_gained = baseline - loss > max(noise, 1e-3 * baseline)
        return Losses(unit * loss, unit * baseline, bool(has_gained or not baseline))


class Losses(NamedTuple):
    """Mean losses on held-out rows, in the user's units."""

    loss: float
    baseline: float  # of the best constant
    beats_baseline: bool  # by more than chance


def _small(y: Array) -> float:
    positive = y[y > 0] / (y.max() or 1)  # whose sum cannot overflow
    if not len(positive):
        return 1
    small = np.quantile(positive, _SMALL_SHARE) * len(y) / positive.sum()
    return max(float(small), _LEAST_SMALL)


def with_mean_one(sample_weight: Array | None, n_rows: int) -> Array:
    """Give the sample weights that are above zero a mean of 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    return np.asarray(sample_weight / sample_weight[sample_weight > 0].mean())
