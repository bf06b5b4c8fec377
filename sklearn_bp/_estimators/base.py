"""The predicting half of both estimators."""

from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._network import predictions
from .features import is_dask, read_features
from .predictor import Predictor, Reading
from .targets import read_targets
from .weights import check_some_weight, class_totals, read_weights


class BaseNetworkClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts with the network of the BPClassifier that `_network_holder` returns."""

    def predict(self, X: Any) -> Any:
        """Predict the class with the largest z(L).

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels of the kind given to `fit`. For multilabel, an integer indicator
            of the labels whose probability is above one half.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> model = BPClassifier.from_thetas([[[0, 2]]], classes=["no", "yes"])
        >>> model.predict([[-1], [1]]).tolist()
        ['no', 'yes']
        """
        return self._apply(predictions.choices, X)

    def predict_proba(self, X: Any) -> Any:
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
        return self._apply(predictions.probabilities, X)

    def predict_log_proba(self, X: Any) -> Any:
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
        return self._apply(predictions.log_probabilities, X)

    def decision_function(self, X: Any) -> Any:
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
        return self._apply(predictions.decisions, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A multilabel row counts if all its labels are right.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The weighted share of correct rows.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 2]]]).score([[-1], [3]], [1, 1])
        0.5
        """
        if is_dask(X):
            from .distributed import accuracy

            return accuracy(self, self._predictor(), X, y, sample_weight)
        predicted = self.predict(X)
        targets = read_targets(y, predicted.shape[0])
        weights = read_weights(sample_weight, predicted.shape[0])
        check_some_weight(class_totals(targets, weights).sum())
        return float(accuracy_score(targets.labels(), predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _network_holder(self) -> Any:
        return self

    def _predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # only for its error: it is slow beside one row
        return Predictor.of(self._network_holder())

    def _apply(self, reading: Reading, X: Any) -> Any:
        predictor = self._predictor()
        if is_dask(X):
            from .distributed import apply_lazily

            return apply_lazily(self, predictor, reading, X)
        return predictor.apply(reading, read_features(X, self))
