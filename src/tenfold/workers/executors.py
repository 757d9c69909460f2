"""Running fits: in this process, or in worker processes."""

import ctypes
import math
import os
import pickle
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Protocol

import cloudpickle
import joblib

from tenfold.training.fit import Fit, Fitter, Job, Problem, single_threaded
from tenfold.workers.supervisor import Answer, Request, Supervisor, start_supervisor

START_UP_SECONDS = 5  # added to the limit of a worker's first fit, which waits for the libraries to load
OUT_OF_TIME = Fit(failure="stopped by the time limit", out_of_time=True)
DIED = Fit(failure="its worker process died, from a crash or for lack of memory")


@dataclass(frozen=True)
class Limit:
    deadline: float = math.inf  # on the monotonic clock
    each: float = math.inf  # the seconds that one fit may take


UNLIMITED = Limit()


class Executor(Protocol):
    workers: int

    def run(
        self, jobs: Sequence[Job], limit: Limit = UNLIMITED, ahead: Sequence[Job] = ()
    ) -> Iterator[tuple[Job, Fit]]:
        """Start the jobs in order, and give each result as it arrives.

        A worker that would be idle may start on those `ahead`, which a later call will probably ask for.
        """

    def close(self) -> None: ...


def make_executor(
    problem: Problem, jobs: int | None, stoppable: bool, meanwhile: Callable[[], object]
) -> Executor:
    if jobs == 1 and not stoppable:
        return InProcess(problem)
    cores = joblib.cpu_count()  # which respects affinity and a container's quota
    return WorkerPool(problem, min(jobs or cores, cores), meanwhile)


class InProcess:
    """Nothing can stop a fit here, so it takes no limit."""

    workers = 1

    def __init__(self, problem: Problem) -> None:
        self._fitter = Fitter(problem)

    def run(
        self, jobs: Sequence[Job], limit: Limit = UNLIMITED, ahead: Sequence[Job] = ()
    ) -> Iterator[tuple[Job, Fit]]:
        if jobs:
            with single_threaded():
                yield from ((job, self._fitter(job)) for job in jobs)

    def close(self) -> None:
        pass


class WorkerPool:
    """Each worker holds one job at a time, so a crash or a hang fails only that job.

    `meanwhile` is work for this process while the workers start.
    """

    def __init__(self, problem: Problem, workers: int, meanwhile: Callable[[], object]) -> None:
        self.workers, self._problem = workers, problem
        # Beside a large problem's fits, the memory counts for more than the second that is saved.
        self._meanwhile = None if problem.large else meanwhile
        self._supervisor: Supervisor | None = start_supervisor()
        self._function: bytes | None = None
        self._started: set[int] = set()
        self._running: dict[int, tuple[Job, float]] = {}  # by worker, with the time at which it is stopped
        self._early: dict[Job, Fit] = {}  # finished before they were asked for
        self._file: Path | None = None
        self._asking = ThreadPoolExecutor(1)

    def run(
        self, jobs: Sequence[Job], limit: Limit = UNLIMITED, ahead: Sequence[Job] = ()
    ) -> Iterator[tuple[Job, Fit]]:
        running, finished, wanted = self._running, self._early, dict.fromkeys(jobs)
        useful = dict.fromkeys([*jobs, *ahead])
        overdue = [worker for worker, (job, _) in running.items() if jobs and job not in useful]
        for worker in overdue:
            del running[worker]
            self._started.remove(worker)
        begun = {*finished, *(job for job, _ in running.values())}
        waiting = deque(job for job in useful if job not in begun)
        lost: dict[str, Fit] = {}  # a candidate that took a worker down is not given another
        while wanted:
            tasks = {}
            while waiting and (idle := set(range(self.workers)) - running.keys()):
                job, worker, now = waiting.popleft(), min(idle), time.monotonic()
                if job.candidate.name in lost or now >= limit.deadline:
                    finished[job] = lost.get(job.candidate.name, OUT_OF_TIME)
                    continue
                try:
                    self._function = self._function or cloudpickle.dumps(_Fitting(self._shared()))
                    tasks[worker] = cloudpickle.dumps(job)
                except Exception as error:  # a user's estimator or frame can refuse in any way
                    finished[job] = _not_passed(error)
                    continue
                allowed = limit.each + (0 if worker in self._started else START_UP_SECONDS)
                running[worker] = job, min(now + allowed, limit.deadline)
                self._started.add(worker)
            stops = [stop for job, stop in running.values() if job in wanted]
            busy = any(job in wanted for job in islice(waiting, 1)) or bool(stops)
            # Between requests, the supervisor notices if this process has been killed.
            patience = min(max(min(stops, default=math.inf) - time.monotonic(), 0), 0.2) if busy else 0
            reply = None
            if running or overdue:
                self._supervisor = self._supervisor or Supervisor()
                request = Request(overdue, tasks, patience)
                reply = self._asking.submit(self._supervisor.ask, request, self._function, self._file)
            if self._meanwhile is not None and limit == UNLIMITED:
                self._meanwhile()
                self._meanwhile = None
            for job in [job for job in finished if job in wanted]:
                del wanted[job]
                yield job, finished.pop(job)  # which the caller stores while the workers go on
            answers, overdue = {} if reply is None else reply.result(), []
            dead = answers is None
            answers = dict.fromkeys(running) if answers is None else answers
            self._started -= {worker for worker, answer in answers.items() if answer is None}
            for worker, (job, stop) in list(running.items()):
                if worker in answers:
                    finished[job] = _fit_of(answers[worker])
                elif time.monotonic() >= stop:
                    finished[job] = OUT_OF_TIME
                    overdue.append(worker)
                    self._started.remove(worker)
                else:
                    continue
                del running[worker]
                if worker not in self._started:
                    lost[job.candidate.name] = finished[job]
            if dead:
                self.close()

    def close(self) -> None:
        if self._supervisor is not None:
            self._supervisor.close()
        self._supervisor, self._function, self._started = None, None, set()
        self._running.clear()
        self._remove_file()

    def _shared(self) -> Problem | Path:
        """A large problem reaches the workers as one memory-mapped file, and a small one as a copy each."""
        release_memory()
        if self._problem.large and self._file is None:
            try:
                descriptor, name = tempfile.mkstemp(prefix="tenfold-")
                os.close(descriptor)
                self._file = Path(name)
                joblib.dump(self._problem, name)
            except OSError:  # there is no room for it
                self._remove_file()
        return self._file or self._problem

    def _remove_file(self) -> None:
        if self._file is not None:
            self._file.unlink(missing_ok=True)
            self._file = None


@dataclass
class _Fitting:
    """What a worker calls on each job."""

    shared: Problem | Path

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(joblib.load(self.shared, "r") if isinstance(self.shared, Path) else self.shared)

    def __call__(self, job: Job) -> Fit:
        fit = self.fitter(job)
        if self.fitter.problem.large:
            release_memory()
        return fit


def _fit_of(answer: Answer) -> Fit:
    """Called in the main thread: unpickling imports libraries, and two threads that do so can deadlock."""
    if not isinstance(answer, bytes):
        return DIED if answer is None else _not_passed(answer)
    try:
        fit: Fit = pickle.loads(answer)
    except Exception as error:
        return _not_passed(error)
    return fit


def release_memory() -> None:
    """Give back what glibc keeps of freed arrays, which another process could not use."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl gives it back unasked
            ctypes.CDLL(None).malloc_trim(0)


def _not_passed(error: object) -> Fit:
    return Fit(failure=f"it could not be passed to or from a worker ({error}); try jobs=1")
