"""Reading a large CSV or Parquet file a part at a time, in memory that does not grow with the file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from tenfold.data import files
from tenfold.data.delimited import heading_of, read_delimited
from tenfold.data.limits import MOST_CELL_CHARACTERS
from tenfold.data.reading import PARQUET_ERRORS, broken_parquet, parquet_table, read_table
from tenfold.data.table import ReadOptions, Table

LARGE_BYTES = 4_000_000
BATCH_CHARACTERS = 8_000_000
BATCH_CELLS = 1_000_000
DELIMITED = (".csv", ".tsv", ".txt", ".tab")


def read_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """A small file, or any other source, comes as one table."""
    is_path = isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113 (never raises)
    if is_path and (path := Path(source)).stat().st_size > LARGE_BYTES:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet_batches(path, options)
        if Path(path.name.lower().removesuffix(".gz")).suffix in DELIMITED:
            return _delimited_batches(path, options)
    return iter([read_table(source, options)])


def _parquet_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(path, glob=False)
        rows, step = scan.select(pl.len()).collect().item(), BATCH_CELLS // len(scan.collect_schema()) + 1
        for start in range(0, rows, step):
            yield parquet_table(path.name, scan.slice(start, step).collect(), options)
    except PARQUET_ERRORS as error:
        raise broken_parquet(path.name) from error


def _delimited_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Each part is read as a file of its own, under the first part's title and header."""
    with files.opened_as_text(path, options.encoding) as stream:
        text = _whole_rows(stream).lstrip("\ufeff")
        first = read_delimited(path.name, text, options)
        yield first
        heading, options = (
            heading_of(path.name, text, first.separator or ","),
            replace(options, separator=first.separator),
        )
        lines = text.count("\n") - heading.count("\n")
        while text := _whole_rows(stream):
            if (
                table := read_delimited(path.name, heading + text.removesuffix("\x1a"), options, lines)
            ).frame.height:
                yield table
            lines += text.count("\n")


def _whole_rows(stream: TextIO) -> str:
    text = stream.read(BATCH_CHARACTERS) + stream.readline(BATCH_CHARACTERS)
    parts, quotes, room = [text], text.count('"'), MOST_CELL_CHARACTERS
    while quotes % 2 and room > 0 and (line := stream.readline(BATCH_CHARACTERS)):  # inside a quoted cell
        parts.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
    return "".join(parts)
