"""Holte's OneR: the one column whose values best predict the class."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from tenfold.arrays import Array, Matrix
from tenfold.features.discretization import cuts_after, interval_codes
from tenfold.features.fit_arguments import check_whole
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import (
    PRIOR_ROWS,
    TOLERANCE,
    bin_conditions,
    class_labels,
    class_table,
    conclusion,
    shrink,
    smoothed_shares,
)
from tenfold.learners.mixed_input import MISSING, MOST_RULE_TERMS, MixedClassifier, MixedRows

NO_CUTS = np.empty(0)


class OneR(MixedClassifier):
    """One rule for each value, or interval, of the column that makes the fewest training errors.

    Missing is a value of its own, and a category not seen in training counts as missing. A term is either
    present or absent.

    Parameters
    ----------
    kinds : list of {"continuous", "categorical", "text"}, default=None
        The kind of each column. By default a frame's numeric columns are continuous and its others
        categorical, and an array is all continuous. A text column holds strings, or one term's counts.
    min_bucket : int, default=6
        The fewest rows of its own class in an interval, other than the last.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    kind_ : str
        The kind of the chosen column.
    column_ : int
        Its position among the columns, or terms, of that kind.
    cuts_ : ndarray
        The edges between its intervals, if it is continuous.
    probabilities_ : ndarray of shape (n_values + 1, n_classes)
        The smoothed class shares of each value or interval, and last of a missing cell.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import OneR
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> OneR().fit(X, y).describe()[0]
    'if x3 <= 0.8 then 0 (50 rows, 0 wrong)'
    """

    def __init__(self, kinds: Sequence[str] | None = None, min_bucket: int = 6) -> None:
        self.kinds = kinds
        self.min_bucket = min_bucket

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it looks at one column only
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the column and learn its rules.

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
        OneR
            This estimator, fitted.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).classes_.tolist()
        ['a', 'b']
        """
        check_whole("min_bucket", self.min_bucket, least=1)
        data, labels, weights = self._read_training(X, y, sample_weight, MOST_RULE_TERMS)
        classes = len(self.classes_)
        prior = smoothed_shares(np.bincount(labels, weights, classes))
        most_right = -1.0
        for kind, column, cuts, values in self._candidates(data, labels, weights):
            shape = (values + 1, classes)
            branches = _branches(data, kind, column, cuts) % shape[0]  # MISSING comes last
            counts = class_table(branches, labels, shape, weights)
            right = counts.max(axis=1).sum() / weights.sum()
            if right > most_right + TOLERANCE:
                most_right = right
                self.kind_, self.column_, self.cuts_ = kind, column, cuts
                self.probabilities_ = shrink(counts, prior, PRIOR_ROWS)
                self.branch_rows_ = class_table(branches, labels, shape)
        if most_right < 0:
            raise ValueError("OneR has no column to choose from: the text holds no terms.")
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """The smoothed class shares of the rule that each row meets.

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
        >>> from tenfold.learners import OneR
        >>> model = OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[6]]).round(2).tolist()
        [[0.17, 0.83]]
        """
        branches = _branches(self._read(X), self.kind_, self.column_, self.cuts_)
        return self.probabilities_[branches]

    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """One line for each value, with the training rows that it covers and gets wrong.

        Parameters
        ----------
        outputs : sequence of EncodedColumn, default=None
            What each input column means, if X was encoded. By default, the column names or x0, x1, ...
        class_names : sequence of str, default=None
            A name for each of `classes_`. By default, the labels themselves.

        Returns
        -------
        list of str
            The lines.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> model = OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.describe()
        ['if x0 <= 5 then a (2 rows, 0 wrong)', 'if x0 > 5 then b (2 rows, 0 wrong)']
        """
        named = self._named_columns(outputs)
        names = class_labels(self.classes_, class_names)
        if self.kind_ == "continuous":
            output = named.continuous[self.column_]
            conditions = bin_conditions(output, self.cuts_)
        elif self.kind_ == "categorical":
            output, conditions = named.categorical[self.column_], named.levels[self.column_]
        else:
            output = named.terms[self.column_]
            conditions = [output.at_most(0), output.above(0)]
        branches = zip(
            [*conditions, f"{output.name} is missing"], self.probabilities_, self.branch_rows_, strict=True
        )
        return [
            f"if {condition} then {conclusion(names, shares.argmax(), rows)}"
            for condition, shares, rows in branches
            if rows.any()
        ]

    def _candidates(
        self, data: MixedRows, labels: Array, weights: Array
    ) -> Iterator[tuple[str, int, Array, int]]:
        """Each column's kind, its position among that kind, its cuts and its number of values."""
        for column, levels in enumerate(self.schema_.level_counts):
            yield "categorical", column, NO_CUTS, levels
        for column in range(data.terms.shape[1]):
            yield "text", column, NO_CUTS, 2
        for column, values in enumerate(data.continuous.T):
            cuts = holte_cuts(values, labels, weights, self.min_bucket)
            yield "continuous", column, cuts, len(cuts) + 1


def _branches(data: MixedRows, kind: str, column: int, cuts: Array) -> Array:
    if kind == "continuous":
        return interval_codes(data.continuous[:, column], cuts, MISSING)
    if kind == "categorical":
        return data.codes[:, column]
    return (data.terms[:, [column]].toarray().ravel() > 0).astype(np.intp)


def holte_cuts(values: Array, labels: Array, weights: Array, min_bucket: int) -> Array:
    """Cuts between intervals of the sorted values, with neighbours of the same class merged.

    An interval runs until one class has `min_bucket` rows in it, and then for as long as that class leads at
    the next value. Equal values stay together.
    """
    known = ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    size = len(distinct)
    if size < 2:
        return NO_CUTS
    counts = class_table(groups, labels[known], (size, labels.max() + 1), weights[known])
    before = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])

    # Find at once where an interval would end from every start, then follow the chain from the first.
    filled = np.min([np.searchsorted(seen, seen[:-1] + min_bucket - TOLERANCE) for seen in before.T], axis=0)
    filled = filled.clip(np.arange(1, size + 1), size)
    leaders = np.append(counts.argmax(axis=1), -1)
    changes = np.flatnonzero(np.diff(leaders)) + 1
    run_ends = np.append(np.repeat(changes, np.diff(changes, prepend=0)), size)
    continues = leaders[filled] == (before[filled] - before[:-1]).argmax(axis=1)
    ends = np.where(continues, run_ends[filled], filled).tolist()
    chain = [0]
    while chain[-1] < size:
        chain.append(ends[chain[-1]])

    winners = np.diff(before[chain], axis=0).argmax(axis=1)
    boundaries = np.array(chain)[1:-1][np.diff(winners) != 0]
    return cuts_after(distinct, boundaries - 1)
