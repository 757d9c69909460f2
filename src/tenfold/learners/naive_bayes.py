"""Naive Bayes over continuous, categorical and text columns at once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from tenfold.arrays import Array, Matrix
from tenfold.learners.base import check_number, class_table
from tenfold.learners.mixed_input import MISSING, MixedClassifier

FARTHEST = 1e100  # standard deviations; a cap that keeps their squares finite


class MixedNaiveBayes(MixedClassifier):
    """Gaussian for continuous columns, smoothed counts for categories, multinomial for text.

    A missing cell, or a category not seen in training, is left out of the product.

    Parameters
    ----------
    kinds : "continuous", "categorical" or "text" for each column. By default a frame's types decide,
        and an array is all continuous.
    alpha : the count added to every category and term, in every class.
    """

    def __init__(self, kinds: Sequence[str] | None = None, alpha: float = 1.0) -> None:
        self.kinds = kinds
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_number("alpha", self.alpha, above=0)
        blocks, labels, weights = self._read_training(X, y, sample_weight)
        classes = len(self.classes_)
        membership = np.zeros((classes, len(labels)))
        membership[labels, np.arange(len(labels))] = weights
        with np.errstate(divide="ignore"):
            self.log_prior_ = np.log(membership.sum(axis=1) / weights.sum())

        self.gaussian_columns_, self.means_, self.deviations_ = _gaussians(
            blocks.continuous, labels, membership
        )
        self.level_log_shares_ = []
        for codes, levels in zip(blocks.codes.T, self.schema_.level_counts, strict=True):
            known = codes != MISSING
            counts = class_table(codes[known], labels[known], (levels, classes), weights[known])
            # MISSING indexes the last row, which favours no class.
            self.level_log_shares_.append(np.vstack([self._log_shares(counts), np.zeros(classes)]))
        self.term_log_shares_ = self._log_shares(blocks.terms.T @ membership.T)
        return self

    def predict_log_proba(self, X: Matrix) -> Array:
        blocks = self._read(X)
        joint = self.log_prior_ + blocks.terms @ self.term_log_shares_
        for codes, log_shares in zip(blocks.codes.T, self.level_log_shares_, strict=True):
            joint += log_shares[codes]
        values = blocks.continuous.take(self.gaussian_columns_, axis=1)
        for label, (mean, deviation) in enumerate(zip(self.means_, self.deviations_, strict=True)):
            with np.errstate(over="ignore"):
                distance = np.clip((values - mean) / deviation, -FARTHEST, FARTHEST)
            joint[:, label] -= np.nansum(distance**2 / 2 + np.log(deviation), axis=1)
        return log_softmax(joint, axis=1)

    def predict_proba(self, X: Matrix) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Matrix) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _log_shares(self, counts: Array) -> Array:
        smoothed = counts + self.alpha
        return np.log(smoothed / smoothed.sum(axis=0))


def _gaussians(values: Array, labels: Array, membership: Array) -> tuple[Array, Array, Array]:
    """The columns that vary, and each class's mean and standard deviation in them."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    columns = np.flatnonzero(high > low)
    low, span = low[columns], high[columns] - low[columns]
    values = (values[:, columns] - low) / span  # so that no unit is too large or too small to square
    known = ~np.isnan(values)
    filled = np.where(known, values, 0)

    counts = membership @ known
    observed = counts > 0
    divisor = np.where(observed, counts, 1)
    total = counts.sum(axis=0)
    sums = membership @ filled
    pooled_mean = sums.sum(axis=0) / total
    means = np.where(observed, sums / divisor, pooled_mean)
    squares = membership @ (known * (filled - means[labels]) ** 2)
    within = squares.sum(axis=0) / total
    pooled_variance = within + (counts * (means - pooled_mean) ** 2).sum(axis=0) / total
    variances = np.where(observed, squares / divisor, pooled_variance)

    # Rounding to a step hides a variance of step^2 / 12, and a few rows can agree by luck.
    floor = np.maximum(_resolution(values) ** 2 / 12, within / np.maximum(counts, 1))
    floor = np.maximum(floor, np.finfo(float).eps ** 2)
    return columns, low + span * means, span * np.sqrt(np.maximum(variances, floor))


def _resolution(values: Array) -> Array:
    """The median step between neighbouring distinct values, for columns that have at least two."""
    if not values.size:
        return np.empty(0)
    steps = np.diff(np.sort(values, axis=0), axis=0)
    real = steps > 0
    ascending = np.sort(np.where(real, steps, np.inf), axis=0)
    return ascending[(real.sum(axis=0) - 1) // 2, np.arange(values.shape[1])]
