"""What may be sent on in a model or a page: no value that points to fewer than five rows."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array
from tenfold.data.columns import LARGEST, LARGEST_OF_ANY, Column

FEWEST_ROWS = 5
RARE = "(a rare value)"
LONGEST_SCALE = 12  # the levels of an ordinal column that are steps of a scale, and nobody's own
# The parser asks only which of these a column's numbers stay within.
SIZES = (1.0, 999.0, 1e6, LARGEST_OF_ANY)


def fewest_rows(rows: int) -> int:
    """Five, or in a table of up to 40 rows a tenth of them, but never one."""
    return min(max(math.ceil(rows / 10), 2), FEWEST_ROWS)


def level_counts(column: Column, codes: Array) -> Array:
    """`codes` are positions in the levels, with -1 for any other value and NaN for a gap."""
    return np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(column.levels))


def nameable(column: Column, codes: Array) -> Array:
    """Which levels are common enough to name, or are no one's own: yes and no, a digit, a step of a scale."""
    scale = column.kind == "ordinal" and column.spelling == "text" and len(column.levels) <= LONGEST_SCALE
    named = (level_counts(column, codes) >= fewest_rows(len(codes))) | (scale or column.spelling == "boolean")
    if column.spelling == "number":
        named |= np.array([len(level) == 1 for level in column.levels], dtype=bool)
    return np.asarray(named)


def without_rare_values(column: Column, codes: Array) -> Column:
    """The column as a model holds it: without its rare levels, and without its largest number."""
    size = 0 if column.largest <= 1 else 1 if column.largest < 1000 else 2 if column.largest <= LARGEST else 3
    column = replace(column, largest=SIZES[size] if column.largest else 0.0)
    if not column.levels:
        return column
    named = nameable(column, codes)
    levels = tuple(level for level, kept in zip(column.levels, named, strict=True) if kept)
    return replace(column, levels=levels, has_rare=not named.all())


def quantiles(values: Array, shares: ArrayLike) -> Array:
    """(shares, columns). Each is the mean of five neighbouring cells, and so is no row's own.

    The four outermost cells at each end enter none, so the shares 0 and 1 give bounds to winsorize at.
    """
    ordered, size = np.sort(values, axis=0), fewest_rows(len(values))  # gaps sort last
    known = np.count_nonzero(~np.isnan(values), axis=0)
    spare = np.maximum(known - size, 0)
    margin = np.minimum(size - 1, spare // 2)
    starts = np.rint(np.reshape(shares, (-1, 1)) * spare).astype(int).clip(margin, spare - margin)
    starts = np.where(spare < 2 * size - 2, spare // 2, starts)
    cells = [np.take_along_axis(ordered, np.minimum(starts + at, len(values) - 1), 0) for at in range(size)]
    # Measured from the first, so that equal cells give exactly their value.
    means = cells[0] + sum((each - cells[0]) / size for each in cells)
    return np.where(known >= size, means, np.nan)


def fenced(values: Array, low: Array, high: Array) -> Array:
    """Kept within one range of their bounds, so that no far cell can be worked out from their mean."""
    return np.asarray(values.clip(low - (high - low), high + (high - low)))


def winsorized(values: Array) -> Array:
    """A column with too few cells to have bounds becomes all gaps."""
    return values.clip(*quantiles(values, [0, 1]))
