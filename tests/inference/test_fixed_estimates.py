"""Intervals, subgroups and tables, on synthetic outcomes."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import binomtest, norm

from tenfold.api.results import Scored
from tenfold.errors import TenfoldError
from tenfold.inference.intervals import fixed_estimates
from tenfold.inference.subgroups import score_subgroups
from tenfold.report.performance import subgroup_blocks
from tenfold.report.text import blocks_text
from tenfold.scoring.outcomes import Outcomes


def gaussian(rows, separation=1.5, seed=0):
    truth = np.arange(rows) % 2
    chance = expit(separation * (truth - 0.5) + np.random.default_rng(seed).normal(size=rows))
    return Outcomes(truth, np.column_stack([1 - chance, chance]), (chance >= 0.5).astype(int), 2, 1)


def subgroups(outcomes, cells, metric="accuracy"):
    return score_subgroups(outcomes, {"c": pl.Series(cells)}, [metric], np.arange(len(cells)), None, None, 0)


def test_shares_get_wilson_on_their_own_denominators():
    outcomes = gaussian(90)
    truth, decided = outcomes.truth == 1, outcomes.decisions == 1
    among = {
        "accuracy": truth | True,
        "recall": truth,
        "specificity": ~truth,
        "precision": decided,
        "npv": ~decided,
    }
    found = fixed_estimates(outcomes, list(among), np.arange(90), None, None, 0)
    for name, rows in among.items():
        expected = binomtest((truth == decided)[rows].sum(), rows.sum()).proportion_ci(method="wilson")
        assert (found[name].low, found[name].high) == approx(tuple(expected))


@pytest.mark.parametrize(("rows", "separation"), [(30, 1.0), (30, 3.0), (200, 1.0), (200, 3.5)])
def test_the_auc_interval_covers_the_truth(rows, separation):
    true = norm.cdf(separation / 2**0.5)
    samples = (gaussian(rows, separation, seed) for seed in range(300))
    found = [fixed_estimates(each, ["auc"], np.arange(rows), None, None, 0)["auc"] for each in samples]
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.92


def test_repeats_of_a_row_add_no_certainty():
    outcomes, rows = gaussian(100), np.tile(np.arange(100), 5)
    once = fixed_estimates(outcomes, ["accuracy"], np.arange(100), None, None, 0)["accuracy"]
    often = fixed_estimates(outcomes.take(rows), ["accuracy"], rows, None, None, 0)["accuracy"]
    assert (often.value, often.low, often.high) == approx((once.value, once.low, once.high), abs=0.02)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["b", None, "a", "b"], [("a", 1), ("b", 2), (None, 1)]),
        ([2.0, float("nan"), 10.0, 2.0], [("2", 2), ("10", 1), (None, 1)]),
        (
            list(map(str, range(40))),
            [("under 10", 10), ("10 to under 20", 10), ("20 to under 30", 10), ("30 or more", 10)],
        ),
        ([0] * 180 + list(range(1, 21)), [("under 1", 180), ("1 or more", 20)]),
        ([None, None], [(None, 2)]),
    ],
)
def test_how_columns_are_cut(cells, expected):
    assert [(row.value, row.rows) for row in subgroups(gaussian(len(cells)), cells)] == expected


def test_dates_are_cut_and_many_categories_are_pooled():
    days = [date(2024, 1, 1) + timedelta(day) for day in range(100)]
    assert subgroups(gaussian(100), days)[0].value == "before 2024-01-26"
    found = subgroups(gaussian(100), ["zebra"] * 10 + [f"n{at}" for at in range(90)])
    assert [(row.value, row.rows) for row in found[-2:]] == [("zebra", 10), ("(31 more)", 31)]
    assert len(found) == 61


def test_subgroups_of_any_of_labels():
    truth = np.array([[1, 0], [1, 1], [0, 0], [0, 1]] * 5, dtype=bool)
    decisions = np.array([[1, 0], [1, 1], [1, 0], [0, 1]] * 5, dtype=bool)
    found = subgroups(
        Outcomes(truth, decisions * 1.0, decisions, 2), ["u", "u", None, None] * 5, "hamming_loss"
    )
    assert [row.classes for row in found] == [[10, 5], [0, 5]]
    assert [row.estimates["hamming_loss"].value for row in found] == [0, 0.25]
    assert any(
        "(missing)" in line and "25.0%" in line for line in blocks_text(subgroup_blocks(found)).splitlines()
    )


def test_leave_one_out_has_no_roc_curve():
    scored = Scored({})
    scored._outcomes = {"m": replace(gaussian(20), folds=np.arange(20))}
    scored._weights, scored._class_names, scored._default_model = None, ("a", "b"), "m"
    with pytest.raises(TenfoldError, match="each fold has one row"):
        scored.curve("roc")
    assert all("no fold holds" in reason for reason in scored.metrics().filter(metric="auc")["reason"])
    assert len(scored.curve("precision_recall")) == 20
