"""Models ranked over many data sets, after Demšar (2006): Friedman's test and Nemenyi's difference."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, ndtr
from scipy.stats import rankdata, studentized_range

from tenfold.arrays import Array


@dataclass(frozen=True, eq=False)
class Ranks:
    by_data_set: Array  # (data sets, models); 1 is best, and ties share their ranks' mean

    @classmethod
    def of(cls, scores: Array) -> "Ranks":
        """From (data sets, models) scores, of which higher is better."""
        return cls(rankdata(-scores, axis=1))

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.by_data_set.mean(axis=0))

    @property
    def error(self) -> float:
        """The standard error of the gap between two mean ranks, if all models are equally good."""
        sets, models = self.by_data_set.shape
        return math.sqrt(models * (models + 1) / (6 * sets))

    @property
    def chi2(self) -> float:
        """Friedman's statistic, with no correction for ties, as in the paper."""
        return float(2 * ((self.means - self.means.mean()) ** 2).sum() / self.error**2)

    @property
    def freedom(self) -> tuple[int, int]:
        sets, models = self.by_data_set.shape
        return models - 1, (models - 1) * (sets - 1)

    @property
    def f(self) -> float:
        """Iman and Davenport's statistic. It is infinite when every data set gives the same order."""
        sets, models = self.by_data_set.shape
        disagreement = sets * (models - 1) - self.chi2
        return (sets - 1) * self.chi2 / disagreement if disagreement > 1e-12 * self.chi2 else math.inf

    @property
    def p_value(self) -> float:
        if math.isfinite(self.f):
            return float(fdtrc(*self.freedom, self.f))
        # F would say 0 even for two data sets, but the chance of full agreement is known exactly.
        sets, models = self.by_data_set.shape
        return math.exp((1 - sets) * math.lgamma(models + 1))

    def between(self, first: int, second: int) -> tuple[float, float]:
        """z, which is positive when the first ranks better, and its two-sided p-value."""
        z = float(self.means[second] - self.means[first]) / self.error
        return z, float(2 * ndtr(-abs(z)))

    def critical_difference(self, alpha: float) -> float:
        quantile = studentized_range.ppf(1 - alpha, len(self.means), np.inf)
        return float(quantile / math.sqrt(2) * self.error)

    def groups(self, critical_difference: float) -> list[list[int]]:
        """The longest runs of two or more models, best first, whose ends are less than that apart."""
        order = np.argsort(self.means, kind="stable")
        ends = np.searchsorted(self.means[order], self.means[order] + critical_difference)
        return [
            order[start:end].tolist()
            for start, end in enumerate(ends)
            if end - start > 1 and (start == 0 or end > ends[start - 1])
        ]
