"""What a stored estimator must hold, and how its parts must agree."""

from collections.abc import Collection
from types import NoneType
from typing import Any

import numpy as np

from .._estimators.options import check_options
from .._estimators.thetas import read_thetas
from .._network.parameters import count_weights, layer_sizes
from .._training.stochastic import new_state

_BOTH: dict[str, Any] = {
    "classes_": np.ndarray,
    "n_features_in_": int,
    "feature_names_in_": np.ndarray,  # the only one that may be absent
    "n_iter_": int,
}
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "BPClassifier": {
        **_BOTH,
        "coefs_": list,
        "intercepts_": list,
        "n_layers_": int,
        "n_outputs_": int,
        "out_activation_": str,
        "loss_": (float, NoneType),
        "loss_curve_": list,
        "best_loss_": (float, NoneType),
        "validation_loss_curve_": (list, NoneType),
        "validation_scores_": (list, NoneType),
        "best_validation_score_": (float, NoneType),
        "stop_reason_": (str, NoneType),
        "t_": int,
        "_activation": str,
        "_indicator": (str, NoneType),
        "_alpha": float,
        "_weight_seen": float,
        "_solver_state": dict,
    },
    "BPClassifierCV": {
        **_BOTH,
        "alpha_": float,
        "alphas_": np.ndarray,
        "best_score_": float,
        "best_estimator_": object,
        "cv_results_": dict,
    },
}


def check_names(
    model: Any, parameters: Collection[str], attributes: Collection[str]
) -> None:
    """Raise unless these are just the names that `model`'s class stores."""
    wrong = set(parameters) ^ set(model.get_params())
    wrong |= (set(attributes) ^ set(ATTRIBUTES[type(model).__name__])) - {
        "feature_names_in_"
    }
    _require(not wrong, f"{sorted(wrong)} are missing or unknown")


def check_model(model: Any) -> None:
    """Raise a ValueError unless `model` is a whole, consistent, fitted estimator."""
    kind = type(model).__name__
    _require(kind in ATTRIBUTES, "it holds no estimator")
    check_options(**model.get_params(deep=False))
    for name, types in ATTRIBUTES[kind].items():
        if hasattr(model, name):
            _require(isinstance(getattr(model, name), types), f"{name} has the wrong type")
    if hasattr(model, "feature_names_in_"):
        fits = model.feature_names_in_.shape == (model.n_features_in_,)
        _require(fits, "feature_names_in_ does not match n_features_in_")
    if kind == "BPClassifier":
        _check_network(model)
    else:
        _check_search(model)


def _check_network(model: Any) -> None:
    check_options(activation=model._activation)
    shapes = [np.shape(w)[1:] for w in model.coefs_]
    _require(
        shapes == list(map(np.shape, model.intercepts_)), "coefs_ and intercepts_ differ"
    )
    sizes = layer_sizes(read_thetas(model.thetas_, model.n_features_in_))
    counts = (model.n_layers_, model.n_outputs_) == (len(sizes), sizes[-1])
    _require(counts, "n_layers_ or n_outputs_ does not match the weights")

    classes = model.classes_
    _require(classes.shape == (max(sizes[-1], 2),), "classes_ does not match the outputs")
    _require((classes[:-1] < classes[1:]).all(), "classes_ is not sorted and distinct")
    exclusive = sizes[-1] > 1 and model._indicator is None
    outputs = ["logistic", "softmax"] if exclusive else ["logistic"]
    _require(model.out_activation_ in outputs, "out_activation_ does not suit the outputs")
    indicators = [None, "dense", "sparse"] if sizes[-1] > 1 else [None]
    _require(
        model._indicator in indicators, "the multilabel type does not suit the outputs"
    )

    if state := model._solver_state:
        types = {key: type(value) for key, value in new_state(0).items()}
        whole = types == {key: type(value) for key, value in state.items()}
        size = (count_weights(sizes),)
        fits = whole and all(
            m.shape == size and np.isfinite(m).all() for m in state["moments"]
        )
        _require(fits, "the solver's state does not match the weights")


def _check_search(model: Any) -> None:
    best = model.best_estimator_
    _require(type(best).__name__ == "BPClassifier", "best_estimator_ is no BPClassifier")
    check_model(best)
    same = np.array_equal(model.classes_, best.classes_)
    _require(
        same and model.n_features_in_ == best.n_features_in_, "best_estimator_ differs"
    )
    _require(model.alpha_ in model.alphas_, "alpha_ is not among alphas_")
    lengths = set(map(len, model.cv_results_.values()))
    _require(lengths == {len(model.alphas_)}, "cv_results_ does not match alphas_")


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(f"it is inconsistent: {otherwise}.")
