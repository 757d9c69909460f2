"""Any source in, a Table out."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from tenfold.data import files
from tenfold.data.arff import read_arff
from tenfold.data.delimited import read_delimited
from tenfold.data.examples import read_example
from tenfold.data.frames import read_in_memory, table_of_columns, to_series
from tenfold.data.jsonlines import read_json_lines
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError

__all__ = ["read_table", "to_series"]

PARQUET_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_NO_OPTIONS = ReadOptions()
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF_START = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_JSON_START = re.compile(r'\s*\{\s*"[^"\n]*"\s*:')


def read_table(source: Any, options: ReadOptions = _NO_OPTIONS) -> Table:
    """Read a file, an example, or a table that is in memory."""
    if options.decimal not in (None, ".", ","):
        raise TenfoldError(f'"{options.decimal}" is not a decimal mark. Give `--decimal .` or `--decimal ,`.')
    if not isinstance(source, str | os.PathLike):
        table = read_in_memory(source, options)
    elif str(source).lower().startswith("example:"):
        table = read_example(str(source), options)
    else:
        table = _read_file(files.locate(Path(os.path.expanduser(source))), options)  # noqa: PTH111 (never raises)
    if table.frame.is_empty():
        subject = table.name if isinstance(source, str | os.PathLike) else table.name.capitalize()
        raise TenfoldError(
            f"{subject} has no rows of data. Give a table with named columns and at least one row."
        )
    return table


def _read_file(path: Path, options: ReadOptions) -> Table:
    content = files.read_bytes(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return _read_parquet(path.name, content, options)
    if suffix == ".xlsx" or content.startswith(_WORKBOOK_STARTS):
        from tenfold.data.workbook import read_workbook  # fastexcel is loaded only for workbooks

        return read_workbook(path.name, content, options)
    text = files.decode(path.name, content, options.encoding)
    del content
    if suffix == ".arff" or _ARFF_START.match(text):
        return read_arff(path, text, options)
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text):
        return read_json_lines(path.name, text, options)
    return read_delimited(path.name, text, options)


def _read_parquet(name: str, content: bytes, options: ReadOptions) -> Table:
    try:
        return parquet_table(name, pl.read_parquet(content), options)
    except PARQUET_ERRORS as error:
        raise broken_parquet(name) from error


def broken_parquet(name: str) -> TenfoldError:
    return TenfoldError(f"{name} is not a whole Parquet file. Copy or save it again.")


def parquet_table(name: str, frame: pl.DataFrame, options: ReadOptions) -> Table:
    # pandas stores an unnamed index as a column.
    columns = [cells for cells in frame.get_columns() if not re.fullmatch(r"__index_level_\d+__", cells.name)]
    return table_of_columns(name, [(cells.name, cells) for cells in columns], options)
