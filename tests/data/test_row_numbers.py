"""A row's number is the one that the user's editor shows, wherever they see it."""

import csv
import io
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, compare, held_out, run

import tenfold
from tenfold import TenfoldError
from tenfold.data.delimited import read_delimited, written_rows
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions

pytestmark = pytest.mark.usefixtures("with_few_draws")
BETWEEN = ["", "", "\n", ",,\n", "# a remark\n", "name,size,note\n"]
NOTES = ["x", '"two\nlines"', '"say ""a, b"""']


def shown(text):
    """Each first cell's row in a spreadsheet."""
    rows = csv.reader(io.StringIO(text.removeprefix("sep=,\n")))
    return {cells[0]: number for number, cells in enumerate(rows, 1) if cells}


@given(
    st.sampled_from(["", "\n", "Title\n\n", "sep=,\n", "# made by hand\n"]),
    st.lists(st.tuples(st.sampled_from(BETWEEN), st.sampled_from(NOTES)), min_size=6, max_size=12),
    st.booleans(),
)
def test_in_a_delimited_file(top, rows, every_row):
    body = "".join(f"r{at},{at},{note}\n{after}" for at, (after, note) in enumerate([("", "x")] * 6 + rows))
    text = f"{top}name,size,note\n{body}"
    table = read_delimited("t.csv", text, ReadOptions(every_row=every_row))[0]
    named = table.take(table.frame["name"].is_not_null().arg_true().to_numpy())
    assert named.row_numbers.tolist() == [shown(text)[name] for name in named.frame["name"]]
    written = written_rows(text, table)
    assert "".join(",".join(cells) + end for cells, end in written) == text
    assert [written[number][0][0] for number in named.row_numbers] == named.frame["name"].to_list()
    assert table.sheet.last == len(written) - 1


@pytest.mark.parametrize("top", ["", "Title\n\n", "sep=,\n"])
@pytest.mark.parametrize("tidy", [True, False])
def test_in_a_file_that_is_read_in_parts(monkeypatch, top, tidy):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 10)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 150)
    rows = (f"r{at},{at},{NOTES[at % 2]}\n{'' if tidy or at < 9 else BETWEEN[at % 5]}" for at in range(300))
    Path("t.csv").write_text(text := f"{top}name,size,note\n{''.join(rows)}")
    tables = [table for _, table in open_source("t.csv", ReadOptions()).batches()]
    found = [pair for each in tables for pair in zip(each.frame["name"], each.row_numbers, strict=True)]
    assert len(tables) > 20
    assert found == [(f"r{at}", shown(text)[f"r{at}"]) for at in range(300)]


@pytest.mark.parametrize(
    ("name", "text", "options", "numbers"),
    [
        ("t.csv", "1,2\n3,4\n", {"header": False}, [1, 2]),
        ("t.csv", "\n1,2\n3,4\n", {"header": False}, [2, 3]),
        ("t.csv", "a,b\nkg,m\n1,2\n3,4\n", {"skip": 1}, [3, 4]),
        ("t.tab", "a\tb\nc\td\n\tclass\n1\tx\n2\ty\n", {}, [4, 5]),
        ("t.jsonl", '{"a": 1}\n\n{"a": 2}\n', {}, [1, 3]),
        ("t.arff", "@relation t\n@attribute a numeric\n@data\n1\n% no\n2\n", {}, [4, 6]),
    ],
)
def test_in_other_layouts_and_formats(name, text, options, numbers):
    Path(name).write_text(text)
    assert read_table(name, ReadOptions(**options)).row_numbers.tolist() == numbers


@pytest.fixture
def table():
    """Its column "at" says where t.xlsx has each row."""
    table = blobs(80).with_columns(at=pl.Series(6 + row + row // 10 for row in range(80)))
    table = table.with_columns(table["y"].scatter([0, 11], None), w=pl.ones(80, eager=True).scatter(30, -1))
    table = table.with_columns(p_a="w", p_b=pl.lit(0))
    book = openpyxl.Workbook()
    book.active["B3"] = "Title"
    for number, row in [(5, table.columns), *zip(table["at"], table.rows(), strict=True)]:
        for place, value in enumerate(row, 2):
            book.active.cell(number, place, value)
    book.save("t.xlsx")
    return table


@pytest.mark.parametrize("sample", [None, 50])
def test_in_a_run_and_its_folder(table, sample):
    compare("t.xlsx", drop="at,w,p_a", folds=3, sample=sample, out="run")
    result, labels = tenfold.load_run("run"), dict(table.select("at", "y").rows())
    for rows in (held_out(result), result.mistakes, run("predictions", "run").table):
        assert len(rows) and [labels[int(row)] for row in rows["row"]] == rows["truth"].to_list()


def test_in_predictions_and_reasons(table):
    model = compare(table, drop="at,w,p_a", folds=3).model
    top = model.predict_table("t.xlsx", top=3)["row"]
    assert top.to_list() == model.predict_table("t.xlsx", top=3, copy="at")["at"].cast(int).to_list()
    assert set(model.explain("t.xlsx")["row"]) == set(range(6, table["at"].max() + 1))


def test_in_errors(table):
    with pytest.raises(TenfoldError, match=r"first in row 39\. Fill"):
        compare("t.xlsx", weight="w")
    with pytest.raises(TenfoldError, match=r"first in row 30 \(counting from 0\)"):
        compare(table, weight="w")
    with pytest.raises(TenfoldError, match=r"holds -1 in row 39, and"):
        tenfold.evaluate("t.xlsx", "y", probabilities="p_a,p_b")
