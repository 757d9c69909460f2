"""A source that is one module and one name in `SOURCES` serves every command."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from support import blobs, run

from tenfold.data import reading
from tenfold.data.source import Size, Source
from tenfold.data.table import ReadOptions, Table

TABLE = blobs(900)
ADDRESS = "mock://ann:hunter2@shop"


class Mock(Source):
    def size(self):
        return Size(TABLE.height, TABLE.height * TABLE.width)

    def tables(self, only=None):
        return (Table(self.name, rows, self.options) for rows in TABLE.select(only or "*").iter_slices(200))


@pytest.fixture(autouse=True)
def entry(monkeypatch):
    module = SimpleNamespace(
        __spec__=None, source_for=lambda data, options: Mock("shop", options) if data == ADDRESS else None
    )
    monkeypatch.setitem(sys.modules, "tenfold.data.mock", module)
    monkeypatch.setattr(reading, "SOURCES", ("mock", *reading.SOURCES))


def test_it_is_sampled_when_too_large_and_its_password_is_kept_nowhere(monkeypatch):
    monkeypatch.setattr("tenfold.comparison.sample.MOST_CELLS", 100)
    monkeypatch.setattr("tenfold.comparison.sample.usual_rows", lambda size: 300)
    words = ("--target", "y", "--models", "lda", "--folds", 3, "--jobs", 1, "--out", "run", "--json")
    compared = run("compare", ADDRESS, *words, "--test", ADDRESS)
    assert compared.json["verdict"]["unsampled"]["rows"] == 600
    assert run("predict", "run", ADDRESS, "--copy", "y").table["y"].equals(TABLE["y"])
    assert run("check", "run", ADDRESS, "--json").json["labelled"] == 900
    assert run("inspect", ADDRESS, "--json").json["data"] == "shop"
    written = [path.read_bytes() for path in Path("run").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in each for each in (*written, str(compared.json).encode()))


def test_a_wrapper_adds_columns_to_the_whole_table_and_to_each_batch():
    class Doubled(Source):
        def tables(self, only=None):
            for table in reading.open_source(ADDRESS, self.options).tables():
                yield replace(table, frame=table.frame.with_columns(twice=2 * pl.col("x1")))

    source = Doubled("shop", ReadOptions())
    assert source.whole().frame.equals(TABLE.with_columns(twice=2 * pl.col("x1")))
    assert [first for first, _ in source.batches()] == [0, 200, 400, 600, 800]
