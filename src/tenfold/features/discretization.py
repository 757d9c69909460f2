"""Continuous columns as intervals: of equal width or frequency, by MDL, or by ChiMerge."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tenfold.arrays import Array
from tenfold.data.privacy import winsorized
from tenfold.errors import TenfoldError, suggestion
from tenfold.features.association import ClassCodes, batches, bits
from tenfold.features.intervals import cuts_after, equal_shares, frequency_cuts, interval_codes
from tenfold.features.outputs import cut_texts
from tenfold.runtime.schema import FeatureBlock
from tenfold.scoring.arithmetic import ratio

METHODS = ("width", "frequency", "mdl", "chimerge")
SUPERVISED = ("mdl", "chimerge")
BINS = 10
MOST_INTERVALS = 250  # the most levels that the encoder keeps in a column
SIGNIFICANCE = 0.05  # of ChiMerge's test; the customary level
MOST_AT_START = 1000  # with more intervals, ChiMerge starts from bins of equal frequency, to bound its time
SAME_BITS = 1e-9  # splits whose entropies differ by less are tied


class Discretization:
    """Turns a block's continuous columns into categories.

    `bins` is the most intervals a column gets. It is 10 unless given, but MDL needs no limit.
    """

    def __init__(self, method: str, bins: int | None = None, spared: Iterable[str] = ()) -> None:
        self.method = method
        self.spared = tuple(spared)  # columns that stay as they are
        self.bins = bins

    def fit(self, block: FeatureBlock, truth: Array, weights: Array | None) -> "Discretization":
        self.positions_ = [
            at for at in block.positions("continuous") if block.columns[at].name not in self.spared
        ]
        self.cuts_ = self._cuts(winsorized(block.values[:, self.positions_]), ClassCodes.of(truth, weights))
        self.levels_ = [interval_names(cuts) for cuts in self.cuts_]
        return self

    def transform(self, block: FeatureBlock) -> FeatureBlock:
        columns, values = list(block.columns), block.values.copy()
        for position, cuts, levels in zip(self.positions_, self.cuts_, self.levels_, strict=True):
            columns[position] = replace(columns[position], kind="categorical", levels=levels)
            values[:, position] = interval_codes(values[:, position], cuts)
        return replace(block, columns=tuple(columns), values=values)

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        if self.method == "mdl":
            return [mdl_cuts(column, classes, self.bins) for column in values.T]
        bins = self.bins or BINS
        if self.method == "chimerge":
            return chimerge_cuts(values, classes, bins)
        counted = classes.weights > 0
        if self.method == "width":
            return [_width_cuts(column, bins) for column in values[counted].T]
        return [frequency_cuts(column, classes.weights[counted], bins) for column in values[counted].T]


def read_discretization(text: str, spared: Iterable[str] = ()) -> Discretization:
    """Read and check `--discretize`."""
    method, colon, bins = (part.strip() for part in str(text).lower().partition(":"))
    if method not in METHODS:
        remedy = suggestion(method, METHODS, "--discretize")
        raise TenfoldError(f'--discretize has no method "{method}". {remedy}')
    if colon and not (method not in SUPERVISED and is_count(bins, 2, MOST_INTERVALS)):
        raise TenfoldError(
            f'Cannot read --discretize "{text}". Only width and frequency take a number of bins, '
            f"from 2 to {MOST_INTERVALS}, as in `--discretize width:5`."
        )
    return Discretization(method, int(bins) if colon else None, spared)


def is_count(text: str, least: int, most: int) -> bool:
    return text.isdecimal() and len(text) < 10 and least <= int(text) <= most


def interval_names(cuts: Array) -> tuple[str, ...]:
    if not len(cuts):
        return ("any value",)
    texts = cut_texts(cuts)
    return (f"up to {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"over {texts[-1]}")


def _width_cuts(values: Array, bins: int) -> Array:
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return np.empty(0)
    shares = np.arange(1, bins) / bins
    return np.unique(known.min() * (1 - shares) + known.max() * shares)


def mdl_cuts(values: Array, classes: ClassCodes, most_bins: int | None = None) -> Array:
    """One column's cuts. Under a limit, those that save the most bits are made first."""
    distinct, table = classes.by_value(values)
    waiting = _best_split(table, 0, len(table))
    positions: list[int] = []
    while waiting and len(positions) + 1 != most_bins:
        _, start, middle, stop = heapq.heappop(waiting)
        positions.append(middle - 1)
        for split in _best_split(table, start, middle) + _best_split(table, middle, stop):
            heapq.heappush(waiting, split)
    return cuts_after(distinct, np.array(sorted(positions), dtype=np.int64))


def _best_split(table: Array, start: int, stop: int) -> list[tuple[float, int, int, int]]:
    """The best split of a run of values, as a heap entry, or nothing if it fails the MDL criterion."""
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
    """Fayyad and Irani's criterion. `parts` holds the class counts of the whole, the left and the right."""
    rows = parts[:, 0].sum(axis=-1)
    if rows[0] < 2 or rows.min() <= 0:
        return 0.0
    needed, present = bits(parts), (parts > 0).sum(axis=-1)
    class_lists = present * needed / rows[:, None]
    choices = present[0] * np.log2(3) + np.log2(1 - 2 * 3.0 ** -present[0])  # log2(3^k - 2), for any k
    delta = choices - class_lists[0] + class_lists[1] + class_lists[2]
    by_head = needed[0] - needed[1] - needed[2] - delta
    # With any-of labels, only those that the cut helps are counted, less the bits to name one of them.
    return float(by_head.clip(min=0).sum() - np.log2(rows[0] - 1) - np.log2(len(by_head)))


def chimerge_cuts(
    values: Array, classes: ClassCodes, most_bins: int | None, significance: float = SIGNIFICANCE
) -> list[Array]:
    """The cuts of each column. Merging goes on past the threshold while there are more than `most_bins`."""
    from scipy.special import chdtri

    threshold = chdtri(max(classes.heads * (classes.count - 1), 1), significance)
    cells_each = min(len(values), MOST_AT_START) * classes.heads * classes.count
    found = []
    for batch in batches(np.arange(values.shape[1]), cells_each):
        starts = [_first_intervals(values[:, position], classes) for position in batch]
        standing = _merge([table for _, table in starts], threshold, most_bins or MOST_AT_START)
        found += [cuts[kept[: len(cuts)]] for (cuts, _), kept in zip(starts, standing, strict=True)]
    return found


def _first_intervals(values: Array, classes: ClassCodes) -> tuple[Array, Array]:
    distinct, table = classes.by_value(values)
    if len(distinct) < 2:
        return np.empty(0), table
    # Neighbours with the same class shares would be merged first anyway.
    positions = np.flatnonzero(_chi_squared(table[:-1], table[1:]) > 0)
    table = np.add.reduceat(table, np.append(0, positions + 1))
    kept = equal_shares(table[:, 0].sum(axis=-1), MOST_AT_START)
    return cuts_after(distinct, positions[kept]), np.add.reduceat(table, np.append(0, kept + 1))


def _merge(tables: list[Array], threshold: float, most_bins: int) -> Array:
    """Which cuts remain. Every column makes one merge a step, in a linked list of intervals."""
    sizes = np.array([len(table) for table in tables])
    end = max(sizes.max(), 1)  # an empty slot past the last interval, which index -1 also reaches
    counts = np.zeros((len(tables), end + 1, *tables[0].shape[1:]))
    for column, table in enumerate(tables):
        counts[column, : len(table)] = table
    slots = np.tile(np.arange(end + 1), (len(tables), 1))
    before, after = slots - 1, slots + 1
    # Entry i compares interval i with the one before it, and is infinite where no cut stands.
    differences = np.full(slots.shape, np.inf)
    differences[:, 1:] = _chi_squared(counts[:, :-1], counts[:, 1:])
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
            fresh = _chi_squared(counts[merging, before[merging, slot]], counts[merging, slot])
            differences[merging, slot] = np.where((slot > 0) & (slot < sizes[merging]), fresh, np.inf)


def _chi_squared(first: Array, second: Array) -> Array:
    """Chi-squared of two intervals, summed over heads, and rounded so that ties go to the lower pair."""
    in_first, in_second = first.sum(axis=-1, keepdims=True), second.sum(axis=-1, keepdims=True)
    terms = ratio((first * in_second - second * in_first) ** 2, (first + second) * in_first * in_second, 0.0)
    return terms.sum(axis=(-2, -1)).round(10)
