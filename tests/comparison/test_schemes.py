from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score
from support import QUICK, blobs, compare, held_out, messages, numbers_of, row_of, run, score_of

import tenfold
from tenfold.inference.bootstrap import error_632_plus
from tenfold.inference.intervals import wilson

SCHEMES = [
    {"validation": "loo"},
    {"validation": "bootstrap", "repeats": 8},
    {"validation": "holdout"},
    {"time": "t"},
]


def dated(rows=60, **options):
    days = [
        date(2024, 1, 1) + timedelta(days=int(day))
        for day in np.random.default_rng(0).integers(40, size=rows)
    ]
    return blobs(rows, **options).with_columns(t=pl.Series(days))


def splits_of(result):
    """As positions in the source."""
    rows = result._run.held.task.rows
    return [
        (rows[split.training_rows(len(rows))], rows[split.test]) for split in result._run.held.plan.splits
    ]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_every_scheme_finds_signal_and_none_in_noise_and_reopens(scheme):
    options = {"models": "logistic,knn(k=1),tree,blend", **scheme}
    signal = compare(dated(200 if "holdout" in scheme.values() else 100), **options, out="run")
    assert signal.verdict.beats_baseline
    assert signal.verdict.estimates.accuracy.low < 0.93 < signal.verdict.estimates.accuracy.high
    assert signal.leaderboard["p_value"].null_count() == 0
    assert tenfold.load_run("run").predictions.equals(signal.predictions)
    assert max(map(len, str(signal).splitlines())) <= 80
    assert not compare(dated(100, separation=0), **options).verdict.beats_baseline


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize("lasting", [False, True])
def test_every_scheme_keeps_groups_apart(scheme, lasting):
    table = dated(120).sort("t").with_columns(g=np.arange(120) % 9 if lasting else np.arange(120) // 7)
    groups = table["g"].to_numpy()
    for train, test in splits_of(compare(table, group="g", **scheme)):
        assert not set(groups[train]) & set(groups[test])
        assert "time" not in scheme or table["t"].gather(train).max() < table["t"].gather(test).min()


def test_leave_one_out_has_no_auc_and_says_why():
    result = compare(blobs(30), validation="loo")
    assert score_of(result, "baseline") == 0.5
    assert score_of(result, "logistic", "auc") is score_of(result, "logistic", "average_precision") is None
    assert result.verdict.estimates.auc.value is None
    assert "no AUC" in str(result)
    with pytest.raises(tenfold.TenfoldError, match="Leave-one-out has no AUC"):
        compare(blobs(30), validation="loo", metric="auc")


def test_the_632_errors_of_one_neighbour_on_noise():
    options = {"models": "knn(k=1)", "validation": "bootstrap", "repeats": 30}
    result = compare(blobs(400, separation=0), **options, metric="error_632")
    row, rows = row_of(result, "knn(k=1)"), held_out(result, "knn(k=1)")
    by_resample = rows.group_by("repeat").agg((pl.col("truth") != pl.col("prediction")).mean())["truth"]
    assert row["train_error"] == 0
    assert row["scores"]["error_632"] == pytest.approx(0.632 * by_resample.mean())
    assert row["scores"]["error_632_plus"] == pytest.approx(0.5, abs=0.07)
    assert result.summary.validation.held_out_share == pytest.approx(0.368, abs=0.01)
    assert (result.verdict.best, result.verdict.beats_baseline) == ("knn(k=1)", False)
    assert result.verdict.estimates.error.value > 0.44


def test_632_plus_by_hand():
    weight = 0.632 / (1 - 0.368 * 0.5)
    assert error_632_plus(0.3, 0.1, 0.5) == pytest.approx(0.1 * (1 - weight) + 0.3 * weight)
    assert error_632_plus(0.6, 0.0, 0.5) == pytest.approx(0.5)


def test_a_holdout_is_stratified():
    rows = held_out(compare(blobs(200, ("a",) * 9 + ("b",)), validation="holdout"))
    assert rows["truth"].value_counts(sort=True).rows() == [("a", 54), ("b", 6)]


def test_later_labels_change_no_earlier_prediction():
    table = dated(200, separation=1).sort("t")
    changed = table.with_columns(y=pl.concat([table["y"][:170], table["y"][170:].reverse()]))
    one, other = (
        held_out(compare(each, time="t", models="logistic,tree,blend", metric="f1"), "blend")
        for each in (table, changed)
    )
    early = pl.col("row") < 140
    assert one.filter(early).equals(other.filter(early))
    assert not one["p_a"].equals(other["p_a"])


def test_a_test_file_is_scored_once_and_changes_nothing_else():
    blobs(separation=2).write_csv("t.csv")
    fresh = blobs(200, separation=2, seed=1)
    fresh.write_csv("new.csv", separator=";")
    summary = run(
        "compare", "t.csv", "--target", "y", "--test", "new.csv", "--out", "run", "--json", *QUICK
    ).json
    test = summary["verdict"]["test"]
    accuracy = accuracy_score(fresh["y"], tenfold.load_model("run").predict(fresh).astype(str))
    assert test["rows"] == 200
    assert list(test["estimates"]["accuracy"].values()) == pytest.approx([accuracy, *wilson(accuracy, 200)])
    summary["verdict"]["test"] = None
    assert numbers_of(summary) == numbers_of(compare("t.csv").summary)
    assert summary["findings"] == []


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_test_rows_that_are_copies_or_of_a_new_class_are_reported(classes):
    table = blobs(classes=classes, separation=20)
    test = pl.concat([table[:8], table[8:10].with_columns(y=pl.lit("new"))])
    result = compare(table, test=(test.drop("y"), test["y"].to_list()), cost={"a": 2})
    assert "10 of the 10 test rows" in messages(result, "test_overlap")[0]
    assert '"new" (2 test rows)' in messages(result, "new_class")[0]
    assert result.verdict.test.estimates.accuracy.value == pytest.approx(0.8)
    assert "On the 10 test rows" in str(result)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "naive_bayes"])
def test_averaging_combines_coefficients_or_probabilities_by_the_splits_errors(model):
    table = blobs(separation=1.5).with_columns(fold=np.arange(120) // 40)
    options = {"models": model, "deliver": model, "calibrate": False}
    result = compare(table, fold_column="fold", final="average", **options, out="run")
    rows = held_out(result, model).partition_by("fold")
    shares = np.array([((f["truth"] == f["prediction"]).sum() + 1) / 42 for f in rows])
    parts = [compare(table.filter(pl.col("fold") != at), drop="fold", **options).model for at in range(3)]
    each = np.array([part.predict_proba(table)[:, 1] for part in parts])
    expected = np.average(each, axis=0, weights=shares)
    if model == "logistic":
        expected = 1 / (1 + np.exp(-np.average(np.log(each / (1 - each)), axis=0, weights=shares)))
        assert "for each unit of x0" in result.model.describe()
    assert tenfold.load_model("run/model.tenfold").predict_proba(table)[:, 1] == pytest.approx(expected)


def test_subgroups_by_a_column_that_the_model_does_not_use():
    table = blobs(separation=1).with_columns(site=np.resize(list("nnss") + ["s"] * 2, 120))
    result = compare(table, drop="site", by="SITE")
    north = next(group for group in result.summary.by if group["value"] == "n")
    rows = held_out(result).filter(table["site"] == "n")
    assert north["rows"] == 40
    assert north["estimates"]["accuracy"]["value"] == pytest.approx(
        accuracy_score(rows["truth"], rows["prediction"])
    )
