"""Array operations that every metric shares."""

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
_MOST_GROUPS_FOR_PRODUCT = 32  # with more, a bincount for each draw is faster


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Array:
    """top / bottom, and `otherwise` where bottom is 0, with no warning."""
    quotient = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))


def log_odds(probabilities: Array) -> Array:
    """Finite also at 0 and 1."""
    inside = probabilities.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(inside / (1 - inside)))


def dot(left: Array, right: Array) -> Array:
    """The sum of products along the last axis."""
    return np.einsum("...i,...i->...", left, right)


def sum_by_group(weights: Array, groups: Array, size: int) -> Array:
    """Weights of shape (N,) or (B, N), summed within each of `size` groups."""
    if weights.ndim == 1:
        return np.bincount(groups, weights, size).astype(float, copy=False)
    if size <= min(len(weights), _MOST_GROUPS_FOR_PRODUCT):
        return weights @ np.eye(size)[groups]
    sums = np.empty((len(weights), size))
    for draw, row in enumerate(weights):
        sums[draw] = np.bincount(groups, row, size)
    return sums
