"""Which networks to try: a climb over λ, and then rounds of shrinking."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._network.arrays import Array
from .._network.heads import ClassHead, Head, Linear
from .members import Member, Recipe, train_member
from .table import Folds

# Each family's first try, by the first kind of head that fits. tanh levels off, which
# guards against rows that are extreme in many columns at once.
_FAMILIES = [
    (ClassHead, [Recipe(True, (32, 32), 30), Recipe(False, (32,), 10)]),
    (Linear, [Recipe(True, (32, 32), 4, "tanh"), Recipe(True, (32, 32), 10)]),
    (Head, [Recipe(True, (32, 32), 10, "tanh"), Recipe(False, (32,), 10)]),
]

# Past so many rows or outputs there is more to learn: wider layers, for more iterations.
_MANY_ROWS, _MANY_OUTPUTS, _WIDE, _LONG = 10_000, 10, 48, 75
_ALPHA_STEP = 2.5
_MAX_STEPS = 6
# A step of λ must lower the loss to this share for the climb to go on.
_WORTH_A_STEP = 0.995
# Shrunk features bear a weaker penalty. The rounds end at a loss this far above the best.
_SHRUNK_ALPHA_STEP, _SLACK = 1.4, 1.02
_MAX_SHRINKS = 4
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


# Yields a recipe and the candidate that it builds on, and is sent the result.
Search = Generator[tuple[Recipe, Candidate | None], Candidate, None]
# Runs jobs, each a function and its arguments, and returns their results in order.
Run = Callable[[Iterable[tuple[Any, ...]]], list[Member]]


class Workers(NamedTuple):
    """Who trains the members, and who is told of each candidate."""

    run: Run
    n_jobs: int
    report: Callable[[Candidate], None]


def search_family(recipe: Recipe, sampled: bool) -> Search:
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

    tried = best
    for shrinks in range(1, _MAX_SHRINKS + 1):
        alpha = tried.recipe.alpha / _SHRUNK_ALPHA_STEP
        tried = yield replace(recipe, alpha=alpha, shrinks=shrinks), tried
        if tried.loss > _SLACK * best.loss:
            break
        best = min(best, tried, key=_loss)
    if sampled:
        yield replace(best.recipe, all_rows=True, max_iter=Recipe.max_iter), best


def _loss(candidate: Candidate) -> float:
    return candidate.loss


def find_candidates(
    folds: Folds, workers: Workers, deadline: float, recipes: list[Recipe] | None = None
) -> list[Candidate]:
    """Search the families side by side, so that their folds keep every worker busy."""
    table = folds.table
    sampled = any(len(fold.sample) < len(fold.train) for fold in folds)
    head = table.targets.head
    recipes = recipes or next(r for kind, r in _FAMILIES if isinstance(head, kind))
    if len(folds[0].train) > _MANY_ROWS or table.targets.n_outputs > _MANY_OUTPUTS:
        recipes = [
            replace(
                r,
                layers=(_WIDE,) * len(r.layers),
                max_iter=_LONG if r.ramps else r.max_iter,
            )
            for r in recipes
        ]
    searches = [search_family(recipe, sampled) for recipe in recipes]
    requests = {search: next(search) for search in searches}
    candidates: list[Candidate] = []
    while requests:
        started = time.monotonic()
        tries = [
            (folds.open(i, recipe.all_rows), recipe, *_start(recipe, parent, i))
            for recipe, parent in requests.values()
            for i in range(len(folds))
        ]
        seconds = _allowances(len(tries), workers.n_jobs, deadline)
        jobs = ((train_member, table, *given, next(seconds)) for given in tries)
        results = iter(workers.run(jobs))
        for search, (recipe, _) in list(requests.items()):
            tried = Candidate(recipe, [next(results) for _ in folds], math.nan)
            loss = folds.tested.loss(folds.forecast(tried.expected(head))[0])
            candidates.append(tried._replace(loss=loss))
            workers.report(candidates[-1])
            try:
                requests[search] = search.send(candidates[-1])
            except StopIteration:
                del requests[search]
        # A round with less than half the time of the last would be of no use.
        if deadline - time.monotonic() < (time.monotonic() - started) / 2:
            break
    return candidates


def _allowances(n_jobs: int, n_workers: int, deadline: float) -> Iterator[float]:
    """Yield each job's seconds as it is handed out, so that overruns do not add up."""
    share = math.inf
    for left in range(n_jobs, 0, -1):
        share = min(share, (deadline - time.monotonic()) / math.ceil(left / n_workers))
        yield share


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
    return (member.scale, member.thetas) if recipe.all_rows else (member.shrunk_scale, None)
