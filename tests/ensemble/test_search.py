"""What the search tries next, what it drops, and when it goes further."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor, load_model, save_model
from sklearn_bp._ensemble import members, proposals, workers
from sklearn_bp._ensemble.candidates import Candidate, Trial
from sklearn_bp._ensemble.members import MemberConfig
from sklearn_bp._ensemble.search import Search


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fitted(X, y, **options):
    return BPEnsembleRegressor(**{"cv": 3, "random_state": 0} | options).fit(X, y)


def weight_of(model, words):
    results = pd.DataFrame(model.cv_results_)
    return results.weight[results.encoding.str.contains(words)].sum()


def climb(loss_at, constant_loss=1.0):
    """Return the values of λ that a family tries, from 10."""
    config, family = MemberConfig(ramps=False, layers=(1,), alpha=10), []
    while config:
        family.append(Candidate(config=config, members=[None], loss=loss_at(config.alpha)))
        request = proposals.next_penalty(family, constant_loss)
        config = request and request.config
    return [candidate.config.alpha for candidate in family]


def test_the_penalty_is_strengthened_for_as_long_as_a_constant_is_better():
    # Each step gains too little to be followed up for its own sake.
    alphas = climb(lambda alpha: 1.1 - alpha * 1e-5 if alpha < 500 else 0.9)
    assert_allclose(alphas[:6], 10 * 2.5 ** np.arange(6))


def test_the_penalty_is_weakened_for_as_long_as_it_leaves_only_a_constant():
    assert min(climb(lambda alpha: 1 if alpha > 0.5 else 0.5)) < 0.5


def test_little_noise_gets_longer_runs_that_lower_the_error():
    X = normal(3000, 4)
    y = np.sin(2 * X[:, 0] + X[:, 1]) * X[:, 2] + np.cos(X[:, 3] * X[:, 0])

    def error(model):
        return np.mean((model.predict(X[1000:]) - y[1000:]) ** 2)

    model = fitted(X[:1000], y[:1000])
    with patch("sklearn_bp._ensemble.search._NOISY", 0):
        assert error(model) < 0.7 * error(fitted(X[:1000], y[:1000]))
    assert weight_of(model, "further") > 0.5


def test_much_noise_gets_none():
    X = normal(600, 4)
    results = pd.DataFrame(fitted(X, X[:, 0] + 2 * normal(600, seed=1)).cv_results_)
    assert set(results.layers) == {(32, 32), (32, 16, 16), (1,)}
    assert not results.encoding.str.contains("further").any()


def test_a_candidate_that_fails_its_trial_is_not_trained_in_the_other_folds():
    def n_members():
        with patch.object(workers, "train_member", wraps=members.train_member) as train:
            model = fitted(X, X[:, 0] + 2 * normal(400, seed=1), cv=5)
        return sum(call.args[0].test_slots is not None for call in train.mock_calls), model

    X = normal(400, 8)
    with patch.object(proposals, "_STEP", Trial(0.4, least_gain=1, most_loss=0)):
        count, model = n_members()
    # Each of two families has its first λ, and fails with two more and with one shrinking.
    assert count == 2 * (5 + 3 * 2)
    assert len(model.cv_results_["loss"]) == 3


@pytest.fixture(scope="module")
def prices():
    X = normal(2400, 6)
    mean = 50 * np.exp(X @ np.linspace(0.1, 0.4, 6))
    y = mean * np.exp(normal(2400, seed=1) / 20)
    return X[400:], mean[400:], fitted(X[:400], y[:400])


def test_effects_that_multiply_get_a_log_link_under_squared_error(prices):
    X, mean, model = prices
    assert weight_of(model, "log link") > 0.3
    assert np.median(abs(model.predict(X) / mean - 1)) < 0.06


def test_a_log_link_is_saved_and_explained(prices, tmp_path):
    X, _, model = prices
    save_model(model, tmp_path / "model")
    assert_allclose(load_model(tmp_path / "model").predict(X), model.predict(X), rtol=0)
    reasons = model.explain(X[:20], X[20:60])
    assert_allclose(
        reasons["values"].sum(axis=1) + reasons["base_values"], model.predict(X[:20])
    )
    assert np.argmax(abs(reasons["values"]).mean(axis=0)) >= 4
    assert (np.diff(model.feature_importances_[::2]) > 0).all()


def test_a_log_link_is_exported(prices):
    runtime = pytest.importorskip("onnxruntime")
    from sklearn_bp.onnx import to_onnx

    X, _, model = prices
    session = runtime.InferenceSession(to_onnx(model, X[:5]).SerializeToString())
    (found,) = session.run(
        None, {each.name: X[:, [k]] for k, each in enumerate(session.get_inputs())}
    )
    assert_allclose(found.ravel(), model.predict(X), rtol=1e-4)


@pytest.mark.parametrize("shift", [-2, 1000])
def test_no_log_link_is_tried_on_a_y_that_is_negative_or_far_from_zero(shift):
    X = normal(200, 2)
    with patch("sklearn_bp._ensemble.search._NEW_FAMILY", None):
        model = fitted(X, np.exp(X[:, 0] / 2) + shift)
    assert not any("log link" in words for words in model.cv_results_["encoding"])


def test_premiums_do_not_hang_on_the_seed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    y = (rng.random(3000) < 0.3) * np.exp(0.8 * X[:, 0]) * rng.lognormal(0, 1.7, 3000)
    a, b = (fitted(X, y, loss="poisson", cv=5, random_state=s).predict(X) for s in (0, 1))
    assert np.mean(abs(np.log(a / b)) > np.log(1.25)) < 0.05


def test_a_fit_that_is_cut_short_is_no_worse_than_guessing():
    X = normal(1400, 400)
    y = X[:, 0] + 2 * np.random.default_rng(1).logistic(size=1400) > 0
    with (
        patch.object(Search, "_go_on"),  # as if there were time for the first λ only
        pytest.warns(match="no better than a constant"),
    ):
        model = BPEnsembleClassifier(random_state=0).fit(X[:400], y[:400])
    assert min(model.cv_results_["loss"][:-1]) > 0.75
    assert log_loss(y[400:], model.predict_proba(X[400:])) < 0.71


def test_long_runs_are_kept_when_some_rows_were_in_no_training_fold():
    X, y = make_friedman1(2400, n_features=8, noise=0.05, random_state=0)
    model = fitted(X[:400], y[:400], cv=TimeSeriesSplit(2, test_size=50))
    assert weight_of(model, "further") > 0.5
    assert np.mean((model.predict(X[400:]) - y[400:]) ** 2) < 0.1
