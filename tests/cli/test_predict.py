import gzip
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from support import blobs, compare, run

import tenfold
from tenfold.api.predicting import prediction_batches
from tenfold.data import reading
from tenfold.data.parser import parse_columns
from tenfold.data.table import ReadOptions
from tenfold.options import PredictedColumns


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 100)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 700)
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 100)
    table = blobs().with_columns(c=np.resize(list("pqr"), 120), note=np.resize(['a "b"\nc;d', "e"], 120))
    compare(table, drop="note", folds=2, out="run")
    return table


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain.csv", "titled.csv", "packed.csv.gz", "t.parquet"])
def test_a_file_read_in_batches_gives_what_it_would_whole(table, name):
    titled = "\ufeffsep=;\r\nA title\r\n\r\n" + table.write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    table.write_csv("plain.csv")
    table.write_parquet("t.parquet")
    Path("titled.csv").write_bytes(titled.encode())
    Path("packed.csv.gz").write_bytes(gzip.compress(titled.encode()))
    assert len(list(reading.open_source(name, ReadOptions()).batches())) > 5
    assert run("predict", "run", name, "--copy", "note", "--out", "out.parquet").code == 0
    assert run("predict", "run", name, "--copy", "note", "--out", "out.csv").code == 0
    whole = compare(table, drop="note", folds=2).model.predict_table(table, copy="note")
    for written in (pl.read_parquet("out.parquet"), pl.read_csv("out.csv")):
        assert written[:, :2].equals(whole[:, :2])
        assert written["p_a"].to_numpy() == pytest.approx(whole["p_a"].to_numpy(), abs=1e-12)


def test_warnings_are_counted_over_all_batches(table):
    table.with_columns(pl.col("c").replace("p", "new")).write_csv("t.csv")
    assert run("predict", "run", "t.csv").said.count("never saw in 40 rows") == 1


def test_a_late_ragged_row_gives_its_line_and_leaves_no_half_written_file(table):
    Path("t.csv").write_text(table.drop("note").write_csv() + "1,2\n")
    Path("out.csv").write_text("earlier")
    ran = run("predict", "run", "t.csv", "--out", "out.csv")
    assert (ran.code, "line 122" in ran.said) == (2, True)
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "run", "t.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("out", ["t.csv", "./t.csv", "link.csv", "run/data.parquet", "run/manifest.json"])
def test_predict_never_overwrites_an_input(table, out):
    table.write_csv("t.csv")
    Path("link.csv").symlink_to("t.csv")
    before = Path(out).read_bytes()
    assert run("predict", "run", "t.csv", "--out", out).code == 2
    assert Path(out).read_bytes() == before


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_batches_are_sized_by_the_answers_and_by_the_text(name, monkeypatch):
    rows = blobs(400, classes=[f"c{at}" for at in range(20)]).with_columns(note=pl.lit("short"))
    model = compare(rows, drop="note", models="lda", folds=2).model
    rows = rows.with_columns(note=pl.Series(["short"] * 380 + ["x" * 2000] * 20))
    getattr(rows, f"write_{name[2:]}")(name)
    whole = model.predict_table(name)
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 1000)
    batches = list(prediction_batches(model._fitted, name, PredictedColumns(copy="note"), {}))
    assert max(each.height for each in batches) <= 41  # of 5 cells and 20 probabilities
    assert max(each["note"].str.len_bytes().sum() for each in batches) <= 6000
    assert pl.concat(batches)["prediction"].equals(whole["prediction"])
    with mock.patch("tenfold.runtime.schema.parse_columns", wraps=parse_columns) as parse:
        assert tenfold.check(model, name).summary.rows == 400
    assert 0 < max(call.args[0].frame.height for call in parse.call_args_list) <= 41


def test_a_scorecard_parses_each_batch_once():
    model = compare(blobs(), models="scorecard", folds=2).model
    with mock.patch("tenfold.runtime.schema.parse_columns", wraps=parse_columns) as parse:
        assert "points" in model.predict_table(blobs())
    assert parse.call_count == 1


@pytest.mark.parametrize("words", [("--join", "t.parquet"), ("--as-of", "2024-01-31")])
def test_a_cluster_refuses_to_join(table, words):
    table.write_parquet("t.parquet")
    ran = run("predict", "run", "t.parquet", "--scheduler", "tcp://127.0.0.1:1", "--out", "out", *words)
    assert (ran.code, "does not go with --join or --as-of" in ran.said) == (2, True)


@pytest.mark.parametrize("form", [str, Path])
def test_an_address_in_place_of_a_model_keeps_its_password(form):
    with pytest.raises(tenfold.TenfoldError, match="is no file") as caught:
        tenfold.load_model(form("https://ann:secret@localhost/model.tenfold"))
    assert "secret" not in str(caught.value)
