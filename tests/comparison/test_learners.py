import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from support import blobs, compare, few_draws, held_out, messages, run, score_of, with_counts

import tenfold
from tenfold.learners import Ripper, svm
from tenfold.learners.catalog import LEARNERS

# The low end of Weka 3.6.14's 10-fold accuracy over five seeds: OneR, NaiveBayes, JRip, J48.
WEKA = {
    "iris": (92.0, 95.3, 92.7, 94.0),
    "vote": (95.6, 89.9, 95.4, 96.3),
    "diabetes": (71.1, 75.1, 74.3, 73.8),
    "credit-g": (65.0, 74.8, 71.7, 70.5),
    "soybean": (39.7, 92.7, 91.4, 90.2),
}


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
@few_draws()
def test_every_learner_learns_a_mixed_table_and_survives_saving(learner):
    result = tenfold.compare("example:credit", models=learner, deliver=learner, folds=2, jobs=1, out="run")
    assert score_of(result, learner, "auc") > 0.52
    assert not messages(result, "model_warning")
    saved = tenfold.load_model("run/model.tenfold")
    assert (saved.predict_proba("example:credit") == result.model.predict_proba("example:credit")).all()
    assert ("decides" in saved.describe()) == LEARNERS[learner].readable
    assert f"{learner}:" in run("models").out


@pytest.mark.parametrize("name", WEKA)
def test_the_classic_learners_match_weka(shared_data, name):
    models = ["oner", "naive_bayes", "ripper", "tree"]
    repeats = 3 if name == "iris" else 1  # on so few rows, a tree's accuracy moves by 5 points with the folds
    result = tenfold.compare(shared_data / "arff" / f"{name}.arff", models=models, repeats=repeats, jobs=1)
    for model, weka in zip(models, WEKA[name], strict=True):
        assert 100 * score_of(result, model) >= weka - 2.5, model


def test_every_learner_does_well_on_penguins(shared_data):
    result = compare(shared_data / "suite" / "penguins.csv", "species", models="all")
    rows = result.leaderboard.filter(~pl.col("model").is_in(["oner", "baseline"]))
    assert rows["accuracy"].count() == len(LEARNERS) - 1  # a scorecard takes two classes
    assert rows["accuracy"].min() > 0.88


@pytest.mark.slow
@few_draws()
def test_winnow_finds_a_disjunction_among_many_columns():
    X = np.random.default_rng(0).random((1000, 300)) < 0.2
    assert score_of(compare((X, X[:, :3].any(axis=1)), None, models="winnow"), "winnow") > 0.97


@few_draws()
def test_weights_are_printed_in_the_users_units():
    table = blobs(2000, separation=1).select((pl.col("x0") * 1000).alias("grams"), "y")
    printed = compare(table, models="logistic(C=1e6)").describe()
    expected = (
        LogisticRegression().fit(table.select("grams").to_numpy() / 1000, table["y"]).coef_[0, 0] / 1000
    )
    assert "Score for b against a" in printed
    assert float(re.search(r"(\S+) +for each unit of grams", printed)[1]) == pytest.approx(expected, rel=0.01)


def test_rules_are_printed_with_their_record_and_ordinals_keep_their_order():
    sizes = ["small", "medium", "large", "huge"]
    pl.DataFrame({"size": sizes * 30, "y": ["no", "no", "no", "yes"] * 30}).write_csv("t.csv")
    words = (
        "--order",
        f"size={','.join(sizes)}",
        "--models",
        "ripper,tree",
        "--jobs",
        1,
        "--out",
        "run",
        "--verbose",
    )
    assert (
        "if size > large then yes (30 rows, 0 wrong)" in run("compare", "t.csv", "--target", "y", *words).text
    )
    assert "size <= large" in run("describe", "run").text


def test_ripper_keeps_groups_out_of_its_own_pruning():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 6))[groups], groups % 2
    apart, together = (len(Ripper(random_state=0).fit(X, y, groups=each).rules_) for each in (None, groups))
    assert together < apart


@pytest.mark.slow
@pytest.mark.parametrize("method", ["chi2", "mutual_info", "correlation"])
def test_selecting_among_noise_columns_scores_at_chance(method):
    X = np.random.default_rng(0).normal(size=(60, 3000))
    result = compare((X, np.arange(60) % 2), None, select=f"{method}:20")
    assert not result.verdict.beats_baseline
    assert score_of(result, "logistic") < 0.65


def test_selection_keeps_whole_columns_and_reports_how_often():
    table = blobs().with_columns(
        c=pl.when(pl.col("y") == "a").then(pl.lit("p")).otherwise(np.resize(list("qqrr"), 120))
    )
    result = compare(table, select="chi2:2", out="run", verbose=True)
    assert result.summary.selection == {"x0": 1, "c": 1}
    assert "x0 (100%)" in str(result)
    assert (tenfold.load_model("run/model.tenfold").predict(table) == table["y"].to_numpy()).all()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["width:4", "frequency", "mdl", "chimerge"])
@few_draws()
def test_discretizing_lets_a_linear_model_learn_a_band(method):
    values = np.linspace(-2, 2, 300)
    table = pl.DataFrame({"x": values, "y": np.abs(values) < 1})
    assert score_of(compare(table, discretize=method, out="run"), "logistic") > 0.85
    assert tenfold.load_model("run/model.tenfold").predict({"x": [-9, 0, 9]}).tolist() == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["weights", "oversample", "undersample"])
def test_balancing_gains_nothing_on_noise_and_returns_to_the_true_shares(method):
    table = with_counts({"a": 360, "b": 40}, separation=0)
    result = compare(table, models="logistic,knn(k=1),tree", balance=method, calibrate=False)
    assert result.leaderboard["auc"].max() < 0.62
    assert not result.verdict.beats_baseline
    assert held_out(result)["p_b"].mean() == pytest.approx(0.1, abs=0.02)
    assert not held_out(result).equals(held_out(compare(table, calibrate=False)))


def test_free_text_tells_spam(shared_data):
    result = compare(shared_data / "text" / "sms_spam.csv", "label", models="naive_bayes,logistic,blend")
    assert result.summary.task.features == {"message": "text"}
    assert result.verdict.estimates.accuracy.value > 0.98


def test_an_approximate_svm_learns_from_a_sample_that_keeps_a_rare_class(monkeypatch):
    table = with_counts({"a": 5000, "b": 5000, "c": 12}, separation=5)
    X, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    monkeypatch.setattr(svm, "APPROXIMATE_ROWS", 200)
    fitted = svm.KernelSVM(C=10, components=60, random_state=0).fit(X, y)
    assert (fitted.decision_function(X).argmax(axis=1) == np.searchsorted(fitted.classes_, y)).mean() > 0.97
