"""Which networks to try: a climb over λ, and then rounds of shrinking."""

import math
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._network.arrays import Array
from .._network.heads import ClassHead, Head, Linear
from .._rows.threads import borrowing_threads
from .members import Member, Recipe, train_member
from .table import Folds, Table

_PLAIN = Recipe(False, (32,), 10)
# Each family's first try, by the first kind of head that fits. tanh levels off, which
# guards against rows that are extreme in many columns at once.
_FAMILIES = [
    (ClassHead, [Recipe(True, (32, 32), 30), _PLAIN]),
    (Linear, [Recipe(True, (32, 32), 4, "tanh"), Recipe(True, (32, 32), 10)]),
    (Head, [Recipe(True, (32, 32), 10, "tanh"), _PLAIN]),
]

# Past so many rows or outputs there is more to learn: wider layers, for more iterations.
_MANY_ROWS, _MANY_OUTPUTS, _WIDE, _LONG = 10_000, 10, 48, 75
# With fewer, J's slow fall is mostly overfitting, so members stop at this tolerance.
_ROUGH = 0.025
_ALPHA_STEP = 2.5
_MAX_STEPS = 6
# A step of λ, or a round of shrinking, must lower the loss to this share to be followed up.
_WORTH_A_STEP = 0.995
_SHRUNK_ALPHA_STEP = 1.4  # shrunk features bear a weaker penalty
_MAX_SHRINKS = 4
# Under a deadline, a large table's sample gets at least this share of the time. If the rest
# is too short for all the rows, more rows are worth more than further iterations.
_SAMPLE_SHARE, _HURRIED_ITERATIONS = 0.3, 25
MAX_CANDIDATES = 2 * (3 + _MAX_STEPS + _MAX_SHRINKS)


class Candidate(NamedTuple):
    """One recipe, with a member for each fold."""

    recipe: Recipe
    members: list[Member]
    loss: float

    def expected(self, head: Head) -> Array:
        """Predict the folds' held-out rows, one fold after another."""
        z = np.concatenate([member.out_of_fold for member in self.members], 2, dtype=float)
        return np.array(list(map(head.expected, z)))


# A recipe, and the candidate that it builds on. A search is sent the result of each.
Request = tuple[Recipe, Candidate | None]
Search = Generator[Request, Candidate, None]
# Runs jobs, each a function and its arguments, and returns their results in order.
Run = Callable[[Iterable[tuple[Any, ...]]], list[list[Member]]]


class Workers(NamedTuple):
    """Who trains the members, and who is told of each candidate."""

    run: Run
    n_jobs: int
    report: Callable[[Candidate], None]

    def train(self, table: Table, tries: list[Any], deadline: float) -> list[Member]:
        """Call `train_member` with each try's fold, recipe, scale and start."""
        # One job for each worker, so that the table is sent to it once.
        count, seconds = min(self.n_jobs, len(tries)), deadline - time.monotonic()
        shares = self.run(
            (_train_in_turn, table, tries[i::count], seconds) for i in range(count)
        )
        return [shares[i % count][i // count] for i in range(len(tries))]


def has_time_for_ramps(reading: float, n_rows: int, max_time: float | None) -> bool:
    """Judge by the seconds spent reading. A round with ramps takes ten times as long."""
    return max_time is None or max_time - reading > 10 * reading * min(1, 20_000 / n_rows)


def search_family(recipe: Recipe) -> Search:
    """Look for the family's best candidate. All that it tries may be averaged."""
    first = yield recipe, None
    best = yield replace(recipe, alpha=recipe.alpha / _ALPHA_STEP), None
    step = 1 / _ALPHA_STEP
    if first.loss <= best.loss:
        best, step = first, _ALPHA_STEP
    for _ in range(_MAX_STEPS):
        last, tried = best, (yield replace(recipe, alpha=best.recipe.alpha * step), None)
        best = min(best, tried, key=_loss)
        if tried.loss > _WORTH_A_STEP * last.loss:
            break

    for shrinks in range(1, _MAX_SHRINKS + 1):
        last, alpha = best, best.recipe.alpha / _SHRUNK_ALPHA_STEP
        best = yield replace(recipe, alpha=alpha, shrinks=shrinks), last
        if best.loss > _WORTH_A_STEP * last.loss:
            break


def _loss(candidate: Candidate) -> float:
    return candidate.loss


def find_candidates(
    folds: Folds, workers: Workers, deadline: float, recipes: list[Recipe] | None = None
) -> list[Candidate]:
    """Search the families side by side, so that their folds keep every worker busy."""
    end, share = time.monotonic(), math.sqrt(len(folds[0].sample) / len(folds[0].train))
    end += (deadline - end) * max(share, _SAMPLE_SHARE)
    searches = map(search_family, _first_tries(folds, recipes))
    requests = {search: next(search) for search in searches}
    families: dict[Search, list[Candidate]] = {search: [] for search in requests}
    candidates: list[Candidate] = []
    while requests:
        started = time.monotonic()
        tried = _train(folds, list(requests.values()), workers, end)
        candidates += tried
        for search, candidate in zip(list(requests), tried, strict=True):
            families[search].append(candidate)
            try:
                requests[search] = search.send(candidate)
            except StopIteration:
                del requests[search]
        # A round with less than half the time of the last would be of no use.
        if end - time.monotonic() < (time.monotonic() - started) / 2:
            break
    if folds.is_sampled:
        best = sorted((min(family, key=_loss) for family in families.values()), key=_loss)
        candidates += _on_more_rows(folds, best, workers, deadline)
    return candidates


def _first_tries(folds: Folds, recipes: list[Recipe] | None) -> list[Recipe]:
    targets = folds.table.targets
    is_small = len(folds[0].train) <= _MANY_ROWS and targets.n_outputs <= _MANY_OUTPUTS
    if recipes is None:
        recipes = next(r for kind, r in _FAMILIES if isinstance(targets.head, kind))
        # A forecast rests on the newest rows and on holidays, which move J little.
        if is_small and folds.table.encoder.clock is None:
            recipes = [replace(r, tol=_ROUGH) for r in recipes]
    recipes = [r for r in recipes if r.ramps in folds.table.features] or [_PLAIN]
    # Copies count against the penalty as new rows would, but tell nothing new.
    recipes = [replace(r, alpha=r.alpha * folds.n_copies) for r in recipes]
    if is_small:
        return recipes
    wide = [replace(r, layers=(_WIDE,) * len(r.layers)) for r in recipes]
    return [replace(r, max_iter=_LONG) if r.ramps else r for r in wide]


def _on_more_rows(
    folds: Folds, best: list[Candidate], workers: Workers, deadline: float
) -> list[Candidate]:
    """Go on with all the rows. Or, short of time, with the first alone and fewer rows."""
    left, n_sampled = (deadline - time.monotonic()) * workers.n_jobs, len(folds[0].sample)
    paces = [sum(m.pace for m in c.members) / n_sampled for c in best]  # of one row
    whole = [candidate.recipe.on_all_rows() for candidate in best]
    if sum(paces) * len(folds[0].train) * Recipe.max_iter <= left:
        return _train(folds, list(zip(whole, best, strict=True)), workers, deadline)
    if (n_rows := int(left / paces[0] / _HURRIED_ITERATIONS)) <= n_sampled:
        return []
    # Afresh, since a search that was cut short leaves overfitted networks.
    recipe = replace(whole[0], shrinks=whole[0].shrinks + 1)
    return _train(folds, [(recipe, best[0])], workers, deadline, n_rows)


def _train(
    folds: Folds,
    requests: list[Request],
    workers: Workers,
    deadline: float,
    n_rows: int | None = None,
) -> list[Candidate]:
    """Train a member in each fold for each request, and judge the candidates."""
    tries = [
        (folds.open(i, r.all_rows).take(slice(n_rows)), r, *_start(r, parent, i))
        for r, parent in requests
        for i in range(len(folds))
    ]
    members, candidates = iter(workers.train(folds.table, tries, deadline)), []
    for recipe, _ in requests:
        tried = Candidate(recipe, [next(members) for _ in folds], math.nan)
        loss = folds.tested.loss(folds.forecast(tried.expected(folds.tested.head))[0])
        candidates.append(tried._replace(loss=loss))
        workers.report(candidates[-1])
    return candidates


@borrowing_threads
def _train_in_turn(table: Table, tries: list[Any], seconds: float) -> list[Member]:
    """Give each try its share of the time that is left, so that overruns do not add up."""
    deadline, share, members = time.monotonic() + seconds, math.inf, []
    for index, (fold, recipe, scale, start) in enumerate(tries):
        share = min(share, (deadline - time.monotonic()) / (len(tries) - index))
        members.append(train_member(table, fold, recipe, scale, start, share))
    return members


def _start(
    recipe: Recipe, parent: Candidate | None, fold: int
) -> tuple[Array | None, list[Array] | None]:
    """Return the features' scale, and the starting weights.

    Each fold builds on its own member alone, so that its held-out rows stay unseen. After
    shrinking it starts afresh, which varies the members and revives lost units.
    """
    if parent is None:
        return None, None
    member = parent.members[fold]
    if recipe.shrinks > parent.recipe.shrinks:
        return member.shrunk_scale, None
    return member.scale, member.thetas
