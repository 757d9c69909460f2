"""What the learners on distances share: centres that are no training rows, and points as operations."""

import hashlib

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.data.privacy import FEWEST_ROWS

ROWS_A_CENTRE = 8  # among which the neighbours are sought
LEAST_WEIGHT = 0.1  # of a row in a mix, where the most is 1


def mixed_centres(
    rows: Array, labels: Array, count: int, seed: int | None, near: Array | None = None
) -> Array:
    """At most `count` random mixes of five neighbouring rows, each near one of the rows or of `near`.

    Each cell has weights of its own, or the mixed indicators of levels would give the rows away.
    """
    # Seeded by the labels too, so that only someone who has the table can draw the same weights.
    codes = np.unique(labels, return_inverse=True)[1].astype("<i8")
    secret = int.from_bytes(hashlib.sha256(codes.tobytes()).digest())
    rng = np.random.default_rng([seed or 0, secret])
    rows = rows[rng.permutation(len(rows))[: ROWS_A_CENTRE * count]]
    distinct = {row.tobytes(): at for at, row in enumerate(rows + 0.0)}  # which makes -0.0 equal to 0.0
    rows = rows[sorted(distinct.values())]  # a mix of copies would be the row
    near = rows[:count] if near is None else near[rng.permutation(len(near))[:count]]
    distances = near @ (-2 * rows.T)
    distances += (rows**2).sum(axis=1)
    size = min(FEWEST_ROWS, len(rows))
    nearest = np.sort(np.argpartition(distances, size - 1, axis=1)[:, :size], axis=1)
    sums, totals = np.zeros((2, *near.shape), rows.dtype)
    for neighbours in nearest.T:
        weights = rng.uniform(LEAST_WEIGHT, 1, near.shape).astype(rows.dtype)
        sums += weights * rows[neighbours]
        totals += weights
    return np.asarray(sums / totals)


def stored_points(rows: Matrix, start: int = 0, stop: int | None = None) -> dict[str, Array]:
    """Stored rows, dense or CSR, as the arrays of an operation."""
    if isinstance(rows, np.ndarray):
        kept = (rows := rows[start:stop]) != 0
        return {
            "starts": np.append(0, kept.sum(1).cumsum()),
            "columns": kept.nonzero()[1],
            "values": rows[kept],
        }
    starts = rows.indptr[start : None if stop is None else stop + 1]
    span = slice(starts[0], starts[-1])
    return {"starts": starts - starts[0], "columns": rows.indices[span], "values": rows.data[span]}
