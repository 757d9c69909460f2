import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from support import QUICK, blobs, run


@pytest.fixture
def table():
    extra = {"id": np.array([f"k{row}" for row in range(120)]), "same": pl.lit("x")}
    blobs().with_columns(**extra).write_csv("t.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("nowhere.csv --target y", "nowhere.csv"),
        ("t.csv", "--target"),
        ("t.csv --target saem", "Did you mean `--target same`?"),
        ("t.csv --target same", "only one class"),
        ("t.csv --target x0", "looks like a quantity"),
        ("t.csv --target id", "does not look like a class"),
        ("t.csv --target y --drop x0,x1 --drop x2", "no usable feature"),
        ("t.csv --target y --drop y", "cannot also be dropped"),
        ("t.csv --target y --models logstic", "Did you mean `--models logistic`?"),
        ("t.csv --target y --models knn(n=1)", "It takes k"),
        ("t.csv --target y --models knn(k=0)", "whole number from 1"),
        ("t.csv --target y --models svm(C=[1,2)", "brackets"),
        ("t.csv --target y --models logistic,blend", "at least two"),
        ("t.csv --target y --deliver magic", 'no model "magic"'),
        ("t.csv --target y --effort huge", '"thorough"'),
        ("t.csv --target y --metric acuracy", "accuracy"),
        ("t.csv --target y --folds 1", "--folds"),
        ("t.csv --target y --weight x1", "negative"),
        ("t.csv --target y --group same", "at least two"),
        ("t.csv --target y --kind x0", "age=continuous"),
        ("t.csv --target y --fold-column id --folds 3", "does not go with"),
    ],
)
def test_bad_input_is_refused_with_a_remedy_before_any_fitting(table, words, expected):
    ran = run("compare", *words.split())
    assert (ran.code, ran.out) == (2, "")
    assert expected in ran.said
    assert not Path("tenfold-runs").exists()


def test_the_output_is_in_order_and_its_next_command_works(table):
    ran = run("compare", "t.csv", "--target", "Y", *QUICK)
    assert ran.err.startswith('Warning: "id" looks like an identifier')
    places = [ran.out.index(heading) for heading in ("Verdict", "Leaderboard", "Files", "tenfold predict")]
    assert places == sorted(places)
    words = ran.out[places[-1] :].replace("\\", "").replace("new_rows.csv", "t.csv").split()[1:]
    assert run(*words, "--copy", "id").code == 0
    assert pl.read_csv("predictions.csv").columns == ["id", "prediction", "p_a", "p_b"]


def test_the_output_fits_80_columns_and_shows_users_text_as_text():
    classes = ("[bold]a\x1b[2J", "很长的类别名称" * 12)
    blobs(classes=classes).rename({"x0": "long" * 40}).write_csv("t.csv")
    models = "logistic,forest(trees=3,max_depth=3,min_leaf=2,features=0.5000000000000)"
    ran = run("compare", "t.csv", "--target", "y", "--models", models, "--jobs", 1)
    assert max(map(cell_len, (ran.out + ran.err).splitlines())) <= 80
    assert "[bold]a\\x1b[2J" in ran.out
    assert "\x1b" not in ran.out


def test_json_is_one_document_with_the_promised_keys(table):
    summary = run("compare", "t.csv", "--target", "y", "--json", *QUICK).json
    assert summary.keys() >= {"format", "task", "metric", "leaderboard", "verdict", "fits", "findings"}
    assert summary["task"]["excluded"] == {"id": "identifier", "same": "constant"}
    assert summary["leaderboard"][1]["scores"]["mcc"] is None
    assert summary["verdict"]["estimates"]["auc"].keys() == {"value", "low", "high"}


def test_cells_that_a_spreadsheet_would_run_are_written_as_text():
    blobs(classes=("=1+1", "-1", "+")).write_csv("t.csv")
    run("compare", "t.csv", "--target", "y", "--out", "run", *QUICK)
    assert set(run("predict", "run", "t.csv").table["prediction"]) == {"'=1+1", "-1", "+"}
    run("predict", "run", "t.csv", "--out", "exact.parquet")
    assert set(pl.read_parquet("exact.parquet")["prediction"]) == {"=1+1", "-1", "+"}


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(table):
    leader, follower = pty.openpty()
    words = [sys.executable, "-m", "tenfold", "compare", "t.csv", "--target", "y", *map(str, QUICK)]
    with subprocess.Popen(
        words, stderr=follower, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(follower)
        seen = b""
        with pytest.raises(OSError, match="Input/output"):
            while chunk := os.read(leader, 4096):
                seen += chunk
    assert b"Fitting" in seen
