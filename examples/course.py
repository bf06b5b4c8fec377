"""The course's exercise: cost, gradient check, training and hidden units.

With no options it uses scikit-learn's digits, and weights that it saves itself.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from scipy.io import loadmat, savemat
from sklearn.datasets import load_digits

from sklearn_bp import BPClassifier, check_gradient, cost_and_gradient
from sklearn_bp.plot import LossCurveDisplay, WeightsDisplay

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="for the output")
parser.add_argument("--data", help="a file with X and y, such as ex4data1.mat")
parser.add_argument(
    "--weights", help="a file with Theta1 and Theta2, such as ex4weights.mat"
)
args = parser.parse_args()

# As in the course, pixels run down the columns, and the digit 0 is class 10.
if args.data:
    data = loadmat(args.data)
    X, y = data["X"], data["y"].ravel()
else:
    digits = load_digits()
    X = digits.images.transpose(0, 2, 1).reshape(-1, 64) / 16
    y = np.where(digits.target == 0, 10, digits.target)
classes = np.arange(1, 11)
Y = y[:, np.newaxis] == classes

# 1. The cost at small random weights is near 10·ln 2.
rng = np.random.default_rng(0)
thetas = [rng.uniform(-0.12, 0.12, shape) for shape in [(25, X.shape[1] + 1), (10, 26)]]
for alpha in (0, 1):
    print(f"J at λ = {alpha}: {cost_and_gradient(thetas, X, Y, alpha)[0]:.4f}")

# 2. Check the gradient. Pass function= to check one of your own.
print(check_gradient(thetas, X[:20], Y[:20], alpha=3))

# 3. Train from those weights.
model = BPClassifier.from_thetas(thetas, classes, alpha=1, warm_start=True).fit(X, y)
print(f"trained: J = {model.loss_:.4f}, training accuracy {model.score(X, y):.1%}")

# 4. Look at the hidden units.
side = math.isqrt(X.shape[1])
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
LossCurveDisplay.from_estimator(model, ax=left)
WeightsDisplay.from_estimator(model, image_shape=(side, side), order="F", ax=right)
figure.savefig(args.folder / "course.png")

# 5. Exchange weights with MATLAB or Octave.
Theta1, Theta2 = model.thetas_
savemat(args.folder / "trained.mat", {"Theta1": Theta1, "Theta2": Theta2})
stored = loadmat(args.weights or args.folder / "trained.mat")
loaded = BPClassifier.from_thetas([stored["Theta1"], stored["Theta2"]], classes)
print(f"loaded: training accuracy {loaded.score(X, y):.1%}")
