import pickle
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scoring.outcome_cases import any_of, binary, decided, one_of, or_ones

from tenfold.scoring.metrics import METRICS, Scorer, applicable
from tenfold.scoring.outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def everything(outcomes, weights=None):
    scorer = Scorer(outcomes, weights)
    return np.stack([scorer.value(name) for name in applicable(outcomes)], axis=-1)


@settings(max_examples=30)
@given(one_of() | one_of(folds=True) | any_of(), st.sampled_from([1, 3, 12]))
def test_many_draws_equal_a_loop_and_repeated_rows(case, draws):
    outcomes, _ = case
    rows = len(outcomes.truth)
    counts = np.random.default_rng(rows).poisson(1, (draws, rows))
    together = everything(outcomes, counts)
    assert_allclose(together, [everything(outcomes, count) for count in counts], atol=1e-10)
    repeated = outcomes.take(np.arange(rows).repeat(counts[0]))
    assert_allclose(together[0], everything(repeated), atol=1e-10)


def test_draws_that_span_several_blocks():
    generator = np.random.default_rng(0)
    outcomes = binary(generator.integers(0, 2, 3000), generator.random(3000).round(2))
    counts = generator.poisson(1, (200, 3000))
    expected = [Scorer(outcomes, count).value("auc") for count in counts]
    assert_allclose(Scorer(outcomes, counts).value("auc"), expected)


@given(one_of(folds=True) | any_of())
def test_values_keep_their_bounds_and_no_weight_is_undefined(case):
    low, high = np.array([METRICS[name].bounds for name in applicable(case[0])]).T
    values = everything(*case)
    assert not ((values < low - 1e-12) | (values > high + 1e-12)).any()
    assert np.isnan(everything(case[0], np.zeros((2, len(case[0].truth))))).all()


@given(one_of(), st.randoms())
def test_renaming_classes_changes_nothing(case, random):
    outcomes, weights = case
    new = np.array(random.sample(range(outcomes.classes), outcomes.classes))
    old = np.argsort(new)
    renamed = replace(
        outcomes,
        truth=new[outcomes.truth],
        decisions=new[outcomes.decisions],
        probabilities=outcomes.probabilities[:, old],
        positive=None if outcomes.positive is None else new[outcomes.positive],
        costs=outcomes.costs[np.ix_(old, old)],
        paths=outcomes.paths[old],
    )
    assert_allclose(everything(renamed, weights), everything(outcomes, weights), atol=1e-10)


@given(one_of(folds=True))
def test_auc_within_folds_by_brute_force(case):
    outcomes, weights = case
    weights, folds = or_ones(weights, outcomes), outcomes.folds

    def brute_force(truth, scores, weights, folds):
        pairs = np.outer(weights * truth, weights * ~truth) * np.equal.outer(folds, folds)
        wins = (np.sign(np.subtract.outer(scores, scores)) + 1) / 2
        return (pairs * wins).sum() / pairs.sum() if pairs.any() else np.nan

    member, scores, classes = outcomes.membership, outcomes.probabilities, outcomes.classes
    by_class = [brute_force(member[:, of], scores[:, of], weights, folds) for of in range(classes)]
    micro = brute_force(member.ravel(), scores.ravel(), weights.repeat(classes), folds.repeat(classes))
    assert_allclose(Scorer(*case).by_class("auc"), by_class, atol=1e-10)
    assert_allclose(Scorer(*case).value("auc_micro"), micro, atol=1e-10)


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([0.1, 0.5, 0.9])), min_size=1, max_size=5))
def test_break_even_is_the_mean_over_all_ways_to_break_ties(rows):
    rows = [(1, 0.5), *rows]
    truth, scores = zip(*rows, strict=True)
    hits = [
        sum(label for label, _ in sorted(order, key=lambda row: -row[1])[: sum(truth)])
        for order in permutations(rows)
    ]
    assert Scorer(binary(truth, scores)).value("break_even") == pytest.approx(np.mean(hits) / sum(truth))


def test_only_exact_ties_are_grouped():
    constant = Scorer(binary([1, 0, 0, 0], [0.3] * 4))
    assert [constant.value(name) for name in ["auc", "average_precision", "break_even"]] == [0.5, 0.25, 0.25]
    close = Scorer(binary([1, 0, 0], [1e-10, 0, 0]))
    assert close.value("auc") == close.value("average_precision") == 1


def test_any_scores_serve_the_ranking_metrics():
    outcomes = Outcomes(np.array([0, 0, 1, 1]), None, None, 2, 0, ranking=np.array([np.inf, -3, 7, -40]))
    assert applicable(outcomes) == ["auc", "average_precision", "break_even", "ks"]
    assert_allclose(Scorer(outcomes).by_class("auc"), [0.75, 0.75])
    assert Scorer(outcomes, np.array([1, 3, 1, 1])).value("auc_weighted") == pytest.approx(5 / 8)


@pytest.mark.parametrize(
    ("outcomes", "name", "reason"),
    [
        (binary([0, 1], [0.1, 0.2]), "precision", "the positive class is never predicted"),
        (binary([0, 1], [0.1, 0.2]), "mcc", "the truth or the prediction is the same for every row"),
        (binary([0, 1], [0.8, 0.9]), "npv", "the positive class is always predicted"),
        (binary([0, 0], [0.1, 0.9]), "recall", "no row belongs to the positive class"),
        (binary([0, 0], [0.1, 0.9]), "auc", "all rows belong to one class"),
        (binary([0, 0], [0.1, 0.2]), "f1", "the positive class neither occurs nor is predicted"),
        (
            binary([0, 1], [0.1, 0.9], folds=np.arange(2)),
            "auc",
            "no fold holds both a positive and a negative row",
        ),
        (binary([0], [0.1]).take(np.array([False])), "mcc", "there are no rows"),
    ],
)
def test_undefined_is_nan_with_a_reason(outcomes, name, reason):
    scorer = Scorer(outcomes)
    assert np.isnan(scorer.value(name))
    assert scorer.why_undefined(name) == reason


def test_all_wrong_is_defined():
    scorer = Scorer(decided([0, 1], [1, 0], 2))
    assert [scorer.value(name) for name in ["f1", "precision", "mcc", "kappa"]] == [0, 0, -1, -1]


def test_certain_mistakes_are_clipped():
    scorer = Scorer(binary([1, 1], [0, 1]))
    assert scorer.value("log_loss") == pytest.approx(np.log(1e6) / 2)
    assert scorer.value("exponential_loss") == pytest.approx(np.sqrt(1e6 - 1) / 2)


def test_never_predicting_a_class_is_not_rewarded_and_an_unseen_class_is_skipped():
    scorer = Scorer(decided([0, 0, 1, 2], [0, 0, 1, 1], 4))
    assert_allclose(scorer.by_class("precision"), [1, 0.5, np.nan, np.nan])
    assert scorer.value("precision_macro") == 0.5


def test_hierarchy_gives_credit_for_the_branch():
    paths = np.array([[0, 2, 3], [0, 2, 4], [0, -1, 5], [1, -1, 6]])
    scorer = Scorer(decided([0, 0, 2, 2, 0], [0, 1, 3, 2, 2], 4, paths=paths))
    assert_allclose(scorer.level_accuracy(), [4 / 5, 3 / 5, 2 / 5])
    assert scorer.value("accuracy_level_2") == pytest.approx(3 / 5)
    assert scorer.value("hierarchical_precision") == pytest.approx(8 / 12)
    assert scorer.value("hierarchical_recall") == pytest.approx(8 / 13)
    assert scorer.value("hierarchical_f1") == pytest.approx(16 / 25)


def test_narrow_codes_do_not_overflow():
    codes = np.arange(100, dtype=np.int8)
    assert_allclose(Scorer(decided(codes, codes, 100)).confusion(), np.eye(100))


def test_outcomes_pickle_without_their_caches():
    truth = np.arange(30) % 3
    outcomes = Outcomes(truth, np.random.default_rng(0).dirichlet([1, 1, 1], 30), truth[::-1], 3)
    fresh = pickle.dumps(outcomes)
    names = ["accuracy", "log_loss", "auc_macro", "auc_hand_till"]
    values = [Scorer(outcomes).value(name) for name in names]
    outcomes.derived(lambda _: 0)
    assert pickle.dumps(outcomes) == fresh
    assert [Scorer(pickle.loads(fresh)).value(name) for name in names] == values
