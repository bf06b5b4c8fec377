"""Sudden changes of a series' level.

Smoothing would follow a step only slowly, and take it for a slope. So the rows before a
step are brought to the level after it, and a lone last value that leaps is held back.
"""

import numpy as np
from scipy import ndimage

from .._network.arrays import Array
from .panel import Panel, ratio

# A step must last for a *run* of this share of the series' cells, but for at least two.
_RUN_SHARE = 0.01
_CLEAR = 6  # standard deviations of the change from one run to the next
_LONE = 2  # times the series' next largest change, which could be a season's
_OFFSET = (
    0.1  # of a series' mean. It keeps logarithms finite, and those of zeros in bounds.
)


def find_shifts(panel: Panel, values: Array, has_rows: Array, *, seasonal: bool) -> Array:
    """Return how far each cell lies above its series' present level, owing to steps.

    All three are (n_periods, n_series). In a relative panel the result is a logarithm. If
    the `values` are `seasonal`, only a change that is the series' largest by far is a step.
    """
    # Move each series' cells up, so that they are next to each other.
    order = np.argsort(~has_rows, axis=0, kind="stable")
    counts = has_rows.sum(axis=0)
    filled = np.minimum(np.arange(len(values))[:, np.newaxis], np.maximum(counts - 1, 0))
    values = np.take_along_axis(np.take_along_axis(values, order, 0), filled, 0)
    run = max(round(_RUN_SHARE * np.median(counts)), 2)
    if len(values) < 4 * run:
        return np.zeros(values.shape)

    scaled = values
    if panel.is_relative:
        means = ratio(panel.by_cell(panel.y).sum(axis=0), panel.cell_weights.sum(axis=0))
        scaled = np.log(values + np.where(means > 0, _OFFSET * means, 1))
    is_step = _find_steps(scaled, counts, run, seasonal)

    before, after = _on_either_side(_run_means(values, run), run)
    sizes = after - before
    if panel.is_relative:  # a series that starts or stops has no ratio
        is_step &= (before > 1e-6 * after) & (after > 1e-6 * before)
        sizes = np.log(ratio(np.where(is_step, after, 1), np.where(is_step, before, 1)))
    shifts = np.cumsum(sizes * is_step, axis=0)
    shifts -= shifts[-1]
    if not seasonal:
        shifts += _leaps(values, counts, run, ~is_step, panel.is_relative)

    result = np.empty(values.shape)
    np.put_along_axis(result, order, shifts, axis=0)
    # A cell without rows takes the shift of the last one with some, or else of the first.
    places = np.maximum.accumulate(
        np.where(has_rows, np.arange(len(values))[:, None], order[0])
    )
    return np.take_along_axis(result, places, axis=0)


def _find_steps(values: Array, counts: Array, run: int, seasonal: bool) -> Array:
    """Flag the first cell after each step."""
    place = np.arange(len(values))[:, np.newaxis]
    is_valid = (place >= run) & (place <= counts - run) & (counts >= 4 * run)
    before, after = _on_either_side(_run_means(values, run), run)
    usual = _quantile(after - before, is_valid, 0.5)  # that of a trend
    changes = np.where(is_valid, abs(after - before - usual), 0)
    deviation = np.maximum(
        _quantile(changes, is_valid, 0.75) / 1.15, 1e-9 * abs(values).max(axis=0)
    )
    is_peak = changes == ndimage.maximum_filter1d(changes, 2 * run + 1, axis=0)

    # By the runs' quartiles, so that one odd cell makes no step.
    low, high = (
        ndimage.rank_filter(values, rank, size=(run, 1), origin=(-(run // 2), 0))
        for rank in ((run - 1) // 4, run - 1 - (run - 1) // 4)
    )
    (low_before, low_after), (high_before, high_after) = (
        _on_either_side(v, run) for v in (low, high)
    )
    gaps = np.maximum(low_after - high_before - usual, low_before - high_after + usual)
    is_step = is_valid & is_peak & (gaps > _CLEAR * deviation)
    if seasonal:
        is_step &= changes > _LONE * np.sort(changes * is_peak, axis=0)[-2]
    return np.asarray(is_step)


def _leaps(
    values: Array, counts: Array, run: int, is_smooth: Array, is_relative: bool
) -> Array:
    """Return how far a last cell has leapt beyond anything that its series did before."""
    place = np.arange(len(values))[:, np.newaxis]
    previous = np.vstack([values[:1], values[:-1]])
    changes = values - previous
    if is_relative:
        changes = np.log(
            ratio(np.where(values > 0, values, previous), previous, 1).clip(1e-300)
        )
    most = np.max(abs(changes) * (is_smooth & (place < counts - 1)), axis=0)
    is_last = (place == counts - 1) & (counts >= 10 * run)
    # It is kept if it is not much larger, and otherwise taken for an outlier.
    return np.where(is_last & (abs(changes) > _LONE * most), changes, 0)


def _run_means(values: Array, run: int) -> Array:
    """Return the mean of the run that begins at each cell."""
    return np.asarray(ndimage.uniform_filter1d(values, run, axis=0, origin=-(run // 2)))


def _on_either_side(of_runs: Array, run: int) -> tuple[Array, Array]:
    """Return for each cell the value of the run before it, and of the one it begins."""
    return np.roll(of_runs, run, axis=0), of_runs


def _quantile(values: Array, is_valid: Array, level: float) -> Array:
    """Return that of each column's valid values, or 0 if it has none."""
    ascending = np.sort(np.where(is_valid, values, np.inf), axis=0)
    ranks = (level * np.maximum(is_valid.sum(axis=0) - 1, 0)).astype(int)
    return np.asarray(np.nan_to_num(ascending[ranks, np.arange(len(ranks))], posinf=0))
