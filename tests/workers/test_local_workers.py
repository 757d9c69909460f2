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
