"""BPClassifierCV's scorer, and the metadata for it and for the splitter."""

import inspect
import warnings
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import process_routing

from .._network.arrays import Array
from .classes import NetworkClassifier


def negative_log_loss(
    model: NetworkClassifier, X: Any, y: Array, sample_weight: Any = None
) -> float:
    """Score over all of `classes_`, present in y or not; for multilabel, per column."""
    if y.ndim == 2:
        z = model.decision_function(X)
        losses = np.logaddexp(0, np.where(y, -z, z)).mean(axis=1)
    else:
        columns = model.classes_.searchsorted(y)
        losses = -model.predict_log_proba(X)[np.arange(len(y)), columns]
    return -float(np.average(losses.astype(np.float64), weights=sample_weight))


def make_scorer(scoring: Any) -> Any:
    """Return the callable for `scoring`."""
    # scikit-learn's own fails on a fold that lacks a class, and for multilabel it
    # rewards predicting every label.
    if scoring is None or scoring == "neg_log_loss":
        return negative_log_loss
    scorer = get_scorer(scoring)
    if isinstance(scoring, str) and _is_routing():
        scorer.set_score_request(sample_weight=True)  # a name can request nothing
    return scorer


def route(
    model: BaseEstimator, scorer: Any, sample_weight: Array | None, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keyword arguments for the splitter, and those for the scorer."""
    weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
    if _is_routing():
        routed = process_routing(model, "fit", **params, **weighting)
        for_splitter = dict(routed["splitter"]["split"])
        if hasattr(scorer, "get_metadata_routing"):
            return for_splitter, dict(routed["scorer"]["score"])
    else:
        if unknown := sorted(set(params) - {"groups"}):
            raise TypeError(
                f"fit got unexpected arguments {unknown}. Without metadata routing it "
                "takes only sample_weight and groups."
            )
        for_splitter = params
    if weighting and not _takes_weights(scorer):
        warnings.warn(
            f"The scorer {scorer!r} takes no sample_weight, so the folds are trained with "
            "the weights but scored without them.",
            stacklevel=4,
        )
        weighting = {}
    return for_splitter, weighting


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _takes_weights(scorer: Any) -> bool:
    # scikit-learn's scorers all accept the argument, and pass it on to their metric.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return takes_any or "sample_weight" in parameters
