"""Properties that every head must have."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from sklearn_bp._network.heads import HEADS, ClassHead, Tweedie


@pytest.mark.parametrize("loss", HEADS)
@given(seed=st.integers(0, 2**32), n_outputs=st.integers(1, 4))
def test_the_best_constant_is_a_minimum_and_has_the_stated_cost(loss, seed, n_outputs):
    rng, head = np.random.default_rng(seed), HEADS[loss].for_layer(n_outputs)
    n_classes = max(n_outputs, 2)
    stored = np.r_[:n_classes, rng.integers(n_classes, size=20)]
    if not isinstance(head, ClassHead):
        stored = (rng.poisson(3.0, (20, n_outputs)) + (not head.has_zero)) / 2
    y = head.targets(stored, n_outputs)
    mean = y.mean(axis=1)
    z = np.tile(head.best_constant(mean, 1e12)[:, np.newaxis], y.shape[1])
    losses, delta = head.loss_and_delta(z, y, np.empty)
    assert_allclose(delta.mean(axis=1), 0, atol=1e-9)
    cost = head.constant_cost(mean, lambda function: function(y).mean(axis=-1))
    assert cost == pytest.approx(losses.mean())


@pytest.mark.parametrize("loss", ["logistic", "softmax", "linear", "poisson"])
@given(seed=st.integers(0, 2**32), j=st.integers(0, 2), k=st.integers(0, 2))
def test_the_second_derivative_is_the_slope_of_delta(loss, seed, j, k):
    head, z = HEADS[loss].for_layer(3), np.random.default_rng(seed).normal(size=(3, 3))
    step = 1e-6 * np.eye(3)[:, [k]]
    above, below = (
        head.loss_and_delta(z + sign * step, np.eye(3), np.empty)[1][j] for sign in (1, -1)
    )
    h = head.output(z, np.empty_like(z))
    assert_allclose(head.second_derivative(h, j, k), (above - below) / 2e-6, atol=1e-6)


def sample(loss, seed, n_outputs):
    """Return a head, some z(L), and targets as the rows store them."""
    rng, head = np.random.default_rng(seed), HEADS[loss].for_layer(n_outputs)
    z = rng.normal(size=(n_outputs, 20))
    if isinstance(head, ClassHead):
        return head, z, rng.integers(max(n_outputs, 2), size=20)
    return head, z, (rng.poisson(1.0, (20, n_outputs)) + (not head.has_zero)) / 2


every_head = pytest.mark.parametrize("loss", HEADS)
samples = given(seed=st.integers(0, 2**32), n_outputs=st.integers(1, 4))


@every_head
@samples
def test_delta_is_the_slope_of_the_loss(loss, seed, n_outputs):
    head, z, stored = sample(loss, seed, n_outputs)
    y, step = head.targets(stored, n_outputs), 1e-6 * np.eye(n_outputs)[:, -1:]
    above, below = (head.loss_and_delta(z + e, y, np.empty)[0] for e in (step, -step))
    delta = head.loss_and_delta(z, y, np.empty)[1]
    assert_allclose(delta[-1], (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("loss", ["linear", "poisson", "tweedie", "gamma"])
@samples
def test_the_curvature_is_the_slope_of_delta_where_y_is_h(loss, seed, n_outputs):
    head, z, _ = sample(loss, seed, n_outputs)
    h = head.predict(z)
    above, below = (head.loss_and_delta(z + e, h, np.empty)[1] for e in (1e-6, -1e-6))
    assert_allclose(head.curvature(h), (above - below) / 2e-6, atol=1e-6)


@every_head
@samples
def test_the_deviance_is_scikit_learns_for_each_candidate(loss, seed, n_outputs):
    head, z, stored = sample(loss, seed, n_outputs)
    candidates = [head.expected(z), head.expected(-z)]
    outcomes = np.array([head.outcome(expected, stored) for expected in candidates])
    for expected, ours in zip(candidates, head.deviance(outcomes, stored), strict=True):
        if isinstance(head, ClassHead):
            theirs = metrics.log_loss(stored, expected.T, labels=range(len(expected)))
        else:
            options = {"power": head.power} if isinstance(head, Tweedie) else {}
            metric = getattr(metrics, head.metric)
            theirs = metric(stored.ravel(), expected.T.ravel(), **options)
            scaled = head.deviance(3 * expected, 3 * stored)
            assert_allclose(scaled, 3**head.degree * ours, atol=1e-12)
        assert ours.mean() == pytest.approx(theirs)


@given(seed=st.integers(0, 2**32), power=st.floats(1.001, 1.999))
def test_tweedie_has_the_stated_terms_at_any_power(seed, power):
    _, z, stored = sample("tweedie", seed, 1)
    head, y, h = Tweedie(power), stored.T, np.exp(z)
    losses, delta = head.loss_and_delta(z, y, np.empty)
    deviance = metrics.mean_tweedie_deviance(y[0], h[0], power=power)
    assert 2 * losses.mean() == pytest.approx(deviance)
    assert head.deviance(h, stored).mean() == pytest.approx(deviance)
    assert_allclose(delta, (h - y) * h ** (1 - power), atol=1e-12)
    above, below = (head.loss_and_delta(z + e, h, np.empty)[1] for e in (1e-6, -1e-6))
    assert_allclose(head.curvature(h), (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize(("power", "loss"), [(1 + 1e-9, "poisson"), (2 - 1e-9, "gamma")])
def test_tweedie_meets_its_neighbours_even_in_float32(power, loss):
    _, z, stored = sample(loss, 0, 2)
    ours = Tweedie(power).loss_and_delta(z.astype("f"), stored.T.astype("f"), np.empty)
    theirs = HEADS[loss].loss_and_delta(z, stored.T, np.empty)
    for part, exact in zip(ours, theirs, strict=True):
        assert part.dtype == np.float32
        assert_allclose(part, exact, rtol=1e-5, atol=1e-5)
