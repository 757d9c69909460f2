"""Writing a file whole or not at all."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from tenfold._version import __version__
from tenfold.errors import TenfoldError

TEMPORARY_SUFFIX = ".partial"
LIBRARIES = ("scikit-learn", "lightgbm", "numpy", "scipy", "polars", "skops")


class NewerFormat(TenfoldError):
    """A file that only a later tenfold can read."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. A pipe or a device is written directly."""
    try:
        with path.open("wb") if path.exists() and not path.is_file() else _beside(path) as file:
            yield file
    except OSError as error:
        raise cannot_write(path, error) from None


@contextmanager
def _beside(path: Path) -> Iterator[BinaryIO]:
    path = Path(os.path.realpath(path))  # a link stays, and its target is replaced
    temporary = path.parent / f".{path.name[:100]}.{os.getpid()}{TEMPORARY_SUFFIX}"
    try:
        with temporary.open("wb") as file:
            _copy_access(path, temporary)  # first, so that private content is never open to others
            yield file
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """As far as there is an old file, and the file system and our rights allow."""
    with suppress(OSError):
        shutil.copymode(old, new)
        if sys.platform != "win32":
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)


def move(source: Path, path: Path) -> None:
    """As `replacing`, for a file that is complete."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with source.open("rb") as content, replacing(path) as file:
            shutil.copyfileobj(content, file)
        source.unlink()
    else:
        _copy_access(path, source)
        source.replace(path)


def cannot_write(path: Path, error: OSError) -> TenfoldError:
    return TenfoldError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Check that its folder exists, is writable and has room, then run the same command again."
    )


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def json_text(document: Any) -> str:
    return json.dumps(document, indent=1, allow_nan=False, ensure_ascii=False) + "\n"


def write_json(path: Path, document: Any) -> None:
    write_bytes(path, json_text(document).encode())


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
