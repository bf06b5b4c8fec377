"""Categories with hundreds of levels, and columns that are mostly one value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_bp import BPEnsembleRegressor
from sklearn_bp._encoder.base import Basis
from sklearn_bp._encoder.knots import Knots
from sklearn_bp._encoder.levels import Levels
from sklearn_bp._encoder.target_means import TargetMeans
from sklearn_bp._table.column import Column


def everything(n_rows):
    return Basis(np.ones(n_rows, bool), n_bins=32, n_levels=400)


@pytest.mark.parametrize(
    ("loss", "n_shops"), [("poisson", 300), ("gamma", 1000), ("squared_error", 300)]
)
def test_small_shops_among_many_keep_their_size(loss, n_shops):
    rng, n_rows = np.random.default_rng(0), 8 * n_shops
    size = rng.lognormal(6, 1.5, n_shops)
    X = pd.DataFrame({"shop": [f"s{i}" for i in range(n_shops)] * 8})
    X["x"] = rng.normal(size=n_rows)
    y = np.tile(size, 8) * np.exp(0.1 * X.x) * rng.normal(1, 0.01, n_rows)
    model = BPEnsembleRegressor(loss=loss, cv=3, random_state=0).fit(X, y)
    errors = abs(model.predict(X[:n_shops].assign(x=0.0)) / size - 1)
    assert np.median(errors[size < np.median(size)]) < 0.1


@pytest.mark.parametrize("noise", [0.1, 1, 4])
def test_a_levels_mean_is_smoothed_by_the_ratio_of_the_variances(noise):
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(2000).repeat(20), [2000] * 2]
    y = rng.normal(size=2001)[codes] + noise * rng.normal(size=len(codes))
    column, ones = Column("numbers", codes.astype(float)), np.ones(len(codes))
    encoding = TargetMeans.learn(0, "levels", column, everything(len(codes)))
    located, parts = encoding.locate(column), np.arange(len(codes)) % 5
    scores = encoding.fit(located, y[np.newaxis], ones, parts)[0].scores(located)[:, 0]
    kept = [
        scores[rows][0] / (y[rows] - y.mean()).mean()
        for rows in (codes == 2000, codes == 0)
    ]
    expected = [n / (n + noise**2) for n in (2, 20)]
    assert_allclose(kept[0] / kept[1], expected[0] / expected[1], rtol=0.1)


@pytest.mark.parametrize(("n_levels", "n_slots"), [(300, 300), (450, 400), (2000, 64)])
def test_levels_get_slots_unless_too_many_rows_would_still_have_none(n_levels, n_slots):
    column = Column("numbers", np.arange(4.0 * n_levels) % n_levels)
    levels = Levels.learn(0, "levels", column, everything(4 * n_levels)).levels
    assert len(levels) == n_slots


def test_a_column_that_is_mostly_zero_spends_its_knots_on_the_other_values():
    values = np.r_[np.zeros(9000), np.arange(1000.0, 2000)]
    knots = Knots.learn(0, "value", Column("numbers", values), everything(10_000)).knots
    assert np.count_nonzero((knots > 1000) & (knots < 2000)) >= 12


@pytest.mark.parametrize("n_small", [60, 80])
def test_a_new_level_counts_as_the_average_beside_one_that_is_most_rows(n_small):
    X = pd.DataFrame({"shop": ["big"] * 600 + [f"s{i}" for i in range(n_small)] * 3})
    y = 10 * (X.shop == "big") - 20 + np.random.default_rng(0).normal(size=len(X))
    model = BPEnsembleRegressor(cv=2, random_state=0).fit(X, y)
    assert model.predict([{"shop": "new"}])[0] == pytest.approx(y.mean(), abs=2.5)


@pytest.mark.parametrize(
    "weights", [np.exp(-3.0 * np.arange(280)), np.r_[1e18, np.ones(279)]]
)
def test_extreme_weights_give_finite_means(weights):
    column = Column("numbers", np.arange(280.0) % 70)
    encoding = TargetMeans.learn(0, "levels", column, everything(280))
    y, parts = np.random.default_rng(0).normal(size=(1, 280)), np.arange(280) // 56
    fitted, scores = encoding.fit(encoding.locate(column), y, weights, parts)
    assert np.isfinite(fitted.target_means).all()
    assert np.isfinite(scores).all()


def test_a_y_that_is_mere_rounding_counts_as_zero_in_the_means():
    X = pd.DataFrame({"shop": [f"s{i}" for i in range(70)] * 4})
    y = np.tile(np.r_[[5e-324] * 3, np.zeros(7), np.arange(60.0)], 4)
    model = BPEnsembleRegressor(loss="poisson", cv=4, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
