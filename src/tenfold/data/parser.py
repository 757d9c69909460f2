"""A table's cells as values, a column at a time. Training and predicting share it, so they cannot differ."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from tenfold._lazy import pl
from tenfold.data.cells import (
    CELLS_THAT_SHOW_A_MARK,
    CellReader,
    Evidence,
    Guesses,
    Misfit,
    as_text,
    marks_of_gaps,
    unit_ending,
    with_saved_mark,
)
from tenfold.data.columns import LARGEST, Column
from tenfold.data.header import lacking_columns, source_names
from tenfold.data.spellings import (
    CENTURY_READING,
    LEADING_ZERO,
    MISSING_TOKENS,
    date_readings,
    number_readings,
    time_readings,
    with_each,
    with_plain_point,
)
from tenfold.data.table import Table, ValueLabels, cells_of, without_marks
from tenfold.errors import TenfoldError

VALUE_FIELDS = {"continuous": "number", "date": "date"}
_CELLS_PARSED_AT_ONCE = 1_000_000  # which bounds the memory
_SERIAL_READING = "as a spreadsheet's days since 1900. If that is wrong, give the variable a date format."


def parse_columns(table: Table, columns: Sequence[Column]) -> ParsedTable:
    """Parse a table by saved columns, matched by name. Other columns are ignored."""
    saved = {column.name: column for column in columns}
    marks = {column.decimal for column in columns if column.spelling == "number"}
    units = {column.name: column.unit for column in columns}
    sources = source_names(saved, table.match)
    if absent := [name for name in saved if name not in sources]:
        numbered = all(re.fullmatch(r"x\d+", name) for name in saved) and table.options.header
        hint = " If the first line is data, add `--no-header`." if numbered else ""
        raise TenfoldError(lacking_columns(table.name, absent) + hint)
    tokens = {name: (*saved[name].missing, *table.missing_in(source)) for name, source in sources.items()}
    converted = {source: _as_trained(table, source, saved[name]) for name, source in sources.items()}
    if changed := {source: each for source, each in converted.items() if each is not None}:
        table = replace(table, frame=pl.DataFrame(table.frame.to_dict() | changed))
    parser = Parser(table, sources, tokens, units, mixed_marks=len(marks) > 1)
    numeric = [column.name for column in columns if column.kind == "continuous"]
    comma = {name for name in numeric if saved[name].decimal == ","}
    for name, plain in parser.plain(numeric, comma).items():
        parser.take_plain(name, plain)
    for cells in batches_of_cells(parser.unread):
        parser.take(cells, parser.as_saved(cells, [saved[name] for name in cells.names]))
    return parser.typed(columns)


def _as_trained(table: Table, source: str, column: Column) -> pl.Series | None:
    """A column in the form that training read, or None if it has that form."""
    if coded := table.value_labels.get(source):
        cells = cells_of(table.frame, source)
        if not _was_labelled(column, coded):
            return coded.as_codes(cells)
        cells = coded.as_labels(cells)
        if column.labelled is None and cells.dtype == pl.String:
            # A label that two codes share has its code added, unless the model knows it without.
            bare = cells.str.replace(r" \([^()]*\)$", "")
            return bare.zip_with(bare.is_in(column.levels) & ~cells.is_in(column.levels), cells)
        return cells
    if source in table.marked_columns and column.kind != "text":
        cells = cells_of(table.frame, source)
        return cells.zip_with(cells.is_in(column.levels), without_marks(cells))
    if column.kind == "continuous" and (cells := table.frame.get_column(source)).dtype == pl.Float32:
        return cells.cast(pl.Float64)  # by way of text it would get other digits
    return None


def _was_labelled(column: Column, coded: ValueLabels) -> bool:
    """Where training did not record it, the model and the file's list of labels tell, never the rows."""
    if column.labelled is not None:
        return column.labelled
    if column.kind == "text" or column.spelling in ("date", "time"):
        return True
    if column.kind == "continuous":
        return coded.labels.dtype == pl.String and not coded.labels.cast(pl.Float64, strict=False).has_nulls()
    return coded.fit(column.levels)


@dataclass(frozen=True)
class ParsedTable:
    """Typed columns, with what was guessed or dropped in parsing them."""

    columns: tuple[Column, ...]
    frame: pl.DataFrame
    misfits: dict[str, Misfit]
    missing_tokens: dict[str, dict[str, int]]
    notes: tuple[str, ...]
    # Columns of mostly numbers that were not read as such, each with some of the cells that stood in the way.
    nearly_numeric: dict[str, list[str]] = field(default_factory=dict)


class Parser:
    """Parses a table's columns, a batch at a time, and gathers what there is to report."""

    def __init__(
        self,
        table: Table,
        sources: Mapping[str, str],
        tokens: Mapping[str, Sequence[str]],
        units: Mapping[str, str],
        mixed_marks: bool = False,
    ) -> None:
        self.table = table
        self.mixed_marks = mixed_marks
        self.point_columns = {name for name, source in sources.items() if source in table.point_columns}
        self.unread: dict[str, pl.Series] = {}
        self.values: dict[str, pl.Series] = {}
        self.misfits: dict[str, Misfit] = {}
        self.missing_tokens: dict[str, dict[str, int]] = {}
        self.guesses = Guesses()
        for name, source in sources.items():
            # Renamed, since polars takes a name such as "^a$" for a pattern.
            cells = _normalize_times(table.frame.get_column(source).alias("cell"))
            cells, self.missing_tokens[name] = _without_tokens(cells, tokens[name])
            if units.get(name) and cells.dtype == pl.String:
                cells = cells.str.replace(unit_ending(pl.escape_regex(units[name])), "${1}")
            self.unread[name] = cells

    @cached_property
    def file_decimal(self) -> str | None:
        # A model trained on columns with different marks can learn nothing about one from the others.
        return None if self.mixed_marks else _file_decimal(self.table)

    def plain(self, names: Sequence[str], with_comma: Container[str] = ()) -> dict[str, PlainNumbers]:
        """The named columns that hold plain numbers, except those in which a point may mark thousands."""
        mark = self.table.options.decimal or self.file_decimal
        doubted = mark == "," or (mark is None and self.table.separator == ";")
        columns = {}
        for name in names:
            cells = self.unread[name]
            has_points = name in self.point_columns or not (doubted or name in with_comma)
            if cells.dtype.is_numeric() or (cells.dtype == pl.String and has_points):
                columns[name] = cells
        return _plain_numbers(columns)

    def take_plain(self, name: str, plain: PlainNumbers) -> None:
        del self.unread[name]
        self.values[name] = plain.values
        self.missing_tokens[name] |= plain.missing_tokens

    def in_this_dialect(self, cells: DistinctCells, columns: Sequence[Column]) -> list[Column]:
        """New columns, with the decimal mark and the order of day and month that this table uses."""
        settled = []
        for column, (numbers, dates, short_year) in zip(columns, _evidence(cells), strict=True):
            if column.spelling == "number":
                column = replace(column, decimal=self._decimal(column, numbers))
            elif column.spelling == "date":
                given = self.table.options.dates
                day_first = given == "dmy" if given else dates.first >= dates.second
                column = replace(column, day_first=day_first, order_known=bool(given or any(dates)))
                if not given and dates.ambiguous and bool(dates.first) == bool(dates.second):
                    self.guesses.order(column, dates)
                if short_year:
                    self.guesses.add(CENTURY_READING, column, short_year)
            settled.append(column)
        return settled

    def as_saved(self, cells: DistinctCells, columns: Sequence[Column]) -> list[Column]:
        """A model's columns under this table's options. Its cells never overrule the model."""
        settled, options = [], self.table.options
        for column, (numbers, dates, _) in zip(columns, _evidence(cells), strict=True):
            if column.spelling == "date" and options.dates:
                column = replace(column, day_first=options.dates == "dmy")
            elif column.spelling == "date" and dates.ambiguous:
                self.guesses.saved_order(column, dates)
            elif column.name in self.point_columns:
                column = replace(column, decimal=".")
            elif options.decimal:
                column = replace(column, decimal=options.decimal)
            elif column.holds_numbers and numbers.ambiguous:
                self.guesses.saved_mark(column, numbers, self.file_decimal)
                column = with_saved_mark(column)
            settled.append(column)
        return settled

    def _decimal(self, column: Column, numbers: Evidence) -> str:
        if column.name in self.point_columns:
            return "."
        if self.table.options.decimal:
            return self.table.options.decimal
        if numbers.first != numbers.second:
            return "." if numbers.first > numbers.second else ","
        if (cell := numbers.ambiguous) is None:
            return self.file_decimal or "."
        semicolons = self.table.separator == ";"
        decimal = self.file_decimal or ("," if semicolons and "," in cell else ".")
        if decimal not in cell or decimal not in (self.file_decimal, None if semicolons else "."):
            self.guesses.mark(column, decimal, cell)
        return decimal

    def take(self, cells: DistinctCells, columns: Sequence[Column]) -> pl.DataFrame:
        """Parse a batch by these columns' rules and keep the result. Returns the distinct cells' values."""
        values = read_values(cells.distinct, columns)
        fields = [VALUE_FIELDS.get(column.kind, "level") for column in columns]
        spread = {each: cells.spread(values[each]) for each in set(fields)}
        for place, name in enumerate(cells.names):
            self.values[name] = spread[fields[place]][place]
        for place, token, count in values.filter("missing").select("column", "cell", "count").iter_rows():
            self.missing_tokens[cells.names[place]][token] = count
        if not self.table.serial_days:
            serial = values.filter(pl.col("date").is_not_null(), kind="date").filter(
                pl.col("day_first").is_null() & pl.col("month_first").is_null()
            )
            for place, cell in (
                serial.unique("column", keep="first", maintain_order=True)
                .select("column", "cell")
                .iter_rows()
            ):
                self.guesses.add(_SERIAL_READING, columns[place], cell)
        misfits = values.filter("misfit").group_by("column")
        for place, count, examples in misfits.agg(pl.sum("count"), pl.col("cell").head(3)).iter_rows():
            self.misfits[cells.names[place]] = Misfit(count, tuple(examples))
        return values

    def typed(self, columns: Sequence[Column]) -> ParsedTable:
        names = [column.name for column in columns]
        return ParsedTable(
            tuple(columns),
            pl.DataFrame({name: self.values[name] for name in names} or None, height=self.table.frame.height),
            {name: self.misfits[name] for name in names if name in self.misfits},
            {name: self.missing_tokens[name] for name in names if self.missing_tokens[name]},
            self.guesses.notes(),
        )


def _normalize_times(cells: pl.Series) -> pl.Series:
    """A duration as seconds, and a moment without its time zone, in UTC."""
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / 1e6
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return cells


def _without_tokens(cells: pl.Series, tokens: Sequence[str]) -> tuple[pl.Series, dict[str, int]]:
    """The column with the user's missing tokens made null, and how often each occurred."""
    if not tokens:
        return cells, {}
    cells = cells if cells.dtype.is_numeric() else _text(cells).str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False)
    counts = {}
    for token, number in marks_of_gaps(tokens).items():
        found = cells.cast(pl.String) == token if number is None else numbers == number
        found = found.fill_null(False) & cells.is_not_null()
        if count := int(found.sum()):
            counts[token] = count
            cells = cells.set(found, None)
    return cells, counts


@dataclass(frozen=True)
class PlainNumbers:
    """A column that a plain cast to float reads, so that it can skip the slower parsing of each cell."""

    values: pl.Series
    largest: float
    varied: bool  # more than two distinct values
    missing_tokens: dict[str, int]


def _plain_numbers(columns: Mapping[str, pl.Series]) -> dict[str, PlainNumbers]:
    """Those columns in which each cell is missing, or a usable number with no leading zero."""
    if not columns:
        return {}
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns.values())})
    numbers = frame.select(pl.all().cast(pl.Float64, strict=False))
    padded = frame.select(pl.col(pl.String).str.contains(LEADING_ZERO).any())
    codes = {key for key, found in zip(padded.columns, next(padded.iter_rows(), ()), strict=True) if found}
    plain = {}
    for (name, cells), values in zip(columns.items(), numbers.get_columns(), strict=True):
        if values.name in codes or values.null_count() == len(values):
            continue
        array = values.to_numpy()
        gaps = np.isnan(array)
        present = array[~gaps]
        if not len(present):
            continue
        low, high = present.min(), present.max()
        if max(-low, high) > LARGEST:
            continue
        tokens: dict[str, int] = {}
        if len(present) + cells.null_count() < len(cells):
            unread = cells.gather(np.flatnonzero(gaps)).drop_nulls().cast(pl.String)
            distinct = sorted(unread.unique().head(len(MISSING_TOKENS)))
            if not all(cell.lower() in MISSING_TOKENS for cell in distinct):
                continue
            tokens = {token: int((unread == token).sum()) for token in distinct}
            values = values.fill_nan(None)
        varied = bool(((present > low) & (present < high)).any())
        plain[name] = PlainNumbers(values, float(max(-low, high)), varied, tokens)
    return plain


@dataclass(frozen=True)
class DistinctCells:
    """A batch of columns, reduced to their distinct cells so that each is parsed once."""

    names: Sequence[str]
    # Every cell, column after column: `column` (a position in `names`) and `cell`.
    stacked: pl.DataFrame
    # One row for each distinct cell of each column: also its `count`, whether it is a `token` that could
    # mean missing, and its readings as a number, a date and a time.
    distinct: pl.DataFrame

    def spread(self, values: pl.Series) -> list[pl.Series]:
        """One value for each distinct cell in, whole columns out."""
        lookup = self.distinct.select("column", "cell").with_columns(value=values)
        every = self.stacked.join(lookup, on=["column", "cell"], how="left", maintain_order="left")["value"]
        rows = len(every) // len(self.names)
        return [every.slice(place * rows, rows) for place in range(len(self.names))]


def batches_of_cells(columns: Mapping[str, pl.Series]) -> Iterator[DistinctCells]:
    names = list(columns)
    rows = len(columns[names[0]]) if names else 0
    size = max(1, _CELLS_PARSED_AT_ONCE // max(rows, 1))
    for start in range(0, len(names), size):
        batch = names[start : start + size]
        cell = pl.concat(
            [_text(columns[name]).alias("cell") for name in batch], rechunk=True
        ).str.strip_chars()
        stacked = pl.DataFrame({"column": np.repeat(np.arange(len(batch)), rows), "cell": cell})
        distinct = (
            stacked.group_by("column", "cell", maintain_order=True).len("count").filter(pl.col("cell") != "")
        )
        cell = distinct["cell"]
        distinct = distinct.with_columns(token=pl.col("cell").str.to_lowercase().is_in(MISSING_TOKENS))
        dates = date_readings(cell)
        readings = [*number_readings(cell), *dates, *time_readings(cell, dates["day_first"])]
        yield DistinctCells(batch, stacked, distinct.hstack(readings))


def _text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        return pl.Series([as_text(value) for value in cells.to_list()], dtype=pl.String)
    if cells.dtype.is_float():
        return with_plain_point(cells)
    # An accented letter has two encodings, and systems differ in which they write.
    return cells.cast(pl.String).str.normalize("NFC")


def _evidence(cells: DistinctCells) -> list[tuple[Evidence, Evidence, str | None]]:
    """For each column: of point or comma, of day or month first, and a date whose year has two digits."""
    cell = pl.col("cell")

    def of(*readings: str) -> pl.Expr:
        first, second = map(pl.col, readings)
        only = [first.is_not_null() & second.is_null(), second.is_not_null() & first.is_null()]
        counts = [pl.col("count").filter(each).sum() for each in only]
        examples = [cell.filter(each).first() for each in (*only, first != second)]
        named = zip(Evidence._fields, counts + examples, strict=True)
        return pl.struct([each.alias(name) for name, each in named]).alias(readings[0])

    dated = pl.coalesce("day_first", "month_first").is_not_null()
    short = cells.distinct.with_columns(short=dated & ~cell.str.contains("[0-9]{4}"))
    found = short.group_by("column").agg(
        of("point", "comma"), of("day_first", "month_first"), cell.filter("short").first()
    )
    evidence: list[tuple[Evidence, Evidence, str | None]] = [(Evidence(), Evidence(), None)] * len(
        cells.names
    )
    for place, numbers, dates, short_year in found.iter_rows():
        evidence[place] = Evidence(**numbers), Evidence(**dates), short_year
    return evidence


def _file_decimal(table: Table) -> str | None:
    """The decimal mark of a table's text, where its first rows show one and not the other."""
    first = table.frame.head(max(1, CELLS_THAT_SHOW_A_MARK // max(1, table.frame.width))).get_columns()
    texts = [cells for cells in first if cells.dtype == pl.String and cells.name not in table.point_columns]
    if not texts:
        return None
    cells = pl.concat(texts, rechunk=True).alias("cell")
    readings = number_readings(cells).with_columns(cell=cells, column=pl.int_range(pl.len()) // len(texts[0]))
    # Among categories, "1,2" is a list and shows nothing.
    among_numbers = (pl.coalesce("point", "comma").count() * 2 > pl.col("cell").count()).over("column")
    readings = readings.filter(among_numbers)
    point, comma = readings["point"].is_not_null(), readings["comma"].is_not_null()
    marks = [mark for mark, shown in ((".", point & ~comma), (",", comma & ~point)) if shown.any()]
    return marks[0] if len(marks) == 1 else None


def read_values(distinct: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Adds each distinct cell's `number`, `date` and `level`, and whether it is `missing` or a `misfit`.

    Ordinary numbers, dates and texts are taken in bulk. Every other cell is put to its `CellReader`.
    """
    readers = [CellReader(column) for column in columns]
    rules = pl.DataFrame(
        {
            "kind": [column.kind for column in columns],
            "is_number": [column.kind == "continuous" and column.spelling != "time" for column in columns],
            "as_written": [reader.as_written for reader in readers],
            "decimal": [column.decimal for column in columns],
            "limit": [column.limit for column in columns],
            "takes_day_first": [column.day_first for column in columns],
        }
    )
    frame = distinct.hstack(rules[distinct["column"]])
    number = _either(pl.col("decimal") == ",", "comma", "point")
    settled = pl.col("decimal").is_in([".", ","]) | (pl.col("point") == pl.col("comma")).fill_null(True)
    ordinary = pl.col("is_number") & settled & ~pl.col("percent") & (number.abs() <= pl.col("limit"))
    values = frame.select(
        number=pl.when(ordinary).then(number),
        date=pl.when(kind="date").then(_either(pl.col("takes_day_first"), "day_first", "month_first")),
        level=pl.when(pl.col("as_written") & ~pl.col("token")).then("cell"),
        missing=False,
        misfit=False,
    )

    def read(place: int, cell: str) -> tuple:
        value, misfit, _ = readers[place].read(cell)
        typed = (value if isinstance(value, kind) else None for kind in (float, datetime, str))
        return *typed, value is None and not misfit, misfit

    others = values.select(pl.all_horizontal(pl.col("number", "date", "level").is_null())).to_series()
    return frame.hstack(with_each(values, others, read, frame["column"], frame["cell"]))


def _either(prefer_first: pl.Expr, first: str, second: str) -> pl.Expr:
    return pl.when(prefer_first).then(pl.coalesce(first, second)).otherwise(pl.coalesce(second, first))
