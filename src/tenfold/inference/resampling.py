"""The bootstrap over held-out predictions. Nothing is refitted: a draw is only a set of row weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array

CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """The predictions' units, which are drawn whole: a row with its repeats, or a group."""

    units: Array  # 0, 1, ... with none skipped
    weights: Array | None = None

    @classmethod
    def of(cls, units: Array, weights: Array | None = None) -> "Sample":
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
