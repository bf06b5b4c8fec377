"""Each step of the ensemble, on a table where it matters."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold
from tables import ensemble

from sklearn_bp import BPEnsembleRegressor
from sklearn_bp._encoder.base import Basis
from sklearn_bp._encoder.knots import Knots
from sklearn_bp._ensemble.output import Output
from sklearn_bp._ensemble.selection import greedy_weights, nested_weights, share_out
from sklearn_bp._ensemble.splitting import Splitter
from sklearn_bp._ensemble.targets import Targets
from sklearn_bp._network.heads import Linear
from sklearn_bp._table.column import Column
from sklearn_bp._table.frame import Frame
from sklearn_bp._table.table import ColumnOptions, read_table
from sklearn_bp._training.train import train


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def quantities(y):
    return Targets(
        values=y[:, np.newaxis],
        sample_weight=np.ones(len(y)),
        n_outputs=1,
        head=Linear(),
        offset=np.zeros(1),
        unit=np.ones(1),
        extremes=np.array([[y.min()], [y.max()]]),
    )


@pytest.fixture
def _no_further():
    """Leave out the long runs, which make up for much that an earlier step might miss."""
    with patch("sklearn_bp._ensemble.search._NOISY", 0):
        yield


def tried(X, y, **options):
    """Return the candidates that are networks."""
    model = BPEnsembleRegressor(cv=2, random_state=0, **options).fit(X, y)
    return pd.DataFrame(model.cv_results_).query("encoding != 'constant'")


@pytest.mark.usefixtures("_no_further")
def test_ramps_learn_thresholds_that_the_scaled_value_cannot():
    X = np.random.default_rng(0).random((3000, 1))
    results = pd.DataFrame(ensemble().fit(X, X[:, 0] * 12 % 2 > 1).cv_results_)
    ramps = results.encoding.str.contains("bins")
    assert results.loss[ramps].min() < 0.7 * results.loss[~ramps].min()


def test_a_long_tail_gets_knots_of_its_own():
    values = np.exp(2 * normal(20_000))
    knots = Knots.learn(
        0, "value", Column("numbers", values), Basis(np.ones(20_000, bool), 4)
    ).knots
    assert np.count_nonzero(knots > np.quantile(values, 0.8)) >= 3


@pytest.mark.parametrize("noise", [0, 1.5])
def test_the_climb_weakens_the_penalty_on_clean_data_and_strengthens_it_on_noisy(noise):
    X = normal(300, 8 if noise else 3)
    results = tried(X, X[:, 0] + noise * normal(300, seed=1))
    plain = results[~results.encoding.str.contains("shrunk")]
    assert plain.alpha.max() > 10 if noise else plain.alpha.min() < 0.5


@pytest.mark.usefixtures("_no_further")
def test_shrinking_ignores_columns_of_noise():
    X = normal(400, 40)
    results = tried(X, X[:, 0] + abs(X[:, 1]))
    shrunk = results.encoding.str.contains("shrunk")
    assert results.loss[shrunk].min() < 0.5 * results.loss[~shrunk].min()


def test_shrinking_ends_once_it_gains_nothing():
    X = normal(400, 1)  # whose one column has nothing to give way to
    results = tried(X, X[:, 0] + normal(400, seed=1))
    assert results.encoding.str.contains("shrunk 1").any()
    assert not results.encoding.str.contains("shrunk 3").any()


@pytest.mark.usefixtures("_no_further")
def test_members_stop_sooner_on_a_small_table():
    def iterations():
        def counted(*args):
            counts.append(len((result := train(*args)).costs))
            return result

        counts = []
        with patch("sklearn_bp._ensemble.members.train", counted):
            BPEnsembleRegressor(cv=KFold(2), random_state=0).fit(X, y)
        return np.mean(counts)

    X = normal(1000, 6)
    y = X[:, 1] * X[:, 2] + normal(1000, seed=1)
    with patch("sklearn_bp._ensemble.families._MANY_ROWS", 0):
        as_if_large = iterations()
    assert iterations() < 0.7 * as_if_large


def test_duplicates_start_from_a_stronger_penalty():
    X = normal(150, 4)
    y = X[:, 0] + normal(150, seed=1)
    once, thrice = (tried(np.tile(X, (n, 1)), np.tile(y, n)).alpha[0] for n in (1, 3))
    assert thrice == 3 * once


def test_a_column_that_is_constant_within_each_fold_has_its_importance():
    X = np.column_stack([np.arange(400) // 100, normal(400)])
    model = BPEnsembleRegressor(cv=KFold(4), random_state=0)
    assert model.fit(X, X[:, 0] + X[:, 1] / 5).feature_importances_[0] > 0.5


def test_many_outputs_get_wider_layers():
    X = normal(200, 2)
    narrow, wide = (tried(X, X @ normal(2, k)).layers[0][0] for k in (2, 11))
    assert wide > narrow


def test_the_average_cancels_opposite_errors():
    y, error = normal(200), normal(200, seed=1)
    outcomes = np.array([[y + error], [y - error], [y + 3]])
    assert_allclose(greedy_weights(outcomes, quantities(y)), [0.5, 0.5, 0])


def test_heavier_picks_keep_more_networks_and_every_fold_has_its_say():
    kept = share_out(np.array([0.05, 0.5, 0.2, 0.05, 0.1, 0.1]), 5)
    assert list(map(len, kept)) == [1, 5, 4, 1, 2, 2]
    assert all(len(set(folds)) == len(folds) for folds in kept)
    assert np.bincount(np.concatenate(kept)).tolist() == [3] * 5


@pytest.mark.usefixtures("_no_further")
def test_the_refit_learns_from_rows_that_a_fold_held_out():
    X = normal(1200, 3)
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2]

    def error():
        model = BPEnsembleRegressor(cv=2, random_state=0).fit(X[:200], y[:200])
        return np.mean((model.predict(X[200:]) - y[200:]) ** 2)

    with patch("sklearn_bp._ensemble.refit._REFIT_ITERATIONS", 1):
        without = error()
    assert error() < 0.8 * without


def test_the_loss_is_of_an_average_that_other_rows_picked():
    y, parts = np.zeros(10), np.arange(10) % 2
    outcomes = np.array([[parts], [1 - parts]], float)  # each is right on one part only
    assert_allclose(nested_weights(outcomes, quantities(y), parts), [parts, 1 - parts])


@pytest.mark.parametrize("overshoots", [False, True])
def test_the_limits_draw_in_only_if_the_extreme_predictions_overshoot(overshoots):
    y = np.linspace(-1, 1, 1000) ** 3
    predictions = (
        np.where(np.arange(1000) % 50 == 25, 9 * np.sign(y), y) if overshoots else y
    )
    output = Output.learn(quantities(y), np.arange(1000), predictions[np.newaxis])
    limit = 0.94 if overshoots else 1
    assert_allclose(output(np.array([[-9], [9]])), [[-limit], [limit]], atol=0.005)


def test_duplicates_share_a_part():
    X, y = normal(100, 3).repeat(3, axis=0), normal(100).repeat(3)
    splitter = Splitter(cv=2, n_repeats=1, X=X, y=y, groups=None)
    table = read_table(Frame(X), ColumnOptions())
    parts = splitter.partition(table, np.ones(300, bool), np.random.default_rng(0)).parts
    assert not np.ptp(parts.reshape(100, 3), axis=1).any()


def test_cv_loss_comes_from_the_nested_weights():
    def only_the_first(outcomes, targets, parts):
        return np.eye(len(outcomes))[:, [0] * len(parts)]

    X = normal(200, 2)
    with patch("sklearn_bp._ensemble.selection.nested_weights", only_the_first):
        model = BPEnsembleRegressor(cv=2, random_state=0).fit(X, X[:, 0] * X[:, 1])
    assert model.cv_loss_ == pytest.approx(model.cv_results_["loss"][0], rel=1e-4)


def test_only_the_members_that_are_kept_are_stacked():
    X = normal(200, 4)
    with patch.multiple(
        "sklearn_bp._ensemble.selection", _NETWORKS=1, _NETWORKS_PER_FOLD=0
    ):
        model = ensemble(cv=3).fit(X, X[:, 0] + normal(200, seed=1) > 0)
    n_picks = np.count_nonzero(model.cv_results_["weight"])
    assert sum(len(stack.weights) for stack in model._ensemble.stacks) == n_picks


def test_quantiles_whose_lines_cross_keep_their_order():
    X = normal(200, 1)
    model = BPEnsembleRegressor(cv=2, quantiles=[0.9, 0.1], random_state=0)
    model.fit(X, X[:, 0] + normal(200, seed=1))
    model._ensemble.quantiles.multiples[:] = [[-1, 1], [0, 0]]
    high, low = model.predict_quantiles(X).T
    assert (high >= low).all()
