"""A Parquet file, or a folder of them, with the types that pandas notes beside the columns."""

import glob
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl
import polars.selectors as cs

from tenfold.data.files import TEXT_A_CELL, File, Stamp, check_unchanged, stamp_of
from tenfold.data.frames import table_of_columns, to_series
from tenfold.data.source import Size, Source, batch_rows, stacked
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, listing

# Otherwise polars refuses a zone such as +05:30. Moments are stored in UTC, so no zone is needed.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # an unnamed one is stored as a column
SUFFIXES = (".parquet", ".pq", ".parq")
MEASURED_ROWS = 100  # at a file's start, middle and end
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
    stamp: Stamp  # of the file when its rows were counted

    @property
    def bytes(self) -> int:
        """Of the whole file."""
        return self.stamp[0] if self.stamp else 0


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
        table = _table(self.name, stacked(self.name, frames), options)
        return replace(table, numbers=self.first + np.arange(self.rows))


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if isinstance(data, str | os.PathLike) and os.path.isdir(folder := os.path.expanduser(data)):  # noqa: PTH111, PTH112 (never raise)
        return ParquetFiles(folder, options)
    if not isinstance(data, File):
        return None
    if _is_parquet(data.path):
        return ParquetFiles(data.path, options)
    if data.suffix in SUFFIXES or (data.start.startswith(b"PAR1") and b"\0" in data.start):
        return data.held(_read_content)  # it is gzipped, piped or damaged
    return None


class ParquetFiles(Source):
    """A file, or those of a folder in the order of their paths. Opening reads only the footers."""

    def __init__(self, given: str | os.PathLike[str], options: ReadOptions) -> None:
        self.root = root = Path(os.path.abspath(given))  # noqa: PTH100 (keeps a link's own name)
        super().__init__(root.name, options)
        paths = _files_in(root) if root.is_dir() else [root]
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
        self.files, self.columns = tuple(files), columns or ()
        self.rows = sum(file.rows for file in files)

    def size(self) -> Size:
        stored = sum(file.bytes for file in self.files)
        return Size(self.rows, max(self.rows * len(self.columns), stored // TEXT_A_CELL))

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        return (part.read(self.options, only) for part in self.parts())

    def batches(
        self, only: Sequence[str] | None = None, shuffled: bool = False
    ) -> Iterator[tuple[int, Table]]:
        if not shuffled:
            return super().batches(only)
        parts = self.parts()
        order = np.random.default_rng(0).permutation(len(parts))
        return ((parts[at].first, parts[at].read(self.options, only)) for at in order)

    def whole(self) -> Table:
        """In one part, since a row group that several parts share is decoded for each."""
        if not self.rows:
            raise self.no_rows()
        return self.annotated(Part(self.name, self.files, self.columns, 0).read(self.options))

    def annotated(self, table: Table) -> Table:
        with _reading(self.files[0].path, self.files[0].stamp):
            return _with_pandas_categories(table, self.files[0].path)

    @cached_property
    def _cells_a_row(self) -> int:
        """Long cells count as several. A footer gives only packed sizes, so some rows are measured."""
        densest = max(self.files, key=lambda file: file.rows and file.bytes / file.rows)
        sizes = [densest.bytes / max(densest.rows, 1)]
        with _reading(densest.path, densest.stamp):
            scan = _scan(densest.path).select(cs.string() | cs.binary() | cs.nested())
            for start in {0, densest.rows // 2, max(densest.rows - MEASURED_ROWS, 0)}:
                rows = scan.slice(start, MEASURED_ROWS).collect()
                sizes.append(rows.estimated_size() / max(rows.height, 1))
        return max(len(self.columns), int(max(sizes) // TEXT_A_CELL))

    def parts(self, across_files: bool = True, added: int = 0) -> list[Part]:
        """`added` cells are to be held for each row."""
        step = batch_rows(self._cells_a_row + added)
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
            parts.append(Part(self.name, tuple(pieces), self.columns, first))
            first += parts[-1].rows
        return parts


@contextmanager
def _reading(path: Path, stamp: Stamp) -> Iterator[None]:
    """A file is opened anew for each part. If it has changed, that is the cause of any other error."""
    try:
        with _explaining_errors(path.name):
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
    return sorted(
        paths, key=lambda path: [re.sub(r"\d+", lambda n: n[0].zfill(20), name) for name in path.parts]
    )


def _refuse_table_format(folder: Path) -> None:
    for kind, (sign, reader) in TABLE_FORMATS.items():
        if glob.glob(sign, root_dir=folder):  # noqa: PTH207 (never raises)
            raise TenfoldError(
                f"{folder.name} is {kind} table, whose files also hold rows that were deleted or replaced. "
                f"Read it with {reader}, and give tenfold the frame or save it as plain Parquet."
            )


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


def _read_content(file: File) -> Table:
    name, content, options = file.name, file.content(), file.options
    with _explaining_errors(name):
        table = _table(name, pl.read_parquet(content), options)
        return _with_pandas_categories(table, content)


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise TenfoldError(
            f"{name} is not a whole Parquet file, or has a type that cannot be read ({cause}). Copy or "
            "save it again."
        ) from error


def _table(name: str, frame: pl.DataFrame, options: ReadOptions) -> Table:
    columns = [cells for cells in frame.get_columns() if not PANDAS_INDEX.fullmatch(cells.name)]
    return table_of_columns(name, [(cells.name, cells) for cells in columns], options)


def _with_pandas_categories(table: Table, content: bytes | Path) -> Table:
    ordered = {}
    with suppress(ValueError, KeyError, TypeError):  # what another writer put there is passed over
        columns = json.loads(pl.read_parquet_metadata(_opened(content))["pandas"])["columns"]
        ordered = {
            each["field_name"]: each["metadata"]["ordered"]
            for each in columns
            if each["pandas_type"] == "categorical" and each["field_name"] in table.frame
        }
    orders = {name: _order(table.frame[name], content) for name in ordered if ordered[name]}
    notes = table.notes
    if lost := [name for name, levels in orders.items() if not levels]:
        notes += (
            f"The order of {listing(lost)} can be read only with pyarrow, so it was not used. Run "
            "`pip install pyarrow`, or give it with `--order`.",
        )
    return replace(
        table,
        notes=notes,
        declared_categories=table.declared_categories.union(ordered),
        declared_orders={**table.declared_orders, **{name: each for name, each in orders.items() if each}},
    )


def _order(cells: pl.Series, content: bytes | Path) -> tuple[str, ...]:
    """That of texts is in the column's dictionary, which polars does not give. Numbers have their own."""
    if cells.dtype != pl.String:
        return tuple(cells.alias("cells").drop_nulls().unique().sort().cast(pl.String))
    if not find_spec("pyarrow"):
        return ()
    from pyarrow import parquet

    chunks = parquet.ParquetFile(_opened(content)).read([cells.name]).column(0).chunks
    levels = (
        level for chunk in chunks if hasattr(chunk, "dictionary") for level in chunk.dictionary.to_pylist()
    )
    return tuple(to_series(list(dict.fromkeys(levels)), "levels").cast(pl.String))


def _opened(content: bytes | Path) -> io.BytesIO | Path:
    return content if isinstance(content, Path) else io.BytesIO(content)
