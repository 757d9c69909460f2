"""Calibration, the decision curve, gains, fairness and sample size, against independent sources."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import ks_2samp, norm
from statsmodels.stats.proportion import confint_proportions_2indep
from support import blobs, compare, messages, run

import tenfold
from tenfold.inference.sample_size import rows_needed
from tenfold.report.methods import method_blocks


def overconfident(rows=600):
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 1.5, rows)
    truth = (odds * 0.6 + 0.3 > rng.logistic(size=rows)) * 1
    chances = (1 / (1 + np.exp(-odds))).round(3) + 0.0004
    return pl.DataFrame(
        {
            "y": truth,
            "p": chances,
            "g": np.arange(rows) // 3,
            "sex": rng.choice(["f", "m"], rows, p=[0.3, 0.7]),
        }
    )


def evaluated(table, **options):
    return tenfold.evaluate(table, "y", score="p", positive=1, **options)


@pytest.mark.parametrize("group", [None, "g"])
def test_calibration_matches_statsmodels(group):
    table = overconfident()
    truth, odds = table["y"].to_numpy(), np.log(table["p"] / (1 - table["p"])).to_numpy()
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": table["g"].to_numpy()}} if group else {}
    found = evaluated(table, group=group).summary.models.p
    slope = sm.Logit(truth, sm.add_constant(odds)).fit(disp=0, **robust)
    intercept = sm.Logit(truth, np.ones((600, 1)), offset=odds).fit(disp=0, **robust)
    for estimate, fit in ((found.calibration_slope, slope), (found.calibration_intercept, intercept)):
        assert estimate.value == pytest.approx(fit.params[-1], abs=1e-7)
        # With groups, the interval here is Student's.
        assert [estimate.low, estimate.high] == pytest.approx(fit.conf_int()[-1], abs=2e-3 if group else 1e-6)
    ratio = truth.sum() / table["p"].sum()
    assert found.observed_expected.value == pytest.approx(ratio)
    assert np.log(found.observed_expected.high / ratio) == pytest.approx(
        1.96 * np.sqrt((1 - truth.mean()) / truth.sum()), rel=0.15 if group else 1e-3
    )
    assert found.ks.value == pytest.approx(ks_2samp(odds[truth == 1], odds[truth == 0]).statistic)
    assert found.ks.low < found.ks.value < found.ks.high


@pytest.mark.parametrize("chances", [[0.3] * 4, [0.1, 0.2, 0.8, 0.9]])
def test_a_slope_with_no_finite_value_is_undefined(chances):
    assert (
        evaluated(pl.DataFrame({"y": [0, 0, 1, 1], "p": chances})).summary.models.p.calibration_slope.value
        is None
    )


def test_no_model_is_ranked_by_a_slope():
    with pytest.raises(tenfold.TenfoldError, match="neither more nor less is better"):
        compare(blobs(), metric="calibration_slope")


@pytest.mark.slow
@pytest.mark.parametrize("separation", [0, 2])
def test_the_verdicts_ks_is_not_flattered_by_few_rows(separation):
    tables = [blobs(100, columns=1, separation=separation, seed=seed) for seed in range(12)]
    found = [compare(table, folds=5, repeats=1).verdict.estimates["ks"] for table in tables]
    true = 2 * norm.cdf(separation / 2) - 1
    assert sum(each.low <= true <= each.high for each in found) >= 11
    assert np.mean([each.value for each in found]) == pytest.approx(true, abs=0.06)


def test_the_slope_has_no_interval_where_nothing_beats_guessing(monkeypatch):
    assert compare(blobs(), folds=3).verdict.estimates["calibration_slope"].low > 0
    monkeypatch.setattr("tenfold.comparison.verdict.beats_out_of_bag", lambda *draws: False)
    assert compare(blobs(), folds=3).verdict.estimates["calibration_slope"].low is None


@pytest.mark.slow
def test_the_decision_curve_matches_dcurves():
    dca = pytest.importorskip("dcurves", reason="dcurves has no release for Python 3.14").dca
    table = overconfident()
    curve = evaluated(table).curve("net_benefit")
    frame = pd.DataFrame({"y": table["y"].to_numpy(), "p": table["p"].to_numpy()})
    wanted = dca(frame, "y", ["p"], thresholds=curve["threshold"].to_list())
    for ours, theirs in (("net_benefit", "p"), ("treat_all", "all"), ("treat_none", "none")):
        assert curve[ours].to_numpy() == pytest.approx(wanted[wanted.model == theirs].net_benefit.to_numpy())
    each = ((table["p"] >= 0.2) * (table["y"] - (1 - table["y"]) / 4)).to_numpy()
    assert curve["high"][19] == pytest.approx(each.mean() + 1.959964 * each.std(ddof=1) / np.sqrt(600))
    tripled = evaluated(pl.concat([table.with_columns(g=pl.int_range(600))] * 3), group="g")
    assert tripled.curve("net_benefit")["high"].to_numpy() == pytest.approx(curve["high"].to_numpy())


def test_gains_count_the_top_rows():
    table = overconfident().with_columns(p=pl.col("p") + pl.int_range(600) * 1e-9)
    found = table.sort("p").tail(60)["y"].sum()
    row = evaluated(table).curve("gains").row(9, named=True)
    wanted = [
        0.1,
        found / table["y"].sum(),
        found / 60,
        found / 60 / table["y"].mean(),
        table["p"].sort()[-60],
    ]
    assert [row[name] for name in ("share", "gain", "precision", "lift", "threshold")] == pytest.approx(
        wanted
    )


def test_gaps_between_subgroups_match_statsmodels():
    table = overconfident().with_columns(
        sex=pl.when(pl.int_range(600) > 0).then("sex").otherwise(pl.lit("x"))
    )
    result = evaluated(table, by="sex")
    women, men, alone = result.summary.by
    assert (men["reference"], alone["too_small"], alone["estimates"]["log_loss"]["value"]) == (
        True,
        True,
        None,
    )
    assert "Too few to judge: 1 rare value" in str(result)
    for metric, among in (("positive_rate", [0, 1]), ("recall", [1]), ("false_positive_rate", [0])):
        flagged = [table.filter(pl.col("y").is_in(among), sex=sex)["p"] >= 0.5 for sex in "fm"]
        counts = [number for each in flagged for number in (each.sum(), len(each))]
        gap, ratio = women["gaps"][metric].values()
        assert gap["value"] == pytest.approx(flagged[0].mean() - flagged[1].mean())
        assert [gap["low"], gap["high"]] == pytest.approx(confint_proportions_2indep(*counts, "newcomb"))
        by_score = confint_proportions_2indep(*counts, "score", compare="ratio")
        assert [ratio["low"], ratio["high"]] == pytest.approx(by_score, rel=0.04)


def test_rileys_published_example():
    """Riley and others (2019), Chagas disease: 24 terms, a prevalence of 0.174 and an R squared of 0.288."""
    guessing = -0.174 * np.log(0.174) - 0.826 * np.log(0.826)
    assert rows_needed(24, 0.174, guessing + np.log(1 - 0.288) / 2)[1] == pytest.approx(662, abs=7)


def test_few_events_are_found():
    assert (
        "Riley's criteria ask for"
        in messages(compare(blobs(100, columns=20, separation=1), folds=3), "few_events")[0]
    )
    assert not messages(compare(blobs(600, separation=1), folds=3), "few_events")


@pytest.mark.slow
def test_a_test_file_gets_a_validation_of_its_own():
    train, test = (
        blobs(300, separation=gap, seed=seed).with_columns(site=pl.int_range(300) % 3)
        for gap, seed in ((2, 0), (0.7, 1))
    )
    fresh = compare(train, test=test, by="site", drop="site", positive="b", folds=3, out="run")
    alone = tenfold.evaluate(fresh.model.predict_table(test, copy="y,site"), "y", score="p_b", by="site")
    for result in (fresh, tenfold.load_run("run")):
        scores = result.verdict.test
        assert scores.estimates.calibration_slope == pytest.approx(alone.summary.models.p_b.calibration_slope)
        assert scores.estimates.calibration_slope.high < result.verdict.estimates.calibration_slope.low
        assert [each["estimates"]["recall"] for each in scores.by] == [
            each["estimates"]["recall"] for each in alone.summary.by
        ]
        assert scores.curves.b.net_benefit.net_benefit == pytest.approx(
            alone.curve("net_benefit")["net_benefit"].to_list()
        )
        assert result.test_set.curve("roc").equals(alone.curve("roc"))
        assert {"test:roc", "test:calibration", "test:net_benefit", "net_benefit", "gains"} <= set(
            result.figures
        )
        assert result.figure("test:roc").layout.title.text.startswith("Test rows")


def test_the_methods_paragraph_states_what_was_done():
    def paragraph(**options):
        return " ".join(block.text for block in method_blocks(compare(table, **options)._run.summary))

    table = blobs(200).with_columns(patient=pl.int_range(200) // 4)
    plain = paragraph(models="logistic(C=inf)", group="patient", folds=5, test=table, monotone="x0=up")
    usual = paragraph(models="boosting", folds=2, drop="patient")
    for words in ("5-fold", "50 groups", "cluster-robust", "validated once on 200", "monotone in x0"):
        assert words in plain
        assert words not in usual
    for words in ("recalibrated", "LightGBM: a highly"):
        assert words in usual
        assert words not in plain


def test_evaluate_says_when_the_saved_decisions_differ():
    blobs(300, separation=1).write_csv("t.csv")
    compare("t.csv", threshold="recall=0.95", folds=2, out="run")
    run("predict", "run", "t.csv", "--copy", "y", "--out", "p.csv")
    words = ("evaluate", "p.csv", "--truth", "y", "--probabilities", "p_a,p_b")
    assert "add `--predicted prediction`" in run(*words).said
    assert "--predicted" not in run(*words, "--predicted", "prediction").said
    run("predict", "run", "t.csv", "--copy", "y", "--out", "p.csv", "--threshold", 0.5)
    assert "--predicted" not in run(*words).said


def test_evaluate_takes_any_of():
    from sklearn.metrics import f1_score, hamming_loss, roc_auc_score

    table = (
        blobs(200, separation=1)
        .with_columns(cat=pl.col("y") == "a", dog=pl.col("x1") + pl.col("x2") ** 2 > 1)
        .drop("y")
    )
    model = compare(table, None, labels="cat,dog", folds=2, threshold=0.2).model
    model.predict_table(table, copy="cat,dog").write_csv("p.csv")
    truth, chances = table.select("cat", "dog").to_numpy(), model.predict_proba(table)
    words = ("evaluate", "p.csv", "--labels", "cat_input,dog_input", "--probabilities", "p_dog,p_cat")
    assert "`--predicted cat,dog`" in run(*words, "--html", "p.html").said
    found = run(*words, "--predicted", "cat,dog", "--json").json
    assert list(found["task"]["classes"]) == ["cat", "dog"]
    assert found["models"]["p_dog,p_cat"]["auc_macro"]["value"] == pytest.approx(
        roc_auc_score(truth, chances)
    )
    assert found["models"]["p_dog,p_cat"]["hamming_loss"]["value"] == pytest.approx(
        hamming_loss(truth, chances >= 0.5)
    )
    assert found["models"]["cat,dog"]["f1_micro"]["value"] == pytest.approx(
        f1_score(truth, model.predict(table), average="micro")
    )
    assert (
        "Cannot tell which"
        in run("evaluate", "p.csv", "--truth", "cat_input,dog_input", "--score", "p_cat,p_dog,cat").said
    )
