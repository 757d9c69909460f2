"""scikit-learn's neighbour search, with weighted votes and ties that break the same way in any batch."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from tenfold.arrays import Array, Matrix
from tenfold.learners.base import Classifier

GRID = 2.0**12  # values are rounded to multiples of 1 / GRID; a power of two, so that they are exact


class Neighbours(Classifier):
    """The `k` nearest training rows vote, by their sample weights and optionally by their distance."""

    def __init__(self, k: int = 15, weights: str = "uniform") -> None:
        self.k = k
        self.weights = weights

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> "Neighbours":
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        # The search keeps the earliest of tied rows, which in a file sorted by class would favour one class.
        order = np.random.default_rng(0).permutation(np.flatnonzero(weights > 0))
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.rows_, self.codes_, self.votes_ = _on_grid(X[order]), codes[order], weights[order]
        return self

    def predict_proba(self, X: Matrix) -> Array:
        few_columns = self.rows_.shape[1] <= 8 and not sparse.issparse(self.rows_)
        search = NearestNeighbors(algorithm="kd_tree" if few_columns else "brute").fit(self.rows_)
        distances, nearest = search.kneighbors(_on_grid(X), min(self.k, len(self.codes_)))
        votes = self.votes_[nearest]
        if self.weights == "distance":
            votes = votes / (distances + 1 / GRID)
        cells = np.arange(len(votes))[:, None] * len(self.classes_) + self.codes_[nearest]
        totals = np.bincount(cells.ravel(), votes.ravel(), len(votes) * len(self.classes_))
        return totals.reshape(len(votes), -1) / votes.sum(axis=1, keepdims=True)


def _on_grid(X: Matrix) -> Matrix:
    """On a binary grid distances are exact, so rounding cannot choose among equally near rows."""
    return (X * GRID).rint() / GRID if sparse.issparse(X) else np.rint(X * GRID) / GRID
