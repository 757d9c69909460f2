"""`evaluate` on synthetic predictions."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics
from support import QUICK, blobs, run

import tenfold
from tenfold import TenfoldError


def two_models(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    sick = rng.random(rows) < 0.3
    scores = {
        name: expit(signal * (sick - 0.5) + rng.normal(size=rows)).round(2).clip(0.01, 0.99)
        for name, signal in (("strong", 3), ("weak", 0.5))
    }
    more = {"w": rng.integers(1, 5, rows), "site": rng.choice(["north", "south"], rows)}
    return pl.DataFrame({"y": np.where(sick, "sick", "well")} | scores | more)


def value(evaluation, metric):
    return evaluation.estimates.filter(metric=metric)["value"][0]


def codes(evaluation):
    return set(evaluation.findings["code"])


@pytest.mark.parametrize("weight", [None, "w"])
def test_two_classes_match_scikit_learn(weight):
    frame = two_models()
    found = tenfold.evaluate(frame, "y", score="strong", weight=weight, beta=0.5)
    truth, scores = (frame["y"] == "sick").to_numpy(), frame["strong"].to_numpy()
    weights = {"sample_weight": weight and frame[weight].to_numpy()}
    for name, reference, given in [
        ("auc", metrics.roc_auc_score, scores),
        ("average_precision", metrics.average_precision_score, scores),
        ("log_loss", metrics.log_loss, scores),
        ("brier", metrics.brier_score_loss, scores),
        ("precision", metrics.precision_score, scores >= 0.5),
        ("mcc", metrics.matthews_corrcoef, scores >= 0.5),
    ]:
        assert value(found, name) == approx(reference(truth, given, **weights)), name
    assert value(found, "f_beta") == approx(metrics.fbeta_score(truth, scores >= 0.5, beta=0.5, **weights))
    assert found.estimates.select(pl.col("value").is_between("low", "high").all()).item()


@pytest.mark.parametrize("pattern", ["{}", "p_{}", ".pred_{}", "forest {} prob"])
def test_three_classes_match_scikit_learn_by_name(pattern):
    rng = np.random.default_rng(1)
    truth = rng.choice(3, 150, p=[0.5, 0.3, 0.2])
    chances = softmax(np.eye(3)[truth] + rng.normal(size=(150, 3)), axis=1)
    columns = {pattern.format("abc"[code]): chances[:, code] for code in (2, 0, 1)}
    frame = pl.DataFrame({"y": np.array(list("abc"))[truth]} | columns)
    found = tenfold.evaluate(frame, "y", probabilities=list(columns))
    assert value(found, "auc_hand_till") == approx(metrics.roc_auc_score(truth, chances, multi_class="ovo"))
    assert value(found, "auc_macro") == approx(metrics.roc_auc_score(truth, chances, multi_class="ovr"))
    decisions = chances.argmax(axis=1)
    each = found.metrics().filter(metric="f1")
    assert each["class"].to_list() == list("abc")
    assert each["value"].to_numpy() == approx(metrics.f1_score(truth, decisions, average=None))
    assert (found.confusion().drop("truth").to_numpy() == metrics.confusion_matrix(truth, decisions)).all()
    assert set(found.curve("roc")["class"]) == set("abc")
    assert set(found.curve("calibration", of="B")["class"]) == {"b"}


def test_the_break_even_point_is_marked():
    frame = pl.DataFrame({"y": [1, 0, 1, 1, 0, 0, 0], "s": [7, 6, 5, 4, 3, 2, 1]})
    found = tenfold.evaluate(frame, "y", score="s")
    point = found.curve("precision_recall").filter("break_even")
    assert point.select("threshold", "precision", "recall").rows() == [approx((5, 2 / 3, 2 / 3))]
    with pytest.raises(TenfoldError, match="needs probabilities"):
        found.curve("calibration")
    with pytest.raises(TenfoldError, match="only ranks"):
        found.confusion()


def test_costs_move_the_cut_off():
    frame = two_models()
    found = tenfold.evaluate(frame, "y", score="weak", cost={"sick": 5})
    sick, alarm = (frame["y"] == "sick").to_numpy(), frame["weak"].to_numpy() >= 1 / 6
    assert value(found, "cost") == approx((5 * (sick & ~alarm) + (~sick & alarm)).mean())
    assert found.summary["baseline"]["cost"] == {"class": "sick", "value": approx(1 - sick.mean())}
    assert found.curve("threshold")["cost"].min() <= value(found, "cost") + 1e-12


def test_the_cheaper_model_is_the_better_in_cost():
    found = tenfold.evaluate(two_models(), "y", score="weak,strong", cost={"sick": 2})
    weak, strong = found.estimates.filter(metric="cost")["value"]
    assert found.tests.filter(metric="cost")["difference"].item() == approx(weak - strong)
    assert '"strong" is better in cost' in " ".join(repr(found).split())


def test_a_cut_off_found_on_the_same_rows_is_flagged():
    frame = two_models()
    fixed = tenfold.evaluate(frame, "y", score="weak", threshold=0.2)
    assert value(fixed, "recall") == approx((frame.filter(y="sick")["weak"] >= 0.2).mean())
    assert not codes(fixed)
    found = tenfold.evaluate(frame, "y", score="weak", threshold="recall=0.9")
    assert 0.9 <= value(found, "recall") < 1
    assert codes(found) == {"threshold_reused"}


def test_copies_of_a_row_in_one_group_add_no_certainty():
    frame = two_models(100).with_row_index("person")
    plain = tenfold.evaluate(frame, "y", score="strong,weak")
    copied = tenfold.evaluate(pl.concat([frame] * 6), "y", score="strong,weak", group="person")
    assert plain.tests["test"].to_list() == ["delong", "mcnemar"]
    assert copied.tests["test"].to_list() == ["bootstrap", "bootstrap"]
    for table in ("tests", "estimates"):
        parts = [
            getattr(each, table).filter(pl.col("metric").is_in(["auc", "accuracy"]))
            for each in (plain, copied)
        ]
        first, second = ((part["high"] - part["low"]).to_numpy() for part in parts)
        assert second == approx(first, rel=0.3)
    assert "DeLong's test needs independent" in " ".join(repr(copied).split())


def test_too_few_groups_get_no_test():
    found = tenfold.evaluate(two_models(), "y", score="strong,weak", group="site")
    assert found.tests["p_value"].null_count() == 2
    assert "no test, because" in repr(found)


def test_what_predict_writes_can_be_evaluated():
    blobs(classes=("=top", "p_b", "b")).write_csv("data.csv")
    assert run("compare", "data.csv", "--target", "y", "--out", "run", "--folds", 2, *QUICK).code == 0
    assert run("predict", "run", "data.csv", "--copy", "y", "--out", "out.csv").code == 0
    models = ("--predicted", "prediction", "--probabilities", "p_=top,p_b,p_p_b")
    found = run("evaluate", "out.csv", "--truth", "y", *models, "--json").json
    assert set(found["task"]["classes"]) == {"=top", "p_b", "b"}
    first, second = (estimates["accuracy"] for estimates in found["models"].values())
    assert first == second
    assert first["value"] > 0.8
    assert found["tests"][0]["p_value"] == 1


def test_the_text_fits_and_the_json_is_the_summary():
    two_models().write_csv("p.csv")
    words = ("evaluate", "p.csv", "--truth", "y", "--score", "strong", "--score", "weak", "--by", "site")
    ran = run(*words, "--cost", "sick=5")
    assert max(map(len, ran.out.splitlines())) <= 80
    assert '"strong" is better' in ran.text
    assert 'By "site"' in ran.text
    summary = tenfold.evaluate("p.csv", "y", score=["strong", "weak"], by="site").summary
    assert run(*words, "--json").json == json.loads(json.dumps(summary))


def test_gaps_and_reversed_scores_are_reported():
    frame = two_models().with_columns(flipped=-pl.col("strong"))
    frame[0, "y"], frame[1, "weak"] = None, None
    found = tenfold.evaluate(frame, "y", score="flipped,weak")
    assert found.summary["task"]["rows"] == 198
    assert codes(found) == {"missing_labels", "missing_predictions", "reversed_score"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--score, --predicted or --probabilities"),
        ({"score": "strnog"}, "Did you mean `--score strong`"),
        ({"score": "site"}, "use --predicted"),
        ({"score": "y"}, "is the truth"),
        ({"predicted": "strong"}, "use --score"),
        ({"predicted": "site"}, "Spell the classes alike"),
        ({"probabilities": "strong"}, "a column for each class"),
        ({"probabilities": "strong,weak"}, "Cannot tell which"),
        ({"probabilities": "sick,weak"}, "Cannot tell which"),
        ({"probabilities": "sick,p_sick"}, "Cannot tell which"),
        ({"probabilities": "sick,well"}, "not 1"),
        ({"score": "w", "threshold": 0.3}, "no model has any"),
        ({"score": "strong", "positive": "ill"}, "not a class"),
        ({"score": "strong", "beta": -1}, "beta"),
        ({"score": "strong", "seed": -1}, "--seed"),
    ],
)
def test_bad_input_is_refused(options, message):
    frame = two_models(30).with_columns(sick="strong", p_sick="strong", well="weak")
    with pytest.raises(TenfoldError, match=message):
        tenfold.evaluate(frame, "y", **options)
