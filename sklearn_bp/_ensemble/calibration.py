"""Learning an ensemble's quantiles from its out-of-fold errors."""

import numpy as np

from .._encoder.base import Basis
from .._encoder.encoder import Encoder
from .._encoder.knots import Knots
from .._inputs.features import listing
from .._network.arrays import Array
from .._network.heads import Poisson
from .._table.column import Column
from .bounds import Bounds, ends_of
from .budget import Budget
from .encoded import EncodedTable
from .families import is_large, widened
from .folds import CrossValidation, sample_folds
from .members import MemberConfig
from .quantiles import QuantileModel, add_mean, with_mean_as_input
from .search import Search
from .selection import HeldOut, choose_average, stacks_of, with_fewer_members
from .splitting import make_folds
from .targets import Targets, with_mean_one
from .workers import Workers

_CONFIG = MemberConfig(ramps=False, layers=(16,), alpha=10, activation="tanh", max_iter=25)
_MEAN_BINS = 16
# The estimate of skew is shrunk by half when a quantile's thinner tail has this many rows.
_ROWS_FOR_SKEW = 100


def calibrate(
    encoder: Encoder,
    held_out: HeldOut,
    levels: Array,
    workers: Workers,
    budget: Budget,
    rng: np.random.Generator,
) -> QuantileModel:
    """Learn the size of each row's error, and the quantiles of error ÷ size out of fold."""
    tested, parts = held_out.targets, held_out.parts
    if len(np.unique(parts)) < 2:
        raise ValueError("cv holds out too few rows or groups to calibrate the quantiles.")
    errors, s = tested.values[:, 0] - held_out.predictions[0], tested.sample_weight
    typical = np.average(abs(errors), weights=s) or 1
    targets = Targets(
        values=np.column_stack([abs(errors) / typical, errors > 0]),
        sample_weight=with_mean_one(s, len(s)),
        n_outputs=2,
        head=Poisson(),
        offset=np.zeros(2),
        unit=np.array([typical * tested.unit[0], 1]),
        extremes=np.array([[0, 0], [np.inf, np.inf]]),
    )

    # A second, smaller ensemble learns those two outputs, with the parts as its folds.
    mean = tested.in_user_units(held_out.predictions)
    of_mean = Knots.learn(
        0, "value", Column("numbers", mean[:, 0]), Basis(s > 0, _MEAN_BINS)
    )
    assert of_mean
    wider = with_mean_as_input(encoder, of_mean.knots)
    positions = add_mean(wider, held_out.positions, mean)
    table = EncodedTable.of(wider, positions, [], targets, parts, ramps=False)
    splits = [
        (np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in np.unique(parts)
    ]
    folds = sample_folds(make_folds(splits, targets.counted, rng), targets)
    validation = CrossValidation(table, folds)
    search = Search(validation, workers, budget)
    search.choose_penalty([widened(_CONFIG) if is_large(validation) else _CONFIG])
    search.shrink_features()
    search.go_beyond_sample()
    average = choose_average(validation, search.candidates)

    judged, (size, chance) = validation.held_out, average.held_out.predictions
    ratios = errors[judged] / (typical * size)
    lines = [_multiple(ratios, chance.clip(max=1), s[judged], level) for level in levels]
    y = _exact_y(tested)
    return QuantileModel(
        levels=levels,
        knots=of_mean.knots,
        stacks=stacks_of(with_fewer_members(average.picks), table, wider),
        multiples=targets.unit[0] * np.transpose(lines),
        bounds=Bounds.learn(ends_of(y[s > 0]), y, mean[:, 0], s, levels),
    )


def too_few_rows(levels: Array, sample_weight: Array) -> str | None:
    """Return a warning if no held-out row of these weights is expected beyond a level."""
    n_rows = sample_weight.sum() ** 2 / (sample_weight @ sample_weight)
    is_thin = np.minimum(levels, 1 - levels) * (n_rows + 1) < 1
    if not is_thin.any():
        return None
    return (
        f"{n_rows:,.0f} held-out rows are too few for the quantiles "
        f"{listing(levels[is_thin])}: not one row is expected beyond them, so they will "
        "be too near the mean. Ask for less extreme levels, or get more rows."
    )


def weighted_quantile(values: Array, sample_weight: Array, level: float) -> float:
    """Return the value below which a new one falls with the chance `level`."""
    order = np.argsort(values)
    ranks = np.cumsum(sample_weight[order])
    return float(
        np.interp(level * (ranks[-1] + sample_weight.mean()), ranks, values[order])
    )


def _exact_y(targets: Targets) -> Array:
    """Return y in the user's units, with its extremes restored exactly after rounding."""
    y = targets.in_user_units(targets.values.T)[:, 0]
    low, high = targets.extremes[:, 0]
    rounding = 1e-6 * (abs(y - targets.offset[0]) + targets.unit[0])
    y = np.where(abs(y - low) <= rounding, low, y)
    return np.where(abs(y - high) <= rounding, high, y)


def _multiple(ratios: Array, chance: Array, s: Array, level: float) -> tuple[float, float]:
    """Return the intercept and slope of the ratios' quantile, as a line in `chance`."""
    high, slope = chance > np.median(chance), 0.0
    if high.any():
        above = weighted_quantile(ratios[high], s[high], level)
        below = weighted_quantile(ratios[~high], s[~high], level)
        n_in_tail = len(ratios) * min(level, 1 - level)
        slope = (above - below) / (chance[high].mean() - chance[~high].mean() + 1e-3)
        slope *= n_in_tail / (n_in_tail + _ROWS_FOR_SKEW)
    return weighted_quantile(ratios - slope * chance, s, level), slope
