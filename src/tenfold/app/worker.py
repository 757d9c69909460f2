"""The process in which the app runs one comparison. It writes the progress to a file as it goes."""

import json
import os
import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Literal

import msgspec

from tenfold.errors import TenfoldError
from tenfold.options import CompareOptions
from tenfold.store.files import replacing
from tenfold.workers.supervisor import started_early

if TYPE_CHECKING:
    from tenfold.comparison.progress import Event

_PAUSE = 0.25  # between two writes, in seconds


@dataclass
class Standing:
    """The sum of a model's `Fitted` events."""

    splits: int = 0
    done: int = 0
    held_out: float = 0
    wrong: float = 0
    stopped: str | None = None  # why

    @property
    def error(self) -> float | None:
        return self.wrong / self.held_out if self.held_out else None


@dataclass
class Progress:
    state: Literal["starting", "fitting", "done", "failed"] = "starting"
    stage: str = "Reading the table"
    done: int = 0
    total: int | None = None
    models: dict[str, Standing] = field(default_factory=dict)
    error: str | None = None

    def add(self, event: "Event") -> None:
        from tenfold.comparison.progress import Fitted, Stopped, Working

        self.state = "fitting"
        if isinstance(event, Working):
            self.stage, self.done, self.total = event.stage, event.done, event.total
        elif isinstance(event, Stopped):
            self.models.setdefault(event.model, Standing()).stopped = event.reason
        elif isinstance(event, Fitted):
            own = self.models.setdefault(event.model, Standing())
            own.splits, own.done = event.splits, own.done + 1
            own.held_out, own.wrong = own.held_out + event.held_out, own.wrong + event.wrong


def work() -> None:
    """The first line of its input gives the file to write and the arguments. It ends when its input does."""
    path, arguments = json.loads(sys.stdin.buffer.readline())
    progress, written = Progress(), 0.0
    threading.Thread(target=_end_with_input, daemon=True).start()

    def write() -> None:
        with replacing(Path(path), follow=False, private=True) as file:
            file.write(msgspec.json.encode(progress))

    def listen(event: "Event") -> None:
        nonlocal written
        stage = progress.stage
        progress.add(event)
        if progress.stage != stage or monotonic() - written > _PAUSE:
            write()
            written = monotonic()

    try:
        options = CompareOptions(**arguments).starting_now()
        with started_early() if options.jobs != 1 else nullcontext():
            from tenfold.api.comparing import compare_with

            compare_with(options, listen=listen)
        progress.state = "done"
    except TenfoldError as error:
        progress.state, progress.error = "failed", str(error)
    except MemoryError:
        progress.state = "failed"
        progress.error = "There is not enough memory for this table. Try a `--sample`, or `--jobs 1`."
    write()


def _end_with_input() -> None:
    """So it stops when asked, and when the app is killed. A run folder is whole at every moment."""
    os.read(0, 1)
    os._exit(130)  # the supervisor sees it, and stops the workers
