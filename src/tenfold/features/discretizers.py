"""MDL and ChiMerge as scikit-learn transformers."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tenfold.arrays import Array
from tenfold.features.association import ClassCodes
from tenfold.features.discretization import BINS, SIGNIFICANCE, chimerge_cuts, interval_codes, mdl_cuts


class _Discretizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    max_bins: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find each column's `cut_points_`. A weight of 2 counts as two copies of the row."""
        if self.max_bins is not None and not (isinstance(self.max_bins, Integral) and self.max_bins >= 2):
            raise ValueError(f"max_bins must be None or a whole number of at least 2, not {self.max_bins!r}.")
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        weights = _weights(sample_weight, len(y))
        counted = weights > 0
        self.cut_points_ = self._cuts(X[counted], ClassCodes.of(y[counted], weights[counted]))
        return self

    def transform(self, X: Any) -> Array:
        """Each value's interval, numbered from 0. A value on a cut belongs below it, and NaN stays NaN."""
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

    `max_bins` limits a column's intervals. After fitting, `cut_points_` holds a sorted array for each column.
    """

    def __init__(self, max_bins: int | None = None) -> None:
        self.max_bins = max_bins

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        return [mdl_cuts(column, classes, self.max_bins) for column in values.T]


class ChiMergeDiscretizer(_Discretizer):
    """Kerber's discretizer: merge neighbouring intervals until their classes differ at `significance`.

    Merging goes on while a column has more than `max_bins` intervals; None sets no limit.
    After fitting, `cut_points_` holds a sorted array for each column.
    """

    def __init__(self, significance: float = SIGNIFICANCE, max_bins: int | None = BINS) -> None:
        self.significance = significance
        self.max_bins = max_bins

    def _cuts(self, values: Array, classes: ClassCodes) -> list[Array]:
        if not (isinstance(self.significance, Real) and 0 < self.significance < 1):
            raise ValueError(f"significance must be a number between 0 and 1, not {self.significance!r}.")
        return chimerge_cuts(values, classes, self.max_bins, self.significance)


def _weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,) or not weights.any():
        raise ValueError(f"sample_weight must hold one weight for each of the {rows} rows, not all zero.")
    return weights
