"""Columns of free text."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import cut_short
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from tables import ensemble, regressor

from sklearn_bp import load_model, save_model

LATIN, CHINESE = list("abcdefghijklmnop"), list("山水火木金土日月天地人口")


def babble(n, seed=0, letters=LATIN, space=" "):
    rng = np.random.default_rng(seed)
    words = ["".join(w) for w in np.random.default_rng(0).choice(letters, (200, 4))]
    return [space.join(row) for row in rng.choice(words, (n, 6))]


def reviews(n, seed=0, verdicts=("awful", "superb"), **script):
    y = np.random.default_rng(seed + 9).integers(2, size=n)
    texts = [
        f"{t}{script.get('space', ' ')}{verdicts[k]}"
        for t, k in zip(babble(n, seed, **script), y, strict=True)
    ]
    return pd.DataFrame({"review": texts, "x": np.arange(n) % 7}), y


@pytest.fixture(scope="module")
def model():
    return ensemble(text_features=["review"]).fit(*reviews(300))


def test_words_count_and_the_column_has_one_importance(model):
    assert model.score(*reviews(300, 1)) > 0.98
    assert model.is_text_.tolist() == [True, False]
    assert model.feature_importances_[0] > 0.95


def test_parts_of_words_count(model):
    assert model.score(*reviews(300, 1, ("awfull", "supperb"))) > 0.9


@pytest.mark.parametrize("verdicts", [("很差", "很好"), ("😡", "😍")])
def test_scripts_without_spaces(verdicts):
    old, new = (reviews(300, s, verdicts, letters=CHINESE, space="") for s in (0, 1))
    assert ensemble(text_features="auto").fit(*old).score(*new) > 0.9


def test_auto_leaves_categories_numbers_and_dates():
    X, y = reviews(100)
    X = X.assign(size=["S", "L"] * 50, day=pd.date_range("2020", periods=100).astype(str))
    fitted = regressor(text_features="auto").fit(X, y)
    assert fitted.is_text_.tolist() == [True, False, False, False]
    assert fitted.is_categorical_.tolist() == [False, False, True, False]


@cut_short
def test_prose_is_read_unless_that_is_turned_off():
    X, y = reviews(100)
    assert ensemble().fit(X, y).is_text_.tolist() == [name == "review" for name in X]
    assert not ensemble(text_features=None).fit(X, y).is_text_.any()


@cut_short
@pytest.mark.parametrize("repeats", [1, 4])
def test_noise_does_no_harm_and_the_loss_does_not_flatter(repeats):
    rng, rows = np.random.default_rng(0), np.tile(np.arange(200), repeats)
    X = pd.DataFrame({"note": np.array(babble(200))[rows], "x": rng.random(len(rows))})
    fitted = ensemble(cv=3, text_features=[0]).fit(X, rng.integers(2, size=200)[rows])
    new = pd.DataFrame({"note": babble(1000, 1), "x": rng.random(1000)})
    assert log_loss(np.arange(1000) % 2, fitted.predict_proba(new)) < 0.72
    assert fitted.cv_loss_ > 0.66


def test_odd_texts_and_a_row_alone(model):
    texts = [None, "", " ", "😍", "\ud83d superb", "superb " * 150_000, "x" * 100_000]
    rows = pd.DataFrame({"review": pd.Series(texts, dtype=object), "x": 0})
    together = model.predict_proba(rows)
    assert_allclose(
        together[:5], [model.predict_proba(rows[i : i + 1])[0] for i in range(5)], atol=1e-6
    )
    assert together[5, 1] > 0.9


@cut_short
@pytest.mark.parametrize("texts", [[None] * 40, [""] * 40, ["same"] * 40])
def test_a_column_with_nothing_to_read(texts):
    X = pd.DataFrame({"note": texts, "x": np.arange(40)})
    assert ensemble(text_features=["note"]).fit(X, X.x > 19).score(X, X.x > 19) > 0.9


def test_the_file_keeps_the_model_but_no_words(tmp_path):
    X, y = reviews(100)
    X.loc[:9, "review"] = "a private remark"
    fitted = ensemble(text_features=[True, False]).fit(X, y)
    save_model(fitted, path := tmp_path / "model.npz")
    assert_array_equal(
        load_model(path).predict_proba(pl.from_pandas(X)), fitted.predict_proba(X)
    )
    for word in (b"private", b"superb"):
        assert word not in path.read_bytes() + pickle.dumps(fitted)


def test_numbers_are_no_text():
    with pytest.raises(ValueError, match="text_features names 'x', which holds numbers"):
        ensemble(text_features=["x"]).fit(*reviews(40))
