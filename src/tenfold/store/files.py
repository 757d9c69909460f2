"""Writing a file whole or not at all, and never over one of another kind."""

import glob
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from tenfold._version import __version__
from tenfold.errors import TenfoldError

TEMPORARY_SUFFIX = ".partial"
WORKBOOK_DATE = (2010, 10, 10, 10, 10, 10)  # of each part of a workbook, which a zip file spells EQJ=
LIBRARIES = ("scikit-learn", "lightgbm", "numpy", "scipy", "polars", "skops")


class NewerFormat(TenfoldError):
    """A file that only a later tenfold can read."""


def _is_text(start: bytes) -> bool:
    return not re.search(rb"[\x00-\x08]", start)


def _is_table(suffix: str, start: bytes) -> bool:
    """Under any other name, only what has the header of our own predictions."""
    ours = re.match(rb"[^\n]*[,\t]\"?p_", start)
    return _is_text(start) and bool(suffix in (".csv", ".tsv") or ours)


# Whether an existing file, by its suffix and its first bytes, is of each kind that tenfold writes.
KINDS: dict[str, Callable[[str, bytes], bool]] = {
    "a text table": _is_table,
    "a Parquet file": lambda suffix, start: start.startswith(b"PAR1"),
    # It may hold labels that were typed since. A program that saves it gives its parts another date.
    "a workbook as tenfold wrote it": lambda suffix, start: start[:2] + start[10:14] == b"PKEQJ=",
    "a web page": lambda suffix, start: _is_text(start) and start.lstrip(b"\xef\xbb\xbf \r\n")[:1] == b"<",
    "a tenfold model": lambda suffix, start: start.startswith(b"PK") and start[30:43] == b"manifest.json",
    "an ONNX model": lambda suffix, start: start[0] == 8 and (suffix == ".onnx" or b"tenfold" in start),
    "a query": lambda suffix, start: _is_text(start) and (suffix == ".sql" or start.startswith(b"WITH")),
}


def check_kind(path: Path, kind: str) -> None:
    """Refuses to replace a file of another kind, such as a database."""
    try:
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file:
            start = file.read(2**16)
    except OSError as error:
        raise cannot_write(path, error) from None
    if not KINDS[kind](path.suffix.lower(), start):
        raise TenfoldError(
            f"{path} exists and is not {kind}, so it was left as it is. Choose another name, or delete it."
        )


@contextmanager
def replacing(path: Path, follow: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete.

    With `follow`, a link's target is replaced, and a pipe or a device is written directly.
    A `private` file can be read by its owner alone.
    """
    try:
        if follow and path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
        else:
            with _beside(Path(os.path.realpath(path)) if follow else path, private) as file:
                yield file
    except OSError as error:
        raise cannot_write(path, error) from None


@contextmanager
def _beside(path: Path, private: bool) -> Iterator[BinaryIO]:
    temporary = path.parent / f".{path.name[:100]}.{os.getpid()}{TEMPORARY_SUFFIX}"
    try:
        temporary.unlink(missing_ok=True)
        with open(temporary, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private:
                _copy_access(path, temporary)  # first, so that the content is never open to more people
            yield file
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(path: Path) -> None:
    """The temporary files of processes that were killed outright while they wrote `path`."""
    import psutil

    path = Path(os.path.realpath(path))
    with suppress(OSError):
        for each in path.parent.glob(f".{glob.escape(path.name[:100])}.*{TEMPORARY_SUFFIX}"):
            if (writer := each.suffixes[-2][1:]).isdecimal() and not psutil.pid_exists(int(writer)):
                each.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """As far as there is an old file, and the file system and our rights allow."""
    if old.is_symlink():
        return
    with suppress(OSError):
        shutil.copymode(old, new)
        if sys.platform != "win32":
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)


def move(source: Path, path: Path) -> None:
    """As `replacing` without `follow`, for a file that is complete. A private one stays so."""
    if source.stat().st_mode & 0o077:
        _copy_access(path, source)
    source.replace(path)


@contextmanager
def writing(path: Path, kind: str) -> Iterator[BinaryIO]:
    """`replacing`, for a file that the user names."""
    check_kind(path, kind)
    remove_leftovers(path)
    with replacing(path) as file:
        yield file


def cannot_write(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Check that its folder exists, is writable and has room, then run the same command again."
    )


def write_bytes(path: Path, content: bytes, kind: str) -> None:
    with writing(path, kind) as file:
        file.write(content)


def json_text(document: Any) -> str:
    return json.dumps(document, indent=1, allow_nan=False, ensure_ascii=False) + "\n"


@cache
def library_versions() -> dict[str, str]:
    versions = {"tenfold": __version__}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def check_format(manifest: dict[str, Any], newest: int, subject: Path) -> None:
    if manifest["format"] > newest:
        raise NewerFormat(
            f"{subject} is in format {manifest['format']}, from a newer tenfold; "
            f"this one reads up to format {newest}. Upgrade tenfold to open it."
        )
