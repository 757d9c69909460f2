"""Excel workbooks."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from tenfold.data import layout
from tenfold.data.files import File
from tenfold.data.filled import ADDED_SHEETS
from tenfold.data.source import Source
from tenfold.data.spellings import with_plain_point
from tenfold.data.table import ReadOptions, Table, check_expanded, check_unpacked, has_names
from tenfold.errors import TenfoldError, counted, listing, suggestion

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip (xlsx) and an OLE file (xls)
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
# A formula whose result is an empty text has the type "str".
_UNCOMPUTED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="([A-Z]+\d+)"[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ERROR_VALUE = re.compile(
    rb'(\st="e"[^>/]*>(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</(?:\w+:)?f>)?)?<(?:\w+:)?v>)[^<]*'
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):([A-Z]{1,3})(\d{1,9})"')

Span = tuple[range, range]  # the rows and the columns of a merged cell


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if isinstance(data, File) and (data.suffix == ".xlsx" or data.start.startswith(_STARTS)):
        return data.held(_read)
    return None


def _read(file: File) -> Table:
    import fastexcel

    name, content, options = file.name, file.content(), file.options
    try:
        _check_size(name, content)
        try:
            return _table(name, fastexcel.read_excel(content), content, options)
        except fastexcel.CalamineError as error:
            if "cell error value" not in str(error):
                raise
            content = _with_known_errors(content)
            return _table(name, fastexcel.read_excel(content), content, options)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TenfoldError(
            f"{name} cannot be read as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx with no password, or as CSV."
        ) from error


def _table(name: str, book: ExcelReader, content: bytes, options: ReadOptions) -> Table:
    sheet = _named_sheet(name, book, options.sheet) if options.sheet else _first_table(book, options)
    source = _sheet_xml(content, book.sheet_names.index(sheet))
    (grid, is_number), uncomputed = _cells(book, sheet), _uncomputed(name, source)
    if grid.is_empty():
        raise TenfoldError(
            f'Sheet "{sheet}" of {name} is empty. Name a sheet that holds a table with `--sheet`. '
            f"{uncomputed}".strip()
        )
    position = layout.header_position(grid.head(layout.SAMPLE_ROWS).rows(), options)
    start = position + options.header + (options.skip or 0)
    grid, numeric = _with_plain_points(grid, is_number, start)
    # The grid starts at the first row and the first column that hold a value.
    whole = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    above, before = whole.height - grid.height, whole.selected_columns[0].absolute_index
    spans = _merged_spans(source, grid, above, before)
    comments = _comment_rows(grid, spans, start)
    # Above the data, a title or a name that spans columns is not repeated.
    grid = _unmerged(
        grid,
        [
            (rows, places if rows[0] >= start else places[:1])
            for rows, places in spans
            if rows[-1] >= position
        ],
    )
    top: list[layout.Row] = (
        [*grid.head(position + 1).rows()] if options.header else [layout.numbered_header(grid.width)]
    )
    numbers = (above + 1 + np.flatnonzero(~comments.to_numpy()))[start:]
    table = layout.table_under(name, top, grid.filter(~comments).slice(start), numbers, options, before)
    table = layout.in_sheet(table, above + position + 1, whole.height, sheet)
    if comments.any():
        table = layout.with_row_note(table, layout.COMMENTS_NOTE)
    notes = table.notes
    if any(rows[0] >= start and not comments[rows[0]] for rows, _ in spans):
        notes = (*notes, "Read a merged cell's value in each row and column that it spans.")
    if not options.sheet and (others := [other for other in _own_sheets(book) if other != sheet]):
        notes = (f'Read sheet "{sheet}", not {listing(others)}. `--sheet` chooses another.', *notes)
    doubts = (f"{uncomputed} They were read as empty.",) if uncomputed else ()
    titles = (layout.column_name(top[-1][place]) for place in numeric)
    return replace(
        table, notes=(*notes, *doubts), doubts=(*table.doubts, *doubts), point_columns=frozenset(titles)
    )


def _with_known_errors(content: bytes) -> bytes:
    """With #N/A for each error value, since fastexcel refuses a sheet with a newer one, such as #SPILL!."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(copy, "w") as written:
        for member in dict.fromkeys(archive.namelist()):
            written.writestr(member, _ERROR_VALUE.sub(rb"\1#N/A", archive.read(member)))
    return copy.getvalue()


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _check_size(name: str, content: bytes) -> None:
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if not member.startswith("xl/worksheets/"):
                continue
            # The whole rectangle is allocated, so one stray cell in a far corner would take gigabytes.
            with archive.open(member) as stream:
                extent = _EXTENT.search(stream.read(4096))
            if extent:
                check_expanded(f"A sheet of {name}", int(extent[2]), _column_number(extent[1]))


def _sheet_xml(content: bytes, sheet: int) -> bytes:
    """For what fastexcel does not tell. An xls file has none."""
    if not content.startswith(b"PK"):
        return b""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as archive,
        suppress(KeyError, IndexError, ElementTree.ParseError),
    ):
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        link = [value for key, value in sheets[sheet].items() if key.endswith("}id")]
        targets = [each.attrib["Target"] for each in links if each.get("Id") in link]
        return archive.read(posixpath.join("/xl", targets[0]).lstrip("/"))
    return b""


def _uncomputed(name: str, source: bytes) -> str:
    """A message if the sheet has formulas with no stored value, as a program that only writes leaves them."""
    if not (cells := _UNCOMPUTED.findall(source)):
        return ""
    return (
        f"{name} has {counted(len(cells), 'formula')} with no stored value, first in cell "
        f"{cells[0].decode()}. Open it in a spreadsheet program and save it, which computes them."
    )


def _named_sheet(name: str, book: ExcelReader, typed: str) -> str:
    typed = str(typed)
    for sheet in book.sheet_names:
        if sheet.casefold() == typed.casefold():
            return sheet
    if typed.isdecimal() and 1 <= int(typed) <= len(book.sheet_names):
        return book.sheet_names[int(typed) - 1]
    raise TenfoldError(f'{name} has no sheet "{typed}". {suggestion(typed, book.sheet_names, "--sheet")}')


def _own_sheets(book: ExcelReader) -> list[str]:
    return [sheet for sheet in book.sheet_names if sheet not in ADDED_SHEETS] or book.sheet_names


def _first_table(book: ExcelReader, options: ReadOptions) -> str:
    """The first visible sheet with the expected columns, else the first that is more than a cover note."""
    if len(sheets := _own_sheets(book)) == 1:
        return sheets[0]
    tables = []
    for sheet in sheets:
        loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
        if loaded.visible != "visible" or not loaded.width or loaded.height < 2:
            continue
        rows = loaded.to_polars().head(layout.SAMPLE_ROWS).rows()
        header = rows[layout.header_position(rows, options)]
        if (loaded.width > 1 or layout.is_expected_header(header, options)) and has_names(
            header, options.expected
        ):
            return sheet
        if loaded.width > 1:
            tables.append(sheet)
    return (tables or sheets)[0]


def _cells(book: ExcelReader, sheet: str) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The cells as text, and for each column which of them are stored as numbers."""
    texts = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    # Any stored number has a truth value, and no text has.
    truths = book.load_sheet(sheet, header_row=None, dtypes="boolean").to_polars()
    exact, is_number = [], []
    for text, number, truth in zip(texts, numbers, truths, strict=True):
        shown = text.cast(pl.Float64, strict=False)
        # As text, fastexcel rounds numbers to nine decimals. The lost digits come from the second reading.
        rounded = (shown != number).fill_null(False)
        exact.append(number.cast(pl.String).zip_with(rounded, text).str.strip_suffix(" 00:00:00"))
        is_number.append(shown.is_not_null() & truth.is_not_null())
    return pl.DataFrame(exact), is_number


def _with_plain_points(
    grid: pl.DataFrame, is_number: list[pl.Series], start: int
) -> tuple[pl.DataFrame, list[int]]:
    """Also gives the columns of stored numbers alone. In the others, each number must show its own mark."""
    columns, numeric = grid.get_columns(), []
    below = pl.int_range(grid.height, eager=True) >= start
    for place, cells in enumerate(columns):
        stored = is_number[place] & below
        if stored.any() and stored.sum() == cells.slice(start).count():
            numeric.append(place)
        elif stored.any():
            columns[place] = with_plain_point(cells).zip_with(stored, cells)
    return pl.DataFrame(columns), numeric


def _merged_spans(source: bytes, grid: pl.DataFrame, above: int, before: int) -> list[Span]:
    """Those that hold a value, within the grid, which has so many rows above it and columns before it."""
    spans = [
        (
            range(int(top) - 1 - above, min(int(bottom) - above, grid.height)),
            range(_column_number(left) - 1 - before, min(_column_number(right) - before, grid.width)),
        )
        for left, top, right, bottom in _MERGED.findall(source)
    ]
    return [
        (rows, places)
        for rows, places in spans
        if rows and places and min(rows[0], places[0]) >= 0 and grid.item(rows[0], places[0]) is not None
    ]


def _comment_rows(grid: pl.DataFrame, spans: list[Span], start: int) -> pl.Series:
    """Rows among the data with a single text, which has a comment mark or is merged across columns."""
    filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    comments = pl.repeat(False, grid.height, eager=True)
    if grid.width > 1:
        comments = (filled == 1) & grid.to_series().str.contains(layout.REMARK.pattern).fill_null(False)
    for rows, places in spans:
        if len(places) > 1 and filled[rows[0] : rows[-1] + 1].sum() == 1:
            comments = comments.scatter(list(rows), True)
    return comments & (pl.int_range(grid.height, eager=True) >= start)


def _unmerged(grid: pl.DataFrame, spans: list[Span]) -> pl.DataFrame:
    """A workbook stores a merged cell's value only in its top left corner."""
    columns = {
        place: grid.to_series(place).to_list() for place in {at for _, places in spans for at in places}
    }
    for rows, places in spans:
        for place in places:
            columns[place][rows.start : rows.stop] = [grid.item(rows[0], places[0])] * len(rows)
    return grid.with_columns(pl.Series(grid.columns[at], cells, pl.String) for at, cells in columns.items())
