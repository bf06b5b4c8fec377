"""Properties of the cost and its gradient, over random networks and data."""

from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from helpers import ACTIVATIONS, LOSSES, flat, one_hot
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax
from sklearn.neural_network import MLPClassifier

from sklearn_bp import backward, check_gradient, cost_and_gradient, forward
from sklearn_bp._rows import local

every_loss = pytest.mark.parametrize("loss", LOSSES)
every_activation = pytest.mark.parametrize("activation", ACTIVATIONS)


class Case(NamedTuple):
    thetas: list
    X: np.ndarray
    Y: np.ndarray
    alpha: float
    weights: np.ndarray | None
    container: type

    def evaluate(self, **options):
        X = self.container(self.X)
        return cost_and_gradient(
            self.thetas, X, self.Y, self.alpha, sample_weight=self.weights, **options
        )


@st.composite
def cases(draw, scales=(0.3, 1, 30, 300)):
    sizes = draw(st.lists(st.integers(1, 4), min_size=2, max_size=5))
    m, K = draw(st.integers(1, 9)), sizes[-1]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    scale, density = draw(st.sampled_from(scales)), draw(st.sampled_from([1, 0.4]))
    weights = rng.integers(0, 4, m) + np.eye(m, dtype=int)[0]
    return Case(
        [scale * rng.normal(size=(units, inputs + 1)) for inputs, units in pairwise(sizes)],
        rng.normal(size=(m, sizes[0])) * (rng.random((m, sizes[0])) < density),
        np.eye(max(K, 2))[rng.integers(max(K, 2), size=m)][:, -K:],
        draw(st.sampled_from([0, 0.1, 3])),
        draw(st.sampled_from([None, weights, weights * rng.uniform(0.1, 2, m)])),
        draw(st.sampled_from([np.asarray, sparse.csr_array])),
    )


def assert_same(actual, expected, tol=1e-9):
    assert actual[0] == pytest.approx(expected[0], rel=tol, abs=tol)
    size = max(abs(flat(expected[1])).max(), 1)
    assert_allclose(flat(actual[1]), flat(expected[1]), rtol=0, atol=tol * size)


G = {
    "logistic": (expit, lambda z: expit(z) * (1 - expit(z))),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": (lambda z: z * (z > 0), lambda z: z > 0),
    "identity": (lambda z: z, lambda z: 1),
}


def one_row(thetas, x, y, activation, loss):
    """The textbook algorithm: return the row's loss, z, [1; a] and δ."""
    g, slope = G[activation]
    zs, inputs = [], []
    for theta in thetas:
        inputs.append(np.append(1, g(zs[-1]) if zs else x))
        zs.append(theta @ inputs[-1])
    z, h = zs[-1], expit(zs[-1])
    if loss == "squared_error":
        term, delta = ((h - y) ** 2).sum() / 2, (h - y) * h * (1 - h)
    elif loss == "softmax" and len(z) > 1:
        term, delta = -y @ log_softmax(z), np.exp(log_softmax(z)) - y
    else:
        term, delta = -y @ log_expit(z) - (1 - y) @ log_expit(-z), h - y
    deltas = [delta]
    for layer in range(len(thetas) - 1, 0, -1):
        deltas.insert(0, thetas[layer][:, 1:].T @ deltas[0] * slope(zs[layer - 1]))
    return term, zs, inputs, deltas


def row_by_row(case, activation, loss):
    weights = np.ones(len(case.X)) if case.weights is None else case.weights
    total, Deltas = 0, [np.zeros_like(theta) for theta in case.thetas]
    for x, y, s in zip(case.X, case.Y, weights, strict=True):
        term, _, inputs, deltas = one_row(case.thetas, x, y, activation, loss)
        total += s * term
        for Delta, delta, a in zip(Deltas, deltas, inputs, strict=True):
            Delta += s * np.outer(delta, a)
    m = weights.sum()
    J, gradients = total / m, [Delta / m for Delta in Deltas]
    for theta, gradient in zip(case.thetas, gradients, strict=True):
        J += case.alpha / (2 * m) * (theta[:, 1:] ** 2).sum()
        gradient[:, 1:] += case.alpha / m * theta[:, 1:]
    return J, gradients


@every_loss
@every_activation
@given(case=cases())
def test_equals_a_loop_over_rows(case, activation, loss):
    actual = case.evaluate(activation=activation, loss=loss)
    assert_same(actual, row_by_row(case, activation, loss))


@every_loss
@every_activation
@given(case=cases(scales=(0.3, 1, 10)))
def test_gradient_equals_finite_differences(case, activation, loss):
    options, step = {"activation": activation, "loss": loss}, 1e-6
    if activation == "relu":
        assume(all(abs(z).min() > 0.01 for z in forward(case.thetas, case.X, **options).z))
    J, gradients = case.evaluate(**options)
    rng = np.random.default_rng(0)
    for layer, gradient in enumerate(gradients):
        direction = rng.normal(size=gradient.shape)
        costs = []
        for sign in (1, -1):
            thetas = list(case.thetas)
            thetas[layer] = thetas[layer] + sign * step * direction
            costs.append(case._replace(thetas=thetas).evaluate(**options)[0])
        numerical = (costs[0] - costs[1]) / (2 * step)
        expected = pytest.approx(numerical, rel=1e-5, abs=1e-8 * (1 + J))
        assert (gradient * direction).sum() == expected


@every_loss
@given(case=cases(scales=(0.3, 3)), activation=st.sampled_from(ACTIVATIONS))
def test_forward_and_backward_equal_the_loop(case, activation, loss):
    X, options = case.container(case.X), {"activation": activation, "loss": loss}
    z, a = forward(case.thetas, X, **options)
    deltas = backward(case.thetas, X, case.Y, **options)
    _, zs, inputs, expected = one_row(case.thetas, case.X[-1], case.Y[-1], activation, loss)
    is_softmax = loss == "softmax" and len(zs[-1]) > 1
    h = np.exp(log_softmax(zs[-1])) if is_softmax else expit(zs[-1])
    wanted = [*zs, *(a[1:] for a in inputs[1:]), h, *expected]
    for matrix, row in zip([*z, *a, *deltas], wanted, strict=True):
        assert matrix.shape == (len(case.X), len(row))
        assert_allclose(matrix[-1], row, atol=1e-9)


@given(cases(scales=(0.3, 3)))
def test_biases_are_not_penalised(case):
    J, gradients = case._replace(alpha=5).evaluate()
    J_0, gradients_0 = case._replace(alpha=0).evaluate()
    m = len(case.X) if case.weights is None else case.weights.sum()
    assert J - J_0 == pytest.approx(
        5 / (2 * m) * sum((t[:, 1:] ** 2).sum() for t in case.thetas)
    )
    for with_penalty, without in zip(gradients, gradients_0, strict=True):
        assert_allclose(with_penalty[:, 0], without[:, 0], rtol=0, atol=0)


@every_loss
@given(case=cases())
def test_integer_weights_equal_repeated_rows(case, loss):
    counts = (np.arange(len(case.X)) + 2) % 4
    X, Y = case.X.repeat(counts, axis=0), case.Y.repeat(counts, axis=0)
    repeated = case._replace(X=X, Y=Y, weights=None).evaluate(loss=loss)
    assert_same(case._replace(weights=counts).evaluate(loss=loss), repeated)


@given(cases(), st.integers(1, 5), st.randoms())
def test_row_order_and_block_size_do_not_matter(case, length, random):
    order = random.sample(range(len(case.X)), len(case.X))
    weights = None if case.weights is None else case.weights[order]
    shuffled = case._replace(X=case.X[order], Y=case.Y[order], weights=weights)
    borders = [slice(i, min(i + length, len(order))) for i in range(0, len(order), length)]
    with patch.object(local, "block_borders", return_value=borders):
        in_blocks = shuffled.evaluate()
    assert_same(in_blocks, case.evaluate())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cost_is_exact_at_any_saturation(dtype):
    X = np.ones((1, 1), dtype)
    J, (gradient,) = cost_and_gradient([np.array([[0, -1e4]], dtype)], X, [[1]])
    assert (J, gradient.tolist(), gradient.dtype) == (1e4, [[-1, -1]], dtype)
    J, (gradient,) = cost_and_gradient([np.array([[0, 50]], dtype)], X, [[1]])
    assert_allclose([J, -gradient[0, 1]], np.exp(-50), rtol=1e-6)


def test_published_values():
    weights = np.arange(1, 19) / 10
    thetas = [weights[:6].reshape(2, 3, order="F"), weights[6:].reshape(4, 3, order="F")]
    X, Y = np.cos([[1, 2], [3, 4], [5, 6]]), np.eye(4)[[3, 1, 2]]
    published = """
        0.766138 0.979897 -0.027540 -0.035844 -0.024929 -0.053862 0.883417 0.568762 0.584668
        0.598139 0.459314 0.344618 0.256313 0.311885 0.478337 0.368920 0.259771 0.322331"""
    J, gradients = cost_and_gradient(thetas, X, Y)
    assert J == pytest.approx(7.4070, abs=5e-5)
    by_column = flat([gradient.T for gradient in gradients])
    assert_allclose(by_column, np.array(published.split(), float), rtol=0, atol=5e-7)
    assert cost_and_gradient(thetas, X, Y, 3)[0] == pytest.approx(16.457, abs=5e-4)


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_mlp_classifier_minimises_the_same_cost(iris, loss):
    X, y = iris
    mlp = MLPClassifier(4, "logistic", solver="lbfgs", alpha=1, tol=1e-7, random_state=0)
    mlp.set_params(max_iter=5000).fit(X, one_hot(y) if loss == "logistic" else y)
    thetas = [np.c_[b, w.T] for w, b in zip(mlp.coefs_, mlp.intercepts_, strict=True)]
    J, gradients = cost_and_gradient(thetas, X, one_hot(y), 1, loss=loss)
    assert J == pytest.approx(mlp.loss_, rel=1e-10)
    assert abs(flat(gradients)).max() < 1e-4


@pytest.mark.parametrize("loss", ["linear", "poisson", "tweedie", "gamma"])
@every_activation
@given(case=cases(scales=(0.3, 0.7)), power=st.floats(1.01, 1.99))
def test_the_gradient_for_quantities_equals_finite_differences(
    case, activation, loss, power
):
    options = {"activation": activation, "loss": loss}
    if loss == "tweedie":
        options["power"] = power
    z, a = forward(case.thetas, case.X, **options)
    assume(activation != "relu" or all(abs(part).min() > 0.01 for part in z))
    Y = np.random.default_rng(0).poisson(2.0, case.Y.shape) / 2 + (loss == "gamma") / 10
    assert_allclose(a[-1], z[-1] if loss == "linear" else np.exp(z[-1]))
    delta = 1 - Y / a[-1] if loss == "gamma" else a[-1] - Y
    if loss == "tweedie":
        delta *= a[-1] ** (1 - power)
    assert_allclose(backward(case.thetas, case.X, Y, **options)[-1], delta)
    X = case.container(case.X)
    assert check_gradient(
        case.thetas, X, Y, case.alpha, sample_weight=case.weights, **options
    )
