"""Explanations, drift and the out-of-fold predictions."""

from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import cut_short, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from tables import customers, ensemble, regressor
from threadpoolctl import threadpool_limits

from sklearn_bp import load_model
from sklearn_bp._ensemble import folds, shapley
from sklearn_bp._table.frame import Frame

X, SCORE = customers()
X = X.assign(
    day=pd.date_range("2020", periods=400).where(np.arange(400) != 3),
    note=[f"was {'fine' if s > 0 else 'bad'} {i}" for i, s in enumerate(SCORE)],
)
GROWING = SCORE + np.arange(400) / 30
NEW = X[:12].assign(day=X.day[:12] + pd.Timedelta(days=500))
TIMED = {"text_features": ["note"], "time_feature": "day"}


@pytest.fixture(scope="module")
def model():
    return ensemble(**TIMED).fit(X, np.digitize(GROWING, [4, 8]))


def assert_adds_up(model, rows, background):
    result = model.explain(rows, background)
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(result.base_values[0], predict(background).mean(axis=0))
    assert_allclose(
        result.base_values + result.values.sum(axis=1), predict(rows), atol=1e-6
    )
    return result


def test_values_add_up_through_softmax(model):
    result = assert_adds_up(model, NEW, X[::40])
    assert result.values.shape == (12, 7, 3)
    assert result.feature_names == list(X)


@pytest.mark.parametrize(
    ("loss", "y"),
    [("poisson", np.exp(GROWING / 5)), ("squared_error", np.c_[GROWING, SCORE.clip(0, 2)])],
)
def test_values_add_up_through_the_log_link_and_the_limits(loss, y):
    fitted = regressor(loss=loss, **TIMED).fit(X, y)
    result = assert_adds_up(fitted, pd.concat([NEW, X[:9].assign(age=-1e9)]), X[::40])
    assert result.values.shape == (21, 7, *y.shape[1:])


def test_values_are_near_those_of_all_the_orders():
    rows = np.random.default_rng(0).normal(size=(400, 4))
    fitted = regressor().fit(rows, rows[:, 0] * rows[:, 1] + abs(rows[:, 2]))
    exact = np.zeros((5, 4))
    for order in permutations(range(4)):
        mixed = np.tile(rows[-8:], (5, 1))
        for column in order:
            before = fitted.predict(mixed)
            mixed[:, column] = rows[:5, column].repeat(8)
            exact[:, column] += (fitted.predict(mixed) - before).reshape(5, 8).mean(1) / 24
    error = fitted.explain(rows[:5], rows[-8:]).values - exact
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize("kind", ["classes", "quantities"])
def test_the_walks_add_up_before_anything_is_forced(kind):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    y = 2 * rows[:, 0] - rows[:, 1]
    fitted = ensemble().fit(rows, y > 0) if kind == "classes" else regressor().fit(rows, y)
    predict = getattr(fitted, "predict_proba", fitted.predict)
    row, background = np.array([[1.0, 0.5, 0]]), np.zeros((1, 3))
    encode = partial(fitted._ensemble.encoder.encode, warn=print)
    walked = shapley._walk(
        fitted._ensemble,
        shapley._walkers(fitted._ensemble.stacks),
        encode(Frame(row)),
        slice(1),
        encode(Frame(background)),
        None,
        np.random.default_rng(0),
    )[:, 0, 0]
    difference = (predict(row) - predict(background))[0]
    assert_allclose(walked.sum(axis=0), difference, atol=1e-5)
    values = fitted.explain(row, background).values[0].reshape(3, -1)
    assert_allclose(values, walked, atol=1e-5)
    assert values[0, -1] > 0 > values[1, -1]


def test_an_equal_column_gets_zero_and_a_row_stands_alone(model):
    same = {"age": 30, "note": "was fine", "day": pd.Timestamp("2022")}
    rows, background = NEW.assign(**same), X[:150].assign(**same)
    values = model.explain(rows, background).values
    assert not values[:, X.columns.isin(same)].any()
    assert values[:, X.columns.isin(["spend", "plan"])].all()
    assert_array_equal(model.explain(rows, background).values, values)
    assert_allclose(model.explain(rows[4:5], background).values, values[4:5], atol=1e-6)


def test_a_large_background_counts_in_full_and_a_row_stands_alone(model, monkeypatch):
    background = pd.concat([X, X[:301], X[:250]]).assign(age=30)
    rows = NEW.assign(age=30)
    values = assert_adds_up(model, rows, background).values
    assert not values[:, 0].any()
    assert_allclose(model.explain(rows[4:5], background).values, values[4:5], atol=1e-6)
    monkeypatch.setattr(shapley, "_MAX_ROWS_PER_BLOCK", 5)
    assert_allclose(model.explain(rows, background).values, values, atol=1e-6)


def test_sharing_out_the_background_changes_little(model, monkeypatch):
    background = pd.concat([X, X, X[:200]])
    shared = model.explain(NEW, background).values
    monkeypatch.setattr(shapley, "_GROUPS_PER_NETWORK", 10)
    in_full = model.explain(NEW, background).values
    assert 0 < np.linalg.norm(shared - in_full) < 0.03 * np.linalg.norm(in_full)


@pytest.mark.parametrize("n_groups", [1, 2, 3, 7, 10])
def test_every_group_and_every_network_has_its_weight(n_groups):
    weights = [0.4, 0.01, 0.25, 0.14]  # which need not add up to 1
    walkers = shapley._walkers([SimpleNamespace(weights=weights)])
    teams, found = shapley._teams(walkers, n_groups), np.zeros((n_groups, 4))
    for group, team in enumerate(teams):
        for walker in team:
            found[group, walker.network] += walker.weight
    assert_allclose(found.mean(axis=0), weights)
    assert_allclose(found.sum(axis=1), 0.8)
    assert sum(map(len, teams)) < 3 * len(walkers)


def test_values_add_up_where_a_whole_team_is_constant():
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    fitted = regressor().fit(rows[:200], rows[:200, 0])
    stacks = fitted._ensemble.stacks
    stacks.append(replace(stacks[0], first=0 * stacks[0].first))
    assert_adds_up(fitted, rows[:5], rows)


def test_of_more_than_1000_background_rows_the_same_are_taken(model):
    background = pd.concat([X] * 3)
    first, second = (model.explain(NEW[:2], background) for _ in range(2))
    assert_array_equal(first.values, second.values)
    total = first.base_values + first.values.sum(axis=1)
    assert_allclose(total, model.predict_proba(NEW[:2]))


def test_memory_does_not_grow_beyond_the_result():
    rows = np.random.default_rng(0).normal(size=(4000, 2))
    fitted = regressor().fit(rows[:100], rows[:100, 0])
    with threadpool_limits(1):  # or the peak depends on how the threads' blocks overlap
        few, many = (peak_bytes(fitted.explain, rows[:n], rows[:8]) for n in (1000, 4000))
    assert many - few < 1e6


@pytest.mark.filterwarnings("ignore")  # shap's own, of matplotlib and numpy
def test_shap_draws_it(model):
    import shap

    explanation = shap.Explanation(**model.explain(X[:20], X[:5]))[..., 1]
    axes = shap.plots.waterfall(explanation[3], show=False)
    assert any("age" in label.get_text() for label in axes.get_yticklabels())
    assert shap.plots.beeswarm(explanation, show=False).collections
    for some in (explanation, explanation[3]):
        assert shap.plots.bar(some, show=False).patches


def test_a_model_of_release_1_1_explains_and_says_to_refit_for_drift():
    old = load_model(Path(__file__).parents[1] / "fixtures/1.1/ensemble_ten_classes.npz")
    rows = pd.DataFrame(
        {"size": np.linspace(-2, 2, 6), "town": list(map("t{}".format, range(6)))}
    )
    assert_adds_up(old, rows, rows)
    with pytest.raises(ValueError, match="release 1.1.*Refit"):
        old.drift(rows)


def shops(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "price": rng.lognormal(size=n),
            "flag": rng.random(n) < 0.05,
            "plan": rng.choice(["a", "b", "c", None], n, p=[0.5, 0.3, 0.1, 0.1]),
            "town": [f"t{k}" for k in rng.zipf(1.2, n) % 5000],
            "code": rng.integers(3, size=n),
            "one": 1,
        }
    )


@pytest.fixture(scope="module")
def watched():
    rows = shops(1500, 0)
    return ensemble(categorical_features=["code"], max_time=1).fit(rows, rows["size"] > 0)


def test_fresh_rows_have_not_drifted(watched):
    for seed in range(1, 30):
        assert watched.drift(shops(200, seed).astype({"code": float}))["psi"].max() < 0.1
    same = pd.DataFrame(watched.drift(shops(1500, 0)))
    assert list(same) == ["feature", "psi", "new", "outside", "missing", "missing_in_fit"]
    assert not same[["psi", "outside"]].to_numpy().any()
    # The model keeps no level that one row alone has.
    texts = shops(1500, 0).select_dtypes(["object", "string"])
    lone = {name: (texts[name].value_counts() == 1).sum() / 1500 for name in texts}
    assert_allclose(same.new, [lone.get(name, 0) for name in same.feature])
    assert_allclose(same.missing, shops(1500, 0).isna().mean())
    assert_allclose(same.missing_in_fit, same.missing)


@pytest.mark.parametrize(
    ("name", "change", "share"),
    [
        ("size", lambda v: v + 1, None),
        ("price", lambda v: 100 * v, "outside"),
        ("price", lambda v: np.nan, "missing"),
        ("plan", lambda v: v.replace("b", "B"), "new"),
        ("town", lambda v: v.replace("t1", "first"), "new"),
        ("one", lambda v: 2, "outside"),
    ],
)
def test_a_change_shows_in_its_column_alone(watched, name, change, share):
    rows = shops(300, 1)
    found = pd.DataFrame(watched.drift(rows.assign(**{name: change(rows[name])})))
    found = found.set_index("feature")
    assert found.psi[name] > 0.25
    assert found.psi.drop(name).max() < 0.1
    assert share is None or found[share][name] > 0.25


@pytest.mark.parametrize(("n_repeats", "most"), [(1, 20_000), (2, 20_000), (1, 150)])
def test_cv_predictions_have_the_cv_loss(n_repeats, most):
    rows, y, counted = X.iloc[:, :5], SCORE > 0, np.arange(400) % 10 > 0
    fitted = ensemble(store_cv_predictions=True, n_repeats=n_repeats)
    with (
        patch.object(folds, "_MAX_HELD_OUT", most),
        patch.object(folds, "enough_for_rare_classes", lambda _: 0),
    ):
        found = fitted.fit(rows, y, counted).cv_predictions_
    assert np.isnan(found[~counted]).all()
    loss = log_loss(y[counted], found[counted])
    assert loss < fitted.baseline_loss_ / 2
    assert n_repeats > 1 or most < 400 or loss == pytest.approx(fitted.cv_loss_)
    assert not hasattr(
        fitted.set_params(store_cv_predictions=False).fit(rows, y), "cv_predictions_"
    )


@cut_short
def test_drift_sees_changes_among_rare_levels_and_beside_a_frequent_value():
    def draw(seed):
        rng = np.random.default_rng(seed)
        levels = {k: rng.integers(k, size=3000).astype(str) for k in (20, 1000)}
        return pd.DataFrame(
            {
                "store": np.char.add("s", levels[1000]),
                "region": np.char.add("r", levels[20]),
                "claim": rng.lognormal(size=3000) * (rng.random(3000) < 0.1),
            }
        )

    fitted, new = regressor(max_time=1e-3).fit(draw(0), np.arange(3000)), draw(1)
    assert fitted.drift(new)["psi"].max() < 0.02
    changed = new.assign(store="s7", claim=new.claim / 100).replace("r19", "north")
    assert fitted.drift(changed)["psi"].min() > 0.25
