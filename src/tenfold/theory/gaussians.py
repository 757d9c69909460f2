"""One Gaussian for each class, in a row."""

import numpy as np
from scipy.special import ndtr

from tenfold.arrays import Array
from tenfold.theory.distribution import Distribution

AROUND_A_MEAN = np.linspace(-12, 12, 6001)
HALVINGS = 50


class Gaussians(Distribution):
    """Unit Gaussians whose means lie `separation` apart along the first column, one for each share."""

    _name = "gaussians"
    _informative = 1

    def _centres(self) -> Array:
        places = np.arange(len(self.shares)) - (len(self.shares) - 1) / 2
        return (self.separation * places).reshape(-1, 1, 1)

    def _least_cost(self, costs: Array) -> float:
        """The first column falls into ranges with one decision each, whose probabilities are known."""

        def decide(points: Array) -> Array:
            return (self._posterior(points[:, None]) @ costs).argmin(axis=1)

        means = self._centres().reshape(-1, 1)
        grid = np.unique(means + AROUND_A_MEAN)
        decisions = decide(grid)
        changes = np.flatnonzero(np.diff(decisions))
        if not len(changes):
            return self._constant_cost(costs)
        low, high = grid[changes], grid[changes + 1]
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            before = decide(middle) == decisions[changes]
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        starts, ends = np.r_[-np.inf, low] - means, np.r_[low, np.inf] - means
        # Taken from the nearer tail, where the small numbers keep their digits.
        masses = np.where(starts > 0, ndtr(-starts) - ndtr(-ends), ndtr(ends) - ndtr(starts))
        decided = decisions[np.r_[0, changes + 1]]
        return float(np.array(self.shares) @ (masses * costs[:, decided]).sum(axis=1))
