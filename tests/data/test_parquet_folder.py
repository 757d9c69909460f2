from pathlib import Path

import polars as pl
import pytest
from support import blobs, compare, parquet_folder, run

import tenfold
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions


def test_a_folder_is_its_files_in_order_whatever_the_batches(monkeypatch):
    table = blobs(1200)
    parquet_folder(table, files=12)  # part-10 comes after part-9
    for other in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
        Path("table", other).write_text("not a table")
    table.clear().write_parquet("table/empty.parquet")
    table[:100].select(reversed(table.columns)).write_parquet("table/part-0.parquet")
    assert read_table("table").frame.select(table.columns).equals(table)
    for cells, batches in ((130, 48), (1300, 4)):
        monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", cells)
        frames = [each.frame for each in open_source("table", ReadOptions()).tables()]
        assert (len(frames), pl.concat(frames).select(table.columns).equals(table)) == (batches, True)


def test_hive_folders_give_columns():
    for folder in (
        "year=2024/city=New%20York",
        "year=2025/city=__HIVE_DEFAULT_PARTITION__",
        "year=2025/city=007",
    ):
        Path("a=b", folder).mkdir(parents=True)
        pl.DataFrame({"x": [1.5]}).write_parquet(Path("a=b", folder, "0.parquet"))
    assert read_table("a=b").frame.rows() == [(1.5, 2024, "New York"), (1.5, 2025, "007"), (1.5, 2025, None)]


def test_every_command_takes_a_folder_partitioned_by_the_class():
    blobs(200).write_parquet("table", partition_by="y")
    assert compare("table", out="run").verdict.beats_baseline
    assert run("predict", "run", "table").table.height == 200
    assert run("check", "run", "table", "--json").json["labelled"] == 200
    assert tenfold.inspect("table", "y").summary["classes"] == {"a": 100, "b": 100}
    refused = run("predict", "run", "table", "--out", "table/scores.parquet")
    assert (refused.code, "part of the table" in refused.said) == (2, True)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "part-1.parquet is not a whole Parquet file"),
        (lambda path: blobs().drop("x1").write_parquet(path), 'part-1.parquet has "x1"'),
        (lambda path: [each.unlink() for each in path.parent.iterdir()], "no Parquet file"),
    ],
)
def test_a_spoiled_folder_gets_a_clear_error(spoil, said):
    spoil(Path(parquet_folder(blobs()), "part-1.parquet"))
    ran = run("compare", "table", "--target", "y")
    assert (ran.code, said in ran.said) == (2, True)
