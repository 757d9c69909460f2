"""Tests between every two models: DeLong and McNemar, or a paired bootstrap where those do not hold."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations

import numpy as np
from msgspec import UNSET, UnsetType

from tenfold.arrays import Array
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import UNDEFINED, Estimate, Placements, bootstrap_values, is_iid
from tenfold.inference.paired import Difference, delong, holm, mcnemar
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import Outcomes

FEWEST_UNITS = 5  # a rule of thumb: a bootstrap of fewer says nothing about the spread
LEVEL = 0.05  # the usual level of significance
NO_VARIANCE = "the gap is the same throughout, so its variance cannot be estimated"


@dataclass(frozen=True)
class GapTest:
    """Of a's metric minus b's. Where there is no p-value, there is a reason."""

    a: str
    b: str
    metric: str
    test: str  # delong, mcnemar or bootstrap
    statistic: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    difference: Estimate = UNDEFINED
    reason: str | None = None
    only_a: int | UnsetType = UNSET  # McNemar's counts of the rows that just one model got right
    only_b: int | UnsetType = UNSET


Tester = Callable[[str, str], GapTest]


def pair_tests(models: Mapping[str, Outcomes], sample: Bootstrap, seed: int) -> list[GapTest]:
    """The pairs of one metric are one family for Holm's adjustment."""
    tests: list[GapTest] = []
    for metric in ("auc", "accuracy", "cost", "hamming_loss"):
        able = {name: outcomes for name, outcomes in models.items() if not METRICS[metric].obstacle(outcomes)}
        test = tester(able, metric, sample, seed)
        family = [test(a, b) for a, b in combinations(able, 2)]
        adjusted = iter(holm([each.p_value for each in family if each.p_value is not None]))
        tests += [each if each.p_value is None else replace(each, p_holm=next(adjusted)) for each in family]
    return tests


def tester(models: Mapping[str, Outcomes], metric: str, sample: Bootstrap, seed: int) -> Tester:
    classic = {"auc": _delong, "accuracy": _mcnemar}.get(metric)
    return classic(models) if classic and is_iid(sample) else _bootstrap(models, metric, sample, seed)


def beats_guessing(outcomes: Outcomes, sample: Bootstrap, seed: int) -> bool | None:
    """Whether fixed predictions are measurably better than the class shares of these very rows."""
    shares = np.average(outcomes.membership, axis=0, weights=sample.weights)
    constant = np.broadcast_to(shares, outcomes.membership.shape)
    rule = DecisionRule(outcomes.costs, any_of=outcomes.any_of)
    guess = replace(outcomes, probabilities=constant, decisions=rule.decide(constant))
    usual = ("cost", "log_loss", "accuracy", "hamming_loss", "auc")
    metric = METRICS[next(name for name in usual if not METRICS[name].obstacle(outcomes))]
    found = tester({"model": outcomes, "guess": guess}, metric.name, sample, seed)("model", "guess")
    if found.difference.value is None or (found.p_value is None and found.reason != NO_VARIANCE):
        return None
    ahead = found.difference.value * (1 if metric.better == "higher" else -1) > 1e-12
    return ahead and (found.p_value or 0) < LEVEL


def _delong(models: Mapping[str, Outcomes]) -> Tester:
    placements = cache(lambda name: Placements.of(models[name]))

    def test(a: str, b: str) -> GapTest:
        first, second = placements(a), placements(b)
        if first is None or second is None:
            return GapTest(a, b, "auc", "delong", reason="it needs at least two rows of each class")
        found = delong(first, second)
        reason = NO_VARIANCE if found.p_value is None else None
        return GapTest(a, b, "auc", "delong", found.statistic, found.p_value, None, found.difference, reason)

    return test


def _mcnemar(models: Mapping[str, Outcomes]) -> Tester:
    right = {name: outcomes.truth == outcomes.decisions for name, outcomes in models.items()}

    def test(a: str, b: str) -> GapTest:
        found = mcnemar(right[a], right[b])
        counts = found.only_first, found.only_second
        gap = _paired_shares(*counts, len(right[a]))
        return GapTest(a, b, "accuracy", "mcnemar", found.statistic, found.p_value, None, gap, None, *counts)

    return test


def _paired_shares(only_first: int, only_second: int, rows: int) -> Estimate:
    """Bonett and Price's interval: one row is added to each kind of disagreement."""
    first, second = (only_first + 1) / (rows + 2), (only_second + 1) / (rows + 2)
    middle = first - second
    reach = Z * math.sqrt((first + second - middle**2) / (rows + 2))
    return Estimate((only_first - only_second) / rows, max(middle - reach, -1.0), min(middle + reach, 1.0))


def _bootstrap(models: Mapping[str, Outcomes], metric: str, sample: Bootstrap, seed: int) -> Tester:
    @cache
    def values(name: str) -> Array:
        """The plain value, then the draws."""
        plain = Scorer(models[name], sample.weights).value(metric)
        return np.append(plain, bootstrap_values(models[name], [metric], sample, seed)[0])

    def test(a: str, b: str) -> GapTest:
        result = partial(GapTest, a, b, metric, "bootstrap")
        gaps = values(a) - values(b)
        if np.isnan(gaps[0]):
            return result(reason=Scorer(models[a], sample.weights).why_undefined(metric))
        gap, truth = Estimate(float(gaps[0]), None, None), models[a].truth
        # An AUC rests on the class that is spread over fewer units.
        sides = [truth == 0, truth == 1] if metric == "auc" else [np.ones(len(truth), dtype=bool)]
        units = min(_effective_units(sample, side) for side in sides)
        if round(units) < FEWEST_UNITS:
            reason = f"the rows are worth fewer than {FEWEST_UNITS} independent, equally weighted ones"
            return result(difference=gap, reason=reason)
        error = math.sqrt(np.nanvar(gaps[1:]) * units / (units - 1))
        difference = Difference(float(gaps[0]), error, units - 1)
        if math.isinf(difference.statistic):
            return result(difference=gap, reason=NO_VARIANCE)
        return result(difference.statistic, difference.p_value(), difference=difference.estimate())

    return test


def _effective_units(sample: Bootstrap, among: Array) -> float:
    """Kish's count of equal units."""
    totals = np.bincount(sample.units, among if sample.weights is None else among * sample.weights)
    return float(totals.sum() ** 2 / (totals**2).sum())
