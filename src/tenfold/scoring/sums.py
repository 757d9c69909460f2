"""The weighted sums that metrics are made from, each worked out once."""

from collections.abc import Callable
from functools import cached_property
from itertools import permutations

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import losses, ranking
from tenfold.scoring.arithmetic import ratio, sum_by_group
from tenfold.scoring.confusion import Counts
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.scoring.ranking import Order, RankCounts, orders_within


class Sums:
    """Outcomes under weights: none, (N,), or (B, N), which puts an axis of B first in every result."""

    def __init__(self, outcomes: Outcomes, weights: Array | None) -> None:
        self.outcomes = outcomes
        self.weights = None if weights is None else np.ascontiguousarray(weights, dtype=float)
        if self.weights is not None and self.weights.shape[-1] != len(outcomes.truth):
            raise ValueError(f"Weights of shape {self.weights.shape} do not fit {len(outcomes.truth)} rows.")
        self._steps: dict[int | None, RankCounts] = {}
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
        tp, fp, fn, tn = np.split(self.sum(self.outcomes.derived(losses.label_cells)), 4, axis=-1)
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

    def steps(self, of: int | None) -> RankCounts:
        """The ranking of one class against the rest; with None, of all classes pooled."""
        if of not in self._steps:
            self._steps[of] = self.outcomes.order(of).steps(self.weights)
        return self._steps[of]

    def fold_steps(self, of: int | None) -> list[RankCounts]:
        if self.outcomes.folds is None:
            return [self.steps(of)]
        return [order.steps(self.weights) for order in self.outcomes.fold_orders(of)]

    def of_class(self, formula: Callable[["Sums", int], Array], of: int) -> Array:
        """formula(self, of), kept so that the averages of a ranking metric share it."""
        if (formula, of) not in self._of_class:
            self._of_class[formula, of] = formula(self, of)
        return self._of_class[formula, of]


def level_accuracy(sums: Sums) -> Array:
    """(..., depth): the share of rows whose predicted path is right down to each level."""
    return sums.mean_of_cells(_agreement(*_paths(sums)))


def node_counts(sums: Sums) -> Counts:
    """Nodes on both paths, on the predicted one only and on the true one only, summed over rows."""
    true, predicted = _paths(sums)
    agreed = _agreement(true, predicted)
    tp, fp, fn = (
        sums.cell_weights @ nodes.sum(axis=1)
        for nodes in (agreed & (true >= 0), ~agreed & (predicted >= 0), ~agreed & (true >= 0))
    )
    return Counts(tp, fp, fn, np.zeros_like(tp), sums.outcomes.beta)


def _paths(sums: Sums) -> tuple[Array, Array]:
    paths, cells = required(sums.outcomes.paths, "levels of a hierarchy"), sums.outcomes.cells
    return paths[cells.true], paths[cells.predicted]


def _agreement(true: Array, predicted: Array) -> Array:
    # Two branches that both skip a level do not agree there.
    return np.logical_and.accumulate(true == predicted, axis=1)


def hand_till(sums: Sums) -> Array:
    """The mean over ordered pairs of classes, leaving out those that have no AUC."""
    total, pairs = np.zeros(sums.total.shape), np.zeros(sums.total.shape)
    for orders in filter(None, sums.outcomes.derived(_orders_of_pairs)):
        auc = ranking.auc([order.steps(sums.weights) for order in orders])
        total += np.nan_to_num(auc)
        pairs += ~np.isnan(auc)
    return ratio(total, pairs)


def _orders_of_pairs(outcomes: Outcomes) -> list[list[Order]]:
    """For each pair, an order in each fold of the two classes' rows, by the first class's probability."""
    probabilities, truth = required(outcomes.probabilities, "probabilities"), outcomes.truth
    folds = np.zeros(len(truth), dtype=int) if outcomes.folds is None else outcomes.folds
    members = {code: np.flatnonzero(truth == code) for code in np.unique(truth)}
    orders = []
    for first, second in permutations(members, 2):
        rows = np.concatenate([members[first], members[second]])
        orders.append(orders_within(folds[rows], probabilities[rows, first], truth[rows] == first, rows))
    return orders
