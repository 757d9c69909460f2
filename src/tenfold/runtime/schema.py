"""A model's input schema: from a raw table to its feature columns as arrays."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from tenfold.arrays import Array, Matrix
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.table import Table, cells_of
from tenfold.errors import counted, listing

MICROSECONDS_A_DAY = 86_400e6
# Chinese and Japanese are written without spaces, so each of their characters is a term.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+|[^\w\s]"

EXAMPLES = 4


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """One column of `values` for each of `columns`, NaN where the cell is missing.

    Categories are positions in the column's levels (-1 for a new one) and dates are days since 1970.
    A text column holds its number of terms, and has a sparse matrix of term counts in `counts`.
    """

    columns: tuple[Column, ...]
    values: Array
    counts: dict[int, Matrix] = field(default_factory=dict)
    terms: dict[int, tuple[str, ...]] = field(default_factory=dict)
    frame: Any = None  # the caller's own frame, for a user's pipeline
    frame_places: tuple[int, ...] = ()  # where each column is in that frame

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "FeatureBlock":
        return replace(
            self,
            values=self.values[rows],
            counts={position: counts[rows] for position, counts in self.counts.items()},
            frame=None if self.frame is None else take_rows(self.frame, rows),
        )

    def reordered(self, moves: dict[int, tuple[int, Array]]) -> "FeatureBlock":
        """In each given column, the rows from a start onwards are put in another order."""
        if not moves:
            return self
        values, counts, frame = self.values.copy(), dict(self.counts), self.frame
        for position, (start, order) in moves.items():
            rows = np.arange(len(self))
            rows[start : start + len(order)] = start + order
            values[:, position] = values[rows, position]
            if position in counts:
                counts[position] = counts[position][rows]
            if frame is not None:
                frame = _with_column_taken(frame, self.frame_places[position], rows)
        return replace(self, values=values, counts=counts, frame=frame)

    def row_keys(self) -> Array:
        """A hash of each row, equal for rows whose features are."""
        numbers = np.where(np.isnan(self.values), np.inf, self.values + 0.0)
        texts = [counts @ np.sqrt(np.arange(counts.shape[1]) + np.pi) for counts in self.counts.values()]
        keys = np.zeros(len(self), dtype=np.uint64)
        for column in (*numbers.T, *texts):
            keys = (keys ^ np.ascontiguousarray(column).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
        return keys

    def positions(self, *kinds: str) -> list[int]:
        return [position for position, column in enumerate(self.columns) if column.kind in kinds]


def _with_column_taken(frame: Any, place: int, rows: Array) -> Any:
    if hasattr(frame, "replace_column"):
        return frame.clone().replace_column(place, frame[rows].to_series(place))
    frame = frame.copy()
    if hasattr(frame, "iloc"):
        frame.isetitem(place, frame.iloc[rows, place].array)
    else:
        frame[:, place] = frame[rows, place]
    return frame


def take_rows(frame: Any, rows: Array) -> Any:
    """Rows by position, from a pandas or polars frame or an array."""
    return frame.iloc[rows] if hasattr(frame, "iloc") else frame[rows]


@dataclass(frozen=True)
class InputSchema:
    columns: tuple[Column, ...]
    terms: dict[int, tuple[str, ...]]

    @classmethod
    def of(cls, frame: pl.DataFrame, columns: tuple[Column, ...]) -> "InputSchema":
        texts = {position: column for position, column in enumerate(columns) if column.kind == "text"}
        return cls(
            columns,
            {position: _vocabulary(cells_of(frame, column.name)) for position, column in texts.items()},
        )

    def encode(self, frame: pl.DataFrame) -> FeatureBlock:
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
        return FeatureBlock(self.columns, values, counts, self.terms)

    def blank(self) -> FeatureBlock:
        """A block of no rows, which still gives the names."""
        counts = {position: sparse.csr_matrix((0, len(terms))) for position, terms in self.terms.items()}
        return FeatureBlock(self.columns, np.empty((0, len(self.columns))), counts, self.terms)

    def unseen(self, frame: pl.DataFrame, block: FeatureBlock) -> dict[str, list[str]]:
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
    def from_json(cls, saved: list[dict[str, Any]]) -> "InputSchema":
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


class InputReader:
    """Reads tables for a model, a batch at a time, and gathers what to warn of at the end."""

    def __init__(self, schema: InputSchema) -> None:
        self._codebook = schema
        self._notes: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = defaultdict(list)

    def read(self, table: Table) -> FeatureBlock:
        typed = parse_columns(table, self._codebook.columns)
        block = self._codebook.encode(typed.frame)
        self._notes = self._notes or [*table.row_notes, *typed.notes]
        for name, cells in self._codebook.unseen(typed.frame, block).items():
            self._add(("unseen", name), len(cells), cells)
        for name, misfit in typed.misfits.items():
            self._add(("misfit", name), misfit.count, misfit.examples)
        return block

    def messages(self) -> list[str]:
        kinds = {column.name: column.kind for column in self._codebook.columns}
        messages = list(self._notes)
        for (fault, name), count in self._counts.items():
            examples = self._examples[fault, name][:3]
            if fault == "misfit":
                messages.append(misfit_message(name, kinds[name], count, examples))
            else:
                messages.append(
                    f'"{name}" has a category that training never saw in {counted(count, "row")} '
                    f"(such as {listing(examples)}). Treated as unknown."
                )
        return messages

    def _add(self, key: tuple[str, str], count: int, examples: Sequence[str]) -> None:
        self._counts[key] += count
        self._examples[key] = list(dict.fromkeys([*self._examples[key], *examples]))[:EXAMPLES]


def misfit_message(name: str, kind: str, count: int, examples: Sequence[str]) -> str:
    return (
        f'"{name}" is {kind}, and {counted(count, "cell")} did not fit ({listing(examples, 3)}). '
        "Treated as missing."
    )
