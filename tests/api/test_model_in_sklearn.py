"""scikit-learn's tools take a `Model`, and give the numbers of a direct calculation."""

import json
import warnings
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay, calibration_curve
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted
from support import blobs, compare, run_apart

import tenfold

pytestmark = pytest.mark.filterwarnings("error", "ignore::tenfold.TenfoldWarning")

BINS = {"n_bins": 5, "strategy": "uniform"}  # scikit-learn 1.10 warns that the defaults will change

# Each is in the order of its codes, which for text is not the sorted one.
AS_TEXT = [("2", "10"), ("1", "2", "10")]
CLASSES = [(0, 1), ("a", "b"), ("0", "1"), (0.0, 1.0), (False, True), (2, 10), (1, 2, 10), *AS_TEXT]


@cache
def model_of(classes, kind):  # the kind keeps 0, 0.0 and False apart
    return compare(blobs(classes=classes, separation=1.2), folds=2, deliver="logistic").model


class Case:
    def __init__(self, classes, form="pandas"):
        table = blobs(classes=classes, separation=2)
        y = table["y"].to_list()
        self.model, self.labels = model_of(classes, type(y[0])), sorted(classes)
        self.codes = np.array([self.labels.index(label) for label in y])
        shuffled = table.select("x2", pl.lit(1.0).alias("extra"), "x0", "x1")
        self.X, self.y = {
            "pandas": (pd.DataFrame(shuffled.to_dict(as_series=False)), pd.Series(y)),
            "polars": (shuffled, pl.Series(y)),
            "array": (table.drop("y").to_numpy(), np.array(y)),
        }[form]
        # By the columns' names, so that no order is assumed.
        self.probabilities = self.model.predict_table(table)[[f"p_{each}" for each in self.labels]].to_numpy()
        self.decisions = self.probabilities.argmax(axis=1)
        self.log_loss = -np.log(self.probabilities[np.arange(120), self.codes]).mean()


class Wrapper(ClassifierMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.classes_ = self.model.classes_
        return self

    def predict(self, X):
        return self.model.predict(X)

    def predict_proba(self, X):
        return self.model.predict_proba(X)


@pytest.fixture(params=[(each, form) for each in CLASSES for form in ("pandas", "polars", "array")], ids=str)
def case(request):
    return Case(*request.param)


def axes():
    return Figure().subplots()


@pytest.mark.slow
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
    assert case.model.classes_.tolist() == np.unique(case.y).tolist()
    assert expected["neg_log_loss"] > -0.9
    wrapper = Wrapper(case.model).fit(case.X, case.y)
    for model in (case.model, wrapper, FrozenEstimator(case.model), make_pipeline(case.model)):
        assert {name: metrics.get_scorer(name)(model, case.X, case.y) for name in expected} == pytest.approx(
            expected
        )
        assert metrics.check_scoring(model, list(expected))(model, case.X, case.y) == pytest.approx(expected)
        assert model.score(case.X, case.y) == expected["accuracy"]


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("form", ["pandas", "array"])
@pytest.mark.parametrize("labels", [(2, 10), (1, 2, 10), *AS_TEXT], ids=str)
def test_permutation_importance(labels, form):
    case = Case(labels, form)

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
@pytest.mark.parametrize("classes", AS_TEXT)
def test_partial_dependence(classes, form):
    case, feature = Case(classes, form=form), "x0" if form == "pandas" else 0
    found = partial_dependence(case.model, case.X, [feature], grid_resolution=3)
    tables = [blobs().with_columns(x0=value) for value in found["grid_values"][0]]
    direct = np.array([case.model.predict_proba(table).mean(axis=0) for table in tables]).T
    assert found["average"] == pytest.approx(direct[-1:] if len(classes) == 2 else direct)
    shown = PartialDependenceDisplay.from_estimator(
        case.model, case.X, [feature], target="2", grid_resolution=3, ax=[axes()]
    )
    assert shown.lines_[0].get_ydata() == pytest.approx(direct[-1])


def test_a_model_of_a_csv_file_beside_pandas():
    warnings.simplefilter("error")  # these classes sort alike as text and as numbers
    blobs(classes=(0, 1)).write_csv("t.csv")
    model, frame = compare("t.csv").model, pd.read_csv("t.csv")
    assert model.classes_.tolist() == ["0", "1"]
    assert metrics.get_scorer("roc_auc")(model, frame, frame["y"]) > 0.9
    with pytest.raises((TypeError, ValueError)):  # and never a wrong number
        metrics.get_scorer("accuracy")(model, frame, frame["y"])
    assert metrics.get_scorer("accuracy")(model, frame, frame["y"].astype(str)) > 0.85


@pytest.mark.parametrize(
    ("classes", "spelled"),
    [(("0", "1"), (0, 1)), (("0", "1"), (0.0, 1.0)), ((0, 1), ("0", "1")), (("2", "10"), (2, 10))],
)
def test_its_own_score_takes_any_spelling(classes, spelled):
    case = Case(classes)
    y, right = np.array(spelled * 60), case.decisions == case.codes
    assert case.model.score(case.X, y) == right.mean()
    assert case.model.score(case.X[1::2], y[1::2]) == right[1::2].mean()


def test_text_that_sorts_otherwise_than_its_numbers_is_warned_of():
    case = Case(("2", "10"))
    with pytest.warns(tenfold.TenfoldWarning, match=r'sort as "10", "2"\. .* `y\.astype\(str\)`'):
        metrics.get_scorer("roc_auc")(case.model, case.X, case.y.astype(int))


def test_labels_that_are_not_the_models_are_refused():
    case = Case(("bad", "good"))
    with pytest.raises(tenfold.TenfoldError, match='classes are "bad", "good", but y holds "0", "1"'):
        case.model.score(case.X, case.codes)


@pytest.mark.slow
@pytest.mark.parametrize("tool", [CalibratedClassifierCV, TunedThresholdClassifierCV])
@pytest.mark.parametrize("classes", [("a", "b"), ("2", "10"), (2, 10)], ids=str)
def test_a_tool_that_fits_around_a_frozen_model(tool, classes):
    case = Case(classes)
    fitted = tool(FrozenEstimator(case.model)).fit(case.X, case.y)
    assert fitted.score(case.X, case.y) > 0.6
    assert metrics.get_scorer("roc_auc")(fitted, case.X, case.y) == pytest.approx(
        metrics.roc_auc_score(case.codes, case.probabilities[:, 1])
    )


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_stored_model_whose_classes_are_not_sorted(number):
    stored = Path(__file__).parents[1] / f"stored/format_{number}"
    rows, original = pl.read_csv(stored / "rows.csv"), tenfold.load_model(stored / "models/lda.tenfold")
    with ZipFile(stored / "models/lda.tenfold") as old, ZipFile("renamed.tenfold", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        manifest["target"]["classes"] = ["2", "10"]
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    model, y = (
        tenfold.load_model("renamed.tenfold"),
        np.where(original.predict_proba(rows)[:, 0] > 0.5, "2", "10"),
    )
    assert model.classes_.tolist() == ["10", "2"]
    assert (model.predict_proba(rows) == original.predict_proba(rows)[:, ::-1]).all()
    for each in (model, Wrapper(model).fit(rows, y)):
        assert metrics.get_scorer("roc_auc")(each, rows, y) == 1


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


@pytest.mark.slow
def test_loading_and_predicting_import_no_scikit_learn():
    compare(blobs()).model.save("m.tenfold")
    script = (
        "import sys, tenfold; model = tenfold.load_model('m.tenfold'); model.classes_;"
        "model.predict({'x0': [1.0], 'x1': [1.0], 'x2': [1.0]});"
        "print({'sklearn', 'scipy'} & set(sys.modules))"
    )
    assert run_apart(python=("-c", script)).text == "set()"
