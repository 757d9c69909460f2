"""Columns of every kind as levels and as numbers, so that they can be scored side by side."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.features.block import Block
from tenfold.features.contingency import Classes, batches, bits, ratio
from tenfold.features.dates import date_parts

MOST_BINS = 10


@dataclass(frozen=True, eq=False)
class Views:
    """Ways to look at the columns. View i is column i itself; dates and texts have further ones after."""

    sources: Array  # the column that each view belongs to
    levels: Array  # (rows, views): codes, with 0 for a gap
    numbers: Array  # (rows, views): standardized, with 0 for a gap and for a view that has no order
    ordered: Array
    tries: Array  # how many views of its column there were to choose from


def views_of(block: Block, classes: Classes) -> Views:
    width = len(block.columns)
    sources, pieces, tries = list(range(width)), [block.values], np.ones(width)
    for position in block.positions("date"):
        cycles = np.floor(date_parts(block.values[:, position], circular=False)[:, 1:])
        sources += [position] * cycles.shape[1]
        pieces.append(cycles)
        tries[position] += cycles.shape[1]
    for position in block.positions("text"):
        present = (block.counts[position] > 0).astype(float).tocsc()
        present = present[:, present.getnnz(axis=0) >= 2]
        if present.shape[1]:
            sources.append(position)
            pieces.append(present[:, [_most_telling(present, classes)]].toarray())
            tries[position] += present.shape[1]
    values = np.hstack(pieces)
    levels = np.zeros(values.shape, dtype=np.int32)
    binned = np.array(block.positions("continuous", "date", "text"), dtype=np.int64)
    coded = np.setdiff1d(np.arange(len(sources)), binned)
    levels[:, coded] = np.nan_to_num(values[:, coded], nan=-1) + 1
    for batch in batches(binned, len(block)):
        levels[:, batch] = _frequency_levels(values[:, batch], bin_count(len(block)))
    ordered = np.zeros(len(sources), dtype=bool)
    ordered[[*binned, *block.positions("ordinal")]] = True
    for batch in batches(np.flatnonzero(ordered), len(block)):
        values[:, batch] = _standardized(values[:, batch], classes.weights)
    values[:, ~ordered] = 0
    return Views(np.array(sources, dtype=np.int64), levels, values, ordered, tries[sources])


def bin_count(rows: int) -> int:
    """Fewer bins on a small table, so that the cells of a contingency table stay filled."""
    return int(np.clip(np.sqrt(rows / 5), 2, MOST_BINS))


def _frequency_levels(values: Array, bins: int) -> Array:
    """Bins of about equal frequency, from 1. Tied values go together, by their middle rank."""
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(columns, axis=1)
    rising = np.take_along_axis(columns, order, axis=1)
    starts = np.ones(rising.shape, dtype=bool)
    starts[:, 1:] = rising[:, 1:] != rising[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    middle = np.repeat(first % len(values) + lengths / 2, lengths).reshape(rising.shape)
    known = ~np.isnan(rising)
    by_rank = ratio(middle * bins, known.sum(axis=1, keepdims=True)).astype(np.int32) + 1
    few_values = (starts & known).sum(axis=1, keepdims=True) <= bins
    levels = np.empty(rising.shape, dtype=np.int32)
    np.put_along_axis(levels, order, np.where(few_values, starts.cumsum(axis=1), by_rank) * known, axis=1)
    return levels.T


def _standardized(values: Array, weights: Array) -> Array:
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    values = ratio(values, np.abs(values).max(axis=0))  # no overflow, and a constant is exactly 1 or -1
    centred = (values - ratio(weights @ values, weights @ known)) * known
    spread = np.sqrt(weights @ centred**2 / weights.sum())
    return ratio(centred, np.where(spread > 1e-13, spread, 0))


def _most_telling(present: Matrix, classes: Classes) -> int:
    """The term whose presence leaves the least doubt about the class."""
    rows = np.arange(len(classes.codes))
    doubt = np.zeros(present.shape[1])
    for head in classes.codes.T:
        members = sparse.csr_matrix((classes.weights, (rows, head)), shape=(len(rows), classes.count))
        having = (present.T @ members).toarray()
        lacking = np.bincount(head, classes.weights, classes.count) - having
        doubt += bits(having) + bits(lacking.clip(min=0))
    return int(doubt.argmin())
