"""Starting worker processes. This loads no numeric library, so the command can call it first."""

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
        # The safe path keeps a file in the user's folder from standing in for a library.
        with _environment(ONE_THREAD | {"PYTHONSAFEPATH": "1"}), interrupts_blocked(), suppress(OSError):
            forkserver.ensure_running()  # it needs a temporary folder, and workers can do without it
            _serving = True
    try:
        yield
    finally:
        _serving = False


def launch_settings() -> dict[str, Any]:
    """For loky, which otherwise spawns without importing the caller's script, so that needs no guard."""
    return {"context": multiprocessing.get_context("forkserver")} if _serving else {"env": ONE_THREAD}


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
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
