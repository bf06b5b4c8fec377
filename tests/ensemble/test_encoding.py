"""The slots, the features made of them, and the target means."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_bp._encoder.aspects import ASPECTS
from sklearn_bp._encoder.base import Basis
from sklearn_bp._encoder.encoder import Encoder
from sklearn_bp._encoder.knots import Knots
from sklearn_bp._encoder.levels import Levels
from sklearn_bp._encoder.target_means import TargetMeans
from sklearn_bp._encoder.words import Words, count_words
from sklearn_bp._ensemble.features import FeatureSet
from sklearn_bp._network.arrays import Product
from sklearn_bp._table.column import Column
from sklearn_bp._table.frame import Frame
from sklearn_bp._table.table import ColumnOptions, read_table

numbers = st.lists(st.floats() | st.integers(0, 3).map(float), min_size=2, max_size=80)


def encode(values, ramps):
    table = read_table(
        Frame(np.c_[values, values]), ColumnOptions(categorical_features=[1])
    )
    encoder, positions, _ = Encoder.learn(table, np.ones(len(values), bool))
    pairs = zip(encoder.unsupervised, positions.T, strict=True)
    features = [next(encoding.features(column, [ramps])) for encoding, column in pairs]
    return encoder.slots(encoder.scored(positions, [])), features


@given(numbers, st.booleans())
def test_any_numbers_give_centred_features_of_the_stated_covariance(values, ramps):
    slots, features = encode(values, ramps)
    borders = np.cumsum([len(f.of_slots) for f in features])[:-1]
    parts = np.split(slots.toarray(), borders, axis=1)
    for part, (of_slots, covariance) in zip(parts, features, strict=True):
        assert_allclose(part.sum(axis=1), 1, atol=1e-6)
        x = part @ of_slots
        assert_allclose(x.mean(axis=0), 0, atol=1e-4)
        assert_allclose(x.T @ x / len(x), covariance, atol=1e-4)


def test_components_keep_lengths_and_multiply_like_a_matrix():
    rng = np.random.default_rng(0)
    slots, features = encode(rng.poisson(8, 200).astype(float), True)
    scale = rng.uniform(0.5, 2, sum(len(f.covariance) for f in features))
    of_slots, of_features, variances = FeatureSet(features).components(scale, 1e-6)
    turn = of_features.toarray() / scale[:, np.newaxis]
    assert_allclose(turn.T @ turn, np.eye(len(variances)), atol=1e-9)
    dense = (slots @ of_slots).toarray()
    assert_allclose(dense.var(axis=0), variances, rtol=1e-3)
    assert (np.diff(variances) <= 0).all()
    lazy = Product(slots, of_slots)
    W, delta = rng.normal(size=(3, dense.shape[1])), rng.normal(size=(3, 200))
    assert_allclose(W @ lazy.T, W @ dense.T, atol=1e-5)
    assert_allclose(delta @ lazy, delta @ dense, atol=1e-4)


def test_a_texts_score_holds_nothing_of_its_own_target():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{k}" for k in rng.integers(400, size=8)) for _ in range(300)]
    words = count_words(Frame(np.array(texts, object)[:, np.newaxis])[0], r"\w+")
    unfitted = Words.learn(0, "words", words, Basis(np.ones(300, bool), 0))
    y, located = rng.normal(size=(1, 300)), unfitted.locate(words)
    fitted, cross_fitted = unfitted.fit(located, y, np.ones(300), np.arange(300) % 5)
    assert abs(np.corrcoef(cross_fitted[:, 0], y[0])[0, 1]) < 0.15
    assert np.corrcoef(fitted.scores(located)[:, 0], y[0])[0, 1] > 0.5


def knots_of(values, n_bins=8):
    counted = np.ones(len(values), bool)
    return Knots.learn(0, "value", Column("numbers", values), Basis(counted, n_bins))


def test_a_frequent_value_has_knots_on_either_side():
    values = np.r_[np.arange(1000.0).repeat(2), np.full(800, 500)]
    assert {499, 500, 501} <= set(knots_of(values).knots)


def test_one_odd_row_sets_no_knot():
    assert knots_of(np.r_[np.arange(1000.0), 1e6]).knots.max() < 1000


def test_a_missing_value_and_a_sentinel_each_get_a_feature():
    amounts = np.arange(200.0)
    widths = []
    for odd in ([], [np.nan] * 20, [-9999] * 20):
        knots = knots_of(values := np.r_[amounts, odd])
        (features,) = knots.features(knots.locate(Column("numbers", values)), [False])
        widths.append(len(features.covariance))
    assert widths == [1, 2, 2]


def test_a_row_cannot_see_its_own_target():
    codes, parts = np.arange(100) // 10, np.arange(100) % 5
    y = np.random.default_rng(0).normal(size=(1, 100))
    swapped = y.copy()
    swapped[0, [0, 50]] = y[0, [50, 0]]  # in one part, and the mean stays
    unfitted = TargetMeans(0, "levels", list(range(10)), 0.0, np.empty((11, 0)))
    (fitted, first), (_, second) = (
        unfitted.fit(codes, t, np.ones(100), parts) for t in (y, swapped)
    )
    ratios = first / second
    assert_allclose(ratios[parts == 0], ratios[0, 0])
    assert not np.isclose(ratios[1], ratios[0])
    assert_array_equal(
        np.argsort(fitted.target_means[:-1, 0]), np.argsort(y.reshape(10, 10).sum(1))
    )


def test_what_training_never_saw_counts_as_the_average():
    levels = Levels(0, "levels", ["a", "b"], 0.0)
    (features,) = levels.features(np.array([0.0, 0, 0, 1]), [False])
    assert features.of_slots[:2].all()
    assert not features.of_slots[2].any()


@pytest.mark.parametrize(
    ("aspect", "freq", "is_special"),
    [
        ("hour", "h", lambda t: t.hour == 9),
        ("day", "D", lambda t: t.day == 15),
        (
            "nth weekday",
            "D",
            lambda t: (t.month == 11) & (t.day_of_week == 3) & (t.day <= 7),
        ),
    ],
)
def test_a_calendar_part_sets_its_special_times_apart(aspect, freq, is_special):
    times = pd.date_range("2020", periods=1500, freq=freq)
    table = read_table(Frame(pd.DataFrame({"at": times})), ColumnOptions())
    encoder, *_ = Encoder.learn(table, np.ones(1500, bool))
    (encoding,) = [e for e in encoder if e.aspect == aspect]
    located = encoding.locate(ASPECTS[aspect](table.columns[0]))
    (special,) = set(located[is_special(times)])
    assert special not in located[~is_special(times)]


def test_a_text_that_recurs_is_a_level_too():
    X = pd.DataFrame({"text": [f"the same words {k % 70}" for k in range(350)]})
    table = read_table(Frame(X), ColumnOptions(text_features=["text"]))
    encoder, *_ = Encoder.learn(table, np.ones(350, bool))
    assert {e.name: len(e.levels) for e in encoder if e.aspect == "digest"} == {
        "levels": 70,
        "means": 70,
    }
