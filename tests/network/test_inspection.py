"""hidden_activations and input_gradient."""

from itertools import pairwise

import numpy as np
import pytest
from helpers import ACTIVATIONS, LOSSES, cut_short, small
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_bp import BPClassifier, forward


def assert_is_the_slope(model, X):
    gradient = model.input_gradient(X)
    assert gradient.shape == (*model.decision_function(X).shape, X.shape[1])
    for j, step in enumerate(1e-6 * np.eye(X.shape[1])):
        rise = model.decision_function(X + step) - model.decision_function(X - step)
        assert_allclose(gradient[..., j], rise / 2e-6, rtol=1e-5, atol=1e-7)
    assert_allclose(model.input_gradient(sparse.csr_array(X)), gradient)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@settings(max_examples=25)
@given(
    sizes=st.lists(st.integers(1, 4), min_size=2, max_size=4), seed=st.integers(0, 2**16)
)
def test_the_input_gradient_equals_finite_differences(sizes, seed, activation, loss):
    rng = np.random.default_rng(seed)
    thetas = [rng.normal(size=(units, inputs + 1)) for inputs, units in pairwise(sizes)]
    X = rng.normal(size=(5, sizes[0]))
    assume(all(abs(z).min() > 1e-4 for z in forward(thetas, X, activation=activation).z))
    assert_is_the_slope(
        BPClassifier.from_thetas(thetas, activation=activation, loss=loss), X
    )


@cut_short
def test_the_input_gradient_of_two_labels(multilabel):
    X, Y = multilabel
    assert_is_the_slope(small(max_iter=5).fit(X, Y[:, :2]), X)


@cut_short
def test_hidden_activations(digits):
    X, y = digits
    model = small((200, 7), activation="tanh", max_iter=2).fit(X, y)
    _, a = forward(model.thetas_, X, activation="tanh")
    assert_allclose(model.hidden_activations(X), a[1], atol=1e-12)
    assert_allclose(model.hidden_activations(X, layer=0), a[0], atol=1e-12)
    for layer in (2, -3, 0.5):
        with pytest.raises(ValueError, match="one of the 2 hidden layers"):
            model.hidden_activations(X, layer)
