import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import sparse

from tenfold.data.columns import KINDS
from tenfold.data.frames import to_series
from tenfold.data.kinds import decide_columns
from tenfold.data.parser import parse_columns
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError


def typed(table):
    return decide_columns(table, table.frame.columns)


WRITERS = {
    "t.csv": pl.DataFrame.write_csv,
    "t.parquet": pl.DataFrame.write_parquet,
    "t.jsonl": pl.DataFrame.write_ndjson,
    "t.json": pl.DataFrame.write_json,
    "t.xlsx": pl.DataFrame.write_excel,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_values(tmp_path, name):
    frame = read_table("example:credit").frame.head(60)
    frame = frame.with_columns(
        old=pl.col("age") > 40, tiny=pl.col("age") / 2**40, flag=pl.col("age") % 2 * 1.0
    )
    expected = typed(read_table(frame))
    WRITERS[name](frame, tmp_path / name)
    table = read_table(tmp_path / name)
    for found in (typed(table).frame, parse_columns(table, expected.columns).frame):
        assert found.drop("tiny").equals(expected.frame.drop("tiny"))
        assert found["tiny"].to_list() == pytest.approx(expected.frame["tiny"].to_list(), rel=1e-14, abs=0)


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(2, 1, "A title")
        rows = [["# of rooms", "price", "y"], [1.234, "1,5", "01"], [2.345, "2.500", "NA"], [None, "3,25", 1]]
        for number, row in enumerate(rows, start=4):
            sheet.write_row(number, 1, row)
        sheet.write(4, 4, "empty")
        sheet.write_formula(7, 1, "=1/0", None, "#DIV/0!")
    return tmp_path / "t.xlsx"


def test_a_workbook_as_people_lay_it_out(workbook, caplog):
    table = read_table(workbook)
    assert not caplog.records
    assert table.frame["y"].to_list() == ["01", "NA", "1"]
    assert 'Read sheet "Data"' in table.notes[0]
    numbers = decide_columns(table, ["# of rooms", "price"], {"# of rooms": "continuous"})
    assert numbers.frame.rows() == [(1.234, 1.5), (2.345, 2500.0), (None, 3.25)]


def test_choosing_a_sheet(workbook):
    assert read_table(workbook, ReadOptions(sheet="data")).frame.height == 3
    with pytest.raises(TenfoldError, match="--sheet Data"):
        read_table(workbook, ReadOptions(sheet="Dta"))


def test_a_stray_cell_in_a_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(TenfoldError, match="1,048,576 rows and 16,384 columns"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.xlsx"])
def test_a_truncated_file_is_refused_by_name(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](pl.DataFrame({"a": ["one", "two"]}), path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(TenfoldError, match=name):
        read_table(path)


def test_a_pandas_frame_is_read_by_position_with_every_gap_null():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3], dtype="Int64"),
            "s": pd.array(["a", pd.NA, "a"], dtype="string"),
            "b": pd.array([True, None, False], dtype="boolean"),
            "f": [1.5, np.nan, 2.5],
            "d": pd.to_datetime(["2026-01-01 01:00+01:00", None, "2026-01-02 01:00+01:00"]),
            "o": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
            "mixed": [1, None, "x"],
        },
        index=["z", "z", "a"],
    )
    table = read_table(frame)
    assert table.frame.columns[0] == "0"
    assert table.frame.rows()[:2] == [(1, "a", True, 1.5, datetime(2026, 1, 1), "low", "1"), (None,) * 7]
    assert table.declared_orders == {"o": ("low", "mid", "high")}


def test_an_enum_is_ordinal_and_a_column_may_have_any_name():
    sizes = pl.Series(["L", "S", "M"], dtype=pl.Enum(["S", "M", "L"]))
    result = typed(read_table(pl.DataFrame({"^a.*$": sizes, "*": [1.0, 2.0, 3.0], "list": [[1], [2], None]})))
    assert (result.columns[0].kind, result.columns[0].levels) == ("ordinal", ("S", "M", "L"))
    assert result.frame.row(0) == ("L", 1.0, "[1]")


@pytest.mark.parametrize(
    "source",
    [
        np.array([[1, 0], [3, 4]]),
        [[1, 0], [3, 4]],
        sparse.csr_matrix([[1, 0], [3, 4]]),
        {"x0": [1, 3], "x1": np.array([0, 4])},
        [{"x0": 1, "x1": 0}, {"x1": 4, "x0": 3}],
        pl.LazyFrame({"x0": [1, 3], "x1": [0, 4]}),
    ],
)
def test_tables_in_memory(source):
    assert read_table(source).frame.to_dict(as_series=False) == {"x0": [1, 3], "x1": [0, 4]}


@pytest.mark.parametrize(
    "source",
    [None, 3, [], [1, 2], np.zeros(3), [[1], [1, 2]], {"a": [1], "b": [1, 2]}, {"a": 1}, "example:irs"],
)
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(TenfoldError):
        read_table(source)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("labels", [[True, False], [-1, 1], [0.0, 1.0], ["01", "NA"], [date(2026, 1, 1)] * 2])
def test_labels_keep_their_type(wrap, labels):
    series = to_series(wrap(labels), "y")
    assert [(type(label), label) for label in series] == [(type(label), label) for label in labels]


def test_the_examples():
    iris, credit = read_table("example:iris"), read_table("example:credit")
    assert set(iris.frame[iris.default_target]) == {"setosa", "versicolor", "virginica"}
    assert {column.kind for column in typed(credit).columns} == set(KINDS)
    assert (credit.frame["status"] == "bad").sum() == 200
    assert credit.frame.equals(read_table("example:credit").frame)
    assert "synthetic" in credit.notes[0]


@pytest.mark.slow
def test_columns_can_be_imported_without_polars():
    code = "import sys, tenfold.data.columns; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("file", "shape", "labels", "kinds"),
    [
        ("suite/german_credit.csv", (1000, 21), 0, {"own_telephone": "binary"}),
        ("suite/titanic.csv", (1309, 14), 0, {"boat": "categorical", "age": "continuous"}),
        ("suite/khan_genes.csv.gz", (83, 2309), 0, {"tumour": "categorical"}),
        ("suite/occupancy.csv.gz", (20560, 7), 0, {"date": "date"}),
        ("text/sms_spam.csv", (5574, 2), 0, {"message": "text"}),
        ("arff/soybean.arff", (683, 36), 0, {"date": "categorical"}),
        ("arff/airline.arff", (144, 2), 0, {"Date": "date"}),
        ("arff/ReutersCorn-test.arff", (604, 2), 0, {"class-att": "binary"}),
        ("multilabel/Music.arff", (592, 77), 6, {}),
        ("multilabel/medical.arff", (978, 1494), 45, {}),
    ],
)
def test_public_data_sets(shared_data, file, shape, labels, kinds):
    table = read_table(shared_data / file)
    result = typed(table)
    assert (result.frame.shape, len(table.default_labels)) == (shape, labels)
    assert {column.name: column.kind for column in result.columns}.items() >= kinds.items()
    assert (result.misfits, result.missing_tokens) == ({}, {})
    assert parse_columns(table, result.columns).frame.equals(result.frame)
