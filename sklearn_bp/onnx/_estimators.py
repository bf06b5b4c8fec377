"""The graph of a fitted estimator, however it is wrapped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sklearn
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._estimators.ensemble.base import TableEnsemble
from .._estimators.network.predicting import NetworkPredictor
from .._formats.trend import TrendForecast
from .._inputs.features import listing
from .._network.arrays import Array
from ._ensemble import predictions
from ._forecast import forecasts
from ._graph import Graph, Value
from ._inputs import as_read
from ._networks import log_sigmoid, ramps, scores
from ._tracing import Traced

# By the kind of the labels' dtype.
_LABEL_TYPES: dict[str, DTypeLike] = {"b": bool, "i": np.int64, "u": np.int64, "f": float}
_LABEL_TYPES |= dict.fromkeys("UOT", object)
_THRESHOLDS = FixedThresholdClassifier, TunedThresholdClassifierCV
_VOTES = VotingClassifier, VotingRegressor
CALIBRATES_PROBABILITIES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


class Outputs(NamedTuple):
    """What an estimator's methods give, each as a float64 matrix but `winners`."""

    values: str  # predict_proba, or a regressor's predict
    winners: str = ""  # the class's index, or for multilabel the matrix of labels
    decisions: str = ""  # decision_function, if there is one
    quantiles: str = ""


def parts_of(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the fitted estimators to which a wrapper hands its input."""
    if isinstance(model, NetworkPredictor):
        return []
    if isinstance(model, Pipeline):
        return [model[-1]]
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if isinstance(model, CalibratedClassifierCV):
        return [pair.estimator for pair in model.calibrated_classifiers_]
    if isinstance(model, _THRESHOLDS):
        return [getattr(model, "estimator_", model.estimator)]
    if isinstance(model, _VOTES):
        return list(model.estimators_)
    return [model.best_estimator_] if hasattr(model, "best_estimator_") else []


def leaves_of(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield the estimators inside all the wrappers, which must be fitted."""
    if hasattr(model, "predict") and not isinstance(model, Pipeline):
        check_is_fitted(model)
    parts = parts_of(model)
    yield from (leaf for part in parts for leaf in leaves_of(part)) if parts else [model]


def first_steps(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield the steps that are handed the user's rows."""
    parts = transformers_of(model)[:1] if isinstance(model, Pipeline) else []
    parts = parts or parts_of(model)
    yield from (step for part in parts for step in first_steps(part)) if parts else [model]


def transformers_of(pipeline: Pipeline) -> list[BaseEstimator]:
    """Return the steps that act in `predict`. Samplers act only in `fit`."""
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    return [step for step in steps if not hasattr(step, "fit_resample")]


def exceeds_float32(model: BaseEstimator) -> bool:
    """Tell whether a regressor's y is so far from zero, or so tiny, as to need float64."""
    if is_classifier(model) or not isinstance(model, NetworkPredictor):
        return False
    network = model._network()
    b, W = network.layers[-1]
    if network.head.out_activation == "exp":
        return bool((abs(b) > 70).any())
    reach = abs(W).sum(axis=1, dtype=float)
    beyond = (abs(b) > 100 * reach) | (reach < 1e-30) | (reach > 1e30)
    return bool(W.dtype == np.float64 and (beyond & (reach > 0)).any())


def emit(node: Graph, model: BaseEstimator, inputs: Sequence[Value]) -> Outputs:
    """Add the model to the graph."""
    if isinstance(model, NetworkPredictor):
        return _network(node, model, inputs)
    if isinstance(model, TableEnsemble):
        return _ensemble(node, model, inputs)
    if isinstance(model, Pipeline):
        for step in transformers_of(model):
            convert = _scaled if type(step) is StandardScaler else _foreign
            inputs = convert(node, step, inputs)
    parts = [emit(node, part, inputs) for part in parts_of(model)]
    if not parts:
        *_, values = _foreign(node, model, inputs)
        return _by_largest(node, node.cast(values.name, float))
    if isinstance(model, CalibratedClassifierCV):
        pairs = zip(model.calibrated_classifiers_, parts, strict=True)
        each = [_calibrated(node, pair, part, len(model.classes_)) for pair, part in pairs]
        return _by_largest(node, _mean(node, each, np.ones(len(each))))
    if isinstance(model, _THRESHOLDS):
        return _thresholded(node, model, parts[0])
    if isinstance(model, _VOTES):
        return _voted(node, model, parts)
    return parts[0]


def _scaled(node: Graph, scaler: StandardScaler, inputs: Sequence[Value]) -> list[Value]:
    is_single = all(x.dtype == np.float32 for x in inputs)
    dtype = np.dtype(np.float32 if is_single else float)
    x = node.join(inputs, dtype)
    if scaler.with_mean:
        x = node("Sub", x, scaler.mean_.astype(dtype))
    if scaler.with_std:
        x = node("Div", x, scaler.scale_.astype(dtype))
    return [Value(x, dtype, scaler.n_features_in_)]


def _foreign(node: Graph, step: BaseEstimator, inputs: Sequence[Value]) -> list[Value]:
    # Only here, since skl2onnx cannot be imported beside every release of scikit-learn.
    try:
        from ._skl2onnx import convert_foreign
    except ImportError as error:
        raise ImportError(
            f"Exporting the {type(step).__name__} needs skl2onnx, and a scikit-learn that "
            "it supports. Install sklearn_bp's 'onnx' extra, which selects both."
        ) from error
    return convert_foreign(node, step, inputs)


def _network(node: Graph, model: NetworkPredictor, inputs: Sequence[Value]) -> Outputs:
    network = model._network()
    z, dtype = scores(node, network, inputs)
    link, n_outputs = network.head.out_activation, network.sizes[-1]
    if not is_classifier(model):
        return Outputs(node.cast(node("Exp", z) if link == "exp" else z, float))
    if n_outputs == 1:
        z = node("Concat", node("Neg", z), z, axis=1)  # g(−z) = 1 − g(z)
    log_h = z if link == "softmax" else log_sigmoid(node, z, dtype)
    if network.head.multilabel:
        labels = node.cast(node("Greater", z, np.zeros((), dtype)), np.int64)
        return Outputs(node.cast(node("Exp", log_h), float), labels, node.cast(z, float))
    decisions = z if n_outputs > 2 else node("MatMul", log_h, np.array([[-1], [1]], dtype))
    return Outputs(
        node.cast(node("Softmax", log_h, axis=1), float),
        node("ArgMax", z, axis=1, keepdims=0),
        node.cast(decisions, float),
    )


def _ensemble(node: Graph, model: TableEnsemble, inputs: Sequence[Value]) -> Outputs:
    if model.is_text_.any():
        names = np.array(getattr(model, "feature_names_in_", range(model.n_features_in_)))
        raise ValueError(
            f"ONNX cannot carry the free text of column {listing(names[model.is_text_])}. "
            "Serve the model with save_model, or fit it with text_features=None."
        )
    if len(inputs) == 1 and inputs[0].column is None:  # from a step of a Pipeline
        inputs = [
            inputs[0]._replace(name=node("Gather", inputs[0].name, np.array([i]), axis=1))
            for i in range(model.n_features_in_)
        ]
    if isinstance(model._forecast, TrendForecast):
        model._forecast.refuse("to_onnx")
    readers = model._ensemble.encoder.schema.readers
    inputs = [as_read(node, *pair) for pair in zip(readers, inputs, strict=True)]
    values, quantiles = predictions(node, model._ensemble, inputs)
    if model._forecast:
        values, quantiles = forecasts(node, model._forecast, values, inputs)
    if is_classifier(model):
        return _by_largest(node, values.name)
    return Outputs(values.name, quantiles=quantiles)


def _by_largest(node: Graph, probabilities: str) -> Outputs:
    return Outputs(probabilities, node("ArgMax", probabilities, axis=1, keepdims=0))


def _mean(node: Graph, matrices: Sequence[str], weights: Array | Sequence[float]) -> str:
    shares = np.divide(weights, np.sum(weights), dtype=float)
    return node("Sum", *map(node, ["Mul"] * len(shares), matrices, shares))


def _column(node: Graph, matrix: str, index: int) -> str:
    return node("Gather", matrix, np.array([index]), axis=1)


def _from_probabilities(node: Graph, pair: BaseEstimator, inner: Outputs) -> str:
    """Return the scores that are calibrated from scikit-learn 1.10 on."""
    if pair.method == "isotonic":
        return inner.values
    leaf = next(leaves_of(pair.estimator))
    is_network = isinstance(leaf, NetworkPredictor)
    eps = float(np.finfo(leaf._network().layers[0][1].dtype if is_network else float).eps)
    p = Traced(node, inner.values).clip(eps, 1 - eps)
    return node("Log", (p if pair.method == "temperature" else p / (1 - p)).name)


def _from_decisions(node: Graph, pair: BaseEstimator, inner: Outputs) -> str:
    """Return the scores that earlier releases of scikit-learn calibrate."""
    if hasattr(pair.estimator, "decision_function") and not inner.decisions:
        raise ValueError(
            f"A calibrated {type(pair.estimator).__name__} cannot be exported: its "
            "decision_function is not known here."
        )
    if pair.method != "temperature":
        return inner.decisions or inner.values
    if not inner.decisions:
        return node("Log", node("Add", inner.values, 1e-12))
    if len(pair.classes) == 2:
        return node("Concat", node("Neg", inner.decisions), inner.decisions, axis=1)
    return inner.decisions


def _calibrated(node: Graph, pair: BaseEstimator, inner: Outputs, n_classes: int) -> str:
    """Map each class's score through its calibrator, and normalise."""
    if len(pair.estimator.classes_) != n_classes:
        raise ValueError("CalibratedClassifierCV cannot be exported: a fold lacks a class.")
    binary = n_classes == 2
    scores_of = _from_probabilities if CALIBRATES_PROBABILITIES else _from_decisions
    raw = scores_of(node, pair, inner)
    if pair.method == "temperature":
        return node("Softmax", node("Mul", raw, float(pair.calibrators[0].beta_)), axis=1)
    columns = []
    for index, curve in enumerate(pair.calibrators):
        x = _column(node, raw, -1 if binary else index)
        if isinstance(curve, IsotonicRegression):
            knots, values = (
                np.array(v, float) for v in (curve.X_thresholds_, curve.y_thresholds_)
            )
            rounding = 8 * np.finfo(curve.X_thresholds_.dtype).eps * (1 + abs(knots[1:]))
            if np.diff(values)[np.diff(knots) < rounding].sum() > 0.05:
                raise ValueError(
                    "CalibratedClassifierCV cannot be exported: an isotonic curve jumps "
                    "between scores that tie up to rounding. Use method='sigmoid', or "
                    "scale the features."
                )
            knots, values = np.r_[knots, knots[-1] + 1], np.r_[values, values[-1]]
            rise = node("MatMul", ramps(node, x, knots), np.diff(values)[:, np.newaxis])
            columns.append(node("Add", rise, values[0]))
        else:
            z = node("Sub", node("Mul", x, -float(curve.a_)), float(curve.b_))
            columns.append(node("Exp", log_sigmoid(node, z, float)))
    if binary:
        return node("Concat", node("Sub", 1.0, columns[0]), columns[0], axis=1)
    p = node("Add", node("Concat", *columns, axis=1), 1e-300)  # all zero means all alike
    return node("Div", p, node("ReduceSum", p, np.array([1])))


def _thresholded(node: Graph, model: BaseEstimator, inner: Outputs) -> Outputs:
    by_decision = model.response_method == "decision_function"
    if by_decision and not inner.decisions:
        raise ValueError(
            f"{type(model).__name__} cannot be exported on this decision_function."
        )
    if isinstance(model, TunedThresholdClassifierCV):
        threshold, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, label = model.threshold, model.pos_label
    if threshold == "auto":
        threshold = 0 if by_decision else 0.5
    positive = 1 if label is None else list(model.classes_).index(label)
    if by_decision:
        score = node("Mul", inner.decisions, 2.0 * positive - 1)
    else:
        score = _column(node, inner.values, positive)
    below = node("Reshape", node("Less", score, float(threshold)), np.array([-1]))
    return inner._replace(
        winners=node("Where", below, np.array(1 - positive), np.array(positive))
    )


def _voted(node: Graph, model: BaseEstimator, parts: Sequence[Outputs]) -> Outputs:
    given = np.ones(len(model.estimators)) if model.weights is None else model.weights
    weights = [w for w, (_, e) in zip(given, model.estimators, strict=True) if e != "drop"]
    votes = [part.values for part in parts]
    if (
        getattr(model, "voting", "soft") == "hard"
    ):  # the probabilities are the votes' shares
        votes = [
            node("Gather", np.eye(len(model.classes_)), part.winners) for part in parts
        ]
    return _by_largest(node, _mean(node, votes, weights))


def close(
    node: Graph, model: BaseEstimator, outputs: Outputs, dtype: DTypeLike, names: list[str]
) -> list[Value]:
    """Give the outputs their names and types."""
    node.cast(outputs.values, dtype, output=names[-1])
    if not is_classifier(model):
        return [Value(names[0], dtype, None)]
    classes = np.asarray(model.classes_)
    probabilities = Value(names[1], dtype, len(classes))
    if is_multilabel(model):
        node("Identity", outputs.winners, output=names[0])
        return [Value(names[0], np.int64, len(classes)), probabilities]
    if classes.dtype.kind not in _LABEL_TYPES:
        raise TypeError(f"ONNX has no type for labels of dtype {classes.dtype}.")
    labels = classes.astype(_LABEL_TYPES[classes.dtype.kind])
    node("Gather", labels, outputs.winners, output=names[0])
    return [Value(names[0], labels.dtype, None), probabilities]


def is_multilabel(model: BaseEstimator) -> bool:
    """Tell whether a row may have several labels."""
    networks = [leaf for leaf in leaves_of(model) if isinstance(leaf, NetworkPredictor)]
    return any(network._network().head.multilabel for network in networks)
