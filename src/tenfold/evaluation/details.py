"""One model's confusion matrix, classes and curves, as JSON."""

import math
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.scoring import conditions, curves
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes
from tenfold.scoring.tally import Tally

BY_CLASS = ("precision", "recall", "specificity", "f1", "auc", "average_precision")
MOST_POINTS = 200
MOST_CLASSES_WITH_CURVES = 12
THRESHOLD_COLUMNS = ("threshold", "error", "f1", "f_beta", "cost")


def details(outcomes: Outcomes, weights: Array | None, names: tuple[str, ...]) -> dict[str, Any]:
    tally = Tally(outcomes, weights)
    confusion = None if outcomes.decisions is None else tally.confusion()
    if confusion is not None and weights is None:
        confusion = confusion.astype(int)
    by_class = {
        name: _numbers(tally.by_class(name))
        for name in BY_CLASS
        if not conditions.NEEDS[METRICS[name].needs](outcomes)
    }
    commonest = np.argsort(-np.bincount(outcomes.truth, minlength=len(names)), kind="stable")
    drawn = sorted(commonest[:MOST_CLASSES_WITH_CURVES]) if outcomes.positive is None else [outcomes.positive]
    return {
        "confusion": None if confusion is None else confusion.tolist(),
        "classes": {of: {name: by_class[name][code] for name in by_class} for code, of in enumerate(names)},
        "curves": {
            names[of]: _curves(outcomes, weights, of) for of in drawn if not conditions.ranking(outcomes)
        },
    }


def _curves(outcomes: Outcomes, weights: Array | None, of: int) -> dict[str, Any]:
    by_threshold = curves.thresholds(outcomes, weights, of)
    found = {
        "roc": curves.roc(outcomes, weights, of),
        "precision_recall": curves.precision_recall(outcomes, weights, of),
        "threshold": {name: by_threshold[name] for name in THRESHOLD_COLUMNS if name in by_threshold},
    }
    if outcomes.probabilities is not None:
        found["calibration"] = curves.calibration(outcomes, weights, of)
    return {
        kind: {name: _numbers(_thinned(values)) for name, values in curve.items()}
        for kind, curve in found.items()
    }


def _thinned(values: Array) -> Array:
    if len(values) <= MOST_POINTS:
        return values
    return values[np.linspace(0, len(values) - 1, MOST_POINTS).round().astype(int)]


def _numbers(values: Array) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
