"""Metrics where a class is absent or new, scores are tied, or nothing is right."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from support import blobs, compare, messages, run

import tenfold
from tenfold.scoring import score


def evaluate(columns, **options):
    return tenfold.evaluate(pl.DataFrame(columns), "y", **options)


def values(evaluation):
    return dict(evaluation.estimates.select("metric", "value").rows())


def scored_on(train, test):
    table = compare(train).model.predict_table(test, copy="y")
    return tenfold.evaluate(
        table, "y", probabilities=[name for name in table.columns if name.startswith("p_")]
    )


def test_a_trained_class_that_the_test_rows_lack_is_kept_and_marked():
    found = scored_on(blobs(classes=("a", "b", "c")), blobs(40, seed=1))
    assert found.summary["task"]["classes"] == {"a": 20, "b": 20, "c": 0}
    absent = found.metrics().filter(pl.col("class") == "c", metric="recall")
    assert absent.select("value", "reason").rows() == [(None, "no row belongs to this class")]
    assert '"c"' in messages(found, "absent_class")[0]


def test_a_new_class_counts_as_mistakes_and_is_reported():
    found = scored_on(blobs(separation=12), blobs(60, ("a", "b", "c"), separation=12, seed=1))
    assert values(found)["accuracy"] == approx(2 / 3)
    assert "20 rows" in messages(found, "new_class")[0]


def test_constant_scores_earn_nothing():
    found = values(evaluate({"y": [1] + [0] * 9, "s": [0.7] * 10}, score="s"))
    assert (found["auc"], found["average_precision"]) == approx((0.5, 0.1))


@pytest.mark.parametrize("positive", ["a", "b"])
def test_near_equal_scores_are_not_merged(positive):
    other = "b" if positive == "a" else "a"
    pl.DataFrame({"y": [positive, other, other], "s": [1e-10, 0, 0], "t": [1e-30, 0, 0]}).write_csv("p.csv")
    found = run("evaluate", "p.csv", "--truth", "y", "--score", "s,t", "--json").json
    assert [estimates["auc"]["value"] for estimates in found["models"].values()] == [1, 1]


def test_the_roc_curve_keeps_every_row_and_encloses_the_auc():
    scores = [0.9, 0.8, 0.8, 0.7, 0.6, 0.5, 0.5, 0.3, 0.2, 0.1]
    found = evaluate({"y": [1, 1, 0, 1, 0, 1, 0, 0, 1, 0], "s": scores}, score="s")
    rate, recall, _ = found.curve("roc").drop("class").to_numpy().T
    assert rate * 5 == approx([0, 0, 1, 1, 2, 3, 4, 4, 5])
    assert recall * 5 == approx([0, 1, 2, 3, 3, 4, 4, 5, 5])
    assert np.trapezoid(recall, rate) == approx(values(found)["auc"]) == (5 + 4.5 + 4 + 2.5 + 1) / 25


def test_truth_of_one_class_leaves_values_undefined_with_reasons():
    pl.DataFrame({"y": ["no"] * 3, "s": [0.1, 0.2, 0.3]}).write_csv("p.csv")
    words = ("evaluate", "p.csv", "--truth", "y", "--score", "s")
    assert "--positive" in run(*words).said
    found = run(*words, "--positive", "yes", "--json").json
    assert {"auc", "recall", "precision", "f1", "mcc"} <= set(found["details"]["s"]["undefined"])
    assert found["models"]["s"]["auc"] == {"value": None, "low": None, "high": None}
    assert found["models"]["s"]["log_loss"]["value"] == approx(-np.log([0.9, 0.8, 0.7]).mean())
    assert "Undefined because all rows belong to one class" in run(*words, "--positive", "yes").text


def test_all_wrong_is_zero_and_not_undefined():
    found = values(evaluate({"y": ["a", "b"], "guess": ["b", "a"]}, predicted="guess"))
    assert (found["f1"], found["precision"], found["mcc"]) == (0, 0, -1)


def test_an_all_zero_matrix_divides_by_nothing():
    found = score(np.zeros((3, 2)), np.zeros((3, 2)))
    assert np.isnan([found["f1_micro"], found["auc_macro"]]).all()
    assert (found["hamming_loss"], found["subset_accuracy"]) == (0, 1)


def test_renaming_and_reordering_classes_changes_no_score():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(3, size=40), rng.dirichlet([1, 1, 1], 40)

    def under(*names):
        columns = dict(zip(names, chances.T, strict=True))
        return evaluate({"y": np.array(names)[truth]} | columns, probabilities=names)

    plain, renamed = under("a", "b", "c"), under("spam", "10", "ham")
    assert values(renamed) == approx(values(plain))
    assert values(renamed)["log_loss"] == approx(-np.log(chances[np.arange(40), truth]).mean())
    assert renamed.curve("roc", of="spam").drop("class").equals(plain.curve("roc", of="a").drop("class"))


def test_truth_of_one_class_takes_its_own_probability_column():
    found = evaluate({"y": ["b", "b"], "b": [0.8, 0.8], "a": [0.2, 0.2]}, probabilities="b,a")
    assert values(found)["log_loss"] == approx(-np.log(0.8))


def test_no_labels_and_none_predicted_is_a_perfect_row():
    assert score([[0, 0]], [[0.1, 0.2]], ["jaccard", "subset_accuracy"]) == {
        "jaccard": 1,
        "subset_accuracy": 1,
    }


def test_two_labels_give_rows_by_labels():
    frame = blobs(60).drop("y").with_columns(u=(pl.col("x0") > 1.5).cast(int), v=(pl.col("x1") > 0).cast(int))
    result = compare(frame, None, labels="u,v")
    assert np.shape(result.model.predict_proba(frame)) == (60, 2)
    assert result.predictions.filter(model="logistic").select("p_u", "p_v").shape == (60, 2)
