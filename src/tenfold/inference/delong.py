"""DeLong's variance of an AUC, and his test of two AUCs on the same independent, unweighted rows."""

import math
from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.inference.intervals import Estimate, Z, wilson
from tenfold.scoring.outcomes import Outcomes, required

# With fewer rows' worth of misordered pairs than this, the normal interval is too narrow.
FEWEST_MISORDERED = 10


@dataclass(frozen=True, eq=False)
class Placements:
    """For each row, the share of the other class with which it is in order. A tie counts half."""

    positives: Array
    negatives: Array

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Placements | None":
        """None unless each class has two rows, which a variance needs."""
        if outcomes.probabilities is None:
            scores = required(outcomes.ranking, "scores")
        else:
            scores = outcomes.probabilities[:, outcomes.positive]
        is_positive = outcomes.truth == outcomes.positive
        positives, negatives = scores[is_positive], scores[~is_positive]
        if min(len(positives), len(negatives)) < 2:
            return None
        return cls(_share_below(positives, negatives), 1 - _share_below(negatives, positives))

    def __sub__(self, other: "Placements") -> "Placements":
        return Placements(self.positives - other.positives, self.negatives - other.negatives)

    @property
    def mean(self) -> float:
        return float(self.positives.mean())

    @property
    def variance(self) -> float:
        return float(sum(side.var(ddof=1) / len(side) for side in (self.positives, self.negatives)))


@dataclass(frozen=True)
class DeLong:
    """The statistic and p-value are None where the AUCs differ by an amount that has no variance."""

    difference: Estimate
    statistic: float | None
    p_value: float | None


def auc_estimate(placements: Placements) -> Estimate:
    auc, reach = placements.mean, Z * math.sqrt(placements.variance)
    low, high = max(auc - reach, 0.0), min(auc + reach, 1.0)
    rows = 4 / (1 / len(placements.positives) + 1 / len(placements.negatives))
    if reach < 1e-12 or rows * min(auc, 1 - auc) < FEWEST_MISORDERED:
        lowest, highest = wilson(auc, rows)
        low, high = min(low, lowest), max(high, highest)
    return Estimate(auc, low, high)


def delong(first: Placements, second: Placements) -> DeLong:
    gaps = first - second
    gap, error = gaps.mean, math.sqrt(gaps.variance)
    if error < 1e-12:
        same = abs(gap) < 1e-12
        return DeLong(Estimate(gap, None, None), 0.0 if same else None, 1.0 if same else None)
    statistic = gap / error
    difference = Estimate(gap, max(gap - Z * error, -1.0), min(gap + Z * error, 1.0))
    return DeLong(difference, statistic, math.erfc(abs(statistic) / math.sqrt(2)))


def _share_below(scores: Array, others: Array) -> Array:
    ordered = np.sort(others)
    below, through = np.searchsorted(ordered, scores), np.searchsorted(ordered, scores, side="right")
    return (below + through) / (2 * len(others))
