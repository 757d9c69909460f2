"""scikit-learn's AdaBoost, with the probabilities that its exponential loss implies."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.operations import EncodedMatrix
from tenfold.features.styles import FILLED
from tenfold.learners.learner import FitContext, Learner, Parameter, Settings, count
from tenfold.learners.trees import MAX_DEPTH, grown_tree, sum_of_leaves, tree_seconds
from tenfold.runtime.operations import Node


@dataclass(eq=False)
class AdaBoost:
    ensemble: Any

    def fit(self, X: Matrix, y: Array, sample_weight: Array | None = None) -> Self:
        self.classes_ = self.ensemble.fit(X, y, sample_weight).classes_
        return self

    def predict_proba(self, X: Matrix) -> Array:
        """scikit-learn divides the vote by its total weight, which leaves every row near equal shares."""
        from scipy.special import expit, softmax

        classes, weight = len(self.classes_), self.ensemble.estimator_weights_.sum()
        votes = self.ensemble.decision_function(X) * weight * (classes - 1) / classes
        return expit(votes[:, None] * [-1, 1]) if classes == 2 else softmax(votes, axis=1)


def _build(settings: Settings, context: FitContext) -> AdaBoost:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    # A tree needs about a leaf for each class to do better than chance.
    depth = settings["max_depth"] or math.ceil(math.log2(context.shape.classes)) or 1
    tree, rounds, rate = DecisionTreeClassifier(max_depth=depth), settings["rounds"], settings["rate"]
    return AdaBoost(
        AdaBoostClassifier(tree, n_estimators=rounds, learning_rate=rate, random_state=context.seed)
    )


def _operations(adaboost: AdaBoost, matrix: EncodedMatrix) -> Node:
    ensemble, votes = adaboost.ensemble, np.eye(len(adaboost.classes_))
    trees = [
        grown_tree(each.tree_, weight * votes[each.tree_.value[:, 0].argmax(axis=1)])
        for each, weight in zip(ensemble.estimators_, ensemble.estimator_weights_, strict=False)
    ]
    return sum_of_leaves(trees, matrix).log_softmax()


LEARNERS = [
    Learner(
        "adaboost",
        "AdaBoost on small trees",
        simplicity=75,
        style=FILLED,
        parameters={
            "rounds": count(100, "number of trees"),
            "rate": Parameter(0.5, "learning rate", high=2),
            "max_depth": MAX_DEPTH,
        },
        build=_build,
        operations=_operations,
        probabilistic=True,
        seconds=lambda settings, shape: settings["rounds"] * tree_seconds(shape, shape.width / 3),
        sql_size=lambda settings, shape: (
            settings["rounds"] * min(2 ** min(settings["max_depth"] or 1, 40) * shape.classes, shape.rows)
        ),
        costly=True,
        memorizes=True,
        steps=("rounds", 100),
    ),
]
