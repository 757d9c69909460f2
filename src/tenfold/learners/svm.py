"""scikit-learn's support vector machines, with one comparable score for each class."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import SCALED, SCALED_TARGETS
from tenfold.learners.kernels import mixed_centres, stored_points
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.learners.linear import PENALTY
from tenfold.learners.sharing import shared
from tenfold.runtime.operations import Node, concat

KERNEL_CELLS = 4_000_000  # in one batch of predictions, to bound the memory
PRECOMPUTED_ROWS = 6000  # the most whose whole kernel matrix is computed, which then takes 288 MB

# liblinear takes 24 bytes for each row and component, and more rows add little to so few coefficients.
APPROXIMATE_ROWS, ROWS_A_CLASS = 30_000, 300
MOST_CENTRES = 1500
REDUCED_RIDGE = 0.05  # with much less, the mixes are fitted to the rows' noise


@dataclass(eq=False)
class KernelSVM:
    """Exact, or with `components` a linear machine on a Nystroem approximation of the kernel.

    A `mixed` one keeps no training row. The exact machine's margins are then regressed on a kernel whose
    centres are mixes of rows, which is the reduced set method.
    """

    C: float = 1.0
    kernel: str = "rbf"
    gamma: float | None = None
    sharpness: float = 1.0
    degree: int = 3
    components: int | None = None
    mixed: bool = False
    random_state: int | None = None

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> "KernelSVM":
        self.classes_ = np.unique(y)
        self.gamma_ = self.gamma or self.sharpness / (_total_variance(X) or 1)
        if self.components:
            self._fit_approximate(X, y, sample_weight)
        else:
            self._fit_exact(X, y, sample_weight)
        return self

    def decision_function(self, X: Matrix) -> Array:
        step = max(KERNEL_CELLS // max(self.vectors_.shape[0], len(self.classes_) ** 2), 1)
        batches = (
            self._kernel(X[start : start + step], self.vectors_) for start in range(0, X.shape[0], step)
        )
        return np.concatenate([self._scores(kernel) for kernel in batches])

    def _kernel_settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma_, "degree": self.degree, "coef0": 1}

    def _kernel_name(self) -> str:
        return "poly" if self.kernel == "polynomial" else self.kernel

    def _kernel(self, X: Matrix, Y: Matrix) -> Array:
        return _kernel(X, Y, self._kernel_name(), self.gamma_, self.degree)

    def _fit_exact(self, X: Matrix, y: Array, weights: Array | None) -> None:
        from scipy import sparse
        from sklearn.svm import SVC

        if weights is not None and not weights.all():  # libsvm drops these rows and then misnumbers the rest
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        # A matrix product gives the kernel much faster than libsvm's own loops, where it fits in memory.
        precomputed = X.shape[0] <= PRECOMPUTED_ROWS and (X.shape[1] > 40 or sparse.issparse(X))
        kernel = "precomputed" if precomputed else self._kernel_name()
        machine = SVC(C=self.C, kernel=kernel, max_iter=1000 * X.shape[0], **self._kernel_settings())
        machine.fit(self._kernel(X, X) if precomputed else X, y, sample_weight=weights)
        dual = machine.dual_coef_
        self.vectors_ = X[machine.support_]
        self.coefficients_ = dual.toarray() if sparse.issparse(dual) else np.array(dual)
        self.intercepts_ = np.array(machine.intercept_)
        self.ends_ = np.cumsum(machine.n_support_)
        if self.mixed:
            self._reduce(X, y)

    def _reduce(self, X: Array, y: Array) -> None:
        centres = mixed_centres(X, y, MOST_CENTRES, self.random_state, near=self.vectors_).astype(float)
        rows = X[np.random.default_rng(self.random_state).permutation(len(X))[: 3 * MOST_CENTRES]].astype(
            float
        )
        batches = np.array_split(rows, len(rows) * len(self.vectors_) // KERNEL_CELLS + 1)
        margins = np.vstack([self._by_support(self._kernel(each, self.vectors_)) for each in batches])
        kernel, own = self._kernel(rows, centres), self._kernel(centres, centres)
        normal = kernel.T @ kernel + REDUCED_RIDGE * own
        normal[np.diag_indices(len(normal))] *= 1 + 1e-9  # centres may lie very close to each other
        self.vectors_, self.coefficients_ = centres, np.linalg.solve(normal, kernel.T @ margins).T

    def _fit_approximate(self, X: Matrix, y: Array, weights: Array | None) -> None:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.svm import LinearSVC

        if len(y) > APPROXIMATE_ROWS:
            rows, shares = _stratified_rows(y, self.random_state)
            X, y, weights = X[rows], y[rows], (1 if weights is None else weights[rows]) / shares
        count = min(self.components or 1, X.shape[0])
        centres = mixed_centres(X, y, count, self.random_state) if self.mixed else None
        mapping = Nystroem(
            self._kernel_name(),
            n_components=count if centres is None else len(centres),
            random_state=self.random_state,
            **self._kernel_settings(),
        )
        mapping.fit(X if centres is None else centres)
        machine = LinearSVC(C=self.C, dual=False, tol=0.1).fit(mapping.transform(X), y, weights)
        self.vectors_ = mapping.components_
        self.coefficients_ = machine.coef_ @ mapping.normalization_
        self.intercepts_ = np.array(machine.intercept_)

    def _scores(self, kernel: Array) -> Array:
        from scipy.special import logsumexp

        if len(self.classes_) == 2:
            return 2 * (kernel @ self.coefficients_[0] + self.intercepts_[0])
        if self.components:
            return 2 * (kernel @ self.coefficients_.T + self.intercepts_)
        # A class scores by its worst pairwise margins (Price's coupling), which votes would coarsen.
        return -logsumexp(-3 * self._pairwise_margins(kernel), axis=2)

    def _by_support(self, kernel: Array) -> Array:
        """Each pair of classes' margin, less its intercept, from the kernel of the support vectors."""
        spans = map(slice, [0, *self.ends_[:-1]], self.ends_)
        parts = np.stack([kernel[:, span] @ self.coefficients_[:, span].T for span in spans], axis=1)
        first, second = np.triu_indices(len(self.classes_), 1)
        return np.asarray(parts[:, first, second - 1] + parts[:, second, first])

    def _pairwise_margins(self, kernel: Array) -> Array:
        """[row, i, j] is the margin of class i over class j."""
        first, second = np.triu_indices(len(self.classes_), 1)
        margins = np.zeros((len(kernel), len(self.classes_), len(self.classes_)))
        by_pair = kernel @ self.coefficients_.T if self.mixed else self._by_support(kernel)
        margins[:, first, second] = by_pair + self.intercepts_
        return margins - margins.transpose(0, 2, 1)


def _stratified_rows(y: Array, seed: int | None) -> tuple[Array, Array]:
    """A sample in which no class is scarce, and each row's chance of being in it."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    chances = np.maximum(APPROXIMATE_ROWS / len(y), ROWS_A_CLASS / counts).clip(max=1)[codes]
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(y)) < chances)
    return rows, chances[rows]


@shared
def _kernel(X: Matrix, Y: Matrix, name: str, gamma: float, degree: int) -> Array:
    from sklearn.metrics.pairwise import pairwise_kernels

    return pairwise_kernels(X, Y, name, filter_params=True, gamma=gamma, degree=degree, coef0=1)


@shared
def _total_variance(X: Matrix) -> float:
    if isinstance(X, np.ndarray):
        return float(X.var(axis=0).sum())
    return float(X.multiply(X).sum() / X.shape[0] - np.square(np.asarray(X.mean(axis=0))).sum())


def _operations(svm: Any, matrix: EncodedMatrix) -> Node:
    rows, classes = matrix.whole(), len(svm.classes_)

    def kernel(start: int = 0, stop: int | None = None) -> Node:
        points = stored_points(svm.vectors_, start, stop)
        if svm.kernel == "rbf":
            return Node("squared_distances", rows, **points, scale=-svm.gamma_).exp()
        if svm.kernel == "linear":
            return Node("dot_products", rows, **points, scale=1)
        return Node("power", Node("dot_products", rows, **points, scale=svm.gamma_) + 1, svm.degree)

    if classes == 2 or svm.components:
        return kernel().affine(2 * svm.coefficients_.T, 2 * svm.intercepts_)
    first, second = np.triu_indices(classes, 1)
    if svm.mixed:
        pairwise = kernel().affine(svm.coefficients_.T)
    else:
        spans = zip([0, *svm.ends_[:-1]], svm.ends_, strict=True)
        parts = concat([kernel(*span).affine(svm.coefficients_[:, slice(*span)].T) for span in spans])
        pairwise = parts[first * (classes - 1) + second - 1] + parts[second * (classes - 1) + first]
    pairs, signs = np.zeros((2, classes, classes), dtype=int)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    signs[first, second], signs[second, first] = -3, 3
    # A class has a margin of 0 over itself, so its own log-softmax is minus the log of the sum.
    return ((pairwise + svm.intercepts_)[pairs.ravel()] * signs.ravel()).log_softmax(classes)[:: classes + 1]


def _is_exact(settings: Settings, shape: FitSize) -> bool:
    """Its cost grows with the square of the rows, and if it is mixed, with that of the classes."""
    if settings.get("mixed") and shape.classes > 40:
        return False
    return shape.rows**2 / shape.classes <= 2e7 and shape.rows <= 30_000


def _seconds(settings: Settings, shape: FitSize) -> float:
    if _is_exact(settings, shape):
        loops = 3 if shape.sparse and shape.rows > PRECOMPUTED_ROWS else 1  # libsvm's own are slower
        return 0.005 + loops * shape.rows**2 / math.sqrt(shape.classes) * (20 + min(shape.width, 60)) * 1e-9
    # Beyond 100,000 rows memory is the limit, so the estimate is inflated to keep the learner out.
    return shape.rows * shape.outputs * 6e-5 * max(shape.rows / 100_000, 1)


def _build(settings: Settings, context: FitContext) -> Any:
    components = None if _is_exact(settings, context.shape) else 300
    return KernelSVM(**settings, components=components, random_state=context.seed)


_SVM = Learner(
    "svm",
    "support vector machine with a kernel, approximated on large tables",
    simplicity=60,
    style=SCALED,
    parameters={
        "C": PENALTY,
        "kernel": Parameter("rbf", "the kernel", choices=("rbf", "linear", "poly", "polynomial")),
        "gamma": Parameter(None, "the kernel's scale; auto is sharpness over the summed variance"),
        "sharpness": Parameter(1.0, "larger makes an automatic gamma more local"),
        "degree": count(3, "of the polynomial kernel", most=10),
        "mixed": Parameter(False, "keep no training row, but mixes of five"),
    },
    build=_build,
    operations=_operations,
    variant=lambda settings: _MIXED if settings.get("mixed") else None,
    seconds=_seconds,
    sql_size=None,
    costly=True,
    embeds_rows=True,
    memorizes=True,
)
# Mixes of sparse rows could be taken apart, so it has the dense encoding of `kernel_ridge`.
_MIXED: Learner = replace(_SVM, style=SCALED_TARGETS, embeds_rows=False)
LEARNERS = [_SVM]
