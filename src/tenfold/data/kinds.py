"""Giving each column a kind, and parsing a later table by the kinds that were saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import polars as pl

from tenfold.data.cells import Cells
from tenfold.data.columns import KINDS, KINDS_WITH_LEVELS, Column
from tenfold.data.deciding import draft_column, tally_by_column
from tenfold.data.levels import with_levels
from tenfold.data.numbers import LARGEST
from tenfold.data.parser import VALUE_FIELDS, Misfit, Parser, Typed
from tenfold.data.table import Table
from tenfold.errors import TenfoldError, counted, listing, suggestion

__all__ = ["Misfit", "Typed", "decide_columns", "parse_columns"]


def decide_columns(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, str] = MappingProxyType({}),
    orders: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> Typed:
    """Decide the kind of each named column from all of its cells, and parse it."""
    forced = _forced_kinds(kinds, orders)
    orders = {**table.declared_orders, **orders}
    chosen = dict.fromkeys(orders, "ordinal") | forced
    settled = table.declared_categories | chosen.keys()
    missing = tuple(table.options.missing)
    parser = Parser(table, {name: name for name in names}, dict.fromkeys(names, missing))
    columns = {}

    numeric = [name for name in names if chosen.get(name) == "continuous" or name not in settled]
    for name, plain in parser.plain(numeric).items():
        if plain.varied or name in forced:
            columns[name] = Column(
                name, "continuous", spelling="number", missing=missing, largest=plain.largest
            )
            parser.take_plain(name, plain)

    for cells in parser.remaining():
        tallies = tally_by_column(cells.distinct, len(cells.names))
        drafts = [
            draft_column(table, name, tally, chosen.get(name))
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
                    f'"{name}" cannot be {draft.kind}: none of its cells is a {VALUE_FIELDS[draft.kind]} '
                    f"({listing(parser.misfits[name].examples)}). Use `--kind {name}=categorical`."
                )
            columns[name] = draft
    return parser.typed([columns[name] for name in names])


def parse_columns(table: Table, columns: Sequence[Column]) -> Typed:
    """Parse a table by saved columns, matched by name. Other columns are ignored."""
    saved = {column.name: column for column in columns}
    tokens = {column.name: (*column.missing, *table.options.missing) for column in columns}
    marks = {column.decimal for column in columns if column.spelling == "number"}
    parser = Parser(table, _sources(table, list(saved)), tokens, mixed_marks=len(marks) > 1)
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
            f"{table.name} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listing(absent, 50)}. Add or rename them; a column may be empty where its values are unknown."
        )
    return sources
