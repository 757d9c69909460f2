"""Reading from and writing to SQLite, DuckDB, and a real PostgreSQL and MariaDB."""

import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlalchemy
from databases import PASSWORD, NoDatabase, quoted, reachable
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from support import blobs, compare, mixed, numbers_of, run

import tenfold
from tenfold import TenfoldError
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions
from tenfold.runtime.recalibration import Recalibration
from tenfold.store.database_table import Destination

DATABASES = {"sqlite": "sqlite", "duckdb": "duckdb"}
DATABASES |= {name: pytest.param(name, marks=pytest.mark.slow) for name in ("postgres", "mysql")}
QUICK = {"models": "lda", "folds": 3}
ROWS = blobs(60).with_columns(id=pl.int_range(60))
OLD, NEW = pl.DataFrame({"n": [1, 2]}), pl.DataFrame({"n": [7, 8, 9]})
ODD = 'a "b" `c` %s %(x)s :d ?; drop table x --\'é'


@pytest.fixture(scope="module")
def started():
    """Each database is started once."""
    with ExitStack() as stack:
        yield cache(lambda dialect: stack.enter_context(reachable(dialect)))


@pytest.fixture(params=DATABASES.values())
def db(request, started):
    """It holds the table "loans", and no other."""
    try:
        database = started(request.param)
    except NoDatabase as reason:
        pytest.skip(str(reason))
    if database.dialect == "postgres":
        database.execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    elif database.dialect == "mysql":
        database.execute("DROP DATABASE tenfold", "CREATE DATABASE tenfold")
    else:
        Path(database.address).unlink()
    database.load("loans", ROWS)
    return database


def only(*dialects):
    return pytest.mark.parametrize("db", [DATABASES[name] for name in dialects], indirect=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.tenfold"
    compare(ROWS, drop="id", **QUICK).model.save(path)
    return path


def source(data, **options):
    return open_source(data, ReadOptions(**options))


def frame(data, **options):
    return source(data, **options).whole().frame


def engine_of(db):
    url = f"sqlite:///{db.address}" if db.dialect == "sqlite" else db.address
    return sqlalchemy.create_engine(url.replace("mysql:", "mysql+pymysql:"), poolclass=sqlalchemy.NullPool)


def tables(db):
    return source(db.address, table="loans").database.tables()


def write(db, *frames, table="scores", inputs=(), **how):
    return Destination(db.address, table, inputs, **how).write(frames)


# Reading


@pytest.mark.slow
def test_the_same_rows_give_the_same_verdict_and_probabilities_as_a_file(db):
    rows = mixed(90).drop("four", "second", "words", "city")
    rows = rows.with_columns(
        flag=pl.col("flag") == "yes", size=pl.col("size").cast(pl.Decimal(18, 3)), on=pl.col("day").dt.date()
    )
    rows.write_parquet("rows.parquet")
    db.load("rows", rows)
    ours, theirs = compare(db.address, "two", table="rows", **QUICK), compare("rows.parquet", "two", **QUICK)
    assert ours.model.features == theirs.model.features
    assert numbers_of(ours.summary) == numbers_of(theirs.summary)
    expected = theirs.model.predict_proba(rows)
    np.testing.assert_allclose(theirs.model.predict_proba(db.address, table="rows"), expected, atol=1e-9)


def test_cells_keep_the_types_of_the_database(db):
    zoned = "TIMESTAMPTZ" if db.dialect in ("postgres", "duckdb") else "TEXT"
    db.execute(
        f"CREATE TABLE typed (yes BOOLEAN, price DECIMAL(9, 3), big BIGINT, code TEXT, day DATE, "
        f"moment {zoned})",
        "INSERT INTO typed VALUES (NULL, NULL, NULL, NULL, NULL, NULL), "
        "(TRUE, 1.234, 9007199254740993, '007', '2024-02-29', '2024-03-01 01:30:00+05:30')",
    )
    expected = [
        True,
        Decimal("1.234"),
        9007199254740993,
        "007",
        date(2024, 2, 29),
        "2024-03-01 01:30:00+05:30",
    ]
    if zoned != "TEXT":
        expected[5] = datetime(2024, 2, 29, 20, tzinfo=UTC)
    if db.dialect == "sqlite":
        expected[1], expected[4] = 1.234, "2024-02-29"
    table = source(db.address, table="typed")
    built_on = table.selected(f"WITH t AS (SELECT * FROM {table.rows_sql}) SELECT * FROM t")
    for read in (
        table.head(),
        table.whole(),
        built_on.whole(),
        source(db.address, query="SELECT * FROM typed").whole(),
    ):
        assert read.frame.rows() == [(None,) * 6, tuple(expected)]
        assert read.frame["yes"].dtype == pl.Boolean


@only("postgres")
def test_decimals_that_polars_cannot_hold_are_floats(db):
    read = frame(db.address, query="SELECT 'NaN'::numeric AS a, 1e50::numeric AS b, 1::numeric / 3 AS c")
    assert read.row(0) == (None, 1e50, Decimal("0." + "3" * 20))


@only("postgres")
def test_postgres_keeps_the_rows_behind_a_cursor(db):
    assert frame(db.address, query="SELECT COUNT(*) FROM pg_cursors WHERE name <> ''").item() == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="has no such signal")
@only("sqlite")
def test_ctrl_c_ends_a_long_query(db):
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT MAX(n) FROM r"
    read = source(db.address, query=endless)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        read.whole()
    signal.signal(signal.SIGINT, usual)


@only("mysql")
def test_one_bit_is_a_boolean_and_a_tiny_count_is_not(db):
    db.execute(
        "CREATE TABLE t (a BIT(1), b BOOLEAN, c TINYINT)",
        "INSERT INTO t VALUES (1, 5, 1), (0, 0, 0), (NULL, 1, 1)",
    )
    read = frame(db.address, table="t")
    assert read.dtypes == [pl.Boolean, pl.Int64, pl.Int64]
    assert read["a"].to_list() == [True, False, None]


def test_types_that_only_duckdb_has():
    query = (
        "SELECT INTERVAL 3 DAY, 5::HUGEINT, '101'::BIT, 'a'::ENUM('b', 'a'), '01:00:00+02'::TIMETZ, 7::BIGNUM"
    )
    assert frame(duckdb.connect().sql(query)).row(0) == (timedelta(3), 5, "101", "a", "01:00:00+02", "7")


def test_a_sqlite_column_has_one_type_whichever_batch_holds_its_odd_cell(monkeypatch):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (late, mixed, numbers, huge)")
    rows = [(None, 1.234, 1, 2**53 + 1), (None, 2, 2, 1), (3, "n/a", 2.5, 0.5)]
    connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    at_once = frame(connection)
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 1)
    assert [table.frame.schema for table in source(connection).tables()] == [at_once.schema] * 3
    assert_frame_equal(frame(connection), at_once)
    assert at_once.dtypes == [pl.Int64, pl.String, pl.Float64, pl.String]


def test_every_pass_gives_the_rows_of_the_first(db, monkeypatch):
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 100)
    monkeypatch.setattr("tenfold.data.database._HELD_BYTES", 1)
    read = source(
        db.address, query=f"SELECT * FROM loans ORDER BY {'RAND' if db.dialect == 'mysql' else 'RANDOM'}()"
    )
    first = read.whole().frame
    db.execute("DELETE FROM loans")
    assert read.size() == (60, 300) and len(list(read.tables())) > 2
    assert_frame_equal(read.whole().frame, first)
    assert_frame_equal(first.sort("id"), ROWS)
    assert not first["id"].is_sorted()


def test_the_head_of_an_endless_table_and_a_selected_query_that_runs_once():
    connection, calls = sqlite3.connect(":memory:"), []
    connection.create_function("counted", 0, lambda: calls.append(1))
    endless = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r"
    read = source(connection, query=endless)
    assert read.head().frame.height == 1000
    selected = read.selected("WITH t AS (SELECT counted() AS c) SELECT * FROM t")
    assert (selected.head().frame.height, selected.size().rows, selected.whole().name) == (1, 1, read.name)
    assert calls == [1]


@pytest.mark.slow
@only("sqlite")
def test_a_large_table_is_sampled_as_a_file_is(db, monkeypatch):
    monkeypatch.setattr("tenfold.comparison.sample.MOST_CELLS", 100)
    monkeypatch.setattr("tenfold.comparison.sample.usual_rows", lambda size: 300)
    db.load("loans", blobs(900))
    assert "300 rows, sampled from 900" in run("inspect", db.address, "--target", "y").text


def test_a_table_is_chosen_by_its_name(db):
    assert_frame_equal(frame(db.address), ROWS)
    db.load(ODD, ROWS.rename({"y": ODD}))
    db.load("a.b", OLD)
    db.execute("CREATE VIEW few AS SELECT id FROM loans WHERE id < 3")
    assert frame(db.address, table=ODD).columns[3] == ODD
    assert_frame_equal(frame(db.address, table="a.b"), OLD)
    loans = source(db.address, table="LOANS")
    assert (loans.table, loans.dialect, loans.sibling("nothing")) == ("loans", db.dialect, None)
    assert loans.sibling("Few").size().rows == 3
    assert loans.same_database(source(db.address, table="few"))
    assert not loans.same_database(source("example:shop"))
    if schema := {"postgres": "public", "duckdb": "main", "mysql": "tenfold"}.get(db.dialect):
        assert_frame_equal(frame(db.address, table=f"{schema}.a.b"), OLD)
    with pytest.raises(TenfoldError, match=r'has the tables .*"few", "loans"\. Choose one'):
        frame(db.address)
    with pytest.raises(TenfoldError, match="Did you mean `--table loans`"):
        frame(db.address, table="loan")


def test_a_query_is_text_or_a_file_and_keeps_its_order(db):
    query = "-- the last\nSELECT id, '5% :a ?' AS t FROM loans WHERE y LIKE 'b%' ORDER BY id DESC; -- done\n"
    Path("q.sql").write_text(query, "utf-8-sig")
    for given in (query, "q.sql"):
        assert frame(db.address, query=given).rows() == [(n, "5% :a ?") for n in range(59, 0, -2)]
    for query, complaint in {
        "SELECT nothing FROM loans": "cannot be read: .*nothing",
        "SELECT * FROM loans WHERE id < 0": "has no rows",
        "SELECT id, id FROM loans": "more than one column|Duplicate column",
        "absent.sql": "No such file",
    }.items():
        with pytest.raises(TenfoldError, match=complaint):
            frame(db.address, query=query)


def test_a_query_that_writes_changes_nothing(db):
    made = Path("made").absolute()
    for query in (
        "DELETE FROM loans RETURNING id",
        "DROP TABLE loans",
        "SELECT 1; COMMIT; DROP TABLE loans",
        "WITH t AS (SELECT 1) DELETE FROM loans",
        "WITH t AS (DELETE FROM loans RETURNING id) SELECT * FROM t",
        "SELECT * INTO other FROM loans",
        f"SELECT * FROM loans INTO OUTFILE '{made}'",
        f"SELECT 1; COPY loans TO '{made}'",
        f"VACUUM INTO '{made}'",
    ):
        with pytest.raises(TenfoldError):
            frame(db.address, query=query)
    assert tables(db) == ["loans"] and frame(db.address).height == 60 and not made.exists()


@only("postgres", "mysql")
def test_a_function_that_writes_is_stopped_by_the_transaction(db):
    db.execute("CREATE SEQUENCE tickets")
    query = "SELECT NEXTVAL('tickets')" if db.dialect == "postgres" else "SELECT NEXTVAL(tickets)"
    engine = engine_of(db)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("SELECT 1")
        for data in (db.address, connection):
            with pytest.raises(TenfoldError, match=r"(?i)read.only transaction"):
                frame(data, query=query)
        assert frame(connection, table="loans").height == 60


@only("sqlite", "duckdb")
def test_reading_leaves_a_file_and_its_folder_as_they_were(db):
    if db.dialect == "sqlite":
        db.execute("PRAGMA journal_mode = WAL")
    path = Path(db.address)
    before = path.read_bytes()
    assert frame(f"{db.dialect}:///{path}").height == frame(path).height == 60
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before
    with pytest.raises(TenfoldError, match="There is no database absent"):
        frame(f"{db.dialect}:///absent")
    assert not Path("absent").exists()
    Path("cut").write_bytes(before[:200])
    with pytest.raises(TenfoldError, match="cut cannot be read"):
        frame("cut")


@only("duckdb")
def test_duckdb_may_download_no_extension(db):
    assert frame(db.address, query="SELECT current_setting('autoinstall_known_extensions')").item() is False


def test_the_users_own_connection_keeps_its_transaction(db):
    def check(connection, execute):
        execute("DELETE FROM loans WHERE id >= 10")
        assert frame(connection).height == 10
        with pytest.raises(TenfoldError):
            frame(connection, query="WITH t AS (SELECT 1) DELETE FROM loans")
        execute("DELETE FROM loans WHERE id >= 5")
        assert frame(connection, query="SELECT * FROM loans").height == 5
        connection.rollback()
        assert frame(connection).height == 60

    if db.dialect in ("sqlite", "duckdb"):
        with db.opened() as own:
            own.execute("BEGIN")
            check(own.connection, own.execute)
    if db.dialect != "duckdb":
        engine = engine_of(db)
        assert frame(engine).height == frame(engine.url).height == 60
        with engine.connect() as connection:
            check(connection, connection.exec_driver_sql)


@pytest.mark.slow
@only("sqlite")
def test_every_command_reads_a_table_and_the_test_rows_may_be_beside_it(db, model):
    db.load("later", ROWS.head(30))
    ROWS.head(20).write_csv("later.csv")
    words = (db.address, "--table", "loans", "--json")
    fitting = ("--target", "y", "--drop", "id", "--models", "lda", "--folds", 3, "--jobs", 1)
    for test, rows in {"later": 30, "later.csv": 20, "SELECT * FROM later LIMIT 10": 10}.items():
        assert run("compare", *words, *fitting, "--test", test).json["verdict"]["test"]["rows"] == rows
    assert (
        "has no such table. Did you mean `later`" in run("compare", *words, *fitting, "--test", "latr").said
    )
    assert run("inspect", *words).json["data"] == "loans"
    assert run("check", model, *words).json["labelled"] == 60
    assert run("evaluate", *words, "--truth", "y", "--score", "x0").code == 0
    assert "--table is for a database" in run("inspect", "later.csv", "--table", "loans").said


# Passwords and missing packages


@pytest.mark.slow
@only("postgres")
def test_a_run_holds_no_password(db):
    query = f"SELECT * FROM loans WHERE y <> 'password={PASSWORD}'"
    for at, choice in enumerate([("--table", "loans"), ("--query", query)]):
        words = ("--target", "y", "--models", "lda", "--folds", 3, "--jobs", 1, "--verbose", "--out", at)
        ran = run("compare", f"{db.address}&password={PASSWORD}", *choice, "--test", db.address, *words)
        assert PASSWORD not in ran.text + ran.err
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert tenfold.load_run("0").summary["arguments"]["data"] == "postgresql:///postgres"


@pytest.mark.slow
@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann:hunter2@/shop?host=HERE",
        "postgresql:///shop?host=HERE&password=hunter2",
        "postgresql:///shop?host=HERE&password=a@hunter2",
        "postgresql:///shop?host=HERE&pasword=hunter2",
        "mysql://ann:hunter2@/shop?unix_socket=HERE/none",
        "mysql://ann@/shop?unix_socket=HERE/none&pwd=hunter2",
        "postgresql://ann:a@hunter2@/shop?host=HERE",
        "postgresql://ann:a@hunter2/b@/shop?host=HERE",
        "postgresql://ann:hunter2/shop?host=HERE",
        "postgresql:/ann:hunter2@host/shop",
        "postgresql//ann:hunter2@host/shop",
        "postgress://ann:hunter2@host/shop",
        "jdbc:postgresql://host/shop?password=hunter2",
        "oracle://ann:hunter2@host/shop",
        "https://ann:hunter2@host/shop.csv",
        "host=host password=hunter2",
    ],
)
def test_no_error_holds_a_password(address, model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "oracledb", None)
    address = address.replace("HERE", str(tmp_path))
    with pytest.raises(TenfoldError) as caught:
        read_table(address)
    assert PASSWORD not in str(caught.value)
    assert caught.value.__suppress_context__ or caught.value.__context__ is None
    for words in (
        ("predict", model, "example:iris", "--out", address, "--out-table", "t"),
        ("predict", model, "example:iris", "--out", address),
        ("predict", address, model),
        ("inspect", "example:iris", address),
        ("compare", "example:iris", "--out", address),
    ):
        ran = run(*words)
        assert ran.code == 2 and PASSWORD not in ran.err + ran.out, words


@pytest.mark.parametrize(
    ("module", "data", "command"),
    [
        ("sqlalchemy", "postgresql:///shop", 'pip install "tenfold[sql]"'),
        ("duckdb", "shop.duckdb", 'pip install "tenfold[sql]"'),
        ("psycopg", "postgres:///shop", 'pip install "psycopg[binary]"'),
        ("pymysql", "mariadb:///shop", "pip install pymysql"),
    ],
)
def test_what_is_missing_gets_its_command(module, data, command, monkeypatch):
    duckdb.connect("shop.duckdb").close()
    monkeypatch.setitem(sys.modules, module, None)
    assert command in run("inspect", data).said


@pytest.mark.slow
def test_sqlite_needs_no_extra():
    script = (
        "import sys; sys.modules.update(sqlalchemy=None, duckdb=None, pyarrow=None)\n"
        "from tenfold.data.reading import read_table\n"
        "from tenfold.store.database_table import Destination\n"
        "Destination('a.db', 't', []).write([read_table('example:shop').frame])\n"
        "assert read_table('a.db').frame.height == 1500"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


# Writing


@pytest.mark.slow
def test_predictions_go_beside_their_input(db, model):
    words = ("predict", model, db.address, "--table", "loans", "--copy", "id", "--out", db.address)
    start, loaded = datetime.now(UTC), tenfold.load_model(model)
    assert "--out-table predictions" in run(*words).said
    assert 'Wrote 60 rows to "scores"' in run(*words, "--out-table", "scores").said
    written = frame(db.address, table="scores").sort("id")
    assert written.columns == ["id", "prediction", "p_a", "p_b", "model_id", "predicted_at"]
    np.testing.assert_allclose(written["p_a", "p_b"], loaded.predict_proba(ROWS), atol=1e-12)
    assert set(written["model_id"]) == {loaded.id}
    (moment,) = set(written["predicted_at"])
    assert start <= datetime.fromisoformat(str(moment)).replace(tzinfo=UTC) <= datetime.now(UTC)
    assert "Add `--append`" in run(*words, "--out-table", "SCORES").said
    for flag, rows in (("--append", 120), ("--overwrite", 60)):
        assert run(*words, "--out-table", "scores", flag).code == 0
        assert db.rows("SELECT COUNT(*) FROM scores") == [(rows,)]
        assert "is an input" in run(*words, "--out-table", "Loans", flag).said
    assert tables(db) == ["loans", "scores"]


def test_names_and_cells_come_back_as_they_were_written(db):
    cells = {ODD: [ODD + "\\😀"], "^a$": [2**53 + 1], "select": [True], "f": [0.1], "none": [None]}
    rows = pl.DataFrame(cells, schema_overrides={"none": pl.String})
    if db.dialect != "sqlite":
        rows = rows.with_columns(
            day=date(2024, 2, 29), at=datetime(2024, 1, 1, 1, 1, 1, 5), price=Decimal("1.25")
        )
    for how in ({}, {"append": True}, {"overwrite": True}):
        write(db, rows, table=ODD, **how)
    assert frame(db.address, table=ODD).to_dicts() == rows.to_dicts()
    unfit = pl.DataFrame({"p_A": [1], "p_a": [1], "x" * 64: [1]})
    with pytest.raises(TenfoldError, match=r"for one column|allows names of 63 bytes"):
        write(db, unfit)


def test_overwriting_keeps_a_table_that_fits_and_replaces_any_other(db):
    db.execute("CREATE TABLE scores (n BIGINT PRIMARY KEY)")
    write(db, OLD, overwrite=True)
    with pytest.raises(TenfoldError, match="Nothing was changed"):
        write(db, NEW, NEW, overwrite=True)
    with pytest.raises(TenfoldError, match='lacks "m"'):
        write(db, NEW.rename({"n": "m"}), append=True)
    assert db.rows("SELECT * FROM scores") == OLD.rows()
    write(db, NEW.rename({"n": "m"}), overwrite=True)
    assert db.rows("SELECT m FROM scores") == NEW.rows() and tables(db) == ["loans", "scores"]


WAYS = [("fresh", "n", {}), ("scores", "n", {"append": True})]
WAYS += [("scores", column, {"overwrite": True}) for column in "nm"]


def cut_short(db, failure, error):
    db.load("scores", OLD)
    for table, column, how in WAYS:

        def batches(rows=NEW.rename({"n": column})):  # noqa: B008
            yield rows
            failure()
            yield rows

        with error():
            Destination(db.address, table, [], **how).write(batches())
        assert_frame_equal(frame(db.address, table="scores"), OLD)
        assert tables(db) == ["loans", "scores"]


def test_an_interruption_leaves_the_database_as_it_was(db):
    def interrupt():
        raise KeyboardInterrupt

    cut_short(db, interrupt, lambda: pytest.raises(KeyboardInterrupt))


@only("postgres", "mysql")
def test_a_lost_connection_leaves_the_database_as_it_was(db):
    def disconnect():
        if db.dialect == "postgres":
            others = "pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()"
            db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {others}")
        else:
            others = "information_schema.processlist WHERE db = 'tenfold' AND command = 'Sleep'"
            db.execute(*(f"KILL {each}" for (each,) in db.rows(f"SELECT id FROM {others}")))

    cut_short(
        db, disconnect, lambda: pytest.raises(TenfoldError, match=r"cannot be written.*Nothing was changed")
    )


@only("mysql")
def test_an_engine_with_no_transactions_is_replaced_whole_and_never_appended_to(db):
    db.execute("CREATE TABLE scores (n BIGINT) ENGINE = MyISAM", "INSERT INTO scores VALUES (1)")
    with pytest.raises(TenfoldError, match="ENGINE = InnoDB"):
        write(db, NEW, append=True)
    with pytest.raises(TenfoldError, match="Nothing was changed"):
        write(db, NEW, pl.DataFrame({"n": ["text"]}), overwrite=True)
    assert db.rows("SELECT * FROM scores") == [(1,)]


@pytest.mark.slow
def test_no_table_that_is_read_is_written(db):
    odd = quoted(ODD, db.dialect)
    db.load(ODD, OLD)
    db.load("loan", OLD)
    db.execute(f"CREATE VIEW below AS SELECT n FROM {odd}", "CREATE VIEW above AS SELECT * FROM below")
    # The same database under another address.
    address = (
        db.address.replace(f":{PASSWORD}", "") if "://" in db.address else f"{db.dialect}:///{db.address}"
    )
    loans = source(address, table="loans")
    for inputs in (
        [loans, loans.sibling(ODD)],
        [loans.sibling("above")],
        [loans.selected("WITH t AS (SELECT * FROM above) SELECT * FROM t")],
        [source(address, query=f"SELECT * FROM loans WHERE id IN (SELECT n FROM {odd})")],
    ):
        with pytest.raises(TenfoldError, match="is an input"):
            write(db, NEW, table=ODD, inputs=inputs, append=True)
        assert write(db, NEW, table="loan", inputs=inputs, overwrite=True) == 3
    with pytest.raises(TenfoldError, match="is a view"):
        write(db, NEW, table="above", append=True)
    assert write(
        db, NEW, table="loans", inputs=[source("example:shop", query="SELECT 1 AS loans")], overwrite=True
    )


@pytest.mark.parametrize("name", ["new.sqlite", "new.duckdb"])
def test_a_new_file_appears_only_when_it_is_whole(name):
    with pytest.raises(TenfoldError, match="Nothing was changed"):
        Destination(name, "t", []).write([NEW, NEW.rename({"n": "m"})])
    with pytest.raises(TenfoldError, match="There is no folder absent"):
        Destination(f"absent/{name}", "t", [])
    assert not list(Path().iterdir())
    Destination(name, "t", []).write([NEW])
    assert list(Path().iterdir()) == [Path(name)] and source(name).dialect == name.partition(".")[2]
    Path(name).write_text("notes")
    with pytest.raises(TenfoldError, match="is no SQLite or DuckDB file"):
        Destination(name, "t", [], overwrite=True)


@pytest.mark.slow
def test_a_models_id_follows_its_answers(model):
    rows = mixed(90).drop("four", "second")
    own = compare(ROWS, models=[DecisionTreeClassifier(max_depth=1)], folds=2).model
    first = tenfold.load_model(model)
    models = [first, first.with_rule(threshold=0.2), compare(rows, "two", folds=3).model, own]
    models.append(tenfold.Model(replace(first._fitted, recalibration=Recalibration(0.5, (0.1,)))))
    assert len({each.id for each in models}) == len(models)
    for each in models:
        each.save("again.tenfold")
        assert tenfold.load_model("again.tenfold", trusted=["sklearn.tree._tree.Tree"]).id == each.id
    assert compare(ROWS, drop="id", **QUICK).model.id == first.id


def test_the_example_shop_churns_by_its_history():
    shop = source("example:shop")
    assert shop.head().default_target == "churned" and "synthetic" in shop.sibling("orders").head().notes[0]
    orders = "FROM orders o WHERE o.customer_id = c.customer_id AND ordered_at"
    facts = frame(
        "example:shop",
        query=f"SELECT churned = 'yes' AS churned, (SELECT COUNT(*) {orders} >= as_of AND ordered_at < "
        f"DATE(as_of, '+90 days')) AS later, (SELECT COUNT(*) {orders} < as_of AND ordered_at >= "
        "DATE(as_of, '-60 days')) AS lately FROM customers c",
    )
    assert (facts["churned"] == (facts["later"] == 0)).all()
    assert 0.75 < roc_auc_score(facts["churned"], -facts["lately"]) < 0.95
