"""Ordinary data gives the same result as clean data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import cut_short, one_hot, peak_bytes, small
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import DataConversionWarning
from threadpoolctl import threadpool_limits

import sklearn_bp
from sklearn_bp import BPClassifierCV, cost_and_gradient

pytestmark = cut_short

X, y = load_iris(return_X_y=True)
X = np.round(10 * X) - 1  # whole numbers, some of them zero
NAMES = list("abcd")
every_model = pytest.mark.parametrize(
    "model",
    [small(max_iter=10), BPClassifierCV(5, alphas=[1], cv=2, max_iter=10, random_state=0)],
    ids=["plain", "cv"],
)


def read_only(X):
    X.flags.writeable = False
    return X


def with_duplicates(X):
    half = sparse.csr_array(X / 2)
    parts = half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr
    return sparse.csr_array(parts, X.shape)


DENSE = {
    "lists": np.ndarray.tolist,
    "integers": lambda X: X.astype(np.uint8),
    "half precision": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(2, axis=1)[::2, ::2],
    "read-only": read_only,
    "unmasked": np.ma.masked_invalid,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "nullable": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": "Int64", "b": "Float64"}
    ),
    "arrow": lambda X: pd.DataFrame(X, columns=NAMES).astype("double[pyarrow]"),
    "polars": lambda X: pl.DataFrame(X, NAMES).cast({"a": pl.Int32}),
}
SPARSE = {
    f"{form}_{kind}": getattr(sparse, f"{form}_{kind}")
    for form in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    for kind in ("array", "matrix")
} | {"duplicates": with_duplicates}


@every_model
@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
@pytest.mark.parametrize("form", [*DENSE, *SPARSE])
def test_forms_of_X(model, form):
    given = (DENSE | SPARSE)[form](X.copy())
    expected = clone(model).fit(X, y).predict_proba(X)
    actual = clone(model).fit(given, y).predict_proba(given)
    assert_allclose(actual, expected, rtol=0, atol=0 if form in DENSE else 1e-9)
    thetas = [np.linspace(-0.1, 0.1, 15).reshape(3, 5)]
    J = cost_and_gradient(thetas, given, one_hot(y))[0]
    assert J == pytest.approx(cost_and_gradient(thetas, X, one_hot(y))[0], rel=1e-12)
    assert_array_equal(given.toarray() if form in SPARSE else np.asarray(given, float), X)


@every_model
def test_boolean_X(model):
    flags = X > X.mean(axis=0)
    expected = clone(model).fit(flags * 1.0, y).predict_proba(flags * 1.0)
    assert_array_equal(clone(model).fit(flags, y).predict_proba(flags), expected)


def test_signed_multilabel_and_a_float32_alpha():
    clean = small(alpha=0.5, max_iter=9).fit(X, X > 30)
    other = small(alpha=np.float32(0.5), max_iter=9).fit(X, np.where(X > 30, 1, -1))
    assert other.loss_curve_ == clean.loss_curve_


def test_a_sparse_matrix_keeps_its_very_arrays():
    given = with_duplicates(X)
    before = [given.data.copy(), given.indices.copy(), given.indptr.copy()]
    small(max_iter=3).fit(given, y).predict(given)
    assert_equal([given.data, given.indices, given.indptr], before)


WORDS = np.array(["ärm", "βήτα", "花"])
LABELS = {
    "strings": (lambda y: WORDS[y], str),
    "list of strings": (lambda y: WORDS[y].tolist(), str),
    "object strings": (lambda y: WORDS[y].astype(object), str),
    "one to K": (lambda y: y + 1, int),
    "object integers": (lambda y: (y - 1).astype(object), int),
    "whole floats": (lambda y: y * 2.0, float),
    "categorical": (
        lambda y: pd.Categorical(WORDS[y], [*WORDS[::-1].tolist(), "unused"]),
        str,
    ),
    "categorical integers": (lambda y: pd.Series(y, dtype="category"), int),
    "nullable": (lambda y: pd.Series(y, dtype="Int64"), int),
    "arrow strings": (lambda y: pd.Series(WORDS[y], dtype="string[pyarrow]"), str),
    "shuffled index": (
        lambda y: pd.Series(y, np.random.default_rng(0).permutation(150)),
        int,
    ),
    "polars": (lambda y: pl.Series(WORDS[y].tolist()), str),
    "polars categorical": (
        lambda y: pl.Series(WORDS[y].tolist(), dtype=pl.Categorical),
        str,
    ),
}


@every_model
@pytest.mark.parametrize("form", LABELS)
def test_forms_of_y(model, form):
    make, kind = LABELS[form]
    frame = pd.DataFrame(X, columns=NAMES)
    clean, fitted = clone(model).fit(frame, y), clone(model).fit(frame, make(y))
    assert_array_equal(fitted.predict_proba(frame), clean.predict_proba(frame))
    predicted = fitted.predict(frame).tolist()
    assert predicted == list(make(clean.predict(frame)))
    assert set(map(type, predicted)) == {kind}
    assert fitted.score(frame, make(y)) == clean.score(frame, y)


@every_model
@pytest.mark.parametrize(
    "make", [np.asarray, list, lambda y: pd.Series(y, dtype="boolean")]
)
def test_boolean_y(model, make):
    predicted = clone(model).fit(X, make(y == 0)).predict(X)
    assert predicted.dtype == bool
    assert_array_equal(predicted, y == 0)


@every_model
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_one_column_frame_as_y(model, frame):
    with pytest.warns(DataConversionWarning):
        fitted = clone(model).fit(X, frame({"label": WORDS[y]}))
    assert_array_equal(fitted.predict(X), WORDS[clone(model).fit(X, y).predict(X)])


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="it is new in numpy 2")
def test_long_labels_in_numpy_strings(iris):
    names = np.array([f"the {n} of three kinds" for n in ("first", "second", "third")], "T")
    predicted = small().fit(iris[0], names[iris[1]]).predict(iris[0])
    assert predicted.tolist() == names[small().fit(*iris).predict(iris[0])].tolist()


@cut_short
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32, bool])
def test_narrow_numbers_are_not_copied_whole(dtype):
    X = np.random.default_rng(0).integers(200, size=(100_000, 200), dtype=np.uint8)
    X = (X > 99) if dtype is bool else X.astype(dtype)
    y, model = X[:, 0] > X[:, 1], small(max_iter=2)
    with threadpool_limits(2):
        assert peak_bytes(model.fit, X, y) < X.size * 8 / 1.5
        assert peak_bytes(model.predict, X) < X.size * 8 / 4
    wide = small(max_iter=2).fit(X.astype(float), y)
    assert_array_equal(
        model.predict_proba(X[:9]), wide.predict_proba(X[:9] * 1.0), strict=True
    )


@cut_short
def test_sparse_labels_are_not_copied_whole_to_float64():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    Y = sparse.csr_array(
        (np.ones(40_000), (np.arange(40_000) // 2, np.arange(40_000) % 400)), (40_000, 400)
    )
    with threadpool_limits(2):
        assert peak_bytes(small(2, max_iter=1).fit, X, Y) < 40_000 * 400 * 8 / 2


def test_sparse_predictions_follow_the_configured_interface(multilabel):
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has no such setting")
    model = small().fit(multilabel[0], sparse.csr_array(multilabel[1]))
    for name, kind in [("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix)]:
        with sklearn.config_context(sparse_interface=name):
            assert type(model.predict(multilabel[0])) is kind


def test_a_text_column_is_refused_before_anything_is_copied():
    frame = pd.DataFrame(np.zeros((50_000, 20))).add_prefix("x").assign(town="Oslo")

    def fit():
        with pytest.raises(ValueError, match="text.*'town'"):
            small().fit(frame, np.arange(50_000) % 2)

    assert peak_bytes(fit) < 4e6


@cut_short
def test_ids_as_y_are_named():
    with pytest.warns(UserWarning, match="150 different values in 150 rows"):
        small(max_iter=1).fit(np.eye(150, 3), np.arange(150))
    for model in (small(), sklearn_bp.BPClassifierCV(), sklearn_bp.BPEnsembleClassifier()):
        with pytest.raises(ValueError, match="5,000 different values.*IDs"):
            model.fit(np.eye(5000, 3), np.arange(5000).astype(str))


def test_dates_as_labels(iris):
    days = iris[1].astype("datetime64[D]")
    assert small().fit(iris[0], days).score(iris[0], days) > 0.9
