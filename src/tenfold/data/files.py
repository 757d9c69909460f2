"""A file's bytes and text, whatever its format: found, unpacked, decoded, and watched for changes."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from tenfold.data.memory import check_memory
from tenfold.data.source import Held, Size
from tenfold.data.table import MOST_CELL_CHARACTERS, ReadOptions, Table, check_unpacked
from tenfold.errors import TenfoldError

LARGE_BYTES = 4_000_000  # a smaller file is always read whole
BATCH_CHARACTERS = 8_000_000
TEXT_A_CELL = 20  # so many bytes of a file count as a cell, where cells are long
_START_BYTES = 1 << 20  # by which a file's format and size are told
_GZIP_START = b"\x1f\x8b"

Stamp = tuple[int, int] | None  # the size and the time of the last write. None if the file is gone


class File:
    """Its format is told by `suffix` and `start`, so its size has no say. A pipe is read once, and kept."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, path.name, options
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self.stamp = stamp_of(path)
        self._piped = None if path.is_file() else path.read_bytes()

    @cached_property
    def is_large(self) -> bool:
        return self._piped is None and self._bytes > LARGE_BYTES

    @cached_property
    def _bytes(self) -> int:
        """Unpacked. They are counted first, so that an oversized archive is refused before any is parsed."""
        with self._opened() as file:
            if (stream := _unpacked(file)) is file:
                return file.seek(0, os.SEEK_END)
            while stream.read(1 << 22):
                check_unpacked(self.name, stream.tell())
            return stream.tell()

    @cached_property
    def start(self) -> bytes:
        with self._opened() as file:
            return _unpacked(file).read(_START_BYTES)

    @cached_property
    def text_start(self) -> str:
        with self._decoding() as encoding:
            return self.start.decode(encoding, errors="replace").lstrip("\ufeff").replace("\r", "\n")

    def content(self) -> bytes:
        size = self._bytes
        with self._opened() as file:
            return _unpacked(file).read(size)

    def text(self) -> str:
        with self._decoding() as encoding:
            return self._plain(self.content().decode(encoding))

    def texts(self) -> Iterator[str]:
        """The text in parts, each of which ends with a line and outside quotes."""
        with (
            self._opened() as file,
            self._decoding() as encoding,
            io.TextIOWrapper(_unpacked(file), encoding) as stream,
        ):
            while text := stream.read(BATCH_CHARACTERS) + stream.readline(BATCH_CHARACTERS):
                parts, quotes, room = [text], text.count('"'), MOST_CELL_CHARACTERS
                while quotes % 2 and room > 0 and (line := stream.readline(BATCH_CHARACTERS)):
                    parts.append(line)
                    quotes, room = quotes + line.count('"'), room - len(line)
                check_unchanged(self.name, file.fileno(), self.stamp)
                yield self._plain("".join(parts))

    def size(self) -> Size:
        """Estimated from the lines and separators at the file's start."""
        start = self.start
        times = self._bytes / max(len(start), 1)
        lines = max(start.count(b"\n"), start.count(b"\r"), 1)
        cells = lines + max(start.count(separator) for separator in b",;\t|")
        return Size(round(lines * times), round(max(cells, len(start) / TEXT_A_CELL) * times))

    def held(self, read: Callable[["File"], Table]) -> Held:
        """The source of a format that can only be read whole."""
        if self.is_large:
            remedy = "Save it as Parquet or CSV, of which a sample can be drawn."
            check_memory(self.name, self.size().cells, remedy)
        return Held(read(self))

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        """It is an error if the file is written to meanwhile. One that is renamed over stays whole."""
        try:
            if self._piped is not None:
                yield io.BytesIO(self._piped)
                return
            with self.path.open("rb") as file:
                try:
                    # Whatever wraps this reader may close it, and the descriptor is still needed.
                    with open(file.fileno(), "rb", closefd=False) as reader:
                        yield reader
                finally:
                    check_unchanged(self.name, file.fileno(), self.stamp)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TenfoldError(
                f"{self.name} is a damaged gzip file ({error}). Copy or pack it again."
            ) from error
        except OSError as error:
            check_unchanged(self.name, self.path, self.stamp)
            raise _unreadable(self.path, error) from error

    @contextmanager
    def _decoding(self) -> Iterator[str]:
        encoding = self.options.encoding or "utf-8"
        try:
            yield encoding
        except UnicodeError as error:
            raise self._wrong_encoding("is") from error
        except LookupError as error:
            raise TenfoldError(f'There is no encoding "{encoding}". Try `--encoding cp1252`, say.') from error

    def _plain(self, text: str) -> str:
        """With no byte order mark, and with "\\n" for every line end."""
        if "\0" in text:
            raise self._wrong_encoding("holds zero bytes, so it is")
        text = text.lstrip("\ufeff").removesuffix("\x1a")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def _wrong_encoding(self, evidence: str) -> TenfoldError:
        return TenfoldError(
            f"{self.name} {evidence} not {self.options.encoding or 'UTF-8'} text. Name its encoding, such as "
            "`--encoding cp1252` or `--encoding utf-16`, or save it as UTF-8."
        )


def find_file(path: Path, options: ReadOptions) -> File | None:
    """The file itself, else the only one in its folder whose name differs by letter case."""
    with suppress(OSError, ValueError):  # it may be no path at all
        found = [path]
        if not path.exists():
            found = [each for each in path.parent.iterdir() if each.name.casefold() == path.name.casefold()]
        if len(found) == 1 and not found[0].is_dir():
            return File(found[0], options)
    return None


def not_found(path: Path) -> TenfoldError:
    try:
        path.exists()
    except OSError as error:
        return _unreadable(path, error)
    return TenfoldError(f"There is no file {path}. Check the path, or try `example:iris`.")


def stamp_of(file: Path | int) -> Stamp:
    try:
        status = os.stat(file)  # noqa: PTH116 (takes a descriptor)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def check_unchanged(name: str, file: Path | int, stamp: Stamp) -> None:
    if stamp_of(file) != stamp:
        raise TenfoldError(
            f"{name} was changed or removed while it was being read. Run the command again when nothing "
            "writes to it."
        )


def _unpacked(file: BinaryIO) -> BinaryIO | gzip.GzipFile:
    file.seek(0)  # on macOS, all who open /dev/stdin share one position
    packed = file.read(2) == _GZIP_START
    file.seek(0)
    return gzip.GzipFile(fileobj=file) if packed else file


def _unreadable(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.")
