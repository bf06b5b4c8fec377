"""The estimators as citizens of scikit-learn, and as stand-ins for MLPClassifier."""

import inspect

import numpy as np
import pandas as pd
import pytest
from helpers import LOSSES, SOLVERS, any_alpha, cut_short, small
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)
from threadpoolctl import threadpool_limits

from sklearn_bp import (
    BPClassifier,
    BPClassifierCV,
    BPEnsembleClassifier,
    BPEnsembleRegressor,
    BPRegressor,
    BPRegressorCV,
)

# Small and brisk, so that the checks of mini-batch solvers take seconds.
BRISK = {
    "hidden_layer_sizes": 10,
    "learning_rate_init": 0.05,
    "max_iter": 100,
    "alpha": 0.01,
}
ESTIMATORS = [
    *(BPClassifier(loss=loss) for loss in LOSSES),
    *(
        BPClassifier(solver=solver, loss=loss, **BRISK)
        for solver in SOLVERS[1:]
        for loss in LOSSES
    ),
    BPClassifierCV(),
    BPEnsembleClassifier(cv=2),
    BPRegressor(),
    BPRegressor(solver="adam", **BRISK),
    BPRegressorCV(),
    BPEnsembleRegressor(cv=2),
]


def check_name(check):
    return check_name(check.func) if hasattr(check, "func") else check.__name__


RANDOM_FOLDS = "Random draws follow the number of rows, which a weight leaves as it is."
EXCUSED = {
    (kind, "check_sample_weight_equivalence_on_dense_data"): RANDOM_FOLDS
    for kind in (BPEnsembleClassifier, BPEnsembleRegressor)
}

# These fit noise in every sparse format, and look only at the shapes of the outputs.
FORMATS = {"check_estimator_sparse_array", "check_estimator_sparse_matrix"}


def case(estimator, check):
    if check_name(check) in FORMATS and "max_iter" in estimator.get_params():
        estimator = clone(estimator).set_params(max_iter=3)
    reason = EXCUSED.get((type(estimator), check_name(check)))
    marks = pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
    return pytest.param(estimator, check, marks=marks if reason else ())


CHECKS = [case(*pair) for e in ESTIMATORS for pair in estimator_checks_generator(e)]


def name_of(value):
    return "".join(repr(value).split()) if hasattr(value, "fit") else check_name(value)


# The checks train on noise, on tiny samples and on one-hot targets. Those of the weights
# hand over folds that are copies of each other.
@pytest.mark.filterwarnings("ignore:cv separates duplicates")
@cut_short
@any_alpha
@pytest.mark.filterwarnings("ignore:y is one-hot", "ignore:The least populated class")
@pytest.mark.parametrize(("estimator", "check"), CHECKS, ids=name_of)
def test_estimator_checks(estimator, check):
    check(estimator)


@cut_short
@any_alpha
@pytest.mark.parametrize(
    "estimator",  # the ensembles take columns in any order, which this check forbids
    [e for e in [ESTIMATORS[0], *ESTIMATORS[-7:]] if not hasattr(e, "text_features")],
)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_in_a_pipeline_in_a_parallel_search(iris):
    pipeline = make_pipeline(StandardScaler(), small())
    search = GridSearchCV(
        pipeline, {"bpclassifier__alpha": [5, 0.1]}, scoring="neg_log_loss"
    )
    serial = search.fit(*iris).cv_results_["mean_test_score"].tolist()
    search.set_params(n_jobs=2).fit(*iris)
    assert search.cv_results_["mean_test_score"].tolist() == serial
    assert search.best_params_ == {"bpclassifier__alpha": 0.1}


def test_calibration_and_cross_validation(iris):
    assert cross_val_score(CalibratedClassifierCV(small(), cv=2), *iris).mean() > 0.9


def test_has_every_parameter_of_mlp_classifier():
    theirs, ours = MLPClassifier().get_params(), BPClassifier().get_params()
    differing = {name for name in theirs if ours[name] != theirs[name]}
    assert differing == {"activation", "solver", "alpha", "max_iter"}
    assert BPClassifier((3,), "relu").get_params().items() >= {("activation", "relu")}


@cut_short
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_has_every_method_and_attribute_of_mlp_classifier(
    iris, n_classes, solver, early_stopping
):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1] % n_classes
    theirs = MLPClassifier(solver=solver, early_stopping=early_stopping, max_iter=3).fit(
        X, y
    )
    ours = BPClassifier(loss="softmax", **theirs.get_params()).fit(X, y)
    for name in dir(theirs):
        if name.startswith("_") or not hasattr(theirs, name) or "callback" in name:
            continue
        if name == "loss":  # a constant there, and a parameter here
            continue
        expected, actual = getattr(theirs, name), getattr(ours, name)
        if inspect.ismethod(expected):
            assert set(inspect.signature(expected).parameters) <= set(
                inspect.signature(actual).parameters
            )
        elif isinstance(expected, list):
            assert list(map(np.shape, actual)) == list(map(np.shape, expected)), name
        elif isinstance(expected, str | None) or name in {"n_layers_", "n_outputs_"}:
            assert actual == expected, name
    assert hasattr(ours, "partial_fit") == hasattr(theirs, "partial_fit")


@cut_short
def test_weights_copied_by_hand_from_mlp_classifier(iris):
    theirs, ours = MLPClassifier(max_iter=5).fit(*iris), BPClassifier(activation="relu")
    vars(ours).update({k: v for k, v in vars(theirs).items() if k.endswith("_")})
    assert np.allclose(ours.predict_proba(iris[0]), theirs.predict_proba(iris[0]))
    ours.intercepts_ = [b[np.newaxis] for b in ours.intercepts_]
    ours.classes_ = [0, 1, 2]
    assert (ours.predict(iris[0]) == theirs.predict(iris[0])).all()


@cut_short
def test_multilabel_weights_copied_by_hand(multilabel):
    X, Y = multilabel
    theirs = MLPClassifier(max_iter=5).fit(X, Y)
    ours = BPClassifier(activation="relu", loss="softmax")
    vars(ours).update({k: v for k, v in vars(theirs).items() if k.endswith("_")})
    assert np.allclose(ours.predict_proba(X), theirs.predict_proba(X))


@cut_short
@pytest.mark.parametrize(
    "params",
    [
        {"momentum": True},
        {"random_state": True},
        {"max_iter": np.int8(127), "n_iter_no_change": np.float32("inf")},
        {"batch_size": np.int8(100)},
    ],
)
def test_unusual_types_that_mlp_classifier_accepts(iris, params):
    plain = {name: np.asarray(v + 0).item() for name, v in params.items()}
    first, second = (small(solver="sgd", **{"max_iter": 3, **p}) for p in (params, plain))
    assert first.fit(*iris).loss_curve_ == second.fit(*iris).loss_curve_


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_weights_that_leave_one_class_only_warn(iris, solver, loss):
    X, y = iris
    with pytest.warns(ConvergenceWarning, match="has the same y") as seen:
        model = small(solver=solver, loss=loss).fit(X, y, 0.7 * (y == 1))
    assert len(seen) == 1
    assert (model.predict(X) == 1).all()


def test_bagging_may_miss_a_rare_class(iris):
    bagging = BaggingClassifier(small(alpha=0.01), max_samples=0.2, random_state=0)
    with pytest.warns(ConvergenceWarning, match="has the same y"):
        assert (
            bagging.fit(iris[0][:53], iris[1][:53]).score(iris[0][:50], iris[1][:50]) == 1
        )


@pytest.fixture
def one_thread():
    """MLPClassifier's threads would spend their time waiting for the other tests' cores."""
    with threadpool_limits(1):
        yield


@cut_short
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("solver", SOLVERS)
def test_same_quality_as_mlp_classifier(digits, solver):
    X, X_test, y, y_test = train_test_split(*digits, test_size=0.5, random_state=0)
    theirs = MLPClassifier(solver=solver, random_state=0)
    ours = BPClassifier(loss="softmax", **theirs.get_params())
    assert (
        ours.fit(X, y).score(X_test, y_test)
        > theirs.fit(X, y).score(X_test, y_test) - 0.015
    )


@cut_short
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize(("load", "factor"), [(load_digits, 16), (load_breast_cancer, 1)])
def test_sgd_has_mlp_classifiers_quality_on_large_features(load, factor, activation):
    X, y = load(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X * factor, y, random_state=0)
    theirs = MLPClassifier(activation=activation, solver="sgd", random_state=0)
    ours = BPClassifier(loss="softmax", **theirs.get_params())
    assert (
        ours.fit(X, y).score(X_test, y_test) > theirs.fit(X, y).score(X_test, y_test) - 0.03
    )
