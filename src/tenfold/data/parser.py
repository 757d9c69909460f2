"""Parsing a table's columns by their rules, and what there is to report about it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from tenfold.data.cells import Cells, batches_of_cells, with_time_as_numbers, without_tokens
from tenfold.data.columns import Column
from tenfold.data.dialect import Clues, clues_by_column, file_decimal, guess_decimal
from tenfold.data.plain import PlainNumbers, plain_numbers
from tenfold.data.table import Table
from tenfold.data.values import read_values
from tenfold.errors import listing

VALUE_FIELDS = {"continuous": "number", "date": "date"}
_MISFIT_EXAMPLES = 3


@dataclass(frozen=True)
class Misfit:
    """The cells of a column that did not fit its kind, and so are missing."""

    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Typed:
    columns: tuple[Column, ...]
    frame: pl.DataFrame
    misfits: dict[str, Misfit]
    missing_tokens: dict[str, dict[str, int]]
    notes: tuple[str, ...]


class Parser:
    """Parses a table's columns, a batch at a time, and gathers what there is to report."""

    def __init__(
        self,
        table: Table,
        sources: Mapping[str, str],
        tokens: Mapping[str, Sequence[str]],
        mixed_marks: bool = False,
    ) -> None:
        self.table = table
        self.mixed_marks = mixed_marks
        self.point_columns = {name for name, source in sources.items() if source in table.point_columns}
        self.unread: dict[str, pl.Series] = {}
        self.values: dict[str, pl.Series] = {}
        self.misfits: dict[str, Misfit] = {}
        self.missing_tokens: dict[str, dict[str, int]] = {}
        self.guesses: dict[str, dict[str, str]] = {}
        for name, source in sources.items():
            # Renamed, since polars takes a name such as "^a$" for a pattern.
            cells = with_time_as_numbers(table.frame.get_column(source).alias("cell"))
            self.unread[name], self.missing_tokens[name] = without_tokens(cells, tokens[name])

    @cached_property
    def file_decimal(self) -> str | None:
        # A model trained on columns with different marks can learn nothing about one from the others.
        return None if self.mixed_marks else file_decimal(self.table)

    def plain(self, names: Sequence[str], with_comma: Container[str] = ()) -> dict[str, PlainNumbers]:
        """The named columns that hold plain numbers, short of those in which a point may mark thousands."""
        mark = self.table.options.decimal or self.file_decimal
        doubted = mark == "," or (mark is None and self.table.separator == ";")
        columns = {}
        for name in names:
            cells = self.unread[name]
            has_points = name in self.point_columns or not (doubted or name in with_comma)
            if cells.dtype.is_numeric() or (cells.dtype == pl.String and has_points):
                columns[name] = cells
        return plain_numbers(columns)

    def take_plain(self, name: str, plain: PlainNumbers) -> None:
        del self.unread[name]
        self.values[name] = plain.values
        self.missing_tokens[name] |= plain.missing_tokens

    def remaining(self) -> Iterator[Cells]:
        return batches_of_cells(self.unread)

    def in_this_dialect(self, cells: Cells, columns: Sequence[Column], saved: bool) -> list[Column]:
        """The columns with the decimal mark and the order of day and month that this table uses."""
        settled = []
        for column, clues in zip(columns, clues_by_column(cells.distinct, len(columns)), strict=True):
            if column.kind == "continuous" or column.spelling == "number":
                column = replace(column, decimal=self._decimal(column, clues, saved))
            elif column.kind == "date" or column.spelling == "date":
                column = replace(column, day_first=self._day_first(column, clues))
            settled.append(column)
        return settled

    def _decimal(self, column: Column, clues: Clues, saved: bool) -> str:
        if column.name in self.point_columns:
            return "."
        if certain := self.table.options.decimal or clues.decimal:
            return certain
        cell = clues.two_way_number
        if cell is None:
            return self.file_decimal or column.decimal
        decimal = self.file_decimal or guess_decimal(cell, column if saved else None, self.table.separator)
        usual = column.decimal if saved or self.table.separator != ";" else None
        if decimal not in cell or decimal not in (self.file_decimal, usual):
            role = "a decimal mark" if decimal in cell else "a thousands separator"
            other = "," if decimal == "." else "."
            self._guess(f"as having {role}. If that is wrong, give `--decimal {other}`.", column, cell)
        return decimal

    def _day_first(self, column: Column, clues: Clues) -> bool:
        if clues.day_first is not None:
            return clues.day_first
        if clues.two_way_date:
            first = "day" if column.day_first else "month"
            reading = f"with the {first} first. If that is wrong, write the dates as year-month-day."
            self._guess(reading, column, clues.two_way_date)
        return column.day_first

    def _guess(self, reading: str, column: Column, cell: str) -> None:
        self.guesses.setdefault(reading, {})[column.name] = cell

    def take(self, cells: Cells, columns: Sequence[Column]) -> pl.DataFrame:
        values = read_values(cells.distinct, columns)
        fields = [VALUE_FIELDS.get(column.kind, "level") for column in columns]
        spread = {field: cells.spread(values[field]) for field in set(fields)}
        for place, (name, field) in enumerate(zip(cells.names, fields, strict=True)):
            self.values[name] = spread[field][place]
        for place, token, count in values.filter("missing").select("column", "cell", "count").iter_rows():
            self.missing_tokens[cells.names[place]][token] = count
        misfits = values.filter("misfit").group_by("column")
        for place, count, examples in misfits.agg(
            pl.sum("count"), pl.col("cell").head(_MISFIT_EXAMPLES)
        ).iter_rows():
            self.misfits[cells.names[place]] = Misfit(count, tuple(examples))
        return values

    def typed(self, columns: Sequence[Column]) -> Typed:
        names = [column.name for column in columns]
        notes = [
            f'Read cells such as "{next(iter(cells.values()))}" in {listing(cells)} {reading}'
            for reading, cells in self.guesses.items()
        ]
        return Typed(
            tuple(columns),
            pl.DataFrame({name: self.values[name] for name in names} or None, height=self.table.frame.height),
            {name: self.misfits[name] for name in names if name in self.misfits},
            {name: self.missing_tokens[name] for name in names if self.missing_tokens[name]},
            tuple(notes),
        )
