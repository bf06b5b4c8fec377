"""The task of predicting quantities, and `normalize_y`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._network.arrays import Array
from .._network.heads import DEFAULT_POWER, HEADS, QuantityHead, head_of
from .._network.network import FittedNetwork
from .labels import check_length, is_missing, to_array

QUANTITY_HEADS = {k: head for k, head in HEADS.items() if isinstance(head, QuantityHead)}
# The regressors' losses, under MLPRegressor's names.
LOSSES = {"squared_error" if k == "linear" else k: h for k, h in QUANTITY_HEADS.items()}
# Beyond this ratio of mean to spread, or these units, float32 weights lose the targets.
_MAX_OFFSET, _LEAST_UNIT, _MOST_UNIT = 1e3, 1e-25, 1e25


@dataclass(frozen=True)
class Regression:
    """One or more outputs. Its methods are those of `Classification`."""

    loss: str = "squared_error"
    normalize: bool = True
    m: float = 0
    mean: Array = field(default_factory=lambda: np.empty(0))
    spread: Array = field(default_factory=lambda: np.empty(0))
    power: float = DEFAULT_POWER

    class_totals: ClassVar[None] = None

    @property
    def head(self) -> QuantityHead:
        """The head of the loss."""
        head = head_of(LOSSES[self.loss].name, self.power)
        assert isinstance(head, QuantityHead)
        return head

    def read(self, y: ArrayLike, n_rows: int | None = None) -> Array:
        values = read_quantities(y, "y")
        if n_rows is not None:
            check_length("y", len(values), n_rows)
        check_domain(values, self.head, LOSSES)
        return values[:, 0] if values.shape[1:] == (1,) else values

    def describe(self, y: Array, sample_weight: Array | None) -> Self:
        y = y.reshape(len(y), -1)
        s = np.ones(len(y)) if sample_weight is None else sample_weight
        return self._pooled(y, np.zeros_like(y), s)

    def merge(self, parts: Sequence[Self]) -> Self:
        means, spreads, m = zip(*((p.mean, p.spread, p.m) for p in parts), strict=True)
        return self._pooled(np.array(means), np.array(spreads), np.array(m))

    def encode(self, y: Array, sample_weight: Array | None) -> tuple[Array, Array | None]:
        y, s = y.reshape(len(y), -1), sample_weight
        if self.normalize:
            offset, unit = self.offset_and_unit()
            y = (y - offset) / np.where(unit > 0, unit, np.inf)
            # Round, since y's unit changes the last bits and a long fit would magnify that.
            y = self.head.rounded(y)
        return y, None if s is None or (s == 1).all() else s

    def output_layer(self, n_outputs: int | None = None) -> tuple[int, QuantityHead]:
        return len(self.mean), self.head

    def check_matches(self, other: Self) -> None:
        if len(other.mean) != len(self.mean):
            raise ValueError(
                f"y must have {len(self.mean)} column(s), but has {len(other.mean)}."
            )

    def in_own_units(self, network: FittedNetwork) -> FittedNetwork:
        """Return the network for y itself, given that for the targets of `encode`."""
        if not self.normalize:
            return network
        *hidden, (b, W) = network.layers
        offset, unit = self.offset_and_unit()
        extreme = (unit > 0) & (unit < _LEAST_UNIT) | (unit > _MOST_UNIT)
        dtype = float if (extreme | (abs(offset) > _MAX_OFFSET * unit)).any() else W.dtype
        last = self.head.in_own_units((b, W), self.mean, self.spread)
        layers = [(b.astype(dtype), W.astype(dtype)) for b, W in (*hidden, last)]
        return network._replace(layers=layers)

    def in_training_units(self, network: FittedNetwork) -> FittedNetwork:
        """Undo `in_own_units`."""
        if not self.normalize:
            return network
        *hidden, (b, W) = network.layers
        last = self.head.in_training_units((b, W), self.mean, self.spread)
        return network._replace(
            layers=[*hidden, (last[0].astype(W.dtype), last[1].astype(W.dtype))]
        )

    def offset_and_unit(self) -> tuple[Array, Array]:
        """Return what `encode` takes from each output, and then divides it by."""
        return self.head.offset_and_unit(self.mean, self.spread)

    def _pooled(self, means: Array, spreads: Array, m: Array) -> Self:
        """Join groups of rows, each of which has a mean, a spread and a weight."""
        shares, first = m / (m.sum() or 1), means[m.argmax()]
        with np.errstate(all="ignore"):
            mean = first + shares @ (means - first)  # exact for a constant
            spread = root_sum_of_squares(shares, means - mean, spreads)
            if not np.isfinite(spread**2).all():
                raise ValueError("The variance of y overflowed. Divide y by a constant.")
        return replace(self, m=float(m.sum()), mean=mean, spread=spread)


def squeeze(predictions: Array) -> Array:
    """Give a lone output one dimension."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


def root_sum_of_squares(weights: Array, *parts: Array) -> Array:
    """Return √(weights · Σ part²) for each column, even if the squares would underflow."""
    counted = np.where(weights[:, np.newaxis] > 0, parts, 0)
    _, exponent = np.frexp(abs(counted).max(axis=(0, 1), initial=0))
    squares = np.square(np.ldexp(counted, -exponent)).sum(axis=0)
    return np.asarray(np.ldexp(np.sqrt(weights @ squares), exponent))


def check_domain(y: Array, head: QuantityHead, losses: Mapping[str, QuantityHead]) -> None:
    """Raise if the head refuses some y, and name the last of `losses` that would not."""
    if count := head.refuses(y).any(axis=tuple(range(1, y.ndim))).sum():
        name = next(name for name, kind in losses.items() if kind.name == head.name)
        other = [name for name, kind in losses.items() if not kind.refuses(y).any()][-1]
        bound = "of at least 0" if head.has_zero else "above 0"
        fault = "negative" if head.has_zero else "zero or negative"
        raise ValueError(
            f"loss={name!r} needs y {bound}, but it is {fault} in {count:,} row(s). "
            f"Use loss={other!r}, or drop those rows."
        )


def read_quantities(y: ArrayLike, name: str) -> Array:
    """Return finite floats, in one or two dimensions."""
    missing = f"{name} contains NaN or other missing values. Drop those rows."
    if np.ma.is_masked(y):
        raise ValueError(missing)
    values = to_array(y)
    if values.dtype.kind in "OT":
        values = values.astype(object)
        if any(map(is_missing, values.flat)):
            raise ValueError(missing)
        if not any(isinstance(value, str | bytes | complex) for value in values.flat):
            with suppress(TypeError):
                values = values.astype(float)
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} holds text, dates or other values that are not real numbers, such as "
            f"{values.flat[0]!r}. Convert them to numbers, or use a classifier."
        )
    values = values.astype(float, copy=False)
    if np.isnan(values).any():
        raise ValueError(missing)
    if np.isinf(values).any():
        raise ValueError(f"{name} contains infinity. Drop those rows, or clip them.")
    return values
