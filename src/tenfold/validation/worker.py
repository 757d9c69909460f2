"""One worker process: fresh, single-threaded, and gone when its parent is."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast

from tenfold.validation.fitting import Fit, Fitter, Job, Problem
from tenfold.validation.launching import deaf_to_interrupts, launch_settings
from tenfold.validation.sharing import SharedProblem, opened

_fitter: Fitter  # set only inside a worker


class Worker:
    """Starts at its first job, and again after a crash."""

    def __init__(self, shared: SharedProblem) -> None:
        self._shared = shared
        self._process: Any = None

    @property
    def started(self) -> bool:
        return self._process is not None

    def submit(self, job: Job) -> "Future[Fit]":
        from joblib.externals.loky import ProcessPoolExecutor

        if self._process is None:
            self._process = ProcessPoolExecutor(
                max_workers=1,
                initializer=_start,
                initargs=(self._shared.handle(), os.getpid()),
                **launch_settings(),
            )
        with deaf_to_interrupts():
            return cast("Future[Fit]", self._process.submit(_run, job))

    def result(self, future: "Future[Fit]") -> Fit:
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        error = future.exception()
        if error is None:
            return future.result()
        self.stop()
        if isinstance(error, TerminatedWorkerError):
            return Fit(failure="its worker process died, from a crash or for lack of memory")
        return Fit(failure=f"it could not be passed to or from a worker ({error}); try jobs=1")

    def stop(self) -> None:
        if self._process is not None:
            self._process.shutdown(kill_workers=True)
            self._process = None


def _start(handle: Problem | Path, parent: int) -> None:
    global _fitter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C and stops us
    os.dup2(2, 1)  # standard output belongs to the results
    threading.Thread(target=_leave_with, args=(parent, handle), daemon=True).start()
    gc.disable()
    _fitter = Fitter(opened(handle))
    import sklearn.linear_model  # noqa: F401

    gc.freeze()  # or each collection would walk all of the libraries' objects
    gc.enable()


def _leave_with(parent: int, handle: Problem | Path) -> None:
    if os.getppid() != parent and (starter := multiprocessing.parent_process()) and starter.sentinel:
        starter.join()  # the fork server stands between us
    while os.getppid() == parent:
        time.sleep(0.2)
    if isinstance(handle, Path):
        handle.unlink(missing_ok=True)
    os._exit(1)


def _run(job: Job) -> Fit:
    return _fitter(job)
