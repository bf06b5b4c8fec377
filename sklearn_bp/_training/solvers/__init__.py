"""The solvers."""

from .lbfgs import LBFGS
from .stochastic import SGD, Adam

__all__ = ["LBFGS", "SOLVERS"]

SOLVERS: dict[str, type[LBFGS | SGD | Adam]] = {"lbfgs": LBFGS, "sgd": SGD, "adam": Adam}
