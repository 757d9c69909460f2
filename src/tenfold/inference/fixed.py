"""Estimates for predictions that were not selected on the rows that score them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import UNDEFINED, Estimate, effective_rows, guarded, wilson
from tenfold.inference.paired import Placements, auc_estimate
from tenfold.scoring.metrics import METRICS, Metric, Scorer
from tenfold.scoring.outcomes import Outcomes


def fixed_estimates(
    outcomes: Outcomes,
    metrics: Sequence[str],
    rows: Array,
    weights: Array | None,
    groups: Array | None,
    seed: int,
    enough_draws: float = math.inf,
) -> dict[str, Estimate]:
    """Plain values with 95% intervals. A metric that does not apply to the outcomes is undefined.

    `rows`, `weights` and `groups` have an entry for each prediction. A row's repeats, and a group, are
    resampled whole.
    """
    scorer = Scorer(outcomes, weights)
    apply = [name for name in metrics if name in METRICS and not METRICS[name].obstacle(outcomes)]
    values = {name: value for name in apply if not math.isnan(value := float(scorer.value(name)))}
    estimates = dict.fromkeys(metrics, UNDEFINED)
    if not values:
        return estimates
    sample = Bootstrap.of(rows if groups is None else groups, weights)
    if is_simple(sample):
        for name in list(values):
            if estimate := _by_formula(METRICS[name], values[name], outcomes):
                estimates[name] = estimate
                del values[name]
    if values:
        effective = effective_rows(outcomes, rows, weights, groups)
        draws = drawn_values(outcomes, list(values), sample, seed, enough_draws)
        for (name, value), drawn in zip(values.items(), draws, strict=True):
            # Adding the value keeps a metric that no draw defines, and leaves its interval to the guard.
            estimates[name] = guarded(
                METRICS[name], value, np.append(drawn, value), outcomes, weights, effective
            )
    return estimates


def is_simple(sample: Bootstrap) -> bool:
    """Whether the predictions are independent and equally weighted."""
    return sample.size == len(sample.units) and (sample.weights is None or not np.ptp(sample.weights))


def drawn_values(
    outcomes: Outcomes, metrics: Sequence[str], sample: Bootstrap, seed: int, enough_draws: float = math.inf
) -> Array:
    """(metrics, draws). One seed gives the same draws for every model."""
    batches, done = [], 0
    for drawn, _ in sample.draws(seed):
        scorer = Scorer(outcomes, drawn)
        batches.append(np.array([scorer.value(name) for name in metrics]))
        done += len(drawn)
        if done >= enough_draws:
            break
    return np.hstack(batches)


def _by_formula(metric: Metric, value: float, outcomes: Outcomes) -> Estimate | None:
    """The interval for independent, equally weighted rows, if the metric has a formula for it."""
    if metric.interval == "delong" and (outcomes.folds is None or not np.ptp(outcomes.folds)):
        placements = Placements.of(outcomes)
        return None if placements is None else replace(auc_estimate(placements), value=value)
    # An average over labels is no share of rows, since a row has several.
    if metric.interval != "wilson" or (metric.average and outcomes.any_of):
        return None
    count = len(outcomes.truth)
    if metric.support != "rows":
        side = outcomes.truth if metric.support in ("positives", "negatives") else outcomes.decisions
        members = int(np.count_nonzero(side == outcomes.positive))
        count = members if metric.support in ("positives", "predicted") else count - members
    low, high = wilson(value, count)
    return Estimate(value, min(low, value), max(high, value))
