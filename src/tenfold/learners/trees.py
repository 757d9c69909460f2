"""What the learners on scikit-learn's trees share: their parameters, their costs and their operations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.learners.learner import FitSize, Settings, count
from tenfold.runtime.operations import Node, Tree, sum_of_trees

MAX_DEPTH = count(None, "the most questions on a path")
MIN_LEAF = count(None, "the fewest rows in a leaf")


def tree_seconds(shape: FitSize, columns_tried: float) -> float:
    return 4e-4 + shape.rows * math.log2(shape.rows + 1) * columns_tried * 2e-8


def tree_splits(settings: Settings, shape: FitSize, share: float) -> float:
    """Of one tree, which with no limits would have that share of the rows as its leaves."""
    return min(
        shape.rows * share / math.sqrt(settings["min_leaf"] or 1), 2 ** min(settings["max_depth"] or 40, 40)
    )


def single_precision(thresholds: Array) -> Array:
    """scikit-learn's trees round a value to float32 first. This is the largest double that then goes left."""
    below = thresholds.astype(np.float32)
    with np.errstate(over="ignore"):
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        halfway = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


class GrownTree(NamedTuple):
    """The public arrays of a scikit-learn tree, which can be unpickled without loading that library."""

    children_left: Array
    children_right: Array
    feature: Array
    threshold: Array
    value: Array

    def apply(self, X: Matrix) -> Array:
        """Each row's leaf."""
        nodes, moving = np.zeros(X.shape[0], dtype=np.intp), np.arange(X.shape[0])
        while len(moving := moving[self.children_left[nodes[moving]] >= 0]):
            at = nodes[moving]
            above = np.asarray(X[moving, self.feature[at]]).ravel() > self.threshold[at]
            nodes[moving] = np.where(above, self.children_right[at], self.children_left[at])
        return nodes


def grown_tree(tree: Any, values: Array) -> Tree:
    return Tree(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)


def sum_of_leaves(trees: Sequence[Tree], matrix: EncodedMatrix) -> Node:
    """The sum over scikit-learn's trees, whose leaves each hold a row of values."""
    trees = [replace(tree, thresholds=single_precision(tree.thresholds)) for tree in trees]
    if trees[0].values.shape[1] == 1:
        return sum_of_trees([replace(tree, values=tree.values[:, 0]) for tree in trees], matrix.take)
    # Each tree gives the number of a row in one table. Most leaves are pure, so few rows differ.
    rows: dict[bytes, int] = {}
    numbered = []
    for target, tree in enumerate(trees):
        numbers, leaves = np.zeros(len(tree.left)), tree.left < 0
        numbers[leaves] = [rows.setdefault(row.tobytes(), len(rows)) for row in tree.values[leaves]]
        numbered.append(replace(tree, values=numbers, target=target))
    table = np.frombuffer(b"".join(rows)).reshape(len(rows), -1)
    return Node("embed", sum_of_trees(numbered, matrix.take), table=table)
