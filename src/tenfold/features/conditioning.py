"""What floating point and wild cells do to a column of numbers, and the origin and unit that undo it."""

import numpy as np

from tenfold.arrays import Array

SAMPLE_ROWS = 2000  # from which the steps between values are measured
FARTHEST_ORIGIN = 1024  # in interquartile ranges; single precision then keeps 14 bits for one of them
SMALLEST_STEP = 1e-5  # scikit-learn's trees take values within 1e-7 for equal
REACH = 1e25  # well inside single precision
WILD_GAP = 10  # in ranges of the values inside it
WILD_ROWS = 0.25  # the most that can be wild
FEWEST_VALUES = 5  # distinct ones, in a column that can have wild cells


def power_of_two(sizes: Array) -> Array:
    """The largest that is not above each size. Dividing by one loses nothing."""
    return np.ldexp(0.5, np.frexp(sizes)[1])


def origins_and_units(values: Array, medians: Array) -> tuple[Array, Array]:
    """For columns that vary. They are 0 and 1 wherever single precision keeps the values apart as it is."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    ordered = np.sort(np.vstack([values[:: len(values) // SAMPLE_ROWS + 1], low, high]), axis=0)
    steps = np.diff(ordered, axis=0)
    distinct = np.vstack([ordered[:1], np.where(steps > 0, ordered[1:], np.nan)])
    first, median, third, top = percentiles(distinct, 25, 50, 75, 90)
    (step,) = percentiles(np.where(steps > 0, steps, np.nan), 10)
    origins = np.where(np.abs(median) / FARTHEST_ORIGIN > np.maximum(third - first, step), medians, 0)
    least = np.maximum(np.abs(top - origins), np.abs(first - origins)) / REACH
    fits = (step >= SMALLEST_STEP) & (np.maximum(-low, high) <= REACH)
    return origins, np.where(fits, 1, power_of_two(np.maximum(step, least)))


def percentiles(values: Array, *percents: int) -> list[Array]:
    ordered = np.sort(values, axis=0)  # gaps sort last; much faster than nanmedian on wide tables
    last = np.count_nonzero(~np.isnan(values), axis=0) - 1
    return [ordered[last * percent // 100, np.arange(values.shape[1])] for percent in percents]


def wild_cells(values: Array, gap: float = WILD_GAP) -> dict[int, Array]:
    """By column, the rows that lie beyond an empty stretch `gap` times as wide as all that is inside it."""
    ordered = np.sort(values, axis=0)
    steps = np.diff(ordered, axis=0)
    widest, span = np.fmax.reduce(steps, axis=0, initial=0), np.nansum(steps, axis=0)
    found = {}
    for at in np.flatnonzero((widest > span / 5) & ((steps > 0).sum(axis=0) >= FEWEST_VALUES - 1)).tolist():
        distinct = np.append(ordered[0, at], ordered[1:, at][steps[:, at] > 0])
        low, high = -_last_ordinary(-distinct[::-1], gap), _last_ordinary(distinct, gap)
        rows = np.flatnonzero((values[:, at] < low) | (values[:, at] > high))
        if 0 < len(rows) <= WILD_ROWS * np.count_nonzero(~np.isnan(values[:, at])):
            found[at] = rows
    return found


def _last_ordinary(rising: Array, gap: float) -> float:
    """Only the outer fifth of the distinct values can be wild."""
    outer = len(rising) // 5
    tail = rising[-outer - 1 :]
    breaks = np.flatnonzero(np.diff(tail) / gap > tail[:-1] - rising[outer])
    return float(tail[breaks[0] if len(breaks) else -1])
