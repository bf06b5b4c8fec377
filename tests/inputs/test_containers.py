"""Ordinary data gives the same result as clean data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cut_short, one_hot, small
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import DataConversionWarning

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
