from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import support
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import QUICK, blobs, held_out, messages, numbers_of, parquet_folder, run, with_counts

import tenfold
from tenfold.comparison import sample
from tenfold.data import memory, parquet

compare = partial(support.compare, folds=3)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 5000)


def sampled_rows(result):
    return pl.read_parquet(Path(result.summary["files"]["run"], "rows.parquet"))["rows"].to_numpy()


def outside(table, result):
    return table.filter(~np.isin(np.arange(table.height), sampled_rows(result)))


@pytest.mark.slow
def test_the_sample_depends_on_the_seed_and_not_on_the_form_of_the_table(monkeypatch):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 100)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 30_000)
    table = blobs(4000, separation=1)
    table.write_csv("t.csv")
    table.write_parquet("t.parquet")
    results = [
        compare(each, sample=300) for each in (table, "t.csv", "t.parquet", parquet_folder(table, files=11))
    ]
    rows = held_out(results[0])["row"]
    assert (len(rows), rows.max() > 3800, results[0].verdict.unsampled["rows"]) == (300, True, 3700)
    firsts = 0, 2, 0, 0  # a text file's rows are numbered as in an editor
    assert all(
        (held_out(each)["row"] - first).equals(rows) for each, first in zip(results, firsts, strict=True)
    )
    assert (held_out(results[0])["truth"] == table["y"].gather(rows)).all()
    assert not held_out(compare(table, sample=300, seed=1))["row"].equals(rows)
    assert numbers_of(compare(table, sample=300, jobs=2).summary) == numbers_of(results[0].summary)


def test_a_sample_of_every_row_changes_nothing():
    whole = compare(blobs())
    assert whole.verdict.unsampled is None
    assert numbers_of(compare(parquet_folder(blobs()), sample=120).summary) == numbers_of(whole.summary)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_scores_are_of_all_other_rows_even_where_few_are_kept(monkeypatch, classes):
    table = blobs(9000, classes, separation=1).with_columns(w=1 + pl.int_range(9000) // 1000)
    options = {"sample": 400, "weight": "w", "cost": "a=2*w", "out": "run"}
    exact = compare(parquet_folder(table), **options).verdict.unsampled["estimates"]
    monkeypatch.setattr("tenfold.evaluation.reservoir.MOST_ROWS", 2000)
    result = compare("table", **options)
    rest, found = outside(table, result), result.verdict.unsampled["estimates"]
    probabilities, weights = result.model.predict_proba(rest), {"sample_weight": rest["w"]}
    expected = {
        "log_loss": metrics.log_loss(rest["y"], probabilities, **weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(
            rest["y"], result.model.predict(rest), **weights
        ),
        "cost": exact["cost"]["value"],
    }
    if len(classes) == 2:
        expected["auc"] = metrics.roc_auc_score(rest["y"], probabilities[:, 1], **weights)
    for name, value in expected.items():
        assert found[name]["value"] == pytest.approx(value, abs=1e-5)
        width, whole = (each[name]["high"] - each[name]["low"] for each in (found, exact))
        assert width == pytest.approx(whole, rel=0.25)


@pytest.mark.slow
def test_a_rare_class_is_lifted_and_weights_undo_that_on_both_sides():
    table = with_counts({"usual": 29_880, "rare": 120}, separation=2)
    result = compare(parquet_folder(table), sample=1000, out="run")
    assert 35 <= result.summary["task"]["classes"]["rare"] <= 70  # a plain sample would have 4
    assert result.model.predict_proba(table)[:, 0].mean() == pytest.approx(0.004, rel=0.3)
    # In the sample, one false alarm is 0.001. Without the weights, accuracy would be about 0.95.
    assert result.verdict.estimates["accuracy"]["value"] == pytest.approx(0.996, abs=0.002)
    assert result.verdict.unsampled["estimates"]["accuracy"]["value"] == pytest.approx(0.996, abs=0.0008)
    assert tenfold.check(result.model, table, require="no_drift").summary.requirements[0]["met"]
    assert tenfold.inspect("table", "y", sample=1000).summary["shares"]["rare"] == pytest.approx(0.004)


def test_a_class_of_one_row_is_in_the_sample():
    table = with_counts({"a": 3000, "b": 3000, "c": 1, "d": 1, "e": 1})
    assert len(compare(table, sample=200).model.classes_) == 5


@pytest.mark.slow
def test_groups_stay_whole_also_where_a_class_is_lifted():
    table = with_counts({"usual": 19_900, "rare": 100}).with_columns(g=pl.int_range(20_000) * 7919 % 2000)
    result = compare(parquet_folder(table), sample=2000, group="g", out="run")
    inside = table[sampled_rows(result)]
    assert set(inside["g"].value_counts()["count"]) == {10}
    assert 1980 < inside.height <= 2000
    assert (inside["y"] == "rare").sum() > 25
    assert result.verdict.unsampled["rows"] == 20_000 - inside.height
    assert result.model.predict_proba(table)[:, 0].mean() == pytest.approx(0.005, rel=0.4)
    with pytest.raises(tenfold.TenfoldError, match="cannot hold whole groups"):
        compare(table.with_columns(pl.col("g") % 2), sample=100, group="g")


def test_in_time_order_only_later_rows_are_scored():
    day = np.random.default_rng(0).permutation(5000) // 50
    table = blobs(5000).with_columns(day=np.datetime64("2024-01-01") + day)
    result = compare(parquet_folder(table), sample=500, time="day", out="run")
    assert result.summary["validation"]["scheme"] == "time"
    assert day[sampled_rows(result)].max() == 89
    assert result.verdict.unsampled["rows"] == (day >= 90).sum()


@pytest.mark.slow
def test_labels_hierarchies_gaps_and_a_pipeline_can_be_sampled():
    table = blobs(3000, ("a", "b", "c")).with_columns(top=pl.col("y") == "a", rare=pl.col("x1") > 2.3)
    any_of = compare(table.drop("y"), None, labels="top,rare", sample=300).verdict.unsampled
    assert (any_of["rows"], any_of["rare_classes"]) == (2700, ["rare"])
    assert compare(table, None, hierarchy="top,y", sample=300).verdict.unsampled["rows"] == 2700
    gappy = table.select("x0", y=pl.when(pl.col("x2") > 0).then("y"))
    own = compare(
        gappy.to_dict(as_series=False), models={"own": make_pipeline(LogisticRegression())}, sample=300
    )
    assert own.verdict.unsampled["rows"] == gappy["y"].count() - 300
    arrays = compare((table.select("x0").to_numpy(), table["y"].to_numpy()), None, sample=300)
    assert arrays.verdict.unsampled["estimates"]["accuracy"]["value"] > 0.85


def test_a_large_table_is_sampled_unasked_and_the_output_says_so(monkeypatch):
    monkeypatch.setattr(sample, "MOST_CELLS", 10_000)
    monkeypatch.setattr(sample, "usual_rows", lambda size: 500)
    ran = run("compare", parquet_folder(blobs(3000)), "--target", "y", *QUICK, "--folds", 3, "--out", "run")
    assert "500 of its 3,000 rows" in ran.said
    assert "the other 2,500 rows" in ran.text
    assert "the other 2,500 rows" in " ".join(str(tenfold.load_run("run")).split())
    assert "sampled from 3,000" in run("inspect", "table").text


@pytest.mark.slow
def test_the_learning_curve_says_whether_a_larger_sample_would_help():
    wide = compare(blobs(3000, ("a", "b", "c", "d"), columns=150), sample=800)
    easy = compare(blobs(9000, columns=1), sample=4000)
    assert [each.verdict.unsampled["more_data"] for each in (wide, easy)] == ["likely", "unlikely"]


def test_what_would_not_fit_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2000 * memory.BYTES_A_CELL)
    folder = parquet_folder(blobs(3000))
    assert compare(folder, sample=300).verdict.unsampled["rows"] == 2700
    monkeypatch.setattr(parquet.Part, "read", None)
    for more in ((), ("--sample", 2000)):
        ran = run("compare", folder, "--target", "y", *more)
        assert (ran.code, "GiB of memory" in ran.said, "--sample" in ran.said) == (2, True, True)


def test_a_time_limit_stops_the_scoring_and_says_so():
    result = compare(parquet_folder(blobs(9000)), sample=300, time_limit=0.001)
    assert 0 < result.verdict.unsampled["rows"] < 2000
    assert any("stopped the scoring" in each for each in messages(result, "time_limit"))
