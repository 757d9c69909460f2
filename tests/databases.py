"""Loading a table into DuckDB, SQLite or a PostgreSQL of our own, and running an exported query on it.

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
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import psycopg

DIALECTS = ("duckdb", "sqlite", "postgres")


class NoDatabase(Exception):
    """The engine cannot be started on this machine."""


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def columns_read(query):
    """Of a table that is too wide for an engine, these are the columns to load."""
    names = re.findall(r'\bt\."((?:[^"]|"")*)"', query)
    return [name.replace('""', '"') for name in dict.fromkeys(names)]


def column_type(dtype):
    if dtype.is_decimal():
        return f"NUMERIC(18, {dtype.scale})"
    if dtype == pl.Datetime:
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE PRECISION"
    return "BOOLEAN" if dtype == pl.Boolean else "DATE" if dtype == pl.Date else "TEXT"


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, name, frame):
        """Makes or replaces the table, with each column in the engine's type for it."""
        execute, table = self.connection.execute, quoted(name)
        columns = ", ".join(
            f"{quoted(column)} {column_type(dtype)}" for column, dtype in frame.schema.items()
        )
        execute(f"DROP TABLE IF EXISTS {table}")
        execute(f"CREATE TABLE {table} ({columns})")
        if self.dialect == "sqlite":
            rows = (
                [str(c) if isinstance(c, date | Decimal) else c for c in row] for row in frame.iter_rows()
            )
            self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", rows)
        elif self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in frame.iter_rows():
                    copy.write_row(row)
        else:
            with tempfile.TemporaryDirectory() as folder:
                frame.write_parquet(path := f"{folder}/rows.parquet")
                execute(f"INSERT INTO {table} SELECT * FROM read_parquet(?)", [path])

    def run(self, query):
        """The rows come in any order. To sort them, export with a key among the copied columns."""
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), schema=names, orient="row", infer_schema_length=None)


@contextmanager
def connected(dialect):
    """An empty database that lasts for the block."""
    if dialect != "postgres":
        with closing((duckdb if dialect == "duckdb" else sqlite3).connect(":memory:")) as connection:
            yield Database(dialect, connection)
        return
    with (
        postgres_server() as folder,
        psycopg.connect(
            host=folder, port=5432, user="tenfold", dbname="postgres", autocommit=True
        ) as connection,
    ):
        connection.execute("SET jit = off")  # as the docs advise
        yield Database(dialect, connection)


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
