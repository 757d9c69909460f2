"""The levels of a binary, categorical or ordinal column."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tenfold.data.cells import batches_of_cells
from tenfold.data.columns import Column
from tenfold.data.numbers import number_readings
from tenfold.data.values import read_values
from tenfold.errors import TenfoldError, counted, listing


def with_levels(column: Column, seen: list[str], forced: bool, order: Sequence[str] | None) -> Column:
    """The finished column, given the sorted values that occur in it."""
    name = column.name
    if not forced and len(seen) == 2:
        return replace(column, kind="binary", levels=tuple(seen))
    if column.kind == "binary" and len(seen) > 2:
        raise TenfoldError(
            f'"{name}" cannot be binary: it has {counted(len(seen), "value")} ({listing(seen)}). '
            f"Use `--kind {name}=categorical`."
        )
    if column.kind != "ordinal":
        return replace(column, levels=tuple(seen))
    return replace(
        column, levels=_natural_order(column, seen) if order is None else _given_order(column, seen, order)
    )


def _natural_order(column: Column, seen: list[str]) -> tuple[str, ...]:
    if column.spelling in ("boolean", "date"):
        return tuple(seen)
    numbers = number_readings(pl.Series(seen, dtype=pl.String))["point"]
    if numbers.has_nulls():
        raise TenfoldError(
            f'"{column.name}" cannot be ordinal without an order for {listing(seen)}. '
            f"List them from low to high: `--order '{column.name}={','.join(seen[:8])}'`."
        )
    return tuple(level for _, level in sorted(zip(numbers, seen, strict=True)))


def _given_order(column: Column, seen: list[str], order: Sequence[str]) -> tuple[str, ...]:
    levels = [unicodedata.normalize("NFC", str(level).strip()) for level in order]
    if column.spelling != "text" and levels:
        (cells,) = batches_of_cells({column.name: pl.Series(levels)})
        (spelt,) = cells.spread(read_values(cells.distinct, [column])["level"])
        levels = [canonical or typed for canonical, typed in zip(spelt, levels, strict=True)]
    if repeated := [level for level, count in Counter(levels).items() if count > 1]:
        raise TenfoldError(f'The order of "{column.name}" repeats {listing(repeated)}. List each value once.')
    if absent := sorted(set(seen).difference(levels)):
        raise TenfoldError(
            f'The order of "{column.name}" leaves out {listing(absent)}. '
            "List every value in `--order`, from low to high, spelt as in the table."
        )
    return tuple(levels)
