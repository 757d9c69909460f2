"""A model's held-out performance, for charts: confusion matrices, metrics by class and curves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.inference.intervals import wilson
from tenfold.scoring import conditions, curves
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import Outcomes

BY_CLASS = ("precision", "recall", "f1", "auc")
# These limits keep a page small and quick to make.
MOST_CLASSES_WITH_CURVES = 30
MOST_CLASSES_IN_MATRIX = 100
MOST_POINTS = 120
SLIDER = np.arange(1001) / 1000
THRESHOLDS = np.arange(51) / 50
# Beyond these, only the first model's curves are drawn.
MOST_CLASSES_WITH_RIVALS = 12
SCORES_WITH_RIVALS = 400_000


def view(
    models: Mapping[str, Outcomes],
    weights: Array | None,
    names: Sequence[str],
    most: int = MOST_CLASSES_WITH_CURVES,
    units: Array | None = None,
) -> dict[str, Any]:
    """The first model's decisions, and for each class the curves of all."""
    first = next(iter(models.values()))
    return decisions(first, weights, names) | class_curves(models, weights, names, most, units)


def decisions(outcomes: Outcomes, weights: Array | None, names: Sequence[str]) -> dict[str, Any]:
    scorer = Scorer(outcomes, weights)
    measures = [name for name in BY_CLASS if not METRICS[name].missing_input(outcomes)]
    found: dict[str, Any] = {
        "names": list(names),
        "rows": plain(scorer.actual),
        "measures": {name: plain(scorer.by_class(name), 8) for name in measures},
        "confusion": None,
        "cells": None,
    }
    if outcomes.any_of:
        found["cells"] = {cell: plain(getattr(scorer.counts, cell)) for cell in ("tp", "fn", "fp", "tn")}
    elif outcomes.decisions is not None:
        kept, matrix = _commonest(scorer.actual, MOST_CLASSES_IN_MATRIX), scorer.confusion()
        mistakes = np.triu(matrix + matrix.T, 1)
        worst = np.argsort(-mistakes, axis=None, kind="stable")[:8]
        found["confusion"] = {"classes": kept, "counts": [plain(line) for line in matrix[np.ix_(kept, kept)]]}
        found["mistakes"] = [
            {"pair": [int(one), int(other)], "rows": [float(matrix[one, other]), float(matrix[other, one])]}
            for one, other in zip(*np.unravel_index(worst, matrix.shape), strict=True)
            if mistakes[one, other]
        ]
    return found


def class_curves(
    models: Mapping[str, Outcomes],
    weights: Array | None,
    names: Sequence[str],
    most: int = MOST_CLASSES_WITH_CURVES,
    units: Array | None = None,
) -> dict[str, Any]:
    ranking = {name: outcomes for name, outcomes in models.items() if not conditions.ranking(outcomes)}
    first = next(iter(models.values()))
    drawn = (
        [first.positive] if first.positive is not None else _commonest(Scorer(first, weights).actual, most)
    )
    many = len(drawn) > MOST_CLASSES_WITH_RIVALS or len(drawn) * len(first.truth) > SCORES_WITH_RIVALS
    if many and len(drawn) > 1:
        ranking = dict(list(ranking.items())[:1])
    return {
        "classes": len(names),
        "uses": {
            name: _uses(each, weights, units) for name, each in ranking.items() if each.positive is not None
        },
        "curves": {
            names[of]: {name: _curves(outcomes, weights, of, units) for name, outcomes in ranking.items()}
            for of in drawn
            if ranking
        },
    }


def at_level(outcomes: Outcomes, nodes: Array) -> Outcomes:
    """The same predictions, with each class replaced by its node higher up the hierarchy."""
    assert outcomes.probabilities is not None and outcomes.decisions is not None
    count = int(nodes.max()) + 1
    return replace(
        outcomes,
        truth=nodes[outcomes.truth],
        probabilities=np.minimum(outcomes.probabilities @ np.eye(count)[nodes], 1),
        decisions=nodes[outcomes.decisions],
        classes=count,
        positive=None,
        costs=None,
        paths=None,
        row_costs=None,
    )


def slider(outcomes: Outcomes, weights: Array | None, threshold: float | None) -> dict[str, Any] | None:
    """The counts at each thousandth, and last at the model's own threshold."""
    if outcomes.positive is None or outcomes.probabilities is None or outcomes.row_costs is not None:
        return None
    start = 0.5 if threshold is None else threshold
    tp, fp, positives, negatives = _counts_at(outcomes, weights, outcomes.positive, np.append(SLIDER, start))
    order = [outcomes.positive, 1 - outcomes.positive]
    costs = 1 - np.eye(2) if outcomes.costs is None else outcomes.costs[np.ix_(order, order)]
    return {
        "positive": outcomes.positive,
        "start": start,
        "tp": plain(tp, 8),
        "fp": plain(fp, 8),
        "positives": round(positives, 8),
        "negatives": round(negatives, 8),
        "costs": dict(zip(("tp", "fn", "fp", "tn"), costs.ravel().tolist(), strict=True)),
    }


def plain(values: Array, decimals: int = 4) -> list[Any]:
    """As short JSON, with null for what is undefined."""
    values = np.asarray(values, dtype=float).round(decimals)
    finite = np.isfinite(values)
    if not finite.all():
        return list(np.where(finite, values, np.array(None)))
    whole = not (values % 1).any() and np.abs(values).max(initial=0) < 2**53
    return list((values.astype(np.int64) if whole else values).tolist())


def _commonest(rows: Array, most: int) -> list[int]:
    return sorted(np.argsort(-rows, kind="stable")[:most].tolist())


def _counts_at(
    outcomes: Outcomes, weights: Array | None, of: int, thresholds: Array
) -> tuple[Array, Array, float, float]:
    scores, tp, fp = outcomes.order(of).sweep(None if weights is None else weights.astype(float))
    at = np.searchsorted(-scores, -thresholds, side="right") - 1
    return tp[at], fp[at], float(tp[-1]), float(fp[-1])


def _curves(outcomes: Outcomes, weights: Array | None, of: int, units: Array | None) -> dict[str, Any]:
    roc, found = curves.roc(outcomes, weights, of), curves.precision_recall(outcomes, weights, of)
    even = np.flatnonzero(curves.at_break_even(outcomes, weights, of))
    lines = {
        "roc": _thinned(roc["false_positive_rate"], roc["recall"]),
        "precision_recall": _thinned(found["recall"], found["precision"], even),
        "break_even": (found["recall"][even], found["precision"][even]),
    }
    if outcomes.probabilities is not None:
        bins = curves.calibration(outcomes, weights, of)
        # At zero, one class of many is nearly always wrong, which would flatten the rest of its curve.
        thresholds = THRESHOLDS[int(outcomes.positive is None) :]
        tp, fp, positives, negatives = _counts_at(outcomes, weights, of, thresholds)
        fn, total = positives - tp, positives + negatives
        lines |= {
            "calibration": (bins["predicted"], bins["observed"]),
            "error": (thresholds, (fp + fn) / total),
        }
        if outcomes.costs is not None and outcomes.positive is not None and outcomes.classes == 2:
            lines["cost"] = (thresholds, curves.cost_at(outcomes, weights, of, thresholds))
    drawn = {
        kind: {"x": plain(x), "y": plain(y, 8 if kind == "cost" else 4)} for kind, (x, y) in lines.items()
    }
    if outcomes.probabilities is not None:
        # A row's repeats, and a group, count as one row's evidence.
        evidence = bins["rows"] * (1 if units is None else (units.max() + 1) / len(units))
        ends = np.reshape(list(map(wilson, bins["observed"], evidence)), (-1, 2)).T
        drawn["calibration"] |= {
            "rows": plain(bins["rows"], 1),
            "low": plain(ends[0]),
            "high": plain(ends[1]),
        }
    return drawn


def _uses(outcomes: Outcomes, weights: Array | None, units: Array | None) -> dict[str, Any]:
    """What acting on the scores of the positive class brings."""
    found = {"gains": curves.gains(outcomes, weights)}
    if outcomes.probabilities is not None:
        found["net_benefit"] = curves.net_benefit(outcomes, weights, None, units)
    return {kind: {name: plain(values) for name, values in curve.items()} for kind, curve in found.items()}


def _thinned(x: Array, y: Array, also: Array | None = None) -> tuple[Array, Array]:
    """Points at equal distances along the curve, so that a sharp corner keeps its shape."""
    if len(x) <= MOST_POINTS:
        return x, y
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    kept = np.searchsorted(travelled, np.linspace(0, travelled[-1], MOST_POINTS)).clip(max=len(x) - 1)
    kept = np.unique(np.concatenate([kept, [len(x) - 1], kept[:0] if also is None else also]))
    return x[kept], y[kept]
