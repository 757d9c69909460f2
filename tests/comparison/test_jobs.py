"""Workers give the numbers of one process, and a worker that dies costs one candidate."""

import tempfile
from pathlib import Path

import pytest
from own_estimators import Crashes, NotesItsThread, RunsOutOfMemory
from support import blobs, compare, many_levels, numbers_of, row_of, run_apart

import tenfold


@pytest.mark.slow
@pytest.mark.parametrize(("faulty", "reason"), [(Crashes(), "died"), (RunsOutOfMemory(), "MemoryError")])
def test_a_worker_that_dies_fails_that_candidate_alone(faulty, reason):
    result = compare(blobs(), models=["logistic", {"faulty": faulty}], jobs=2)
    assert reason in row_of(result, "faulty")["reason"]
    assert row_of(result, "logistic")["scores"] == row_of(compare(blobs()), "logistic")["scores"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_workers_load_no_library_from_the_users_folder():
    blobs().write_csv("t.csv")
    Path("lightgbm.py").write_text("open('loaded', 'w')")
    words = "compare", "t.csv", "--target", "y", "--models", "logistic,tree,forest(trees=20),blend"
    assert run_apart(*words, "--folds", 2, "--jobs", 2, python=("-P", "-m", "tenfold")).code == 0
    assert not Path("loaded").exists()


@pytest.mark.slow
def test_fitted_models_are_unpickled_in_the_main_thread():
    """Unpickling imports libraries, and two threads that do so at once can deadlock."""
    model = compare(blobs(), models={"own": NotesItsThread()}, folds=2, jobs=2).model
    assert model._fitted.program.estimators[0].loaded_in == "MainThread"


@pytest.mark.slow
def test_the_default_models_give_the_same_numbers_for_any_jobs():
    one, two = (compare(many_levels(400), models=None, folds=3, jobs=jobs) for jobs in (1, 2))
    assert numbers_of(one.summary) == numbers_of(two.summary)


@pytest.mark.slow
def test_workers_of_a_script_load_nothing_from_the_working_folder():
    blobs().write_csv("t.csv")
    Path("random.py").write_text("open('loaded', 'w'); raise ImportError")
    script = "import tenfold; print(tenfold.compare('t.csv', 'y', models='lda', folds=2, jobs=2).model.name)"
    ran = run_apart(python=("-P", "-c", script))
    assert (ran.out.strip(), ran.err, Path("loaded").exists()) == ("lda", "", False)
