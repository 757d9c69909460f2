"""The public functions spell out their arguments, and these agree with the declared options."""

import inspect
import os
import pydoc
import re
from dataclasses import MISSING
from pathlib import Path
from typing import get_args

import pytest
from support import run_apart

import tenfold
from tenfold import options
from tenfold._declaring import options_of

# Each function, its groups of options, and those that it does not take.
FUNCTIONS = [
    (tenfold.compare, [options.CompareOptions], ""),
    (tenfold.check, [options.CheckOptions], ""),
    (tenfold.evaluate, [options.EvaluateOptions], ""),
    (tenfold.inspect, [options.InspectOptions], ""),
    (tenfold.rank, [options.RankOptions], ""),
    (tenfold.recalibrate, [options.RecalibrateOptions], ""),
    (tenfold.Classifier, [options.CompareOptions], "data target labels hierarchy out overwrite mlflow"),
    (tenfold.serve, [options.ServeOptions], ""),
    (tenfold.Result.test, [options.TestOptions], ""),
    (tenfold.Result.tests, [options.TestOptions], ""),
    (tenfold.Model.predict, [options.Joining], ""),
    (tenfold.Model.predict_proba, [options.Joining], ""),
    (tenfold.Model.predict_table, [options.PredictedColumns, options.Joining], ""),
    (tenfold.Model.explain, [options.Joining], ""),
    (tenfold.Model.export, [options.ExportOptions], "out"),
]


@pytest.mark.parametrize(("function", "groups", "lacks"), FUNCTIONS, ids=[f[0].__name__ for f in FUNCTIONS])
def test_the_signature_and_help_have_each_option_with_its_default(function, groups, lacks):
    declared = {each.name: each.default for group in groups for each in options_of(group)}
    declared = {name: default for name, default in declared.items() if name not in lacks.split()}
    parameters = inspect.signature(function, eval_str=True).parameters
    found = {
        name: MISSING if each.default is each.empty else each.default
        for name, each in parameters.items()
        if name in declared or each.kind is each.KEYWORD_ONLY
    }
    if "reading" in parameters:
        [keywords] = get_args(parameters["reading"].annotation)
        found |= {name: declared[name] for name in keywords.__annotations__}
    assert found == declared
    assert not hasattr(function, "__signature__") and not hasattr(function, "__wrapped__")
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert set(declared) <= set(re.findall(r"(\w+) : \S", shown))


def test_a_misspelt_keyword_and_a_bad_value_are_explained():
    with pytest.raises(TypeError, match=r"compare\(\) got an unexpected keyword argument 'fold'.*`folds`"):
        tenfold.compare("example:iris", fold=3)
    with pytest.raises(TypeError, match=r"inspect\(\) got an unexpected .* 'seperator'.*`separator`"):
        tenfold.inspect("example:iris", seperator=";")
    model = tenfold.load_model(Path(__file__).parents[1] / "stored/format_2/models/lda.tenfold")
    with pytest.raises(TypeError, match=r"explain\(\) got an unexpected .* 'encodng'.*`encoding`"):
        model.explain("t.csv", encodng="latin-1")
    with pytest.raises(tenfold.TenfoldError, match="Did you mean `--effort quick`"):
        tenfold.compare("example:iris", effort="quik")


PROGRAM = """
import tenfold

result = tenfold.compare("t.csv", "y", folds=3, drop=["id"], kind={"zip": "text"}, separator=";", out="run")
result.model.predict_table("new.csv", copy="id", top=5, header=False)
tenfold.check(result, "new.csv", require="no_drift").drift
tenfold.Classifier(folds=3).fit([[1]], [1])
tenfold.compare("t.csv", fold=3)  # call-arg
tenfold.compare("t.csv", folds="3")  # arg-type
tenfold.inspect("t.csv", seperator=";")  # call-arg
tenfold.evaluate("t.csv", scores="p")  # call-arg
tenfold.rank("t.csv", alpha="low")  # arg-type
tenfold.check(result, "new.csv", agianst=result)  # call-arg
tenfold.Classifier(fold=3)  # call-arg
result.model.predict("new.csv", header="no")  # arg-type
result.tests(mehtod="bayes")  # call-arg
result.leaderbord  # attr-defined
"""


@pytest.mark.slow
def test_mypy_finds_the_mistakes_of_a_users_program(monkeypatch):
    pytest.importorskip("mypy")
    monkeypatch.setenv("MYPYPATH", os.fspath(Path(tenfold.__file__).parents[1]))
    Path("program.py").write_text(PROGRAM)
    # The types of the other libraries are not needed, and are slow to read.
    flags = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    ran = run_apart(*flags, "program.py", python=("-m", "mypy"))
    expected = [
        (str(at), line.split("# ")[1]) for at, line in enumerate(PROGRAM.split("\n"), 1) if "#" in line
    ]
    assert re.findall(r"program.py:(\d+): error: .*\[([\w-]+)\]", ran.out) == expected, ran.out
