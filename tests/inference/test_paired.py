import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from tenfold.inference.paired import corrected_t, holm, mcnemar


@pytest.mark.slow
def test_the_values_of_scikit_learns_example():
    values, labels = make_moons(noise=0.352, random_state=1, n_samples=100)
    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (
        cross_val_score(SVC(kernel=kernel), values, labels, cv=splits, scoring="roc_auc")
        for kernel in ("rbf", "linear")
    )
    corrected, plain = (corrected_t(rbf - linear, ratio, 99) for ratio in (1 / 9, 0))
    assert corrected.statistic == pytest.approx(0.7503126954)
    assert corrected.p_value("greater") == pytest.approx(0.227, abs=5e-4)
    assert (plain.statistic, plain.p_value("greater")) == pytest.approx((2.611, 0.005), abs=5e-4)
    assert corrected.chances(0)[2] == pytest.approx(0.773, abs=5e-4)
    assert corrected.chances(0.01)[1] == pytest.approx(0.432, abs=5e-4)
    interval = corrected.estimate()
    assert (interval.low, interval.high) == pytest.approx((-0.016445, 0.036445), abs=1e-6)


def test_on_equally_good_models_the_plain_test_overstates_and_the_corrected_does_not():
    """One nearest-mean rule, on each of two equally informative synthetic columns, over 10 x 10 folds."""
    rng, labels, claims = np.random.default_rng(0), np.arange(100) % 2, []
    for _ in range(200):
        values = rng.normal(size=(100, 2)) + labels[:, None]
        folds = np.array([rng.permutation(50).repeat(2) % 10 for _ in range(10)])
        held = (folds[:, None] == np.arange(10)[:, None]).reshape(100, 100)
        cuts = ~held @ values / 90
        right = (values > cuts[:, None]) == labels[:, None]
        gaps = (right * held[..., None]).sum(axis=1) @ [0.1, -0.1]
        claims.append([corrected_t(gaps, *form).p_value() < 0.05 for form in ((0, 99), (1 / 9, 9))])
    plain, corrected = np.mean(claims, axis=0)
    assert plain > 0.35
    assert corrected <= 0.06


def disagreeing(only_first, only_second, both=20):
    return (np.repeat([first, not first, True], [only_first, only_second, both]) for first in (True, False))


def test_mcnemar_gives_the_values_of_mlxtend():
    found = mcnemar(*disagreeing(121, 59))
    assert (found.only_first, found.only_second) == (121, 59)
    assert (found.statistic, found.p_value) == pytest.approx((20.672222, 4.4344493e-06))


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(("first", "second"), [(9, 2), (0, 5), (4, 4)])
def test_exact_mcnemar_is_the_binomial_test(first, second, alternative):
    expected = stats.binomtest(first, first + second, alternative=alternative).pvalue
    assert mcnemar(*disagreeing(first, second), alternative=alternative).p_value == pytest.approx(expected)


def test_models_that_never_disagree_give_no_evidence_but_keep_an_interval():
    assert mcnemar(*disagreeing(0, 0)).p_value == 1
    gap = mcnemar(*disagreeing(0, 0)).difference
    assert gap.low < gap.value == 0 < gap.high


def test_holm_steps_down_and_keeps_the_order_given():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.7, 0.6]) == [1, 1]
    assert holm([]) == []
    assert holm([0.02, None, 0.01]) == [0.02, None, 0.02]
