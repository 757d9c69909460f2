"""scikit-learn's tools take a `Model`, and give the numbers of a direct calculation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay, calibration_curve
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted
from support import blobs, compare, run_apart

import tenfold

pytestmark = pytest.mark.filterwarnings("error")

BINS = {"n_bins": 5, "strategy": "uniform"}  # scikit-learn 1.10 warns that the defaults will change

# The model's classes, and how y spells them.
BINARY = [
    ((0, 1), (0, 1)),
    (("a", "b"), ("a", "b")),
    (("0", "1"), (0, 1)),
    (("0", "1"), (0.0, 1.0)),
    ((0, 1), ("0", "1")),
    (("false", "true"), (False, True)),
    (("2", "10"), ("2", "10")),
    (("2", "10"), (2, 10)),
]
MULTICLASS = [(("1", "2", "10"), ("1", "2", "10")), (("1", "2", "10"), (1, 2, 10))]


class Case:
    def __init__(self, classes, spelled=None, form="pandas"):
        table = blobs(classes=classes, separation=1.2)
        self.model = compare(table, folds=2, deliver="logistic").model
        assert tuple(self.model.classes_) == classes
        self.codes, self.labels = np.arange(120) % len(classes), spelled or classes
        y = [self.labels[code] for code in self.codes]
        shuffled = table.select("x2", pl.lit(1.0).alias("extra"), "x0", "x1")
        self.X, self.y = {
            "pandas": (pd.DataFrame(shuffled.to_dict(as_series=False)), pd.Series(y)),
            "polars": (shuffled, pl.Series(y)),
            "array": (table.drop("y").to_numpy(), np.array(y)),
        }[form]
        self.probabilities = self.model.predict_proba(table)
        self.decisions = self.probabilities.argmax(axis=1)
        self.log_loss = -np.log(self.probabilities[np.arange(120), self.codes]).mean()


@pytest.fixture(
    scope="module",
    params=[(*case, form) for case in BINARY + MULTICLASS for form in ("pandas", "polars", "array")],
    ids=str,
)
def case(request):
    return Case(*request.param)


def axes():
    return Figure().subplots()


def test_scorers(case):
    binary = len(case.labels) == 2
    scores = case.probabilities[:, 1] if binary else case.probabilities
    expected = {
        "accuracy": (case.decisions == case.codes).mean(),
        "neg_log_loss": -case.log_loss,
        "f1_macro": metrics.f1_score(case.codes, case.decisions, average="macro"),
        "roc_auc" if binary else "roc_auc_ovr": metrics.roc_auc_score(case.codes, scores, multi_class="ovr"),
    }
    if not binary or case.labels[1] == 1:  # of two classes, this scorer wants one that is 1
        expected["average_precision"] = metrics.average_precision_score(case.codes, scores)
    for model in (case.model, FrozenEstimator(case.model), make_pipeline(case.model)):
        assert {name: metrics.get_scorer(name)(model, case.X, case.y) for name in expected} == pytest.approx(
            expected
        )
        assert metrics.check_scoring(model, list(expected))(model, case.X, case.y) == pytest.approx(expected)
        assert model.score(case.X, case.y) == expected["accuracy"]


def test_displays(case):
    given = (case.model, case.X, case.y)
    shown = metrics.ConfusionMatrixDisplay.from_estimator(*given, ax=axes())
    order = [case.labels.index(label) for label in shown.display_labels]
    assert (
        shown.confusion_matrix == metrics.confusion_matrix(case.codes, case.decisions, labels=order)
    ).all()
    if len(case.labels) > 2:
        return
    for code, label in ((1, None), (0, case.labels[0])):
        truth, scores = case.codes == code, case.probabilities[:, code]
        roc = metrics.RocCurveDisplay.from_estimator(*given, pos_label=label, ax=axes())
        assert roc.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores))
        precision = metrics.PrecisionRecallDisplay.from_estimator(*given, pos_label=label, ax=axes())
        assert precision.average_precision == pytest.approx(metrics.average_precision_score(truth, scores))
        calibration = CalibrationDisplay.from_estimator(*given, pos_label=label, **BINS, ax=axes())
        assert calibration.prob_true == pytest.approx(calibration_curve(truth, scores, **BINS)[0])


@pytest.mark.parametrize("form", ["pandas", "array"])
@pytest.mark.parametrize("labels", [*BINARY[-2:], *MULTICLASS], ids=str)
def test_permutation_importance(labels, form):
    case = Case(*labels, form)

    def log_loss(model, X, _):
        return np.log(model.predict_proba(X)[np.arange(120), case.codes]).mean()

    def accuracy(model, X, _):
        return (model.predict_proba(X).argmax(axis=1) == case.codes).mean()

    for pair in (("neg_log_loss", log_loss), (None, accuracy)):
        found, direct = (
            permutation_importance(case.model, case.X, case.y, scoring=scoring, n_repeats=1, random_state=0)
            for scoring in pair
        )
        assert found.importances == pytest.approx(direct.importances)
        assert found.importances.max() > 0.05


@pytest.mark.parametrize("form", ["pandas", "array"])
@pytest.mark.parametrize("classes", [("2", "10"), ("1", "2", "10")])
def test_partial_dependence_gives_no_drift_warning(classes, form):
    case, feature = Case(classes, form=form), "x0" if form == "pandas" else 0
    found = partial_dependence(case.model, case.X, [feature], grid_resolution=3)
    with pytest.warns(tenfold.TenfoldWarning, match="unlike the training rows"):
        tables = [blobs().with_columns(x0=value) for value in found["grid_values"][0]]
        direct = np.array([case.model.predict_proba(table).mean(axis=0) for table in tables]).T
    assert found["average"] == pytest.approx(direct[-1:] if len(classes) == 2 else direct)
    shown = PartialDependenceDisplay.from_estimator(
        case.model, case.X, [feature], target="10", grid_resolution=3, ax=[axes()]
    )
    assert shown.lines_[0].get_ydata() == pytest.approx(direct[-1])


def test_a_model_of_a_csv_file_beside_pandas():
    blobs(classes=(0, 1)).write_csv("t.csv")
    model, frame = compare("t.csv").model, pd.read_csv("t.csv")
    assert metrics.get_scorer("f1")(model, frame, frame["y"]) == pytest.approx(
        metrics.f1_score(frame["y"], model.predict(frame).astype(int))
    )
    assert model.classes_.tolist() == ["0", "1"]
    ones = frame[frame["y"] == 1].head(5)
    assert model.score(ones, ones["y"]) == (model.predict(ones) == "1").mean()


def test_labels_that_are_not_the_models_are_refused():
    case = Case(("bad", "good"))
    for score in (metrics.get_scorer("roc_auc"), tenfold.Model.score, metrics.RocCurveDisplay.from_estimator):
        with pytest.raises(tenfold.TenfoldError, match='classes are "bad", "good", but y holds "0", "1"'):
            score(case.model, case.X, case.codes)


@pytest.mark.parametrize("tool", [CalibratedClassifierCV, TunedThresholdClassifierCV])
def test_a_tool_that_fits_around_a_frozen_model_needs_its_very_classes(tool):
    case = Case(("a", "b"))
    assert tool(FrozenEstimator(case.model)).fit(case.X, case.y).score(case.X, case.y) > 0.6
    for case in (Case(("0", "1"), (0, 1)), Case(("2", "10"))):
        with pytest.raises(tenfold.TenfoldError, match="scikit-learn takes them to be"):
            tool(FrozenEstimator(case.model)).fit(case.X, case.y)


def test_it_is_fitted_and_cannot_be_fitted_again():
    case = Case(("2", "10"))
    assert is_classifier(case.model)
    check_is_fitted(case.model)
    with pytest.raises(tenfold.TenfoldError, match=r"tenfold\.Classifier"):
        case.model.fit(case.X, case.y)
    with pytest.raises(ValueError, match="already fitted"):
        cross_val_score(case.model, case.X, case.y)
    losses = cross_val_score(FrozenEstimator(case.model), case.X, case.y, cv=2, scoring="neg_log_loss")
    assert -losses.mean() == pytest.approx(case.log_loss)


def test_any_of_labels():
    table = blobs().with_columns(p=pl.col("x0") > 1, q=pl.col("x1") > 0, r=pl.col("x2") > 0).drop("y")
    model, y = compare(table, None, labels="r,p,q").model, table.select("r", "p", "q").to_numpy()
    assert model.score(table, table.select("p", "q", "r")) == (model.predict(table) == y).all(axis=1).mean()
    assert metrics.get_scorer("roc_auc")(model, table, y) == metrics.roc_auc_score(
        y, model.predict_proba(table)
    )


def test_loading_and_predicting_import_no_scikit_learn():
    compare(blobs()).model.save("m.tenfold")
    script = (
        "import sys, tenfold; model = tenfold.load_model('m.tenfold'); model.classes_;"
        "model.predict({'x0': [1.0], 'x1': [1.0], 'x2': [1.0]});"
        "print({'sklearn', 'scipy'} & set(sys.modules))"
    )
    assert run_apart(python=("-c", script)).text == "set()"
