"""Tests of two models that were scored on the same rows, and Holm's adjustment for many such tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, ndtr, stdtr, stdtrit

from tenfold.arrays import Array
from tenfold.inference.intervals import Estimate, Placements
from tenfold.scoring.arithmetic import Z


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


def paired_proportion_difference(only_first: int, only_second: int, rows: int) -> Estimate:
    """The difference of paired proportions. Agresti and Min's half counts keep its width above zero."""
    value, padded = (only_first - only_second) / rows, rows + 2
    middle = (only_first - only_second) / padded
    reach = Z * math.sqrt(((only_first + only_second + 1) / padded - middle**2) / padded)
    return Estimate(value, max(middle - reach, -1.0), min(middle + reach, 1.0))


@dataclass(frozen=True)
class McNemar:
    statistic: float  # chi-squared with the continuity correction, whichever p-value was asked for
    p_value: float
    only_first: int  # rows that only the first model got right
    only_second: int


def mcnemar(
    first_right: Array, second_right: Array, exact: bool = True, alternative: str = "two-sided"
) -> McNemar:
    """The exact test is binomial. "greater" asks whether the first model is right more often."""
    first, second = np.asarray(first_right, dtype=bool), np.asarray(second_right, dtype=bool)
    only_first, only_second = int((first & ~second).sum()), int((second & ~first).sum())
    disputed = only_first + only_second
    if not disputed:
        return McNemar(0.0, 1.0, 0, 0)
    statistic = max(abs(only_first - only_second) - 1, 0) ** 2 / disputed
    fewer = {"greater": only_second, "less": only_first, "two-sided": min(only_first, only_second)}
    count = fewer[alternative]
    tail = bdtr(count, disputed, 0.5) if exact else ndtr((2 * count + 1 - disputed) / disputed**0.5)
    p_value = min(2 * tail, 1.0) if alternative == "two-sided" else tail
    return McNemar(statistic, float(p_value), only_first, only_second)


@dataclass(frozen=True)
class DeLong:
    """The statistic and p-value are None where the AUCs differ by an amount that has no variance."""

    difference: Estimate
    statistic: float | None
    p_value: float | None


def delong(first: Placements, second: Placements) -> DeLong:
    """DeLong's test of two AUCs on the same rows."""
    gaps = first - second
    gap, error = gaps.mean, math.sqrt(gaps.variance)
    if error < 1e-12:
        same = abs(gap) < 1e-12
        return DeLong(Estimate(gap, None, None), 0.0 if same else None, 1.0 if same else None)
    statistic = gap / error
    difference = Estimate(gap, max(gap - Z * error, -1.0), min(gap + Z * error, 1.0))
    return DeLong(difference, statistic, math.erfc(abs(statistic) / math.sqrt(2)))


def holm(p_values: Sequence[float]) -> list[float]:
    """The adjusted p-values, in the order given."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty(len(raw))
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return [min(float(value), 1.0) for value in adjusted]
