"""Logistic regression: scikit-learn's, or with `C=inf` our own, which has standard errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import REGRESSION, SCALED
from tenfold.learners.learner import INFINITE, FitSize, Learner, Parameter, Settings
from tenfold.learners.linear import PENALTY, linear_scores, log_probabilities
from tenfold.runtime.operations import Node
from tenfold.runtime.scores import log_softmax, sigmoid

MOST_STEPS = 60  # of Newton's method, which under separation gains one in log-odds at each
TOLERANCE = 1e-11  # in mean log loss
ALIASED = 1e-9  # of a column's variance: with less that the others leave unexplained, it adds nothing
FAR = 1e4  # in ranges of a column, from zero
STILL_MOVING = 0.01  # in log-odds over a column's range, at the last step
# On a long table, the last half of the solver's steps move the held-out log loss by under 0.3%.
LONG_ROWS, LONG_TOLERANCE = 5000, 5e-4
SPARSE_SHARE = 0.2  # of cells that are not zero, below which sparse products are faster


class PlainLogistic:
    """By maximum likelihood, against the first class.

    Of columns that determine each other, the first gets no coefficient. `errors_`, `correlations_` and
    `separated_` are by class, for the intercept and then each column.
    """

    def fit(
        self, X: Array, y: Array, sample_weight: Array | None = None, groups: Array | None = None
    ) -> "PlainLogistic":
        """With weights, or groups of several rows, the standard errors are sandwich estimates."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        ranges = np.ptp(X, axis=0).astype(float)
        centres, ranges = X.mean(axis=0, dtype=float), np.where(ranges > 0, ranges, 1)
        scaled = (X - centres) / ranges
        kept = _independent(scaled)
        terms = np.column_stack([np.ones(len(y)), scaled[:, kept]])
        hits = np.eye(len(self.classes_))[codes]
        point, step, inverse = _newton(terms, hits, weights)
        units = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)[1]
        if np.ptp(weights) or units.max() + 1 < len(y):
            residuals = (hits - chances_of(terms, point))[:, 1:] * weights[:, None]
            inverse = _sandwich(inverse, residuals, terms, units)
        self._keep(point, step, inverse, np.eye(X.shape[1])[:, kept], centres, ranges)
        return self

    def _keep(
        self, point: Array, step: Array, covariance: Array | None, mixing: Any, centres: Array, ranges: Array
    ) -> None:
        """In the user's origin and units. The terms were 1, and `(X - centres) / ranges @ mixing`."""

        def restated(rows: Array, origins: Array | float = 0) -> Array:
            """Slopes stay over their columns' ranges: a vast or tiny unit would overflow a square."""
            slopes = (mixing @ rows[:, 1:].T).T
            return np.column_stack([rows[:, 0] + slopes @ ((origins - centres) / ranges), slopes])

        sizes, first = np.append(1, ranges), int(len(self.classes_) == 2)
        point, step = (np.pad(each, ((1, 0), (0, 0))) for each in (point, step))
        coefficients = restated(point)[first:] / sizes
        self.intercept_, self.coef_ = coefficients[:, 0], coefficients[:, 1:]
        # Far from zero, the intercept and a term would cancel each other's digits, so scores start there.
        self.origins_ = np.where(np.abs(centres) / FAR > ranges, centres, 0)
        self.at_origins_ = restated(point, self.origins_)[first:, 0]
        if covariance is not None:
            blocks = covariance.reshape(2 * point[1:].shape)
            own = [restated(restated(blocks[at, :, at]).T) for at in range(len(blocks))]
            by_class = np.array([np.zeros_like(own[0]), *own])
            errors = np.sqrt(np.abs(by_class.diagonal(axis1=1, axis2=2)))
            self.errors_, errors = errors / sizes, np.where(errors > 0, errors, 1)
            self.correlations_ = by_class / errors[:, None] / errors[:, :, None]
            self.separated_ = np.abs(restated(step)) > STILL_MOVING

    def decision_function(self, X: Array) -> Array:
        scores = (X - self.origins_) @ self.coef_.T + self.at_origins_
        return scores[:, 0] if len(self.classes_) == 2 else scores


def _independent(centred: Array) -> Array:
    """The columns that those after them do not determine, by Gaussian elimination."""
    products = centred.T @ centred
    own, kept = products.diagonal().copy(), []
    for at in reversed(range(len(own))):
        if products[at, at] > ALIASED * own[at] > 0:
            kept.append(at)
            products[:at, :at] -= np.outer(products[:at, at], products[at, :at] / products[at, at])
    return np.array(kept[::-1], dtype=int)


def chances_of(terms: Array, point: Array) -> Array:
    from scipy.special import softmax

    return np.asarray(softmax(np.pad(terms @ point.T, ((0, 0), (1, 0))), axis=1))


def information(terms: Array, chances: Array, weights: Array) -> Array:
    """Fisher's. `chances` are those of all classes but the first."""
    others = range(chances.shape[1])
    return np.block(
        [
            [(terms.T * (weights * chances[:, a] * ((a == b) - chances[:, b]))) @ terms for b in others]
            for a in others
        ]
    )


def _newton(terms: Array, hits: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The coefficients, the last step, and the inverse of the information matrix."""

    def loss(point: Array) -> float:
        return float(-weights @ np.log((chances_of(terms, point) * hits).sum(axis=1).clip(1e-300)))

    point = np.zeros((hits.shape[1] - 1, terms.shape[1]))
    value = loss(point)
    for _ in range(MOST_STEPS):
        chances = chances_of(terms, point)[:, 1:]
        inverse = np.linalg.pinv(information(terms, chances, weights), hermitian=True, rtol=1e-15)
        step = (inverse @ (((hits[:, 1:] - chances).T * weights) @ terms).ravel()).reshape(point.shape)
        size = 1.0
        while (lower := loss(point + size * step)) > value + TOLERANCE and size > 1e-6:
            size /= 2
        point, gain, value = point + size * step, value - lower, lower
        if gain < TOLERANCE * len(terms):
            break
    return point, step, inverse


def cluster_totals(residuals: Array, terms: Array, units: Array) -> Array:
    """Each cluster's share of the gradient."""
    from scipy import sparse

    members = sparse.csr_matrix((np.ones(len(units)), (units, np.arange(len(units)))))
    return np.hstack([members @ (terms * each[:, None]) for each in residuals.T])


def _sandwich(inverse: Array, residuals: Array, terms: Array, units: Array) -> Array:
    """Cluster-robust, with the small-sample factor of Stata's regression and of statsmodels."""
    rows, clusters = len(units), units.max() + 1
    totals = cluster_totals(residuals, terms, units) @ inverse
    if clusters < 2 or rows <= len(inverse):
        return np.full_like(inverse, np.nan)
    return np.asarray(totals.T @ totals * clusters / (clusters - 1) * (rows - 1) / (rows - len(inverse)))


def fit_with_signs(estimator: Any, X: Matrix, y: Array, signs: Array, **arguments: Any) -> None:
    """Fit two classes so that no coefficient goes against its sign, by the active-set method.

    A column is held at zero by blanking it, and freed again if the loss would fall on its allowed side.
    """
    from scipy import sparse

    held: frozenset[int] = frozenset()
    tried = set()
    while True:
        tried.add(held)
        free = ~np.isin(np.arange(len(signs)), list(held))
        estimator.fit(X @ sparse.diags(1.0 * free) if sparse.issparse(X) else X * free, y, **arguments)
        estimator.coef_[:, ~free] = 0
        if (allowed := estimator.coef_[0] * signs).min() < 0:
            held |= {int(allowed.argmin())}
            continue
        residuals = (y == y.max()) - 0.5 - 0.5 * np.tanh(estimator.decision_function(X) / 2)
        pull = (X.T @ (residuals * arguments.get("sample_weight", 1))) * signs * ~free
        held -= {int(pull.argmax())}
        if pull.max() <= 0 or held in tried:
            return


@dataclass(eq=False)
class PenalizedLogistic:
    """scikit-learn's. Only the coefficients are kept, which can be unpickled without loading that library."""

    C: float = 1.0
    l1_ratio: float = 0.0
    random_state: int = 0

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> "PenalizedLogistic":
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression

        solver = "saga" if self.l1_ratio else "lbfgs"
        model = LogisticRegression(
            l1_ratio=self.l1_ratio, solver=solver, max_iter=200, random_state=self.random_state
        )
        if X.shape[0] >= LONG_ROWS:
            model.set_params(tol=LONG_TOLERANCE)
            if isinstance(X, np.ndarray) and np.count_nonzero(X[:1000]) < SPARSE_SHARE * X[:1000].size:
                X = sparse.csr_matrix(X)
        # scikit-learn 1.10 deprecates C for its inverse.
        model.set_params(**{"alpha": 1 / self.C} if hasattr(model, "alpha") else {"C": self.C})
        model.fit(X, y, sample_weight)
        self.classes_, self.coef_, self.intercept_ = model.classes_, model.coef_, model.intercept_
        return self

    def decision_function(self, X: Matrix) -> Array:
        scores = X @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Matrix) -> Array:
        scores = self.decision_function(X)
        if scores.ndim == 2:
            return np.exp(log_softmax(scores))
        return np.column_stack([1 - sigmoid(scores), sigmoid(scores)])


def _plain_operations(estimator: Any, matrix: EncodedMatrix) -> Node:
    if not estimator.origins_.any():
        return linear_scores(estimator, matrix)
    return (matrix.whole() - estimator.origins_).affine(estimator.coef_.T, estimator.at_origins_)


def _newton_seconds(settings: Settings, shape: FitSize) -> float:
    terms = shape.columns * (shape.classes - 1)
    return 0.005 + (shape.rows + 10 * terms) * (100 + terms**2) * 1e-9


_PENALIZED = Learner(
    "logistic",
    "logistic regression",
    simplicity=30,
    style=SCALED,
    parameters={
        "C": replace(PENALTY, infinite=True),
        "l1_ratio": Parameter(0.0, "0 is ridge, 1 is lasso", high=1, zero=True),
    },
    build=lambda settings, context: PenalizedLogistic(**settings, random_state=context.seed),
    operations=log_probabilities,
    probabilistic=True,
    variant=lambda settings: PLAIN if settings.get("C") == INFINITE else None,
    fit_with_signs=fit_with_signs,
    monotone=True,
    linear=True,
    readable=True,
)
PLAIN: Learner = replace(
    _PENALIZED,
    style=REGRESSION,
    build=lambda settings, context: PlainLogistic(),
    operations=_plain_operations,
    probabilistic=False,
    seconds=_newton_seconds,
    inner_splits=True,
    textbook=True,
)
LEARNERS = [_PENALIZED]
