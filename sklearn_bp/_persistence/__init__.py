"""Saving and loading models without pickle. docs/saving.md describes the format."""

import os
import warnings
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._estimators.base import Estimator
from .._formats import VERSION
from .archive import read_archive, write_archive
from .codec import ESTIMATORS, JsonReader, JsonWriter
from .schema import check_model


def save_model(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one .npz file that every later version can open.

    If this fails, a file that was at `path` stays as it was.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package.
    path : str or path-like
        The file to write. No suffix is added.

    Warns
    -----
    UserWarning
        Names the settings that cannot be stored, such as a splitter or a callable.
        They load as their defaults; predictions do not depend on them.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_bp import BPClassifier, load_model, save_model
    >>> model = BPClassifier.from_thetas([[[0, 2]]], alpha=1.5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.npz")
    ...     load_model(f"{folder}/model.npz").alpha
    1.5
    """
    if type(model) not in ESTIMATORS.values():
        raise TypeError(
            f"save_model takes an estimator of sklearn_bp, not {type(model).__name__}. For "
            "a Pipeline or a subclass, use skops or joblib."
        )
    check_is_fitted(model)
    writer = JsonWriter()
    document = writer.encode(model)
    try:
        check_model(JsonReader(dict(writer.arrays).pop, VERSION).decode(document))
    except ValueError as error:
        raise ValueError(f"This model could not be loaded again: {error}") from error
    if writer.left_out:
        warnings.warn(
            f"These settings cannot be stored, and will load as their defaults: "
            f"{', '.join(writer.left_out)}. Predictions are not affected.",
            stacklevel=2,
        )
    write_archive(Path(path), document, writer.arrays)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save_model` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator
        The fitted model.

    Raises
    ------
    ValueError
        If the file is damaged, holds something else or is from a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_bp import BPClassifier, load_model, save_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(BPClassifier.from_thetas([[[0, 2]]]), f"{folder}/model.npz")
    ...     load_model(f"{folder}/model.npz").predict([[-1], [1]])
    array([0, 1])
    """
    with Path(path).open("rb") as file:
        try:
            with read_archive(file) as (document, version, take_array):
                model = JsonReader(take_array, version).decode(document)
            check_model(model)
        # zipfile, zlib, json and numpy raise a dozen kinds between them.
        except Exception as error:
            reason = error if type(error) is ValueError else f"it is damaged ({error!r})"
            raise ValueError(f"Cannot load a model from '{path}': {reason}") from error
    return model
