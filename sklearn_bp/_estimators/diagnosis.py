"""Saying what went wrong with a fit, and what to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._training.settings import Result, Settings
from .._training.trainer import Trainer
from .features import listing

UNFINISHED = ("max_iter", "max_fun", "line_search")

_SCALE = "Scale the features, for example with StandardScaler in a Pipeline."


def diagnose(trainer: Trainer, alpha: float, result: Result) -> str | None:
    """Return the one warning that a finished fit deserves, if any."""
    findings = []
    if trainer.baseline == 0:
        findings.append(
            "Every row with a weight above zero has the same y, so the model can only "
            "predict that. Check y and sample_weight."
        )
    elif _is_useless(trainer, alpha, result):
        findings.append(
            "The model is no better than predicting the class frequencies (its cost is "
            f"{result.cost:.4g}, theirs {trainer.baseline:.4g}). "
            + _likely_cause(trainer, alpha, result)
        )
    if (swamped := trainer.swamped_features()).size:
        findings.append(
            f"Extreme outliers swamp the features at positions {listing(swamped)}, so the "
            "model may have ignored them. Clip the outliers, or use a QuantileTransformer."
        )
    if result.stop_reason in UNFINISHED:
        findings.append(_limit(trainer.settings, result.stop_reason))
    return " ".join(findings) or None


@contextmanager
def overflow_explained(model: Any) -> Iterator[None]:
    """Replace numpy's warnings with one error, raised if a result is not finite."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (FloatingPointError, OverflowError, np.linalg.LinAlgError) as error:
        cure = f"The scale of X, or of the weights or alpha, is too large. {_SCALE}"
        if model.solver != "lbfgs":
            cure = (
                "The learning rate, or else the scale of X, is too large. Lower "
                f"learning_rate_init={model.learning_rate_init:g}. {_SCALE}"
            )
        raise ValueError(f"Training failed: {error}. {cure}") from error


def _is_useless(trainer: Trainer, alpha: float, result: Result) -> bool:
    # A fit that was stopped early may classify well, and owe its J to the penalty.
    loss = result.cost - trainer.objective(alpha).penalty(result.weights)
    return result.cost >= 0.999 * trainer.baseline and loss >= 0.9 * trainer.baseline


def _likely_cause(trainer: Trainer, alpha: float, result: Result) -> str:
    summary, settings, n_rows = trainer.summary, trainer.settings, trainer.rows.shape[0]
    spread = summary.spread.max()
    if spread == 0:
        return "Every feature is constant, so no alpha can help. Check X."
    causes = []
    if alpha and summary.weight < 0.1 * n_rows:
        causes.append(
            f"The sample weights sum to only {summary.weight:.3g} over {n_rows} rows, and "
            "alpha is divided by that sum. Scale sample_weight to a mean of 1."
        )
    if spread < 0.1:
        causes.append(f"No feature has a spread above {spread:.3g}. {_SCALE}")
    if settings.solver != "lbfgs":
        if np.hypot(summary.mean, summary.spread).max() > 100:
            causes.append(f"Large features upset solver={settings.solver!r}. {_SCALE}")
        causes.append(
            f"The learning rate (learning_rate_init={settings.learning_rate_init:g}) may "
            "not suit the data: change it, or use solver='lbfgs'."
        )
    if result.stop_reason == "early_stopping":
        causes.append("Early stopping may have ended it too soon: raise n_iter_no_change.")
    if alpha:
        causes.append(
            f"The penalty alpha={alpha:g} may be too strong for this much data: lower it, "
            "or let BPClassifierCV choose."
        )
    return " ".join([*causes, "Otherwise, the features may say nothing about y."])


def _limit(settings: Settings, stop_reason: str) -> str:
    if stop_reason == "line_search":
        return (
            "L-BFGS did not converge: its line search found no lower cost. Raise tol or "
            f"alpha, or use float64. {_SCALE}"
        )
    limit = getattr(settings, stop_reason)
    other = "alpha" if settings.solver == "lbfgs" else "learning_rate_init"
    return (
        f"The solver reached {stop_reason}={limit} before it converged. Raise "
        f"{stop_reason}, tol or {other}."
    )
