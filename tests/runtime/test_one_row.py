"""A dict of single values gives what the same row gives in a file."""

import csv
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from support import compare, mixed

import tenfold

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


def test_typed_values_are_not_parsed(model, monkeypatch):
    monkeypatch.setattr("tenfold.runtime.schema.parse_columns", None)
    for name, value in cases(TYPED):
        assert model.predict(USUAL | {name: value, "other": [1]}).shape == (1,)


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
