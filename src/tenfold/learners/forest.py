"""Forests of scikit-learn's trees.

scikit-learn's own forests spend over a millisecond on setting up each tree, which on a small table is most
of their time, and save a whole estimator for each.
"""

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tenfold.arrays import Array, Matrix
from tenfold.learners.base import Classifier

FEW_CLASSES = 5  # with no more, regression trees on class indicators are grown; a rule of thumb


class Forest(Classifier):
    """A random forest, or with `extra` extremely randomized trees, each grown on all the rows."""

    def __init__(
        self,
        trees: int = 50,
        features: float | str = "sqrt",
        max_depth: int | None = None,
        min_leaf: int = 1,
        extra: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.trees = trees
        self.features = features
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.extra = extra
        self.random_state = random_state

    def fit(
        self, X: Matrix, y: Array, sample_weight: Array | None = None, signs: Array | None = None
    ) -> "Forest":
        X = X.tocsc().astype(np.float32) if sparse.issparse(X) else np.asfortranarray(X, np.float32)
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
        X = X.tocsr().astype(np.float32) if sparse.issparse(X) else np.ascontiguousarray(X, np.float32)
        votes = np.asarray(sum(tree.value[tree.apply(X)] for tree in self.trees_))
        shares = votes.reshape(X.shape[0], -1) / len(self.trees_)
        return np.hstack([1 - shares, shares]) if len(self.classes_) == 2 else shares
