"""A model's input schema: from a raw table to its feature columns as arrays."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tenfold.arrays import Array, Matrix
from tenfold.data.columns import Column
from tenfold.data.parser import parse_columns
from tenfold.data.privacy import FEWEST_ROWS, without_rare_values
from tenfold.data.spellings import MISSING_TOKENS, TRUTH, UNSPACED
from tenfold.data.table import Table, cells_of
from tenfold.errors import counted, listing
from tenfold.runtime.embedding import SentenceEncoder
from tenfold.runtime.memory import Histogram

MICROSECONDS_A_DAY = 86_400e6
# Chinese and Japanese are written without spaces, so each of their characters is a term.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+|[^\w\s]"
# In a column whose spelling is "unspaced", so is each letter of the other such scripts, with its marks.
UNSPACED_TERM = rf"[{UNSPACED}]\p{{M}}*|" + TERM.replace("[^\\p{Han}", f"[^{UNSPACED}\\p{{Han}}")

LONG_NUMBER = r"\d{5,}"  # a phone or an account never repeats, but that there is one can matter
NGRAM_SIZES = (2, 3, 4)  # in characters, of a level between "^" and "$"
# A column gets n-grams if so many of its rows have a level of their own, as new rows will.
NGRAM_LEVELS, NGRAM_SINGLES, NGRAM_LONGEST = 100, 0.1, 80
ISO_MOMENT = re.compile(r"[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)
QUOTED_EXAMPLE = re.compile(r'such as "[^"]*"|though .*? can')
EPOCH = datetime(1970, 1, 1)
MOST_NEW_LEVELS = 1000  # that are counted in a column


class TermCounts(NamedTuple):
    """The arrays of a CSR matrix, in SciPy's order and under its names. Predicting does without SciPy."""

    data: Array
    indices: Array
    indptr: Array

    def take(self, rows: Array) -> "TermCounts":
        starts, lengths = self.indptr[rows], np.diff(self.indptr)[rows]
        ends = np.append(0, lengths.cumsum())
        cells = np.arange(ends[-1]) + (starts - ends[:-1]).repeat(lengths)
        return TermCounts(self.data[cells], self.indices[cells], ends)


@dataclass(frozen=True, eq=False)
class FeatureBlock:
    """One column of `values` for each of `columns`, NaN where the cell is missing.

    Categories are positions in the column's levels (-1 for a new or rare one), and dates are days since 1970.
    A text column holds its number of terms, and has a sparse matrix of term counts in `counts`. So has a
    category of names or codes, whose terms are character n-grams.
    """

    columns: tuple[Column, ...]
    values: Array
    counts: dict[int, Matrix] = field(default_factory=dict)
    terms: dict[int, tuple[str, ...]] = field(default_factory=dict)
    vectors: dict[int, Array] = field(default_factory=dict)  # of each text, from a sentence encoder
    frame: Any = None  # the caller's own frame, for a user's pipeline
    frame_places: tuple[int, ...] = ()  # where each column is in that frame

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "FeatureBlock":
        return replace(
            self,
            values=self.values[rows],
            counts={
                position: counts.take(rows) if isinstance(counts, TermCounts) else counts[rows]
                for position, counts in self.counts.items()
            },
            vectors={position: vectors[rows] for position, vectors in self.vectors.items()},
            frame=None if self.frame is None else take_rows(self.frame, rows),
        )

    def blanked(self, positions: Sequence[int]) -> "FeatureBlock":
        """With these columns empty in every row."""
        values = self.values.copy()
        values[:, positions] = np.nan
        counts = {at: type(each)(each.shape) if at in positions else each for at, each in self.counts.items()}
        vectors = {at: each * 0 if at in positions else each for at, each in self.vectors.items()}
        return replace(self, values=values, counts=counts, vectors=vectors)

    def reordered(self, moves: dict[int, tuple[int, Array]]) -> "FeatureBlock":
        """In each given column, the rows from a start onwards are put in another order."""
        if not moves:
            return self
        values, counts, vectors, frame = self.values.copy(), dict(self.counts), dict(self.vectors), self.frame
        for position, (start, order) in moves.items():
            rows = np.arange(len(self))
            rows[start : start + len(order)] = start + order
            values[:, position] = values[rows, position]
            for matrices in (counts, vectors):
                if position in matrices:
                    matrices[position] = matrices[position][rows]
            if frame is not None:
                frame = _with_column_taken(frame, self.frame_places[position], rows)
        return replace(self, values=values, counts=counts, vectors=vectors, frame=frame)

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
    embedding: SentenceEncoder | None = None

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        columns: tuple[Column, ...],
        ngrams: bool = True,
        embedding: SentenceEncoder | None = None,
    ) -> "InputSchema":
        terms = {}
        for position, column in enumerate(columns):
            cells = cells_of(frame, column.name)
            if column.kind == "text":
                terms[position] = _vocabulary(_terms(cells, column))
            elif ngrams and _holds_names(cells, column):
                terms[position] = _vocabulary(_ngrams(cells))
        return cls(columns, terms, embedding)

    def without_rare_values(self, block: FeatureBlock) -> "tuple[InputSchema, FeatureBlock]":
        """The schema that a model may hold, and the training rows as that schema reads them."""
        columns = tuple(map(without_rare_values, self.columns, block.values.T))
        values = block.values.copy() if any(each.has_rare for each in columns) else block.values
        for at, column in enumerate(columns):
            if column.has_rare:
                codes = _positions(pl.Series(self.columns[at].levels), column.levels)
                known = ~np.isnan(values[:, at])
                values[known, at] = codes[values[known, at].astype(int)]
        kept = {at: np.flatnonzero(each.getnnz(axis=0) >= FEWEST_ROWS) for at, each in block.counts.items()}
        terms = {at: tuple(self.terms[at][code] for code in codes) for at, codes in kept.items()}
        counts = {at: block.counts[at][:, codes] for at, codes in kept.items()}
        block = replace(block, columns=columns, values=values, counts=counts, terms=terms)
        return replace(self, columns=columns, terms=terms), block

    def encode(self, frame: pl.DataFrame) -> FeatureBlock:
        """For training, with the term counts as SciPy's matrices."""
        return with_matrices(self.arrays(frame))

    def arrays(self, frame: pl.DataFrame) -> FeatureBlock:
        values = np.empty((frame.height, len(self.columns)))
        counts, vectors = {}, {}
        for position, column in enumerate(self.columns):
            cells = cells_of(frame, column.name)
            if column.kind == "text":
                terms = _terms(cells, column)
                counts[position] = _count_terms(terms, self.terms[position])
                values[:, position] = terms.list.len().fill_null(0).to_numpy()
                if self.embedding:
                    vectors[position] = self.embedding.vectors(cells.fill_null("").to_list())
            else:
                values[:, position] = _numbers(cells, column)
                if position in self.terms:
                    counts[position] = _count_terms(_ngrams(cells), self.terms[position])
        return FeatureBlock(self.columns, values, counts, self.terms, vectors)

    def blank(self) -> FeatureBlock:
        """A block of no rows, which still gives the names."""
        counts = dict.fromkeys(self.terms, TermCounts(np.empty(0), np.empty(0, int), np.zeros(1, int)))
        return with_matrices(FeatureBlock(self.columns, np.empty((0, len(self.columns))), counts, self.terms))

    def row(self, cells: Mapping[Any, Any]) -> FeatureBlock | None:
        """One row of typed values, without the parser. None if a value needs parsing, or a warning."""
        if self.embedding or any(self.columns[at].kind != "text" for at in self.terms):
            return None
        values, counts = [], {}
        for position, (column, codes, missing) in enumerate(self._lookups):
            cell = cells.get(column.name, ...)
            value: float | None = None
            if isinstance(cell, np.number | np.bool_):
                cell = cell.item()
            if type(cell) not in (str, float, int, bool, date, datetime, NoneType) or cell in missing:
                return None
            if column.kind == "text":
                if (terms := _terms_of_one(cell, column)) is not None:
                    known = np.array([codes[term] for term in terms if term in codes], dtype=int)
                    counts[position], value = _counted(np.zeros_like(known), known, 1, len(codes)), len(terms)
            elif cell is None or cell != cell:
                value = None if column.complete else math.nan
            elif column.kind == "continuous":
                value = cell if type(cell) in (int, float) and abs(cell) <= column.limit else None
            elif column.kind == "date":
                value = _days(cell)
            elif type(cell) is not bool or column.spelling == "boolean":
                value = codes.get(cell)
            if value is None:
                return None
            values.append(value)
        return FeatureBlock(self.columns, np.array([values], dtype=float), counts, self.terms)

    @cached_property
    def _lookups(self) -> list[tuple[Column, dict[Any, int], set[Any]]]:
        """For each column, the codes of the values that are certainly levels or terms, and the gaps."""
        lookups = []
        for position, column in enumerate(self.columns):
            codes: dict[Any, int] = {
                name: at for at, name in enumerate(self.terms.get(position, column.levels))
            }
            if column.spelling == "number":
                codes |= {number: codes[level] for level in column.levels for number in _as_number(level)}
            elif column.spelling == "boolean" and not column.codes:
                codes |= {TRUTH[level]: codes[level] for level in column.levels if level in TRUTH}
            tokens = [token.strip() for token in column.missing]
            lookups.append((column, codes, {*tokens, *(n for token in tokens for n in _as_number(token))}))
        return lookups

    def unseen(self, frame: pl.DataFrame, block: FeatureBlock) -> dict[str, list[str]]:
        """The cells whose category is not among the levels, by column."""
        found = {}
        for position in block.positions("binary", "categorical", "ordinal"):
            new = block.values[:, position] < 0
            if new.any():
                name = self.columns[position].name
                found[name] = cells_of(frame, name).filter(new).to_list()
        return found


def _numbers(cells: pl.Series, column: Column) -> Array:
    if column.kind == "continuous":
        return cells.to_numpy()
    if column.kind == "date":
        return cells.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY
    return np.where(cells.is_null().to_numpy(), np.nan, _positions(cells, column.levels))


def _positions(cells: pl.Series, names: tuple[str, ...]) -> Array:
    known = cells.cast(pl.Enum(names), strict=False)
    return known.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _terms(cells: pl.Series, column: Column) -> pl.Series:
    pattern = UNSPACED_TERM if column.spelling == "unspaced" else TERM
    return cells.str.to_lowercase().str.replace_all(LONG_NUMBER, "00000").str.extract_all(pattern)


def _holds_names(cells: pl.Series, column: Column) -> bool:
    if column.kind != "categorical" or column.spelling != "text" or len(column.levels) < NGRAM_LEVELS:
        return False
    singles = cells.is_unique().sum() / len(cells)
    return singles >= NGRAM_SINGLES and max(map(len, column.levels)) <= NGRAM_LONGEST


def _ngrams(cells: pl.Series) -> pl.Series:
    """A pattern's matches never overlap, so it is run from each offset."""
    marked = "^" + pl.first().fill_null("") + "$"
    runs = [
        marked.str.slice(offset).str.extract_all(f"(?s).{{{size}}}")
        for size in NGRAM_SIZES
        for offset in range(size)
    ]
    return cells.cast(pl.String).to_frame().select(pl.concat_list(runs)).to_series()


def _vocabulary(terms: pl.Series) -> tuple[str, ...]:
    """The terms of two rows or more, by which rows are told apart."""
    in_rows = terms.list.unique().explode().drop_nulls()
    return tuple(in_rows.filter(in_rows.is_duplicated()).unique().sort())


def _count_terms(terms: pl.Series, vocabulary: tuple[str, ...]) -> TermCounts:
    pairs = terms.to_frame("term").with_row_index("row").explode("term")
    codes = _positions(pairs["term"], vocabulary)
    return _counted(pairs["row"].to_numpy()[codes >= 0], codes[codes >= 0], len(terms), len(vocabulary))


def _counted(rows: Array, codes: Array, height: int, width: int) -> TermCounts:
    cells, counts = np.unique(rows.astype(np.int64) * width + codes, return_counts=True)
    rows, codes = np.divmod(cells, max(width, 1))
    return TermCounts(counts.astype(float), codes, np.searchsorted(rows, np.arange(height + 1)))


def with_matrices(block: FeatureBlock) -> FeatureBlock:
    from scipy.sparse import csr_matrix

    counts = {
        at: csr_matrix(tuple(each), (len(block), len(block.terms[at]))) for at, each in block.counts.items()
    }
    return replace(block, counts=counts)


def _terms_of_one(cell: Any, column: Column) -> list[str] | None:
    if cell is None:
        return []
    if type(cell) is not str or cell != cell.strip() or cell.lower() in MISSING_TOKENS:
        return None
    return _terms(pl.Series([unicodedata.normalize("NFC", cell)]), column)[0].to_list()


def _days(cell: Any) -> float | None:
    if type(cell) is date or (type(cell) is str and ISO_MOMENT.fullmatch(cell)):
        with suppress(ValueError):
            cell = datetime.fromisoformat(str(cell))
    if type(cell) is not datetime or cell.tzinfo:
        return None
    return (cell - EPOCH) // timedelta(microseconds=1) / MICROSECONDS_A_DAY


def _as_number(text: str) -> list[int | float]:
    for kind in (int, float):  # a float would merge long integers
        with suppress(ValueError):
            return [kind(text)]
    return []


class InputReader:
    """Reads tables for a model, a batch at a time, and gathers what to warn of at the end."""

    def __init__(self, schema: InputSchema, profile: Sequence[Histogram] = ()) -> None:
        """With the model's `profile`, rare categories that are as common as in training get no warning."""
        self._schema, self._rows = schema, 0
        self._histograms = {schema.columns[each.position].name: each for each in profile}
        self._notes: dict[str, str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.new_levels: dict[str, Counter[str]] = defaultdict(Counter)  # the commonest, by column
        self.parsed = pl.DataFrame()  # the last batch's typed cells

    def read(self, table: Table) -> FeatureBlock:
        typed = parse_columns(table, self._schema.columns)
        self.parsed, block = typed.frame, self._schema.arrays(typed.frame)
        self._rows += len(block)
        # Each batch would say the same with another example.
        for note in (*table.doubts, *table.join_warnings, *table.row_notes, *typed.notes):
            self._notes.setdefault(QUOTED_EXAMPLE.sub("", note), note)
        for column in self._schema.columns:
            if column.complete and (gaps := typed.frame.get_column(column.name).null_count()):
                self._add(("gap", column.name), gaps, ())
        for name, cells in self._schema.unseen(typed.frame, block).items():
            self._add(("unseen", name), len(cells), cells)
            counted_so_far = self.new_levels[name] + Counter(cells)
            self.new_levels[name] = Counter(dict(counted_so_far.most_common(MOST_NEW_LEVELS)))
        for name, misfit in typed.misfits.items():
            self._add(("misfit", name), misfit.count, misfit.examples)
        return block

    def count_costless(self, name: str, rows: int) -> None:
        if rows:
            self._add(("cost", name), rows, ())

    def messages(self) -> list[str]:
        columns = {column.name: column for column in self._schema.columns}
        messages = list(self._notes.values())
        for (fault, name), count in self._counts.items():
            examples = self._examples[fault, name]
            if fault == "misfit":
                messages.append(misfit_message(name, columns[name].kind, count, examples))
            elif fault == "gap":
                messages.append(
                    f'"{name}" is missing in {counted(count, "row")}, and never was in training. Treated '
                    "as unknown."
                )
            elif fault == "cost":
                messages.append(
                    f'"{name}" sets the costs, and has no number in {counted(count, "row")}. Its training '
                    "mean was used."
                )
            elif columns[name].has_rare:
                if name in self._histograms and self._histograms[name].expects_unlisted(count, self._rows):
                    continue
                messages.append(
                    f'"{name}" has a category that was rare in training, or that training never saw, in '
                    f"{counted(count, 'row')} (such as {listing(examples)}). The model tells none of "
                    "them apart."
                )
            else:
                messages.append(
                    f'"{name}" has a category that training never saw in {counted(count, "row")} '
                    f"(such as {listing(examples)}). Treated as unknown."
                )
        return messages

    def _add(self, key: tuple[str, str], count: int, examples: Sequence[str]) -> None:
        self._counts[key] += count
        self._examples[key] = list(dict.fromkeys([*self._examples[key], *examples]))[:3]


def misfit_message(name: str, kind: str, count: int, examples: Sequence[str]) -> str:
    return (
        f'"{name}" is {kind}, and {counted(count, "cell")} did not fit ({listing(examples, 3)}). '
        "Treated as missing."
    )
