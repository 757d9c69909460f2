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
from tenfold.data.delimited import heading_of, read_delimited
from tenfold.data.examples import read_example
from tenfold.data.frames import read_in_memory, read_json_lines
from tenfold.data.parquet import read_parquet
from tenfold.data.parquet_parts import ParquetTable
from tenfold.data.stats_files import read_stats_file, stats_format
from tenfold.data.table import MOST_CELL_CHARACTERS, ReadOptions, Table, check_unpacked
from tenfold.errors import TenfoldError

_NO_OPTIONS = ReadOptions()
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip (xlsx) and an OLE file (xls)
_ARFF_START = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_JSON_START = re.compile(r'\s*\{\s*"[^"\n]*"\s*:')

# A file larger than this is predicted in batches of about these sizes. They are rules of thumb.
LARGE_BYTES = 4_000_000
BATCH_CHARACTERS = 8_000_000
DELIMITED = (".csv", ".tsv", ".txt", ".tab")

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
        subject = table.name if isinstance(source, str | os.PathLike) else table.name.capitalize()
        raise TenfoldError(
            f"{subject} has no rows of data. Give a table with named columns and at least one row."
        )
    return table


def read_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Large CSV or Parquet as several tables. Any other source comes as one."""
    if (files := ParquetTable.at(source)) and len(parts := files.parts()) > 1:
        return (part.read(options) for part in parts)
    is_path = isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113 (never raises)
    if (
        is_path
        and (path := Path(source)).stat().st_size > LARGE_BYTES
        and Path(path.name.lower().removesuffix(".gz")).suffix in DELIMITED
    ):
        return _delimited_batches(path, options)
    return iter([read_table(source, options)])


def _read_file(path: Path, options: ReadOptions) -> Table:
    content = _read_bytes(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return read_parquet(path.name, content, options)
    if suffix == ".xlsx" or content.startswith(_WORKBOOK_STARTS):
        from tenfold.data.workbook import read_workbook  # fastexcel is loaded only for workbooks

        return read_workbook(path.name, content, options)
    if kind := stats_format(suffix, content):
        return read_stats_file(path.name, content, kind, options)
    text = _decode(path.name, content, options.encoding)
    del content
    if suffix == ".arff" or _ARFF_START.match(text):
        return read_arff(path, text, options)
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(text):
        return read_json_lines(path.name, text, options)
    return read_delimited(path.name, text, options)


def _delimited_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Each part is read as a file of its own, under the first part's title and header."""
    with _open_text(path, options.encoding) as stream:
        text = _whole_rows(stream).lstrip("\ufeff")
        first = read_delimited(path.name, text, options)
        yield first
        heading = heading_of(path.name, text, first.separator or ",", options)
        options = replace(options, separator=first.separator, skip=0)
        lines = text.count("\n") - heading.count("\n")
        while text := _whole_rows(stream):
            table = read_delimited(path.name, heading + text.removesuffix("\x1a"), options, lines)
            if table.frame.height:
                yield table
            lines += text.count("\n")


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
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from error
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        # Measured first, so that an oversized archive is refused without being held in memory.
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while stream.read(1 << 22):
                check_unpacked(path.name, stream.tell())
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(path, error) from error


def _decode(name: str, content: bytes, encoding: str | None) -> str:
    """Text with no byte order mark, and with "\\n" for every line end."""
    with _decoding(name, encoding):
        text = content.decode(encoding or "utf-8")
    if "\0" in text:
        raise TenfoldError(
            f"{name} holds zero bytes, so it is not {encoding or 'UTF-8'} text. {_ENCODING_REMEDY}"
        )
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def _open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """A stream of the file's text, for a file too large to read whole."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with _decoding(path.name, encoding), opener(path, "rt", encoding=encoding or "utf-8") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(path, error) from error
    except OSError as error:
        raise _unreadable(path, error) from error


@contextmanager
def _decoding(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise TenfoldError(f"{name} is not {encoding or 'UTF-8'} text. {_ENCODING_REMEDY}") from error
    except LookupError as error:
        raise TenfoldError(f'There is no encoding "{encoding}". Try `--encoding cp1252`, say.') from error


def _damaged(path: Path, error: Exception) -> TenfoldError:
    return TenfoldError(f"{path.name} is a damaged gzip file ({error}). Copy or pack it again.")


def _unreadable(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.")
