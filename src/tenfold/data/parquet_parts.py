"""A Parquet file, or a folder of them, as one table that is read a part at a time."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from tenfold.data.parquet import PANDAS_INDEX, parquet_table, reading_parquet, with_pandas_categories
from tenfold.data.table import ReadOptions, Table, check_unchanged, stamp_of
from tenfold.errors import TenfoldError, listing

SUFFIXES = (".parquet", ".pq", ".parq")
BATCH_CELLS = 2_000_000
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Folders in which a log says which files count: what marks each, and what can read it.
TABLE_FORMATS = {
    "a Delta Lake": ("_delta_log", "`polars.read_delta`"),
    "an Iceberg": ("metadata/*.metadata.json*", "`polars.scan_iceberg`"),
    "a Hudi": (".hoodie", "Spark or the `hudi` package"),
}


@dataclass(frozen=True)
class Piece:
    """A run of one file's rows."""

    path: Path
    keys: tuple[tuple[str, str | int | None], ...]  # the columns that its folders name, as in year=2024
    start: int
    rows: int
    stamp: tuple[int, int] | None  # of the file when its rows were counted


@dataclass(frozen=True)
class Part:
    """Neighbouring rows of the table, few enough to hold. It can be read on another machine."""

    name: str
    pieces: tuple[Piece, ...]
    columns: tuple[str, ...]
    first: int  # its first row's position in the table

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def read(self, options: ReadOptions, only: Sequence[str] | None = None) -> Table:
        frames = []
        for piece in self.pieces:
            with _reading(piece.path, piece.stamp):
                wanted, keys = self.columns if only is None else only, dict(piece.keys)
                scan = _scan(piece.path).slice(piece.start, piece.rows)
                if only is not None:  # by position, since polars takes some names for patterns
                    own = scan.collect_schema().names()
                    scan = scan.select(pl.nth([own.index(name) for name in only if name not in keys] or [0]))
                frame = scan.collect()
            if frame.height != piece.rows:
                raise TenfoldError(
                    f"{piece.path.name} has fewer rows than it had when opened. Copy it again."
                )
            frames.append(
                pl.DataFrame(
                    {
                        name: _repeated(keys[name], piece.rows) if name in keys else frame[name]
                        for name in wanted
                    }
                )
            )
        return parquet_table(self.name, stacked(self.name, frames), options)


@dataclass(frozen=True)
class ParquetTable:
    """Its rows are those of its files, in the order of their paths."""

    root: Path
    files: tuple[Piece, ...]
    columns: tuple[str, ...]

    @classmethod
    def at(cls, source: Any) -> "ParquetTable | None":
        """None unless the source is the path of a folder or a Parquet file. Only the footers are read."""
        if not isinstance(source, str | os.PathLike):
            return None
        root = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111 (never raise)
        if os.path.isdir(root):  # noqa: PTH112 (never raises)
            paths = _files_in(root)
        elif _is_parquet(root):
            paths = [root]
        else:
            return None
        keys, files, columns = _hive_keys(root, paths), [], None
        for path in paths:
            with _reading(path, stamp := stamp_of(path)):
                scan = _scan(path)
                own, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
            added = tuple((name, value) for name, value in keys[path].items() if name not in own)
            names = (*(name for name in own if not PANDAS_INDEX.fullmatch(name)), *dict(added))
            columns = columns or names
            if odd := sorted(set(names) ^ set(columns)):
                raise TenfoldError(
                    f"The files of {root.name} differ in their columns: only one of "
                    f"{paths[0].relative_to(root)} and {path.relative_to(root)} has {listing(odd)}. "
                    "Keep one table in the folder."
                )
            files.append(Piece(path, added, 0, rows, stamp))
        return cls(root, tuple(files), columns or ())

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def parts(self, cells: int | None = None, across_files: bool = True) -> list[Part]:
        step = (cells or BATCH_CELLS) // max(len(self.columns), 1) + 1
        groups: list[list[Piece]] = []
        held = step
        for file in self.files:
            for start in range(0, file.rows, step):
                piece = replace(file, start=start, rows=min(step, file.rows - start))
                if held + piece.rows > step or not across_files:
                    groups.append([])
                    held = 0
                groups[-1].append(piece)
                held += piece.rows
        parts, first = [], 0
        for pieces in groups:
            parts.append(Part(self.root.name, tuple(pieces), self.columns, first))
            first += parts[-1].rows
        return parts

    def read(self, options: ReadOptions) -> Table:
        return self.with_categories(Part(self.root.name, self.files, self.columns, 0).read(options))

    def with_categories(self, table: Table) -> Table:
        """Those that pandas noted in the first file."""
        with _reading(self.files[0].path, self.files[0].stamp):
            return with_pandas_categories(table, self.files[0].path)


def stacked(name: str, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between them takes one that holds all."""
    try:
        return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed", rechunk=True)
    except pl.exceptions.PolarsError as error:
        raise TenfoldError(
            f"The parts of {name} differ in their columns' types ({str(error).splitlines()[0]}). "
            "Save them with one schema."
        ) from error


@contextmanager
def _reading(path: Path, stamp: tuple[int, int] | None) -> Iterator[None]:
    """A file is opened anew for each part. If it has changed, that is the cause of any other error."""
    try:
        with reading_parquet(path.name):
            yield
    finally:
        check_unchanged(path.name, path, stamp)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _repeated(value: str | int | None, rows: int) -> pl.Series:
    return pl.Series([value], dtype=pl.Int64 if isinstance(value, int) else pl.String).new_from_index(0, rows)


def _is_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # reading a pipe would use it up
            return False
        with path.open("rb") as file:
            starts = file.read(4) == b"PAR1"
            file.seek(-4, os.SEEK_END)
            return starts and file.read() == b"PAR1"
    except (OSError, ValueError):
        return False


def _files_in(root: Path) -> list[Path]:
    """As Spark and Arrow do, names that start with . or _ are passed over. Numbers sort by value."""

    def refuse(error: OSError) -> None:
        raise TenfoldError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    for parent in root.resolve().parents:
        _refuse_table_format(parent)
    paths = []
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        _refuse_table_format(Path(folder))
        folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
        found = (Path(folder, name) for name in names if name[0] not in "._")
        paths += [
            path
            for path in found
            if path.suffix.lower() in SUFFIXES or (not path.suffix and _is_parquet(path))
        ]
    if not paths:
        raise TenfoldError(
            f"{root.name} is a folder with no Parquet file. Give the path of a table file, or of a folder "
            "of Parquet files."
        )
    return sorted(paths, key=lambda path: [re.sub(r"\d+", _padded, name) for name in path.parts])


def _refuse_table_format(folder: Path) -> None:
    for kind, (sign, reader) in TABLE_FORMATS.items():
        if glob.glob(sign, root_dir=folder):  # noqa: PTH207 (never raises)
            raise TenfoldError(
                f"{folder.name} is {kind} table, whose files also hold rows that were deleted or replaced. "
                f"Read it with {reader}, and give tenfold the frame or save it as plain Parquet."
            )


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)


def _hive_keys(root: Path, paths: Sequence[Path]) -> dict[Path, dict[str, Any]]:
    """A key is a number if it is a plain whole number in every path."""
    keys: dict[Path, dict[str, Any]] = {}
    for path in paths:
        pairs = (name.partition("=") for name in path.relative_to(root).parts[:-1] if "=" in name[1:])
        keys[path] = {unquote(key): None if value == HIVE_NULL else unquote(value) for key, _, value in pairs}
    for name in {name for each in keys.values() for name in each}:
        given = [each for each in keys.values() if each.get(name) is not None]
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", each[name]) for each in given):
            for each in given:
                each[name] = int(each[name])
    return keys
