"""A stack's predictions, by both passes, against its networks one by one."""

from dataclasses import replace

import joblib
import numpy as np
import pytest
from helpers import ACTIVATIONS
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_bp import forward
from sklearn_bp._network import fused
from sklearn_bp._network.heads import HEADS
from sklearn_bp._network.stack import Stack

SLOTS, WEIGHTS = 40, [0.5, 0.3, 0.2]
shapes = given(
    hidden=st.lists(st.sampled_from([1, 7, 32, 48, 70, 128]), min_size=1, max_size=3),
    activation=st.sampled_from(ACTIVATIONS),
    k=st.sampled_from([1, 2, 5]),
    loss=st.sampled_from(list(HEADS)),
)


@pytest.fixture(scope="module", params=["numpy", 16, 32, 64], autouse=True)
def either_pass(request):
    """Run in numpy, and compiled with vectors of so many bytes."""
    if request.param == "numpy":
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fused, "compiled", None)
            yield
    elif not fused.compiled:
        pytest.skip("installed without a compiler")
    else:
        fused._compiled.limit_vectors(request.param)
        yield
        fused._compiled.limit_vectors(64)


def networks_of(hidden, k):
    rng, sizes = np.random.default_rng(0), (SLOTS, *hidden, k)
    layers = list(zip(sizes[1:], sizes, strict=False))
    return [[rng.normal(0, n**-0.5, (m, n + 1)) / 2 for m, n in layers] for _ in WEIGHTS]


def rows(n):
    """Return rows of 0 to 11 entries, in no order."""
    rng = np.random.default_rng(1)
    borders = np.r_[0, rng.integers(12, size=n).cumsum()].astype(np.int32)
    slots = rng.integers(SLOTS, size=borders[-1], dtype=np.int32)
    return sparse.csr_array(
        (rng.random(len(slots), np.float32), slots, borders), (n, SLOTS)
    )


def expected_of(thetas, X, activation, head):
    return head.expected(forward(thetas, X, activation=activation).z[-1].T).T


@shapes
def test_it_averages_its_networks_alike_in_any_batch(hidden, activation, k, loss):
    networks, head, X = networks_of(hidden, k), HEADS[loss].for_layer(k), rows(203)
    stack = Stack.of(activation, WEIGHTS, networks)
    each = [expected_of(thetas, X.toarray(), activation, head) for thetas in networks]
    predicted = stack.predict(X, head)
    assert predicted.dtype == np.float64
    assert_allclose(predicted, np.tensordot(WEIGHTS, each, 1), rtol=1e-5, atol=1e-5)
    for part in [slice(0, 1), slice(101, 102), slice(3, 150), slice(0, 0)]:
        assert_allclose(stack.predict(X[part], head), predicted[part], 0, 1e-13)


@shapes
def test_pairs_are_sums_of_rows_and_equal_ones_tie(hidden, activation, k, loss):
    networks, head = networks_of(hidden, k), HEADS[loss].for_layer(k)
    stack, rng = Stack.of(activation, WEIGHTS, networks), np.random.default_rng(2)
    A, B = rng.random((2, 13, SLOTS)), rng.random((2, 9, SLOTS))
    left, right = ((x @ networks[1][0][:, 1:].T).astype(np.float32) for x in (A, B))
    predicted = stack.predict_pairs(left, right, head, 1)
    assert (predicted.dtype, predicted.shape[:3]) == (np.float32, (2, 13, 9))
    X = (A[:, :, np.newaxis] + B[:, np.newaxis]).reshape(-1, SLOTS)
    exact = expected_of(networks[1], X, activation, head)
    assert_allclose(predicted.reshape(exact.shape), exact, rtol=1e-5, atol=1e-5)
    swapped = stack.predict_pairs(right[::-1], left[::-1, 2:], head, 1)
    assert_array_equal(swapped[::-1].swapaxes(1, 2), predicted[:, 2:])


@pytest.mark.parametrize(
    ("loss", "k"), [("softmax", 1), ("softmax", 3), ("poisson", 2), ("tweedie", 1)]
)
@pytest.mark.parametrize("scale", [1, 1e6])
def test_probabilities_add_up_and_means_stay_positive_and_finite(loss, k, scale):
    stack = Stack.of("relu", WEIGHTS, networks_of([8], k))
    predicted = stack.predict(rows(100) * np.float32(scale), HEADS[loss].for_layer(k))
    if loss == "softmax":
        assert_allclose(predicted.sum(axis=1), 1, rtol=1e-12)
    else:
        assert np.isfinite(np.log(predicted.astype(np.float32))).all()


def test_old_models_are_computed_in_float64():
    networks, head, X = networks_of([8, 8], 1), HEADS["linear"], rows(20)
    stack = Stack.of("tanh", [1], networks[:1])
    first, *later = networks[0]
    old = replace(
        stack,
        first=first[:, 1:].T,
        biases=[Theta[np.newaxis, :, 0] for Theta in networks[0]],
        deeper=[Theta[np.newaxis, :, 1:] for Theta in later],
    )
    exact = expected_of(networks[0], X.astype(float), "tanh", head)
    assert_allclose(old.predict(X, head), exact, atol=1e-14, rtol=0)


def test_arrays_may_be_mapped_from_a_file(tmp_path):
    stack, head = Stack.of("relu", WEIGHTS, networks_of([8, 8], 1)), HEADS["linear"]
    joblib.dump((stack, rows(20)), tmp_path / "stack")
    mapped, X = joblib.load(tmp_path / "stack", mmap_mode="r")
    assert not mapped.first.flags.writeable
    assert_array_equal(mapped.predict(X, head), stack.predict(rows(20), head))


def test_arrays_that_do_not_fit_are_refused_not_overrun():
    stack, head = Stack.of("relu", WEIGHTS, networks_of([8, 8], 1)), HEADS["linear"]
    for wrong in [
        {"first": stack.first[:-1]},
        {"first": stack.first[:, :-1]},
        {"weights": stack.weights[:-1]},
        {"deeper": [W[..., :-1] for W in stack.deeper]},
    ]:
        with pytest.raises(ValueError, match="slots|suit|shape|mismatch"):
            replace(stack, **wrong).predict(rows(5), head)
    with pytest.raises(ValueError, match="suit|shape"):
        stack.predict_pairs(*np.ones((2, 1, 3, 7), np.float32), head, 0)
