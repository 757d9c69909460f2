"""What reaches worker processes, and what happens when they or their supervisor go."""

import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress

import cloudpickle
import numpy as np
import psutil
import pytest
from own_estimators import LabelsOnly
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import blobs, compare, row_of

from tenfold.comparison.setup import set_up
from tenfold.data.reading import read_table
from tenfold.data.task import Roles
from tenfold.options import Options
from tenfold.training.fit import Job
from tenfold.workers.executors import WorkerPool
from tenfold.workers.supervisor import Request, Supervisor

pytestmark = pytest.mark.slow


class HoldsALock(LabelsOnly):
    def __sklearn_clone__(self):
        return self

    def __getstate__(self):
        return {"lock": threading.Lock()}


@pytest.fixture(scope="module")
def result():
    class Local(LogisticRegression):
        def fit(self, X, y):
            print("which must not get into the pipe", flush=True)
            return super().fit(X, y)

    negated = make_pipeline(FunctionTransformer(lambda X: np.negative(X)), LogisticRegression())
    own = {"stock": LogisticRegression(), "local": Local(), "lambda": negated, "locked": HoldsALock()}
    return compare(blobs(), models=["logistic", own], deliver="logistic", folds=2, jobs=2)


def test_a_class_and_a_lambda_that_cannot_be_imported_reach_the_workers(result):
    assert row_of(result, "local")["scores"] == row_of(result, "stock")["scores"]
    assert row_of(result, "lambda")["status"] == "ok"


def test_an_estimator_that_cannot_be_pickled_fails_alone(result):
    assert "could not be passed to or from a worker" in row_of(result, "locked")["reason"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
def test_the_workers_end_with_a_supervisor_that_is_killed():
    def nap(seconds):
        time.sleep(seconds)
        return os.getppid()

    function = cloudpickle.dumps(nap)
    with closing(Supervisor()) as supervisor:
        answers = supervisor.ask(Request([], {0: cloudpickle.dumps(0)}, 120), function, None)
        parent = cloudpickle.loads(answers[0])
        assert supervisor.ask(Request([], {0: cloudpickle.dumps(3600)}, 0), function, None) == {}
        assert psutil.Process(parent).ppid() == os.getpid()
        (worker,) = (
            each for each in psutil.Process(parent).children() if "tracker" not in str(each.cmdline())
        )
        os.kill(parent, signal.SIGKILL)
        assert supervisor.ask(Request([], {}, 0), function, None) is None
    with suppress(psutil.NoSuchProcess):
        give_up = time.monotonic() + 120
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < give_up
            time.sleep(0.01)


def test_a_job_that_is_started_ahead_runs_once_and_one_that_is_not_wanted_holds_nothing_up(tmp_path):
    class Marks(LogisticRegression):
        def fit(self, X, y):
            with (tmp_path / f"{self.C:g}").open("a") as marks:
                marks.write("x")
            time.sleep(600 * (self.C == 3))
            while self.C == 1 and not (tmp_path / "2").exists():  # which only a second worker can make
                time.sleep(0.01)
            return super().fit(X, y)

    options = Options(models={str(C): Marks(C=C) for C in (1, 2, 3, 4)})
    setup = set_up(read_table(blobs()), None, Roles("y"), options)
    first, likely, endless, last = (Job(each, None) for each in setup.lineup.candidates)
    with closing(WorkerPool(setup.problem, 2, lambda: None)) as pool:
        turns = [([first], [likely, endless]), ([likely], [endless]), ([last, first], [])]
        for jobs, ahead in turns:
            fits = dict(pool.run(jobs, ahead=ahead))
            assert fits.keys() == set(jobs) and not any(fit.failure for fit in fits.values())
    assert (tmp_path / "2").read_text() == "x"
