"""Any source in, a Table out: whole, or for a large file a batch at a time."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from tenfold.data.arff import read_arff
from tenfold.data.delimited import read_delimited, read_with_heading
from tenfold.data.examples import read_example
from tenfold.data.frames import read_in_memory, read_json_lines
from tenfold.data.parquet import read_parquet
from tenfold.data.parquet_parts import ParquetTable
from tenfold.data.stats_files import read_stats_file, stats_format
from tenfold.data.table import (
    MOST_CELL_CHARACTERS,
    ReadOptions,
    Table,
    check_unchanged,
    check_unpacked,
    stamp_of,
)
from tenfold.errors import TenfoldError

_NO_OPTIONS = ReadOptions()
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip (xlsx) and an OLE file (xls)
_ARFF_START = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_GZIP_START = b"\x1f\x8b"
_START_BYTES = 1 << 20  # by which a file's format is told

# A file larger than this is predicted in batches of about these sizes. They are rules of thumb.
LARGE_BYTES = 4_000_000
BATCH_CHARACTERS = 8_000_000

_ENCODING_REMEDY = (
    "Name its encoding, such as `--encoding cp1252` or `--encoding utf-16`, or save it as UTF-8."
)


def read_table(source: Any, options: ReadOptions = _NO_OPTIONS) -> Table:
    """Read a file, an example, or a table that is in memory."""
    if options.decimal not in (None, ".", ","):
        raise TenfoldError(f'"{options.decimal}" is not a decimal mark. Give `--decimal .` or `--decimal ,`.')
    if not isinstance(source, str | os.PathLike):
        table = read_in_memory(source, options)
    elif str(source).lower().startswith("example:"):
        table = read_example(str(source), options)
    elif os.path.isdir(os.path.expanduser(source)) and (files := ParquetTable.at(source)):  # noqa: PTH111, PTH112
        table = files.read(options)
    else:
        table = _read_file(_locate(Path(os.path.expanduser(source))), options)  # noqa: PTH111 (never raises)
    if table.frame.is_empty():
        raise _no_rows(table.name if isinstance(source, str | os.PathLike) else table.name.capitalize())
    return table


def read_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Large CSV or Parquet as several tables. Any other source comes as one."""
    if (files := ParquetTable.at(source)) and len(parts := files.parts()) > 1:
        return (part.read(options) for part in parts)
    is_path = isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113 (never raises)
    if is_path and (path := Path(source)).stat().st_size > LARGE_BYTES and is_delimited(path, options):
        return _delimited_batches(path, options)
    return iter([read_table(source, options)])


def is_delimited(path: Path, options: ReadOptions) -> bool:
    with _unpacked(path) as stream:
        return _format_of(path, stream.read(_START_BYTES), options.encoding) == "delimited"


def _format_of(path: Path, start: bytes, encoding: str | None) -> str:
    """By a file's name and its first unpacked bytes, so that its size has no say."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq") or (start.startswith(b"PAR1") and b"\0" in start):
        return "parquet"
    if suffix == ".xlsx" or start.startswith(_WORKBOOK_STARTS):
        return "workbook"
    if kind := stats_format(suffix, start):
        return kind
    with _decoding(path.name, encoding):
        text = start.decode(encoding or "utf-8", errors="replace").lstrip("\ufeff").replace("\r", "\n")
    if suffix == ".arff" or _ARFF_START.match(text):
        return "arff"
    return "json" if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text) else "delimited"


def _read_file(path: Path, options: ReadOptions) -> Table:
    content = _read_bytes(path)
    kind = _format_of(path, content[:_START_BYTES], options.encoding)
    if kind == "parquet":
        return read_parquet(path.name, content, options)
    if kind == "workbook":
        from tenfold.data.workbook import read_workbook  # fastexcel is loaded only for workbooks

        return read_workbook(path.name, content, options)
    if kind not in ("arff", "json", "delimited"):
        return read_stats_file(path.name, content, kind, options)
    with _decoding(path.name, options.encoding):
        text = content.decode(options.encoding or "utf-8")
    del content
    text = _plain_text(path.name, text, options.encoding)
    if kind == "arff":
        return read_arff(path, text, options)
    return (read_json_lines if kind == "json" else read_delimited)(path.name, text, options)


def _delimited_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Each part is read as a file of its own, under the first part's title and header."""
    with (
        _unpacked(path) as file,
        _decoding(path.name, options.encoding),
        io.TextIOWrapper(file, options.encoding or "utf-8") as stream,
    ):
        text = _plain_text(path.name, _whole_rows(stream), options.encoding)
        first, heading = read_with_heading(path.name, text, options)
        if first.frame.height:
            yield first
        names, rows = tuple(first.frame.columns), first.frame.height
        options = replace(options, separator=first.separator, skip=options.skip or 0, expected=names)
        lines = text.count("\n") - heading.count("\n")
        while text := _whole_rows(stream):
            table = read_delimited(
                path.name, _plain_text(path.name, heading + text, options.encoding), options, lines
            )
            if table.frame.height:
                yield table
            lines, rows = lines + text.count("\n"), rows + table.frame.height
    if not rows:
        raise _no_rows(path.name)


def _whole_rows(stream: TextIO) -> str:
    text = stream.read(BATCH_CHARACTERS) + stream.readline(BATCH_CHARACTERS)
    parts, quotes, room = [text], text.count('"'), MOST_CELL_CHARACTERS
    while quotes % 2 and room > 0 and (line := stream.readline(BATCH_CHARACTERS)):  # inside a quoted cell
        parts.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
    return "".join(parts)


def _locate(path: Path) -> Path:
    """The file itself, else the only one in its folder whose name differs by letter case."""
    try:
        if path.exists():
            return path
        siblings = list(path.parent.iterdir()) if path.parent.is_dir() else []
    except OSError as error:
        raise _unreadable(path, error) from error
    alike = [sibling for sibling in siblings if sibling.name.casefold() == path.name.casefold()]
    if len(alike) == 1 and not alike[0].is_dir():
        return alike[0]
    raise TenfoldError(f"There is no file {path}. Check the path, or try `example:iris`.")


def _read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    with _opened(path) as file:
        content = file.read()
        if not content.startswith(_GZIP_START):
            return content
        # Measured first, so that an oversized archive is refused without being held in memory.
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while stream.read(1 << 22):
                check_unpacked(path.name, stream.tell())
        return gzip.decompress(content)


def _plain_text(name: str, text: str, encoding: str | None) -> str:
    """With no byte order mark, and with "\\n" for every line end."""
    if "\0" in text:
        raise TenfoldError(
            f"{name} holds zero bytes, so it is not {encoding or 'UTF-8'} text. {_ENCODING_REMEDY}"
        )
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    """It is an error if the file is written to meanwhile. One that is renamed over stays whole."""
    try:
        with path.open("rb") as file:
            stamp = stamp_of(file.fileno())
            try:
                # Whatever wraps this reader may close it, and the descriptor is still needed.
                with open(file.fileno(), "rb", closefd=False) as reader:
                    yield reader
            finally:
                if file.seekable():  # a pipe is written to as it is read
                    check_unchanged(path.name, file.fileno(), stamp)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TenfoldError(f"{path.name} is a damaged gzip file ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise _unreadable(path, error) from error


@contextmanager
def _unpacked(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    with _opened(path) as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_START) else file


@contextmanager
def _decoding(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise TenfoldError(f"{name} is not {encoding or 'UTF-8'} text. {_ENCODING_REMEDY}") from error
    except LookupError as error:
        raise TenfoldError(f'There is no encoding "{encoding}". Try `--encoding cp1252`, say.') from error


def _no_rows(subject: str) -> TenfoldError:
    return TenfoldError(
        f"{subject} has no rows of data. Give a table with named columns and at least one row."
    )


def _unreadable(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.")
