"""Forests of scikit-learn's trees.

scikit-learn's own forests spend over a millisecond on setting up each tree, which on a small table is most
of their time, and save a whole estimator for each.
"""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import FILLED, FILLED_TARGETS
from tenfold.learners.learner import FitContext, FitSize, Learner, Parameter, Settings, count, logs
from tenfold.learners.trees import (
    MAX_DEPTH,
    MIN_LEAF,
    GrownTree,
    grown_tree,
    sum_of_leaves,
    tree_seconds,
    tree_splits,
)
from tenfold.runtime.operations import Node

FEW_CLASSES = 5  # with no more, regression trees on class indicators are grown


@dataclass(eq=False)
class Forest:
    """A random forest, or with `extra` extremely randomized trees, each grown on all the rows."""

    trees: int = 50
    features: float | str = "sqrt"
    max_depth: int | None = None
    min_leaf: int = 1
    extra: bool = False
    random_state: int | None = None

    def fit(
        self, X: Matrix, y: Array, sample_weight: Array | None = None, signs: Array | None = None
    ) -> "Forest":
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        X = np.asfortranarray(X, np.float32) if isinstance(X, np.ndarray) else X.tocsc().astype(np.float32)
        self.classes_, codes = np.unique(y, return_inverse=True)
        random = np.random.RandomState(self.random_state)
        # Squared error on class indicators is the Gini index, and a regression tree skips the label checks.
        few = len(self.classes_) <= FEW_CLASSES
        targets = np.eye(len(self.classes_))[codes, int(len(self.classes_) == 2) :].copy() if few else codes
        grower = (DecisionTreeRegressor if few else DecisionTreeClassifier)(
            splitter="random" if self.extra else "best",
            max_features=self.features,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_leaf,
            random_state=random,
            monotonic_cst=signs,
        )
        chances = None if sample_weight is None else sample_weight / sample_weight.sum()
        self.trees_ = []
        for _ in range(self.trees):
            weights = sample_weight
            if not self.extra:
                drawn = random.choice(len(y), len(y), p=chances)
                weights = np.bincount(drawn, minlength=len(y)).astype(float)
            self.trees_.append(grower.fit(X, targets, weights, check_input=False).tree_)
        return self

    def predict_proba(self, X: Matrix) -> Array:
        X = np.ascontiguousarray(X, np.float32) if isinstance(X, np.ndarray) else X.tocsr().astype(np.float32)
        votes = np.asarray(sum(tree.value[tree.apply(X)] for tree in self.trees_))
        shares = votes.reshape(X.shape[0], -1) / len(self.trees_)
        return np.hstack([1 - shares, shares]) if len(self.classes_) == 2 else shares

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "trees_" in state:
            state["trees_"] = [GrownTree(*attrgetter(*GrownTree._fields)(tree)) for tree in self.trees_]
        return state


def _operations(forest: Any, matrix: EncodedMatrix) -> Node:
    trees = [grown_tree(tree, tree.value.reshape(len(tree.value), -1)) for tree in forest.trees_]
    shares = sum_of_leaves(trees, matrix) / len(trees)
    return logs(shares.affine([[-1, 1]], [1, 0]) if shares.width == 1 else shares)


def _seconds(settings: Settings, shape: FitSize) -> float:
    share = settings.get("features", 1.0)
    columns_tried = share * shape.width if share else math.sqrt(shape.columns)
    return settings["trees"] * tree_seconds(shape, columns_tried)


def _forest(settings: Settings, context: FitContext) -> Any:
    # Leaves grow with the table, which bounds the time and the size of the model file.
    min_leaf = settings["min_leaf"] or 1 + context.shape.rows // 20_000
    features = settings["features"] or "sqrt"
    return Forest(settings["trees"], features, settings["max_depth"], min_leaf, random_state=context.seed)


def _bagging(settings: Settings, context: FitContext) -> Any:
    # Bagged trees are a forest that tries every column at every split.
    return _forest({**settings, "features": 1.0}, context)


def _extra_trees(settings: Settings, context: FitContext) -> Any:
    # Random thresholds are cheap and weak, so more columns are tried than in a forest.
    share = settings["features"] or min(2 / math.sqrt(context.shape.columns), 0.7)
    return replace(_forest({**settings, "features": share}, context), extra=True)


_TREES = {"trees": count(50, "number of trees"), "max_depth": MAX_DEPTH, "min_leaf": MIN_LEAF}
_FOREST = Learner(
    "forest",
    "random forest",
    simplicity=70,
    style=FILLED,
    parameters=_TREES | {"features": Parameter(None, "share of the columns tried at a split", high=1)},
    build=_forest,
    operations=_operations,
    probabilistic=True,
    seconds=_seconds,
    sql_size=lambda settings, shape: settings["trees"] * tree_splits(settings, shape, 0.15),
    costly=True,
    monotone=True,
    memorizes=True,
)
LEARNERS = [
    _FOREST,
    replace(
        _FOREST,
        name="bagging",
        about="trees on bootstrap samples",
        simplicity=68,
        parameters=_TREES,
        build=_bagging,
    ),
    replace(
        _FOREST,
        name="extra_trees",
        about="extremely randomized trees",
        simplicity=71,
        style=FILLED_TARGETS,
        build=_extra_trees,
        sql_size=lambda settings, shape: settings["trees"] * tree_splits(settings, shape, 0.35),
    ),
]
