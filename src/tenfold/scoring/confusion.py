"""The confusion count behind every metric of one-of decisions.

Only occupied cells are kept, so many classes and many draws never make a draws x classes x classes array.
"""

from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import sum_by_group
from tenfold.scoring.counts import Counts


class Cells:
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
        # The lesser of two subtractions is exactly 0 where it must be, so rounding defines nothing.
        tn = np.minimum(_of_other_classes(tp + fn) - fp, _of_other_classes(tp + fp) - fn)
        return Counts(tp, fp, fn, np.maximum(tn, 0), beta)


def _of_other_classes(weights: Array) -> Array:
    return weights.sum(-1, keepdims=True) - weights
