"""Running fits: in this process, or in worker processes."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol

from joblib import cpu_count

from tenfold.validation.fitting import Fit, Fitter, Job, Problem
from tenfold.validation.worker import Worker


class Executor(Protocol):
    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Fit]]:
        """Start the jobs in order, and give each result as it arrives."""

    def close(self) -> None: ...


def make_executor(problem: Problem, jobs: int | None) -> Executor:
    # cpu_count respects affinity and a container's quota.
    count = min(jobs or cpu_count(), cpu_count())
    return InProcess(problem) if jobs == 1 else Pool(problem, count)


class InProcess:
    def __init__(self, problem: Problem) -> None:
        self._fitter = Fitter(problem)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Fit]]:
        return ((job, self._fitter(job)) for job in jobs)

    def close(self) -> None:
        pass


class Pool:
    """Each worker holds one job at a time, so a crash is laid to that job alone."""

    def __init__(self, problem: Problem, count: int) -> None:
        self._workers = [Worker(problem) for _ in range(count)]

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Fit]]:
        waiting = deque(jobs)
        running: dict[Future[Fit], tuple[Worker, Job]] = {}

        def feed(worker: Worker) -> None:
            if waiting:
                job = waiting.popleft()
                running[worker.submit(job)] = worker, job

        for worker in self._workers:
            feed(worker)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, job = running.pop(future)
                fit = worker.result(future)
                feed(worker)
                yield job, fit

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
