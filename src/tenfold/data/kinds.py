"""Giving each column a kind and levels, and finding the constants and identifiers."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType

import numpy as np

from tenfold._lazy import pl
from tenfold.data.columns import KINDS, KINDS_WITH_LEVELS, LARGEST, LARGEST_OF_ANY, Column
from tenfold.data.parser import (
    VALUE_FIELDS,
    DistinctCells,
    ParsedTable,
    Parser,
    batches_of_cells,
    read_values,
)
from tenfold.data.privacy import FEWEST_ROWS
from tenfold.data.spellings import (
    EXACT_INTEGERS,
    LEADING_ZERO,
    MARKED_NUMBER,
    ONE_UNIT_OF_TIME,
    UNSPACED,
    boolean_levels,
    is_category,
    number_readings,
)
from tenfold.data.table import Table, cells_of, code_text
from tenfold.errors import TenfoldError, counted, listing, suggestion

_LEAST_FITTING_SHARE = 0.9  # of a column's cells must be numbers, or dates, for it to have that kind
_FEW_VALUES = 10  # a column with no more distinct values than this looks categorical
_FEW_WORDS = 5  # such as "refused", among numbers
_SAMPLE_VALUES = 300  # the distinct values by which booleans and missing-value tokens are judged
_LONGEST_NAME = 5  # in characters of a script without spaces
_ROUNDING = 1e-12  # of a number's size: what double precision gathers in some thousands of steps
_EXPECTED_TIES = 7  # where chance would bring so many, it brings none once in a thousand times
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|index|row|no|nr)\W*$)|[a-z](Id|ID)$")


def decide_columns(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, str] = MappingProxyType({}),
    orders: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> ParsedTable:
    """Decide the kind of each named column from all of its cells, and parse it."""
    table = _with_codes_as_numbers(table, [name for name in names if kinds.get(name) == "continuous"])
    typed, units = _decided(table, names, kinds, orders, {})
    while units:  # an ending is a unit only if numbers are left without it, and not codes as in "007abc"
        without = _decided(table, names, kinds, orders, units)[0]
        proven = {each.name: each.unit for each in without.columns if each.unit and each.spelling == "number"}
        if proven == units:
            typed = without
            break
        units = proven
    return replace(typed, columns=tuple(_with_codes(table, typed, column) for column in typed.columns))


def _with_codes_as_numbers(table: Table, names: list[str]) -> Table:
    """A labelled scale that is to be continuous is read by its codes, unless its labels are numbers."""
    for name in names:
        coded = table.value_labels.get(name)
        if (
            coded
            and name in table.declared_categories
            and number_readings(coded.labels)["point"].count() == 0
        ):
            codes = coded.as_codes(cells_of(table.frame, name))
            table = replace(
                table,
                frame=pl.DataFrame(table.frame.to_dict() | {name: codes}),
                value_labels={**table.value_labels, name: replace(coded, applied=False)},
            )
    return table


def _with_codes(table: Table, typed: ParsedTable, column: Column) -> Column:
    """Records whether value labels were read, so that a later file is read alike."""
    if (coded := table.value_labels.get(column.name)) is None:
        return column
    if not coded.applied or column.name not in table.declared_categories:
        return replace(column, labelled=coded.applied)
    codes = code_text(coded.as_codes(cells_of(table.frame, column.name)))
    pairs = pl.DataFrame({"code": codes, "level": cells_of(typed.frame, column.name)}).drop_nulls().unique()
    return replace(column, labelled=True, codes=tuple(pairs.sort("code").rows()))


def _is_rounding_noise(cells: pl.Series) -> bool:
    """Whether the numbers differ, and only as results of floating-point arithmetic do."""
    values = cells.cast(pl.Float64).drop_nulls().to_numpy()
    if not len(values) or not 0 < (spread := np.ptp(values)) < 1:
        return False
    size = np.abs(values).max()
    if spread <= _ROUNDING * size:
        return True
    if size < _ROUNDING:  # what is left of a subtraction has few binary digits, unlike a tiny measurement
        return not (values * 2.0**64 % 1).any()
    if spread > 4 * float(np.finfo(np.float32).eps) * size or size >= 1000:
        return False
    singles = ((each, np.float32(each)) for each in np.unique(values).tolist())
    return all(each in (float(single), float(str(single))) for each, single in singles)


def _decided(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, str],
    orders: Mapping[str, Sequence[str]],
    units: Mapping[str, str],
) -> tuple[ParsedTable, dict[str, str]]:
    """Also gives the units that stand in the way of reading columns as numbers."""
    forced = _forced_kinds(kinds, orders)
    orders = {**table.declared_orders, **orders}
    chosen = dict.fromkeys(orders, "ordinal") | forced
    settled = table.declared_categories | chosen.keys()
    missing = {name: table.missing_in(name) for name in names}
    parser = Parser(table, {name: name for name in names}, missing, units)
    columns, found_units = {}, {}
    nearly_numeric: dict[str, list[str]] = {}
    coded: dict[str, list[str]] = {}

    numeric = [name for name in names if chosen.get(name) == "continuous" or name not in settled]
    numeric_set = set(numeric)
    for name, plain in parser.plain(numeric).items():
        exact = plain.largest < EXACT_INTEGERS or parser.unread[name].dtype.is_float()
        if (plain.varied and exact) or name in forced:
            columns[name] = Column(
                name, "continuous", spelling="number", missing=missing[name], largest=plain.largest
            )
            parser.take_plain(name, plain)

    for cells in batches_of_cells(parser.unread):
        all_counts = _count_cells(cells.distinct, len(cells.names))
        inferred = [
            _infer_column(table, name, counts, chosen.get(name))
            for name, counts in zip(cells.names, all_counts, strict=True)
        ]
        inferred = [
            _keep_ordered_tokens(column, counts.tokens, orders)
            for column, counts in zip(inferred, all_counts, strict=True)
        ]
        inferred = _with_largest(cells, parser.in_this_dialect(cells, inferred))
        values = parser.take(cells, inferred)
        with_level = values.filter(pl.col("kind").is_in(KINDS_WITH_LEVELS))
        seen = dict(
            with_level.group_by("column").agg(pl.col("level").drop_nulls().unique().sort()).iter_rows()
        )
        for place, column in enumerate(inferred):
            name, counts = column.name, all_counts[place]
            if column.kind in KINDS_WITH_LEVELS:
                column = _with_levels(column, seen.get(place, []), name in forced, orders.get(name))
                column = replace(column, complete=not parser.values[name].has_nulls())
            if not units and name in numeric_set and (unit := _unit(column, counts, name in forced)):
                found_units[name] = unit
            if name not in settled and _is_nearly_numeric(column, counts):
                # Codes and tickets have leading zeros, or many cells of other forms.
                odd = counts.cells - counts.numbers - counts.marked
                spoilt = (
                    odd <= (1 - _LEAST_FITTING_SHARE) * counts.cells
                    or counts.distinct - counts.number_spellings <= _FEW_WORDS
                )
                (nearly_numeric if spoilt and not counts.codes else coded)[name] = counts.others
            elif (
                column.kind in VALUE_FIELDS
                and name in forced
                and name not in found_units
                and name in parser.misfits
                and parser.values[name].count() == 0
            ):
                raise TenfoldError(
                    f'"{name}" cannot be {column.kind}: none of its cells is a {VALUE_FIELDS[column.kind]} '
                    f"({listing(parser.misfits[name].examples)}). Use `--kind {name}=categorical`."
                )
            columns[name] = column
    noisy = [
        name
        for name in numeric
        if name not in forced
        and columns[name].spelling == "number"
        and _is_rounding_noise(parser.values[name])
    ]
    for name in noisy:
        numbers = parser.values[name].cast(pl.Float64)
        parser.values[name] = numbers * 0 + numbers.median()  # which keeps the gaps
        columns[name] = replace(columns[name], kind="continuous", levels=(), complete=False)
    typed = parser.typed(
        [replace(columns[name], unit=units[name]) if name in units else columns[name] for name in names]
    )
    notes = [f'Read "{name}" as numbers, in "{unit}".' for name, unit in units.items()]
    if noisy:
        notes.append(f"The numbers of {listing(noisy)} differ only by rounding, so they count as one value.")
    if coded:
        example = next(iter(coded.values()))[0]
        notes.append(f'Read {listing(coded, 4)} as codes and not as numbers, for cells such as "{example}".')
    if times := [column.name for column in typed.columns if column.spelling == "time"]:
        notes.append(f"Read {listing(times)} as times, in seconds. A cell such as 1:30 is hours and minutes.")
    return replace(typed, notes=(*typed.notes, *notes), nearly_numeric=nearly_numeric), found_units


def _unit(column: Column, counts: CellCounts, forced: bool) -> str | None:
    """The one that follows the numbers, as in "12 kg". A few such values may as well be categories."""
    if len(counts.units) != 1 or counts.codes or column.spelling in ("time", "date"):
        return None
    fitting = counts.numbers + counts.with_unit >= _LEAST_FITTING_SHARE * counts.cells
    usual = counts.with_unit * 2 > counts.cells and counts.distinct > _FEW_VALUES
    return counts.units[0] if forced or (fitting and usual) else None


def _is_nearly_numeric(column: Column, counts: CellCounts) -> bool:
    """Bands such as "<5" and "10+", with few values and no plain number, are meant as categories."""
    if column.spelling != "text" or column.kind == "binary":
        return False
    plain = counts.numbers * 2 > counts.cells and counts.distinct_numbers > 2
    return plain or (counts.distinct > _FEW_VALUES and (counts.numbers + counts.marked) * 2 > counts.cells)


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
        size = size.filter(size <= LARGEST_OF_ANY)
        # A few numbers beyond single precision are errors. Many are the column's own scale.
        vast = (size > LARGEST).sum() > (size.len() * (1 - _LEAST_FITTING_SHARE)).clip(1)
        return size.filter((size <= LARGEST) | vast).max().fill_null(0.0)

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
    long_integers: int = 0  # distinct ones, that a float may round
    dates: int = 0
    date_spellings: int = 0
    distinct_dates: int = 0
    codes: int = 0  # distinct cells with a leading zero, such as 01234
    times: int = 0
    time_spellings: int = 0
    clocks: int = 0  # those of the times that could be nothing else, as "5m" could
    marked: int = 0  # numbers with a mark or a unit
    with_unit: int = 0
    respelt: int = 0  # distinct numbers such as 1.10 and $5, whose value would not give their text back
    phrases: int = 0  # cells that hold a space
    spaces: int = 0  # in a script that has none, one for every two characters
    unspaced: int = 0
    units: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # a few cells that are codes, or no numbers
    first_values: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)


def _count_cells(distinct: pl.DataFrame, columns: int) -> list[CellCounts]:
    cell, number, date = pl.col("cell"), pl.col("number"), pl.col("date")
    count = pl.col("count").cast(pl.Int64)
    letters = cell.str.count_matches(rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}{UNSPACED}]")
    readings = distinct.filter(~pl.col("token")).with_columns(
        number=pl.coalesce("point", "comma"),
        date=pl.coalesce("day_first", "month_first"),
        code=cell.str.contains(LEADING_ZERO),
        spaces=cell.str.count_matches(" ", literal=True)
        + pl.when(letters > _LONGEST_NAME).then(letters // 2).otherwise(0),
        marks=pl.when(pl.coalesce("point", "comma").is_null()).then(cell).str.extract_groups(MARKED_NUMBER),
    )
    mark, unit = (pl.col("marks").struct[name].str.strip_chars() for name in ("mark", "unit"))
    readings = readings.with_columns(
        unit=unit,
        marked=pl.coalesce(mark, unit).is_not_null(),
        with_unit=unit.is_not_null() & mark.is_null(),
        clock=pl.col("seconds").is_not_null() & ~cell.str.contains(ONE_UNIT_OF_TIME),
        respelt=number.is_not_null() & ~cell.str.contains(r"^-?(?:0|[1-9][0-9]*)(?:\.0|\.[0-9]*[1-9])?$"),
        unspaced=cell.str.contains(f"[{UNSPACED}]"),
    )
    by_column = readings.group_by("column").agg(
        cells=count.sum(),
        distinct=pl.len(),
        numbers=count.filter(number.is_not_null()).sum(),
        number_spellings=number.count(),
        distinct_numbers=number.filter(number.abs() <= LARGEST_OF_ANY).n_unique(),
        long_integers=((number.abs() >= EXACT_INTEGERS) & cell.str.contains(r"^-?[0-9]+$")).sum(),
        times=count.filter(pl.col("seconds").is_not_null()).sum(),
        time_spellings=pl.col("seconds").count(),
        clocks=count.filter("clock").sum(),
        marked=count.filter("marked").sum(),
        with_unit=count.filter("with_unit").sum(),
        respelt=pl.col("respelt").sum(),
        unspaced=count.filter("unspaced").sum(),
        units=pl.col("unit").drop_nulls().unique().head(2),
        others=cell.filter(number.is_null() | pl.col("code")).head(3),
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
    declared, missing = name in table.declared_categories, table.missing_in(name)
    is_time = (
        counts.clocks
        and counts.times >= counts.dates
        and _mostly_fits(counts, counts.times, counts.time_spellings, counts.time_spellings)
    )
    if is_time and (kind == "continuous" or (kind is None and not declared and counts.distinct > 2)):
        return Column(name, "continuous", spelling="time", missing=missing)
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
        # Among categories, 1.1 and 1.10 are two values. A source that stores numbers has no such text.
        is_text = table.frame.get_column(name).dtype == pl.String and name not in table.point_columns
        named = kind == "categorical" or (declared and kind is None)
        merges = counts.respelt or counts.number_spellings > counts.distinct_numbers
        as_written = counts.codes or (named and is_text and merges)
        if not as_written and _mostly_fits(
            counts, counts.numbers, counts.number_spellings, counts.distinct_numbers
        ):
            # Long integers that a float cannot tell apart are codes.
            merged = counts.distinct_numbers < _LEAST_FITTING_SHARE * counts.long_integers
            natural = "categorical" if declared or merged or counts.distinct_numbers == 2 else "continuous"
            return Column(name, kind or natural, spelling="number", missing=missing)
        if not counts.codes and _holds_dates(counts):
            natural = "categorical" if declared or counts.distinct_dates == 2 else "date"
            return Column(name, kind or natural, spelling="date", missing=missing)
    kind = kind or ("text" if not declared and _is_prose(counts) else "categorical")
    spelling = "unspaced" if kind == "text" and counts.unspaced else "text"
    return Column(name, kind, spelling=spelling, missing=missing, kept=kept)


def _mostly_fits(counts: CellCounts, fitting: int, spellings: int, values: int) -> bool:
    """Whether enough cells are numbers, or dates, for the others to count as typing errors."""
    misfits = counts.cells - fitting
    if not misfits:
        return fitting > 0
    if values < 3 or (fitting < _LEAST_FITTING_SHARE * counts.cells and not (misfits == 1 and fitting >= 4)):
        return False
    # Among a few numbers, a word that recurs is one more category, as in 0, 1, 2, "3+".
    return values > _FEW_VALUES or misfits == counts.distinct - spellings


def _holds_dates(counts: CellCounts) -> bool:
    """Many dates are of no use as categories, so words such as "Pending" among them count as gaps."""
    if _mostly_fits(counts, counts.dates, counts.date_spellings, counts.distinct_dates):
        return True
    few_others = counts.distinct - counts.date_spellings <= _FEW_WORDS or counts.dates * 3 > counts.cells * 2
    return few_others and counts.distinct_dates > _FEW_VALUES and counts.dates > counts.numbers


def _is_prose(counts: CellCounts) -> bool:
    # As levels, phrases that recur in only a few rows each would be pooled, and their words lost.
    repeats = FEWEST_ROWS if counts.spaces >= 3 * counts.cells else 2
    varied = counts.distinct > 2 and counts.distinct * repeats > counts.cells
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
        elif column.name not in kept and _is_identifier(cells.drop_nulls(), column, len(cells)):
            reasons[column.name] = "identifier"
    return reasons


def _is_identifier(cells: pl.Series, column: Column, rows: int) -> bool:
    if len(cells) < 20 or cells.n_unique() < 0.95 * len(cells):  # in few rows, any column may be all distinct
        return False
    if column.kind == "continuous":
        return _is_row_number(cells, column.name, rows)
    if column.kind == "text":
        return _holds_names(cells.sort().gather_every(len(cells) // 2000 + 1))
    return column.kind == "categorical"


def _is_row_number(cells: pl.Series, name: str, rows: int) -> bool:
    numbers = np.sort(cells.to_numpy())
    if (numbers % 1).any():
        return False
    span, steps = numbers[-1] - numbers[0], np.diff(numbers)
    consecutive = span < 1.25 * len(numbers)
    # A measurement would have ties in so narrow a span. Evenly spaced values may be doses.
    counting = span < len(numbers) ** 2 / 2 / _EXPECTED_TIES and 0 < steps.min() < steps.max()
    filled = len(numbers) >= 0.95 * rows  # or else which rows have a number may tell the class
    return bool(consecutive or (counting and filled) or IDENTIFIER_NAME.search(name))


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
