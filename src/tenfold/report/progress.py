"""Draws progress events as a bar on standard error, if that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tenfold.comparison.progress import Event, Listener, Working


@contextmanager
def progress_bar() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield lambda event: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(30), "{task.fields[count]}", TimeElapsedColumn())
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    )

    def draw(event: Event) -> None:
        if not isinstance(event, Working):
            return
        if bar.tasks and bar.tasks[0].description != event.stage:
            bar.remove_task(bar.tasks[0].id)
        task = bar.tasks[0].id if bar.tasks else bar.add_task(event.stage, total=event.total, count="")
        count = f"{event.done}/{event.total}" if event.total else ""
        bar.update(task, completed=event.done, total=event.total, count=count)
        bar.start()

    try:
        yield draw
    finally:
        bar.stop()
