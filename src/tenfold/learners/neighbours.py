"""scikit-learn's neighbour search, with weighted votes, and with ties that go to the earlier stored row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import GRID, EncodedMatrix, on_grid, rounded
from tenfold.features.styles import SCALED
from tenfold.learners.kernels import stored_points
from tenfold.learners.learner import Learner, Parameter, count, logs
from tenfold.learners.sharing import shared
from tenfold.runtime.operations import Node


@dataclass(eq=False)
class Neighbours:
    """The `k` nearest training rows vote, by their sample weights and optionally by their distance."""

    k: int = 15
    weights: str = "uniform"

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
    from sklearn.neighbors import NearestNeighbors

    rows = stored.shape[0]
    few_columns = stored.shape[1] <= 8 and isinstance(stored, np.ndarray)
    # The search breaks ties as its heap happens to lie. One more column adds less than half a step of the
    # grid to each squared distance, and more for later rows, so the earliest of tied rows is nearest.
    stored = _with_column(stored, np.sqrt(np.arange(rows) / rows / 2) / GRID)
    search = NearestNeighbors(algorithm="kd_tree" if few_columns else "brute").fit(stored)
    distances, nearest = search.kneighbors(_with_column(_on_grid(X), np.zeros(X.shape[0])), min(k, rows))
    return distances, nearest


def _on_grid(X: Matrix) -> Matrix:
    """On a binary grid distances are exact, so rounding cannot choose among equally near rows."""
    return on_grid(X) if isinstance(X, np.ndarray) else (X * GRID).rint() / GRID


def _with_column(X: Matrix, column: Array) -> Matrix:
    from scipy import sparse

    if sparse.issparse(X):
        return sparse.hstack([X, column[:, None]], format="csr")
    return np.column_stack([X, column])


def _operations(knn: Any, matrix: EncodedMatrix) -> Node:
    on_grid = matrix.map(rounded).whole()
    squared = Node("squared_distances", on_grid, **stored_points(knn.rows_), scale=1)
    nearest = Node("nearest", squared, count=min(knn.k, len(knn.codes_)))
    votes = Node("lookup", nearest, table=knn.votes_)
    if knn.weights == "distance":
        votes = votes / (Node("sqrt", Node("pick", squared, nearest)) + 1 / GRID)
    totals = Node("embed", Node("lookup", nearest, table=knn.codes_), votes, table=np.eye(len(knn.classes_)))
    return logs(totals / totals.sum())


LEARNERS = [
    Learner(
        "knn",
        "nearest neighbours",
        simplicity=50,
        style=SCALED,
        parameters={
            "k": count(15, "number of neighbours", most=10_000),
            "weights": Parameter(
                "uniform", "whether nearer ones count more", choices=("uniform", "distance")
            ),
        },
        build=lambda settings, context: Neighbours(**settings),
        operations=_operations,
        probabilistic=True,
        seconds=lambda settings, shape: (
            0.005 + shape.rows**2 * (200 if shape.sparse else 30 + shape.width) * 2.5e-11
        ),
        sql_size=None,
        embeds_rows=True,
        memorizes=True,
    ),
]
