"""A file as people save it gives the same result as the clean one, in every command."""

import contextlib
import csv
import gzip
import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from support import QUICK, numbers_of, run

pytestmark = pytest.mark.usefixtures("with_few_draws")


HEADER = ["amount", "share", "day", "member", "region", "y"]


def records():
    rng = np.random.default_rng(0)
    for row in range(60):
        amount = None if row == 7 else round(float(rng.normal(1500 + 600 * (row % 2), 400)), 2)
        day = date(2024, 1, 13) + timedelta(days=int(rng.integers(300)))
        region = ["north", "south, far", "two\nlines"][rng.integers(3)]
        yield amount, int(rng.integers(1, 99)), day, bool(rng.integers(2)), region, "ab"[row % 2]


def text(
    separator=",", ending="\n", number=str, share=lambda s: s / 100, day=str, member=str, gap="", rows=list
):
    cells = [
        [gap if a is None else number(a), share(s), day(d), member(m), r, y] for a, s, d, m, r, y in records()
    ]
    csv.writer(
        out := io.StringIO(),
        delimiter=separator,
        lineterminator=ending,
        quoting=csv.QUOTE_ALL if ending == "\r" else 0,
    ).writerows(rows([HEADER, *cells]))
    return out.getvalue()


def comma(number):
    return str(number).replace(".", ",")


def workbook():
    with xlsxwriter.Workbook(out := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write(1, 2, "A title")
        for at, row in enumerate([HEADER, *((a, s / 100, *rest) for a, s, *rest in records())]):
            sheet.write_row(3 + at, 2, row)
        sheet.write_formula(11, 2, "=1/0", None, "#DIV/0!")
    return out.getvalue()


def typed_frame():
    return pl.DataFrame(list(records()), HEADER, orient="row").with_columns(
        share=np.array([r[1] / 100 for r in records()])
    )


def parquet():
    typed_frame().write_parquet(out := io.BytesIO())
    return out.getvalue()


FORMS = {
    "semicolon.csv": lambda: text(";"),
    "tab.tsv": lambda: text("\t"),
    "bar.txt": lambda: text("|"),
    "sep_line.csv": lambda: "sep=;\n" + text(";"),
    "windows.csv": lambda: "\ufeff" + text(ending="\r\n"),
    "old_mac.csv": lambda: text(ending="\r"),
    "spaces.csv": lambda: text(rows=lambda rows: [[f" {cell} " for cell in row] for row in rows]),
    "title.csv": lambda: "Loans of 2024\n\n" + text(),
    "empty_rows.csv": lambda: text(rows=lambda rows: [*rows[:9], [], [""] * 6, *rows[9:], []]),
    "empty_columns.csv": lambda: text(rows=lambda rows: [[*row, "", ""] for row in rows]),
    "index.csv": lambda: text(
        rows=lambda rows: [[at - 1 if at else "", *row] for at, row in enumerate(rows)]
    ),
    "decimal_comma.csv": lambda: text(";", number=comma, share=lambda s: comma(s / 100)),
    "thousands.csv": lambda: text(number=lambda n: f"${n:,.2f}"),
    "euros.csv": lambda: text(
        ";", number=lambda n: comma(f"{n:_.2f}").replace("_", ".") + " €", share=lambda s: f"{s} %"
    ),
    "per_cent.csv": lambda: text(share=lambda s: f"{s}%"),
    "day_first.csv": lambda: text(day=lambda d: f"{d:%d.%m.%Y}"),
    "month_first.csv": lambda: text(day=lambda d: f"{d:%m/%d/%Y}"),
    "month_names.csv": lambda: text(day=lambda d: f"{d:%d %b %Y}"),
    "booleans.csv": lambda: text(member=lambda m: str(m).upper()),
    "yes_no.csv": lambda: text(member=lambda m: "Yes" if m else "No"),
    "gaps.csv": lambda: text(gap="N/A"),
    "UPPER.CSV": lambda: text(rows=lambda rows: [[name.upper() for name in HEADER], *rows[1:]]),
    "packed.csv.gz": lambda: gzip.compress(text().encode()),
    "book.xlsx": workbook,
    "table.parquet": parquet,
    "lines.jsonl": lambda: typed_frame().write_ndjson(),
}


def results(name, model):
    inspected = run("inspect", name, "--target", "y", "--json").json
    order = ["--dates", "mdy"] if name == "month_first.csv" else []  # the model saw neither order
    return {
        "compare": numbers_of(run("compare", name, "--target", "y", "--folds", 3, "--json", *QUICK).json),
        "predict": run("predict", model, name, *order).table.rows(),
        "evaluate": list(
            run("evaluate", name, "--truth", "y", "--score", "amount", "--json").json["models"].values()
        ),
        "inspect": [
            [column[key] for key in ("kind", "missing", "distinct", "chi2")]
            for column in inspected["columns"]
        ],
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The clean file's model, and its results."""
    with contextlib.chdir(tmp_path_factory.mktemp("clean")):
        Path("clean.csv").write_text(text())
        run("compare", "clean.csv", "--target", "y", "--folds", 3, "--out", "run", *QUICK)
        model = Path("run/model.tenfold").resolve()
        return model, results("clean.csv", model)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_every_command_gives_the_result_of_the_clean_file(clean, name):
    model, expected = clean
    content = FORMS[name]()
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = results(name.lower(), model)
    if name == "empty_rows.csv":
        del found["predict"][8]  # a row of empty cells gets a prediction too
    assert found == expected
