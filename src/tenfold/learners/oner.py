"""Holte's OneR: the one column whose values best predict the class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import check_whole
from tenfold.features.intervals import cuts_after, interval_codes
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import NATIVE_DENSE
from tenfold.learners.learner import Learner, Rule, count
from tenfold.learners.mixed_input import (
    MISSING,
    MixedColumns,
    MixedRows,
    ReadableClassifier,
    by_level,
    of_kind,
)
from tenfold.learners.rules import (
    PRIOR_ROWS,
    TOLERANCE,
    bin_conditions,
    class_table,
    conclusion,
    shrink,
    smoothed_shares,
)
from tenfold.runtime.operations import Node, bins

NO_CUTS = np.empty(0)


@dataclass(eq=False)
class OneR(ReadableClassifier):
    min_bucket: int = 6

    def _fit(self, data: MixedRows, labels: Array, weights: Array) -> None:
        check_whole("min_bucket", self.min_bucket, least=1)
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
        """
        branches = _branches(self._read(X), self.kind_, self.column_, self.cuts_)
        return self.probabilities_[branches]

    def _describe(self, named: MixedColumns, names: list[str]) -> list[str]:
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


def _operations(oner: Any, matrix: EncodedMatrix) -> Node:
    values = matrix.take(of_kind(oner, oner.kind_)[[oner.column_]])
    if oner.kind_ == "categorical":
        seen = oner.schema_.seen[oner.column_]
    else:
        values = bins(values, [oner.cuts_]) if oner.kind_ == "continuous" else values > 0
        seen = np.arange(len(oner.probabilities_) - 1)
    return by_level(values, [seen], [np.log(oner.probabilities_)])


def _rules(oner: Any) -> Iterator[Rule]:
    column = of_kind(oner, oner.kind_)[oner.column_]
    if oner.kind_ == "categorical":
        tests = [(column, "=", code) for code in oner.schema_.seen[oner.column_]]
    else:
        cuts = oner.cuts_ if oner.kind_ == "continuous" else [0.0]
        tests = [*((column, "<=", cut) for cut in cuts), (column, ">", cuts[-1] if len(cuts) else -1e308)]
    yield from zip(([test] for test in tests), oner.probabilities_, strict=False)
    yield [], oner.probabilities_[-1]


LEARNERS = [
    Learner(
        "oner",
        "OneR: one rule on the single best column",
        simplicity=10,
        style=NATIVE_DENSE,
        parameters={"min_bucket": count(6, "the fewest rows of its class in an interval")},
        build=lambda settings, context: OneR(context.kinds, **settings),
        operations=_operations,
        probabilistic=True,
        rules=_rules,
        seconds=lambda settings, shape: shape.cells * 4e-7,
        sql_size=lambda settings, shape: 1,
        readable=True,
    ),
]
