"""Boosted trees, each made to take the tables as they are."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline


class _CatBoost(BaseEstimator):
    def fit(self, X, y):
        import catboost

        self.model_ = getattr(catboost, type(self).__name__)(
            cat_features=list(X.select_dtypes("category")),
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(without_missing_levels(X), y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(without_missing_levels(X), thread_count=1)


class CatBoostClassifier(ClassifierMixin, _CatBoost):
    """Default CatBoost on one thread."""

    def predict_proba(self, X):
        return self.model_.predict_proba(without_missing_levels(X), thread_count=1)


class CatBoostRegressor(RegressorMixin, _CatBoost):
    """Default CatBoost on one thread."""


def without_missing_levels(X):
    """Make a missing value a level of its own, since CatBoost refuses it."""
    incomplete = [name for name in X.select_dtypes("category") if X[name].hasnans]
    return X.assign(**{n: X[n].cat.add_categories("?").fillna("?") for n in incomplete})


class FewLevels(TransformerMixin, BaseEstimator):
    """Makes rare levels missing, since HistGradientBoosting takes at most 255."""

    def fit(self, X, y=None):
        categories = X.select_dtypes("category")
        self.levels_ = {name: X[name].value_counts().index[:250] for name in categories}
        return self

    def transform(self, X):
        kept = self.levels_.items()
        return X.assign(**{name: X[name].cat.set_categories(list(k)) for name, k in kept})


class QuantileTrees(BaseEstimator):
    """HistGradientBoosting with the pinball loss, once for each quantile."""

    def __init__(self, quantiles):
        self.quantiles = quantiles

    def fit(self, X, y):
        options = {"max_iter": 500, "early_stopping": True, "random_state": 0}
        self.models_ = [
            make_pipeline(
                FewLevels(),
                HistGradientBoostingRegressor(loss="quantile", quantile=level, **options),
            ).fit(X, y)
            for level in self.quantiles
        ]
        return self

    def predict_quantiles(self, X):
        return np.sort([model.predict(X) for model in self.models_], axis=0).T


def skrub_pipeline(classes, loss="squared_error"):
    """Return skrub's pipeline around HistGradientBoosting, with calendar parts."""
    import skrub

    options = {"max_iter": 500, "early_stopping": True, "random_state": 0}
    if classes:
        trees = HistGradientBoostingClassifier(**options)
    else:
        trees = HistGradientBoostingRegressor(loss=loss, **options)
    dates = skrub.DatetimeEncoder(add_weekday=True, add_day_of_year=True)
    return skrub.tabular_pipeline(trees).set_params(tablevectorizer__datetime=dates)


class CatBoostFolds(BaseEstimator):
    """CatBoost on one thread, in five folds that stop early, averaged."""

    def __init__(self, loss="RMSE", text=False):
        self.loss, self.text = loss, text

    def fit(self, X, y):
        import catboost

        X = self._prepared(X)
        strings = list(X.select_dtypes(exclude=["number", "bool"]))
        many = [name for name in strings if self.text and X[name].nunique() > 64]
        text = [name for name in many if X[name].str.contains(" ").any()]  # not an ID
        self.classes_, loss = np.unique(y), self.loss
        if loss == "Logloss" and len(self.classes_) > 2:
            loss = "MultiClass"
        options = {
            "loss_function": loss,
            "cat_features": [name for name in strings if name not in text],
            "early_stopping_rounds": 50,
            "thread_count": 1,
            "verbose": False,
            "allow_writing_files": False,
        }
        if text:  # its default dictionaries take minutes a fold
            words = {"dictionary_id": "Word", "max_dictionary_size": "500"}
            words["occurrence_lower_bound"] = "3"
            calcers = ["BoW", "NaiveBayes"] if self.loss == "Logloss" else ["BoW"]
            options |= {"text_features": text, "dictionaries": [words]}
            options["feature_calcers"] = calcers
        is_classifier = self.loss == "Logloss"
        kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        self.models_ = [
            kind(**options).fit(X.iloc[train], y[train], eval_set=(X.iloc[test], y[test]))
            for train, test in KFold(5, shuffle=True, random_state=0).split(X)
        ]
        return self

    def predict(self, X):
        return np.mean([m.predict(self._prepared(X)) for m in self.models_], axis=0)

    def predict_proba(self, X):
        return np.mean([m.predict_proba(self._prepared(X)) for m in self.models_], axis=0)

    @staticmethod
    def _prepared(X):
        X = X.copy()
        for name in X.select_dtypes(exclude=["number", "bool"]):
            X[name] = X[name].astype(object).fillna("?")
        return X
