"""What the classifiers of one network share: their predictions and their task."""

import warnings
from collections.abc import Collection
from typing import Any

from sklearn.utils import Tags

from ..._inputs.classification import Classification
from ..._inputs.types import Predictions
from ..._network.heads import HEADS, ClassHead
from ..score import ScoredByAccuracy
from .diagnosis import FOR_CLASSES
from .predicting import NetworkPredictor


class NetworkClassifier(ScoredByAccuracy, NetworkPredictor):
    """Predicts classes with one network."""

    _wording = FOR_CLASSES

    def predict(self, X: Any) -> Predictions:
        """Predict the class with the largest z(L).

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels of the kind given to `fit`. For multilabel, a matrix with 1
            for the labels whose probability is above one half.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> model = BPClassifier.from_thetas([[[0, 2]]], classes=["no", "yes"])
        >>> model.predict([[-1], [1]]).tolist()
        ['no', 'yes']
        """
        return self._apply("predict", X)

    def predict_proba(self, X: Any) -> Predictions:
        """Predict probabilities: the outputs h, divided by their sum.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. Rows sum to 1, except for multilabel, where
            this is h itself.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 2]]]).predict_proba([[1]]).round(2)
        array([[0.12, 0.88]])
        """
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Predictions:
        """Predict log-probabilities, which stay finite where probabilities round to 0.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The natural logarithms of `predict_proba`.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 2]]]).predict_log_proba([[500]])
        array([[-1000.,     0.]])
        """
        return self._apply("predict_log_proba", X)

    def decision_function(self, X: Any) -> Predictions:
        """Return the output layer's raw scores z(L).

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes, the log odds of `predict_proba` for the second.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 2]]]).decision_function([[-1], [3]])
        array([-2.,  6.])
        """
        return self._apply("decision_function", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _losses(self) -> Collection[str]:
        return [name for name, head in HEADS.items() if isinstance(head, ClassHead)]

    def _task(self) -> Classification:
        return Classification(self.loss, self.class_weight)

    def _check_task(self, task: Classification) -> None:
        task.check_two_classes()
        for message in task.cautions():
            warnings.warn(message, stacklevel=4)
