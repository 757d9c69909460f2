"""`--gap`: nothing is learned from a row that is too recent for its label to be known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import QUICK, blobs, compare, held_out, messages, run

import tenfold
from tenfold.comparison.setup import make_plan
from tenfold.data.reading import read_table
from tenfold.data.task import Roles, make_task
from tenfold.features.target_encoding import InnerSplits
from tenfold.options import Options

START = datetime(2024, 1, 1)


def dated(rows=240, step=timedelta(days=1), start=START):
    return blobs(rows, separation=1).with_columns(t=pl.Series([start + at * step for at in range(rows)]))


def sides(table, gap, group=None, **options):
    """Of each split, as positions in the table."""
    task = make_task(read_table(table), Roles("y", time="t", gap=gap, group=group))
    plan = make_plan(task, Options(**options))
    return [(task.rows[split.train], task.rows[split.test]) for split in plan.splits]


@pytest.mark.parametrize("scheme", [{"folds": 4}, {"validation": "holdout"}], ids=str)
@pytest.mark.parametrize(
    ("table", "gap", "rows"),
    [
        (dated(), "10d", 10),
        (dated(), "2w", 14),
        (dated(), "36 hours", 2),
        (dated(), "0", 1),
        (dated(step=timedelta(minutes=10)), "90m", 9),
        (dated(step=timedelta(hours=1)).with_columns(pl.col("t").cast(str)), "12h", 12),
        (dated().with_columns(t=pl.Series([round(at / 10, 1) for at in range(240)])), "0.7", 7),
    ],
)
def test_a_split_trains_on_just_the_rows_that_are_the_gap_earlier(table, gap, rows, scheme):
    found = sides(table, gap, **scheme)
    assert len(found) == scheme.get("folds", 1)
    for train, test in found:
        assert sorted(train) == list(range(test.min() - rows + 1))


def test_a_period_with_little_left_to_train_on_is_not_tested_and_groups_stay_apart():
    assert [test.min() for _, test in sides(dated(), "30d", folds=4)] == [96, 144, 192]
    table = dated().with_columns(g=pl.int_range(240) % 9)
    for train, test in sides(table, "30d", "g", folds=4):
        assert train.max() <= test.min() - 30
        assert not set(train % 9) & set(test % 9)


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "tested"), [({"folds": 3}, 180), ({"validation": "holdout"}, 226)])
def test_labels_within_the_gap_change_no_probability_and_no_decision(scheme, tested):
    """The last period's calibrators, blend and threshold are learned from held-out rows too."""
    table = dated()
    recent = pl.int_range(240).is_between(tested - 19, tested - 1)
    changed = table.with_columns(y=pl.when(recent).then(pl.lit("a")).otherwise("y"))
    options = {"time": "t", "models": "logistic,naive_bayes,blend", "metric": "f1", "positive": "a", **scheme}

    last = (pl.col("row") >= tested) & (pl.col("model") != "baseline")  # which has all rows' class shares

    def is_unchanged(gap):
        one, other = (compare(each, gap=gap, **options).predictions for each in (table, changed))
        return one.filter(last).sort("model", "row").equals(other.filter(last).sort("model", "row"))

    assert is_unchanged("20d")
    assert not is_unchanged("19d")


def test_target_encoding_keeps_the_gap_among_the_training_rows():
    task = make_task(read_table(dated()), Roles("y", time="t", gap="10d"))
    for learn, served in list(InnerSplits(np.arange(240), task.times, task.train_before))[1:]:
        assert task.rows[learn].max() == task.rows[served].min() - 10


def test_a_sample_ends_the_gap_before_the_late_rows():
    table = blobs(3000).with_columns(t=pl.int_range(3000) // 30)
    result = compare(table, time="t", gap=10, sample=600, folds=2)
    assert table["t"].gather(held_out(result)["row"]).max() == 80
    assert result.verdict.unsampled["rows"] == 300
    with pytest.raises(tenfold.TenfoldError, match="A gap of 95 leaves no rows"):
        compare(table, time="t", gap=95, sample=600)


def test_test_rows_within_the_gap_are_reported():
    def found(test, code="test_overlap"):
        return " ".join(messages(compare(dated(60), time="t", gap="1w", folds=2, test=test), code))

    def later(days):
        return dated(30, start=START + timedelta(days=59 + days)).with_columns(pl.col("x1") + 1)

    assert "4 of the 30 test rows are not at least 1 week later" in found(later(3))
    assert not found(later(7))
    assert "not known whether the test rows keep the gap" in found(later(7).drop("t"), "not_applied")


def test_the_output_the_page_and_the_json_state_the_gap():
    dated().write_csv("t.csv")
    ran = run("compare", "t.csv", "--target", "y", "--time", "t", "--gap", "2w", "--out", "run", *QUICK)
    assert "leaving a gap of 2 weeks" in ran.text
    result = tenfold.load_run("run")
    assert result.summary.validation.gap == "2w"
    assert "leaving a gap of 2 weeks, with seed 0" in result.report("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"gap": "30d"}, "--gap needs --time"),
        ({"time": "t", "gap": "300d"}, "A gap of 300 days leaves no rows"),
        ({"time": "t", "gap": "200d", "validation": "holdout"}, "A gap of 200 days leaves no rows"),
        ({"time": "t", "gap": 30}, "needs a unit.*`--gap 30d`"),
        ({"time": "t", "gap": "3m"}, "is 3 minutes.*`--gap 93d`"),
        ({"time": "x1", "gap": "3d"}, "holds plain numbers.*`--gap 3`"),
        ({"time": "term", "order": "term=spring,summer,autumn", "gap": 1}, "holds ordered levels"),
        *(
            ({"time": "t", "gap": gap}, "Cannot read --gap")
            for gap in ("-3d", "1mo", "3M", "", "1e999d", np.nan)
        ),
    ],
)
def test_a_gap_that_cannot_be_kept_is_refused(options, said):
    table = dated().with_columns(term=np.repeat(["spring", "summer", "autumn"], 80))
    with pytest.raises(tenfold.TenfoldError, match=said):
        compare(table, **options)
