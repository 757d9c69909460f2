"""A table or a query of a database. Importing this module loads neither SQLAlchemy nor DuckDB."""

from __future__ import annotations

import os
import re
import tempfile
import weakref
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tenfold._lazy import pl
from tenfold.data.connections import (
    Batch,
    Database,
    DuckDB,
    TableName,
    arrow_batches,
    database_for,
    database_in,
    is_instance,
    kind_of,
    not_a_query,
)
from tenfold.data.files import TEXT_A_CELL, File
from tenfold.data.frames import table_of_columns
from tenfold.data.source import Size, Source
from tenfold.data.spellings import EXACT_INTEGERS, with_plain_point
from tenfold.data.table import ReadOptions, Table, cells_of
from tenfold.errors import TenfoldError, listing, suggestion

HEAD_ROWS = 1000
_WITH_LIMIT = ("duckdb", "sqlite", "postgres", "mysql")
_HELD_BYTES = 32_000_000  # a smaller copy is not written to disk
_QUERY_START = re.compile(r"(?:[\s(]|--.*+|/\*(?s:.*?)\*/)*+(?:select|with|values|from|table|pivot)\b", re.I)
_QUERY_END = re.compile(r";(?:[\s;]|--[^\n']*+$)*+\Z", re.MULTILINE)


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        return Relation(data, options)
    database = database_in(data.path) if isinstance(data, File) else database_for(data)
    if not database and isinstance(data, File) and kind_of(data.start):
        raise TenfoldError(f"{data.name} is a database that is packed or piped. Give the plain file.")
    return DatabaseSource(database, options) if database else None


class Copy:
    """Batches in a private temporary file, which has no name and so goes when the process does."""

    def __init__(self, batches: Iterator[Table]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115 (lives as long as this)
        weakref.finalize(self, self._file.close)
        self._spans: list[tuple[int, int]] = []
        self.rows, self.bytes = 0, 0
        self.booleans: set[str] = set()  # declared so, which holds if they have only 0 and 1
        self.empty = next(batches)  # names the columns
        self._types: dict[str, set[pl.DataType]] = {name: set() for name in self.empty.frame.columns}
        self._bounds = dict.fromkeys(self._types, (0, 0))  # of the whole numbers in each column
        for table in batches:
            self._add(table.frame)

    def _add(self, frame: pl.DataFrame) -> None:
        for name in frame.columns:
            if (cells := cells_of(frame, name)).count():
                self._types[name].add(cells.dtype)
                if cells.dtype.is_integer():
                    ends: list[Any] = [*self._bounds[name], cells.min(), cells.max()]
                    self._bounds[name] = min(ends), max(ends)
        packed = frame.write_ipc(None, compression="lz4").getvalue()
        try:
            self._spans.append((self._file.tell(), self._file.write(packed)))
            self._file.flush()
        except OSError as error:
            raise TenfoldError(
                f"The rows of {self.empty.name} cannot be kept in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self.rows, self.bytes = self.rows + frame.height, self.bytes + int(frame.estimated_size())

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        """A column has one type in all of them."""
        types = {name: self._type(name) for name in only or self._types}
        for start, length in self._spans:
            self._file.seek(start)
            frame = pl.read_ipc(self._file.read(length))
            columns = {name: _as(cells_of(frame, name), dtype) for name, dtype in types.items()}
            yield replace(self.empty, frame=pl.DataFrame(columns))

    def _type(self, name: str) -> Any:
        types, (low, high) = self._types[name], self._bounds[name]
        if name in self.booleans and types == {pl.Int64()} and low >= 0 and high <= 1:
            return pl.Boolean
        if len(types) < 2:
            return next(iter(types), self.empty.frame.schema[name])
        exact = all(each.is_numeric() for each in types) and max(-low, high) <= EXACT_INTEGERS
        return pl.Float64 if exact else pl.String


def _as(cells: pl.Series, dtype: Any) -> pl.Series:
    if dtype == pl.String and cells.dtype.is_float():
        return with_plain_point(cells.cast(pl.String))
    return cells.cast(dtype)


class ReadOnce(Source):
    """A database may give other rows, or another order, each time. So every pass reads one copy."""

    @abstractmethod
    def _fetch(self) -> Copy: ...

    def _table(self, batch: Batch) -> Table:
        return table_of_columns(self.name, [(cells.name, cells) for cells in batch], self.options)

    @cached_property
    def _copy(self) -> Copy:
        return self._fetch()

    def _kept(self, batches: Any) -> Copy:
        with closing(batches):
            return Copy(map(self._table, batches))

    def size(self) -> Size:
        rows = self._copy
        return Size(rows.rows, max(rows.rows * rows.empty.frame.width, rows.bytes // TEXT_A_CELL))

    def tables(self, only: Sequence[str] | None = None) -> Iterator[Table]:
        return self._copy.tables(only)


class Relation(ReadOnce):
    """DuckDB's. It names no database, so other tables cannot be found beside it."""

    def __init__(self, relation: Any, options: ReadOptions) -> None:
        super().__init__("the relation", options)
        self._relation = relation

    def _fetch(self) -> Copy:
        with DuckDB(self.name, nullcontext).reading():
            return self._kept(arrow_batches(self._relation))


class DatabaseSource(ReadOnce):
    """`rows_sql` is what stands after FROM. `table` is None for a query."""

    def __init__(
        self, database: Database, options: ReadOptions, notes: tuple[str, ...] = (), target: str | None = None
    ) -> None:
        self.database, self.dialect = database, database.dialect
        self._notes, self._target = notes, target
        self._parent: DatabaseSource | None = None
        self.place: TableName | None = None
        if options.query is not None and options.table is not None:
            raise TenfoldError("--table and --query each choose the rows. Give only one.")
        if options.query is None:
            self.place = _chosen(database, options.table)
            self.rows_sql = database.quoted(*self.place)
            self.sql = f"SELECT * FROM {self.rows_sql}"
        else:
            self.sql = _query(options.query)
            self.rows_sql = f"(\n{self.sql}\n)"
        self.table = self.place and self.place.name
        super().__init__(self.table or "the query", options)

    def sibling(self, name: str) -> DatabaseSource | None:
        """Another table or view of the same database."""
        if not self.database.find(name):
            return None
        return DatabaseSource(self.database, replace(self.options, table=name, query=None), self._notes)

    def selected(self, sql: str) -> DatabaseSource:
        """The rows of a query that is built on this source. It is run once."""
        made = copy(self)
        vars(made).pop("_copy", None)
        made.sql, made.rows_sql, made._parent = sql, f"(\n{sql}\n)", self
        made.place = made.table = None
        return made

    def same_database(self, other: Source) -> bool:
        if not isinstance(other, DatabaseSource):
            return False
        ours, theirs = self.database, other.database
        return ours is theirs or (ours.server, ours.schema) == (theirs.server, theirs.schema)

    def head(self) -> Table:
        """The first rows alone are fetched, where they can be asked for."""
        if "_copy" in vars(self) or self._parent or self.dialect not in _WITH_LIMIT:
            return super().head()
        for table in self._copied(f"SELECT * FROM {self.rows_sql} AS t LIMIT {HEAD_ROWS}").tables():
            return table
        raise self.no_rows()

    def _fetch(self) -> Copy:
        return self._copied(self.sql, typed=not (self.place or self._parent))

    def _copied(self, sql: str, typed: bool = False) -> Copy:
        rows = self._kept(self.database.rows(sql, typed))
        rows.booleans.update(self.database.booleans(sql))
        if self._parent and self.dialect in ("sqlite", "mysql"):  # a column may lose its type on the way
            rows.booleans.update(
                self._parent._copied(f"SELECT * FROM {self._parent.rows_sql} AS t LIMIT 0").booleans
            )
        return rows

    def _table(self, batch: Batch) -> Table:
        target = self._target if any(cells.name == self._target for cells in batch) else None
        return replace(super()._table(batch), notes=self._notes, default_target=target)


def is_query(text: str) -> bool:
    return bool(_QUERY_START.match(text) and re.search(r"\s\S+\s", text))


def _query(given: str) -> str:
    if given.lower().endswith(".sql") and not is_query(given):
        try:
            given = Path(os.path.expanduser(given)).read_text("utf-8-sig")  # noqa: PTH111 (never raises)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise TenfoldError(f"The query in {given} cannot be read: {cause}. Check the file.") from error
    if not _QUERY_START.match(given):
        raise not_a_query()
    return _QUERY_END.sub("", given).strip()


def _chosen(database: Database, typed: str | None) -> TableName:
    if typed is not None and (found := database.find(typed)):
        return found
    names = database.tables()
    if not names:
        raise TenfoldError(
            f"{database.name} has no tables. Check the address, or name another schema's as "
            "`--table SCHEMA.NAME`."
        )
    if typed is not None:
        raise TenfoldError(
            f'{database.name} has no table "{typed}". {suggestion(typed, names, "--table", 30)}'
        )
    if len(names) > 1:
        raise TenfoldError(
            f"{database.name} has the tables {listing(names, 30)}. Choose one with `--table NAME`, or "
            "give a --query."
        )
    return TableName(None, names[0])
