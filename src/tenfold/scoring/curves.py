"""Curves of one class against the rest, as columns of equal length. An undefined curve has no points."""

from collections.abc import Sequence

import numpy as np

from tenfold.arrays import Array, json_numbers
from tenfold.errors import TenfoldError
from tenfold.scoring import conditions
from tenfold.scoring.arithmetic import Z, ratio
from tenfold.scoring.confusion import Counts
from tenfold.scoring.metrics import METRICS
from tenfold.scoring.outcomes import Outcomes, required

Curve = dict[str, Array]
Tables = dict[str, dict[str, dict[str, list[float | None]]]]  # by class, curve and column

# These keep the JSON small.
_MOST_POINTS = 200
_MOST_CLASSES = 12
_IN_JSON = ("threshold", "error", "f1", "f_beta", "cost")
HUNDREDTHS = np.arange(1, 101) / 100
_CALIBRATION_BINS = 10  # deciles, as is usual
_WIDEST_BIN, _CALIBRATION_CUTS = 0.2, (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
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
    if outcomes.costs is not None and outcomes.positive is not None and outcomes.classes == 2:
        curve["cost"] = cost_at(outcomes, weights, of, threshold)
    curve["positive_rate"] = ratio(tp + fp, tp[-1] + fp[-1])
    return curve


def cost_at(outcomes: Outcomes, weights: Array | None, of: int, cuts: Array) -> Array:
    """The cost a row of predicting one class of two from each of these thresholds up."""
    each = outcomes.row_costs
    if each is None:
        each = required(outcomes.costs, "costs")[outcomes.truth]
    each = each / len(each) if weights is None else each * ratio(weights, weights.sum())[:, None]
    scores = outcomes.scores(of)
    order = np.argsort(scores)
    below = np.append(0, each[order, 1 - of].cumsum())
    above = np.append(each[order[::-1], of].cumsum()[::-1], 0)
    return np.asarray((below + above)[np.searchsorted(scores[order], cuts)])


def gains(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """What taking each hundredth of the rows finds, highest scores first. A tie is taken in proportion."""
    threshold, tp, fp = _sweep(outcomes, weights, of)
    rows, shares = tp + fp, HUNDREDTHS[: None if tp[-1] > 0 else 0]
    found = np.interp(shares * rows[-1], rows, tp)
    return {
        "share": shares,
        "gain": ratio(found, tp[-1]),
        "lift": ratio(found, tp[-1] * shares),
        "precision": ratio(found, rows[-1] * shares),
        "threshold": threshold[np.searchsorted(rows, shares * rows[-1] * (1 - 1e-12))],
    }


def net_benefit(
    outcomes: Outcomes, weights: Array | None = None, of: int | None = None, units: Array | None = None
) -> Curve:
    """Vickers and Elkin's decision curve, with a 95% interval over the `units`: rows, or groups.

    At a threshold t, a false alarm weighs t / (1 - t) of a case found.
    """
    of, cuts = _chosen(outcomes, of), HUNDREDTHS[:-1]
    scores, hits = required(outcomes.probabilities, "probabilities")[:, of], outcomes.membership[:, of]
    units = np.arange(len(hits)) if units is None else units
    shares = np.full(len(hits), 1 / len(hits)) if weights is None else ratio(weights, weights.sum())
    whole, odds, order = np.bincount(units, shares), cuts / (1 - cuts), np.argsort(scores)
    flagged = np.zeros((2, len(whole)))  # each unit's false alarms, and its cases found
    benefit, error = np.empty((2, len(cuts)))
    for at, rows in reversed(list(enumerate(np.split(order, np.searchsorted(scores[order], cuts))[1:]))):
        np.add.at(flagged, (hits[rows].astype(int), units[rows]), shares[rows])
        own = np.array([-odds[at], 1]) @ flagged
        benefit[at] = own.sum()
        own -= benefit[at] * whole
        error[at] = np.sqrt(ratio(own @ own * len(own), len(own) - 1))
    prevalence = shares @ hits
    return {
        "threshold": cuts,
        "net_benefit": benefit,
        "low": benefit - Z * error,
        "high": np.minimum(benefit + Z * error, 1),
        "treat_all": prevalence - (1 - prevalence) * odds,
        "treat_none": np.zeros(len(cuts)),
    }


def calibration(outcomes: Outcomes, weights: Array | None = None, of: int | None = None) -> Curve:
    """Mean probability against observed share, in bins of about equal weight, lowest first.

    A bin that spans a wide range is split, or a rare class's few high probabilities would be averaged away.
    """
    required(outcomes.probabilities, "probabilities")
    threshold, tp, fp = _sweep(outcomes, weights, of)
    probability, positives = threshold[:0:-1], np.diff(tp)[::-1]
    rows = positives + np.diff(fp)[::-1]
    middle = ratio(_CALIBRATION_BINS * (rows.cumsum() - rows / 2), rows.sum())
    deciles = np.minimum(middle.astype(int), _CALIBRATION_BINS - 1)
    spans = (
        probability[deciles.searchsorted(deciles, "right") - 1] - probability[deciles.searchsorted(deciles)]
    )
    parts = np.searchsorted(_CALIBRATION_CUTS, probability, "right") * (spans > _WIDEST_BIN)
    _, bins = np.unique(deciles * (len(_CALIBRATION_CUTS) + 1) + parts, return_inverse=True)
    in_bin = np.bincount(bins, rows)
    return {
        "predicted": np.bincount(bins, rows * probability) / in_bin,
        "observed": np.bincount(bins, positives) / in_bin,
        "rows": in_bin,
    }


def tables(outcomes: Outcomes, weights: Array | None, names: Sequence[str], units: Array | None) -> Tables:
    """For JSON: every curve of the positive class, or of the commonest classes, thinned."""
    if conditions.ranking(outcomes):
        return {}
    commonest = np.argsort(-outcomes.membership.sum(axis=0)[: len(names)], kind="stable")
    found = {}
    for of in sorted(commonest[:_MOST_CLASSES]) if outcomes.positive is None else [outcomes.positive]:
        by_threshold = thresholds(outcomes, weights, of)
        each = {
            "roc": roc(outcomes, weights, of),
            "precision_recall": precision_recall(outcomes, weights, of),
            "threshold": {name: by_threshold[name] for name in _IN_JSON if name in by_threshold},
        }
        if outcomes.probabilities is not None:
            each["calibration"] = calibration(outcomes, weights, of)
        if outcomes.positive is not None:
            each["gains"] = gains(outcomes, weights, of)
            if outcomes.probabilities is not None:
                each["net_benefit"] = net_benefit(outcomes, weights, of, units)
        found[names[of]] = {
            kind: {name: json_numbers(_thinned(values)) for name, values in curve.items()}
            for kind, curve in each.items()
        }
    return found


def _thinned(values: Array) -> Array:
    if len(values) <= _MOST_POINTS:
        return values
    return values[np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int)]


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
