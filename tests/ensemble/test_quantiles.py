"""The losses for counts and amounts, and quantiles."""

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance
from tables import regressor

from sklearn_bp import load_model, save_model

LEVELS = [0.05, 0.5, 0.95]
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (4000, 2))
AMOUNTS = RNG.gamma(3, np.exp(2 * X[:, 0]))


def inside(quantiles, y):
    return (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])


@pytest.mark.parametrize(
    ("loss", "metric"), [("poisson", mean_poisson_deviance), ("gamma", mean_gamma_deviance)]
)
def test_totals_deviances_and_units(loss, metric):
    rows, y = X[:500], AMOUNTS[:500]
    model = regressor(loss=loss, store_cv_predictions=True).fit(rows, y)
    assert model.predict(rows).sum() == pytest.approx(y.sum(), rel=1e-3)
    assert model.predict(100 * rows).min() > 0
    assert model.cv_loss_ == pytest.approx(metric(y, model.cv_predictions_))
    assert model.baseline_loss_ == pytest.approx(metric(y, 0 * y + y.mean()), rel=0.01)
    other = regressor(loss=loss).fit(rows, 1e-9 * y)
    assert_allclose(1e9 * other.predict(rows), model.predict(rows), rtol=1e-4)


def test_rare_claims_with_exposure():
    rng = np.random.default_rng(0)
    risky, exposure = np.arange(6000)[:, None] % 2, rng.uniform(0.1, 1, 6000)
    claims = rng.poisson(exposure * (0.004 + 0.03 * risky[:, 0]))
    model = regressor(loss="poisson").fit(risky, claims / exposure, exposure)
    rates = [claims[k::2].sum() / exposure[k::2].sum() for k in (0, 1)]
    assert_allclose(model.predict([[0], [1]]), rates, atol=0.003)
    assert model.predict(risky) @ exposure == pytest.approx(claims.sum())


@pytest.mark.parametrize(
    ("loss", "bad", "other"), [("gamma", 0, "tweedie"), ("poisson", -1, "squared_error")]
)
def test_a_y_outside_the_domain(loss, bad, other):
    with pytest.raises(ValueError, match=f"'{loss}'.* 2 row.*'{other}'"):
        regressor(loss=loss).fit(X[:50], np.r_[bad, bad, AMOUNTS[:48]])


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_the_width_follows_the_row(loss, tmp_path):
    rows, y = X[:1500], AMOUNTS[:1500]
    model = regressor(loss=loss, quantiles=LEVELS).fit(rows, y)
    found = model.predict_quantiles(X[1500:])
    hits = inside(found, AMOUNTS[1500:])[np.argsort(X[1500:, 0])]
    assert_allclose([third.mean() for third in np.array_split(hits, 3)], 0.9, atol=0.05)
    far = model.predict_quantiles(np.r_[X, 1e6 * X])
    assert far.min() >= 0
    assert np.diff(far).min() >= 0
    assert_array_equal(model.predict(X), regressor(loss=loss).fit(rows, y).predict(X))
    save_model(model, tmp_path / "model.npz")
    assert_array_equal(
        load_model(tmp_path / "model.npz").predict_quantiles(X[1500:]), found
    )


def test_the_skew_follows_the_row_and_the_levels_keep_their_order():
    y = 5 * X[:, 1] + np.sign(X[:, 0]) * (
        np.random.default_rng(1).exponential(size=4000) - 1
    )
    model = regressor(quantiles=[0.95, 0.05, 0.5]).fit(X, y)
    high, low, median = model.predict_quantiles([[-0.5, 0], [0.5, 0]]).T
    left, right = (high - median) / (median - low)
    assert left < 0.6
    assert right > 1.7


def test_quantiles_respect_the_weights():
    heavy = np.arange(2000) % 2
    y = 9 * X[:2000, 0] + np.random.default_rng(1).normal(size=2000) * (0.1 + heavy)
    model = regressor(quantiles=LEVELS).fit(X[:2000], y, 1 + 99 * heavy)
    assert inside(model.predict_quantiles(X[:2000]), y)[1::2].mean() > 0.87


@cut_short
def test_the_range_widens_into_the_future():
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(size=(100, 20)).cumsum(axis=0)
    rows = pd.DataFrame({"week": np.arange(2000) // 20, "store": np.arange(2000) % 20})
    model = regressor(cv=5, quantiles=LEVELS, time_feature="week", categorical_features=[1])
    model.fit(rows[:1600], y.ravel()[:1600])
    found = model.predict_quantiles(rows[1600:])
    assert inside(found, y.ravel()[1600:]).mean() > 0.8
    assert np.ptp(found[-20:], axis=1).mean() > 1.5 * np.ptp(found[:20], axis=1).mean()


def test_a_constant_y_has_no_range():
    model = regressor(quantiles=LEVELS).fit(X[:50], np.full(50, 7.0))
    assert_array_equal(model.predict_quantiles(X[:5]), 7)


@pytest.mark.parametrize(
    "levels", [[0, 0.5], [0.5, 1], [0.5, 0.5], [], 0.5, [5, 95], ["a"]]
)
def test_bad_levels(levels):
    with pytest.raises(ValueError, match="'quantiles'.*different numbers between 0 and 1"):
        regressor(quantiles=levels).fit(X[:50], AMOUNTS[:50])


def test_several_outputs_too_few_rows_and_no_levels():
    with pytest.raises(ValueError, match="quantiles need a y of one column"):
        regressor(quantiles=LEVELS).fit(X[:50], X[:50])
    with pytest.warns(UserWarning, match="100 held-out rows are too few.* 0.999:"):
        regressor(quantiles=[0.5, 0.999]).fit(X[:100], AMOUNTS[:100])
    with pytest.raises(ValueError, match="fitted without quantiles"):
        regressor().fit(X[:100], AMOUNTS[:100]).predict_quantiles(X)
