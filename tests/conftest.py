import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits, load_iris, make_multilabel_classification
from sklearn.preprocessing import scale

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def iris():
    X, y = load_iris(return_X_y=True)
    return scale(X), y


@pytest.fixture
def digits():
    X, y = load_digits(return_X_y=True)
    return scale(X), y


@pytest.fixture
def multilabel():
    X, Y = make_multilabel_classification(120, 8, n_classes=3, random_state=0)
    return scale(X), Y


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
