"""The estimators' parameters: their checks, and the settings that they make."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_random_state

from .._network.activations import ACTIVATIONS
from .._network.heads import DEFAULT_POWER, HEADS
from .._network.parameters import Sizes, count_weights
from .._training.config import FitConfig
from .._training.solvers import SOLVERS
from .types import LayerSizes, Seed

# scipy's L-BFGS-B workspace overflows its 32-bit indices not far above this.
MAX_WEIGHTS = 50_000_000

# A test, and the words for what passes it.
Rule = tuple[Callable[[Any], bool], str]


def _is_int(value: object, low: float, high: float = math.inf) -> bool:
    return isinstance(value, Integral) and _is_real(value, low, high)


def _is_real(value: object, low: float = 0, high: float = math.inf) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return bool(not value < low and value < high)


def _is_text(value: object, *allowed: str) -> bool:
    return isinstance(value, str) and value in allowed


def _is_list(value: object) -> bool:
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return is_sequence or getattr(value, "ndim", None) == 1


def _is_sign(value: object) -> bool:
    return _is_real(value, -1) and value in (-1, 0, 1)


def _is_cv(value: object) -> bool:
    if isinstance(value, str):
        return False
    splits = hasattr(value, "split") or isinstance(value, Iterable)
    return value is None or splits or _is_int(value, 2)


def _one_of(names: Collection[str]) -> Rule:
    return lambda v: _is_text(v, *names), "one of " + ", ".join(map(repr, names))


_BOOLEAN: Rule = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_COUNT: Rule = (lambda v: _is_int(v, 1), "an integer of at least 1")
_NON_NEGATIVE: Rule = (_is_real, "a finite number of at least 0")
_POSITIVE: Rule = (lambda v: _is_real(v) and v > 0, "a finite number above 0")
_DECAY_RATE: Rule = (lambda v: _is_real(v, 0, 1), "a number in [0, 1)")

_RULES: dict[str, Rule] = {
    "hidden_layer_sizes": (
        lambda v: _is_int(v, 1) or (_is_list(v) and all(_is_int(n, 1) for n in v)),
        "an integer of at least 1 or a sequence of those, such as 25, (50, 20) or ()",
    ),
    "activation": _one_of(ACTIVATIONS),
    "solver": _one_of(SOLVERS),
    "alpha": (
        lambda v: _is_text(v, "auto") or _is_real(v),
        "'auto' or a finite number of at least 0",
    ),
    "normalize_y": _BOOLEAN,
    "power": (
        lambda v: _is_real(v, 1, 2) and v > 1,
        "a number strictly between 1 and 2. For a power of 1 use loss='poisson', and for 2 "
        "use loss='gamma'",
    ),
    "class_weight": (
        lambda v: (
            v is None
            or _is_text(v, "balanced")
            or (isinstance(v, Mapping) and all(map(_is_real, v.values())))
        ),
        "None, 'balanced' or a dict from classes to finite, non-negative weights",
    ),
    "max_iter": _COUNT,
    "tol": _NON_NEGATIVE,
    "n_init": _COUNT,
    "random_state": (
        lambda v: (
            v is None or _is_int(v, 0, 2**32) or isinstance(v, bool | np.random.RandomState)
        ),
        "None, an integer in [0, 2**32) or a numpy.random.RandomState",
    ),
    "verbose": (
        lambda v: isinstance(v, bool | np.bool_) or _is_int(v, 0),
        "a boolean or an integer of at least 0",
    ),
    "warm_start": _BOOLEAN,
    "batch_size": (
        lambda v: _is_text(v, "auto") or _is_int(v, 1),
        "'auto' or an integer of at least 1",
    ),
    "learning_rate": _one_of(["constant", "invscaling", "adaptive"]),
    "learning_rate_init": _POSITIVE,
    "power_t": _NON_NEGATIVE,
    "shuffle": _BOOLEAN,
    "momentum": (
        lambda v: isinstance(v, Real) and 0 <= float(v) <= 1,
        "a number in [0, 1]",
    ),
    "nesterovs_momentum": _BOOLEAN,
    "early_stopping": _BOOLEAN,
    "validation_fraction": _DECAY_RATE,
    "beta_1": _DECAY_RATE,
    "beta_2": _DECAY_RATE,
    "epsilon": _POSITIVE,
    "n_iter_no_change": (
        lambda v: _is_int(v, 1) or (isinstance(v, Real) and float(v) == math.inf),
        "an integer of at least 1, or numpy.inf",
    ),
    "max_fun": _COUNT,
    "alphas": (
        lambda v: (
            _is_text(v, "auto")
            or _is_int(v, 1)
            or (_is_list(v) and len(v) > 0 and all(map(_is_real, v)))
        ),
        "'auto', a count of at least 1, or a non-empty list of finite numbers of at least "
        "0",
    ),
    "cv": (_is_cv, "an integer of at least 2, a splitter or a list of (train, test)"),
    "scoring": (
        lambda v: v is None or callable(v) or _is_text(v, *get_scorer_names()),
        "None, a scorer or one of the names in sklearn.metrics.get_scorer_names()",
    ),
    "n_jobs": (
        lambda v: v is None or (_is_int(v, -math.inf) and v != 0),
        "None or an integer other than 0",
    ),
    "n_repeats": _COUNT,
    "max_time": (
        lambda v: v is None or _POSITIVE[0](v),
        "None or a number of seconds above 0",
    ),
    "categorical_features": (
        lambda v: v is None or _is_text(v, "from_dtype") or _is_list(v),
        "'from_dtype', None, or a list of names, of positions or of booleans",
    ),
    "text_features": (
        lambda v: v is None or _is_text(v, "auto") or _is_list(v),
        "None, 'auto', or a list of names, of positions or of booleans",
    ),
    "monotonic_cst": (
        lambda v: (
            v is None
            or (isinstance(v, Mapping) and all(map(_is_sign, v.values())))
            or (_is_list(v) and all(map(_is_sign, v)))
        ),
        "None, a list with -1, 0 or 1 for each column, or a dict from names to those",
    ),
    "time_feature": (
        lambda v: v is None or isinstance(v, str) or _is_int(v, 0),
        "None, or the name or the position of one column",
    ),
    "series_features": (
        lambda v: v is None or _is_text(v, "auto") or _is_list(v),
        "'auto', None, or a list of names, of positions or of booleans",
    ),
    "store_cv_predictions": _BOOLEAN,
    "quantiles": (
        lambda v: (
            v is None
            or (
                _is_list(v)
                and all(_is_real(q, 0, 1) and q > 0 for q in v)
                and len(set(v)) == len(v) > 0
            )
        ),
        "None, or a list of different numbers between 0 and 1, such as [0.05, 0.5, 0.95]",
    ),
    "n_directions": _COUNT,
    "step": _POSITIVE,
}


def check_alpha(alpha: object) -> None:
    """Raise unless λ is a number. Only the estimators can search for one."""
    if not _is_real(alpha):
        raise ValueError(
            f"The 'alpha' parameter must be {_NON_NEGATIVE[1]}. Got {alpha!r}."
        )


def check_options(losses: Collection[str] = HEADS, /, **options: object) -> None:
    """Raise for the first invalid option. Other names pass."""
    rules = _RULES | {"loss": _one_of(losses)}
    for name, value in options.items():
        if name in rules:
            is_valid, allowed = rules[name]
            if not is_valid(value):
                raise ValueError(
                    f"The {name!r} parameter must be {allowed}. Got {value!r}."
                )
    power, loss = options.get("power", DEFAULT_POWER), options.get("loss")
    if power != DEFAULT_POWER and loss != "tweedie":
        raise ValueError(
            f"power={power!r} has no effect under loss={loss!r}. Set loss='tweedie', or "
            f"leave power at its default of {DEFAULT_POWER}."
        )


def read_config(options: Mapping[str, Any], alpha: float, seed: int) -> FitConfig:
    """Collect checked options for the training floor."""

    def pick(kind: type) -> dict[str, Any]:
        named = {f.name: options[f.name] for f in fields(kind) if f.name in options}
        # As Python's numbers, since numpy's narrow integers overflow.
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in named.items()}

    solver = SOLVERS[options["solver"]]
    config = FitConfig(**pick(FitConfig), seed=seed)
    return replace(config, solver=solver(**pick(solver)), alpha=alpha)


def draw_seed(random_state: Seed) -> int:
    """Take the one number from which all of a fit's randomness follows."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def network_sizes(n_features: int, hidden_layer_sizes: LayerSizes, n_outputs: int) -> Sizes:
    """Return the size of every layer, unless the network is too large to train."""
    sizes = (n_features, *np.ravel(hidden_layer_sizes).tolist(), n_outputs)
    if count_weights(sizes) > MAX_WEIGHTS:
        raise ValueError(
            f"A network with layers {sizes} has {count_weights(sizes):,} weights; the "
            f"limit is {MAX_WEIGHTS:,}. Reduce hidden_layer_sizes or the number of "
            "features."
        )
    return sizes
