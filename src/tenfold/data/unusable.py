"""Columns that nothing can be learned from: constants and identifiers."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.table import cells_of

FEWEST_ROWS_FOR_IDENTIFIER = 20
NEARLY_ALL = 0.95
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|index|row|no|nr)\W*$)|[a-z](Id|ID)$")


def unusable_columns(frame: pl.DataFrame, columns: Sequence[Column], kept: Collection[str]) -> dict[str, str]:
    """Name to reason. The kept columns, whose kind the user set, are never called identifiers."""
    reasons = {}
    for column in columns:
        cells = cells_of(frame, column.name)
        if cells.n_unique() == 1:  # a gap counts as a value: filled or not can tell classes apart
            reasons[column.name] = "constant"
        elif column.name not in kept and _is_identifier(cells.drop_nulls(), column):
            reasons[column.name] = "identifier"
    return reasons


def _is_identifier(cells: pl.Series, column: Column) -> bool:
    if len(cells) < FEWEST_ROWS_FOR_IDENTIFIER or cells.n_unique() < NEARLY_ALL * len(cells):
        return False
    if column.kind == "continuous":
        return _is_numbering(cells, column.name)
    if column.kind == "text":
        return _is_naming(cells.head(2000))
    return column.kind == "categorical"


def _is_numbering(cells: pl.Series, name: str) -> bool:
    numbers = cells.to_numpy()
    if (numbers % 1).any():
        return False
    span, steps = numbers.max() - numbers.min(), numbers[1:] - numbers[:-1]
    consecutive = span < 1.25 * len(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    # A measurement that the file is sorted by would have ties in so narrow a span, and a dose even steps.
    counting = in_order and span < len(numbers) ** 2 / 2 and steps.min() < steps.max()
    return bool(consecutive or counting or IDENTIFIER_NAME.search(name))


def _is_naming(cells: pl.Series) -> bool:
    """Names and addresses: a few capitalised words a cell, and new words in most cells."""
    words = cells.str.extract_all(r"\p{L}+").explode().drop_nulls()
    if words.is_empty():
        return True
    capitalised = words.str.contains(r"^\p{Lu}").sum()
    return (
        len(words) <= 6 * len(cells)
        and capitalised >= 0.8 * len(words)
        and words.n_unique() >= len(cells) / 2
    )
