"""A database of any kind: its names, and its rows through a connection that cannot write.

SQLite needs only the standard library. DuckDB and SQLAlchemy are imported when they are used.
"""

from __future__ import annotations

import os
import re
import sqlite3
import sys
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tenfold._lazy import pl
from tenfold.data.addresses import is_address, without_password
from tenfold.data.frames import to_series
from tenfold.data.source import batch_rows
from tenfold.errors import TenfoldError

Batch = list["pl.Series"]  # not a frame, since a query may repeat a name
Connect = Callable[[], AbstractContextManager[Any]]

_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql"}
_SCHEMES = {"postgres": "postgresql", "mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
_PACKAGES = {"psycopg": '"psycopg[binary]"', "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
_FILE_SCHEMES = ("http://", "https://", "ftp://", "file://", "s3://", "gs://")
_SECRET_KEY = re.compile("pass|pwd|secret|token|key|odbc_connect|conninfo|dsn", re.IGNORECASE)
_MYSQL_TINYINT, _MYSQL_BIT = 1, 16  # type codes. With a width of 1, each is what MySQL has for a boolean
_NOT_IN_POLARS = ("time with time zone", "bit", "bignum", "union", "uhugeint", "variant", "geometry")


class TableName(NamedTuple):
    schema: str | None  # None for the connection's own
    name: str


class Database(ABC):
    """Between two uses it holds no transaction and no lock."""

    dialect: str
    quotes = '""'

    def __init__(self, name: str, connect: Connect) -> None:
        self.name, self._connect = name, connect  # the name holds no password

    @abstractmethod
    def tables(self, schema: str | None = None, views: bool = True) -> list[str]: ...

    @abstractmethod
    def definitions(self) -> list[tuple[str, str]]:
        """The name and the SQL of each view, in every schema."""

    @abstractmethod
    def rows(self, sql: str, typed: bool = False) -> Iterator[Batch]:
        """The first batch is empty, and names the columns. `typed` says that the user wrote the statement."""

    @property
    @abstractmethod
    def server(self) -> object:
        """Equal for two databases that may share tables, however each was reached."""

    @property
    def schema(self) -> str | None:
        """Which of the server's databases this is, if it can read the others."""
        return None

    @abstractmethod
    def complaint(self, error: Exception) -> str | None:
        """The database's own words, or None for an error that is not its own."""

    def schemas(self) -> list[str]:
        return []

    def booleans(self, sql: str) -> Collection[str]:
        """Of a query that has been read, the columns that are declared as booleans but come as 0 and 1."""
        return ()

    def quoted(self, *parts: str | None) -> str:
        start, end = self.quotes[0], self.quotes[1]
        return ".".join(start + part.replace(end, end * 2) + end for part in parts if part)

    def find(self, typed: str) -> TableName | None:
        """The table of that name, else the only one that differs by letter case, else SCHEMA.TABLE."""
        if name := matching(typed, self.tables()):
            return TableName(None, name)
        place = self.place(typed)
        name = place.schema and matching(place.name, self.tables(place.schema))
        return TableName(place.schema, name) if name else None

    def place(self, typed: str) -> TableName:
        """A dot is part of the name, unless it follows the name of a schema."""
        before, dot, after = typed.partition(".")
        schema = matching(before, self.schemas()) if dot and after else None
        return TableName(schema, after if schema else typed)

    @contextmanager
    def reading(self) -> Iterator[Any]:
        try:
            with self._connect() as connection:
                yield connection
        except Exception as error:
            if (said := self.complaint(error)) is None:
                raise
            raise TenfoldError(f"{self.name} cannot be read: {said}") from None


class SQLite(Database):
    dialect = "sqlite"
    path: Path | None = None

    @classmethod
    def of_file(cls, path: Path) -> SQLite:
        def connect() -> AbstractContextManager[sqlite3.Connection]:
            # In WAL mode, a read-only connection would leave two new files behind.
            with path.open("rb") as file:
                tidies = file.read(19)[18:] == b"\2" and not Path(f"{path.resolve()}-wal").exists()
            mode = "ro" if not tidies else "rw" if os.access(path, os.W_OK) else "ro&immutable=1"
            connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)
            connection.set_progress_handler(lambda: 0, 1_000_000)  # Python sees Ctrl-C only while it runs
            return closing(connection)

        database = cls(path.name, connect)
        database.path = path
        return database

    def tables(self, schema: str | None = None, views: bool = True) -> list[str]:
        found = self._catalog("'table', 'view'" if views else "'table'")
        return [name for name, _ in found if not name.startswith("sqlite_")]

    def definitions(self) -> list[tuple[str, str]]:
        return self._catalog("'view'")

    def rows(self, sql: str, typed: bool = False) -> Iterator[Batch]:
        with self._cursor() as cursor:
            (before,) = cursor.execute("PRAGMA query_only").fetchone()
            cursor.execute("PRAGMA query_only = 1")
            try:
                cursor.execute(sql)
                yield from _fetched(cursor, [each[0] for each in cursor.description])
            finally:
                cursor.execute(f"PRAGMA query_only = {before:d}")

    def booleans(self, sql: str) -> Collection[str]:
        """Only a view tells the declared types of a query. A temporary one is not in the database."""
        with self._cursor() as cursor, suppress(sqlite3.Error):  # `rows` reports what is wrong
            cursor.execute(f"CREATE TEMP VIEW tenfold_types AS {sql}")
            try:
                columns = cursor.execute("PRAGMA temp.table_info(tenfold_types)").fetchall()
            finally:
                cursor.execute("DROP VIEW temp.tenfold_types")
            return [name for _, name, declared, *_ in columns if declared.upper().startswith("BOOL")]
        return ()

    @cached_property
    def server(self) -> object:
        with self._cursor() as cursor:
            file = cursor.execute("PRAGMA database_list").fetchall()[0][2]
            return _file_identity(file) if file else id(cursor.connection)

    def complaint(self, error: Exception) -> str | None:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        return _sentence(error) if isinstance(error, sqlite3.Error | OSError) else None

    def _catalog(self, types: str) -> list[tuple[str, str]]:
        parts = (
            f"SELECT name, sql FROM {each}.sqlite_master WHERE type IN ({types})" for each in ("main", "temp")
        )
        with self._cursor() as cursor:
            return sorted(cursor.execute(" UNION ".join(parts)))

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        with self.reading() as connection, closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            yield cursor


class DuckDB(Database):
    dialect = "duckdb"
    path: Path | None = None

    @classmethod
    def of_file(cls, path: Path) -> DuckDB:
        database = cls(path.name, partial(duckdb_connection, path))
        database.path = path
        return database

    def tables(self, schema: str | None = None, views: bool = True) -> list[str]:
        found = self._all(
            "SELECT DISTINCT table_name FROM information_schema.tables WHERE table_catalog IN "
            "(current_database(), 'temp') AND table_schema = COALESCE(?, current_schema()) "
            "AND (? OR table_type <> 'VIEW') ORDER BY 1",
            schema,
            views,
        )
        return [name for (name,) in found]

    def schemas(self) -> list[str]:
        found = self._all("SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()")
        return [name for (name,) in found]

    def definitions(self) -> list[tuple[str, str]]:
        return self._all("SELECT view_name, sql FROM duckdb_views() WHERE NOT internal")

    def rows(self, sql: str, typed: bool = False) -> Iterator[Batch]:
        with self.reading() as connection:
            # A read-only connection still lets COPY write a file, and the user's own may write anything.
            if [each.type.name for each in connection.extract_statements(sql)] != ["SELECT"]:
                raise not_a_query()
            yield from arrow_batches(connection.sql(sql))

    @cached_property
    def server(self) -> object:
        ((file,),) = self._all("SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
        with self.reading() as connection:
            return _file_identity(file) if file else id(connection)

    def complaint(self, error: Exception) -> str | None:
        if not isinstance(error, getattr(sys.modules.get("duckdb"), "Error", OSError) | OSError):
            return None
        if "different configuration" in str(error):
            return "this program has it open. Give that connection in place of the path."
        return _sentence(error)

    def _all(self, sql: str, *parameters: Any) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(sql, parameters).fetchall()


class Server(Database):
    """Whatever SQLAlchemy reaches, through an engine or the user's own connection."""

    def __init__(self, given: Any) -> None:
        self.engine = engine = given.engine
        connect = engine.connect if given is engine else partial(nullcontext, given)
        super().__init__(without_password(engine.url.render_as_string()), connect)
        self.dialect = _DIALECTS.get(engine.dialect.name, engine.dialect.name)
        self._flags: dict[str, list[str]] = {}  # by query, as its cursor described them
        preparer = engine.dialect.identifier_preparer
        self.quotes = preparer.initial_quote + preparer.final_quote

    def tables(self, schema: str | None = None, views: bool = True) -> list[str]:
        with self._inspector() as inspector:
            names = inspector.get_table_names(schema) + (inspector.get_view_names(schema) if views else [])
            if self.dialect == "postgres" and views:
                names += inspector.get_materialized_view_names(schema)
                names += inspector.get_foreign_table_names(schema)
                names += [] if schema else inspector.get_temp_table_names()
            return sorted(names)

    def schemas(self) -> list[str]:
        with self._inspector() as inspector:
            return inspector.get_schema_names()

    def definitions(self) -> list[tuple[str, str]]:
        sql = "SELECT table_name, view_definition FROM information_schema.views"
        if self.dialect == "postgres":  # where a partitioned table is like a view of its parts
            sql = (
                "SELECT viewname, definition FROM pg_views UNION ALL SELECT matviewname, definition FROM "
                "pg_matviews UNION ALL SELECT p.relname, c.relname::text FROM pg_inherits JOIN pg_class p ON "
                "p.oid = inhparent JOIN pg_class c ON c.oid = inhrelid"
            )
        elif self.dialect != "mysql":
            with self._inspector() as inspector:
                return [
                    (name, inspector.get_view_definition(name) or "") for name in inspector.get_view_names()
                ]
        with self._read_only() as connection:
            return [(name, text or "") for name, text in execute(connection, sql)]

    def rows(self, sql: str, typed: bool = False) -> Iterator[Batch]:
        with self._read_only() as connection:
            if typed and self.dialect in ("postgres", "mysql"):
                # Only one query can stand in brackets. It is run without them, or MySQL would not sort it.
                execute(connection, f"SELECT * FROM (\n{sql}\n) AS t LIMIT 0").close()
            with execute(connection, sql, stream_results=True) as result:
                names, described = list(result.keys()), getattr(result.cursor, "description", None) or ()
                flags = [
                    at
                    for at, each in enumerate(described if self.dialect == "mysql" else ())
                    if each[1] in (_MYSQL_TINYINT, _MYSQL_BIT) and each[3] == 1
                ]
                self._flags[sql] = [names[at] for at in flags]
                for batch in _fetched(result, names):
                    for at in flags:
                        if described[at][1] == _MYSQL_BIT:
                            batch[at] = (batch[at].cast(pl.String) == "\1").cast(pl.Int64)
                    yield batch

    def booleans(self, sql: str) -> Collection[str]:
        return self._flags.get(sql, ())

    @cached_property
    def server(self) -> object:
        asked = {
            "postgres": "SELECT current_database(), EXTRACT(EPOCH FROM pg_postmaster_start_time())",
            "mysql": "SELECT @@hostname, @@datadir",
        }
        if self.dialect not in asked:
            return self.dialect, self.engine.url.host, self.engine.url.database
        with self._read_only() as connection:
            return tuple(map(str, execute(connection, asked[self.dialect]).one()))

    @property
    def schema(self) -> str | None:
        return self.engine.url.database if self.dialect == "mysql" else None

    def complaint(self, error: Exception) -> str | None:
        from sqlalchemy.exc import SQLAlchemyError

        if isinstance(error, TenfoldError) or not isinstance(
            error, SQLAlchemyError | TypeError | ValueError | OSError | self.engine.dialect.loaded_dbapi.Error
        ):
            return None
        error = getattr(error, "orig", None) or error  # without the statement and its values
        said, url = str(error.args[-1] if self.dialect == "mysql" and error.args else error), self.engine.url
        given = (
            value
            for key, values in url.normalized_query.items()
            if _SECRET_KEY.search(key)
            for value in values
        )
        for secret in filter(None, (url.password, *given)):
            said = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", said)
        return _sentence(said)

    @contextmanager
    def _inspector(self) -> Iterator[Any]:
        from sqlalchemy import inspect

        with self._read_only() as connection:
            yield inspect(connection)

    @contextmanager
    def _read_only(self) -> Iterator[Any]:
        """In a transaction that is rolled back. One that the user has open goes on afterwards."""
        with self.reading() as connection:
            commits_itself = getattr(connection.connection.dbapi_connection, "autocommit", None)
            commits_itself = commits_itself is True or getattr(
                connection.connection, "autocommit_mode", False
            )
            nested = connection.in_transaction() and not commits_itself
            known = self.dialect in ("postgres", "mysql")
            if nested and not known:
                yield connection
                return
            transaction = (
                connection.begin_nested() if nested else connection.get_transaction() or connection.begin()
            )
            try:
                if known and not nested:
                    execute(connection, "START TRANSACTION READ ONLY")
                elif self.dialect == "postgres":
                    execute(connection, "SET TRANSACTION READ ONLY")
                yield connection
            finally:
                transaction.rollback()


def database_for(data: Any) -> Database | None:
    """From a URL, an engine or a connection. None for anything else."""
    if isinstance(data, sqlite3.Connection):
        return SQLite("the database", partial(nullcontext, data))
    if is_instance(data, "duckdb", "DuckDBPyConnection"):
        return DuckDB("the database", partial(nullcontext, data))
    if is_instance(data, "sqlalchemy", "Engine", "Connection"):
        if data.dialect.name != "sqlite":
            return Server(data)
        return SQLite(
            Path(data.engine.url.database or "the database").name, partial(_driver_connection, data)
        )
    if is_instance(data, "sqlalchemy", "URL"):
        data = data.render_as_string(hide_password=False)
    if not isinstance(data, str) or not is_address(data) or data.lower().startswith(_FILE_SCHEMES):
        return None
    if path := file_of_url(data):
        if not (database := database_in(path)):
            raise TenfoldError(f"There is no database {path}. Check the path.")
        return database
    server = Server(_engine(data))
    weakref.finalize(server, server.engine.dispose)
    return server


def file_of_url(address: str) -> Path | None:
    found = re.match(r"(?:sqlite|duckdb)(?:\+pysqlite)?:///(?:file:)?([^?]+)", address)
    return Path(os.path.expanduser(found[1])) if found else None  # noqa: PTH111 (never raises)


def database_in(path: Path) -> SQLite | DuckDB | None:
    """By the file's first bytes."""
    with suppress(OSError):
        if path.is_file():  # reading a pipe would use it up
            with path.open("rb") as file:
                kind = kind_of(file.read(16))
            return kind.of_file(path) if kind else None
    return None


def kind_of(start: bytes) -> type[SQLite] | type[DuckDB] | None:
    if start.startswith(b"SQLite format 3\0"):
        return SQLite
    return DuckDB if start[8:12] == b"DUCK" and b"\0" in start[12:16] else None


@contextmanager
def duckdb_connection(path: Path, read_only: bool = True) -> Iterator[Any]:
    duckdb = needed("duckdb", path.name)
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(path.absolute(), read_only, duckdb_settings(Path(folder))) as connection,
    ):
        yield connection


def duckdb_settings(folder: Path) -> dict[str, Any]:
    """It downloads no extension, and what does not fit in memory goes to this private folder."""
    return {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(folder),
    }


def arrow_batches(relation: Any) -> Iterator[Batch]:
    """The rows of a DuckDB relation."""
    arrow, names = needed("pyarrow", "DuckDB"), relation.columns
    kinds = [each.id for each in relation.types]
    forms = {"interval": "epoch_us(#{})"} | dict.fromkeys(_NOT_IN_POLARS, "CAST(#{} AS VARCHAR)")
    cells = (f"{forms.get(kind, '#{}').format(at + 1)} AS c{at}" for at, kind in enumerate(kinds))
    reader = relation.project(", ".join(cells)).to_arrow_reader(batch_rows(len(names)))

    def columns(rows: Any) -> Batch:
        return [
            (cells.cast(pl.Duration("us")) if kind == "interval" else cells).alias(name)
            for cells, name, kind in zip(pl.DataFrame(rows), names, kinds, strict=True)
        ]

    yield columns(arrow.Table.from_batches([], reader.schema))
    yield from map(columns, reader)


def execute(connection: Any, sql: str, **options: Any) -> Any:
    """On a connection of SQLAlchemy's, with %, : and ? as plain text."""
    return connection.exec_driver_sql(sql, execution_options={"no_parameters": True, **options})


def matching(typed: str, names: Sequence[str]) -> str | None:
    alike = [name for name in names if name.casefold() == typed.casefold()]
    return typed if typed in alike else alike[0] if len(alike) == 1 else None


def needed(module: str, subject: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise TenfoldError(f'{subject} needs the sql extra. Run `pip install "tenfold[sql]"`.') from None


def is_instance(value: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def not_a_query() -> TenfoldError:
    return TenfoldError("--query takes one SELECT statement, or a .sql file that holds one. It only reads.")


def _engine(address: str) -> Any:
    """No error here quotes the address or its parser, as a password may be anywhere in a malformed one."""
    shown = without_password(address)
    sqlalchemy = needed("sqlalchemy", "A database's URL")
    malformed = TenfoldError(
        "The database's URL cannot be read. Write it like postgresql://user:password@host:5432/database, "
        "with %40 for an @ in the password."
    )
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise malformed from None
    if re.search("[@;=]", f"{url.host}{url.database}") or re.search(r"@[^@?]*\?[^=]*@", address):
        raise malformed
    if url.get_backend_name() in ("sqlite", "duckdb"):
        raise TenfoldError("This URL names no file. Give the path of the SQLite or DuckDB file.")
    url = url.set(drivername=_SCHEMES.get(url.drivername, url.drivername))
    try:
        if url.get_dialect().is_async:
            raise TenfoldError(f"{shown} names an asynchronous driver. Leave out +{url.get_driver_name()}.")
        return sqlalchemy.create_engine(url, pool_pre_ping=True)
    except sqlalchemy.exc.NoSuchModuleError:
        raise TenfoldError(
            f'SQLAlchemy knows no database "{url.drivername}". Check the spelling, or install the package '
            "that adds its dialect."
        ) from None
    except ImportError as error:
        module = (error.name or url.get_driver_name()).partition(".")[0]
        raise TenfoldError(
            f"{shown} needs a driver. Run `pip install {_PACKAGES.get(module, module)}`."
        ) from None
    except TenfoldError:
        raise
    except (sqlalchemy.exc.ArgumentError, ValueError, TypeError):
        raise malformed from None


@contextmanager
def _driver_connection(given: Any) -> Iterator[Any]:
    from sqlalchemy.exc import DBAPIError

    try:
        with given.connect() if given is given.engine else nullcontext(given) as connection:
            yield connection.connection.driver_connection
    except DBAPIError as error:
        raise error.orig or error from None


def _fetched(cursor: Any, names: Sequence[str]) -> Iterator[Batch]:
    yield [pl.Series(name, [], pl.String) for name in names]
    while rows := cursor.fetchmany(batch_rows(len(names)) // 4 + 1):  # as objects, cells take more room
        yield [_series(name, cells) for name, cells in zip(names, zip(*rows, strict=True), strict=True)]


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """As from Parquet: decimals are numbers, and a moment with a zone is in UTC."""
    first = next((cell for cell in cells if cell is not None), None)
    if type(first) is float and set(map(type, cells)) <= {float, type(None)}:  # the commonest, and quicker
        return pl.Series(name, cells, pl.Float64)
    if isinstance(first, Decimal):
        shapes = [cell.as_tuple() for cell in cells if cell is not None]
        if all(isinstance(each.exponent, int) for each in shapes):  # neither NaN nor infinite
            scale = max(0, *(-each.exponent for each in shapes))
            if scale + max(0, *(len(each.digits) + each.exponent for each in shapes)) <= 38:
                return pl.Series(name, cells, pl.Decimal(38, scale))
        cells = [None if cell is None else float(cell) for cell in cells]
    elif isinstance(first, memoryview):
        cells = [cell and bytes(cell) for cell in cells]
    series = to_series(cells, "cells")
    if isinstance(first, datetime) and first.tzinfo and series.dtype == pl.Datetime:
        series = series.dt.replace_time_zone("UTC")
    return series.alias(name)


def _file_identity(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def _sentence(error: object) -> str:
    """The first line, as the next ones quote the statement or a row."""
    return str(error).strip().partition("\n")[0].rstrip(". ")[:400] + "."
