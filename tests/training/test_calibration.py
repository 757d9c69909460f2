import numpy as np
import pytest
from scipy.optimize import lsq_linear, minimize
from scipy.special import log_softmax

from tenfold.runtime.scores import Link, calibrated, calibration_terms
from tenfold.training.calibration import CalibrationSet, _nonnegative_step, fit_blend, fit_calibrator


def noisy_scores(link, truth, strength, rng):
    margins = strength * np.eye(link.classes)[truth] + rng.normal(size=(len(truth), link.classes))
    return link.scores(np.exp(log_softmax(margins, axis=1)))


@pytest.mark.parametrize("classes", [2, 4])
def test_the_blend_minimizes_its_penalized_log_loss(classes):
    rng, link = np.random.default_rng(0), Link(classes)
    truth, weights = rng.integers(classes, size=300), rng.uniform(0.5, 2, 300)
    members = np.stack([noisy_scores(link, truth, strength, rng) for strength in (1.5, 0.7, -1)])
    evidence = CalibrationSet(link, link.indicators(truth), weights)
    prior = evidence.prior()

    def probabilities(point):
        return link.probabilities(prior + np.tensordot(point[:3], members - prior, 1) + point[3:])

    def objective(point):
        targets = (np.eye(classes)[truth] * weights.sum() + 0.3 / classes) / (weights.sum() + 0.3)
        loss = -weights @ (targets * np.log(probabilities(point))).sum(axis=1)
        return (
            loss + 20 * ((point[:3] - 1 / 3) ** 2).sum() + (1 if classes == 2 else 2) * (point[3:] ** 2).sum()
        )

    best = minimize(objective, np.zeros(3 + link.width), bounds=[(0, None)] * 3 + [(None, None)] * link.width)
    blend = fit_blend(members, evidence)
    assert blend.weights[2] == pytest.approx(0, abs=1e-9)
    assert link.probabilities(blend.apply(members)) == pytest.approx(probabilities(best.x), abs=2e-3)


def test_a_calibrator_never_turns_a_learner_round():
    rng, link = np.random.default_rng(0), Link(2)
    truth = (rng.random(500) < 0.2).astype(int)
    scores = noisy_scores(link, truth, -2, rng)
    calibrator = fit_calibrator(
        calibration_terms(scores, link), CalibrationSet(link, link.indicators(truth), np.ones(500))
    )
    assert link.probabilities(calibrated(scores, calibrator, link))[:, 1] == pytest.approx(
        truth.mean(), abs=0.01
    )


def test_a_member_that_buys_nothing_is_left_out_of_the_blend():
    rng, link = np.random.default_rng(0), Link(3)
    truth = rng.integers(3, size=90_000)
    first, second = (noisy_scores(link, truth, 1.2, rng) for _ in range(2))
    members = np.stack([first, second, first + rng.normal(0, 0.01, first.shape)])
    evidence = CalibrationSet(link, link.indicators(truth), np.ones(90_000))
    pruned, whole = fit_blend(members, evidence), fit_blend(members, evidence, 0)
    assert (np.count_nonzero(pruned.weights), np.count_nonzero(whole.weights)) == (2, 3) and pruned.weights[1]
    losses = [
        -np.log(link.probabilities(each.apply(members))[np.arange(90_000), truth]).mean()
        for each in (pruned, whole)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_bounded_newton_step_is_scipys(seed):
    rng = np.random.default_rng(seed)
    root, target, point = rng.normal(size=(30, 9)), rng.normal(size=30), rng.random(9)
    step = _nonnegative_step(point, root.T @ (root @ point - target), root.T @ root, 6)
    wanted = lsq_linear(root, target, ([0] * 6 + [-np.inf] * 3, np.inf), method="bvls").x
    assert point + step == pytest.approx(wanted, abs=1e-9)
