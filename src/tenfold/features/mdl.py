"""Fayyad and Irani's cuts: split where entropy falls most, while a split saves more bits than it costs."""

import heapq

import numpy as np

from tenfold.arrays import Array
from tenfold.features.contingency import Classes, bits
from tenfold.features.cuts import cuts_after

SAME_BITS = 1e-9


def mdl_cuts(values: Array, classes: Classes, most_bins: int | None = None) -> Array:
    """One column's cuts. Under a limit, those that save the most bits are made first."""
    distinct, table = classes.by_value(values)
    waiting = _paying_split(table, 0, len(table))
    positions: list[int] = []
    while waiting and len(positions) + 1 != most_bins:
        _, start, middle, stop = heapq.heappop(waiting)
        positions.append(middle - 1)
        for split in _paying_split(table, start, middle) + _paying_split(table, middle, stop):
            heapq.heappush(waiting, split)
    return cuts_after(distinct, np.array(sorted(positions), dtype=np.int64))


def _paying_split(table: Array, start: int, stop: int) -> list[tuple[float, int, int, int]]:
    """The best split of a run of values, as a heap entry, or nothing if it does not pay."""
    if stop - start < 2:
        return []
    reached = np.cumsum(table[start:stop], axis=0)
    whole, below = reached[-1], reached[:-1]
    above = whole - below
    remaining = (bits(below) + bits(above)).sum(axis=1)
    best = int(np.argmax(remaining <= remaining.min() + SAME_BITS))
    saved = _bits_saved(np.stack([whole, below[best], above[best]]))
    return [(-saved, start, start + best + 1, stop)] if saved > 0 else []


def _bits_saved(parts: Array) -> float:
    """`parts` holds the class counts of the whole, of the side below and of the side above."""
    rows = parts[:, 0].sum(axis=-1)
    if rows[0] < 2 or rows.min() <= 0:
        return 0.0
    needed, present = bits(parts), (parts > 0).sum(axis=-1)
    class_lists = present * needed / rows[:, None]
    choices = present[0] * np.log2(3) + np.log2(1 - 2 * 3.0 ** -present[0])  # log2(3^k - 2), for any k
    delta = choices - class_lists[0] + class_lists[1] + class_lists[2]
    by_head = needed[0] - needed[1] - needed[2] - delta
    # With many labels, a cut is charged only to those that it helps, and pays for naming one.
    return float(by_head.clip(min=0).sum() - np.log2(rows[0] - 1) - np.log2(len(by_head)))
