import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.data.delimited import read_delimited
from tenfold.data.kinds import decide_columns
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError

CLEAN = "size,town,y\n1.5,Oslo,a\n2.25,New York,b\n1300,,a\n"
ROWS = [(1.5, "Oslo", "a"), (2.25, "New York", "b"), (1300.0, None, "a")]
FORMS = {
    "clean": CLEAN,
    "tab": CLEAN.replace(",", "\t"),
    "bar": CLEAN.replace(",", "|"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": "\ufeff" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("New York", ' "New York" '),
    "title": "Towns, 2026\n\n" + CLEAN,
    "long title": "A\nB\nC\nD\nE\n" + CLEAN.replace(",", ";"),
    "padded title": "Towns,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in rows only": CLEAN.replace("a\n", "a,\n"),
    "index": ",size,town,y\n0,1.5,Oslo,a\n1,2.25,New York,b\n2,1300,,a\n",
    "index of R": "size,town,y\n1,1.5,Oslo,a\n2,2.25,New York,b\n3,1300,NA,a\n",
    "currency": CLEAN.replace("1300", '"$1,300.00"'),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options))

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, form):
    table = read(FORMS[form])
    assert table.frame.columns == ["size", "town", "y"]
    assert decide_columns(table, table.frame.columns).frame.rows() == ROWS


def test_only_what_is_unusual_is_noted(read):
    assert read(CLEAN).notes == ()
    assert read("Towns\n" + FORMS["decimal comma"]).notes == (
        "The separator is semicolon.",
        "Skipped 1 line above the header.",
    )


def test_labels_stay_as_written(read):
    labels = ["01", "1", "001", "NA", "None", "hid", "hId"]
    assert read("x,y\n" + "".join(f"0,{label}\n" for label in labels)).frame["y"].to_list() == labels


def test_a_row_of_totals_is_left_out_only_if_it_adds_up(read):
    assert read("k,n\na,1\nb,2\nTotal,3\n").frame["k"].to_list() == ["a", "b"]
    assert read("k,n\na,1\nb,2\nTotal,7\n").frame["k"].to_list() == ["a", "b", "Total"]


def test_quotes_that_are_text(read):
    assert read('a,b\n5" x,1\n6" y,2\n').frame["a"].to_list() == ['5" x', '6" y']
    assert read('a\tb\n"so" he said\t1\nno\t2\n').frame["a"].to_list() == ['"so" he said', "no"]


def test_one_column_is_not_split(read):
    assert read('note\nred; green\n"one, two"\nblue\n').frame["note"].to_list() == [
        "red; green",
        "one, two",
        "blue",
    ]


def test_gzip_and_another_letter_case_in_the_file_name(read, tmp_path):
    frame = read(gzip.compress(CLEAN.encode()), "Towns.CSV.GZ").frame
    assert frame.equals(read(CLEAN).frame)
    assert read_table(tmp_path / "towns.csv.gz").frame.equals(frame)


def test_encoding_is_never_guessed(read):
    content = "a,b\né,1\n".encode("cp1252")
    with pytest.raises(TenfoldError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1252").frame["a"][0] == "é"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, "line 3: the row has 2 cells"),
        ('a,b\n"x\ny",2\n4,5,6\n', {}, "line 4: the row has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', {}, "line 3: a quoted cell"),
        ("a\n1,5\n2,5\n", {}, "line 2: the row has 2 cells"),
        ("1,1\n1,2\n", {}, 'more than one column called "1"'),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"decimal": "x"}, "not a decimal mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "damaged gzip"),
        pytest.param("a,b\n1," + "x" * 1_000_001, {}, "line 2: a cell is longer", id="long cell"),
        pytest.param("a," * 100_001, {}, "100,002 columns", id="many columns"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, options, message):
    with pytest.raises(TenfoldError, match=message):
        read(content, **options)


def test_a_gzip_file_that_unpacks_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr("tenfold.data.table.MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(TenfoldError, match="unpacks to more"):
        read(gzip.compress(CLEAN.encode() * 100))


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(TenfoldError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(TenfoldError, match="is a folder"):
        read_table(tmp_path)


def test_finding_a_column(read):
    table = read("default,x,X,Age\n1,2,3,4\n", "loans.csv")
    assert [table.match(name) for name in ("X", "age", "height")] == ["X", "Age", None]
    with pytest.raises(TenfoldError) as refusal:
        table.find("defualt", "--target")
    assert str(refusal.value) == 'loans.csv has no column "defualt". Did you mean `--target default`?'


cells = st.text('ab,;|"\n é', max_size=6).map(lambda cell: f"x{cell}x")


@given(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([("a", "b", "c"), *rows])
    assert read_delimited("t", text.getvalue(), ReadOptions(separator=separator))[0].frame.rows() == rows


@given(st.text('a1,;\t"\n ', max_size=40))
def test_any_text_gives_a_table_or_our_error(text):
    try:
        frame = read_delimited("t", text, ReadOptions())[0].frame
    except TenfoldError as error:
        assert str(error).startswith("t")
    else:
        assert all(cell is None or (cell and cell == cell.strip()) for row in frame.rows() for cell in row)


def test_notes_about_left_out_rows_are_told_apart_from_the_others():
    table = read_delimited("t.csv", "Sales\n\n;a;b\n0;x;1\n;;\n1;y;2\n2;z;3\n", ReadOptions())[0]
    assert len(table.notes) == 4
    assert table.row_notes == ("Skipped 1 empty row.",)


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("x" * 1_000_001, "longer than"), ('"' + "x\n" * 600_000, "longer than"), ('"x"y', "closing quote")],
    ids=["long", "left open", "closed early"],
)
def test_a_long_cell_is_told_apart_from_a_bad_quote(cell, fault):
    with pytest.raises(TenfoldError, match=f"line 3: .*{fault}"):
        read_delimited("t.csv", f"a,b\n1,2\n3,{cell}\n", ReadOptions())
