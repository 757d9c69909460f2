"""The bootstrap over held-out predictions, in which a draw is a set of row weights, and the .632 errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tenfold.arrays import Array
from tenfold.scoring.arithmetic import Z

# On many rows the interval is narrow, and so is the error from fewer draws.
MOST_DRAWS = 1000
FEWEST_DRAWS = 200
CELLS_IN_ALL = 10_000_000  # draws x predictions
CELLS_AT_ONCE = 2_000_000  # 16 MB of weights
MOST_UNITS = 20_000  # more are drawn in this many random clusters, which spread alike and are faster

HELD_OUT_WEIGHT = 0.632  # 1 - 1/e, the share of distinct rows in a bootstrap sample (Efron)
# A score on the rows that a draw leaves out, 1/e of them, spreads this many standard errors of the whole.
OUT_OF_BAG_SPREAD = math.sqrt(math.e - 1)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Resamples predictions by unit. A unit is drawn whole: a row with its repeats, or a group."""

    units: Array  # of each prediction: 0, 1, ... with none skipped
    weights: Array | None = None

    @classmethod
    def of(cls, units: Array, weights: Array | None = None) -> "Bootstrap":
        return cls(np.unique(units, return_inverse=True)[1], weights)

    @property
    def size(self) -> int:
        return int(self.units.max()) + 1

    def draws(self, seed: int) -> Iterator[tuple[Array, Array]]:
        """Batches of (draws, predictions) weights: of the rows drawn, and of those left out."""
        rng = np.random.default_rng(seed)
        total = draw_count(len(self.units))
        step = max(CELLS_AT_ONCE // len(self.units), 1)
        size, units = self.size, self.units
        if size > MOST_UNITS:
            size, units = MOST_UNITS, rng.permutation(size)[units] % MOST_UNITS
        for start in range(0, total, step):
            drawn = np.empty((min(step, total - start), len(self.units)))
            for row, picks in zip(drawn, rng.integers(size, size=(len(drawn), size)), strict=True):
                np.bincount(picks, minlength=size).astype(np.float64).take(units, out=row, mode="clip")
            left_out = (drawn == 0).astype(np.float64)
            yield (
                (drawn, left_out) if self.weights is None else (drawn * self.weights, left_out * self.weights)
            )


def draw_count(predictions: int) -> int:
    return min(max(CELLS_IN_ALL // predictions, FEWEST_DRAWS), MOST_DRAWS)


def tail(spread: float) -> float:
    """The share of the draws beyond each end of a 95% interval, if they spread this many standard errors."""
    return float(ndtr(-Z / spread))


def error_632(held_out: float, training: float) -> float:
    return HELD_OUT_WEIGHT * held_out + (1 - HELD_OUT_WEIGHT) * training


def error_632_plus(held_out: float, training: float, uninformed: float) -> float:
    """Efron and Tibshirani's .632+: the more a model overfits, the less its training error counts."""
    held_out = min(held_out, uninformed)
    overfitting = (held_out - training) / (uninformed - training) if held_out > training else 0.0
    weight = HELD_OUT_WEIGHT / (1 - (1 - HELD_OUT_WEIGHT) * overfitting)
    return (1 - weight) * training + weight * held_out


def mean_of_means(wrong: Array, keys: Array, weights: Array | None) -> float:
    """The mean over resamples, or over rows, of the error within each."""
    totals = np.bincount(keys, weights)
    present = totals > 0
    errors = np.bincount(keys, wrong * (1 if weights is None else weights))[present] / totals[present]
    return float(np.average(errors, weights=totals[present] / np.bincount(keys)[present]))


def no_information_error(true_shares: Array, predicted_shares: Array) -> float:
    """The no-information error: that of the same predictions, dealt to the rows at random."""
    return float(true_shares @ (1 - predicted_shares))
