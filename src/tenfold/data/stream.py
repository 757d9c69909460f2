"""A table that may be too large to hold: its size, whether it fits, and passes over its batches."""

import gzip
import os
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
from tenfold.data.reading import DELIMITED, LARGE_BYTES, read_batches
from tenfold.data.table import ReadOptions, Table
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
                if Path(path.name.lower().removesuffix(".gz")).suffix in DELIMITED:
                    return cls(path, options, rows, cells)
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
    for quota in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", quota).read_text()))
    return min(limit for limit in limits if limit > 0)
