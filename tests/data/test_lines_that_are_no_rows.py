"""Comments, repeated headers and names, and what a workbook holds beside its table."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from support import compare

import tenfold
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError

HEADER = "size,count,y\n"
BODY = "".join(f"{n * 0.37:.2f},{n % 7},{'ab'[n % 2]}\n" for n in range(12))
WORDS = "".join(f"{'pqr'[n % 3]},{'stuv'[n % 4]},{'ab'[n % 2]}\n" for n in range(12))
COMMENTS = [
    "# note\n",
    "# made by hand, in May, at home\n",
    "## one, two, three, four\n# five\n",
    '# a 5" disk, "open\n',
    "# padded,,\n",
    "#note\n",
    "#\n",
    "// one, two, three\n",
    "% note\n",
]


def read(text, **options):
    Path("t.csv").write_text(text)
    return read_table("t.csv", ReadOptions(**options))


@pytest.mark.slow
@pytest.mark.parametrize("body", [BODY, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize("comment", COMMENTS)
@pytest.mark.parametrize("separator", ",;\t")
def test_a_comment_is_no_row_wherever_it_stands(body, comment, separator):
    head, rows = HEADER.replace(",", separator), body.replace(",", separator)
    clean = read(head + rows + rows).frame
    assert read(comment + head + rows + rows).frame.equals(clean)
    for every_row in (False, True):
        table = read(comment + head + comment + rows + comment + rows + comment, every_row=every_row)
        assert table.frame.equals(clean)
        assert table.row_notes == ("Left out the comment lines among the rows.",)


def test_a_row_that_is_commented_out_and_the_line_of_an_error():
    assert read(HEADER + BODY + "# 0.5,3,a\n").frame.height == 12
    with pytest.raises(TenfoldError, match="line 4"):
        read(HEADER + "# note\n1,2,a\n3,4\n5,6,b\n")


@pytest.mark.parametrize(
    "row", ["#12,3,a", "#N/A,3,a", "# 12,3,a", "#ff0000,,a", '"# quoted",,', '#7,3,"two\n# lines"', "#8,x,a"]
)
def test_a_row_may_start_with_a_comment_mark(row):
    others = "".join(f"k{n},{n},b\n" for n in range(6))
    [alone] = read(f"{HEADER}{row}\n", every_row=True).frame.rows()
    assert alone[0] == row.partition(",")[0].strip('"')
    assert read(f"{HEADER}{others}{row}\n{others}", every_row=True).frame.row(6) == alone


@pytest.mark.parametrize("name", ["#", "#id", "# of rooms", "% done"])
@pytest.mark.parametrize("body", [BODY, "1,2,a\n", "#1,2,a\n#2,3,b\n"])
def test_a_header_may_start_with_a_comment_mark(name, body):
    table = read(f"# note\n{name},count,y\n{body}")
    assert (table.frame.columns, table.frame.height) == ([name, "count", "y"], body.count("\n"))


@pytest.mark.parametrize("body", [BODY, WORDS, "1,2,a\n"])
@pytest.mark.parametrize("again", [HEADER, '\ufeff"size","count","y"\n', "# part 2\n" + HEADER.upper()])
def test_a_header_met_again_is_no_row(body, again):
    table = read(HEADER + body + again + body + again + body)
    assert table.frame.equals(read(HEADER + body * 3).frame)
    assert "Left out the rows that repeat the header." in table.row_notes


def test_a_header_in_another_order_is_refused():
    with pytest.raises(TenfoldError, match="in another order"):
        read(HEADER + BODY + "count,size,y\n" + BODY)


@pytest.mark.parametrize("size", range(60, 130, 7))
def test_batches_leave_out_the_same_lines(size, monkeypatch):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 10)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", size)
    clean = read(HEADER + BODY * 4).frame
    read(("# by hand, in May, at home\n" + HEADER + BODY) * 4)
    batches = [each.frame for each in open_source("t.csv", ReadOptions(every_row=True)).tables()]
    assert len(batches) > 2
    assert pl.concat(batches).equals(clean)


def test_columns_of_one_name_are_numbered():
    table = read("a,Other,Other (2),Other\n1,,x,\n2,,y,\n")
    assert table.frame.columns == ["a", "Other", "Other (2)", "Other (3)"]
    assert ('"Other (3)"' in table.notes[0], table.doubts) == (True, ())
    assert '"a (2)"' in read("a,a\n1,2\n").doubts[0]


def test_merged_cells_hold_their_value_throughout():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("C3:F3", "A title")
        sheet.write_row("C4", ["site", "before", "after", "y"])
        sheet.merge_range("C5:C7", "north")
        sheet.write_column("D5", [1, 2, 3])
        sheet.write_column("E5", [4, 5, 6])
        sheet.write_column("F5", ["a", None, "b"])
        sheet.merge_range("C8:F8", "The south follows")
        sheet.write("C9", "# a comment")
        sheet.write_row("C10", ["south", None, None, "a"])
        sheet.merge_range("D10:E10", 7)
    assert read_table("t.xlsx").frame.rows() == [
        ("north", "1", "4", "a"),
        ("north", "2", "5", None),
        ("north", "3", "6", "b"),
        ("south", "7", "7", "a"),
    ]


@pytest.mark.parametrize("error", ["#NAME?", "#DIV/0!", "#NULL!", "#SPILL!", "#GETTING_DATA"])
def test_any_error_value_is_a_gap(error):
    with xlsxwriter.Workbook("made.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1.5, 2.5, 3.5])
        sheet.write_column("B1", ["y", "a", "b", "a"])
        sheet.write_formula("A3", "=f()", None, "#REF!")
    with zipfile.ZipFile("made.xlsx") as made, zipfile.ZipFile("t.xlsx", "w") as changed:
        for member in made.namelist():
            changed.writestr(member, made.read(member).replace(b"#REF!", error.encode()))
    assert read_table("t.xlsx").frame["x"].to_list() == ["1.5", None, "3.5"]


def test_the_sheet_with_the_target_is_read():
    with xlsxwriter.Workbook("t.xlsx") as book:
        about, data = book.add_worksheet("About"), book.add_worksheet("Data")
        for at, row in enumerate([("Variable", "Meaning"), ("size", "In cm"), ("y", "The class")]):
            about.write_row(at, 0, row)
        for at, line in enumerate((HEADER + BODY * 2).splitlines()):
            data.write_row(at, 0, line.split(","))
    assert 'Read sheet "Data", not "About"' in str(tenfold.inspect("t.xlsx", "y"))
    assert tenfold.check(compare("t.xlsx", folds=2).model, "t.xlsx").drift.height == 2
    with pytest.raises(TenfoldError, match='Read sheet "About", not "Data"'):
        compare("t.xlsx", "absent")


def test_in_a_single_column_only_numbers_show_a_repeated_header():
    assert read("size\n1\n2\nsize\n3\n").frame["size"].to_list() == ["1", "2", "3"]
    assert read("word\nan\nodd\nword\nhere\n").frame.height == 4
