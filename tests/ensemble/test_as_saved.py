"""Whole models on tables as they were saved, and on rows as they come back."""

import io
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import ensemble, regressor

from sklearn_bp import load_model, save_model
from sklearn_bp._ensemble.wild_targets import wild_rows

RNG, N = np.random.default_rng(0), 200
CLEAN = pd.DataFrame(
    {
        "price": RNG.uniform(100, 9000, N).round(2),
        "at": pd.date_range("2024-03-01", periods=N, freq="7h", tz="Europe/Rome"),
        "wait": pd.to_timedelta(RNG.integers(1, 9999, N), unit="s"),
        "zip": RNG.choice(["10001", "SW1A", "NA"], N),
        "flag": pd.Series([True, False, None, True] * 50, dtype=object),
    }
)
Y = (
    CLEAN.price / 2000
    + (CLEAN["at"].dt.hour > 12)
    + CLEAN.wait.dt.seconds / 5000
    + 2 * (CLEAN.zip == "10001")
    - 2 * (CLEAN.zip == "NA")
    + CLEAN.flag.isna()
).to_numpy()


def through_csv(X, **options):
    return pd.read_csv(io.StringIO(X.to_csv(**{"index": False, **options})))


@pytest.fixture(scope="module")
def model():
    return regressor().fit(CLEAN, Y)


def test_a_table_as_it_was_saved_gives_the_clean_tables_model(model, tmp_path):
    saved = CLEAN.assign(
        price=CLEAN.price.map("${:,.2f}".format),
        at=CLEAN["at"].dt.strftime("%d/%m/%Y %H:%M"),
        zip=CLEAN.zip.where(CLEAN.index % 2 == 0, CLEAN.zip.str.lower() + " "),
    )
    saved = pd.read_csv(io.StringIO(saved.to_csv(index=False)), keep_default_na=False)
    save_model(regressor().fit(saved, Y), tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert_allclose(loaded.predict(saved), model.predict(CLEAN), atol=1e-6)
    assert_allclose(loaded.predict(saved[:1]), model.predict(CLEAN[:1]), atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X[X.columns[::-1]].assign(extra=7),
        lambda X: pa.RecordBatch.from_pandas(X[X.columns[::-1]]),
        lambda X: X.to_dict("records"),
        lambda X: X.to_dict("list"),
        lambda X: X.to_dict(),
        lambda X: json.loads(X.to_json(orient="records", date_format="iso")),
        lambda X: X.astype(str),
        through_csv,
    ],
)
@pytest.mark.parametrize("n_rows", [1, 30])
def test_rows_that_come_back_in_another_form(model, change, n_rows):
    rows = CLEAN[:n_rows]
    assert_allclose(model.predict(change(rows)), model.predict(rows), atol=1e-5)


def test_one_row_as_a_dict_and_many_on_dask(model):
    expected = model.predict(CLEAN)
    assert model.predict(CLEAN.iloc[0].to_dict()) == pytest.approx(expected[:1], abs=1e-5)
    lazy = dd.from_pandas(CLEAN[CLEAN.columns[::-1]].assign(extra=7), npartitions=2)
    assert_allclose(model.predict(lazy).compute(scheduler="sync"), expected, atol=1e-5)


def test_a_missing_column_is_named(model):
    with pytest.raises(ValueError, match=r"X lacks the column\(s\) 'wait'"):
        model.predict(CLEAN.drop(columns="wait"))


def test_labels_that_are_numbers_are_names_too():
    X = pd.DataFrame(RNG.normal(size=(60, 3)))
    fitted = regressor().fit(X, X[0])
    assert_array_equal(fitted.predict(X[[2, 0, 1]]), fitted.predict(X))
    assert_allclose(fitted.predict(through_csv(X[[2, 0, 1]])), fitted.predict(X), atol=1e-5)


def test_a_row_number_is_not_learned_and_hides_no_duplicates():
    y = np.arange(300) // 150
    X = pd.DataFrame({"x": y + RNG.normal(size=300), "z": RNG.normal(size=300)})
    X, y = X.loc[X.index.repeat(2)].reset_index(drop=True), y.repeat(2)
    numbered = through_csv(X, index=True)
    fitted = ensemble().fit(numbered, y)
    assert fitted.feature_importances_[0] == 0
    once = ensemble().fit(X[::2], y[::2])
    assert fitted.cv_results_["alpha"][0] == 2 * once.cv_results_["alpha"][0]
    assert fitted.cv_loss_ > 0.5


def test_a_total_is_left_out_and_named(model):
    X = pd.DataFrame({"x": RNG.uniform(1, 10, N)})
    y = 3 * X.x + RNG.normal(size=N)
    with pytest.warns(UserWarning, match=r"Row 200 \(counting from 0\) was left") as seen:
        fitted = regressor().fit(np.r_[X, [X.sum()]], np.r_[y, y.sum()])
    assert seen[0].filename == __file__
    assert fitted.score(X.to_numpy(), y) > 0.97


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: rng.pareto(1.2, n),
        lambda rng, n: rng.standard_t(2, n),
        lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.05),
    ],
)
def test_heavy_tails_stay(draw):
    samples = [draw(np.random.default_rng(seed), 1000) for seed in range(100)]
    assert sum(len(wild_rows(y, y == y)) > 0 for y in samples) <= 2
    with_total = np.append(abs(samples[0]), abs(samples[0]).sum())
    assert wild_rows(with_total, with_total >= 0).tolist() == [1000]


def test_too_many_classes_or_outputs_are_refused():
    X = np.zeros((3003, 1))
    with pytest.raises(ValueError, match=r"1,001 classes, .* at most 1,000"):
        ensemble().fit(X, np.arange(3003) // 3)
    with pytest.raises(ValueError, match=r"1,001 outputs, .* at most 1,000"):
        regressor().fit(X[:9], np.ones((9, 1001)))


def test_quantiles_lie_on_a_floor_or_a_ceiling_that_most_rows_reach():
    X = RNG.uniform(-2, 2, (1500, 1))
    y = (50 + 60 * X[:, 0] + RNG.normal(0, 30, 1500)).clip(0, 100.1)
    fitted = regressor(quantiles=[0.05, 0.5, 0.95]).fit(X, y)
    quantiles = fitted.predict_quantiles(X)
    assert (quantiles.min(), quantiles.max()) == (0, 100.1)
    assert (quantiles[X[:, 0] < -1.1, 1] == 0).all()
    assert (quantiles[X[:, 0] > 1.1, 1] == 100.1).all()
    assert (np.diff(quantiles) >= 0).all()


def test_a_forecasts_median_is_zero_where_most_of_y_is():
    X = pd.DataFrame({"day": pd.date_range("2024", periods=430), "x": RNG.random(430)})
    y = RNG.gamma(5, 10, 430) * (RNG.random(430) < 0.6 * X.x**2)
    fitted = regressor(time_feature="day", quantiles=[0.5, 0.95]).fit(X[:400], y[:400])
    median, high = fitted.predict_quantiles(X[400:]).T
    assert not median[X.x[400:] < 0.6].any()
    assert high[X.x[400:] > 0.6].min() > 20


@pytest.mark.filterwarnings("ignore")  # shap's own
def test_shap_plots_a_category_with_missing_values():
    import matplotlib.pyplot as plt
    import shap

    X = pd.DataFrame({"town": ["Bern", "Basel", None] * 20, "x": RNG.normal(size=60)})
    reasons = regressor().fit(X, X.x + X.town.isna()).explain(X, X[:9])
    shap.plots.scatter(shap.Explanation(**reasons)[:, "town"], show=False)
    shown = {label.get_text() for label in plt.gca().get_xticklabels()}
    plt.close("all")
    assert shown == {"Bern", "Basel", "(missing)"}
