"""EffectDisplay: its numbers, its axes, and the tables that it takes."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from series import forecaster, shops
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import customers, ensemble, regressor

from sklearn_bp import BPClassifier, BPRegressor
from sklearn_bp.plot import EffectDisplay, _dependence

X, SCORE = customers()
WEIGHTS = np.arange(400) % 3
draw = EffectDisplay.from_estimator


@pytest.fixture(scope="module")
def model():
    return ensemble().fit(X, np.where(SCORE > 0, "yes", "no"))


class Constant(RegressorMixin, BaseEstimator):
    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.ones(len(X))


def panel(values):
    """Return the effect and the Axes of one column, whatever it holds."""
    display = draw(Constant(), pd.DataFrame({"x": values}), "x", y=np.ones(len(values)))
    display.figure_.draw_without_rendering()
    return display.effects["x"], display.ax_


def ticks(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def legend(display):
    return [text.get_text() for text in display.figure_.legends[0].get_texts()]


def assert_same(effect, other):
    assert effect.grid_values == other.grid_values
    for name in ["weights", "partial_dependence", "actual", "predicted"]:
        assert_allclose(getattr(effect, name), getattr(other, name), atol=1e-6)


@pytest.mark.parametrize("name", ["age", "spend", "plan", "active"])
def test_partial_dependence_is_the_mean_with_the_value_in_every_row(model, name):
    effect = draw(model, X, name, sample_weight=WEIGHTS).effects[name]
    cells = {"(missing)": np.nan, "True": True, "False": False}
    for value, found in zip(effect.grid_values, effect.partial_dependence, strict=True):
        chances = model.predict_proba(X.assign(**{name: cells.get(value, value)}))
        assert found == pytest.approx(np.average(chances[:, 1], weights=WEIGHTS))
    assert effect.actual is effect.predicted is None
    assert effect.weights.sum() == WEIGHTS.sum()


def test_actual_and_predicted_are_weighted_means_and_are_drawn(model):
    y = np.where(SCORE > 0, "yes", "no")
    display = draw(model, X, ["plan", "age"], y=y, sample_weight=WEIGHTS)
    plan, age = display.effects.values()
    masks = [X.plan.fillna("(missing)") == level for level in plan.grid_values]
    bounds = age.axis.edges
    masks += [X.age.between(*pair) for pair in bounds]
    for name, values in [
        ("actual", SCORE > 0),
        ("predicted", model.predict_proba(X)[:, 1]),
    ]:
        means = [np.average(values[mask], weights=WEIGHTS[mask]) for mask in masks]
        assert_allclose(np.r_[getattr(plan, name), getattr(age, name)], means)
    assert_array_equal(np.r_[plan.weights, age.weights], [WEIGHTS[m].sum() for m in masks])

    ax, lines = display.axes_[1], [age.partial_dependence, age.predicted, age.actual]
    for line, values in zip(ax.lines, lines, strict=True):
        assert_allclose(line.get_xydata(), np.c_[age.grid_values, values])
    heights = np.array([bar.get_height() for bar in ax.patches])
    assert_allclose(heights / heights.sum(), age.weights / age.weights.sum())
    assert display.ax_.get_ylabel() == "probability of yes"
    assert display.ax_.get_ylim() == ax.get_ylim()


def test_a_sample_stands_for_many_rows_also_in_several_calls(model, monkeypatch):
    rows, weights = customers(6000, seed=1)[0], np.arange(6000) % 5
    effect = draw(model, rows, "active", sample_weight=weights).effects["active"]
    chances = [model.predict_proba(rows.assign(active=v))[:, 1] for v in (False, True)]
    assert_allclose(effect.partial_dependence, np.average(chances, 1, weights), atol=0.002)
    monkeypatch.setattr(_dependence, "_CELLS_PER_CALL", 3000)
    again = draw(model, rows, "active", sample_weight=weights).effects["active"]
    assert_allclose(again.partial_dependence, effect.partial_dependence)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"plan": "category", "active": object}),
        lambda X: X.astype({"age": str, "spend": str, "active": str}),
        lambda X: X[X.columns[::-1]].assign(extra=1).set_axis([7] * len(X)),
        lambda X: X.to_dict("list"),
        lambda X: X.to_dict("records"),
    ],
)
def test_any_way_of_holding_the_table_gives_the_same_numbers(model, convert):
    names, y = ["age", "spend", "plan", "active"], np.where(SCORE > 0, "yes", "no")
    clean, other = (draw(model, rows, names, y=y).effects for rows in (X, convert(X)))
    for name in names:
        assert_same(other[name], clean[name])


def test_dates_are_alike_with_a_zone_and_as_text():
    days = pd.Series(pd.date_range("2021", periods=400, freq="3D")).mask(np.arange(400) < 9)
    y = np.arange(400.0)
    fitted = regressor().fit(days.to_frame("day"), y)
    clean = draw(fitted, days.to_frame("day"), "day", y=y)
    effect = clean.effects["day"]
    assert isinstance(effect.grid_values[0], datetime.datetime)
    assert ticks(clean.ax_) == ["2022", "2023", "2024", "(missing)"]
    assert_allclose(effect.partial_dependence[:-1], effect.predicted[:-1], atol=0.5)
    zoned = days.dt.tz_localize("Asia/Tokyo").to_frame("day")
    spelled = days.dt.strftime("%d %b %Y").to_frame("day")
    for rows in (zoned, pl.from_pandas(zoned), pa.Table.from_pandas(zoned), spelled):
        assert_same(draw(fitted, rows, "day", y=y).effects["day"], effect)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (list("abbccc"), ["c", "b", "a"]),
        (pd.Categorical(list("abbccc"), list("bzac"), ordered=True), ["b", "a", "c"]),
        (pd.cut([1, 7, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.Categorical([30, 30, 4, 100]), ["4", "30", "100"]),
        (pd.array([True, None, False], "boolean"), ["False", "True", "(missing)"]),
        ([1, 2, 3, -9999.0], ["-9999", "1", "2", "3"]),
        ([1, 2, 3, 4], ["1", "2", "3", "4"]),
        ([5, 5], ["5"]),
        ([np.nan, np.nan], ["(missing)"]),
        (pd.to_datetime(["2020-01-01", "2021-06-01"]), ["2020-01-01", "2021-06-01"]),
        (["01/02/2020", "03/04/2020", "01/02/2020"], ["01/02/2020", "03/04/2020"]),
    ],
)
def test_few_values_keep_their_labels_and_their_order(values, labels):
    assert ticks(panel(values)[1]) == labels


def test_long_labels_are_cut_but_stay_apart():
    labels = ticks(
        panel([f"office of the region {k} and all of its towns" for k in "AB"])[1]
    )
    assert labels == [f"office of the region {k} an… towns" for k in "AB"]


def test_many_levels_are_cut_to_the_most_frequent():
    effect, _ = panel([f"town {chr(65 + k)}" for k in range(20) for _ in range(k + 1)])
    assert effect.grid_values[::6] == ["town T", "town N", "(8 others)"]
    assert_array_equal(effect.counts, [*range(20, 8, -1), 36])


def test_codes_stand_beside_the_scale_and_an_outlier_does_not_stretch_it():
    values = np.r_[np.linspace(0, 50, 500), [-9999] * 30, np.inf, np.nan, np.nan, 1e7]
    effect, ax = panel(values)
    assert effect.grid_values[-3:] == ticks(ax)[-3:] == ["-9999", "inf", "(missing)"]
    assert effect.counts[-3:].tolist() == [30, 1, 2]
    assert effect.counts.sum() == len(values)
    assert ax.get_xlim()[1] < 100


def test_integers_and_months_fill_their_bins_evenly():
    assert set(panel(np.tile(np.arange(70), 13))[0].counts) == {91}
    assert set(panel(pd.date_range("2012", periods=120, freq="MS"))[0].counts) == {12}


def test_a_heavy_tail_gets_a_log_scale():
    effect, ax = panel(np.random.default_rng(0).lognormal(8, 2, 2000))
    assert (ax.get_xscale(), ax.get_xlabel()) == ("asinh", "x (log scale)")
    assert "10,000" in ticks(ax)
    assert effect.counts.max() < 300


@pytest.mark.parametrize(
    ("values", "label"),
    [
        (pd.to_timedelta(np.arange(1, 31), "h"), "x (hours)"),
        ([f"P{k}D" for k in range(1, 31)], "x (days)"),
        ([f"${k}.00" for k in range(1, 31)], "x ($)"),
    ],
)
def test_amounts_are_in_their_own_unit(values, label):
    effect, ax = panel(values)
    assert ax.get_xlabel() == label
    assert effect.grid_values == list(range(2, 31, 3))


def test_the_mean_of_few_rows_does_not_set_the_range():
    rows, y = pd.DataFrame({"x": ["a", "b"] * 100 + ["c"]}), [0, 2] * 100 + [1e6]
    display = draw(Constant(), rows, "x", y=y)
    assert display.effects["x"].actual[-1] == 1e6
    assert display.ax_.get_ylim()[1] < 3
    assert display.ax_.lines[-1].get_marker() == "^"


def test_the_users_text_stays_text():
    names = np.array(["_low", r"$\a$", "$1_$2"])
    rows = pd.DataFrame({r"$\b$": np.tile(names, 30)})
    display = draw(ensemble().fit(rows, rows.iloc[:, 0]), rows, 0)
    display.figure_.savefig(io.BytesIO())  # which a bad formula would stop
    assert ticks(display.ax_) == legend(display)[-3:] == sorted(names)
    y = pd.Series(np.ones(90), name=r"$\c$")
    display = draw(Constant(), rows, 0, y=y)
    display.figure_.savefig(io.BytesIO())
    assert display.ax_.get_ylabel() == y.name


def test_a_network_in_a_pipeline_and_a_search():
    rows = X.dropna()
    steps = make_column_transformer(
        (OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"])
    )
    pipeline = make_pipeline(steps, BPRegressor((), alpha=0, random_state=0))
    y = 2 * rows.age + 10 * (rows.plan == "basic")
    search = GridSearchCV(pipeline, {}, cv=2).fit(rows, y)
    age, plan = draw(search, rows, ["age", "plan"]).effects.values()
    assert_allclose(np.diff(age.partial_dependence), 2 * np.diff(age.grid_values), 1e-3)
    assert np.ptp(plan.partial_dependence) == pytest.approx(10, rel=1e-3)


def test_columns_are_read_as_the_ensemble_was_told():
    rows = pd.DataFrame({5: [10, 20, 30] * 20, 0: [10, 20, 30, 40] * 15})
    fitted = regressor(categorical_features=[0]).fit(rows, rows[5])
    effects = draw(fitted, rows, [5, 0]).effects
    assert effects[5].grid_values == ["10", "20", "30"]
    assert effects[0].grid_values == [10, 20, 30, 40]


def test_classes_share_a_panel_even_if_y_lacks_one(iris):
    rows, y = iris
    display = draw(BPClassifier(alpha=1).fit(rows, y), rows[50:], [2, 3], y=y[50:])
    effect = display.effects[2]
    assert_allclose(effect.partial_dependence.sum(axis=1), 1)
    assert_allclose(effect.weights @ effect.actual, [0, 50, 50])
    assert (len(display.axes_), legend(display)[-3:]) == (2, ["0", "1", "2"])


def test_two_labels_are_not_two_classes(multilabel):
    rows, Y = multilabel[0], multilabel[1][:, :2]
    effect = draw(BPClassifier(alpha=1).fit(rows, Y), rows, 0, y=Y).effects[0]
    assert_allclose(effect.weights @ effect.actual, Y.sum(axis=0))


def test_each_output_has_its_own_panels():
    Y = pd.DataFrame({"score": SCORE, "days": 365.0 * X.age})
    display = draw(regressor().fit(X, Y), X, ["age", "plan"], y=Y)
    assert [ax.get_ylabel() for ax in display.axes_] == ["score", "", "days", ""]
    assert display.axes_[1].get_ylim()[1] < 100 < display.axes_[3].get_ylim()[1]


def test_a_forecast():
    rows, y = shops(4, 36)
    fitted = forecaster().fit(rows, y)
    shop, time = draw(fitted, rows, ["shop", "time"], y=y).effects.values()
    assert_allclose(shop.partial_dependence, np.geomspace(1, 1e6, 4), rtol=0.05)
    assert_allclose(time.predicted, time.actual, rtol=0.05)


def test_it_draws_where_it_is_told(model):
    figure, axes = pyplot.subplots(1, 3)
    display = draw(model, X, ["age", "plan"], ax=axes[:2])
    assert (list(display.axes_), display.figure_) == (list(axes[:2]), figure)
    assert draw(model, X, "age", ax=axes[2]).ax_ is axes[2]
    figure, ax = pyplot.subplots()
    assert list(display.plot(ax).axes_) == figure.axes[1:]
    with pytest.raises(ValueError, match="each of the 2 panels. Got 3"):
        display.plot(axes)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"features": ["agee"]}, ValueError, "'agee'.*The columns are 'age'"),
        ({"features": [("age", "plan")]}, ValueError, "neither the name"),
        ({"features": [True, False]}, ValueError, "neither the name"),
        ({"features": []}, ValueError, "at least one column"),
        ({"y": ["yes"]}, ValueError, "400"),
        ({"y": SCORE > 0}, ValueError, "not among the classes"),
        ({"y": np.eye(400, 2)}, ValueError, "y has 2 column"),
        ({"sample_weight": 0}, ValueError, "weight zero"),
        ({"X": sparse.eye(5).tocsr()}, TypeError, "dense table"),
        ({"model": ensemble()}, NotFittedError, "not fitted"),
        ({"model": StandardScaler()}, TypeError, "Got StandardScaler"),
    ],
)
def test_mistakes_are_named(model, arguments, error, message):
    with pytest.raises(error, match=message):
        draw(**{"model": model, "X": X, "features": "age", **arguments})
