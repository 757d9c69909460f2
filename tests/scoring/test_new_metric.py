"""One entry in the table is all that a metric needs."""

import json
from math import inf

import numpy as np
import pytest

import tenfold
from tenfold.errors import TenfoldError
from tenfold.scoring import confusion, curves, score
from tenfold.scoring.metrics import METRICS, REPORTED, Metric
from tenfold.scoring.outcomes import Outcomes


def g_mean(counts):
    return np.sqrt(confusion.recall(counts) * confusion.specificity(counts))


def mean_g_mean(scorer):
    return g_mean(scorer.counts).mean(axis=-1)


ENTRIES = [
    Metric("g_mean", "G-mean", mean_g_mean),
    Metric("g_mean", "G-mean", mean_g_mean, tuned=True, of_counts=g_mean),
    Metric("g_mean", "G-mean", mean_g_mean, bounds=(-inf, inf)),
]


@pytest.fixture(params=ENTRIES, ids=["minimal", "tuned", "unbounded"])
def entry(request, monkeypatch):
    monkeypatch.setitem(METRICS, request.param.name, request.param)
    return request.param


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    sick = rng.random(200) < 0.2
    return {"x": rng.normal(1.5 * sick), "y": np.where(sick, "yes", "no")}


def test_it_ranks_a_comparison(entry, table):
    result = tenfold.compare(table, "y", metric="g_mean", models=["logistic", "naive_bayes"], jobs=1)
    assert result.leaderboard["g_mean"].is_sorted(descending=True)
    estimate = result.verdict["estimates"]["g_mean"]
    assert 0 < estimate["low"] < estimate["value"] < estimate["high"] < 1
    assert result.summary["decision"]["learned"] == entry.tuned
    assert result.test("logistic", "baseline")["metric"] == "g_mean"
    assert "G-mean" in str(result)
    assert "G-mean" in result.report("report.html").read_text(encoding="utf-8")
    json.dumps(result.summary, allow_nan=False)


def test_it_is_evaluated(entry, table):
    said = table["x"] > 0.5
    evaluation = tenfold.evaluate(table | {"said": np.where(said, "yes", "no")}, "y", predicted="said")
    sick = table["y"] == "yes"
    expected = np.sqrt(said[sick].mean() * (~said[~sick]).mean())
    estimate = evaluation.summary["models"]["said"]["g_mean"]
    assert 0 < estimate["low"] < estimate["value"] == pytest.approx(expected)
    assert estimate["value"] < estimate["high"] < 1
    assert "G-mean" in str(evaluation)
    assert score(sick, said, "g_mean") == {"g_mean": pytest.approx(expected)}


def test_the_wording_has_defaults(entry):
    metric = REPORTED["g_mean"]
    assert (metric.short_label, metric.meaning, metric.percent) == ("G-mean", "higher is better", False)


@pytest.mark.parametrize("facts", [{}, {"of_counts": g_mean, "better": "lower"}])
def test_a_threshold_needs_a_formula_to_maximize(facts):
    with pytest.raises(ValueError, match="To be tuned"):
        Metric("g_mean", "G-mean", mean_g_mean, tuned=True, **facts)


def test_the_threshold_curve_keeps_its_columns():
    outcomes = Outcomes(np.array([0, 1]), np.eye(2), None, 2, 1)
    assert " ".join(curves.thresholds(outcomes)) == (
        "threshold tp fp fn tn error precision recall specificity f1 f_beta balanced_accuracy mcc kappa "
        "positive_rate"
    )


def test_the_bootstrap_errors_are_worded_but_not_computed():
    assert (REPORTED["error_632_plus"].label, REPORTED["error_632_plus"].better) == (".632+ error", "lower")
    with pytest.raises(TenfoldError, match="no metric"):
        score([0, 1], [0.2, 0.7], "error_632")
