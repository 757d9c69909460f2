"""Starting worker processes. This loads no numeric library, so the command can call it first."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "POLARS_MAX_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)

# Keeps a file in the user's folder from standing in for a library.
SAFE_PATH = {"PYTHONSAFEPATH": "1"}

_serving = False


@contextmanager
def fork_server() -> Iterator[None]:
    """Spawn one process that loads the libraries for all workers, which are then copies of it.

    It never fits anything, so it has no threads for a copy to inherit. Its workers import the main script
    again, so it serves the command alone.
    """
    global _serving
    if sys.platform == "linux":
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["tenfold.validation.preloaded"])
        with _environment(ONE_THREAD | SAFE_PATH), interrupts_blocked(), suppress(OSError):
            forkserver.ensure_running()  # it needs a temporary folder, and workers can do without it
            _serving = True
    try:
        yield
    finally:
        _serving = False


def stop_fork_server() -> None:
    """Free its memory once its workers are gone. It starts again if another is needed."""
    if _serving:
        from multiprocessing import forkserver

        with suppress(AttributeError, OSError):  # Python has no public way
            vars(forkserver)["_forkserver"]._stop()


def launch_settings() -> dict[str, Any]:
    """For loky, which otherwise spawns without importing the caller's script, so that needs no guard."""
    return (
        {"context": multiprocessing.get_context("forkserver")}
        if _serving
        else {"env": ONE_THREAD | SAFE_PATH}
    )


def start_trackers() -> None:
    """Start the processes that clean up after workers. They take their environment from ours."""
    if os.name == "posix" and not _serving:
        from joblib.externals.loky.backend import resource_tracker as loky_tracker

        with _environment(SAFE_PATH):
            resource_tracker.ensure_running()
            loky_tracker.ensure_running()


def release_memory() -> None:
    """Give back what glibc keeps of freed arrays, which another process could not use."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl gives it back unasked
            ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def interrupts_blocked() -> Iterator[None]:
    """A process spawned in here inherits the mask, so Ctrl-C cannot catch it starting up."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting that would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
