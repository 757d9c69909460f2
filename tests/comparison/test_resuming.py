"""Nothing is lost when a run is stopped or the disk fills."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from support import QUICK, blobs, compare, numbers_of, run, run_apart

import tenfold
from tenfold.store import files

COMMAND = ["compare", "t.csv", "--target", "y", "--models", "logistic,tree,forest(trees=20),blend", "--json"]


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.002)


def stored_fits():
    return len(list(Path("run/scores").glob("*.parquet")))


MOMENTS = {
    "claiming": lambda: Path("run").exists(),
    "starting workers": lambda: Path("run/splits.parquet").exists(),
    "first fit": lambda: stored_fits() >= 1,
    "midway": lambda: stored_fits() >= 15,
    "last fit": lambda: stored_fits() >= 30,
    "saving": lambda: Path("run/model.tenfold").exists(),
}


@pytest.fixture(scope="module")
def never_stopped(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("whole")):
        blobs().write_csv("t.csv")
        return numbers_of(run(*COMMAND, "--out", "run", "--jobs", 1).json)


@pytest.mark.slow
@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("stop", ["kill -9", "Ctrl-C"])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_numbers(never_stopped, stop, moment):
    blobs().write_csv("t.csv")
    words = [sys.executable, "-m", "tenfold", *COMMAND, "--out", "run", "--jobs", "2"]
    with Path("said").open("w") as said:
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=said, start_new_session=True)
    wait_until(MOMENTS[moment])
    os.kill(process.pid, signal.SIGKILL) if stop == "kill -9" else os.killpg(process.pid, signal.SIGINT)
    process.wait(60)
    wait_until(lambda: not _living_in_session(process.pid))
    kept = stored_fits()
    resumed = run(*COMMAND, "--out", "run", "--jobs", 1).json
    assert resumed["fits"] == {"run": 30 - kept, "reused": kept}
    assert numbers_of(resumed) == never_stopped
    assert not list(Path("run").rglob("*.partial"))
    assert stop == "kill -9" or "Traceback" not in Path("said").read_text()


def _living_in_session(session):
    living = []
    for process in psutil.process_iter(["status"]):
        try:
            if os.getsid(process.pid) == session and process.info["status"] != psutil.STATUS_ZOMBIE:
                living.append(process.pid)
        except OSError:
            continue
    return living


@pytest.mark.slow
def test_a_full_disk_at_any_write_keeps_the_earlier_result_and_resumes(monkeypatch):
    blobs().write_csv("t.csv")
    first = ["compare", "t.csv", "--target", "y", "--folds", 2, "--json", *QUICK]
    second = [*first, "--models", "tree", "--deliver", "tree"]
    results = [numbers_of(run(*words, "--out", "whole").json) for words in (first, second)]
    run(*first, "--out", "first")

    for room in range(100):
        shutil.copytree("first", f"run{room}")
        writes = iter(range(room))

        def open_until_full(path, *more, writes=writes, **named):
            file = open(path, *more, **named)  # noqa: PTH123, SIM115
            if next(writes, None) is None:
                with file:
                    file.write(b"half")
                raise OSError(errno.ENOSPC, "No space left on device")
            return file

        with monkeypatch.context() as patch:
            patch.setattr(files, "open", open_until_full, raising=False)
            ran = run(*second, "--out", f"run{room}")
        if ran.code == 0:
            break
        assert (ran.code, "No space left" in ran.said) == (2, True)
        stored = tenfold.load_run(f"run{room}")
        assert numbers_of(stored.summary) in results
        assert run("predict", f"run{room}", "t.csv").table["prediction"].len() == 120
        assert not list(Path(f"run{room}").rglob("*.partial"))
        assert numbers_of(run(*second, "--out", f"run{room}").json) == results[1]
    assert 9 <= room < 99


def test_a_second_run_on_one_folder_is_refused():
    Path("run").mkdir()
    with FileLock("run/.lock"), pytest.raises(tenfold.TenfoldError, match="Another run is using"):
        compare(blobs(), out="run")


@pytest.mark.slow
def test_ctrl_c_that_lands_in_a_finalizer_still_stops_the_command():
    script = """
import time
from tenfold.api import comparing
from tenfold.cli.app import main

class Finalized:
    def __del__(self):
        raise KeyboardInterrupt

def interrupted(*given, **named):
    Finalized()
    for _ in range(3000):
        time.sleep(0.01)

comparing.compare_with = interrupted
main()
"""
    ran = run_apart("compare", "example:iris", *QUICK, python=("-c", script))
    assert ran.code == 130
    assert ran.err.startswith("Stopped.")


@pytest.mark.slow
@pytest.mark.parametrize("step", ["deliver", "store_results", "move"])
def test_overwriting_keeps_one_whole_run_wherever_it_is_stopped(step, monkeypatch):
    old = compare(blobs(), out="run", folds=2).model.predict_proba(blobs())
    report = Path("run/report.html").read_bytes()
    Path("run/model.tenfold").chmod(0o600)
    module = sys.modules["tenfold.store.run_folder" if step == "move" else "tenfold.comparison.job"]
    real = getattr(module, step)

    def interrupted(*given):
        monkeypatch.setattr(module, step, real)
        real(*given)
        raise KeyboardInterrupt

    monkeypatch.setattr(module, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        compare(blobs(seed=1), out="run", folds=2, overwrite=True)
    is_old = (tenfold.load_model("run/model.tenfold").predict_proba(blobs()) == old).all()
    assert is_old == (Path("run/report.html").read_bytes() == report) == (step != "move")
    resumed = compare(blobs(seed=1), out="run", folds=2, overwrite=True)
    assert (resumed.summary.fits.run, Path(resumed.summary.files.model)) == (0, Path("run/model.tenfold"))
    assert (tenfold.load_model("run").predict_proba(blobs()) == resumed.model.predict_proba(blobs())).all()
    assert Path("run/model.tenfold").stat().st_mode & 0o777 == 0o600
    assert not [path for path in Path("run").glob(".*") if path.is_dir()]
