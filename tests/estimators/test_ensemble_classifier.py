"""BPEnsembleClassifier."""

import pickle
from itertools import count
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import cut_short, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from tables import customers, ensemble
from threadpoolctl import threadpool_limits

from sklearn_bp import BPEnsembleClassifier
from sklearn_bp._ensemble import budget, folds
from sklearn_bp._rows import base
from sklearn_bp._rows.local import BlockRows

X, SCORE = customers()
y = SCORE > 0
X_NEW, NEW_SCORE = customers(3000, seed=1)


def test_it_beats_boosted_trees_and_knows_its_loss():
    model = BPEnsembleClassifier(random_state=0).fit(X, y)
    loss = log_loss(NEW_SCORE > 0, model.predict_proba(X_NEW))
    typed = {"plan": "category"}
    trees = HistGradientBoostingClassifier().fit(X.astype(typed), y)
    assert loss < 0.9 * log_loss(NEW_SCORE > 0, trees.predict_proba(X_NEW.astype(typed)))
    assert model.cv_loss_ == pytest.approx(loss, rel=0.3)
    assert model.baseline_loss_ == pytest.approx(log_loss(y, [y.mean()] * 400), rel=1e-3)

    results = pd.DataFrame(model.cv_results_)
    assert list(results) == ["layers", "encoding", "alpha", "loss", "weight", "seconds"]
    assert results.weight.sum() == pytest.approx(1)
    assert results.weight[results.loss.idxmin()] > 0
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


def on_shuffled_labels(n_rows, seed):
    rng = np.random.default_rng(seed)
    rows = X[:n_rows].assign(many=rng.integers(100, size=n_rows))
    model = ensemble(cv=3, categorical_features=["many"])
    return model.fit(rows, rng.permutation(y[:n_rows]))


def test_the_loss_does_not_flatter_shuffled_labels():
    ratios = []
    for seed in range(6):
        with pytest.warns(ConvergenceWarning, match="no better than a constant") as seen:
            model = on_shuffled_labels(300, seed)
        assert f"cv_loss_ is {model.cv_loss_:.4g}" in str(seen[0].message)
        ratios.append(model.cv_loss_ / model.baseline_loss_)
    assert np.mean(ratios) > 0.995


def test_nor_does_it_on_thirty_rows():
    # About one shuffle in twenty of so few labels truly fits a column.
    with pytest.warns(ConvergenceWarning, match="no better than a constant") as seen:
        models = [on_shuffled_labels(30, seed) for seed in range(20)]
    assert len(seen) >= 18
    assert np.mean([model.cv_loss_ / model.baseline_loss_ for model in models]) > 0.995


def test_nothing_to_learn_gives_the_class_frequencies():
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        model = ensemble().fit(np.ones((100, 2)), np.arange(100) < 20)
    assert_allclose(model.predict_proba([[1, 5]]), [[0.8, 0.2]], atol=0.01)
    assert model.feature_importances_.tolist() == [0.5, 0.5]


def test_noise_ranks_last_however_many_its_levels():
    rows, score = customers(1500)
    towns = np.random.default_rng(0).integers(300, size=1500)
    rows = rows.assign(town=[f"t{town}" for town in towns])
    model = ensemble().fit(rows, score > 0)
    importances = pd.Series(model.feature_importances_, rows.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances[["age", "spend", "plan"]].min() > 0.1
    assert importances[["active", "noise", "town"]].between(0, 0.02).all()


@pytest.mark.parametrize("n_classes", [2, 12])
def test_many_levels_are_told_by_their_targets(n_classes):
    towns = np.random.default_rng(0).integers(300, size=4000)
    rows, labels = np.char.add("t", towns.astype(str))[:, np.newaxis], towns % n_classes
    assert (
        ensemble().fit(rows[:3000], labels[:3000]).score(rows[3000:], labels[3000:]) > 0.9
    )


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_in_one_fold(cv):
    rng = np.random.default_rng(0)
    who = rng.integers(100, size=600)
    rows, labels = rng.normal(size=(100, 3))[who], rng.integers(2, size=100)[who]
    rows += rng.normal(0, 1e-3, rows.shape)  # exact copies would share a fold anyway
    assert ensemble(cv=3).fit(rows, labels).cv_loss_ < 0.4
    with pytest.warns(ConvergenceWarning, match="no better than a constant"):
        model = ensemble(cv=cv).fit(rows, labels, groups=[f"c{i}" for i in who])
    assert model.cv_loss_ > 0.65


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(1, test_size=0.3, random_state=0),
        iter([(np.arange(400) < 300, np.arange(400) >= 300)]),
    ],
)
def test_any_splitter(cv):
    assert ensemble(cv=cv).fit(X, y).score(X_NEW, NEW_SCORE > 0) > 0.85


def test_the_newest_rows_are_learned_under_splits_in_time_order():
    late = np.arange(400) >= 330
    rows, labels = X.assign(plan=X.plan.mask(late, "new")), np.where(late, 2, y)
    assert (
        ensemble(cv=TimeSeriesSplit(3)).fit(rows, labels).score(rows[late], labels[late])
        > 0.9
    )


def test_a_column_that_is_constant_within_each_fold_can_be_important():
    site = np.arange(400) // 50
    rows = X[["noise"]].assign(size=site % 2 + site / 100)
    model = ensemble(cv=GroupKFold(8)).fit(rows, site % 2, groups=site)
    assert model.feature_importances_[1] > 0.95


def test_a_table_of_ids_alone_gives_the_class_frequencies():
    ids = [[f"id{i}"] for i in range(100)]
    with pytest.warns(UserWarning, match="differs in every row|no better than a constant"):
        model = ensemble().fit(ids, np.arange(100) < 20)
    assert_allclose(model.predict_proba([["other"]]), [[0.8, 0.2]], atol=0.01)


@cut_short
def test_a_wide_table_takes_memory_in_proportion():
    rows = np.random.default_rng(0).normal(size=(16, 3000))
    dense_map = 12_000 * 9_000 * 4
    assert peak_bytes(ensemble(max_time=1e-3).fit, rows, np.arange(16) % 2) < dense_map / 2


def test_repeats_average_more_networks():
    once, often = (ensemble(n_repeats=n).fit(X, y) for n in (1, 8))
    few, many = (sum(len(s.weights) for s in m._ensemble.stacks) for m in (once, often))
    assert few <= 15 < many


def test_few_rows_many_columns_and_a_class_of_one():
    rng = np.random.default_rng(0)
    labels = np.array(["a", "b"])[np.arange(130) % 2].astype(object)
    rows = rng.normal(size=(130, 200)) + (labels == "a")[:, np.newaxis]
    labels[0] = "lone"
    model = BPEnsembleClassifier(random_state=0).fit(rows[:30], labels[:30])
    assert model.classes_.tolist() == ["a", "b", "lone"]
    assert model.score(rows[30:], labels[30:]) > 0.95


def test_weights():
    plain = ensemble().fit(X, SCORE > 3)
    balanced = ensemble(class_weight="balanced").fit(X, SCORE > 3)
    recalls = [recall_score(NEW_SCORE > 3, m.predict(X_NEW)) for m in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.05
    assert balanced.baseline_loss_ == pytest.approx(np.log(2), rel=1e-3)
    by_class = ensemble(class_weight={True: 4}).fit(X, y)
    by_row = ensemble().fit(X, y, sample_weight=(1 + 3 * y) / 1024)
    assert_array_equal(by_row.predict_proba(X), by_class.predict_proba(X))


def test_rows_of_weight_zero_have_no_say():
    counted = np.arange(400) < 300
    other = X.assign(age=X.age.where(counted, 999), plan=X.plan.where(counted, "x"))
    first = ensemble().fit(X, y, counted)
    second = ensemble().fit(other, np.where(counted, y, ~y), counted)
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_the_same_bits_for_any_jobs_and_threads(backend, capsys):
    rows, score = customers(9000)
    with threadpool_limits(1):
        serial = ensemble().fit(rows, score > 0)
    with joblib.parallel_config(backend):
        parallel = ensemble(n_jobs=2, verbose=1).fit(rows, score > 0)
    assert_equal(*(model.__getstate__()["_ensemble"] for model in (parallel, serial)))
    assert_array_equal(parallel.feature_importances_, serial.feature_importances_)
    n = len(serial.cv_results_["loss"])
    assert f"{n}/{n}" in capsys.readouterr().err


def test_max_time_ends_the_search():
    def fit(max_time):
        """Fit on a clock that ticks once whenever it is read."""
        with patch.object(budget, "now", (clock := count()).__next__):
            return ensemble(max_time=max_time).fit(X, y), next(clock)

    full, ticks = fit(None)
    for limit in (ticks // 2, ticks // 5, ticks // 8, ticks // 10):
        model, used = fit(limit)
        assert 0.5 * limit < used < 1.2 * limit
        assert len(model.cv_results_["loss"]) < len(full.cv_results_["loss"])
        assert model.score(X_NEW, NEW_SCORE > 0) > 0.85


def test_a_wide_table_gets_no_ramps_if_time_is_short():
    with patch.object(budget, "now", count().__next__):  # so reading takes a second
        short, long = (ensemble(max_time=limit).fit(X, y) for limit in (10, 1000))
    assert not any("bins" in words for words in short.cv_results_["encoding"])
    assert any("bins" in words for words in long.cv_results_["encoding"])


def test_short_of_time_a_long_table_goes_on_with_the_rows_that_it_can_afford():
    def tick(self, kernel):
        clock[0] += self.shape[0]
        sizes.append(self.shape[0])
        return summed(self, kernel)

    clock, sizes, summed, (rows, score) = [0], [], BlockRows.sum, customers(8000)
    with (
        patch.object(folds, "_MAX_SEARCHED", 60),
        patch.object(base, "_RARE_ROWS", 1),
        patch.object(budget, "now", lambda: clock[0]),
        patch.object(BlockRows, "sum", tick),
    ):
        results = ensemble(max_time=80_000).fit(rows, (score > 0) ^ rows.active).cv_results_
    assert 300 < max(sizes) < 4000
    assert clock[0] < 1.2 * 80_000
    *on_the_sample, on_more_rows, _constant = results["loss"]
    assert on_more_rows < 0.9 * min(on_the_sample)


def test_a_large_table_is_searched_on_a_sample_and_finished_on_all_rows():
    with patch.object(folds, "_MAX_SEARCHED", 60), patch.object(base, "_RARE_ROWS", 1):
        results = pd.DataFrame(ensemble().fit(X_NEW, NEW_SCORE > 0).cv_results_)
    whole = results.encoding.str.contains("all rows")
    assert results.loss[whole].min() < 0.9 * results.loss[~whole].min()
    assert results.weight[whole].sum() > 0.8


def test_a_failed_fit_changes_nothing():
    model = ensemble().fit(X, y)
    before = pickle.dumps(model)
    for labels, message in [
        (np.c_[y, y], "multilabel"),
        (y[1:], "399"),
        (y * 0, "one class"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X[["age"]], labels)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", ensemble().get_params())
def test_every_parameter_is_checked_by_name(name):
    with pytest.raises(ValueError, match=f"The '{name}' parameter must be"):
        ensemble(**{name: -1.5}).fit(X, y)
