"""What the learners of rules and trees share: class counts, smoothing, and the wording of a rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import counted
from tenfold.features.outputs import EncodedColumn

# The prior's weight in a rule's class shares. One row is so light that it only breaks ties.
PRIOR_ROWS = 1.0
TOLERANCE = 1e-9  # gains and sums of weights that differ by less are equal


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


def column_outputs(estimator: Any, outputs: Sequence[EncodedColumn] | None) -> list[EncodedColumn]:
    if outputs is None:
        names = getattr(estimator, "feature_names_in_", [f"x{at}" for at in range(estimator.n_features_in_)])
        return [EncodedColumn(str(name), source=at) for at, name in enumerate(names)]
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
