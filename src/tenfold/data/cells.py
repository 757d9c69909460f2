"""What one cell means in its column. A table's parser and the reader of dicts both ask here."""

import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.spellings import (
    LEADING_ZERO,
    MISSING_TOKENS,
    TRUTH,
    compiled,
    date_reading,
    date_spelling,
    number_reading,
    number_spelling,
    plain_point,
    serial_date,
    time_reading,
)
from tenfold.errors import counted, listing

Value = float | datetime | str | None

CELLS_THAT_SHOW_A_MARK = 20_000  # the first of a table, by which its decimal mark is told
# Unicode's White_Space. Python would also strip four control characters.
SPACES = "".join(
    each for each in map(chr, range(0x3001)) if each.isspace() and each not in "\x1c\x1d\x1e\x1f"
)
# Put before the decimal mark of a column of small numbers: "1,234" and "1.234" are then both read as 1.234.
_SMALLER = "smaller"
_TOKENS = frozenset(MISSING_TOKENS)
_FLOAT = re.compile(
    r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE | re.ASCII
)
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0+)?")
_ZERO_DECIMALS = re.compile(r"(-?[0-9]+)\.0+")
_THREE_DECIMALS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}0?")


class CellReader:
    """Reads the text of a column's cells."""

    def __init__(self, column: Column) -> None:
        self.column, self._limit = column, column.limit
        self._aliases = _aliases(column)
        self._levels = frozenset(column.levels if self._aliases else ())

    @property
    def as_written(self) -> bool:
        """Whether a cell that does not look missing is its own value."""
        column = self.column
        return not (
            self._aliases or column.holds_numbers or column.kind == "date" or column.spelling == "date"
        )

    def read(self, cell: str) -> tuple[Value, bool, bool]:
        """A trimmed cell's value, whether it is a misfit, and whether it is ambiguous."""
        column = self.column
        if cell.lower() in _TOKENS and cell not in column.kept:
            return None, False, False
        level, ambiguous = cell, False
        if column.kind == "date" or column.spelling == "date":
            moment, ambiguous = self._moment(cell)
            if column.kind == "date":
                return moment, moment is None, ambiguous
            if moment and column.kind in KINDS_WITH_LEVELS:
                level = date_spelling(moment)
        elif column.holds_numbers:
            number, ambiguous = self._number(cell)
            usable = number is not None and abs(number) <= self._limit
            if column.kind == "continuous":
                return number if usable else None, not usable, ambiguous
            if number is not None and usable:
                level = number_spelling(number, cell)
            # An integer too large to be a quantity can still be a category.
            elif number is not None and not (cell.isascii() and cell.isdigit()):
                return None, True, ambiguous
        if self._aliases and level not in self._levels:
            whole = _ZERO_DECIMALS.fullmatch(level)
            level = self._aliases.get(whole[1] if whole else level.lower(), level)
        return level, False, ambiguous

    def _written(self, cell: str) -> tuple[float | None, bool, bool]:
        """Its number, whether that is a per cent, and whether it depends on the decimal mark."""
        point, comma, percent = number_reading(cell)
        if point is None or comma is None:
            return comma if point is None else point, percent, False
        decimal = self.column.decimal
        by_size = decimal.startswith(_SMALLER) and not percent
        by_comma = abs(comma) < abs(point) if by_size else decimal.endswith(",")
        return comma if by_comma else point, percent, point != comma

    def _number(self, cell: str) -> tuple[float | None, bool]:
        if (
            self.column.spelling == "time"
            and (seconds := time_reading(cell, date_reading(cell)[0])) is not None
        ):
            return seconds, False
        number, percent, ambiguous = self._written(cell)
        # Beside 0.3, "12%" is 0.12. Beside 30 it is 12.
        return number / 100 if number and percent and self.column.largest <= 1 else number, ambiguous

    def _moment(self, cell: str) -> tuple[datetime | None, bool]:
        day_first, month_first = date_reading(cell)
        if day_first and month_first:
            return day_first if self.column.day_first else month_first, day_first != month_first
        if moment := day_first or month_first:
            return moment, False
        number = self._written(cell)[0]
        return None if number is None else serial_date(number), False


def _aliases(column: Column) -> dict[str, str]:
    """The level that other formats mean by a spelling, given in lower case and without a trailing ".0"."""
    truths = TRUTH | {"1": True, "0": False}
    if column.spelling == "boolean":
        pair = ("no", "yes") if {"no", "yes"} & set(column.levels) else ("false", "true")
        aliases = {word: pair[truth] for word, truth in truths.items()}
    elif column.spelling == "number":
        aliases = (
            {word: str(int(truth)) for word, truth in TRUTH.items()} if column.levels == ("0", "1") else {}
        )
    else:
        keys = {
            level: str(int(level.partition(".")[0])) if level[-1].isdigit() else level.lower()
            for level in column.levels
            if _WHOLE_NUMBER.fullmatch(level) or level.lower() in ("true", "false")
        }
        # A stored number may or may not have been given a fourth decimal.
        keys |= {
            level: level[:-1] if len(level.partition(".")[2]) > 3 else f"{level}0"
            for level in column.levels
            if level not in keys and _THREE_DECIMALS.fullmatch(level)
        }
        uses = Counter(keys.values())
        aliases = {key: level for level, key in keys.items() if uses[key] == 1}
    return aliases | {code.lower(): level for code, level in column.codes}


def with_saved_mark(column: Column) -> Column:
    """A model's column as it reads a cell such as "1,234"."""
    small = column.holds_numbers and column.largest < 1000
    return replace(column, decimal=_SMALLER + column.decimal) if small else column


def marks_of_gaps(tokens: Iterable[str]) -> dict[str, float | None]:
    """The user's missing tokens, each with its number if it is one: -999 is also -999.0, and 007 is not 7."""
    trimmed = (token.strip() for token in tokens)
    return {token: None if compiled(LEADING_ZERO).match(token) else plain_number(token) for token in trimmed}


def plain_number(text: str) -> float | None:
    return float(text) if _FLOAT.fullmatch(text) else None


def unit_ending(escaped_unit: str) -> str:
    return rf"([0-9])\s*{escaped_unit}\s*$"


@dataclass(frozen=True)
class Misfit:
    """The cells of a column that did not fit its kind, and so are missing."""

    count: int
    examples: tuple[str, ...]


class Evidence(NamedTuple):
    """Of two dialects, how many of a column's cells fit only the first or the second, with examples."""

    first: int = 0
    second: int = 0
    first_example: str | None = None
    second_example: str | None = None
    ambiguous: str | None = None  # a cell that they read differently

    @classmethod
    def of(cls, cells: Iterable[str], reading: Callable[[str], tuple]) -> "Evidence":
        firsts, seconds, ambiguous = list[str](), list[str](), None
        for cell in cells:
            first, second = reading(cell)[:2]
            if (first is None) != (second is None):
                (firsts if second is None else seconds).append(cell)
            elif first != second:
                ambiguous = ambiguous or cell
        return cls(len(firsts), len(seconds), next(iter(firsts), None), next(iter(seconds), None), ambiguous)


class Guesses:
    """How ambiguous cells were read, for the user to know."""

    def __init__(self) -> None:
        self._cells: dict[str, dict[str, str]] = {}

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f'Read cells such as "{next(iter(cells.values()))}" in {listing(cells)} {reading}'
            for reading, cells in self._cells.items()
        )

    def saved_mark(self, column: Column, numbers: Evidence, file_decimal: str | None) -> None:
        """A model's decimal mark is noted unless the cells bear it out."""
        cell = numbers.ambiguous or ""
        mark = ("," if "," in cell else ".") if column.largest < 1000 and "%" not in cell else column.decimal
        own, other = (numbers.first, numbers.second) if mark == "." else (numbers.second, numbers.first)
        agreed = own > other or file_decimal == mark or (mark in cell and mark == column.decimal)
        if not agreed or other > own or (not own and file_decimal not in (None, mark)):
            self.mark(column, mark, cell)

    def saved_order(self, column: Column, dates: Evidence) -> None:
        if not column.order_known or (dates.second if column.day_first else dates.first):
            self.order(column, dates)

    def mark(self, column: Column, decimal: str, cell: str) -> None:
        role = "a decimal mark" if decimal in cell else "a thousands separator"
        other = "," if decimal == "." else "."
        self.add(f"as having {role}. If that is wrong, give `--decimal {other}`.", column, cell)

    def order(self, column: Column, dates: Evidence) -> None:
        first, second, option = ("day", "month", "mdy") if column.day_first else ("month", "day", "dmy")
        other, stray = (
            (dates.second, dates.second_example) if column.day_first else (dates.first, dates.first_example)
        )
        but = (
            f', though {counted(other, "cell")} ("{stray}") can only have the {second} first' if other else ""
        )
        reading = f"with the {first} first{but}. If that is wrong, give `--dates {option}`."
        self.add(reading, column, dates.ambiguous or "")

    def add(self, reading: str, column: Column, cell: str) -> None:
        self._cells.setdefault(reading, {})[column.name] = cell


def cell_text(value: Any) -> str:
    """A Python value as the trimmed cell that a frame would hold. A gap is empty."""
    text = value if type(value) is str and value.isascii() else stored_text(python_value(value)) or ""
    # An accented letter has two encodings, and systems differ in which they write.
    return (text if text.isascii() else unicodedata.normalize("NFC", text)).strip(SPACES)


def stored_text(value: Any) -> str | None:
    """A `python_value` as a column of its own type would spell it."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if type(value) is float:
        return plain_point(value)
    if type(value) is datetime:
        return value.isoformat(" ", "microseconds")
    text = as_text(value)
    return text and text.encode(errors="replace").decode()  # half a surrogate pair is no text


def python_value(value: Any) -> Any:
    if type(value) is str:
        return value
    if is_pandas(value, "Period"):
        value = value.start_time
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        return datetime.combine(moment.date(), moment.time())
    return value


def as_text(value: Any) -> str | None:
    """A Python value as a file would spell it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    return str(value)


def is_pandas(value: Any, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, name) for name in classes))
