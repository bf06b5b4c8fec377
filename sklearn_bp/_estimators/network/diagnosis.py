"""Saying what went wrong with a fit, and what to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._inputs.features import listing
from ..._network.arrays import Array
from ..._training.config import FitConfig, Result
from ..._training.leave_one_out import Losses
from ..._training.solvers import LBFGS
from ..._training.solvers.stochastic import MiniBatch
from ..._training.train import train
from ..._training.training_set import TrainingSet

UNFINISHED = ("max_iter", "max_fun", "line_search")

_RECENT = 10  # iterations
# A margin on the leave-one-out loss, as a share of its excess over the training loss.
_DOUBT = 0.2
_SCALE = "Scale the features, for example with StandardScaler in a Pipeline."


class Wording(NamedTuple):
    """What differs between the warnings of classifiers and of regressors."""

    constant: str
    one_target: list[str]


FOR_CLASSES = Wording(
    "the class frequencies",
    [
        "Every row with a weight above zero has the same y, so the model can only predict "
        "that. Check y and sample_weight."
    ],
)
FOR_QUANTITIES = Wording("the targets' means", [])


def diagnose(
    data: TrainingSet,
    config: FitConfig,
    result: Result,
    losses: Losses,
    words: Wording,
    has_learned: bool | None = None,
) -> str | None:
    """Return the one warning that a finished fit deserves, if any.

    If λ was searched, `has_learned` tells whether any value beat a constant out of fold.
    """
    findings = []
    if data.baseline == 0:
        findings += words.one_target
    elif has_learned is False:
        cause = _likely_cause(data, replace(config, alpha=0), result)
        findings.append(f"{nothing_learned(words)} {cause}")
    elif _is_useless(data, config, result):
        findings.append(
            f"The model is no better than predicting {words.constant} (its cost is "
            f"{result.cost:.4g}, theirs {data.baseline:.4g}). "
            + _likely_cause(data, config, result)
        )
    elif has_learned is None and _seems_overfitted(losses):
        findings.append(
            f"The model seems overfitted: its log loss on new rows is estimated at "
            f"{losses.left_out:.3g}, and that of predicting the class frequencies is "
            f"{losses.constant:.3g}. Raise alpha={config.alpha:g}, let "
            "alpha='auto' choose it, or use BPEnsembleClassifier."
        )
    if (swamped := _swamped_features(data, config, result)).size:
        findings.append(
            f"Extreme outliers swamp the features at positions {listing(swamped)}, so the "
            "model has ignored them. Clip the outliers, or use a QuantileTransformer."
        )
    if result.stop_reason in UNFINISHED:
        findings.append(_limit(config, result))
    return " ".join(findings) or None


def nothing_learned(words: Wording) -> str:
    """Return the warning for a search in which no λ beat a constant."""
    return (
        f"The model is no better than predicting {words.constant}, on held-out rows and "
        "under any alpha. Check that y is in the order of X, and that there are enough "
        "rows."
    )


@contextmanager
def overflow_explained(config: FitConfig) -> Iterator[None]:
    """Replace numpy's warnings with one error, raised if a result is not finite."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (FloatingPointError, OverflowError, np.linalg.LinAlgError) as error:
        cure = f"The scale of X, or of the weights or alpha, is too large. {_SCALE}"
        if isinstance(config.solver, MiniBatch):
            cure = (
                "The learning rate, or else the scale of X, is too large. Lower "
                f"learning_rate_init={config.solver.learning_rate_init:g}. {_SCALE}"
            )
        raise ValueError(f"Training failed: {error}. {cure}") from error


def _swamped_features(data: TrainingSet, config: FitConfig, result: Result) -> Array:
    """Return the features whose weights are kept near zero by their outliers."""
    if not data.outliers:
        return np.empty(0, int)
    columns, _, typical = data.outliers
    _, W = data.architecture.network(result.theta).layers[0]
    ignored = abs(W[:, columns]).max(axis=0) * typical < 1e-3
    ignored &= data.summary.spread[columns] > 300 * typical
    if ignored.any():
        # They may just be useless. Then clipping their outliers does not lower J.
        tamed = TrainingSet.known(data.outliers.drawn_in(data.rows, 1))
        trial = train(tamed, FitConfig(LBFGS(), config.alpha, max_iter=15), [result.theta])
        ignored &= result.cost - trial.cost > 0.02 * data.baseline
    return np.asarray(columns[ignored])


def _seems_overfitted(losses: Losses) -> bool:
    return losses.left_out + _DOUBT * (losses.left_out - losses.fitted) >= losses.constant


def _is_useless(data: TrainingSet, config: FitConfig, result: Result) -> bool:
    # A fit that was stopped early may classify well, and owe its J to the penalty.
    loss = result.cost - data.objective(config.alpha, data.precision()).penalty.value(
        result.theta
    )
    return result.cost >= 0.999 * data.baseline and loss >= 0.9 * data.baseline


def _likely_cause(data: TrainingSet, config: FitConfig, result: Result) -> str:
    summary, n_rows = data.summary, data.rows.shape[0]
    solver, alpha = config.solver, config.alpha
    spread = summary.spread.max()
    if spread == 0:
        return "Every feature is constant, so no alpha can help. Check X."
    causes = []
    if alpha and summary.m < 0.1 * n_rows:
        causes.append(
            f"The sample weights sum to only {summary.m:.3g} over {n_rows} rows, and "
            "alpha is divided by that sum. Scale sample_weight to a mean of 1 or, inside "
            f"AdaBoost, set alpha={alpha * summary.m / n_rows:.2g}."
        )
    if spread < 0.1:
        causes.append(f"No feature has a spread above {spread:.3g}. {_SCALE}")
    if isinstance(solver, MiniBatch):
        if np.hypot(summary.mean, summary.spread).max() > 100:
            causes.append(f"Large features upset solver={solver.name!r}. {_SCALE}")
        causes.append(
            f"The learning rate (learning_rate_init={solver.learning_rate_init:g}) may "
            "not suit the data: change it, or use solver='lbfgs'."
        )
    if result.stop_reason == "early_stopping":
        causes.append("Early stopping may have ended it too soon: raise n_iter_no_change.")
    if alpha:
        causes.append(
            f"The penalty alpha={alpha:g} may be too strong for this much data: lower it, "
            "or let alpha='auto' choose it under solver='lbfgs'."
        )
    return " ".join([*causes, "Otherwise, the features may say nothing about y."])


def _limit(config: FitConfig, result: Result) -> str:
    stop_reason, costs = result.stop_reason, result.costs[-_RECENT - 1 :]
    if stop_reason == "line_search":
        return (
            "L-BFGS did not converge: its line search found no lower cost. Raise tol or "
            f"alpha, or use float64. {_SCALE}"
        )
    limit = getattr(config if stop_reason == "max_iter" else config.solver, stop_reason)
    other = "learning_rate_init" if isinstance(config.solver, MiniBatch) else "alpha"
    text = f"The solver reached {stop_reason}={limit} before it converged. "
    if len(costs) > 1:
        fall = 1 - costs[-1] / (costs[0] or 1)
        verdict = "more would change little" if abs(fall) < 0.01 else "it is not done"
        text += (
            f"J fell by {fall:.2%} in the last {len(costs) - 1} iterations, so {verdict}. "
        )
    return f"{text}Raise {stop_reason}, tol or {other}."
