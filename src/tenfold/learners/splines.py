"""Logistic regression on restricted cubic splines: shrunk, or with `C=inf` by maximum likelihood."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold.arrays import Array
from tenfold.features.outputs import EncodedColumn
from tenfold.features.styles import REGRESSION, Formula
from tenfold.learners.learner import INFINITE, FitContext, FitSize, Learner, Parameter, Settings, count
from tenfold.learners.logistic import PLAIN, PlainLogistic, chances_of, cluster_totals, information

if TYPE_CHECKING:
    from tenfold.features.target_encoding import InnerSplits

STEP = 10**0.5  # between the values of C that are tried
FIRST_C, MOST_STEPS = 0.3, 6
BEND_SHARE = 0.1  # of C, for the non-linear terms, unless the inner splits choose theirs
ENOUGH_HELD_OUT = 2000  # rows, over the inner splits
MOST_SPLITS = 8
LEAST_GAIN = 1e-4  # in mean log loss, for which the search goes on
MOST_WITH_ERRORS = 1000  # coefficients
JITTER = 1e-6  # of a term's variance, so that one which the others determine stays near zero


@dataclass
class ShrunkLogistic(PlainLogistic):
    """With a ridge penalty on the linear terms, and another on what the non-linear ones add to those.

    Its errors are the posterior's, with the penalty as the prior, as Wahba's intervals are.
    """

    outputs: Sequence[EncodedColumn]
    C: float | None = None

    def fit(
        self,
        X: Array,
        y: Array,
        sample_weight: Array | None = None,
        groups: Array | None = None,
        inner: "InnerSplits | None" = None,
    ) -> "ShrunkLogistic":
        from tenfold.features.target_encoding import InnerSplits  # which loads SciPy

        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        units = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)[1]
        centres, ranges = X.mean(axis=0), np.ptp(X, axis=0)
        ranges[ranges == 0] = 1
        scaled = (X - centres) / ranges
        mixing = _mixing(scaled, ranges, self.outputs)
        terms = np.column_stack([np.ones(len(y)), scaled @ mixing])
        bent = np.array([any(factor.bend for factor in each.factors) for each in self.outputs])
        hits = np.eye(len(self.classes_))[codes]

        def penalties(linear: float, bends: float) -> Array:
            return np.append(0, 1 / np.where(bent, bends, linear))

        self.shrinkage_, start = ((self.C or FIRST_C), (self.C or FIRST_C) * BEND_SHARE), None
        if self.C is None and (splits := _inner_splits(inner or InnerSplits(units), hits)):
            self.shrinkage_, start = _search(terms, hits, weights, splits, penalties, bool(bent.any()))
        penalty = penalties(*self.shrinkage_)
        point = _minimize(terms, hits, weights[None], penalty, start, tolerance=1e-5)[0]
        point = point if len(point) == 1 else point[1:] - point[0]  # against the first class
        few = point.size <= MOST_WITH_ERRORS
        covariance = _posterior(terms, hits, weights, units, point, penalty) if few else None
        self._keep(point, 0 * point, covariance, mixing, centres, ranges)
        return self


def _mixing(scaled: Array, ranges: Array, outputs: Sequence[EncodedColumn]) -> Any:
    """The sparse matrix that turns centred terms, in their ranges, into ones that one penalty suits.

    A number is standardized. A spline's or a product's term becomes what it adds to those before it.
    """
    from scipy import sparse

    spreads = scaled.std(axis=0)
    counted = [each.is_indicator for each in outputs]
    mixing = sparse.diags(np.where(counted, ranges, 1 / np.where(spreads > 0, spreads, 1))).tolil()
    families = defaultdict(list)  # the terms of each column, and of each pair
    for at, each in enumerate(outputs):
        if each.knots or len(each.factors) > 1 or (each.kind == "flag" and each.reference):
            families[tuple(factor.source for factor in each.factors)].append(at)
    for sources, own in families.items():
        if outputs[own[0]].kind == "flag":  # as if the reference level had a penalized coefficient too
            mixing[np.ix_(own, own)] = np.linalg.cholesky(np.eye(len(own)) + 1)
            continue
        mains = (
            [at for at, each in enumerate(outputs) if len(each.factors) == 1 and each.source in sources]
            if len(sources) > 1
            else []
        )
        columns = [*mains, *own]
        products = scaled[:, columns].T @ scaled[:, columns] / len(scaled)
        products += np.diag(np.where(spreads[columns] > 0, JITTER * products.diagonal(), 1))
        roughness = [max(1, *(factor.bend for factor in outputs[at].factors)) for at in own]
        mixing[np.ix_(columns, own)] = (
            np.linalg.inv(np.linalg.cholesky(products)).T[:, len(mains) :] / roughness
        )
    return mixing.tocsr()


def _inner_splits(inner: "InnerSplits", hits: Array) -> list[tuple[Array, Array]]:
    """The last ones, which in time order learn from most rows, until enough rows are held out."""
    splits: list[tuple[Array, Array]] = []
    for learned, served in reversed(list(inner)):
        served = served & hits[:, hits[learned].any(axis=0)].any(axis=1)  # a class never met tells nothing
        if served.any() and 3 * learned.sum() >= len(hits):
            splits.append((learned, served))
        if len(splits) == MOST_SPLITS or sum(each.sum() for _, each in splits) >= ENOUGH_HELD_OUT:
            break
    return splits


def _search(
    terms: Array,
    hits: Array,
    weights: Array,
    splits: list[tuple[Array, Array]],
    penalties: Callable[[float, float], Array],
    bent: bool,
) -> tuple[tuple[float, float], Array]:
    """The two values of C with the least held-out log loss, and coefficients to start from.

    It steps both together for as long as that gains, and then that of the non-linear terms alone.
    """
    learned, served = (np.array(side) * weights for side in zip(*splits, strict=True))

    def tried(values: Array, start: Array | None) -> tuple[float, Array]:
        points = _minimize(terms, hits, learned, penalties(*values), start, tolerance=3e-2)
        return float((_losses(terms, hits, points)[0] * served).sum() / served.sum()), points

    best = FIRST_C * np.array([1, BEND_SHARE])
    least, points = tried(best, None)
    for direction in np.array([[1, 1], [0, 1]])[: 1 + bent]:
        for sign in (-1, 1):
            before = least
            for _ in range(MOST_STEPS):
                loss, found = tried(values := best * STEP ** (sign * direction), points)
                if loss > least - LEAST_GAIN:
                    break
                best, least, points = values, loss, found
            if least < before:
                break
    return (float(best[0]), float(best[1])), points.mean(axis=0, keepdims=True)


def _losses(terms: Array, hits: Array, points: Array) -> tuple[Array, Array]:
    """By fit, each row's log loss, and its slope in each score. Two classes have one score."""
    scores = (points.reshape(-1, terms.shape[1]) @ terms.T).reshape(*points.shape[:2], -1)
    if scores.shape[1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=1)
    scores -= scores.max(axis=1, keepdims=True)
    odds = np.exp(scores)
    totals = odds.sum(axis=1, keepdims=True)
    losses = np.log(totals[:, 0]) - np.einsum("fkr,rk->fr", scores, hits)
    return losses, (odds / totals - hits.T)[:, -points.shape[1] :]


def _minimize(
    terms: Array, hits: Array, weights: Array, penalty: Array, start: Array | None, tolerance: float
) -> Array:
    """One fit for each row of weights, all in one run of L-BFGS, which shares each pass over the terms."""
    from scipy.optimize import minimize

    shape = (len(weights), 1 if hits.shape[1] == 2 else hits.shape[1], terms.shape[1])
    # About each coefficient's standard error, which is thus the unit of the tolerance.
    unit = (np.einsum("rt,rt->t", terms, terms) * hits.var(axis=0).mean() + penalty) ** -0.5

    def objective(flat: Array) -> tuple[float, Array]:
        points = flat.reshape(shape) * unit
        losses, slopes = _losses(terms, hits, points)
        gradient = ((slopes * weights[:, None]).reshape(-1, len(terms)) @ terms).reshape(shape)
        value = (losses * weights).sum() + (penalty * points**2).sum() / 2
        return float(value), ((gradient + penalty * points) * unit).ravel()

    first = np.zeros(shape) if start is None else start / unit
    options = {"maxiter": 500, "gtol": tolerance, "ftol": 1e-13}
    return np.asarray(
        minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(shape)
        * unit
    )


def _posterior(
    terms: Array, hits: Array, weights: Array, units: Array, point: Array, penalty: Array
) -> Array:
    """The coefficients' covariance. With weights, or groups of several rows, the rows' part is a sandwich."""
    others, chances = len(point), chances_of(terms, point)[:, 1:]
    prior = np.kron(np.eye(others) - (others > 1) / (others + 1), np.diag(penalty))
    inverse = np.linalg.inv(information(terms, chances, weights) + prior)
    if not np.ptp(weights) and units.max() + 1 == len(units):
        return inverse
    totals = cluster_totals((hits[:, 1:] - chances) * weights[:, None], terms, units)
    return np.asarray(inverse @ (totals.T @ totals + prior) @ inverse)


def _build(settings: Settings, context: FitContext) -> Any:
    return PlainLogistic() if settings["C"] == INFINITE else ShrunkLogistic(context.outputs, settings["C"])


def _with_formula(settings: Settings) -> Learner:
    pairs = (
        tuple(name.strip() for name in each.split(":"))
        for each in (settings["interact"] or "").split("+")
        if each
    )
    formula = Formula(settings["knots"], tuple(pairs), winsorized=settings["C"] != INFINITE)
    return replace(_SPLINES, style=replace(REGRESSION, formula=formula))


def _terms(settings: Settings, shape: FitSize) -> int:
    """At most: as if every column were a number."""
    return int(shape.columns * (settings["knots"] - 1))


def _seconds(settings: Settings, shape: FitSize) -> float:
    terms = _terms(settings, shape)
    if settings["C"] == INFINITE:
        return PLAIN.seconds(settings, replace(shape, columns=terms))
    rows = (
        shape.rows if settings["C"] else shape.rows + 2 * min(MOST_SPLITS * shape.rows, 8 * ENOUGH_HELD_OUT)
    )
    return 0.02 + rows * (terms * (4 + shape.outputs) + 200 * shape.classes) * 1e-8


_SPLINES: Learner = replace(
    PLAIN,
    name="splines",
    about="logistic regression on restricted cubic splines",
    simplicity=36,
    parameters={
        "knots": count(4, "for each column of numbers, at Harrell's quantiles", least=3, most=7),
        "interact": Parameter(
            "",
            "columns whose effects depend on each other",
            pattern=(r"[^:+]+:[^:+]+(\+[^:+]+:[^:+]+)*", "A:B, or A:B+C:D"),
        ),
        "C": Parameter(None, "how closely to follow the training rows; smaller is smoother", infinite=True),
    },
    build=_build,
    variant=_with_formula,
    seconds=_seconds,
    sql_size=lambda settings, shape: _terms(settings, shape) * (8 + shape.outputs),
    monotone=False,
    fit_with_signs=None,
)
LEARNERS = [_SPLINES]
