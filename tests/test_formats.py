"""Models that earlier releases stored, and those that later ones will."""

import inspect
import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import small
from IPython.core import oinspect
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse
from sklearn.base import is_classifier

import sklearn_bp
from sklearn_bp import BPClassifier, load_model, save_model
from sklearn_bp._formats import FORMATS, OPTIONAL, STAMP, VERSION
from sklearn_bp._persistence.codec import ESTIMATORS
from sklearn_bp.onnx import to_onnx

FIXTURES = Path(__file__).parent / "fixtures"


def load(path):
    return load_model(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


def stored_rows(expected):
    rows, names = expected["rows"], expected["attributes"].get("feature_names_in_")
    if names is None:
        return np.array(rows, expected.get("dtype"))
    dtypes = dict.fromkeys(expected.get("dates", []), "datetime64[ns]")
    dtypes |= dict.fromkeys(expected.get("durations", []), "timedelta64[ns]")
    return pd.DataFrame(rows, columns=names).astype(dtypes)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.[np][pk][zl]")), ids=str)
def test_models_from_every_release_open_whole(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    model, rows = load(path), stored_rows(expected)
    dtype = expected.get("dtype", "float64")
    if is_classifier(model):
        method, y = model.predict_proba, expected["labels"]
        values = expected["probabilities"]
        labels = model.predict(rows)
        assert sparse.issparse(labels) == expected.get("sparse", False)
        assert (labels.toarray() if sparse.issparse(labels) else labels).tolist() == y
    else:
        method, values, y = model.predict, expected["predictions"], expected["predictions"]
    assert method(rows).dtype == dtype
    # Since 1.2 an ensemble computes in float32, which each processor rounds in its own way.
    least = expected.get("tolerance", 0)
    assert_allclose(
        method(rows), values, 1e-5 if dtype == "float32" or least else 1e-10, least
    )
    if "quantiles" in expected:
        assert_allclose(model.predict_quantiles(rows), expected["quantiles"], least, least)
    for name, shares in expected.get("drift", {}).items():
        assert_allclose(model.drift(rows)[name], shares)
    if "reasons" in expected:
        assert_allclose(
            model.explain(rows[:2], rows).values, expected["reasons"], 1e-3, 1e-3
        )
    for name, value in expected.get("parameters", {}).items():
        assert model.get_params()[name] == value
    for name, value in expected["attributes"].items():
        assert_equal(getattr(model, name), value)
    assert model.get_params().keys() == type(model)().get_params().keys()
    stored = FORMATS[VERSION][type(model).__name__]
    names = {*stored.parameters, *stored.attributes}
    assert names - OPTIONAL <= set(vars(model)) <= names
    if "after_partial_fit" in expected:
        model.partial_fit(rows, y)
        assert_allclose(method(rows), expected["after_partial_fit"], rtol=1e-9)


@pytest.mark.parametrize(
    ("release", "count"),
    [("1.0", 18), ("1.1", 24), ("1.2", 10), ("1.2-trends", 4), ("2.0", 18)],
)
def test_the_fixtures_are_there(release, count):
    assert len(list(FIXTURES.glob(f"{release}/*.[np][pk][zl]"))) == count


def test_the_fixtures_of_format_4_hold_all_that_it_adds():
    paths = sorted(FIXTURES.glob("2.0/*.npz"))
    headers = b"".join(np.load(path)["header"].tobytes() for path in paths).decode()
    readers = ["ignored", "numbers", "durations", "dates", "categories", "text"]
    for stored in [
        *(f'["type", "{kind}"]' for kind in [*readers, "smoothing"]),
        *(f'["{name}", {{' for name in ["log_unit", "bounds", "widths"]),
        '["activation", "identity"]',
        '["loss", "tweedie"]',
        '"alpha": "auto"',
        '"monotonic_cst": {',
        '"series_features": [',
    ]:
        assert stored in headers


def test_a_forecast_of_release_1_2_is_stored_again_and_names_what_needs_a_refit(tmp_path):
    path = FIXTURES / "1.2" / "ensemble_forecast.npz"
    model, rows = (
        load(path),
        stored_rows(json.loads(path.with_suffix(".json").read_bytes())),
    )
    save_model(model, tmp_path / "again.npz")
    again = load_model(tmp_path / "again.npz")
    assert_equal(again.predict_quantiles(rows), model.predict_quantiles(rows))
    with pytest.raises(ValueError, match="release 1.2.*Refit it to use explain"):
        model.explain(rows, rows)
    with pytest.raises(ValueError, match="release 1.2.*Refit it to use to_onnx"):
        to_onnx(model, rows)


@pytest.mark.parametrize("name", ["strings.npz", "strings.pkl"])
def test_a_new_parameter_locks_no_model_out(name):
    @dataclass(eq=False, repr=False, kw_only=True)
    class Later(BPClassifier):
        dropout: float = 0.0

    Later.__name__ = "BPClassifier"
    expected = load(FIXTURES / "1.0" / name)
    with (
        patch.object(sklearn_bp, "BPClassifier", Later),
        patch.dict(ESTIMATORS, BPClassifier=Later),
    ):
        model = load(FIXTURES / "1.0" / name)
    assert type(model) is Later
    assert_equal(vars(model), vars(expected) | {"dropout": 0.0})


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_newest_format_describes_the_live_parameters(name):
    assert sorted(FORMATS[VERSION][name].parameters) == sorted(
        ESTIMATORS[name]().get_params()
    )


def test_a_pickle_from_a_newer_release_is_refused(iris):
    model = small().fit(*iris)
    assert model.__getstate__()[STAMP] == VERSION
    assert STAMP not in vars(pickle.loads(pickle.dumps(model))) | vars(model)
    with patch("sklearn_bp._estimators.base.VERSION", VERSION + 1):
        newer = pickle.dumps(model)
    with pytest.raises(ValueError, match=f"version {VERSION + 1}.*Upgrade sklearn_bp"):
        pickle.loads(newer)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("getsource", [inspect.getsource, oinspect.getsource])
def test_the_source_of_a_class_is_found_though_its_name_is_public(name, getsource):
    kind = getattr(sklearn_bp, name)
    assert f"class {name}(" in getsource(kind)
    assert "def fit(" in getsource(kind)
    assert repr(kind) == f"<class 'sklearn_bp.{name}'>"
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert b"_estimators" not in pickle.dumps(kind, protocol)
        assert pickle.loads(pickle.dumps(kind, protocol)) is kind
