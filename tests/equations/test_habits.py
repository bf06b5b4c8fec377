"""The course's habits get the right result, or a message that names the habit."""

import re

import numpy as np
import pytest
from helpers import one_hot
from numpy.testing import assert_array_equal

from sklearn_bp import BPClassifier, check_gradient, cost_and_gradient, forward

RNG = np.random.default_rng(0)
THETAS = [RNG.normal(size=(5, 5)), RNG.normal(size=(3, 6))]


def test_a_column_of_ones(iris):
    X = np.c_[np.ones(150), iris[0]]
    for call in (BPClassifier.from_thetas(THETAS).predict, lambda X: forward(THETAS, X)):
        with pytest.raises(ValueError, match="column of ones: leave it out"):
            call(X)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("dtype", [np.uint8, float])
@pytest.mark.parametrize("shape", [(150,), (150, 1)])
def test_the_advice_for_labels_works(iris, shape, dtype, first):
    y = (iris[1] + first).astype(dtype).reshape(shape)
    with pytest.raises(ValueError, match="one-hot") as error:
        cost_and_gradient(THETAS, iris[0], y)
    advice = re.search(r"pass (.*)\.$", str(error.value))[1]
    assert_array_equal(eval(advice, {"numpy": np, "K": 3, "y": y}), one_hot(iris[1]))


def test_scoring_labels_that_start_at_one(iris):
    with pytest.warns(
        UserWarning, match="labels 1, 2, 3, but the model's classes are 0, 1, 2"
    ):
        BPClassifier.from_thetas(THETAS).score(iris[0], iris[1] + 1)


@pytest.mark.parametrize("value", [0, 0.5])
def test_a_symmetric_start_is_named(iris, value):
    thetas = [np.full_like(theta, value) for theta in THETAS]
    model = BPClassifier.from_thetas(thetas, warm_start=True, random_state=0)
    with pytest.warns(UserWarning, match="identical weights.*symmetry"):
        assert model.fit(*iris).score(*iris) > 0.9
    result = check_gradient(thetas, iris[0], one_hot(iris[1]))
    assert ("All-zero weights hide" in str(result)) == (value == 0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("factor", [1, 2])
def test_an_unrolled_gradient(iris, order, shape, factor):
    def unrolled(thetas, X, Y, alpha):
        J, (first, second) = cost_and_gradient(thetas, X, Y, alpha)
        return J, np.r_[first.ravel(order), factor * second.ravel(order)].reshape(shape)

    result = check_gradient(THETAS, iris[0], one_hot(iris[1]), function=unrolled)
    assert [error < 1e-6 for error in result.layer_errors] == [True, factor == 1]


def test_code_that_is_wrong_only_with_a_penalty_fails_by_default(iris):
    def forgets(thetas, X, Y, alpha):
        return cost_and_gradient(thetas, X, Y, alpha)[0], cost_and_gradient(thetas, X, Y)[1]

    result = check_gradient(THETAS, iris[0], one_hot(iris[1]), function=forgets)
    assert not result.passed
    assert "right at alpha=0" in str(result)


def test_a_cost_that_is_consistent_but_not_the_courses(iris):
    def penalises_biases(thetas, X, Y, alpha):
        J, gradients = cost_and_gradient(thetas, X, Y)
        J += alpha / 300 * sum((theta**2).sum() for theta in thetas)
        return J, [g + alpha / 150 * t for g, t in zip(gradients, thetas, strict=True)]

    arguments = THETAS, iris[0], one_hot(iris[1])
    result = check_gradient(*arguments, function=penalises_biases)
    assert result.passed
    assert "yours penalises the biases" in str(result)
    assert "course" not in str(check_gradient(*arguments, function=cost_and_gradient))
