"""How each column was distributed in `fit`, and how far new rows have drifted from that."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column, Factor
from .._table.table import Role
from .levels import MISSING_SPELLINGS
from .rounding import quantiles_of, rounded
from .words import digests

_BINS = 10  # for the population stability index
_FEWEST_IN_BIN, _LEAST_SHARE = 10, 0.04  # of the rows, for a level's own bin
_MAX_LEVELS = 50_000


@dataclass(frozen=True, kw_only=True)
class Drift:
    """One column's population stability index, and four shares of the rows."""

    psi: float
    new: float
    outside: float
    missing: float
    missing_in_fit: float


class Profile(NamedTuple):
    """A histogram. Its last count is of the missing values."""

    # For amounts, the keys are quantiles, with counts below, at and above each. For levels
    # they are hashes, with a count for each, and then the expected count of new levels. A
    # level with just enough rows to be kept has the count 1, and its rows count as new.
    keys: Array
    counts: Array
    has_order: bool

    @classmethod
    def of(cls, column: Column, role: Role) -> Self:
        """Count what a reader's `for_drift` returns."""
        values = (column if role is Role.AMOUNT else digests(column)).numbers()
        known = _ascending(values)
        if role is Role.AMOUNT and len(known):
            keys, rest = quantiles_of(known), known[known != known[len(known) // 2]]
            if 0 < len(rest) < len(known) / 2:  # as in a column that is mostly zeros
                keys = np.union1d(keys, quantiles_of(rest))
            keys = rounded(keys, known, outward=True)
            return cls(keys, _count_numbers(keys, known, len(values)), True)
        keys, counts = np.unique(known, return_counts=True)
        n_kept = min(np.count_nonzero(counts >= role.least_rows), _MAX_LEVELS)
        kept = np.sort(np.argsort(-counts, kind="stable")[:n_kept])
        # Estimate the rate of new levels by leave-one-out (Good–Turing).
        is_safe = counts[kept] > role.least_rows
        new = len(known) - counts[kept][is_safe].sum()
        counts = np.r_[np.where(is_safe, counts[kept], 1), new, len(values) - len(known)]
        return cls(keys[kept], counts.astype(float), False)

    def drift(self, column: Column) -> Drift:
        """Compare new rows."""
        before = self.counts.copy()
        if self.has_order:
            values = column.numbers()
            now = _count_numbers(self.keys, _ascending(values), len(values))
            most = before[:-1].sum() / _BINS  # so a frequent value leaves bins to the rest
            bins = np.r_[_group(before[:-1].clip(max=most), _BINS), _BINS + 1]
            new, outside = 0, now[0] + now[-2]
        else:
            now = self._count_levels(column).astype(float)
            new, outside, lone = now[-2], 0, np.flatnonzero(before[:-2] == 1)
            n_rows = before.sum() - len(lone)
            if new / now.sum() > before[-2] / n_rows:
                before[lone] = 0
            elif len(lone):  # as few new levels as expected: count them as rare ones
                now[lone], now[-2] = now[lone] + new / len(lone), 0
                before[lone], before[-2] = before[-2] / len(lone), 0
            # The rarer levels share bins, in the order of their hashes.
            alone = before >= max(_FEWEST_IN_BIN, _LEAST_SHARE * n_rows)
            alone[-2:] = True
            rare = before * ~alone
            pooled = _group(rare, min(_BINS / n_rows, 1 / _FEWEST_IN_BIN) * rare.sum())
            bins = np.where(alone, _BINS + np.cumsum(alone), pooled)
        psi = _stability_index(np.bincount(bins, before), np.bincount(bins, now))
        new, outside, missing = np.divide([new, outside, now[-1]], now.sum())
        return Drift(
            psi=psi,
            new=new,
            outside=outside,
            missing=missing,
            missing_in_fit=before[-1] / before.sum(),
        )

    def is_valid(self) -> bool:
        """Tell whether a profile that was loaded has a count for every bin."""
        bins_per_key = 2 if self.has_order else 1
        return len(self.counts) == bins_per_key * len(self.keys) + 2

    def _count_levels(self, column: Column) -> Array:
        values = digests(column).numbers()
        missing = Column("text", Factor(MISSING_SPELLINGS, np.arange(4)), key=column.key)
        spelt = digests(missing).numbers()
        codes = np.where(np.isnan(values) | np.isin(values, spelt), 1, 0) + len(self.keys)
        known = np.isin(values, self.keys)
        codes[known] = np.searchsorted(self.keys, values[known])
        return np.bincount(codes, minlength=len(self.counts))


def _group(counts: Array, n_bins: float) -> Array:
    """Return a bin for each count. Bins are consecutive, with about equal totals."""
    middles = np.cumsum(counts) - counts / 2
    return np.asarray(n_bins * middles // (counts.sum() or 1), int)


def _ascending(values: Array) -> Array:
    """Sort those that are not missing, and make them finite."""
    most = np.finfo(float).max
    return np.sort(values[~np.isnan(values)]).clip(-most, most)


def _count_numbers(keys: Array, known: Array, n_rows: int) -> Array:
    ranks = np.array([known.searchsorted(keys, side) for side in ("left", "right")])
    return np.diff(np.concatenate([[0.0], ranks.T.ravel(), [len(known), n_rows]]))


def _stability_index(before: Array, now: Array) -> float:
    """Return Σ (p − q)·ln(p/q), less what chance gives: its mean and two deviations."""
    sizes, freedom = np.array([before.sum(), now.sum()]), np.count_nonzero(before + now) - 1
    p, q = np.array([before, now]) / sizes[:, np.newaxis] + 0.5 / sizes.min()
    chance = (freedom + 2 * np.sqrt(2 * freedom)) * np.sum(1 / sizes)
    return float(max((p - q) @ np.log(p / q) - chance, 0))
