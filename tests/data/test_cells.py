"""Dates among words, numbers that rounding merges or splits, and cells marked as text for spreadsheets."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import QUICK, blobs, compare, messages, run, score_of

import tenfold
from tenfold.data.kinds import decide_columns
from tenfold.data.reading import read_table

DAYS = [date(2024, 1, 13) + timedelta(days) for days in range(40)]


def typed(cells):
    return decide_columns(read_table({"x": cells}), ["x"])


@pytest.mark.parametrize("form", ["%Y.%m.%d.", "%Y. %m. %d.", "%d.%m.%Y.", "%Y년 %m월 %d일", "%Y-%b-%d"])
def test_more_ways_to_write_a_date(form):
    assert typed([day.strftime(form) for day in DAYS]).frame["x"][0] == datetime(2024, 1, 13)


@pytest.mark.parametrize("words", [["Pending"] * 7, ["Pending", "TBD"] * 30, [f"see {n}" for n in range(9)]])
def test_words_among_many_dates_are_gaps(words):
    found = typed([*map(str, DAYS), *words])
    assert (found.columns[0].kind, found.misfits["x"].count) == ("date", len(words))


@pytest.mark.parametrize("values", [2, 3, 12])
@pytest.mark.parametrize("kind", [int, str])
def test_long_integers_stay_apart(values, kind):
    codes = [2**55 + at for at in range(values)]
    assert typed([kind(code) for code in codes * 3]).columns[0].levels == tuple(map(str, codes))


@pytest.mark.parametrize(
    "cells",
    [
        [0.3, 0.1 + 0.2],
        [0.3, 0.1 + 0.2, 0.7 - 0.4],
        [0.0, 0.1 + 0.2 - 0.3, 0.7 - 0.4 - 0.3],
        [1e6, 1e6 + 2e-10, 1e6 - 1e-10],
        [1.0, 0.99999994, 1.0000001],
    ],
)
def test_a_column_that_varies_by_rounding_is_constant(cells):
    blobs().with_columns(c=np.resize(cells, 120)).write_csv("t.csv")
    result = compare("t.csv", folds=2)
    assert result.summary.task.excluded == {"c": "constant"}
    assert '"c"' in messages(result, "constant")[0]


@pytest.mark.parametrize(
    "cells", [[1.1e-17, 2.3e-17, 3.7e-17], [52.1234561, 52.1234562, 52.1234564], [1e15, 1e15 + 1, 1e15 + 2]]
)
def test_small_real_differences_are_kept(cells):
    assert typed(cells).frame["x"].to_list() == cells


def test_cells_that_were_marked_as_text_match_again():
    table = blobs(classes=("=A", "@B"), separation=20).rename({"y": "=y", "x0": "@x"})
    table.with_columns(k=pl.Series(["-a1", "=b"] * 60)).write_csv("t.csv")
    assert run("compare", "t.csv", "--target", "=y", "--out", "run", *QUICK).code == 0
    assert run("predict", "run", "t.csv", "--copy", "=y,@x,x1,x2,k", "--out", "out.csv").code == 0
    assert pl.read_csv("out.csv")["'=y"][0] == "'=A"
    evaluation = tenfold.evaluate("out.csv", "=y", predicted="prediction", probabilities="p_=A,p_@B")
    assert list(evaluation.summary.task.classes) == ["=A", "@B"]
    assert evaluation.summary.models.prediction.accuracy.value == 1
    marked, plain = (tenfold.check("run", name) for name in ("out.csv", "t.csv"))
    assert marked.findings.equals(plain.findings)
    assert marked.drift.equals(plain.drift)


def test_quantities_that_look_like_row_numbers_are_kept_if_nothing_else_is():
    table = pl.DataFrame(
        {"id": range(30), "age": range(20, 50), "weight": range(90, 60, -1), "y": ["a", "b"] * 15}
    )
    assert list(compare(table, folds=2).summary.task.features) == ["age", "weight"]
    with pytest.raises(tenfold.TenfoldError, match="no usable feature"):
        compare(table.drop("weight"))


@pytest.mark.parametrize("first", [0x4E00, 0x0E01], ids=["Chinese", "Thai"])
def test_sentences_without_spaces_are_text(first):
    codes = np.random.default_rng(0).integers(20, size=(120, 10))
    codes[:, 0] = 20 + np.arange(120) % 2
    frame = blobs().select("y", said=pl.Series(["".join(map(chr, row)) for row in first + codes]))
    result = compare(frame, folds=2)
    assert (result.model.features, score_of(result, "logistic") > 0.9) == ({"said": "text"}, True)
