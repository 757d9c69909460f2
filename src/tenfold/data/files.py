"""From a path to bytes, and from bytes to text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tenfold.data.limits import check_unpacked
from tenfold.errors import TenfoldError

_ENCODING_REMEDY = (
    "Name its encoding, such as `--encoding cp1252` or `--encoding utf-16`, or save it as UTF-8."
)


def locate(path: Path) -> Path:
    """The file itself, else the only one in its folder whose name differs by letter case."""
    try:
        if path.is_dir():
            raise TenfoldError(f"{path} is a folder. Give the path of a table file.")
        if path.exists():
            return path
        siblings = list(path.parent.iterdir()) if path.parent.is_dir() else []
    except OSError as error:
        raise _unreadable(path, error) from error
    alike = [sibling for sibling in siblings if sibling.name.casefold() == path.name.casefold()]
    if len(alike) == 1 and not alike[0].is_dir():
        return alike[0]
    raise TenfoldError(f"There is no file {path}. Check the path, or try `example:iris`.")


def read_bytes(path: Path) -> bytes:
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


@contextmanager
def opened_as_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """For a file too large to hold."""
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


def decode(name: str, content: bytes, encoding: str | None) -> str:
    """Text with no byte order mark, and with "\\n" for every line end."""
    with _decoding(name, encoding):
        text = content.decode(encoding or "utf-8")
    if "\0" in text:
        raise TenfoldError(
            f"{name} holds zero bytes, so it is not {encoding or 'UTF-8'} text. {_ENCODING_REMEDY}"
        )
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _unreadable(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.")
