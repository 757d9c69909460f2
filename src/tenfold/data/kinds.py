"""Giving each column a kind, and parsing a later table by the kinds that were saved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import polars as pl

from tenfold.data.cells import Cells, batches_of_cells, with_time_as_numbers, without_tokens
from tenfold.data.columns import KINDS, KINDS_WITH_LEVELS, Column
from tenfold.data.deciding import draft_column, tally_by_column
from tenfold.data.dialect import clues_by_column, file_decimal, guess_decimal
from tenfold.data.levels import with_levels
from tenfold.data.numbers import LARGEST
from tenfold.data.plain import PlainNumbers, plain_numbers
from tenfold.data.table import Table
from tenfold.data.values import read_values
from tenfold.errors import TenfoldError, counted, listing, suggestion

_VALUE_FIELDS = {"continuous": "number", "date": "date"}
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


def decide_columns(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, str] = MappingProxyType({}),
    orders: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> Typed:
    """Decide the kind of each named column from all of its cells, and parse it."""
    forced = _forced_kinds(kinds, orders)
    orders = {
        **{name: order for name, order in table.declared_orders.items() if name not in orders},
        **orders,
    }
    chosen = dict.fromkeys(orders, "ordinal") | forced
    declared = table.declared_categories | orders.keys()
    missing = tuple(table.options.missing)
    parser = _Parser(table, {name: name for name in names}, dict.fromkeys(names, missing))
    columns = {}

    numeric = [name for name in names if chosen.get(name, name not in declared) in (True, "continuous")]
    for name, plain in parser.plain(numeric).items():
        if plain.varied or name in forced:
            columns[name] = Column(
                name, "continuous", spelling="number", missing=missing, largest=plain.largest
            )
            parser.take_plain(name, plain)

    for cells in parser.remaining():
        tallies = tally_by_column(cells.distinct, len(cells.names))
        drafts = [
            draft_column(name, tally, chosen.get(name), name in table.declared_categories, missing)
            for name, tally in zip(cells.names, tallies, strict=True)
        ]
        drafts = [
            _keeping_listed(draft, tally.tokens, orders) for draft, tally in zip(drafts, tallies, strict=True)
        ]
        drafts = _with_largest(cells, parser.in_this_dialect(cells, drafts, saved=False))
        values = parser.take(cells, drafts)
        with_level = values.filter(pl.col("kind").is_in(KINDS_WITH_LEVELS))
        seen = dict(
            with_level.group_by("column").agg(pl.col("level").drop_nulls().unique().sort()).iter_rows()
        )
        for place, draft in enumerate(drafts):
            name = draft.name
            if draft.kind in KINDS_WITH_LEVELS:
                draft = with_levels(draft, seen.get(place, []), name in forced, orders.get(name))
            elif name in forced and name in parser.misfits and parser.values[name].count() == 0:
                raise TenfoldError(
                    f'"{name}" cannot be {draft.kind}: none of its cells is a {_VALUE_FIELDS[draft.kind]} '
                    f"({listing(parser.misfits[name].examples)}). Use `--kind {name}=categorical`."
                )
            columns[name] = draft
    return parser.typed([columns[name] for name in names])


def parse_columns(table: Table, columns: Sequence[Column]) -> Typed:
    """Parse a table by saved columns, matched by name. Other columns are ignored."""
    saved = {column.name: column for column in columns}
    tokens = {column.name: (*column.missing, *table.options.missing) for column in columns}
    marks = {column.decimal for column in columns if column.spelling == "number"}
    parser = _Parser(table, _sources(table, list(saved)), tokens, mixed_marks=len(marks) > 1)
    numeric = [column.name for column in columns if column.kind == "continuous"]
    comma = {name for name in numeric if saved[name].decimal == ","}
    for name, plain in parser.plain(numeric, comma).items():
        parser.take_plain(name, plain)
    for cells in parser.remaining():
        parser.take(cells, parser.in_this_dialect(cells, [saved[name] for name in cells.names], saved=True))
    return parser.typed(columns)


def _forced_kinds(kinds: Mapping[str, str], orders: Mapping[str, Sequence[str]]) -> dict[str, str]:
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise TenfoldError(
                f'"{kind}", given for "{name}", is not a column kind. {suggestion(kind, KINDS)}'
            )
        if name in orders and kind != "ordinal":
            raise TenfoldError(
                f'"{name}" has an order, so it cannot be {kind}. Leave out `--kind` or `--order`.'
            )
    return dict.fromkeys(orders, "ordinal") | dict(kinds)


def _keeping_listed(draft: Column, tokens: list[str], orders: Mapping[str, Sequence[str]]) -> Column:
    """A token that an order lists is a level, whatever it looks like."""
    listed = [token for token in tokens if token in orders.get(draft.name, ()) and token not in draft.kept]
    return replace(draft, kept=(*draft.kept, *listed)) if listed else draft


def _with_largest(cells: Cells, drafts: list[Column]) -> list[Column]:
    def largest(first: str, second: str) -> pl.Expr:
        size = pl.coalesce(first, second).abs()
        return size.filter(size <= LARGEST).max().fill_null(0.0)

    bare = cells.distinct.filter(~pl.col("percent")).group_by("column")
    sizes = {
        row[0]: row[1:] for row in bare.agg(largest("point", "comma"), largest("comma", "point")).iter_rows()
    }
    return [
        replace(draft, largest=sizes[place][draft.decimal == ","])
        if draft.spelling == "number" and place in sizes
        else draft
        for place, draft in enumerate(drafts)
    ]


def _sources(table: Table, names: list[str]) -> dict[str, str]:
    """The table's column for each saved name. One column never stands in for two."""
    saved = set(names)
    matches = {name: table.match(name) for name in names}
    sources = {
        name: found
        for name, found in matches.items()
        if found is not None and (found == name or found not in saved)
    }
    if absent := [name for name in names if name not in sources]:
        raise TenfoldError(
            f"{table.name} lacks {counted(len(absent), 'column')} that the model needs: {listing(absent, 50)}. "
            "Add or rename them; a column may be empty where its values are unknown."
        )
    return sources


class _Parser:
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
        self.unread: dict[str, pl.Series] = {}
        self.values: dict[str, pl.Series] = {}
        self.misfits: dict[str, Misfit] = {}
        self.missing_tokens: dict[str, dict[str, int]] = {}
        self.guesses: dict[str, dict[str, str]] = {}
        for name, source in sources.items():
            cells = with_time_as_numbers(table.frame.get_column(source))
            self.unread[name], self.missing_tokens[name] = without_tokens(cells, tokens[name])

    @cached_property
    def file_decimal(self) -> str | None:
        # A model trained on columns with different marks can learn nothing about one from the others.
        return None if self.mixed_marks else file_decimal(self.table)

    def plain(self, names: Sequence[str], with_comma: set[str] | None = None) -> dict[str, PlainNumbers]:
        """The named columns that hold plain numbers, short of those in which a point may mark thousands."""
        mark = self.table.options.decimal or self.file_decimal
        doubted = mark == "," or (mark is None and self.table.separator == ";")
        columns = {}
        for name in names:
            cells = self.unread[name]
            if cells.dtype.is_numeric() or (
                cells.dtype == pl.String and not doubted and name not in (with_comma or ())
            ):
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
                decimal = self.table.options.decimal or clues.decimal or self.file_decimal
                if decimal is None and (cell := clues.two_way_number):
                    decimal = guess_decimal(cell, column if saved else None, self.table.separator)
                    if not saved or decimal not in cell or decimal != column.decimal:
                        role = "a decimal mark" if decimal in cell else "a thousands separator"
                        other = "," if decimal == "." else "."
                        self._guess(
                            f"as having {role}. If that is wrong, give `--decimal {other}`.", column, cell
                        )
                column = replace(column, decimal=decimal or column.decimal)
            elif column.kind == "date" or column.spelling == "date":
                if clues.day_first is not None:
                    column = replace(column, day_first=clues.day_first)
                elif clues.two_way_date:
                    first = "day" if column.day_first else "month"
                    reading = f"with the {first} first. If that is wrong, write the dates as year-month-day."
                    self._guess(reading, column, clues.two_way_date)
            settled.append(column)
        return settled

    def _guess(self, reading: str, column: Column, cell: str) -> None:
        self.guesses.setdefault(reading, {})[column.name] = cell

    def take(self, cells: Cells, columns: Sequence[Column]) -> pl.DataFrame:
        values = read_values(cells.distinct, columns)
        fields = [_VALUE_FIELDS.get(column.kind, "level") for column in columns]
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
            pl.DataFrame({name: self.values[name] for name in names}, height=self.table.frame.height),
            {name: self.misfits[name] for name in names if name in self.misfits},
            {name: self.missing_tokens[name] for name in names if self.missing_tokens[name]},
            tuple(notes),
        )
