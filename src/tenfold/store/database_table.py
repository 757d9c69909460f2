"""Writing rows to a table of a database: all of them, or none."""

import os
import re
import sqlite3
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tenfold.data.addresses import is_address
from tenfold.data.connections import (
    Database,
    DuckDB,
    Server,
    SQLite,
    TableName,
    database_for,
    database_in,
    duckdb_connection,
    execute,
    file_of_url,
    matching,
    needed,
)
from tenfold.data.database import DatabaseSource
from tenfold.data.frames import as_text
from tenfold.data.source import Source
from tenfold.data.table import cells_of
from tenfold.errors import TenfoldError, listing
from tenfold.export.dialects import DIALECTS

ENDINGS: dict[str, type[SQLite] | type[DuckDB]] = {
    **dict.fromkeys((".db", ".sqlite", ".sqlite3"), SQLite),
    **dict.fromkeys((".duckdb", ".ddb"), DuckDB),
}
_INSERTED_ROWS = 10_000  # at a time, as Python objects
_LOCK_SECONDS = 30  # for which SQLite waits for other programs


def names_database(out: str) -> bool:
    """A file that is named as a table is taken for one."""
    path = Path(os.path.expanduser(out))  # noqa: PTH111 (never raises)
    if is_address(out) or path.suffix.lower() in ENDINGS:
        return True
    return path.suffix.lower() not in (".csv", ".tsv", ".parquet") and database_in(path) is not None


class Destination:
    """It is checked when it is made, so before any work. `inputs` are all that the command reads."""

    def __init__(
        self, out: str, table: str, inputs: Iterable[Source], append: bool = False, overwrite: bool = False
    ) -> None:
        database, self._new_file = _database(out)
        found = None if self._new_file else database.find(table)
        self.database, self._exists, self._append = database, found is not None, append
        self.place = found or (TableName(None, table) if self._new_file else database.place(table))
        self.name = f'"{".".join(filter(None, self.place))}" in {database.name}'
        if found is None:
            return
        if any(isinstance(each, DatabaseSource) and self._is_read_by(each) for each in inputs):
            raise TenfoldError(
                f"{self.name} is an input of this command, or is named in the SQL of one. Choose another "
                "--out-table."
            )
        if found.name not in database.tables(found.schema, views=False):
            raise TenfoldError(f"{self.name} is a view. Give a table as --out-table.")
        if not (append or overwrite):
            raise TenfoldError(
                f"{self.name} exists. Add `--append` to add to its rows, or `--overwrite` to replace them."
            )

    def _is_read_by(self, source: DatabaseSource) -> bool:
        """By the names in its SQL and in that of the views below it, which errs on the safe side."""
        if source.database.server != self.database.server:
            return False
        if source.place and source.place.name.casefold() == self.place.name.casefold():
            schemas = {
                source.place.schema or source.database.schema,
                self.place.schema or self.database.schema,
            }
            if None in schemas or len(schemas) == 1:
                return True
        elif not source.place and _mentions(source.sql, self.place.name):
            return True
        below, texts = source.database.definitions(), [source.table or source.sql]
        for text in texts:  # which grows
            texts += [sql for name, sql in below if sql not in texts and _mentions(text, name)]
        return any(_mentions(text, self.place.name) for text in texts[1:])

    def write(self, batches: Iterable[pl.DataFrame]) -> int:
        """Gives the number of rows."""
        frames = map(_plain, batches)
        first = next(frames)  # the inputs have now been read and closed, and one may be this same file
        self._check_names(first.columns)
        rows, outcome = 0, "Nothing was changed."
        try:
            with self._writer() as writer:
                place = self._prepared(writer, first)
                for frame in chain([first], frames):
                    writer.insert(place, frame)
                    rows += frame.height
                if isinstance(writer, _ServerWriter):  # whose answer may be lost
                    outcome = "That was at the commit, so it holds either all of the new rows or none."
                writer.commit()
        except Exception as error:
            if (said := self.database.complaint(error)) is None:
                raise
            raise TenfoldError(f"{self.name} cannot be written: {said} {outcome}") from None
        return rows

    def _prepared(self, writer: "_Writer", frame: pl.DataFrame) -> TableName:
        """Where the rows go. A table with the right columns stays, with its indexes, grants and views."""
        if not self._exists:
            return writer.create(self.place, frame, replacing=False)
        columns = writer.columns(self.place)
        lacking = [name for name in frame.columns if not self._column(name, columns)]
        if self._append and lacking:
            raise TenfoldError(
                f"{self.name} lacks {listing(lacking)}, so these rows cannot be added. Use the options that "
                "made it, or another --out-table."
            )
        undone = writer.rolls_back(self.place)
        if self._append and not undone:
            raise TenfoldError(
                f"{self.name} has an engine with no transactions, so a failure would leave part of the rows. "
                "Change it with `ALTER TABLE ... ENGINE = InnoDB`."
            )
        if not self._append and (lacking or len(columns) != frame.width or not undone):
            return writer.create(self.place, frame, replacing=True)
        if not self._append:
            writer.run(f"DELETE FROM {self.database.quoted(*self.place)}")
        return self.place

    def _column(self, name: str, columns: list[str]) -> bool:
        dialect = DIALECTS.get(self.database.dialect)
        return bool(matching(name, columns)) if dialect and dialect.ignores_case else name in columns

    def _check_names(self, columns: list[str]) -> None:
        """A database would cut these names short, or number them, and say nothing."""
        if not (dialect := DIALECTS.get(self.database.dialect)):
            return
        most = dialect.longest_name
        if long := [name for name in (self.place.name, *columns) if most and len(name.encode()) > most]:
            raise TenfoldError(
                f"{dialect.title} allows names of {most} bytes, and not {listing(long)}. Use a shorter "
                "name, or write to a file."
            )
        folded = [name.lower() if dialect.ignores_case else name for name in columns]
        if alike := [name for name, each in zip(columns, folded, strict=True) if folded.count(each) > 1]:
            raise TenfoldError(
                f"{dialect.title} takes {listing(alike)} for one column. Rename one, or write to a file."
            )

    @contextmanager
    def _writer(self) -> Iterator["_Writer"]:
        """What is not committed is rolled back as the connection closes."""
        database = self.database
        if isinstance(database, Server):
            with (
                database.engine.connect() as connection,
                closing(_ServerWriter(database, connection)) as writer,
            ):
                yield writer
            return
        assert isinstance(database, SQLite | DuckDB) and database.path
        with _appearing(database.path, self._new_file) as path:
            if isinstance(database, DuckDB):
                with duckdb_connection(path, read_only=False) as connection:
                    yield _DuckDBWriter(database, connection.begin())
            else:
                with closing(sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)) as connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield _SQLiteWriter(database, connection)


class _Writer(ABC):
    """One transaction."""

    def __init__(self, database: Database, connection: Any) -> None:
        self.database, self.connection, self.quoted = database, connection, database.quoted

    @abstractmethod
    def _create(self, place: TableName, frame: pl.DataFrame) -> None: ...

    @abstractmethod
    def insert(self, place: TableName, frame: pl.DataFrame) -> None: ...

    def run(self, sql: str) -> Any:
        return self.connection.execute(sql)

    def columns(self, place: TableName) -> list[str]:
        return [each[0] for each in self.run(f"SELECT * FROM {self.quoted(*place)} LIMIT 0").description]

    def rolls_back(self, place: TableName) -> bool:
        return True

    def create(self, place: TableName, frame: pl.DataFrame, replacing: bool) -> TableName:
        if replacing:
            self.run(f"DROP TABLE {self.quoted(*place)}")
        self._create(place, frame)
        return place

    def commit(self) -> None:
        self.connection.commit()


class _SQLiteWriter(_Writer):
    def _create(self, place: TableName, frame: pl.DataFrame) -> None:
        types: dict[Any, str] = {pl.Int64: "INTEGER", pl.Float64: "REAL", pl.Decimal: "NUMERIC"}
        types |= {pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP", pl.Binary: "BLOB"}
        columns = (
            f"{self.quoted(name)} {types.get(dtype.base_type(), 'TEXT')}"
            for name, dtype in frame.schema.items()
        )
        self.run(f"CREATE TABLE {self.quoted(*place)} ({', '.join(columns)})")

    def insert(self, place: TableName, frame: pl.DataFrame) -> None:
        names, marks = ", ".join(map(self.quoted, frame.columns)), ", ".join("?" * frame.width)
        cells = [
            _as_texts(each) if each.dtype.is_temporal() or each.dtype.is_decimal() else each for each in frame
        ]
        rows = pl.DataFrame(cells).iter_rows()
        self.connection.executemany(f"INSERT INTO {self.quoted(*place)} ({names}) VALUES ({marks})", rows)


class _DuckDBWriter(_Writer):
    def _create(self, place: TableName, frame: pl.DataFrame) -> None:
        self._with(frame.clear(), f"CREATE TABLE {self.quoted(*place)} AS")

    def insert(self, place: TableName, frame: pl.DataFrame) -> None:
        self._with(frame, f"INSERT INTO {self.quoted(*place)} BY NAME")

    def _with(self, frame: pl.DataFrame, statement: str) -> None:
        self.connection.register(rows := _unused_name(), frame.to_arrow())
        self.run(f"{statement} SELECT * FROM {rows}")
        self.connection.unregister(rows)


class _ServerWriter(_Writer):
    """MySQL commits whenever a table is made or dropped. So it fills a spare table, and renames that."""

    database: Server
    _made: TableName | None = None  # outside the transaction, so that a failure has to drop it
    _renames = ""

    def run(self, sql: str) -> Any:
        return execute(self.connection, sql)

    def columns(self, place: TableName) -> list[str]:
        with self.run(f"SELECT * FROM {self.quoted(*place)} WHERE 1 = 0") as result:
            return list(result.keys())

    def rolls_back(self, place: TableName) -> bool:
        if self.database.dialect != "mysql":
            return True
        asked = (
            "SELECT transactions FROM information_schema.tables JOIN information_schema.engines "
            "USING (engine) WHERE table_schema = COALESCE(%s, DATABASE()) AND table_name = %s"
        )
        return self.connection.exec_driver_sql(asked, tuple(place)).scalar() == "YES"

    def create(self, place: TableName, frame: pl.DataFrame, replacing: bool) -> TableName:
        if self.database.dialect == "postgres":
            return super().create(place, frame, replacing)
        if self.database.dialect == "mysql":
            spare, old = (place._replace(name=_unused_name()) for _ in range(2))
            moves = [(place, old)] * replacing + [(spare, place)]
            self._renames = ", ".join(f"{self.quoted(*one)} TO {self.quoted(*other)}" for one, other in moves)
            self._create(spare, frame)
            self._made, self._old = spare, old
            return spare
        if replacing:
            raise TenfoldError(
                f'"{place.name}" has other columns, and this database may not undo dropping it. Drop it '
                "yourself, or choose another --out-table."
            )
        self._create(place, frame)
        self._made = place
        return place

    def _create(self, place: TableName, frame: pl.DataFrame) -> None:
        self._table(place, frame).create(self.connection)

    def insert(self, place: TableName, frame: pl.DataFrame) -> None:
        table = self._table(place, frame)
        for rows in frame.iter_slices(_INSERTED_ROWS):
            records = [dict(zip(table.columns.keys(), row, strict=True)) for row in rows.iter_rows()]
            self.connection.execute(table.insert(), records)

    def commit(self) -> None:
        self.connection.commit()
        if self._renames:
            self.run(f"RENAME TABLE {self._renames}")  # all or none
        self._made = self._old if self._renames else None

    def close(self) -> None:
        """Through a new connection, since this one may be lost."""
        from sqlalchemy.exc import SQLAlchemyError

        self.connection.invalidate()  # which ends its transaction, and frees its locks
        if self._made:
            with suppress(SQLAlchemyError), self.database.engine.begin() as connection:
                execute(connection, f"DROP TABLE IF EXISTS {self.quoted(*self._made)}")

    def _table(self, place: TableName, frame: pl.DataFrame) -> Any:
        """Each column has a plain key, which names its values in a statement."""
        import sqlalchemy as sql
        from sqlalchemy.dialects import mysql

        def kind(dtype: Any) -> Any:
            if dtype.is_decimal():
                return sql.Numeric(38, dtype.scale)
            if dtype == pl.Datetime:
                return sql.DateTime(bool(dtype.time_zone)).with_variant(
                    mysql.DATETIME(fsp=6), "mysql", "mariadb"
                )
            plain = {
                pl.Int64: sql.BigInteger,
                pl.Float64: sql.Double,
                pl.Boolean: sql.Boolean,
                pl.Date: sql.Date,
                pl.Binary: sql.LargeBinary,
            }
            text = sql.UnicodeText().with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql", "mariadb")
            return plain.get(dtype.base_type(), text)

        columns = (
            sql.Column(name, kind(dtype), key=f"c{at}", quote=True)
            for at, (name, dtype) in enumerate(frame.schema.items())
        )
        return sql.Table(
            place.name, sql.MetaData(), *columns, schema=place.schema, quote=True, quote_schema=True
        )


def _database(out: str) -> tuple[Database, bool]:
    """And whether it is a file that has yet to be made."""
    path = file_of_url(out) or (None if is_address(out) else Path(os.path.expanduser(out)))  # noqa: PTH111 (never raises)
    if path is None:
        database = database_for(out)
        if not isinstance(database, Server):
            raise TenfoldError("--out is no database's URL. Write it like postgresql://user@host/database.")
        return database, False
    if found := database_in(path):
        return found, False
    if _is_taken(path):
        raise TenfoldError(f"--out {path} exists, and is no SQLite or DuckDB file. Choose another name.")
    kind = ENDINGS.get(f".{out[:6]}" if file_of_url(out) else path.suffix.lower())
    if kind is None:
        raise TenfoldError(
            "--out-table is for a database. Give --out a URL, or end it in .sqlite or .duckdb."
        )
    if not os.path.isdir(path.parent):  # noqa: PTH112 (never raises)
        raise TenfoldError(f"There is no folder {path.parent}. Make it, or choose another --out.")
    if kind is DuckDB:
        for module in ("duckdb", "pyarrow"):
            needed(module, path.name)
    return kind.of_file(path), True


def _is_taken(path: Path) -> bool:
    """An empty file is SQLite's form of an empty database."""
    return os.path.exists(path) and not (path.is_file() and path.stat().st_size == 0)  # noqa: PTH110 (never raises)


@contextmanager
def _appearing(path: Path, is_new: bool) -> Iterator[Path]:
    """A new file gets its name only when it is whole."""
    if not is_new:
        yield path
        return
    with TemporaryDirectory(".partial", f".{path.name}.", path.parent) as folder:
        yield Path(folder, path.name)
        if _is_taken(path):
            raise TenfoldError(f"Another program has made {path} meanwhile. Run the same command again.")
        Path(folder, path.name).replace(path.resolve())


def _mentions(sql: str, name: str) -> bool:
    spellings = {name, *(name.replace(mark, mark * 2) for mark in "\"`']")}
    return any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", sql, re.IGNORECASE) for each in spellings)


def _unused_name() -> str:
    return f"tenfold_{uuid.uuid4().hex[:12]}"


def _plain(frame: pl.DataFrame) -> pl.DataFrame:
    """In the types that every database has."""

    def plain(cells: pl.Series) -> pl.Series:
        dtype = cells.dtype
        if dtype in (pl.UInt64, pl.Int128):
            return cells.cast(pl.Decimal(38, 0))
        if dtype.is_integer() or dtype.is_float():
            return cells.cast(pl.Int64 if dtype.is_integer() else pl.Float64)
        if isinstance(dtype, pl.Datetime):
            return cells.dt.cast_time_unit("us")
        return cells if dtype in (pl.String, pl.Boolean, pl.Date, pl.Decimal, pl.Binary) else _as_texts(cells)

    return pl.DataFrame({name: plain(cells_of(frame, name)) for name in frame.columns})


def _as_texts(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, [as_text(cell) for cell in cells.to_list()], pl.String)
