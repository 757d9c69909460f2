from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import compare, held_out, run, score_of, with_counts

import tenfold
from tenfold.data.target import Target
from tenfold.runtime.decisions import read_costs

TARGET = Target("multiclass", ("y",), ("<=50K", "a:b", "x,y"))
EXPECTED = [[0, 5, 1], [2, 0, 2], [1, 1, 0]]


def uneven(separation=1.5):
    return with_counts({"good": 450, "bad": 50}, separation)


@pytest.mark.parametrize(
    "costs",
    [
        ["<=50K:a:b=5", "a:b=2"],
        "<=50K:a:b=5, A:B=2",
        ["a:b=2", "<=50K:x,y=1", "<=50K=5"],
        {"a:b": 2, ("<=50K", "a:b"): 5},
        {"a:b": 2, "<=50K": {"a:b": 5}},
    ],
)
def test_costs_are_read_by_class_name(costs):
    assert read_costs(costs, TARGET).average.tolist() == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        ';x,y;<=50K;a:b\na:b;2;2;0\n<=50K;1;0;5,0\n"x,y";0;1;1\n',
        'true,predicted,cost\n<=50K,a:b,5\na:b,<=50K,2\na:b,"x,y",2\n',
    ],
)
def test_costs_are_read_from_a_small_file(text):
    Path("costs.csv").write_text(text)
    assert read_costs(["costs.csv"], TARGET).average.tolist() == EXPECTED


@given(st.lists(st.sampled_from([*TARGET.names, *'=:,". -\n\0', "5", "0", "nan", "1e400"]), max_size=8))
def test_any_cost_text_gives_a_finite_matrix_or_our_error(pieces):
    try:
        assert np.isfinite(read_costs("".join(pieces), TARGET).average).all()
    except tenfold.TenfoldError as error:
        assert str(error).endswith((".", "?"))


def test_each_row_gets_the_class_of_least_expected_cost():
    table = with_counts({"a": 100, "b": 100, "c": 40}, separation=1)
    costs = np.array([[0, 1, 3], [1, 0, 1], [9, 9, 0]])
    result = compare(table, cost={"c": 9, "a:c": 3}, out="run")
    for rows in (held_out(result), run("predict", "run/model.tenfold", save(table)).table):
        cheapest = (rows.select("^p_.$").cast(pl.Float64).to_numpy() @ costs).argmin(axis=1)
        assert rows["prediction"].to_list() == ["abc"[code] for code in cheapest]
    assert result.summary.metric == "cost"
    assert score_of(result, "baseline", "cost") == pytest.approx(
        (np.array([100, 100, 40]) @ costs).min() / 240
    )


def save(table):
    table.write_csv("t.csv")
    return "t.csv"


def test_one_saved_cut_off_serves_the_scores_the_curve_and_predict():
    result = compare(uneven(), threshold=0.05, out="run")
    for rows in (held_out(result), run("predict", "run", save(uneven())).table):
        assert ((rows["p_bad"].cast(float) >= 0.05) == (rows["prediction"] == "bad")).all()
    point = result.curve("threshold").filter(pl.col("threshold") >= 0.05)[-1]
    assert point["recall"].item() == pytest.approx(score_of(result, "logistic", "recall"))
    assert point["tp"].item() == result.confusion().filter(truth="bad")["bad"].item()


def test_predict_can_replace_the_rule():
    result = compare(uneven(), cost={"bad": 5}, out="run")
    by_cost = run("predict", "run/model.tenfold", save(uneven()), "--cost", "bad=19").table
    assert by_cost.equals(run("predict", "run/model.tenfold", "t.csv", "--threshold", 0.05).table)
    threshold = held_out(result).filter(truth="bad")["p_bad"].sort(descending=True)[44]
    by_goal = run("predict", "run/model.tenfold", "t.csv", "--threshold", "recall=0.9").table
    assert ((by_goal["p_bad"].cast(float) >= threshold) == (by_goal["prediction"] == "bad")).all()


@pytest.mark.parametrize(("goal", "wanted"), [("recall", 0.9), ("specificity", 0.95)])
def test_a_wanted_recall_or_specificity_is_reached(goal, wanted):
    assert score_of(compare(uneven(), threshold=f"{goal}={wanted}"), "logistic", goal) == pytest.approx(
        wanted, abs=0.03
    )


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["f1", "f_beta", "balanced_accuracy", "mcc"])
def test_a_threshold_is_chosen_for_the_metric_and_saved(metric):
    tuned = compare(uneven(1), metric=metric, deliver="logistic", out="run")
    assert score_of(tuned, "logistic", metric) > (score_of(compare(uneven(1)), "logistic", metric) or 0)
    rows = tenfold.load_model("run/model.tenfold").predict_table(uneven(1))
    assert ((rows["p_bad"] >= tuned.summary.decision.cutoff) == (rows["prediction"] == "bad")).all()


@pytest.mark.slow
def test_a_chosen_cut_off_gains_nothing_on_noise():
    tables = [with_counts({"good": 80, "bad": 20}, 0, seed) for seed in range(12)]
    results = [compare(table, metric="balanced_accuracy", folds=5, calibrate=False) for table in tables]
    assert np.mean([score_of(result, "logistic", "balanced_accuracy") for result in results]) < 0.54
    assert not any(result.verdict.beats_baseline for result in results)


@pytest.mark.slow
def test_on_noise_the_interval_covers_what_the_saved_cut_off_does_to_new_rows():
    new = with_counts({"good": 1400, "bad": 600}, 0, 99)
    covered = []
    for seed in range(40):
        table = with_counts({"good": 70, "bad": 30}, 0, seed)
        result = compare(table, metric="f1", folds=5, deliver="logistic", out=f"run{seed}")
        answers = tenfold.load_model(f"run{seed}/model.tenfold").predict_table(new)["prediction"]
        recall = result.verdict.estimates["recall"]
        covered.append(recall.low <= (answers.filter(new["y"] == "bad") == "bad").mean() <= recall.high)
    assert np.mean(covered) >= 0.85


def test_with_many_classes_the_rule_leans_towards_the_rare():
    table = with_counts({"a": 300, "b": 30, "c": 30}, separation=1)
    plain, tuned = (
        score_of(compare(table, metric=m), "logistic", "balanced_accuracy")
        for m in (None, "balanced_accuracy")
    )
    assert tuned > plain + 0.03


def test_costs_on_public_credit_data(shared_data):
    result = tenfold.compare(shared_data / "suite" / "credit_data.csv", "Status", cost="bad=5")
    assert score_of(result, "baseline", "cost") == pytest.approx(0.718, abs=5e-4)
    assert result.verdict.estimates.cost.value <= 0.5
