"""Learning calibrators and the blend from held-out scores. Both are a `LogPool`."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.runtime.scores import Link, LogPool, bounded, calibration_terms, sigmoid

IDENTITY = np.array([1.0, 0.0])
CALIBRATION_SHRINKAGE = 0.3
BLEND_SHRINKAGE = 8.0

BIAS_SHRINKAGE = 2.0
DOUBTED_ROWS = 1.0
MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """Held-out rows to learn a mix from."""

    link: Link
    hits: Array  # the truth, in the shape of the scores
    weights: Array

    def prior(self) -> Array:
        """The scores of the class shares."""
        pseudo_rows = 2 if self.link.odds else self.link.classes
        shares = (self.weights @ self.hits + 0.5) / (self.weights.sum() + pseudo_rows / 2)
        return np.log(shares / (1 - shares) if self.link.odds else shares)


def fit_calibrator(terms: Array, evidence: CalibrationSet) -> LogPool:
    resting = calibration_terms(evidence.prior(), evidence.link)
    return fit_pool(terms, resting, evidence, IDENTITY, CALIBRATION_SHRINKAGE)


def fit_blend(members: Array, evidence: CalibrationSet) -> LogPool:
    """From the members' calibrated scores, stacked."""
    resting = np.tile(evidence.prior(), (len(members), 1))
    return fit_pool(members, resting, evidence, np.full(len(members), 1 / len(members)), BLEND_SHRINKAGE)


def fit_pool(
    terms: Array, resting: Array, evidence: CalibrationSet, start: Array, shrinkage: float
) -> LogPool:
    """Minimize summed log loss + shrinkage x |weights - start|^2 + a penalty on the bias.

    `resting` holds each term's value for a row about which nothing is known. Terms are measured from there,
    so that weights of zero give the class shares, and the penalty on the bias does not fight them.
    """
    prior = evidence.prior()
    if not len(evidence.weights):
        return LogPool(start, np.zeros(len(prior)))
    loss = _Loss(terms, resting, prior, evidence)
    inputs, width = len(start), len(prior)
    centre = np.concatenate([start, np.zeros(width)])
    # One log-odds bias stands for two class biases of half its size.
    bias_shrinkage = BIAS_SHRINKAGE / 2 if evidence.link.odds else BIAS_SHRINKAGE
    stiffness = np.concatenate([np.full(inputs, shrinkage), np.full(width, bias_shrinkage)])

    def penalized(point: Array) -> tuple[float, Array]:
        value, probabilities = loss.at(point)
        return value + stiffness @ (point - centre) ** 2, probabilities

    point = np.concatenate([start / 2, np.zeros(width)])  # Newton's method is safest from the cautious side
    value, probabilities = penalized(point)
    for _ in range(MOST_STEPS):
        gradient, curvature = loss.derivatives(probabilities)
        gradient += 2 * stiffness * (point - centre)
        step = _nonnegative_step(point, gradient, curvature + np.diag(2 * stiffness), inputs)
        if -gradient @ step < 1e-2:
            point = point + step
            break
        size = 1.0
        while (trial := penalized(point + size * step))[0] > value and size > 1e-6:
            size /= 2
        point, (value, probabilities) = point + size * step, trial
    weights = np.maximum(point[:inputs], 0)
    return LogPool(weights, prior + point[inputs:] - weights @ resting)


def _nonnegative_step(point: Array, gradient: Array, curvature: Array, inputs: int) -> Array:
    """Newton's step, kept from making a weight negative."""
    step = np.linalg.solve(curvature, -gradient)
    if (point[:inputs] + step[:inputs] >= 0).all():
        return step
    from scipy.optimize import nnls

    # The biases are free, so solve for them and leave a non-negative problem in the weights.
    coupling = np.linalg.solve(curvature[inputs:, inputs:], curvature[inputs:, :inputs])
    root = np.linalg.cholesky(curvature[:inputs, :inputs] - curvature[:inputs, inputs:] @ coupling).T
    wanted = (point + step)[:inputs]
    correction = nnls(root, root @ wanted)[0] - wanted
    return step + np.concatenate([correction, -coupling @ correction])


class _Loss:
    """Summed log loss, with classes on the first axis, where NumPy reduces fastest."""

    def __init__(self, terms: Array, resting: Array, prior: Array, evidence: CalibrationSet) -> None:
        self.odds = evidence.link.odds
        self.hits = np.ascontiguousarray(evidence.hits.T, dtype=np.float64)
        self.weights = evidence.weights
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
            terms = np.where(ruled_out.T, resting[:, None, :], terms)
        # As in Platt's method, a little doubt about the labels keeps a few clean rows from giving certainty.
        doubt = DOUBTED_ROWS / (evidence.weights.sum() * (len(prior) if self.odds else 1) + DOUBTED_ROWS)
        possible = 0.5 if self.odds else ~ruled_out / (~ruled_out).sum(axis=0)
        self.hits += doubt * (possible - self.hits)
        self.terms = np.ascontiguousarray((terms - resting[:, None, :]).transpose(0, 2, 1))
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
        curvature = np.block([[among, across], [across.T, np.diag(spread.sum(axis=1))]])
        if not self.odds:
            means = np.vstack([np.einsum("mkn,kn->mn", self.terms, probabilities), probabilities])
            curvature -= (means * self.weights) @ means.T
        return gradient, curvature
