"""Choosing columns for most relevance and least redundancy (mRMR)."""

import numpy as np

from tenfold.arrays import Array
from tenfold.features.contingency import Classes, bits, ratio
from tenfold.features.scores import Score, associations
from tenfold.features.views import Views

MOST_ROWS = 2000  # enough to tell whether two columns say the same
MOST_LEVELS = 32


def diverse_columns(score: Score, views: Views, weights: Array, count: int) -> Array:
    """Picks in turn the column whose merit is highest once the share that an earlier pick has is taken off.

    A share suits all three scores, which the usual difference of mutual informations does not.
    """
    rows = np.flatnonzero(weights > 0)
    if len(rows) > MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
    ranking = np.argsort(-score.merit, kind="stable")  # so that a tie goes to the better column
    cells = np.ix_(rows, score.view[ranking])
    overlap = _Overlap(views.levels[cells], views.numbers[cells], weights[rows] / weights[rows].mean())
    merit, repeated = score.merit[ranking].clip(min=0), np.zeros(len(ranking))
    picked = [0]
    while len(picked) < count:
        repeated = np.maximum(repeated, overlap.shared_with(picked[-1]))
        worth = merit * (1 - repeated) - 1e-12 * repeated
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
    return ranking[picked]


class _Overlap:
    def __init__(self, levels: Array, numbers: Array, weights: Array) -> None:
        for column in np.flatnonzero(levels.max(axis=0) >= MOST_LEVELS):
            ranks = np.argsort(np.argsort(-np.bincount(levels[:, column]), kind="stable"))
            levels[:, column] = ranks[levels[:, column]].clip(max=MOST_LEVELS - 1)
        self.levels, self.weights = levels, weights
        counts = Classes.of(np.zeros(len(levels)), weights).tables(levels, levels.max() + 1)
        self.entropy = bits(counts[:, :, 0, 0]) / len(levels)
        weighted = numbers * np.sqrt(weights)[:, None]
        self.directions = ratio(weighted, np.linalg.norm(weighted, axis=0))

    def shared_with(self, column: int) -> Array:
        """The share of each column's entropy, or of its variance if that is more, that `column` explains."""
        other = Classes.of(self.levels[:, column], self.weights)
        _, information, levels, present = associations(self.levels, other)[:, :, 0]
        chance = (levels - 1) * (present - 1) / (2 * len(self.levels) * np.log(2))
        of_entropy = ratio(information - chance, self.entropy - chance)
        of_variance = (self.directions[:, column] @ self.directions) ** 2
        return np.maximum(of_entropy, of_variance).clip(0, 1)
