"""`fill`: what it adds to a partly labelled table, and which labels it may judge."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from support import blobs, compare, messages, run

import tenfold
from tenfold import TenfoldError

pytestmark = pytest.mark.usefixtures("with_few_draws")
PLANTED = [3, 40, 77]


def partly(table, labelled=150):
    return table.with_columns(pl.when(pl.int_range(pl.len()) < labelled).then("y"))


def relabelled(table, labels):
    return table.with_columns(table["y"].scatter(list(labels), list(labels.values())))


@pytest.fixture(scope="module")
def truth():
    return blobs(300, "abc", separation=8).with_columns(id=pl.format("K{}", pl.int_range(300)))


@pytest.fixture(scope="module")
def table(truth):
    return relabelled(partly(truth), {3: "c", 40: "a", 77: "a"})


@pytest.fixture(scope="module")
def result(table, with_few_draws):
    return compare(table, folds=5)


def doubted(filled):
    return sorted(filled.rows.drop_nulls("doubt")["row"])


def test_blanks_are_filled_and_planted_mistakes_are_doubted(result, table, truth):
    filled = tenfold.fill(result, table)
    given, blank = filled.rows[:150], filled.rows[150:]
    assert filled.rows.columns == ["row", "y_filled", "confidence", "label_next", "doubt", "suggestion"]
    assert given["y_filled"].equals(table["y"][:150])
    assert blank["y_filled"].to_list() == result.model.predict(table[150:]).tolist()
    assert blank["confidence"].to_numpy() == pytest.approx(
        result.model.predict_proba(table[150:]).max(axis=1)
    )
    assert sorted(blank["label_next"]) == list(range(1, 151))
    assert given["confidence"].count() == given["label_next"].count() == 0
    assert doubted(filled) == PLANTED
    assert filled.rows["suggestion"].gather(PLANTED).equals(truth["y"].gather(PLANTED))
    assert filled.summary.expected_right.value == pytest.approx(blank["confidence"].sum(), abs=1.5)
    assert not messages(filled, "unlike_rows")


def test_rows_are_found_again_after_sorting(result, table):
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    before, after = (
        tenfold.fill(result, each).rows.with_columns(row=each["id"]).sort("row") for each in (table, shuffled)
    )
    assert after.drop("confidence").equals(before.drop("confidence"))


def test_a_corrected_label_is_no_longer_doubted_and_a_new_slip_is(result, table):
    filled = tenfold.fill(result, table, labels={3: "A", 6: "c", 201: "c", 202: "b", 9: None})
    assert doubted(filled) == [6, 40, 77, 201]
    assert filled.rows["y_filled"].gather([3, 6, 9]).to_list() == ["a", "c", "a"]
    assert filled.summary.judged == filled.summary.labelled == 151


@pytest.mark.parametrize(("columns", "unjudged"), [([], 1), (["id"], 2)])
def test_an_edited_row_is_not_judged_by_the_model_that_trained_on_it(result, table, columns, unjudged):
    """With no id, the newly labelled row could be the edited one."""
    edited = table.with_columns(table["x1"].scatter(3, table["x1"][3] + 0.01)).drop(columns)
    filled = tenfold.fill(result, edited, labels={202: "b"})
    assert doubted(filled) == [40, 77]
    assert filled.summary.labelled - filled.summary.judged == unjudged
    assert "could not be judged" in messages(filled, "not_judged")[0]


def test_a_model_that_memorizes_still_doubts_its_own_training_rows(table):
    result = compare(table, models="knn(k=1)", folds=3)
    assert set(PLANTED) <= set(doubted(tenfold.fill(result, table)))


@pytest.mark.parametrize(
    "scheme", [{"time": "day"}, {"validation": "holdout"}, {"group": "site"}, {"sample": 90}]
)
def test_only_rows_that_some_model_did_not_see_are_judged(table, scheme):
    table = table.with_columns(day=pl.int_range(300) // 3, site=pl.int_range(300) // 10)
    result = compare(table, drop=[each for each in ("day", "site") if each not in scheme.values()], **scheme)
    filled = tenfold.fill(result, table)
    held = set(range(150)) if "sample" in scheme else set(result.predictions["row"])
    assert filled.summary.judged == len(held)
    assert 77 not in held or 77 in doubted(filled)
    assert set(doubted(filled)) <= held
    assert bool(messages(filled, "not_judged")) == (len(held) < 150)


def test_labelled_rows_unlike_the_rest_are_told(truth):
    table = partly(truth.sort("x1"))
    filled = tenfold.fill(compare(table, folds=3), table)
    assert filled.summary.unlike == ["x1"]
    assert 'unlike the labelled ones. In "x1"' in messages(filled, "unlike_rows")[0]


def test_several_labels_keep_the_answers_that_a_row_has(truth):
    yes = {name: (pl.col("y") == name).cast(pl.Int64) for name in "ac"}
    whole = truth.with_columns(**yes).drop("y")
    table = whole.with_columns(whole["a"].scatter([0, 1], None), whole["c"].scatter([0, 1, 6], [None, 1, 1]))
    filled = tenfold.fill(compare(table, None, labels="a,c", folds=3), table).rows
    assert filled.select("a_filled", "c_filled")[:2].rows() == [(1, 0), (0, 1)]
    assert filled.drop_nulls("doubt").select("row", "suggestion").rows() == [(6, "a")]


def test_a_hierarchy_is_filled_at_every_level(table):
    table = table.with_columns(top=pl.col("y").replace({"a": "low", "b": "low", "c": "high"}))
    filled = tenfold.fill(compare(table, None, hierarchy="top,y", folds=3), table, labels={150: "c"})
    assert filled.rows.select("top_filled", "y_filled")[150:153].rows() == [
        ("high", "c"),
        ("low", "b"),
        ("high", "c"),
    ]
    assert doubted(filled) == [*PLANTED, 150]


def test_related_tables_are_joined_again_and_not_written(table):
    table.drop("x0").write_csv("t.csv")
    table.select("id", "x0").write_csv("more.csv")
    result = compare("t.csv", join="more.csv on id", folds=3)
    filled = tenfold.fill(result, "t.csv", "out.csv", join="more.csv")
    assert doubted(filled) == [row + 2 for row in PLANTED]
    assert pl.read_csv("out.csv").columns[:-4] == ["x1", "x2", "y", "id"]
    with pytest.raises(TenfoldError, match="overwrite an input"):
        tenfold.fill(result, "t.csv", "more.csv", join="more.csv")


def test_a_table_with_no_label_column_is_filled_whole(result, table):
    filled = tenfold.fill(result, table.drop("y"), labels={0: "zebra"})
    assert (filled.summary.filled, filled.rows["y_filled"][0]) == (299, "zebra")
    assert 'never seen "zebra"' in messages(filled, "new_class")[0]


def test_numeric_labels_keep_their_type(table):
    table = table.with_columns(pl.col("y").replace_strict({"a": 1, "b": 2, "c": 3}, return_dtype=pl.Int8))
    tenfold.fill(compare(table, folds=3), table, "out.parquet", labels={200: "3"})
    written = pl.read_parquet("out.parquet")
    assert written[:, :5].equals(relabelled(table, {200: 3}))
    assert written.schema["y_filled"] == pl.Int8


def test_the_command_and_its_refusals(table):
    table.write_csv("t.csv")
    said = run(
        "compare", "t.csv", "--target", "y", "--models", "lda", "--folds", "3", "--jobs", "1", "--out", "r"
    )
    assert "tenfold fill r t.csv --out t-filled.xlsx" in said.out
    summary = run("fill", "r", "t.csv", "--out", "out.csv", "--json").json
    assert (summary["filled"], summary["doubtful"], summary["out"]) == (150, 3, "out.csv")
    assert "--out filled.xlsx" in run("fill", "r", "t.csv").said
    assert "needs a run" in run("fill", "r/model.tenfold", "t.csv", "--out", "o.csv").said
    assert "End --out in .xlsx" in run("fill", "r", "t.csv", "--out", "o.ods").said
    with pytest.raises(TenfoldError, match='no row of data numbered "1"'):
        tenfold.fill("r", "t.csv", labels={1: "a"})


def test_the_report_lists_the_same_rows_with_their_ids_only_if_asked(result, tmp_path):
    hidden, shown = (result.report(tmp_path / f"{each}.html", each).read_text() for each in (False, True))
    assert "3 of the 150 labels look wrong" in hidden
    assert [f">K{row}<" in page for page in (hidden, shown) for row in (40, 41)] == [0, 0, 1, 0]


@pytest.mark.parametrize("stored", ["format_1", "format_2"])
def test_a_run_of_an_earlier_release_fills_and_keeps_its_row_numbers(stored):
    folder = Path(__file__).parents[1] / "stored" / stored
    shutil.copytree(folder / "run", "run")
    result, rows = tenfold.load_run("run"), pl.read_csv(folder / "rows.csv", infer_schema=False)
    [target] = result.summary.task.target
    filled = tenfold.fill("run", rows.drop(target, strict=False))
    assert filled.rows[f"{target}_filled"].to_list() == result.model.predict(rows).tolist()
    assert result.predictions["row"].min() == 0
