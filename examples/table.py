"""A DataFrame with categories, missing values and imbalanced classes, in a Pipeline.

The figure goes into the given folder, or this one.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_bp import BPClassifierCV
from sklearn_bp.plot import WeightsDisplay

# Made-up machines. They fail when too hot or too cold, and old pumps fail most.
rng, n = np.random.default_rng(0), 3000
X = pd.DataFrame(
    {
        "temperature": rng.normal(60, 10, n),
        "age": rng.exponential(5, n),
        "humidity": rng.uniform(20, 80, n),
        "kind": pd.Categorical(rng.choice(["fan", "press", "pump"], n)),
    }
)
risk = ((X.temperature - 60) / 10) ** 2 + 0.4 * X.age * (X.kind == "pump")
y = np.where(risk + rng.logistic(size=n) > 5, "fails", "works")
X["age"] = X.age.mask(rng.random(n) < 0.1)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
model = make_pipeline(
    make_column_transformer(
        (numbers, ["temperature", "age", "humidity"]),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        verbose_feature_names_out=False,
    ),
    BPClassifierCV(10, alphas="auto", class_weight="balanced", random_state=0),
).fit(X_train, y_train)

print(f"share that fails: {np.mean(y == 'fails'):.1%}")
print(f"balanced accuracy: {balanced_accuracy_score(y_test, model.predict(X_test)):.1%}")
WeightsDisplay.from_estimator(model).figure_.savefig(Path(*sys.argv[1:], "table.png"))
