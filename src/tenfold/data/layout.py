"""Finding the table in a grid of text cells: the header, and the rows and columns that hold nothing."""

import math
import re
from collections.abc import Sequence

import polars as pl

from tenfold.data.spellings import number_readings
from tenfold.data.table import ReadOptions, Table, named_frame
from tenfold.errors import counted, listing

SAMPLE_ROWS = 100  # the header and the separator are judged by this many rows; a rule of thumb
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_INDEX_NAMES = ("", "Unnamed: 0")  # as pandas writes its index, and reads it back

Row = Sequence[str | None]


def header_position(rows: Sequence[Row]) -> int:
    """Which of a grid's first rows is the header. Those above it are blank, or a title."""
    filled = [[place for place, cell in enumerate(row) if cell and cell.strip()] for row in rows]
    used = [position for position, places in enumerate(filled) if places]
    if not used:
        return 0
    width = sorted(len(filled[position]) for position in used)[len(used) * 3 // 4]
    left = min(filled[position][0] for position in used)
    for position in used:
        places = filled[position]
        beside_index = places[0] == left + 1 and len(places) == width - 1
        stands_apart = position + 1 < len(rows) and not filled[position + 1] and len(places) < width
        remark = (rows[position][places[0]] or "").startswith("# ") and len(places) < width
        if beside_index or not (len(places) <= width / 2 or stands_apart or remark):
            numbers = sum(bool(_NUMBER.fullmatch((rows[position][place] or "").strip())) for place in places)
            # A row of numbers is data, so what looked like a title was a header with gaps.
            return used[0] if numbers * 2 >= len(places) else position
    return used[0]


def table_under(name: str, top: Sequence[Row], body: pl.DataFrame, options: ReadOptions) -> Table:
    """The body under its header's names, without empty rows, totals, empty unnamed columns or a row index.

    `top` holds the rows above the body, of which the last is the header.
    """
    *above, header = top
    lines = sum(any(cell and cell.strip() for cell in row) for row in above)
    notes = [f"Skipped {counted(lines, 'line')} above the header."] if lines else []
    body, row_notes = (_trimmed(body), []) if options.every_row else _data_rows(_trimmed(body))
    notes += row_notes
    titles = [column_name(title) for title in header]
    titles += [""] * (body.width - len(titles))
    used = [
        (place, title, cells)
        for place, (title, cells) in enumerate(zip(titles, body.get_columns(), strict=True), start=1)
        if title or cells.null_count() < body.height
    ]
    if len(used) > 1 and used[0][1] in _INDEX_NAMES and _is_row_index(used[0][2]):
        notes.append("Left out the first column, which has no name and numbers the rows.")
        used = used[1:]
    names = [title or f"column {place}" for place, title, _ in used]
    if unnamed := [f"column {place}" for place, title, _ in used if not title]:
        notes.append(f"Columns with no name are called by their place: {listing(unnamed)}.")
    if sum(bool(_NUMBER.fullmatch(title)) for title in names) * 2 > len(names):
        note = "The first row was taken as the header, though it holds numbers. Add one if it is data."
        notes.append(note)
        row_notes.append(note)
    frame = named_frame(name, names, [cells for _, _, cells in used])
    return Table(name, frame, options, tuple(notes), row_notes=tuple(row_notes))


def column_name(title: str | None) -> str:
    return " ".join((title or "").strip().splitlines())


def _trimmed(grid: pl.DataFrame) -> pl.DataFrame:
    """Text cells without the spaces around them, and null where nothing is left."""
    cells = pl.col(pl.String).str.strip_chars()
    return grid.with_columns(pl.when(cells != "").then(cells).name.keep())


def _data_rows(body: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows that are neither empty nor totals, and notes on the others."""
    notes = []
    if all(body.null_count().row(0)):
        kept = body.filter(pl.any_horizontal(pl.all().is_not_null()))
        if kept.height < body.height:
            notes.append(f"Skipped {counted(body.height - kept.height, 'empty row')}.")
        body = kept
    if _ends_in_totals(body):
        notes.append("Left out the last row, which holds totals.")
        body = body.head(-1)
    return body, notes


def _ends_in_totals(body: pl.DataFrame) -> bool:
    """Whether the last row is a word such as "Total" beside numbers, one of them the sum of its column."""
    cells = [(place, cell) for place, cell in enumerate(body.row(-1)) if cell] if body.height > 2 else []
    if not cells or not _TOTAL.fullmatch(cells[0][1]) or any(cell[0].isalpha() for _, cell in cells[1:]):
        return False
    for place, _ in cells[1:]:
        for numbers in number_readings(body.to_series(place)).select("point", "comma"):
            if numbers[-1] and math.isclose(numbers.head(-1).sum(), numbers[-1], rel_tol=1e-6):
                return True
    return False


def _is_row_index(cells: pl.Series) -> bool:
    return bool(cells.cast(pl.Int64, strict=False).drop_nulls().n_unique() == len(cells))
