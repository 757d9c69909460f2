"""Tables of how much of each class has each value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from tenfold.arrays import Array

MOST_CELLS = 4_000_000  # columns are taken in batches whose arrays stay about this size


@dataclass(frozen=True, eq=False)
class Classes:
    """Each row's class under each head. Any-of has a two-class head for each label; other tasks have one."""

    codes: Array  # (rows, heads)
    count: int
    weights: Array

    @classmethod
    def of(cls, truth: Array, weights: Array | None) -> "Classes":
        present, codes = np.unique(truth, return_inverse=True)
        weights = np.ones(len(truth)) if weights is None else weights
        return cls(codes.reshape(len(truth), -1), len(present), weights)

    @property
    def heads(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> "Classes":
        return Classes(self.codes[rows], self.count, self.weights[rows])

    def tables(self, levels: Array, size: int, amounts: Array | float = 1.0) -> Array:
        """From (rows, columns) codes below `size`, weighted sums by (column, level, head, class)."""
        columns = levels.shape[1]
        cells = (levels + np.arange(columns) * size) * self.count
        weights = np.broadcast_to(self.weights[:, None] * amounts, cells.shape).ravel()
        length = columns * size * self.count
        by_head = [np.bincount((cells + head[:, None]).ravel(), weights, length) for head in self.codes.T]
        return np.stack([table.reshape(columns, size, self.count) for table in by_head], axis=2)

    def by_value(self, values: Array) -> tuple[Array, Array]:
        """One column's sorted distinct values and their table. Gaps and rows of no weight are left out."""
        known = ~np.isnan(values) & (self.weights > 0)
        distinct, levels = np.unique(values[known], return_inverse=True)
        return distinct, self.take(known).tables(levels[:, None], len(distinct))[0]


def bits(counts: Array) -> Array:
    """The entropy of the last axis times its total: the bits needed to name every row's class."""
    totals = counts.sum(axis=-1)
    return (xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1)) / np.log(2)


def ratio(above: Array, below: Array) -> Array:
    """A quotient in which an empty cell, level or class adds nothing."""
    return above / np.where(below > 0, below, np.inf)


def batches(positions: Array, cells_each: int) -> list[Array]:
    step = max(1, MOST_CELLS // max(cells_each, 1))
    return [positions[start : start + step] for start in range(0, len(positions), step)]
