"""What our own estimators share: checks before a fit, class counts, bins, and the wording of rules."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from tenfold.arrays import Array
from tenfold.errors import counted
from tenfold.features.outputs import EncodedColumn


def check_whole(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: object, above: float, at_most: float = math.inf) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and above < number <= at_most):
        ceiling = f" and at most {at_most:g}" if math.isfinite(at_most) else ""
        raise ValueError(f"{name} must be a number above {above:g}{ceiling}, not {value!r}.")


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def private_random_state(seed: Any) -> np.random.RandomState:
    """Unlike scikit-learn, take None to mean fresh randomness, and leave NumPy's global state alone."""
    if isinstance(seed, np.random.RandomState):
        return seed
    if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise ValueError(
            f"random_state must be None, a RandomState or a whole number from 0 to 2**32 - 1, not {seed!r}."
        )
    return np.random.RandomState(None if seed is None else int(seed))


def encode_labels(y: Any, rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    if len(y) != rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}.")
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def row_weights(sample_weight: Any, rows: int) -> Array:
    """One weight for each row. A weight of 2 counts as two copies of the row."""
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape ({rows},), not {weights.shape}.")
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        raise ValueError(f"sample_weight must be finite and not negative, not {weights[bad][0]}.")
    if not weights.any():
        raise ValueError("sample_weight must have a weight above zero, but all are zero.")
    return weights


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


def bin_codes(values: Array, cuts: Array, missing: int) -> Array:
    """Each value's bin; a value on a cut belongs below it."""
    return np.where(np.isnan(values), missing, np.searchsorted(cuts, values))


def bin_conditions(output: EncodedColumn, cuts: Array) -> list[str]:
    if not len(cuts):
        return [f"{output.name} is known"]
    lower = ["", *(output.above(cut) for cut in cuts)]
    upper = [*(output.at_most(cut) for cut in cuts), ""]
    return [" and ".join(filter(None, sides)) for sides in zip(lower, upper, strict=True)]


def column_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return [str(name) for name in estimator.feature_names_in_]
    return [f"x{column}" for column in range(estimator.n_features_in_)]


def column_outputs(estimator: Any, outputs: Sequence[EncodedColumn] | None) -> list[EncodedColumn]:
    if outputs is None:
        return [EncodedColumn(name, source=column) for column, name in enumerate(column_names(estimator))]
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
