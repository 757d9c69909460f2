"""Getting the problem to local workers: a small one as a copy, a large one as a file that they all map."""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from tenfold.validation.fitting import Problem


class SharedProblem:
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


def opened(handle: Problem | Path) -> Problem:
    import joblib

    problem: Problem = joblib.load(handle, mmap_mode="r") if isinstance(handle, Path) else handle
    return problem
