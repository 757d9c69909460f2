"""Naive Bayes over continuous, categorical and text columns at once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import check_number
from tenfold.learners.base import (
    class_table,
)
from tenfold.learners.mixed_input import MISSING, MixedClassifier
from tenfold.learners.operations import FARTHEST


class MixedNaiveBayes(MixedClassifier):
    """Gaussian for continuous columns, smoothed counts for categories, multinomial for text.

    A missing cell, or a category not seen in training, is left out of the product.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    alpha : float, default=1.0
        The count added to every category and term, in every class.
    min_rows : int, default=1
        A class with fewer known cells in a column is given the distribution of all rows there.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    log_prior_ : ndarray of shape (n_classes,)
        The logarithm of each class's share of the training weight.
    means_, deviations_ : ndarray of shape (n_classes, n_varying)
        The Gaussians of the continuous columns that vary.
    level_log_shares_ : list of ndarray of shape (n_levels + 1, n_classes)
        For each categorical column, the log likelihood of each level, and last zeros for a missing cell.
    term_log_shares_ : ndarray of shape (n_terms, n_classes)
        The log likelihood of each term.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import MixedNaiveBayes
    >>> import polars as pl
    >>> X = pl.DataFrame({"age": [20, 25, None, 60], "note": ["win cash", "cash now", "lunch", "at lunch"]})
    >>> model = MixedNaiveBayes(kinds=["continuous", "text"]).fit(X, ["spam", "spam", "ham", "ham"])
    >>> model.predict(pl.DataFrame({"age": [None], "note": ["free cash"]})).tolist()
    ['spam']
    """

    min_rows = 1  # for an estimator that was saved without it

    def __init__(self, kinds: Sequence[str] | None = None, alpha: float = 1.0, min_rows: int = 1) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.min_rows = min_rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn each column's distribution in each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows. Cells may be missing.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as two copies of the row.

        Returns
        -------
        MixedNaiveBayes
            This estimator, fitted.

        Examples
        --------
        >>> from tenfold.learners import MixedNaiveBayes
        >>> MixedNaiveBayes().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).classes_.tolist()
        ['a', 'b']
        """
        check_number("alpha", self.alpha, above=0)
        data, labels, weights = self._read_training(X, y, sample_weight)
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
        return self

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

        Examples
        --------
        >>> from tenfold.learners import MixedNaiveBayes
        >>> model = MixedNaiveBayes().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.predict_log_proba([[5.1]]).round(2).tolist()
        [[-2.86, -0.06]]
        """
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

        Examples
        --------
        >>> from tenfold.learners import MixedNaiveBayes
        >>> model = MixedNaiveBayes().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[5.1]]).round(2).tolist()
        [[0.06, 0.94]]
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
