"""The task of predicting quantities, and `normalize_y`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._network.arrays import Array
from .._network.heads import HEADS, Head
from .._network.network import FittedNetwork
from .labels import check_length, is_missing, to_array

# The regressors' losses, under MLPRegressor's names, and their heads.
LOSSES = {"squared_error": "linear", "poisson": "poisson"}
# A spread below this share of the mean is the rounding error of a constant.
_CONSTANT = 1e-14
# Beyond this ratio of mean to spread, float32 weights could not resolve the targets.
_MAX_OFFSET = 1e3
_ZERO = 1e-30  # under a log link
_RESOLUTION = 2.0**-26  # of normalised targets


@dataclass(frozen=True)
class Regression:
    """One or more outputs. Its methods are those of `Classification`."""

    loss: str = "squared_error"
    normalize: bool = True
    m: float = 0
    mean: Array = field(default_factory=lambda: np.empty(0))
    spread: Array = field(default_factory=lambda: np.empty(0))

    def read(self, y: Any, n_rows: int | None = None) -> Array:
        values = read_quantities(y, "y")
        if n_rows is not None:
            check_length("y", len(values), n_rows)
        if self.loss == "poisson" and (values < 0).any():
            raise ValueError("loss='poisson' needs y of at least 0, but some is negative.")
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
            offset, unit = self._offset_and_unit()
            y = (y - offset) / np.where(unit > 0, unit, np.inf)
            # Other units move the last bits, which a long fit would magnify.
            y = np.rint(y / _RESOLUTION) * _RESOLUTION
        return y, None if s is None or (s == 1).all() else s

    def output_layer(self, n_outputs: int | None = None) -> tuple[int, Head]:
        return len(self.mean), HEADS[LOSSES[self.loss]]()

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
        offset, unit = self._offset_and_unit()
        varies = self.spread > 0
        dtype = float if (abs(offset) > _MAX_OFFSET * unit).any() else W.dtype
        if self.loss == "poisson":
            last = b * varies + np.log(unit.clip(min=_ZERO)), W * varies[:, np.newaxis]
        else:
            last = b * unit + offset, W * unit[:, np.newaxis]
        layers = [(b.astype(dtype), W.astype(dtype)) for b, W in (*hidden, last)]
        return network._replace(layers=layers)

    def in_training_units(self, network: FittedNetwork) -> FittedNetwork:
        """Undo `in_own_units`."""
        if not self.normalize:
            return network
        *hidden, (b, W) = network.layers
        offset, unit = self._offset_and_unit()
        if self.loss == "poisson":
            # An output that was always zero has no scale yet, and starts at the mean.
            last = np.where(b > np.log(2 * _ZERO), b - np.log(unit.clip(min=_ZERO)), 0), W
        else:
            unit = np.where(unit > 0, unit, np.inf)
            last = (b - offset) / unit, W / unit[:, np.newaxis]
        return network._replace(
            layers=[*hidden, (last[0].astype(W.dtype), last[1].astype(W.dtype))]
        )

    def _offset_and_unit(self) -> tuple[Array, Array]:
        if self.loss == "poisson":
            return np.zeros_like(self.mean), self.mean
        return self.mean, self.spread

    def _pooled(self, means: Array, spreads: Array, m: Array) -> Self:
        """Join groups of rows, each of which has a mean, a spread and a weight."""
        shares, first = m / (m.sum() or 1), means[m.argmax()]
        with np.errstate(all="ignore"):
            mean = first + shares @ (means - first)  # exact for a constant
            spread = np.sqrt(shares @ ((means - mean) ** 2 + spreads**2))
        if not np.isfinite(spread).all():
            raise ValueError("The variance of y overflowed. Divide y by a constant.")
        spread[spread <= _CONSTANT * abs(mean)] = 0
        return replace(self, m=float(m.sum()), mean=mean, spread=spread)


def read_quantities(y: Any, name: str) -> Array:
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
