"""A table that may be too large to hold: its size, whether it fits, and passes over its batches."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tenfold.data import parquet_parts
from tenfold.data.parquet_parts import ParquetTable
from tenfold.data.reading import LARGE_BYTES, is_delimited, read_batches
from tenfold.data.table import ReadOptions, Table, check_unchanged, stamp_of
from tenfold.errors import TenfoldError

# Rules of thumb.
BYTES_A_CELL = 80  # of memory, in all processes of a comparison together
TEXT_A_CELL = 20  # so many bytes of a file count as a cell, where cells are long
GLIMPSE = 1 << 20  # bytes, from which a text file's size is estimated


@dataclass(frozen=True, eq=False)
class Stream:
    source: Any  # a ParquetTable, a Table, or the path of a delimited file
    options: ReadOptions
    rows: int  # for a delimited file, an estimate
    cells: int
    stamp: tuple[int, int] | None = None  # of a delimited file, which every pass must find the same

    @classmethod
    def at(cls, source: Any, options: ReadOptions) -> "Stream | None":
        """None for what can only be read whole, and for a small text file."""
        if files := ParquetTable.at(source):
            stored = sum(file.path.stat().st_size for file in files.files)
            return cls(
                files, options, files.rows, max(files.rows * len(files.columns), stored // TEXT_A_CELL)
            )
        if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):  # noqa: PTH113 (never raises)
            return None
        path = Path(source)
        with suppress(OSError, EOFError, zlib.error):  # the reader says what is wrong
            if path.stat().st_size > LARGE_BYTES:
                rows, cells = _estimated_shape(path)
                if is_delimited(path, options):
                    return cls(path, options, rows, cells, stamp_of(path))
                check_memory(path.name, cells, "Save it as Parquet or CSV, of which a sample can be drawn.")
        return None

    @classmethod
    def over(cls, table: Table) -> "Stream":
        return cls(table, table.options, table.frame.height, table.frame.height * table.frame.width)

    def batches(
        self, only: Sequence[str] | None = None, shuffled: bool = False
    ) -> Iterator[tuple[int, Table]]:
        """Each with its first row's position. Only Parquet can leave out columns, or change the order."""
        if isinstance(self.source, ParquetTable):
            parts = self.source.parts()
            for at in np.random.default_rng(0).permutation(len(parts)) if shuffled else range(len(parts)):
                yield parts[at].first, parts[at].read(self.options, only)
        elif isinstance(self.source, Table):
            frame = self.source.frame
            for first in range(0, frame.height, step := parquet_parts.BATCH_CELLS // frame.width + 1):
                yield first, replace(self.source, frame=frame.slice(first, step))
        else:
            first = 0
            for table in read_batches(self.source, self.options):
                check_unchanged(table.name, self.source, self.stamp)
                yield first, table
                first += table.frame.height


def copied(frame: pl.DataFrame) -> pl.DataFrame:
    """Rows taken from a batch otherwise keep all of its long strings in memory."""
    return pl.read_ipc(frame.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())


def _estimated_shape(path: Path) -> tuple[int, int]:
    """Rows and cells, from the lines and separators at the file's start."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        start = gzip.GzipFile(fileobj=file).read(8 * GLIMPSE) if packed else file.read(GLIMPSE)
        times = path.stat().st_size / file.tell()
    lines = max(start.count(b"\n"), start.count(b"\r"), 1)
    cells = lines + max(start.count(separator) for separator in b",;\t|")
    return round(lines * times), round(max(cells, len(start) / TEXT_A_CELL) * times)


def check_memory(name: str, cells: int, remedy: str) -> None:
    needed, limit = cells * BYTES_A_CELL, memory_limit()
    if needed > limit:
        raise TenfoldError(
            f"{name} would need about {needed / 2**30:,.1f} GiB of memory, and the limit here is "
            f"{limit / 2**30:,.1f} GiB. {remedy}"
        )


def memory_limit() -> float:
    """The least of the machine's memory, a container's quota and the process's own limit, in bytes."""
    limits = [float("inf")]
    if sys.platform != "win32":
        import resource

        limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
        limits += [resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError):
        limits += _cgroup_limits(Path("/proc/self"))
    return min(limit for limit in limits if limit > 0)


def _cgroup_limits(process: Path) -> list[int]:
    """Those of the process's memory cgroup and of each one above it, as any of them can end it."""
    groups: dict[str, Path] = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), Path(path))  # version 2 names no controller
    limits = []
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, system = (part.split(" ") for part in line.partition(" - "))
        if system[0] == "cgroup2":
            group, name = groups.get(""), "memory.max"
        elif system[0] == "cgroup" and "memory" in system[-1].split(","):
            group, name = groups.get("memory"), "memory.limit_in_bytes"
        else:
            continue
        root, point = (
            re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each) for each in mount[3:5]
        )
        # A container may have only its own part of the hierarchy mounted.
        inner = group.relative_to(root) if group and group.is_relative_to(root) else Path()
        for folder in (inner, *inner.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int(Path(point, folder, name).read_text()))
    return limits
