"""Encoding of categories, at a width that stays bounded however many there are."""

import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.features.block import Block
from tenfold.features.outputs import Output
from tenfold.features.styles import Style

ALWAYS_KEPT = 30  # beyond the commonest few, a level needs RARE rows for a place of its own
RARE = 5


class CategoryEncoder:
    """Keeps each column's common levels and pools the rest. A level that is new counts as none of them."""

    def __init__(self, positions: list[int], style: Style) -> None:
        self.positions = positions
        self.style = style

    def fit(self, block: Block) -> "CategoryEncoder":
        # Each lookup has a slot for every level, then one for a gap and one for a new level (code -1).
        self.lookups_ = [self._lookup(block, position) for position in self.positions]
        return self

    def transform(self, block: Block) -> Matrix:
        codes = np.empty((len(block), len(self.positions)), dtype=np.int64)
        for index, (position, lookup) in enumerate(zip(self.positions, self.lookups_, strict=True)):
            codes[:, index] = lookup[_slots(block, position)]
        if not self.style.filled:
            return np.where(codes < 0, np.nan, codes)
        starts = np.cumsum([0, *(lookup.max() + 1 for lookup in self.lookups_)])
        rows, columns = np.nonzero(codes >= 0)
        places = (rows, starts[columns] + codes[rows, columns])
        return sparse.csr_matrix((np.ones(len(rows)), places), shape=(len(block), starts[-1]))

    def outputs(self, block: Block) -> list[Output]:
        outputs = []
        for position, lookup in zip(self.positions, self.lookups_, strict=True):
            column = block.columns[position]
            names = (*column.levels, "(missing)")
            members = [np.flatnonzero(lookup == code) for code in range(lookup.max() + 1)]
            levels = tuple(names[slots[0]] if len(slots) == 1 else "(a rare value)" for slots in members)
            if self.style.filled:
                outputs += [Output(column.name, "flag", (level,), position) for level in levels]
            else:
                outputs.append(Output(column.name, "categorical", levels, position))
        return outputs

    def _lookup(self, block: Block, position: int) -> Array:
        levels = len(block.columns[position].levels)
        counts = np.bincount(_slots(block, position), minlength=levels + 1)
        commonest = np.argsort(-counts[:levels], kind="stable")[: self.style.most_levels]
        needed = np.where(np.arange(len(commonest)) < ALWAYS_KEPT, 1, RARE)
        kept = np.sort(commonest[counts[commonest] >= needed])
        lookup = np.full(levels + 2, -1)
        lookup[np.flatnonzero(counts[:levels])] = len(kept)
        lookup[kept] = np.arange(len(kept))
        if self.style.filled and counts[levels]:
            lookup[levels] = lookup.max() + 1
        return lookup


def _slots(block: Block, position: int) -> Array:
    codes = block.values[:, position]
    return np.where(np.isnan(codes), len(block.columns[position].levels), codes).astype(np.int64)
