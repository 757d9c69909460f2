import re
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from support import blobs, run

import tenfold
from tenfold.app import form
from tenfold.data.files import File


def test_a_large_table_is_sent_a_screen_at_a_time_and_read_once(user):
    rows = np.arange(100_000)
    page = user.drop("large.csv", pl.DataFrame({"x": rows * 7, "y": rows % 2}))
    assert "100,000 rows" in page.text and page.rows == list(range(2, 62)) and len(page.html) < 60_000
    with mock.patch.object(File, "__init__", side_effect=AssertionError("it was read again")):
        assert user.get(f"{page.path}/rows", row=62).rows == list(range(62, 122))
        last = user.get(f"{page.path}/rows", row="99,999")
        assert user.post(page.path, {"target": "y"}).status == 200
    assert last.rows == [99_999, 100_000, 100_001] and "699993" in last.text and "Loading" not in last.text


def test_a_file_that_cannot_be_read_says_so_beside_the_control_that_mends_it(user):
    page = user.drop("old.csv", "größe;y\n1,5;ä\n2,5;ö\n".encode("cp1252"))
    assert "not UTF-8 text" in page.error("encoding") and not page.rows
    page = user.post(page.path, {"set": page.remedy("Encoding: cp1252")})
    assert page.rows == [2, 3] and "größe" in page.text
    assert page.command[-2:] == ["--encoding", "cp1252"]


def test_another_sheet_can_be_chosen(user):
    import xlsxwriter

    with xlsxwriter.Workbook("book.xlsx") as book:
        blobs(20).write_excel(book, "first")
        blobs(30).rename({"y": "z"}).write_excel(book, "second")
    path = user.drop("book.xlsx", Path("book.xlsx").read_bytes()).path
    user.post(path, {"target": "y", "use:y": "categorical"})
    assert 'no sheet "third"' in user.post(path, {"sheet": "third"}).error("sheet")
    page = user.post(path, {"sheet": "second"})
    assert "30 rows" in page.text and page.command[3:] == ["--sheet", "second"]


def test_a_warning_has_a_button_that_applies_its_remedy(user):
    frame = blobs(200).with_columns(pl.col("y").replace({"a": "p", "b": "q"}).alias("the copy"))
    page = user.post(user.drop("leaky.csv", frame).path, {"target": "y"})
    assert "--drop 'the copy'" in page.text
    page = user.post(page.path, {"set": page.remedy("Leave out the copy")})
    assert "to read first" not in page.text and page.command[-2:] == ["--drop", "the copy"]


def test_every_flag_that_a_message_can_offer_is_a_control():
    """But for those that name a file, a host or a model to download."""
    source = Path(tenfold.__file__).parent
    packages = ("data", "findings", "comparison", "validation", "joining", "features", "learners", "training")
    texts = [path.read_text("utf-8") for name in packages for path in (source / name).glob("*.py")]
    offered = {name.replace("-", "_") for name in form.FLAG.findall(" ".join(texts))} & form.OPTIONS.keys()
    assert {"sheet", "encoding", "kind", "missing", "drop"} <= offered
    lacking = {name for name in offered if not form.remedies(f"--{name.replace('_', '-')}")}
    assert lacking <= {"query", "embed", "scheduler", "reason_text", "out", "require", "mlflow"}
    shown = [*form.READING, "target", "positive", "effort", *" ".join(form.GROUPS.values()).split()]
    assert sorted(shown) == sorted(form.WORDING)


@pytest.mark.parametrize(
    ("fields", "control", "said"),
    [
        ({"target": ""}, "target", "Choose the column"),
        ({"target": "x0"}, "target", "x0"),
        ({"folds": "many"}, "folds", '"many" is not a whole number'),
        ({"folds": "1"}, "folds", "from 2 up"),
        ({"monotone": "x0=sideways"}, "monotone", "up or down"),
        pytest.param({"threshold": "often"}, "threshold", "Cannot read", marks=pytest.mark.slow),
    ],
)
def test_an_error_is_beside_its_control_and_keeps_what_was_entered(user, fields, control, said):
    path = user.drop("table.csv", blobs()).path
    page = user.post(f"{path}/run", {"target": "y", "seed": "17", "jobs": "1"} | fields)
    assert page.status == 422 and said in page.error(control)
    for name, value in (fields | {"seed": "17"}).items():
        assert f'value="{value}"' in re.search(rf'(?s)id="{name}".*?</div>', user.get(path).html)[0]
    assert "Each comparison that you run" in user.get("/").text


def test_costs_go_when_another_column_is_to_be_predicted(user):
    path = user.drop("table.csv", blobs().with_columns(z=pl.col("x1") > 0)).path
    user.post(path, {"target": "y"})
    assert user.post(path, {"cost:a": "5", "positive": "a"}).command[-2:] == ["--cost", "a=5"]
    assert user.post(path, {"target": "z", "cost:a": "5"}).command[3:] == ["--target", "z"]


def test_the_command_of_the_charts_gives_the_same_table(user, monkeypatch):
    path = user.post("/", {"example": "example:patients"}).path
    user.post(path, {"missing:glucose": "0", "use:sex": "drop", "use:ward": "ordinal"})
    user.post(path, {"order:ward": "surgery, medicine, cardiology"})
    page = user.get(f"{path}/charts")
    columns = {each["name"]: each for each in run(*page.command[1:], "--json").json["columns"]}
    assert "sex" not in columns and columns["ward"]["distribution"]["levels"][0] == "surgery"
    assert f"glucose continuous {columns['glucose']['missing']} (" in page.text
    assert user.post("/", {"example": "example:patients"}).path == path


@pytest.mark.parametrize(
    ("name", "content", "said"), [("empty.csv", b"", "is empty"), ("", b"x", "Choose a")]
)
def test_no_file_is_refused_on_the_first_page(user, name, content, said):
    page = user.drop(name, content)
    assert page.status == 422 and said in page.error("file")
