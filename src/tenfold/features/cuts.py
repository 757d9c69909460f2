"""Cut points that need no classes, and the names of the intervals between cuts."""

from itertools import pairwise

import numpy as np

from tenfold.arrays import Array


def cuts_after(distinct: Array, positions: Array) -> Array:
    """Cuts halfway between some of the sorted distinct values and the next ones."""
    below, above = distinct[positions], distinct[positions + 1]
    halfway = below / 2 + above / 2
    return np.where(halfway < above, halfway, below)  # neighbouring floats have nothing between them


def equal_shares(weights: Array, bins: int) -> Array:
    """The positions after which to cut, for at most `bins` runs of about equal weight."""
    if len(weights) <= bins:
        return np.arange(len(weights) - 1)
    reached = np.cumsum(weights)
    positions = np.searchsorted(reached, reached[-1] * np.arange(1, bins) / bins)
    return np.unique(positions.clip(max=len(weights) - 2))


def frequency_cuts(values: Array, weights: Array, bins: int) -> Array:
    """Cuts for at most `bins` bins. With no more values than bins, each value gets its own."""
    known = ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    return cuts_after(distinct, equal_shares(np.bincount(groups, weights[known]), bins))


def width_cuts(values: Array, bins: int) -> Array:
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return np.empty(0)
    shares = np.arange(1, bins) / bins
    return np.unique(known.min() * (1 - shares) + known.max() * shares)


def interval_codes(values: Array, cuts: Array) -> Array:
    """Each value's interval, or NaN for a gap. A value on a cut belongs below it."""
    return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))


def cut_texts(cuts: Array) -> list[str]:
    """The cuts in few digits, but enough to keep their whole part and to tell them apart."""
    whole_digits = len(f"{np.abs(cuts).max(initial=0):.0f}")
    for digits in range(min(max(6, whole_digits + 1), 17), 18):
        texts = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(texts)) == len(texts):
            break
    return texts


def interval_names(cuts: Array) -> tuple[str, ...]:
    if not len(cuts):
        return ("any value",)
    texts = cut_texts(cuts)
    return (f"up to {texts[0]}", *(f"{low} to {high}" for low, high in pairwise(texts)), f"over {texts[-1]}")
