"""Naive Bayes over continuous, categorical and text columns at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.data.privacy import fewest_rows
from tenfold.features.fit_arguments import check_number
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import NATIVE
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings
from tenfold.learners.mixed_input import MISSING, MixedClassifier, MixedRows, by_level, of_kind
from tenfold.learners.rules import class_table
from tenfold.runtime.operations import Node, total

FARTHEST = 1e100  # standard deviations; a cap that keeps their squares finite


@dataclass(eq=False)
class MixedNaiveBayes(MixedClassifier):
    alpha: float = 1.0
    min_rows: int = 1

    def _fit(self, data: MixedRows, labels: Array, weights: Array) -> None:
        check_number("alpha", self.alpha, above=0)
        classes = len(self.classes_)
        membership = np.zeros((classes, len(labels)))
        membership[labels, np.arange(len(labels))] = weights
        with np.errstate(divide="ignore"):
            self.log_prior_ = np.log(membership.sum(axis=1) / weights.sum())

        self.gaussian_columns_, self.means_, self.deviations_ = _gaussians(
            data.continuous, labels, membership, self.min_rows
        )
        self.level_log_shares_ = []
        for codes, levels in zip(data.codes.T, self.schema_.level_counts, strict=True):
            known = codes != MISSING
            counts = class_table(codes[known], labels[known], (levels, classes), weights[known])
            # MISSING indexes the last row, which favours no class.
            self.level_log_shares_.append(
                np.vstack([self._log_shares(counts, labels[known]), np.zeros(classes)])
            )
        self.term_log_shares_ = self._log_shares(data.terms.T @ membership.T, labels)

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of the posterior probability of each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The log probabilities, in the order of `classes_`.
        """
        from scipy.special import log_softmax

        data = self._read(X)
        joint = self.log_prior_ + data.terms @ self.term_log_shares_
        for codes, log_shares in zip(data.codes.T, self.level_log_shares_, strict=True):
            joint += log_shares[codes]
        values = data.continuous.take(self.gaussian_columns_, axis=1)
        for label, (mean, deviation) in enumerate(zip(self.means_, self.deviations_, strict=True)):
            with np.errstate(over="ignore"):
                distance = np.clip((values - mean) / deviation, -FARTHEST, FARTHEST)
            joint[:, label] -= np.nansum(distance**2 / 2 + np.log(deviation), axis=1)
        return log_softmax(joint, axis=1)

    def predict_proba(self, X: Matrix) -> Array:
        """The posterior probability of each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def _log_shares(self, counts: Array, labels: Array) -> Array:
        few = np.bincount(labels, minlength=counts.shape[1]) < self.min_rows
        smoothed = np.where(few, counts.sum(axis=1, keepdims=True), counts) + self.alpha
        return np.log(smoothed / smoothed.sum(axis=0))


def _gaussians(values: Array, labels: Array, membership: Array, min_rows: int) -> tuple[Array, Array, Array]:
    """The columns that vary, and each class's mean and standard deviation in them."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    columns = np.flatnonzero(high > low)
    low, span = low[columns], high[columns] - low[columns]
    values = (values[:, columns] - low) / span  # so that no unit is too large or too small to square
    known = ~np.isnan(values)
    filled = np.where(known, values, 0)

    counts = membership @ known
    observed = (membership > 0) @ known.astype(float) >= min_rows
    divisor = np.where(observed, counts, 1)
    total = counts.sum(axis=0)
    sums = membership @ filled
    pooled_mean = sums.sum(axis=0) / total
    means = np.where(observed, sums / divisor, pooled_mean)
    squares = membership @ (known * (filled - means[labels]) ** 2)
    within = squares.sum(axis=0) / total
    pooled_variance = within + (counts * (means - pooled_mean) ** 2).sum(axis=0) / total
    variances = np.where(observed, squares / divisor, pooled_variance)

    # Rounding to a step hides a variance of step^2 / 12, and a class of few rows may have none by chance.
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


def _operations(bayes: Any, matrix: EncodedMatrix) -> Node:
    classes = len(bayes.classes_)
    parts = matrix.text_products(bayes.term_log_shares_)
    if len(columns := of_kind(bayes, "categorical")):
        parts.append(by_level(matrix.take(columns), bayes.schema_.seen, bayes.level_log_shares_))
    if len(columns := of_kind(bayes, "continuous")[bayes.gaussian_columns_]):
        values, deviations = matrix.take(np.tile(columns, classes)), bayes.deviations_.ravel()
        distances = ((values - bayes.means_.ravel()) / deviations).clip(-FARTHEST, FARTHEST)
        densities = Node("square", distances) * -0.5 - np.log(deviations)
        parts.append(Node("where", values.missing(), 0, densities).sum(classes))
    prior = bayes.log_prior_.clip(min=-1e250)  # a class of no weight
    return (total(parts) + prior if parts else matrix.take([0]).for_each_row(prior)).log_softmax()


def _seconds(settings: Settings, shape: FitSize) -> float:
    """It holds all but the terms densely, so a category's zeros cost as much as its other cells."""
    zeros = max(shape.columns - shape.terms - shape.width, 0)
    return shape.cells * 5e-8 + zeros * (5e-5 + shape.rows * 5e-8)


def _build(settings: Settings, context: FitContext) -> Any:
    return MixedNaiveBayes(context.kinds, min_rows=fewest_rows(context.shape.rows), **settings)


LEARNERS = [
    Learner(
        "naive_bayes",
        "naive Bayes over numbers, categories and text",
        simplicity=45,
        style=NATIVE,
        parameters={"alpha": Parameter(1.0, "added to every count")},
        build=_build,
        operations=_operations,
        probabilistic=True,
        seconds=_seconds,
        sql_size=lambda settings, shape: 3 * shape.columns * shape.classes,
    ),
]
