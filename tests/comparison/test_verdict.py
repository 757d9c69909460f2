"""The verdict on awkward tables and splits, and what its sentences may claim."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_curve
from support import blobs, compare, messages, row_of, score_of, with_counts

import tenfold
from tenfold.comparison.leaderboard import favouring_the_blend
from tenfold.learners.catalog import LEARNERS


def said(result):
    return " ".join(str(result).split())


def loans(rows, strength=1.0, seed=0):
    """About 30% are bad, by a logistic model of four columns."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 4))
    bad = rng.random(rows) < expit(strength * values @ [1.2, -0.8, 0.6, 0.4] - 1.1)
    return pl.DataFrame(values).with_columns(y=pl.Series(np.where(bad, "bad", "good")))


def in_periods(table, periods):
    return table.with_columns(year=2020 + pl.int_range(pl.len()) * periods // pl.len())


@pytest.mark.slow
@pytest.mark.parametrize("rows", [40, 150])
@pytest.mark.parametrize("seed", range(3))
def test_a_class_of_one_row_does_not_flip_a_clear_verdict(rows, seed):
    table = blobs(rows, separation=6, seed=seed)
    table[7, "y"] = "bb"
    result = compare(table, models="logistic,naive_bayes,tree")
    assert result.verdict.beats_baseline
    assert result.verdict.estimates.log_loss.value < 0.6 * score_of(result, "baseline", "log_loss")


def test_two_periods_give_a_verdict_from_the_later_one():
    result = compare(in_periods(loans(3000, strength=3), 2), time="year")
    auc = result.verdict.estimates.auc
    assert "clearly beats guessing" in said(result)
    assert 0.9 < auc.low < auc.value < auc.high < auc.low + 0.05
    assert "1 period" in messages(result, "few_periods")[0]


def test_with_three_periods_a_large_gap_is_no_tie():
    result = compare(in_periods(loans(3000), 3), time="year", cost={"bad": 5}, models="logistic,oner,tree")
    assert result.verdict.best == result.verdict.simplest == "logistic"
    assert [row_of(result, name)["tied"] for name in ("oner", "tree")] == [False, False]
    assert "these fitted models only: in other periods" in said(result)
    test = result.test("tree", "logistic")
    assert (test["over"], test["p_value"]) == ("rows", pytest.approx(row_of(result, "tree")["p_value"]))


def test_a_simpler_model_is_advised_only_where_little_can_be_lost():
    unsure = compare(blobs(100, separation=2), models="oner,naive_bayes")
    sure = compare(blobs(140, separation=1.5, seed=2), models="logistic(C=0.05),lda")  # lda wins by a hair
    for result in (unsure, sure):
        verdict = result.verdict
        assert verdict.simplest != verdict.best
        gap = result.test(verdict.simplest, verdict.best)["difference"]
        assert verdict.simplest_loses_at_most == pytest.approx(gap["high"])
        assert f"{gap['high']:.3f}" in said(result)
    assert "--deliver simplest" in said(sure)
    assert "--deliver simplest" not in said(unsure)


@pytest.mark.parametrize(("metric", "sign"), [("log_loss", 1), ("auc", -1)])
def test_the_verdict_says_once_what_a_readable_model_costs(metric, sign):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 300) > 0
    result = compare(X, y, models="logistic(C=[1,0.1]),knn", metric=metric, folds=5)
    (readable,) = result.summary["verdict"]["readable"]
    gap = result.test(readable["model"], "knn")["difference"]
    low, value, high = sorted(sign * gap[key] for key in ("low", "value", "high"))
    assert low > 0 and readable["loses"] == pytest.approx({"value": value, "low": low, "high": high})
    assert said(result).count(f"{readable['model']} costs {value:.3f} in") == 1
    assert f"against knn (95% interval: {low:.3f} to {high:.3f})" in said(result)


@pytest.mark.slow
def test_the_verdict_and_the_test_agree_or_both_say_why_not():
    differed = 0
    for seed in range(12):
        result = compare(loans(70, seed=seed), folds=5)
        if result.verdict.best == "baseline":
            continue
        test = result.test("logistic", "baseline")
        differ = result.verdict.beats_baseline != (test["p_value"] < 0.05)
        assert ("`tenfold test`" in said(result)) == differ
        assert any("The verdict does" in note for note in test["notes"]) == differ
        assert ("clearly beats" in said(result)) == (result.verdict.beats_baseline and not differ)
        differed += differ
    assert differed


def calibration_costs(table, *target, **options):
    losses = [
        score_of(compare(table, *target, calibrate=calibrate, **options), "logistic", "log_loss")
        for calibrate in (True, False)
    ]
    return losses[0] - losses[1]


@pytest.mark.parametrize("shares", [(0.1, 0.6), (0.05, 0.3, 0.7), (0.1, 0.1, 0.2, 0.8)])
def test_calibration_does_no_material_harm_where_sites_differ(shares):
    sites = [
        with_counts({"a": int(300 * share), "b": int(300 * (1 - share))}, 1.5, seed).with_columns(site=seed)
        for seed, share in enumerate(shares)
    ]
    assert calibration_costs(pl.concat(sites), fold_column="site") < 0.01


def test_calibration_does_no_material_harm_between_two_real_centres(shared_data):
    table = shared_data / "suite/respiratory.csv"
    assert calibration_costs(table, "status", fold_column="centre", drop="subject") < 0.01


def test_evaluate_lets_each_draw_pick_its_own_threshold():
    rng = np.random.default_rng(0)
    truth = np.arange(500) < 200
    scores = expit(rng.normal(size=500) + truth)

    def sensitivity(rows):
        false_alarms, found, _ = roc_curve(truth[rows], scores[rows], drop_intermediate=False)
        return found[false_alarms <= 0.1 + 1e-12].max()

    expected = np.quantile([sensitivity(rng.integers(500, size=500)) for _ in range(1000)], [0.025, 0.975])
    table = pl.DataFrame({"y": truth, "p": scores})
    result = tenfold.evaluate(table, "y", score="p", positive=True, threshold="specificity=0.9")
    recall = result.summary["models"]["p"]["recall"]
    assert recall["value"] == pytest.approx(sensitivity(np.arange(500)))
    assert [recall["low"], recall["high"]] == pytest.approx(expected, abs=0.015)


def test_with_costs_each_metric_has_its_own_best_constant():
    table = loans(600)
    result, bad = compare(table, cost={"bad": 5}), (table["y"] == "bad").mean()
    guesses = result.summary["verdict"]["guesses"]
    assert guesses["cost"] == {"value": pytest.approx(1 - bad), "answer": "bad"}
    assert guesses["accuracy"] == {"value": pytest.approx(1 - bad), "answer": "good"}
    assert f'always "bad", costs {1 - bad:.3f}' in said(result)


def test_the_bound_on_the_bayes_error_ignores_the_costs_and_never_exceeds_guessing():
    plain, costed = (compare(loans(1000), **options).verdict for options in ({}, {"cost": {"bad": 8}}))
    assert 1 - costed.estimates.accuracy.value > costed.bayes_error_at_most
    assert costed.bayes_error_at_most == pytest.approx(plain.bayes_error_at_most, abs=0.005)
    noise = loans(200, strength=0)
    assert compare(noise).verdict.bayes_error_at_most == pytest.approx((noise["y"] == "bad").mean())


def test_a_model_that_beats_guessing_has_not_learned_noise():
    rng = np.random.default_rng(0)
    wide = loans(400).with_columns(pl.DataFrame(rng.normal(size=(400, 20)), [f"n{at}" for at in range(20)]))
    for models in ("boosting", "boosting,tree"):
        result = compare(wide, models=models)
        assert result.verdict.beats_baseline
        assert "learned noise" not in " ".join(messages(result, "overfit"))
    assert not messages(result, "overfit")


@pytest.mark.parametrize(
    ("counts", "options", "measure"),
    [
        ((100, 100), {}, "accuracy"),
        ((180, 20), {}, "balanced accuracy"),
        ((100, 100), {"threshold": "specificity=0.9"}, "recall"),
        ((100, 100), {"threshold": "recall=0.9"}, "specificity"),
        ((100, 100), {"cost": {"b": 5}}, "cost"),
        ((180, 20), {"metric": "log_loss"}, "log loss"),
    ],
)
def test_the_headline_is_the_measure_that_the_question_is_about(counts, options, measure):
    result = compare(with_counts(dict(zip("ab", counts, strict=True))), positive="b", **options)
    assert f"expect its {measure} to be" in said(result)


def test_models_that_a_person_can_read_count_as_simpler():
    names = ["oner", "logistic", "ripper", "tree", "naive_bayes", "knn", "forest"]
    assert sorted(names, key=lambda name: LEARNERS[name].simplicity) == names


def test_the_baseline_wins_only_where_it_is_best():
    models = [SimpleNamespace(name=name) for name in ("baseline", "logistic", "blend")]
    # One draw a column: logistic leads, the blend is close behind it, and the baseline leads.
    merits = -np.array([[0.503, 0.503, 0.500], [0.501, 0.501, 0.503], [0.510, 0.502, 0.501]])
    assert favouring_the_blend(merits, models, 0.005).argmax(axis=0).tolist() == [1, 2, 0]


@pytest.mark.parametrize("seed", range(6))
def test_on_noise_the_verdict_agrees_with_the_leaderboard(seed):
    result = compare(blobs(100, separation=0.2, seed=seed), models="logistic,naive_bayes,blend", folds=5)
    lowest, best = (
        result.leaderboard.sort(pl.col("log_loss").round(9), maintain_order=True)["model"][0],
        result.verdict.best,
    )
    assert (best == "baseline") == (lowest == "baseline")
    assert best == lowest or "has the best log loss" not in " ".join(str(result).split())
    if best == "baseline":
        assert result.verdict.estimates.auc.value == 0.5


@pytest.mark.slow
def test_the_slope_under_the_bootstrap_is_harrell_s():
    table = blobs(200, columns=14, separation=1.6)
    result = compare(table, models="logistic(C=inf)", deliver="logistic(C=inf)", validation="bootstrap")
    X, y = sm.add_constant(table.drop("y").to_numpy()), (table["y"] == "b").to_numpy() * 1.0

    def slope(fitted_to, scored_on):
        odds = X[scored_on] @ sm.Logit(y[fitted_to], X[fitted_to]).fit(disp=0).params
        return sm.Logit(y[scored_on], sm.add_constant(odds)).fit(disp=0).params[1]

    every, rng = np.arange(200), np.random.default_rng(0)
    optimism = [slope(rows, rows) - slope(rows, every) for rows in rng.choice(every, (200, 200))]
    found = result.verdict.estimates.calibration_slope
    assert found.value == pytest.approx(slope(every, every) - np.mean(optimism), abs=0.04)
    assert found.low < found.value < found.high
