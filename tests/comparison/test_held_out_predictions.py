"""Held-out predictions agree with their rows, and with the scores that are reported."""

import numpy as np
import polars as pl
import pytest
from own_estimators import Cautious
from sklearn.metrics import roc_auc_score
from support import QUICK, blobs, compare, held_out, run, score_of, with_counts


def test_grouped_folds_are_whole_disjoint_and_never_empty():
    table = with_counts({"a": 100, "b": 15, "c": 5}).with_columns(
        site=np.random.default_rng(0).integers(11, size=120)
    )
    result = compare(table, group="site", repeats=2)
    rows = held_out(result).with_columns(site=table["site"].gather(held_out(result)["row"]))
    assert rows.select("repeat", "fold").n_unique() == 20
    assert rows.group_by("repeat", "site").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert result.summary.task.excluded == {"site": "group"}


def test_held_out_predictions_return_to_their_rows():
    table = blobs(classes=("a", "b", "c"))
    rows = held_out(compare(table))
    assert rows["row"].to_list() == list(range(120))
    assert rows["truth"].equals(table["y"])


def test_the_predicted_label_is_the_most_probable():
    table = blobs(30, ("a", "b", "c"), separation=1)
    result = compare(table, models="svm", deliver="svm")
    for rows in (held_out(result, "svm"), result.model.predict_table(table)):
        most_probable = np.array(list("abc"))[rows.select("p_a", "p_b", "p_c").to_numpy().argmax(axis=1)]
        assert rows["prediction"].to_list() == most_probable.tolist()


def test_auc_from_the_exported_scores_equals_the_reported_one():
    blobs(separation=1).write_csv("t.csv")
    summary = run("compare", "t.csv", "--target", "y", "--out", "run", "--json", *QUICK).json
    rows = run("predictions", "run").table.filter(model="logistic")
    folds = [roc_auc_score(f["truth"] == "b", f["p_b"].cast(float)) for f in rows.partition_by("fold")]
    assert summary["leaderboard"][0]["scores"]["auc"] == pytest.approx(np.mean(folds))


def test_auc_comes_from_scores_and_not_from_labels():
    result = compare(blobs(separation=20), models={"cautious": Cautious()}, calibrate=False)
    assert held_out(result, "cautious")["p_b"].max() < 0.5
    assert score_of(result, "cautious", "auc") == 1
