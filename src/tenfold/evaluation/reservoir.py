"""A random sample of rows that come in batches, which bounds the memory."""

from collections.abc import Mapping

import numpy as np

from tenfold.arrays import Array

MOST_ROWS, MOST_PROBABILITIES = 200_000, 4_000_000


def predictions_kept(classes: int) -> int:
    """How many rows' predictions are kept for the estimates."""
    return min(MOST_ROWS, MOST_PROBABILITIES // classes)


class Reservoir:
    """A seeded sample of at most `size` rows, in their order, however they are divided into batches.

    Two reservoirs of one size that are given the same rows keep the same ones.
    """

    def __init__(self, size: int) -> None:
        self.size, self.seen = size, 0
        self.arrays: dict[str, Array] = {}
        self._keys, self._rng = np.empty(0), np.random.default_rng(0)

    def add(self, arrays: Mapping[str, Array], keys: Array | None = None) -> None:
        """The rows of lowest key are kept. By default each row's is random."""
        keys = self._rng.random(len(next(iter(arrays.values())))) if keys is None else keys
        entering = keys < (self._keys.max() if self.seen >= self.size else 1)
        self.seen += len(keys)
        keys = np.append(self._keys, keys[entering])
        kept = np.sort(np.argpartition(keys, min(self.size, len(keys) - 1))[: self.size])
        self._keys = keys[kept]
        for name, rows in arrays.items():
            self.arrays[name] = np.concatenate([self.arrays.get(name, rows[:0]), rows[entering]])[kept]
