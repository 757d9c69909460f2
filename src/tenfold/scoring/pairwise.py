"""Hand and Till's AUC, which sets each class against each other class."""

from itertools import permutations

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import ranking
from tenfold.scoring.arithmetic import ratio
from tenfold.scoring.order import Order, orders_within
from tenfold.scoring.outcomes import Outcomes, required
from tenfold.scoring.sums import Sums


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
