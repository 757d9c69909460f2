"""Tests between every two models: DeLong and McNemar, or a paired bootstrap where those do not hold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import UNDEFINED, Estimate, Placements, Z, drawn_values, is_simple
from tenfold.inference.paired import Difference, delong, holm, mcnemar
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import Outcomes

Row = dict[str, Any]
PairTest = Callable[[str, str], Row]

FEWEST_UNITS = 5
NO_VARIANCE = "the gap is the same throughout, so its variance cannot be estimated"


def pair_tests(models: Mapping[str, Outcomes], sample: Bootstrap, seed: int) -> list[Row]:
    """The pairs of one metric are one family for Holm's adjustment."""
    tests: list[Row] = []
    for metric, classic in (("auc", _delong), ("accuracy", _mcnemar), ("cost", None)):
        able = {name: outcomes for name, outcomes in models.items() if not METRICS[metric].obstacle(outcomes)}
        test = classic(able) if classic and is_simple(sample) else _bootstrap(able, metric, sample, seed)
        family: list[Row] = [
            {"a": a, "b": b, "metric": metric} | test(a, b) for a, b in combinations(able, 2)
        ]
        tested = [row for row in family if row["p_value"] is not None]
        for row, adjusted in zip(tested, holm([row["p_value"] for row in tested]), strict=True):
            row["p_holm"] = adjusted
        tests += family
    return tests


def _row(
    test: str,
    difference: Estimate = UNDEFINED,
    statistic: float | None = None,
    p_value: float | None = None,
    reason: str | None = None,
) -> Row:
    return {
        "test": test,
        "statistic": statistic,
        "p_value": p_value,
        "p_holm": None,
        "difference": asdict(difference),
        "reason": reason,
    }


def _delong(models: Mapping[str, Outcomes]) -> PairTest:
    placements = cache(lambda name: Placements.of(models[name]))

    def test(a: str, b: str) -> Row:
        first, second = placements(a), placements(b)
        if first is None or second is None:
            return _row("delong", reason="it needs at least two rows of each class")
        found = delong(first, second)
        reason = NO_VARIANCE if found.p_value is None else None
        return _row("delong", found.difference, found.statistic, found.p_value, reason)

    return test


def _mcnemar(models: Mapping[str, Outcomes]) -> PairTest:
    right = {name: outcomes.truth == outcomes.decisions for name, outcomes in models.items()}

    def test(a: str, b: str) -> Row:
        found = mcnemar(right[a], right[b])
        difference = _paired_shares(found.only_first, found.only_second, len(right[a]))
        counts = {"only_a": found.only_first, "only_b": found.only_second}
        return _row("mcnemar", difference, found.statistic, found.p_value) | counts

    return test


def _paired_shares(only_first: int, only_second: int, rows: int) -> Estimate:
    """Bonett and Price's interval: one row is added to each kind of disagreement."""
    first, second = (only_first + 1) / (rows + 2), (only_second + 1) / (rows + 2)
    middle = first - second
    reach = Z * math.sqrt((first + second - middle**2) / (rows + 2))
    return Estimate((only_first - only_second) / rows, max(middle - reach, -1.0), min(middle + reach, 1.0))


def _bootstrap(models: Mapping[str, Outcomes], metric: str, sample: Bootstrap, seed: int) -> PairTest:
    @cache
    def values(name: str) -> Array:
        """The plain value, then the draws."""
        plain = Scorer(models[name], sample.weights).value(metric)
        return np.append(plain, drawn_values(models[name], [metric], sample, seed)[0])

    def test(a: str, b: str) -> Row:
        gaps = values(a) - values(b)
        if np.isnan(gaps[0]):
            return _row("bootstrap", reason=Scorer(models[a], sample.weights).why_undefined(metric))
        gap, truth = Estimate(float(gaps[0]), None, None), models[a].truth
        # An AUC rests on the class that is spread over fewer units.
        sides = [truth == 0, truth == 1] if metric == "auc" else [truth >= 0]
        units = min(_effective_units(sample, side) for side in sides)
        if round(units) < FEWEST_UNITS:
            reason = f"the rows are worth fewer than {FEWEST_UNITS} independent, equally weighted ones"
            return _row("bootstrap", gap, reason=reason)
        error = math.sqrt(np.nanvar(gaps[1:]) * units / (units - 1))
        difference = Difference(float(gaps[0]), error, units - 1)
        if math.isinf(difference.statistic):
            return _row("bootstrap", gap, reason=NO_VARIANCE)
        return _row("bootstrap", difference.estimate(), difference.statistic, difference.p_value())

    return test


def _effective_units(sample: Bootstrap, among: Array) -> float:
    """Kish's count of equal units."""
    totals = np.bincount(sample.units, among if sample.weights is None else among * sample.weights)
    return float(totals.sum() ** 2 / (totals**2).sum())
