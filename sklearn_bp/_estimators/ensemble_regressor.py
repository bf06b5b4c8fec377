"""BPEnsembleRegressor."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._ensemble.targets import Targets
from .._inputs.regression import Regression
from .._network.arrays import Array
from .base import PublicModule
from .ensemble import TableEnsemble
from .quantities import squeeze


@dataclass(eq=False, repr=False, kw_only=True)
class BPEnsembleRegressor(RegressorMixin, TableEnsemble):  # type: ignore[misc]
    """`BPEnsembleClassifier`'s sibling: it predicts quantities from a raw table.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default=5
        The folds. An integer means that many shuffled folds, which keep `groups`
        together if those are given.
    n_repeats, max_time, categorical_features, n_jobs, random_state, verbose : optional
        As in `BPEnsembleClassifier`, with the same defaults.

    Attributes
    ----------
    cv_loss_ : float
        The out-of-fold mean squared error. Several outputs count alike, whatever their
        units: it is their mean share of unexplained variance, times their mean variance.
    baseline_loss_ : float
        That of predicting the mean. `fit` warns unless `cv_loss_` is lower.
    cv_results_, feature_importances_, is_categorical_, n_features_in_, feature_names_in_
        As in `BPEnsembleClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_bp import BPEnsembleRegressor
    >>> model = BPEnsembleRegressor(random_state=0).fit(*load_diabetes(return_X_y=True))
    >>> model.cv_loss_ < 0.6 * model.baseline_loss_
    True
    """

    __module__ = PublicModule(__name__)

    cv: Any = 5
    n_repeats: int = 1
    max_time: float | None = None
    categorical_features: Any = "from_dtype"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the ensemble. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            A pandas, polars or pyarrow table, or an array, with any gaps, text and dates.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a customer, stay in one fold.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> X, y = [["flat", 1.5], ["house", None]] * 20, [2e5, 5e5] * 20
        >>> BPEnsembleRegressor().fit(X, y).is_categorical_
        array([ True, False])
        """
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Any) -> Array:
        """Predict the networks' average, which is kept within the training targets' range.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may have new gaps and levels.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In y's own units.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> model = BPEnsembleRegressor().fit([["a"], ["b"]] * 20, [10, 30] * 20)
        >>> model.predict([["b"]]).round()
        array([30.])
        """
        return squeeze(self._predict(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, y: Any, s: Array | None, n_rows: int) -> tuple[Targets, Array]:
        y = Regression().read(y, n_rows)
        task = Regression().describe(y, s)
        layer, scale = task.output_layer(), task.offset_and_unit()
        return Targets.of(*task.encode(y, s), *layer, *scale), y
