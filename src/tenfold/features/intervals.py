"""Cutting a column of numbers into intervals, without its labels."""

import numpy as np

from tenfold.arrays import Array


def interval_codes(values: Array, cuts: Array, missing: float = np.nan) -> Array:
    """Each value's interval, or `missing` for NaN. A value on a cut belongs below it."""
    return np.where(np.isnan(values), missing, np.searchsorted(cuts, values))


def frequency_cuts(values: Array, weights: Array, bins: int) -> Array:
    """Cuts for at most `bins` bins. With no more values than bins, each value gets its own."""
    known = ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    return cuts_after(distinct, equal_shares(np.bincount(groups, weights[known]), bins))


def equal_shares(weights: Array, bins: int) -> Array:
    """The positions after which to cut, for at most `bins` runs of about equal weight."""
    if len(weights) <= bins:
        return np.arange(len(weights) - 1)
    reached = np.cumsum(weights)
    positions = np.searchsorted(reached, reached[-1] * np.arange(1, bins) / bins)
    return np.unique(positions.clip(max=len(weights) - 2))


def cuts_after(distinct: Array, positions: Array) -> Array:
    """Cuts halfway between some of the sorted distinct values and the next ones."""
    below, above = distinct[positions], distinct[positions + 1]
    halfway = below / 2 + above / 2
    return np.where(halfway < above, halfway, below)  # neighbouring floats have nothing between them
