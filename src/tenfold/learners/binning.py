"""Cuts a continuous column into bins of equal weight, for the learners that work on conditions."""

import numpy as np

from tenfold.arrays import Array
from tenfold.features.outputs import Output


def cuts_after(distinct: Array, positions: Array) -> Array:
    """Cuts halfway between some of the sorted distinct values and the next ones."""
    below, above = distinct[positions], distinct[positions + 1]
    halfway = below / 2 + above / 2
    return np.where(halfway < above, halfway, below)  # neighbouring floats have nothing between them


def frequency_cuts(values: Array, weights: Array, bins: int) -> Array:
    """Cuts for at most `bins` bins. With no more values than bins, each value gets its own."""
    known = ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    if len(distinct) <= bins:
        return cuts_after(distinct, np.arange(len(distinct) - 1))
    reached = np.cumsum(np.bincount(groups, weights[known]))
    positions = np.searchsorted(reached, reached[-1] * np.arange(1, bins) / bins)
    return cuts_after(distinct, np.unique(positions.clip(max=len(distinct) - 2)))


def bin_codes(values: Array, cuts: Array, missing: int) -> Array:
    """Each value's bin; a value on a cut belongs below it."""
    return np.where(np.isnan(values), missing, np.searchsorted(cuts, values))


def bin_conditions(output: Output, cuts: Array) -> list[str]:
    if not len(cuts):
        return [f"{output.name} is known"]
    lower = ["", *(output.above(cut) for cut in cuts)]
    upper = [*(output.at_most(cut) for cut in cuts), ""]
    return [" and ".join(filter(None, sides)) for sides in zip(lower, upper, strict=True)]
