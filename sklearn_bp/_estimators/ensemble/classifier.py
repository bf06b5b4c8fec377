"""BPEnsembleClassifier."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._ensemble.fit import EnsembleFit, Settings, fit_ensemble
from ..._ensemble.targets import MAX_OUTPUTS, Targets
from ..._forecast.splits import in_time_order
from ..._inputs.classification import Classification
from ..._inputs.splits import CV
from ..._inputs.types import ClassWeight, Predictions, Seed
from ..._network.arrays import Array
from ..._network.heads.base import floored_log
from ..._table.frame import Frame
from ..._table.signs import Monotonic
from ..._table.table import ColumnNames, Table
from ..base import PublicModule
from ..score import ScoredByAccuracy
from .inspection import InspectableEnsemble


@dataclass(eq=False, repr=False, kw_only=True)
class BPEnsembleClassifier(ScoredByAccuracy, InspectableEnsemble):
    """An average of small networks that takes a raw table, and needs no tuning.

    It encodes the columns, chooses λ out of fold, shrinks useless columns, refits the best
    networks on all the rows, and averages their probabilities.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        The folds. An integer means that many shuffled folds, which keep `groups` together
        if those are given and are stratified otherwise. Duplicates of a row share a fold.
        Under `time_feature` they are in time order.
    n_repeats : int, default=1
        How often each candidate is trained on the folds, from other starts and, where
        the folds are random, on other folds. Fitting and predicting take about as many
        times as long.
    max_time : float, default=None
        The seconds after which `fit` returns the best ensemble so far. The result then
        depends on the machine's speed. Reading the table and one short round of training
        cannot be cut.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        The columns of numbers that are codes, not amounts: those with a categorical dtype,
        none, or those given by name, by position or by a boolean mask. Text is categorical,
        unless it is free text, numbers, dates or durations. To keep such text as
        categories, name it here.
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight, by its class, in training and in the losses.
    text_features : "auto", None or array-like, default="auto"
        The columns of free text, by name, by position or by a boolean mask. "auto" takes
        those that look like prose, and not many short levels, such as towns.
    monotonic_cst : array-like of int or dict, default=None
        With 1, the probability of ``classes_[1]`` never falls as a column rises and all
        else is equal. With -1 it never rises, and 0 leaves it free. Give a value for each
        column, or a dict by name. It needs two classes, and columns of numbers or
        durations. Missing values and recognised sentinels are outside the order.
    time_feature : str or int, default=None
        The name or position of a column of dates or numbers, in which new rows come later
        than the training rows. An integer `cv` then means that many folds in time order,
        so that `cv_loss_` is the loss on later rows. No trend is continued.
    store_cv_predictions : bool, default=False
        Whether to keep `cv_predictions_`.
    n_jobs : int, default=None
        How many networks joblib trains at once. It does not change the result, except under
        `max_time`.
    random_state : int or RandomState, default=None
        Seeds the folds and the starting weights.
    verbose : bool or int, default=False
        1 shows a progress bar; 2 or more prints a line per candidate.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    cv_loss_ : float
        The out-of-fold log loss. Each row is judged by one fold's networks, in an average
        that was chosen without it. The refitted networks usually do better on new rows.
    baseline_loss_ : float
        That of predicting the class frequencies. `fit` warns unless `cv_loss_` is clearly
        lower.
    cv_predictions_ : ndarray of shape (n_samples, n_classes)
        With `store_cv_predictions`, the out-of-fold probabilities of which `cv_loss_` is
        the loss, in the order of X. They are NaN in rows that were never held out, such as
        those of weight zero. A row that was held out several times has the last of them.
    cv_results_ : dict
        Columns for a DataFrame, with a row per candidate: ``layers``, ``encoding``,
        ``alpha``, the out-of-fold ``loss``, the ``weight`` in the average, and ``seconds``.
        In ``encoding``, "bins" means that numbers are encoded piecewise linearly, and
        "soft" that they are only robustly scaled. The last row is the best constant.
        Settings that were dropped after a few folds are not listed.
    feature_importances_ : ndarray of shape (n_features,)
        The rise of the out-of-fold loss when a column is permuted, as a share of the total.
    is_categorical_ : ndarray of shape (n_features,)
        Which columns were read as categories, IDs included.
    is_text_ : ndarray of shape (n_features,)
        Which columns were read as free text.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    BPClassifierCV : One network, for sparse, multilabel or prepared data.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPEnsembleClassifier
    >>> model = BPEnsembleClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    >>> model.cv_loss_ < model.baseline_loss_ / 4
    True
    """

    __module__ = PublicModule(__name__)

    cv: CV = 5
    n_repeats: int = 1
    max_time: float | None = None
    categorical_features: ColumnNames = "from_dtype"
    class_weight: ClassWeight = None
    text_features: ColumnNames = "auto"
    monotonic_cst: Monotonic = None
    time_feature: str | int | None = None
    store_cv_predictions: bool = False
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = False

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the ensemble. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            A pandas, polars or pyarrow table, an array, a dict of columns or a list of
            rows. It may hold missing values, text and dates. A large Dask DataFrame is
            searched on a sample, and refitted on its cluster.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a customer, stay in one fold.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> X, y = [["red", 1.5], ["blue", None]] * 20, ["ripe", "unripe"] * 20
        >>> BPEnsembleClassifier().fit(X, y).is_categorical_
        array([ True, False])
        """
        return self._fit(X, y, sample_weight, groups)

    def predict_proba(self, X: Any) -> Predictions:
        """Predict the average of the networks' probabilities.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may have new levels and missing values.
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> model = BPEnsembleClassifier().fit([["a"], ["b"]] * 20, [0, 1] * 20)
        >>> model.predict_proba([["b"]]).round()
        array([[0., 1.]])
        """
        return self._predict(X, self._model().predict, np.asarray)

    def predict_log_proba(self, X: Any) -> Predictions:
        """Predict the logarithms of `predict_proba`, which stay finite.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`.
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> model = BPEnsembleClassifier().fit([["a"], ["b"]] * 20, [0, 1] * 20)
        >>> model.predict_log_proba([["b"]]) < -1
        array([[ True, False]])
        """
        return self._predict(X, self._model().predict, floored_log)

    def predict(self, X: Any) -> Predictions:
        """Predict the most probable class.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`.
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels of the kind given to `fit`.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> model = BPEnsembleClassifier().fit([["a"], ["b"]] * 20, ["no", "yes"] * 20)
        >>> model.predict([["b"]]).tolist()
        ['yes']
        """
        return self._predict(X, self._model().predict, self._decoder())

    def _decoder(self) -> Callable[[Array], Array]:
        return partial(_most_probable, self.classes_)

    def _task(self) -> Classification:
        return Classification("softmax", self.class_weight)

    def _read_targets(
        self, y: ArrayLike, s: Array | None, n_rows: int
    ) -> tuple[Targets, Array]:
        task = self._task()
        labels = task.read(y, n_rows)
        if labels.multilabel:
            raise ValueError(
                "y is 2-D, but BPEnsembleClassifier takes one label per row. For "
                "multilabel y use BPClassifierCV, or wrap this in MultiOutputClassifier."
            )
        task = task.describe(labels, s)
        task.check_two_classes()
        for message in task.cautions():
            warnings.warn(message, stacklevel=4)
        if len(task.classes) > MAX_OUTPUTS:
            raise ValueError(
                f"y has {len(task.classes):,} classes, and BPEnsembleClassifier takes at "
                f"most {MAX_OUTPUTS:,}. Merge the rare ones, or use BPClassifier."
            )
        self.classes_: Array = task.classes
        targets = Targets.of_classes(task, labels, s)
        return targets, targets.values

    def _fit_table(
        self, frame: Frame, table: Table, targets: Targets, settings: Settings
    ) -> tuple[EnsembleFit, Table]:
        if table.time_column is not None:
            times = table.times_of(targets.counted)
            splitter = in_time_order(settings.splitter, times, settings.rng)
            settings = replace(settings, splitter=splitter)
        self._forecast = None
        return fit_ensemble(table, targets, settings), table


def _most_probable(classes: Array, probabilities: Array) -> Array:
    return np.asarray(classes[probabilities.argmax(axis=1)])
