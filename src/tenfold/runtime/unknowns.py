"""Cells of a kind that training never saw: a gap in a full column, or a new level.

A row with such cells gets the mean of its probabilities over stand-ins for them, whatever the learner.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS
from tenfold.data.privacy import fewest_rows, quantiles
from tenfold.runtime.schema import FeatureBlock

STAND_INS = 24  # which 2, 3, 4, 6 or 8 even levels share exactly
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
            drawn = typical_cells(cells[cells >= 0] if coded else cells, coded, STAND_INS)
            if column.kind == "text" or np.isnan(drawn).any():
                continue
            stand_ins[:, at] = rng.permutation(drawn)
            if np.count_nonzero(np.isnan(cells)) < fewest:
                gaps.append(at)
            # Only an unordered column learns what its rare levels say together.
            if coded and (column.kind != "categorical" or np.count_nonzero(cells < 0) < fewest):
                levels.append(at)
        return cls(gaps, levels, stand_ins.tolist())

    def probabilities(self, block: FeatureBlock, run: Callable[[FeatureBlock], Array]) -> Array:
        gaps, levels, stand_ins = self._arrays
        unknown = (np.isnan(block.values) & gaps) | ((block.values < 0) & levels)
        affected = unknown.any(axis=1)
        if not affected.any():
            return run(block)
        rows, others = np.flatnonzero(affected), np.flatnonzero(~affected)
        parts = [run(block.take(others))] if len(others) else []
        step = max(BATCH_CELLS // stand_ins.size, 1)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            copies = block.take(some.repeat(len(stand_ins)))
            values = np.where(unknown[some, None], stand_ins, block.values[some, None])
            each = run(replace(copies, values=values.reshape(len(copies), -1)))
            parts.append(each.reshape(len(some), len(stand_ins), -1).mean(axis=1))
        return np.concatenate(parts)[np.append(others, rows).argsort()]

    @cached_property
    def _arrays(self) -> tuple[Array, Array, Array]:
        stand_ins = np.array(self.stand_ins)
        every = np.arange(stand_ins.shape[1])
        return np.isin(every, self.gaps), np.isin(every, self.levels), stand_ins
