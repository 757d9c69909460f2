import numpy as np
import pytest
from hypothesis import assume, given
from numpy.testing import assert_allclose
from scoring.outcome_cases import any_of, one_of, or_ones
from sklearn import metrics as sk

from tenfold.scoring import curves
from tenfold.scoring.metrics import Scorer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:tenfold", "ignore::UserWarning")


def check(scorer, **expected):
    for name, value in expected.items():
        assert_allclose(scorer.value(name), value, atol=1e-10, err_msg=name)


def weighted_rows(outcomes, weights):
    """Truth, decisions and weights without the rows of no weight, whose classes scikit-learn would count."""
    weights = or_ones(weights, outcomes)
    return outcomes.truth[weights > 0], outcomes.decisions[weights > 0], weights[weights > 0]


@given(one_of())
def test_whole_matrix(case):
    outcomes, weights = case
    truth, decisions, kept = weighted_rows(*case)
    scorer = Scorer(outcomes, weights)
    varied = len(set(truth)) > 1
    matrix = sk.confusion_matrix(truth, decisions, labels=range(outcomes.classes), sample_weight=kept)
    assert_allclose(scorer.confusion(), matrix)
    check(
        scorer,
        accuracy=sk.accuracy_score(truth, decisions, sample_weight=kept),
        error=sk.zero_one_loss(truth, decisions, sample_weight=kept),
        cost=np.average(outcomes.costs[truth, decisions], weights=kept),
        balanced_accuracy=sk.balanced_accuracy_score(truth, decisions, sample_weight=kept)
        if varied
        else np.nan,
        mcc=sk.matthews_corrcoef(truth, decisions, sample_weight=kept)
        if varied and len(set(decisions)) > 1
        else np.nan,
        kappa=sk.cohen_kappa_score(truth, decisions, sample_weight=kept)
        if len({*truth, *decisions}) > 1
        else np.nan,
    )


@given(one_of())
def test_losses(case):
    outcomes, weights = case
    truth, probabilities = outcomes.truth, outcomes.probabilities
    options = {"labels": list(range(outcomes.classes)), "sample_weight": weights}
    given_to_truth = probabilities[np.arange(len(truth)), truth]
    half_log_odds = np.log(given_to_truth / (1 - given_to_truth)) / 2
    check(
        Scorer(outcomes, weights),
        log_loss=sk.log_loss(truth, probabilities, **options),
        brier=sk.brier_score_loss(truth, probabilities, scale_by_half=True, **options),
        absolute_loss=np.average(abs(outcomes.membership - probabilities).sum(axis=1) / 2, weights=weights),
        exponential_loss=np.average(np.exp(-half_log_odds), weights=weights),
    )


@given(one_of(classes=[2]))
def test_rates_of_the_positive_class(case):
    outcomes, weights = case
    truth, decisions, kept = weighted_rows(*case)

    def rates(of):
        return sk.precision_recall_fscore_support(
            truth, decisions, beta=2, pos_label=of, average="binary", sample_weight=kept, zero_division=np.nan
        )

    precision, recall, f_beta, _ = rates(outcomes.positive)
    npv, specificity, _, _ = rates(1 - outcomes.positive)
    check(
        Scorer(outcomes, weights),
        precision=precision,
        sensitivity=recall,
        f_beta=f_beta,
        npv=npv,
        specificity=specificity,
        false_positive_rate=1 - specificity,
    )


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
@given(one_of())
def test_averaged_rates(average, case):
    truth, decisions, kept = weighted_rows(*case)
    options = {"average": average, "sample_weight": kept}
    expected = {
        f"precision_{average}": sk.precision_score(truth, decisions, zero_division=0, **options),
        f"recall_{average}": sk.recall_score(truth, decisions, zero_division=np.nan, **options),
        f"f1_{average}": sk.f1_score(truth, decisions, **options),
    }
    check(Scorer(*case), **expected)


@given(one_of() | any_of())
def test_ranking(case):
    outcomes, weights = case
    scorer, weights = Scorer(*case), or_ones(weights, outcomes)
    member, probabilities = outcomes.membership, outcomes.probabilities

    def both(truth, scores, weights):
        positives, negatives = weights[truth].any(), weights[~truth].any()
        return (
            sk.roc_auc_score(truth, scores, sample_weight=weights) if positives and negatives else np.nan,
            sk.average_precision_score(truth, scores, sample_weight=weights) if positives else np.nan,
        )

    by_class = np.array(
        [both(member[:, of], probabilities[:, of], weights) for of in range(outcomes.classes)]
    )
    pooled = both(member.ravel(), probabilities.ravel(), weights.repeat(outcomes.classes))
    for name, values, micro in zip(["auc", "average_precision"], by_class.T, pooled, strict=True):
        assert_allclose(scorer.by_class(name), values, atol=1e-10)
        check(scorer, **{f"{name}_micro": micro})
        if outcomes.positive is not None:
            check(scorer, **{name: values[outcomes.positive]})
        if (defined := ~np.isnan(values)).any():
            weighted = np.average(values[defined], weights=(weights @ member)[defined])
            check(scorer, **{f"{name}_macro": values[defined].mean(), f"{name}_weighted": weighted})


@given(any_of())
def test_any_of(case):
    outcomes, weights = case
    truth, decisions, kept = weighted_rows(*case)
    flat = outcomes.truth.ravel(), outcomes.probabilities.ravel()
    flat_options = {"labels": [False, True], "sample_weight": or_ones(weights, outcomes).repeat(3)}
    f1 = {
        f"f1_{average}": sk.f1_score(
            truth, decisions, average=average, sample_weight=kept, zero_division=np.nan
        )
        for average in ["micro", "macro"]
    }
    check(
        Scorer(outcomes, weights),
        hamming_loss=sk.hamming_loss(truth, decisions, sample_weight=kept),
        subset_accuracy=sk.accuracy_score(truth, decisions, sample_weight=kept),
        jaccard=sk.jaccard_score(truth, decisions, average="samples", sample_weight=kept, zero_division=1),
        log_loss=sk.log_loss(*flat, **flat_options),
        brier=sk.brier_score_loss(*flat, **flat_options),
        **f1,
    )


@given(one_of())
def test_roc_points(case):
    outcomes, weights = case
    truth, kept = outcomes.truth == 0, or_ones(weights, outcomes)
    assume(kept[truth].any() and kept[~truth].any())
    expected = sk.roc_curve(truth, outcomes.probabilities[:, 0], sample_weight=kept, drop_intermediate=False)
    assert_allclose(list(curves.roc(outcomes, weights, of=0).values()), expected, atol=1e-10)
