"""Tests of two models that were scored on the same rows, and Holm's adjustment for many such tests."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType
from scipy.special import bdtr, stdtr, stdtrit

from tenfold.arrays import Array
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import UNDEFINED, Estimate, Placements, is_iid
from tenfold.scoring.arithmetic import Z
from tenfold.scoring.decisions import DecisionRule
from tenfold.scoring.metrics import METRICS, Scorer
from tenfold.scoring.outcomes import Outcomes

LEVEL = 0.05  # of significance
FEWEST_UNITS = 5  # a bootstrap of fewer says nothing about the spread
NO_VARIANCE = "the gap is the same throughout, so its variance cannot be estimated"


@dataclass(frozen=True)
class Difference:
    """A mean difference with its standard error, which follows Student's t."""

    mean: float
    error: float
    freedom: float  # degrees of freedom

    @property
    def statistic(self) -> float:
        if self.error > 1e-12:
            return self.mean / self.error
        return math.copysign(math.inf, self.mean) if abs(self.mean) > 1e-12 else 0.0

    def p_value(self, alternative: str = "two-sided") -> float:
        below, above = (float(stdtr(self.freedom, side * self.statistic)) for side in (1, -1))
        return {"less": below, "greater": above, "two-sided": min(2 * min(below, above), 1.0)}[alternative]

    def estimate(self) -> Estimate:
        reach = float(stdtrit(self.freedom, 0.975)) * self.error
        return Estimate(self.mean, self.mean - reach, self.mean + reach)

    def chances(self, rope: float) -> tuple[float, float, float]:
        """The Bayesian reading: the posterior's mass below -rope, within the zone, and above rope."""
        if self.error > 1e-12:
            below, above = (
                float(stdtr(self.freedom, (side * self.mean - rope) / self.error)) for side in (-1, 1)
            )
        else:
            below, above = (float(side * self.mean - rope > 1e-12) for side in (-1, 1))
        return below, max(1 - below - above, 0.0), above


def corrected_t(differences: Array, test_to_train: float, freedom: float) -> Difference:
    """Nadeau and Bengio's allowance for training sets that overlap. A ratio of 0 gives the plain test."""
    variance = (1 / len(differences) + test_to_train) * np.var(differences, ddof=1)
    return Difference(float(np.mean(differences)), math.sqrt(variance), freedom)


@dataclass(frozen=True, eq=False)
class PairedBootstrap:
    """The gaps in a metric between models, all of which are scored on the same draws."""

    models: Mapping[str, Outcomes]
    metric: str
    sample: Bootstrap
    seed: int

    def gap(self, a: str, b: str) -> float:
        first, second = (Scorer(self.models[name], self.sample.weights).value(self.metric) for name in (a, b))
        return float(first - second)

    def between(self, a: str, b: str, units: float) -> Difference | None:
        """a minus b, if the rows are worth so many independent `units`. None where it is undefined."""
        if math.isnan(gap := self.gap(a, b)) or units < 2:
            return None
        draws = self._draws[a] - self._draws[b]
        if len(draws := draws[~np.isnan(draws)]) < 2:
            return None
        return Difference(gap, math.sqrt(np.var(draws) * units / (units - 1)), units - 1)

    @cached_property
    def _draws(self) -> dict[str, Array]:
        """All models at once, since drawing costs more than scoring."""
        batches = [
            [Scorer(outcomes, drawn).value(self.metric) for outcomes in self.models.values()]
            for drawn, _ in self.sample.draws(self.seed)
        ]
        return dict(zip(self.models, np.hstack(batches), strict=True))


@dataclass(frozen=True)
class McNemar:
    statistic: float  # chi-squared with the continuity correction
    p_value: float  # of the exact test, which is binomial
    difference: Estimate  # of the shares that are right
    only_first: int  # rows that only the first model got right
    only_second: int


def mcnemar(first: Array, second: Array, alternative: str = "two-sided") -> McNemar:
    """From whether each model is right on each row. "greater" asks whether the first is so more often."""
    only_first, only_second = int((first & ~second).sum()), int((second & ~first).sum())
    lead, disputed = only_first - only_second, only_first + only_second
    # Agresti and Min's half counts keep the interval's width above zero.
    padded = len(first) + 2
    middle = lead / padded
    reach = Z * math.sqrt(((disputed + 1) / padded - middle**2) / padded)
    difference = Estimate(lead / len(first), max(middle - reach, -1.0), min(middle + reach, 1.0))
    if not disputed:
        return McNemar(0.0, 1.0, difference, 0, 0)
    fewer = {"greater": only_second, "less": only_first, "two-sided": min(only_first, only_second)}
    tail = float(bdtr(fewer[alternative], disputed, 0.5))
    p_value = min(2 * tail, 1.0) if alternative == "two-sided" else tail
    statistic = max(abs(lead) - 1, 0) ** 2 / disputed
    return McNemar(statistic, p_value, difference, only_first, only_second)


def holm(p_values: Sequence[float | None]) -> list[Any]:
    """The adjusted p-values, in the order given. None stands for a test that could not be made."""
    ordered = sorted((p_value, at) for at, p_value in enumerate(p_values) if p_value is not None)
    adjusted, highest = {}, 0.0
    for rank, (p_value, at) in enumerate(ordered):
        adjusted[at] = highest = max(highest, min(p_value * (len(ordered) - rank), 1.0))
    return [adjusted.get(at) for at in range(len(p_values))]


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
        adjusted = holm([each.p_value for each in family])
        tests += [replace(each, p_holm=p_holm) for each, p_holm in zip(family, adjusted, strict=True)]
    return tests


def tester(models: Mapping[str, Outcomes], metric: str, sample: Bootstrap, seed: int) -> Tester:
    """DeLong's or McNemar's test, or a paired bootstrap where those do not hold."""
    classic = {"auc": _delong, "accuracy": _mcnemar}.get(metric)
    if classic and is_iid(sample):
        return classic(models)
    return _bootstrap(PairedBootstrap(models, metric, sample, seed))


def guessing(outcomes: Outcomes, weights: Array | None) -> Outcomes:
    """The same rows, each predicted by the class shares of them all."""
    shares = np.average(outcomes.membership, axis=0, weights=weights)
    constant = np.broadcast_to(shares, outcomes.membership.shape)
    rule = DecisionRule(outcomes.costs, any_of=outcomes.any_of)
    return replace(outcomes, probabilities=constant, decisions=rule.decide(constant))


def guessing_test(outcomes: Outcomes, sample: Bootstrap, seed: int) -> GapTest:
    usual = ("cost", "log_loss", "accuracy", "hamming_loss", "auc")
    metric = next(name for name in usual if not METRICS[name].obstacle(outcomes))
    models = {"model": outcomes, "guess": guessing(outcomes, sample.weights)}
    return tester(models, metric, sample, seed)(*models)


def is_ahead(test: GapTest) -> bool | None:
    """Whether the first model is measurably the better. None where there is no test."""
    if test.difference.value is None or (test.p_value is None and test.reason != NO_VARIANCE):
        return None
    ahead = test.difference.value * (1 if METRICS[test.metric].better == "higher" else -1) > 1e-12
    return ahead and (test.p_value or 0) < LEVEL


def beats_guessing(outcomes: Outcomes, sample: Bootstrap, seed: int) -> bool | None:
    """Whether fixed predictions are measurably better than the class shares of these very rows."""
    return is_ahead(guessing_test(outcomes, sample, seed))


def _delong(models: Mapping[str, Outcomes]) -> Tester:
    placements = cache(lambda name: Placements.of(models[name]))

    def test(a: str, b: str) -> GapTest:
        result, first, second = partial(GapTest, a, b, "auc", "delong"), placements(a), placements(b)
        if first is None or second is None:
            return result(reason="it needs at least two rows of each class")
        gaps = first - second
        gap, error = gaps.mean, math.sqrt(gaps.variance)
        if error < 1e-12:
            exact = partial(result, difference=Estimate(gap, None, None))
            return exact(0.0, 1.0) if abs(gap) < 1e-12 else exact(reason=NO_VARIANCE)
        difference = Estimate(gap, max(gap - Z * error, -1.0), min(gap + Z * error, 1.0))
        return result(gap / error, math.erfc(abs(gap / error) / math.sqrt(2)), difference=difference)

    return test


def _mcnemar(models: Mapping[str, Outcomes]) -> Tester:
    def test(a: str, b: str) -> GapTest:
        found = mcnemar(models[a].truth == models[a].decisions, models[b].truth == models[b].decisions)
        result = GapTest(a, b, "accuracy", "mcnemar", found.statistic, found.p_value, None, found.difference)
        return replace(result, only_a=found.only_first, only_b=found.only_second)

    return test


def _bootstrap(paired: PairedBootstrap) -> Tester:
    metric, sample = paired.metric, paired.sample

    def test(a: str, b: str) -> GapTest:
        result, gap, truth = (
            partial(GapTest, a, b, metric, "bootstrap"),
            paired.gap(a, b),
            paired.models[a].truth,
        )
        if math.isnan(gap):
            return result(reason=Scorer(paired.models[a], sample.weights).why_undefined(metric))
        # An AUC rests on the class that is spread over fewer units.
        sides = [truth == 0, truth == 1] if metric == "auc" else [np.ones(len(truth), dtype=bool)]
        units = min(_effective_units(sample, side) for side in sides)
        if round(units) < FEWEST_UNITS or (found := paired.between(a, b, units)) is None:
            reason = f"the rows are worth fewer than {FEWEST_UNITS} independent, equally weighted ones"
            return result(difference=Estimate(gap, None, None), reason=reason)
        if math.isinf(found.statistic):
            return result(difference=Estimate(gap, None, None), reason=NO_VARIANCE)
        return result(found.statistic, found.p_value(), difference=found.estimate())

    return test


def _effective_units(sample: Bootstrap, among: Array) -> float:
    """Kish's count of equal units."""
    totals = np.bincount(sample.units, among if sample.weights is None else among * sample.weights)
    return float(totals.sum() ** 2 / (totals**2).sum())
