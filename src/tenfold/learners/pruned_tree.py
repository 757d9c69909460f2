"""A decision tree with C4.5's pruning, smoothed leaves and a readable form."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import (
    row_weights,
)
from tenfold.features.operations import EncodedMatrix
from tenfold.features.outputs import EncodedColumn
from tenfold.features.styles import FILLED
from tenfold.learners.learner import Learner, Parameter, Rule, Test, count, logs
from tenfold.learners.rules import class_labels, column_outputs, conclusion, shrink, smoothed_shares
from tenfold.learners.trees import MAX_DEPTH, GrownTree, single_precision, sum_of_leaves, tree_splits
from tenfold.runtime.operations import Node, Tree

LEAF = -1
LEAST_SAVING = 0.1  # estimated errors that a subtree must save to stay, as in C4.5
HALF_TRUST_ROWS = 5.0  # a split chosen on this many rows moves the probabilities half of the way
PARENT_ROWS = 1.0  # the weight of a parent's probabilities in its child's, in rows


@dataclass(eq=False)
class PrunedTree:
    """A binary tree grown on entropy, then cut back wherever a leaf's pessimistic error is no worse."""

    confidence: float = 0.25  # C4.5's confidence factor
    min_leaf: int = 2  # rows, counted by their weights
    max_depth: int | None = None
    prune: bool = True
    random_state: int = 0

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        X, self.n_features_in_ = _in_single_precision(X), X.shape[1]
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = row_weights(sample_weight, len(y))
        grown = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=self.max_depth,
            # The margin keeps rounding from refusing a leaf of exactly min_leaf rows.
            min_weight_fraction_leaf=min(0.5, (self.min_leaf - 1e-6) / weights.sum()),
            random_state=self.random_state,
        ).fit(X, labels, sample_weight=weights)
        tree = grown.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        counts = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
        if self.prune:
            children = _pruned(children, pessimistic_errors(counts, self.confidence))
        kept = _reachable(children)
        self.children_ = np.where(children[kept] == LEAF, LEAF, np.searchsorted(kept, children[kept]))
        self.columns_, self.cuts_ = tree.feature[kept], tree.threshold[kept]
        self.probabilities_ = _shrunk_shares(self.children_, counts[kept])
        self.leaf_rows_ = np.zeros(self.probabilities_.shape, dtype=np.intp)
        np.add.at(self.leaf_rows_, (self._leaves(X), labels), weights > 0)
        return self

    def predict_proba(self, X: Matrix) -> Array:
        return self.probabilities_[self._leaves(_in_single_precision(X))]

    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """One indented line for each branch; a leaf shows the training rows that it covers and gets wrong."""
        named, names = column_outputs(self, outputs), class_labels(self.classes_, class_names)
        lines = []
        waiting = [(0, 0, "")]
        while waiting:
            node, depth, branch = waiting.pop()
            left, right = self.children_[node]
            if left == LEAF:
                verdict = conclusion(names, self.probabilities_[node].argmax(), self.leaf_rows_[node])
                lines.append(f"{branch} then {verdict}" if branch else f"always {verdict}")
                continue
            if branch:
                lines.append(branch)
            output, cut, indent = named[self.columns_[node]], float(self.cuts_[node]), "|   " * depth
            waiting.append((right, depth + 1, f"{indent}if {output.above(cut)}"))
            waiting.append((left, depth + 1, f"{indent}if {output.at_most(cut)}"))
        return lines

    def _leaves(self, X: Matrix) -> Array:
        left, right = self.children_.T
        return GrownTree(left, right, self.columns_, self.cuts_, self.probabilities_).apply(X)


def _in_single_precision(X: Matrix) -> Matrix:
    """scikit-learn grows its trees on such values, so the cuts are only right for them."""
    from scipy import sparse

    return sparse.csr_array(X, dtype=np.float32) if sparse.issparse(X) else np.asarray(X, np.float32)


def pessimistic_errors(counts: Array, confidence: float) -> Array:
    """Each node's errors as a leaf, at the upper limit of the binomial interval for its error rate."""
    from scipy.special import betaincinv

    rows, right = counts.sum(axis=1), counts.max(axis=1)
    return rows * betaincinv(rows - right + 1, right, 1 - confidence)


def _pruned(children: Array, leaf_errors: Array) -> Array:
    children, errors = children.copy(), leaf_errors.copy()
    # A child is numbered after its parent, so counting down settles the children first.
    for node in np.flatnonzero(children[:, 0] != LEAF)[::-1]:
        below = errors[children[node]].sum()
        if errors[node] <= below + LEAST_SAVING:
            children[node] = LEAF
        else:
            errors[node] = below
    return children


def _reachable(children: Array) -> Array:
    levels = [np.zeros(1, dtype=np.intp)]
    while len(levels[-1]):
        below = children[levels[-1]].ravel()
        levels.append(below[below != LEAF])
    return np.sort(np.concatenate(levels))


def _shrunk_shares(children: Array, counts: Array) -> Array:
    """Class shares in which each split counts for less the fewer rows it was chosen on.

    Smoothing the leaves alone is not enough: every split above a leaf was chosen to make it pure.
    """
    rows = counts.sum(axis=1, keepdims=True)
    raw = counts / rows
    raw[0] = smoothed_shares(counts[0])
    damped, shares = raw.copy(), raw.copy()
    for node in np.flatnonzero(children[:, 0] != LEAF):
        pair = children[node]
        damped[pair] = damped[node] + (raw[pair] - raw[node]) * rows[node] / (rows[node] + HALF_TRUST_ROWS)
        shares[pair] = shrink(damped[pair] * rows[pair], shares[node], PARENT_ROWS)
    return shares


def _operations(tree: Any, matrix: EncodedMatrix) -> Node:
    left, right = tree.children_.T
    return logs(sum_of_leaves([Tree(left, right, tree.columns_, tree.cuts_, tree.probabilities_)], matrix))


def _rules(tree: Any) -> Iterator[Rule]:
    cuts = single_precision(tree.cuts_)
    waiting: list[tuple[int, list[Test]]] = [(0, [])]
    while waiting:
        node, tests = waiting.pop()
        left, right = tree.children_[node]
        if left < 0:
            yield tests, tree.probabilities_[node]
        else:
            sides = (right, ">"), (left, "<=")
            waiting += [(child, [*tests, (tree.columns_[node], test, cuts[node])]) for child, test in sides]


LEARNERS = [
    Learner(
        "tree",
        "a decision tree, pruned",
        simplicity=40,
        style=FILLED,
        parameters={
            "confidence": Parameter(0.25, "smaller prunes more", high=0.5),
            "prune": Parameter(True, "whether to prune"),
            "min_leaf": count(2, "the fewest rows in a leaf"),
            "max_depth": MAX_DEPTH,
        },
        build=lambda settings, context: PrunedTree(**settings, random_state=context.seed),
        operations=_operations,
        probabilistic=True,
        rules=_rules,
        seconds=lambda settings, shape: shape.cells * math.log2(shape.rows + 1) * 5e-8,
        sql_size=lambda settings, shape: tree_splits(settings, shape, 0.1),
        readable=True,
    ),
]
