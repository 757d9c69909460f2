import json

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scoring.outcome_cases import one_of

from tenfold.scoring.decisions import DecisionRule

PROBABILITIES = np.array([[0.9, 0.1], [0.8, 0.2], [0.5, 0.5], [0.2, 0.8], [0.0, 1.0]])


@given(one_of())
def test_decisions_have_the_least_expected_cost(case):
    outcomes, _ = case
    probabilities, rows = outcomes.probabilities, np.arange(len(outcomes.truth))
    expected = probabilities @ outcomes.costs
    decisions = DecisionRule(outcomes.costs, positive=outcomes.positive).decide(probabilities)
    assert_allclose(expected[rows, decisions], expected.min(axis=1))
    likeliest = DecisionRule(positive=outcomes.positive).decide(probabilities)
    assert_array_equal(probabilities[rows, likeliest], probabilities.max(axis=1))
    equal_costs = DecisionRule(1 - np.eye(outcomes.classes), positive=outcomes.positive)
    assert_array_equal(equal_costs.decide(probabilities), likeliest)


@pytest.mark.parametrize(("positive", "expected"), [(1, [0, 1, 1, 1, 1]), (0, [0, 0, 0, 0, 1])])
def test_a_cutoff_is_inclusive_and_equals_its_costs(positive, expected):
    rule = DecisionRule.at_threshold(0.2, positive)
    assert rule.decide(PROBABILITIES).tolist() == expected
    assert rule.threshold == DecisionRule(rule.costs, positive=positive).threshold == 0.2


@pytest.mark.parametrize("positive", [0, 1])
def test_a_tie_goes_to_the_positive_class(positive):
    assert DecisionRule(positive=positive).decide(np.array([[0.5, 0.5]])).tolist() == [positive]


def test_cutoff_follows_from_costs():
    assert DecisionRule(np.array([[0, 1], [5, 0]]), positive=1).threshold == pytest.approx(1 / 6)
    assert DecisionRule(np.eye(2), positive=1).threshold is None
    assert DecisionRule().threshold is None


def test_an_infinite_cutoff_predicts_nobody():
    assert not DecisionRule.at_threshold(np.inf, 1).decide(PROBABILITIES).any()


def test_any_of_has_a_cutoff_for_each_label():
    probabilities = np.array([[0.5, 0.2]])
    assert DecisionRule(any_of=True).decide(probabilities).tolist() == [[True, False]]
    assert DecisionRule(thresholds=np.array([0.6, 0.2]), any_of=True).decide(probabilities).tolist() == [
        [False, True]
    ]


@pytest.mark.parametrize(
    "rule",
    [
        DecisionRule(),
        DecisionRule(np.array([[0, 1], [5, 0]]), positive=np.int64(1)),
        DecisionRule.at_threshold(0.8, 0),
        DecisionRule.at_threshold(np.inf, 1),
        DecisionRule(thresholds=np.array([0.3, np.inf]), any_of=True),
    ],
)
def test_a_rule_survives_strict_json(rule):
    loaded = DecisionRule.from_json(json.loads(json.dumps(rule.to_json(), allow_nan=False)))
    assert_array_equal(loaded.decide(PROBABILITIES), rule.decide(PROBABILITIES))
    assert loaded.threshold == rule.threshold
