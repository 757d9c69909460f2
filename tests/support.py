"""Small synthetic tables, and ways to run the product on them."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import numpy as np
import polars as pl

import tenfold
from tenfold.cli.app import main


def blobs(rows=120, classes=("a", "b"), columns=3, separation=3.0, seed=0):
    """Gaussian classes that take turns, with the label in "y"."""
    rng = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    values = rng.normal(size=(rows, columns))
    values[:, 0] += separation * codes
    frame = pl.DataFrame({f"x{at}": values[:, at] for at in range(columns)})
    return frame.with_columns(pl.Series("y", classes).gather(codes))


def with_counts(counts, separation=3.0, seed=0):
    """Gaussian classes of the given sizes."""
    labels = np.repeat(list(counts), list(counts.values()))
    codes = np.repeat(np.arange(len(counts)), list(counts.values()))
    values = np.random.default_rng(seed).normal(size=(len(codes), 2))
    return pl.DataFrame({"x0": values[:, 0] + separation * codes, "x1": values[:, 1], "y": labels})


def compare(data, target="y", **options):
    """Quick: one cheap learner, in this process, unless told otherwise."""
    return tenfold.compare(data, target, **{"models": "logistic", "jobs": 1} | options)


def row_of(result, model):
    return next(row for row in result.summary["leaderboard"] if row["model"] == model)


def score_of(result, model, metric="accuracy"):
    return row_of(result, model)["scores"][metric]


def held_out(result, model="logistic"):
    return result.predictions.filter(pl.col("model") == model)


def messages(result, code):
    return [finding["message"] for finding in result.summary["findings"] if finding["code"] == code]


def numbers_of(summary):
    """A summary without what may differ between two runs of one command."""
    rows = [{key: value for key, value in row.items() if key != "seconds"} for row in summary["leaderboard"]]
    return json.loads(json.dumps([rows, summary["verdict"]]))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(self.out.encode(), infer_schema=False)

    @property
    def said(self):
        """Standard error, unwrapped."""
        return " ".join(self.err.split())

    @property
    def text(self):
        assert self.code == 0, self.err
        return " ".join(self.out.split())


def run(*words):
    """The command, in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    code = 0
    with (
        mock.patch.object(sys, "argv", ["tenfold", *map(str, words)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Ran(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run_apart(*words, python=("-m", "tenfold"), **options):
    """The command, in a new process."""
    command = [sys.executable, *python, *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=False, **options)
    return Ran(done.returncode, done.stdout, done.stderr)


QUICK = ("--models", "logistic", "--jobs", 1)
