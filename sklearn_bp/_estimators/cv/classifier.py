"""BPClassifierCV."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from ..._inputs.splits import CV
from ..._inputs.types import Alphas, ClassWeight, LayerSizes, Scorer, Seed
from ..base import PublicModule
from ..network.classes import NetworkClassifier
from ..network.classifier import BPClassifier
from .base import AlphaSearch


@dataclass(eq=False, repr=False)
class BPClassifierCV(NetworkClassifier, AlphaSearch):
    """A `BPClassifier` whose penalty λ is chosen by cross-validation.

    The best λ is then fitted afresh and exactly on all rows. `score` is always accuracy.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    alphas : "auto", int or sequence of float, default=9
        "auto" steps towards the best λ from the strong side, and is the quickest: its
        fits are loose, and on large problems its folds train on a sample of their rows. A
        sequence is scored value by value with finished fits, as by `validation_curve`. A
        count spaces that many values logarithmically: with m the rows' total weight, they
        end at 0.03·m and begin at 0.01, or as near to that as 1e-6·m … 3e-4·m allows.
    cv : int, splitter or iterable of (train, test), default=5
        An integer means that many unshuffled folds, stratified unless y is multilabel.
        Duplicates of a row then share a fold.
    scoring : str or callable, default=None
        Any scorer; it is handed X and y as arrays. None and "neg_log_loss" mean
        the negative log loss over all of `classes_`, or for multilabel its mean over
        the columns.
    n_jobs : int, default=None
        How many folds joblib runs at once. It does not change the result.
    loss : {"logistic", "softmax", "squared_error"}, default="logistic"
        As in `BPClassifier`.
    class_weight : dict or "balanced", default=None
        As in `BPClassifier`. It also weights the score if `scoring` is None.
    max_iter : int, default=1000
        The most L-BFGS iterations in each fit.
    tol : float, default=1e-4
        As in `BPClassifier`.
    n_init : int, default=1
        How many random starts each fresh fit tries.
    random_state : int or RandomState, default=None
        Seeds the starting weights.
    verbose : bool or int, default=False
        1 shows one progress bar over all fits; 2 or more prints a line per fit.

    Attributes
    ----------
    alpha_ : float
        The λ with the best mean validation score; of equals, the strongest.
    alphas_ : ndarray of shape (n_alphas,)
        The values tried, ascending.
    best_score_ : float
        The mean validation score at `alpha_`.
    best_estimator_ : BPClassifier
        The model fitted on all rows at `alpha_`. It makes the predictions.
    cv_results_ : dict
        Columns for a DataFrame, with a row per λ: ``param_alpha``, ``params``,
        ``split<i>_test_score``, ``mean_test_score``, ``std_test_score``, the same
        for ``train``, ``rank_test_score``, ``mean_train_cost`` (J),
        ``mean_fit_time``, ``std_fit_time`` and ``mean_n_iter``.
    n_iter_ : int
        The iterations of the final fit.
    classes_ : ndarray of shape (n_classes,)
        The labels, or for multilabel the column numbers.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BPClassifierCV(10, alphas=[1e-4, 0.03, 3], random_state=0).fit(X, y)
    >>> model.alpha_
    0.03
    """

    __module__ = PublicModule(__name__)
    _searched = BPClassifier

    hidden_layer_sizes: LayerSizes = (100,)
    activation: str = "logistic"
    _: KW_ONLY
    alphas: Alphas = 9
    cv: CV = 5
    scoring: str | Scorer | None = None
    n_jobs: int | None = None
    loss: str = "logistic"
    class_weight: ClassWeight = None
    max_iter: int = 1000
    tol: float = 1e-4
    n_init: int = 1
    random_state: Seed = None
    verbose: int = False

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Choose λ, and train with it. If this fails, nothing changes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in training and in the scores.
        **params
            `groups`, for the splitter. With metadata routing, whatever the splitter
            and the scorer request.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.model_selection import GroupKFold
        >>> from sklearn_bp import BPClassifierCV
        >>> X, y = load_iris(return_X_y=True)
        >>> model = BPClassifierCV(10, alphas="auto", cv=GroupKFold(3), random_state=0)
        >>> model.fit(X, y, groups=[0, 1, 2] * 50).score(X, y) > 0.95
        True
        """
        return self._fit(X, y, sample_weight, params)
