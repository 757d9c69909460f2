"""What the command says, held to the transcripts in this folder.

Each `$ tenfold ...` line of a transcript is run in order, and must print the words below it. Standard error
is marked `!`. Spacing, line breaks and box drawing are not compared. To add a case, add its `$` line. After
that, or after changing a message, rewrite the transcripts and read their diff:

    TENFOLD_REWRITE=1 pytest tests/messages
"""

import os
import random
import re
import shlex
from itertools import groupby
from pathlib import Path

import polars as pl
import pytest
from support import run
from transcripts import same, words

TRANSCRIPTS = sorted(Path(__file__).parent.glob("*.txt"))
FITTED = {"commands", "fitted_findings"}  # whose decimals may differ a little, as in the docs
BOX = "[\u2500-\u257f]"


@pytest.fixture(autouse=True)
def tables():
    """Small tables with signals so plain that no verdict hangs on a last digit."""
    draw = random.Random(0).random  # its stream is the same in every Python
    rows = range(90)

    def column(signal=lambda row: 0):
        return [round(signal(row) + draw() + draw(), 3) for row in rows]

    loans = pl.DataFrame(
        {
            "debt": column(lambda row: 1.2 * (row % 3 == 0)),
            "age": column(),
            "home": ["rent" if draw() < 0.5 else "own" for _ in rows],
            "status": ["good" if row % 3 else "bad" for row in rows],
        }
    )
    row, bad, debt = pl.int_range(len(rows)), pl.col("status") == "bad", pl.col("debt")
    odd = {1: "Good", 2: "NA", 4: None}
    made = {
        "loans": loans,
        "noise": pl.DataFrame({"x": column(), "z": column(), "status": loans["status"]}),
        "moved": loans.with_columns(debt + 50, home=pl.when(row < 3).then(pl.lit("boat")).otherwise("home")),
        "columns": loans.with_columns(
            id=row,
            same=1,
            twin=debt * 2,
            closed=bad,
            age=pl.when(row == 5).then(pl.lit("old")).otherwise(pl.col("age").cast(str)),
        ),
        "classes": loans.with_columns(
            status=pl.Series([odd.get(at, "good" if at % 10 else "bad") for at in rows])
        ),
        "repeated": pl.concat([loans, loans[:30]]),
        "visits": loans.select(pl.all().gather(row // 3)).with_columns(
            patient=row // 3, debt=debt + row / 1000
        ),
        "tags": loans.select("debt", "age", late=bad, young=pl.col("age") + pl.Series(column()) / 2 < 1.5),
        "scored": loans.select(
            "status",
            "home",
            "debt",
            new=(debt / 3.2).round(3),
            old=(pl.col("age") / 2).round(3),
            backwards=(1 - debt / 3.2).round(3),
            said=pl.when(debt > 1.6).then(pl.lit("bad")).otherwise(pl.lit("good")),
        ),
        "ranks": pl.DataFrame(
            {"data": list("abcdef"), "forest": [9, 8, 9, 7, 9, 8], "knn": [8, 9, 7, 6, 8, 7], "tree": [5] * 6}
        ),
    }
    for name, table in made.items():
        table.write_csv(f"{name}.csv")
    Path("empty.csv").touch()
    Path("ragged.csv").write_text("a,b,y\n1,2,u\n1,2\n3,4,v\n")
    Path("latin.csv").write_bytes("a,y\né,u\nb,v\n".encode("cp1252"))


def without_typer_style(text):
    """Help, less the frames and type marks that differ between releases of Typer."""
    text = re.sub(rf"{BOX}|<\w+>|[{{}}]", " ", text)
    return "\n".join(re.sub(r"\s{2,}", "  ", line.strip()) for line in text.splitlines() if line.strip())


def transcribe(line):
    ran = run(*shlex.split(line))
    out, err = (re.sub(r"\x1b\[[\d;]*m", "", text) for text in (ran.out, ran.err))
    if "--help" in line:
        out = without_typer_style(out)
    text = "".join(f"! {said}\n" for said in err.splitlines() if said) + out
    lines = [f"$ tenfold {line}", *text.splitlines(), *([f"[exit {ran.code}]"] if ran.code else [])]
    return "\n".join(line.rstrip() for line in lines).rstrip() + "\n"


def agree(said, expected, fitted):
    """Stream by stream, so that a message may be wrapped anew but not moved."""

    def runs(transcript):
        lines = filter(None, re.sub(BOX, " ", transcript).splitlines())
        for is_error, run_of_lines in groupby(lines, lambda line: line.startswith("! ")):
            text = "\n".join(line.removeprefix("! ") for line in run_of_lines)
            yield from (is_error, *(words(text) if fitted else text.split()))

    return same(list(runs(expected)), list(runs(said)))


def test_a_transcript_holds_its_numbers_and_its_streams():
    assert agree("AUC\n0.751 on 30 rows", "AUC 0.750 on 30 rows", fitted=True)
    for other in ("AUC 0.790 on 30 rows", "AUC 0.750 on 31 rows", "! AUC 0.750 on 30 rows"):
        assert not agree(other, "AUC 0.750 on 30 rows", fitted=True)


@pytest.mark.slow
@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_the_command_says_what_its_transcript_does(path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200" if path.stem == "help" else "100")
    expected = path.read_text("utf-8")
    lines = re.findall(r"^\$ tenfold (.*)", expected, re.MULTILINE)
    assert lines
    said = "\n".join(transcribe(line) for line in lines)
    if agree(said, expected, path.stem in FITTED):
        return
    if os.environ.get("TENFOLD_REWRITE"):
        path.write_text(said, "utf-8")
    else:
        assert said == expected, "If the change is meant, run: TENFOLD_REWRITE=1 pytest tests/messages"
