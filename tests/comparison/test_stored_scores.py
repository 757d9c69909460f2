"""Stored fits are reused only while the code that made them is the same."""

import ast
import shutil
from pathlib import Path

import pytest
from support import blobs, compare

from tenfold.comparison import trial


def edited(text):
    return text + b"\n# changed\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "change", "reused"),
    [
        ("learners/catalog.py", edited, 0),
        ("features/encoder.py", edited, 0),
        ("training/fit.py", edited, 0),
        ("report/text.py", edited, 2),
        ("learners/catalog.py", lambda text: b"\r\n".join(text.splitlines()), 2),
    ],
    ids=["learner", "encoder", "fit", "report", "line endings"],
)
def test_fits_run_again_only_if_the_fitting_code_changed(monkeypatch, file, change, reused):
    compare(blobs(), models="logistic", folds=2, out="run")
    copy = shutil.copytree(trial.SOURCE, Path("copy").resolve(), ignore=shutil.ignore_patterns("*.pyc"))
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    monkeypatch.setattr(trial, "SOURCE", copy)
    fits = compare(blobs(), models="logistic", folds=2, out="run").summary.fits
    assert fits == {"run": 2 - reused, "reused": reused}


def test_the_fitting_code_includes_all_that_it_imports():
    hashed = {path for pattern in trial.FITTING_CODE for path in trial.SOURCE.glob(pattern)}
    assert trial.SOURCE / "training/fit.py" in hashed
    for path in hashed:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tenfold."):
                module = trial.SOURCE.joinpath(*node.module.split(".")[1:])
                assert {module.with_suffix(".py"), module / "__init__.py"} & hashed, (path, node.module)
