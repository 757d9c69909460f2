"""Two classes that no straight line separates."""

import math

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr

from tenfold.arrays import Array
from tenfold.theory.distribution import Distribution

REACH = 12.0  # standard deviations


class Xor(Distribution):
    """Unit Gaussians at the corners of a square of side `separation`. Opposite corners share a class."""

    _name = "xor"
    _informative = 2
    _most_classes = 2

    def _centres(self) -> Array:
        return self.separation / 2 * np.array([[[1, 1], [-1, -1]], [[1, -1], [-1, 1]]])

    def _least_cost(self, costs: Array) -> float:
        weighted = np.array(self.shares)[:, None] * costs
        stakes = weighted[0, 1] - weighted[0, 0], weighted[1, 0] - weighted[1, 1]
        offset = self.separation / math.sqrt(2)
        if offset < 1e-9 or np.sign(stakes[0]) * np.sign(stakes[1]) <= 0:
            return self._constant_cost(costs)
        log_ratio = math.log(abs(stakes[1])) - math.log(abs(stakes[0]))
        astray = np.array([_astray(offset, log_ratio), _astray(offset, -log_ratio)])
        if stakes[0] < 0:  # the costs reward mistakes, so the two regions swap
            astray = 1 - astray
        return float(np.trace(weighted) + astray @ stakes)


def _astray(offset: float, log_ratio: float) -> float:
    """The share of a class's rows at which its log likelihood ratio is under `log_ratio`.

    Along the square's diagonals a cluster is at u = offset, v = 0, and the likelihood ratio is
    cosh(offset u) / cosh(offset v). For each v it is too low within |u| < edge, which leaves one integral.
    """

    def at(v: float) -> float:
        edge = _arccosh_of_exp(log_ratio + _log_cosh(offset * v)) / offset
        return float(ndtr(edge - offset) - ndtr(-edge - offset)) * math.exp(-v * v / 2)

    start = _arccosh_of_exp(-log_ratio) / offset  # nearer than this, the ratio is never too low
    area = quad(at, start, start + offset + REACH, epsabs=1e-12, epsrel=1e-10, limit=200, full_output=True)[0]
    return float(area * math.sqrt(2 / math.pi))


def _log_cosh(size: float) -> float:
    """Without overflow, and without losing the digits of a small result."""
    return math.log1p(2 * math.sinh(size / 2) ** 2) if size < 20 else size - math.log(2)


def _arccosh_of_exp(power: float) -> float:
    """Without overflow, and 0 where there is none."""
    return power + math.log1p(math.sqrt(-math.expm1(-2 * power))) if power > 0 else 0.0
