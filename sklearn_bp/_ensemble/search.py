"""The search for networks to average, step by step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from .budget import Budget
from .candidates import Candidate, Request, Trial, best_of
from .families import MAX_FAMILIES
from .folds import CrossValidation
from .members import MemberConfig
from .proposals import MAX_TRIES, Family, next_penalty, next_run, next_shrinking
from .race import Race
from .workers import Workers

MAX_CANDIDATES = MAX_FAMILIES * (MAX_TRIES + 1) + 1
# A table is noisy if this share of a constant's loss is left. Longer fits only overfit it.
_NOISY = 0.55
_NEW_FAMILY = Trial(share_of_folds=0.4, least_gain=0.003, most_loss=0)
# When time is short, the rows are limited so that members get this many iterations.
_HURRIED_ITERATIONS = 25


class Search:
    """Trains candidates in rounds: one for each family, so that every worker is busy."""

    def __init__(
        self,
        validation: CrossValidation,
        workers: Workers,
        budget: Budget,
        report: Callable[[Candidate], None] | None = None,
    ) -> None:
        self._validation = validation
        self._n_workers = workers.count
        self._budget = budget
        self._race = Race(validation, workers, report)
        first = validation.folds[0]
        self._for_sample = budget.for_sample(len(first.sample) / len(first.train))
        self._families: list[Family] = []
        self._on_all_rows: list[Candidate] = []

    @property
    def candidates(self) -> list[Candidate]:
        """All that may be averaged, with the families taking turns, and the constant."""
        turns = zip_longest(*self._families)
        kept = [c for turn in turns for c in turn if c is not None and c.members]
        return [*kept, *self._on_all_rows, self._race.constant]

    def choose_penalty(self, configs: list[MemberConfig]) -> None:
        """From each family's first config, step λ while the held-out loss falls."""
        self._add_families([Request(config) for config in configs])

    def shrink_features(self) -> None:
        """Shrink what each family's best hardly used, while the held-out loss falls."""
        self._go_on(next_shrinking, self._families)

    def go_further(self, configs: list[MemberConfig]) -> None:
        """If there is little noise, add these families, and train all for longer."""
        leading = min(self._families, key=lambda family: best_of(family).loss)
        leader = best_of(leading)
        if leader.loss >= _NOISY * self._race.constant.loss or self._for_sample.is_spent():
            return
        # Scale their first λ by the factor that the search found for the leading family.
        chosen = best_of([c for c in leading if not c.config.n_shrinks])
        factor = chosen.config.alpha / leading[0].config.alpha
        requests = []
        for config in configs:
            # A family without ramps shows its worth only after a long run.
            trial = _NEW_FAMILY if config.ramps else None
            config = replace(config, alpha=factor * config.alpha)
            requests.append(Request(config, trial=trial, rival=leader))
        self._add_families(requests)
        self._go_on(next_run, self._families)

    def go_beyond_sample(self) -> None:
        """If the folds were sampled, train each family's best further on whole folds."""
        if not self._validation.is_sampled:
            return
        best = sorted(map(best_of, self._families), key=lambda candidate: candidate.loss)
        fold = self._validation.folds[0]
        seconds = self._budget.left * self._n_workers
        # The seconds that one iteration on one row takes, in all the folds.
        costs = [
            sum(m.seconds_per_iteration for m in c.members) / len(fold.sample) for c in best
        ]
        if sum(costs) * len(fold.train) * MemberConfig.max_iter <= seconds:
            requests = [Request(c.config.on_all_rows(), c) for c in best]
            self._on_all_rows = self._race.run(requests, self._budget)
            return
        # There is time only for the best family, on some more rows. It starts afresh,
        # since a search that was cut short leaves overfitted networks.
        n_rows = int(seconds / costs[0] / _HURRIED_ITERATIONS)
        if n_rows > len(fold.sample):
            config = best[0].config.on_all_rows()
            request = Request(replace(config, n_shrinks=config.n_shrinks + 1), best[0])
            self._on_all_rows = self._race.run([request], self._budget, n_rows)

    def _add_families(self, requests: list[Request]) -> None:
        first = self._race.run(requests, self._for_sample)
        new = [[candidate] for candidate in first if candidate.members]
        self._families += new
        self._go_on(partial(next_penalty, constant_loss=self._race.constant.loss), new)

    def _go_on(
        self, propose: Callable[[Family], Request | None], families: list[Family]
    ) -> None:
        while not self._for_sample.is_spent():
            proposals = [(family, propose(family)) for family in families]
            families = [family for family, request in proposals if request]
            requests = [request for _, request in proposals if request]
            if not requests:
                return
            tried = self._race.run(requests, self._for_sample)
            for family, candidate in zip(families, tried, strict=True):
                family.append(candidate)
