"""What a stored estimator must hold, and how its parts must agree."""

from collections.abc import Collection, Sized

import numpy as np
from sklearn.base import is_classifier

from .._estimators.base import Estimator
from .._estimators.ensemble.base import TableEnsemble
from .._estimators.network.base import SingleNetwork
from .._formats import FORMATS, OPTIONAL, VERSION, Description
from .._formats.forms import require
from .._inputs.options import check_options
from .._inputs.thetas import read_thetas
from .._network.heads import ClassHead
from .._network.parameters import Sizes, count_weights, layer_sizes
from .._training.solvers.stochastic import new_state


def check_names(description: Description, names: Collection[str]) -> None:
    """Raise unless these are just the names that `description` lists."""
    wrong = set(names) ^ {*description.parameters, *description.attributes}
    wrong -= OPTIONAL & set(description.attributes)
    require(not wrong, f"{sorted(wrong)} are missing or unknown")


def check_model(model: Estimator) -> None:
    """Raise a ValueError unless `model` is a whole, consistent, fitted estimator."""
    kind = type(model).__name__
    require(kind in FORMATS[VERSION], "it holds no estimator")
    model._check_options()
    state = model.__getstate__()
    for name, types in FORMATS[VERSION][kind].attributes.items():
        if name in state:
            require(isinstance(state[name], types), f"{name} has the wrong type")
    if hasattr(model, "feature_names_in_"):
        fits = model.feature_names_in_.shape == (model.n_features_in_,)
        require(fits, "feature_names_in_ does not match n_features_in_")
    if isinstance(model, SingleNetwork):
        _check_network(model)
    elif isinstance(model, TableEnsemble):
        _check_ensemble(model)
    else:
        _check_search(model)


def _check_network(model: Estimator) -> None:
    check_options(activation=model._activation)
    shapes = [np.shape(w)[1:] for w in model.coefs_]
    require(
        shapes == list(map(np.shape, model.intercepts_)), "coefs_ and intercepts_ differ"
    )
    sizes = layer_sizes(read_thetas(model.thetas_, model.n_features_in_))
    counts = (model.n_layers_, model.n_outputs_) == (len(sizes), sizes[-1])
    require(counts, "n_layers_ or n_outputs_ does not match the weights")

    (_check_classes if is_classifier(model) else _check_quantities)(model, sizes)

    if state := model._solver_state:
        types = {key: type(value) for key, value in new_state(0).items()}
        whole = types == {key: type(value) for key, value in state.items()}
        size = (count_weights(sizes),)
        fits = whole and all(
            m.shape == size and np.isfinite(m).all() for m in state["moments"]
        )
        require(fits, "the solver's state does not match the weights")


def _check_classes(model: Estimator, sizes: Sizes) -> None:
    classes = model.classes_
    require(classes.shape == (max(sizes[-1], 2),), "classes_ does not match the outputs")
    require((classes[:-1] < classes[1:]).all(), "classes_ is not sorted and distinct")
    exclusive = sizes[-1] > 1 and model._multilabel is None
    outputs = ["logistic", "softmax"] if exclusive else ["logistic"]
    require(model.out_activation_ in outputs, "out_activation_ does not suit the outputs")
    formats = [None, "dense", "sparse"] if sizes[-1] > 1 else [None]
    require(model._multilabel in formats, "the multilabel type does not suit the outputs")


def _check_quantities(model: Estimator, sizes: Sizes) -> None:
    require(model.out_activation_ in ("identity", "exp"), "out_activation_ is unknown")
    moments = model._target_moments
    fits = moments.shape == (2, sizes[-1]) and np.isfinite(moments).all()
    require(fits, "the targets' moments do not match the outputs")


def _check_search(model: Estimator) -> None:
    best = model.best_estimator_
    require(type(best) is model._searched, "best_estimator_ is of the wrong class")
    check_model(best)
    same = not is_classifier(model) or np.array_equal(model.classes_, best.classes_)
    require(same and model.n_features_in_ == best.n_features_in_, "best_estimator_ differs")
    require(model.alpha_ in model.alphas_, "alpha_ is not among alphas_")
    lengths = set(map(len, model.cv_results_.values()))
    require(lengths == {len(model.alphas_)}, "cv_results_ does not match alphas_")


def _check_ensemble(model: TableEnsemble) -> None:
    """Compare the attributes with the ensemble, which was checked as it was built."""
    encoder, output = model._ensemble.encoder, model._ensemble.output
    per_column: tuple[Sized, ...] = (
        encoder.schema.kinds,
        model.is_categorical_,
        model.is_text_,
        model.feature_importances_,
    )
    fits = {*map(len, per_column)} == {model.n_features_in_}
    require(fits, "an attribute does not match the columns")
    finite = np.isfinite(
        [model.cv_loss_, model.baseline_loss_, *model.feature_importances_]
    )
    require(finite.all(), "a loss or an importance is NaN or infinite")
    suits = isinstance(output.head, ClassHead) == is_classifier(model)
    suits &= not is_classifier(model) or len(model.classes_) == output.scale.shape[1]
    require(suits, "the networks do not match the outputs")
