"""An exported query gives what `predict` gives, on each of five real engines."""

import re
import unicodedata
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import DIALECTS, NoDatabase, connected
from export.tables import RARE_KINDS, with_rare_levels, with_unknown_cells
from support import blobs, compare, many_levels, mixed, run

import tenfold
from tenfold.export import dialects
from tenfold.learners.catalog import LEARNERS
from tenfold.runtime.model import Program
from tenfold.runtime.operations import Node, Tree, flatten, sum_of_trees
from tenfold.runtime.recalibration import Recalibration

pytestmark = [
    pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning"),
    pytest.mark.usefixtures("with_few_draws"),
]

TASKS = {
    "binary": {"target": "two", "drop": "four,second,words"},
    "multiclass": {"target": "four", "drop": "two,second,words"},
    "any_of": {"target": None, "labels": "two,second", "drop": "four,words"},
    "hierarchy": {"target": None, "hierarchy": "two,four", "drop": "second,words"},
}
SMALL = dict.fromkeys(("forest", "extra_trees", "bagging"), "(trees=3)")
SMALL |= {"adaboost": "(rounds=4)", "boosting": "(rounds=6,min_leaf=3)"}
EXPORTED = [name + SMALL.get(name, "") for name, learner in LEARNERS.items() if learner.sql_size]
BLEND = "logistic,naive_bayes,forest(trees=3),boosting(rounds=4),blend"
EXTREMES = [np.nan, np.inf, -np.inf, 1e39, -1e300, 3e38, -3e38, 1e-200, 5e-324, -5e-324, 0.0]
ODD = ["it's", 'say "a"', "back\\", "\\'; --", "100%s", "two\nlines", "a.b`c]", "né ?", "$1 :x", "/* c"]
WAREHOUSES = ["snowflake", "bigquery", "databricks", "redshift", "tsql"]
IN_PROCESS = "duckdb", "sqlite"
ENGINES = [each if each in IN_PROCESS else pytest.param(each, marks=pytest.mark.slow) for each in DIALECTS]
# Learners differ in their formulas, and engines in how they read cells. To save time, only blends meet all.
on_three_engines = pytest.mark.parametrize("database", ENGINES[:3], indirect=True)


@pytest.fixture(scope="module")
def started():
    with ExitStack() as stack:
        yield cache(lambda dialect: stack.enter_context(connected(dialect)))


@pytest.fixture(params=ENGINES)
def database(request, started):
    try:
        return started(request.param)
    except NoDatabase as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module")
def fitted():
    """Each model is fitted once, for all the engines."""
    models = {}

    def fit(name, task="binary", table=None, **options):
        key = repr((name, task, options, table is None or table.schema))
        if key not in models:
            roles = TASKS[task] if table is None else {}
            options = {"folds": 2, "race": False, "deliver": name.rpartition("),")[2]} | roles | options
            models[key] = compare(mixed() if table is None else table, models=name, **options).model
        return models[key]

    return fit


def query_of(model, dialect="duckdb", table="rows", copy="id"):
    model.export("model.sql", to="sql", table=table, dialect=dialect, copy=copy)
    return Path("model.sql").read_bytes().decode()


def predicted(model, rows):
    return model.predict_table(rows.with_row_index("id"), copy="id")


def check(database, model, rows, table="rows", stored=None, expected=None, **types):
    database.load(table, (rows if stored is None else stored).with_row_index("id"), **types)
    quoted = '"' + table.replace('"', '""') + '"'
    found = database.run(query_of(model, database.dialect, quoted)).sort("id")
    expected = predicted(model, rows) if expected is None else expected
    assert found.columns == expected.columns
    for column, wanted in zip(found, expected, strict=True):
        if wanted.dtype.is_float():
            assert column.dtype == pl.Float64
            np.testing.assert_allclose(column, wanted, rtol=0, atol=1e-9)
        else:
            assert column.to_list() == wanted.to_list()


@cache
def awkward_rows(model):
    """New rows, gaps, new levels, extreme numbers, and numbers on and beside each threshold, predicted."""
    new = mixed(rows=60, seed=1).with_columns(pl.col("whole").cast(float))
    rows = [new, new.clear(1)]
    rows += [new[:3].with_columns(pl.lit(None).alias(name)) for name in new.columns]
    rows += [new[:3].with_columns(pl.col(pl.String).str.replace(".+", t)) for t in ("new", "", "NA", " YES ")]
    cuts = [t for each in model._fitted.program.operations for t in each.arrays.get("thresholds", ())]
    cuts = np.random.default_rng(0).permutation(np.unique(cuts))[:40]
    cuts = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), EXTREMES])
    for name in ("size", "skewed", "whole"):
        rows.append(new[np.arange(len(cuts)) % 60].with_columns(pl.Series(name, cuts)))
    rows = pl.concat(rows, how="vertical_relaxed")
    return {"rows": rows, "expected": predicted(model, rows)}


@pytest.mark.slow
@on_three_engines
@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("name", EXPORTED)
def test_every_learner_that_says_it_exports(database, fitted, name, task):
    if name == "scorecard" and task == "multiclass":
        pytest.skip("a scorecard takes two classes")
    model = fitted(name, task)
    check(database, model, **awkward_rows(model))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multiclass", "any_of"])
def test_a_blend_on_every_engine(database, fitted, task):
    model = fitted(BLEND, task)
    check(database, model, **awkward_rows(model))


@pytest.mark.slow
@on_three_engines
@pytest.mark.parametrize(
    ("name", "task", "options"),
    [
        (BLEND, "binary", {}),
        (BLEND, "hierarchy", {}),
        (BLEND, "multiclass", {"final": "average"}),
        (BLEND, "binary", {"select": "chi2:4", "discretize": "width:5"}),
        ("naive_bayes", "multiclass", {"discretize": "mdl", "calibrate": False}),
        ("tree(top_down=true)", "hierarchy", {}),
        ("logistic", "multiclass", {"cost": "c=7,a:b=0.2", "balance": "weights"}),
        ("logistic", "binary", {"threshold": 0.2, "positive": "yes"}),
        ("logistic", "any_of", {"threshold": "recall=0.9"}),
        ("forest(trees=2)", "multiclass", {"calibrate": False}),  # whose votes tie
        ("baseline", "multiclass", {}),
    ],
)
def test_blends_tasks_and_rules(database, fitted, name, task, options):
    model = fitted(name, task, **options)
    check(database, model, **awkward_rows(model))


def test_names_and_values_stay_text(database, fitted):
    codes = np.arange(200) % len(ODD)
    table = pl.DataFrame({name: pl.Series(ODD).gather((codes + at) % 10) for at, name in enumerate(ODD)})
    table = table.with_columns(v1=codes * 0.5, y=pl.Series(ODD).gather(codes % 4))
    model = fitted("logistic", table=table, kind=dict.fromkeys(ODD, "categorical"))
    assert len(model.features) == 11
    for name in ("step1", 'a "b".c\'%'):
        check(database, model, table, name)


@pytest.mark.slow
def test_a_column_may_be_stored_in_any_type_that_fits(database, fitted):
    rng = np.random.default_rng(0)
    bit, code, day = rng.integers(2, size=200), rng.integers(3, size=200), rng.integers(900, size=200)
    table = pl.DataFrame(
        {
            "bit": bit,
            "truth": rng.random(200) < 0.5,
            "code": np.array([0.5, 2, 30])[code],
            "count": np.where(rng.random(200) < 0.1, -999, rng.integers(50, size=200)),
            "day": np.datetime64("1969-01-01") + day,
            "either": [date(2020, 1 + each, 1) for each in rng.integers(2, size=200)],
            "y": (bit + code + day / 400 + rng.normal(size=200) > 2.5).astype(int),
        }
    )
    model = fitted("logistic", table=table, kind={"code": "categorical"}, missing="-999")
    forms = [
        [],
        [pl.col("bit").cast(bool), pl.col("truth").cast(int), pl.col("day", "either").cast(pl.Datetime)],
        [pl.col("bit", "truth", "count").cast(float), pl.col("day").cast(pl.Datetime("us", "UTC"))],
        [pl.col("bit", "truth", "code", "count", "either").cast(str)],
        [pl.col("bit", "code", "count").cast(pl.Decimal(18, 2)), pl.col("truth").cast(int) * Decimal("1.00")],
    ]
    if database.dialect != "sqlite":
        forms.append([pl.format("${}", "code").alias("code")])
    for form in forms:
        check(database, model, table, stored=table.with_columns(form))


def deep_model(fitted, shape, copies=2):
    nodes = np.arange(3001 if shape == "chain" else 2**12 - 1)
    if shape == "chain":
        left, thresholds = np.where(nodes % 2 | (nodes == 3000), -1, nodes + 1), nodes / 500 - 2
    else:
        left, thresholds = np.where(nodes < 2047, 2 * nodes + 1, -1), np.sin(nodes)
    tree = Tree(left, left + 1, nodes % 3, thresholds, np.cos(nodes), nodes % 5 < 2)
    scores = sum_of_trees([tree] * copies, Node("columns", width=3).__getitem__)
    operations, _ = flatten([(scores * [-1, 1]).sigmoid()])
    model = fitted("logistic", table=blobs())._fitted
    return tenfold.Model(replace(model, program=Program(operations, {})))


@pytest.mark.slow
@on_three_engines
@pytest.mark.parametrize("shape", ["chain", "full"])
def test_deep_trees(database, fitted, shape):
    check(database, deep_model(fitted, shape), blobs())


@pytest.mark.slow
@on_three_engines
def test_a_query_is_narrowed_to_the_engines_limit(database, fitted, monkeypatch):
    model, dialect = fitted(BLEND, "multiclass"), dialects.DIALECTS[database.dialect]

    def widest():
        steps = query_of(model, dialect.name).split("\nFROM ")
        return max(step.count(",\n  ") + 1 for step in steps)

    most = widest() - 5
    monkeypatch.setitem(dialects.DIALECTS, dialect.name, replace(dialect, most_columns=most))
    check(database, model, **awkward_rows(model))
    assert widest() <= most
    monkeypatch.setitem(dialects.DIALECTS, dialect.name, replace(dialect, most_columns=6))
    with pytest.raises(tenfold.TenfoldError, match=r"columns at once.*--deploy sql"):
        widest()


def test_only_the_columns_that_are_used_are_read_and_a_missing_one_is_an_error(database, fitted):
    model = fitted("logistic", table=blobs(), select="chi2:1")
    check(database, model, blobs(), stored=blobs().select("x0"))
    with pytest.raises(Exception, match="x0"):
        check(database, model, blobs(), stored=blobs().select("x1"))


@pytest.mark.slow
@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_a_warehouses_query_parses_and_is_said_to_be_untried(fitted, dialect):
    with pytest.warns(tenfold.TenfoldWarning, match="never been run on"):
        text = query_of(fitted(BLEND, "hierarchy"), dialect, "a.b.c")
    (query,) = sqlglot.parse(text, dialect)
    assert query.named_selects == ["id", "two", "four", "prediction", *(f"p_{name}" for name in "abcd")]


@pytest.mark.parametrize("dialect", WAREHOUSES)
def test_a_warehouses_strings_stay_text(dialect):
    for text in (*ODD, "${x}"):
        literal = sqlglot.parse_one(dialects.DIALECTS[dialect].literal(text), dialect)
        assert literal.this.replace("\\u0024", "$") == text
        assert isinstance(literal, sqlglot.exp.National) == (dialect == "tsql")


def test_sql_server_gets_ten_levels_of_case_at_most(fitted):
    def depth(dialect):
        words = re.findall(r"\b(CASE|END)\b", query_of(deep_model(fitted, "full"), dialect))
        return np.cumsum([1 if word == "CASE" else -1 for word in words]).max()

    assert depth("tsql") <= 10 < depth("duckdb")


@pytest.mark.slow
def test_a_query_that_is_too_long_for_an_engine(fitted):
    model = deep_model(fitted, "chain", copies=12)
    with pytest.raises(tenfold.TenfoldError, match=r"BigQuery takes 1,024,000 at most.*--deliver"):
        query_of(model, "bigquery")
    with pytest.warns(tenfold.TenfoldWarning, match="SET max_query_size"):
        query_of(model, "clickhouse")


def test_names_that_an_engine_confuses(fitted):
    model = fitted("logistic", table=blobs(classes=("a", "A")).rename({"x1": "X0"}))
    with pytest.raises(tenfold.TenfoldError, match='SQLite cannot tell the columns "X0", "x0" apart'):
        query_of(model, "sqlite")
    assert '"p_A"' in query_of(model, "postgres")
    with pytest.warns(tenfold.TenfoldWarning, match="Read them by position"):
        query_of(fitted("lda", table=blobs(classes=("a" * 70, "a" * 71))), "postgres")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if not learner.sql_size])
def test_the_other_learners_are_refused_by_name(fitted, name):
    with pytest.raises(tenfold.TenfoldError, match=f"{name}.* be written as SQL.*--deploy sql"):
        query_of(fitted(name, table=many_levels(600).drop("name")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic", "boosting(rounds=6)"])
def test_many_levels_are_written(database, fitted, name):
    check(database, fitted(name, table=many_levels(), deploy="sql"), many_levels(80, shops=400, seed=1))


def test_arithmetic_on_columns_is_written(database, fitted):
    rows = blobs(seed=1).with_columns(pl.when(pl.col("x0") > 0).then("x1"))
    check(database, fitted("arithmetic_boosting(rounds=6)", table=blobs()), rows)


@pytest.mark.parametrize(("name", "words"), [("logistic", "w{} w1 w2 w3"), ("tree", "w{0}a w{0}b w{0}c")])
def test_text_is_refused_by_name(fitted, name, words):
    """The second table's terms never repeat, so only a text's length is used."""
    texts = [words.format(row) + f" u{row}" * (row % 2) for row in range(120)]
    model = fitted(name, table=blobs(separation=0).with_columns(note=pl.Series(texts)), kind="note=text")
    with pytest.raises(tenfold.TenfoldError, match=f'text in "note".*"{name}".*--deploy sql'):
        query_of(model)


def test_the_command(fitted):
    fitted("logistic", table=blobs()).save("m.tenfold")
    words = "export", "m.tenfold", "--to", "sql", "--table", "sales.rows", "--copy", "y,prediction"
    printed = run(*words).out
    assert run(*words, "--out", "m.sql").out == ""
    assert Path("m.sql").read_text("utf-8") == printed
    with connected("duckdb") as database:
        database.connection.execute("CREATE SCHEMA sales; USE sales")
        database.load("rows", blobs().with_columns(prediction=1))
        database.connection.execute("USE memory.main")
        assert database.run(printed).columns == ["y", "prediction_input", "prediction", "p_a", "p_b"]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("--to sql", "`--table loans`"),
        ("--to sql --table a..b", "`--table sales.loans`"),
        ("--to sql --table t --dialect postgress", "`--dialect postgres`"),
        ("--to sql --table t --dialect oracle", "snowflake"),
        ("--out m.onnx --table t", "Add `--to sql`"),
        ("--out m.onnx --dialect sqlite", "Add `--to sql`"),
        ("--out m.onnx --copy y", "Add `--to sql`"),
    ],
)
def test_bad_options_get_a_remedy(fitted, words, remedy):
    fitted("logistic", table=blobs()).save("m.tenfold")
    ran = run("export", "m.tenfold", *words.split())
    assert ran.code == 2
    assert remedy in ran.said


@on_three_engines
@pytest.mark.parametrize("name", ["tree", "naive_bayes", "logistic(C=inf)"])
def test_columns_with_another_origin_or_unit(database, fitted, name):
    rows = blobs().with_columns(pl.col("x0") * 1e-9 + 5, pl.col("x1") * 1e-12, pl.col("x2") * 1e40)
    check(database, fitted(name, table=rows, seed=1), rows)


def test_times_are_read_in_seconds(database, fitted):
    rows = blobs().select("y", at=pl.Series([str(time(n % 2 * 9 + n % 13, n % 60)) for n in range(120)]))
    model = fitted("logistic", table=rows)
    if database.dialect not in ("duckdb", "postgres"):
        with pytest.raises(tenfold.TenfoldError, match="holds times"):
            query_of(model, database.dialect)
    else:
        check(
            database, model, pl.DataFrame({"at": [*rows["at"], "NA", None, "90", "1h 30m", "1 day 02:00:00"]})
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["boosting(rounds=6,min_leaf=3)", "logistic"])
def test_unknown_cells_and_rare_levels_give_one_row_each_in_order(database, fitted, name):
    model = fitted(name, table=with_rare_levels(), kind=RARE_KINDS, cost="a=amount")
    assert (model._fitted.unknowns is None) == (name == "logistic")
    rows = with_unknown_cells()
    check(database, model, rows)
    found = database.run(query_of(model, database.dialect, copy=()))
    np.testing.assert_allclose(found.select("p_a", "p_b"), model.predict_proba(rows), rtol=0, atol=1e-9)


def test_a_category_is_matched_exactly_whatever_its_collation(database, fitted):
    levels = ["basic", "Basic", "BASIC", "cafe", "café", "NA", "007", "名", "😀", "😁"]
    codes = np.arange(200) % len(levels)
    table = pl.DataFrame({"plan": pl.Series(levels).gather(codes), "y": np.arange(200) // 10 < codes * 2})
    cells = [
        *levels,
        "bASIC",
        "CAFÉ",
        unicodedata.normalize("NFD", "café"),
        "na",
        "nUll",
        "7",
        "7.0",
        " ",
        None,
    ]
    cells += [f"{space}Basic{space}{space}" for space in " \t\n\r\x85\xa0\u2003\u3000\u200b"]
    types = {
        "duckdb": ["TEXT COLLATE NOCASE.NOACCENT"],
        "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
        "postgres": ["TEXT COLLATE caseless", "CHAR(20)"],
        "mysql": ["TEXT COLLATE utf8mb4_general_ci", "CHAR(20) CHARACTER SET utf16"],
        "clickhouse": ["String"],
    }
    if database.dialect == "postgres":
        settings = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        database.execute(f"CREATE COLLATION caseless ({settings})")
    model = fitted("logistic", table=table, kind="plan=categorical")
    for text in types[database.dialect]:
        check(database, model, pl.DataFrame({"plan": cells}), text=text)


# For each column: how training wrote its numbers, cells that most engines read, and cells that none does.
WRITTEN = {
    "rate": (lambda n: f"{n / 10}%", ["12.4%", "-3 %", "3,5%", "0.5"], ["1,234%"]),
    "share": (lambda n: f"0.{n:03}", ["12.4%", "0,25", "1e-1"], ["half"]),
    "price": (lambda n: f"${n * 20:,}", ["$1,200", "-€ 5", "1,234.5", "1.234", "3,5", "12£"], ["(1,200)"]),
    "weight": (lambda n: f"{n} kg", ["12 kg", "12.5kg", "1,234"], ["12 KG", "12 kg 3"]),
    "length": (lambda n: f"{n * 20},5", ["3,5", "1.234", "1.234,5", "1,234", "12.5"], ["1 234,5"]),
}


@pytest.mark.slow
def test_numbers_in_text_are_read_as_by_predict_or_are_an_error(database, fitted):
    rng = np.random.default_rng(0)
    numbers = rng.integers(1, 200, (len(WRITTEN), 150))
    table = pl.DataFrame(
        {name: map(WRITTEN[name][0], row.tolist()) for name, row in zip(WRITTEN, numbers, strict=True)}
    )
    model = fitted("logistic", table=table.with_columns(y=numbers.sum(axis=0) + rng.normal(0, 90, 150) > 500))
    assert set(model.features.values()) == {"continuous"}
    usual = pl.DataFrame({name: ["7", " 8 ", "", "n/A", "#DIV/0!", None] for name in WRITTEN})

    def with_cell(name, cell):
        return usual[:1].with_columns(pl.lit(cell).alias(name))

    read = [with_cell(name, cell) for name, (_, cells, _) in WRITTEN.items() for cell in cells]
    unread = [with_cell(name, cell) for name, (_, _, cells) in WRITTEN.items() for cell in cells]
    if database.dialect == "sqlite":  # which has no regular expressions
        read, unread = [], [*unread, with_cell("rate", "12.4%"), with_cell("length", "1.234")]
    check(database, model, pl.concat([usual, *read]))
    check(database, model, pl.DataFrame({name: [1.234] for name in WRITTEN}))
    for rows in unread:
        with pytest.raises(Exception, match=r"Store \w+ as a number"):
            check(database, model, rows)


def test_dates_of_any_age_are_read_as_by_predict_or_are_an_error(database, fitted):
    days = pl.Series(np.datetime64("1905-01-01") + np.arange(150) * 300)
    table = pl.DataFrame({"born": days, "y": np.arange(150) + np.arange(150) % 7 * 20 > 130})
    model = fitted("logistic", table=table)
    texts = [
        "1931-05-06",
        "1969-12-31 23:59:59.5",
        "1950-01-02T03:04",
        "1850-01-01",
        "9999-12-31",
        "NA",
        None,
    ]
    check(database, model, table)
    check(database, model, pl.DataFrame({"born": [datetime(1931, 5, 6, 7, 8, 9, 500_000), None]}))
    check(database, model, pl.DataFrame({"born": texts}))
    for cell in ("01/02/1950", "6 May 1931", 19310506):
        with pytest.raises(Exception, match="Store born as a date"):
            check(database, model, pl.DataFrame({"born": [cell]}))


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_does_not_compile_the_query(database, fitted):
    model = fitted(BLEND, "multiclass")
    database.load("few", mixed().with_row_index("id"))
    database.execute("CREATE VIEW many AS SELECT DISTINCT few.* FROM few, generate_series(1, 10000000)")
    query = query_of(model, "postgres", "many")
    for statement, compiled in (("SELECT * FROM many", True), (query, False)):
        [(plans,)] = database.execute(f"EXPLAIN (FORMAT JSON) {statement}")
        assert (plans[0]["Plan"]["Total Cost"] > 100_000) == compiled  # the default of jit_above_cost


@pytest.mark.slow
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_recalibration_follows_the_mean_over_stand_ins(database, fitted, task):
    model = fitted("forest(trees=3)", task)._fitted
    steep = Recalibration(3.0, (0.5, -1.0, 0.0, 2.0)[: model.link.width])
    model = tenfold.Model(replace(model, recalibration=steep))
    check(database, model, mixed(60, seed=1).with_columns(pl.col("colour").replace("red", "pink")))
