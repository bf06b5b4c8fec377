"""The ensembles take tables as people hold them."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import customers, ensemble

X, SCORE = customers(200)
y = SCORE > 0
WHEN = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(200) * 53, "h"))


@pytest.fixture(scope="module")
def model():
    return ensemble().fit(X, y)


def with_gaps(gap):
    return X.astype(object).where(X.notna(), gap)


FORMS = {
    "polars": pl.from_pandas,
    "polars with NaN": lambda X: pl.from_pandas(X).with_columns(
        pl.col("spend").fill_null(np.nan), pl.col("plan").cast(pl.Categorical)
    ),
    "pyarrow": pa.table,
    "pyarrow dictionary": lambda X: pa.table(X.astype({"plan": "category"})),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow types": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "None": lambda X: with_gaps(None),
    "NA": lambda X: with_gaps(pd.NA),
    "other codes": lambda X: X.assign(
        plan=pd.Categorical(X.plan, ["unused", "花", "größer", "basic"])
    ),
    "decimals": lambda X: X.assign(spend=[Decimal(str(v)) for v in X.spend]),
    "narrow": lambda X: X.astype({"age": "uint8", "active": "int8"}),
    "an index": lambda X: X.set_axis(range(1000, 800, -1)),
    "sparse column": lambda X: X.assign(age=pd.arrays.SparseArray(X.age)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(model, form):
    other, expected = FORMS[form](X), model.predict_proba(X)
    assert_array_equal(model.predict_proba(other), expected)
    assert_allclose(model.predict_proba(other[:8]), expected[:8], atol=1e-12)
    refitted = ensemble().fit(other, y)
    assert_array_equal(refitted.predict_proba(X), expected)
    assert refitted.feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize("form", [np.asarray, lambda X: X.to_numpy().tolist()])
def test_arrays_and_lists(model, form):
    plain = ensemble().fit(form(X), y)
    assert_array_equal(plain.predict_proba(form(X)), model.predict_proba(X))
    assert plain.is_categorical_.tolist() == [False, False, True, False, False]


def test_masked_entries_are_gaps():
    rows = X[["age", "spend"]].to_numpy()
    masked = np.ma.array(np.nan_to_num(rows), mask=np.isnan(rows))
    expected = ensemble().fit(rows, y).predict_proba(rows)
    assert_array_equal(ensemble().fit(masked, y).predict_proba(masked), expected)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("name", X)
def test_one_row_with_a_gap(model, name, gap):
    rows = X[:2].astype(object)
    rows.loc[0, name] = None
    assert_allclose(
        model.predict_proba(X[:1].assign(**{name: gap})), model.predict_proba(rows)[:1]
    )


def test_a_new_level_counts_as_the_average(model):
    rows = X[:1].loc[[0] * 4].assign(age=50, spend=1, plan=["basic", "花", "new", "newer"])
    low, high, new, newer = model.predict_proba(rows)[:, 1]
    assert low < new == pytest.approx(newer)
    assert new < high


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (3.7, -1e4), (1e300, 0)])
def test_units_do_not_matter(model, factor, offset):
    other = X.assign(age=X.age * factor + offset, noise=X.noise * factor)
    assert_allclose(
        ensemble().fit(other, y).predict_proba(other), model.predict_proba(X), atol=1e-9
    )


@pytest.mark.parametrize("share", [0.01, 0.15])
@pytest.mark.parametrize("code", [-9999, 1e30, np.inf, -np.inf, -1.7e308])
def test_extreme_values_do_no_harm(code, share):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1200, 2))
    labels, spoilt = rows[:, 0] > 0.5, rng.random(1200) < share
    rows[spoilt, 0] = code
    fitted = ensemble().fit(rows[:600], labels[:600])
    assert (fitted.predict(rows) == labels)[600:][~spoilt[600:]].mean() > 0.97


def test_values_beyond_the_training_range_count_as_its_ends(model):
    far, end = (model.predict_proba(X.assign(age=age)) for age in (np.inf, X.age.max()))
    assert_array_equal(far, end)


def test_constant_and_empty_columns_change_nothing(model):
    wider = X.assign(one=1, word="a", empty=np.nan, nothing=None)
    fitted = ensemble().fit(wider, y)
    assert_array_equal(
        fitted.predict_proba(wider.assign(empty="x")), model.predict_proba(X)
    )
    assert not fitted.feature_importances_[-4:].any()


DATES = {
    "seconds": lambda t: t.astype("M8[s]"),
    "nanoseconds": lambda t: t.astype("M8[ns]"),
    "zoned": lambda t: t.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "objects": lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").astype(object),
    "arrow": lambda t: t.astype("timestamp[ms][pyarrow]"),
    "periods": lambda t: t.dt.to_period("h"),
}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("form", DATES)
def test_time_zones_and_units_do_not_matter(form, library):
    when = WHEN.mask(np.arange(200) % 19 == 0)
    plain, other = X.assign(when=when), X.assign(when=DATES[form](when))
    if form in ("zoned", "objects"):  # gaining a zone is warned of
        plain = X.assign(when=when.dt.tz_localize("UTC"))
    other = other if form == "periods" else library(other)
    fitted = ensemble().fit(plain, y)
    assert_array_equal(fitted.predict_proba(other), fitted.predict_proba(plain))
    assert_allclose(fitted.predict_proba(other[:3]), fitted.predict_proba(plain)[:3])


@pytest.mark.parametrize(
    "rule",
    [
        lambda t: t.day_of_week >= 5,
        lambda t: t.month % 3 == 0,
        lambda t: (t.hour > 8) & (t.hour < 17),
        lambda t: t > "2020-03-01",
    ],
)
def test_dates_give_the_time_and_the_calendar(rule):
    seconds = np.random.default_rng(0).integers(1.5e9, 1.7e9, 900)
    frame = pd.DataFrame({"when": pd.to_datetime(seconds, unit="s")})
    labels = rule(pd.DatetimeIndex(frame.when))
    assert ensemble().fit(frame[:600], labels[:600]).score(frame[600:], labels[600:]) > 0.95


def test_days_times_and_durations():
    hours = pd.to_timedelta(X.age % 24, "h")
    plain = pd.DataFrame({"day": WHEN.dt.normalize(), "at": hours, "age": X.age})
    other = plain.assign(day=WHEN.dt.date, at=[datetime.time(a % 24) for a in X.age])
    fitted = ensemble().fit(plain, y)
    for frame in (other, pl.from_pandas(other), pa.table(other), pl.from_pandas(plain)):
        assert_array_equal(fitted.predict_proba(frame), fitted.predict_proba(plain))


@pytest.mark.parametrize(
    "given", [["code"], [1], [False, True], np.array(["code"]), "from_dtype"]
)
def test_numbers_as_categories(given):
    codes = 2**60 + np.arange(200) % 10
    frame = pd.DataFrame({"noise": X.noise, "code": codes})
    typed = frame.astype({"code": "category"}) if isinstance(given, str) else frame
    fitted = ensemble(categorical_features=given).fit(typed, codes % 2)
    assert fitted.is_categorical_.tolist() == [False, True]
    nullable = frame.astype({"code": "Int64"})
    nullable.loc[0, "code"] = pd.NA
    assert fitted.score(nullable, codes % 2) > 0.99


def test_categorical_features_none_reads_such_categories_as_numbers():
    fitted = ensemble(categorical_features=None).fit(X.astype({"age": "category"}), y)
    assert fitted.is_categorical_.tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["town"], "'town'.*neither"),
        ([5], "5.*neither"),
        ([True], "mask of 1"),
        ("age", "must be"),
    ],
)
def test_bad_categorical_features(given, message):
    with pytest.raises(ValueError, match=f"categorical_features.*{message}"):
        ensemble(categorical_features=given).fit(X, y)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_id_is_dropped_by_name(model, dtype):
    wider = X.assign(ticket=pd.Series([f"t{i}" for i in range(200)], dtype=dtype))
    with pytest.warns(UserWarning, match="column 'ticket' differs in every row") as seen:
        fitted = ensemble().fit(wider, y)
    assert [warning.filename for warning in seen] == [__file__]
    assert_array_equal(fitted.predict_proba(wider), model.predict_proba(X))


@pytest.mark.parametrize(
    "values",
    [
        X.age.astype(str),
        [f"${1000 * a:,}" for a in X.age],
        X.age.astype(object).mask(X.age > 70, "?"),
        WHEN.dt.strftime("15/%m/%Y"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'more' holds numbers, except")
def test_numbers_and_dates_as_text_are_amounts_unless_named_as_categories(values):
    assert not ensemble().fit(X.assign(more=values), y).is_categorical_[-1]
    assert (
        ensemble(categorical_features=["more"])
        .fit(X.assign(more=values), y)
        .is_categorical_[-1]
    )


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("age", "A" + X.age.astype(str), "must hold numbers, written as in fit"),
        ("age", WHEN, "held numbers in fit, but now it holds dates"),
        ("plan", WHEN, "held text in fit, but now it holds dates"),
        ("plan", [[1]] * 200, "cannot be read"),
        ("plan", [datetime.date(2020, 1, 1), 1] * 100, "mixes dates and numbers"),
        ("age", 1j, "cannot be read.*Complex"),
    ],
)
def test_a_column_that_changed_its_kind_is_named(model, name, values, message):
    with pytest.raises((ValueError, TypeError), match=f"'{name}' {message}"):
        model.predict(X.assign(**{name: values}))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (sparse.eye_array(200), "BPClassifierCV"),
        (pd.DataFrame.sparse.from_spmatrix(sparse.eye(200)), "BPClassifierCV"),
        (pl.from_pandas(X).lazy(), "collect"),
        (np.zeros((200, 20_001)), "20,001 columns.*20,000"),
        (X[:0], "0 sample"),
        (X.age, "2D|2-dim"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ensemble().fit(rows, y)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_in_another_order(model, library):
    reordered = model.predict_proba(library(X[X.columns[::-1]]))
    assert_array_equal(reordered, model.predict_proba(X))
