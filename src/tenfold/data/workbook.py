"""Excel workbooks."""

import io
import posixpath
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from xml.etree import ElementTree

import fastexcel
import polars as pl

from tenfold.data import layout
from tenfold.data.table import ReadOptions, Table, check_expanded, check_unpacked
from tenfold.errors import TenfoldError, counted, listing, suggestion

_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
# A formula whose result is an empty text has the type "str".
_UNCOMPUTED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="([A-Z]+\d+)"[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    try:
        _check_size(name, content)
        book = fastexcel.read_excel(content)
        sheet = _named_sheet(name, book, options.sheet) if options.sheet else _first_table(book)
        grid, uncomputed = _cells(book, sheet), _uncomputed(name, content, book.sheet_names.index(sheet))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TenfoldError(
            f"{name} cannot be read as a workbook ({str(error).splitlines()[0]}). "
            "Save it again as xlsx with no password, or as CSV."
        ) from error
    if grid.is_empty():
        raise TenfoldError(
            f'Sheet "{sheet}" of {name} is empty. Name a sheet that holds a table with `--sheet`. '
            f"{uncomputed}".strip()
        )
    rows = grid.head(layout.SAMPLE_ROWS).rows()
    position = layout.header_position(rows, options)
    top: list[layout.Row] = (
        [*rows[: position + 1]] if options.header else [layout.numbered_header(grid.width)]
    )
    body = grid.slice(position + options.header + (options.skip or 0))
    table = layout.table_under(name, top, body, options)
    notes = table.notes
    if not options.sheet and (others := [other for other in book.sheet_names if other != sheet]):
        notes = (f'Read sheet "{sheet}", not {listing(others)}. `--sheet` chooses another.', *notes)
    doubts = (f"{uncomputed} They were read as empty.",) if uncomputed else ()
    titles = (layout.column_name(top[-1][place]) for place in _number_places(book, sheet, body))
    return replace(
        table, notes=(*notes, *doubts), doubts=(*table.doubts, *doubts), point_columns=frozenset(titles)
    )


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
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1]))
                check_expanded(f"A sheet of {name}", int(extent[2]), columns)


def _uncomputed(name: str, content: bytes, sheet: int) -> str:
    """A message if the sheet has formulas with no stored value, as a program that only writes leaves them."""
    if not content.startswith(b"PK"):
        return ""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as archive,
        suppress(KeyError, IndexError, ElementTree.ParseError),
    ):
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        link = [value for key, value in sheets[sheet].items() if key.endswith("}id")][0:1]
        targets = [each.attrib["Target"] for each in links if each.get("Id") in link]
        cells = _UNCOMPUTED.findall(archive.read(posixpath.join("/xl", targets[0]).lstrip("/")))
        if cells:
            return (
                f"{name} has {counted(len(cells), 'formula')} with no stored value, first in cell "
                f"{cells[0].decode()}. Open it in a spreadsheet program and save it, which computes them."
            )
    return ""


def _named_sheet(name: str, book: fastexcel.ExcelReader, typed: str) -> str:
    typed = str(typed)
    for sheet in book.sheet_names:
        if sheet.casefold() == typed.casefold():
            return sheet
    if typed.isdecimal() and 1 <= int(typed) <= len(book.sheet_names):
        return book.sheet_names[int(typed) - 1]
    raise TenfoldError(f'{name} has no sheet "{typed}". {suggestion(typed, book.sheet_names, "--sheet")}')


def _first_table(book: fastexcel.ExcelReader) -> str:
    """The first visible sheet that is more than a cover note."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    for sheet in book.sheet_names:
        loaded = book.load_sheet(sheet, header_row=None, dtypes="string")
        if loaded.visible == "visible" and loaded.width > 1 and loaded.height > 1:
            return sheet
    return book.sheet_names[0]


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    texts = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    # As text, fastexcel rounds numbers to nine decimals. The lost digits come from the second reading.
    exact = []
    for text, number in zip(texts.get_columns(), numbers.get_columns(), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact.append(number.cast(pl.String).zip_with(rounded, text).str.strip_suffix(" 00:00:00"))
    return pl.DataFrame(exact)


def _number_places(book: fastexcel.ExcelReader, sheet: str, body: pl.DataFrame) -> list[int]:
    """The columns whose cells under the header are all stored as numbers, and not as text."""
    # Asked for the type of an empty or mixed column, fastexcel prints a warning.
    places = [
        place
        for place, cells in enumerate(body.get_columns())
        if 0 < cells.count() == cells.cast(pl.Float64, strict=False).count()
    ]
    if not places:
        return []
    above = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").height - body.height
    as_text: fastexcel.DTypeMap = {
        key: "string" for place, key in enumerate(body.columns) if place not in places
    }
    typed = book.load_sheet(sheet, header_row=None, skip_rows=above, schema_sample_rows=None, dtypes=as_text)
    return [column.index for column in typed.selected_columns if column.dtype in ("int", "float")]
