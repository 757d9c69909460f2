"""McNemar's test: of two models that decided the same independent rows, is one right more often?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, ndtr

from tenfold.arrays import Array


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
