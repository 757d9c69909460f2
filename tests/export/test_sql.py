"""An exported query gives what `predict` gives, on each of three real engines."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import DIALECTS, NoDatabase, connected
from support import blobs, compare, many_levels, mixed, run

import tenfold
from tenfold.export import sql
from tenfold.learners.catalog import LEARNERS
from tenfold.runtime.model import Program
from tenfold.runtime.operations import Node, Tree, flatten, sum_of_trees

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")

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


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with ExitStack() as stack:
        try:
            yield stack.enter_context(connected(request.param))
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


def check(database, model, rows, table="rows", stored=None):
    database.load(table, (rows if stored is None else stored).with_row_index("id"))
    quoted = '"' + table.replace('"', '""') + '"'
    found = database.run(query_of(model, database.dialect, quoted)).sort("id")
    expected = model.predict_table(rows.with_row_index("id"), copy="id")
    assert found.columns == expected.columns
    for column, wanted in zip(found, expected, strict=True):
        if wanted.dtype.is_float():
            assert column.dtype == pl.Float64
            np.testing.assert_allclose(column, wanted, rtol=0, atol=1e-9)
        else:
            assert column.to_list() == wanted.to_list()


def awkward_rows(model):
    """New rows, gaps, new levels, extreme numbers, and numbers on and beside each threshold."""
    new = mixed(rows=60, seed=1).with_columns(pl.col("whole").cast(float))
    rows = [new, new.clear(1)]
    rows += [new[:3].with_columns(pl.lit(None).alias(name)) for name in new.columns]
    rows += [new[:3].with_columns(pl.col(pl.String).str.replace(".+", t)) for t in ("new", "", "NA", " YES ")]
    cuts = [t for each in model._fitted.program.operations for t in each.arrays.get("thresholds", ())]
    cuts = np.random.default_rng(0).permutation(np.unique(cuts))[:40]
    cuts = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), EXTREMES])
    for name in ("size", "skewed", "whole"):
        rows.append(new[np.arange(len(cuts)) % 60].with_columns(pl.Series(name, cuts)))
    return pl.concat(rows, how="vertical_relaxed")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("name", EXPORTED)
def test_every_learner_that_says_it_exports(database, fitted, name, task):
    model = fitted(name, task)
    check(database, model, awkward_rows(model))


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [
        *((BLEND, task, {}) for task in TASKS),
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
    check(database, model, awkward_rows(model))


def test_names_and_values_stay_text(database, fitted):
    odd = ["it's", 'say "a"', "back\\", "\\'; --", "100%s", "two\nlines", "a.b`c]", "né ?", "$1 :x", "/* c"]
    codes = np.arange(200) % len(odd)
    table = pl.DataFrame({name: pl.Series(odd).gather((codes + at) % 10) for at, name in enumerate(odd)})
    table = table.with_columns(v1=codes * 0.5, y=pl.Series(odd).gather(codes % 4))
    model = fitted("logistic", table=table, kind=dict.fromkeys(odd, "categorical"))
    assert len(model.features) == 11
    for name in ("step1", 'a "b".c\'%'):
        check(database, model, table, name)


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
    for form in forms:
        check(database, model, table, stored=table.with_columns(form))


@pytest.mark.parametrize("shape", ["chain", "full"])
def test_deep_trees(database, fitted, shape):
    nodes = np.arange(3001 if shape == "chain" else 2**11 - 1)
    if shape == "chain":
        left, thresholds = np.where(nodes % 2 | (nodes == 3000), -1, nodes + 1), nodes / 500 - 2
    else:
        left, thresholds = np.where(nodes < 1023, 2 * nodes + 1, -1), np.sin(nodes)
    tree = Tree(left, left + 1, nodes % 3, thresholds, np.cos(nodes), nodes % 5 < 2)
    scores = sum_of_trees([tree, tree], Node("columns", width=3).__getitem__)
    operations, _ = flatten([(scores * [-1, 1]).sigmoid()])
    model = fitted("logistic", table=blobs())._fitted
    check(database, tenfold.Model(replace(model, program=Program(operations, {}))), blobs())


def test_a_query_is_narrowed_to_the_engines_limit(database, fitted, monkeypatch):
    model = fitted(BLEND, "multiclass")
    steps = sqlglot.parse_one(query_of(model, database.dialect), database.dialect).ctes
    assert max(len(step.this.expressions) for step in steps) > 30
    monkeypatch.setitem(sql.MOST_COLUMNS, database.dialect, 30)
    check(database, model, awkward_rows(model))
    steps = sqlglot.parse_one(query_of(model, database.dialect), database.dialect).ctes
    assert max(len(step.this.expressions) for step in steps) <= 30
    monkeypatch.setitem(sql.MOST_COLUMNS, database.dialect, 6)
    with pytest.raises(tenfold.TenfoldError, match=r"columns at once.*--deploy sql"):
        query_of(model, database.dialect)


def test_only_the_columns_that_are_used_are_read_and_a_missing_one_is_an_error(database, fitted):
    model = fitted("logistic", table=blobs(), select="chi2:1")
    check(database, model, blobs(), stored=blobs().select("x0"))
    with pytest.raises(Exception, match="x0"):
        check(database, model, blobs(), stored=blobs().select("x1"))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark", "mysql", "tsql"])
def test_other_dialects_parse(fitted, dialect):
    (query,) = sqlglot.parse(query_of(fitted(BLEND, "hierarchy"), dialect, "a.b.c"), dialect)
    assert query.named_selects == ["id", "two", "four", "prediction", *(f"p_{name}" for name in "abcd")]


def test_names_that_an_engine_confuses(fitted):
    model = fitted("logistic", table=blobs(classes=("a", "A")).rename({"x1": "X0"}))
    with pytest.raises(tenfold.TenfoldError, match='sqlite cannot tell the columns "X0", "x0" apart'):
        query_of(model, "sqlite")
    assert '"p_A"' in query_of(model, "postgres")
    with pytest.warns(tenfold.TenfoldWarning, match="Read them by position"):
        query_of(fitted("lda", table=blobs(classes=("a" * 70, "a" * 71))), "postgres")


@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if not learner.sql_size])
def test_the_other_learners_are_refused_by_name(fitted, name):
    with pytest.raises(tenfold.TenfoldError, match=f"{name}.* be written as SQL.*--deploy sql"):
        query_of(fitted(name, table=many_levels(600).drop("name")))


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


def test_without_sqlglot(fitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    monkeypatch.delitem(sys.modules, sql.__name__)
    with pytest.raises(tenfold.TenfoldError, match="pip install sqlglot"):
        query_of(fitted("logistic", table=blobs()))


@pytest.mark.parametrize("name", ["tree", "naive_bayes", "logistic(C=inf)"])
def test_columns_with_another_origin_or_unit(database, name):
    rows = blobs().with_columns(pl.col("x0") * 1e-9 + 5, pl.col("x1") * 1e-12, pl.col("x2") * 1e40)
    check(database, compare(rows, models=name, deliver=name, folds=2).model, rows)


def test_times_are_read_in_seconds(database):
    rows = blobs().select("y", at=pl.Series([str(time(n % 2 * 9 + n % 13, n % 60)) for n in range(120)]))
    model = compare(rows, folds=2).model
    if database.dialect == "sqlite":
        with pytest.raises(tenfold.TenfoldError, match="holds times"):
            query_of(model, "sqlite")
    else:
        check(database, model, rows)
