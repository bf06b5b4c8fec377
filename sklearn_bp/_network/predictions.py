"""From the raw scores z(L) to classes, probabilities and decision values.

`kind` says how to read the outputs: "sigmoids" (exclusive classes, normalised
by their sum), "softmax" or "multilabel". A lone output means two classes.

Rounding can tie classes whose z differ: g(1000) and g(1001) are both 1. The
class with the larger z then gets one unit in the last place more, so that all
four functions always agree on the winner.
"""

import numpy as np

from .activations import sigmoid
from .arrays import Array
from .losses import softmax


def choices(z: Array, kind: str) -> Array:
    """Return each sample's class index, or which of its labels are on."""
    if kind == "multilabel":
        return z > 0
    return np.asarray(z[0] > 0 if len(z) == 1 else z.argmax(axis=0), np.intp)


def decisions(z: Array, kind: str) -> Array:
    """Return z(L), or for two classes the log odds of the second."""
    if not _has_two_classes(z, kind):
        return z
    if len(z) == 1:
        return np.asarray(z[0])
    first, second = _log_scores(z, kind)
    sign = np.sign(z[1] - z[0])
    return np.asarray(sign * np.maximum(abs(second - first), np.finfo(z.dtype).tiny))


def probabilities(z: Array, kind: str) -> Array:
    """Return h divided by its sum, or plain h for multilabel."""
    if kind == "multilabel":
        h = sigmoid(z, np.empty_like(z))
        return np.where(z > 0, np.maximum(h, _just_above(z.dtype.type(0.5))), h)
    if _has_two_classes(z, kind):
        p = _both_log_odds(z, kind)
        return _break_ties(sigmoid(p, p), z, kind)
    return _break_ties(softmax(_log_scores(z, kind), np.empty_like(z)), z, kind)


def log_probabilities(z: Array, kind: str) -> Array:
    """Return the logarithms of `probabilities`, finite even where those are 0."""
    if kind == "multilabel":
        return _log_sigmoid(z)
    if _has_two_classes(z, kind):
        return _break_ties(_log_sigmoid(_both_log_odds(z, kind)), z, kind)
    scores = _log_scores(z, kind)
    shifted = scores - scores.max(axis=0)
    return _break_ties(shifted - np.log(np.exp(shifted).sum(axis=0)), z, kind)


def _has_two_classes(z: Array, kind: str) -> bool:
    return kind != "multilabel" and len(z) <= 2


def _log_sigmoid(z: Array) -> Array:
    return np.asarray(np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z))))


def _log_scores(z: Array, kind: str) -> Array:
    """ln h, up to a constant per sample."""
    return z if kind == "softmax" else _log_sigmoid(z)


def _both_log_odds(z: Array, kind: str) -> Array:
    log_odds = decisions(z, kind)
    return np.array([-log_odds, log_odds])


def _just_above(value: Array | np.floating) -> Array:
    return np.asarray(np.nextafter(value, value.dtype.type(np.inf)))


def _break_ties(values: Array, z: Array, kind: str) -> Array:
    winners = choices(z, kind)
    (tied,) = (values.argmax(axis=0) != winners).nonzero()
    if tied.size:
        values[winners[tied], tied] = _just_above(values[:, tied].max(axis=0))
    return values
