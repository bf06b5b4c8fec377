"""Tables that are easy to misread: duplicates, codes, types and respelt levels."""

import datetime
import enum
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import cut_short
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from tables import customers, ensemble, regressor

from sklearn_bp._encoder.levels import Levels
from sklearn_bp._table.frame import Frame

X, SCORE = customers(150)
WHICH = np.arange(60) % 3
Size = enum.Enum("Size", {"S": "small", "M": "medium", "L": "large"})


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def column(levels, dtype=object):
    return pd.DataFrame({"it": pd.Series([levels[k] for k in WHICH], dtype=dtype)})


@cut_short
@pytest.mark.filterwarnings("ignore:The text in column 'id'")
def test_a_bootstrapped_table_is_judged_as_on_new_rows():
    rows = (
        pd.DataFrame(normal(1150, 4))
        .add_prefix("x")
        .assign(town=lambda X: [f"t{i % 100}" for i in X.index])
    )
    y, drawn = (
        rows.x0 + 2 * normal(1150, seed=1) > 0,
        np.random.default_rng(0).integers(150, size=700),
    )
    ids = [f"r{i}" for i in range(700)]
    model = ensemble(cv=3).fit(rows.iloc[drawn].assign(id=ids), y[drawn])
    loss = log_loss(y[150:], model.predict_proba(rows[150:].assign(id="r")))
    assert loss < 0.73
    assert model.cv_loss_ > 0.55


def test_a_stacked_table_is_penalised_as_the_table_itself():
    rows, y = normal(100, 3), normal(100, 3)[:, 0] + normal(100, seed=1)
    once, stacked = (regressor().fit(rows.repeat(k, 0), y.repeat(k)) for k in (1, 6))
    assert stacked.cv_results_["alpha"][0] == 6 * once.cv_results_["alpha"][0]
    assert stacked.cv_loss_ == pytest.approx(once.cv_loss_, rel=0.1)


def test_a_splitter_that_separates_copies_is_named():
    with pytest.warns(UserWarning, match="cv separates duplicates"):
        regressor(cv=KFold(2)).fit(pd.concat([X, X]), np.r_[SCORE, SCORE])


@pytest.mark.parametrize("code", [-999, -1, 99_999, np.inf, -np.inf])
def test_a_rare_code_is_no_part_of_the_tail(code):
    rows = np.random.default_rng(0).uniform(0, 50, (900, 1))
    end = 50 * (code > 0)
    y = 50 - abs(rows[:, 0] - end) + 2 * normal(900)
    rows[:6], y[:6] = code, 0
    coded, tail = regressor(cv=3).fit(rows, y).predict([[code], [end]])
    assert coded < 15
    assert tail > 44


AUTUMN = datetime.datetime(2022, 11, 6, 1, 30, tzinfo=ZoneInfo("America/Chicago"))


@pytest.mark.parametrize(
    ("rows", "step"),
    [
        (np.array([[1], [2]], "m8[ns]"), 1e-9),
        (pd.DataFrame({"a": pd.to_timedelta([1, 2], "ns").astype(object)}), 1e-9),
        (np.ma.array(np.array([[0], [10**9], [0]], "M8[ns]"), mask=[0, 0, 1]), 1),
        ([[AUTUMN], [AUTUMN.replace(fold=1)]], 3600),
        (pl.DataFrame({"a": pl.Series([2**70, 2**71], dtype=pl.Int128)}), 2**70),
    ],
)
def test_types_keep_their_information(rows, step):
    assert np.diff(Frame(rows)[0].numbers())[0] == pytest.approx(step, abs=0)


@cut_short
@pytest.mark.parametrize("dtype", [int, object, "M8[ns]"])
def test_values_that_differ_beyond_a_floats_digits_are_named(dtype):
    rows = pd.DataFrame({"it": (2**60 + np.arange(60)).astype(dtype)})
    with pytest.warns(UserWarning, match="column 'it' differ only in digits"):
        ensemble().fit(rows, WHICH)


WORDS, CODES = [size.value for size in Size], [2**60 + k for k in range(3)]


@pytest.mark.parametrize(
    ("clean", "other"),
    [
        (WORDS, list(Size)),
        (WORDS, [word.encode() for word in WORDS]),
        (CODES, list(map(Decimal, CODES))),
        (["a", "b", None], ["a", "b", ""]),
        (
            [pd.Interval(k, k + 10) for k in range(3)],
            [pd.Interval(k, k + 10.0) for k in range(3)],
        ),
    ],
)
def test_levels_in_another_type_are_the_same(clean, other):
    model = ensemble(categorical_features=["it"]).fit(column(clean), WHICH)
    assert_array_equal(model.predict(column(other)), WHICH)
    assert [model.predict(column(other)[k : k + 1])[0] for k in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        ("Size.S", Size.S),
        ("b'a'", b"a"),
        ("(0.0, 1.0]", pd.Interval(0.0, 1.0)),
        (1e17, Decimal(10**17 + 1)),
    ],
)
def test_levels_as_release_1_1_stored_them_are_still_found(stored, value):
    assert Levels(0, "levels", ["x", stored], 1.0).locate(Frame([[value]])[0]) == 1


@pytest.mark.parametrize(
    ("clean", "other"),
    [
        (WORDS, ["Small", "medium", "large"]),
        (WORDS, ["small\u00a0", "medium", "large"]),
        (["é", "b", "c"], ["e\u0301", "b", "c"]),
        ([7, 8, "more"], ["07", "8", "more"]),
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3]).tolist()),
    ],
)
def test_levels_in_another_spelling_are_the_same_even_in_one_row(clean, other):
    model = ensemble(categorical_features=["it"]).fit(column(clean), WHICH)
    expected = model.predict_proba(column(clean)[:1])
    assert_array_equal(model.predict_proba(column(other)[:1]), expected)


def test_mostly_new_levels_are_named_but_gaps_and_a_few_are_not():
    model = ensemble().fit(column(WORDS), WHICH)
    with pytest.warns(
        UserWarning, match="'it' has levels that fit did not see in 40 of 60"
    ) as seen:
        model.predict(column(["klein", "mittel", "large"]))
    assert seen[0].filename == __file__
    for quiet in (["huge", "medium", "large"], [None, None, "large"]):
        assert model.predict(column(quiet))[2] == 2


@pytest.mark.parametrize("zones", [(None, "Europe/Rome"), ("Europe/Rome", None)])
@pytest.mark.parametrize("n_rows", [1, 60])
def test_a_zone_that_is_gained_or_lost_leaves_the_clock_as_it_is(zones, n_rows):
    old, new = (
        pd.DataFrame({"at": pd.date_range("2020", periods=60, tz=z)}) for z in zones
    )
    model = ensemble().fit(old, np.arange(60) > 29)
    assert_array_equal(model.predict_proba(new[:n_rows]), model.predict_proba(old[:n_rows]))


def test_an_id_with_a_repeat_is_named_and_keeps_its_gaps():
    ids = [f"k{max(i, 3)}" if i % 2 else None for i in range(100)]
    with pytest.warns(UserWarning, match="column 'key' differs in every row, or nearly"):
        model = ensemble().fit(pd.DataFrame({"key": ids}), np.arange(100) % 2)
    assert model.predict(pd.DataFrame({"key": [None, "k777"]})).tolist() == [0, 1]


@cut_short
def test_the_limits_keep_the_sign_and_rare_claims():
    rows = normal(1500, 2)
    assert regressor().fit(rows[:200], 0.7 * rows[:200, 0].clip(0)).predict(rows).min() >= 0
    claims = np.where(np.arange(1500) % 150 == 0, 1000, abs(normal(1500, seed=1)) / 100)
    predicted = regressor().fit(rows, claims).predict(rows)
    assert predicted.mean() == pytest.approx(claims.mean(), rel=0.5)


@pytest.mark.filterwarnings("ignore")  # shap's own
def test_shaps_kernel_explainer():
    import shap

    rows = X[["age", "noise"]]
    model = regressor().fit(rows, rows.age)
    explainer = shap.KernelExplainer(model.predict, rows[:5])
    values = explainer.shap_values(rows[:2], silent=True)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, model.predict(rows[:2]))


def test_groups_reach_the_splitter_under_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            regressor(cv=GroupKFold(2)),
            X,
            SCORE,
            cv=GroupKFold(2),
            params={"groups": np.arange(150) // 3},
            error_score="raise",
        )
    assert results["test_score"].min() > 0.5
