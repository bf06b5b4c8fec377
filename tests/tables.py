"""A made-up table with every usual kind of column."""

import numpy as np
import pandas as pd

from sklearn_bp import BPEnsembleClassifier, BPEnsembleRegressor


def customers(n=400, seed=0):
    """Return the table, and a score that `age`, `plan` and `spend` set."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "spend": rng.lognormal(size=n).round(2),
            "plan": rng.choice(["basic", "größer", "花"], n),
            "active": rng.random(n) < 0.5,
            "noise": rng.normal(size=n),
        }
    )
    score = (X.age - 50) / 6 + 4 * (X.plan == "花") - 2.5 * np.log(X.spend) - 1
    X["spend"] = X.spend.mask(rng.random(n) < 0.1)
    X["plan"] = X.plan.mask(rng.random(n) < 0.05)
    return X, (score + rng.logistic(size=n) / 2).to_numpy()


def ensemble(**params):
    return BPEnsembleClassifier(**{"cv": 2, "random_state": 0, **params})


def regressor(**params):
    return BPEnsembleRegressor(**{"cv": 2, "random_state": 0, **params})
