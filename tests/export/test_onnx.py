"""The exported file gives what `predict` does, with ONNX Runtime alone."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from onnx_inputs import onnx_inputs
from sklearn.naive_bayes import GaussianNB
from support import blobs, compare, many_levels, mixed, run, run_apart, run_in_node

import tenfold
from tenfold.learners.catalog import LEARNERS

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
STORED = Path(__file__).parents[1] / "stored"


def check(model, rows):
    model.export("m.onnx", to="onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    prediction, probabilities = session.run(["prediction", "probabilities"], onnx_inputs(session, rows))
    np.testing.assert_allclose(probabilities, model.predict_proba(rows), rtol=0, atol=1e-9)
    wanted = model.predict(rows)
    assert prediction.tolist() == (wanted if wanted.ndim == 2 else wanted.astype(str)).tolist()
    return session


def new_rows():
    rows = mixed(80, seed=1)
    unusual = rows[:6].with_columns(
        size=pl.Series([np.inf, 1e39, -999, 1e30, np.nan, None]),
        flag=pl.Series(["Yes", "N", "TRUE", "0", "NA", "maybe"]),
        colour=pl.Series(["pink", "n/a", "?", "RED", "-999", None]),
        words=pl.Series(["", "W1 w1 w1, zzz", None, "call 0123456789", "w2 " * 40, "?!"]),
    )
    return pl.concat([rows, unusual])


@pytest.mark.parametrize("learner", ["baseline", *LEARNERS])
def test_every_learner_is_exported(learner):
    options = {"drop": "two,second", "missing": "-999", "folds": 2, "deliver": learner}
    check(compare(mixed(120), "four", models=learner, **options).model, new_rows())


@pytest.mark.parametrize(
    "options",
    [
        {"target": "two", "positive": "no", "threshold": 0.3},
        {"target": "two", "positive": "yes", "cost": "yes=4", "final": "average"},
        {"target": "four", "cost": "a=6"},
        {"target": "whole", "kind": {"whole": "categorical"}},
        {"target": None, "labels": "two,second", "threshold": "recall=0.9"},
        {"target": None, "hierarchy": "two,four", "discretize": "mdl"},
    ],
    ids=str,
)
def test_the_file_holds_the_blend_and_the_decision_rule(options):
    table = mixed().drop(name for name in ("two", "four", "second") if name not in str(options))
    model = compare(table, models="logistic,naive_bayes,blend", deliver="blend", folds=3, **options).model
    metadata = check(model, new_rows()).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == list(map(str, model.classes_))
    assert {each["column"]: each["kind"] for each in json.loads(metadata["inputs"])} == model.features


@pytest.mark.parametrize("learner", ["logistic", "svm", "arithmetic_boosting", "network"])
def test_many_levels_their_pairs_and_their_ngrams_are_exported(learner):
    rows = many_levels(60, shops=400, seed=1)
    unusual = rows[:5].with_columns(name=pl.Series(["", None, "NA", "x", "ellaella 名"]), shop=None)
    check(compare(many_levels(), models=learner, folds=2).model, pl.concat([rows, unusual]))


def test_each_feature_is_an_input_under_its_own_name():
    names = {"x0": "v1", "x1": "prediction", "x2": 'größe "cm"', "x3": "prediction_input"}
    table = blobs(columns=4).rename(names).with_columns(bit=pl.int_range(120) % 3 % 2)
    inputs = check(compare(table).model, table).get_inputs()
    assert [(each.name, each.type, each.shape) for each in inputs] == [
        ("v1", "tensor(double)", ["rows", 1]),
        ("prediction_input_input", "tensor(double)", ["rows", 1]),
        ('größe "cm"', "tensor(double)", ["rows", 1]),
        ("prediction_input", "tensor(double)", ["rows", 1]),
        ("bit", "tensor(string)", ["rows", 1]),
    ]


def test_a_model_of_format_1_is_exported():
    rows = pl.read_csv(STORED / "format_1/rows.csv", try_parse_dates=True)
    check(tenfold.load_model(STORED / "format_1/run"), rows)


def test_what_cannot_be_exported_is_refused_with_a_remedy():
    compare(blobs(), models={"mine": GaussianNB()}, out="run")
    for words, said in [
        (["--out", "m.onnx"], '"mine" cannot be written as ONNX. Compare again with `--deploy onnx`'),
        ([], "--out model.onnx"),
        (["--out", "run/model.tenfold"], "would overwrite an input"),
    ]:
        ran = run("export", "run", "--to", "onnx", *words)
        assert (ran.code, said in ran.said) == (2, True)
    assert not Path("m.onnx").exists()


@pytest.fixture
def exported():
    model = compare(
        mixed().select("size", "colour", "two"),
        "two",
        models="logistic,boosting,blend",
        deliver="blend",
        out="run",
    ).model
    assert run("export", "run", "--to", "onnx", "--out", "m.onnx").code == 0
    return model.predict_table({"size": [0.5, None], "colour": [None, "blue"]})


def same(printed, table):
    prediction, probabilities = json.loads(printed)
    assert prediction == table["prediction"].to_list()
    assert np.ravel(probabilities) == pytest.approx(table.drop("prediction").to_numpy().ravel(), abs=1e-9)


def test_the_file_runs_in_python_without_tenfold(exported):
    script = """
import json, sys
sys.modules.update(dict.fromkeys(["tenfold", "onnx", "sklearn", "polars"]))  # importing them now fails
import onnxruntime
inputs = {"size": [[0.5], [float("nan")]], "colour": [[""], ["blue"]]}
print(json.dumps([each.tolist() for each in onnxruntime.InferenceSession("m.onnx").run(None, inputs)]))
"""
    same(run_apart(python=("-c", script)).text, exported)


def test_the_file_runs_in_node(exported):
    script = """
const ort = require("onnxruntime-node");
ort.InferenceSession.create("m.onnx").then(async (session) => {
  const out = await session.run({
    size: new ort.Tensor("float64", [0.5, NaN], [2, 1]),
    colour: new ort.Tensor("string", ["", "blue"], [2, 1]),
  });
  console.log(JSON.stringify([out.prediction.data, Array.from(out.probabilities.data)]));
});
"""
    same(run_in_node(script), exported)
