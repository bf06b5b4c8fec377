"""The heads for regression."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from ..arrays import Allocator, Array
from ..backprop import Layer
from .base import Average, Head, floored_log

_ZERO = 1e-30  # under a log link
_RESOLUTION = 2.0**-26  # of normalised targets
# An ensemble's h stays within e^±this, which leaves float32 room to weigh and add.
MAX_EXPONENT = 60
DEFAULT_POWER = 1.5  # of the Tweedie loss


@dataclass(frozen=True)
class QuantityHead(Head):
    """One output per quantity."""

    metric: ClassVar[str]  # scikit-learn's name for the mean of `deviance`
    has_negative: ClassVar[bool] = True  # whether y may be below 0
    has_zero: ClassVar[bool] = True

    @property
    @abstractmethod
    def degree(self) -> float:
        """`deviance` scales as this power of y's unit."""

    def refuses(self, y: Array) -> Array:
        """Tell which values the loss is not defined for."""
        if self.has_negative:
            return np.zeros(y.shape, bool)
        return y < 0 if self.has_zero else y <= 0

    @abstractmethod
    def offset_and_unit(self, mean: Array, spread: Array) -> tuple[Array, Array]:
        """Return what normalising takes from y, and then divides it by."""

    @abstractmethod
    def in_own_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        """Return the output layer for y itself, given that for the normalised y."""

    @abstractmethod
    def in_training_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        """Undo `in_own_units`."""

    def rounded(self, y: Array) -> Array:
        """Drop the last bits of a normalised y."""
        return np.asarray(np.rint(y / _RESOLUTION) * _RESOLUTION)

    def targets(self, stored: Array, n_outputs: int) -> Array:
        return np.ascontiguousarray(stored.T)

    def curvature(self, h: Array) -> Array:
        return np.ones_like(h)

    def constant_cost(self, mean: Array, average: Average) -> float:
        constant = self.best_constant(mean, np.inf)[:, np.newaxis]
        return float(average(lambda y: self.predictive_loss(constant + 0 * y, y)))

    def predict(self, z: Array) -> Array:
        return self.output(z, np.empty_like(z))

    def score_terms(self, z: Array, y: Array) -> Array:
        return np.vstack([(self.predict(z) - y) ** 2, y, y**2])

    def score(self, means: Array) -> float:
        error, mean, square = means.reshape(3, -1)
        return r_squared(error, square - mean**2)

    def outcome(self, expected: Array, stored: Array) -> Array:
        return expected


class Linear(QuantityHead):
    """h = z, with ½ Σ (h − y)² and δ = h − y."""

    name = "linear"
    out_activation = "identity"
    metric = "mean_squared_error"
    degree = 2

    def output(self, z: Array, out: Array) -> Array:
        return np.positive(z, out=out)

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        error = np.subtract(z, y, out=empty(z.shape, z.dtype))
        return 0.5 * np.einsum("ki,ki->i", error, error), error

    def best_constant(self, mean: Array, m: float) -> Array:
        return mean

    def expected(self, z: Array) -> Array:
        return z

    def deviance(self, outcome: Array, stored: Array) -> Array:
        errors = outcome - stored.T
        return np.asarray(np.square(errors, out=errors).mean(axis=-2))

    def offset_and_unit(self, mean: Array, spread: Array) -> tuple[Array, Array]:
        return mean, spread

    def in_own_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        b, W = last
        return b * spread + mean, W * spread[:, np.newaxis]

    def in_training_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        (b, W), unit = last, np.where(spread > 0, spread, np.inf)
        return (b - mean) / unit, W / unit[:, np.newaxis]


class LogLink(QuantityHead):
    """h = exp(z), for a y that is never negative."""

    out_activation = "exp"
    has_log_link = True
    has_negative = False

    def output(self, z: Array, out: Array) -> Array:
        return np.asarray(np.exp(z, out=out))

    def best_constant(self, mean: Array, m: float) -> Array:
        # Clear of 0, since a first partial_fit may bring only zeros.
        return np.asarray(np.log(np.where(mean > 0, mean, max(0.5 / (m + 1), 1e-12))))

    def expected(self, z: Array) -> Array:
        return np.asarray(np.exp(z.clip(-MAX_EXPONENT, MAX_EXPONENT)))

    def offset_and_unit(self, mean: Array, spread: Array) -> tuple[Array, Array]:
        return np.zeros_like(mean), mean

    def in_own_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        (b, W), varies = last, spread > 0
        log_mean = np.log(np.where(mean > 0, mean, _ZERO))
        return b * varies + log_mean, W * varies[:, np.newaxis]

    def in_training_units(self, last: Layer, mean: Array, spread: Array) -> Layer:
        b, W = last
        # An output that was always zero has no scale yet, and starts at the mean.
        was_zero = np.isclose(b, np.log(_ZERO)) & ~W.any(axis=1)
        return np.where(was_zero | (mean == 0), 0, b - floored_log(mean)), W


class Poisson(LogLink):
    """Half the deviance, Σ y·ln(y/h) − y + h, and δ = h − y."""

    name = "poisson"
    metric = "mean_poisson_deviance"
    degree = 1

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        error = self.output(z, empty(z.shape, z.dtype))
        error -= y
        return (xlogy(y, y) - y * z + error).sum(axis=0), error

    def curvature(self, h: Array) -> Array:
        return h

    def deviance(self, outcome: Array, stored: Array) -> Array:
        y = stored.T
        halves = y * (floored_log(y) - 1 - floored_log(outcome)) + outcome
        return np.asarray(2 * halves.mean(axis=-2))


@dataclass(frozen=True)
class Tweedie(LogLink):
    """Half the deviance for a power p between 1 and 2, and δ = (h − y)·h^(1−p).

    `curvature` is the second derivative's expected value, h^(2−p).
    """

    name = "tweedie"
    metric = "mean_tweedie_deviance"

    power: float = DEFAULT_POWER

    @property
    def degree(self) -> float:
        return 2 - self.power

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        terms, delta = self._terms_and_delta(z, y)
        return terms.sum(axis=0), delta.astype(z.dtype, copy=False)

    def curvature(self, h: Array) -> Array:
        return np.asarray(h**self.degree)

    def deviance(self, outcome: Array, stored: Array) -> Array:
        # A forecast predicts 0 for a series that was always 0, and y/hᵇ must stay finite.
        y = stored.T
        h = np.maximum(outcome, y * math.exp(-MAX_EXPONENT))
        terms, _ = self._terms_and_delta(floored_log(h), y)
        return np.asarray(2 * terms.mean(axis=-2))

    def rounded(self, y: Array) -> Array:
        # As `power` nears 2 the loss depends on relative errors, so round y relatively.
        fraction, exponent = np.frexp(y)
        return np.asarray(np.ldexp(super().rounded(fraction), exponent))

    def _terms_and_delta(self, z: Array, y: Array) -> tuple[Array, Array]:
        """With a = 2 − p and b = p − 1, a term is (hᵃ − yᵃ)/a + (y/hᵇ − yᵃ)/b."""
        a, b = 2 - self.power, self.power - 1
        with np.errstate(divide="ignore"):  # ln 0 = −∞ gives the right limits
            log_y = np.log(y)
        log_ratio = log_y - z
        # Both differences go through expm1, or they would cancel as p nears 1 or 2.
        larger = np.exp(a * np.maximum(z, log_y))
        first = np.copysign(larger * np.expm1(-a * abs(log_ratio)), -log_ratio)
        second = np.exp(a * log_y) * np.expm1(b * log_ratio)
        return first / a + second / b, first - second


class Gamma(LogLink):
    """Half the deviance, Σ y/h − ln(y/h) − 1, and δ = 1 − y/h.

    The second derivative is y/h. `curvature` is its expected value, 1.
    """

    name = "gamma"
    metric = "mean_gamma_deviance"
    degree = 0
    has_zero = False

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        log_ratio, excess = empty((2, *z.shape), z.dtype)
        np.expm1(np.subtract(np.log(y), z, out=log_ratio), out=excess)
        return (excess - log_ratio).sum(axis=0), np.negative(excess, out=excess)

    def deviance(self, outcome: Array, stored: Array) -> Array:
        ratio = stored.T / outcome
        return np.asarray(2 * (ratio - floored_log(ratio) - 1).mean(axis=-2))

    def rounded(self, y: Array) -> Array:
        # This loss minds relative errors, so a small y keeps as many digits as a large.
        fraction, exponent = np.frexp(y.clip(min=_ZERO))
        return np.asarray(np.ldexp(super().rounded(fraction), exponent))


def r_squared(error: Array, variance: Array) -> float:
    """Average R² over the outputs. A constant one scores 1 if it is met, and 0 if not."""
    share = np.divide(error, variance, out=np.sign(error), where=variance > 0)
    return float(1 - share.mean())
