"""`max_time`: the clock, each step's share of the time, and what is left out to keep it."""

import math
import time
from dataclasses import dataclass
from typing import Self

# The only clock that the ensemble reads. Tests put another in its place.
now = time.monotonic

# Shares of the time. Choosing and stacking the average need what a search leaves.
_SEARCH = 0.9
_BEFORE_QUANTILES = 0.7
_BEFORE_CLUSTER = 0.5
# A round of training with ramps takes about so many times as long as reading its rows.
_RAMPS_TO_READING, _ROWS_OF_A_ROUND = 10, 20_000


@dataclass(frozen=True)
class Budget:
    """Some seconds, which may be infinite, counted from `start`."""

    start: float
    seconds: float

    @classmethod
    def from_now(cls, seconds: float | None) -> Self:
        """Start the clock. None is no limit."""
        return cls(now(), math.inf if seconds is None else seconds)

    @property
    def elapsed(self) -> float:
        """The seconds since the start."""
        return now() - self.start

    @property
    def left(self) -> float:
        """The seconds until the end, which are negative after it."""
        return self.seconds - self.elapsed

    def is_spent(self) -> bool:
        """Tell whether the time is up."""
        return self.left < 0

    def until(self, share: float) -> "Budget":
        """Return the budget that ends once this share of the whole has passed."""
        return Budget(self.start, share * self.seconds)

    def for_sample(self, sampled_share: float) -> "Budget":
        """Return the part of a search that runs on this share of the rows."""
        return Budget.from_now(self.left * math.sqrt(sampled_share))

    def allows_ramps(self, n_rows: int) -> bool:
        """Judge by the time that has gone into reading the table."""
        reading = self.elapsed
        one_round = _RAMPS_TO_READING * reading * min(1, _ROWS_OF_A_ROUND / n_rows)
        return self.seconds - reading > one_round


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """By when each step of a fit must end."""

    search: Budget
    refit: Budget
    cluster: Budget
    quantiles: Budget

    @classmethod
    def of(cls, budget: Budget, *, has_quantiles: bool, has_cluster: bool) -> Self:
        """Share the time among the steps that there are."""
        for_mean = budget.until(_BEFORE_QUANTILES) if has_quantiles else budget
        in_memory = for_mean.until(_BEFORE_CLUSTER) if has_cluster else for_mean
        return cls(
            search=in_memory.until(_SEARCH),
            refit=in_memory,
            cluster=for_mean,
            quantiles=budget.until(_SEARCH),
        )
