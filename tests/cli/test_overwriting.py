"""No command destroys a file, or leaves half of one."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, contextmanager
from pathlib import Path

import polars as pl
import pytest
from support import QUICK, blobs, compare, run

import tenfold

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("compared")):
        blobs().write_csv("t.csv")
        return folder, compare("t.csv", folds=3, out="run").model


@pytest.fixture
def model(compared):
    shutil.copytree(compared[0], ".", dirs_exist_ok=True)
    return compared[1]


def database(name):
    with closing(sqlite3.connect(name)) as connection:
        connection.execute("create table orders (id)")


OTHER_KINDS = {
    "a database": database,
    "notes": lambda name: Path(name).write_text("Years of work.\n"),
    "a picture": lambda name: Path(name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0"),
}
WRITERS = [
    ("predict run t.csv --out", ["shop.duckdb", "shop.db", "shop.sqlite", "shop", "shop.txt", "p.parquet"]),
    ("predictions run --out", ["shop.dat"]),
    ("export run --out", ["shop.db", "m.onnx"]),
    ("export run --to sql --table t --out", ["shop.db", "shop.py"]),
    ("report run --out", ["page.html"]),
    ("inspect t.csv --html", ["page.html"]),
]


@pytest.mark.slow
@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_no_out_replaces_a_file_of_another_kind(model, kind):
    for command, name in ((command, name) for command, names in WRITERS for name in names):
        OTHER_KINDS[kind](name)
        before, ran = Path(name).read_bytes(), run(*command.split(), name)
        assert (ran.code, Path(name).read_bytes()) == (2, before), (command, name)
        with pytest.raises(tenfold.TenfoldError, match="is not a tenfold model"):
            model.save(name)
        Path(name).unlink()


def test_a_database_is_not_taken_for_a_table_by_its_name(model):
    database("p.csv")
    assert "p.csv exists and is not a text table" in run("predict", "run", "t.csv", "--out", "p.csv").said


def test_each_command_replaces_what_it_wrote_before_under_any_name(model):
    for command, name in [
        *(("predict run t.csv --out", name) for name in ("p.csv", "p.tsv", "p.parquet", "p.txt")),
        ("export run --out", "m.bin"),
        ("export run --to sql --table t --out", "q.txt"),
        ("report run --out", "page.html"),
    ]:
        assert [run(*command.split(), name).code for _ in range(2)] == [0, 0]
    model.save("m.model")
    model.save("m.model")


@pytest.mark.slow
def test_a_run_with_other_models_keeps_the_earlier_result_and_says_where():
    blobs().write_csv("t.csv")
    command = ["compare", "t.csv", "--target", "y", "--out", "run", "--jobs", 1, "--models"]
    names = ("model.tenfold", "summary.json", "report.html")
    for _ in range(2):
        assert "earlier" not in run(*command, "logistic").text
    before = [Path("run", name).read_bytes() for name in names]
    assert f"are kept in {Path('run/earlier/1')}." in run(*command, "tree").text
    assert [Path("run/earlier/1", name).read_bytes() for name in names] == before
    assert run(*command, "lda", "--json").json["files"]["earlier"] == str(Path("run/earlier/2"))
    assert tenfold.load_model("run/earlier/2/model.tenfold").name == "tree"
    assert run(*command, "logistic", "--overwrite", "--json").json["files"]["earlier"] is None
    assert json.loads(Path("run/summary.json").read_text())["verdict"]["delivered"] == "logistic"


@contextmanager
def predicting_from_a_pipe():
    """It waits for its rows with its temporary file open."""
    os.mkfifo("rows.csv")
    # A signal that the tests' own process ignores, as under nohup, would be ignored there too.
    script = "import signal, tenfold.cli; signal.signal(signal.SIGHUP, signal.SIG_DFL); tenfold.cli.main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, "predict", "run", "rows.csv", "--out", "p.csv"]
    ) as process:
        try:
            deadline = time.monotonic() + 60
            while not list(Path().glob(".*.partial")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


@pytest.mark.slow
@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_no_partial_one(model, name):
    Path("p.csv").write_text("old")
    with predicting_from_a_pipe() as process:
        process.send_signal(signal.Signals[name])
        assert process.wait(60) == 128 + signal.Signals[name]
    assert (Path("p.csv").read_text(), list(Path().glob(".*.partial"))) == ("old", [])


@posix
def test_what_a_killed_command_left_is_removed_by_the_next(model):
    with predicting_from_a_pipe() as process:
        process.kill()
    assert run("predict", "run", "t.csv", "--out", "p.csv").code == 0
    assert list(Path().glob(".*.partial")) == []


@pytest.mark.slow
@posix
@pytest.mark.parametrize(
    ("command", "code"), [("predict run many.csv", 0), ("check run many.csv --require auc>1", 1)]
)
def test_a_reader_that_leaves_early_is_no_fault_and_hides_none(model, command, code):
    blobs(5000, seed=1).write_csv("many.csv")
    words = [sys.executable, "-m", "tenfold", *command.split()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == code


def test_a_class_with_a_sign_is_written_as_it_is():
    blobs(classes=("+ve", "-ve")).write_csv("t.csv")
    assert run("compare", "t.csv", "--target", "y", "--out", "run", *QUICK).code == 0
    assert run("predict", "run", "t.csv", "--copy", "y", "--out", "p.csv").code == 0
    written = pl.read_csv("p.csv")
    assert set(written["prediction"]) == set(written["y"]) == {"+ve", "-ve"}
