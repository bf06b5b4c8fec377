import numpy as np
import pandas as pd
import pytest
from helpers import any_alpha, cut_short, small
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import customers, ensemble

from sklearn_bp import BPClassifier, BPClassifierCV
from sklearn_bp.plot import (
    AlphaPathDisplay,
    ImportanceDisplay,
    LossCurveDisplay,
    WeightsDisplay,
)


def test_loss_curves_line_up_after_a_warm_start(iris):
    model = small(warm_start=True).fit(*iris).set_params(early_stopping=True).fit(*iris)
    _, ax = pyplot.subplots()
    display = LossCurveDisplay.from_estimator(model, ax=ax, linewidth=4)
    training, validation = display.lines_
    assert (display.ax_, display.figure_, training.get_linewidth()) == (ax, ax.figure, 4)
    assert_array_equal(training.get_ydata(), model.loss_curve_)
    assert_array_equal(validation.get_ydata(), model.validation_loss_curve_)
    assert validation.get_xdata()[-1] == training.get_xdata()[-1] == len(model.loss_curve_)


@any_alpha
@pytest.mark.parametrize(("weakest", "scale"), [(0.01, "log"), (0, "symlog")])
def test_alpha_path(iris, weakest, scale):
    model = BPClassifierCV(3, alphas=[weakest, 0.1, 5], cv=3, tol=1e-2, random_state=0)
    display = AlphaPathDisplay.from_estimator(
        make_pipeline(StandardScaler(), model).fit(*iris)
    )
    results, ax = model.cv_results_, display.ax_
    for line, band, part in zip(
        display.lines_, ax.collections, ["train", "test"], strict=True
    ):
        mean, spread = results[f"mean_{part}_score"], results[f"std_{part}_score"]
        assert_allclose(line.get_xydata(), np.c_[model.alphas_, mean])
        assert band.get_paths()[0].vertices[:, 1].min() == pytest.approx(
            (mean - spread).min()
        )
    assert ax.lines[-1].get_xdata()[0] == model.alpha_
    assert (ax.get_xscale(), ax.get_ylabel()) == (scale, "negative log loss")
    on_axis = (ax.transData + ax.transAxes.inverted()).transform([[weakest, 0], [5, 0]])
    assert 0 < on_axis[0, 0] < 0.06 < 0.9 < on_axis[1, 0] < 1


@pytest.mark.parametrize("order", ["C", "F"])
def test_weights_as_images(order):
    theta = np.arange(21.0).reshape(3, 7)
    model = BPClassifier.from_thetas([theta, np.ones((2, 4))])
    image = WeightsDisplay.from_estimator(model, image_shape=(2, 3), order=order).im_
    assert_array_equal(image.get_array()[:2, 4:], theta[1, 1:].reshape(2, 3, order=order))
    assert (image.get_array().count(), image.get_clim()) == (18, (-20, 20))


@pytest.mark.parametrize("steps", [None, [], [StandardScaler()]])
def test_heat_map_is_labelled_with_feature_names(iris, steps):
    model = BPClassifierCV(3, alphas=[1], cv=2, random_state=0)
    outer = model if steps is None else make_pipeline(*steps, model)
    outer.fit(pd.DataFrame(iris[0], columns=list("abcd")), iris[1])
    display = WeightsDisplay.from_estimator(outer)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == list("abcd")
    assert_array_equal(display.im_.get_array(), model.best_estimator_.coefs_[0])


def test_refusals():
    model = BPClassifier.from_thetas([np.ones((2, 7))])
    with pytest.raises(ValueError, match="no loss curve"):
        LossCurveDisplay.from_estimator(model)
    with pytest.raises(TypeError, match="Expected a BPClassifierCV"):
        AlphaPathDisplay.from_estimator(model)
    with pytest.raises(ValueError, match="image_shape.*6 features"):
        WeightsDisplay.from_estimator(model, image_shape=(2, 2))
    with pytest.raises(ValueError, match="feature_names"):
        WeightsDisplay.from_estimator(model, feature_names=["a"])
    for display in (LossCurveDisplay, AlphaPathDisplay, WeightsDisplay):
        with pytest.raises(NotFittedError):
            display.from_estimator(BPClassifierCV())
    assert not pyplot.get_fignums()


def test_importances_speak_in_the_users_columns():
    X, score = customers()
    X = X.rename(columns={"age": "$ from_ $ \\to"})
    model = ensemble().fit(X, score > 0)
    display = ImportanceDisplay.from_estimator(make_pipeline(model))
    display.figure_.canvas.draw()
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert labels == list(X.columns[np.argsort(-model.feature_importances_, kind="stable")])
    widths = [bar.get_width() for bar in display.bars_]
    assert widths == sorted(model.feature_importances_, reverse=True)
    assert "40 of 99" in ImportanceDisplay(np.ones(99)).plot().ax_.get_ylabel()
    with pytest.raises(TypeError, match="Expected a BPEnsembleClassifier"):
        ImportanceDisplay.from_estimator(small())


@cut_short
def test_the_kept_iteration_is_marked(digits):
    model = small(30, alpha=0.001, early_stopping=True, warm_start=True, max_iter=3)
    model.fit(*digits).set_params(max_iter=200).fit(*digits)
    kept = LossCurveDisplay.from_estimator(model).ax_.lines[-1].get_xdata()[0]
    assert 3 < kept < len(model.loss_curve_)
    assert model.loss_curve_[kept - 1] == model.loss_


def test_wide_input_shows_the_strongest_features_by_name():
    weights = np.random.default_rng(0).random((3000, 4))
    weights[[1234, 77]] *= [[100], [50]]
    names = [f"${index}_$" for index in range(3000)]
    display = WeightsDisplay(weights, feature_names=names).plot()
    display.figure_.canvas.draw()
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    assert (len(labels), labels[:2]) == (50, ["$1234_$", "$77_$"])
    assert_array_equal(display.im_.get_array()[0], weights[1234])
