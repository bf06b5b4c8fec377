"""What a family of networks tries next, given its candidates so far."""

from dataclasses import replace
from typing import TypeAlias

from .candidates import Candidate, Request, Trial, best_of

# In the order in which they were tried. The first was not dropped.
Family: TypeAlias = list[Candidate]

_MAX_ALPHAS, _MAX_SHRINKS, _MAX_RUNS = 8, 4, 6
MAX_TRIES = _MAX_ALPHAS + _MAX_SHRINKS + _MAX_RUNS
_ALPHA_STEP = 2.5
_SHRUNK_ALPHA_STEP = 1.4  # shrunk features bear a weaker penalty
_RUN_ALPHA_STEP, _RUN_ITERATIONS, _RUN_TOL = 1.6, 100, 1e-3
# A step of λ, or a round of shrinking, must lower the loss to this share to be followed up.
_WORTH_A_STEP = 0.995
_STEP = Trial(share_of_folds=0.4, least_gain=0.003, most_loss=1)
# A run is costly, and its predictions are so close to its parent's that fewer held-out rows
# suffice to compare them.
_RUN = Trial(share_of_folds=0.2, least_gain=0.005, most_loss=0.97)
_WORTH_A_RUN = 0.985
# A loss within this share of the best constant's may be that of a constant.
_AS_CONSTANT = 0.002


def next_penalty(family: Family, constant_loss: float) -> Request | None:
    """Try a weaker λ, and then go on in the direction that was better."""
    if len(family) == _MAX_ALPHAS:
        return None
    by_alpha = sorted(family, key=lambda candidate: candidate.config.alpha)
    weakest, strongest, best = by_alpha[0], by_alpha[-1], best_of(family)
    weaker = weakest.config.alpha / _ALPHA_STEP
    stronger = strongest.config.alpha * _ALPHA_STEP
    margin = _AS_CONSTANT * constant_loss
    if best.loss > constant_loss + margin:
        alpha = stronger  # all of them overfit
    elif len(family) == 1 or abs(weakest.loss - constant_loss) < margin:
        alpha = weaker  # the penalty may have shrunk them all to a constant
    elif len(family) > 2 and family[-1].loss > _WORTH_A_STEP * best_of(family[:-1]).loss:
        return None
    else:
        alpha = weaker if best is weakest else stronger
    return Request(replace(best.config, alpha=alpha), trial=_STEP, rival=best)


def next_shrinking(family: Family) -> Request | None:
    """Shrink the features of the best λ, and then those of the last shrinking."""
    chain = [best_of([c for c in family if not c.config.n_shrinks])]
    chain += [c for c in family if c.config.n_shrinks]
    last = chain[-1]
    has_stalled = len(chain) > 1 and not last.loss < _WORTH_A_STEP * chain[-2].loss
    if has_stalled or not last.members or last.config.n_shrinks == _MAX_SHRINKS:
        return None
    alpha, n_shrinks = last.config.alpha / _SHRUNK_ALPHA_STEP, last.config.n_shrinks + 1
    config = replace(last.config, alpha=alpha, n_shrinks=n_shrinks)
    return Request(config, parent=last, trial=_STEP, rival=last)


def next_run(family: Family) -> Request | None:
    """Train the best further from its weights, again and again while that pays."""
    last = family[-1]
    if last.config.n_runs:
        has_fallen = last.loss < _WORTH_A_RUN * best_of(family[:-1]).loss
        has_paid = has_fallen or last.gain >= _RUN.least_gain
        if not (has_paid and last.members) or last.config.n_runs == _MAX_RUNS:
            return None
    parent = last if last.config.n_runs else best_of(family)
    config = replace(
        parent.config,
        alpha=parent.config.alpha / _RUN_ALPHA_STEP,
        max_iter=_RUN_ITERATIONS,
        tol=_RUN_TOL,
        earlier=(*parent.config.earlier, parent.config),
    )
    return Request(config, parent=parent, trial=_RUN, rival=best_of(family))
