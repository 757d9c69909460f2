"""A model's input schema: from a raw table to its feature columns as arrays."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array, Matrix
from tenfold.data.cells import Misfit, Value
from tenfold.data.columns import KINDS_WITH_LEVELS, SECONDS_A_DAY, Column
from tenfold.data.parser import parse_columns
from tenfold.data.privacy import FEWEST_ROWS, without_rare_values
from tenfold.data.records import Record, RecordParser
from tenfold.data.spellings import UNSPACED, compiled
from tenfold.data.table import Table, cells_of
from tenfold.errors import counted, listing
from tenfold.runtime.embedding import SentenceEncoder
from tenfold.runtime.memory import Histogram

MICROSECONDS_A_DAY = SECONDS_A_DAY * 1e6
# Chinese and Japanese are written without spaces, so each of their characters is a term.
TERM = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+|[^\w\s]"
# In a column whose spelling is "unspaced", so is each letter of the other such scripts, with its marks.
UNSPACED_TERM = rf"[{UNSPACED}]\p{{M}}*|" + TERM.replace("[^\\p{Han}", f"[^{UNSPACED}\\p{{Han}}")

LONG_NUMBER = r"\d{5,}"  # a phone or an account never repeats, but that there is one can matter
NGRAM_SIZES = (2, 3, 4)  # in characters, of a level between "^" and "$"
# A column gets n-grams if so many of its rows have a level of their own, as new rows will.
NGRAM_LEVELS, NGRAM_SINGLES, NGRAM_LONGEST = 100, 0.1, 80
QUOTED_EXAMPLE = re.compile(r'such as "[^"]*"|though .*? can')
EPOCH = datetime(1970, 1, 1)
MOST_NEW_LEVELS = 1000  # that are counted in a column


class TermCounts(NamedTuple):
    """The arrays of a CSR matrix, in SciPy's order and under its names. Predicting does without SciPy."""

    data: Array
    indices: Array
    indptr: Array

    def take(self, rows: Array) -> TermCounts:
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

    def take(self, rows: Array) -> FeatureBlock:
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

    def blanked(self, positions: Sequence[int]) -> FeatureBlock:
        """With these columns empty in every row."""
        values = self.values.copy()
        values[:, positions] = np.nan
        counts = {at: type(each)(each.shape) if at in positions else each for at, each in self.counts.items()}
        vectors = {at: each * 0 if at in positions else each for at, each in self.vectors.items()}
        return replace(self, values=values, counts=counts, vectors=vectors)

    def reordered(self, moves: dict[int, tuple[int, Array]]) -> FeatureBlock:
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
    ) -> InputSchema:
        terms = {}
        for position, column in enumerate(columns):
            cells = cells_of(frame, column.name)
            if column.kind == "text":
                terms[position] = _vocabulary(_terms(cells, column))
            elif ngrams and _holds_names(cells, column):
                terms[position] = _vocabulary(_ngrams(cells))
        return cls(columns, terms, embedding)

    def without_rare_values(self, block: FeatureBlock) -> tuple[InputSchema, FeatureBlock]:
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

    @cached_property
    def parser(self) -> RecordParser:
        return RecordParser(self.columns)

    def block(self, rows: Sequence[Sequence[Value]]) -> FeatureBlock:
        """As `arrays`, from rows of parsed values."""
        values = np.array([self._numbers_of(row) for row in rows], float).reshape(
            len(rows), len(self.columns)
        )
        counts, vectors = {}, {}
        for position, codes in self._term_codes.items():
            column, texts = self.columns[position], [str(row[position] or "") for row in rows]
            if column.kind == "text":
                terms = [_terms_of_one(text, column) for text in texts]
                values[:, position] = [len(each) for each in terms]
                if self.embedding:
                    vectors[position] = self.embedding.vectors(texts)
            else:
                terms = [_ngrams_of_one(text) for text in texts]
            pairs = [(row, codes[term]) for row, each in enumerate(terms) for term in each if term in codes]
            owners, known = np.array(pairs, int).reshape(-1, 2).T
            counts[position] = _counted(owners, known, len(rows), len(codes))
        return FeatureBlock(self.columns, values, counts, self.terms, vectors)

    def _numbers_of(self, row: Sequence[Value]) -> list[float | None]:
        return [
            codes.get(cell, -1)
            if isinstance(cell, str)
            else _days(cell)
            if isinstance(cell, datetime)
            else cell
            for cell, codes in zip(row, self.level_codes, strict=True)
        ]

    @cached_property
    def level_codes(self) -> list[dict[str, int]]:
        return [{level: code for code, level in enumerate(column.levels)} for column in self.columns]

    @cached_property
    def with_levels(self) -> list[tuple[int, str, bool, dict[str, int]]]:
        """Each such column's position, name, whether it is complete, and codes."""
        places = (at for at, column in enumerate(self.columns) if column.kind in KINDS_WITH_LEVELS)
        return [(at, self.columns[at].name, self.columns[at].complete, self.level_codes[at]) for at in places]

    @cached_property
    def named(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _term_codes(self) -> dict[int, dict[str, int]]:
        return {at: {term: code for code, term in enumerate(terms)} for at, terms in self.terms.items()}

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


def _terms_of_one(text: str, column: Column) -> list[str]:
    pattern = UNSPACED_TERM if column.spelling == "unspaced" else TERM
    return compiled(pattern).findall(compiled(LONG_NUMBER).sub("00000", text.lower()))


def _ngrams_of_one(text: str) -> list[str]:
    marked = f"^{text}$"
    return [marked[at : at + size] for size in NGRAM_SIZES for at in range(len(marked) - size + 1)]


def _days(moment: datetime) -> float:
    return (moment - EPOCH) // timedelta(microseconds=1) / MICROSECONDS_A_DAY


class InputReader:
    """Reads tables for a model, a batch at a time, and gathers what to warn of at the end."""

    def __init__(self, schema: InputSchema, profile: Sequence[Histogram] = ()) -> None:
        """With the model's `profile`, rare categories that are as common as in training get no warning."""
        self._schema, self._rows = schema, 0
        self._profile = profile
        self._notes: dict[str, str] = {}
        self._counts: dict[tuple[str, str], int] = {}
        self._examples: dict[tuple[str, str], list[str]] = {}
        self.new_levels: dict[str, Counter[str]] = defaultdict(Counter)  # the commonest, by column
        self.parsed: pl.DataFrame  # the last batch's typed cells

    def read(self, table: Table) -> FeatureBlock:
        typed = parse_columns(table, self._schema.columns)
        self.parsed, block = typed.frame, self._schema.arrays(typed.frame)
        self._rows += len(block)
        self._gather(
            (*table.doubts, *table.join_warnings, *table.row_notes, *typed.notes),
            {
                each.name: typed.frame[each.name].null_count()
                for each in self._schema.columns
                if each.complete
            },
            self._schema.unseen(typed.frame, block),
            typed.misfits,
        )
        return block

    def read_records(self, records: Sequence[Record], keys: Sequence[Any]) -> list[list[Value]]:
        """`keys` are those that the schema's parser finds."""
        schema, gaps, unseen = self._schema, {}, {}
        rows, misfits, notes = schema.parser.parse(records, keys)
        self._rows += len(rows)
        for at, name, complete, codes in schema.with_levels:
            if others := [row[at] for row in rows if row[at] not in codes]:
                gaps[name] = complete and others.count(None)
                unseen[name] = [cell for cell in others if isinstance(cell, str)]
        if gaps or misfits or notes:
            self._gather(notes, gaps, unseen, misfits)
        return rows

    def _gather(
        self,
        notes: Sequence[str],
        gaps: Mapping[str, int],
        unseen: Mapping[str, list[str]],
        misfits: Mapping[str, Misfit],
    ) -> None:
        for note in notes:  # each batch would say the same with another example
            self._notes.setdefault(QUOTED_EXAMPLE.sub("", note), note)
        for name, count in gaps.items():
            self._add(("gap", name), count, ())
        for name, cells in unseen.items():
            if cells:
                self._add(("unseen", name), len(cells), cells)
                (so_far := self.new_levels[name]).update(cells)
                if len(so_far) > MOST_NEW_LEVELS:
                    self.new_levels[name] = Counter(dict(so_far.most_common(MOST_NEW_LEVELS)))
        for name, misfit in misfits.items():
            self._add(("misfit", name), misfit.count, misfit.examples)

    def count_costless(self, name: str, rows: int) -> None:
        self._add(("cost", name), rows, ())

    def messages(self) -> list[str]:
        columns, messages = self._schema.named, list(self._notes.values())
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
                own = (each for each in self._profile if self._schema.columns[each.position].name == name)
                if any(each.expects_unlisted(count, self._rows) for each in own):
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
        if count:
            self._counts[key] = self._counts.get(key, 0) + count
            self._examples[key] = list(dict.fromkeys([*self._examples.get(key, ()), *examples]))[:3]


def misfit_message(name: str, kind: str, count: int, examples: Sequence[str]) -> str:
    return (
        f'"{name}" is {kind}, and {counted(count, "cell")} did not fit ({listing(examples, 3)}). '
        "Treated as missing."
    )
