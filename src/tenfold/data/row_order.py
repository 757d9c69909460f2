"""An order of rows that follows from their content, since a database promises none of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array


def content_order(features: Iterable[pl.Series], truth: Array, others: Iterable[pl.Series] = ()) -> Array:
    """The rows sorted by these typed columns, by label and by the other columns, and then shuffled.

    Sorting, unlike hashing the cells, gives the same order in any unit. After the shuffle, a row's place
    says nothing of its cells to code that takes the first rows or learns one row at a time.
    """
    ranks = _refined(np.zeros(len(truth), np.int64), features)
    if truth.ndim == 2:
        ranks = _refined(ranks, map(pl.Series, truth.T))
    else:
        # A class is known by its rows and not by its name. Sums of whole numbers are exact in any order.
        marks = np.bincount(truth, np.floor(uniform(ranks.astype(np.uint64), 0) * 2**20))
        ranks = _refined(ranks, [pl.Series(marks[truth]), pl.Series(truth)])
    ranks = _refined(ranks, (key for cells in others for key in sort_keys(cells)))
    return np.argsort(ranks, kind="stable")[np.argsort(uniform(np.arange(len(truth), dtype=np.uint64), 0))]


def value_codes(cells: pl.Series) -> Array:
    """A code for each distinct cell of a column that has no kind, from the least to the greatest."""
    return _refined(np.zeros(len(cells), np.int64), sort_keys(cells))


def appearance_codes(values: Array) -> Array:
    """A code for each distinct value, in order of first appearance."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def sort_keys(cells: pl.Series) -> Iterator[pl.Series]:
    """For a column that has no kind: numbers sort alike whether or not the source holds them as text."""
    if not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration)):
        text = cells.alias("cells").cast(pl.String)
        yield text.cast(pl.Float64, strict=False)
        yield text


def _refined(ranks: Array, columns: Iterable[pl.Series]) -> Array:
    """Dense ranks, with their ties broken by the columns. Most tables need only their first few."""
    columns, width = iter(columns), 1
    while len(tied := np.flatnonzero(np.bincount(ranks)[ranks] > 1)) and (some := [*islice(columns, width)]):
        keys = pl.DataFrame({str(at): cells for at, cells in enumerate(some)})[tied]
        finer = ranks * (len(ranks) + 1)
        finer[tied] += keys.to_struct().rank("dense").to_numpy()
        ranks, width = np.unique(finer, return_inverse=True)[1], 2 * width
    return ranks


def uniform(numbers: Array, seed: int) -> Array:
    """From 64-bit integers to evenly spread numbers from 0 to 1, by SplitMix64."""
    mixed = (numbers + np.random.SeedSequence(seed).generate_state(1, np.uint64)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
