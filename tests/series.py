"""Made-up series, for the tests of forecasts."""

import numpy as np
import pandas as pd

from sklearn_bp import BPEnsembleRegressor


def forecaster(**params):
    return BPEnsembleRegressor(
        **{"time_feature": "time", "cv": 3, "random_state": 0, **params}
    )


def dates(n, freq="D"):
    return pd.DataFrame({"time": pd.date_range("2021-01-01", periods=n, freq=freq)})


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def shops(n_shops=30, n_months=42):
    """Return monthly rows and their true means. The shops' sizes differ by a million."""
    X = pd.DataFrame(
        {
            "time": dates(n_months, "MS").time.repeat(n_shops).to_numpy(),
            "shop": [f"s{k}" for k in range(n_shops)] * n_months,
        }
    )
    season = 1 + 0.3 * np.sin(np.pi * X.time.dt.month.to_numpy() / 6)
    return X, np.tile(np.geomspace(1, 1e6, n_shops), n_months) * season


def relative_error(predicted, true):
    return np.abs(predicted / true - 1).mean()
