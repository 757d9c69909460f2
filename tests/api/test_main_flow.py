"""The main flow with every learner gives no warning. `.ci/run` also runs this on the newest libraries."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support import blobs, compare, messages, mixed, run_apart

import tenfold
from tenfold.learners.catalog import LEARNERS

pytestmark = pytest.mark.filterwarnings("error", 'ignore:"city" has a category that was rare')

TASKS = {
    "binary": {"target": "two", "drop": "four,second"},
    "multiclass": {"target": "four", "drop": "two,second", "weight": np.arange(240) % 3 + 1},
    "any_of": {"target": None, "labels": "two,second", "drop": "four"},
    "hierarchy": {"target": None, "hierarchy": "two,four", "drop": "second"},
}
VARIANTS = [
    "logistic(C=0.1,l1_ratio=0.5)",
    "lda(shrinkage=0)",
    "svm(kernel=poly)",
    "knn(weights=distance)",
    "svm(mixed=true)",
]


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_every_learner_from_comparing_to_exporting(task, monkeypatch):
    monkeypatch.setattr("tenfold.training.calibration._pruned", lambda point, *_: point)  # more are exported
    table, models = mixed(), [*LEARNERS, *VARIANTS, "blend"]
    result = compare(table, **TASKS[task], models=models, deliver="blend", folds=2, race=False, out="run")
    # A fit records its warnings, whatever the filters say.
    assert [message for message in messages(result, "model_warning") if "Warning" in message] == []
    assert messages(result, "failed_model") == []
    model = tenfold.load_model("run")
    assert model.predict_proba(table) == pytest.approx(result.model.predict_proba(table))
    assert len(model.predict(table.row(0, named=True))) == 1
    assert str(result) and result.describe() and model.describe()
    assert tenfold.load_run("run").report("again.html").exists()
    with pytest.warns(tenfold.TenfoldWarning, match="contains training rows"):  # of knn and svm
        model.export("model.onnx")
    assert onnxruntime.InferenceSession("model.onnx").get_outputs()


@pytest.mark.slow
def test_the_commands_and_their_workers():
    blobs().write_csv("t.csv")
    for words in (
        "compare t.csv --target y --effort quick --jobs 2 --curves --out run",
        "predict run t.csv",
        "describe run",
        "report run",
        "export run --to onnx --out model.onnx",
    ):
        ran = run_apart(*words.split())
        assert ran.code == 0, ran.err
        assert not re.search(r"\wWarning", ran.err)
    assert tenfold.load_run("run").findings.filter(code="model_warning").is_empty()
    assert Path("model.onnx").exists()


@pytest.mark.parametrize(
    ("model", "expected"),
    [("logistic(C=0.05)", 0.65404389917), ("logistic(C=0.05,l1_ratio=0.5)", 0.68096728608)],
)
def test_logistic_takes_C_under_any_scikit_learn(model, expected):
    """The expected values come from scikit-learn 1.9, whose own parameter is C."""
    fitted = compare(blobs(), models=model, folds=2, calibrate=False).model
    assert fitted.predict_proba(blobs())[0, 0] == pytest.approx(expected, abs=1e-9)
