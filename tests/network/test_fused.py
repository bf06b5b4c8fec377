"""The compiled pass, against the numpy pass."""

import numpy as np
import pytest
from helpers import ACTIVATIONS, cost_of, flat, one_hot, small
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_bp import BPEnsembleRegressor, cost_and_gradient
from sklearn_bp._ensemble import fit, refit, search
from sklearn_bp._ensemble.families import Families
from sklearn_bp._ensemble.members import MemberConfig
from sklearn_bp._network import activations, fused
from sklearn_bp._network.arrays import Product
from sklearn_bp._network.heads import HEADS, Tweedie
from sklearn_bp._network.network import Architecture
from sklearn_bp._network.parameters import count_weights
from sklearn_bp._rows.base import Block
from sklearn_bp._training.objective import sum_gradients

pytestmark = pytest.mark.skipif(not fused.compiled, reason="installed without a compiler")
each_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])
LOSSES = ["logistic", "softmax", "linear", "poisson", "tweedie", "gamma"]
each_width = pytest.mark.usefixtures("vector_width")


@pytest.fixture(scope="module", params=[16, 32, 64], ids="{} bytes".format)
def vector_width(request):
    """Hold the pass to the vectors of a lesser processor."""
    fused._compiled.limit_vectors(request.param)
    yield
    fused._compiled.limit_vectors(64)


def architecture_of(sizes, activation="logistic", loss="logistic"):
    head = HEADS[loss].for_layer(sizes[-1])
    return Architecture(sizes, activations.ACTIVATIONS[activation], head)


def both_passes(architecture, theta, X, y, s=None):
    """Return the compiled sums, and numpy's in float64 from the same rounded numbers."""
    network = architecture.network(theta.astype(float))
    rounded = X.astype(theta.dtype, copy=False)
    with np.errstate(all="ignore"):
        exact = sum_gradients(network, Block(rounded, y, s, np.empty))
    return fused.sum_gradients(architecture, theta, X, y, s), exact


def assert_agree(architecture, theta, *block):
    (loss, gradient), (true_loss, true_gradient) = both_passes(architecture, theta, *block)
    tolerance = 200 * float(np.finfo(theta.dtype).eps)
    assert gradient.dtype == theta.dtype
    assert loss == pytest.approx(true_loss, rel=tolerance, abs=tolerance)
    assert abs(gradient - true_gradient).max() <= tolerance * (abs(true_gradient).max() + 1)


@each_width
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(
    seed=st.integers(0, 2**32),
    sizes=st.lists(st.integers(1, 35), min_size=2, max_size=5).map(tuple),
    n_rows=st.sampled_from([1, 2, 17, 95, 96, 97, 300]),
    dtypes=st.tuples(*[st.sampled_from([np.float32, np.float64])] * 2),
    weighted=st.booleans(),
)
def test_it_gives_the_sums_of_the_numpy_pass(
    loss, activation, seed, sizes, n_rows, dtypes, weighted
):
    rng, architecture = (
        np.random.default_rng(seed),
        architecture_of(sizes, activation, loss),
    )
    theta = (rng.normal(size=count_weights(sizes)) / 4).astype(dtypes[0])
    X = rng.normal(size=(n_rows, sizes[0])).astype(dtypes[1])
    stored = rng.integers(max(sizes[-1], 2), size=n_rows)
    if loss == "linear":
        stored = rng.normal(size=(n_rows, sizes[-1]))
    if loss in ("poisson", "tweedie", "gamma"):
        theta /= 2  # exp turns the rounding error of a large z into a relative one
        stored = rng.lognormal(size=(n_rows, sizes[-1])).round(1) + (loss == "gamma") / 100
    s = rng.integers(4, size=n_rows) / 2 if weighted else None
    assert_agree(architecture, theta, X, architecture.head.targets(stored, sizes[-1]), s)


@each_width
@each_precision
@given(seed=st.integers(0, 2**32), power=st.floats(1 + 1e-9, 2 - 1e-9))
def test_tweedie_agrees_at_any_power(dtype, seed, power):
    rng = np.random.default_rng(seed)
    architecture = architecture_of((3, 4, 2))._replace(head=Tweedie(power))
    theta = rng.normal(size=count_weights((3, 4, 2))).astype(dtype)
    y = rng.lognormal(size=(2, 100)) * rng.choice([0, 1e-30, 1, 100], (2, 100))
    assert_agree(architecture, theta, rng.normal(size=(100, 3)), y)


def random_product(rng, n_rows, n_slots, n_features):
    """Some rows and some columns of each factor are empty."""
    factors = [
        sparse.csr_array(rng.normal(size=shape) * (rng.random(shape) < 0.2), dtype="f")
        for shape in [(n_rows, n_slots), (n_slots, n_features)]
    ]
    return Product(*factors)


@each_width
@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(
    seed=st.integers(0, 2**32),
    n_slots=st.integers(1, 40),
    first=st.sampled_from([1, 15, 16, 17, 32, 33, 48, 49, 64, 100]),
    others=st.lists(st.integers(1, 35), min_size=2, max_size=4),
    n_rows=st.sampled_from([1, 2, 95, 96, 97, 300]),
    weighted=st.booleans(),
)
def test_slots_behind_a_map_give_the_sums_of_the_numpy_pass(
    activation, seed, n_slots, first, others, n_rows, weighted
):
    rng, sizes = np.random.default_rng(seed), (others[0], first, *others[1:])
    architecture = architecture_of(sizes, activation)
    theta = (rng.normal(size=count_weights(sizes)) / 4).astype(np.float32)
    X = random_product(rng, n_rows, n_slots, sizes[0])
    s = rng.integers(4, size=n_rows) / 2 if weighted else None
    assert fused.suits(architecture, X)
    assert_agree(architecture, theta, X, rng.random((sizes[-1], n_rows)) < 0.3, s)


@pytest.mark.parametrize("factor", [0, 1])
@pytest.mark.parametrize("index", [-1, 9])
def test_an_index_outside_either_factor_is_refused(factor, index):
    X, sizes = random_product(np.random.default_rng(0), 20, 9, 9), (9, 2, 1)
    X.factors[factor].indices[-1] = index
    theta, y = np.ones(count_weights(sizes), np.float32), np.ones((1, 20))
    with pytest.raises(ValueError, match="a slot that the networks lack"):
        fused.sum_gradients(architecture_of(sizes), theta, X, y, None)


@pytest.mark.parametrize(
    ("sizes", "dtype"), [((8, 2, 1), "f"), ((9, 1), "f"), ((9, 2, 1), "d")]
)
def test_a_product_that_does_not_fit_is_refused(sizes, dtype):
    X = random_product(np.random.default_rng(0), 20, 9, 9)
    theta, y = np.ones(count_weights(sizes), dtype), np.ones((1, 20))
    with pytest.raises(ValueError, match="do not suit layers of"):
        fused.sum_gradients(architecture_of(sizes), theta, X, y, None)


@each_width
@each_precision
@pytest.mark.parametrize(
    "sizes",
    [(700, 90, 3), (5, 300, 200, 40), (3000, 7), (4, 9, 1500), (127, 128, 80, 64, 1)],
)
def test_layers_of_many_vectors(sizes, dtype):
    rng = np.random.default_rng(0)
    theta = (rng.normal(size=count_weights(sizes)) / 20).astype(dtype)
    X, y = rng.normal(size=(200, sizes[0])), rng.random((sizes[-1], 200)) < 0.3
    assert_agree(architecture_of(sizes), theta, X, y)


@each_width
@each_precision
@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_each_function_keeps_its_digits_from_tiny_z_to_huge(activation, dtype):
    sizes = np.geomspace(1e-12, 1e12, 300)
    eps, y = float(np.finfo(dtype).eps), np.array([[False]])
    for z in np.r_[-sizes, 0, sizes].astype(dtype):
        X = np.array([[z]])
        # With no hidden layer, the sums are ln(1 + eᶻ) and g(z).
        ours, exact = both_passes(architecture_of((1, 1)), np.array([0, 1], dtype), X, y)
        assert_allclose([ours[0], ours[1][0]], [exact[0], exact[1][0]], 5 * eps, eps**2)
        # With an error of 1 at the output, the last entry is the activation.
        architecture = architecture_of((1, 1, 1), activation, "linear")
        ours, exact = both_passes(architecture, np.array([0, 1, 1, 0], dtype), X, y)
        assert_allclose(ours[1][-1], exact[1][-1], 5 * eps, eps**2)


@each_precision
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_nan_is_not_swallowed(activation, loss, dtype):
    theta = np.ones(count_weights((2, 3, 2)), dtype)
    theta[1] = np.nan
    architecture, y = architecture_of((2, 3, 2), activation, loss), np.eye(2, dtype=bool)
    assert np.isnan(fused.sum_gradients(architecture, theta, np.ones((2, 2)), y, None)[0])


@each_width
@each_precision
@pytest.mark.parametrize(
    ("loss", "sign"), [("poisson", 1), ("tweedie", 1), ("tweedie", -1), ("gamma", -1)]
)
def test_the_log_link_holds_over_the_whole_range_and_then_overflows(loss, sign, dtype):
    architecture, theta = architecture_of((1, 1), loss=loss), np.array([0, 1], dtype)
    limits = np.finfo(dtype)
    for z in np.linspace(-0.9, 0.9, 40) * np.log(limits.max):
        ours, exact = both_passes(architecture, theta, np.array([[z]]), np.exp([[z + 1]]))
        tolerance = 10 * float(limits.eps) * (abs(z) + 1)
        assert_allclose([ours[0], ours[1][0]], [exact[0], exact[1][0]], tolerance)
    for z in [2e3 if loss == "tweedie" else 1e3, 1e6, 1e30]:
        block = np.array([[sign * z]]), np.ones((1, 1)), None
        assert fused.sum_gradients(architecture, theta, *block)[0] == np.inf


def test_loading_it_leaves_subnormal_numbers_alone():
    assert np.finfo(float).tiny / 4 * 4 == np.finfo(float).tiny


@pytest.mark.parametrize(
    "wrong",
    [
        {"theta": np.ones(7)},
        {"X": np.ones((4, 2))},
        {"X": np.ones((4, 3), int)},
        {"y": np.ones((2, 5))},
        {"s": np.ones(3)},
    ],
)
def test_arrays_that_do_not_fit_are_refused_not_overrun(wrong):
    right = {"theta": np.ones(8), "X": np.ones((4, 3)), "y": np.ones((2, 4)), "s": None}
    with pytest.raises(ValueError, match="do not suit layers of"):
        fused.sum_gradients(architecture_of((3, 2)), **right | wrong)


@pytest.mark.parametrize("weight", [1e-60, 1e20])
@pytest.mark.parametrize("n_rows", [96, 97])
def test_the_loss_is_weighted_in_float64_and_by_real_rows_only(weight, n_rows):
    block = np.ones((n_rows, 1)), np.zeros((1, n_rows)), np.full(n_rows, weight)
    architecture = architecture_of((1, 1), loss="linear")
    loss, _ = fused.sum_gradients(architecture, np.ones(2, np.float32), *block)
    assert loss / weight == pytest.approx(2 * n_rows)


def test_arrays_need_not_be_aligned():
    def shifted(values):
        return np.frombuffer(b" " + values.tobytes(), offset=1).reshape(values.shape)

    rng = np.random.default_rng(0)
    arrays = [shifted(rng.random(shape)) for shape in [8, (4, 3), (2, 4), 4]]
    assert_agree(architecture_of((3, 2), loss="linear"), *arrays)


def test_a_fit_takes_it_and_ends_where_the_numpy_pass_does(iris, monkeypatch):
    calls, compiled = [], fused.compiled
    monkeypatch.setattr(fused, "compiled", lambda *a: calls.append(a) or compiled(*a))
    model = small(tol=1e-12).fit(*iris)
    assert len(calls) >= model.n_iter_
    assert model.loss_ == pytest.approx(cost_of(model, *iris), rel=1e-13)
    monkeypatch.setattr(fused, "compiled", None)
    assert_allclose(
        flat(small(tol=1e-12).fit(*iris).thetas_), flat(model.thetas_), atol=1e-4
    )


def test_an_ensemble_takes_it_and_ends_where_the_numpy_pass_does(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=300) / 4
    # One smooth candidate, briefly: kinks, the search and iterations magnify rounding.
    monkeypatch.setattr(refit, "_REFIT_ITERATIONS", 5)
    config = MemberConfig(
        ramps=True, layers=(20, 8), alpha=4, activation="tanh", max_iter=15
    )
    monkeypatch.setattr(fit, "families_for", lambda *_: Families([config], []))
    monkeypatch.setattr(search.Search, "_go_on", lambda *_: None)
    model, calls, compiled = BPEnsembleRegressor(cv=2, random_state=0), [], fused.compiled
    monkeypatch.setattr(fused, "compiled", lambda *a: calls.append(a) or compiled(*a))
    predicted = model.fit(X, y).predict(X)
    assert len(calls) >= 2 * 15
    assert model.score(X, y) > 0.5
    monkeypatch.setattr(fused, "compiled", None)
    assert_allclose(model.fit(X, y).predict(X), predicted, atol=3e-4)


def test_the_public_equations_never_take_it(iris, monkeypatch):
    monkeypatch.setattr(fused, "compiled", lambda *_: 0.0)
    cost, _ = cost_and_gradient([np.zeros((3, 5))], iris[0], one_hot(iris[1]))
    assert cost == pytest.approx(3 * np.log(2))
