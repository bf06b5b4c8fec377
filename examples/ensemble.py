"""A raw table from end to end. Give a folder to have the figure saved there."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from sklearn_bp import BPEnsembleClassifier
from sklearn_bp.plot import ImportanceDisplay

# Made-up deliveries. They run late when long, heavy, at weekends, with a slow courier or
# with stairs to climb, and more often as the year goes on.
rng, n = np.random.default_rng(0), 5000
courier, day = rng.integers(80, size=n), np.sort(rng.uniform(0, 365, n))
access = rng.choice(["no lift, take the stairs", "many Stairs", "ground floor", "lift"], n)
wish = rng.choice(["please ring twice", "call me first", "mind the dog", "thanks!"], n)
flat = rng.integers(1, 60, size=n)
X = pd.DataFrame(
    {
        "km": rng.lognormal(2, 0.8, n),
        "kg": rng.lognormal(0, 1, n),
        "vehicle": rng.choice(["bike", "van"], n),
        "courier": [f"C{number}" for number in courier],
        "ordered": pd.Timestamp("2024") + pd.to_timedelta(day, "D"),
        "note": list(map("Flat {}, {}; {}".format, flat, access, wish)),
        "gift": rng.random(n) < 0.2,
    }
)
risk = np.log(X.km) + 3 * (X.kg > 2) * (X.vehicle == "bike") + 2 * (courier < 20)
risk += 2 * (X.ordered.dt.day_of_week > 4) + 2 * X.note.str.contains("tairs") + day / 150
y = np.where(risk + rng.logistic(size=n) / 4 > 6.5, "late", "on time")
X["kg"] = X.kg.mask(rng.random(n) < 0.1)
X["km"] = X.km.mask(rng.random(n) < 0.05, -9999)

# Train on the first ten months, and test on the two that follow.
past = X.ordered < "2024-11-01"
model = BPEnsembleClassifier(
    time_feature="ordered", text_features=["note"], verbose=True, random_state=0
).fit(X[past], y[past])
print(f"log loss of guessing: {model.baseline_loss_:.3f}")
print(f"expected on later rows: {model.cv_loss_:.3f}")
print(f"on the last two months: {log_loss(y[~past], model.predict_proba(X[~past])):.3f}")
print(f"held-out accuracy: {model.score(X[~past], y[~past]):.1%}")
print(pd.Series(model.feature_importances_, X.columns).round(2).to_string())

if len(sys.argv) > 1:
    figure = ImportanceDisplay.from_estimator(model).figure_
    figure.set_size_inches(6, 2.5)
    figure.savefig(Path(sys.argv[1]) / "ensemble.png")
