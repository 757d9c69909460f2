"""The comparisons that the app has started: what was asked, how far each has come, and stopping them."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from tenfold.app.folder import OWN, Folder, Form, key_of
from tenfold.app.worker import Progress
from tenfold.errors import TenfoldError

_CRASHED = (
    "The comparison ended without a result, perhaps for lack of memory. Try a `--sample`, or `--jobs 1`."
)
_PATIENCE = 20  # the seconds to wait for a refusal of the options, which can then be shown beside them


@dataclass(frozen=True)
class Job:
    """It holds the form and not the arguments, so that a resumed run passes the same checks."""

    run: str  # the folder's name
    table: int
    form: Form
    command: list[str]
    labelled: int | None = None  # the copy of the table that has the typed labels

    @property
    def key(self) -> str:
        return key_of(self.run)


class Jobs:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def all(self) -> list[Job]:
        paths = filter(self.folder.holds, self.folder.inside(OWN).glob("*.job.json"))
        jobs = (self.folder.read(path, Job) for path in paths)
        return [job for job in jobs if job and re.fullmatch(r"\w+-\d+", job.run)]

    def find(self, key: str) -> Job | None:
        return next((job for job in self.all() if job.key == key), None)

    def file(self, job: Job, kind: str) -> Path:
        return self.folder.inside(OWN, f"{job.run}.{kind}.json")

    def is_running(self, job: Job) -> bool:
        return job.run in self._processes and self._processes[job.run].poll() is None

    def progress(self, job: Job) -> Progress:
        ended = self._processes[job.run].poll() if job.run in self._processes else None
        progress: Progress = self.folder.read(self.file(job, "progress"), Progress) or Progress()
        if ended is not None and progress.state not in ("done", "failed"):
            return replace(progress, state="failed", error=_CRASHED)
        return progress

    def start(self, job: Job, arguments: dict[str, Any]) -> None:
        """Also resumes, since the run folder keeps the finished fits."""
        with self.folder.lock:
            if running := next((each for each in self.all() if self.is_running(each)), None):
                if running.run == job.run:
                    return
                raise TenfoldError(f"{running.run} is still running. Wait for it to end, or stop it.")
            self.stop(job)
            self.folder.write(self.file(job, "job"), job)
            self.folder.write(self.file(job, "progress"), Progress())
            # Our own import path and no more, so that no file in the folder can stand in for a library.
            path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path if each)
            process = self._processes[job.run] = subprocess.Popen(
                [sys.executable, "-P", "-c", "from tenfold.app.worker import work; work()"],
                stdin=subprocess.PIPE,
                bufsize=0,
                cwd=self.folder.path,
                env=os.environ | {"PYTHONPATH": path},
                start_new_session=True,  # Ctrl-C is for the app, which then stops it
                umask=-1 if sys.platform == "win32" else 0o077,
            )
            assert process.stdin is not None
            process.stdin.write(json.dumps([str(self.file(job, "progress")), arguments]).encode() + b"\n")

    def refusal(self, job: Job) -> str | None:
        """Waits for the first fit. A new job that fails before it is forgotten."""
        deadline = monotonic() + _PATIENCE
        while (progress := self.progress(job)).state == "starting" and monotonic() < deadline:
            sleep(0.1)
        if progress.state != "failed" or (self.folder.path / job.run).exists():
            return None
        self.stop(job)
        for kind in ("job", "progress"):
            self.file(job, kind).unlink()
        return progress.error

    def stop(self, job: Job) -> None:
        self._stop(job.run)

    def close(self) -> None:
        for run in list(self._processes):
            self._stop(run)

    def _stop(self, run: str) -> None:
        if process := self._processes.pop(run, None):
            with process:
                assert process.stdin is not None
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(3)
                process.kill()
