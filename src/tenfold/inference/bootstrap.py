"""The bootstrap over held-out predictions, in which a draw is a set of row weights, and the .632 errors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array

CELLS_AT_ONCE = 2_000_000

BOOTSTRAP_METRICS = ("error_632", "error_632_plus")
HELD_OUT_SHARE = 0.632


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The predictions' units, which are drawn whole: a row with its repeats, or a group."""

    units: Array  # 0, 1, ... with none skipped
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
        # On many rows the interval is narrow, and so is the error from fewer draws.
        total = min(max(10_000_000 // len(self.units), 200), 1000)
        step = max(CELLS_AT_ONCE // len(self.units), 1)
        size = self.size
        for start in range(0, total, step):
            drawn = np.empty((min(step, total - start), len(self.units)))
            for row in drawn:
                row[:] = np.bincount(rng.integers(size, size=size), minlength=size)[self.units]
            left_out = (drawn == 0).astype(np.float64)
            yield (
                (drawn, left_out) if self.weights is None else (drawn * self.weights, left_out * self.weights)
            )


def error_632(held_out: float, training: float) -> float:
    return HELD_OUT_SHARE * held_out + (1 - HELD_OUT_SHARE) * training


def error_632_plus(held_out: float, training: float, uninformed: float) -> float:
    """The more a model overfits, the less its training error counts."""
    held_out = min(held_out, uninformed)
    overfitting = (held_out - training) / (uninformed - training) if held_out > training else 0.0
    weight = HELD_OUT_SHARE / (1 - (1 - HELD_OUT_SHARE) * overfitting)
    return (1 - weight) * training + weight * held_out


def mean_of_means(wrong: Array, keys: Array, weights: Array | None) -> float:
    """The mean over resamples, or over rows, of the error within each."""
    totals = np.bincount(keys, weights)
    present = totals > 0
    errors = np.bincount(keys, wrong * (1 if weights is None else weights))[present] / totals[present]
    return float(np.average(errors, weights=totals[present] / np.bincount(keys)[present]))


def uninformed_error(true_shares: Array, predicted_shares: Array) -> float:
    """The error if the same predictions were dealt to the rows at random."""
    return float(true_shares @ (1 - predicted_shares))
