import logging
import math
from itertools import groupby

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

QUICK_PER_FILE = 2


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a few tests from every file")


def pytest_collection_modifyitems(config, items):
    """Under --quick, keep evenly spaced tests of each file, and so touch every floor."""
    if not config.getoption("quick"):
        return
    kept = set()
    for _, tests in groupby(items, lambda item: item.path):
        tests = list(tests)
        kept.update(tests[:: math.ceil(len(tests) / QUICK_PER_FILE)])
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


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


@pytest.fixture(scope="module")
def cluster_client():
    from distributed import Client

    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        set_as_default=False,
    ) as client:
        yield client


@pytest.fixture
def client(cluster_client):
    import dask

    with cluster_client.as_current(), dask.config.set(scheduler=cluster_client):
        yield cluster_client
