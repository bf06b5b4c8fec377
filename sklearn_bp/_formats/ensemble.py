"""The stored form of a fitted ensemble, down to each array, and its upgrade.

Once released, a description is frozen: it does not follow the live classes.
"""

from types import NoneType
from typing import Any

import numpy as np

from .forms import Floats, Integers, Maybe, OneOf, check_form, require

_LEVELS = {"levels": [(str, int, float, NoneType)], "rare_share": float}
_OF_COLUMN = {"column": int, "aspect": str}
_WORDS = {
    "terms": Integers("terms"),
    "idf": Floats("terms"),
    "weights": Floats("terms", "scores"),
}
_STACK = {
    "activation": {"relu", "tanh"},
    "weights": Floats("networks"),
    "first": Floats("slots", "all units"),
    "biases": [Floats("networks", "units")],
    "deeper": [Floats("networks", "units", "inputs")],
}
_TREND = {"start": float, "earlier": float, "rate": float}
_RANGES = {
    "levels": Floats("levels"),
    "knots": Floats("knots"),
    "stacks": [_STACK],
    "multiples": Floats(2, "levels"),
    "growth": Maybe(_TREND),
}
_KINDS = {"numbers", "text", "text and numbers", "dates", "durations", "gaps"}
ENSEMBLE_3 = {
    "kinds": [_KINDS],
    "zones": [{"", "naive", "zoned"}],
    "time_column": (int, NoneType),
    "encodings": [
        OneOf(
            knots=_OF_COLUMN | {"knots": Floats("knots"), "codes": [int]},
            levels=_OF_COLUMN | _LEVELS,
            means=_OF_COLUMN | _LEVELS | {"target_means": Floats("codes", "scores")},
            words=_OF_COLUMN | _WORDS,
        )
    ],
    "stacks": [_STACK],
    "loss": {"logistic", "softmax", "linear", "poisson", "gamma"},
    "_target_scale": Floats(4, "values"),
    "trend": Maybe(_TREND),
    "ranges": Maybe(_RANGES),
    "profiles": Maybe(
        [{"keys": Floats("keys"), "counts": Floats("bins"), "has_order": bool}]
    ),
}

# In version 4 the ensemble knows nothing of time. A forecast is stored beside it.
# Each column has a reader.
_GONE_IN_4 = ("time_column", "trend", "growth", "kinds", "zones")
_READER = OneOf(
    ignored={},
    numbers={"decimal_mark": {"", ".", ","}, "unit": str},
    durations={"has_minutes_first": bool},
    dates={
        "first": {"", "day", "month", "year"},
        "zone": str,
        "offsets": [float],
        "last_short_year": int,
        "reaches_1970": bool,
    },
    categories={"kind": _KINDS, "short_code": int, "keeps_zeros": bool},
    text={},
    old={"kind": _KINDS, "zone": {"", "naive", "zoned"}},
)
_BOUNDS = Maybe({"ends": Floats(2), "cuts": Floats(2, "levels")})
_STACK_4 = _STACK | {
    "activation": {"relu", "tanh", "identity"},
    "log_unit": Maybe(Floats("outputs")),
}
ENSEMBLE_4 = {key: form for key, form in ENSEMBLE_3.items() if key not in _GONE_IN_4} | {
    "readers": [_READER],
    "stacks": [_STACK_4],
    "loss": {"logistic", "softmax", "linear", "poisson", "tweedie", "gamma"},
    "power": Maybe(float),
    "ranges": Maybe(
        {key: form for key, form in _RANGES.items() if key not in _GONE_IN_4}
        | {"stacks": [_STACK_4], "bounds": _BOUNDS}
    ),
}
_CURVES = {
    "is_relative": bool,
    "knots": Floats("knots"),
    "levels": Floats("series", "knots"),
    "effects": [Floats("codes")],
}
_SEASON = {"aspect": {"month", "weekday", "hour"}, "effects": Floats("series", "phases")}
_WIDTHS = {
    "levels": Floats("levels"),
    "multiples": Floats("levels"),
    "widths": Floats("series", "knots"),
    "sizes": Floats("series"),
    "power": float,
    "bounds": _BOUNDS,
}
FORECAST_4 = OneOf(
    smoothing={
        "time_column": int,
        "last_time": float,
        "series_columns": [_OF_COLUMN | _LEVELS],
        "series_keys": Integers("series"),
        "outputs": [{"curves": _CURVES, "spreads": Floats("series"), "seasons": [_SEASON]}],
        "widths": Maybe(_WIDTHS),
    },
    trend={"time_column": int, "trend": Maybe(_TREND), "growth": Maybe(_TREND)},
)

_ONE_HOT_IN_2 = 64  # levels


def from_version_3(old: dict[str, Any]) -> dict[str, Any]:
    """Return an ensemble with readers. It still holds its trend."""
    check_form(old, ENSEMBLE_3, "_ensemble")
    new = dict(old)
    kinds, zones = new.pop("kinds"), new.pop("zones")
    require(len(kinds) == len(zones), "_ensemble has parts that do not fit together")
    new["readers"] = [
        {"type": "old", "kind": kind, "zone": zone}
        for kind, zone in zip(kinds, zones, strict=True)
    ]
    new["power"] = None
    new["stacks"] = _without_log_link(old["stacks"])
    if ranges := old["ranges"]:
        stacks = _without_log_link(ranges["stacks"])
        new["ranges"] = ranges | {"stacks": stacks, "bounds": None}
    return new


def _without_log_link(stacks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [stack | {"log_unit": None} for stack in stacks]


def from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    """Take an estimator's ensemble out of its `state`, and return it as version 3."""
    old, unsupervised, supervised = state.pop("_ensemble"), [], []
    tables = list(old["target_means"])
    for variable in old["variables"]:
        where, levels = {name: variable[name] for name in _OF_COLUMN}, variable["levels"]
        if len(variable["knots"]):
            unsupervised.append(
                {"type": "knots", **where, "knots": variable["knots"], "codes": []}
            )
        else:
            where["rare_share"] = 1.0  # not known, so no share of new levels is suspect
            unsupervised.append(
                {"type": "levels", **where, "levels": levels[:_ONE_HOT_IN_2]}
            )
        if len(levels) > _ONE_HOT_IN_2:
            fitted = {"levels": levels, "target_means": tables.pop(0)}
            supervised.append({"type": "means", **where, **fitted})
    if "classes_" in state:
        n_classes = len(state["classes_"])
        loss = "softmax" if n_classes > 2 else "logistic"
        scale = np.repeat([[0.0], [1.0], [0.0], [1.0]], n_classes, axis=1)
    else:
        loss, scale = "linear", state.pop("_target_scale")
    return {
        "zones": [""] * len(state["_kinds"]),
        "kinds": state.pop("_kinds"),
        "time_column": None,
        "encodings": unsupervised + supervised,
        "stacks": old["stacks"],
        "loss": loss,
        "_target_scale": scale,
        "trend": None,
        "ranges": None,
        "profiles": None,
    }
