"""A decision tree with C4.5's pruning, smoothed leaves and a readable form."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import (
    check_number,
    check_switch,
    check_whole,
    encode_labels,
    private_random_state,
    row_weights,
)
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import (
    Classifier,
    class_labels,
    column_outputs,
    conclusion,
    shrink,
    smoothed_shares,
)

LEAF = -1
LEAST_SAVING = 0.1  # estimated errors that a subtree must save to stay, as in C4.5
# Rules of thumb for smoothing the probabilities.
HALF_TRUST_ROWS = 5.0  # a split chosen on this many rows moves the probabilities half of the way
PARENT_ROWS = 1.0  # the weight of a parent's probabilities in its child's, in rows


class PrunedTree(Classifier):
    """A binary tree grown on entropy, then cut back wherever a leaf's pessimistic error is no worse.

    Parameters
    ----------
    confidence : float, default=0.25
        C4.5's confidence factor, above 0 and at most 0.5. Smaller values prune more.
    min_leaf : int, default=2
        The fewest rows in a leaf, counted by their weights.
    max_depth : int or None, default=None
        The most tests on the way to a leaf.
    prune : bool, default=True
        False keeps the tree as it was grown.
    random_state : int, RandomState or None, default=None
        Breaks ties between equally good splits.
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_leaf: int = 2,
        max_depth: int | None = None,
        prune: bool = True,
        random_state: Any = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.prune = prune
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_number("confidence", self.confidence, above=0, at_most=0.5)
        check_whole("min_leaf", self.min_leaf, least=1)
        if self.max_depth is not None:
            check_whole("max_depth", self.max_depth, least=1)
        check_switch("prune", self.prune)
        X = self._matrix(X, reset=True)
        self.classes_, labels = encode_labels(y, X.shape[0])
        weights = row_weights(sample_weight, X.shape[0])

        grown = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=self.max_depth,
            # The margin keeps rounding from refusing a leaf of exactly min_leaf rows.
            min_weight_fraction_leaf=min(0.5, (self.min_leaf - 1e-6) / weights.sum()),
            random_state=private_random_state(self.random_state),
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
        check_is_fitted(self)
        return self.probabilities_[self._leaves(self._matrix(X, reset=False))]

    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """One indented line for each branch; a leaf shows the training rows that it covers and gets wrong."""
        check_is_fitted(self)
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

    def _matrix(self, X: Any, reset: bool) -> Matrix:
        # scikit-learn grows its trees in single precision, so the cuts are only right for such values.
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
        if sparse.issparse(X):
            X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
        return X

    def _leaves(self, X: Matrix) -> Array:
        nodes = np.zeros(X.shape[0], dtype=np.intp)
        moving = np.arange(X.shape[0])
        while len(moving := moving[self.children_[nodes[moving], 0] != LEAF]):
            at = nodes[moving]
            above = X[moving, self.columns_[at]] > self.cuts_[at]
            nodes[moving] = self.children_[at, above.astype(np.intp)]
        return nodes


def pessimistic_errors(counts: Array, confidence: float) -> Array:
    """Each node's errors as a leaf, at the upper limit of the binomial interval for its error rate."""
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
