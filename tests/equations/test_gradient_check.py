import numpy as np
import pytest
from helpers import ACTIVATIONS, LOSSES, one_hot, small

from sklearn_bp import check_gradient, cost_and_gradient


def network(width):
    rng = np.random.default_rng(0)
    shapes = [(width, 5), (width, width + 1), (3, width + 1)]
    return [rng.normal(size=shape) / np.sqrt(shape[1]) for shape in shapes]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("width", [3, 40])
def test_passes_the_true_gradient(iris, width, activation, loss):
    X, y = iris
    options = {"activation": activation, "loss": loss, "sample_weight": y + 1}
    result = check_gradient(network(width), X, one_hot(y), 1, **options)
    assert result.passed is True
    assert result.relative_error == max(result.layer_errors) < 1e-6
    assert "passed" in str(result)


def test_passes_at_a_minimum_in_float32_and_on_large_features(iris):
    X, y = iris
    at_minimum = small(tol=0, alpha=1).fit(X, y).thetas_
    assert check_gradient(at_minimum, X, one_hot(y), 1)
    single = [theta.astype(np.float32) for theta in network(3)]
    assert check_gradient(single, X.astype(np.float32), one_hot(y))
    assert check_gradient(network(3), 1000 * X, one_hot(y))


def scaled(gradient, theta):
    return gradient * 1.001


def penalised_bias(gradient, theta):
    return gradient + np.c_[theta[:, :1], 0 * theta[:, 1:]] / 150


def not_a_number(gradient, theta):
    return gradient * np.nan


@pytest.mark.parametrize("fault", [scaled, penalised_bias, not_a_number])
@pytest.mark.parametrize("layer", range(3))
@pytest.mark.parametrize("width", [3, 40])
def test_names_the_faulty_layer(iris, width, layer, fault):
    def function(thetas, X, Y, alpha):
        J, gradients = cost_and_gradient(thetas, X, Y, alpha)
        gradients[layer] = fault(gradients[layer], thetas[layer])
        return J, gradients

    X, y = iris
    result = check_gradient(network(width), X, one_hot(y), 1, function=function)
    assert not result
    assert [error < 1e-6 for error in result.layer_errors] == [i != layer for i in range(3)]
    (line,) = [line for line in str(result).splitlines() if "WRONG" in line]
    assert f"thetas[{layer}]" in line


def test_a_large_network_takes_few_evaluations(iris):
    calls = []

    def counting(*args):
        calls.append(1)
        return cost_and_gradient(*args)

    assert check_gradient(
        network(200), iris[0][::10], one_hot(iris[1])[::10], function=counting
    )
    assert len(calls) < 1000


@pytest.mark.parametrize("returned", [1.0, (1.0, np.zeros(38)), (1.0, [np.zeros((3, 5))])])
def test_a_function_that_returns_something_else(iris, returned):
    with pytest.raises(ValueError, match="function must return"):
        check_gradient(network(3), iris[0], one_hot(iris[1]), function=lambda *_: returned)
