"""Running fits: in this process, or in worker processes."""

import gc
import math
import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

import psutil

from tenfold.training.fit import Fit, Fitter, Job, Problem, single_threaded
from tenfold.validation.launching import (
    interrupts_blocked,
    launch_settings,
    release_memory,
    start_trackers,
    stop_fork_server,
)

START_UP_SECONDS = 5  # a rule of thumb: added to a fit's limit while its worker imports the libraries
OUT_OF_TIME = Fit(failure="stopped by the time limit", out_of_time=True)


@dataclass(frozen=True)
class Limit:
    deadline: float = math.inf  # on the monotonic clock
    each: float = math.inf  # the seconds that one fit may take


UNLIMITED = Limit()


class Executor(Protocol):
    workers: int

    def run(self, jobs: Sequence[Job], limit: Limit = UNLIMITED) -> Iterator[tuple[Job, Fit]]:
        """Start the jobs in order, and give each result as it arrives."""

    def close(self) -> None: ...


def make_executor(
    problem: Problem, jobs: int | None, stoppable: bool, meanwhile: Callable[[], object]
) -> Executor:
    from joblib import cpu_count  # which respects affinity and a container's quota

    if jobs == 1 and not stoppable:
        return InProcess(problem)
    return WorkerPool(problem, min(jobs or cpu_count(), cpu_count()), meanwhile)


class InProcess:
    """Nothing can stop a fit here, so it takes no limit."""

    workers = 1

    def __init__(self, problem: Problem) -> None:
        self._fitter = Fitter(problem)

    def run(self, jobs: Sequence[Job], limit: Limit = UNLIMITED) -> Iterator[tuple[Job, Fit]]:
        if jobs:
            with single_threaded():
                yield from ((job, self._fitter(job)) for job in jobs)

    def close(self) -> None:
        pass


class SharedProblem:
    """A large problem reaches the workers as one memory-mapped file, and a small one as a copy each."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._file: Path | None = None
        self._writing = threading.Lock()

    def handle(self) -> Problem | Path:
        with self._writing:
            return self._written() or self._problem

    def _written(self) -> Path | None:
        import joblib

        if self._problem.large and self._file is None:
            with suppress(OSError):  # with no room for the file, each worker gets a copy
                descriptor, name = tempfile.mkstemp(prefix="tenfold-")
                os.close(descriptor)
                self._file = Path(name)
                joblib.dump(self._problem, name)
                return self._file
            self.close()
        return self._file

    def close(self) -> None:
        if self._file is not None:
            self._file.unlink(missing_ok=True)
            self._file = None


def _opened(handle: Problem | Path) -> Problem:
    import joblib

    problem: Problem = joblib.load(handle, mmap_mode="r") if isinstance(handle, Path) else handle
    return problem


_fitter: Fitter  # set only inside a worker


class Worker:
    """Starts at its first job, and again after a crash."""

    def __init__(self, shared: SharedProblem) -> None:
        self._shared = shared
        self._process: Any = None

    @property
    def started(self) -> bool:
        return self._process is not None

    def submit(self, job: Job) -> "Future[bytes]":
        from joblib.externals.loky import ProcessPoolExecutor

        if self._process is None:
            self._process = ProcessPoolExecutor(
                max_workers=1,
                initializer=_start,
                initargs=(self._shared.handle(), os.getpid()),
                **launch_settings(),
            )
        with interrupts_blocked():
            return cast("Future[bytes]", self._process.submit(_run, job))

    def result(self, future: "Future[bytes]") -> Fit:
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        try:
            # Here and not in each pool's thread, since threads that import scikit-learn at once can deadlock.
            return cast(Fit, pickle.loads(future.result()))
        except TerminatedWorkerError:
            failure = "its worker process died, from a crash or for lack of memory"
        except Exception as error:
            failure = f"it could not be passed to or from a worker ({error}); try jobs=1"
        self.stop()
        return Fit(failure=failure)

    def stop(self) -> None:
        if self._process is not None:
            self._process.shutdown(kill_workers=True)
            self._process = None


def _start(handle: Problem | Path, parent: int) -> None:
    global _fitter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C and stops us
    os.dup2(2, 1)  # standard output belongs to the results
    threading.Thread(target=_exit_with_parent, args=(parent, handle), daemon=True).start()
    gc.disable()
    _fitter = Fitter(_opened(handle))
    import sklearn.linear_model  # noqa: F401

    gc.freeze()  # or each collection would walk all of the libraries' objects
    gc.enable()


def _exit_with_parent(parent: int, handle: Problem | Path) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)  # getppid() gives the fork server, and on Windows never changes
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    if isinstance(handle, Path):
        handle.unlink(missing_ok=True)
    os._exit(1)


def _run(job: Job) -> bytes:
    from joblib.externals.loky.backend.reduction import dumps

    fit = bytes(dumps(_fitter(job)))
    if _fitter.problem.large:
        release_memory()
    return fit


class WorkerPool:
    """Each worker holds one job at a time, so a crash or a hang fails only that job.

    `meanwhile` is work for this process while the workers start.
    """

    def __init__(self, problem: Problem, workers: int, meanwhile: Callable[[], object]) -> None:
        self.workers, self._large = workers, problem.large
        self._shared = SharedProblem(problem)
        self._workers = [Worker(self._shared) for _ in range(workers)]
        # Beside a large problem's fits, the memory counts for more than the second that is saved.
        self._meanwhile = None if problem.large else meanwhile

    def run(self, jobs: Sequence[Job], limit: Limit = UNLIMITED) -> Iterator[tuple[Job, Fit]]:
        waiting = iter(jobs)
        running: dict[Future[bytes], tuple[Worker, Job, float]] = {}
        lost: dict[str, Fit] = {}  # a candidate that took a worker down is not given another

        def feed(worker: Worker) -> None:
            while time.monotonic() < limit.deadline and (job := next(waiting, None)):
                if job.candidate.name not in lost:
                    stop = time.monotonic() + limit.each + (0 if worker.started else START_UP_SECONDS)
                    running[worker.submit(job)] = worker, job, min(stop, limit.deadline)
                    return
                passed_over.append(job)

        passed_over: list[Job] = []
        if jobs:
            release_memory()
            start_trackers()
        # A worker is sent the problem as it starts, and that holds up the sender.
        with ThreadPoolExecutor(self.workers) as starters:
            starting = starters.map(feed, self._workers[: len(jobs)])
            if jobs and self._meanwhile is not None and limit == UNLIMITED:
                self._meanwhile()
                self._meanwhile = None
            list(starting)
        while running:
            patience = min(stop for _, _, stop in running.values()) - time.monotonic()
            wait(running, min(max(patience, 0), 60), FIRST_COMPLETED)
            for future, (worker, job, stop) in list(running.items()):
                if future.done() or time.monotonic() >= stop:
                    del running[future]
                    fit = worker.result(future) if future.done() else self._stopped(worker)
                    if not worker.started:
                        lost[job.candidate.name] = fit
                    feed(worker)
                    yield job, fit
        yield from ((job, lost.get(job.candidate.name, OUT_OF_TIME)) for job in (*passed_over, *waiting))

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        self._shared.close()
        if self._large:
            stop_fork_server()

    @staticmethod
    def _stopped(worker: Worker) -> Fit:
        worker.stop()
        return OUT_OF_TIME
