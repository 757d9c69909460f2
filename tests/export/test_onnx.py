"""The exported file gives what `predict` does, with ONNX Runtime alone."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from export.tables import RARE_KINDS, with_rare_levels, with_unknown_cells
from onnx_inputs import onnx_inputs, terms_of
from sklearn.naive_bayes import GaussianNB
from support import blobs, compare, many_levels, mixed, run, run_apart, run_in_node

import tenfold
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.table import ReadOptions, Table
from tenfold.export.tokenizer import column_patterns, tokenizer
from tenfold.learners.catalog import LEARNERS
from tenfold.runtime import schema

pytestmark = [
    pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning"),
    pytest.mark.usefixtures("with_few_draws"),
]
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
        words=pl.Series(["", "W1 w1 w1, zzz", " N/a", "call 0123456789", "w2 " * 40, "?!"]),
    )
    return pl.concat([rows, unusual])


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["baseline", *LEARNERS])
def test_every_learner_is_exported(learner):
    target, other = ("two", "four") if learner == "scorecard" else ("four", "two")
    options = {"drop": f"{other},second", "missing": "-999", "folds": 2, "deliver": learner}
    check(compare(mixed(120), target, models=learner, **options).model, new_rows())


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["logistic", "svm", "arithmetic_boosting", "network"])
def test_many_levels_their_pairs_and_their_ngrams_are_exported(learner):
    rows = many_levels(60, shops=400, seed=1)
    unusual = rows[:5].with_columns(name=pl.Series(["", None, "NA", " bcdor\t", "ellaella 名"]), shop=None)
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


@pytest.mark.parametrize("folder", ["format_1", "format_2", "format_2_more"])
def test_a_model_of_an_earlier_release_is_exported(folder):
    rows = pl.read_csv(STORED / folder / "rows.csv", try_parse_dates=True)
    check(tenfold.load_model(STORED / folder / "run"), rows)


def test_unknown_cells_and_rare_levels():
    options = {"models": "boosting(rounds=6,min_leaf=3)", "kind": RARE_KINDS, "cost": "a=amount", "folds": 2}
    model = compare(with_rare_levels(), deliver=options["models"], **options).model
    assert model._fitted.unknowns
    for rows in (with_unknown_cells(), with_rare_levels()[:1], with_rare_levels().clear(1)):
        check(model, rows)


def test_categories_are_trimmed_and_numbers_among_them_are_read():
    rows = np.arange(120)
    table = pl.DataFrame(
        {
            "plan": pl.Series(["basic", "Basic", "café au lait", "007"]).gather(rows % 4),
            "dose": pl.Series([0.0, 0.5, 20.0]).gather(rows % 3),
            "wave": pl.Series(["2020-01-01", "2021-01-01"]).gather(rows % 5 // 3),
            "y": rows % 4 + rows % 3 + rows % 5 > 4,
        }
    )
    model = compare(table, kind={"plan": "categorical", "dose": "categorical"}, missing="-9", folds=2).model
    plans = ["basic  ", unicodedata.normalize("NFD", " café au lait"), "7", "nUll", "-9.000", "\t", "a\nb"]
    plans += [f"{space}Basic{space}" for space in "\t\n\x85\xa0\u3000\u200b\x1f"]
    doses = ["0.50", " 2e1", "-0", "+20.000", ".5", "3", "many"] * 2
    waves = ["2020-01-01T00:00:00.000Z", "2021-01-01 00:00:00.000000"] * 7
    session = check(model, pl.DataFrame({"plan": plans, "dose": doses, "wave": waves}))
    assert session.run(None, dict.fromkeys(["plan", "dose", "wave"], np.empty((0, 1), object)))[1].shape == (
        0,
        2,
    )


@pytest.mark.slow
@pytest.mark.parametrize("language", ["python", "javascript"])
@pytest.mark.parametrize("spelling", ["text", "unspaced"])
def test_the_tokenizer_gives_the_same_terms_in_other_languages(language, spelling):
    column = Column("note", "text", spelling=spelling, missing=("no (data)",), kept=("None",))
    texts = [
        "Don't call 0123456789, or ٠١٢٣٤٥!",
        "東京タワーへ 𠮷野家 go",
        "ภาษาไทยง่าย ok",
        "नमस्ते दुनिया",
        "x² ½ a_b‿c",
    ]
    texts += [
        "ΟΔΟΣ İz Cafe\u0301",
        "👍🏽 a\u200db\x1fc\ufeffd\x85e",
        " N/a\n",
        "None",
        "NONE",
        "no (data)",
        "na na",
        "",
    ]
    cells = parse_columns(Table("", pl.DataFrame({"note": texts}), ReadOptions()), [column]).frame["note"]
    expected = [terms or [] for terms in schema._terms(cells, column).to_list()]
    patterns = tokenizer() | column_patterns(column)
    if language == "python":
        assert [terms_of(text, patterns) for text in texts] == expected
        return
    Path("given.json").write_text(json.dumps([texts, patterns]))
    script = """
const [texts, patterns] = require("./given.json");
const pattern = (name) => new RegExp(patterns[name], "gu");
const terms = (text) => text.toLowerCase().replace(pattern("long_number"), "00000").match(pattern("term"));
const found = texts.map((text) => (pattern("gap").test(text) ? [] : terms(text.normalize()) ?? []));
console.log(JSON.stringify(found));
"""
    assert json.loads(run_in_node(script)) == expected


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


@pytest.fixture(scope="module")
def blend():
    table = mixed().select("size", "colour", "two").drop_nulls()
    return compare(table, "two", models="logistic,boosting(rounds=20),blend", deliver="blend", folds=3).model


@pytest.fixture
def exported(blend):
    blend.save("m.tenfold")
    assert run("export", "m.tenfold", "--to", "onnx", "--out", "m.onnx").code == 0
    return blend.predict_table({"size": [0.5, None], "colour": [None, "blue"]})


def same(printed, table):
    prediction, probabilities = json.loads(printed)
    assert prediction == table["prediction"].to_list()
    assert np.ravel(probabilities) == pytest.approx(table.drop("prediction").to_numpy().ravel(), abs=1e-9)


@pytest.mark.slow
def test_the_file_runs_in_python_without_tenfold(exported):
    script = """
import json, sys
sys.modules.update(dict.fromkeys(["tenfold", "onnx", "sklearn", "polars"]))  # importing them now fails
import onnxruntime
inputs = {"size": [[0.5], [float("nan")]], "colour": [[""], ["blue"]]}
print(json.dumps([each.tolist() for each in onnxruntime.InferenceSession("m.onnx").run(None, inputs)]))
"""
    same(run_apart(python=("-c", script)).text, exported)


@pytest.mark.slow
def test_the_file_runs_in_node(exported):
    script = """
const ort = require("onnxruntime-node");
ort.InferenceSession.create("m.onnx").then(async (session) => {
  const out = await session.run({
    size: new ort.Tensor("float64", [0.5, NaN], [2, 1]),
    colour: new ort.Tensor("string", ["", " blue\\t"], [2, 1]),
  });
  console.log(JSON.stringify([out.prediction.data, Array.from(out.probabilities.data)]));
});
"""
    same(run_in_node(script), exported)
