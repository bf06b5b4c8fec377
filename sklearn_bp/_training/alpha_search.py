"""The search for λ behind `alpha="auto"` and `alphas="auto"`.

Fits under a weak penalty take the longest and seldom win. So the search begins with a
strong one, and its fits are loose: they only have to rank the values of λ.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array, Matrix
from .._network.network import FittedNetwork
from .._network.parameters import Sizes, count_weights
from .._rows.base import Block, Summable, Sums
from .config import FitConfig, Result
from .training_set import TrainingSet

MAX_TRIED = 20  # values of λ
# The first and the weakest λ, for rows of weight 1 and standardised features.
_FIRST_ALPHA, _WEAKEST_ALPHA = 12.0, 1e-4
_STEP = 2.0
# Shares of the score. A step must gain the first to be followed by another, and the second
# to be followed by two at once. One that loses less than the third is on a plateau.
_WORTH_A_STEP, _WORTH_A_STRIDE, _PLATEAU = 2e-3, 0.06, 5e-3
# The networks have learned something if their loss is below this share of a constant's.
_LEARNED = 0.995
_LOOSE_ITERATIONS, _LOOSE_TOL_FACTOR = 40, 10
_PATIENT_ITERATIONS = 200
_WINDOW = 5  # iterations over which J's fall is judged
# Above this variance a feature counts as unscaled, and so many stronger λ are probed.
_UNSCALED, _PROBES = 100, 4
_WORK, _MIN_ROWS = 1.2e8, 1000  # multiply-adds in one pass of the search


class Verdict(NamedTuple):
    """What the held-out rows of all folds say of one λ."""

    score: float  # higher is better
    loss: float  # the networks' own, whatever the score measures
    constant_loss: float  # that of the best constant prediction
    unsettled: float  # the fits' mean of `still_falling`

    @property
    def has_learned(self) -> bool:
        """Whether the networks beat the constant, unless that is already exact."""
        return self.constant_loss == 0 or self.loss < _LEARNED * self.constant_loss


class Scales(NamedTuple):
    """What the size of a good λ depends on."""

    weight: float  # of a typical row
    length: float  # the mean squared length of a row of X
    variance: float  # the largest of any feature

    @classmethod
    def of(cls, X: Matrix, sample_weight: Array | None) -> "Scales":
        """Measure the weights, and a few hundred rows of X."""
        weights = np.ones(1) if sample_weight is None else sample_weight[sample_weight > 0]
        # Weights that count repeats must act just as repeated rows do.
        repeats = weights / weights.min()
        are_counts = repeats.mean() < 10 and np.allclose(repeats, repeats.round(), rtol=0)
        weight = weights.min() if are_counts else weights.mean()

        sample = X[:: math.ceil(X.shape[0] / 200)].astype(float)
        with np.errstate(all="ignore"):
            squares = sample**2 if isinstance(sample, np.ndarray) else sample.power(2)
            mean_squares = np.ravel(squares.mean(axis=0))
            variances = mean_squares - np.ravel(sample.mean(axis=0)) ** 2
            return cls(float(weight), float(mean_squares.sum()), float(variances.max()))


def rows_to_search(sizes: Sizes) -> float:
    """Return how many training rows a fold needs. The best λ hardly grows with more."""
    n_weights = count_weights(sizes)
    # Few rows are trained in their span, where there are as many features as rows.
    in_span = math.sqrt(_WORK * sizes[0] / n_weights)
    return max(_WORK / n_weights, in_span, _MIN_ROWS)


def still_falling(result: Result) -> float:
    """Return the share by which J fell of late, if the fit was cut short, or else 0."""
    if result.stop_reason != "max_iter" or not result.cost:
        return 0.0
    return (result.costs[-_WINDOW - 1 :][0] - result.cost) / result.cost


def held_out_losses(
    network: FittedNetwork, training: TrainingSet, held_out: Summable
) -> tuple[float, float]:
    """Return the mean loss of `network`, and that of the training rows' best constant."""
    constant = network.head.best_constant(training.summary.target_mean, training.summary.m)
    with np.errstate(all="ignore"):
        loss, constant_loss, m = held_out.sum(partial(_sum_losses, network, constant))
        return float(loss / m), float(constant_loss / m)


def _sum_losses(network: FittedNetwork, constant: Array, block: Block) -> Sums:
    z = network.forward(block.X, block.empty)[1].astype(float)
    constant_z = np.broadcast_to(constant[:, np.newaxis], z.shape)
    loss = network.head.predictive_loss
    return block.total(loss(z, block.y)), block.total(loss(constant_z, block.y)), block.m


def search_alpha(
    cross_validate: Callable[[FitConfig], Verdict], config: FitConfig, scales: Scales
) -> tuple[float, Verdict]:
    """Return the best λ that the search finds, and the verdict on it."""
    # Unit vectors, such as tf-idf and embeddings, need larger weights than scaled columns.
    unit = scales.weight / 16 if scales.length < 2 else scales.weight
    patient = replace(
        config, max_iter=min(config.max_iter, _PATIENT_ITERATIONS), n_iter_no_change=_WINDOW
    )
    loose = replace(
        patient,
        max_iter=min(config.max_iter, _LOOSE_ITERATIONS),
        tol=_LOOSE_TOL_FACTOR * config.tol,
    )
    # With features in large units, few iterations would regularise more than λ does, so
    # those fits run for longer.
    is_unscaled = _UNSCALED < scales.variance < math.inf
    path = _Path(cross_validate, patient if is_unscaled else loose, _FIRST_ALPHA * unit)

    best = path.first
    if is_unscaled:  # λ may have to be as large as the variance, beyond a plateau
        probes = path.first * scales.variance ** np.linspace(0, 1, _PROBES + 1)
        best = max(probes.tolist(), key=path.score)
    best = path.climb(best)

    # A strong penalty hides whatever is not linear. Until it is weak enough to show that,
    # the score is flat, or no better than a constant's.
    while (weakest := min(path.tried)) > _WEAKEST_ALPHA * unit and path.has_room():
        is_flat = path.gain(weakest, best) > -_PLATEAU and not path.tried[weakest].unsettled
        if path.tried[best].has_learned and not is_flat:
            break
        probe = weakest / _STEP**2
        if path.gain(probe, best) > _WORTH_A_STEP and path.tried[probe].has_learned:
            best = path.climb(probe)
    return best, path.tried[best]


class _Path:
    """The values of λ that have been tried. None is cross-validated twice."""

    def __init__(
        self,
        cross_validate: Callable[[FitConfig], Verdict],
        config: FitConfig,
        first: float,
    ) -> None:
        self._cross_validate, self._config = cross_validate, config
        self.first = first
        self.tried: dict[float, Verdict] = {}

    def has_room(self) -> bool:
        return len(self.tried) < MAX_TRIED

    def score(self, alpha: float) -> float:
        if alpha not in self.tried:
            self.tried[alpha] = self._cross_validate(replace(self._config, alpha=alpha))
        return self.tried[alpha].score

    def gain(self, alpha: float, other: float) -> float:
        """Return how much better `alpha` scores, as a share of a typical score.

        A fit that is cut short overfits less than it would at convergence. So the share by
        which J was still falling is subtracted from the gain.
        """
        typical = abs(self.score(other) + self.score(self.first)) / 2
        gain = (self.score(alpha) - self.score(other)) / (typical or 1)
        return gain - self.tried[alpha].unsettled

    def climb(self, start: float) -> float:
        """Step to weaker λ while that gains, or else to stronger, and return the best."""
        best = start
        for step in (1 / _STEP, _STEP):
            stride = step
            while self.has_room():
                gain = self.gain(best * stride, best)
                if not gain > _WORTH_A_STEP:
                    break
                best *= stride
                stride = step**2 if gain > _WORTH_A_STRIDE else step
            if best != start:
                break
        return best
