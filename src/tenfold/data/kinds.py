"""Giving each column a kind and levels, and finding the constants and identifiers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType

import polars as pl

from tenfold.data.columns import KINDS, KINDS_WITH_LEVELS, Column
from tenfold.data.parser import (
    VALUE_FIELDS,
    DistinctCells,
    ParsedTable,
    Parser,
    batches_of_cells,
    read_values,
)
from tenfold.data.spellings import LARGEST, LEADING_ZERO, boolean_levels, is_category, number_readings
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError, counted, listing, suggestion

_LEAST_FITTING_SHARE = 0.9
_FEW_VALUES = 10
_JUDGED_VALUES = 300

FEWEST_ROWS_FOR_IDENTIFIER = 20
NEARLY_ALL = 0.95
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|index|row|no|nr)\W*$)|[a-z](Id|ID)$")


def decide_columns(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, str] = MappingProxyType({}),
    orders: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> ParsedTable:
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


def _with_largest(cells: DistinctCells, drafts: list[Column]) -> list[Column]:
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


@dataclass(frozen=True)
class CellCounts:
    """A column's cells, counted. Tokens that could mean missing are listed, and in none of the counts."""

    cells: int = 0
    distinct: int = 0
    numbers: int = 0
    number_spellings: int = 0
    distinct_numbers: int = 0
    dates: int = 0
    date_spellings: int = 0
    distinct_dates: int = 0
    codes: int = 0
    phrases: int = 0
    spaces: int = 0
    first_values: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)


def tally_by_column(distinct: pl.DataFrame, columns: int) -> list[CellCounts]:
    cell, count, number, date = (
        pl.col("cell"),
        pl.col("count").cast(pl.Int64),
        pl.col("number"),
        pl.col("date"),
    )
    readings = distinct.filter(~pl.col("token")).with_columns(
        number=pl.coalesce("point", "comma"),
        date=pl.coalesce("day_first", "month_first"),
        code=cell.str.contains(LEADING_ZERO),
        spaces=cell.str.count_matches(" ", literal=True),
    )
    counted = readings.group_by("column").agg(
        cells=count.sum(),
        distinct=pl.len(),
        numbers=count.filter(number.is_not_null()).sum(),
        number_spellings=number.count(),
        distinct_numbers=number.filter(number.abs() <= LARGEST).n_unique(),
        dates=count.filter(date.is_not_null()).sum(),
        date_spellings=date.count(),
        distinct_dates=date.drop_nulls().n_unique(),
        codes=pl.col("code").sum(),
        phrases=count.filter(pl.col("spaces") > 0).sum(),
        spaces=(count * pl.col("spaces")).sum(),
        first_values=cell.bottom_k(_JUDGED_VALUES),
    )
    tallies = [CellCounts()] * columns
    for row in counted.iter_rows(named=True):
        place = row.pop("column")
        tallies[place] = CellCounts(**row)
    for place, tokens in distinct.filter("token").group_by("column").agg(cell.sort()).iter_rows():
        tallies[place] = replace(tallies[place], tokens=tokens)
    return tallies


def draft_column(table: Table, name: str, tally: CellCounts, kind: str | None) -> Column:
    """A column's kind and spelling. Its levels, and whether it has just two, show once its cells are read.

    `kind` is the user's choice, if any.
    """
    declared, missing = name in table.declared_categories, tuple(table.options.missing)
    if kind in ("continuous", "date"):
        return Column(name, kind, spelling="number" if kind == "continuous" else "date", missing=missing)
    # Where the user or the source says what is missing, there is nothing to guess.
    literal = declared or table.marks_missing or bool(missing)
    booleans = boolean_levels(tally.first_values) if tally.distinct <= _JUDGED_VALUES else None
    kept = tuple(token for token in tally.tokens if literal or is_category(token, tally.first_values))
    # Beside a single value, as in "yes" and "none", such a word is the other value.
    if kind != "text" and not (kept and (declared or tally.distinct == 1)):
        gaps_only = not literal and set(kept) <= {"NA", "None"}
        if booleans and (not kept or gaps_only):
            return Column(name, kind or "categorical", booleans, "boolean", missing)
        if not tally.codes and _mostly(tally, tally.numbers, tally.number_spellings, tally.distinct_numbers):
            natural = "categorical" if declared or tally.distinct_numbers == 2 else "continuous"
            return Column(name, kind or natural, spelling="number", missing=missing)
        if not tally.codes and _mostly(tally, tally.dates, tally.date_spellings, tally.distinct_dates):
            natural = "categorical" if declared or tally.distinct_dates == 2 else "date"
            return Column(name, kind or natural, spelling="date", missing=missing)
    natural = "text" if not declared and _is_prose(tally) else "categorical"
    return Column(name, kind or natural, missing=missing, kept=kept)


def _mostly(tally: CellCounts, fitting: int, spellings: int, values: int) -> bool:
    """Whether the cells that fit are the column, and the others are slips."""
    strays = tally.cells - fitting
    if not strays:
        return fitting > 0
    if values < 3 or (fitting < _LEAST_FITTING_SHARE * tally.cells and not (strays == 1 and fitting >= 4)):
        return False
    # Among a few numbers, a word that recurs is one more category, as in 0, 1, 2, "3+".
    return values > _FEW_VALUES or strays == tally.distinct - spellings


def _is_prose(tally: CellCounts) -> bool:
    varied = tally.distinct > 2 and tally.distinct * 2 > tally.cells
    # In a handful of rows, names such as "New York" are mostly distinct too.
    enough = tally.distinct > _FEW_VALUES or tally.spaces >= 2 * tally.cells
    return varied and enough and tally.phrases * 2 > tally.cells


def with_levels(column: Column, seen: list[str], forced: bool, order: Sequence[str] | None) -> Column:
    """The finished column, given the sorted values that occur in it."""
    name = column.name
    if not forced and len(seen) == 2:
        return replace(column, kind="binary", levels=tuple(seen))
    if column.kind == "binary" and len(seen) > 2:
        raise TenfoldError(
            f'"{name}" cannot be binary: it has {counted(len(seen), "value")} ({listing(seen)}). '
            f"Use `--kind {name}=categorical`."
        )
    if column.kind != "ordinal":
        return replace(column, levels=tuple(seen))
    return replace(
        column, levels=_natural_order(column, seen) if order is None else _given_order(column, seen, order)
    )


def _natural_order(column: Column, seen: list[str]) -> tuple[str, ...]:
    if column.spelling in ("boolean", "date"):
        return tuple(seen)
    numbers = number_readings(pl.Series(seen, dtype=pl.String))["point"]
    if numbers.has_nulls():
        raise TenfoldError(
            f'"{column.name}" cannot be ordinal without an order for {listing(seen)}. '
            f"List them from low to high: `--order '{column.name}={','.join(seen[:8])}'`."
        )
    return tuple(level for _, level in sorted(zip(numbers, seen, strict=True)))


def _given_order(column: Column, seen: list[str], order: Sequence[str]) -> tuple[str, ...]:
    levels = [unicodedata.normalize("NFC", str(level).strip()) for level in order]
    if column.spelling != "text" and levels:
        (cells,) = batches_of_cells({column.name: pl.Series(levels)})
        (spelt,) = cells.spread(read_values(cells.distinct, [column])["level"])
        levels = [canonical or typed for canonical, typed in zip(spelt, levels, strict=True)]
    if repeated := [level for level, count in Counter(levels).items() if count > 1]:
        raise TenfoldError(f'The order of "{column.name}" repeats {listing(repeated)}. List each value once.')
    if absent := sorted(set(seen).difference(levels)):
        raise TenfoldError(
            f'The order of "{column.name}" leaves out {listing(absent)}. '
            "List every value in `--order`, from low to high, spelt as in the table."
        )
    return tuple(levels)


def unusable_columns(frame: pl.DataFrame, columns: Sequence[Column], kept: Collection[str]) -> dict[str, str]:
    """Name to reason. The kept columns, whose kind the user set, are never called identifiers."""
    reasons = {}
    for column in columns:
        cells = cells_of(frame, column.name)
        if cells.n_unique() == 1:  # a gap counts as a value: filled or not can tell classes apart
            reasons[column.name] = "constant"
        elif column.name not in kept and _is_identifier(cells.drop_nulls(), column):
            reasons[column.name] = "identifier"
    return reasons


def _is_identifier(cells: pl.Series, column: Column) -> bool:
    if len(cells) < FEWEST_ROWS_FOR_IDENTIFIER or cells.n_unique() < NEARLY_ALL * len(cells):
        return False
    if column.kind == "continuous":
        return _is_numbering(cells, column.name)
    if column.kind == "text":
        return _is_naming(cells.head(2000))
    return column.kind == "categorical"


def _is_numbering(cells: pl.Series, name: str) -> bool:
    numbers = cells.to_numpy()
    if (numbers % 1).any():
        return False
    span, steps = numbers.max() - numbers.min(), numbers[1:] - numbers[:-1]
    consecutive = span < 1.25 * len(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    # A measurement that the file is sorted by would have ties in so narrow a span, and a dose even steps.
    counting = in_order and span < len(numbers) ** 2 / 2 and steps.min() < steps.max()
    return bool(consecutive or counting or IDENTIFIER_NAME.search(name))


def _is_naming(cells: pl.Series) -> bool:
    """Names and addresses: a few capitalised words a cell, and new words in most cells."""
    words = cells.str.extract_all(r"\p{L}+").explode().drop_nulls()
    if words.is_empty():
        return True
    capitalised = words.str.contains(r"^\p{Lu}").sum()
    return (
        len(words) <= 6 * len(cells)
        and capitalised >= 0.8 * len(words)
        and words.n_unique() >= len(cells) / 2
    )
