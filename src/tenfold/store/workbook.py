"""Writing xlsx workbooks, in which users' text stays text and no digit is lost."""

import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, BinaryIO, NamedTuple
from xml.sax.saxutils import escape

import openpyxl
import polars as pl
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils.datetime import to_excel

from tenfold.data.memory import check_memory
from tenfold.data.source import Source
from tenfold.data.spellings import MISSING_TOKENS
from tenfold.errors import TenfoldError
from tenfold.store.files import WORKBOOK_DATE

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS, MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
REMEDY = "End --out in .csv or .parquet."
BOLD = Font(bold=True)
# What openpyxl drops or redraws, by a part of the file or a tag in one that shows it.
_NOT_KEPT = {
    "charts (which are drawn anew, with less formatting)": rb"xl/charts/",
    "pictures": rb"xl/media/",
    "shapes and text boxes": rb"<(?:xdr:)?(?:sp|cxnSp)[ >]",
    "macros": rb"vbaProject",
    "buttons and other controls": rb"xl/(?:ctrlProps|activeX|embeddings)/",
    "slicers and timelines": rb"xl/(?:slicers|timelines)/",
    "the replies of comments": rb"xl/threadedComments/",
    "connections to other data": rb"xl/connections|xl/model/",
    "sparklines": rb"<x14:sparkline",
    "newer conditional formats and drop-down lists": rb"<x14:(?:conditionalFormatting|dataValidation)\b",
}
_FORMULA_CELL = re.compile(rb'<c r="(\w+)"([^>]*)>(<f[^>]*/>|<f[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)')


class Number(NamedTuple):
    """One that was text, with the format that shows it as it was written."""

    value: float
    shown: str


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS:
        raise TenfoldError(f"A sheet holds at most {MOST_ROWS:,} rows, and this table needs more. {REMEDY}")
    if columns > MOST_COLUMNS:
        raise TenfoldError(f"A sheet holds {MOST_COLUMNS:,} columns, and this needs {columns:,}. {REMEDY}")


def check_room(name: str, cells: int) -> None:
    """A cell in openpyxl takes about five times the memory of one in a comparison."""
    check_memory(f"{name} as a workbook", 5 * cells, REMEDY)


def check_rows(source: Source) -> None:
    """Before any row is predicted. A size is an estimate, so near the limit the rows are counted."""
    if (size := source.size()) and size.rows > MOST_ROWS // 2:
        for first, table in source.batches(source.head().frame.columns[:1]):
            check_size(1 + first + table.frame.height, 1)


def write_workbook(batches: Iterable[pl.DataFrame], file: BinaryIO) -> int:
    frames, rows = [], 0
    for batch in batches:
        frames.append(batch)
        check_size(1 + (rows := rows + batch.height), batch.width)
    frame = pl.concat(frames, how="vertical_relaxed")
    columns = [cell_values(cells) for cells in frame]
    for text in (value for values in (frame.columns, *columns) for value in values if isinstance(value, str)):
        _check_length(text)  # a sheet that is being streamed cannot be abandoned cleanly
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    sheet.append([put(WriteOnlyCell(sheet), name, BOLD) for name in frame.columns])
    for row in zip(*columns, strict=True):
        sheet.append([put(WriteOnlyCell(sheet), value) for value in row])
    book.save(plain := io.BytesIO())
    _repack(plain, file, {})
    return rows


def _repack(plain: BinaryIO, file: BinaryIO, results: dict[str, dict[bytes, Any]]) -> None:
    """With the date by which tenfold knows its own file, and with the results of each sheet's formulas."""
    with zipfile.ZipFile(plain) as archive, zipfile.ZipFile(file, "w") as written:
        for name in archive.namelist():
            content = (
                _with_results(archive.read(name), results[name]) if name in results else archive.read(name)
            )
            written.writestr(zipfile.ZipInfo(name, WORKBOOK_DATE), content, zipfile.ZIP_DEFLATED)


def cell_values(cells: pl.Series) -> list[Any]:
    """A column of text becomes numbers only if all of it can be shown again as it was written."""
    cells = cells.alias("cells")
    if cells.dtype == pl.Float32:  # by its own shortest digits
        cells = cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype != pl.String:
        return cells.to_list()
    present = cells.filter(~cells.str.to_lowercase().is_in(["", *MISSING_TOKENS])).drop_nulls()
    for mark in ".,":
        plain = rf"^(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)[{mark}][0-9]+)$"
        marked = present.filter(present.str.contains(mark, literal=True))
        may_be_thousands = len(marked) and marked.str.contains(r"^-?[1-9]\d{0,2}.\d{3}$").all()
        digits = present.str.replace(r"^[-0.,]+", "").str.count_matches(r"\d")
        if present.str.contains(plain).all() and not may_be_thousands and (digits <= MOST_DIGITS).all():
            numbers = cells.str.contains(plain)
            return [
                _number(text, mark) if is_one else text for text, is_one in zip(cells, numbers, strict=True)
            ]
    return cells.to_list()


def _number(text: str, mark: str) -> Number | int:
    whole, _, decimals = text.partition(mark)
    return Number(float(f"{whole}.{decimals}"), f"0.{'0' * len(decimals)}") if decimals else int(whole)


def put(cell: Cell, value: Any, font: Font | None = None) -> Cell:
    """What Excel cannot hold as it is, such as a long number or a time with a zone, is written as text."""
    if font:
        cell.font = font
    if isinstance(value, Number):
        value, cell.number_format = value
    if isinstance(value, Decimal) and len(value.as_tuple().digits) <= MOST_DIGITS:
        value = float(value)
    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        cell.value = None
    elif isinstance(value, float) and math.isfinite(value):
        _put_digits(cell, value)
    elif _fits(value):
        cell.value = value
        if isinstance(value, int) and abs(value) >= 10**11:  # which Excel would show as 1E+11
            cell.number_format = "0"
    else:
        _check_length(text := ILLEGAL_CHARACTERS_RE.sub(lambda at: f"_x{ord(at[0]):04X}_", str(value)))
        cell.value = text
        cell.data_type = "s"
        if text.lstrip()[:1] in ("=", "+", "-", "@"):  # so that it stays text after it is edited
            cell.quotePrefix = True
    return cell


def _put_digits(cell: Cell, number: float) -> None:
    """openpyxl would write 16 digits, and a float may need 17."""
    cell.value = repr(number)
    cell.data_type = "n"


def _fits(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**MOST_DIGITS
    if isinstance(value, datetime.date | datetime.time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1901) > 1900
    return isinstance(value, datetime.timedelta)


def _check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise TenfoldError(
            f'A sheet\'s cell holds {MOST_CHARACTERS:,} characters, and "{text[:30]}..." has {len(text):,}. '
            + REMEDY
        )


class Workbook:
    """The user's own, or with no content a new one, to be changed and saved."""

    def __init__(self, name: str = "", content: bytes | None = None) -> None:
        self._name, self._content = name, content
        self.book = openpyxl.Workbook() if content is None else self._loaded(rich_text=True)
        check_room(name, sum(sheet.max_row * sheet.max_column for sheet in self.book.worksheets))
        self._formulas: dict[str, list[Cell]] = {}
        for sheet in self.book.worksheets:
            for cell in (cell for row in sheet.iter_rows() for cell in row):
                if cell.data_type == "f":
                    self._formulas.setdefault(sheet.title, []).append(cell)
                elif (
                    cell.data_type == "n"
                    and cell.value is not None
                    and float(f"{cell.value:.16g}") != cell.value
                ):
                    _put_digits(cell, cell.value)

    def _loaded(self, **how: bool) -> openpyxl.Workbook:
        assert self._content is not None
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # `not_kept` says it
                return openpyxl.load_workbook(io.BytesIO(self._content), **how)
        except (KeyError, ValueError, TypeError, OSError, SyntaxError, IndexError) as error:
            raise TenfoldError(
                f"{self._name} cannot be copied with its formats ({str(error).splitlines()[0]}). Save it "
                f"again from a spreadsheet program. Or: {REMEDY}"
            ) from error

    def not_kept(self) -> list[str]:
        if self._content is None:
            return []
        with zipfile.ZipFile(io.BytesIO(self._content)) as archive:
            names = archive.namelist()
            tagged = (
                archive.read(name) for name in names if re.match(r"xl/(worksheets|drawings)/\w+\.xml", name)
            )
            parts = ["\n".join(names).encode(), *tagged]
        return [
            what
            for what, sign in _NOT_KEPT.items()
            if any(re.search(sign, part) for part in (parts[1:] if sign.startswith(b"<") else parts[:1]))
        ]

    def save(self, file: BinaryIO) -> None:
        """openpyxl drops the results of formulas. They are put back, or tenfold could not read the copy."""
        if self._formulas and self.book.calculation:  # some may depend on a label that was typed
            self.book.calculation.fullCalcOnLoad = True
        self.book.save(plain := io.BytesIO())
        _repack(plain, file, dict(self._results()))

    def _results(self) -> Iterator[tuple[str, dict[bytes, Any]]]:
        if not self._formulas:
            return
        stored = self._loaded(data_only=True)
        for sheet in self.book.worksheets:
            cells: Sequence[Cell] = self._formulas.get(sheet.title, ())
            found = {}
            for cell in (stored[sheet.title][each.coordinate] for each in cells):
                value = to_excel(cell.value, stored.epoch) if cell.data_type == "d" else cell.value
                if value is not None or cell.data_type != "n":
                    found[cell.coordinate.encode()] = cell.data_type, value
            yield sheet.path.lstrip("/"), found


def _with_results(sheet: bytes, results: dict[bytes, Any]) -> bytes:
    def restored(cell: re.Match[bytes]) -> bytes:
        if cell[1] not in results:
            return cell[0]
        kind, value = results[cell[1]]
        kind = kind if kind in "be" else "n" if kind in "nd" else "str"
        text = escape(str(int(value) if kind == "b" else "" if value is None else value))
        style = re.sub(rb' t="\w+"', b"", cell[2])
        return b'<c r="%b"%b t="%b">%b<v>%b</v>' % (cell[1], style, kind.encode(), cell[3], text.encode())

    return _FORMULA_CELL.sub(restored, sheet)
