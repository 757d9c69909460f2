"""The input that naive Bayes, Winnow, OneR and RIPPER share: numbers, categories and text side by side."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tenfold.arrays import Array, Matrix
from tenfold.features.fit_arguments import row_weights
from tenfold.features.outputs import EncodedColumn
from tenfold.learners.rules import class_labels, column_outputs
from tenfold.runtime.operations import Node

KINDS = ("continuous", "categorical", "text")
MISSING = -1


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


@dataclass(eq=False)
class MixedClassifier(ABC):
    """Reads a matrix into `MixedRows` for its subclasses."""

    kinds: Sequence[str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the training rows.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            The training rows. Cells may be missing.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts as two copies of the row. Winnow draws a row in proportion to its weight.

        Returns
        -------
        self
            This estimator, fitted.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).classes_.tolist()
        ['a', 'b']
        """
        self._fit(*self._read_training(X, y, sample_weight))
        return self

    @abstractmethod
    def _fit(self, data: MixedRows, labels: Array, weights: Array) -> None: ...

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[MixedRows, Array, Array]:
        """Learn the schema and the classes. Returns the rows that have weight, their labels and weights."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = row_weights(sample_weight, len(labels))
        used = weights > 0
        schema = self._schema(X, used)
        continuous, categories, terms = self._split(X, schema)
        seen = tuple(np.unique(column[used & ~np.isnan(column)]) for column in categories.T)
        self.schema_, self.n_features_in_ = replace(schema, seen=seen), len(schema.kinds)
        data = MixedRows(continuous, _codes(categories, seen), terms)
        return data if used.all() else data.take(used), labels[used], weights[used]

    def _read(self, X: Any) -> MixedRows:
        continuous, categories, terms = self._split(X, self.schema_)
        return MixedRows(continuous, _codes(categories, self.schema_.seen), terms)

    def _schema(self, X: Any, used: Array) -> Schema:
        return Schema(np.array(self.kinds), {}, {}, ())

    def _split(self, X: Any, schema: Schema) -> tuple[Array, Array, Matrix]:
        """The continuous columns and the categorical ones, dense, and the term counts, sparse."""
        from scipy import sparse

        continuous, categories, counts = (X[:, schema.positions(kind)] for kind in KINDS)
        terms = sparse.csr_array(counts)
        terms.sum_duplicates()
        terms.data[np.isnan(terms.data)] = 0
        if (terms.data < 0).any():
            raise ValueError(f"A text column must hold counts of 0 or more, not {terms.data.min():g}.")
        terms.eliminate_zeros()
        return _dense(continuous), _dense(categories), terms

    def _named_columns(self, outputs: Sequence[EncodedColumn] | None) -> MixedColumns:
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


class ReadableClassifier(MixedClassifier):
    def describe(
        self, outputs: Sequence[EncodedColumn] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """The model in words: each rule with the training rows that it covers, or the strongest weights.

        Parameters
        ----------
        outputs : sequence of EncodedColumn, default=None
            What each input column means, if X was encoded. By default, the column names or x0, x1, ...
        class_names : sequence of str, default=None
            A name for each of `classes_`. By default, the labels themselves.

        Returns
        -------
        list of str
            The lines.

        Examples
        --------
        >>> from tenfold.learners import OneR
        >>> model = OneR(min_bucket=1).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.describe()
        ['if x0 <= 5 then a (2 rows, 0 wrong)', 'if x0 > 5 then b (2 rows, 0 wrong)']
        """
        return self._describe(self._named_columns(outputs), class_labels(self.classes_, class_names))

    @abstractmethod
    def _describe(self, named: MixedColumns, names: list[str]) -> list[str]: ...


def of_kind(estimator: Any, kind: str) -> Array:
    """Positions in the encoded matrix."""
    return np.flatnonzero(estimator.schema_.kinds == kind)


def by_level(values: Node, seen: Sequence[Array], tables: Sequence[Array]) -> Node:
    """The sum over columns. A table has a row for each value that was seen, and a last one for any other."""
    expanded = []
    for levels, table in zip(seen, tables, strict=True):
        rows = np.full(int(levels.max(initial=0)) + 2, -1)
        rows[levels.astype(int)] = np.arange(len(levels))
        expanded.append(table[rows])
    sizes = np.array([len(table) for table in expanded])
    slots = Node("minimum", values.filled(sizes - 1), sizes - 1) + (sizes.cumsum() - sizes)
    return Node("embed", slots, table=np.vstack(expanded))


def _dense(matrix: Matrix) -> Array:
    # Row-major, so that a sum along a row adds in the same order whatever the batch.
    return np.ascontiguousarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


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
