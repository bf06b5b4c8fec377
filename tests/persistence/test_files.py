"""Saving, loading and pickling."""

import io
import json
import os
import pickle
import re
import zipfile
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from helpers import assert_same_weights, cut_short, small, state_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from tables import customers, ensemble

import sklearn_bp
from sklearn_bp import (
    BPClassifier,
    BPClassifierCV,
    BPEnsembleRegressor,
    BPRegressor,
    BPRegressorCV,
    load_model,
    save_model,
)

pytestmark = cut_short

FIXTURES = Path(__file__).parents[1] / "fixtures"
X, y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(X, columns=["größe", "b", "c", "花"])
WORDS = np.array(["a", "β", "c"])[y]
SPLITS = [(np.arange(0, 150, 2), np.arange(1, 150, 2))]

MODELS = {
    "plain": lambda: small(class_weight={1: 2.5}, n_iter_no_change=np.inf, max_iter=9).fit(
        X, y
    ),
    "frame": lambda: small([3, 2], activation="relu").fit(FRAME, pd.Series(WORDS)),
    "float32": lambda: small(range(2, 4), loss="softmax").fit(X.astype("f4"), y == 1),
    "multilabel": lambda: small(np.array([3])).fit(X, sparse.csr_matrix(X > 3)),
    "adam": lambda: small(solver="adam", early_stopping=True, max_iter=3).fit(X, WORDS),
    "from_thetas": lambda: BPClassifier.from_thetas([np.eye(3, 5)], [2.0, 1.0, 5.0]),
    "ensemble": lambda: ensemble(categorical_features=["b"]).fit(FRAME, WORDS),
    "regressor": lambda: BPRegressor(3, solver="adam", max_iter=3).fit(X, X[:, :2]),
    "regressor cv": lambda: BPRegressorCV(3, loss="poisson", cv=2).fit(FRAME, y),
    "ensemble regressor": lambda: BPEnsembleRegressor(cv=2).fit(FRAME, y),
    "cv": lambda: BPClassifierCV(3, alphas=(0.1,), cv=SPLITS, random_state=0).fit(
        FRAME, WORDS
    ),
}


def through_npz(model, path):
    save_model(model, path)
    return load_model(path)


def through_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path)


def through_skops(model, path):
    skops.io.dump(model, path)
    trusted = [f"sklearn_bp.{name}" for name in sklearn_bp.__all__] + ["builtins.range"]
    return skops.io.load(path, trusted=trusted)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("trip", [through_npz, through_joblib, through_skops])
def test_round_trip(tmp_path, name, trip):
    model = MODELS[name]()
    if trip is through_skops and name == "float32":
        model.set_params(hidden_layer_sizes=(2, 3))  # skops has no range
    loaded = trip(model, tmp_path / "model")
    assert type(loaded) is type(model)
    assert_equal(state_of(loaded), state_of(model))
    assert repr(loaded) == repr(model)
    rows = FRAME if hasattr(model, "feature_names_in_") else X.astype("f4")
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert_array_equal(
        getattr(loaded, method)(rows), getattr(model, method)(rows), strict=True
    )
    assert loaded.predict(rows).dtype == model.predict(rows).dtype
    assert type(loaded.predict(rows)) is type(model.predict(rows))


def test_an_ensemble_keeps_its_encoder(tmp_path):
    rows, score = customers()
    rows["town"] = [f"t{i % 90}" for i in range(400)]
    rows["when"] = pd.date_range("2020", periods=400, freq="31h")
    model = ensemble().fit(rows, score > 0)
    loaded = through_npz(model, path := tmp_path / "model.npz")
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert b"sklearn_bp." not in pickle.dumps(model)
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if "_ensemble" in name}
    assert any("target_means" in name for name in arrays)
    changes = [{name: np.full_like(array, np.nan)} for name, array in arrays.items()]
    changes += [{name: array[1:]} for name, array in arrays.items()]
    changes += [{name: a[::-1]} for name, a in arrays.items() if name.endswith("knots")]
    for change in changes:
        bad = rewrite(path, tmp_path / "bad.npz", lambda h, a, c=change: a.update(c))
        assert_refused(bad, "_ensemble")


def test_a_pickled_ensemble_with_nan_is_refused():
    model = ensemble().fit(X, y)
    model._ensemble.stacks[0].first[0] = np.nan
    with pytest.raises(ValueError, match="first holds NaN"):
        pickle.loads(pickle.dumps(model))


def test_training_goes_on_exactly_after_loading(tmp_path):
    model = small(solver="adam", batch_size=9).partial_fit(X, y, classes=[0, 1, 2])
    loaded = through_npz(model, tmp_path / "model.npz")
    assert_same_weights(loaded.partial_fit(X, y), model.partial_fit(X, y))


def test_settings_that_cannot_be_stored_are_named(tmp_path):
    model = BPClassifierCV(3, alphas=[1], cv=KFold(2, shuffle=True, random_state=0))
    model.set_params(scoring=lambda m, X, y: 1, random_state=np.random.RandomState(0)).fit(
        X, y
    )
    with pytest.warns(UserWarning, match="cv, scoring, random_state"):
        loaded = through_npz(model, tmp_path / "model.npz")
    assert (loaded.cv, loaded.scoring, loaded.random_state) == (5, None, None)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    path, model = tmp_path / "model.npz", MODELS["plain"]()
    path.write_bytes(b"old")
    with patch("numpy.savez", fill_the_disk), pytest.raises(OSError, match="no space"):
        save_model(model, path)
    with pytest.raises(NotFittedError):
        save_model(BPClassifier(), path)
    with pytest.raises(TypeError, match="Pipeline"):
        save_model(make_pipeline(model), path)
    model.coefs_[0][0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        save_model(model, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.skipif(
    getattr(os, "geteuid", lambda: 1)(), reason="only root may give a file away"
)
def test_saving_over_a_file_keeps_its_owner_and_mode(tmp_path):
    save_model(model := MODELS["from_thetas"](), path := tmp_path / "model.npz")
    os.chown(path, 1234, 4321)
    path.chmod(0o640)
    save_model(model, path)
    found = path.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 4321, 0o640)


def test_pickles_are_small_and_name_no_private_class():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(3000, 200)), rng.integers(2, size=3000)
    for model in (
        small(50, max_iter=2, early_stopping=True),
        BPClassifierCV(50, alphas=[1], cv=2, max_iter=2),
    ):
        data = pickle.dumps(model.fit(rows, labels), protocol=0)
        assert set(re.findall(rb"sklearn_bp\S*", data)) == {b"sklearn_bp"}
        assert len(pickle.dumps(model)) < 1.1 * 8 * (201 * 50 + 51 * 2)
    assert b"sklearn_bp." not in pickle.dumps(MODELS["adam"]())


def rewrite(source, target, change):
    """Copy a saved model, letting `change` edit its header and arrays."""
    with np.load(source) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez_compressed(
        target, header=np.frombuffer(json.dumps(header).encode(), "u1"), **arrays
    )
    return target


def attributes(header):
    return header["model"]["estimator"]["attributes"]


def assert_refused(path, reason):
    with pytest.raises(ValueError, match=f"{path.name}.*{reason}"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda h, a: h.update(version=99), "version 99.*Upgrade"),
        (lambda h, a: h.update(format="other"), "not written by save_model"),
        (lambda h, a: a.pop("model.coefs_.1"), "missing"),
        (lambda h, a: a.update(extra=np.ones(3)), "no part of the model"),
        (lambda h, a: a.update({"model.coefs_.0": np.ones((4, 9))}), "inconsistent"),
        (lambda h, a: a.update({"model.coefs_.0": np.zeros((4, 10**6))}), "oversized"),
        (lambda h, a: a.update({"model.coefs_.0": np.array([{}])}), "allow_pickle"),
        (lambda h, a: a["model.coefs_.0"].fill(np.inf), "infinity"),
        (lambda h, a: a.update({"model._solver_state.moments.0": np.ones(2)}), "solver"),
        (
            lambda h, a: attributes(h).update(classes_={"objects": ["a"]}),
            "no part|classes_",
        ),
        (lambda h, a: attributes(h).update(n_features_in_=9), "feature_names_in_"),
        (lambda h, a: attributes(h).update(t_={"range": [0, 10**8, 1]}), "oversized"),
        (lambda h, a: attributes(h).update(predict=1), "predict.*unknown"),
        (lambda h, a: attributes(h).update(_activation="step"), "activation"),
        (lambda h, a: attributes(h).pop("loss_"), "loss_.*missing"),
    ],
)
def test_inconsistent_files(tmp_path, change, reason):
    assert_refused(rewrite(FIXTURES / "1.0/adam.npz", tmp_path / "bad.npz", change), reason)


def test_foreign_files(tmp_path):
    path = tmp_path / "other.npz"
    for content in (b"", b"text", pickle.dumps(BPClassifier())):
        path.write_bytes(content)
        assert_refused(path, "not an .npz file")
    np.savez(path, weights=np.ones(3))
    assert_refused(path, "not written by save_model")
    boast = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(boast, header)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", boast.getvalue())
    assert_refused(path, "damaged")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "damaged.npz"


def load_or_refuse(path):
    try:
        return load_model(path)
    except ValueError as error:
        assert path.name in str(error)  # noqa: PT017
        return None


@settings(max_examples=300)
@given(st.sampled_from(["adam", "cv"]), st.data())
def test_damaged_bytes_are_refused_or_harmless(scratch, name, data):
    source = FIXTURES / f"1.0/{name}.npz"
    content = source.read_bytes()
    start = data.draw(st.integers(0, len(content) - 1))
    removed = data.draw(st.sampled_from([0, 1, 4, len(content)]))
    added = data.draw(st.binary(min_size=removed % len(content), max_size=4))
    scratch.write_bytes(content[:start] + added + content[start + removed :])
    if model := load_or_refuse(scratch):
        assert_equal(state_of(model), state_of(load_model(source)))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["array", "tuple", "dict", "objects"]), inner, max_size=1
        )
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.sampled_from(["adam", "cv"]), JSON, st.data())
def test_a_damaged_header_is_refused_or_still_predicts(scratch, name, value, data):
    def change(header, arrays):
        attributes(header)[data.draw(st.sampled_from(sorted(attributes(header))))] = value

    if model := load_or_refuse(rewrite(FIXTURES / f"1.0/{name}.npz", scratch, change)):
        rows = pd.DataFrame(X, columns=model.feature_names_in_)
        assert np.isfinite(model.predict_proba(rows)).all()
        assert len(model.predict(rows)) == 150


def test_settings_that_are_pandas_objects_are_stored(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=100), "b": rng.integers(3, size=100)})
    model = BPEnsembleRegressor(
        monotonic_cst=pd.Series({"b": 0, "a": 1}),
        categorical_features=X.dtypes == "int64",
        text_features=X.columns[:0],
        quantiles=pd.Series([0.2, 0.8]),
        cv=2,
        random_state=0,
    )
    save_model(model.fit(X, X.a + X.b), tmp_path / "model.npz")
    again = load_model(tmp_path / "model.npz")
    assert again.monotonic_cst == {"a": 1, "b": 0}
    assert again.categorical_features == [False, True]
    assert (
        again.fit(X, X.a + X.b).predict_quantiles(X) == model.predict_quantiles(X)
    ).all()
