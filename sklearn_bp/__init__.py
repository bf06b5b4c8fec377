"""The back-propagation network as a scikit-learn classifier."""

from ._equations.functions import backward, cost_and_gradient, forward
from ._equations.gradient_check import check_gradient
from ._estimators.classifier import BPClassifier
from ._estimators.classifier_cv import BPClassifierCV
from ._estimators.ensemble_classifier import BPEnsembleClassifier
from ._persistence import load_model, save_model

__version__ = "1.1.0"

__all__ = [
    "BPClassifier",
    "BPClassifierCV",
    "BPEnsembleClassifier",
    "backward",
    "check_gradient",
    "cost_and_gradient",
    "forward",
    "load_model",
    "save_model",
]
