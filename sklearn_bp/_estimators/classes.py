"""What the classifiers of one network share: their predictions and their task."""

import warnings
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from .._inputs.classification import Classification
from .._inputs.features import listing
from .._inputs.labels import Labels
from .._inputs.sample_weight import check_some_weight
from .._network.arrays import Array
from .._network.heads import HEADS, ClassHead
from .diagnosis import FOR_CLASSES
from .predicting import NetworkPredictor


class NetworkClassifier(ClassifierMixin, NetworkPredictor):  # type: ignore[misc]
    """Predicts classes with one network."""

    _wording = FOR_CLASSES

    def predict(self, X: Any) -> Any:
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
        return self._apply("predict_proba", X)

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
        return self._apply("predict_log_proba", X)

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
        return self._apply("decision_function", X)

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
        hits, m, labels = zip(
            *self._per_group(count_hits, X, y, sample_weight), strict=True
        )
        check_some_weight(sum(m))
        self._check_labels(set().union(*labels))
        return float(sum(hits) / sum(m))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _losses(self) -> Collection[str]:
        return [name for name, head in HEADS.items() if issubclass(head, ClassHead)]

    def _task(self) -> Classification:
        return Classification(self.loss, self.class_weight)

    def _check_task(self, task: Classification) -> None:
        task.check_two_classes()
        for message in task.cautions():
            warnings.warn(message, stacklevel=4)

    def _check_labels(self, labels: set[Any]) -> None:
        """Warn of labels that are the classes renamed, like the course's 1 … K."""
        classes = set(np.asarray(self.classes_).tolist())
        numbers = all(isinstance(label, Real) for label in labels | classes)
        shifted = numbers and any({k + step for k in labels} == classes for step in (-1, 1))
        if shifted or (len(labels) > 1 and not labels & classes):
            warnings.warn(
                f"y holds the labels {listing(sorted(labels))}, but the model's classes "
                f"are {listing(self.classes_)}. Name them alike, for example with the "
                "classes argument of from_thetas.",
                stacklevel=3,
            )


def count_hits(predicted: Any, y: Labels, s: Array) -> tuple[float, float, list[Any]]:
    """Return the weight of the correct rows and of all, and the labels in y."""
    hits = s.sum() and accuracy_score(
        np.asarray(y), predicted, normalize=False, sample_weight=s
    )
    return hits, s.sum(), y.classes.tolist()
