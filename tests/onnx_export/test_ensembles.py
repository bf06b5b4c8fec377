"""Exported ensembles, run in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import customers, ensemble

from sklearn_bp.onnx import to_onnx


def table(n, seed):
    X, score = customers(n, seed)
    rng = np.random.default_rng(seed)
    town, code = rng.integers(90 + 20 * seed, size=n), rng.integers(5 + seed, size=n)
    X = X.assign(
        **{"the $ town": [f"ø{t}" for t in town], "code": 2**60 + code, "label": 1}
    )
    return X.assign(
        grade=np.where(code == 0, np.nan, code / 2)
    ), score + town % 3 + code % 2


def serve(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    assert names == [name + "_" * (name == "label") for name in X]
    return session.run(None, {n: X[[c]].to_numpy() for n, c in zip(names, X, strict=True)})


@pytest.mark.parametrize("borders", [[2], [0, 3]])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_gaps_and_new_levels(borders, library):
    (X, score), (new, _) = table(600, 0), table(300, 1)
    labels = np.array(["low", "mid", "höch"])[np.digitize(score, borders)]
    model = ensemble(categorical_features=["code", "grade"]).fit(X, labels)
    new.loc[:20, "noise"] = [np.nan, np.inf, -1e9] * 7
    served = serve(to_onnx(model, library(X[:1])), new)
    assert_array_equal(served[0], model.predict(new))
    assert_allclose(served[1], model.predict_proba(new), atol=1e-5)


def test_an_array_gives_an_input_per_column(iris):
    model = ensemble().fit(*iris)
    frame = pd.DataFrame(iris[0]).add_prefix("x")
    _, served = serve(to_onnx(model, iris[0]), frame)
    assert_allclose(served, model.predict_proba(iris[0]), atol=1e-5)


@pytest.mark.parametrize(
    ("values", "options"),
    [([1, "a"] * 200, {}), (["so good", "so bad"] * 200, {"text_features": ["extra"]})],
)
def test_a_column_that_onnx_cannot_carry_is_named(values, options):
    X, score = customers()
    X = X.assign(extra=values)
    with pytest.raises(ValueError, match="cannot carry.* column 'extra'"):
        to_onnx(ensemble(**options).fit(X, score > 0), X)
