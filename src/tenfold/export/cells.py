"""Reading a table's cell in SQL, as `predict` reads it. Text in a form that is not read here is an error."""

import re
from collections.abc import Iterable, Sequence

from tenfold.data.columns import KINDS_WITH_LEVELS, SECONDS_A_DAY, Column
from tenfold.data.spellings import MISSING_TOKENS
from tenfold.errors import TenfoldError
from tenfold.export.dialects import Dialect
from tenfold.export.inputs import INFINITIES, PLAIN_NUMBER, missing_numbers

SMALLEST_INPUT = 1e-200  # where an underflow is an error

# These have no backslash, so that every engine reads them alike.
_CURRENCY = "([$]|€|£|¥)"
_DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_MOMENT = f"{_DAY}([ T]{_CLOCK})?$"
_ZONED_MOMENT = f"{_DAY}[ T]{_CLOCK} ?(Z|[-+][0-9]{{2}}(:?[0-9]{{2}}){{0,2}})$"
_SPAN = (
    "^(([0-9]+ days? |-)?[0-9]+:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?|[0-9]+ days?"
    "|[0-9]+ ?h( [0-9]+ ?m(in)?)?|[0-9]+ ?min|PT([0-9]+H)?([0-9]+M)?([0-9]+S)?)$"
)


def when(branches: Iterable[tuple[str, str]], otherwise: str = "") -> str:
    tests = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    return f"CASE {tests} ELSE {otherwise} END" if otherwise else f"CASE {tests} END"


def is_in(value: str, listed: Sequence[str], wanted: bool = True) -> str:
    if len(listed) == 1:
        return f"{value} {'=' if wanted else '<>'} {listed[0]}"
    return f"{value} {'IN' if wanted else 'NOT IN'} ({', '.join(listed)})"


def usable(number: str, column: Column, dialect: Dialect) -> str:
    """NULL for NaN, and for what is too large."""
    branches = [(f"ABS({number}) <= {dialect.literal(column.limit)}", number)]
    if dialect.underflows:
        branches.insert(0, (f"ABS({number}) < {SMALLEST_INPUT}", f"SIGN({number}) * {SMALLEST_INPUT}"))
    return when(branches)


class Cell:
    """The ways to read one column of the table `t`. Each is named as its term is."""

    def __init__(self, column: Column, dialect: Dialect, alias: str | None = None) -> None:
        self._column, self._dialect = column, dialect
        # Qualified, since SQLite takes an unknown name in quotes for a string.
        self._cell = f"t.{dialect.quoted(alias or column.name)}"
        self._text = f"TRIM({dialect.text.format(x=self._cell)})"
        self._has_levels = column.kind in KINDS_WITH_LEVELS

    def copy(self) -> str:
        return self._cell

    def text(self) -> str:
        return self._dialect.trimmed.format(x=self._dialect.text.format(x=self._cell))

    def plain_number(self) -> str:
        """NULL for any other text."""
        return when([(self._is_plain(), self._dialect.as_double(self._text))])

    def any_number(self) -> str:
        column, dialect = self._column, self._dialect
        # A category may be stored as a boolean, which some engines cannot cast to a number.
        through_text = self._has_levels or column.spelling == "time"
        typed = self._unless_named(dialect.as_double(self._text if through_text else self._cell))
        branches = [(dialect.is_number.format(x=self._cell), typed), (self._is_gap(), "NULL")]
        plain = self._is_plain(), self._unless_named(dialect.as_double(self._text))
        small, failure = column.largest < 1000, self._failure("a number")
        groups_by_point = column.decimal == "," and not small
        if column.spelling == "time":
            branches += [plain, self._span()]
        elif not dialect.matches:
            branches += [(f"{self._text} LIKE '%.___'", failure), plain] if groups_by_point else [plain]
        elif groups_by_point:
            branches += [self._marked(",", "."), plain, self._marked(".")]
        elif small:  # 1,234 is the smaller of its two readings, but as a percentage the larger
            doubtful = self._matches(",[0-9]{3} ?%$"), failure
            branches += [plain, doubtful, self._marked("."), self._marked(",")]
        else:
            branches += [plain, self._marked(".", ","), self._marked(",")]
        return self._or_else(branches, failure)

    def days(self) -> str:
        dialect, failure = self._dialect, self._failure("a date")
        gap = f"{self._is_gap()} OR {self._text} LIKE '0___-__-__'"  # no day is before the year 1000

        def days(seconds: str) -> str:
            value = dialect.as_double(seconds.format(x=self._text, cell=self._cell))
            return f"{value} / {dialect.literal(float(SECONDS_A_DAY))}"

        if not dialect.matches:
            branches = [(f"{self._text} LIKE '____-__-__%'", f"COALESCE({days(dialect.seconds)}, {failure})")]
        else:
            forms = (_MOMENT, dialect.seconds), (_ZONED_MOMENT, dialect.zoned_seconds)
            branches = [(self._matches(pattern), days(seconds)) for pattern, seconds in forms if seconds]
        return self._or_else([(gap, "NULL"), *branches], failure)

    def _or_else(self, branches: list[tuple[str, str]], failure: str) -> str:
        """Among categories, a text with no digit is a new level."""
        if not self._has_levels:
            return when(branches, failure)
        has_digit = self._dialect.has_digit.format(x=self._text) or self._matches("[0-9]")
        return when([*branches, (has_digit, failure)])

    def _is_gap(self) -> str:
        """Among categories, also a level that is only text, such as "5+"."""
        column, literal = self._column, self._dialect.literal
        test = is_in(f"LOWER({self._text})", [*map(literal, ["", *MISSING_TOKENS, *INFINITIES])])
        form = PLAIN_NUMBER if column.spelling == "number" else _MOMENT
        own = [token.strip() for token in column.missing]
        own += [level for level in column.levels if not re.match(form, level)]
        if own:
            test += f" OR {is_in(self._text, [*map(literal, own)])}"
        return f"{self._cell} IS NULL OR {test}"

    def _unless_named(self, number: str) -> str:
        for each in missing_numbers(self._column):
            number = f"NULLIF({number}, {self._dialect.literal(each)})"
        return number

    def _is_plain(self) -> str:
        return self._dialect.is_plain.format(x=self._text) or self._matches(PLAIN_NUMBER)

    def _matches(self, pattern: str) -> str:
        return self._dialect.matches.format(x=self._text, y=self._dialect.literal(pattern))

    def _marked(self, decimal: str, thousands: str = "") -> tuple[str, str]:
        """A number with these marks, and perhaps a currency, a per cent sign or the column's unit."""
        column, dialect = self._column, self._dialect
        grouped = f"|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+" if thousands else ""
        number, endings = f"([0-9]+{grouped})([{decimal}][0-9]+)?", ["%", _CURRENCY]
        if column.unit and not re.search(r"[][\\^0-9]", column.unit):
            endings.append(re.sub(r"[$()*+.?{|}]", r"[\g<0>]", column.unit))
        test = self._matches(f"^[-+]?({_CURRENCY} ?{number}|{number} ?({'|'.join(endings)})?)$")
        digits = dialect.without.format(x=self._text, y=dialect.literal(f"[^0-9]+$|[^-0-9{decimal}]"))
        value = dialect.as_double(digits if decimal == "." else f"REPLACE({digits}, ',', '.')")
        if column.largest <= 1 and column.unit != "%":
            value += f" / {when([(self._matches('[0-9] ?%$'), '100')], '1')}"
        return test, value

    def _span(self) -> tuple[str, str]:
        if self._dialect.name not in ("duckdb", "postgres"):
            raise TenfoldError(
                f'"{self._column.name}" holds times, which only the duckdb and postgres dialects can read. '
                "Store it as a number of seconds, and compare again."
            )
        seconds = f"EXTRACT(EPOCH FROM CAST({self._text} AS INTERVAL))"
        return self._matches(_SPAN), self._dialect.as_double(seconds)

    def _failure(self, kind: str) -> str:
        dialect = self._dialect
        message = f"Store {self._column.name} as {kind}. The query cannot read this cell: "
        return dialect.fail.format(x=self._text, y=dialect.literal(message), double=dialect.double)
