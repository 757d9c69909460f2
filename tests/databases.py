"""Loading a table into a database of our own, and running an exported query on it.

with connected("postgres") as database:
    database.load("loans", frame)
    predictions = database.run(query)
"""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from decimal import Decimal
from functools import cache, partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pymysql

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "clickhouse")
PASSWORD = "hunter2"


class NoDatabase(Exception):
    """The engine cannot be started on this machine."""


def quoted(name, dialect="duckdb"):
    mark = "`" if dialect == "mysql" else '"'
    name = name.replace("\\", "\\\\") if dialect == "clickhouse" else name
    return mark + name.replace(mark, mark * 2) + mark


def columns_read(query):
    """Of a table that is too wide for an engine, these are the columns to load."""
    names = re.findall(r'\bt\.(["`])((?:(?!\1).|\1\1)*)\1', query, re.DOTALL)
    return [name.replace(mark * 2, mark) for mark, name in dict.fromkeys(names)]


def column_type(dtype, dialect, text):
    if dtype.is_decimal():
        return f"NUMERIC(18, {dtype.scale})"
    if dtype == pl.Datetime:
        own = {"mysql": "DATETIME(6)", "clickhouse": f"DateTime64(6, '{dtype.time_zone or 'UTC'}')"}
        return own.get(dialect, "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP")
    if dtype == pl.Date:
        return "Date32" if dialect == "clickhouse" else "DATE"
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE PRECISION"
    return "BOOLEAN" if dtype == pl.Boolean else text


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def execute(self, statement, *parameters):
        if self.dialect != "mysql":
            return self.connection.execute(statement, *parameters)
        cursor = self.connection.cursor()
        cursor.execute(statement, *parameters)
        return cursor

    def load(self, name, frame, text="TEXT"):
        """Makes or replaces the table, with each column in the engine's type for it."""
        execute, dialect, table = self.execute, self.dialect, quoted(name, self.dialect)
        form, ending = ("Nullable({})", " ENGINE = Memory") if dialect == "clickhouse" else ("{}", "")
        columns = ", ".join(
            f"{quoted(column, dialect)} {form.format(column_type(dtype, dialect, text))}"
            for column, dtype in frame.schema.items()
        )
        execute(f"DROP TABLE IF EXISTS {table}")
        execute(f"CREATE TABLE {table} ({columns}){ending}")
        if self.dialect == "sqlite":
            rows = (
                [str(c) if isinstance(c, date | Decimal) else c for c in row] for row in frame.iter_rows()
            )
            self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", rows)
        elif self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in frame.iter_rows():
                    copy.write_row(row)
        elif self.dialect == "mysql":  # which has no NaN and no infinity
            rows = [
                [None if type(c) is float and c * 0 != 0 else c for c in row] for row in frame.iter_rows()
            ]
            values = ", ".join([f"({', '.join(['%s'] * frame.width)})"] * len(rows))
            execute(
                f"INSERT INTO {table.replace('%', '%%')} VALUES {values}", [c for row in rows for c in row]
            )
        else:
            with tempfile.TemporaryDirectory() as folder:
                frame.write_parquet(path := f"{folder}/rows.parquet")
                reader = "read_parquet" if dialect == "duckdb" else "file"
                execute(f"INSERT INTO {table} SELECT * FROM {reader}('{path}')")

    def run(self, query):
        """The rows come in any order. To sort them, export with a key among the copied columns."""
        result = self.execute(query)
        if self.dialect == "clickhouse":
            return pl.read_parquet(result)
        names = [column[0] for column in result.description]
        return pl.DataFrame(list(result.fetchall()), schema=names, orient="row", infer_schema_length=None)


@contextmanager
def connected(dialect):
    """An empty database that lasts for the block, with the engine's default settings."""
    with ExitStack() as stack:
        if dialect == "postgres":
            folder = stack.enter_context(postgres_server())
            connection = psycopg.connect(
                host=folder, port=5432, user="tenfold", dbname="postgres", autocommit=True
            )
        elif dialect == "mysql":
            connection = stack.enter_context(mariadb_connection())
        elif dialect == "clickhouse":
            connection = ClickHouse()
        else:
            connection = (duckdb if dialect == "duckdb" else sqlite3).connect(":memory:")
        yield Database(dialect, stack.enter_context(closing(connection)))


class Reachable:
    """A database as a user names it. No connection stays open, since DuckDB's would lock its file."""

    def __init__(self, dialect, address, connect):
        self.dialect, self.address, self._connect = dialect, address, connect

    @contextmanager
    def opened(self):
        with closing(self._connect()) as connection:
            if self.dialect == "sqlite":
                connection.execute("PRAGMA synchronous = OFF")
            yield Database(self.dialect, connection)

    def execute(self, *statements):
        with self.opened() as database:
            for statement in statements:
                database.execute(statement)

    def load(self, name, frame):
        with self.opened() as database:
            database.load(name, frame)

    def rows(self, query):
        with self.opened() as database:
            return [tuple(row) for row in database.execute(query).fetchall()]


@contextmanager
def reachable(dialect):
    """An empty database with transactions. A server's address holds PASSWORD, which it does not ask for."""
    with ExitStack() as stack:
        if dialect == "postgres":
            folder = stack.enter_context(postgres_server())
            address = f"postgresql://tenfold:{PASSWORD}@/postgres?host={folder}&port=5432"
            connect = partial(psycopg.connect, address, autocommit=True)
        elif dialect == "mysql":
            socket = stack.enter_context(closing(stack.enter_context(mariadb_connection(True)))).unix_socket
            address = f"mysql://tenfold:{PASSWORD}@/tenfold?unix_socket={socket}"
            connect = partial(pymysql.connect, unix_socket=socket, database="tenfold", autocommit=True)
        else:
            address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/shop.data"
            connect = partial(sqlite3.connect, address, isolation_level=None)
            connect = partial(duckdb.connect, address) if dialect == "duckdb" else connect
            Reachable(dialect, address, connect).execute("CREATE TABLE t (x INT)", "DROP TABLE t")
        yield Reachable(dialect, address, connect)


class ClickHouse:
    """In a process of its own, since chdb takes over signals, for child processes too."""

    def __init__(self):
        if find_spec("chdb") is None:
            raise NoDatabase("ClickHouse is not installed: there is no chdb")
        self._pool = ProcessPoolExecutor(1, get_context("spawn"))
        self.execute("SET max_query_size = 100000000")  # as the export of a long query advises

    def execute(self, statement):
        return self._pool.submit(_as_parquet, statement).result()

    def close(self):
        self._pool.shutdown()


@cache
def _chdb_session():
    from chdb.session import Session

    return Session()


def _as_parquet(statement):
    return _chdb_session().query(statement, "Parquet").bytes()


@contextmanager
def mariadb_connection(transactions=False):
    """To a server that listens on a Unix socket, and on no port."""
    program = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if program is None:
        raise NoDatabase("MariaDB is not installed: there is no mariadbd")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "data/tenfold").mkdir(parents=True)
        settings = [f"--datadir={folder}/data", f"--socket={folder}/socket", f"--log-error={folder}/log"]
        settings += ["--skip-networking", "--skip-grant-tables", "--character-set-server=utf8mb4"]
        if not transactions:
            settings += ["--skip-innodb", "--default-storage-engine=MyISAM"]  # which starts at once
        settings += ["--user=root"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "--no-defaults", *settings], stderr=subprocess.DEVNULL) as server:
            try:
                while not Path(folder, "socket").exists():
                    assert server.poll() is None, Path(folder, "log").read_text()
                    time.sleep(0.05)
                time.sleep(0.1)  # it makes the socket just before it listens
                yield pymysql.connect(unix_socket=f"{folder}/socket", database="tenfold", autocommit=True)
            finally:
                server.kill()


@contextmanager
def postgres_server():
    """Gives the folder that holds its Unix socket. It listens on no port."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise NoDatabase("PostgreSQL is not installed: there is no initdb")
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short

        def call(program, *words):
            command = [programs / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        call("initdb", "--username=tenfold", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off"
        call("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", settings)
        try:
            yield folder
        finally:
            call("pg_ctl", "stop", "--wait", "--mode=immediate")
