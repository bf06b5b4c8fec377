"""The back-propagation network as a scikit-learn classifier."""

from ._estimators.classifier import BPClassifier
from ._estimators.classifier_cv import BPClassifierCV
from ._functional import backward, cost_and_gradient, forward
from ._gradient_check import check_gradient
from ._persistence import load_model, save_model

__version__ = "1.0.0"

__all__ = [
    "BPClassifier",
    "BPClassifierCV",
    "backward",
    "check_gradient",
    "cost_and_gradient",
    "forward",
    "load_model",
    "save_model",
]
