"""Monotonic constraints: the guarantee, what is still learned, and what is refused."""

import pickle
from itertools import count
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from series import dates, forecaster, noise
from sklearn.base import clone
from sklearn.metrics import r2_score
from tables import customers, ensemble, regressor

from sklearn_bp import load_model, save_model
from sklearn_bp._ensemble import budget
from sklearn_bp._ensemble.dask import sample
from sklearn_bp._ensemble.monotonic import Constraints, Violations
from sklearn_bp._network.parameters import count_weights, roll
from sklearn_bp.onnx import to_onnx

# For a table that leaves little or nothing to learn.
may_be_flat = pytest.mark.filterwarnings("ignore:The ensemble is no better than a constant")

FAR = np.array([10, 1e3, 1e5, 1e8, 1e15, 1e300])
GRID = np.r_[-FAR[::-1], np.linspace(-3, 3, 121), FAR]
SIGNS = {"up": 1, "down": -1}


def wavy(n=300, seed=0):
    """Return a table and y, which follows the `SIGNS` only by and large."""
    X = pd.DataFrame(noise(n, 3, seed=seed), columns=["up", "down", "free"])
    y = X.up + np.sin(4 * X.up) - X.down + np.cos(4 * X.down) + X.free * np.tanh(X.up)
    return X, y.to_numpy() + noise(n, seed=seed + 1) / 4


X, Y = wavy()


def mean_of(model):
    if hasattr(model, "predict_proba"):
        return lambda rows: model.predict_proba(rows)[:, 1]
    return model.predict


def in_onnx(model, X):
    session = onnxruntime.InferenceSession(to_onnx(model, X[:1]).SerializeToString())
    return lambda rows: session.run(None, {c: rows[[c]].to_numpy() for c in X})[0].ravel()


def curves(predict, rows, name, grid=GRID):
    """Return (n_rows, n_values) predictions, with the column set to each value in turn."""
    repeated = rows.iloc[np.arange(len(rows)).repeat(len(grid))]
    return predict(repeated.assign(**{name: np.tile(grid, len(rows))})).reshape(
        len(rows), -1
    )


def worst_fall(lines):
    """Return the deepest fall below any earlier value, as a share of the largest size."""
    return (np.maximum.accumulate(lines, axis=1) - lines).max() / abs(lines).max()


def assert_rises(lines, by=0):
    assert worst_fall(lines) < 2e-6
    assert np.mean(lines[:, -1] - lines[:, 0]) >= by


def assert_follows_signs(predict, by, rows=X[:20]):
    for name, sign in SIGNS.items():
        assert_rises(sign * curves(predict, rows, name), by)


@pytest.fixture(scope="module")
def model():
    return regressor(monotonic_cst=SIGNS).fit(X, Y)


def test_without_constraints_the_waves_are_learned():
    assert worst_fall(curves(regressor().fit(X, Y).predict, X[:20], "up")) > 0.05


@given(
    st.lists(st.floats(), min_size=3, max_size=3),
    st.lists(st.floats(-4, 4) | st.floats(allow_nan=False), min_size=2),
    st.sampled_from(list(SIGNS)),
)
def test_any_row_keeps_the_order(model, row, values, name):
    rows = pd.DataFrame([row], columns=X.columns)
    grid = np.sort(np.r_[values, GRID])
    assert_rises(SIGNS[name] * curves(model.predict, rows, name, grid))


@may_be_flat
@settings(max_examples=10)
@given(
    seed=st.integers(0, 1000),
    n=st.integers(20, 120),
    signs=st.tuples(st.sampled_from([-1, 1]), *[st.sampled_from([-1, 0, 1])] * 2),
    decimals=st.integers(0, 2),
    odd=st.lists(st.sampled_from([np.nan, -9999, 999999, np.inf, -np.inf]), max_size=3),
    has_classes=st.booleans(),
)
def test_any_fit_keeps_the_order(seed, n, signs, decimals, odd, has_classes):
    X, y = wavy(n, seed)
    X = X.round(decimals)
    X.loc[: 2 * len(odd) - 1, "up"] = np.repeat(odd, 2)
    model = (ensemble if has_classes else regressor)(monotonic_cst=signs)
    model.fit(X, y > np.median(y) if has_classes else y)
    for name, sign in zip(X, signs, strict=True):
        if sign:
            assert_rises(sign * curves(mean_of(model), X[:10], name))


def test_it_learns_what_the_constraints_allow():
    def table(seed):
        X = pd.DataFrame(noise(600, 3, seed=seed), columns=["up", "down", "free"])
        return X, 2 * (X.up > 0) - X.down + X.free**2

    (X, y), (new, truth) = table(0), table(1)
    model = regressor(monotonic_cst=SIGNS).fit(X, y + noise(600, seed=2) / 4)
    assert r2_score(truth, model.predict(new)) > 0.93
    assert_follows_signs(model.predict, by=1.8)


def test_a_truth_against_the_constraint_gives_a_flat_line():
    model = regressor(monotonic_cst={"up": 1}).fit(X, X.free - X.up)
    lines = curves(model.predict, X[:20], "up")
    assert_rises(lines)
    assert np.ptp(lines, axis=1).mean() < 0.1
    assert np.corrcoef(model.predict(X), X.free)[0, 1] > 0.95


def test_the_second_class_is_constrained():
    model = ensemble(monotonic_cst=SIGNS).fit(X, np.where(Y > 0, "yes", "no"))
    assert_follows_signs(mean_of(model), by=0.5)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie"])
def test_every_loss(loss):
    model = regressor(loss=loss, monotonic_cst=SIGNS).fit(X, np.exp(Y / 3))
    assert_follows_signs(model.predict, by=0.8)


def test_a_family_with_a_log_link():
    y = np.exp(X.up + np.sin(4 * X.up) / 3 - X.down / 2 + X.free / 2)
    model = regressor(monotonic_cst=SIGNS).fit(X, y)
    assert any(stack.log_unit is not None for stack in model._ensemble.stacks)
    assert_follows_signs(model.predict, by=1)


def test_the_mean_beside_quantiles():
    model = regressor(monotonic_cst=SIGNS, quantiles=[0.1, 0.9]).fit(X, Y)
    assert_follows_signs(model.predict, by=3)
    low, high = model.predict_quantiles(X).T
    assert 0.75 < np.mean((low < Y) & (Y < high)) < 0.95


@pytest.mark.parametrize("ticks", [1, 200])
def test_a_fit_that_runs_out_of_time(ticks):
    with patch.object(budget, "now", count().__next__):
        model = regressor(monotonic_cst=SIGNS, max_time=ticks).fit(X, Y)
    assert_follows_signs(model.predict, by=0 if ticks == 1 else 1)


@pytest.mark.parametrize("has_classes", [False, True])
def test_on_dask_beyond_the_sample(has_classes):
    X, y = wavy(1500)
    frame = dd.from_pandas(X.assign(y=y > 0 if has_classes else y), 3)
    model = (ensemble if has_classes else regressor)(monotonic_cst=SIGNS)
    with patch.object(sample, "_ROWS", 200), dask.config.set(scheduler=dask.get):
        model.fit(frame[list(X)], frame.y)
    assert_follows_signs(mean_of(model), by=0.5 if has_classes else 3)


@pytest.mark.parametrize("level", [0, 20])
def test_the_other_columns_of_a_forecast(level):
    rows = X.join(dates(len(X)))
    model = forecaster(monotonic_cst=SIGNS).fit(rows, level + Y + np.arange(len(Y)) / 100)
    for days in [0, 400]:
        later = rows[:20].assign(time=rows.time + pd.Timedelta(days=days))
        assert_follows_signs(model.predict, by=2, rows=later)


def test_constrained_whole_numbers_do_not_name_series():
    rows = dates(40).merge(pd.DataFrame({"size": range(5)}), how="cross")
    y = np.array([1, 3, 2, 5, 4])[rows["size"]] + noise(len(rows)) / 10
    model = forecaster(monotonic_cst={"size": 1}).fit(rows, y)
    assert model.series_features_ == []
    assert_rises(curves(model.predict, rows[-1:], "size", np.arange(5)), by=2)


def test_in_onnx(model):
    assert_follows_signs(in_onnx(model, X), by=3)


@pytest.mark.parametrize(
    ("sentinels", "strays", "centre"),
    [
        ([-9999, 999999], [], 0),
        ([-np.inf, np.inf], [], 0),
        ([-999, 1e30, np.inf], [-9999, 5000], 0),
        ([0], [-5000], 100),
    ],
)
def test_only_sentinels_and_gaps_are_outside_the_order(sentinels, strays, centre, tmp_path):
    # Each of them has a y that goes against its place.
    odd = np.r_[np.repeat([*sentinels, np.nan], 25), strays]
    rows, y = X.assign(up=centre + X.up), X.up.to_numpy().copy()
    rows.loc[: len(odd) - 1, "up"] = odd
    y[: len(odd)] = np.where(odd < centre, 4, -4)
    model = regressor(monotonic_cst={"up": 1}).fit(rows, y)

    beside = [
        [s - 1e-3, s + 1e-3, s * (1 - 1e-15), s * (1 + 1e-15), np.nextafter(s, 0)]
        for s in np.array(sentinels, float)
        if s and np.isfinite(s)
    ]
    grid = np.setdiff1d([*GRID, *(centre + GRID), *strays, *np.ravel(beside)], sentinels)
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    for predict in [model.predict, loaded.predict, in_onnx(model, rows)]:
        # The strays are amounts, so they flatten the line.
        assert_rises(curves(predict, rows[-5:], "up", grid), by=1.5 if strays else 3)
        own = curves(predict, rows[-5:], "up", odd[: len(odd) - len(strays) : 25])
        assert_allclose(own.mean(axis=0), y[: len(odd) - len(strays) : 25], atol=1)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda k: (k > 4).astype(int),
        lambda k: k > 4,
        lambda k: pd.array(k > 4, "boolean"),
        lambda k: pd.to_timedelta(k, "h"),
        lambda k: [f"{hours}:30:00" for hours in k],
        lambda k: [f"${300 * n:,}" for n in k],
    ],
    ids=["0 or 1", "bool", "nullable", "duration", "duration as text", "number as text"],
)
def test_kinds_of_column(spelled):
    k = np.arange(120) % 12
    rows = pd.DataFrame({"with": spelled(k), "against": spelled(np.arange(120) // 10)})
    y = k + 3 * (k % 2) + np.arange(120) / 30
    model = regressor(monotonic_cst=[1, -1]).fit(rows, y)
    assert_rises(curves(model.predict, rows[:3], "with", rows["with"][:12]), by=5)
    assert_rises(-curves(model.predict, rows[:3], "against", rows["against"][::10]))


@may_be_flat
@pytest.mark.parametrize("value", [7, np.nan])
def test_a_constant_or_empty_column_has_no_effect(value):
    rows = X[["up", "free"]].assign(up=value)
    y = X.free + 2 * X.down
    model = regressor(monotonic_cst={"up": 1}).fit(rows, y)
    assert_array_equal(model.predict(rows), regressor().fit(rows, y).predict(rows))
    alone = regressor(monotonic_cst={"up": 1}).fit(rows[["up"]], Y)
    assert_allclose(alone.predict(rows[["up"]]), Y.mean(), atol=0.05)


@pytest.mark.parametrize(
    "signs",
    [
        [1, -1, 0],
        np.array([1.0, -1.0, 0.0]),
        {"free": 0, "down": np.int64(-1), "up": 1},
    ],
    ids=["list", "array", "dict"],
)
def test_every_spelling_gives_the_same_model_and_is_stored(model, signs, tmp_path):
    other = clone(regressor(monotonic_cst=signs)).fit(X, Y)
    assert_array_equal(other.predict(X), model.predict(X))
    save_model(other, tmp_path / "model.npz")
    assert_equal(load_model(tmp_path / "model.npz").monotonic_cst, signs)


def test_a_series_is_read_by_its_labels(model):
    other = regressor(monotonic_cst=pd.Series({"down": -1, "up": 1})).fit(X, Y)
    assert_array_equal(other.predict(X), model.predict(X))


def test_a_dict_by_position_for_an_array_is_stored(model, tmp_path):
    other = regressor(monotonic_cst={0: 1, 1: -1}).fit(X.to_numpy(), Y)
    assert_array_equal(other.predict(X.to_numpy()), model.predict(X))
    save_model(other, tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").monotonic_cst == {0: 1, 1: -1}


def test_after_loading(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    for loaded in [load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))]:
        assert loaded.get_params()["monotonic_cst"] == SIGNS
        assert_follows_signs(loaded.predict, by=3)


def test_zeros_give_the_bits_of_no_constraints():
    X, score = customers(200)
    y = np.digitize(score + 6 * noise(200), [0, 3])
    expected = ensemble().fit(X, y).predict_proba(X)
    for zeros in [[0] * 5, {"plan": 0}]:
        assert_array_equal(
            ensemble(monotonic_cst=zeros).fit(X, y).predict_proba(X), expected
        )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": {"plan": 1}}, "'plan', which holds categories or text"),
        ({"monotonic_cst": {"grade": 1}}, "'grade', which holds categories or text"),
        ({"monotonic_cst": {"note": 1}}, "'note', which holds categories or text"),
        ({"monotonic_cst": {"time": 1}}, "'time', which holds dates"),
        ({"monotonic_cst": {"day": 1}}, "'day', which holds dates"),
        ({"monotonic_cst": {"age": 1}, "categorical_features": ["age"]}, "'age' cannot"),
        ({"monotonic_cst": {"age": 1}, "time_feature": "age"}, "'age' cannot"),
        ({"monotonic_cst": {"aeg": 1}}, "names .*'aeg'.*which X lacks"),
        ({"monotonic_cst": [1, 0]}, "has 2 values, but X has 9 columns"),
        ({"monotonic_cst": [2] * 9}, "monotonic_cst.*-1, 0 or 1"),
        ({"monotonic_cst": {"age": 0.5}}, "monotonic_cst.*-1, 0 or 1"),
        ({"monotonic_cst": {"age": "up"}}, "monotonic_cst.*-1, 0 or 1"),
        ({"monotonic_cst": [[1]] * 9}, "monotonic_cst.*-1, 0 or 1"),
        ({"monotonic_cst": 1}, "monotonic_cst.*-1, 0 or 1"),
    ],
)
def test_errors_name_the_cause(params, message):
    X, score = customers(60)
    X = X.join(dates(60)).assign(
        grade=pd.Categorical(X.age // 20, ordered=True),
        note=[f"the customer called about parcel {k} again" for k in range(60)],
        day=lambda X: X.time.astype(str),
    )
    with pytest.raises(ValueError, match=message):
        regressor(**params).fit(X, score)


def test_more_classes_or_outputs_are_refused():
    with pytest.raises(ValueError, match="two classes or one output.*3 classes"):
        ensemble(monotonic_cst=SIGNS).fit(X, np.digitize(Y, [-1, 1]))
    with pytest.raises(ValueError, match="two classes or one output.*2 outputs"):
        regressor(monotonic_cst=SIGNS).fit(X, np.c_[Y, -Y])
    with pytest.raises(ValueError, match="two classes or one output.*2 outputs"):
        forecaster(monotonic_cst=SIGNS).fit(X.join(dates(len(X))), np.c_[Y, -Y])


def test_the_projection_moves_only_what_breaks_the_order():
    first, last = np.array([[-9.0, 0, 3, 1, 4, -7]]), np.array([[-1.0, -2]])
    enforced = Constraints([np.arange(4)]).enforced([first, last])
    assert_array_equal(enforced[0], [[-9, 0, 2, 2, 4, -7]])
    assert_array_equal(enforced[1], [[-1, 0]])


def test_the_penalty_and_its_gradient():
    sizes = (4, 3, 2, 1)
    theta, steps = noise(count_weights(sizes)), noise(5, 4, seed=1)
    violations = Violations(steps, sizes, curvature=3.0)
    value, gradient = violations(theta)

    first, *later = (Theta[:, 1:] for Theta in roll(theta, sizes))
    falls = [np.minimum(c, 0) for c in [first @ steps.T, *later]]
    assert_allclose(value, 1.5 * sum(np.sum(fall**2) for fall in falls))
    nudges = 1e-6 * np.eye(len(theta))
    rises = [violations(theta + h)[0] - violations(theta - h)[0] for h in nudges]
    assert_allclose(gradient, np.divide(rises, 2e-6), atol=1e-6)
