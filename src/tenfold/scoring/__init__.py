"""Metrics, curves and decisions: arrays and optional weights in, arrays out."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tenfold.arrays import Array
from tenfold.errors import TenfoldError, counted
from tenfold.scoring.blocks import BLOCK_ROWS, score_in_blocks
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import Scorer, applicable, find_metric
from tenfold.scoring.outcomes import Outcomes

__all__ = ["score"]

_SUM_TOLERANCE = 0.011  # probabilities are often written with two decimals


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

    Parameters
    ----------
    truth : array-like of shape (rows,) or (rows, labels)
        Class codes 0, 1, ... in the order of the columns of `probabilities`. Where a row can have several
        labels, a matrix of 0 and 1.
    probabilities : array-like of shape (rows,), (rows, classes) or (rows, labels)
        A column for each class or label, or a flat array for class 1 of two.
    metrics : str or iterable of str, optional
        Names such as "accuracy", "auc" or "f1_macro". By default, all that apply.
    weights : array-like of shape (rows,), optional
        A weight for each row.
    positive : int, default 1
        The code of the positive one of two classes.
    costs : array-like of shape (classes, classes), optional
        The cost of each [true, predicted] pair. Each row then gets the class of least expected cost, not
        the most probable one.
    beta : float, default 2.0
        How many times as much `f_beta` cares for recall as for precision.

    Returns
    -------
    dict of str to float
        Each metric's value, under the name by which it was asked for.

    Raises
    ------
    TenfoldError
        If the arrays do not fit each other, or a metric is unknown or does not apply.

    Examples
    --------
    >>> from tenfold.scoring import score
    >>> score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], ["accuracy", "auc", "recall"])
    {'accuracy': 0.75, 'auc': 0.75, 'recall': 0.5}
    """
    codes = _numbers(truth, "truth", "class codes 0, 1, ..., in the order of the columns of probabilities")
    given = _numbers(probabilities, "probabilities", "numbers from 0 to 1").astype(float, copy=False)
    _check_shapes(codes, given)
    outcomes_of = partial(_checked_outcomes, positive=positive, costs=costs, beta=beta)
    first = outcomes_of(codes[:1], given[:1])
    if metrics is None:
        metrics = applicable(first)
    names = metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str) else [metrics]
    wanted = {name: find_metric(str(name), first) for name in names}
    values = {}
    if given.ndim == 1 and weights is None and len(given) > BLOCK_ROWS:
        values = score_in_blocks(codes, given, wanted.values(), outcomes_of)
    if others := [metric for metric in wanted.values() if metric.name not in values]:
        scorer = ranked = Scorer(outcomes_of(codes, given), _checked_weights(weights, len(codes)))
        if first.positive == 0 and given.ndim == 1:
            # 1 - p would round tiny probabilities into ties.
            by_rank = replace(scorer.outcomes, probabilities=None, decisions=None, ranking=-given)
            ranked = Scorer(by_rank, scorer.weights)
        for metric in others:
            values[metric.name] = float(
                (scorer if metric.obstacle(ranked.outcomes) else ranked).value(metric.name)
            )
    return {name: values[metric.name] for name, metric in wanted.items()}


def _checked_outcomes(
    codes: Array, given: Array, positive: int, costs: ArrayLike | None, beta: float
) -> Outcomes:
    if not (given.min() >= 0 and given.max() <= 1):
        stray = given[~((given >= 0) & (given <= 1))][0]
        raise TenfoldError(f"probabilities holds {stray}. Give numbers from 0 to 1, with none missing.")
    if not (isinstance(beta, Real) and 0 < beta < np.inf):
        raise TenfoldError(f"beta is {beta!r}. Give a number above 0.")

    if codes.ndim == 2:
        if costs is not None:
            raise TenfoldError("costs need exactly one class a row, and truth has a column for each label.")
        labels = _codes(codes, 2).astype(bool)
        return Outcomes(labels, given, DecisionRule(any_of=True).decide(given), given.shape[1], beta=beta)

    given = _by_class(given)
    classes = given.shape[1]
    if classes == 2 and not (np.ndim(positive) == 0 and positive in (0, 1)):
        raise TenfoldError(f"positive is {positive!r}. Give the code of a class: 0 or 1.")
    rule = DecisionRule(_costs(costs, classes), positive=int(positive) if classes == 2 else None)
    return Outcomes(
        _codes(codes, classes), given, rule.decide(given), classes, rule.positive, costs=rule.costs, beta=beta
    )


def _checked_weights(weights: ArrayLike | None, rows: int) -> Array | None:
    if weights is None:
        return None
    given = _numbers(weights, "weights", "numbers")
    if given.shape != (rows,):
        raise TenfoldError(f"weights has shape {given.shape} for {counted(rows, 'row')}. Give one a row.")
    if not (given.min() >= 0 and 0 < given.max() < np.inf):
        raise TenfoldError("weights must be finite and not negative, and at least one must be above 0.")
    return given / given.max()  # products of huge or tiny weights would leave the range of floats


def _numbers(values: ArrayLike, name: str, wanted: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (TypeError, ValueError):
        raise TenfoldError(f"{name} is not an array of numbers. Give {wanted}.") from None
    if array.dtype.kind not in "biuf":
        raise TenfoldError(f"{name} is not an array of numbers. Give {wanted}.")
    return array


def _check_shapes(truth: Array, probabilities: Array) -> None:
    one_of = truth.ndim == 1 and probabilities.ndim in (1, 2) and len(truth) == len(probabilities)
    any_of = truth.ndim == 2 and truth.shape == probabilities.shape
    if not (one_of or any_of):
        raise TenfoldError(
            f"truth has shape {truth.shape} and probabilities {probabilities.shape}. "
            "Give (rows,) with (rows,) or (rows, classes), or both as (rows, labels)."
        )
    if not probabilities.size:
        raise TenfoldError("There is nothing to score: probabilities is empty.")


def _codes(truth: Array, classes: int) -> Array:
    fractional = truth.dtype.kind == "f" and (truth != np.floor(truth)).any()
    if fractional or truth.min() < 0 or truth.max() >= classes:
        stray = truth[~np.isin(truth, np.arange(classes))][0]
        raise TenfoldError(f"truth holds {stray}. These probabilities need codes from 0 to {classes - 1}.")
    return truth.astype(np.intp, copy=False)


def _by_class(probabilities: Array) -> Array:
    if probabilities.ndim == 1:
        columns = np.empty((2, len(probabilities)))
        np.subtract(1, probabilities, out=columns[0])
        columns[1] = probabilities
        return columns.T
    if probabilities.shape[1] == 1:
        raise TenfoldError(
            "probabilities has one column. Give one for each class, or a flat array for class 1."
        )
    sums = probabilities @ np.ones(probabilities.shape[1])
    for row in (sums.argmin(), sums.argmax()):
        if abs(sums[row] - 1) > _SUM_TOLERANCE:
            raise TenfoldError(
                f"Row {row} of probabilities sums to {sums[row]:.4g}, not 1. Give a column for every class."
            )
    return probabilities


def _costs(costs: ArrayLike | None, classes: int) -> Array | None:
    if costs is None:
        return None
    wanted = f"a {classes} x {classes} matrix, with a row for each true class"
    matrix = _numbers(costs, "costs", wanted).astype(float)
    if matrix.shape != (classes, classes):
        raise TenfoldError(f"costs has shape {matrix.shape}. Give {wanted}.")
    if not (matrix.min() >= 0 and matrix.max() < np.inf):
        raise TenfoldError("costs must be finite and not negative.")
    return matrix
