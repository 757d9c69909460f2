"""The user's table again, with the columns of `fill` beside it and every other cell as it was."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from openpyxl.cell import MergedCell
from openpyxl.styles import Alignment, PatternFill
from openpyxl.utils import get_column_letter, quote_sheetname
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.table import TableColumn
from openpyxl.worksheet.worksheet import Worksheet

from tenfold.arrays import Array
from tenfold.data.delimited import unquoted, written_rows
from tenfold.data.files import File
from tenfold.data.filled import ADDED_SHEETS, DOUBT_SHEET, LISTED_NEXT, NEXT_SHEET, VERDICT_SHEET
from tenfold.data.table import Sheet, Table, cells_of, without_marks
from tenfold.errors import TenfoldError
from tenfold.store import workbook
from tenfold.store.files import writing
from tenfold.store.spreadsheet import kind_of, marked_as_text, marks_warning, write_table
from tenfold.store.workbook import BOLD, Number, Workbook, cell_values, put

BLUE, YELLOW, RED = (PatternFill("solid", fgColor=colour) for colour in ("DDEBF7", "FFF2CC", "F8CBAD"))
SHOWN_COLUMNS = 20  # of the table, beside a listed row


@dataclass(frozen=True, eq=False)
class FilledSheet:
    table: Table  # with the typed labels, and with its empty rows and totals
    file: File | None  # that it was read from
    labels: Sequence[str]  # its label columns
    typed: Array  # the positions of the rows whose labels were typed
    added: pl.DataFrame  # a filled column for each of `labels`, then confidence, label_next and doubt
    suggestions: pl.Series
    identifier: str | None
    verdict: Sequence[str]
    decimal: str

    def write(self, out: Path) -> list[str]:
        """Gives the warnings."""
        table, suffix = self.table, out.suffix.lower()
        # With no header, the added columns could not be told from features. Spaces cannot leave a cell empty.
        in_place = bool(self.file and table.sheet and table.sheet.header and table.separator != " ")
        if in_place and self.file and table.separator is None:
            in_place = suffix == ".xlsx" and _is_xlsx(self.file.content())
        elif in_place and self.file and suffix not in (".xlsx", self.file.suffix):
            in_place = suffix != ".parquet" and (suffix == ".tsv") == (table.separator == "\t")
        if suffix == ".xlsx":
            messages = self._write_workbook(out, in_place)
        else:
            marked = self._write_text(out) if in_place else write_table([self._frame()], out)[1]
            messages = [marks_warning(marked)] if marked else []
        moved = table.sheet and not np.array_equal(table.row_numbers, 2 + np.arange(table.frame.height))
        if table.sheet and not in_place and (moved or table.separator is None):
            lost = (
                "lines that are no rows" if table.separator else "titles, formats, formulas and other sheets"
            )
            header = "" if table.options.header else " It has a header, so read it without --no-header."
            messages.append(f"{out.name} holds the table's values alone, without any {lost}.{header}")
        return messages

    def _frame(self) -> pl.DataFrame:
        columns = self.table.frame.to_dict()
        for name in self.table.point_columns & columns.keys():  # as text, 1.234 could be read two ways
            cells = cells_of(self.table.frame, name)
            whole = cells.cast(pl.Int64, strict=False)
            numbers = whole if whole.count() == cells.count() else cells.cast(pl.Float64, strict=False)
            columns[name] = numbers if numbers.count() == cells.count() else cells
        return pl.DataFrame(columns | self.added.to_dict())

    def _places(self, sheet: Sheet, used: int) -> dict[str, int]:
        """The column of each label and each added one. Those of an earlier `fill` keep their places."""
        names = [*self.labels, *self.added.columns]
        new = [name for name in names if name not in sheet.columns]
        places = {**sheet.columns, **{name: place for place, name in enumerate(new, used + 1)}}
        return {name: places[name] for name in names}

    def _changes(self) -> Iterator[tuple[str, Array, pl.Series]]:
        """Each column that is written, with the positions and the values of its cells."""
        for name in self.labels:
            yield name, self.typed, cells_of(self.table.frame, name).gather(self.typed)
        for cells in self.added:
            yield cells.name, np.arange(len(cells)), cells.alias("cells")

    def _write_text(self, out: Path) -> int:
        table, sheet, separator = self.table, self.table.sheet, self.table.separator
        assert self.file and sheet and sheet.header and separator
        encoding = table.options.encoding or "utf-8"
        text = self.file.content().decode(encoding).removesuffix("\x1a")
        start = "\ufeff" if text.startswith("\ufeff") else ""
        lines = written_rows(text.lstrip("\ufeff"), table)
        rows = [cells for cells, _ in lines]
        header, old_header = rows[sheet.header], _folded(rows[sheet.header])
        unnamed = max(sheet.columns.values()) > len(header)  # R writes nothing above its row names
        places, numbers = self._places(sheet, max(sheet.columns.values())), table.row_numbers

        def quoted(cell: str) -> str:
            needs = separator in cell or re.search(r'["\r\n]', cell)
            return '"' + cell.replace('"', '""') + '"' if needs else cell

        width = max(len(header) + unnamed, *places.values())
        for number in numbers.tolist():
            rows[number] += [""] * (width - len(rows[number]))
        for number in np.setdiff1d(np.arange(sheet.header, len(rows)), numbers).tolist():
            if len(cells := rows[number]) == len(old_header):  # a header, or a line under one
                is_header = _folded(cells) == old_header
                cells += [""] * (width - unnamed - len(cells))
                for name in (name for name in places if is_header and name not in sheet.columns):
                    cells[places[name] - 1 - unnamed] = quoted(name)
        for name, positions, values in self._changes():
            texts = values.cast(pl.String).fill_null("")
            if name == self.added.columns[-3]:
                texts = pl.Series(
                    ["" if p is None else f"{p:.3f}".replace(".", self.decimal) for p in values]
                )
            for number, cell in zip(numbers[positions].tolist(), texts, strict=True):
                rows[number][places[name] - 1] = quoted(cell)
        plain = pl.Series([unquoted(cell) for cells in rows for cell in cells], dtype=pl.String)
        safe, marked = marked_as_text(plain)
        starts = np.cumsum([0, *map(len, rows)])
        for at in (safe != plain).arg_true():
            number = int(np.searchsorted(starts, at, side="right")) - 1
            rows[number][at - starts[number]] = quoted(safe[at])
        text = start + "".join(separator.join(cells) + end for cells, end in lines)
        try:
            content = text.encode(encoding)
        except UnicodeEncodeError as error:
            raise TenfoldError(
                f'{table.name} is in {encoding}, which cannot hold "{text[error.start]}" of a label. '
                "End --out in .xlsx."
            ) from None
        with writing(out, kind_of(out)) as file:
            file.write(content)
        return marked

    def _write_workbook(self, out: Path, in_place: bool) -> list[str]:
        table = self.table
        if not in_place:
            columns = {name: place for place, name in enumerate(table.frame.columns, 1)}
            table = table.numbered(range(2, table.frame.height + 2))
            table = replace(table, sheet=Sheet(1, columns, table.frame.height + 1))
        assert table.sheet
        workbook.check_size(table.sheet.last, max(table.sheet.columns.values()) + self.added.width)
        workbook.check_room(table.name, table.frame.height * (table.frame.width + self.added.width))
        if self.file and table.sheet.name:
            copy = Workbook(table.name, self.file.content())
            page = copy.book[table.sheet.name]
        else:
            copy = Workbook()
            page = copy.book.worksheets[0]
            self._put_table(page, table, in_place)
        places = self._put_added(page, table)
        for title in {*ADDED_SHEETS} & {*copy.book.sheetnames} - {page.title}:
            del copy.book[title]
        self._put_lists(copy.book.create_sheet, page, table, places[self.labels[0]])
        with writing(out, kind_of(out)) as file:
            copy.save(file)
        lost = "; ".join(copy.not_kept())
        return [f"{out.name} may lack some of what {table.name} has: {lost}."] if lost else []

    def _put_table(self, page: Worksheet, table: Table, as_written: bool) -> None:
        assert table.sheet and table.sheet.header
        if as_written and self.file:
            rows = [[*map(unquoted, cells)] for cells, _ in written_rows(self.file.text(), table)]
            if max(table.sheet.columns.values()) > len(rows[table.sheet.header]):
                rows[table.sheet.header].insert(0, "")
            others = np.setdiff1d(np.arange(1, len(rows)), table.row_numbers).tolist()
            lines = {number: rows[number] for number in others}
            data = [rows[number] for number in table.row_numbers.tolist()]
            columns = [
                without_marks(
                    pl.Series([row[at] if at < len(row) else None for row in data], dtype=pl.String)
                )
                for at in range(max(map(len, data)))
            ]
        else:
            lines, columns = {1: table.frame.columns}, self._frame().get_columns()[: table.frame.width]
        for number, cells in lines.items():
            for place, value in enumerate(cells, 1):
                put(page.cell(number, place), value, BOLD if number == table.sheet.header else None)
        for place, column in enumerate(columns, 1):
            for number, value in zip(table.row_numbers.tolist(), cell_values(column), strict=True):
                put(page.cell(number, place), value)
        for name, place in table.sheet.columns.items():
            _set_width(page, place, name)
        page.freeze_panes = f"A{table.sheet.header + 1}"

    def _put_added(self, page: Worksheet, table: Table) -> dict[str, int]:
        sheet, numbers = table.sheet, table.row_numbers
        assert sheet and sheet.header
        used = _last_column(page, sheet)
        places = self._places(sheet, used)
        *filled, confidence, label_next, doubt = self.added.columns
        predicted = self.added[confidence].is_not_null().to_numpy()
        colours = dict.fromkeys((*filled, confidence), (BLUE, predicted)) | {
            label_next: (YELLOW, (self.added[label_next] <= LISTED_NEXT).fill_null(False).to_numpy()),
            doubt: (RED, self.added[doubt].is_not_null().to_numpy()),
        }
        stored = {name: self._stored_labels(page, table, places[name], name) for name in self.labels}
        stored |= dict(zip(filled, stored.values(), strict=True))
        for name, positions, values in self._changes():
            place, spelt = places[name], stored.get(name, {})
            if name not in sheet.columns:
                put(page.cell(sheet.header, place), name, BOLD).fill = BLUE
                # Excel refuses a file in which two widths are given for a column.
                if not any(
                    (each.min or 0) < place <= (each.max or 0) for each in page.column_dimensions.values()
                ):
                    _set_width(page, place, name)
            for at, number, value in zip(positions, numbers[positions].tolist(), values, strict=True):
                if isinstance(cell := page.cell(number, place), MergedCell):
                    raise TenfoldError(f"Cell {cell.coordinate} of {table.name} is merged. Unmerge it first.")
                shown = Number(value, "0%") if name == confidence and value else spelt.get(value, value)
                put(cell, shown)
                if name in colours and (colours[name][1][at] or name in sheet.columns):
                    cell.fill = colours[name][0] if colours[name][1][at] else PatternFill()
        _widen_ranges(page, sheet.header, used, [name for name in places if name not in sheet.columns])
        return places

    def _stored_labels(self, page: Worksheet, table: Table, place: int, name: str) -> dict[Any, Any]:
        """Labels are read as text. Those that the sheet stores as numbers or truths are written so again."""
        cells = cells_of(table.frame, name)
        rows = np.setdiff1d(np.flatnonzero(cells.is_not_null().to_numpy()), self.typed)
        rows = rows[cells.gather(rows).is_first_distinct().to_numpy()]
        found = {cells[at]: page.cell(int(table.row_numbers[at]), place) for at in rows.tolist()}
        return {
            label: float(cell.value) if isinstance(cell.value, str) else cell.value
            for label, cell in found.items()
            if cell.data_type in ("n", "b", "d") and cell.value is not None
        }

    def _put_lists(
        self, new_page: Callable[[str], Worksheet], page: Worksheet, table: Table, place: int
    ) -> None:
        *filled, confidence, label_next, doubt = self.added.columns
        hidden = {*self.labels, *self.added.columns}
        own = [name for name in (self.identifier, *table.frame.columns) if name and name not in hidden]
        shown = {name: table.frame[name] for name in list(dict.fromkeys(own))[:SHOWN_COLUMNS]}
        where = (
            f'on the sheet "{page.title}". Click a row\'s number to go there. What is typed here is not read.'
        )
        given = {f"given {name}": table.frame[name] for name in self.labels}
        predicted = {
            f"predicted {name}": self.added[of] for name, of in zip(self.labels, filled, strict=True)
        }
        lists: list[tuple[str, str, str, Mapping[str, pl.Series]]] = [
            (NEXT_SHEET, "Label these rows", label_next, predicted | {confidence: self.added[confidence]}),
            (DOUBT_SHEET, "Look at these labels again", doubt, given | {"suggestion": self.suggestions}),
        ]
        for title, advice, rank, answers in lists:
            ranks = self.added[rank]
            rows = ranks.arg_sort(nulls_last=True).head(ranks.count()).to_numpy()
            rows, listed = rows[:LISTED_NEXT] if rank == label_next else rows, new_page(title)
            put(listed.cell(1, 1), f"{advice} {where}" if len(rows) else "There are none.")
            columns = [(rank, ranks), ("row", pl.Series(table.row_numbers)), *answers.items(), *shown.items()]
            for at, (name, cells) in enumerate(columns if len(rows) else (), 1):
                put(listed.cell(3, at), name, BOLD).fill = BLUE
                _set_width(listed, at, name)
                for line, value in enumerate(cell_values(cells.alias("cells").gather(rows)), 4):
                    put(listed.cell(line, at), Number(value, "0%") if name == confidence else value)
            for line, number in enumerate(table.row_numbers[rows].tolist(), 4):
                cell, there = listed.cell(line, 2), f"{get_column_letter(place)}{number}"
                cell.hyperlink = Hyperlink(cell.coordinate, location=f"{quote_sheetname(page.title)}!{there}")
                cell.style = "Hyperlink"
        verdict = new_page(VERDICT_SHEET)
        verdict.column_dimensions["A"].width = 110
        key = (
            "Blue cells were filled in by the model. Yellow marks the rows most worth "
            "labelling, and red the doubtful labels."
        )
        for line, text in enumerate([*self.verdict, key], 1):
            cell = put(verdict.cell(line, 1), text, BOLD if line == 1 else None)
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            verdict.row_dimensions[line].height = 6 + 15 * (len(text) // 110 + 1)


def _is_xlsx(content: bytes) -> bool:
    return content.startswith(b"PK") and "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def _folded(cells: Sequence[str]) -> list[str]:
    return [unquoted(cell.lstrip("\ufeff")).strip().lower() for cell in cells]


def _set_width(page: Worksheet, place: int, name: str) -> None:
    page.column_dimensions[get_column_letter(place)].width = min(max(len(name) + 4, 12), 40)


def _last_column(page: Worksheet, sheet: Sheet) -> int:
    """Beside the table there may be formulas with no result, or merged cells."""
    last = max(sheet.columns.values())
    beside = page.iter_rows(min_row=sheet.header, max_row=sheet.last, min_col=last + 1)
    cells = (cell for row in (beside if page.max_column > last else ()) for cell in row)
    return max([last, *(c.column for c in cells if c.value is not None or isinstance(c, MergedCell))])


def _widen_ranges(page: Worksheet, header: int, used: int, names: Sequence[str]) -> None:
    """Sorting by a filter, or in one of Excel's tables, moves only the columns within it."""
    tables = list(page.tables.values())
    for each in (page.auto_filter, *tables, *(table.autoFilter for table in tables)):
        if each is None or not each.ref or not re.fullmatch(r"[$A-Z]+[$\d]+:[$A-Z]+[$\d]+", each.ref):
            continue
        if (span := CellRange(each.ref)).min_row == header and span.max_col == used:
            span.expand(right=len(names))
            each.ref = span.coord
            if (columns := getattr(each, "tableColumns", None)) is not None:
                first = 1 + max(column.id for column in columns)
                columns.extend(TableColumn(id=at, name=name) for at, name in enumerate(names, first))
