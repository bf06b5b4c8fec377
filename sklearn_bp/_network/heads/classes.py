"""The heads for classes, and how z(L) becomes classes, probabilities and decisions."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, expit, softmax

from ..activations import sigmoid
from ..arrays import Allocator, Array
from .base import Average, Head


def _log_sigmoid(z: Array) -> Array:
    """ln g(z), finite at any saturation."""
    return np.asarray(np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z))))


def _softmax(z: Array, out: Array) -> Array:
    """h = exp(z) / Σ exp(z), down each column."""
    np.subtract(z, z.max(axis=0), out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=0)
    return out


def _just_above(value: Array | np.floating) -> Array:
    return np.asarray(np.nextafter(value, value.dtype.type(np.inf)))


def _smoothed(frequencies: Array, m: float) -> Array:
    """Keep clear of 0 and 1: a first partial_fit may bring one row or lack a class."""
    return np.asarray(((frequencies * m + 0.5) / (m + 1)).clip(1e-12, 1 - 1e-12))


@dataclass(frozen=True)
class ClassHead(Head):
    """One output per class or label. A lone output is the second of two classes."""

    multilabel: bool = False

    def for_layer(self, n_outputs: int, multilabel: bool = False) -> Head:
        return replace(self, multilabel=multilabel)

    @abstractmethod
    def log_output(self, z: Array) -> Array:
        """Return ln h, up to a constant per sample."""

    def targets(self, stored: Array, n_outputs: int) -> Array:
        if stored.ndim == 2:
            return np.ascontiguousarray(stored.T)
        classes = np.arange(max(n_outputs, 2), dtype=stored.dtype)[-n_outputs:]
        return np.asarray(stored == classes[:, np.newaxis])

    def curvature(self, h: Array) -> Array:
        return np.asarray(h * (1 - h))

    def predict(self, z: Array) -> Array:
        if self.multilabel:
            return z > 0
        return np.asarray(z[0] > 0 if len(z) == 1 else z.argmax(axis=0), np.intp)

    def score_terms(self, z: Array, y: Array) -> Array:
        return np.asarray(np.atleast_2d(self.predict(z) == self.predict(y)).all(axis=0))

    def predictive_loss(self, z: Array, y: Array) -> Array:
        """Return the log loss of `predict_proba`; for multilabel, its mean over labels."""
        if self.multilabel or len(z) == 1:
            return np.asarray(-_log_sigmoid(np.where(y, z, -z)).mean(axis=0))
        return np.asarray(-(self.predict_log_proba(z) * y).sum(axis=0))

    def expected(self, z: Array) -> Array:
        if len(z) == 1:
            return np.asarray(expit(z * [[-1], [1]]))
        return np.asarray(softmax(self.log_output(z), axis=0))

    def outcome(self, expected: Array, stored: Array) -> Array:
        return np.take_along_axis(expected, stored[np.newaxis], axis=0)

    def deviance(self, outcome: Array, stored: Array) -> Array:
        return np.asarray(-np.log(np.maximum(outcome[..., 0, :], 1e-15)))

    def decision_slopes(self, z: Array) -> Array:
        """Return ∂ decision_function / ∂z, as decisions × outputs × samples."""
        if self.multilabel or len(z) != 2:
            return np.repeat(np.eye(len(z), dtype=z.dtype)[..., np.newaxis], z.shape[1], 2)
        # ln g has the slope 1 − g. Under softmax the log odds are z₁ − z₀.
        h = 0 if self.exclusive else self.output(z, np.empty_like(z))
        return np.asarray((np.ones_like(z) - h) * np.array([[[-1], [1]]], z.dtype))

    def decision_function(self, z: Array) -> Array:
        """Return z(L), or for two classes the log odds of the second."""
        if self.multilabel or len(z) > 2:
            return z
        if len(z) == 1:
            return np.asarray(z[0])
        first, second = self.log_output(z)
        sign = np.sign(z[1] - z[0])
        return np.asarray(sign * np.maximum(abs(second - first), np.finfo(z.dtype).tiny))

    def predict_proba(self, z: Array) -> Array:
        """Return h divided by its sum, or plain h for multilabel."""
        if self.multilabel:
            h = sigmoid(z, np.empty_like(z))
            return np.where(z > 0, np.maximum(h, _just_above(z.dtype.type(0.5))), h)
        if len(z) <= 2:
            p = self._both_log_odds(z)
            return self._break_ties(sigmoid(p, p), z)
        return self._break_ties(_softmax(self.log_output(z), np.empty_like(z)), z)

    def predict_log_proba(self, z: Array) -> Array:
        """Return the logarithms of `predict_proba`, finite even where those are 0."""
        if self.multilabel:
            return _log_sigmoid(z)
        if len(z) <= 2:
            return self._break_ties(_log_sigmoid(self._both_log_odds(z)), z)
        scores = self.log_output(z)
        shifted = scores - scores.max(axis=0)
        return self._break_ties(shifted - np.log(np.exp(shifted).sum(axis=0)), z)

    def _both_log_odds(self, z: Array) -> Array:
        log_odds = self.decision_function(z)
        return np.array([-log_odds, log_odds])

    def _break_ties(self, values: Array, z: Array) -> Array:
        """Let the larger z win by one unit in the last place: g(1000) = g(1001) = 1."""
        winners = self.predict(z)
        (tied,) = (values.argmax(axis=0) != winners).nonzero()
        if tied.size:
            values[winners[tied], tied] = _just_above(values[:, tied].max(axis=0))
        return values


class Sigmoids(ClassHead):
    """Σ −[y·ln h + (1 − y)·ln(1 − h)], and δ = h − y."""

    name = out_activation = "logistic"

    def output(self, z: Array, out: Array) -> Array:
        return sigmoid(z, out)

    def log_output(self, z: Array) -> Array:
        return _log_sigmoid(z)

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        # With t = (1 − 2y)·z they are Σ ln(1 + eᵗ) and (1 − 2y)·eᵗ / (1 + eᵗ), in which
        # nothing cancels.
        sign, t, e, terms = empty((4, *z.shape), z.dtype)
        np.multiply(y, z.dtype.type(-2), out=sign)
        sign += 1
        np.multiply(sign, z, out=t)
        # Past t = 40 the two equal t and ±1 to the last bit, so eᵗ need not overflow.
        np.exp(t.clip(-np.inf, 40, out=e), out=e)
        np.maximum(np.log1p(e, out=terms), t, out=terms)
        e /= np.add(e, 1, out=t)
        return terms.sum(axis=0), np.multiply(e, sign, out=e)

    def best_constant(self, mean: Array, m: float) -> Array:
        p = _smoothed(mean, m)
        return np.asarray(np.log(p / (1 - p)))

    def constant_cost(self, mean: Array, average: Average) -> float:
        p = mean.round(12).clip(0, 1)  # a constant y must cost 0
        return float((entr(p) + entr(1 - p)).sum())


class SquaredError(Sigmoids):
    """½ Σ (h − y)², and δ = (h − y) ⊙ h ⊙ (1 − h)."""

    name = "squared_error"

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        h, error = empty((2, *z.shape), z.dtype)
        np.subtract(sigmoid(z, h), y, out=error)
        terms = 0.5 * np.einsum("ki,ki->i", error, error)
        error *= h
        error *= np.subtract(1, h, out=h)
        return terms, error

    def curvature(self, h: Array) -> Array:
        return super().curvature(h) ** 2

    def constant_cost(self, mean: Array, average: Average) -> float:
        p = mean.round(12).clip(0, 1)
        return float(p @ (1 - p) / 2)


class Softmax(ClassHead):
    """−ln h of the true class, and δ = h − y."""

    name = out_activation = "softmax"
    exclusive = True

    def for_layer(self, n_outputs: int, multilabel: bool = False) -> Head:
        """Return sigmoids where there is nothing to take a softmax over."""
        return Sigmoids(multilabel) if multilabel or n_outputs == 1 else self

    def output(self, z: Array, out: Array) -> Array:
        return _softmax(z, out)

    def log_output(self, z: Array) -> Array:
        return z

    def loss_and_delta(self, z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
        shifted, h = empty((2, *z.shape), z.dtype)
        np.subtract(z, z.max(axis=0), out=shifted)
        total = np.exp(shifted, out=h).sum(axis=0)
        h /= total
        shifted *= y
        return np.log(total) - shifted.sum(axis=0), np.subtract(h, y, out=h)

    def second_derivative(self, h: Array, j: int, k: int) -> Array:
        # The others' sum is 1 − h with all its digits.
        return np.asarray(h[j] * (np.delete(h, j, axis=0).sum(axis=0) if j == k else -h[k]))

    def best_constant(self, mean: Array, m: float) -> Array:
        return np.asarray(np.log(_smoothed(mean, m)))

    def constant_cost(self, mean: Array, average: Average) -> float:
        return float(entr(mean.round(12).clip(0, 1)).sum())
