"""BPClassifierCV."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.parallel import Parallel, delayed

from .._network.arrays import Array
from . import fitting
from .base import BaseNetworkClassifier
from .classifier import BPClassifier
from .data import LocalData
from .diagnosis import UNFINISHED
from .features import listing, refuse_dask
from .options import check_options
from .path import Path, Point, make_grid, tabulate
from .progress import progress
from .scoring import make_scorer, route
from .targets import warn_of_one_hot

# The parameters that are handed to every BPClassifier.
_SHARED = (
    "hidden_layer_sizes",
    "activation",
    "loss",
    "class_weight",
    "max_iter",
    "tol",
    "n_init",
    "random_state",
)


class BPClassifierCV(BaseNetworkClassifier):
    """A `BPClassifier` whose penalty λ is chosen by cross-validation.

    Within each fold the fits go from weak to strong λ, each from the weights of the
    last. The best λ is then fitted afresh on all rows. `score` is always accuracy.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    alphas : int or sequence of float, default=9
        The values of λ, in any order. A count spaces that many logarithmically.
        With m the rows' total weight, they end at 0.03·m and begin at 0.01, or as near
        to that as 1e-6·m … 3e-4·m allows.
    cv : int, splitter or iterable of (train, test), default=5
        An integer means that many folds, stratified unless y is multilabel.
    scoring : str or callable, default=None
        Any scorer; it is handed X and y as arrays. None and "neg_log_loss" mean
        the negative log loss over all of `classes_`, or for multilabel its mean over
        the columns.
    n_jobs : int, default=None
        How many folds joblib runs at once. It does not change the result.
    loss : {"logistic", "softmax", "squared_error"}, default="logistic"
        As in `BPClassifier`.
    class_weight : dict or "balanced", default=None
        As in `BPClassifier`. It weights the training, not the scores.
    max_iter : int, default=1000
        The most L-BFGS iterations in each fit.
    tol : float, default=1e-4
        As in `BPClassifier`.
    n_init : int, default=1
        How many random starts begin each fold's path, and the final fit.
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

    # Pickles name the class by its public path, so that this file can move.
    __module__ = "sklearn_bp"

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "logistic",
        *,
        alphas: Any = 9,
        cv: Any = 5,
        scoring: Any = None,
        n_jobs: int | None = None,
        loss: str = "logistic",
        class_weight: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-4,
        n_init: int = 1,
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.loss = loss
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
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
        >>> model = BPClassifierCV(10, cv=GroupKFold(3), random_state=0)
        >>> model.fit(X, y, groups=[0, 1, 2] * 50).score(X, y) > 0.95
        True
        """
        check_options(**self.get_params(deep=False))
        refuse_dask("BPClassifierCV.fit", X)
        with fitting.all_or_nothing(self):
            data = LocalData.read(self, X, y, sample_weight, reset=True)
            data.check_two_classes(self.class_weight)
            if data.one_hot:
                warn_of_one_hot()
            model = BPClassifier(**{name: getattr(self, name) for name in _SHARED})
            fitting.plan_network(model, data)  # refuses a huge network at once
            scorer, labels = make_scorer(self.scoring), data.targets.labels()
            split_params, score_params = route(self, scorer, data.weights, params)
            splitter = check_cv(self.cv, labels, classifier=True)
            splits = _read_splits(
                splitter.split(data.X, labels, **split_params), len(labels)
            )
            self.alphas_ = make_grid(self.alphas, data.weight(self.class_weight))
            seed = fitting.draw_seed(self.random_state)
            path = Path(model, data, self.alphas_, scorer, score_params, seed)

            with progress(self.verbose, len(splits) * len(self.alphas_) + 1, "fit") as step:
                folds = self._walk_folds(path, splits, step)
                self._choose(folds)
                problem = model.set_params(alpha=self.alpha_)._train(data)
                step(f"alpha = {self.alpha_:.3g}, on all rows")
            self.best_estimator_, self.classes_ = model, model.classes_
            self.n_iter_ = model.n_iter_
            if hasattr(self, "feature_names_in_"):
                model.feature_names_in_ = self.feature_names_in_
            self._warn(folds, problem)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Say which of `fit`'s metadata goes to the splitter and to the scorer.

        Returns
        -------
        MetadataRouter
            See scikit-learn's guide to metadata routing.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from sklearn_bp import BPClassifierCV
        >>> router = BPClassifierCV(cv=GroupKFold()).get_metadata_routing()
        >>> router.consumes("fit", ["groups"])
        {'groups'}
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=_from_fit("split"))
        return router.add(
            scorer=make_scorer(self.scoring), method_mapping=_from_fit("score")
        )

    def _network_holder(self) -> BPClassifier:
        return self.best_estimator_

    def _walk_folds(
        self, path: Path, splits: list[tuple[Array, Array]], step: Callable[[str], None]
    ) -> list[list[Point]]:
        if effective_n_jobs(self.n_jobs) == 1:
            walks = (path.walk(*split) for split in splits)
        else:
            # Not every joblib back end can hand results over as they come.
            parallel = Parallel(
                self.n_jobs, return_as="generator" if self.verbose else "list"
            )
            walks = parallel(delayed(path.walk_all)(*split) for split in splits)
        folds: list[list[Point]] = []
        for walk in walks:
            folds.append([])
            for point in walk:
                folds[-1].append(point)
                step(f"alpha = {point.alpha:.3g}, score = {point.test_score:.4g}")
        return folds

    def _choose(self, folds: list[list[Point]]) -> None:
        self.cv_results_ = tabulate(self.alphas_, folds)
        best = np.flatnonzero(self.cv_results_["rank_test_score"] == 1)[-1]
        self.alpha_ = float(self.alphas_[best])
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])

    def _warn(self, folds: list[list[Point]], final_problem: str | None) -> None:
        points = [point for fold in folds for point in fold]
        unfinished = [point for point in points if point.stop_reason in UNFINISHED]
        problems = [f"In the final fit: {final_problem}"] if final_problem else []
        if unfinished:
            alphas = sorted({float(f"{point.alpha:.3g}") for point in unfinished})
            reasons = " and ".join(sorted({point.stop_reason for point in unfinished}))
            problems.append(
                f"{len(unfinished)} of {len(points)} cross-validation fits did not "
                f"converge ({reasons}), at alpha {listing(alphas)}. Raise "
                f"max_iter={self.max_iter} or tol, or leave those values out of alphas."
            )
        if problems:
            warnings.warn(" ".join(problems), ConvergenceWarning, stacklevel=3)

        scores = np.array([[point.test_score for point in fold] for fold in folds])
        if (undefined := np.flatnonzero(~np.isfinite(scores).all(axis=1))).size:
            warnings.warn(
                f"The score is not finite in folds {listing(undefined)}, so alpha was "
                "chosen without them. Use another scoring, or folds that hold every class.",
                stacklevel=3,
            )

        inside_is_best = (self.cv_results_["rank_test_score"][1:-1] == 1).any()
        if len(self.alphas_) > 1 and self.alpha_ > 0 and not inside_is_best:
            side = "smaller" if self.alpha_ == self.alphas_[0] else "larger"
            warnings.warn(
                f"The best alpha, {self.alpha_:.3g}, lies at the edge of the grid. Pass "
                f"alphas that include {side} values.",
                stacklevel=3,
            )


def _from_fit(callee: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=callee)


def _read_splits(splits: Any, n_rows: int) -> list[tuple[Array, Array]]:
    rows = np.arange(n_rows)
    try:
        read = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except IndexError as error:
        raise ValueError(
            f"cv must give indices into the {n_rows} rows ({error})."
        ) from error
    if not read or not all(len(train) and len(test) for train, test in read):
        raise ValueError(
            "cv must give at least one split, each with training and test rows."
        )
    return read
