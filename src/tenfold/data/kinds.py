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

# The thresholds in this file are rules of thumb.
_LEAST_FITTING_SHARE = 0.9  # of a column's cells must be numbers, or dates, for it to have that kind
_FEW_VALUES = 10  # a column with no more distinct values than this looks categorical
_SAMPLE_VALUES = 300  # the distinct values by which booleans and missing-value tokens are judged
_IDENTIFIER_ROWS = 20  # with fewer rows, any column may be all distinct
_IDENTIFIER_DISTINCT_SHARE = 0.95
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
        all_counts = _count_cells(cells.distinct, len(cells.names))
        inferred = [
            _infer_column(table, name, counts, chosen.get(name))
            for name, counts in zip(cells.names, all_counts, strict=True)
        ]
        inferred = [
            _keep_ordered_tokens(column, counts.tokens, orders)
            for column, counts in zip(inferred, all_counts, strict=True)
        ]
        inferred = _with_largest(cells, parser.in_this_dialect(cells, inferred, saved=False))
        values = parser.take(cells, inferred)
        with_level = values.filter(pl.col("kind").is_in(KINDS_WITH_LEVELS))
        seen = dict(
            with_level.group_by("column").agg(pl.col("level").drop_nulls().unique().sort()).iter_rows()
        )
        for place, column in enumerate(inferred):
            name = column.name
            if column.kind in KINDS_WITH_LEVELS:
                column = _with_levels(column, seen.get(place, []), name in forced, orders.get(name))
            elif name in forced and name in parser.misfits and parser.values[name].count() == 0:
                raise TenfoldError(
                    f'"{name}" cannot be {column.kind}: none of its cells is a {VALUE_FIELDS[column.kind]} '
                    f"({listing(parser.misfits[name].examples)}). Use `--kind {name}=categorical`."
                )
            columns[name] = column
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


def _keep_ordered_tokens(column: Column, tokens: list[str], orders: Mapping[str, Sequence[str]]) -> Column:
    """A token that an order lists is a level, whatever it looks like."""
    listed = [token for token in tokens if token in orders.get(column.name, ()) and token not in column.kept]
    return replace(column, kept=(*column.kept, *listed)) if listed else column


def _with_largest(cells: DistinctCells, inferred: list[Column]) -> list[Column]:
    """Record each numeric column's largest value, which settles ambiguous cells in later files."""

    def largest(first: str, second: str) -> pl.Expr:
        size = pl.coalesce(first, second).abs()
        return size.filter(size <= LARGEST).max().fill_null(0.0)

    bare = cells.distinct.filter(~pl.col("percent")).group_by("column")
    sizes = {
        row[0]: row[1:] for row in bare.agg(largest("point", "comma"), largest("comma", "point")).iter_rows()
    }
    return [
        replace(column, largest=sizes[place][column.decimal == ","])
        if column.spelling == "number" and place in sizes
        else column
        for place, column in enumerate(inferred)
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
    codes: int = 0  # distinct cells with a leading zero, such as 01234
    phrases: int = 0  # cells that hold a space
    spaces: int = 0
    first_values: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)


def _count_cells(distinct: pl.DataFrame, columns: int) -> list[CellCounts]:
    cell, number, date = pl.col("cell"), pl.col("number"), pl.col("date")
    count = pl.col("count").cast(pl.Int64)
    readings = distinct.filter(~pl.col("token")).with_columns(
        number=pl.coalesce("point", "comma"),
        date=pl.coalesce("day_first", "month_first"),
        code=cell.str.contains(LEADING_ZERO),
        spaces=cell.str.count_matches(" ", literal=True),
    )
    by_column = readings.group_by("column").agg(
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
        first_values=cell.bottom_k(_SAMPLE_VALUES),
    )
    all_counts = [CellCounts()] * columns
    for row in by_column.iter_rows(named=True):
        place = row.pop("column")
        all_counts[place] = CellCounts(**row)
    for place, tokens in distinct.filter("token").group_by("column").agg(cell.sort()).iter_rows():
        all_counts[place] = replace(all_counts[place], tokens=tokens)
    return all_counts


def _infer_column(table: Table, name: str, counts: CellCounts, kind: str | None) -> Column:
    """A column's kind and spelling. Its levels, and whether it has just two, show once its cells are read.

    `kind` is the user's choice, if any.
    """
    declared, missing = name in table.declared_categories, tuple(table.options.missing)
    if kind in ("continuous", "date"):
        return Column(name, kind, spelling="number" if kind == "continuous" else "date", missing=missing)
    # Where the user or the source says what is missing, there is nothing to guess.
    literal = declared or table.marks_missing or bool(missing)
    booleans = boolean_levels(counts.first_values) if counts.distinct <= _SAMPLE_VALUES else None
    kept = tuple(token for token in counts.tokens if literal or is_category(token, counts.first_values))
    # Beside a single value, as in "yes" and "none", such a word is the other value.
    if kind != "text" and not (kept and (declared or counts.distinct == 1)):
        gaps_only = not literal and set(kept) <= {"NA", "None"}
        if booleans and (not kept or gaps_only):
            return Column(name, kind or "categorical", booleans, "boolean", missing)
        if not counts.codes and _mostly_fits(
            counts, counts.numbers, counts.number_spellings, counts.distinct_numbers
        ):
            natural = "categorical" if declared or counts.distinct_numbers == 2 else "continuous"
            return Column(name, kind or natural, spelling="number", missing=missing)
        if not counts.codes and _mostly_fits(
            counts, counts.dates, counts.date_spellings, counts.distinct_dates
        ):
            natural = "categorical" if declared or counts.distinct_dates == 2 else "date"
            return Column(name, kind or natural, spelling="date", missing=missing)
    natural = "text" if not declared and _is_prose(counts) else "categorical"
    return Column(name, kind or natural, missing=missing, kept=kept)


def _mostly_fits(counts: CellCounts, fitting: int, spellings: int, values: int) -> bool:
    """Whether enough cells are numbers, or dates, for the others to count as typing errors."""
    misfits = counts.cells - fitting
    if not misfits:
        return fitting > 0
    if values < 3 or (fitting < _LEAST_FITTING_SHARE * counts.cells and not (misfits == 1 and fitting >= 4)):
        return False
    # Among a few numbers, a word that recurs is one more category, as in 0, 1, 2, "3+".
    return values > _FEW_VALUES or misfits == counts.distinct - spellings


def _is_prose(counts: CellCounts) -> bool:
    varied = counts.distinct > 2 and counts.distinct * 2 > counts.cells
    # In a handful of rows, names such as "New York" are mostly distinct too.
    enough = counts.distinct > _FEW_VALUES or counts.spaces >= 2 * counts.cells
    return varied and enough and counts.phrases * 2 > counts.cells


def _with_levels(column: Column, seen: list[str], forced: bool, order: Sequence[str] | None) -> Column:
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
    """The constants and identifiers, by name. A `kept` column, whose kind the user set, is no identifier."""
    reasons = {}
    for column in columns:
        cells = cells_of(frame, column.name)
        if cells.n_unique() == 1:  # missing counts as a value, since it can predict the class
            reasons[column.name] = "constant"
        elif column.name not in kept and _is_identifier(cells.drop_nulls(), column):
            reasons[column.name] = "identifier"
    return reasons


def _is_identifier(cells: pl.Series, column: Column) -> bool:
    if len(cells) < _IDENTIFIER_ROWS or cells.n_unique() < _IDENTIFIER_DISTINCT_SHARE * len(cells):
        return False
    if column.kind == "continuous":
        return _is_row_number(cells, column.name)
    if column.kind == "text":
        return _holds_names(cells.head(2000))
    return column.kind == "categorical"


def _is_row_number(cells: pl.Series, name: str) -> bool:
    numbers = cells.to_numpy()
    if (numbers % 1).any():
        return False
    span, steps = numbers.max() - numbers.min(), numbers[1:] - numbers[:-1]
    consecutive = span < 1.25 * len(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    # A sorted measurement would have ties in so narrow a span. Evenly spaced values may be doses.
    counting = in_order and span < len(numbers) ** 2 / 2 and steps.min() < steps.max()
    return bool(consecutive or counting or IDENTIFIER_NAME.search(name))


def _holds_names(cells: pl.Series) -> bool:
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
