"""Rows that come as dicts, parsed by a model's columns with no frame library."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tenfold.data.cells import (
    CELLS_THAT_SHOW_A_MARK,
    CellReader,
    Evidence,
    Guesses,
    Misfit,
    Value,
    cell_text,
    marks_of_gaps,
    plain_number,
    unit_ending,
    with_saved_mark,
)
from tenfold.data.columns import Column
from tenfold.data.header import Header, source_names
from tenfold.data.spellings import compiled, date_reading, number_reading

Record = Mapping[Any, Any]


class ParsedRecords(NamedTuple):
    rows: list[list[Value]]
    misfits: dict[str, Misfit]
    notes: tuple[str, ...]


class RecordParser:
    """Gives what `parse_columns` gives for a frame of the same rows."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._names = dict.fromkeys(column.name for column in columns)
        self._own_keys = list(self._names)
        self._mixed_marks = len({column.decimal for column in columns if column.spelling == "number"}) > 1
        self._fields = [_Field(column) for column in columns]

    def keys(self, records: Sequence[Record]) -> tuple[list[Any], list[str]]:
        """The key of each column, and the columns that no record has."""
        if self._names.keys() <= records[0].keys():
            return self._own_keys, []
        keys = {str(key) or f"column {at}": key for at, key in enumerate(_keys(records), start=1)}
        found = source_names(self._names, Header(keys).match)
        return [keys[each] for each in found.values()], [name for name in self._names if name not in found]

    def parse(self, records: Sequence[Record], keys: Sequence[Any]) -> ParsedRecords:
        rows, ambiguous, misfits = [], set(), dict[int, list[str]]()
        for record in records:
            row: list[Value] = []
            for field, key in zip(self._fields, keys, strict=True):
                cell: Any = record.get(key)
                if type(cell) in (int, float) and abs(cell) <= field.largest_plain:
                    row.append(float(cell))
                    continue
                text = field.text(cell)
                value, misfit, depends = field.read(text) if text else (None, False, False)
                if misfit:
                    misfits.setdefault(len(row), []).append(text)
                if depends:
                    ambiguous.add(len(row))
                row.append(value)
            rows.append(row)
        return ParsedRecords(
            rows,
            {
                self.columns[at].name: Misfit(len(cells), tuple(dict.fromkeys(cells))[:3])
                for at, cells in sorted(misfits.items())
            },
            self._notes(records, keys, sorted(ambiguous)) if ambiguous else (),
        )

    def _notes(self, records: Sequence[Record], keys: Sequence[Any], places: list[int]) -> tuple[str, ...]:
        guesses, mark = Guesses(), None
        if not self._mixed_marks and any(self.columns[at].holds_numbers for at in places):
            mark = _shown_mark(records)
        for at in places:
            column, cells = self.columns[at], (self._fields[at].text(each.get(keys[at])) for each in records)
            if column.holds_numbers:
                guesses.saved_mark(column, Evidence.of(cells, number_reading), mark)
            else:
                guesses.saved_order(column, Evidence.of(cells, date_reading))
        return guesses.notes()


class _Field:
    def __init__(self, column: Column) -> None:
        self.read = CellReader(with_saved_mark(column)).read
        self._marks = marks_of_gaps(column.missing)
        self._unit = column.unit and unit_ending(re.escape(column.unit))
        # A Python number up to this size is its own value.
        self.largest_plain = column.limit if column.kind == "continuous" and not column.missing else -1

    def text(self, cell: Any) -> str:
        """Empty for a gap, and without its unit."""
        text = "" if cell is None else cell_text(cell)
        if self._marks:
            number = plain_number(text)
            if text in self._marks or (number is not None and number in self._marks.values()):
                return ""
        return compiled(self._unit).sub(r"\1", text) if self._unit else text


def _keys(records: Sequence[Record]) -> list[Any]:
    return list(dict.fromkeys(key for record in records for key in record))


def _shown_mark(records: Sequence[Record]) -> str | None:
    """The decimal mark of the text in the first rows, where they show one and not the other."""
    keys, marks = _keys(records), set()
    for key in keys:
        cells = [record.get(key) for record in records[: max(1, CELLS_THAT_SHOW_A_MARK // len(keys))]]
        if not any(isinstance(cell, str) for cell in cells):
            continue
        texts = (cell if type(cell) is str else cell_text(cell) or None for cell in cells)
        readings = [number_reading(text)[:2] for text in texts if text is not None]
        numbers = [each for each in readings if each != (None, None)]
        if len(numbers) * 2 > len(readings):  # among categories, "1,2" is a list and shows nothing
            marks |= {"." if comma is None else "," for point, comma in numbers if None in (point, comma)}
    return marks.pop() if len(marks) == 1 else None
