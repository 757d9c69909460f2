"""Metrics, curves and decisions: arrays and optional weights in, arrays out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tenfold.scoring.inputs import checked_outcomes, checked_weights
from tenfold.scoring.metrics import Scorer, applicable, find_metric

__all__ = ["score"]


def score(
    truth: ArrayLike,
    probabilities: ArrayLike,
    metrics: str | Iterable[str] | None = None,
    *,
    weights: ArrayLike | None = None,
    positive: int = 1,
    costs: ArrayLike | None = None,
    beta: float = 2.0,
) -> dict[str, float]:
    """Score probabilities against the truth. An undefined value is NaN.

    Args:
        truth: Class codes 0..c-1, or a (rows, labels) matrix of 0 and 1.
        probabilities: A column for each class or label, or a flat array for class 1 of two.
        metrics: Names, which become the keys of the result. By default, all that apply.
        weights: A weight for each row.
        positive: The code of the positive one of two classes.
        costs: A [true, predicted] matrix. Each row then gets the class of least expected cost.
        beta: How many times as much `f_beta` cares for recall as for precision.
    """
    outcomes = checked_outcomes(truth, probabilities, positive, costs, beta)
    row_weights = checked_weights(weights, len(outcomes.truth))
    if metrics is None:
        metrics = applicable(outcomes)
    names = metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    wanted = {name: find_metric(str(name), outcomes) for name in names}

    scorer = ranked = Scorer(outcomes, row_weights)
    if outcomes.positive == 0 and np.ndim(probabilities) == 1:
        # 1 - p would round tiny probabilities into ties.
        ranking = -np.asarray(probabilities, dtype=float)
        ranked = Scorer(replace(outcomes, probabilities=None, decisions=None, ranking=ranking), row_weights)
    return {
        name: float((scorer if metric.obstacle(ranked.outcomes) else ranked).value(metric.name))
        for name, metric in wanted.items()
    }
