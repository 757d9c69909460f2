"""Holte's OneR: the one column whose values best predict the class."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from tenfold.arrays import Array, Matrix
from tenfold.features.discretization import cuts_after
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import (
    bin_codes,
    bin_conditions,
    check_whole,
    class_labels,
    class_table,
    conclusion,
    shrink,
    smoothed_shares,
)
from tenfold.learners.mixed_input import MISSING, MOST_RULE_TERMS, Blocks, MixedClassifier

PRIOR_ROWS = 1.0  # so light that it only breaks ties between whole rows
ROUNDING = 1e-9  # sums of weights that differ by less are equal
NO_CUTS = np.empty(0)


class OneR(MixedClassifier):
    """One rule for each value, or interval, of the column that makes the fewest training errors.

    Missing is a value of its own, and a category not seen in training counts as missing. A term is either
    present or absent.

    Parameters
    ----------
    kinds : "continuous", "categorical" or "text" for each column. By default a frame's types decide,
        and an array is all continuous.
    min_bucket : the fewest rows of its own class in an interval, other than the last.
    """

    def __init__(self, kinds: Sequence[str] | None = None, min_bucket: int = 6) -> None:
        self.kinds = kinds
        self.min_bucket = min_bucket

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it looks at one column only
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_whole("min_bucket", self.min_bucket, least=1)
        blocks, labels, weights = self._read_training(X, y, sample_weight, MOST_RULE_TERMS)
        classes = len(self.classes_)
        prior = smoothed_shares(np.bincount(labels, weights, classes))
        most_right = -1.0
        for kind, column, cuts, values in self._candidates(blocks, labels, weights):
            shape = (values + 1, classes)
            branches = _branches(blocks, kind, column, cuts) % shape[0]  # MISSING comes last
            counts = class_table(branches, labels, shape, weights)
            right = counts.max(axis=1).sum() / weights.sum()
            if right > most_right + ROUNDING:
                most_right = right
                self.kind_, self.column_, self.cuts_ = kind, column, cuts
                self.probabilities_ = shrink(counts, prior, PRIOR_ROWS)
                self.branch_rows_ = class_table(branches, labels, shape)
        if most_right < 0:
            raise ValueError("OneR has no column to choose from: the text holds no terms.")
        return self

    def predict_proba(self, X: Matrix) -> Array:
        branches = _branches(self._read(X), self.kind_, self.column_, self.cuts_)
        return self.probabilities_[branches]

    def predict(self, X: Matrix) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """One line for each value, with the training rows that it covers and gets wrong."""
        named = self._block_outputs(outputs)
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
        self, blocks: Blocks, labels: Array, weights: Array
    ) -> Iterator[tuple[str, int, Array, int]]:
        """Each column's kind, its position among that kind, its cuts and its number of values."""
        for column, levels in enumerate(self.schema_.level_counts):
            yield "categorical", column, NO_CUTS, levels
        for column in range(blocks.terms.shape[1]):
            yield "text", column, NO_CUTS, 2
        for column, values in enumerate(blocks.continuous.T):
            cuts = holte_cuts(values, labels, weights, self.min_bucket)
            yield "continuous", column, cuts, len(cuts) + 1


def _branches(blocks: Blocks, kind: str, column: int, cuts: Array) -> Array:
    if kind == "continuous":
        return bin_codes(blocks.continuous[:, column], cuts, MISSING)
    if kind == "categorical":
        return blocks.codes[:, column]
    return (blocks.terms[:, [column]].toarray().ravel() > 0).astype(np.intp)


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
    filled = np.min([np.searchsorted(seen, seen[:-1] + min_bucket - ROUNDING) for seen in before.T], axis=0)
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
