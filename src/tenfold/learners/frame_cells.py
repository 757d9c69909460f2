"""Turns the columns of a pandas or polars frame into numbers, category codes or term counts."""

import re
from collections import Counter
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from tenfold.arrays import Array, Matrix

TERM = re.compile(r"\w\w+")


def frame_columns(table: Any) -> list[Any] | None:
    """The columns of a frame, or None for anything else."""
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    return list(frame.iter_columns()) if isinstance(frame, nw.DataFrame) else None


def holds_numbers(column: Any) -> bool:
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise ValueError(
            f'Column "{column.name}" has the type {column.dtype}. Convert it to numbers or strings.'
        )
    if column.dtype == nw.Object:
        known = [cell for cell in _cells(column) if cell is not None]
        return bool(known) and all(isinstance(cell, Real) and not isinstance(cell, bool) for cell in known)
    return bool(column.dtype.is_numeric())


def as_numbers(column: Any) -> Array:
    if column.dtype.is_numeric() and not column.null_count():
        return np.asarray(column.to_numpy(), dtype=float)
    try:
        return np.array([np.nan if cell is None else float(cell) for cell in _cells(column)])
    except ValueError as error:
        raise ValueError(f'Column "{column.name}" must hold numbers: {error}.') from None


def levels_of(column: Any, used: Array) -> Array:
    seen = {word for word, use in zip(_words(column), used, strict=True) if use and word is not None}
    return np.array(sorted(seen), dtype=str)


def as_codes(column: Any, levels: Array) -> Array:
    positions: dict[str | None, int] = {level: code for code, level in enumerate(levels.tolist())}
    return np.array([positions.get(word, np.nan) for word in _words(column)], dtype=float)


def vocabulary_of(column: Any, used: Array, most: int | None) -> Array:
    """The terms of a column of text, or the `most` that appear in the most rows."""
    rows_with: Counter[str] = Counter()
    for terms, use in zip(_terms(column), used, strict=True):
        if use:
            rows_with.update(set(terms))
    commonest = sorted(rows_with, key=lambda term: (-rows_with[term], term))[:most]
    return np.array(sorted(commonest), dtype=str)


def as_term_counts(column: Any, vocabulary: Array) -> Matrix:
    positions = {term: position for position, term in enumerate(vocabulary.tolist())}
    found = [[positions[term] for term in terms if term in positions] for terms in _terms(column)]
    starts = np.cumsum([0, *map(len, found)])
    indices = np.array([position for row in found for position in row], dtype=np.intp)
    counts = sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(found), len(vocabulary)))
    counts.sum_duplicates()
    return counts


def _cells(column: Any) -> list[Any]:
    """The values, with None for every way of writing a gap (NaN alone differs from itself)."""
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if null or cell != cell else cell for cell, null in pairs]


def _words(column: Any) -> list[str | None]:
    return [None if cell is None else _word(cell) for cell in _cells(column)]


def _word(cell: object) -> str:
    # A gap makes pandas turn whole numbers into floats, which must still name the same category.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _terms(column: Any) -> list[list[str]]:
    return [TERM.findall(word.casefold()) if word else [] for word in _words(column)]
