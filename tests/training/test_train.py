"""Training, with no estimator."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import small, training_set
from numpy.testing import assert_equal

from sklearn_bp import check_gradient, cost_and_gradient
from sklearn_bp._inputs import options
from sklearn_bp._network.heads import HEADS, Sigmoids
from sklearn_bp._training.config import FitConfig
from sklearn_bp._training.solvers import LBFGS
from sklearn_bp._training.train import train


def test_train_is_what_the_estimator_runs(iris):
    data = training_set(*iris)
    result = train(data, FitConfig(LBFGS(), alpha=0.3, seed=options.draw_seed(0)))
    model = small().fit(*iris)
    assert_equal(data.architecture.network(result.theta).thetas, model.thetas_)
    assert result.costs == model.loss_curve_


def test_a_new_loss_takes_one_head_and_its_registration(iris):
    class Exponential(Sigmoids):
        name = "exponential"

        def loss_and_delta(self, z, y, empty):
            sign = 1 - 2.0 * y
            terms = np.exp(sign * z / 2)
            return terms.sum(axis=0), sign * terms / 2

    with patch.dict(HEADS, exponential=Exponential()):
        model = small(loss="exponential").fit(*iris)
        arguments = model.thetas_, iris[0], np.eye(3)[iris[1]], 0.3
        assert check_gradient(*arguments, loss="exponential")
        J, _ = cost_and_gradient(*arguments, loss="exponential")
    assert model.loss_ == pytest.approx(J) != cost_and_gradient(*arguments)[0]
    assert model.score(*iris) > 0.95
