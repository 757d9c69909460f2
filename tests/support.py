"""Small synthetic tables, and ways to run the product on them."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest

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


def mixed(rows=240, seed=0):
    """A column of every kind, with gaps. The labels are "two", "four" (which refines it) and "second"."""
    rng = np.random.default_rng(seed)
    four = rng.integers(4, size=rows)
    blurred = np.where(rng.random(rows) < 0.6, four, rng.integers(4, size=rows))
    topics = np.array([f"w{number}" for number in range(40)])
    frame = pl.DataFrame(
        {
            "size": (four + rng.normal(size=rows)).round(2),
            "skewed": np.exp(four / 2 + 1.5 * rng.normal(size=rows)),
            "flag": np.where(rng.random(rows) < 0.3 + four / 8, "yes", "no"),
            "colour": np.array(["red", "green", "blue", 'it\'s "grey"'])[blurred],
            "city": [f"c{code}" for code in blurred * 9 + rng.integers(18, size=rows)],
            "day": np.datetime64("2023-11-01", "ms")
            + (four * 900 + rng.integers(4000, size=rows)).astype("timedelta64[h]"),
            "words": [
                " ".join(topics[code * 6 + rng.integers(22, size=rng.integers(2, 9))]) for code in blurred
            ],
        }
    )
    frame = frame.select(pl.when(pl.Series(rng.random(rows) > 0.08)).then(name) for name in frame.columns)
    return frame.with_columns(
        whole=rng.integers(3, size=rows) + blurred,
        two=pl.Series(np.where(four < 2, "no", "yes")),
        four=pl.Series(np.array(list("abcd"))[four]),
        second=pl.Series(np.where(four % 2, "no", "yes")),
    )


def compare(data, target="y", **options):
    """Quick: one cheap learner, in this process, unless told otherwise."""
    return tenfold.compare(data, target, **{"models": "logistic", "jobs": 1} | options)


def few_draws():
    """Shortens the bootstrap, for a test that judges no interval, verdict or race."""
    return mock.patch("tenfold.inference.bootstrap.MOST_DRAWS", 50)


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


def run_in_node(script):
    modules = os.environ.get("TENFOLD_NODE_MODULES")
    if not (modules and shutil.which("node")):
        pytest.skip("TENFOLD_NODE_MODULES does not name a node_modules folder that has onnxruntime-node")
    return subprocess.check_output(["node", "-e", script], env=os.environ | {"NODE_PATH": modules})


def many_levels(rows=1500, shops=300, seed=0):
    """Each shop has its own effect on "y", and so has the ending of a name, which seldom repeats."""
    rng = np.random.default_rng(seed)
    shop, ending = rng.integers(shops, size=rows), rng.integers(2, size=rows)
    odds = np.random.default_rng(0).normal(0, 2, shops)[shop] + 2 * ending - 1
    stems = ["".join(letters) for letters in rng.choice(list("bcdfghké"), (rows, 3))]
    return pl.DataFrame(
        {
            "shop": [f"s{code}" for code in shop],
            "name": [stem + ("or", "ella")[end] for stem, end in zip(stems, ending, strict=True)],
            "region": [f"r{code}" for code in rng.integers(4, size=rows)],
            "y": np.where(rng.logistic(size=rows) < odds, "yes", "no"),
        }
    )


def local_cluster(workers, **more):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **more
    )


def parquet_folder(frame, name="table", files=4):
    Path(name).mkdir()
    for at, part in enumerate(frame.iter_slices(-(-frame.height // files))):
        part.write_parquet(f"{name}/part-{at}.parquet")
    return name
