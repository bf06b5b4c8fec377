"""A search's scorer, and the metadata for it and for the splitter."""

import inspect
import warnings
from functools import partial

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from ..._inputs.data import LocalData
from ..._inputs.types import Scorer
from ..._network.arrays import Array, Matrix
from ..._network.heads import Head
from ..._rows.predict import of_scores
from ..network.base import SingleNetwork
from ..network.classes import NetworkClassifier


def negative_log_loss(
    model: NetworkClassifier, X: Matrix, y: Array, sample_weight: Array | None = None
) -> float:
    """Score over all of `classes_`, present in y or not; for multilabel, per column."""
    if y.ndim == 2:
        z = model.decision_function(X)
        losses = np.logaddexp(0, np.where(y, -z, z)).mean(axis=1)
    else:
        columns = model.classes_.searchsorted(y)
        losses = -model.predict_log_proba(X)[np.arange(len(y)), columns]
    return -float(np.average(losses.astype(np.float64), weights=sample_weight))


def negative_deviance(
    head: Head,
    shares: Array,
    unit: float,
    model: SingleNetwork,
    X: Matrix,
    y: Array,
    sample_weight: Array | None = None,
) -> float:
    """Score by the squared error or the deviance, of which each output has a share."""
    z, targets = model._apply(partial(of_scores, np.asarray), X).T, y.reshape(len(y), -1).T
    return -float(
        shares @ _deviances(head, z.astype(float) / unit, targets / unit, sample_weight)
    )


def _deviances(head: Head, z: Array, y: Array, sample_weight: Array | None) -> Array:
    losses = [2 * head.predictive_loss(z[[k]], y[[k]]) for k in range(len(z))]
    return np.asarray(np.average(losses, axis=1, weights=sample_weight))


def _shares(data: LocalData, unit: float) -> Array:
    """Weigh the outputs so that each counts alike, whatever its unit."""
    task, y = data.task, data.y.reshape(len(data.y), -1).T
    if len(y) == 1 or not task.normalize:
        return np.full(len(y), 1 / len(y))
    constant = task.head.best_constant(task.mean, np.inf)[:, np.newaxis] + 0 * y
    plain = _deviances(task.head, constant / unit, y / unit, data.sample_weight)
    varies = (task.spread > 0) & (plain > 0)
    return np.asarray(
        np.divide(plain.mean(), plain, out=0 * plain, where=varies) / max(varies.sum(), 1)
    )


def make_scorer(search: BaseEstimator, data: LocalData) -> Scorer:
    """Return the callable for a search's `scoring`."""
    # scikit-learn's own fails on a fold that lacks a class, and for multilabel it
    # rewards predicting every label.
    if search.scoring in (None, "neg_log_loss") and is_classifier(search):
        return negative_log_loss
    if search.scoring is None:
        unit = float(data.task.spread.max())
        if data.task.head.has_log_link or not 0 < unit < 1e-150:
            unit = 1  # only where the squared errors would all be zero are they rescaled
        return partial(negative_deviance, data.task.head, _shares(data, unit), unit)
    scorer: Scorer = get_scorer(search.scoring)
    return scorer


def child_router(search: BaseEstimator) -> MetadataRouter:
    """Return the routes to the splitter and to a scorer that can make requests.

    A scorer's name can make none. It gets the sample weights that the search is given.
    """

    def from_fit(callee: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=callee)

    scorer = search.scoring if hasattr(search.scoring, "get_metadata_routing") else None
    router = MetadataRouter(owner=type(search).__name__)
    router.add(splitter=search.cv, method_mapping=from_fit("split"))
    return router.add(scorer=scorer, method_mapping=from_fit("score"))


def refuses_weights(search: BaseEstimator) -> bool:
    """Tell whether any sample weights were routed here for the scorer alone."""
    if not (_is_routing() and child_router(search).consumes("fit", ["sample_weight"])):
        return False
    return search._get_metadata_request().fit.requests["sample_weight"] is False


def route(
    search: BaseEstimator,
    scorer: Scorer,
    sample_weight: Array | None,
    params: dict[str, object],
) -> tuple[dict[str, object], dict[str, object]]:
    """Return the keyword arguments for the splitter, and those for the scorer."""
    weighting: dict[str, object] = (
        {} if sample_weight is None else {"sample_weight": sample_weight}
    )
    if _is_routing():
        asks = hasattr(search.scoring, "get_metadata_routing")
        if asks and search.scoring.get_metadata_routing().score.requests.get(
            "sample_weight", 0
        ) in (True, None):
            params = params | weighting
        routed = process_routing(child_router(search), "fit", **params)
        for_splitter = dict(routed["splitter"]["split"])
        if asks:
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
            stacklevel=5,
        )
        weighting = {}
    return for_splitter, weighting


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _takes_weights(scorer: Scorer) -> bool:
    # scikit-learn's scorers all accept the argument, and pass it on to their metric.
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return takes_any or "sample_weight" in parameters
