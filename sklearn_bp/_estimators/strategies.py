"""Which λ to fit next, and for how long.

Weak penalties cost the most, since their fits hardly converge, and they seldom win. So
both strategies fit loosely, and go on only where that may change the choice.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs.classification import Classification
from .._network.arrays import Array
from .._network.parameters import Sizes, count_weights
from .._rows.base import enough_for_rare_classes, sampled
from .._training.config import FitConfig
from .folds import Fold, Point

# Each λ's fits, one per fold.
Points = dict[float, list[Point]]
# Runs jobs, each a method of `Fold` and its arguments, and joins their results.
Run = Callable[[list[tuple[Any, ...]]], list[Point]]

_FIRST_ALPHA, _STEP, MAX_CLIMB = 12.0, 2.0, 16
_UNSCALED, _PROBES = 100, 4  # a feature's variance; the values of λ tried up to it
_WORK, _MIN_ROWS = 1.2e8, 1000  # multiply-adds in a pass of the climb
_LOOSE_ITERATIONS, _LOOSER = (40, 200), 10
# A step must gain this share of the score for the climb to go on, or to take two at once.
_WORTH_A_STEP, _WORTH_A_STRIDE = 2e-3, 0.06
# A grid's first pass takes so many iterations for each λ, and each digit of `tol`.
_ITERATIONS_PER_DIGIT = 4


def make_grid(alphas: Any, m: float) -> Array:
    """Return the values of λ, ascending."""
    if not isinstance(alphas, Integral):
        return np.unique(np.asarray(alphas, dtype=np.float64))
    # Sigmoid networks collapse not far above λ = 0.03·m. But the best λ hardly grows
    # with the number of rows, so the weak end stays at 0.01 while it can.
    ends = np.clip(0.01, 1e-6 * m, 3e-4 * m), 0.03 * m
    return np.geomspace(*ends, int(alphas)) if alphas != 1 else np.geomspace(*ends, 3)[1:2]


def thinned(fold: Fold, sizes: Sizes) -> Fold:
    """Return the fold, with only a sample of its training rows if a pass would be long.

    The best λ hardly depends on the number of rows.
    """
    n_rows, per_feature = len(fold.train), count_weights(sizes) / sizes[0]
    # Few rows are trained in their span, where there are as many features as rows.
    most = max(_WORK / count_weights(sizes), math.sqrt(_WORK / per_feature), _MIN_ROWS)
    task = fold.data.task
    if isinstance(task, Classification) and not task.multilabel:
        most = max(most, enough_for_rare_classes(task.totals))
    return replace(fold, train=fold.train[sampled(0, n_rows, most / n_rows)])


def climb(
    folds: list[Fold], config: FitConfig, unit: float, variance: float, run: Run
) -> Points:
    """Step towards the best λ from the strong side, fitting each one afresh."""
    # Beside features in large units, λ holds back less than a fit that is cut short does.
    unscaled = _UNSCALED < variance < math.inf
    loose = replace(
        config,
        max_iter=min(config.max_iter, _LOOSE_ITERATIONS[unscaled]),
        tol=config.tol if unscaled else _LOOSER * config.tol,
        n_iter_no_change=5,
    )
    points: Points = {}

    def score(alpha: float) -> float:
        if alpha not in points:
            fits = run([(Fold.walk, fold, [replace(loose, alpha=alpha)]) for fold in folds])
            points[alpha] = [fit._replace(theta=np.empty(0)) for fit in fits]
        return _mean_score(points[alpha])

    def gain(alpha: float, other: float) -> float:
        return (score(alpha) - score(other)) / (abs(score(other) + score(first)) / 2 or 1)

    best = first = _FIRST_ALPHA * unit
    if unscaled:  # they may need as large a λ, though no single step towards it gains
        best = max(first * variance ** (np.arange(_PROBES + 1) / _PROBES), key=score).item()
    # Among constant networks no step seems better, though a weaker penalty may be.
    while score(best) > -math.inf and any(fit.is_constant for fit in points[best]):
        if len(points) >= MAX_CLIMB // 2:
            break
        best /= _STEP**2
    for step in (1 / _STEP, _STEP):
        stride = step
        while len(points) < MAX_CLIMB:
            if (gained := gain(best * stride, best)) > _WORTH_A_STEP:
                best *= stride
                stride = step**2 if gained > _WORTH_A_STRIDE else step
            elif stride != step:
                stride = step
            else:
                break
        # A step the other way is of use only if it may have been stridden over.
        if best < first and best * _STEP in points:
            break
    return points


def sweep(folds: list[Fold], config: FitConfig, alphas: list[float], run: Run) -> Points:
    """Walk all the `alphas` briefly, then finish those that have not clearly lost."""
    digits = -math.log10(min(max(config.tol, 1e-15), 1e-4))
    brief = round(_ITERATIONS_PER_DIGIT * digits) if len(alphas) > 1 else config.max_iter
    # The first has no weights to go on from.
    lengths = [min(config.max_iter, n * brief) for n in [2] + [1] * (len(alphas) - 1)]
    configs = [
        replace(config, alpha=a, max_iter=n) for a, n in zip(alphas, lengths, strict=True)
    ]
    fits = run([(Fold.walk, fold, configs) for fold in folds])
    points = {alpha: fits[index :: len(alphas)] for index, alpha in enumerate(alphas)}
    spent, lost = dict(zip(alphas, lengths, strict=True)), set()

    def is_open(alpha: float) -> bool:
        unfinished = any(fit.stop_reason == "max_iter" for fit in points[alpha])
        return unfinished and spent[alpha] < config.max_iter

    while True:
        scores = {alpha: _mean_score(fits) for alpha, fits in points.items()}
        best = max(reversed(alphas), key=scores.__getitem__)
        # A weaker neighbour may lag only for want of iterations. It has lost once more of
        # them fail to close the gap.
        near = alphas[max(alphas.index(best) - 1, 0) : alphas.index(best) + 2]
        chosen = [a for a in near if is_open(a) and (a == best or a not in lost)]
        if not chosen:
            return points
        jobs = []
        for alpha in chosen:
            more = min(2 * spent[alpha], config.max_iter - spent[alpha])
            spent[alpha] += more
            further = replace(config, alpha=alpha, max_iter=more)
            jobs += [
                (Fold.resume, f, further, p)
                for f, p in zip(folds, points[alpha], strict=True)
            ]
        fits = run(jobs)
        for index, alpha in enumerate(chosen):
            points[alpha] = fits[index * len(folds) : (index + 1) * len(folds)]
        for alpha in chosen:
            now = _mean_score(points[alpha])
            if now + 2 * (now - scores[alpha]) < _mean_score(points[best]):
                lost.add(alpha)


def _mean_score(fits: list[Point]) -> float:
    scores = [fit.test_score for fit in fits if math.isfinite(fit.test_score)]
    return sum(scores) / len(scores) if scores else -math.inf
