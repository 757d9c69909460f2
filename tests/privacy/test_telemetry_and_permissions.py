"""Nothing reports home, and the run folder keeps its rows to its owner."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import QUICK, blobs, compare, run, run_apart

SETTINGS = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
SENT_ON = {"model.tenfold", "report.html", ".gitignore"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")


def without_settings(**more):
    return {name: value for name, value in os.environ.items() if name not in SETTINGS} | more


@pytest.mark.slow
@pytest.mark.parametrize(("given", "expected"), [({}, "1 1"), ({SETTINGS[0]: "0"}, "0 1")])
def test_telemetry_is_off_before_its_library_loads_unless_the_user_has_set_it(given, expected):
    script = (
        "import os, sys, tenfold; assert not {'onnxruntime', 'huggingface_hub'} & set(sys.modules); "
        f"print(*(os.environ[name] for name in {SETTINGS}))"
    )
    assert run_apart(python=("-c", script), env=without_settings(**given)).text == expected


@pytest.mark.slow
def test_comparing_predicting_and_exporting_leave_nothing_in_the_home_folder():
    blobs().write_csv("t.csv")
    Path("home").mkdir()
    env = without_settings(HOME=str(Path("home").absolute()))
    env = {name: value for name, value in env.items() if not name.startswith("XDG_")}
    # Without the setting a library would reach out, so that is ruled out first.
    assert run_apart(python=("-c", f"import os, tenfold; os.environ['{SETTINGS[0]}']"), env=env).code == 0
    for command in (
        "compare t.csv --target y --models logistic,boosting --folds 2 --jobs 2 --out run",
        "predict run t.csv --out p.csv",
        "export run --out m.onnx",
    ):
        assert run_apart(*command.split(), env=env).code == 0
    assert list(Path("home").iterdir()) == []


def open_to_others(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.stat().st_size)
    return {path.name for path in files if stat.S_IMODE(path.stat().st_mode) & 0o077}


def seen_by_git():
    subprocess.run(["git", "init", "-q"], check=True)
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "run"], text=True)
    return {Path(line).name for line in listed.splitlines()}


@posix
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    ("options", "private"),
    [
        ({}, set()),
        ({"models": "knn", "deliver": "knn"}, {"model.tenfold"}),
        ({"show_rows": True}, {"report.html"}),
    ],
)
def test_the_files_that_hold_rows_are_the_owner_s_alone_and_out_of_git(options, private):
    mask = os.umask(0o022)
    try:
        compare(blobs(seed=2), out="run")
        compare(blobs(), test=blobs(seed=1), out="run", overwrite=True, **options)
    finally:
        os.umask(mask)
    assert open_to_others("run") == seen_by_git() == SENT_ON - private


def test_the_user_s_own_lines_stay_in_the_gitignore():
    compare(blobs(), out="run")
    Path("run/.gitignore").write_text("notes.txt")
    compare(blobs(), out="run")
    assert {"notes.txt", "/data.parquet"} <= set(Path("run/.gitignore").read_text().split())


@posix
@pytest.mark.parametrize("name", ["report.html", "model.tenfold", "data.parquet", ".gitignore", "scores"])
def test_nothing_is_written_through_a_link_in_the_run_folder(name):
    blobs().write_csv("t.csv")
    assert run("compare", "t.csv", "--target", "y", "--out", "run", *QUICK).code == 0
    Path("mine").mkdir()
    Path("mine/thesis.txt").write_text("years of work")
    shutil.rmtree("run/scores") if name == "scores" else Path("run", name).unlink()
    Path("run", name).symlink_to(Path("mine" if name == "scores" else "mine/thesis.txt").absolute())
    again = (
        ["report", "run"]
        if name == "report.html"
        else ["compare", "t.csv", "--target", "y", "--out", "run", *QUICK]
    )
    assert run(*again).code == 0
    assert [path.read_text() for path in Path("mine").iterdir()] == ["years of work"]
    assert not Path("run", name).is_symlink()
