"""The verdict's estimates of calibration: of the delivered model, which the held-out rows never met."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from tenfold.comparison.leaderboard import ScoredModel
from tenfold.comparison.race import Trial
from tenfold.inference.intervals import UNDEFINED, Estimate, fixed_estimates
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.calibration import slope

SLOPE, INTERCEPT, RATIO = "calibration_slope", "calibration_intercept", "observed_expected"
LEAST_SURE = 0.8  # the slope's margin of error over the slope: beyond it, no upper end can be given


def calibration_estimates(
    model: ScoredModel, trials: Sequence[Trial], names: Sequence[str], beats_baseline: bool, seed: int
) -> dict[str, Estimate]:
    held = model.held
    estimates = fixed_estimates(model.outcomes, names, held.rows, held.weights, held.groups, seed)
    if any(model.spec.calibrators) or model.spec.blend or not model.spec.candidates:
        estimates = {name: _around_the_ideal(name, each) for name, each in estimates.items()}
    if SLOPE in estimates and held.plan.scheme == "bootstrap":
        estimates[SLOPE] = _less_optimism(model, trials)
    if SLOPE in estimates and not beats_baseline:  # a lucky winner's looks good, and may be 0 or anything
        estimates[SLOPE] = Estimate(estimates[SLOPE].value, None, None)
    return estimates


def _around_the_ideal(name: str, estimate: Estimate) -> Estimate:
    """The final calibrator is fitted to all held-out rows, so it misses the ideal by their sampling error."""
    value, low, high = astuple(estimate)
    if low is None:
        return estimate
    if name == SLOPE:  # the calibrator divides by the slope that it found
        error = (high - low) / 2 / value if value > 0 else math.inf
        if error > LEAST_SURE:
            return Estimate(value, None, None)
        least, most = 1 / (1 + error), 1 / (1 - error)
    elif name == INTERCEPT:
        least, most = low - value, high - value
    else:
        least, most = low / value, high / value
    return Estimate(value, min(low, least), max(high, most))


def _less_optimism(model: ScoredModel, trials: Sequence[Trial]) -> Estimate:
    """Harrell's correction: the mean slope of each resample's model on the original rows.

    That takes the apparent slope to be the same in a resample as in the table, as it is for a linear model.
    Out-of-bag rows alone would give that of a model with a third fewer rows.
    """
    held, spec = model.held, model.spec
    if not (spec.candidates and all(each.learner.linear for each in spec.candidates)):
        return UNDEFINED
    task, fits, found = held.task, {trial.candidate.name: trial.fits for trial in trials}, []
    for split in held.plan.splits[: held.done]:
        copies = np.bincount(split.training_rows(len(task.truth)))
        sampled = split.sampled_rows(len(task.truth))
        # The scored sample of the drawn rows stands for each of them once.
        weights = np.append(np.ones(len(split.test)), copies.sum() / len(sampled) / copies[sampled])
        rows = np.append(split.test, sampled)
        weights = weights if task.weights is None else weights * task.weights[rows] / task.weights.mean()
        raw = [fits[each.name][split].scores[: len(rows)] for each in spec.candidates]
        outcomes = replace(
            model.outcomes, truth=task.truth[rows], probabilities=spec.probabilities(raw, held.link)
        )
        found.append(slope(outcomes, weights).value)
    slopes = np.array(found)
    if len(slopes) < 2 or not (slopes > 0).all():
        return UNDEFINED
    value, reach = float(slopes.mean()), math.exp(Z * np.log(slopes).std(ddof=1))
    return Estimate(value, value / reach, value * reach)
