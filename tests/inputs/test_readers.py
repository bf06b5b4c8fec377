"""A column as people save it is read as the clean one is, alone and in a batch."""

import datetime
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_bp._formats.old_columns import OldColumn
from sklearn_bp._table.frame import Frame
from sklearn_bp._table.readers.text import word_pattern
from sklearn_bp._table.schema import ignore
from sklearn_bp._table.table import ColumnOptions, Role, read_table

RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(-3000, 9000, 200).round(2)
SECONDS = RNG.integers(0, 1440, 200) * 60
DAYS = pd.date_range("2023-01-01", periods=200, freq="3D")
HOURS = pd.date_range("2024-03-25", periods=300, freq="h", tz="Europe/Rome")
SWAP = str.maketrans(",.", ".,")


def read(values, name="it", **options):
    X = pd.DataFrame({name: values, "other": 1.0})
    return read_table(Frame(X), ColumnOptions(**options))


def read_again(table, values):
    X = pd.DataFrame({"it": values, "other": 1.0})
    return table.schema.read(Frame(X), 0, ignore).numbers()


def seconds(times):
    return ((times - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def check(written, expected):
    table = read(written)
    assert table.roles[0] is Role.AMOUNT
    assert not table.warnings
    assert_allclose(table.columns[0].numbers(), expected, rtol=1e-12)
    alone = [read_again(table, [cell])[0] for cell in written[:30]]
    assert_array_equal(alone, table.columns[0].numbers()[:30])


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        " {} ".format,
        "{:.5e}".format,
        "{:.2f}%".format,
        "${:,.2f}".format,
        "{:.2f} kg".format,
        "USD {:.2f}".format,
        "${:,.2f}/mo".format,
        "{:.2f}W".format,
        lambda v: f"{v:,.2f} €".translate(SWAP),
        lambda v: f"{v:.2f}".translate(SWAP),
        lambda v: f"{v:,.2f}".translate(SWAP).replace(".", "\u202f"),
        lambda v: f"{v:,.2f}".replace(",", "'"),
        lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: f"{v:.2f}".replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_numbers_as_text(spell):
    check(list(map(spell, AMOUNTS)), AMOUNTS)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), st.booleans())
def test_any_amount_in_either_convention(cents, has_comma):
    amounts = np.array(cents) / 100
    written = [f"{v:,.2f}".translate(SWAP if has_comma else {}) for v in amounts]
    check(written, amounts)


@pytest.mark.parametrize(
    "spell",
    [
        lambda s: f"{s // 3600:02d}:{s // 60 % 60:02d}",
        lambda s: pd.Timestamp(s, unit="s").strftime("%I:%M %p"),
        lambda s: pd.Timestamp(s, unit="s").time(),
        lambda s: str(pd.Timedelta(seconds=s)),
        lambda s: pd.Timedelta(seconds=s).isoformat(),
        lambda s: f"{s // 3600}h {s // 60 % 60}m",
    ],
)
def test_durations_and_times_of_day(spell):
    check([spell(int(s)) for s in SECONDS], SECONDS)


@pytest.mark.parametrize("cell", ["?", "-", "#DIV/0!", "see note"])
def test_a_few_odd_cells_are_missing_and_counted(cell):
    table = read([cell, cell, *map(str, AMOUNTS[2:])])
    assert_array_equal(table.columns[0].numbers(), [np.nan, np.nan, *AMOUNTS[2:]])
    (warning,) = table.warnings
    assert "'it'" in warning
    assert "2 cell(s)" in warning


@pytest.mark.parametrize(
    "spell",
    [
        "{:05d}".format,
        lambda k: f"{k // 4}{'ABCD'[k % 4]}",
        lambda k: f"2024-01-15-{k % 20 + 1:02d}",
        lambda k: f"1.{k}.3",
    ],
)
def test_codes_stay_categories(spell):
    assert read([spell(k % 40) for k in range(200)]).roles[0] is Role.CATEGORY


def test_what_has_no_single_meaning_is_refused_by_name():
    with pytest.raises(ValueError, match="'it' holds numbers in several units"):
        read([f"{abs(v)} {'kg' if v > 2000 else 'lb'}" for v in AMOUNTS])
    with pytest.raises(ValueError, match="'it' holds numbers in several units"):
        read([f"{k}k" for k in range(1, 30)] + ["950"])
    with pytest.raises(ValueError, match=r"'it' holds dates .* the day or the month"):
        read(DAYS[DAYS.day <= 12].strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match="'it' has some dates with the day first"):
        read([*DAYS[:100].strftime("%d/%m/%Y"), *DAYS[100:].strftime("%m/%d/%Y")])
    with pytest.raises(ValueError, match="'it' must hold numbers, written as in fit"):
        read_again(read([f"{v} kg" for v in AMOUNTS]), ["3 lb"])
    with pytest.raises(ValueError, match="'it' must hold numbers, written as in fit"):
        read_again(read(AMOUNTS), ["1,200"])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%a, %d %b %Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%c",
        "%y/%m/%d",
        "%d-%m-%y",
        "%m/%d/%Y %I\u202f%p",
        "%H:%M %d/%m/%Y",
        "%Y%m%d%H%M%S",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%b %d %Y %H:%M GMT+2",
        "%Y-%m-%d 00:00:00 UTC",
        "%Y-%m-%d+02:00",
    ],
)
def test_dates_in_the_usual_spellings(form):
    check(list(DAYS.strftime(form)), seconds(DAYS))


@pytest.mark.parametrize("form", ["%b %Y", "%m/%Y", "%Y-%m"])
def test_months(form):
    months = pd.date_range("2015", periods=60, freq="MS")
    check(list(months.strftime(form)), seconds(months))


def test_dates_as_numbers_and_a_bad_one():
    check(list(DAYS.strftime("%Y%m%d").astype(int)), seconds(DAYS))
    table = read(["0000-00-00", *DAYS[1:].astype(str)])
    assert_array_equal(table.columns[0].numbers(), [np.nan, *seconds(DAYS[1:])])
    assert "1 cell(s)" in table.warnings[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.tz_localize(None),
        lambda t: t.tz_convert("Asia/Tokyo"),
        lambda t: t.tz_convert(tz.tzutc()),
        lambda t: t.tz_convert("-03:30"),
        lambda t: t.astype(str),
        lambda t: pd.arrays.ArrowExtensionArray(pa.array(t)),
        lambda t: t.astype(object),
        lambda t: t.as_unit("ms").asi8,
    ],
)
def test_times_are_on_the_clock_of_fit(change):
    table, local = read(HOURS), seconds(HOURS.tz_localize(None))
    assert_array_equal(table.columns[0].numbers(), local)
    assert_array_equal(read_again(table, change(HOURS)), local)
    assert read_again(table, change(HOURS[-1:])) == local[-1]


def test_offsets_in_text_keep_their_clock():
    check(list(HOURS.astype(str)), seconds(HOURS.tz_localize(None)))
    with pytest.raises(ValueError, match="'it' has times in another zone than in fit"):
        read_again(read(HOURS.astype(str)), HOURS.tz_convert("UTC"))


BIRTHS = pd.date_range("1940", "2004", freq="97D")


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y"])
def test_two_digit_years_keep_the_column_together(form):
    check(list(BIRTHS.strftime(form)), seconds(BIRTHS))


def test_dates_from_json_are_the_same_alone():
    table, counts = read(BIRTHS), BIRTHS.as_unit("ms").asi8
    assert_array_equal([read_again(table, [c])[0] for c in counts], seconds(BIRTHS))
    with pytest.raises(
        ValueError, match="'it' held dates in fit, but now it holds numbers"
    ):
        read_again(table, counts // 1000)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["-1h 30m", "-0h 30m", "4 hours and 15 minutes"], [-5400, -1800, 15_300]),
        (["5:51", "3:05", "1:02:00"], [351, 185, 3720]),
        (["14:30", "14:30:15", "14h19"], [52_200, 52_215, 51_540]),
        (["1:37.849", "0:59.5"], [97.849, 59.5]),
        (["1y 6m"], [1.5 * 365.2425 * 86_400]),
        ([f"{k} min" for k in range(40)] + ["1 h"], [*range(0, 2400, 60), 3600]),
        (
            [f"{k}.500 €" for k in range(1, 20)] + ["71,- €"],
            [*range(1500, 20_000, 1000), 71],
        ),
        (["$12", " $-   "], [12, 0]),
        ([f"{k:,}" for k in range(900, 1100)] + ["05"], [*range(900, 1100), 5]),
        (["485 921 472", "4 137 768 400"], [485_921_472, 4_137_768_400]),
    ],
)
def test_cells_that_need_their_column(written, expected):
    check(written, expected)


def test_one_odd_cell_among_long_numbers():
    values = RNG.uniform(0, 50, 99)
    table = read([*map(str, values), "?"])
    assert_array_equal(table.columns[0].numbers(), [*values, np.nan])


def test_the_ends_of_time():
    for values in (pd.Series([pd.Timestamp.min]), pd.Series([pd.Timestamp.min], dtype="O")):
        assert Frame(values.to_frame())[0].numbers() == pytest.approx(-(2**63) / 1e9)
    rows = [[np.datetime64("NaT", "s")], [datetime.date(1970, 1, 2)]]
    assert_array_equal(Frame(rows)[0].numbers(), [np.nan, 86_400])


@pytest.mark.parametrize(
    ("values", "n_levels"),
    [
        (["Zürich", "zürich ", unicodedata.normalize("NFD", "ZÜRICH"), "Bern"], 2),
        (["new  york", "New\xa0York", "", None], 2),
        ([1, "1", "1.0", "x"], 2),
        ([True, "TRUE", "true", "maybe"], 2),
        (["a", "A", "a ", "b"], 3),
        (["07", "7", "x"], 3),
    ],
)
def test_spellings_of_one_level(values, n_levels):
    codes = read(values * 5).columns[0].levels().codes
    assert len(set(codes)) == n_levels


def test_a_missing_value_in_an_arrow_dictionary():
    coded = pa.array(["x", None, "y"]).dictionary_encode()
    X = pd.DataFrame({"it": pd.arrays.ArrowExtensionArray(coded)})
    levels, codes, _ = Frame(X)[0].levels()
    assert [levels[code] for code in codes] == ["x", None, "y"]


def test_a_few_rows_keep_their_digits():
    X = pd.DataFrame({"code": pd.array([2**60 + 1, None], "Int64"), "x": 0.5})
    for rows in (X, X.astype({"code": "category"}), pl.from_pandas(X)):
        frame = Frame(rows)
        frame.unpack()
        assert 2**60 + 1 in frame[0].levels().levels


@pytest.mark.parametrize(
    ("text", "words"),
    [("iPhone很好", ["iPhone", "很", "好"]), ("बहुत अच्छा!", ["बहुत", "अच्छा", "!"])],
)
def test_words_in_any_script(text, words):
    assert word_pattern().findall(text) == words


WORDS = [
    "tea",
    "bread",
    "soup",
    "cake",
    "today",
    "really",
    "quite",
    "shop",
    "staff",
    "came",
]


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ([" ".join(RNG.choice(WORDS, 7)) for _ in range(300)], Role.TEXT),
        (
            ["".join(RNG.choice(list("天地人山水火木金土日月"), 20)) for _ in range(300)],
            Role.TEXT,
        ),
        ([" ".join(RNG.choice(WORDS, 2)) for _ in range(300)], Role.CATEGORY),
        ([f"New {k}ville, CA" for k in RNG.integers(300, size=300)], Role.CATEGORY),
        ([f"Customer {k} asked for a call" for k in range(300)], Role.ID),
        ([f"user{k % 100}@example.com" for k in range(300)], Role.ID),
    ],
)
def test_prose_is_told_from_towns_and_ids(values, role):
    assert read(values).roles[0] is role


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Unnamed: 0", np.arange(100)[::-1] // 2, Role.IGNORED),
        ("PassengerId", RNG.permutation(500)[:100], Role.IGNORED),
        ("n", np.arange(1, 101), Role.IGNORED),
        ("X", np.arange(1, 101), Role.IGNORED),
        ("CUSTOMERID", np.arange(1001, 1101), Role.IGNORED),
        ("Sr", [*map(str, range(1, 100)), "Total"], Role.IGNORED),
        ("price_index", np.arange(100) ** 2, Role.AMOUNT),
        ("yr", np.arange(1920, 2020), Role.AMOUNT),
        ("customer_id", [f"CUST-{k % 40}" for k in range(100)], Role.ID),
        ("phone", 2125550000 + np.arange(100) % 40, Role.ID),
        ("phone", np.arange(100) % 2, Role.AMOUNT),
        ("contact", [f"P <p{k % 7}@example.org>" for k in range(100)], Role.ID),
        ("day", np.arange(1, 101), Role.AMOUNT),
        ("n", np.arange(100.0), Role.AMOUNT),
        ("shop_id", np.arange(100) % 7, Role.AMOUNT),
    ],
)
def test_a_row_number_or_an_id_is_told_from_an_amount(name, values, role):
    assert read(values, name).roles[0] is role


def test_a_saved_index_is_ignored_in_any_library():
    text = pd.DataFrame({"x": AMOUNTS}).to_csv()
    for X in (pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode())):
        table = read_table(Frame(X), ColumnOptions())
        assert table.roles == [Role.IGNORED, Role.AMOUNT]
        assert not table.warnings


def test_a_stored_model_reads_its_columns_as_it_did():
    zoned, messages = Frame(pd.DataFrame({"it": HOURS}))[0], []
    in_utc = seconds(HOURS.tz_convert(None))
    assert_array_equal(
        OldColumn("dates", "zoned").read(zoned, "it", ignore).numbers(), in_utc
    )
    OldColumn("dates", "naive").read(zoned, "it", messages.append)
    assert "'it' has gained or lost a time zone" in messages[0]
    levels = OldColumn("text", "").read(Frame([["Red"], ["red"], ["1,200"]])[0], 0, ignore)
    assert (levels.levels().levels, levels.key) == (["Red", "red", "1,200"], None)
    with pytest.raises(ValueError, match="is no date in ISO 8601"):
        OldColumn("dates", "naive").read(Frame([["31/12/2024"]])[0], "it", ignore)
