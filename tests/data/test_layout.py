"""Where a table's data starts, and which lines are its rows."""

from pathlib import Path

import pytest
from support import compare, messages

import tenfold
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions
from tenfold.data.task import Roles, make_task
from tenfold.errors import TenfoldError

BODY = "".join(f"{n * 0.37:.2f},{n % 7},{'ab'[n % 2]}\n" for n in range(20))
HEADER = "size,count,y\n"


def read(text, name="t.csv", **options):
    Path(name).write_text(text)
    return read_table(name, ReadOptions(**options))


@pytest.mark.parametrize("body", [BODY, "p,x,e\nq,z,f\n" * 10, "2024-01-05,k1,e\n2024-02-06,k2,f\n" * 10])
def test_a_first_line_of_data_is_told_and_can_be_read(body):
    assert "--no-header" in read(body).doubts[0]
    assert not read(HEADER + body).doubts
    table = read(body, header=False)
    assert (table.frame.shape, table.frame.columns, table.default_target) == (
        (20, 3),
        ["x0", "x1", "x2"],
        "x2",
    )


def test_errors_and_warnings_name_the_option_for_no_header():
    with pytest.raises(TenfoldError, match="--no-header"):
        read("1,1,2\n2,3,1\n")
    read(BODY)
    with pytest.raises(TenfoldError, match="--no-header"):
        compare("t.csv", "y")
    assert "--no-header" in messages(tenfold.inspect("t.csv", "a"), "layout")[0]
    model = compare("t.csv", None, header=False, folds=2).model
    assert len(model.predict("t.csv", header=False)) == 20
    with pytest.raises(TenfoldError, match="--no-header"):
        model.predict("t.csv")


@pytest.mark.parametrize("extra", ["cm,1/min,\n", "float,int,str\ncm,,\n"])
def test_more_header_lines_are_refused_until_they_are_skipped(extra):
    lines = extra.count("\n")
    with pytest.raises(TenfoldError, match=f"--skip {lines}"):
        read(HEADER + extra + BODY)
    assert read(HEADER + extra + BODY, skip=lines).frame.equals(read(HEADER + BODY).frame)
    assert read(HEADER + extra + BODY, skip=0).frame.height == 20 + lines


def test_oranges_lines_give_the_target_and_the_categories():
    table = read((HEADER + "c,d,a b\n,,class\n" + BODY).replace(",", "\t"), "t.tab")
    assert (table.frame.height, table.default_target, table.declared_categories) == (20, "y", {"count", "y"})


@pytest.mark.parametrize(
    ("role", "asked", "excluded"),
    [
        ("meta", {}, {"count": "dropped"}),
        ("i", {}, {"count": "dropped"}),
        ("weight", {}, {"count": "weight"}),
        ("weight", {"drop": ("count",)}, {"count": "dropped"}),
        ("meta", {"group": "count"}, {"count": "group"}),
        ("meta", {"kind": {"count": "continuous"}}, {}),
    ],
)
def test_a_column_that_orange_marks_is_no_feature_unless_asked(role, asked, excluded):
    table = read((HEADER + f"c,c,a b\n,{role},class\n" + BODY).replace(",", "\t"), "t.tab")
    assert make_task(table, Roles(**asked)).excluded == excluded


@pytest.mark.parametrize(
    "title",
    ["Sales, north\n", "Year,2026\nBy,me,and,you\n", "One, two, three, four\n", "From,here,\nTo,there,\n"],
)
def test_a_title_of_any_shape_is_skipped(title):
    assert read(title + HEADER + BODY).frame.equals(read(HEADER + BODY).frame)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(",", " "),
        lambda text: " " + text.replace(",", "   ").replace("\n", " \n "),
        lambda text: "A title\n" + text.replace(",", " "),
        lambda text: (
            '"size" "count" "y"\n'
            + "".join(f'"{n}" {line}\n' for n, line in enumerate(BODY.replace(",", " ").splitlines(), 1))
        ),
    ],
)
def test_spaces_separate_cells(respell):
    assert read(respell(HEADER + BODY)).frame.equals(read(HEADER + BODY).frame)


@pytest.mark.parametrize("text", ["full name\n" + "Ann Lee\n" * 9, "street\n" + "12 High St\n" * 9])
def test_one_column_with_spaces_stays_one(text):
    assert read(text).frame.shape == (9, 1)


def test_stray_quotes_swallow_no_rows_in_silence():
    text = 'x,item,y\n1,",a\n2,rod,b\n3,",a\n4,nut,b\n'
    assert read(text.replace(",", "\t")).frame["item"].to_list() == ['"', "rod", '"', "nut"]
    assert "line 2" in read(text).doubts[0]
    sound = read('x\titem\ty\n1\t"two\nlines"\ta\n')
    assert (sound.frame["item"].to_list(), sound.doubts) == (["two\nlines"], ())


def test_at_prediction_every_row_is_kept_and_a_blank_line_is_none():
    text = "k,n\na,1\n,\n\n  \nb,2\nTotal,3\n"
    assert read(text, every_row=True).frame["k"].to_list() == ["a", None, "b", "Total"]
    assert read('k\na\n\n""\nb\n', every_row=True).frame["k"].to_list() == ["a", None, "b"]
    read(HEADER + BODY)
    model = compare("t.csv", folds=2).model
    Path("new.csv").write_text("size,count\n1,2\n,\n\n3,4\n")
    assert len(model.predict("new.csv")) == 3


@pytest.mark.parametrize(("top", "options"), [("", {"header": False}), (HEADER + "cm,n,\n", {"skip": 1})])
def test_batches_lose_no_row_to_a_header(top, options, monkeypatch):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 10)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 70)
    whole = read(top + BODY, **options).frame
    batches = list(open_source("t.csv", ReadOptions(**options)).tables())
    assert len(batches) > 1
    assert [row for each in batches for row in each.frame.rows()] == whole.rows()
