"""95% intervals, and the guard that keeps a bootstrap interval honest where few mistakes were seen."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tenfold.arrays import Array
from tenfold.scoring.metrics import Metric
from tenfold.scoring.outcomes import Outcomes

Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None


UNDEFINED = Estimate(None, None, None)


def wilson(share: float, count: float) -> tuple[float, float]:
    if count <= 0:
        return 0.0, 1.0
    share = min(max(share, 0.0), 1.0)
    middle = share + Z**2 / (2 * count)
    reach = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return max((middle - reach) / (1 + Z**2 / count), 0.0), min((middle + reach) / (1 + Z**2 / count), 1.0)


def effective_rows(outcomes: Outcomes, rows: Array, weights: Array | None, groups: Array | None) -> float:
    """How many independent, equally weighted rows the predictions are worth. Repeats add none."""
    first = np.unique(rows, return_index=True)[1]
    weights = np.ones(len(first)) if weights is None else weights[first]
    if not weights.any():
        return 0.0
    count = weights.sum() ** 2 / (weights**2).sum()
    if groups is None:
        return float(count)
    # Korn and Graubard's method: divide by the design effect, and allow for its few degrees of freedom.
    codes = np.unique(groups[first], return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    floor = min(totals.sum() ** 2 / (totals**2).sum(), count)
    right = (
        np.ones(len(first)) if outcomes.decisions is None else (outcomes.truth == outcomes.decisions)[first]
    )
    signs = [right.reshape(len(first), -1).mean(axis=1), *outcomes.membership[first].T]
    sizes = [_size_by_variance(sign, weights, codes) for sign in signs]
    # A model that made no mistake says nothing of how its mistakes cluster; the classes' clustering does.
    by_classes = np.mean([size for size in sizes[1:] if size is not None] or [floor])
    size = max(min(count, by_classes, sizes[0] or count), floor)
    return float(size * (Z / stdtrit(max(len(totals) - 1, 1), 0.975)) ** 2)


def _size_by_variance(values: Array, weights: Array, groups: Array) -> float | None:
    if values.min() == values.max():
        return None
    deviations = values - np.average(values, weights=weights)
    of_the_mean = (np.bincount(groups, weights * deviations) ** 2).sum() / weights.sum() ** 2
    return float(np.average(deviations**2, weights=weights) / max(of_the_mean, 1e-12))


def guarded(
    metric: Metric, value: float, draws: Array, outcomes: Outcomes, weights: Array | None, rows: float
) -> Estimate:
    """The draws' percentile interval, widened by what `rows` effective rows could have failed to show."""
    draws = draws[~np.isnan(draws)]
    if math.isnan(value) or not len(draws) or not rows:
        return UNDEFINED
    low, high = np.percentile(draws, [2.5, 97.5])
    least, most = metric.bounds
    if metric.row_allowance:
        below, above = metric.row_allowance
        return Estimate(
            value, float(max(min(low, value) - below / rows, least)), float(max(high, value) + above / rows)
        )
    if math.isinf(most) and outcomes.costs is not None:
        least, most = float(outcomes.costs.min()), float(outcomes.costs.max())
    ends = wilson((value - least) / (most - least), rows * _supporting_share(metric, outcomes, weights))
    lowest, highest = (least + end * (most - least) for end in ends)
    return Estimate(value, float(min(low, lowest)), float(max(high, highest)))


def _supporting_share(metric: Metric, outcomes: Outcomes, weights: Array | None) -> float:
    """The share of the rows on which the metric's precision rests."""
    shares = np.average(outcomes.membership, axis=0, weights=weights)
    if metric.support == "balanced":
        present = shares[shares > 0]
        return float(min(len(present) ** 2 / (1 / present).sum(), 1)) if len(present) else 0.0
    if metric.support == "rows" or outcomes.positive is None:
        return 1.0
    predicted = 1.0
    if outcomes.decisions is not None:
        predicted = float(np.average(outcomes.decisions == outcomes.positive, weights=weights))
    positives = float(shares[outcomes.positive])
    by_support = {"positives": positives, "negatives": 1 - positives, "predicted": predicted}
    return by_support.get(metric.support, 1 - predicted)


def bayes_error_upper_bound(error: float, rows: float) -> float:
    """From a model's held-out error on `rows` effective rows. No classifier beats the Bayes classifier.

    Wilson's upper limit on half the rows: the folds share training rows, and the model was picked as best.
    """
    return float(wilson(error, rows / 2)[1])
