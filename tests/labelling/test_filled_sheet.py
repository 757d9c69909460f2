"""The file that `fill` writes: every cell as it was, and fit to be the next round's input."""

import csv
import datetime
import io
import os
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from support import blobs, compare, messages, run

import tenfold
from tenfold import TenfoldError

ADDED = ["y_filled", "confidence", "label_next", "doubt"]
WRONG = 7  # the position of the one wrong label


@pytest.fixture(scope="module")
def table():
    rows = blobs(90, ("no", "=yes"), columns=2, separation=9).with_columns(pl.col("x0", "x1").round(2))
    labels = rows["y"].scatter(range(60, 90), None).scatter(WRONG, "no")
    return rows.with_columns(labels, id=pl.Series(f"{at:04}" for at in range(90)))


@pytest.fixture(scope="module")
def result(table, with_few_draws):
    return compare(table, folds=3)


def write_book(table):
    """From C4 on, with an empty row after the fifth case. Gives each case's row."""
    numbers = [5 + at + (at >= 5) for at in range(table.height)]
    with xlsxwriter.Workbook("t.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        sheet, day = book.add_worksheet("It's data"), book.add_format({"num_format": "dd/mm/yyyy", "bold": 1})
        sheet.merge_range("C2:F2", "Survey")
        sheet.write_row("C4", ["id", "day", "account", "x0", "x1", "y", "label"])
        for number, (x0, x1, y, name) in zip(numbers, table.rows(), strict=True):
            sheet.write_string(f"C{number}", name)
            sheet.write_datetime(f"D{number}", datetime.date(2024, 1, 2), day)
            sheet.write_string(f"E{number}", "12345678901234567890")
            sheet.write_formula(f"F{number}", f"={x0}*1", None, x0)
            sheet.write_number(f"G{number}", x1)
            sheet.write_formula(f"I{number}", '="a"&"<b"', None, "a<b")
            if y:
                sheet.write_string(f"H{number}", y)
        sheet.autofilter(f"C4:I{numbers[-1]}")
        sheet.insert_textbox("R1", "A remark")
    return numbers


def cells(path, **how):
    sheets = openpyxl.load_workbook(path, **how).worksheets
    return {
        (sheet.title, cell.coordinate): (cell.value, cell.data_type, cell.number_format, cell.font.b)
        for sheet in sheets
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None
    }


def test_a_workbook_keeps_its_cells_formats_formulas_and_sheets(result, table):
    numbers = write_book(table)
    filled = tenfold.fill(result, "t.xlsx", "out.xlsx")
    assert filled.rows["row"].to_list() == numbers
    for how in ({}, {"data_only": True}):
        assert cells("t.xlsx", **how).items() <= cells("out.xlsx", **how).items()
    assert messages(filled, "written") == [
        "out.xlsx may lack some of what t.xlsx has: shapes and text boxes."
    ]
    book = openpyxl.load_workbook("out.xlsx")
    sheet = book["It's data"]
    assert [cell.value for cell in sheet[4][9:]] == ADDED
    assert sheet.auto_filter.ref == f"C4:M{numbers[-1]}"
    given, predicted = sheet[f"J{numbers[1]}"], sheet[f"J{numbers[61]}"]
    assert [(each.value, each.data_type, each.fill.patternType) for each in (given, predicted)] == [
        ("=yes", "s", None),
        ("=yes", "s", "solid"),
    ]
    assert [cell.value for cell in sheet[10]] == [None] * 13
    assert [cell.value for cell in book["tenfold doubts"][4][:5]] == [1, numbers[WRONG], "no", "=yes", "0007"]
    assert book["tenfold doubts"]["B4"].hyperlink.location == f"'It''s data'!H{numbers[WRONG]}"
    assert book["tenfold label next"]["B4"].value == filled.rows.filter(label_next=1)["row"].item()
    assert book["tenfold verdict"]["A1"].value.startswith("Filled in 30 of the 90 rows")


def test_a_filled_workbook_is_the_input_of_the_next_round(result, table):
    numbers = write_book(table)
    tenfold.fill(result, "t.xlsx", "one.xlsx", {numbers[WRONG]: "=yes", numbers[60]: "no"})
    again = compare("one.xlsx", folds=3)
    assert (again.summary.task.rows, list(again.summary.task.features)) == (61, ["x0", "x1"])
    assert [name for name, why in again.summary.task.excluded.items() if why == "added by fill"] == ADDED
    assert not any("tenfold" in note for note in again.summary.task.notes)
    tenfold.fill(again, "one.xlsx", "two.xlsx")
    one, two = (openpyxl.load_workbook(name) for name in ("one.xlsx", "two.xlsx"))
    assert one.sheetnames == two.sheetnames
    assert [cell.value for cell in two["It's data"][4][9:]] == ADDED


def test_an_excel_table_takes_in_the_added_columns_and_numbers_keep_every_digit(table):
    table = table.with_columns(pl.col("y").replace_strict({"no": 0, "=yes": 1}), x1=0.1 + 0.2)
    table.write_excel("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as exact:
        for name in plain.namelist():
            exact.writestr(name, plain.read(name).replace(b"<v>0.3</v>", b"<v>0.30000000000000004</v>"))
    tenfold.fill(compare("t.xlsx", folds=3), "t.xlsx", "out.xlsx", {70: "0"})
    sheet = openpyxl.load_workbook("out.xlsx").active
    [kept] = sheet.tables.values()
    assert (kept.ref, kept.column_names[-4:]) == ("A1:H91", ADDED)
    assert [sheet[at].value for at in ("B2", "C70", "E2", "E91")] == [0.1 + 0.2, 0, 0, 1]


def german(table):
    notes, labels = {2: "zwei\r\nZeilen; ä"}, {"no": "no", "=yes": "'=yes", None: ""}
    rows = [
        f'{name}; {x0:.2f};{x1:.2f};"{notes.get(at, "ä")}";{labels[y]}'
        for at, (x0, x1, y, name) in enumerate(table.rows())
    ]
    lines = ["Umfrage", "", "id;x0;x1;note;y", *rows[:5], ";;;;", "", "# Teil zwei", *rows[5:]]
    return [line.replace(".", ",") for line in lines]


def test_a_delimited_file_keeps_every_byte(result, table):
    lines = german(table)
    Path("t.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    filled = tenfold.fill(result, "t.csv", "out.csv", encoding="cp1252")
    written = Path("out.csv").read_bytes().decode("cp1252")
    assert [each.rsplit(";", 4)[0] for each in written.replace("zwei\r\nZ", "zweiZ").split("\r\n")] == [
        line.replace("\r\n", "") for line in lines
    ]
    rows = list(csv.reader(io.StringIO(written, newline=""), delimiter=";"))
    assert rows[2][5:] == ADDED
    assert rows[-1][5:7] == ["'=yes", f"{filled.rows['confidence'][-1]:.3f}".replace(".", ",")]
    assert rows[filled.rows.filter(doubt=1)["row"].item() - 1][::8] == ["0007", "1"]
    again = compare("out.csv", folds=3, encoding="cp1252", drop="note")
    tenfold.fill(again, "out.csv", "two.csv")
    assert Path("two.csv").read_bytes().count(b";") == written.count(";")


def test_a_delimited_file_becomes_a_workbook_with_the_same_rows(result, table):
    Path("t.csv").write_text("\n".join(german(table)), newline="")
    filled = tenfold.fill(result, "t.csv", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").worksheets[0]
    assert [sheet[at].value for at in ("A1", "A4", "A11")] == ["Umfrage", "0000", "# Teil zwei"]
    assert (sheet["C4"].value, sheet["C4"].number_format) == (table["x1"][0], "0.00")
    assert tenfold.fill(result, "out.xlsx").rows.equals(filled.rows)


def test_a_formula_in_a_delimited_file_is_marked_as_text(result, table):
    table.with_columns(note=pl.Series(["=1+1", "-3"] * 45)).write_csv("t.csv")
    filled = tenfold.fill(result, "t.csv", "out.csv")
    assert pl.read_csv("out.csv", infer_schema=False)["note"][:2].to_list() == ["'=1+1", "-3"]
    assert messages(filled, "written")[0].startswith("Put ' before")


def test_lists_and_categories_are_text_in_a_delimited_file(result, table):
    odd = table.with_columns(
        pl.col("y").cast(pl.Categorical), tags=pl.lit([1, 2]), kind=pl.lit("=A1", pl.Categorical)
    )
    tenfold.fill(result, odd, "out.csv")
    assert pl.read_csv("out.csv").select("y", "tags", "kind").row(1) == ("'=yes", "[1, 2]", "'=A1")


def test_a_column_of_the_users_own_by_an_added_name_stays(table):
    own = table.rename({"x1": "confidence"})
    tenfold.fill(compare(own, folds=3), own, "out.parquet")
    again = compare("out.parquet", folds=3)
    assert list(again.summary.task.features) == ["x0", "confidence"]
    tenfold.fill(again, "out.parquet", "two.parquet")
    written = pl.read_parquet("two.parquet")
    assert written.columns[4:] == ["y_filled", "fill_confidence", "label_next", "doubt"]
    assert written[:, :4].equals(own)


@pytest.mark.parametrize("deleted", ADDED)
def test_what_is_left_of_the_added_columns_is_no_feature(result, table, deleted):
    rest = tenfold.fill(result, table).rows.select(ADDED).drop(deleted)
    assert list(compare(rest.hstack(table), folds=3).summary.task.features) == ["x0", "x1"]


def test_a_table_with_no_header_gets_one(table):
    table.select("x0", "x1", "y").write_csv("t.csv", include_header=False)
    filled = tenfold.fill(compare("t.csv", None, header=False, folds=3), "t.csv", "out.csv")
    assert pl.read_csv("out.csv").columns == ["x0", "x1", "x2", "x2_filled", *ADDED[1:]]
    assert "without --no-header" in messages(filled, "written")[-1]


@pytest.mark.parametrize("link", [os.link, os.symlink, None])
def test_the_input_is_never_replaced(result, table, link):
    table.write_csv("t.csv")
    before = Path("t.csv").read_bytes()
    if link:
        link("t.csv", "out.csv")
    with pytest.raises(TenfoldError, match="overwrite an input"):
        tenfold.fill(result, "t.csv" if link else "T.csv", "out.csv" if link else "t.csv")
    assert Path("t.csv").read_bytes() == before


def test_labels_typed_in_an_earlier_output_are_not_overwritten(result, table):
    table.write_csv("t.csv")
    os.utime("t.csv", (0, 0))
    for out in ("out.csv", "out.xlsx") * 2:
        tenfold.fill(result, "t.csv", out)
    Path("out.csv").write_text(Path("out.csv").read_text().replace(",,0060", ",no,0060"))
    openpyxl.load_workbook("out.xlsx").save("out.xlsx")
    for out in ("out.csv", "out.xlsx"):
        with pytest.raises(TenfoldError, match="left as it is"):
            tenfold.fill(result, "t.csv", out)


def test_what_a_sheet_cannot_hold_is_refused_and_leaves_no_file(result, table):
    with pytest.raises(TenfoldError, match="32,767 characters"):
        tenfold.fill(result, table.with_columns(note=pl.lit("x" * 40_000)), "out.xlsx")
    pl.DataFrame({"other": pl.zeros(1_048_576, eager=True)}).write_parquet("tall.parquet")
    result.model.save("m.tenfold")
    assert "1,048,576 rows" in run("predict", "m.tenfold", "tall.parquet", "--out", "out.xlsx").said
    with pytest.raises(TenfoldError, match="1,048,576 rows"):
        tenfold.fill(result, "tall.parquet", "out.xlsx")
    assert sorted(os.listdir()) == ["m.tenfold", "tall.parquet"]  # noqa: PTH208


def test_predict_writes_a_workbook_with_every_column(result, table):
    moment = datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)
    odd = {"long": 2**62, "zoned": moment, "day": moment.date(), "sum": Decimal("1.50"), "error": "#N/A"}
    odd |= {"bell": "a\x07", "thousands": "1.234", "count": "12"}
    table.with_columns(pl.lit(value).alias(name) for name, value in odd.items()).write_parquet("t.parquet")
    result.model.save("m.tenfold")
    assert run("predict", "m.tenfold", "t.parquet", "--copy", "all", "--out", "p.xlsx").code == 0
    header, _, second, *_ = openpyxl.load_workbook("p.xlsx").active.iter_rows()
    assert [cell.value for cell in header] == [*table.columns, *odd, "prediction", "p_=yes", "p_no"]
    assert [cell.value for cell in second[:13]] == [
        *table.row(1),
        *(str(2**62), "2024-01-02 00:00:00+00:00", moment.replace(tzinfo=None), 1.5, "#N/A"),
        *("a_x0007_", "1.234", 12, "=yes"),
    ]
    assert not {"f", "e"} & {cell.data_type for cell in second}
