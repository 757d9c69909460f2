"""Counting the classes in groups of rows, and turning the counts into probabilities."""

import numpy as np

from tenfold.arrays import Array


def class_table(groups: Array, labels: Array, shape: tuple[int, int], weights: Array | None = None) -> Array:
    """The rows, or their weight, for each group and class."""
    cells = np.bincount(groups * shape[1] + labels, weights, minlength=shape[0] * shape[1])
    return cells.reshape(shape)


def shrink(counts: Array, prior: Array, rows: float) -> Array:
    """Class shares, as if each group had `rows` more rows spread as the prior is."""
    return (counts + rows * prior) / (counts.sum(axis=-1, keepdims=True) + rows)


def smoothed_shares(counts: Array) -> Array:
    """The class shares of a whole table, none of them zero."""
    return shrink(counts, np.full(len(counts), 1 / len(counts)), rows=1)
