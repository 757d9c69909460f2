"""Labels of any type, and classes that are rare, missing or spelt alike."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score
from support import QUICK, blobs, compare, held_out, messages, run, score_of, with_counts

import tenfold

pytestmark = pytest.mark.usefixtures("with_few_draws")


@pytest.mark.slow
@pytest.mark.parametrize("classes", [(False, True), (-1, 1), (0.0, 1.0), ("no", "yes")])
def test_labels_come_back_in_their_own_values_and_type(classes):
    table = blobs(classes=classes)
    result = compare(table, out="run")
    for model in (result.model, tenfold.load_model("run/model.tenfold"), tenfold.load_run("run").model):
        predicted = model.predict(table).tolist()
        assert set(predicted) == set(classes)
        assert type(predicted[0]) is type(classes[0])
    assert tenfold.load_run("run").predictions["prediction"].dtype == table["y"].dtype


def test_every_label_type_gives_the_same_scores():
    results = [
        compare(blobs(classes=classes, separation=1), positive=positive, models="logistic,mlp(epochs=5)")
        for classes, positive in [((0.0, 1.0), "1"), (("z", "a"), "a"), ((True, False), False)]
    ]
    for other in results[1:]:
        for mine, theirs in zip(results[0].summary.leaderboard, other.summary.leaderboard, strict=True):
            assert mine["scores"] == pytest.approx(theirs["scores"], abs=1e-6)


@pytest.mark.parametrize(("asked", "expected"), [(None, "ill"), ("well", "well")])
def test_the_positive_class_is_the_rarer_or_the_one_asked_for(asked, expected):
    result = compare(with_counts({"ill": 20, "well": 80}, separation=1.5), positive=asked)
    rows = held_out(result)
    assert result.summary.task.positive == expected
    assert "the positive class" in " ".join(str(result).split())
    assert score_of(result, "logistic", "recall") == pytest.approx(
        recall_score(rows["truth"], rows["prediction"], pos_label=expected)
    )


def test_a_wrong_positive_class_is_refused_before_any_work():
    with pytest.raises(tenfold.TenfoldError, match="Did you mean `ill`"):
        compare(with_counts({"ill": 20, "well": 80}), positive="il", out="run")
    assert not Path("run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("rows", [30, 3000])
def test_na_is_a_category_and_a_class_at_any_size(rows):
    blobs(rows, ("NA", "None")).with_columns(region=np.resize(["EU", "NA", "AS"], rows)).write_csv("t.csv")
    task = compare("t.csv").summary.task
    assert task.classes == {"NA": rows // 2, "None": rows // 2}
    assert (task.features.region, task.missing_tokens) == ("categorical", {})
    assert compare("t.csv", "region", missing="NA").summary.task.rows == rows * 2 // 3


@pytest.mark.parametrize("gap", [None, float("nan"), float("inf")])
def test_a_missing_label_is_counted_and_never_a_class(gap):
    table = blobs(classes=(0.0, 1.0))
    table[3, "y"] = gap
    result = compare(table)
    assert list(result.summary.task.classes) == ["0.0", "1.0"]
    assert "1 row" in messages(result, "missing_labels")[0]
    assert held_out(result)["row"].to_list() == [row for row in range(120) if row != 3]


@pytest.mark.parametrize("count", [1, 3])
def test_a_class_with_fewer_rows_than_folds_is_named(count):
    result = compare(with_counts({"a": 20, "b": 20, "c": count}), folds=5)
    assert f'"c" ({count} row' in messages(result, "rare_class")[0]


def test_rare_classes_are_kept():
    result = compare(with_counts({"a": 40, "b": 40, "c": 40, "d": 4, "e": 2}))
    assert result.model.classes_.tolist() == list("abcde")


def test_a_class_that_a_training_fold_lacks_gets_one_rows_share():
    result = compare(
        with_counts({"a": 20, "b": 1, "c": 20}, separation=5), models="logistic,tree,svm,blend", race=False
    )
    for model in ("logistic", "tree", "svm", "blend"):
        rows = held_out(result, model)
        fold = rows.filter(pl.col("fold") == rows["fold"][20])
        assert fold["p_b"].to_list() == pytest.approx([1 / 43] * len(fold))
        assert fold.filter(pl.col("truth") == "c")["p_c"].min() > 0.5


def test_leading_zeros_make_different_classes():
    blobs(classes=("01", "1", "001")).write_csv("t.csv")
    assert run("compare", "t.csv", "--target", "y", "--out", "run", *QUICK).code == 0
    assert set(run("predict", "run", "t.csv").table["prediction"]) == {"01", "1", "001"}


def test_classes_that_look_alike_stay_apart_and_are_pointed_out():
    result = compare(blobs(classes=("hid", "hId")))
    assert '"hId", "hid"' in messages(result, "similar_classes")[0]


def test_the_order_of_classes_in_an_arff_header_flips_nothing():
    rows = "".join(f"{x},{y}\n" for x, y in blobs(classes=("z", "a")).select("x0", "y").iter_rows())
    Path("t.arff").write_text(f"@relation r\n@attribute x real\n@attribute y {{z,a}}\n@data\n{rows}")
    result = compare("t.arff", None)
    assert score_of(result, "logistic", "auc") > 0.95
    assert result.model.predict_table({"x": [9.0]})["p_a"][0] > 0.9


def test_sparse_and_quoted_arff_values_reach_the_model():
    header = "@relation r\n@attribute n real\n@attribute c {'a b','?'}\n@attribute y {no,yes}\n@data\n"
    Path("t.arff").write_text(header + "{}\n{0 2, 1 '?', 2 yes}\n" * 15)
    result = compare("t.arff", None)
    assert result.summary.task.classes == {"no": 15, "yes": 15}
    assert result.model.predict_table("t.arff", copy="c")["c"][:2].to_list() == ["a b", "?"]
    assert result.model.predict("t.arff").tolist() == ["no", "yes"] * 15


def test_test_labels_that_match_no_class_are_refused():
    with pytest.raises(tenfold.TenfoldError, match="No label"):
        compare(blobs(), test=blobs(classes=("0", "1")))


def test_a_class_of_no_weight_is_refused_by_name():
    frame = blobs(classes=("a", "b", "c")).with_columns(w=(pl.col("y") != "b").cast(pl.Float64))
    with pytest.raises(tenfold.TenfoldError, match='zero in every row of "b"'):
        compare(frame, weight="w")
