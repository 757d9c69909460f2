"""Running the same fits on an existing Dask cluster."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from tenfold.errors import TenfoldError
from tenfold.training.fit import Fit, Fitter, Job, Problem, single_threaded
from tenfold.validation.executors import OUT_OF_TIME, UNLIMITED, Limit

PATIENCE_SECONDS = 10
MOST_RESENDS = 3
MATCHED = ("tenfold", "scikit-learn", "lightgbm")

# Inside a worker. Thread limits and recorded warnings belong to the process, so it runs one fit at a time.
_one_at_a_time = threading.Lock()
_fitters: dict[str, Fitter] = {}


class Cluster:
    def __init__(self, scheduler: Any, problem: Problem) -> None:
        self._own_client = isinstance(scheduler, str)
        self._client = _connect(scheduler) if self._own_client else scheduler
        self._problem, self._token = problem, uuid.uuid4().hex
        self._sent: Any = None
        try:
            self.workers = self._check_workers()
        except BaseException:
            self.close()
            raise

    def run(self, jobs: Sequence[Job], limit: Limit = UNLIMITED) -> Iterator[tuple[Job, Fit]]:
        lacking = list(jobs)
        for _ in range(MOST_RESENDS):
            for job, fit in self._attempt(tuple(lacking), limit):
                lacking.remove(job)
                yield job, fit
            if not lacking:
                return
            self._sent = None  # every worker that held the data is gone
            self._check_workers()
        raise TenfoldError(
            "The cluster keeps losing its workers. Mend it, then run the same command to resume."
        )

    def close(self) -> None:
        if self._sent is not None and self._client.status == "running":
            self._client.run(_forget, self._token, wait=True, on_error="ignore")
        self._sent = None
        if self._own_client:
            self._client.close()

    def _attempt(self, jobs: Sequence[Job], limit: Limit) -> Iterator[tuple[Job, Fit]]:
        from distributed import KilledWorker, wait

        if jobs and self._sent is None:
            [self._sent] = self._client.scatter([self._problem], broadcast=True, hash=False)
        running = {
            self._client.submit(_fit, self._sent, self._token, job, pure=False, priority=-place): job
            for place, job in enumerate(jobs)
        }
        try:
            while running and (patience := limit.deadline - time.monotonic()) > 0:
                try:
                    wait(list(running), min(patience, PATIENCE_SECONDS), "FIRST_COMPLETED")
                except TimeoutError:
                    self._wait_for_a_worker()
                except Exception:  # cancelled futures are found below
                    pass
                for future in [future for future in running if future.done()]:
                    job = running.pop(future)
                    if future.status == "finished":
                        yield job, future.result()
                    elif future.status == "error" and isinstance(future.exception(), KilledWorker):
                        yield job, Fit(failure="its workers died, from a crash or for lack of memory")
                    elif future.status == "error":
                        yield job, Fit(failure=f"it could not run on the cluster ({future.exception()})")
            if math.isfinite(limit.deadline):
                yield from ((job, OUT_OF_TIME) for job in running.values())
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running))

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except Exception:  # Dask tells of a lost scheduler in several ways
            raise TenfoldError(
                "The Dask cluster has no workers, or no longer answers. "
                "Start one with `dask worker ADDRESS`, then run the same command."
            ) from None

    def _check_workers(self) -> int:
        def versions() -> dict[str, str]:  # nested, so that it reaches workers that lack tenfold
            from importlib import metadata

            found = {name: next(iter(metadata.distributions(name=name)), None) for name in MATCHED}
            return {name: each.version for name, each in found.items() if each is not None}

        self._wait_for_a_worker()
        ours, by_worker = versions(), self._client.run(versions)
        for worker, theirs in by_worker.items():
            for name in MATCHED:
                if theirs.get(name) != ours.get(name):
                    raise TenfoldError(
                        f"The worker at {worker} has {name} {theirs.get(name, 'missing')}, and here it is "
                        f"{ours.get(name)}. Install the same version on every worker."
                    )
        return len(by_worker)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TenfoldError(
            '--scheduler needs Dask. In tenfold\'s folder, run `pip install ".[dask]"`.'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures are reported as ours
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise TenfoldError(
            f"No Dask scheduler answers at {address}. Check the address, or start one with `dask scheduler`."
        ) from error


def _fit(problem: Problem, token: str, job: Job) -> Fit:
    with _one_at_a_time, single_threaded():
        if token not in _fitters:
            _fitters.clear()
            _fitters[token] = Fitter(problem)
        return _fitters[token](job)


def _forget(token: str) -> None:
    _fitters.pop(token, None)
