"""Properties that every head must have."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_bp._network.heads import HEADS, ClassHead


@pytest.mark.parametrize("loss", HEADS)
@given(seed=st.integers(0, 2**32), n_outputs=st.integers(1, 4))
def test_the_best_constant_is_a_minimum_and_has_the_stated_cost(loss, seed, n_outputs):
    rng, head = np.random.default_rng(seed), HEADS[loss].build(n_outputs)
    n_classes = max(n_outputs, 2)
    stored = np.r_[:n_classes, rng.integers(n_classes, size=20)]
    if not isinstance(head, ClassHead):
        stored = rng.poisson(3.0, (20, n_outputs)) / 2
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
    head, z = HEADS[loss].build(3), np.random.default_rng(seed).normal(size=(3, 3))
    step = 1e-6 * np.eye(3)[:, [k]]
    above, below = (
        head.loss_and_delta(z + sign * step, np.eye(3), np.empty)[1][j] for sign in (1, -1)
    )
    h = head.output(z, np.empty_like(z))
    assert_allclose(head.second_derivative(h, j, k), (above - below) / 2e-6, atol=1e-6)
