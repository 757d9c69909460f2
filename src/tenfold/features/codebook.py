"""Numbers for categories and terms.

The codebook only names things. Which levels and terms a learner gets to see is decided inside each fold.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.data.columns import Column
from tenfold.data.table import cells_of
from tenfold.features.block import Block

MICROSECONDS_A_DAY = 86_400e6
# Chinese and Japanese are written without spaces, so each of their characters is a term.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+|[^\w\s]"


@dataclass(frozen=True)
class Codebook:
    columns: tuple[Column, ...]
    terms: dict[int, tuple[str, ...]]

    @classmethod
    def of(cls, frame: pl.DataFrame, columns: tuple[Column, ...]) -> "Codebook":
        texts = {position: column for position, column in enumerate(columns) if column.kind == "text"}
        return cls(
            columns,
            {position: _vocabulary(cells_of(frame, column.name)) for position, column in texts.items()},
        )

    def encode(self, frame: pl.DataFrame) -> Block:
        values = np.empty((frame.height, len(self.columns)))
        counts = {}
        for position, column in enumerate(self.columns):
            cells = cells_of(frame, column.name)
            if column.kind == "text":
                terms = _terms(cells)
                counts[position] = _count_terms(terms, self.terms[position])
                values[:, position] = terms.list.len().fill_null(0).to_numpy()
            else:
                values[:, position] = _numbers(cells, column)
        return Block(self.columns, values, counts, self.terms)

    def blank(self) -> Block:
        """A block of no rows, which still gives the names."""
        counts = {position: sparse.csr_matrix((0, len(terms))) for position, terms in self.terms.items()}
        return Block(self.columns, np.empty((0, len(self.columns))), counts, self.terms)

    def unseen(self, frame: pl.DataFrame, block: Block) -> dict[str, list[str]]:
        """The cells whose category the training table did not have, by column."""
        found = {}
        for position in block.positions("binary", "categorical", "ordinal"):
            new = block.values[:, position] < 0
            if new.any():
                name = self.columns[position].name
                found[name] = cells_of(frame, name).filter(new).to_list()
        return found

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"column": column.to_json(), "terms": self.terms.get(position)}
            for position, column in enumerate(self.columns)
        ]

    @classmethod
    def from_json(cls, saved: list[dict[str, Any]]) -> "Codebook":
        terms = {at: tuple(entry["terms"]) for at, entry in enumerate(saved) if entry["terms"] is not None}
        return cls(tuple(Column.from_json(entry["column"]) for entry in saved), terms)


def _numbers(cells: pl.Series, column: Column) -> Array:
    if column.kind == "continuous":
        return cells.to_numpy()
    if column.kind == "date":
        return cells.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY
    return np.where(cells.is_null().to_numpy(), np.nan, _positions(cells, column.levels))


def _positions(cells: pl.Series, names: tuple[str, ...]) -> Array:
    known = cells.cast(pl.Enum(names), strict=False)
    return known.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _terms(cells: pl.Series) -> pl.Series:
    # Long numbers (phones, accounts) never repeat, but that there is one can matter.
    return cells.str.to_lowercase().str.replace_all(r"\d{5,}", "00000").str.extract_all(TERM)


def _vocabulary(cells: pl.Series) -> tuple[str, ...]:
    """The terms of two rows or more. No fold could use any other."""
    in_rows = _terms(cells).list.unique().explode().drop_nulls()
    return tuple(in_rows.filter(in_rows.is_duplicated()).unique().sort())


def _count_terms(terms: pl.Series, vocabulary: tuple[str, ...]) -> Matrix:
    pairs = terms.to_frame("term").with_row_index("row").explode("term")
    codes = _positions(pairs["term"], vocabulary)
    known = codes >= 0
    places = (pairs["row"].to_numpy()[known], codes[known])
    return sparse.csr_matrix((np.ones(known.sum()), places), shape=(len(terms), len(vocabulary)))
