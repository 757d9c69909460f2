"""Kerber's ChiMerge: join the two most alike neighbouring intervals until all neighbours differ."""

import numpy as np
from scipy.special import chdtri

from tenfold.arrays import Array
from tenfold.features.contingency import Classes, batches, ratio
from tenfold.features.cuts import cuts_after, equal_shares

SIGNIFICANCE = 0.05
MOST_AT_START = 1000  # a column with more intervals than this starts from bins of equal frequency


def chimerge_cuts(
    values: Array, classes: Classes, most_bins: int | None, significance: float = SIGNIFICANCE
) -> list[Array]:
    """The cuts of each column. Merging goes on past the threshold while there are more than `most_bins`."""
    threshold = chdtri(max(classes.heads * (classes.count - 1), 1), significance)
    cells_each = min(len(values), MOST_AT_START) * classes.heads * classes.count
    found = []
    for batch in batches(np.arange(values.shape[1]), cells_each):
        starts = [_first_intervals(values[:, position], classes) for position in batch]
        standing = _merge([table for _, table in starts], threshold, most_bins or MOST_AT_START)
        found += [cuts[kept[: len(cuts)]] for (cuts, _), kept in zip(starts, standing, strict=True)]
    return found


def _first_intervals(values: Array, classes: Classes) -> tuple[Array, Array]:
    distinct, table = classes.by_value(values)
    if len(distinct) < 2:
        return np.empty(0), table
    # Neighbours with the same class shares would be merged first anyway.
    positions = np.flatnonzero(_difference(table[:-1], table[1:]) > 0)
    table = np.add.reduceat(table, np.append(0, positions + 1))
    kept = equal_shares(table[:, 0].sum(axis=-1), MOST_AT_START)
    return cuts_after(distinct, positions[kept]), np.add.reduceat(table, np.append(0, kept + 1))


def _merge(tables: list[Array], threshold: float, most_bins: int) -> Array:
    """Which cuts are left standing. Every column makes one merge a step, in a linked list of intervals."""
    sizes = np.array([len(table) for table in tables])
    end = max(sizes.max(), 1)  # an empty slot past the last interval, which index -1 also reaches
    counts = np.zeros((len(tables), end + 1, *tables[0].shape[1:]))
    for column, table in enumerate(tables):
        counts[column, : len(table)] = table
    slots = np.tile(np.arange(end + 1), (len(tables), 1))
    before, after = slots - 1, slots + 1
    # Entry i compares interval i with the one before it, and is infinite where no cut stands.
    differences = np.full(slots.shape, np.inf)
    differences[:, 1:] = _difference(counts[:, :-1], counts[:, 1:])
    differences[slots >= sizes[:, None]] = np.inf
    remaining, columns = sizes.copy(), np.arange(len(tables))
    while True:
        weakest = differences.argmin(axis=1)
        merging = np.flatnonzero((differences[columns, weakest] <= threshold) | (remaining > most_bins))
        if not len(merging):
            return np.isfinite(differences[:, 1:])
        gone = weakest[merging]
        joined, following = before[merging, gone], after[merging, gone]
        counts[merging, joined] += counts[merging, gone]
        after[merging, joined], before[merging, following] = following, joined
        differences[merging, gone] = np.inf
        remaining[merging] -= 1
        for slot in (joined, following):
            fresh = _difference(counts[merging, before[merging, slot]], counts[merging, slot])
            differences[merging, slot] = np.where((slot > 0) & (slot < sizes[merging]), fresh, np.inf)


def _difference(first: Array, second: Array) -> Array:
    """Chi-squared of two intervals, summed over heads, and rounded so that ties go to the lower pair."""
    in_first, in_second = first.sum(axis=-1, keepdims=True), second.sum(axis=-1, keepdims=True)
    terms = ratio((first * in_second - second * in_first) ** 2, (first + second) * in_first * in_second)
    return terms.sum(axis=(-2, -1)).round(10)
