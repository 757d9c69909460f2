"""Any metric of one model's outcomes, under one set of weights or many at once."""

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.scoring import hierarchy
from tenfold.scoring.metrics import find_metric, named
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.sums import Sums


class Tally:
    """Weights are None, (N,), or (B, N) for B draws or folds, which puts an axis of B first in results."""

    def __init__(self, outcomes: Outcomes, weights: Array | None = None) -> None:
        self.outcomes = outcomes
        self._sums = Sums(outcomes, weights)

    def value(self, name: str) -> Array:
        """The metric, of shape () or (B,). NaN where it is undefined."""
        return np.array(find_metric(name, self.outcomes).compute(self._sums), dtype=float)

    def by_class(self, base_name: str) -> Array:
        """(..., classes): the metric for each class against the rest."""
        metric = named(base_name) or find_metric(base_name, self.outcomes)
        if metric.by_class is None:
            raise TenfoldError(f'The metric "{metric.name}" has no value for each class.')
        return metric.by_class(self._sums)

    def confusion(self) -> Array:
        """(..., true, predicted): weighted counts of one-of decisions."""
        if self.outcomes.any_of:
            raise TenfoldError("A confusion matrix needs exactly one class a row.")
        cells, classes = self.outcomes.cells, self.outcomes.classes
        matrix = np.zeros((*self._sums.total.shape, classes, classes))
        matrix[..., cells.true, cells.predicted] = self._sums.cell_weights
        return matrix

    def level_accuracy(self) -> Array:
        """(..., depth): the share of rows that are right down to each level of the hierarchy."""
        return hierarchy.level_accuracy(self._sums)

    def why_undefined(self, name: str) -> str:
        """The reason for a NaN, as a clause that can follow "undefined because"."""
        metric = named(name) or find_metric(name, self.outcomes)
        if obstacle := metric.obstacle(self.outcomes):
            return f"it {obstacle}"
        if not self._sums.total.any():
            return "there are no rows"
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return metric.undefined_in_folds
        return metric.undefined

    def why_undefined_for_class(self, base_name: str) -> str:
        """The same for a NaN of `by_class`."""
        metric = named(base_name) or find_metric(base_name, self.outcomes)
        if self.outcomes.folds is not None and metric.undefined_in_folds:
            return "no fold holds both a row of this class and a row of another"
        if metric.name in ("auc", "balanced_accuracy"):
            return "no row, or every row, belongs to this class"
        if metric.support == "balanced":
            return "this class is true of no row or of all, or predicted for none or for all"
        return metric.undefined.replace("the positive class", "this class")
