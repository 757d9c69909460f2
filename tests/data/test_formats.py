"""What other programs may write into Parquet, xlsx, SPSS, Stata and SAS files."""

import json
import sys
from base64 import b64decode, b64encode
from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from tenfold.data.kinds import decide_columns
from tenfold.data.reading import read_table
from tenfold.errors import TenfoldError


def typed(source):
    table = read_table(source)
    return decide_columns(table, table.frame.columns)


@pytest.mark.parametrize("frequency", ["M", "Q-DEC", "Y-DEC", "W-SUN", "D", "h"])
def test_a_period_is_the_moment_of_its_start(frequency):
    periods = pd.period_range("2021-03-04", periods=3, freq=frequency)
    dtype = pl.Extension("pandas.period", pl.Int64(), json.dumps({"freq": frequency}))
    pl.Series("x", periods.asi8).ext.to(dtype).to_frame().write_parquet("t.parquet")
    for source in ("t.parquet", pd.DataFrame({"x": periods})):
        assert typed(source).frame["x"].to_list() == periods.start_time.to_list()


def test_other_extension_types_a_nameless_column_and_pandas_categoricals():
    texts = pl.Series(["[1]", "[2]", "{}"]).ext.to(pl.Extension("arrow.json", pl.String(), ""))
    columns = [
        {"field_name": name, "pandas_type": "categorical", "metadata": {"ordered": name == "rank"}}
        for name in ("code", "rank")
    ]
    frame = pl.DataFrame({"json": texts, "": [1.5, 2.5, 3.5], "code": [3, 1, 2], "rank": [10, 9, 2]})
    frame.write_parquet("t.parquet", metadata={"pandas": json.dumps({"columns": columns})})
    assert [(each.name, each.kind, each.levels) for each in typed("t.parquet").columns] == [
        ("json", "categorical", ("[1]", "[2]", "{}")),
        ("column 2", "continuous", ()),
        ("code", "categorical", ("1", "2", "3")),
        ("rank", "ordinal", ("2", "9", "10")),
    ]


def test_a_zone_that_is_an_offset():
    pl.Series("x", [0, 10**6, 2 * 10**6]).cast(pl.Datetime("us", "Israel")).to_frame().write_parquet(
        "t.parquet"
    )
    # polars writes no such zone, so it takes the place of a name of the same length.
    schema = pl.read_parquet_metadata("t.parquet")["ARROW:schema"].encode()
    offset = b64encode(b64decode(schema).replace(b"Israel", b"+05:30"))
    assert offset != schema
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes().replace(schema, offset))
    assert typed("t.parquet").frame["x"][1] == datetime(1970, 1, 1, 0, 0, 1)


def test_durations_and_formulas_with_no_value_in_a_workbook():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row(0, 0, ["took", "twice"])
        for row, days in enumerate([0, 0.5, 1.125, 70.5], start=1):
            sheet.write(row, 0, days, hours)
            sheet.write_formula(row, 1, "=A2*2", None, "" if row > 1 else 4)
    assert (typed("t.xlsx").frame["took"] / 3600).to_list() == [0, 12, 27, 1692]
    assert "3 formulas with no stored value, first in cell B3" in read_table("t.xlsx").doubts[0]


def test_value_labels_and_declared_missing_values():
    frame = pd.DataFrame({"mood": [3.0, 1, 2, 9], "age": [30.0, 99, 41, 52]})
    labels = {"mood": {1: "low", 2: "mid", 3: "high", 9: "refused"}}
    more = {"missing_ranges": {"mood": [9], "age": [99]}, "variable_measure": {"mood": "ordinal"}}
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels, **more)
    found = typed("t.sav")
    assert found.frame.rows() == [("high", 30), ("low", None), ("mid", 41), (None, 52)]
    assert found.columns[0].levels == ("low", "mid", "high")
    pyreadstat.write_dta(frame, "t.dta", variable_value_labels=labels)
    assert typed("t.dta").frame["mood"].to_list() == ["high", "low", "mid", "refused"]
    pyreadstat.write_xport(frame, "t.xpt")
    assert typed("t.xpt").frame["age"].to_list() == [30, 99, 41, 52]


def test_a_damaged_file_and_an_absent_reader(monkeypatch):
    Path("t.sav").write_bytes(b"$FL2 and no more")
    with pytest.raises(TenfoldError, match="cannot be read as a file of SPSS"):
        read_table("t.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(TenfoldError, match="pip install pyreadstat"):
        read_table("t.sav")
