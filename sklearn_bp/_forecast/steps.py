"""Sudden changes of a series' level, and odd values that are none.

Smoothing would follow a step only slowly, and take it for a slope. So the rows before a
step are brought to the level after it, and odd values are left out.
"""

import numpy as np
from scipy import ndimage

from .._network.arrays import Array
from .panel import Panel, ratio

# A step must last for a *run* of this share of the series' cells, and at least two.
_RUN_SHARE = 0.01
_CLEAR = 6  # standard deviations of the change from one run to the next
_LONE = 2  # times the series' next largest change, which could be a season's
_OFFSET = 0.1  # of a series' mean. It keeps the logarithms of zeros in bounds.
# A value is odd if it lies so many large changes from the median of the five around it. A
# large change is this quantile of those between cells, of which it takes so many.
_ODD, _LARGE, _LEAST_CELLS = 3, 0.9, 20
# More odd cells than both of these are a habit, such as a payday, and belong in the mean.
_MOST_ODD, _ODD_SHARE = 3, 0.02


def find_odd(panel: Panel, values: Array, has_rows: Array) -> Array:
    """Flag the cells that leap away from their neighbours, alone or in a pair.

    All three are (n_periods, n_series).
    """
    values, order, counts = _packed(values, has_rows)
    scaled = _scaled(panel, values, counts)
    place, last = np.arange(len(values))[:, np.newaxis], np.maximum(counts - 1, 0)
    # Mirrored at the ends, where it takes two values to confirm a change.
    around = [(last - abs(last - abs(place + k))).clip(min=0) for k in range(-2, 3)]
    medians = np.median([np.take_along_axis(scaled, cells, 0) for cells in around], axis=0)
    large = _quantile(abs(np.diff(scaled, axis=0, append=0)), place < last, _LARGE)
    is_odd = abs(scaled - medians) > _ODD * large + 1e-9 * abs(medians)
    is_odd &= (place < counts) & (counts >= _LEAST_CELLS)
    # In a series that is mostly zeros, the other values are all that there is.
    is_odd &= _quantile(abs(values), place < counts, 0.5) > 0
    is_rare = is_odd.sum(axis=0) <= np.maximum(_MOST_ODD, _ODD_SHARE * counts)
    return _unpacked(is_odd & (is_rare | (place == last)), order)


def find_shifts(panel: Panel, values: Array, has_rows: Array, *, seasonal: bool) -> Array:
    """Return how far each cell lies above its series' present level, owing to steps.

    All three are (n_periods, n_series). In a relative panel the result is a logarithm. If
    the `values` are `seasonal`, only a change that is the series' largest by far is a step.
    """
    values, order, counts = _packed(values, has_rows)
    run = max(round(_RUN_SHARE * np.median(counts)), 2)
    if len(values) < 4 * run:
        return np.zeros(values.shape)

    is_step = _find_steps(_scaled(panel, values, counts), counts, run, seasonal)

    before, after = _on_either_side(_run_means(values, run), run)
    sizes = after - before
    if panel.is_relative:  # zero has no ratio: a start or a stop is a pause
        is_step &= (before > 1e-6 * after) & (after > 1e-6 * before)
        sizes = np.log(ratio(np.where(is_step, after, 1), np.where(is_step, before, 1)))
    shifts = np.cumsum(sizes * is_step, axis=0)
    shifts -= shifts[-1]

    # A cell without rows takes the shift of the last one with some, or else of the first.
    places = np.maximum.accumulate(
        np.where(has_rows, np.arange(len(values))[:, None], order[0])
    )
    return np.take_along_axis(_unpacked(shifts, order), places, axis=0)


def _packed(values: Array, has_rows: Array) -> tuple[Array, Array, Array]:
    """Move each series' cells up, and repeat its last. Add their order and number."""
    order = np.argsort(~has_rows, axis=0, kind="stable")
    counts = has_rows.sum(axis=0)
    filled = np.minimum(np.arange(len(values))[:, np.newaxis], np.maximum(counts - 1, 0))
    values = np.take_along_axis(np.take_along_axis(values, order, 0), filled, 0)
    return values, order, counts


def _unpacked(values: Array, order: Array) -> Array:
    result = np.empty_like(values)
    np.put_along_axis(result, order, values, axis=0)
    return result


def _scaled(panel: Panel, values: Array, counts: Array) -> Array:
    """Return packed values on the scale on which their changes are alike."""
    if not panel.is_relative:
        return values
    is_own = np.arange(len(values))[:, np.newaxis] < counts
    means = ratio(np.sum(values * is_own, axis=0), counts)
    return np.asarray(np.log(values + np.where(means > 0, _OFFSET * means, 1)))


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
