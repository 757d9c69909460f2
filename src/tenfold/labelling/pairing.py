"""Which rows of a table are a run's rows, though the table may since have been sorted or edited."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from tenfold.arrays import Array


def pair_rows(ours: Sequence[Array], theirs: Sequence[Array]) -> Array:
    """For each of our rows, its own one of theirs, or -1.

    Each side gives keys. The first must agree. The others decide between rows that agree in it.
    """
    found, free = np.full(len(ours[0]), -1), np.ones(len(theirs[0]), bool)
    for wanted in product((True, False), repeat=len(ours) - 1):
        keys = [0, *(at for at, used in enumerate(wanted, 1) if used)]
        pairs = _counted(ours, keys, found < 0).join(
            _counted(theirs, keys, free), on=[*map(str, keys), "occurrence"]
        )
        partners = pairs["row_right"].to_numpy()
        found[pairs["row"].to_numpy()], free[partners] = partners, False
    return found


def _counted(side: Sequence[Array], keys: list[int], rows: Array) -> pl.DataFrame:
    frame = pl.DataFrame({str(at): side[at] for at in keys}).with_row_index("row").filter(rows)
    return frame.with_columns(occurrence=pl.int_range(pl.len()).over(*map(str, keys)))


def row_hashes(columns: Sequence[pl.Series]) -> Array:
    return pl.DataFrame({str(at): cells for at, cells in enumerate(columns)}).hash_rows().to_numpy()
