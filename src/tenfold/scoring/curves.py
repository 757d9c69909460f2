"""Curves of one class against the rest, as columns of equal length. An undefined curve has no points."""

import numpy as np

from tenfold.arrays import Array
from tenfold.errors import TenfoldError
from tenfold.scoring.arithmetic import ratio
from tenfold.scoring.confusion import Counts
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes, required

Curve = dict[str, Array]

_CALIBRATION_BINS = 10  # deciles, as is usual
# Public columns of the threshold curve, in their order. Any other tuned metric follows them.
_AT_EACH_THRESHOLD = (
    "error",
    "precision",
    "recall",
    "specificity",
    "f1",
    "f_beta",
    "balanced_accuracy",
    "mcc",
    "kappa",
)


def roc(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """From (0, 0) to (1, 1). Joined by straight lines, the points enclose the AUC."""
    of = _chosen(outcomes, of)
    orders = [outcomes.order(of)] if outcomes.folds is None else outcomes.fold_orders(of)
    sweeps = [order.sweep(_floats(weights)) for order in orders]
    sweeps = [(threshold, tp, fp) for threshold, tp, fp in sweeps if tp[-1] > 0 and fp[-1] > 0]
    curves = [(fp / fp[-1], tp / tp[-1]) for _, tp, fp in sweeps]
    if not sweeps:
        rate = recall = threshold = np.empty(0)
    elif len(sweeps) == 1:
        (rate, recall), threshold = curves[0], sweeps[0][0]
    else:
        rate, recall = _mean_curve(curves, [tp[-1] * fp[-1] for _, tp, fp in sweeps])
        threshold = np.full(len(rate), np.nan)
    return {"false_positive_rate": rate, "recall": recall, "threshold": threshold}


def precision_recall(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """Highest threshold first. Each precision times its gain in recall sums to the average precision."""
    threshold, tp, fp = _sweep(outcomes, weights, of)
    points = slice(1, None if tp[-1] > 0 else 1)
    return {
        "threshold": threshold[points],
        "recall": ratio(tp, tp[-1])[points],
        "precision": ratio(tp, tp + fp)[points],
    }


def at_break_even(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Array:
    """Marks the point of `precision_recall` that comes nearest to predicting as many rows as are positive."""
    _, tp, fp = _sweep(outcomes, weights, of)
    if not tp[-1] > 0:
        return np.empty(0, dtype=bool)
    excess = np.abs(tp + fp - tp[-1])[1:]
    return np.arange(len(excess)) == excess.argmin()


def thresholds(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """The result of predicting the class from each score up, starting with no row at infinity."""
    of = _chosen(outcomes, of)
    threshold, tp, fp = _sweep(outcomes, weights, of)
    fn, tn = tp[-1] - tp, fp[-1] - fp
    counted = Counts(tp, fp, fn, tn, outcomes.beta)
    curve = {"threshold": threshold, "tp": tp, "fp": fp, "fn": fn, "tn": tn}
    tuned = (metric.base for metric in METRICS.values() if metric.tuned)
    for name in dict.fromkeys([*_AT_EACH_THRESHOLD, *tuned]):
        if formula := METRICS[name].of_counts:
            curve[name] = formula(counted)
    if outcomes.costs is not None and outcomes.positive is not None:
        costs, rest = outcomes.costs, 1 - of
        spent = tp * costs[of, of] + fp * costs[rest, of] + fn * costs[of, rest] + tn * costs[rest, rest]
        curve["cost"] = ratio(spent, tp[-1] + fp[-1])
    return curve


def calibration(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """Mean probability against observed share, in bins of about equal weight, lowest first."""
    required(outcomes.probabilities, "probabilities")
    threshold, tp, fp = _sweep(outcomes, weights, of)
    probability, positives = threshold[:0:-1], np.diff(tp)[::-1]
    rows = positives + np.diff(fp)[::-1]
    middle = ratio(_CALIBRATION_BINS * (rows.cumsum() - rows / 2), rows.sum())
    _, bins = np.unique(np.minimum(middle.astype(int), _CALIBRATION_BINS - 1), return_inverse=True)
    in_bin = np.bincount(bins, rows)
    return {
        "predicted": np.bincount(bins, rows * probability) / in_bin,
        "observed": np.bincount(bins, positives) / in_bin,
        "rows": in_bin,
    }


def _chosen(outcomes: Outcomes, of: int | None) -> int:
    of = outcomes.positive if of is None else of
    if of is None or not 0 <= of < outcomes.classes:
        raise TenfoldError(f"A curve is of one class against the rest. Name one of the {outcomes.classes}.")
    return of


def _floats(weights: Array | None) -> Array | None:
    return None if weights is None else np.asarray(weights, dtype=float)


def _sweep(outcomes: Outcomes, weights: Array | None, of: int | None) -> tuple[Array, Array, Array]:
    return outcomes.order(_chosen(outcomes, of)).sweep(_floats(weights))


def _mean_curve(curves: list[tuple[Array, Array]], shares: list[float]) -> tuple[Array, Array]:
    """The weighted mean height at every corner of any curve, so that the area is the mean area."""
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    heights, total = np.zeros((len(grid), 2)), 0.0
    for (x, y), share in zip(curves, shares, strict=True):
        heights += share * _foot_and_top(x, y, grid)
        total += share
    heights = np.maximum.accumulate(heights.ravel() / total)  # rounding must not make the curve dip
    rises = np.ones(len(heights), dtype=bool)
    rises[1::2] = heights[1::2] > heights[::2]
    return grid.repeat(2)[rises], heights[rises]


def _foot_and_top(x: Array, y: Array, grid: Array) -> Array:
    """(grid, 2): a curve's height on arriving at and on leaving each place. They differ at vertical steps."""
    first, last = np.searchsorted(x, grid), np.searchsorted(x, grid, side="right") - 1
    along = ratio(grid - x[last], x[first] - x[last], otherwise=0.0)
    top = y[last] + along * (y[first] - y[last])
    return np.column_stack([np.where(x[first] == grid, y[first], top), top])
