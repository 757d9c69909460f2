from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from support import blobs, compare, held_out, row_of, run

from tenfold.comparison.held_out import HeldOut
from tenfold.comparison.significance import family_summary, pair_summary
from tenfold.errors import TenfoldError
from tenfold.options import TestOptions
from tenfold.report.significance import family_blocks, pair_blocks
from tenfold.report.text import blocks_text
from tenfold.training.fit import Split

A, B = "logistic", "knn(k=1)"
METHODS = ["corrected_t", "paired_t", "mcnemar", "bayes"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tests") / "run"


@pytest.fixture(scope="module")
def result(folder):
    return compare(blobs(separation=2.5), models=[A, B], repeats=2, out=folder)


def right(result, model):
    return held_out(result, model).with_columns(right=pl.col("truth") == pl.col("prediction"))


def test_the_default_is_the_leaderboards_test_and_a_family_gets_holm(result, folder):
    family = result.tests()
    assert family["p_value"].to_list() == [row_of(result, model)["p_value"] for model in family["b"]]
    least, most = sorted(family["p_value"])
    assert sorted(family["p_holm"]) == pytest.approx([2 * least, max(2 * least, most)])
    assert run("test", folder, A, "KNN(k = 1)", "--json").json == result.test(A, B)
    assert [pair["b"] for pair in run("test", folder, B, "--json").json["tests"]] == [A, "baseline"]


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_the_textbook_test_is_scipys_and_says_that_it_overstates(result, alternative):
    by_fold = [
        right(result, model).group_by("repeat", "fold").agg(pl.mean("right")).sort("repeat", "fold")["right"]
        for model in (A, B)
    ]
    expected = stats.ttest_rel(*by_fold, alternative=alternative)
    found = result.test(A, B, "paired_t", metric="accuracy", alternative=alternative)
    assert (found.statistic, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert "overstates" in found.notes[0]


def test_a_run_reproduces_scikit_learns_example():
    models = {kernel: make_pipeline(SVC(kernel=kernel)) for kernel in ("rbf", "linear")}
    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    data = make_moons(noise=0.352, random_state=1, n_samples=100)
    moons = compare(data, None, models=models, splits=splits, calibrate=False, race=False)
    found = moons.test("rbf", "linear", "bayes", metric="auc", alternative="greater", freedom="splits")
    assert (found.statistic, found.p_value) == pytest.approx((0.750, 0.227), abs=5e-4)
    assert found.probabilities.equivalent == pytest.approx(0.432, abs=5e-4)
    assert moons.test("rbf", "linear", metric="auc").freedom == 9


def test_mcnemar_counts_each_row_once(result):
    first, second = (right(result, model).filter(repeat=0)["right"] for model in (A, B))
    only_a, only_b = (first & ~second).sum(), (second & ~first).sum()
    expected = stats.binomtest(only_a, only_a + only_b, alternative="greater").pvalue
    for metric, alternative in (("accuracy", "greater"), ("error", "less")):
        found = result.test(A, B, "mcnemar", metric=metric, alternative=alternative)
        assert (found.only_a, found.only_b, found["count"]) == (only_a, only_b, 120)
        assert found.p_value == pytest.approx(expected)


@pytest.mark.parametrize("role", ["group", "weight"])
def test_mcnemar_refuses_groups_and_weights(role):
    found = compare(blobs().with_columns(extra=pl.int_range(120) // 4 + 1), **{role: "extra"})
    with pytest.raises(TenfoldError, match=f"{role}s.*corrected_t"):
        found.test(A, "baseline", "mcnemar")


def test_better_follows_the_metrics_direction(result, folder):
    for metric in ("log_loss", "accuracy"):
        assert result.test(A, "baseline", "bayes", metric=metric).probabilities.a_better > 0.95
        assert (
            "logistic is better than baseline" in run("test", folder, "baseline", A, "--metric", metric).text
        )


def test_identical_models_give_no_evidence():
    twins = compare(blobs(), models={"one": LogisticRegression(), "two": LogisticRegression()}, repeats=3)
    for method in METHODS:
        found = twins.test("one", "two", method)
        assert (found.statistic, found.p_value, found.difference.value) == (0, 1, 0)
    assert found.probabilities.equivalent == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["logistc", B], "Did you mean `logistic`"),
        ([A, B, "--method", "bayse"], "--method bayes"),
        ([A, B, "--alternative", "up"], "two-sided"),
        ([A, B, "--rope", 0.1], "--method bayes"),
        ([A, B, "--method", "bayes", "--rope", -1], "0 or more"),
        ([A, B, "--method", "mcnemar", "--metric", "auc"], "cannot compare AUC"),
        ([A, B, "--metric", "luck"], "no metric"),
    ],
)
def test_bad_requests_are_refused(result, folder, words, said):
    ran = run("test", folder, *words)
    assert ran.code == 2
    assert said in ran.said


@pytest.mark.parametrize(
    ("status", "remedy"), [("dropped", "--no-race"), ("skipped", "--models"), ("failed", "settings")]
)
def test_an_unfinished_model_is_refused_with_reason_and_remedy(result, status, remedy):
    summary = result._run.summary
    row = replace(summary.leaderboard[0], model="svm", status=status, reason="the reason")
    stored = replace(result._run, summary=replace(summary, leaderboard=[*summary.leaderboard, row]))
    with pytest.raises(TenfoldError, match=f"{status}.*the reason.*{remedy}"):
        pair_summary(stored, A, "svm", TestOptions())
    assert f"svm ({status})" in blocks_text(family_blocks(family_summary(stored, None, TestOptions())))


def under(result, scheme, splits):
    """The run with other splits, on which two made-up models are right 85% and 70% of the time."""
    stored, rng = result._run, np.random.default_rng(1)
    held = HeldOut(stored.held.task, replace(stored.held.plan, scheme=scheme, splits=splits), len(splits))
    outcomes = {}
    for model, accuracy in ((A, 0.85), (B, 0.7)):
        decisions = np.where(rng.random(len(held.rows)) < accuracy, held.truth, 1 - held.truth)
        outcomes[model] = held.outcomes(stored.objective, np.eye(2)[decisions] * 0.8 + 0.1, decisions)
    return replace(stored, held=held, outcomes=outcomes)


def row_gaps(stored):
    return np.subtract(*((stored.outcomes[m].decisions == stored.held.truth).astype(float) for m in (A, B)))


ROWS = np.arange(120)
RESAMPLES = np.random.default_rng(0).integers(120, size=(20, 120))
SCHEMES = {
    "loo": tuple(Split(ROWS[at : at + 1], fold=at) for at in ROWS),
    "bootstrap": tuple(Split(np.setdiff1d(ROWS, drawn), drawn, at) for at, drawn in enumerate(RESAMPLES)),
    "holdout": (Split(ROWS[60:]),),
    "time": tuple(Split(ROWS[at : at + 20], ROWS[:at], fold=at // 20 - 1) for at in range(20, 120, 20)),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_method_answers_under_every_scheme_in_80_columns(result, scheme, method):
    stored = under(result, scheme, SCHEMES[scheme])
    pair = pair_summary(stored, A, B, TestOptions(method=method))
    assert 0 < pair.p_value <= 1
    assert pair.difference.low < pair.difference.value < pair.difference.high
    text = blocks_text(
        [*pair_blocks(pair), *family_blocks(family_summary(stored, A, TestOptions(method=method)))]
    )
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(("scheme", "inflation"), [("loo", 1 + 120 / 119), ("holdout", 1)])
def test_without_folds_the_rows_carry_the_test(result, scheme, inflation):
    stored = under(result, scheme, SCHEMES[scheme])
    expected = stats.ttest_1samp(row_gaps(stored), 0).statistic / np.sqrt(inflation)
    assert pair_summary(stored, A, B, TestOptions(metric="accuracy")).statistic == pytest.approx(
        expected, 0.07
    )
    positive = stored.objective.target.positive
    first, second = (f1_score(o.truth, o.decisions, pos_label=positive) for o in stored.outcomes.values())
    assert pair_summary(stored, A, B, TestOptions(metric="f1")).difference.value == pytest.approx(
        first - second
    )


def test_leave_one_out_says_why_it_has_no_test_of_auc(result):
    with pytest.raises(TenfoldError, match="AUC is undefined"):
        pair_summary(under(result, "loo", SCHEMES["loo"]), A, B, TestOptions(metric="auc"))


def test_the_bootstraps_overlap_counts_distinct_training_rows(result):
    stored = under(result, "bootstrap", SCHEMES["bootstrap"])
    gaps = np.bincount(stored.held.splits, row_gaps(stored)) / np.bincount(stored.held.splits)
    distinct = sum(len(set(drawn)) for drawn in RESAMPLES)
    expected = gaps.mean() / np.sqrt((1 / 20 + (2400 - distinct) / distinct) * gaps.var(ddof=1))
    found = pair_summary(stored, A, B, TestOptions(metric="accuracy"))
    assert (found.statistic, found.freedom) == (pytest.approx(expected), 9)
