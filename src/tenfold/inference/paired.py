"""Tests of the difference between two models that were scored on the same rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from tenfold.arrays import Array
from tenfold.inference.intervals import Estimate, Z


@dataclass(frozen=True)
class Difference:
    """A mean difference with its standard error, which follows Student's t."""

    mean: float
    error: float
    freedom: float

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


def gap_in_shares(only_first: int, only_second: int, rows: int) -> Estimate:
    """Between two shares of the same rows. Agresti and Min's half counts keep the interval from closing."""
    value, padded = (only_first - only_second) / rows, rows + 2
    middle = (only_first - only_second) / padded
    reach = Z * math.sqrt(((only_first + only_second + 1) / padded - middle**2) / padded)
    return Estimate(value, max(middle - reach, -1.0), min(middle + reach, 1.0))
