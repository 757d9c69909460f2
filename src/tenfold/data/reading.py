"""From DATA, in any of its forms, to its `Source`."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from tenfold.data.files import find_file, not_found
from tenfold.data.frames import read_in_memory
from tenfold.data.source import Held, Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError

# The modules of this package that are asked in turn, through their `source_for(data, options)`.
# `data` is a `File` if it names one, and else what the user gave. Any file is taken by "delimited".
SOURCES = ("examples", "parquet", "workbook", "stats_files", "arff", "json_lines", "delimited")


def open_source(data: Any, options: ReadOptions) -> Source:
    if options.decimal not in (None, ".", ","):
        raise TenfoldError(f'"{options.decimal}" is not a decimal mark. Give `--decimal .` or `--decimal ,`.')
    path = Path(os.path.expanduser(data)) if isinstance(data, str | os.PathLike) else None  # noqa: PTH111 (never raises)
    file = path and find_file(path, options)
    for module in SOURCES:
        source: Source | None = import_module(f"tenfold.data.{module}").source_for(file or data, options)
        if source:
            return source
    if path:
        raise not_found(path)
    return Held(read_in_memory(data, options))


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    return open_source(data, options or ReadOptions()).whole()


def read_batches(data: Any, options: ReadOptions) -> Iterator[Table]:
    return (table for _, table in open_source(data, options).batches())
