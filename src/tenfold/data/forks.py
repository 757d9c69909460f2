"""A process forked after polars has started its threads lacks them, and would wait for them forever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from tenfold.errors import TenfoldError

_threads = {"started": False, "lost": False}


def polars_is_stuck() -> bool:
    return _threads["lost"]


def check_polars() -> None:
    if polars_is_stuck():
        raise TenfoldError(
            "This process was forked from one that had already worked on a table, and polars would hang in "
            "it. Only `predict` and `predict_proba` of rows in memory work here. Start workers with "
            '`multiprocessing.get_context("spawn")`, or fork them before the first table is read.'
        )


def _before() -> None:
    _threads["started"] = "polars" in sys.modules and (sys.platform != "linux" or _has_pool())


def _has_pool() -> bool:
    """Importing polars starts none of these, and nothing else tells of them."""
    for thread in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # it has ended meanwhile
            if thread.read_bytes().startswith((b"polars-0", b"async-executor")):
                return True
    return False


def _in_child() -> None:
    _threads["lost"] |= _threads["started"]


if sys.platform != "win32":
    os.register_at_fork(before=_before, after_in_child=_in_child)
