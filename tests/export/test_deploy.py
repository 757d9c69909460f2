"""`compare --deploy` ends in a model that can be exported."""

from pathlib import Path

import pytest
from databases import columns_read
from sklearn.linear_model import LogisticRegression
from support import blobs, compare, messages, mixed, row_of

import tenfold
from tenfold.comparison import lineup


def query_of(result):
    result.model.export("model.sql", to="sql", table="rows")
    return Path("model.sql").read_text("utf-8")


def skipped(result):
    rows = result.summary["leaderboard"]
    return {row["model"]: row["reason"] for row in rows if row["status"] == "skipped"}


@pytest.mark.parametrize(("deploy", "left_out"), [("sql", {"knn", "mine"}), ("onnx", {"mine"})])
def test_what_cannot_be_exported_is_skipped(deploy, left_out):
    models = ["lda,knn", {"mine": LogisticRegression()}]
    result = compare(blobs(), models=models, deploy=deploy, folds=2)
    assert set(skipped(result)) == left_out
    assert f"not exportable as {deploy.upper()}" in skipped(result)["mine"]
    result.model.export("model", to=deploy, table="rows" if deploy == "sql" else None)
    with pytest.raises(tenfold.TenfoldError, match="--deliver names mine, which is skipped"):
        compare(blobs(), models=models, deploy=deploy, deliver="mine")


def test_nothing_that_can_be_exported_is_an_error():
    with pytest.raises(tenfold.TenfoldError, match="knn is not exportable as SQL"):
        compare(blobs(), models="knn", deploy="sql")


def test_long_queries_are_skipped_and_a_shorter_boosting_stands_in(monkeypatch):
    monkeypatch.setattr(lineup, "SQL_SIZE_ALLOWED", 400)
    result = compare(blobs(), models=None, deploy="sql", folds=2)
    assert all("too long as SQL" in skipped(result)[name] for name in ("extra_trees", "boosting"))
    assert row_of(result, "boosting(rounds=50,rate=0.2)")["status"] != "skipped"
    assert query_of(result)


@pytest.mark.parametrize("select", [None, "chi2:9"])
def test_a_wide_table_keeps_few_columns(monkeypatch, select):
    monkeypatch.setattr(lineup, "SQL_COLUMNS", 4)
    result = compare(blobs(columns=12), deploy="sql", select=select, folds=2)
    assert len(columns_read(query_of(result))) == 4
    assert f"--select {(select or 'mutual_info').partition(':')[0]}:4" in messages(result, "not_deployed")[0]


def test_averaged_models_share_the_columns(monkeypatch):
    monkeypatch.setattr(lineup, "SQL_COLUMNS", 6)
    result = compare(blobs(columns=30), deploy="sql", final="average", folds=3)
    assert len(columns_read(query_of(result))) <= 6


def test_text_is_left_out_of_sql_alone():
    table, options = mixed().select("size", "words", "two"), {"kind": "words=text", "folds": 2}
    result = compare(table, "two", deploy="sql", test=table, out="run", **options)
    assert '"words"' in messages(result, "not_deployed")[0]
    assert columns_read(query_of(tenfold.load_run("run"))) == ["size"]
    assert "words" in compare(table, "two", deploy="onnx", **options).model.features
    with pytest.raises(tenfold.TenfoldError, match="no other feature"):
        compare(table.drop("size"), "two", deploy="sql", **options)
