import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.linear_model import LogisticRegression

from sklearn_bp import BPClassifier, cost_and_gradient
from sklearn_bp._network import activations
from sklearn_bp._network.heads import HEADS
from sklearn_bp._network.network import Architecture
from sklearn_bp._rows.local import LocalRows
from sklearn_bp._training.training_set import TrainingSet

ACTIVATIONS = ["logistic", "tanh", "relu", "identity"]
LOSSES = ["logistic", "softmax", "squared_error"]
SOLVERS = ["lbfgs", "sgd", "adam"]
METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function"]

# For tests that cut training short on purpose.
cut_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
overfitted = pytest.mark.filterwarnings("ignore:The model seems overfitted")
any_alpha = pytest.mark.filterwarnings("ignore:The best alpha")


def small(hidden=5, **params):
    return BPClassifier(hidden, **{"alpha": 0.3, "random_state": 0, **params})


def training_set(X, y, hidden=(5,), loss="logistic"):
    sizes = (X.shape[1], *hidden, y.max() + 1)
    head = HEADS[loss].for_layer(sizes[-1])
    architecture = Architecture(sizes, activations.ACTIVATIONS["logistic"], head)
    return TrainingSet(LocalRows(X, y, None, architecture))


def logistic_regression(X, y, alpha):
    """The penalty is set through the weights, since not every scikit-learn has `C`."""
    oracle = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    return oracle.fit(X, y, sample_weight=np.full(len(y), 1 / alpha))


def flat(thetas):
    return np.concatenate([theta.ravel() for theta in thetas])


def one_hot(y):
    return np.eye(y.max() + 1)[y]


def cost_of(model, X, y, **kwargs):
    options = {"activation": model.activation, "loss": model.loss, **kwargs}
    return cost_and_gradient(model.thetas_, X, one_hot(y), model.alpha, **options)[0]


def state_of(model):
    return {
        name: state_of(value) if hasattr(value, "coefs_") else value
        for name, value in model.__getstate__().items()
    }


def assert_same_weights(first, second):
    assert_equal(first.thetas_, second.thetas_)


def peak_bytes(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tasks_on(client):
    return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def needs_skl2onnx():
    """Return it, or skip: it lags behind the newest scikit-learn."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)
