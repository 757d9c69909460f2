"""The input that naive Bayes, Winnow, OneR and RIPPER share: numbers, categories and text side by side."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tenfold.arrays import Array, Matrix
from tenfold.data.frames import frame_columns, is_categorical, to_series
from tenfold.features.fit_arguments import (
    encode_labels,
    row_weights,
)
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import (
    Classifier,
    column_outputs,
)

KINDS = ("continuous", "categorical", "text")
MISSING = -1
MOST_RULE_TERMS = 500  # from one column of strings, for the learners that hold terms densely; a rule of thumb
# The tokens of scikit-learn's CountVectorizer. Fitted vocabularies depend on it, so it may not change.
TERM = re.compile(r"\w\w+")


@dataclass(frozen=True)
class MixedRows:
    """Rows, with their columns gathered by kind."""

    continuous: Array  # NaN where missing
    codes: Array  # positions among the levels seen in training, or MISSING
    terms: Matrix  # CSR counts, with no stored zeros

    def take(self, rows: Array) -> "MixedRows":
        return MixedRows(self.continuous[rows], self.codes[rows], self.terms[rows])


@dataclass(frozen=True)
class MixedColumns:
    """What the columns of `MixedRows` mean."""

    continuous: list[EncodedColumn]
    categorical: list[EncodedColumn]
    levels: list[list[str]]  # for each categorical column, the condition that each code stands for
    terms: list[EncodedColumn]


@dataclass(frozen=True)
class Schema:
    """How the training input was read, so that later input is read in the same way."""

    kinds: Array
    levels: dict[int, Array]  # by input column, for categories that came as words
    vocabularies: dict[int, Array]  # by input column, for text that came as strings
    seen: tuple[Array, ...]  # for each categorical column, its sorted values in training

    @property
    def level_counts(self) -> list[int]:
        return [len(values) for values in self.seen]

    def positions(self, kind: str) -> Array:
        """The input columns of one kind, apart from text that has yet to be split into terms."""
        chosen = self.kinds == kind
        chosen[list(self.vocabularies)] = False
        return np.flatnonzero(chosen)


class MixedClassifier(Classifier):
    """Reads a matrix or a raw frame into `MixedRows` for its subclasses."""

    kinds: Sequence[str] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, most_terms: int | None = None
    ) -> tuple[MixedRows, Array, Array]:
        """Learn the schema and the classes. Returns the rows that have weight, their labels and weights."""
        table = self._checked(X, reset=True)
        rows = len(table[0].cells) if isinstance(table, list) else table.shape[0]
        self.classes_, labels = encode_labels(y, rows)
        weights = row_weights(sample_weight, rows)
        used = weights > 0
        if isinstance(table, list):
            schema = _frame_schema(table, self.kinds, used, most_terms)
        else:
            schema = Schema(_checked_kinds(self.kinds, ["continuous"] * table.shape[1]), {}, {}, ())
        continuous, categories, terms = _split(table, schema)
        seen = tuple(np.unique(column[used & ~np.isnan(column)]) for column in categories.T)
        self.schema_ = replace(schema, seen=seen)
        data = MixedRows(continuous, _codes(categories, seen), terms)
        return data if used.all() else data.take(used), labels[used], weights[used]

    def _read(self, X: Any) -> MixedRows:
        check_is_fitted(self)
        continuous, categories, terms = _split(self._checked(X, reset=False), self.schema_)
        return MixedRows(continuous, _codes(categories, self.schema_.seen), terms)

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame as a list of its columns; anything else as a numeric matrix."""
        columns = _read_frame(X)
        if columns is None:
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
            )
        if not columns or columns[0].cells.is_empty():
            raise ValueError(f"X must have at least one row and one column, not the shape {X.shape}.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return columns

    def _named_columns(self, outputs: Sequence[EncodedColumn] | None) -> MixedColumns:
        check_is_fitted(self)
        schema = self.schema_
        named = column_outputs(self, outputs)
        for column, levels in schema.levels.items():
            named[column] = replace(named[column], kind="categorical", levels=tuple(levels.tolist()))
        continuous, categorical, terms = ([named[c] for c in schema.positions(kind)] for kind in KINDS)
        for column, vocabulary in schema.vocabularies.items():
            terms += [replace(named[column], kind="text", levels=(term,)) for term in vocabulary.tolist()]
        conditions = [
            [_level_condition(output, value) for value in values]
            for output, values in zip(categorical, schema.seen, strict=True)
        ]
        return MixedColumns(continuous, categorical, conditions, terms)


class _FrameColumn:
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
        """One entry for each occurrence of a term. `_split` sums the duplicates."""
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


def _read_frame(X: Any) -> list[_FrameColumn] | None:
    """The columns of a polars, pandas or Arrow frame, or None for anything else."""
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_stream__"):
        X = pl.DataFrame(X)
    if isinstance(X, pl.DataFrame) or (hasattr(X, "iloc") and X.ndim == 2):
        return [_FrameColumn(name, source) for name, source in frame_columns(X)]
    return None


def _frame_schema(
    columns: list[_FrameColumn], kinds: Sequence[str] | None, used: Array, most_terms: int | None
) -> Schema:
    numeric = [column.holds_numbers() for column in columns]
    checked = _checked_kinds(kinds, ["continuous" if numbers else "categorical" for numbers in numeric])
    levels, vocabularies = {}, {}
    for position, column in enumerate(columns):
        if numeric[position]:
            continue
        if checked[position] == "categorical":
            levels[position] = column.levels(used)
        elif checked[position] == "text":
            vocabularies[position] = column.vocabulary(used, most_terms)
    return Schema(checked, levels, vocabularies, ())


def _checked_kinds(kinds: Sequence[str] | None, inferred: list[str]) -> Array:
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


def _split(table: Any, schema: Schema) -> tuple[Array, Array, Matrix]:
    """The continuous columns and the categorical ones, dense, and the term counts, sparse."""
    tokenized = []
    if isinstance(table, list):
        tokenized = [table[c].term_counts(terms) for c, terms in schema.vocabularies.items()]
        table = _frame_matrix(table, schema)
    elif schema.levels or schema.vocabularies:
        raise ValueError("This model was fitted on a frame with words in it, so X must be a frame too.")
    continuous, categories, counts = (table[:, schema.positions(kind)] for kind in KINDS)
    terms = sparse.hstack([sparse.csr_array(counts), *tokenized], format="csr")
    terms.sum_duplicates()
    terms.data[np.isnan(terms.data)] = 0
    if (terms.data < 0).any():
        raise ValueError(f"A text column must hold counts of 0 or more, not {terms.data.min():g}.")
    terms.eliminate_zeros()
    return _dense(continuous), _dense(categories), terms


def _frame_matrix(columns: list[_FrameColumn], schema: Schema) -> Array:
    matrix = np.zeros((len(columns[0].cells), len(columns)))
    for position, column in enumerate(columns):
        if position in schema.levels:
            matrix[:, position] = column.codes(schema.levels[position])
        elif position not in schema.vocabularies:
            matrix[:, position] = column.numbers()
    return check_array(matrix, ensure_all_finite="allow-nan", input_name="X")


def _dense(matrix: Matrix) -> Array:
    # Row-major, so that a sum along a row adds in the same order whatever the batch.
    return np.ascontiguousarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _codes(categories: Array, seen: tuple[Array, ...]) -> Array:
    codes = np.full(categories.shape, MISSING, dtype=np.intp)
    for column, values in enumerate(seen):
        if len(values):
            nearest = np.searchsorted(values, categories[:, column]).clip(max=len(values) - 1)
            codes[:, column] = np.where(values[nearest] == categories[:, column], nearest, MISSING)
    return codes


def _level_condition(output: EncodedColumn, value: float) -> str:
    if output.kind == "flag":
        return output.above(0.5) if value else output.at_most(0.5)
    return output.equals(value)
