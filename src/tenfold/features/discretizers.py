"""MDL and ChiMerge as scikit-learn transformers."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold.arrays import Array
from tenfold.features.association import ClassCodes
from tenfold.features.discretization import BINS, SIGNIFICANCE, chimerge_cuts, mdl_cuts
from tenfold.features.fit_arguments import row_weights
from tenfold.features.intervals import interval_codes


class _Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    max_bins: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find each column's `cut_points_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with NaN for a missing value.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as two copies of the row.

        Returns
        -------
        self
            This discretizer, fitted.

        Examples
        --------
        >>> from tenfold.features import MDLDiscretizer
        >>> MDLDiscretizer().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).cut_points_
        [array([5.])]
        """
        if self.max_bins is not None and not (isinstance(self.max_bins, Integral) and self.max_bins >= 2):
            raise ValueError(f"max_bins must be None or a whole number of at least 2, not {self.max_bins!r}.")
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        weights = row_weights(sample_weight, len(y))
        counted = weights > 0
        self.cut_points_ = self._cuts(X[counted], ClassCodes.of(y[counted], weights[counted]))
        return self

    def transform(self, X: Any) -> Array:
        """Replace each value by the number of its interval.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers, with NaN for a missing value.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The intervals, numbered from 0. A value on a cut belongs below it, and NaN stays NaN.

        Examples
        --------
        >>> from tenfold.features import MDLDiscretizer
        >>> model = MDLDiscretizer().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.transform([[5], [6]]).tolist()
        [[0.0], [1.0]]
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return np.column_stack(list(map(interval_codes, X.T, self.cut_points_)))

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


class MDLDiscretizer(_Discretizer):
    """Fayyad and Irani's discretizer: split by entropy for as long as a split shortens the description.

    Parameters
    ----------
    max_bins : int or None, default=None
        The most intervals for a column, at least 2. None sets no limit.

    Attributes
    ----------
    cut_points_ : list of ndarray
        For each column, the sorted edges between its intervals.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.features import MDLDiscretizer
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MDLDiscretizer().fit(X, y).cut_points_[2].round(2).tolist()
    [2.45, 4.75]
    """

    def __init__(self, max_bins: int | None = None) -> None:
        self.max_bins = max_bins

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        return [mdl_cuts(column, classes, self.max_bins) for column in values.T]


class ChiMergeDiscretizer(_Discretizer):
    """Kerber's discretizer: merge neighbouring intervals until their classes differ at `significance`.

    Parameters
    ----------
    significance : float, default=0.05
        The level of the chi-squared test, between 0 and 1. Smaller values give fewer intervals.
    max_bins : int or None, default=10
        Merging goes on while a column has more intervals than this. None sets no limit.

    Attributes
    ----------
    cut_points_ : list of ndarray
        For each column, the sorted edges between its intervals.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `fit` was given a frame whose column names are strings.

    Examples
    --------
    >>> from tenfold.features import ChiMergeDiscretizer
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ChiMergeDiscretizer(max_bins=3).fit(X, y).cut_points_[2].round(2).tolist()
    [2.45, 4.75]
    """

    def __init__(self, significance: float = SIGNIFICANCE, max_bins: int | None = BINS) -> None:
        self.significance = significance
        self.max_bins = max_bins

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        if not (isinstance(self.significance, Real) and 0 < self.significance < 1):
            raise ValueError(f"significance must be a number between 0 and 1, not {self.significance!r}.")
        return chimerge_cuts(values, classes, self.max_bins, self.significance)
