"""A cell means the same, whatever else is in its file."""

import gzip
import json
import warnings
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from support import compare

import tenfold
from tenfold.data.columns import Column
from tenfold.data.kinds import decide_columns
from tenfold.data.parser import parse_columns
from tenfold.data.reading import read_table
from tenfold.data.table import ReadOptions
from tenfold.data.target import label_cells

MOODS = {1: "low", 2: "mid", 3: "high"}
ENDS = {1: "never", 5: "always"}
# For each column, cells with two readings, cells that show one of them, and cells that fit neither.
CELLS = {
    "amount": [
        1.234,
        2.5,
        1500,
        "1,234",
        "1.234",
        "2.345,5",
        "2,345.5",
        "12\uff05",
        "\uff11\uff12",
        "n/a",
        "x",
    ],
    "share": [0.125, 1.234, "1,234", "1,234%", "12%", "0,5", None],
    "day": ["03/04/2021", "04/03/21", *(f"01/{day}/2021" for day in range(13, 29)), "25/01/2021", 44300],
    "grade": [1, 2.0, 1.125, "1.125", "a", '"a"', '"a', "#1", "NA", None],
    "mood": [1, 2, 3, 9, None],
    "often": [1, 5, 1, 5, 3, None],
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, rows = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "amount": [f"{each:.1f}".replace(".", ",") for each in rng.uniform(0, 3000, rows)],
            "share": rng.uniform(0, 2, rows).round(2),
            "day": (np.datetime64("2021-01-01") + rng.integers(120, size=rows)).astype(str),
            "grade": rng.choice(["1", "2", "1.125", "a", "#1"], rows),
            "mood": rng.integers(1, 4, rows),
            "often": rng.integers(1, 6, rows),
        }
    )
    frame["y"] = np.where(frame["mood"] + frame["often"] + rng.normal(size=rows) > 5, "a", "b")
    path = tmp_path_factory.mktemp("training") / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels={"mood": MOODS, "often": ENDS})
    return compare(path, folds=2).model


def as_frame(rows):
    """For formats with one type a column."""
    frame = pd.DataFrame(rows, dtype=object)
    texts = {name: [str(cell or "") for cell in frame[name]] for name in ("amount", "share", "day", "grade")}
    return frame.assign(**texts).astype({"mood": float, "often": float})


def write_workbook(rows, name):
    with xlsxwriter.Workbook(name) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([CELLS, *(row.values() for row in rows)]):
            sheet.write_row(at, 0, list(row))


def write_unquoted(rows, name):
    Path(name).write_text("\n".join("\t".join(row) for row in [CELLS, *as_frame(rows).map(str).to_numpy()]))


def write_arff(rows, name):
    head = "@relation r\n" + "".join(f"@attribute {name} string\n" for name in CELLS) + "@data\n"
    lines = (",".join("?" if cell is None else f"'{cell}'" for cell in row.values()) for row in rows)
    Path(name).write_text(head + "\n".join(lines))


LABELS = {"variable_value_labels": {"mood": MOODS, "often": ENDS}}
WRITERS = {
    "t.csv": lambda rows, name: as_frame(rows).to_csv(name, index=False),
    "semicolons.csv": lambda rows, name: as_frame(rows).to_csv(name, index=False, sep=";"),
    "t.csv.gz": lambda rows, name: Path(name).write_bytes(gzip.compress(as_frame(rows).to_csv().encode())),
    "t.tsv": write_unquoted,
    "t.xlsx": write_workbook,
    "t.arff": write_arff,
    "t.jsonl": lambda rows, name: Path(name).write_text("\n".join(map(json.dumps, rows))),
    "t.parquet": lambda rows, name: pl.DataFrame(as_frame(rows).to_dict("list")).write_parquet(name),
    "t.sav": lambda rows, name: pyreadstat.write_sav(as_frame(rows), name, **LABELS),
    "t.dta": lambda rows, name: pyreadstat.write_dta(as_frame(rows), name, **LABELS),
    "t.xpt": lambda rows, name: pyreadstat.write_xport(as_frame(rows), name),
    "records": None,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tenfold.TenfoldWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_row_is_predicted_alone_as_in_any_batch(model, name):
    def predicted(rows):
        if name == "records":
            return model.predict_proba(rows)
        WRITERS[name](rows, name)
        return model.predict_proba(name)

    rng = np.random.default_rng(1)
    columns = {key: [cells[at % len(cells)] for at in rng.permutation(22)] for key, cells in CELLS.items()}
    rows = [dict(zip(CELLS, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    alone = np.vstack([predicted([row]) for row in rows])
    assert len(np.unique(alone[:, 0])) == len(rows)
    not_day_first = [at for at, row in enumerate(rows) if row["day"] != "25/01/2021"]
    for batch in [range(len(rows)), not_day_first, *(rng.choice(len(rows), size) for size in (2, 3, 5, 12))]:
        assert predicted([rows[at] for at in batch]) == pytest.approx(alone[list(batch)], abs=1e-9)


def labelled(values, labels, name="t.sav"):
    write = pyreadstat.write_sav if name.endswith("sav") else pyreadstat.write_dta
    write(pd.DataFrame({"x": values}), name, variable_value_labels={"x": labels} if labels else None)
    return read_table(name)


def read_as(column, table):
    return parse_columns(table, [column]).frame["x"].to_list()


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
@pytest.mark.parametrize("recorded", [True, False])
def test_the_model_decides_between_labels_and_codes(name, recorded):
    def trained(values, labels):
        [column] = decide_columns(labelled(values, labels, name), ["x"]).columns
        return column if recorded else replace(column, labelled=None, codes=())

    assert read_as(trained([1, 2, 3], MOODS), labelled([1, 9, 3], MOODS, name)) == ["low", "9", "high"]
    assert read_as(trained([1, 2, 5], ENDS), labelled([5, 1], ENDS, name)) == [5, 1]
    answers = {1: "No", 2: "Yes"}
    assert read_as(trained([1, 2], answers), labelled([1, 2, 9], answers, name)) == ["no", "yes", "9"]


def test_codes_with_no_labels_and_labels_that_two_codes_share():
    shared = {1: "No", 2: "Yes", 7: "other", 8: "other"}
    [column] = decide_columns(labelled([1, 2, 7, 8], shared), ["x"]).columns
    assert read_as(column, labelled([8], shared)) == ["other (8)"]
    assert read_as(column, read_table({"x": ["2", "1.0", "Yes"]})) == ["Yes", "No", "Yes"]
    assert read_as(Column("x", "binary", ("No", "other")), labelled([7], shared)) == ["other"]
    assert replace(column, levels=("No",)).codes == (("1", "No"),)
    assert Column.from_json(json.loads(json.dumps(column.to_json()))) == column


def test_a_saved_model_keeps_the_codes_of_its_common_levels_only():
    frame = pd.DataFrame({"x": [1, 2] * 30 + [77], "y": ["a", "b"] * 30 + ["a"]})
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels={"x": {1: "low", 2: "mid", 77: "own"}})
    compare("t.sav", folds=2, out="run")
    model = tenfold.load_model("run/model.tenfold")
    assert model._fitted.schema.columns[0].codes == (("1", "low"), ("2", "mid"))
    with warnings.catch_warnings(action="error"):
        assert list(model.predict({"x": [2, 1]})) == ["b", "a"]


def test_a_labelled_scale_can_be_continuous():
    typed = decide_columns(labelled([1, 2, 3], MOODS), ["x"], {"x": "continuous"})
    assert typed.frame["x"].to_list() == [1, 2, 3]
    assert read_as(typed.columns[0], labelled([3], MOODS)) == [3]


def test_the_classes_decide_between_labels_and_codes():
    assert label_cells(labelled([1, 9], MOODS), "x", ["low", "mid"]).to_list() == ["low", "9"]
    assert label_cells(labelled([1, 5], ENDS), "x", ["1.0", "3.0", "5.0"]).to_list() == [1, 5]


SPSS_DAY = (date(2020, 4, 1) - date(1582, 10, 14)).days * 86_400
APRIL, NOON = datetime(2020, 4, 1), datetime(2020, 4, 1, 12)
FORMATS = [
    *(("dta", form, 22006, APRIL) for form in ("%td", "%tdDD/NN/CCYY", "%-tdMon_dd,_CCYY", "%dD_m_Y")),
    *(("dta", form, 22006.5 * 86_400_000, NOON) for form in ("%tc", "%tCDDmonCCYY_HH:MM", "%tcHH:MM_DD")),
    ("dta", "%tw", 60 * 52 + 13, APRIL),
    ("dta", "%tmCCYY-NN", 60 * 12 + 3, APRIL),
    ("dta", "%tq", -3, datetime(1959, 4, 1)),
    ("dta", "%th", 121, datetime(2020, 7, 1)),
    ("dta", "%ty", 2020, datetime(2020, 1, 1)),
    ("dta", "%td", 1e30, None),
    *(("sav", form, SPSS_DAY, APRIL) for form in ("EDATE10", "QYR8", "MOYR8", "WKYR10")),
    ("sav", "DATETIME20", SPSS_DAY + 43_200, NOON),
    *(("xport", form, 22006, APRIL) for form in ("DATE9.", "MONYY7.", "YYQ6.", "WORDDATE18.", "NLDATE20.")),
    *(("xport", form, 22006.5 * 86_400, NOON) for form in ("DATETIME20.", "DTDATE9.", "E8601DZ25.")),
]


def formatted(kind, form, values):
    getattr(pyreadstat, f"write_{kind}")(
        pd.DataFrame({"x": values}), f"t.{kind}", variable_format={"x": form}
    )
    return read_table(f"t.{kind}")


@pytest.mark.parametrize(("kind", "form", "stored", "moment"), FORMATS)
def test_any_date_format_is_a_date(kind, form, stored, moment):
    table = formatted(kind, form, [float(stored), None])
    assert read_as(Column("x", "date", spelling="date"), table) == [moment, None]
    # A model that was given the numbers goes on getting them.
    assert read_as(Column("x", "continuous", spelling="number"), table) == [moment and stored, None]


def test_times_and_numbers_with_no_date_format():
    time = Column("x", "continuous", spelling="time")
    assert read_as(time, formatted("sav", "DTIME12", [90_000.5, 60])) == [90_000.5, 60]
    assert read_as(time, formatted("dta", "%tcHH:MM", [3_600_000.0])) == [3600]
    typed = parse_columns(formatted("dta", "%9.0g", [22006.0]), [Column("x", "date", spelling="date")])
    assert "give the variable a date format" in typed.notes[0]


def test_single_precision_and_long_integers_keep_their_digits_in_any_batch():
    singles = pl.DataFrame({"x": pl.Series([0.3, np.inf], dtype=pl.Float32)})
    assert read_as(Column("x", "continuous"), read_table(singles)) == [float(np.float32(0.3)), None]
    code = Column("x", "binary", (str(2**60), str(2**60 + 1)), "number")
    assert read_as(code, read_table({"x": [2**60 + 1, 0.5]}))[0] == str(2**60 + 1)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Export,of,today\na,b,c\nx,y,z\n", [("x", "y")]),
        ("a;b\n1,5,2;3,4,5\n", [("1,5,2", "3,4,5")]),
        ("a,b,,,\nx,y,1,2,3\n", [("x", "y")]),
        ("# one, two\na,b\nx,y\n", [("x", "y")]),
    ],
)
def test_the_expected_columns_show_the_header_and_the_separator(text, rows):
    Path("t.csv").write_text(text)
    table = read_table("t.csv", ReadOptions(every_row=True, expected=("a", "b")))
    assert table.frame.select("a", "b").rows() == rows
