"""One declaration gives the flag, the keyword and the docstring; and results can be copied."""

import copy
import pickle
import re

import polars as pl
import pytest
import typer
from support import run

import tenfold
from tenfold.cli.app import app

COMMANDS = typer.main.get_command(app).commands
QUICK = {"models": "lda,tree", "folds": 3, "jobs": 1}
copies = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))], ids=["deepcopy", "pickle"]
)


@pytest.mark.parametrize("name", ["check", "compare", "evaluate", "inspect", "rank"])
def test_every_keyword_has_a_flag(name):
    text = getattr(tenfold, name).__doc__
    keywords = re.findall(r"^(\w+) : .+\n    \S", text, re.MULTILINE)
    assert {"data", "encoding"} <= set(keywords)
    assert set(keywords) - {parameter.name for parameter in COMMANDS[name].params} <= {"splits"}
    assert not re.search(r"--[a-z]", text)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_shows_no_python_type(name):
    assert not re.search(r"<(bool|str|int|float|list|path)", run(*name.split(), "--help").out)


@pytest.mark.slow
@copies
@pytest.mark.parametrize("origin", ["memory", "written", "loaded"])
def test_a_result_can_be_copied(copied, origin):
    result = tenfold.compare("example:iris", **QUICK, out=None if origin == "memory" else "run")
    if origin == "loaded":
        result = tenfold.load_run("run", trusted=iter(()))
    before = copied(result)
    expected = result.model.predict_proba("example:iris")
    for other in (before, copied(result)):
        assert str(other) == str(result)
        assert other.summary == result.summary
        assert other.metrics().equals(result.metrics())
        assert other.predictions.equals(result.predictions)
        assert (other.model.predict_proba("example:iris") == expected).all()


def test_caches_do_not_travel():
    tenfold.compare("example:iris", **QUICK, out="run")
    result = tenfold.load_run("run")
    size = len(pickle.dumps(result))
    assert len(result.metrics()) and result.figures
    assert len(pickle.dumps(result)) < 1.2 * size


@copies
def test_the_other_results_can_be_copied(copied):
    table = pl.DataFrame({"y": [0, 0, 1, 1] * 5, "p": [0.1, 0.6, 0.4, 0.9] * 5})
    scores = pl.DataFrame({"data": ["x", "y", "z"], "a": [0.9, 0.8, 0.7], "b": [0.8, 0.7, 0.75]})
    evaluation = tenfold.evaluate(table, "y", score="p")
    for result in (evaluation, tenfold.inspect(table, "y"), tenfold.rank(scores)):
        assert str(copied(result)) == str(result)
        assert copied(result).summary == copied(result.summary) == result.summary
    assert copied(evaluation).metrics().equals(evaluation.metrics())
    assert copied(evaluation.summary).models.p.auc.value == evaluation.summary.models.p.auc.value
