import numpy as np
import pytest
from scipy.stats import binomtest, chi2

from tenfold.inference.bootstrap import OUT_OF_BAG_SPREAD, Bootstrap
from tenfold.inference.intervals import effective_rows, gamma_interval, widened_interval, wilson
from tenfold.inference.selection import out_of_bag_scores
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes


def guesses(truth, decisions):
    return Outcomes(truth, np.eye(2)[decisions], decisions, 2, 1)


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (37, 50), (200, 200)])
def test_wilson_equals_scipy(right, rows):
    assert wilson(right / rows, rows) == pytest.approx(
        tuple(binomtest(right, rows).proportion_ci(method="wilson"))
    )


def test_the_pick_is_scored_out_of_bag_as_a_plain_loop_would():
    rng = np.random.default_rng(0)
    truth, decisions = rng.integers(2, size=60), rng.integers(2, size=(5, 60))
    sample = Bootstrap.of(np.arange(60) // 3)
    expected = []
    for drawn in np.vstack([drawn for drawn, _ in sample.draws(0)]):
        assert (drawn.reshape(20, 3) == drawn[::3, None]).all()
        pick = ((decisions == truth) @ drawn).argmax()
        expected.append((decisions[pick] == truth)[drawn == 0].mean())
    pool = [guesses(truth, each) for each in decisions]
    assert out_of_bag_scores(pool, METRICS["accuracy"], ["accuracy"], sample, 0)["accuracy"] == pytest.approx(
        expected
    )


def test_out_of_bag_scores_spread_more_than_the_score_of_all_rows():
    rng = np.random.default_rng(0)
    truth, decisions = rng.integers(2, size=(2, 400))
    outcomes, sample = guesses(truth, decisions), Bootstrap.of(np.arange(400))
    draws = out_of_bag_scores([outcomes], METRICS["accuracy"], ["accuracy"], sample, 0)["accuracy"]
    assert draws.std() / (0.5 / 20) == pytest.approx(OUT_OF_BAG_SPREAD, rel=0.05)
    found = widened_interval(METRICS["accuracy"], draws.mean(), draws, outcomes, None, 400, OUT_OF_BAG_SPREAD)
    exact = binomtest(int((truth == decisions).sum()), 400).proportion_ci()
    assert (found.low, found.high) == pytest.approx(tuple(exact), abs=0.006)


@pytest.mark.parametrize("count", [0, 1, 7, 120])
def test_the_gamma_interval_of_equal_terms_is_the_exact_poisson_interval(count):
    exact = chi2.ppf(0.025, 2 * count) / 2 if count else 0, chi2.ppf(0.975, 2 * count + 2) / 2
    assert gamma_interval(3 * count, 9 * count, 3) == pytest.approx(3 * np.array(exact))


def test_picking_among_many_guessers_gains_nothing():
    rng = np.random.default_rng(0)
    naive, corrected = [], []
    for _ in range(15):
        truth, decisions = rng.integers(2, size=100), rng.integers(2, size=(20, 100))
        pool = [guesses(truth, each) for each in decisions]
        draws = out_of_bag_scores(pool, METRICS["accuracy"], ["accuracy"], Bootstrap.of(np.arange(100)), 0)
        naive.append((decisions == truth).mean(axis=1).max())
        corrected.append(draws["accuracy"].mean())
    assert np.mean(naive) > 0.57
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.025)


def test_the_guard_widens_the_interval_of_a_perfect_score():
    truth = (np.arange(100) < 10).astype(int)
    perfect = guesses(truth, truth)
    for metric, rows in [("accuracy", 100), ("auc", 4 * 10 * 90 / 100), ("recall", 10)]:
        assert widened_interval(METRICS[metric], 1.0, np.ones(9), perfect, None, 100).low == pytest.approx(
            wilson(1, rows)[0]
        )
    # A row that it got wrong would cost -log(1e-6), and up to 3.69 such rows could have gone unseen.
    assert widened_interval(METRICS["log_loss"], 0.0, np.zeros(9), perfect, None, 100).high == pytest.approx(
        3.689 * 13.816 / 100, rel=1e-3
    )


def test_repeats_weights_and_groups_lower_the_effective_rows():
    rows = np.arange(200)
    outcomes = guesses(rows // 10 % 2, rows // 10 % 2)
    assert effective_rows(outcomes.take(np.tile(rows, 3)), np.tile(rows, 3), None, None) == 200
    assert effective_rows(outcomes, rows, (rows < 50) * 1.0, None) == 50
    assert 15 < effective_rows(outcomes, rows, None, rows // 10) <= 20
