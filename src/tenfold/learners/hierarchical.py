"""Top-down classification over a tree of classes."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, TenfoldWarning, listing
from tenfold.features.fit_arguments import encode_labels, row_weights
from tenfold.learners.base import (
    Classifier,
    fit_keyword,
)

ELSEWHERE = -1  # the branch of a class that is not below the parent
Lineage = tuple[Hashable, ...]  # a node's ancestors, top level first, and then the node


class HierarchicalClassifier(MetaEstimatorMixin, Classifier):
    """One local classifier for each parent with several children; probabilities multiply down the path.

    Where a class is also the ancestor of others, stopping there is one more choice for its classifier.

    Parameters
    ----------
    estimator : classifier, default=None
        The local classifier, which gets the rows of X as they are. None is logistic regression.
        Without `predict_proba`, its `decision_function` goes through a softmax.
    paths : mapping of class to list, default=None
        Each class's ancestors, top level first. None puts every class at the top.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    estimators_ : list of classifiers
        One for each parent with several children.
    branches_ : ndarray of shape (n_estimators, n_classes)
        For each of those, the child that leads to each class, or -1 for a class not below it.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.learners import HierarchicalClassifier
    >>> paths = {"cat": ["animal"], "dog": ["animal"], "rock": []}
    >>> X, y = [[1], [2], [5], [6], [20], [21]], ["cat", "cat", "dog", "dog", "rock", "rock"]
    >>> model = HierarchicalClassifier(paths=paths).fit(X, y)
    >>> len(model.estimators_), model.predict([[6]]).tolist()
    (2, ['dog'])
    """

    def __init__(self, estimator: Any = None, paths: Mapping[Any, Sequence[Any]] | None = None) -> None:
        self.estimator = estimator
        self.paths = paths

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        local = get_tags(self._local())
        tags.input_tags.sparse = local.input_tags.sparse
        tags.input_tags.allow_nan = local.input_tags.allow_nan
        tags.input_tags.positive_only = local.input_tags.positive_only
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a local classifier for each parent, on the rows below it.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows, in any form that the local classifier takes.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to the local classifier. If that takes none, unequal weights give a warning.

        Returns
        -------
        HierarchicalClassifier
            This estimator, fitted.

        Examples
        --------
        >>> from tenfold.learners import HierarchicalClassifier
        >>> HierarchicalClassifier().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).classes_.tolist()
        ['a', 'b']
        """
        local = self._local()
        if not any(hasattr(local, method) for method in ("predict_proba", "decision_function")):
            raise ValueError(f"estimator must have predict_proba or decision_function, not {local!r}.")
        X, rows = self._table(X, reset=True)
        self.classes_, labels = encode_labels(y, rows)
        weights = row_weights(sample_weight, rows)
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
            part = X if len(below) == rows else _take(X, below)
            self.estimators_.append(clone(local).fit(part, branch[labels[below]], **extras))
        return self

    def predict_proba(self, X: Any) -> Array:
        """The product of the local probabilities on the path to each class.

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
        >>> from tenfold.learners import HierarchicalClassifier
        >>> model = HierarchicalClassifier().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[6]]).round(2).tolist()
        [[0.31, 0.69]]
        """
        check_is_fitted(self)
        X, rows = self._table(X, reset=False)
        probabilities = np.tile(self.trained_.astype(float), (rows, 1))
        for branch, estimator in zip(self.branches_, self.estimators_, strict=True):
            below = branch != ELSEWHERE
            probabilities[:, below] *= _local_probabilities(estimator, X)[:, branch[below]]
        return probabilities

    def _local(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _table(self, X: Any, reset: bool) -> tuple[Any, int]:
        """X in a form whose rows can be taken, and their number. The estimator judges its cells."""
        if not hasattr(X, "shape"):
            X = X if isinstance(X, list | tuple) else np.asarray(X)
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        # One column of documents has no features to count; any other flat input is the estimator's to refuse.
        if reset or len(getattr(X, "shape", ())) != 1:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X, rows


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


def _take(X: Any, rows: Array) -> Any:
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    pandas_or_arrow = hasattr(X, "iloc") or type(X).__module__.startswith("pyarrow.")
    return X.take(rows) if pandas_or_arrow else X[rows]


def _local_probabilities(estimator: Any, X: Any) -> Array:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    scores = np.asarray(estimator.decision_function(X))
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return softmax(scores, axis=1)
