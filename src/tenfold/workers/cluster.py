"""An existing Dask cluster: connecting to it, giving every worker a value, and running fits there."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from tenfold.errors import TenfoldError
from tenfold.training.fit import Fit, Fitter, Job, Problem, single_threaded
from tenfold.workers.executors import OUT_OF_TIME, UNLIMITED, Limit, release_memory

try:
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker, wait
except ImportError:
    raise TenfoldError('--scheduler needs Dask. In tenfold\'s folder, run `pip install ".[dask]"`.') from None

PATIENCE_SECONDS = 10
MATCHED = ("tenfold", "numpy", "scipy", "polars", "scikit-learn", "lightgbm")

# Inside a worker. Thread limits and recorded warnings belong to the process, so it runs one task at a time.
_one_at_a_time = threading.Lock()


class Cluster:
    """The executor of `--scheduler`."""

    def __init__(self, scheduler: Any, problem: Problem) -> None:
        with ExitStack() as stack:
            self._client = stack.enter_context(connected(scheduler))
            self.workers = len(self._client.nthreads())
            self._submit = stack.enter_context(on_every_worker(self._client, Fitter(problem)))
            self._stack = stack.pop_all()

    def run(
        self, jobs: Sequence[Job], limit: Limit = UNLIMITED, ahead: Sequence[Job] = ()
    ) -> Iterator[tuple[Job, Fit]]:
        lacking = {}
        if time.monotonic() < limit.deadline:
            lacking = {self._submit(_fit, job, priority=-place): job for place, job in enumerate(jobs)}
        else:
            yield from ((job, OUT_OF_TIME) for job in jobs)
        for future in as_finished(self._client, list(lacking), limit.deadline):
            job = lacking.pop(future)
            if future.status == "finished":
                yield job, future.result()
            else:
                yield job, Fit(failure=failure_of(future))
        yield from ((job, OUT_OF_TIME) for job in lacking.values())

    def close(self) -> None:
        self._stack.close()


@contextmanager
def connected(scheduler: Any) -> Iterator[Client]:
    """A client of our own, once there are workers that match this installation. Closing it ends its tasks."""
    if not isinstance(scheduler, str | Client) or (isinstance(scheduler, Client) and not scheduler.scheduler):
        raise TenfoldError("scheduler= takes an address, or a dask.distributed.Client that is connected.")
    address, security = (
        (scheduler, None) if isinstance(scheduler, str) else (scheduler.scheduler.address, scheduler.security)
    )
    if isinstance(scheduler, str):
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures are reported as ours
    with closing(_client_at(address, security)) as client:
        _wait_for_a_worker(client)
        _check_versions(client)
        yield client


class _Held(WorkerPlugin):
    def __init__(self, value: Any) -> None:
        self.value = value


@contextmanager
def on_every_worker(client: Client, value: Any) -> Iterator[Callable[..., Future]]:
    """Gives a `submit` whose functions get the value as their first argument.

    It travels as a plugin, which also reaches workers that start later. Of scattered data, the active memory
    manager would drop all copies but one.
    """
    name = f"tenfold {client.id} {uuid.uuid4().hex}"
    for abandoned in client.run_on_scheduler(_abandoned_plugins()):
        with suppress(ValueError):  # another run removed it first
            client.unregister_worker_plugin(abandoned)
    client.register_plugin(_Held(value), name)
    try:
        yield lambda function, *arguments, **options: client.submit(
            _call, name, function, *arguments, pure=False, **options
        )
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):  # a worker may have gone, or be starting
                client.unregister_worker_plugin(name)


def _abandoned_plugins() -> Callable[[Any], list[str]]:
    def names(dask_scheduler: Any) -> list[str]:  # nested, since the scheduler may lack tenfold
        ours = [name for name in dask_scheduler.worker_plugins if name.startswith("tenfold ")]
        return [name for name in ours if name.split()[1] not in dask_scheduler.clients]

    return names


def _call(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    held: Any = get_worker().plugins[name]
    with _one_at_a_time:
        release_memory()  # Dask counts what earlier tasks freed against the worker's limit
        return function(held.value, *arguments)


def _fit(fitter: Fitter, job: Job) -> Fit:
    with single_threaded():
        return fitter(job)


def as_finished(client: Client, futures: Sequence[Future], deadline: float) -> Iterator[Future]:
    """Those that have not finished by the deadline, or when the caller stops, are cancelled."""
    running = list(futures)
    try:
        while running and (patience := deadline - time.monotonic()) > 0:
            try:
                with client.as_current(), suppress(CancelledError):  # `wait` takes no client
                    wait(running, min(patience, PATIENCE_SECONDS), "FIRST_COMPLETED")
            except TimeoutError:
                if patience > PATIENCE_SECONDS:
                    _wait_for_a_worker(client)
            for future in [
                future for future in running if future.status in ("finished", "error", "cancelled")
            ]:
                if future.status == "cancelled":
                    raise TenfoldError(
                        "The Dask cluster cancelled the work, or no longer answers. "
                        "Mend it, then run the same command."
                    )
                running.remove(future)
                yield future
    finally:
        if running and client.status == "running":
            client.cancel(running)


def failure_of(future: Future) -> str:
    error = future.exception()
    if isinstance(error, KilledWorker):
        return "its workers died, from a crash or for lack of memory"
    return f"it could not run on the cluster ({error})"


def _client_at(address: str, security: Any) -> Client:
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False, security=security)
    except (OSError, ValueError, RuntimeError) as error:
        raise TenfoldError(
            f"No Dask scheduler answers at {address}. Check the address, or start one with `dask scheduler`."
        ) from error


def _wait_for_a_worker(client: Client) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except Exception:  # Dask tells of a lost scheduler in several ways
        raise TenfoldError(
            "The Dask cluster has no workers, or no longer answers. "
            "Start one with `dask worker ADDRESS`, then run the same command."
        ) from None


def _check_versions(client: Client) -> None:
    def versions() -> dict[str, str]:  # nested, so that it reaches workers that lack tenfold
        from importlib import metadata

        found = {name: next(iter(metadata.distributions(name=name)), None) for name in MATCHED}
        return {name: each.version for name, each in found.items() if each is not None}

    ours = versions()
    by_worker: Mapping[str, dict[str, str]] = client.run(versions)
    for worker, theirs in by_worker.items():
        for name in MATCHED:
            if theirs.get(name) != ours.get(name):
                raise TenfoldError(
                    f"The worker at {worker} has {name} {theirs.get(name, 'missing')}, and here it is "
                    f"{ours.get(name)}. Install the same version on every worker."
                )
