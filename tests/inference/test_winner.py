import numpy as np
import pytest
from scipy.stats import binomtest

from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import effective_rows, widened_interval, wilson
from tenfold.inference.selection import leave_one_out_selection, out_of_bag_scores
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


def test_each_group_is_answered_by_the_winner_of_the_other_groups():
    rng = np.random.default_rng(0)
    truth, decisions, groups = rng.integers(2, size=36), rng.integers(2, size=(40, 36)), np.arange(36) // 3
    winners = [(decisions == truth)[:, groups != group].sum(axis=1).argmax() for group in groups]
    pool = [guesses(truth, each) for each in decisions]
    picked = leave_one_out_selection(pool, METRICS["accuracy"], Bootstrap.of(groups))
    assert len(set(winners)) > 1
    assert picked.decisions.tolist() == decisions[winners, np.arange(36)].tolist()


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
    assert widened_interval(
        METRICS["log_loss"], 0.1, np.full(9, 0.1), perfect, None, 100
    ).high == pytest.approx(0.24)


def test_repeats_weights_and_groups_lower_the_effective_rows():
    rows = np.arange(200)
    outcomes = guesses(rows // 10 % 2, rows // 10 % 2)
    assert effective_rows(outcomes.take(np.tile(rows, 3)), np.tile(rows, 3), None, None) == 200
    assert effective_rows(outcomes, rows, (rows < 50) * 1.0, None) == 50
    assert 15 < effective_rows(outcomes, rows, None, rows // 10) <= 20
