"""Running fits: in this process, or in worker processes."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Protocol

from tenfold.validation.fitting import Fit, Fitter, Job, Problem, single_threaded
from tenfold.validation.sharing import SharedProblem
from tenfold.validation.worker import Worker

START_UP_SECONDS = 5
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
    return Pool(problem, min(jobs or cpu_count(), cpu_count()), meanwhile)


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


class Pool:
    """Each worker holds one job at a time, so a crash or a hang is laid to that job alone.

    `meanwhile` is work for this process while the workers start.
    """

    def __init__(self, problem: Problem, workers: int, meanwhile: Callable[[], object]) -> None:
        self.workers = workers
        self._shared = SharedProblem(problem)
        self._workers = [Worker(self._shared) for _ in range(workers)]
        self._meanwhile: Callable[[], object] | None = meanwhile

    def run(self, jobs: Sequence[Job], limit: Limit = UNLIMITED) -> Iterator[tuple[Job, Fit]]:
        waiting = iter(jobs)
        running: dict[Future[Fit], tuple[Worker, Job, float]] = {}
        lost: dict[str, Fit] = {}  # a candidate that took a worker down is not given another

        def feed(worker: Worker) -> None:
            while time.monotonic() < limit.deadline and (job := next(waiting, None)):
                if job.candidate.name not in lost:
                    stop = time.monotonic() + limit.each + (0 if worker.started else START_UP_SECONDS)
                    running[worker.submit(job)] = worker, job, min(stop, limit.deadline)
                    return
                passed_over.append(job)

        passed_over: list[Job] = []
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

    @staticmethod
    def _stopped(worker: Worker) -> Fit:
        worker.stop()
        return OUT_OF_TIME
