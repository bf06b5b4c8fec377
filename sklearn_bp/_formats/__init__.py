"""What each format version stores, and the one upgrade for files and pickles.

A released version's description is frozen: it does not follow the live classes.
"""

from collections.abc import Mapping
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from .ensemble import from_version_2, from_version_3
from .trend import split_off_trend

VERSION = 4
# The key under which a pickle holds its version. Those of version 1 have none.
STAMP = "_format_version"
# The attributes that may be absent.
OPTIONAL = {"feature_names_in_", "_column_labels", "cv_predictions_"}


class Description(NamedTuple):
    """The stored form of one class."""

    parameters: list[str]
    attributes: dict[str, type | tuple[type, ...]]  # and their types


_FITTED: dict[str, type] = {
    "classes_": np.ndarray,
    "n_features_in_": int,
    "feature_names_in_": np.ndarray,
    "n_iter_": int,
}
_SHARED = "hidden_layer_sizes activation loss class_weight max_iter tol n_init random_state"
_NETWORK_1 = Description(
    f"""{_SHARED} verbose solver alpha warm_start batch_size learning_rate power_t shuffle
    learning_rate_init momentum nesterovs_momentum early_stopping validation_fraction
    beta_1 beta_2 epsilon n_iter_no_change max_fun""".split(),
    {
        **_FITTED,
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
)
_SEARCH_1 = Description(
    f"{_SHARED} verbose alphas cv scoring n_jobs".split(),
    {
        **_FITTED,
        "alpha_": float,
        "alphas_": np.ndarray,
        "best_score_": float,
        "best_estimator_": object,
        "cv_results_": dict,
    },
)

_ENSEMBLE_2 = Description(
    [
        "cv",
        "n_repeats",
        "max_time",
        "categorical_features",
        "n_jobs",
        "random_state",
        "verbose",
    ],
    {
        "n_features_in_": int,
        "feature_names_in_": np.ndarray,
        "is_categorical_": np.ndarray,
        "feature_importances_": np.ndarray,
        "cv_loss_": float,
        "baseline_loss_": float,
        "cv_results_": dict,
        "_kinds": list,
        "_ensemble": dict,
    },
)
_RENAMED_IN_2 = {"_indicator": "_multilabel", "_weight_seen": "_m_seen"}


def _renamed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED_IN_2.get(name, name): value for name, value in values.items()}


def _for_quantities(classifier: Description, **attributes: type) -> Description:
    parameters = [name for name in classifier.parameters if name != "class_weight"]
    kept = {
        k: v
        for k, v in classifier.attributes.items()
        if k not in ("classes_", "_multilabel")
    }
    return Description([*parameters, "normalize_y"], kept | attributes)


_NETWORK_2 = _NETWORK_1._replace(
    attributes=_renamed(_NETWORK_1.attributes) | {"_loo_loss": float}
)

FORMATS = {
    1: {"BPClassifier": _NETWORK_1, "BPClassifierCV": _SEARCH_1},
    2: {
        "BPClassifier": _NETWORK_2,
        "BPClassifierCV": _SEARCH_1,
        "BPEnsembleClassifier": Description(
            [*_ENSEMBLE_2.parameters, "class_weight"],
            _ENSEMBLE_2.attributes | {"classes_": np.ndarray},
        ),
        "BPRegressor": _for_quantities(_NETWORK_2, _target_moments=np.ndarray),
        "BPRegressorCV": _for_quantities(_SEARCH_1),
        "BPEnsembleRegressor": Description(
            _ENSEMBLE_2.parameters, _ENSEMBLE_2.attributes | {"_target_scale": np.ndarray}
        ),
    },
}


def _in_version_3(old: Description) -> Description:
    moved = ("_kinds", "_target_scale")  # into `_ensemble`, whose form is `ENSEMBLE_3`
    kept = {name: kind for name, kind in old.attributes.items() if name not in moved}
    parameters = old.parameters
    kept["_column_labels"] = list
    if "_ensemble" in kept:
        parameters = [*parameters, "text_features", "time_feature", "store_cv_predictions"]
        if "classes_" not in kept:
            parameters += ["loss", "quantiles"]
        kept["is_text_"] = kept["cv_predictions_"] = np.ndarray
    return Description(parameters, kept)


FORMATS[3] = {name: _in_version_3(old) for name, old in FORMATS[2].items()}


def _in_version_4(old: Description) -> Description:
    attributes = dict(old.attributes)
    if "_alpha" in attributes:
        attributes["alpha_"] = attributes.pop("_alpha")
    parameters = old.parameters
    if "_ensemble" in attributes:
        attributes["_forecast"] = (dict, NoneType)
        parameters = [*parameters, "monotonic_cst"]
    if "quantiles" in parameters:
        parameters = [*parameters, "series_features"]
        attributes["series_features_"] = list
    if "classes_" not in attributes:
        parameters = [*parameters, "power"]
    return Description(parameters, attributes)


FORMATS[4] = {name: _in_version_4(old) for name, old in FORMATS[3].items()}


def check_version(version: object) -> None:
    """Raise unless this release can read `version`."""
    if version not in FORMATS:
        raise ValueError(
            f"The model has format version {version!r}, and this sklearn_bp reads versions "
            f"1 to {VERSION}. Upgrade sklearn_bp to open models from newer releases."
        )


def upgrade(state: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return today's `vars` for the stored ones of any version.

    A later parameter takes its default, unless that would change the old behaviour.
    """
    state = dict(state)
    version = state.pop(STAMP, 1)
    check_version(version)
    if version < 2:
        state = _renamed(state)
        if "loss_curve_" in state:
            state["_loo_loss"] = np.nan
    if version < 3 and "_ensemble" in state:
        state["_ensemble"] = from_version_2(state)
        state["text_features"] = None
        state["is_text_"] = np.zeros_like(state["is_categorical_"])
    if version < 4 and "_alpha" in state:
        trained_with = state.pop("_alpha")  # 0 for weights from `from_thetas`
        state["alpha_"] = trained_with if state["loss_curve_"] else float(state["alpha"])
    if version < 4 and "_ensemble" in state:
        state["_ensemble"] = from_version_3(state["_ensemble"])
        state["_forecast"] = split_off_trend(state["_ensemble"])
        if "classes_" not in state:
            state["series_features_"] = []
    return {**defaults, **state}
