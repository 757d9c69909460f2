"""scikit-learn's neighbour search, with weighted votes, and with ties that go to the earlier stored row."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import GRID, on_grid
from tenfold.learners.base import Classifier
from tenfold.learners.sharing import shared


class Neighbours(Classifier):
    """The `k` nearest training rows vote, by their sample weights and optionally by their distance."""

    def __init__(self, k: int = 15, weights: str = "uniform") -> None:
        self.k = k
        self.weights = weights

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> "Neighbours":
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        order, self.rows_ = _stored_rows(X, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.codes_, self.votes_ = codes[order], weights[order]
        return self

    def predict_proba(self, X: Matrix) -> Array:
        distances, nearest = _search(self.rows_, X, self.k)
        votes = self.votes_[nearest]
        if self.weights == "distance":
            votes = votes / (np.sqrt(np.floor((distances * GRID) ** 2 + 0.25)) / GRID + 1 / GRID)
        cells = np.arange(len(votes))[:, None] * len(self.classes_) + self.codes_[nearest]
        totals = np.bincount(cells.ravel(), votes.ravel(), len(votes) * len(self.classes_))
        return totals.reshape(len(votes), -1) / votes.sum(axis=1, keepdims=True)


@shared
def _stored_rows(X: Matrix, weights: Array | None) -> tuple[Array, Matrix]:
    """Shuffled, since the earliest of tied rows is kept, which in a sorted file would favour one class."""
    used = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights > 0)
    order = np.random.default_rng(0).permutation(used)
    return order, _on_grid(X[order])


@shared
def _search(stored: Matrix, X: Matrix, k: int) -> tuple[Array, Array]:
    rows = stored.shape[0]
    few_columns = stored.shape[1] <= 8 and not sparse.issparse(stored)
    # The search breaks ties as its heap happens to lie. One more column adds less than half a step of the
    # grid to each squared distance, and more for later rows, so the earliest of tied rows is nearest.
    stored = _with_column(stored, np.sqrt(np.arange(rows) / rows / 2) / GRID)
    search = NearestNeighbors(algorithm="kd_tree" if few_columns else "brute").fit(stored)
    distances, nearest = search.kneighbors(_with_column(_on_grid(X), np.zeros(X.shape[0])), min(k, rows))
    return distances, nearest


def _on_grid(X: Matrix) -> Matrix:
    """On a binary grid distances are exact, so rounding cannot choose among equally near rows."""
    return (X * GRID).rint() / GRID if sparse.issparse(X) else on_grid(X)


def _with_column(X: Matrix, column: Array) -> Matrix:
    return (
        sparse.hstack([X, column[:, None]], format="csr")
        if sparse.issparse(X)
        else np.column_stack([X, column])
    )
