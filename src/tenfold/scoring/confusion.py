"""The confusion matrix, and the metrics of its counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import dot, ratio, sum_by_group


@dataclass(frozen=True, eq=False)
class Counts:
    """Weighted counts of one class against the rest. The last axis runs over classes, or over thresholds."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array
    beta: float

    @property
    def actual(self) -> Array:
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp

    @property
    def negatives(self) -> Array:
        return self.tn + self.fp

    @property
    def rejected(self) -> Array:
        return self.tn + self.fn

    def pooled(self) -> "Counts":
        """The counts summed over classes."""
        return Counts(self.tp.sum(-1), self.fp.sum(-1), self.fn.sum(-1), self.tn.sum(-1), self.beta)


def accuracy(counts: Counts) -> Array:
    return ratio(counts.tp + counts.tn, counts.actual + counts.negatives)


def error(counts: Counts) -> Array:
    return ratio(counts.fp + counts.fn, counts.actual + counts.negatives)


def precision(counts: Counts) -> Array:
    return ratio(counts.tp, counts.predicted)


def recall(counts: Counts) -> Array:
    return ratio(counts.tp, counts.actual)


def specificity(counts: Counts) -> Array:
    return ratio(counts.tn, counts.negatives)


def false_positive_rate(counts: Counts) -> Array:
    return ratio(counts.fp, counts.negatives)


def npv(counts: Counts) -> Array:
    return ratio(counts.tn, counts.rejected)


def f1(counts: Counts) -> Array:
    return ratio(2 * counts.tp, counts.actual + counts.predicted)


def f_beta(counts: Counts) -> Array:
    squared = counts.beta**2
    return ratio((1 + squared) * counts.tp, squared * counts.actual + counts.predicted)


def balanced_accuracy(counts: Counts) -> Array:
    return (recall(counts) + specificity(counts)) / 2


def mcc(counts: Counts) -> Array:
    spread = np.sqrt(counts.actual * counts.negatives) * np.sqrt(counts.predicted * counts.rejected)
    return np.clip(ratio(_covariance(counts), spread), -1, 1)


def kappa(counts: Counts) -> Array:
    by_chance = counts.actual * counts.rejected + counts.predicted * counts.negatives
    return ratio(2 * _covariance(counts), by_chance)


def overall_accuracy(counts: Counts) -> Array:
    return recall(counts.pooled())


def overall_error(counts: Counts) -> Array:
    return ratio(counts.fn.sum(-1), counts.actual.sum(-1))


def overall_balanced_accuracy(counts: Counts) -> Array:
    present = np.count_nonzero(counts.actual, axis=-1)
    return ratio(np.nansum(recall(counts), axis=-1), np.where(present > 1, present, 0))


def overall_mcc(counts: Counts) -> Array:
    spread = np.sqrt(dot(counts.actual, counts.negatives) * dot(counts.predicted, counts.rejected))
    return np.clip(ratio(_covariance(counts).sum(-1), spread), -1, 1)


def overall_kappa(counts: Counts) -> Array:
    return ratio(_covariance(counts).sum(-1), dot(counts.actual, counts.rejected))


def _covariance(counts: Counts) -> Array:
    """Of being in the class and being predicted so, times the squared total."""
    return counts.tp * counts.tn - counts.fp * counts.fn


class ConfusionCells:
    """The pairs of true and predicted class that occur."""

    def __init__(self, truth: Array, decisions: Array, classes: int) -> None:
        self._classes = classes
        self._codes = np.multiply(truth, classes, dtype=np.intp)
        self._codes += decisions.astype(np.intp, copy=False)
        rows = np.bincount(self._codes)
        self._occupied = np.flatnonzero(rows)
        self._rows = rows[self._occupied].astype(float)
        self.true, self.predicted = np.divmod(self._occupied, classes)

    @cached_property
    def _cell_of_row(self) -> Array:
        return np.searchsorted(self._occupied, self._codes)

    def weigh(self, weights: Array | None) -> Array:
        """The weight in each cell."""
        if weights is None:
            return self._rows
        return sum_by_group(weights, self._cell_of_row, len(self._occupied))

    def counts(self, cell_weights: Array, beta: float) -> Counts:
        """Each class against the rest."""
        right = cell_weights * (self.true == self.predicted)
        wrong = cell_weights - right
        tp = sum_by_group(right, self.true, self._classes)
        fn = sum_by_group(wrong, self.true, self._classes)
        fp = sum_by_group(wrong, self.predicted, self._classes)
        # Rounding could leave a tiny tn where it must be 0. One of these two ways gives exactly 0 there.
        tn = np.minimum(_of_other_classes(tp + fn) - fp, _of_other_classes(tp + fp) - fn)
        return Counts(tp, fp, fn, np.maximum(tn, 0), beta)

    def agreement(self, paths: Array) -> Array:
        """(cells, depth): whether the predicted path in a hierarchy is right down to each level."""
        # Two branches that both skip a level do not agree there.
        return np.logical_and.accumulate(paths[self.true] == paths[self.predicted], axis=1)

    def node_counts(self, paths: Array, cell_weights: Array, beta: float) -> Counts:
        """Nodes on both paths, on the predicted one only and on the true one only, summed over rows."""
        agreed, true, predicted = self.agreement(paths), paths[self.true] >= 0, paths[self.predicted] >= 0
        tp, fp, fn = (
            cell_weights @ nodes.sum(axis=1) for nodes in (agreed & true, ~agreed & predicted, ~agreed & true)
        )
        return Counts(tp, fp, fn, np.zeros_like(tp), beta)


def _of_other_classes(weights: Array) -> Array:
    return weights.sum(-1, keepdims=True) - weights
