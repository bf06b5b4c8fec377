"""A stored model holds nothing of one person."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tables import regressor

from sklearn_bp._encoder.aspects import ASPECTS
from sklearn_bp._encoder.rounding import rounded
from sklearn_bp._encoder.words import digests
from sklearn_bp._table.frame import Frame

RNG, N = np.random.default_rng(0), 400
WORDS = ["tea", "bread", "soup", "cake", "today", "really", "quite", "shop", "staff"]
NOTES = [" ".join(RNG.choice(WORDS, 8)) for _ in range(N)]
X = pd.DataFrame(
    {
        "phone": [f"555-{k:04d}" for k in RNG.choice(10_000, N, replace=False)],
        "email": ["desk@example.com"] * 40 + [f"u{k // 4}@example.com" for k in range(360)],
        "note": ["the wombat bit my hand today"] * 4 + NOTES[4:],
        "town": ["lonetown", "twotown", "twotown"] + ["bigtown"] * (N - 3),
        "salary": RNG.lognormal(10, 1, N),
        "born": pd.to_datetime(RNG.integers(0, 10**9, N), unit="s"),
    }
)
Y = np.log(X.salary) + X.note.str.count("tea") + RNG.normal(size=N)


@pytest.fixture(scope="module")
def model():
    with pytest.warns(UserWarning, match="'phone' differs in every row"):
        return regressor(quantiles=[0.1, 0.9]).fit(X, Y)


def hashes(texts):
    return digests(Frame([[text] for text in texts])[0]).numbers()


def is_stored(number, stored):
    forms = np.float64(number).tobytes(), np.array(number, ">f8").tobytes()
    return any(form in stored for form in forms)


def test_no_value_or_hash_of_a_few_rows(model):
    stored = pickle.dumps(model)
    private = [*X.phone, *X.email[40:], *X.note, "lonetown"]
    assert not any(text.encode() in stored for text in private)
    assert not any(is_stored(number, stored) for number in hashes(private))
    for shared in ("desk@example.com", "twotown"):
        assert shared.encode() in stored
        assert is_stored(hashes([shared])[0], stored)


def test_no_word_of_a_few_rows(model):
    (words,) = [e for e in model._ensemble.encoder if e.name == "words"]
    for word, is_kept in [("wombat", False), ("bread", True)]:
        terms = ASPECTS[words.aspect](Frame([[word]])[0])[1]
        assert np.isin(terms, words.terms).any() == is_kept
        assert is_stored(hashes([word])[0], pickle.dumps(model)) == is_kept


def test_no_number_of_one_row(model):
    stored = pickle.dumps(model)
    numbers = [*X.salary, *Frame(X)[5].numbers(), *Y]
    assert not any(is_stored(number, stored) for number in numbers)


def test_drift_does_not_tell_who_was_there(model):
    stranger = X[50:51].assign(phone="555-x", email="new@example.com")
    assert_allclose(model.drift(X[50:51])["new"], model.drift(stranger)["new"])
    report = model.drift(X)
    assert report["psi"].max() < 0.1
    assert not report["outside"].any()


def test_drift_sees_new_words(model):
    fresh = [" ".join(RNG.choice(WORDS, 8)) for _ in range(N)]
    assert model.drift(X.assign(note=fresh))["psi"][2] < 0.1
    broken = model.drift(X.assign(note=[f"Seite {k} nicht gefunden" for k in range(N)]))
    assert broken["psi"][2] > 1
    assert broken["new"][2] == 1


@given(st.sets(st.integers(-(10**6), 10**6), min_size=2), st.booleans())
def test_rounding_keeps_the_order_and_follows_the_unit(values, outward):
    values = np.array(sorted(values), float)
    result = rounded(values, values, outward=outward)
    assert (np.diff(result) > 0.9 * np.diff(values)).all()
    assert (result[0] < values[0]) == (result[-1] > values[-1]) == outward
    scaled = rounded(2.54 * values, 2.54 * values, outward=outward)
    assert_allclose(scaled / 2.54, result, atol=np.ptp(values) / 30)
    assert (rounded(values, values.repeat(2)) == values).all()
