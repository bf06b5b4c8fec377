"""Handwritten digits from end to end. Give a folder to have the figures saved there."""

import sys
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bp import BPClassifierCV
from sklearn_bp.plot import AlphaPathDisplay, LossCurveDisplay, WeightsDisplay

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = make_pipeline(
    StandardScaler(), BPClassifierCV(alphas="auto", verbose=True, random_state=0)
)
model.fit(X_train, y_train)
print(f"chosen alpha: {model[-1].alpha_:.3g}")
print(f"held-out accuracy: {model.score(X_test, y_test):.1%}")

if len(sys.argv) > 1:
    from matplotlib import pyplot as plt

    figure, (left, middle, right) = plt.subplots(
        1, 3, figsize=(13, 3.8), layout="constrained"
    )
    AlphaPathDisplay.from_estimator(model, ax=left)
    LossCurveDisplay.from_estimator(model, ax=middle)
    WeightsDisplay.from_estimator(model, image_shape=(8, 8), ax=right)
    left.set_title("Choosing λ")
    middle.set_title("The final fit")
    right.set_title("What the hidden units look for")
    figure.savefig(Path(sys.argv[1]) / "digits.png")
