"""Nothing is lost when a run is stopped, a worker dies or the disk fills."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from filelock import FileLock
from own_estimators import Crashes, Hangs, NotesItsThread, RunsOutOfMemory
from support import (
    QUICK,
    blobs,
    compare,
    held_out,
    many_levels,
    messages,
    numbers_of,
    row_of,
    run,
    run_apart,
    with_counts,
)

import tenfold
from tenfold.comparison.budget import Budget, Reserve
from tenfold.comparison.trial import Trial
from tenfold.learners import svm
from tenfold.store import files
from tenfold.training.fit import Fit, Split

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


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("stop", ["kill -9", "Ctrl-C"])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_numbers(stop, moment):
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
    assert numbers_of(resumed) == numbers_of(run(*COMMAND, "--out", "whole", "--jobs", 1).json)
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


def test_a_full_disk_at_any_write_keeps_the_earlier_result_and_resumes(monkeypatch):
    blobs().write_csv("t.csv")
    first = ["compare", "t.csv", "--target", "y", "--folds", 2, "--json", *QUICK]
    second = [*first, "--models", "tree", "--deliver", "tree"]
    results = [numbers_of(run(*words, "--out", "whole").json) for words in (first, second)]

    for room in range(100):
        run(*first, "--out", f"run{room}")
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


@pytest.mark.parametrize(("faulty", "reason"), [(Crashes(), "died"), (RunsOutOfMemory(), "MemoryError")])
def test_a_worker_that_dies_fails_that_candidate_alone(faulty, reason):
    result = compare(blobs(), models=["logistic", {"faulty": faulty}], jobs=2)
    assert reason in row_of(result, "faulty")["reason"]
    assert row_of(result, "logistic")["scores"] == row_of(compare(blobs()), "logistic")["scores"]


def test_the_time_limit_stops_a_fit_that_hangs_and_still_delivers():
    before = {child.pid for child in psutil.Process().children()}
    result = compare(blobs(), models=[{"hangs": Hangs()}, "logistic"], time_limit=30)
    assert (row_of(result, "hangs")["status"], result.model.name) == ("skipped", "logistic")
    assert "hangs" in messages(result, "time_limit")[0]
    left = [child for child in psutil.Process().children() if child.pid not in before]
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in left)


def test_a_time_limit_that_is_not_reached_changes_nothing():
    limited, free = (
        compare(blobs(), models="logistic,svm,svm(C=0.001),blend", time_limit=t) for t in (3000, None)
    )
    assert numbers_of(limited.summary) == numbers_of(free.summary)


def test_where_not_all_can_finish_the_best_of_each_learner_goes_on(monkeypatch):
    # As if each fit took 300 s, so that two candidates can finish their other four splits.
    monkeypatch.setattr("tenfold.comparison.budget.median", lambda seconds: 300)
    models = ["svm(gamma=1000)", "svm", "svm(C=3)", "boosting"]
    result = compare(blobs(separation=2), models=models, folds=5, repeats=1, race=False, time_limit=3500)
    finished = {name for name in models if row_of(result, name)["status"] == "ok"}
    assert finished in ({"svm", "boosting"}, {"svm(C=3)", "boosting"})
    assert "svm(gamma=1000)" in messages(result, "time_limit")[0]


def test_a_time_limit_too_short_for_any_fit_says_so():
    result = compare(blobs(), time_limit=0.001)
    assert result.model.name == "baseline"
    assert messages(result, "time_limit")
    assert not messages(result, "no_signal")


def test_a_second_run_on_one_folder_is_refused():
    Path("run").mkdir()
    with FileLock("run/.lock"), pytest.raises(tenfold.TenfoldError, match="Another run is using"):
        compare(blobs(), out="run")


def test_workers_that_share_a_large_table_give_the_same_numbers(monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("scratch").resolve()))
    monkeypatch.setattr("tenfold.training.fit.LARGE_CELLS", 10)
    options = {"models": "logistic,naive_bayes,tree,knn,boosting", "folds": 2}
    shared, alone = (
        tenfold.compare("example:credit", **options, jobs=jobs, out=f"run{jobs}") for jobs in (2, 1)
    )
    assert numbers_of(shared.summary) == numbers_of(alone.summary)
    assert not list(Path("scratch").iterdir())


def test_on_a_large_table_the_race_starts_on_a_sample_and_there_are_fewer_folds():
    result = compare(
        blobs(50_001, columns=2),
        models="boosting(rounds=20),boosting(rounds=1,leaves=2,rate=1e-9,min_leaf=9000)",
    )
    assert "on a sample of 8,000 rows" in result.leaderboard["reason"].drop_nulls()[0]
    assert "5-fold cross-validation (enough for this many rows)" in str(result)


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


def test_workers_load_no_library_from_the_users_folder():
    blobs().write_csv("t.csv")
    Path("lightgbm.py").write_text("open('loaded', 'w')")
    assert run_apart(*COMMAND, "--folds", 2, "--jobs", 2, python=("-P", "-m", "tenfold")).code == 0
    assert not Path("loaded").exists()


def test_fitted_models_are_unpickled_in_the_main_thread():
    """Unpickling imports libraries, and two threads that do so at once can deadlock."""
    model = compare(blobs(), models={"own": NotesItsThread()}, folds=2, jobs=2).model
    assert model._fitted.program.estimators[0].loaded_in == "MainThread"


def test_the_default_models_give_the_same_numbers_for_any_jobs():
    one, two = (compare(many_levels(400), models=None, folds=3, jobs=jobs) for jobs in (1, 2))
    assert numbers_of(one.summary) == numbers_of(two.summary)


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


def test_workers_of_a_script_load_nothing_from_the_working_folder():
    blobs().write_csv("t.csv")
    Path("random.py").write_text("open('loaded', 'w'); raise ImportError")
    script = "import tenfold; print(tenfold.compare('t.csv', 'y', models='lda', folds=2, jobs=2).model.name)"
    ran = run_apart(python=("-P", "-c", script))
    assert (ran.out.strip(), ran.err, Path("loaded").exists()) == ("lda", "", False)


def test_a_splits_model_is_delivered_where_the_refit_would_overrun(monkeypatch):
    monkeypatch.setattr("tenfold.comparison.budget.REFIT_GROWTH", 50)  # as if the refit took years
    table = blobs(separation=2)
    result = compare(table, folds=2, time_limit=3000, out="run")
    assert result.verdict.final == "split"
    assert "no time to refit" in messages(result, "time_limit")[0]
    first = held_out(result).filter(fold=0)
    saved = tenfold.load_model("run").predict_proba(table[first["row"]])[:, 1]
    trained = compare(table, folds=2, calibrate=False)
    assert (saved.argsort() == held_out(trained).filter(fold=0)["p_b"].to_numpy().argsort()).all()


def test_the_fits_stop_sooner_where_more_has_to_follow_them():
    splits = Split(np.arange(2)), Split(np.arange(2, 4))
    options = SimpleNamespace(time_limit=None, started=0)
    setup = SimpleNamespace(
        options=options, task=SimpleNamespace(truth=range(4)), plan=SimpleNamespace(splits=splits)
    )
    budget = Budget(setup, workers=2)
    assert budget.deadline([]) == np.inf
    vars(budget).update(limited=True, seconds=100, last_fit=97, growth=2, reserve=Reserve(1, 2))

    def deadline(*seconds, kept):
        fits = [Fit(seconds=each, fitted=kept or None) for each in seconds]
        return budget.deadline([Trial(None, dict.fromkeys(splits, fit)) for fit in fits], 3 - len(fits))

    assert deadline(1, 1, kept=True) == 97 - 2 - 4 - 2
    assert deadline(50, kept=True) == 81  # a split's model can stand in
    assert deadline(20, kept=False) == 51


def test_shuffles_in_batches_give_the_same_importance(monkeypatch):
    whole = compare(blobs(columns=9)).summary["importance"]["columns"]
    monkeypatch.setattr("tenfold.training.fit.SHUFFLED_CELLS", 1000)
    batched = compare(blobs(columns=9)).summary["importance"]["columns"]
    assert [each["value"] for each in batched] == pytest.approx([each["value"] for each in whole])
    assert batched[0]["name"] == "x0"


def test_an_approximate_svm_learns_from_a_sample_that_keeps_a_rare_class(monkeypatch):
    table = with_counts({"a": 5000, "b": 5000, "c": 12}, separation=5)
    X, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    monkeypatch.setattr(svm, "APPROXIMATE_ROWS", 200)
    fitted = svm.KernelSVM(C=10, components=60, random_state=0).fit(X, y)
    assert (fitted.decision_function(X).argmax(axis=1) == np.searchsorted(fitted.classes_, y)).mean() > 0.97
