"""A progress bar on standard error, shown only on a terminal."""

import sys
from typing import Any

from tenfold.comparison.race import Observer


class ProgressBar(Observer):
    def __init__(self) -> None:
        self._bar: Any = None
        self._stage: tuple[str, Any] | None = None

    def working(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            self._bar = _started_bar()
        if self._stage is None or self._stage[0] != stage:
            if self._stage is not None:
                self._bar.remove_task(self._stage[1])
            self._stage = stage, self._bar.add_task(stage, total=total, count="")
        self._bar.update(
            self._stage[1], completed=done, total=total, count=f"{done}/{total}" if total else ""
        )

    def finished(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._stage = None


def _started_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns: Any = ("{task.description}", BarColumn(30), "{task.fields[count]}", TimeElapsedColumn())
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    )
    bar.start()
    return bar
