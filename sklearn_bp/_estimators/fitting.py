"""The steps of a fit that both estimators take."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._network.arrays import Array
from .._network.losses import loss_in_effect
from .._rows.local import LocalRows
from .._training.objective import Network
from .._training.settings import Result, Settings
from .._training.stochastic import new_state
from .._training.trainer import Trainer
from .data import Data, LocalData, hold_out
from .features import listing
from .options import network_sizes
from .progress import iteration_progress
from .targets import read_targets


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Undo every assignment to `estimator` on an error or on Ctrl-C."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def draw_seed(random_state: Any) -> int:
    """Take the one number from which all of a fit's randomness follows."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def settings_of(model: Any) -> Settings:
    """Collect a BPClassifier's options for the solvers."""
    options = {field.name: getattr(model, field.name) for field in fields(Settings)}
    # As Python's numbers, since numpy's narrow integers overflow.
    plain = {name: v.item() for name, v in options.items() if isinstance(v, np.generic)}
    return Settings(**options | plain)


def plan_network(model: Any, data: Data, resumed_by: str | None = None) -> Network:
    """Return the network for `data`, which must be the fitted one if resumed."""
    multilabel, n_outputs = data.indicator is not None, len(data.classes)
    if resumed_by:
        _check_same_classes(model, data, resumed_by)
        n_outputs = model.n_outputs_
    elif model.loss == "softmax" and n_outputs == 2 and not multilabel:
        n_outputs = 1
    sizes = network_sizes(data.n_features, model.hidden_layer_sizes, n_outputs)
    if resumed_by:
        fitted = tuple(len(bias) for bias in model.intercepts_[:-1])
        if fitted != sizes[1:-1]:
            raise ValueError(
                f"{resumed_by} cannot change the layer sizes: hidden_layer_sizes is "
                f"{sizes[1:-1]}, but the fitted model has {fitted}. Fit afresh instead."
            )
    loss = loss_in_effect(model.loss, n_outputs, multilabel)
    return Network(sizes, model.activation, loss, multilabel)


def make_trainer(model: Any, data: Data, network: Network, seed: int) -> Trainer:
    """Weight the rows, and set some aside for early stopping."""
    rows, validation = data.rows(network.sizes, model.class_weight), None
    if model.early_stopping:
        assert isinstance(rows, LocalRows)
        rng = np.random.default_rng(seed + 1)
        rows, validation = hold_out(rows, model.validation_fraction, rng)
    return Trainer(network, rows, settings_of(model), validation)


def random_starts(trainer: Trainer, count: int, seed: int) -> Iterator[Array]:
    """Yield starting weights. A larger `count` only adds to them."""
    rng = np.random.default_rng(seed + 2)
    return (trainer.random_weights(rng) for _ in range(count))


def best_run(
    trainer: Trainer,
    alpha: float,
    starts: Iterable[Array],
    seed: int,
    verbose: int = 0,
    rows_seen: int = 0,
) -> Result:
    """Train from each start, and keep the lowest J."""

    def run(weights: Array) -> Result:
        with iteration_progress(verbose, trainer.settings.max_iter) as report:
            state = new_state(seed, rows_seen)
            return trainer.run(trainer.objective(alpha), weights, report, state)

    return min(map(run, starts), key=lambda result: result.cost)


def check_incremental(model: Any) -> None:
    """Refuse the options that need all the rows at once."""
    refused = {
        "early_stopping=True": model.early_stopping,
        f"n_init={model.n_init}": model.n_init > 1,
        "class_weight='balanced' (pass a dict)": isinstance(model.class_weight, str),
    }
    for option, is_set in refused.items():
        if is_set:
            raise ValueError(
                f"partial_fit does not support {option}: it sees only some rows."
            )


def with_all_classes(model: Any, data: LocalData, classes: Any, resumed: bool) -> LocalData:
    """Code one batch of `partial_fit` by all the classes, present in it or not."""
    if classes is not None:
        known = read_targets(classes).classes
    elif data.indicator:
        known = data.classes
    elif resumed:
        known = model.classes_
    else:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if len(known) < 2 or (data.indicator and len(known) != len(data.classes)):
        raise ValueError(
            "classes must name at least two classes, and one for each column of a "
            f"multilabel y. Got {listing(known)}."
        )
    return LocalData(data.X, data.targets.recode(known), data.weights)


def _check_same_classes(model: Any, data: Data, resumed_by: str) -> None:
    def describe(classes: Array, indicator: str | None) -> str:
        return f"{len(classes)} multilabel columns" if indicator else listing(classes)

    same_kind = bool(model._indicator) == bool(data.indicator)
    if not same_kind or model.classes_.tolist() != data.classes.tolist():
        raise ValueError(
            f"{resumed_by} cannot change the classes: the fitted model has "
            f"{describe(model.classes_, model._indicator)}, but it was given "
            f"{describe(data.classes, data.indicator)}. Fit afresh instead."
        )
