"""Learning calibrators and the blend from held-out scores. Both are a `LogPool`."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.runtime.scores import Link, LogPool, bounded, calibration_terms, sigmoid

IDENTITY = np.array([1.0, 0.0])  # the calibrator's weights that leave the scores as they are
# Ridge penalties on the summed log loss, so their pull fades as rows are added.
CALIBRATION_SHRINKAGE = 0.3
BLEND_SHRINKAGE = 20.0
BIAS_SHRINKAGE = 2.0
SMOOTHING_ROWS = 1.0  # label smoothing, as in Platt's method
BLEND_SMOOTHING_ROWS = 0.3  # less, since its members' calibrators have smoothed already
# A member is left out of the blend if the log loss then rises by less than this share of itself.
LEAST_HELP = 0.001
LEAST_LOSS = 0.1  # a smaller one counts as this, or tiny gains on an easy table would keep every member
MOST_PIVOTS = 1000
MOST_STEPS = 50  # of Newton's method, which takes under ten as a rule


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """Held-out rows to learn a calibrator or the blend from."""

    link: Link
    hits: Array  # the truth, in the shape of the scores
    weights: Array

    def prior(self) -> Array:
        """The scores of the class shares."""
        pseudo_rows = 2 if self.link.odds else self.link.classes
        shares = (self.weights @ self.hits + 0.5) / (self.weights.sum() + pseudo_rows / 2)
        return np.log(shares / (1 - shares) if self.link.odds else shares)


def fit_calibrator(terms: Array, rows: CalibrationSet) -> LogPool:
    at_prior = calibration_terms(rows.prior(), rows.link)
    return fit_pool(terms, at_prior, rows, IDENTITY, CALIBRATION_SHRINKAGE, SMOOTHING_ROWS)


def fit_blend(members: Array, rows: CalibrationSet, least_help: float = LEAST_HELP) -> LogPool:
    """From the members' calibrated scores, stacked."""
    at_prior = np.tile(rows.prior(), (len(members), 1))
    equal = np.full(len(members), 1 / len(members))
    return fit_pool(members, at_prior, rows, equal, BLEND_SHRINKAGE, BLEND_SMOOTHING_ROWS, least_help)


def fit_pool(
    terms: Array,
    at_prior: Array,
    rows: CalibrationSet,
    start: Array,
    shrinkage: float,
    smoothing_rows: float,
    least_help: float = 0.0,
) -> LogPool:
    """Minimize summed log loss + shrinkage x |weights - start|^2 + a penalty on the bias.

    `at_prior` holds each term's value for a row about which nothing is known. Terms are measured from there,
    so that weights of zero give the class shares, and the penalty on the bias does not fight them.
    """
    prior = rows.prior()
    if not len(rows.weights):
        return LogPool(start, np.zeros(len(prior)))
    loss = PoolLoss(terms, at_prior, prior, rows, smoothing_rows)
    inputs, width = len(start), len(prior)
    centre = np.concatenate([start, np.zeros(width)])
    # One log-odds bias stands for two class biases of half its size.
    bias_shrinkage = BIAS_SHRINKAGE / 2 if rows.link.odds else BIAS_SHRINKAGE
    penalties = np.concatenate([np.full(inputs, shrinkage), np.full(width, bias_shrinkage)])

    def penalized(point: Array) -> tuple[float, Array]:
        value, probabilities = loss.at(point)
        return value + penalties @ (point - centre) ** 2, probabilities

    point = np.concatenate([start / 2, np.zeros(width)])  # Newton's method is safest from the cautious side
    value, probabilities = penalized(point)
    for _ in range(MOST_STEPS):
        gradient, hessian = loss.derivatives(probabilities)
        gradient += 2 * penalties * (point - centre)
        hessian += np.diag(2 * penalties)
        step = _nonnegative_step(point, gradient, hessian, inputs)
        if -gradient @ step < 1e-2:
            point = point + step
            break
        size = 1.0
        while (trial := penalized(point + size * step))[0] > value and size > 1e-6:
            size /= 2
        point, (value, probabilities) = point + size * step, trial
    if least_help:
        point = _pruned(point, hessian, inputs, least_help * max(value, LEAST_LOSS * rows.weights.sum()))
    weights = np.where(point[:inputs] > 1e-12, point[:inputs], 0)  # or rounding would keep an unused member
    return LogPool(weights, prior + point[inputs:] - weights @ at_prior)


def _pruned(point: Array, hessian: Array, inputs: int, least_rise: float) -> Array:
    """Zero each weight whose loss the others make up for, as in Hassibi and Stork's Optimal Brain Surgeon."""
    point, free = point.copy(), np.append(point[:inputs] > 1e-12, np.ones(len(point) - inputs, bool))
    while (members := np.count_nonzero(free[:inputs])) > 1:
        inverse, own = np.linalg.inv(hessian[np.ix_(free, free)]), point[free]
        rises = (own.clip(min=0) ** 2 / 2 / inverse.diagonal())[:members]
        if rises[least := rises.argmin()] >= least_rise:
            break
        point[free] -= inverse[least] * own[least] / inverse[least, least]
        free[np.flatnonzero(free)[least]] = False
    return point * free


def _nonnegative_step(point: Array, gradient: Array, hessian: Array, inputs: int) -> Array:
    """Newton's step, kept from making a weight negative, by principal pivoting.

    SciPy's `nnls` would add a tenth to a small run, in the time that it takes to import.
    """
    held = np.zeros(len(point), bool)  # at zero
    for _ in range(MOST_PIVOTS):
        step, free = -point * held, ~held
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], -(gradient + hessian @ step)[free])
        wrong = np.where(held, gradient + hessian @ step, point + step)[:inputs] < -1e-12
        if not wrong.any():
            break
        held[wrong.argmax()] ^= True  # the first alone, which cannot cycle (Murty)
    return step


class PoolLoss:
    """Summed log loss, with classes on the first axis, where NumPy reduces fastest."""

    def __init__(
        self, terms: Array, at_prior: Array, prior: Array, rows: CalibrationSet, smoothing_rows: float
    ) -> None:
        self.odds = rows.link.odds
        self.hits = np.ascontiguousarray(rows.hits.T, dtype=np.float64)
        self.weights = rows.weights
        self.offset = prior[:, None]
        ruled_out = ~np.isfinite(terms).any(axis=0).T
        if not np.isfinite(terms).all():
            terms = bounded(terms)
            # No weight can change the loss of a class that the training rows lacked.
            if self.odds:
                self.weights = self.weights * ~ruled_out
            else:
                self.weights = self.weights * ~(ruled_out & (self.hits > 0)).any(axis=0)
                self.offset = self.offset - 100.0 * ruled_out
            terms = np.where(ruled_out.T, at_prior[:, None, :], terms)
        # Smoothed labels keep a few rows that are all predicted rightly from giving probabilities of 0 and 1.
        smoothing = smoothing_rows / (rows.weights.sum() * (len(prior) if self.odds else 1) + smoothing_rows)
        possible = 0.5 if self.odds else ~ruled_out / (~ruled_out).sum(axis=0)
        self.hits += smoothing * (possible - self.hits)
        self.terms = np.ascontiguousarray((terms - at_prior[:, None, :]).transpose(0, 2, 1))
        self.flat = self.terms.reshape(len(terms), -1)

    def at(self, point: Array) -> tuple[float, Array]:
        inputs = len(self.terms)
        scores = (point[:inputs] @ self.flat).reshape(self.hits.shape) + (point[inputs:, None] + self.offset)
        if self.odds:
            losses = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))) - scores * self.hits
            return float((losses * self.weights).sum()), sigmoid(scores)
        scores -= scores.max(axis=0)
        powers = np.exp(scores)
        totals = powers.sum(axis=0)
        return float((np.log(totals) - (scores * self.hits).sum(axis=0)) @ self.weights), powers / totals

    def derivatives(self, probabilities: Array) -> tuple[Array, Array]:
        residuals = (probabilities - self.hits) * self.weights
        gradient = np.concatenate([self.flat @ residuals.ravel(), residuals.sum(axis=1)])
        spread = probabilities * self.weights * ((1 - probabilities) if self.odds else 1)
        weighted = self.terms * spread
        across = weighted.sum(axis=2)
        among = weighted.reshape(self.flat.shape) @ self.flat.T
        hessian = np.block([[among, across], [across.T, np.diag(spread.sum(axis=1))]])
        if not self.odds:
            means = np.vstack([np.einsum("mkn,kn->mn", self.terms, probabilities), probabilities])
            hessian -= (means * self.weights) @ means.T
        return gradient, hessian
