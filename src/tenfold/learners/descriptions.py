"""The wording that trees, rules and weights share when they describe themselves."""

from collections.abc import Sequence
from typing import Any

from tenfold.arrays import Array
from tenfold.errors import counted
from tenfold.features.outputs import Output


def column_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return [str(name) for name in estimator.feature_names_in_]
    return [f"x{column}" for column in range(estimator.n_features_in_)]


def column_outputs(estimator: Any, outputs: Sequence[Output] | None) -> list[Output]:
    if outputs is None:
        return [Output(name, source=column) for column, name in enumerate(column_names(estimator))]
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
