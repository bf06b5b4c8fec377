"""The back-propagation network as scikit-learn classifiers and regressors."""

from ._equations.functions import backward, cost_and_gradient, forward
from ._equations.gradient_check import check_gradient
from ._estimators.cv.classifier import BPClassifierCV
from ._estimators.cv.regressor import BPRegressorCV
from ._estimators.ensemble.classifier import BPEnsembleClassifier
from ._estimators.ensemble.regressor import BPEnsembleRegressor
from ._estimators.network.classifier import BPClassifier
from ._estimators.network.regressor import BPRegressor
from ._persistence import load_model, save_model

__version__ = "2.0.0"

__all__ = [
    "BPClassifier",
    "BPClassifierCV",
    "BPEnsembleClassifier",
    "BPEnsembleRegressor",
    "BPRegressor",
    "BPRegressorCV",
    "backward",
    "check_gradient",
    "cost_and_gradient",
    "forward",
    "load_model",
    "save_model",
]
