"""Decision boundaries as λ changes. The figure goes into the given folder, or this one."""

import sys
from pathlib import Path

from matplotlib import pyplot as plt
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.preprocessing import scale

from sklearn_bp import BPClassifier

X, y = make_moons(2200, noise=0.3, random_state=0)
X = scale(X)
X_train, y_train, X_test, y_test = X[:200], y[:200], X[200:], y[200:]

figure, axes = plt.subplots(1, 4, figsize=(13, 3.4), layout="constrained")
for ax, alpha in zip(axes, [0.0003, 0.01, 0.1, 3], strict=True):
    model = BPClassifier(20, alpha=alpha, max_iter=5000, random_state=0).fit(
        X_train, y_train
    )
    DecisionBoundaryDisplay.from_estimator(
        model,
        X_train,
        response_method="predict_proba",
        cmap="RdBu",
        alpha=0.6,
        eps=0.3,
        ax=ax,
    )
    ax.scatter(*X_train.T, c=y_train, cmap="RdBu", edgecolors="white", s=22)
    title = f"λ = {alpha}: held-out accuracy {model.score(X_test, y_test):.1%}"
    ax.set(title=title, xticks=[], yticks=[])
    print(title)
figure.savefig(Path(*sys.argv[1:], "boundaries.png"))
