"""A raw table from end to end. Give a folder to have the figure saved there."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from sklearn_bp import BPEnsembleClassifier
from sklearn_bp.plot import ImportanceDisplay

# Made-up deliveries. They run late when long, heavy, at weekends or with a slow courier.
rng, n = np.random.default_rng(0), 3000
courier = rng.integers(80, size=n)
X = pd.DataFrame(
    {
        "km": rng.lognormal(2, 0.8, n),
        "kg": rng.lognormal(0, 1, n),
        "vehicle": rng.choice(["bike", "van"], n),
        "courier": [f"C{number}" for number in courier],
        "ordered": pd.Timestamp("2024") + pd.to_timedelta(rng.uniform(0, 365, n), "D"),
        "gift": rng.random(n) < 0.2,
    }
)
risk = np.log(X.km) + 3 * (X.kg > 2) * (X.vehicle == "bike") + 2 * (courier < 20)
risk += 2 * (X.ordered.dt.day_of_week > 4)
y = np.where(risk + rng.logistic(size=n) / 2 > 4, "late", "on time")
X["kg"] = X.kg.mask(rng.random(n) < 0.1)
X["km"] = X.km.mask(rng.random(n) < 0.05, -9999)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = BPEnsembleClassifier(verbose=True, random_state=0).fit(X_train, y_train)
print(f"log loss of guessing: {model.baseline_loss_:.3f}")
print(f"out of fold: {model.cv_loss_:.3f}")
print(f"held out: {log_loss(y_test, model.predict_proba(X_test)):.3f}")
print(f"held-out accuracy: {model.score(X_test, y_test):.1%}")
print(pd.Series(model.feature_importances_, X.columns).round(2).to_string())

if len(sys.argv) > 1:
    figure = ImportanceDisplay.from_estimator(model).figure_
    figure.set_size_inches(6, 2.5)
    figure.savefig(Path(sys.argv[1]) / "ensemble.png")
