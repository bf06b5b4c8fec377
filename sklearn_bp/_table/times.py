"""Dates that are spelt as numbers, and mistyped times."""

import numpy as np

from .._network.arrays import Array
from .column import Column

DAY = 86_400  # seconds
YEAR = 365.2425 * DAY


def stamps_as_dates(column: Column) -> Column | None:
    """Return numbers such as 20241231 or 202412 as dates, or None if any is no date."""
    stamps = column.numbers()
    is_known = ~np.isnan(stamps)
    known = stamps[is_known]
    if not _begin_with_a_year(known, digits_after=4):
        if not _begin_with_a_year(known, digits_after=2):
            return None
        known = 100 * known + 1
    year, month_and_day = np.divmod(known.astype(np.int64), 10_000)
    month, day = np.divmod(month_and_day, 100)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    if ((month < 1) | (month > 12) | (days.astype("datetime64[M]") != months)).any():
        return None
    seconds = np.full(len(stamps), np.nan)
    seconds[is_known] = days.astype(np.int64) * DAY
    return Column("dates", seconds)


def may_be_stamps(column: Column) -> bool:
    """Tell quickly whether most of the first numbers are of the size of 20241231."""
    values = column.values
    first = (
        values[:20]
        if isinstance(values, np.ndarray)
        else np.array(values.levels[:20], float)
    )
    n_stamps = np.count_nonzero(abs(first - 2e7) < 1e6) if first.itemsize > 2 else 0
    return bool(n_stamps and 2 * n_stamps > np.count_nonzero(first == first))


def are_years_and_weeks(times: Array) -> bool:
    """Tell whether numbers such as 202452 and 202501 spell weeks of several years."""
    known = times[~np.isnan(times)]
    if not _begin_with_a_year(known, digits_after=2):
        return False
    years, weeks = np.divmod(known, 100)
    return bool(np.ptp(years) > 0 and weeks.min() >= 1 and weeks.max() <= 53)


def _begin_with_a_year(numbers: Array, digits_after: int) -> bool:
    if not len(numbers) or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    years = numbers // 10**digits_after
    return bool(years.min() >= 1900 and years.max() <= 2100)


def without_strays(times: Array) -> Array:
    """Return the times, with NaN for a few that lie far before or after all the others.

    Those are typing errors or placeholders, which would dominate a forecast's errors.
    """
    known = np.sort(times[np.isfinite(times)])
    n_outer = len(known) // 10  # no more rows than this can be strays, at either end
    if not n_outer or known[n_outer] == known[-n_outer - 1]:
        return np.where(np.isfinite(times), times, np.nan)
    core = known[n_outer:-n_outer]
    # The more rows lie beyond a gap, the wider it must be to cut them off.
    shares_beyond = np.arange(1, n_outer + 1) / len(known)
    least_gaps = np.ptp(core) * np.maximum(0.125, 25 * shares_beyond)
    least_gaps = least_gaps.clip(min=5 * np.diff(core).max())
    gaps = np.diff(known)

    n_early = np.flatnonzero(gaps[:n_outer] > least_gaps).max(initial=-1) + 1
    n_late = 0
    for n_beyond in np.flatnonzero(gaps[::-1][:n_outer] > least_gaps) + 1:
        start, stop = len(known) - n_beyond, len(known) - n_late
        if _resumes(core, known[start:stop], pause=gaps[start - 1]):
            break
        n_late = int(n_beyond)
    return np.where(
        (times >= known[n_early]) & (times <= known[-1 - n_late]), times, np.nan
    )


def _resumes(core: Array, late: Array, pause: float) -> bool:
    """Tell whether `late` times go on after a pause as the `core` did before it."""
    steps = np.diff(np.unique(late))
    if len(steps):
        return bool(np.median(steps) <= np.diff(core).max() and pause < 10 * np.ptp(core))
    # A single time may be a placeholder, unless it is near and has a whole period's rows.
    rows_per_period = len(core) / len(np.unique(core))
    return bool(len(late) >= max(2, rows_per_period / 2) and pause < 2 * np.ptp(core))
