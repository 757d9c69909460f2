"""A table as it was read, before any column has a kind."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from tenfold.errors import TenfoldError, listing, suggestion


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: tuple[str, ...] = ()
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
            f'{self.name} has no column "{name}". {suggestion(name, self.frame.columns, option)}'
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
