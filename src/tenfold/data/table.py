"""A table as it was read, before any column has a kind, and the limits on its size."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from tenfold.errors import TenfoldError, listing, suggestion

# Rules of thumb, so that a wrong or hostile file is refused before it fills the memory.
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
    missing: tuple[str, ...] = ()
    header: bool = True
    skip: int | None = None
    dates: str | None = None
    every_row: bool = False  # keep empty rows and totals, since each row is to get a prediction


@dataclass(frozen=True)
class Table:
    """The cells of a source, and what the source itself says about them."""

    name: str
    frame: pl.DataFrame
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: tuple[str, ...] = ()  # what the reader guessed or skipped
    default_target: str | None = None
    default_labels: tuple[str, ...] = ()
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

    @property
    def doubts_text(self) -> str:
        """To end an error that they may explain."""
        return "".join(f" {doubt}" for doubt in self.doubts)

    def match(self, name: str) -> str | None:
        """The column of that name, else the only one that differs from it by letter case."""
        alike = self._alike(name)
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, option: str) -> str:
        """As `match`, but a name that matches nothing is an error whose remedy uses `option`."""
        found = self.match(name)
        if found is not None:
            return found
        if alike := self._alike(name):
            raise TenfoldError(
                f'{self.name} has no column "{name}", but it has {listing(alike)}. Give the exact name.'
            )
        raise TenfoldError(
            f'{self.name} has no column "{name}". '
            f"{suggestion(name, self.frame.columns, option)}{self.doubts_text}"
        )

    def _alike(self, name: str) -> list[str]:
        return self._by_folded_name.get(_folded(name), [])

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.frame.columns:
            names.setdefault(_folded(name), []).append(name)
        return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(str(name).split())).casefold()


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
            "Use a sample of its rows, or save it as Parquet."
        )
