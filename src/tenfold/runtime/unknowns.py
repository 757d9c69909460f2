"""Cells of a kind that training never saw: a gap in a full column, or a new level.

A row with such cells gets the mean of its probabilities over stand-ins for them, whatever the learner.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS
from tenfold.data.privacy import fewest_rows, quantiles
from tenfold.runtime.schema import FeatureBlock

STAND_INS = 24  # which 2, 3, 4, 6 or 8 even levels share exactly
QUANTILES = 12  # of a number, each twice among its stand-ins, which halves the work for a gap
BATCH_CELLS = 2_000_000


def typical_cells(cells: Array, coded: bool, size: int, averaged: int = 1) -> Array:
    """One for each of `size` equal slices of a column's sorted cells, without its gaps. None is a row's own.

    It is the code in the slice's middle, or the mean of `averaged` quantiles; NaN if there are too few cells.
    """
    if not coded:
        shares = np.arange(0.5, size * averaged) / (size * averaged)
        return np.asarray(quantiles(cells[:, None], shares).reshape(size, averaged).mean(axis=1))
    codes = np.sort(cells[~np.isnan(cells)])
    return (
        codes[(np.arange(0.5, size) / size * len(codes)).astype(int)] if len(codes) else np.full(size, np.nan)
    )


@dataclass(frozen=True)
class Unknowns:
    gaps: list[int]  # the columns in which a gap is unknown
    levels: list[int]  # and those in which a level that is not listed is
    stand_ins: list[list[float]]  # made-up rows, coded as a block's values; 0 in a column of neither list

    @classmethod
    def of(cls, block: FeatureBlock) -> "Unknowns":
        """A column's stand-ins are its quantiles, or its levels by their shares, in an order of its own."""
        rng, fewest = np.random.default_rng(0), fewest_rows(len(block))
        gaps, levels, stand_ins = [], [], np.zeros((STAND_INS, len(block.columns)))
        for at, (column, cells) in enumerate(zip(block.columns, block.values.T, strict=True)):
            coded = column.kind in KINDS_WITH_LEVELS
            size = STAND_INS if coded else QUANTILES
            drawn = typical_cells(cells[cells >= 0] if coded else cells, coded, size).repeat(
                STAND_INS // size
            )
            if column.kind == "text" or np.isnan(drawn).any():
                continue
            stand_ins[:, at] = rng.permutation(drawn)
            if np.count_nonzero(np.isnan(cells)) < fewest:
                gaps.append(at)
            # Only an unordered column learns what its rare levels say together.
            if coded and (column.kind != "categorical" or np.count_nonzero(cells < 0) < fewest):
                levels.append(at)
        return cls(gaps, levels, stand_ins.tolist())

    def probabilities(self, block: FeatureBlock, run: Callable[[FeatureBlock], Array], classes: int) -> Array:
        gaps, levels, stand_ins = self._arrays
        unknown = (np.isnan(block.values) & gaps) | ((block.values < 0) & levels)
        if not unknown.any():
            return run(block)
        keys, repeats, totals = self._repeats
        patterns = unknown.dot(keys)
        weights = repeats.take(patterns, axis=0, mode="clip")
        cells = block.values.size + classes * len(block)
        for each in (*block.vectors.values(), *(counts.data for counts in block.counts.values())):
            cells += each.size
        step, sums = max(BATCH_CELLS * len(block) ** 2 // (cells * int(np.count_nonzero(weights))), 1), []
        for start in range(0, len(block), step):
            rows, chosen = weights[start : start + step].nonzero()
            copies = block.take(rows := rows + start)
            np.copyto(copies.values, stand_ins.take(chosen, 0), where=unknown.take(rows, 0))
            firsts = (chosen == 0).nonzero()[0]  # every row has the first stand-in
            sums.append(np.add.reduceat(run(copies) * weights[rows, chosen][:, None], firsts))
        return np.asarray(np.concatenate(sums) / totals.take(patterns, axis=0, mode="clip"))

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        stand_ins = np.array(self.stand_ins)
        every = np.arange(stand_ins.shape[1])
        return np.isin(every, self.gaps), np.isin(every, self.levels), stand_ins

    @cached_property
    def _repeats(self) -> tuple[Array, Array, Array]:
        """In one column many stand-ins are equal, so the first of those is run for all.

        Gives each column's key, how often each stand-in counts, and the sum of that. The last two have a
        line for a row with no unknown cell, one at each key, and a last one, beyond which two keys add up.
        """
        stand_ins = self._arrays[2]
        count, width = stand_ins.shape
        keys, repeats = np.arange(width, 2 * width) + 1, np.zeros((2 * width + 2, count))
        for at in {*self.gaps, *self.levels}:
            _, firsts, equal = np.unique(stand_ins[:, at], return_index=True, return_counts=True)
            repeats[keys[at], firsts] = equal
        repeats[0, 0] = repeats[-1] = 1
        return keys, repeats, repeats.sum(axis=1, keepdims=True)
