"""From DATA, in any of its forms, to its `Source`."""

import os
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tenfold.data.addresses import is_address, without_password
from tenfold.data.database import DatabaseSource, is_query
from tenfold.data.files import find_file, not_found
from tenfold.data.forks import check_polars
from tenfold.data.frames import read_in_memory
from tenfold.data.source import Held, Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, suggestion

# The modules of this package that are asked in turn, through their `source_for(data, options)`.
# `data` is a `File` if it names one, and else what the user gave. Any file is taken by "delimited".
SOURCES = ("examples", "database", "parquet", "workbook", "stats_files", "arff", "json_lines", "delimited")


def open_source(data: Any, options: ReadOptions) -> Source:
    if options.decimal not in (None, ".", ","):
        raise TenfoldError(f'"{options.decimal}" is not a decimal mark. Give `--decimal .` or `--decimal ,`.')
    if isinstance(data, Source):
        return data
    source = _source(data, options)
    if not isinstance(source, DatabaseSource) and (options.table, options.query) != (None, None):
        flag = "--query" if options.table is None else "--table"
        raise TenfoldError(f"{flag} is for a database, and {source.name} is none. Leave it out.")
    if any("=" in token for token in options.missing):
        source.head().check_missing()
    return source


def open_beside(data: Any, options: ReadOptions, database: DatabaseSource | None) -> Source:
    """A second table. If it is no file, it may be a table or a query of the first one's database."""
    if database and isinstance(data, str | os.PathLike):
        text = str(data)
        is_file = os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (never raise)
        if text.lower().endswith(".sql") or (is_query(text) and not is_file):
            return DatabaseSource(database.database, replace(options, table=None, query=text))
        if not is_file and (table := database.sibling(text)):
            return table
        if not (is_file or is_address(text) or re.search(r"[./\\:]", text)):
            raise TenfoldError(
                f"There is no file {text}, and {database.database.name} has no such table. "
                f"{suggestion(text, database.database.tables())}"
            )
    return _source(data, options)


def _source(data: Any, options: ReadOptions) -> Source:
    check_polars()
    path = Path(os.path.expanduser(data)) if isinstance(data, str | os.PathLike) else None  # noqa: PTH111 (never raises)
    file = path and find_file(path, options)
    for module in SOURCES:
        source: Source | None = import_module(f"tenfold.data.{module}").source_for(file or data, options)
        if source:
            return source
    if path and is_address(str(data)):
        raise TenfoldError(
            f"{without_password(str(data))} is no file and no database's URL. Download it first."
        )
    if path:
        raise not_found(path)
    return Held(read_in_memory(data, options))


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    return open_source(data, options or ReadOptions()).whole()
