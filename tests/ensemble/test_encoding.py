"""The slots, the features made of them, and the target means."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_bp._ensemble.encoder import to_slots
from sklearn_bp._ensemble.features import Product, principal_components
from sklearn_bp._ensemble.table import learn_encoding
from sklearn_bp._ensemble.target_means import target_means

numbers = st.lists(st.floats() | st.integers(0, 3).map(float), min_size=2, max_size=80)


def encode(values):
    levels = [None if v != v else v for v in values]
    columns = [(0, "value", np.array(values)), (1, "levels", levels)]
    variables, positions, features = learn_encoding(columns, 2, np.ones(len(values), bool))
    return variables, to_slots(variables, positions, positions[:, :0]), features


@given(numbers, st.booleans())
def test_any_numbers_give_centred_features_of_the_stated_covariance(values, ramps):
    variables, slots, features = encode(values)
    borders = np.cumsum([variable.n_slots for variable in variables])[:-1]
    parts = np.split(slots.toarray(), borders, axis=1)
    for part, (of_slots, covariance) in zip(parts, features[ramps], strict=True):
        assert_allclose(part.sum(axis=1), 1, atol=1e-6)
        x = part @ of_slots
        assert_allclose(x.mean(axis=0), 0, atol=1e-4)
        assert_allclose(x.T @ x / len(x), covariance, atol=1e-4)


def test_components_keep_lengths_and_multiply_like_a_matrix():
    rng = np.random.default_rng(0)
    _, slots, features = encode(rng.poisson(8, 200).astype(float).tolist())
    scales = [rng.uniform(0.5, 2, len(f.covariance)) for f in features[True]]
    of_slots, turn, variances = principal_components(features[True], scales, 1e-6)
    assert_allclose((turn.T @ turn).toarray(), np.eye(len(variances)), atol=1e-9)
    dense = (slots @ of_slots).toarray()
    assert_allclose(dense.var(axis=0), variances, rtol=1e-3)
    lazy = Product([slots, of_slots], [slots.T, of_slots.T])
    W, delta = rng.normal(size=(3, dense.shape[1])), rng.normal(size=(3, 200))
    assert_allclose(W @ lazy.T, W @ dense.T, atol=1e-5)
    assert_allclose(delta @ lazy, delta @ dense, atol=1e-4)


def test_a_row_cannot_see_its_own_target():
    codes, parts = np.arange(100) // 10, np.arange(100) % 5
    y = np.random.default_rng(0).normal(size=(1, 100))
    swapped = y.copy()
    swapped[0, [0, 50]] = y[0, [50, 0]]  # in one part, and the mean stays
    first, second = (target_means(codes, 10, t, np.ones(100), parts) for t in (y, swapped))
    ratios = first.cross_fitted / second.cross_fitted
    assert_allclose(ratios[parts == 0], ratios[0, 0])
    assert not np.isclose(ratios[1], ratios[0])
    assert_array_equal(
        np.argsort(first.table[:-1, 0]), np.argsort(y.reshape(10, 10).sum(1))
    )
