"""The weighted sums that metrics are made from, each worked out once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import rows
from tenfold.scoring.arithmetic import ratio, sum_by_group
from tenfold.scoring.counts import Counts
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.ranking import Steps


class Sums:
    """Outcomes under weights: none, (N,), or (B, N), which puts an axis of B first in every result."""

    def __init__(self, outcomes: Outcomes, weights: Array | None) -> None:
        self.outcomes = outcomes
        self.weights = None if weights is None else np.ascontiguousarray(weights, dtype=float)
        if self.weights is not None and self.weights.shape[-1] != len(outcomes.truth):
            raise ValueError(f"Weights of shape {self.weights.shape} do not fit {len(outcomes.truth)} rows.")
        self._steps: dict[int | None, Steps] = {}
        self._of_class: dict[tuple[object, int], Array] = {}

    @cached_property
    def total(self) -> Array:
        return np.asarray(float(len(self.outcomes.truth)) if self.weights is None else self.weights.sum(-1))

    def sum(self, by_row: Array) -> Array:
        return by_row.sum(axis=0, dtype=float) if self.weights is None else self.weights @ by_row

    def mean(self, by_row: Array) -> Array:
        return ratio(self.sum(by_row), self.total if by_row.ndim == 1 else self.total[..., None])

    def mean_of_cells(self, by_cell: Array) -> Array:
        """The mean of something that depends only on the true and the predicted class."""
        return ratio(self.cell_weights @ by_cell, self.cell_weights @ np.ones(by_cell.shape))

    @cached_property
    def cell_weights(self) -> Array:
        return self.outcomes.cells.weigh(self.weights)

    @cached_property
    def counts(self) -> Counts:
        if not self.outcomes.any_of:
            return self.outcomes.cells.counts(self.cell_weights, self.outcomes.beta)
        tp, fp, fn, tn = np.split(self.sum(self.outcomes.derived(rows.label_cells)), 4, axis=-1)
        return Counts(tp, fp, fn, tn, self.outcomes.beta)

    @cached_property
    def actual(self) -> Array:
        """The weight of each class in the truth."""
        outcomes = self.outcomes
        if outcomes.decisions is not None:
            return self.counts.actual
        if outcomes.any_of or self.weights is None:
            return self.sum(outcomes.membership)
        return sum_by_group(self.weights, outcomes.truth.astype(np.intp), outcomes.classes)

    def steps(self, of: int | None) -> Steps:
        """The ranking of one class against the rest; with None, of all classes pooled."""
        if of not in self._steps:
            self._steps[of] = self.outcomes.order(of).steps(self.weights)
        return self._steps[of]

    def fold_steps(self, of: int | None) -> list[Steps]:
        if self.outcomes.folds is None:
            return [self.steps(of)]
        return [order.steps(self.weights) for order in self.outcomes.fold_orders(of)]

    def of_class(self, formula: Callable[["Sums", int], Array], of: int) -> Array:
        """formula(self, of), kept so that the averages of a ranking metric share it."""
        if (formula, of) not in self._of_class:
            self._of_class[formula, of] = formula(self, of)
        return self._of_class[formula, of]
