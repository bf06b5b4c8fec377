"""Boosted trees at their defaults, each made to take the tables as they are."""

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin


class _CatBoost(BaseEstimator):
    def fit(self, X, y):
        import catboost

        self.model_ = getattr(catboost, type(self).__name__)(
            cat_features=list(X.select_dtypes("category")),
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(without_gaps_in_categories(X), y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(without_gaps_in_categories(X), thread_count=1)


class CatBoostClassifier(ClassifierMixin, _CatBoost):
    """Default CatBoost on one thread."""

    def predict_proba(self, X):
        return self.model_.predict_proba(without_gaps_in_categories(X), thread_count=1)


class CatBoostRegressor(RegressorMixin, _CatBoost):
    """Default CatBoost on one thread."""


def without_gaps_in_categories(X):
    """Make a gap a level of its own, since CatBoost refuses it."""
    gappy = [name for name in X.select_dtypes("category") if X[name].hasnans]
    return X.assign(**{n: X[n].cat.add_categories("?").fillna("?") for n in gappy})


class FewLevels(TransformerMixin, BaseEstimator):
    """Turns rare levels into gaps, since HistGradientBoosting takes at most 255."""

    def fit(self, X, y=None):
        categories = X.select_dtypes("category")
        self.levels_ = {name: X[name].value_counts().index[:250] for name in categories}
        return self

    def transform(self, X):
        kept = self.levels_.items()
        return X.assign(**{name: X[name].cat.set_categories(list(k)) for name, k in kept})
