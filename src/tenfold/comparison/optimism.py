"""Harrell's correction for optimism, under the bootstrap: each resample's model on the original rows.

It takes a model to fit its own rows as well in a resample as in the table, as a linear one does.
Out-of-bag rows alone speak of a model that had a third fewer rows.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from tenfold.comparison.leaderboard import ScoredModel
from tenfold.comparison.trial import Trial
from tenfold.inference.intervals import UNDEFINED, Estimate
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.training.objective import Objective


def on_the_original_rows(model: ScoredModel, trials: Sequence[Trial], objective: Objective) -> list[Scorer]:
    """One for each resample. There are none under another scheme, or for a model that is not linear."""
    held, spec, task = model.held, model.spec, model.held.task
    if held.plan.scheme != "bootstrap" or {each.learner.linear for each in spec.candidates} != {True}:
        return []
    fits, scorers = {trial.candidate.name: trial.fits for trial in trials}, []
    for split in held.plan.splits[: held.done]:
        copies = np.bincount(split.training_rows(len(task.truth)))
        sampled = split.sampled_rows(len(task.truth))
        # The scored sample of the drawn rows stands for each of them once.
        weights = np.append(np.ones(len(split.test)), copies.sum() / len(sampled) / copies[sampled])
        rows = np.append(split.test, sampled)
        raw = [fits[each.name][split].scores[: len(rows)] for each in spec.candidates]
        probabilities = spec.probabilities(raw, held.link)
        amounts = None if task.amounts is None else task.amounts[rows]
        decisions = spec.rule.decide(probabilities, amounts)
        outcomes = objective.outcomes(task.truth[rows], probabilities, decisions, None, amounts)
        scorers.append(Scorer(outcomes, weights if task.weights is None else weights * task.weights[rows]))
    return scorers


def less_pessimism(
    estimates: dict[str, Estimate], originals: Sequence[Scorer], model: ScoredModel
) -> dict[str, Estimate]:
    """Each interval also covers itself as moved to Harrell's estimate."""
    widened = dict(estimates)
    for name, estimate in estimates.items():
        value, low, high = astuple(estimate)
        found = [each for scorer in originals if not math.isnan(each := float(scorer.value(name)))]
        if found and low is not None:
            shift, (least, most) = np.median(found) - value, METRICS[name].range_on(model.outcomes)
            ends = max(min(low, low + shift), least), min(max(high, high + shift), most)
            widened[name] = Estimate(value, *map(float, ends))
    return widened


def corrected_slope(originals: Sequence[Scorer]) -> Estimate:
    slopes = np.array([scorer.value("calibration_slope") for scorer in originals], dtype=float)
    if len(slopes) < 2 or not (slopes > 0).all():
        return UNDEFINED
    value, reach = float(slopes.mean()), math.exp(Z * np.log(slopes).std(ddof=1))
    return Estimate(value, value / reach, value * reach)
