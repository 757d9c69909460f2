"""A dict of single values gives what the same row gives in a file or a frame."""

import csv
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from support import compare, mixed, run_apart

import tenfold
from tenfold.api.answering import BadRow, answers
from tenfold.data.cells import cell_text
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.reading import read_table
from tenfold.data.records import RecordParser
from tenfold.options import PredictedColumns
from tenfold.runtime.schema import InputSchema

USUAL = {
    "size": 1.234,
    "skewed": 3,
    "flag": "yes",
    "colour": "red",
    "city": "c20",
    "day": datetime(2024, 2, 29, 13, 30),
    "words": "w7 W8 w8, zzz",
    "whole": 2,
    "bit": 1,
    "grade": "low",
}
TYPED = {
    "size": [None, float("nan"), -0.0, 10**9, np.float64(2.5), np.int32(3)],
    "flag": [True, False, np.True_, None, "no"],
    "colour": ['it\'s "grey"', None],
    "day": [date(2024, 1, 31), "2024-01-31", "2023-12-31T23:59:59.5", datetime(1965, 3, 1, 4), None],
    "words": [None, "", "call 0123456789", "w1\nw1"],
    "bit": [0, 1.0, "0"],
    "grade": ["high"],
}
PARSED = {
    "size": ["2.5", "12%", "n/a", "tall", -999, -999.0, float("inf"), 1e39, True, ""],
    "flag": ["Yes", 1, "maybe"],
    "colour": ["pink", " red ", "NA", 3],
    "day": ["31/01/2024", "01/02/2024", "2024-13-01", datetime(2024, 1, 1, tzinfo=UTC), 45000, "soon"],
    "words": [" w1 ", 12, "NaN"],
    "bit": [True, 2, "1.0", None],
    "grade": ["middling", None],
}


@pytest.fixture(scope="module")
def model():
    table = mixed().drop("four", "second")
    table = table.with_columns(
        bit=pl.col("whole") % 2, grade=pl.col("flag").replace({"yes": "high", "no": "low"})
    )
    options = {"missing": "-999", "order": {"grade": "low,high"}, "deliver": "blend", "folds": 3}
    return compare(table, "two", models="logistic,naive_bayes,knn,boosting(rounds=9),blend", **options).model


def outcome(model, data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return model.predict_proba(data).tolist(), [str(each.message) for each in caught]


def cases(cells):
    return [(name, value) for name, values in cells.items() for value in values]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "value"), cases(TYPED) + cases(PARSED), ids=str)
def test_a_row_gives_the_scores_and_warnings_that_it_would_in_a_file(model, name, value):
    row = USUAL | {name: value}
    with open("row.csv", "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        csv.writer(file).writerows(
            [row, [str(each).lower() if each is True else each for each in row.values()]]
        )
    assert outcome(model, row) == outcome(model, "row.csv")


def untidy_cell(rng, name):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    match rng.integers(6):
        case 0:
            return pick(None, "", " ", "NA", "n/a", "-", "?", "None", float("nan"), "-999", -999, "-999.0")
        case 1:
            sign, end = pick("", "", "-", "$", "€ "), pick("", "", "", "%", " ", "e3", "e400")
            whole = pick("0", "1", "12", "007", "45000", "1,234", "1.234", "1 234", "１２", "9" * 40)  # noqa: RUF001
            return sign + whole + pick("", "", ".0", ".5", ",5", ".234", ",234") + end
        case 2:
            day = pick(
                "2024-01-31", "2024-02-30", "31/01/2024", "01/02/2024", "1/31/24", "3 May 2024", "20240131"
            )
            return day + pick("", "", " 10:30", "T23:59:59.5", " 1:05 PM", "T10:00:00+05:30", " 25:00")
        case 3:
            return pick(
                "Yes", "t", " red ", "RED", "pink", "cafe\u0301", "w1 W2, w3!", "東京 ก่อน 1234567", "1:30"
            )
        case 4:
            return pick(True, 0, 3, 1.0, 1.234, 1e-5, 1e-7, 1e16, 1e39, 10**30, np.float32(0.1), [1], b"red")
    return pick(*TYPED.get(name, []), *PARSED.get(name, []), timedelta(hours=1), Decimal("1.50"))


@pytest.mark.parametrize("seed", range(2))
def test_dicts_and_frames_give_the_same_answers_and_warnings(model, seed):
    rng = np.random.default_rng(seed)
    rows = [
        {name: untidy_cell(rng, name) if rng.random() < 0.6 else cell for name, cell in USUAL.items()}
        for _ in range(25)
    ]
    for row, answer in zip(rows, answers(model._fitted, rows, PredictedColumns()), strict=True):
        found, said = outcome(model, {name: [cell] for name, cell in row.items()})
        assert outcome(model, row) == (found, said), row
        assert [answer["probabilities"][name] for name in model.classes_] == pytest.approx(
            found[0], abs=1e-12
        )
        assert (answer["prediction"], answer["warnings"]) == (model.classes_[np.argmax(found)], said)
    texts = [{name: cell_text(cell) or None for name, cell in row.items()} for row in rows]
    assert outcome(model, texts) == outcome(model, pl.DataFrame(texts))
    assert outcome(model, rows)[0] == outcome(model, {name: [row[name] for row in rows] for name in USUAL})[0]


@pytest.mark.parametrize(
    "column",
    [
        *(
            Column("a", "continuous", (), "number", largest=size, decimal=mark)
            for size in (1, 1e4)
            for mark in ".,"
        ),
        Column("a", "continuous", (), "number", ("12", "007", "pink"), unit="e3"),
        Column("a", "continuous", (), "time"),
        Column("a", "date", (), "date", day_first=False, order_known=True),
        Column("a", "categorical", (), "date"),
        Column("a", "binary", ("0", "1"), "number"),
        Column("a", "binary", ("no", "yes"), "boolean"),
        Column("a", "categorical", ("1", "true", "1.234", "red"), kept=("NA",), codes=(("3", "red"),)),
    ],
    ids=lambda column: f"{column.kind}-{column.spelling}",
)
def test_a_column_is_parsed_as_its_cells_are(column):
    rng = np.random.default_rng(0)
    rows = [{"a": untidy_cell(rng, "day")} for _ in range(1500)]
    typed, parsed = parse_columns(read_table(rows), [column]), RecordParser([column]).parse(rows, ["a"])
    assert typed.frame.rows() == list(map(tuple, parsed.rows))
    assert (typed.misfits, typed.notes) == (parsed.misfits, parsed.notes)


def test_the_terms_and_ngrams_of_a_dict_are_those_of_a_frame():
    texts = [
        "ΟΔΟΣ İstanbul",
        "東京タワー, ก่อนนอน",
        "naïve हिन्दी x_y ½ ² 12345678 ٠١٢٣٤٥",
        "a\u200db\x1fc 😀",
        None,
    ]
    columns = (Column("a", "text"), Column("b", "text", spelling="unspaced"), Column("c", "categorical"))
    frame = pl.DataFrame(dict.fromkeys("abc", texts * 2))
    schema = InputSchema.of(frame, columns)
    schema = replace(schema, terms=schema.terms | {2: ("^$", "^na", "ve", "😀$", "東京タ")})
    one, other = schema.block(frame.rows()), schema.arrays(frame)
    np.testing.assert_equal((one.values, one.counts), (other.values, other.counts))


def test_a_row_has_the_reasons_and_the_costs_that_a_table_has(model):
    rows = [USUAL | {"stake": "1e6"}, USUAL | {"size": "-1,5", "stake": 0}]
    priced = model.with_rule(cost={"yes": "stake", "no": 1e-3})
    table = priced.predict_table(rows, reasons=2)
    assert table["prediction"].to_list() == priced.predict(rows).tolist() == ["yes", "no"]
    found = answers(priced._fitted, rows, PredictedColumns(reasons=2))
    for answer, row in zip(found, table.iter_rows(named=True), strict=True):
        assert answer["prediction"] == row["prediction"]
        assert list(answer["reasons"][0].values()) == [row["reason_1"], pytest.approx(row["contribution_1"])]
    rows[1]["stake"] = None
    with pytest.raises(tenfold.TenfoldError, match='"stake" has no number in 1 row'):
        priced.predict(rows)
    with pytest.raises(BadRow) as caught:
        answers(priced._fitted, rows, PredictedColumns())
    assert (caught.value.row, caught.value.column) == (1, "stake")


@pytest.mark.slow
def test_untidy_dicts_load_no_frame_library(model):
    model.save("m.tenfold")
    row = {name: cells[0] for name, cells in PARSED.items()} | {"skewed": "$1,200", "city": None, "whole": ""}
    program = (
        f"import sys, tenfold, tenfold.serving.application as served; row = {row!r}\n"
        "from tenfold.options import PredictedColumns\n"
        "model = tenfold.load_model('m.tenfold'); model.id, model.predict(row), model.predict([row] * 50)\n"
        "served.answers(model._fitted, [row], PredictedColumns())\n"
        "print({'polars', 'pandas', 'pyarrow', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert run_apart(python=("-W", "ignore", "-c", program)).text == "set()"


def test_a_row_is_matched_by_name_as_a_table_is(model):
    assert outcome(model, {name.upper(): value for name, value in USUAL.items()}) == outcome(model, USUAL)
    assert outcome(model, {name: [value] for name, value in USUAL.items()}) == outcome(model, USUAL)
    assert model.predict_table(USUAL, copy="city").row(0)[:2] == ("c20", model.predict(USUAL)[0])
    with pytest.raises(tenfold.TenfoldError, match='lacks 1 column that the model needs: "size"'):
        model.predict({name: value for name, value in USUAL.items() if name != "size"})


@pytest.mark.slow
def test_threads_share_a_model(model):
    model.save("m.tenfold")
    shared, rows = tenfold.load_model("m.tenfold"), [USUAL | {"size": at / 50} for at in range(200)]
    work = [*rows, rows[:5], *rows]
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(shared.predict_proba, work))
    assert np.vstack(found).tolist() == np.vstack([model.predict_proba(each) for each in work]).tolist()
