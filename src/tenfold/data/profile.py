"""What each column holds: its gaps, its range, and a small distribution by class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.privacy import fewest_rows, quantiles
from tenfold.data.table import cells_of

BARS = 12
CROWDED = 0.6  # a bar with a larger share of the rows hides the shape
STATISTICS = ("mean", "sd", "min", "median", "max")


@dataclass(frozen=True)
class LevelCounts:
    """Of the commonest levels."""

    levels: list[str]
    other: int
    counts: list[int]
    by_class: list[list[int]] | None


@dataclass(frozen=True)
class BinCounts:
    """Of numbers, of a text's number of words, or of dates, whose edges are ISO 8601 strings.

    A bar has five rows or none. The outer edges reach the least and the greatest cell, so no page gives them.
    """

    edges: list[float] | list[str]
    counts: list[int]
    by_class: list[list[int]] | None


@dataclass(frozen=True)
class ColumnProfile:
    """Rows are counted, not weighted. What does not apply, or was not measured, is None."""

    name: str
    kind: str
    missing: int
    distinct: int | None = None
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    median: float | None = None
    max: float | None = None
    distribution: LevelCounts | BinCounts | None = None
    missing_by_class: list[int] | None = None
    middle: float | None = None  # the mean of the five middle numbers, which a page gives for the median


def column_profiles(
    frame: pl.DataFrame, columns: Sequence[Column], truth: Array | None = None, classes: int = 0
) -> list[ColumnProfile]:
    """Of a typed frame. `truth` holds class codes below `classes`, or for any-of, rows by labels."""
    return [_profile(cells_of(frame, column.name), column, truth, classes) for column in columns]


def _profile(cells: pl.Series, column: Column, truth: Array | None, classes: int) -> ColumnProfile:
    missing, gaps = cells.null_count(), cells.is_null().to_numpy()
    gaps_by_class = None if truth is None else _by_class(gaps * 1, 2, truth, classes)[:, 1].tolist()
    if missing:
        truth = None if truth is None else truth[~gaps]
        cells = cells.drop_nulls()
    profile: Callable[..., ColumnProfile] = partial(
        ColumnProfile, column.name, column.kind, missing, cells.n_unique(), missing_by_class=gaps_by_class
    )
    if cells.is_empty():
        return profile()

    def counts(bars: Array, size: int) -> tuple[list[int], list[list[int]] | None]:
        by_class = None if truth is None else _by_class(bars, size + 1, truth, classes)[:, :size].tolist()
        return np.bincount(bars, minlength=size)[:size].tolist(), by_class

    if column.kind in KINDS_WITH_LEVELS:
        levels, bars = _top_levels(cells, column)
        other = int((bars == len(levels)).sum())
        return profile(distribution=LevelCounts(levels, other, *counts(bars, len(levels))))
    numbers = _numbers(cells, column.kind)
    low, middle, high = quantiles(np.append(numbers, np.full(missing, np.nan))[:, None], [0, 0.5, 1])[:, 0]
    edges = np.array([numbers.min(), numbers.max()])
    if not np.isnan(middle):
        inner = _edges(numbers, low, high, rounded=column.kind == "continuous")
        if column.kind == "continuous":
            inner = _uncrowded(inner, numbers, len(gaps))
        inner = _merged(inner, numbers, fewest_rows(len(gaps)))
        edges = np.array([min(edges[0], inner[0]), *inner[1:-1], max(edges[1], inner[-1])])
    bars = np.searchsorted(edges[1:-1], numbers, side="right")
    bins = BinCounts(
        _moments(edges) if column.kind == "date" else edges.tolist(), *counts(bars, len(edges) - 1)
    )
    if column.kind != "continuous":
        return profile(distribution=bins)
    return profile(
        **_statistics(numbers), distribution=bins, middle=None if np.isnan(middle) else middle.item()
    )


def _top_levels(cells: pl.Series, column: Column) -> tuple[list[str], Array]:
    """The commonest levels, and each row's place among them, or one past them."""
    cells = cells.cast(pl.String)
    counted = cells.value_counts().sort("count", "cells", descending=[True, False])
    levels = counted["cells"].head(BARS).to_list()
    if column.kind == "ordinal" and column.levels:
        levels.sort(key=column.levels.index)
    bars = cells.cast(pl.Enum(levels), strict=False).to_physical().fill_null(len(levels))
    return levels, bars.to_numpy().astype(np.int64)


def _numbers(cells: pl.Series, kind: str) -> Array:
    if kind == "text":
        cells = cells.str.count_matches(r"\S+")
    elif kind == "date":
        cells = cells.dt.epoch("s")
    return cells.to_numpy().astype(float)


def _merged(edges: Array, numbers: Array, fewest: int) -> Array:
    """A bar of too few rows is joined to the next, or at the end to the last."""
    below = np.searchsorted(np.sort(numbers), edges[1:-1])
    kept, taken = [edges[0]], 0
    for edge, rows in zip(edges[1:-1], below, strict=True):
        if not 0 < rows - taken < fewest and len(numbers) - rows >= fewest:
            kept, taken = [*kept, edge], rows
    return np.array([*kept, edges[-1]])


def _edges(numbers: Array, low: float, high: float, rounded: bool) -> Array:
    if low < high < low + BARS - 1 and high < 2**50 and not (numbers % 1).any():
        return np.arange(np.floor(low), np.ceil(high) + 2) - 0.5  # a bar for each whole number
    edges = np.linspace(low, high, BARS + 1)
    if rounded and 0 < 1e-12 * max(abs(low), abs(high)) < high - low < np.inf:
        unit = 10.0 ** np.floor(np.log10((high - low) / BARS))
        step = next(
            each for each in unit * np.array([1, 2, 5, 10, 20]) if np.ceil(high / each) - low // each <= BARS
        )
        steps = np.arange(low // step, np.ceil(high / step) + 1)
        edges = np.array([float(f"{edge:.14g}") for edge in steps * step])  # 0.3, not 0.30000000000000004
    edges = np.unique(edges)
    return edges if len(edges) > 1 else np.array([low, high])


def _uncrowded(edges: Array, numbers: Array, rows: int) -> Array:
    """For a long tail: equal bars between Tukey's fences, or else logarithmic ones, if they show more."""
    values, counts = np.unique(numbers, return_counts=True)
    others = numbers[numbers != values[counts.argmax()]]  # no edge can part the rows of one value

    def tallest(edges: Array) -> float:
        return float(np.bincount(np.searchsorted(edges[1:-1], others, side="right")).max() / len(others))

    def at(values: Array, shares: list[float]) -> Array:
        return quantiles(np.append(values, np.full(rows - len(values), np.nan))[:, None], shares)[:, 0]

    if len(others) < BARS * fewest_rows(rows) or tallest(edges) <= CROWDED:
        return edges
    (low, high), (first, third) = at(numbers, [0, 1]), at(others, [0.25, 0.75])
    reach = 1.5 * (third - first)
    choices = [edges, _edges(numbers, max(low, first - reach), min(high, third + reach), rounded=True)]
    if (least := at(np.abs(others[others != 0]), [0.05])[0]) > 0:
        low, high = at(numbers, [0.025, 0.975])
        choices.append(_logarithmic_edges(low, high, least))
    return min(choices, key=tallest)


def _logarithmic_edges(low: float, high: float, least: float) -> Array:
    """Round numbers from the size of `least` up, on each side of zero that has rows."""
    powers = range(int(np.floor(np.log10(least))), int(np.log10(max(abs(low), abs(high), least))) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        sizes = np.array([float(f"{digit}e{power}") for power in powers for digit in digits])
        cuts = np.concatenate([-sizes[::-1], sizes])
        if len(cuts := cuts[(low < cuts) & (cuts <= high)]) < BARS:
            break
    return np.array([low, *cuts[:: len(cuts) // BARS + 1], high])


def _moments(seconds: Array) -> list[str]:
    return np.datetime_as_string(seconds.astype(np.int64).astype("datetime64[s]")).tolist()


@np.errstate(over="ignore")  # what overflows is undefined
def _statistics(numbers: Array) -> dict[str, float | None]:
    spread = numbers.std(ddof=1) if len(numbers) > 1 else np.nan
    found = (numbers.mean(), spread, numbers.min(), np.median(numbers), numbers.max())
    return {name: float(v) if np.isfinite(v) else None for name, v in zip(STATISTICS, found, strict=True)}


def _by_class(bars: Array, size: int, truth: Array, classes: int) -> Array:
    rows, codes = np.nonzero(truth) if truth.ndim == 2 else (np.arange(len(truth)), truth)
    return np.bincount(codes * size + bars[rows], minlength=classes * size).reshape(classes, size)
