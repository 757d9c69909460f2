import json
import shutil
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from databases import NoDatabase, reachable
from related import joins, shop
from support import compare, messages, run, score_of

import tenfold

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")]

TABLES = shop()
ROWS = TABLES["customers"].with_row_index("n").cast({"n": pl.Int64})
OPTIONS = {"models": "logistic(C=0.1),boosting(rounds=10),blend", "deliver": "blend", "folds": 2}
OPTIONS |= {"time": "day", "drop": "n"}
IN_DATABASE = ["orders on customer at at", "products on product_id"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name, table in (TABLES | {"customers": ROWS}).items():
        table.write_csv(folder / f"{name}.csv")
    given = [str(folder / each.replace(" ", ".csv ", 1)) for each in IN_DATABASE]
    return compare(folder / "customers.csv", join=given, out=folder / "run", **OPTIONS), folder


def files(folder):
    return [word for name in ("orders", "products") for word in ("--join", folder / f"{name}.csv")]


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres", "mysql"])
def database(request):
    try:
        with reachable(request.param) as reached:
            for name, table in (TABLES | {"customers": ROWS}).items():
                reached.load(name, table.sample(fraction=1, shuffle=True, seed=1))
            yield reached
    except NoDatabase as reason:
        pytest.skip(str(reason))


def test_files_each_database_and_the_exported_query_agree(fitted, database):
    result, _ = fitted
    expected = result.model.predict_proba(ROWS, join=joins(TABLES))[:, 1]
    there = compare(database.address, table="customers", join=IN_DATABASE, **OPTIONS)
    assert there.model.features == result.model.features
    for model in (result.model, there.model):
        predicted = model.predict_table(database.address, table="customers", copy="n").sort("n")
        assert predicted["p_stays"].to_numpy() == pytest.approx(expected, abs=1e-6)
    result.model.export("q.sql", "sql", table="customers", dialect=database.dialect, copy="n")
    rows = sorted(database.rows(Path("q.sql").read_text("utf-8")))
    assert [row[-1] for row in rows] == pytest.approx(expected, abs=1e-6)


def test_a_joined_table_is_never_written_and_a_file_can_stand_beside_a_database(fitted, database):
    result, folder = fitted
    words = ("predict", folder / "run", database.address, "--table", "customers", "--copy", "n")
    refused = run(*words, "--out", database.address, "--out-table", "orders", "--overwrite")
    assert (refused.code, "is an input" in refused.said) == (2, True)
    mixed = run(*words, "--join", folder / "orders.csv").table.cast({"n": int, "p_stays": float}).sort("n")
    expected = result.model.predict_proba(ROWS, join=joins(TABLES))[:, 1]
    assert mixed["p_stays"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_the_history_is_what_tells_and_the_report_says_so(fitted):
    result, folder = fitted
    alone = compare(ROWS, time="day", folds=2, drop="n,customer")
    assert score_of(alone, "logistic", "auc") < 0.6 < 0.7 < score_of(result, "blend", "auc")
    [orders] = result.summary["tables"]["columns"]
    assert (orders["name"], orders["low"] > 0) == ("orders", True)
    assert result.summary["task"]["excluded"] == {"customer": "key", "day": "time", "n": "dropped"}
    page = (folder / "run/report.html").read_text("utf-8")
    assert "What each related table adds" in page
    assert str(folder) not in page
    assert not messages(result, "duplicate_columns")


def test_predict_check_and_test_derive_the_same_columns(fitted):
    result, folder = fitted
    new = shop(seed=0)["customers"].with_columns(pl.col("day") + timedelta(days=3))
    new.write_csv("new.csv")
    features = result.model.features(new, join=joins(TABLES))
    assert features.columns == list(result.model.features)
    expected = result.model.predict_proba(features)[:, 1]
    predicted = run("predict", folder / "run/model.tenfold", "new.csv", *files(folder), "--reasons", 1).table
    assert predicted["p_stays"].cast(float).to_numpy() == pytest.approx(expected, abs=1e-9)
    assert predicted["reason_1"].str.starts_with("orders: ").mean() > 0.8
    cells = result.model.explain(new.head(50), join=joins(TABLES)).filter(
        pl.col("column").str.contains("mean")
    )
    digits = cells["value"].str.replace_all(r"^[-0.]+|\.", "").str.len_chars()
    assert digits.max() == 6
    loss = -np.log(np.where(new["y"] == "stays", expected, 1 - expected)).mean()
    checked = run("check", folder / "run", "new.csv", *files(folder), "--json").json
    tested = compare(ROWS, join=joins(TABLES), test=new, **OPTIONS).verdict.test
    for estimates in (checked["observed"], tested["estimates"]):
        assert estimates["log_loss"]["value"] == pytest.approx(loss, abs=1e-6)


def test_a_run_refits_its_model_with_the_same_joins(fitted):
    result, folder = fitted
    shutil.copytree(folder / "run", "copy")
    Path("copy/model.tenfold").unlink()
    refitted = tenfold.load_model("copy").predict_proba(ROWS, join=joins(TABLES))
    assert refitted == pytest.approx(result.model.predict_proba(ROWS, join=joins(TABLES)))


def test_what_predict_lacks_is_named(fitted):
    _, folder = fitted
    words = ("predict", folder / "run", folder / "customers.csv")
    assert "Give that table, as in `--join orders.csv`" in run(*words).said
    assert run(*words, *files(folder), "--out", folder / "orders.csv").code == 2

    TABLES["orders"].filter(pl.col("at") < datetime(2024, 5, 1)).write_csv("last year.csv")
    stale = run(*words, "--join", "last year.csv", *files(folder)[2:])
    assert (stale.code, "orders ends at 2024-04-" in stale.said) == (0, True)
    assert "ends at" not in run(*words, *files(folder)).said

    pl.concat([TABLES["products"]] * 2).write_csv("products.csv")
    assert "Keep one row a key" in run(*words, *files(folder)[:2], "--join", "products.csv").said


def test_a_model_of_one_date_asks_for_the_next_one():
    rows = ROWS.drop("day", "n").unique("customer", maintain_order=True)
    model = compare(rows, join=joins(TABLES), as_of="2024-08-01", folds=2).model
    with pytest.raises(tenfold.TenfoldError, match="fitted as of one date"):
        model.predict(rows, join=joins(TABLES))
    early, late = (
        model.features(rows, join=joins(TABLES), as_of=day) for day in ("2024-03-01", "2024-09-01")
    )
    assert early["orders: rows"].sum() < late["orders: rows"].sum() / 2


def test_the_query_derives_only_what_the_model_uses():
    model = compare(
        ROWS, join=joins(TABLES), models="tree(max_depth=1)", deliver="tree(max_depth=1)", time="day", folds=2
    ).model
    model.export("q.sql", "sql", table="sales.customers")
    query = Path("q.sql").read_text("utf-8")
    assert ("tenfold_derived0" in query, "tenfold_derived1" in query) == (True, False)
    assert ('"sales"."orders"' in query, "products" in query) == (True, False)


def test_no_label_comes_in_through_a_join_and_missing_tokens_hold_there():
    ROWS.write_csv("rows.csv")
    ROWS.select("n", "y", code=pl.col("n") % 3 * -999).write_csv("extra.csv")
    given = ["rows.csv on customer at day", "extra.csv on n"]
    columns = tenfold.inspect("rows.csv", "y", join=given, as_of="day", missing=["-999", "age=20"]).columns
    assert "rows: mean age" in columns["name"]
    assert not columns["name"].str.contains(r": .*\by\b").any()
    assert columns.filter(name="extra: code")["missing"].item() == 80


def test_a_related_column_can_be_dropped_and_a_rare_level_is_never_named():
    one = pl.col("customer") == 7  # of two rows, with many orders
    orders = pl.concat(
        [TABLES["orders"], *[TABLES["orders"].filter(one).with_columns(channel=pl.lit("secret"))] * 20]
    )
    given = joins(TABLES | {"orders": orders})
    result = compare(ROWS, join=given, time="day", drop=["n", "orders: amount"], folds=2, out="run")
    assert not [name for name in result.model.features if "amount" in name]
    manifest = zipfile.ZipFile("run/model.tenfold").read("manifest.json").decode()
    assert json.loads(manifest)["relations"]["derived"]
    assert "secret" not in manifest + Path("run/report.html").read_text("utf-8")
