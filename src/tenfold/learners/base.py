"""What our own estimators share: predicting from scores, class counts, and the wording of rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from tenfold.arrays import Array, Matrix
from tenfold.errors import counted
from tenfold.features.outputs import EncodedColumn

# The prior's weight in a rule's class shares. One row is so light that it only breaks ties.
PRIOR_ROWS = 1.0
TOLERANCE = 1e-9  # gains and sums of weights that differ by less are equal


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier that predicts the class with the highest score."""

    def predict(self, X: Matrix) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Rows in the form that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the entry of `classes_` with the highest score.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
        ['b']
        """
        methods = ("decision_function", "predict_log_proba", "predict_proba")
        scores = next(getattr(self, method) for method in methods if hasattr(self, method))(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def fit_keyword(estimator: Any, name: str) -> str | None:
    """The keyword by which `fit` takes the argument `name`, or None. In a pipeline, the last step's."""
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        inner = fit_keyword(last, name)
        return inner and f"{step}__{inner}"
    return name if has_fit_parameter(estimator, name) else None


def class_table(groups: Array, labels: Array, shape: tuple[int, int], weights: Array | None = None) -> Array:
    """The rows, or their weight, for each group and class."""
    cells = np.bincount(groups * shape[1] + labels, weights, minlength=shape[0] * shape[1])
    return cells.reshape(shape)


def shrink(counts: Array, prior: Array, rows: float) -> Array:
    """Class shares, as if each group had `rows` more rows spread as the prior is."""
    return (counts + rows * prior) / (counts.sum(axis=-1, keepdims=True) + rows)


def smoothed_shares(counts: Array) -> Array:
    """The class shares of a whole table, none of them zero."""
    return shrink(counts, np.full(len(counts), 1 / len(counts)), rows=1)


def bin_conditions(output: EncodedColumn, cuts: Array) -> list[str]:
    if not len(cuts):
        return [f"{output.name} is known"]
    lower = ["", *(output.above(cut) for cut in cuts)]
    upper = [*(output.at_most(cut) for cut in cuts), ""]
    return [" and ".join(filter(None, sides)) for sides in zip(lower, upper, strict=True)]


def _column_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return [str(name) for name in estimator.feature_names_in_]
    return [f"x{column}" for column in range(estimator.n_features_in_)]


def column_outputs(estimator: Any, outputs: Sequence[EncodedColumn] | None) -> list[EncodedColumn]:
    if outputs is None:
        return [EncodedColumn(name, source=column) for column, name in enumerate(_column_names(estimator))]
    if len(outputs) != estimator.n_features_in_:
        raise ValueError(
            f"outputs must have one entry for each of {estimator.n_features_in_} columns, not {len(outputs)}."
        )
    return list(outputs)


def class_labels(classes: Array, class_names: Sequence[str] | None) -> list[str]:
    if class_names is not None and len(class_names) != len(classes):
        raise ValueError(
            f"class_names must have one entry for each of {len(classes)} classes, not {len(class_names)}."
        )
    return [str(name) for name in (classes if class_names is None else class_names)]


def conclusion(names: Sequence[str], predicted: int, rows: Array) -> str:
    """A rule's class and its record, given the training rows of each class that it covers."""
    covered = int(rows.sum())
    return f"{names[predicted]} ({counted(covered, 'row')}, {covered - int(rows[predicted]):,} wrong)"
