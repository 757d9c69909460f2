from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scoring.outcome_cases import any_of, binary, decided, one_of, or_ones

from tenfold.errors import TenfoldError
from tenfold.scoring import curves
from tenfold.scoring.metrics import Scorer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@settings(max_examples=150)
@given(one_of(folds=True) | one_of() | any_of())
def test_drawn_areas_equal_the_reported_ones(case):
    scorer = Scorer(*case)
    roc, recalled = curves.roc(*case, of=1), curves.precision_recall(*case, of=1)
    x, y = roc["false_positive_rate"], roc["recall"]
    assert_allclose(np.trapezoid(y, x) if len(x) else np.nan, scorer.by_class("auc")[1], atol=1e-12)
    if len(x):
        assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
        assert min(np.diff(x).min(), np.diff(y).min()) >= 0
    gains = np.diff(recalled["recall"], prepend=0)
    area = gains @ recalled["precision"] if len(gains) else np.nan
    assert_allclose(area, scorer.by_class("average_precision")[1], atol=1e-12)


def test_roc_of_folds_is_weighted_by_pairs():
    folds = np.array([0, 0, 1, 1, 1, 1])
    curve = curves.roc(binary([1, 0, 1, 0, 0, 0], [0.9, 0.1, 0.5, 0.5, 0.5, 0.5], folds=folds))
    assert_allclose(list(curve.values()), [[0, 0, 1], [0, 0.25, 1], [np.nan] * 3])


@settings(max_examples=25)
@given(one_of(classes=[2]))
def test_each_threshold_agrees_with_the_metrics_of_its_decisions(case):
    outcomes, weights = case
    curve, positive = curves.thresholds(*case), outcomes.positive
    assert curve["tp"][0] == curve["fp"][0] == curve["fn"][-1] == curve["tn"][-1] == 0
    for point, threshold in enumerate(curve["threshold"]):
        decisions = np.where(outcomes.probabilities[:, positive] >= threshold, positive, 1 - positive)
        scorer = Scorer(replace(outcomes, decisions=decisions), weights)
        for name in curve.keys() - {"threshold", "tp", "fp", "fn", "tn"}:
            assert_allclose(curve[name][point], scorer.value(name), atol=1e-10, err_msg=name)


@given(one_of() | any_of())
def test_calibration_accounts_for_every_row(case):
    outcomes, weights = case[0], or_ones(case[1], case[0])
    curve = curves.calibration(*case, of=0)
    assert len(curve["rows"]) <= 17  # deciles, and seven cuts that can split the wide ones
    assert (np.diff(curve["predicted"]) > 0).all()
    assert curve["rows"].sum() == pytest.approx(weights.sum())
    assert curve["rows"] @ curve["predicted"] == pytest.approx(weights @ outcomes.probabilities[:, 0])
    assert curve["rows"] @ curve["observed"] == pytest.approx(weights @ outcomes.membership[:, 0])


def test_calibration_bins_are_equal_unless_that_splits_a_tie():
    truth, scores = np.arange(100) % 2, np.arange(100) / 100
    assert curves.calibration(binary(truth, scores))["rows"].tolist() == [10] * 10
    assert curves.calibration(binary(truth, scores.clip(0.69)))["rows"].tolist() == [70, 10, 10, 10]


@pytest.mark.parametrize("curve", [curves.roc, curves.precision_recall, curves.calibration])
def test_no_weight_gives_no_points(curve):
    assert {len(column) for column in curve(binary([0, 1], [0.2, 0.6]), np.zeros(2)).values()} == {0}


def test_a_curve_needs_a_class_and_scores():
    with pytest.raises(TenfoldError, match="one class against the rest"):
        curves.roc(decided([0, 1, 2], [0, 1, 2], 3))
    with pytest.raises(TenfoldError, match="needs scores"):
        curves.roc(decided([0, 1], [0, 1], 2))
