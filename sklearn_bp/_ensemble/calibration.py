"""Learning an ensemble's quantiles from its out-of-fold errors."""

import numpy as np
from scipy.special import ndtri

from .._encoder.knots import Knots
from .._inputs.columns import Column
from .._network.arrays import Array
from .._network.heads import Poisson
from .build import HeldOut, combine
from .members import Recipe
from .ranges import Ranges, widen, with_mean
from .search import Workers, find_candidates
from .table import Folds, Table, make_folds
from .targets import Targets

_RECIPES = [Recipe(False, (16,), 10, "tanh", max_iter=25)]
_MEAN_BINS, _PERIODS = 16, 5
# By how much the errors may grow over half the training rows' span.
_GROWTHS = np.r_[0, np.geomspace(0.25, 32, 15)]
# Skew is learned by half once the thinner tail of a level holds this many rows.
_ROWS_FOR_SKEW = 100


def calibrate(
    folds: Folds,
    held_out: HeldOut,
    levels: Array,
    workers: Workers,
    deadline: float,
    rng: np.random.Generator,
) -> Ranges:
    """Learn the size of each row's error, and the quantiles of error ÷ size out of fold."""
    table, rows, tested = folds.table, held_out.rows, folds.tested
    errors, s = tested.values[:, 0] - held_out.predictions[0], tested.sample_weight
    parts, growth = folds.parts[rows], None
    if folds.reach is not None:
        rate = min(_GROWTHS, key=lambda g: _misfit(abs(errors), 1 + g * folds.reach, s))
        errors, growth = errors / (1 + rate * folds.reach), folds.trend().times(rate)
        times = np.nan_to_num(table.times[rows])
        periods = np.searchsorted(np.sort(times), times) * _PERIODS // len(rows)
        parts = periods if periods.any() else parts
    if len(np.unique(parts)) < 2:
        raise ValueError("quantiles need more held-out rows, or groups, than cv leaves.")

    typical = np.average(abs(errors), weights=s) or 1
    values = np.column_stack([abs(errors) / typical, errors > 0])
    unit = np.array([typical * tested.unit[0], 1])
    targets = Targets.of(
        values, s, 2, Poisson(), 0 * unit, unit, np.outer([0, np.inf], [1, 1])
    )
    mean = tested.offset + tested.unit * held_out.predictions.T
    knots = Knots.learn(0, "value", Column("numbers", mean[:, 0]), s > 0, _MEAN_BINS)
    assert knots
    wider = widen(table.encoder, knots)
    positions, _, times = with_mean(
        table.encoder, wider, folds.encode(table.encoder, rows), mean
    )
    splits = [
        (np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in np.unique(parts)
    ]
    inner = Folds(
        make_folds(splits, targets, rng),
        Table.of(wider, positions, times, targets, ramps=False),
        wider,
        [],
        parts,
    )
    candidates = find_candidates(inner, workers, deadline, _RECIPES)
    outcome = combine(inner, candidates, None, deadline)

    judged, (size, chance) = outcome.held_out.rows, outcome.held_out.predictions
    ratios = errors[judged] / (typical * size)
    multiples = np.transpose(
        [_multiple(ratios, chance.clip(max=1), s[judged], level) for level in levels]
    )
    if growth:
        multiples[0] += ndtri(levels) * _unsteadiness(ratios, s[judged], parts[judged])
    stacks = outcome.ensemble.stacks
    return Ranges(levels, knots.knots, stacks, unit[0] * multiples, growth)


def _unsteadiness(ratios: Array, s: Array, periods: Array) -> float:
    """Return how far the tails move between periods, per standard normal deviation.

    The next period may be worse than the few that were seen. Without this allowance, 90%
    ranges held 81% of the rows in 18 futures.
    """
    tails = [
        [_quantile(ratios[own], s[own], level) for level in (0.05, 0.95)]
        for own in periods == np.unique(periods)[:, np.newaxis]
    ]
    return float(np.std(tails, axis=0, ddof=1).mean() / ndtri(0.95))


def _misfit(sizes: Array, shape: Array, s: Array) -> float:
    """Return the Poisson loss of the best multiple of `shape`, but for a constant."""
    return float(np.log(s @ shape) * (s @ sizes) - (s * sizes) @ np.log(shape))


def _multiple(ratios: Array, chance: Array, s: Array, level: float) -> tuple[float, float]:
    """Return a line in `chance` below which the `level`'s share of the ratios lie."""
    high, slope = chance > np.median(chance), 0.0
    if high.any():
        rise = _quantile(ratios[high], s[high], level) - _quantile(
            ratios[~high], s[~high], level
        )
        n_rows = len(ratios) * min(level, 1 - level)
        slope = rise / (chance[high].mean() - chance[~high].mean() + 1e-3)
        slope *= n_rows / (n_rows + _ROWS_FOR_SKEW)
    return _quantile(ratios - slope * chance, s, level), slope


def _quantile(values: Array, s: Array, level: float) -> float:
    order = np.argsort(values)
    ranks = np.cumsum(s[order])
    return float(np.interp(level * (ranks[-1] + s.mean()), ranks, values[order]))
