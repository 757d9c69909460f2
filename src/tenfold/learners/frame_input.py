"""Raw frames, with words and gaps, as the matrix and the term counts that a `MixedClassifier` reads."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.validation import check_array

from tenfold.arrays import Array, Matrix
from tenfold.data.frames import frame_columns, is_categorical, to_series
from tenfold.learners.mixed_input import KINDS, Schema

# The tokens of scikit-learn's CountVectorizer. Fitted vocabularies depend on it, so it may not change.
TERM = re.compile(r"\w\w+")


class FrameColumn:
    """One column of a frame. The frame parser decides its type and which cells are missing."""

    def __init__(self, name: Any, source: Any) -> None:
        self.name = name
        self.source = source
        self.cells = to_series(source, "cells")

    def holds_numbers(self) -> bool:
        given, parsed = self.source.dtype, self.cells.dtype
        if is_categorical(given) or type(given).__name__ == "SparseDtype":
            return False
        if str(given).lower() == "object":
            types = {type(value) for value in self._values() if value is not None}
            return bool(types) and all(issubclass(each, Real) and each is not bool for each in types)
        kind = getattr(given, "kind", None)  # NumPy's letter, for the pandas types that parse as strings
        if parsed.is_temporal() or parsed.is_nested() or kind == "m":
            shown = given if parsed == pl.String else parsed
            raise ValueError(f'Column "{self.name}" has the type {shown}. Convert it to numbers or strings.')
        return parsed.is_numeric() or kind in ("i", "u", "f")

    def numbers(self) -> Array:
        if self.cells.dtype.is_numeric():
            return self.cells.cast(pl.Float64).to_numpy()
        try:
            return np.array([np.nan if value is None else float(value) for value in self._values()])
        except ValueError as error:
            raise ValueError(f'Column "{self.name}" must hold numbers: {error}.') from None

    def levels(self, used: Array) -> Array:
        return np.array(
            sorted({word for word in compress(self._words(), used) if word is not None}), dtype=str
        )

    def codes(self, levels: Array) -> Array:
        positions: dict[str | None, int] = {level: code for code, level in enumerate(levels.tolist())}
        return np.array([positions.get(word, np.nan) for word in self._words()], dtype=float)

    def vocabulary(self, used: Array, most: int | None) -> Array:
        """The terms of the used rows, or the `most` that appear in the most rows."""
        rows_with = Counter(term for terms in compress(self._terms(), used) for term in set(terms))
        commonest = sorted(rows_with, key=lambda term: (-rows_with[term], term))[:most]
        return np.array(sorted(commonest), dtype=str)

    def term_counts(self, vocabulary: Array) -> Matrix:
        """One entry for each occurrence of a term. The duplicates are yet to be summed."""
        positions = {term: position for position, term in enumerate(vocabulary.tolist())}
        found = [[positions[term] for term in terms if term in positions] for terms in self._terms()]
        starts = np.cumsum([0, *map(len, found)])
        indices = np.array([position for row in found for position in row], dtype=np.intp)
        return sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(found), len(vocabulary)))

    def _values(self) -> list[Any]:
        """The source's own Python values, since fitted levels are spelt as Python prints them."""
        pairs = zip(self.source.to_list(), self.cells.is_null().to_list(), strict=True)
        return [None if missing else value for value, missing in pairs]

    def _words(self) -> list[str | None]:
        # A missing cell makes pandas turn whole numbers into floats, which must name the same category.
        values = (
            int(each) if isinstance(each, float) and each.is_integer() else each for each in self._values()
        )
        return [None if value is None else str(value) for value in values]

    def _terms(self) -> list[list[str]]:
        return [TERM.findall(word.casefold()) if word else [] for word in self._words()]


def read_frame(X: Any) -> list[FrameColumn] | None:
    """The columns of a polars, pandas or Arrow frame, or None for anything else."""
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_stream__"):
        X = pl.DataFrame(X)
    if isinstance(X, pl.DataFrame) or (hasattr(X, "iloc") and X.ndim == 2):
        return [FrameColumn(name, source) for name, source in frame_columns(X)]
    return None


def frame_schema(
    columns: list[FrameColumn], kinds: Sequence[str] | None, used: Array, most_terms: int | None
) -> Schema:
    numeric = [column.holds_numbers() for column in columns]
    checked = checked_kinds(kinds, ["continuous" if numbers else "categorical" for numbers in numeric])
    levels, vocabularies = {}, {}
    for position, column in enumerate(columns):
        if numeric[position]:
            continue
        if checked[position] == "categorical":
            levels[position] = column.levels(used)
        elif checked[position] == "text":
            vocabularies[position] = column.vocabulary(used, most_terms)
    return Schema(checked, levels, vocabularies, ())


def checked_kinds(kinds: Sequence[str] | None, inferred: list[str]) -> Array:
    if kinds is None:
        return np.array(inferred)
    if not isinstance(kinds, list | tuple | np.ndarray):
        raise ValueError(f"kinds must be None or a list with one of {KINDS} for each column, not {kinds!r}.")
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"kinds must each be one of {KINDS}, not {kind!r}.")
    if len(kinds) != len(inferred):
        raise ValueError(f"kinds must have one entry for each of {len(inferred)} columns, not {len(kinds)}.")
    return np.array(kinds, dtype=str)


def frame_matrix(columns: list[FrameColumn], schema: Schema) -> Array:
    matrix = np.zeros((len(columns[0].cells), len(columns)))
    for position, column in enumerate(columns):
        if position in schema.levels:
            matrix[:, position] = column.codes(schema.levels[position])
        elif position not in schema.vocabularies:
            matrix[:, position] = column.numbers()
    return check_array(matrix, ensure_all_finite="allow-nan", input_name="X")
