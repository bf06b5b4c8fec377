"""The solvers. Each is a frozen value that holds its own options."""

from .lbfgs import LBFGS
from .stochastic import SGD, Adam

__all__ = ["LBFGS", "SOLVERS", "Solver"]

Solver = LBFGS | SGD | Adam

SOLVERS: dict[str, type[Solver]] = {"lbfgs": LBFGS, "sgd": SGD, "adam": Adam}
