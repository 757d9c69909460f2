"""Fitting a model's probabilities to other rows by maximum likelihood, and choosing how far to go.

The choice is the closed test of Vergouwe and others (2017), among no change, new intercepts, and a slope too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from tenfold.arrays import Array
from tenfold.runtime.recalibration import Recalibration, scores_of
from tenfold.runtime.scores import Link
from tenfold.scoring.arithmetic import Z
from tenfold.training.calibration import MOST_STEPS, CalibrationSet, PoolLoss

LEVEL = 0.05
SEPARATED = 0.001  # the likelihood ratio's p-value, below which Wald's would agree if the classes overlapped
LONGEST_STEP = 4.0  # in log-odds: where all rows are wrongly sure, Newton's own step has no bound
RIDGE = 1e-9  # keeps the information invertible, so that what the rows cannot tell gets a vast error


@dataclass(frozen=True, eq=False)
class Update:
    """One method's fit."""

    recalibration: Recalibration
    loss: float
    covariance: Array  # of its parameters, with the slope's first, if the rows are independent
    sandwich: Array  # and if they are weighted or grouped

    def design_effect(self, tested: int) -> float:
        """Rao and Scott's, of the first so many parameters."""
        plain, robust = (each[:tested, :tested] for each in (self.covariance, self.sandwich))
        return max(float(np.trace(np.linalg.solve(plain, robust))) / tested, 1.0)

    @property
    def reach(self) -> float:
        """Half the 95% interval of the slope."""
        return Z * float(np.sqrt(self.covariance[0, 0] * self.design_effect(1)))


class Updates:
    """The fits of each method to some rows.

    Only the `free` classes or labels get an intercept of their own. `units` number the rows' groups, and
    are None if the rows are independent and count alike.
    """

    def __init__(self, probabilities: Array, rows: CalibrationSet, free: Array, units: Array | None) -> None:
        scores = scores_of(probabilities, rows.link)
        # The slope turns the scores about their mean, so that a class with no intercept keeps its level.
        self._mean = np.average(scores, axis=0, weights=rows.weights)
        self._loss = PoolLoss(scores[None], self._mean[None], self._mean, rows, 0)
        self._units = None if units is None else np.unique(units, return_inverse=True)[1]
        self._basis = _basis(rows.link, free, rows.weights @ rows.hits)
        self.varies = bool(np.ptp(scores, axis=0).max() > 1e-9)

    @cached_property
    def none(self) -> Update:
        return self._fit(self._basis[:, :0])

    @cached_property
    def intercept(self) -> Update:
        return self._fit(self._basis[:, 1:])

    @cached_property
    def slope(self) -> Update:
        return self._fit(self._basis)

    @property
    def has_slope(self) -> bool:
        """Whether it is clearly above 0. Where the classes do not overlap, its interval has no bounds."""
        return self.slope.recalibration.slope > self.slope.reach

    @property
    def separated(self) -> bool:
        """Whether the scores beat the class shares, though the slope's error is too large to show it."""
        flat, fitted = self._fit(self._basis[:, 1:], slope=0), self.slope
        return abs(fitted.recalibration.slope) < fitted.reach and self._p_value(flat, fitted, 1) < SEPARATED

    @cached_property
    def tests(self) -> dict[str, float | None]:
        """The p-value of each simpler method against the fullest that can be fitted."""
        size = self._basis.shape[1]
        if not self.has_slope:
            return {"none": self._p_value(self.none, self.intercept, size - 1), "intercept": None}
        return {
            "none": self._p_value(self.none, self.slope, size),
            "intercept": self._p_value(self.intercept, self.slope, 1),
        }

    def chosen(self, method: str) -> str:
        if method == "auto":
            return next((name for name, p in self.tests.items() if p is None or p >= LEVEL), "slope")
        return method if method == "intercept" or self.has_slope else "intercept"

    def fitted(self, method: str) -> Recalibration:
        update: Update = getattr(self, self.chosen(method))
        return update.recalibration

    def _p_value(self, simpler: Update, fuller: Update, freedom: int) -> float:
        """Of the likelihood ratio."""
        if not freedom:  # as in a fold that holds out every row of a class
            return 1.0
        statistic = max(2 * (simpler.loss - fuller.loss), 0)
        if self._units is None:
            return float(chdtrc(freedom, statistic))
        return float(fdtrc(freedom, self._units.max(), statistic / fuller.design_effect(freedom) / freedom))

    def _fit(self, basis: Array, slope: float = 1) -> Update:
        """By Newton's method, along the columns of the basis."""
        loss, point = self._loss, np.append(slope, np.zeros(len(self._mean)))
        value, probabilities = loss.at(point)
        for _ in range(MOST_STEPS):
            gradient, hessian = loss.derivatives(probabilities)
            covariance = np.linalg.inv(basis.T @ hessian @ basis + RIDGE * np.eye(basis.shape[1]))
            step = -basis @ covariance @ basis.T @ gradient
            if -gradient @ step < 1e-10:
                break
            step *= min(LONGEST_STEP / np.abs(step).max(), 1)
            while (trial := loss.at(point + step))[0] > value and np.abs(step).max() > 1e-9:
                step /= 2
            point, (value, probabilities) = point + step, trial
        sandwich = covariance
        if self._units is not None:
            residuals = (probabilities - loss.hits) * loss.weights
            by_row = np.vstack([(loss.terms[0] * residuals).sum(axis=0), residuals])
            totals = np.array([np.bincount(self._units, each) for each in by_row])
            influence, count = covariance @ basis.T @ totals, totals.shape[1]
            sandwich = influence @ influence.T * count / (count - 1)
        intercepts = point[1:] + (1 - point[0]) * self._mean
        return Update(Recalibration(float(point[0]), tuple(intercepts.tolist())), value, covariance, sandwich)


def _basis(link: Link, free: Array, totals: Array) -> Array:
    """The directions in which the slope and the intercepts may move, as columns with the slope's first."""
    moves = np.eye(link.width)[:, free[-link.width :]]
    if not link.odds:  # only their differences count, and the classes that are not free stay at their mean
        moves = (moves - np.outer(free, totals[free] / totals[free].sum()))[:, 1:]
    basis = np.pad(moves, ((1, 0), (1, 0)))
    basis[0, 0] = 1
    return basis
