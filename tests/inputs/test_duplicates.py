"""Duplicates of a row share a fold, and rows that are equal by chance do not."""

from itertools import product

import numpy as np
import pytest
from helpers import any_alpha, cut_short
from scipy import sparse
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import OneHotEncoder, scale

from sklearn_bp import BPClassifierCV, BPRegressorCV
from sklearn_bp._inputs.duplicates import find_duplicates, row_keys
from sklearn_bp._inputs.splits import shuffled_splits


def one_hot(X):
    return scale(OneHotEncoder(sparse_output=False).fit_transform(X))


ORIGINALS = {
    "measurements": lambda rng: rng.normal(size=(300, 6)),
    "two measurements": lambda rng: rng.normal(size=(300, 2)),
    "with gaps": lambda rng: np.where(
        rng.random((300, 9)) < 0.2, np.nan, rng.random((300, 9))
    ),
    "with an id": lambda rng: np.c_[np.arange(300), rng.normal(size=(300, 5))],
    "small integers": lambda rng: rng.integers(5, size=(300, 8)),
    "flags": lambda rng: rng.random((300, 30)) < 0.3,
    "one-hot": lambda rng: one_hot(rng.integers(30, size=(300, 3))),
    "words": lambda rng: sparse.random(300, 5000, 0.003, "csr", random_state=0),
}
COPYING = {
    "twice": lambda rng, y: np.tile(np.arange(300), 2),
    "joined": lambda rng, y: np.repeat(np.arange(300), rng.integers(1, 30, 300)),
    "bootstrap": lambda rng, y: rng.integers(300, size=300),
    "oversampled": lambda rng, y: np.r_[:300, rng.choice(np.flatnonzero(y), 200)],
}


@pytest.mark.parametrize("copying", COPYING)
@pytest.mark.parametrize("originals", ORIGINALS)
def test_duplicates_are_found_though_a_few_differ_in_y(originals, copying):
    rng = np.random.default_rng(0)
    X, y = ORIGINALS[originals](rng), rng.random(300) < 0.2
    rows = COPYING[copying](rng, y)
    duplicates = find_duplicates(X[rows], y[rows] ^ (rng.random(len(rows)) < 0.02))
    assert len(set(zip(rows, duplicates, strict=True))) == len(set(rows))
    assert duplicates.max() + 1 == len(set(duplicates)) > 0.97 * len(set(rows))
    assert find_duplicates(X, y) is None


def places(rng, n_places, n_rows, n_facts):
    return np.c_[:n_places, rng.normal(size=(n_places, n_facts))][
        rng.integers(n_places, size=n_rows)
    ]


HONEST = {
    "two levels": lambda rng: np.array([[0], [1]] * 20),
    "constant": lambda rng: np.ones((50, 2)),
    "towns": lambda rng: np.repeat(np.arange(300), 13)[:, None],
    "one-hot towns": lambda rng: sparse.csr_matrix(
        np.eye(300)[rng.integers(300, size=900)]
    ),
    "towns on a map": lambda rng: places(rng, 300, 3900, 2),
    "cities and goods": lambda rng: np.c_[places(rng, 40, 900, 3), places(rng, 30, 900, 2)],
    "truth table": lambda rng: np.array(list(product([0, 1], repeat=8)) * 3),
    "small integers": lambda rng: rng.integers(6, size=(2000, 5)),
    "counts": lambda rng: rng.poisson(1, (2000, 6)),
    "one-hot": lambda rng: one_hot(rng.integers(10, size=(1000, 3))),
    "ratings": lambda rng: (
        (rng.normal(size=(900, 1)) + rng.normal(0, 0.6, (900, 3))).round().clip(-2, 2)
    ),
}


@pytest.mark.parametrize("noise", [0, 0.3, 3])
@pytest.mark.parametrize("table", HONEST)
def test_honest_repeats_are_left_alone(table, noise):
    rng = np.random.default_rng(0)
    X = HONEST[table](rng)
    y = np.sin(row_keys(X) % 1000) + noise * rng.normal(size=X.shape[0])
    assert find_duplicates(X, y) is None
    assert find_duplicates(X, y > 0) is None


def test_y_tells_whether_equal_rows_are_duplicates():
    rng = np.random.default_rng(0)
    X = places(rng, 100, 1000, 8)
    y = X[:, 1] + rng.normal(size=1000)
    assert find_duplicates(X, y > 0) is None
    duplicates = find_duplicates(np.r_[X, X], np.r_[y, y])
    assert (duplicates[:1000] == duplicates[1000:]).all()
    assert len(set(duplicates)) == 1000


def test_rows_without_weight_have_no_say():
    X = np.tile(np.random.default_rng(0).normal(size=(50, 3)), (3, 1))
    assert find_duplicates(X, X[:, 0], np.arange(150) < 50) is None
    assert len(set(find_duplicates(X, X[:, 0], np.arange(150) < 100))) == 100


def test_keys_follow_the_values_alone():
    X = np.array([[0, np.nan], [-0.0, -np.nan], [np.nan, 0], [1, 2], [2, 1], [0, 0]])
    keys = row_keys(X)
    assert keys[0] == keys[1]
    assert len(set(keys)) == 5
    for form in (np.float32, np.asfortranarray, sparse.csr_matrix, sparse.csc_array):
        assert (row_keys(form(X)) == keys).all()


@pytest.mark.parametrize("groups", [None, np.arange(300) // 2])
def test_random_folds_keep_duplicates_and_groups_together(groups):
    duplicates, rng = np.tile(np.arange(100), 3), np.random.default_rng(0)
    y = duplicates < 10
    for train, test in shuffled_splits(5, None, y, groups, y, rng, duplicates):
        assert not set(duplicates[train]) & set(duplicates[test])
        if groups is None:
            assert y[test].sum() == 6
        else:
            assert not set(groups[train]) & set(groups[test])


def test_duplicates_that_link_all_the_groups_give_way():
    duplicates, groups = np.tile(np.arange(100), 3), np.arange(300) // 100
    splits = shuffled_splits(
        3, None, duplicates, groups, duplicates, np.random.default_rng(), duplicates
    )
    assert [len(set(groups[test])) for _, test in splits] == [1, 1, 1]


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 5))
    return X, X[:, 0] + 2 * rng.normal(size=1100), np.tile(np.arange(100), 4)


@cut_short
@any_alpha
def test_searches_estimate_the_loss_on_new_rows(noisy):
    X, y, rows = noisy
    given = {"alphas": [0.01, 10], "max_iter": 100, "random_state": 0}
    model = BPClassifierCV(10, **given).fit(X[rows], y[rows] > 0)
    loss = log_loss(y[100:] > 0, model.predict_proba(X[100:]))
    assert model.alpha_ == 10
    assert -model.best_score_ == pytest.approx(loss, rel=0.2)
    model = BPRegressorCV(10, **given).fit(X[rows], y[rows])
    loss = mean_squared_error(y[100:], model.predict(X[100:]))
    assert model.alpha_ == 10
    assert -model.best_score_ == pytest.approx(loss, rel=0.3)


def test_a_splitter_that_separates_duplicates_is_named(noisy):
    X, y, rows = noisy
    with pytest.warns(UserWarning, match="cv separates duplicates of a row: 100%"):
        BPRegressorCV(2, alphas=[10], cv=KFold(2)).fit(X[rows], y[rows])
    BPRegressorCV(2, alphas=[10], cv=GroupKFold(2)).fit(X[rows], y[rows], groups=rows)
