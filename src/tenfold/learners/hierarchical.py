"""Top-down classification over a tree of classes."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, TenfoldWarning, listing
from tenfold.features.fit_arguments import row_weights
from tenfold.features.operations import EncodedMatrix
from tenfold.learners.learner import Learner, Parameter, fit_keyword
from tenfold.runtime.operations import Node, total

TOP_DOWN = Parameter(False, "with --hierarchy: one classifier for each parent")
ELSEWHERE = -1  # the branch of a class that is not below the parent
Lineage = tuple[Hashable, ...]  # a node's ancestors, top level first, and then the node


@dataclass(eq=False)
class TopDown:
    """One local classifier for each parent with several children; probabilities multiply down the path."""

    estimator: Any = None
    paths: Mapping[Any, Sequence[Any]] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from sklearn.base import clone

        local = self._local()
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = row_weights(sample_weight, len(labels))
        lineages = _lineages(self.classes_.tolist(), self.paths)
        self.trained_ = np.bincount(labels, weights, len(self.classes_)) > 0
        keyword = None if (weights == 1).all() else fit_keyword(local, "sample_weight")
        if keyword is None and np.ptp(weights[weights > 0]) > 0:
            message = f"{type(local).__name__} takes no sample weights, so all rows with weight count alike."
            warnings.warn(message, TenfoldWarning, stacklevel=2)

        self.branches_ = _branches(lineages, self.trained_)
        self.estimators_ = []
        for branch in self.branches_:
            below = np.flatnonzero((branch[labels] != ELSEWHERE) & (weights > 0))
            extras = {keyword: weights[below]} if keyword else {}
            part = X if len(below) == len(labels) else _take(X, below)
            self.estimators_.append(clone(local, safe=False).fit(part, branch[labels[below]], **extras))
        return self

    def predict_proba(self, X: Any) -> Array:
        probabilities = np.tile(self.trained_.astype(float), (row_count(X), 1))
        for branch, estimator in zip(self.branches_, self.estimators_, strict=True):
            below = branch != ELSEWHERE
            probabilities[:, below] *= _local_probabilities(estimator, X)[:, branch[below]]
        return probabilities

    def _local(self) -> Any:
        return self.estimator


def _lineages(classes: list[Hashable], paths: Mapping[Any, Sequence[Any]] | None) -> list[Lineage]:
    if paths is None:
        return [(name,) for name in classes]
    if not isinstance(paths, Mapping):
        raise ValueError(f"paths must be None or a mapping from each class to its ancestors, not {paths!r}.")
    if unplaced := [name for name in classes if name not in paths]:
        raise TenfoldError(
            f"paths has no entry for {listing(unplaced)}. Give a top-level class an empty one."
        )
    lineages = {}
    parents: dict[Hashable, Lineage] = {}
    for name, ancestors in paths.items():
        if not isinstance(ancestors, list | tuple | np.ndarray):
            raise ValueError(f'paths must give "{name}" a list of ancestors, not {ancestors!r}.')
        # A name repeated straight below itself, as when a path ends with its own class, is one node.
        lineage = lineages[name] = tuple(node for node, _ in groupby([*ancestors, name]))
        for depth, node in enumerate(lineage):
            parent = lineage[:depth][-1:]
            if parents.setdefault(node, parent) != parent:
                first, second = (listing(each) or "the top level" for each in (parents[node], parent))
                raise TenfoldError(
                    f'"{node}" has two parents, {first} and {second}. Rename it under one of them.'
                )
    return [lineages[name] for name in classes]


def _branches(lineages: list[Lineage], trained: Array) -> Array:
    """For each parent with a choice to make, the child that leads to each class, or ELSEWHERE."""
    children: dict[Lineage, dict[Lineage, list[int]]] = {}
    for label in np.flatnonzero(trained).tolist():
        lineage = lineages[label]
        # At the last depth the child is empty, which stands for stopping at the class itself.
        for depth in range(len(lineage) + 1):
            children.setdefault(lineage[:depth], {}).setdefault(lineage[depth : depth + 1], []).append(label)
    forks = [fork for fork in children.values() if len(fork) > 1]
    branches = np.full((len(forks), len(lineages)), ELSEWHERE)
    for branch, fork in zip(branches, forks, strict=True):
        for child, labels in enumerate(fork.values()):
            branch[labels] = child
    return branches


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _take(X: Any, rows: Array) -> Any:
    if hasattr(X, "tocsr"):
        return X.tocsr()[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    pandas_or_arrow = hasattr(X, "iloc") or type(X).__module__.startswith("pyarrow.")
    return X.take(rows) if pandas_or_arrow else X[rows]


def _local_probabilities(estimator: Any, X: Any) -> Array:
    from scipy.special import softmax

    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    scores = np.asarray(estimator.decision_function(X))
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return softmax(scores, axis=1)


def top_down(learner: Learner) -> Learner:
    """How a `TopDown` of this learner's estimators is stated."""

    def operations(hierarchy: TopDown, matrix: EncodedMatrix) -> Node:
        assert learner.operations is not None
        paths = []
        for branch, local in zip(hierarchy.branches_, hierarchy.estimators_, strict=True):
            if learner.probabilistic:
                children = learner.operations(local, matrix)
            else:
                children = learner.margins(local, matrix).log_softmax()
            paths.append(children.affine(np.arange(children.width)[:, None] == branch))
        untrained = np.where(hierarchy.trained_, 0, -1e3)
        return total(paths) + untrained if paths else matrix.take([0]).for_each_row(untrained)

    stated = operations if learner.operations else None
    return replace(learner, operations=stated, probabilistic=True, linear=False, rules=None)
