"""The distinct cells of many columns in one long frame, so that a wide table needs few calls to polars."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.data.dates import date_readings
from tenfold.data.frames import as_text
from tenfold.data.numbers import LEADING_ZERO, number_readings
from tenfold.data.tokens import MISSING_TOKENS

_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Cells:
    names: Sequence[str]
    # Every cell, column after column: `column` (a position in `names`) and `cell`.
    stacked: pl.DataFrame
    # One row for each distinct cell of each column: also its `count`, whether it is a `token` that could
    # mean missing, and its readings as a number and as a date.
    distinct: pl.DataFrame

    def spread(self, values: pl.Series) -> list[pl.Series]:
        """One value for each distinct cell in, whole columns out."""
        lookup = self.distinct.select("column", "cell").with_columns(value=values)
        every = self.stacked.join(lookup, on=["column", "cell"], how="left", maintain_order="left")["value"]
        rows = len(every) // len(self.names)
        return [every.slice(place * rows, rows) for place in range(len(self.names))]


def batches_of_cells(columns: Mapping[str, pl.Series]) -> Iterator[Cells]:
    names = list(columns)
    rows = len(columns[names[0]]) if names else 0
    size = max(1, _BATCH_CELLS // max(rows, 1))
    for start in range(0, len(names), size):
        batch = names[start : start + size]
        cell = pl.concat(
            [_text(columns[name]).alias("cell") for name in batch], rechunk=True
        ).str.strip_chars()
        stacked = pl.DataFrame({"column": np.repeat(np.arange(len(batch)), rows), "cell": cell})
        distinct = (
            stacked.group_by("column", "cell", maintain_order=True).len("count").filter(pl.col("cell") != "")
        )
        cell = distinct["cell"]
        distinct = distinct.with_columns(token=pl.col("cell").str.to_lowercase().is_in(MISSING_TOKENS))
        yield Cells(batch, stacked, distinct.hstack(number_readings(cell)).hstack(date_readings(cell)))


def without_tokens(cells: pl.Series, tokens: Sequence[str]) -> tuple[pl.Series, dict[str, int]]:
    """The column with the user's missing tokens made null, and how often each occurred."""
    if not tokens:
        return cells, {}
    cells = cells if cells.dtype.is_numeric() else _text(cells).str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False)
    counts = {}
    for token in dict.fromkeys(token.strip() for token in tokens):
        spelt = pl.Series([token])
        number = spelt.cast(pl.Float64, strict=False).item()
        if number is not None and not spelt.str.contains(LEADING_ZERO).item():
            found = numbers == number  # -999 is also -999.0
        else:
            found = cells.cast(pl.String) == token
        found = found.fill_null(False) & cells.is_not_null()
        if count := int(found.sum()):
            counts[token] = count
            cells = cells.set(found, None)
    return cells, counts


def with_time_as_numbers(cells: pl.Series) -> pl.Series:
    """A duration as seconds, and a moment without its time zone, in UTC."""
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / 1e6
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return cells


def _text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.Series([as_text(value) for value in cells.to_list()], dtype=pl.String)
    if cells.dtype.is_float():
        # Without the padding, "1.234" could be taken for a number with a thousands separator.
        return cells.cast(pl.String).str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
    # An accented letter has two encodings, and systems differ in which they write.
    return cells.cast(pl.String).str.normalize("NFC")
