"""What the ensembles tell beside their predictions: the reasons, and the drift."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..._network.arrays import Array
from ..._table.column import Column
from ..._table.schema import ignore
from .base import TableEnsemble, warn_of_column

_MAX_BACKGROUND = 1000
_MISSING = "(missing)"


class Reasons(Bunch):  # type: ignore[misc]
    """A Bunch whose attribute `values` is the item, as in shap, and not dict's method."""

    values = property(lambda self: self["values"])


class InspectableEnsemble(TableEnsemble):
    """An ensemble that explains its predictions, and compares new rows with the old."""

    def explain(self, X: Any, background: Any) -> Bunch:
        """Return each column's contribution to each prediction, as sampled Shapley values.

        They add up to the prediction less `base_values`, and are the same in every call.
        They describe the model, not causes. ``shap.Explanation(**result)`` can be plotted.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            The rows to explain.
        background : {DataFrame, array-like} of shape (n_background, n_features)
            The rows to compare them with. Give 1,000, or simply those of `fit`: with few,
            the contributions depend on which rows they are. Of more than 1,000, the same
            random 1,000 are taken each time.

        Returns
        -------
        Bunch
            ``values`` is (n_samples, n_features), in the units of `predict` or
            `predict_proba`, with a last axis of classes, or of outputs if y had several.
            ``base_values`` is the background's mean prediction, once for each row.
            ``data`` is X as it was read, and ``feature_names`` names its columns.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> X, y = [["flat", 1], ["house", 1]] * 20, [100, 300] * 20
        >>> BPEnsembleRegressor().fit(X, y).explain([["house", 1]], X).values.round(-1)
        array([[100.,   0.]])
        """
        frame, others = self._read(X), self._read(background)
        picked = np.arange(others.shape[0])
        if len(picked) > _MAX_BACKGROUND:
            picked = np.random.default_rng(0).permutation(picked)[:_MAX_BACKGROUND]
        values, base = self._model().explain(frame, others, picked, warn_of_column)
        base = np.tile(base, (len(values), 1))
        if base.shape[1] == 1:
            values, base = values[..., 0], base[:, 0]
        schema = self._ensemble.encoder.schema
        read = (schema.read(frame, index, ignore) for index in range(schema.n_columns))
        data = np.column_stack(list(map(_as_shown, read)))
        return Reasons(
            values=values, base_values=base, data=data, feature_names=self._names()
        )

    def drift(self, X: Any) -> dict[str, object]:
        """Say how far each column of new rows differs from that of `fit`. It needs no y.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`: a few hundred or more.

        Returns
        -------
        dict
            Columns for a DataFrame, with a row per ``feature``. ``psi`` is the population
            stability index, less what chance would give: below 0.1 is stable, and above
            0.25 is a large change. The rest are shares of the rows: those with ``new``
            levels or words, with values ``outside`` the training range, and with no value,
            now (``missing``) and before (``missing_in_fit``).

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> model = BPEnsembleClassifier().fit([["a"], ["b"]] * 20, [0, 1] * 20)
        >>> model.drift([["a"], ["c"]] * 20)["new"]
        array([0.5])
        """
        frame, ensemble = self._read(X), self._ensemble
        if ensemble.profiles is None:
            raise ValueError(
                "This model was stored by release 1.1, which kept no histograms of the "
                "columns. Refit it to use drift."
            )
        schema, found = ensemble.encoder.schema, []
        for index, profile in enumerate(ensemble.profiles):
            column = schema.read(frame, index, warn_of_column)
            found.append(asdict(profile.drift(schema.readers[index].for_drift(column))))
        measures = {
            name: np.array([row[name] for row in found], float) for name in found[0]
        }
        return {"feature": self._names(), **measures}

    def _names(self) -> list[str]:
        return self._labels() or [f"x{i}" for i in range(self.n_features_in_)]


def _as_shown(column: Column) -> Array:
    """Return all numbers or all text, since shap sorts a column's values to plot them."""
    if column.is_text:
        levels, codes, _ = column.levels()
        texts = [_MISSING if level is None else str(level) for level in levels]
        return np.asarray(np.array(texts, object)[codes])
    values = column.numbers()
    if column.kind != "dates":
        return values
    seconds = np.nan_to_num(values).astype(np.int64).astype("M8[s]")
    return np.where(
        np.isnan(values), _MISSING, np.datetime_as_string(seconds, "auto")
    ).astype(object)
