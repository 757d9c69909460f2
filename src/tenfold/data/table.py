"""A table as it was read, before any column has a kind, and the limits on its size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.header import TEXT_MARK, Header, folded
from tenfold.data.relations import Relations
from tenfold.data.spellings import TRUTH
from tenfold.errors import TenfoldError, listing, suggestion

# So that a wrong or hostile file is refused before it fills the memory.
MOST_COLUMNS = 100_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_UNPACKED_BYTES = 2_000_000_000
# For forms in which a small input can stand for a huge table: sparse data and worksheets.
MOST_EXPANDED_CELLS = 100_000_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a source. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    missing: tuple[str, ...] = ()
    header: bool = True
    skip: int | None = None
    dates: str | None = None
    every_row: bool = False  # keep empty rows and totals, since each row is to get a prediction
    expected: tuple[str, ...] = ()  # columns that are needed, by which the sheet and the header are found


@dataclass(frozen=True, eq=False)
class ValueLabels:
    """The codes that SPSS, Stata or SAS store in a column, and the labels or dates that they stand for."""

    codes: pl.Series
    labels: pl.Series
    applied: bool  # whether the table holds the labels

    def as_codes(self, cells: pl.Series) -> pl.Series:
        if not self.applied:
            return cells
        once = self.labels.is_first_distinct() & self.labels.is_not_null()
        return cells.replace_strict(self.labels.filter(once), self.codes.filter(once), default=None)

    def as_labels(self, cells: pl.Series) -> pl.Series:
        """A code with no label stands for itself."""
        if self.applied:
            return cells
        otherwise = code_text(cells) if self.labels.dtype == pl.String else None
        return cells.replace_strict(
            self.codes, self.labels, default=otherwise, return_dtype=self.labels.dtype
        )

    def fit(self, levels: Collection[str]) -> bool:
        """Whether the labels name more of these levels than the codes do. The rows have no say."""
        known = {folded(level).removesuffix(".0") for level in levels}
        known |= {str(TRUTH[word]) for word in known if word in TRUTH}
        labels, codes = (
            known & {str(TRUTH.get(word, word)) for word in map(folded, code_text(each))}
            for each in (self.labels, self.codes)
        )
        return len(labels) > len(codes)


def code_text(codes: pl.Series) -> pl.Series:
    return codes.cast(pl.String).str.strip_suffix(".0") if codes.dtype.is_numeric() else codes.cast(pl.String)


@dataclass(frozen=True)
class Sheet:
    """Where a spreadsheet program shows the table of a workbook or a delimited file. All count from 1."""

    header: int | None  # its row
    columns: Mapping[str, int]
    last: int  # of all rows, also those that hold no data
    name: str | None = None  # in a workbook


@dataclass(frozen=True)
class Table:
    """The cells of a source, and what the source itself says about them."""

    name: str
    frame: pl.DataFrame
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: tuple[str, ...] = ()  # what the reader guessed or skipped
    default_target: str | None = None
    default_labels: tuple[str, ...] = ()
    default_weight: str | None = None
    default_drop: tuple[str, ...] = ()
    # Columns that the source itself calls categories, and those whose levels it puts in order.
    declared_categories: frozenset[str] = frozenset()
    declared_orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The separator of a delimited file; None for every other source.
    separator: str | None = None
    # Text columns that the source stores as numbers, so that a point in them is a decimal mark.
    point_columns: frozenset[str] = frozenset()
    # Whether the format has its own mark for a missing value, so that no other text means one.
    marks_missing: bool = False
    # The notes about rows that were left out. They are repeated when predicting, which gives those no answer.
    row_notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # the notes which warn that the header or the rows may have been misread
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    relations: Relations | None = None  # by which its last columns were derived
    join_warnings: tuple[str, ...] = ()
    serial_days: bool = True  # whether the source counts days as a spreadsheet does
    # Each row's number in the user's editor. A frame, Parquet and a database have none, so theirs is the
    # position `from_zero`, which needs `numbers` only where these rows are a part of the source.
    numbers: Array | None = None
    from_zero: bool = True
    sheet: Sheet | None = None

    @property
    def row_numbers(self) -> Array:
        """The only numbers by which a user is told of these rows."""
        if self.numbers is None:
            return np.arange(self.frame.height)
        assert len(self.numbers) == self.frame.height, "rows are chosen with `take`"
        return self.numbers

    def row_name(self, position: int) -> str:
        return f"row {self.row_numbers[position]:,}{' (counting from 0)' if self.from_zero else ''}"

    def numbered(self, numbers: Iterable[int]) -> Table:
        return replace(self, numbers=np.fromiter(numbers, np.int64), from_zero=False)

    def take(self, rows: Array | slice) -> Table:
        return replace(self, frame=self.frame[rows], numbers=self.row_numbers[rows])

    def slices(self, rows: int) -> Iterator[Table]:
        whole = replace(self, numbers=self.row_numbers)
        return (whole.take(slice(start, start + rows)) for start in range(0, self.frame.height, rows))

    @property
    def doubts_text(self) -> str:
        """To end an error that they may explain."""
        sheets = [note for note in self.notes if note.startswith("Read sheet")]
        return "".join(f" {doubt}" for doubt in (*sheets, *self.doubts))

    @cached_property
    def marked_columns(self) -> set[str]:
        """Those of a delimited file in which a cell may have been marked as text for a spreadsheet."""
        if self.separator is None:
            return set()
        texts = [cells for cells in self.frame.get_columns() if cells.dtype == pl.String]
        if not texts or not pl.concat(texts, rechunk=False).alias("cells").str.starts_with("'").any():
            return set()
        return {cells.name for cells in texts}

    def match(self, name: str) -> str | None:
        """The column of that name, else the only one that differs from it by letter case."""
        return self._header.match(name)

    def find(self, name: str, option: str) -> str:
        """As `match`, but a name that matches nothing is an error whose remedy uses `option`."""
        found = self.match(name)
        if found is not None:
            return found
        if alike := self._header.alike(name):
            raise TenfoldError(
                f'{self.name} has no column "{name}", but it has {listing(alike)}. Give the exact name.'
            )
        raise TenfoldError(
            f'{self.name} has no column "{name}". '
            f"{suggestion(name, self.frame.columns, option)}{self.doubts_text}"
        )

    def missing_in(self, name: str) -> tuple[str, ...]:
        """The tokens of `--missing` that hold in a column."""
        return tuple(token for column, token in self.missing_tokens if column in (None, name))

    @cached_property
    def missing_tokens(self) -> list[tuple[str | None, str]]:
        """Each with its column, or None for all. A column that the table lacks keeps its name as given."""
        found: list[tuple[str | None, str]] = []
        for item in self.options.missing:
            splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, c in enumerate(item) if c == "="]
            if own := [(column, token) for name, token in splits if (column := self.match(name))]:
                found.append(own[-1])
            elif splits and any(map(str.isalnum, splits[0][0])):  # which "<=5" is not
                found.append(splits[0])
            else:
                found.append((None, item.removeprefix("*=")))
        return found

    def check_missing(self) -> None:
        for name, token in self.missing_tokens:
            if name is not None and name not in self.frame.columns:
                raise TenfoldError(
                    f'--missing {name}={token} names a column "{name}", which {self.name} lacks. '
                    f"{suggestion(name, self.frame.columns)} For a token with = in it, put *= first."
                )

    @cached_property
    def _header(self) -> Header:
        return Header(self.frame.columns)


def without_marks(cells: pl.Series) -> pl.Series:
    return cells.str.replace(TEXT_MARK, "${1}")


def has_names(row: Iterable[str | None], names: Iterable[str]) -> bool:
    return {folded(name) for name in names} <= {folded(cell) for cell in row if cell}


def cells_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column, renamed: polars takes a name such as `^a$` for a pattern, even in a Series' own methods."""
    return frame.get_column(name).alias("cells")


def named_frame(
    name: str, names: Sequence[str], columns: Sequence[pl.Series], remedy: str = ""
) -> pl.DataFrame:
    """A column with no name is called by its place."""
    check_columns(name, len(names))
    names = [title or f"column {place}" for place, title in enumerate(names, start=1)]
    if repeated := [title for title, count in Counter(names).items() if count > 1]:
        raise TenfoldError(
            f"{name} has more than one column called {listing(repeated)}. "
            f"Give each column its own name in the header row.{remedy}"
        )
    if len(lengths := {len(cells) for cells in columns}) > 1:
        raise TenfoldError(
            f"The columns of {name} have from {min(lengths):,} to {max(lengths):,} values. "
            "Give each column one value for each row."
        )
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def check_columns(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise TenfoldError(
            f"{name} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that each row is one case, or keep fewer columns."
        )


def check_expanded(name: str, rows: int, columns: int) -> None:
    check_columns(name, columns)
    if rows * columns > MOST_EXPANDED_CELLS:
        raise TenfoldError(
            f"{name} spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{MOST_EXPANDED_CELLS:,} cells. Keep fewer rows or columns."
        )


def check_unpacked(name: str, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise TenfoldError(
            f"{name} unpacks to more than the limit of {MOST_UNPACKED_BYTES:,} bytes. "
            "Save it as plain CSV or as Parquet, which have no such limit."
        )
