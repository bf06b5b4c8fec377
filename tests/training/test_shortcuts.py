"""Passes in float32, starts on samples and the span leave J and its minimum as they are."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import cost_of, cut_short, flat, one_hot, peak_bytes, small, training_set
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_bp import cost_and_gradient
from sklearn_bp._training import objective


def tall(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, (X[:, :3] + rng.gumbel(size=(n_rows, 3))).argmax(axis=1)


def passes(model, *data):
    """Fit, and return the dtype and the number of rows of each block's gradient."""
    seen, kernel = [], objective._sum_by_either_pass

    def spy(fuse, architecture, theta, block):
        seen.append((theta.dtype, block.X.shape[0]))
        return kernel(fuse, architecture, theta, block)

    with patch.object(objective, "_sum_by_either_pass", spy):
        model.fit(*data)
    return seen


def test_float32_passes_give_a_float64_model_with_its_exact_cost(digits):
    model = small(100)
    assert {dtype for dtype, _ in passes(model, *digits)} == {np.dtype(np.float32)}
    assert model.coefs_[0].dtype == model.predict_proba(digits[0]).dtype == np.float64
    assert (
        model.loss_
        == model.loss_curve_[-1]
        == pytest.approx(cost_of(model, *digits), rel=1e-13)
    )


def test_a_tight_tol_reaches_the_float64_minimum():
    X, y = tall(40_000, 100)
    model = small((), tol=1e-14)
    dtypes = [dtype for dtype, _ in passes(model, X, y)]
    assert (dtypes[0], dtypes[-1]) == (np.float32, np.float64)
    assert abs(flat(cost_and_gradient(model.thetas_, X, one_hot(y), 0.3)[1])).max() < 1e-8


def test_tall_data_takes_few_passes_over_all_rows():
    X, y = tall(100_000, 10)
    model = small(8, alpha=10)
    rows = sum(count for _, count in passes(model, X, y))
    assert model.loss_curve_[0] < 1.01 * model.loss_
    assert rows / len(X) < 25


def test_weights_reach_the_minimum_of_repeated_rows_through_every_shortcut():
    X, y = tall(40_000, 100)
    counts = np.arange(len(y)) % 3
    weighted = small((), tol=1e-12).fit(X, y, counts)
    repeated = small((), tol=1e-12).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(flat(weighted.thetas_), flat(repeated.thetas_), atol=1e-6)


@cut_short
def test_on_few_rows_a_weight_is_a_repeated_row_to_the_bit():
    X, y = tall(20, 5)
    counts = np.arange(20) % 4
    weighted = small(alpha=1e-3).fit(X[::-1], y[::-1], counts[::-1])
    repeated = small(alpha=1e-3).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.loss_curve_ == repeated.loss_curve_


@cut_short
def test_a_sample_may_hold_no_row_that_counts():
    X, y = tall(12_000, 3)
    counted = np.ones(len(y))
    counted[training_set(X, y).stages[0].rows.index] = 0
    assert small().fit(X, y, counted).score(X, y) > 0.5


@cut_short
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_span_serves_early_stopping_and_warm_starts(container):
    X, y = tall(90, 500)
    X[1] = X[0]
    model = small(early_stopping=True, warm_start=True, max_iter=5)
    for _ in range(2):
        model.fit(container(X[:60]), y[:60], X_val=container(X[60:]), y_val=y[60:])
        assert model.loss_ == pytest.approx(cost_of(model, X[:60], y[:60]))
        held_out, _ = cost_and_gradient(model.thetas_, X[60:], one_hot(y[60:]))
        assert min(model.validation_loss_curve_[-5:]) == pytest.approx(held_out)


@cut_short
def test_the_span_keeps_what_other_rows_taught_if_there_is_no_penalty():
    X, y = tall(60, 500)
    model = small((), alpha=0, warm_start=True, max_iter=20).fit(X[:30], y[:30])
    assert model.fit(X[30:], y[30:]).score(X, y) > 0.95


@cut_short
def test_the_span_does_not_copy_x():
    X = np.random.default_rng(0).integers(200, size=(1000, 40_000), dtype=np.uint8)
    model = small((), max_iter=2, loss="softmax")
    assert peak_bytes(model.fit, X, np.arange(1000) % 2) < X.size * 8
