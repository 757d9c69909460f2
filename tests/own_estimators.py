"""Estimators as users might bring them, including faulty ones."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)


class Cautious(LabelsOnly):
    """Ranks well, and never gives the second class as much as a half."""

    def predict_proba(self, X):
        second = self.inner_.predict_proba(X)[:, 1] * 0.4
        return np.column_stack([1 - second, second])


class Raises(LabelsOnly):
    def fit(self, X, y):
        raise RuntimeError("out of order")


class Crashes(LabelsOnly):
    def fit(self, X, y):
        os._exit(1)


class Hangs(LabelsOnly):
    def fit(self, X, y):
        time.sleep(3600)


class TellsItsProcess(LabelsOnly):
    """Fails on purpose, since a failure's reason is what comes back from a worker."""

    def fit(self, X, y):
        import sys

        threads = max(pool["num_threads"] for pool in threadpool_info())
        raise RuntimeError(f"pid={os.getpid()} threads={threads} forked={'pytest' in sys.modules}")


class RunsOutOfMemory(LabelsOnly):
    def fit(self, X, y):
        np.ones(2**50)


class CrashesOnce(LabelsOnly):
    def __init__(self, marker=None):
        self.marker = marker

    def fit(self, X, y):
        if not Path(self.marker).exists():
            Path(self.marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)


class NotesItsThread(GaussianNB):
    def __setstate__(self, state):
        super().__setstate__(state)
        self.loaded_in = threading.current_thread().name
