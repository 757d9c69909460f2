"""The process that starts and stops local workers, and passes pickled tasks to them.

It is a program of its own, so workers never import the caller's script, which then needs no `__main__` guard.
On Linux it imports the libraries once and forks each worker. That is safe because it never fits anything.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
PRELOADED = (
    "tenfold.workers.executors",
    "sklearn.linear_model",
    "sklearn.svm",
    "sklearn.tree",
    "lightgbm",
)

Answer = bytes | str | None  # the pickled result, the text of an error, or None if the worker died


class Request(NamedTuple):
    """Workers are known by number. One starts with its first task, and again once it has died or stopped."""

    stop: list[int]
    tasks: dict[int, bytes]
    patience: float  # the seconds to wait for an answer


class Supervisor:
    """The caller's end."""

    def __init__(self) -> None:
        # Our own import path and no more, so that a file in the user's folder cannot stand in for a library.
        path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONSAFEPATH": "1"}
        self._told = False
        with _interrupts_blocked():
            self._process: Any = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import supervise; supervise()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | path,
            )

    def ask(
        self, request: Request, function: bytes | None, temporary: Path | None
    ) -> dict[int, Answer] | None:
        """The answers that have arrived, by worker. None if the supervisor has died.

        It is told once of the `function` to call on each task, and of a file to delete if we are killed.
        """
        try:
            if not self._told:
                _send((function, temporary), self._process.stdin)
                self._told = True
            _send(request, self._process.stdin)
            return dict(pickle.load(self._process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        if self._process.returncode is None:
            _kill_tree(self._process.pid)
            with suppress(OSError), self._process:  # which closes the pipes, and waits
                pass


_early: list[Supervisor] = []


@contextmanager
def started_early() -> Iterator[None]:
    """Lets the next supervisor import its libraries while this process imports its own."""
    _early.append(Supervisor())
    try:
        yield
    finally:
        if _early:
            _early.pop().close()


def start_supervisor() -> Supervisor:
    return _early.pop() if _early else Supervisor()


def supervise() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C, and stops us
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # for whatever an estimator prints
    if sys.platform == "linux":
        _preload()
    workers, temporary = _Workers(), None
    try:
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the caller has gone
            function, temporary = pickle.load(sys.stdin.buffer)
            while True:
                _send(workers.answer(pickle.load(sys.stdin.buffer), function), replies)
    finally:
        workers.stop(list(workers.running))
        if temporary:
            temporary.unlink(missing_ok=True)
    os._exit(0)  # an orderly exit would try again to write to the broken pipe


class _Workers:
    def __init__(self) -> None:
        self._context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.running: dict[int, tuple[Any, Connection]] = {}

    def answer(self, request: Request, function: bytes) -> dict[int, Answer]:
        self.stop(request.stop)
        for number, task in request.tasks.items():
            if number not in self.running:
                ours, theirs = self._context.Pipe()
                with theirs:
                    process = self._context.Process(target=_work, args=(theirs, function))
                    process.start()
                self.running[number] = process, ours
            with suppress(OSError):  # a dead worker is found out below
                self.running[number][1].send_bytes(task)
        ready = wait([connection for _, connection in self.running.values()], request.patience)
        answers: dict[int, Answer] = {}
        for number, (process, connection) in self.running.items():
            if connection in ready or not process.is_alive():  # its own children may hold the pipe open
                answers[number] = None
                with suppress(EOFError, OSError):
                    answers[number] = connection.recv() if connection.poll() else None
        self.stop([number for number, answer in answers.items() if answer is None])
        return answers

    def stop(self, numbers: list[int]) -> None:
        for process, connection in map(self.running.pop, numbers):
            if process.is_alive():
                _kill_tree(process.pid)
            process.join()
            connection.close()


def _work(connection: Connection, pickled_function: bytes) -> None:
    import cloudpickle

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    function = None
    while task := connection.recv_bytes():
        try:
            if function is None:  # only now, since the supervisor waits until a task has been read
                _preload()
                function = pickle.loads(pickled_function)
            connection.send(cloudpickle.dumps(function(pickle.loads(task))))
        except Exception as error:
            connection.send(str(error))


def _exit_with_supervisor() -> None:
    supervisor: Any = multiprocessing.parent_process()
    supervisor.join()
    os._exit(1)


def _preload() -> None:
    gc.disable()
    for module in PRELOADED:
        with suppress(ImportError, OSError):  # only the fits that need it fail
            import_module(module)
    gc.freeze()  # or each collection would walk all of the libraries' objects
    gc.enable()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _kill_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """A process started in here inherits the mask, so Ctrl-C cannot catch it starting up."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
