"""The conditions that a rule can be made of, laid out so that all of them are counted in one pass."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.features.cuts import frequency_cuts
from tenfold.learners.binning import bin_codes
from tenfold.learners.mixed_input import MISSING, Blocks

MOST_BINS = 256


@dataclass(frozen=True)
class Condition:
    """A test on one column of `Blocks`. None holds for a missing cell, but missing text lacks all terms."""

    kind: str
    column: int  # its position among the columns of that kind
    test: str  # "=", "<=" or ">"
    value: float

    def holds(self, cells: dict[str, Array]) -> Array:
        column = cells[self.kind][:, self.column]
        if self.test == "=":
            return column == self.value
        return column > self.value if self.test == ">" else column <= self.value


def cells_by_kind(blocks: Blocks) -> dict[str, Array]:
    """The dense columns that conditions test."""
    return {
        "continuous": blocks.continuous,
        "categorical": blocks.codes,
        "text": (blocks.terms > 0).toarray(),
    }


def without_redundant(conditions: list[Condition]) -> tuple[Condition, ...]:
    """A later bound on the same side of a column is always the tighter one, so it replaces the earlier."""
    return tuple({(each.kind, each.column, each.test): each for each in conditions}.values())


class ConditionTable:
    """Every candidate condition on the training rows, by number.

    Each bin or level of each column has a slot, and a condition is a run of neighbouring slots. So one
    histogram of the slots, summed cumulatively, counts the rows under every condition.
    """

    def __init__(self, blocks: Blocks, level_counts: list[int], weights: Array) -> None:
        self._columns: list[tuple[str, int, Array | None]] = []
        cells = cells_by_kind(blocks)
        codes = []
        for column, values in enumerate(blocks.continuous.T):
            cuts = frequency_cuts(values, weights, MOST_BINS)
            self._columns.append(("continuous", column, cuts))
            codes.append((bin_codes(values, cuts, MISSING), len(cuts) + 1))
        for column, levels in enumerate(level_counts):
            self._columns.append(("categorical", column, None))
            codes.append((blocks.codes[:, column], levels))
        for column, present in enumerate(cells["text"].T):
            self._columns.append(("text", column, np.zeros(1)))
            codes.append((present.astype(np.intp), 2))

        # Each column's slots begin with one for its missing cells, which no run includes.
        self._offsets = np.cumsum([1] + [width + 1 for _, width in codes])
        self._by_row = np.empty((len(weights), len(codes)), dtype=np.min_scalar_type(self._offsets[-1]))
        runs = [np.empty((3, 0), dtype=np.intp)]
        for owner, (column_codes, width) in enumerate(codes):
            self._by_row[:, owner] = column_codes + self._offsets[owner]
            first, last = _runs(width, ordered=self._columns[owner][2] is not None) + self._offsets[owner]
            runs.append(np.array([np.full(len(first), owner), first, last]))
        self._owner, self._first, self._last = np.hstack(runs)
        self._by_column = np.ascontiguousarray(self._by_row.T)
        self._weights = None if (weights == 1).all() else weights

    def __len__(self) -> int:
        return len(self._owner)

    def weight_under_each(self, rows: Array) -> Array:
        slots = self._by_row.take(rows, axis=0)
        weights = None if self._weights is None else self._weights[rows].repeat(slots.shape[1])
        reached = np.bincount(slots.ravel(), weights, self._offsets[-1]).cumsum()
        return reached[self._last] - reached[self._first - 1]

    def holds(self, number: int, rows: Array | slice) -> Array:
        slots = self._by_column[self._owner[number]][rows]
        return (slots >= int(self._first[number])) & (slots <= int(self._last[number]))

    def most_central(self, tied: Array) -> int:
        """The first of some equally good conditions; if it is a bound, moved to the middle of its gap."""
        first = tied[0]
        same_side = (self._first[tied] == self._first[first]) | (self._last[tied] == self._last[first])
        neighbours = tied[same_side & (tied - first == np.arange(len(tied)))]
        return int(neighbours[len(neighbours) // 2])

    def condition(self, number: int) -> Condition:
        owner = self._owner[number]
        kind, column, cuts = self._columns[owner]
        first, last = self._first[number] - self._offsets[owner], self._last[number] - self._offsets[owner]
        if cuts is None:
            return Condition(kind, column, "=", float(first))
        if first == 0:
            return Condition(kind, column, "<=", float(cuts[last]))
        return Condition(kind, column, ">", float(cuts[first - 1]))


def _runs(width: int, ordered: bool) -> Array:
    """The first and last codes of a column's conditions: each level, or both sides of each cut."""
    if not ordered:
        return np.array([np.arange(width), np.arange(width)])
    cuts = np.arange(width - 1)
    return np.hstack([[np.zeros_like(cuts), cuts], [cuts + 1, np.full_like(cuts, width - 1)]])
