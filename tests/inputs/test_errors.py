"""Bad input gets an error that names the cause, and costs no fitted model."""

import datetime
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import METHODS, one_hot, small, state_of
from numpy.testing import assert_equal
from scipy import sparse
from sklearn.datasets import load_iris

from sklearn_bp import (
    BPClassifier,
    BPClassifierCV,
    backward,
    check_gradient,
    cost_and_gradient,
    forward,
)

X, y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(X, columns=list("abcd"))
THETAS = [np.ones((2, 5)), np.ones((3, 3))]
DAY = datetime.date(2020, 1, 1)


@pytest.fixture(params=["plain", "cv"])
def model(request):
    """A fitted model, which must come out of the test as it went in."""
    fitted = small() if request.param == "plain" else BPClassifierCV(3, alphas=[1], cv=2)
    fitted.set_params(random_state=0).fit(X[:, :2], y + 10)
    before = deepcopy(state_of(fitted))
    yield fitted
    fitted.set_params(**{name: before[name] for name in fitted.get_params()})
    assert_equal(state_of(fitted), before)


def spoil(values, value, dtype=None):
    spoilt = np.array(values, dtype)
    spoilt[(7, 2)[: spoilt.ndim]] = value
    return spoilt


def named(values, frame=pd.DataFrame):
    return frame({"a": X[:, 0], "b": X[:, 1], "c": values, "d": X[:, 3]})


BAD_X = {
    "nan": (spoil(X, np.nan), "NaN.*column 2.*SimpleImputer"),
    "infinity": (spoil(X, -np.inf), "infinity in column 2.*SimpleImputer"),
    "none": (spoil(X, None, object).tolist(), "NaN.*column 2"),
    "NA": (spoil(X, pd.NA, object), "NaN.*column 2"),
    "masked": (np.ma.masked_greater(X, 7.5), "NaN.*column 0"),
    "sparse nan": (sparse.csc_array(spoil(X, np.nan)), "NaN.*column 2"),
    "two columns": (FRAME.assign(a=np.nan, d=np.nan), "NaN.*columns 'a', 'd'"),
    "nullable": (named(pd.array([None, *range(149)], "Int64")), "NaN.*column 'c'"),
    "polars null": (named([None, *range(149)], pl.DataFrame), "NaN.*column 'c'"),
    "text": (named(["red"] * 150), "text.*column 'c'.*OneHotEncoder"),
    "category": (named(pd.Categorical(["red"] * 150)), "text.*column 'c'.*OneHotEncoder"),
    "polars text": (named(["red"] * 150, pl.DataFrame), "text.*column 'c'.*OneHotEncoder"),
    "one word": (spoil(X, "n/a", object).tolist(), "text.*column 2"),
    "dates": (named(pd.date_range(DAY, periods=150)), "dates.*column 'c'.*Transformer"),
    "zoned": (named(pd.date_range(DAY, periods=150, tz="UTC")), "dates.*column 'c'"),
    "periods": (named(pd.period_range(DAY, periods=150)), "dates.*column 'c'"),
    "date objects": (named([DAY] * 150), "dates.*column 'c'"),
    "polars dates": (named([DAY] * 150, pl.DataFrame), "dates.*column 'c'"),
    "arrow dates": (named(pd.date_range(DAY, periods=150), pa.table), "dates.*column 'c'"),
    "arrow text": (named(["red"] * 150, pa.table), "text.*column 'c'"),
    "lazy": (pl.from_pandas(FRAME).lazy(), "collect"),
    "all dates": (X.astype(int).astype("datetime64[D]"), "dates"),
    "no rows": (X[:0], "0 sample"),
    "one dimension": (X[:, 0], "Expected 2D array"),
    "complex": (X + 1j, "Complex"),
}


@pytest.mark.parametrize("name", BAD_X)
def test_bad_X_in_fit(model, name):
    with pytest.raises((ValueError, TypeError), match=BAD_X[name][1]):
        model.fit(BAD_X[name][0], y)


@pytest.mark.parametrize("name", BAD_X)
def test_bad_X_everywhere_else(name):
    bad, message = BAD_X[name]
    fitted = BPClassifier.from_thetas(THETAS)
    if name != "lazy" and hasattr(bad, "columns"):
        fitted.feature_names_in_ = np.array(list("abcd"), object)
    for call in [
        *(getattr(fitted, method) for method in METHODS),
        lambda X: small(solver="adam").partial_fit(X, y, classes=[0, 1, 2]),
        lambda X: forward(THETAS, X),
        lambda X: backward(THETAS, X, one_hot(y)),
        lambda X: cost_and_gradient(THETAS, X, one_hot(y)),
        lambda X: check_gradient(THETAS, X, one_hot(y)),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call(bad)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (spoil(y, np.nan, float), "missing labels"),
        (spoil(y, None, object), "missing labels"),
        (spoil(y.astype(str), np.nan, object).tolist(), "missing labels"),
        (pd.array([None, *y[1:]], "Int64"), "missing labels"),
        (pd.array([None, *map(str, y[1:])], "string"), "missing labels"),
        (pd.Categorical(y, [0, 1, 2]).remove_categories(2), "missing labels"),
        (pl.Series([None, *map(str, y[1:])]), "missing labels"),
        (spoil(y, "two", object).tolist(), "mixed types 'int', 'str'"),
        (X[:, 0], "continuous"),
        (y.astype(bytes), "bytes"),
        (np.full(150, "a"), "only one class, 'a'.*ClassifierChain.*multilabel y"),
        (y[:-1], "X has 150 rows and y has 149"),
        (np.c_[y, y], "only 0 and 1"),
        (None, "y is None"),
    ],
)
def test_bad_y(model, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, labels)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (spoil(y, -1), "sample_weight must not be negative"),
        (spoil(y, np.nan, float), "sample_weight.*finite"),
        (spoil(y, np.inf, float), "sample_weight.*finite"),
        (0 * y, "weight zero.*sample_weight"),
        (y[1:], "sample_weight has 149"),
        (X, "sample_weight must be 1-D"),
        (["heavy"] * 150, "sample_weight must hold numbers"),
    ],
)
def test_bad_weights(model, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, weights)
    with pytest.raises(ValueError, match=message):
        cost_and_gradient(THETAS, X, one_hot(y), sample_weight=weights)
    with pytest.raises(ValueError, match=message):
        model.score(X[:, :2], y + 10, weights)


def test_bad_class_weight(model):
    with pytest.raises(ValueError, match="class_weight has keys that are no class: '1'"):
        model.set_params(class_weight={0: 1, "1": 2}).fit(X, y)
    with pytest.raises(ValueError, match="one class with a weight above zero"):
        model.set_params(class_weight={0: 0, 1: 0}).fit(X, y)
    with pytest.raises(ValueError, match="class_weight.*multilabel"):
        model.set_params(class_weight="balanced").fit(X, X > 3)


def test_every_parameter_is_checked_by_name(model):
    for name, valid in model.get_params().items():
        for invalid in ("nonsense", -1.5, np.nan, object()):
            with pytest.raises(ValueError, match=f"The '{name}' parameter must be"):
                model.set_params(**{name: invalid}).fit(X, y)
        model.set_params(**{name: valid})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (5, 0)),
        ("hidden_layer_sizes", [2.5]),
        ("hidden_layer_sizes", True),
        ("alpha", np.inf),
        ("max_iter", 10.0),
        ("momentum", 1.1),
        ("beta_1", 1),
        ("learning_rate_init", 0),
        ("class_weight", {0: -1}),
        ("alphas", []),
        ("alphas", 0.5),
        ("cv", 1),
        ("n_jobs", 0),
    ],
)
def test_values_just_out_of_range(name, value):
    estimator = BPClassifier if name in BPClassifier().get_params() else BPClassifierCV
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        estimator(**{name: value}).fit(X, y)


def test_a_huge_network_is_refused_before_it_is_allocated(model):
    with pytest.raises(ValueError, match="1,000,009,000,003 weights.*50,000,000"):
        model.set_params(hidden_layer_sizes=(10**6, 10**6)).fit(X, y)


def test_a_warning_raised_as_an_error_is_a_failed_fit(model):
    with pytest.raises(UserWarning, match="max_iter=1"):
        model.set_params(max_iter=1).fit(FRAME, y)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(5, 7), (8, 3)], r"thetas\[0\].*transposed: expected \(7, 5\)"),
        ([(7, 5), (8, 3)], r"thetas\[1\].*transposed: expected \(3, 8\)"),
        ([(7, 4), (3, 7)], r"thetas\[1\].*bias column: expected \(3, 8\)"),
        ([(7, 5), (3, 12)], r"thetas\[1\].*does not chain.*expected \(3, 8\)"),
        ([(35,)], r"thetas\[0\] must be a 2-D matrix"),
        ([], "non-empty list"),
    ],
)
def test_bad_thetas(shapes, message):
    thetas = [np.ones(shape) for shape in shapes]
    with pytest.raises(ValueError, match=message):
        BPClassifier.from_thetas(thetas)
    with pytest.raises(ValueError, match=message):
        forward(thetas, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: forward([np.ones((3, 9))], X), r"X's 4 features: expected \(3, 5\)"),
        (lambda: forward([np.full((3, 5), np.nan)], X), r"thetas\[0\] contains NaN"),
        (lambda: forward(THETAS, X, activation="sigmoid"), "'activation'.*'logistic'"),
        (lambda: backward(THETAS, X, y), "one-hot"),
        (lambda: backward(THETAS, X, 2 * one_hot(y)), "one-hot"),
        (lambda: backward(THETAS, X, one_hot(y)[1:]), "Y has 149"),
        (lambda: backward(THETAS, X, np.ones((150, 3)), loss="softmax"), "exactly one 1"),
        (lambda: cost_and_gradient(THETAS, X, one_hot(y), -1), "'alpha'"),
        (lambda: check_gradient(THETAS, X, one_hot(y), step=0), "'step'"),
        (lambda: BPClassifier.from_thetas(THETAS, [1, 2]), "3 different labels"),
        (lambda: BPClassifier.from_thetas(THETAS, [1, 2, 2]), "3 different labels"),
        (lambda: BPClassifier.from_thetas(THETAS, hidden_layer_sizes=9), "contradicts"),
    ],
)
def test_other_arguments_of_the_functions(call, message):
    with pytest.raises(ValueError, match=message):
        call()
