"""The input that naive Bayes, Winnow, OneR and RIPPER share: numbers, categories and text side by side."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tenfold.arrays import Array, Matrix
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.base import column_outputs, encode_labels, row_weights

KINDS = ("continuous", "categorical", "text")
MISSING = -1
MOST_RULE_TERMS = 500  # from one column of strings, for the learners that hold terms densely

TERM = re.compile(r"\w\w+")


@dataclass(frozen=True)
class Blocks:
    """Rows, with their columns gathered by kind."""

    continuous: Array  # NaN where missing
    codes: Array  # positions among the levels seen in training, or MISSING
    terms: Matrix  # CSR counts, with no stored zeros

    def take(self, rows: Array) -> "Blocks":
        return Blocks(self.continuous[rows], self.codes[rows], self.terms[rows])


@dataclass(frozen=True)
class BlockOutputs:
    """What the columns of `Blocks` mean."""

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


class MixedClassifier(ClassifierMixin, BaseEstimator):
    """Reads a matrix or a raw frame into `Blocks` for its subclasses."""

    kinds: Sequence[str] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, most_terms: int | None = None
    ) -> tuple[Blocks, Array, Array]:
        """Learn the schema and the classes. Returns the rows that have weight, their labels and weights."""
        table = self._checked(X, reset=True)
        rows = len(table[0]) if isinstance(table, list) else table.shape[0]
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
        blocks = Blocks(continuous, _codes(categories, seen), terms)
        return blocks if used.all() else blocks.take(used), labels[used], weights[used]

    def _read(self, X: Any) -> Blocks:
        check_is_fitted(self)
        continuous, categories, terms = _split(self._checked(X, reset=False), self.schema_)
        return Blocks(continuous, _codes(categories, self.schema_.seen), terms)

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame as a list of its columns; anything else as a numeric matrix."""
        columns = frame_columns(X)
        if columns is None:
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
            )
        if not columns or not len(columns[0]):
            raise ValueError(f"X must have at least one row and one column, not the shape {X.shape}.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return columns

    def _block_outputs(self, outputs: Sequence[EncodedColumn] | None) -> BlockOutputs:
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
        return BlockOutputs(continuous, categorical, conditions, terms)


def _level_condition(output: EncodedColumn, value: float) -> str:
    if output.kind == "flag":
        return output.above(0.5) if value else output.at_most(0.5)
    return output.equals(value)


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


def _frame_schema(
    columns: list[Any], kinds: Sequence[str] | None, used: Array, most_terms: int | None
) -> Schema:
    numeric = [holds_numbers(column) for column in columns]
    checked = _checked_kinds(kinds, ["continuous" if numbers else "categorical" for numbers in numeric])
    levels, vocabularies = {}, {}
    for position, column in enumerate(columns):
        if numeric[position]:
            continue
        if checked[position] == "categorical":
            levels[position] = levels_of(column, used)
        elif checked[position] == "text":
            vocabularies[position] = vocabulary_of(column, used, most_terms)
    return Schema(checked, levels, vocabularies, ())


def _split(table: Any, schema: Schema) -> tuple[Array, Array, Matrix]:
    """The continuous columns and the categorical ones, dense, and the term counts, sparse."""
    tokenized = []
    if isinstance(table, list):
        tokenized = [as_term_counts(table[c], terms) for c, terms in schema.vocabularies.items()]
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


def _frame_matrix(columns: list[Any], schema: Schema) -> Array:
    matrix = np.zeros((len(columns[0]), len(columns)))
    for position, column in enumerate(columns):
        if position in schema.levels:
            matrix[:, position] = as_codes(column, schema.levels[position])
        elif position not in schema.vocabularies:
            matrix[:, position] = as_numbers(column)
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
