"""The fast path: columns of plain numbers, which are most of the cells of most large tables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tenfold.data.numbers import LARGEST, LEADING_ZERO
from tenfold.data.tokens import MISSING_TOKENS


@dataclass(frozen=True)
class PlainNumbers:
    values: pl.Series
    largest: float
    varied: bool  # more than two distinct values
    missing_tokens: dict[str, int]


def plain_numbers(columns: Mapping[str, pl.Series]) -> dict[str, PlainNumbers]:
    """Those columns in which each cell is missing, or a usable number with no leading zero."""
    if not columns:
        return {}
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns.values())})
    numbers = frame.select(pl.all().cast(pl.Float64, strict=False))
    padded = frame.select(pl.col(pl.String).str.contains(LEADING_ZERO).any())
    codes = {key for key, found in zip(padded.columns, next(padded.iter_rows(), ()), strict=True) if found}
    plain = {}
    for (name, cells), values in zip(columns.items(), numbers.get_columns(), strict=True):
        if values.name in codes or values.null_count() == len(values):
            continue
        array = values.to_numpy()
        gaps = np.isnan(array)
        present = array[~gaps]
        if not len(present):
            continue
        low, high = present.min(), present.max()
        if max(-low, high) > LARGEST:
            continue
        tokens: dict[str, int] = {}
        if len(present) + cells.null_count() < len(cells):
            unread = cells.gather(np.flatnonzero(gaps)).drop_nulls().cast(pl.String)
            tokens = {token: int((unread == token).sum()) for token in _tokens_among(unread)}
            if not tokens:
                continue
            values = values.fill_nan(None)
        varied = bool(((present > low) & (present < high)).any())
        plain[name] = PlainNumbers(values, float(max(-low, high)), varied, tokens)
    return plain


def _tokens_among(unread: pl.Series) -> list[str]:
    """The distinct cells, if each one means missing."""
    distinct = unread.unique().head(len(MISSING_TOKENS)).to_list()
    return sorted(distinct) if all(cell.lower() in MISSING_TOKENS for cell in distinct) else []
