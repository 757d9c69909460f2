"""Ridge regression on a Laplace kernel whose column weights are learned from its own gradients.

It is the diagonal form of the recursive feature machine (Radhakrishnan and others, 2024).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import SCALED_TARGETS
from tenfold.learners.kernels import mixed_centres, stored_points
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.runtime.operations import Node

LEAST_SQUARED_DISTANCE = 1e-5  # added under the root, whose slope at 0 would magnify rounding
WEIGHING_ROWS = 700  # on which the column weights are learned, at a cubic cost
MARGIN = 5.0  # from class indicators to about the scale of log-probabilities
BATCH_ROWS = 4000
JITTER = 1e-3  # on the diagonal, since centres may lie very close to each other
KERNEL_CELLS = 500_000  # at once, to stay in the processor's cache


@dataclass(eq=False)
class KernelRidge:
    """It keeps no training row: each of its centres is a random mix of five rows that lie close together."""

    ridge: float = 0.05
    bandwidth: float = 1.5
    passes: int = 1
    centres: int = 3000
    random_state: int = 0

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "KernelRidge":
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        order = np.random.default_rng(self.random_state).permutation(np.flatnonzero(weights > 0))
        rows, weights = X[order].astype(np.float32), (weights[order] / weights[order].mean())
        targets = np.eye(len(self.classes_))[codes[order], int(len(self.classes_) == 2) :]
        shares = np.average(targets, axis=0, weights=weights)
        targets, weights = (targets - shares).astype(np.float32), weights.astype(np.float32)
        scales = self._column_weights(*(each[:WEIGHING_ROWS] for each in (rows, targets, weights)))
        rows *= scales
        centres = mixed_centres(rows, codes[order], self.centres, self.random_state)
        coefficients = self._solve_on_centres(rows, centres, targets, weights)
        margin = MARGIN if len(self.classes_) == 2 else MARGIN / 2 + np.log(len(self.classes_))
        self.scales_, self.centres_ = scales.astype(float), centres.astype(float)
        self.coefficients_ = margin * coefficients.astype(float)
        self.intercepts_ = margin * (shares - 1 / len(self.classes_))
        return self

    def decision_function(self, X: Array) -> Array:
        batches = np.array_split(X * self.scales_, len(X) * len(self.centres_) // KERNEL_CELLS + 1)
        scores = np.vstack([_kernel(batch, self.centres_) @ self.coefficients_ for batch in batches])
        scores += self.intercepts_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _column_weights(self, rows: Array, targets: Array, weights: Array) -> Array:
        """Each pass weighs a column by its root mean squared gradient. They include the bandwidth."""
        scales = np.ones(rows.shape[1], np.float32)
        for done in range(self.passes + 1):
            distances = _distances(rows * scales, rows * scales)
            width = np.float32(self.bandwidth * np.median(distances[:100]))
            scales /= width
            if done == self.passes:
                break
            distances /= width
            kernel = np.exp(-distances)
            slopes = kernel / distances.clip(min=0.01)  # the kernel has a cusp at each row
            coefficients = self._solve(kernel, targets, weights)
            squares = np.zeros_like(scales)
            for each in coefficients.T:
                gradients = slopes @ (each[:, None] * rows) - (slopes @ each)[:, None] * rows
                squares += weights @ (gradients * scales**2) ** 2
            if squares.any():
                scales = np.sqrt(squares / squares.mean())
        return scales

    def _solve(self, kernel: Array, targets: Array, weights: Array) -> Array:
        from scipy.linalg import cho_factor, cho_solve

        kernel[np.diag_indices(len(kernel))] += self.ridge / weights
        return np.asarray(cho_solve(cho_factor(kernel.T, overwrite_a=True, check_finite=False), targets))

    def _solve_on_centres(self, rows: Array, centres: Array, targets: Array, weights: Array) -> Array:
        """Ridge regression on the Nyström features, which single precision can solve."""
        from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

        roots = np.sqrt(weights)[:, None]
        own = _kernel(centres.astype(float), centres.astype(float)) + JITTER * np.eye(len(centres))
        root = cholesky(own, lower=True, overwrite_a=True, check_finite=False).astype(np.float32)
        normal, right = self.ridge * np.eye(len(centres)), np.zeros((len(centres), targets.shape[1]))
        for start in range(0, len(rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            kernel = _kernel(rows[batch], centres) * roots[batch]
            features = solve_triangular(root, kernel.T, lower=True, overwrite_b=True, check_finite=False)
            normal += features @ features.T
            right += features @ (targets[batch] * roots[batch])
        return np.asarray(solve_triangular(root.T, cho_solve(cho_factor(normal), right)))


def _distances(rows: Array, centres: Array) -> Array:
    squares = rows @ (-2 * centres.T)
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (centres**2).sum(axis=1) + LEAST_SQUARED_DISTANCE
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _kernel(rows: Array, centres: Array) -> Array:
    distances = _distances(rows, centres)
    return np.exp(np.negative(distances, out=distances), out=distances)


def _operations(ridge: Any, matrix: EncodedMatrix) -> Node:
    squared = Node(
        "squared_distances", matrix.whole() * ridge.scales_, **stored_points(ridge.centres_), scale=1
    )
    kernel = (Node("sqrt", squared + LEAST_SQUARED_DISTANCE) * -1).exp()
    return kernel.affine(ridge.coefficients_, ridge.intercepts_)


def _centres(settings: Settings, shape: FitSize) -> int:
    """The work grows with the rows times the square of the centres."""
    return min(settings["centres"] or (1500 if shape.rows <= 3000 else 1000), shape.rows)


def _seconds(settings: Settings, shape: FitSize) -> float:
    centres = _centres(settings, shape)
    return 0.03 + shape.rows * centres * (6 * centres + 4 * shape.columns + 1000) * 6e-12


def _build(settings: Settings, context: FitContext) -> Any:
    return KernelRidge(
        **{**settings, "centres": _centres(settings, context.shape)}, random_state=context.seed
    )


LEARNERS = [
    Learner(
        "kernel_ridge",
        "ridge regression on a Laplace kernel, with learned column weights",
        simplicity=62,
        style=SCALED_TARGETS,
        parameters={
            "ridge": Parameter(0.05, "larger is smoother", low=0.001),
            "bandwidth": Parameter(1.5, "the kernel's reach, in median distances", low=0.01, high=100),
            "passes": Parameter(1, "times that the columns are reweighted", high=10, whole=True, zero=True),
            "centres": count(None, "the most points that the kernel is centred on", most=20_000),
        },
        build=_build,
        operations=_operations,
        seconds=_seconds,
        sql_size=None,
        costly=True,
        memorizes=True,
    ),
]
