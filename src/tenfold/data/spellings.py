"""Numbers, dates, booleans and missing values as people write them.

A `_reading` is of one cell. The `_readings` of a column take its commonest forms in bulk, and ask the
same functions about every other. Each pattern means the same to `regex` and to polars.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache

import regex

from tenfold._lazy import pl
from tenfold.data.columns import SECONDS_A_DAY

LEADING_ZERO = r"^0[0-9]+$"
EXACT_INTEGERS = 2**53  # a float holds every integer up to this

_FULL_WIDTH = {ord(narrow) + 0xFEE0: narrow for narrow in "0123456789.,+-%"}
_SIMPLE_NUMBER = r"^-?[0-9]+(?:[.,][0-9]+)?$"
_MAY_MARK_THOUSANDS = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_INFINITY = r"(?i)^[-+]?inf(?:inity)?$"
_CURRENCY = r"(?:(?:US|[ACR]|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)"
_COULD_BE_NUMBER = rf"^(?:[-+−(\s]|{_CURRENCY})*[.,]?[0-9][0-9.,'’\seE+−-]*(?:[%)\s-]|{_CURRENCY})*$"  # noqa: RUF001

_STANDARD_DATE = (
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}$"
    r"|^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-5][0-9](?:\.[0-9]+)?$"
)
_LONGEST_DATE = 60  # bytes
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_MONTH = f"(?<month>{'|'.join(sorted(_MONTHS, key=len, reverse=True))})"
_DAY = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?<year>[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_TIME = (
    r"(?:t|,?\s+(?:at\s+)?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hours>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)?$"
)
_YEAR_LAST = rf"^(?<day>[0-9]{{1,2}})(?:[-/]|\. ?)(?<month>[0-9]{{1,2}})(?:[-/]|\. ?){_YEAR}\.?$"
_UNAMBIGUOUS_FORMS = (
    r"^(?<year>[0-9]{4}) ?[-/.年년] ?(?<month>[0-9]{1,2}) ?[-/.月월] ?(?<day>[0-9]{1,2}) ?[.日일]?$",
    r"^(?<year>[0-9]{4})(?<month>0[1-9]|1[0-2])(?<day>[0-3][0-9])$",
    r"^(?<year>(?:19|20)[0-9]{2})-(?<month>[0-9]{2})(?<day>)$",
    rf"^{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}\.?$",
    rf"^(?<year>[0-9]{{4}})[-/., ]+{_MONTH}[-/. ]+{_DAY}\.?$",
    rf"^{_MONTH}[-/. ]+{_DAY}[-/, ]+{_YEAR}$",
    rf"^{_MONTH}[-/., ]+(?<year>[0-9]{{4}})(?<day>)$",
)
_COULD_BE_DATE = (
    r"^(?:[A-Za-z]{3,9}[-/., ]+){0,2}[0-9]{1,4}"
    r"(?:[-/.年년].+[-/.月월]|[-/.].[-/.]|-|[0-9]{4}$|.*[A-Za-z ,]|$)"
)
# All of these in one, by which a column's dates are found.
_ANY_DATE = re.sub(
    r"\?<\w+>",
    "?:",
    f"(?:{_WEEKDAY}|^)(?:{'|'.join(form[1:-1] for form in (*_UNAMBIGUOUS_FORMS, _YEAR_LAST))})(?:{_TIME}|$)",
)
_VERSION_NUMBER = r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}\.?$"
_LAST_TWO_DIGIT_YEAR = 68  # as in POSIX: 68 is 2068, and 69 is 1969
CENTURY_READING = "with two-digit years from 1969 to 2068. If that is wrong, write the years in full."
_SECONDS = r"(?<second>[0-9]+(?:[.,][0-9]+)?)"
_CLOCK_FORMS = (
    r"^(?:(?<days>-?[0-9]+) ?d(?:ays?)?,? \+?)?(?<minus>-)?(?<hour>[0-9]+):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s?(?:(?<half>[ap])\.?m\.?|h|z)?$",
    # ISO 8601's PT1H30M, and 1h 30m.
    r"^(?<minus>-)?p?(?:(?<days>[0-9]+) ?d ?)?t?(?:(?<hour>[0-9]+) ?h(?:rs?)? ?)?"
    rf"(?:(?<minute>[0-9]+) ?m(?:in)? ?)?(?:{_SECONDS} ?s(?:ec)?)?(?<half>)$",
)
ONE_UNIT_OF_TIME = r"^[0-9.]+ ?(?:d|hr?s?|m|min|s|sec)$"
_COULD_BE_CLOCK = (
    r"^[^:]{0,14}[0-9]:[0-9]{2}|^-?PT?[0-9]+[DHMS.]|^[0-9]+ ?(?:d|hr?s?|m|min) ?[0-9]+ ?[hms]|"
    + ONE_UNIT_OF_TIME
)
# A spreadsheet counts days from here, and shows a time as one of the first days of its calendar.
_SERIAL_START, _SERIAL_TIMES_END = datetime(1899, 12, 30), datetime(1901, 1, 1)
# A number with a mark or a unit, as in "<5", "12 kg" and "3*".
MARKED_NUMBER = r"^(?<mark>[<>=~≤≥≈]{1,2} ?)?[-+]?[0-9.,]*[0-9](?<unit> ?[^\s0-9.,][^\s0-9]{0,9})?$"
UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # scripts without spaces, besides Chinese and Japanese

_SPREADSHEET_ERRORS = (
    "#n/a #na #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #field! #blocked! #connect! #busy! "
    "#unknown! #error!"
)
_PLACEHOLDERS = frozenset({"n/a", "n.a.", "<na>", "null", "(null)", "\\n", "?", *_SPREADSHEET_ERRORS.split()})
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
# In lower case. Each is missing among numbers and dates; among categories, `is_category` decides.
MISSING_TOKENS = sorted({*_PLACEHOLDERS, *_DASHES, "na", "nan", "nat", "none", "nil", "missing", "."})

_CODE_LIKE_NA = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")
TRUTH = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)
_BOOLEAN_FAMILIES = ({"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, {"true", "false", "yes", "no"})


@cache
def compiled(pattern: str) -> regex.Pattern[str]:
    """On first use, since most rows need few of the patterns."""
    return regex.compile(pattern, regex.VERSION1)


def number_reading(cell: str) -> tuple[float | None, float | None, bool]:
    """Its value with a decimal point and with a decimal comma, and whether it is a per cent.

    A cell that can be read only one way is None in the other. "12%" has the value 12.
    """
    if compiled(_SIMPLE_NUMBER).match(cell):
        if "." not in cell and "," not in cell:
            return float(cell), float(cell), False
        point = cell.replace(",", ".")
        grouped = float(point.replace(".", "")) if compiled(_MAY_MARK_THOUSANDS).match(cell) else None
        return (grouped, float(point), False) if "," in cell else (float(point), grouped, False)
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    if not compiled(_COULD_BE_NUMBER).match(cell):
        infinity = float(cell) if cell.isascii() and compiled(_INFINITY).match(cell) else None
        return infinity, infinity, "%" in cell
    bare = compiled(rf"\s*(?:{_CURRENCY}|%)\s*").sub("", cell.replace("\N{MINUS SIGN}", "-"), 1)
    if negative := compiled(r"\((.*)\)|(.*[0-9])-").fullmatch(bare):
        bare = f"-{negative[1] or negative[2] or ''}"
    bare = compiled(r"[\s\u2019]").sub("'", bare)
    return _number_value(bare, ".", ","), _number_value(bare, ",", "."), "%" in cell


def _number_value(cell: str, decimal: str, thousands: str) -> float | None:
    if not _well_formed(decimal, thousands).fullmatch(cell):
        return None
    try:
        return float(cell.replace(thousands, "").replace("'", "").replace(decimal, "."))
    except ValueError:
        return None


@cache
def _well_formed(decimal: str, thousands: str) -> re.Pattern[str]:
    # The last form is the Indian grouping, 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}'][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(rf"[-+]?(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?")


def number_readings(cells: pl.Series) -> pl.DataFrame:
    """The columns are `point`, `comma` and `percent`."""
    cell, rows = pl.col("cell"), cells.to_frame("cell")
    bare = cell.str.replace(r"^\p{Sc}| ?[\p{Sc}%]$", "")
    for thousands, decimal in (",.", ".,"):
        both = bare.str.contains(f"^-?[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+[{decimal}][0-9]+$")
        rows = rows.with_columns(
            bare=pl.when(both).then(bare.str.replace_all(thousands, "", literal=True)).otherwise(bare)
        )
        bare = pl.col("bare")
    rows, simple = (
        rows.with_columns(simple=pl.when(bare.str.contains(_SIMPLE_NUMBER)).then(bare)),
        pl.col("simple"),
    )
    grouped = pl.when(simple.str.contains(_MAY_MARK_THOUSANDS)).then(simple).str.replace("[.,]", "")
    point, comma = (
        pl.when(simple.str.contains(other, literal=True)).then(grouped).otherwise(own).cast(pl.Float64)
        for other, own in ((",", simple), (".", simple.str.replace(",", ".", literal=True)))
    )
    readings = rows.select(point=point, comma=comma, percent=cell.str.contains("%", literal=True))
    possible = cell.str.contains(f"{_COULD_BE_NUMBER}|[{''.join(map(chr, _FULL_WIDTH))}]|{_INFINITY}")
    others = rows.select(possible & simple.is_null() & ~cell.str.contains("[0-9]-[0-9]")).to_series()
    return with_each(readings, others, number_reading, cells)


def with_each(
    frame: pl.DataFrame, rows: pl.Series, read: Callable[..., tuple], *given: pl.Series
) -> pl.DataFrame:
    """The frame, in whose chosen rows stands what `read` makes of the given columns' cells."""
    places = rows.arg_true()
    if places.is_empty():
        return frame
    found = zip(*map(read, *(cells.gather(places).to_list() for cells in given)), strict=True)
    return pl.DataFrame(
        each.clone().scatter(places, pl.Series(values, dtype=each.dtype))
        for each, values in zip(frame.get_columns(), found, strict=True)
    )


def number_text(number: float) -> str:
    """As polars writes it, which is how models have stored their levels."""
    digits, _, exponent = repr(number).partition("e")
    if exponent == "-05":
        return f"{Decimal(repr(number)):f}"
    return f"{digits}e{int(exponent):+}" if exponent else digits


def with_plain_point(numbers: pl.Series) -> pl.Series:
    """Stored numbers as text. Without a fourth decimal, the point in "1.234" could mark thousands."""
    return numbers.cast(pl.String).str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def plain_point(number: float) -> str:
    """The same for one number."""
    text = number_text(number)
    return f"{text}0" if compiled(_MAY_MARK_THOUSANDS).match(text) else text


def number_spelling(number: float, cell: str) -> str:
    """One spelling for each number, so that 1, 1.0 and 1,00 are the same level."""
    # Long integers are kept as written, since a float would merge neighbours.
    if compiled(r"-?[1-9][0-9]*").fullmatch(cell):
        return cell
    return number_text(number + 0.0).removesuffix(".0")


def date_reading(cell: str) -> tuple[datetime | None, datetime | None]:
    """Its moment in UTC, read with the day first and with the month first."""
    if compiled(_STANDARD_DATE).match(cell):
        try:
            return (moment := datetime.fromisoformat(cell)), moment
        except ValueError:
            return None, None
    if len(cell.encode()) > _LONGEST_DATE or not compiled(_COULD_BE_DATE).match(cell):
        return None, None
    if compiled(_VERSION_NUMBER).match(cell):
        return None, None
    day, clock = " ".join(compiled(_WEEKDAY).sub("", cell.lower()).split()), ""
    if ":" in day and (found := compiled(_TIME).search(day)):
        day, clock = day[: found.start()], found[0]
    time = _time_of_day(clock) if clock else timedelta()
    first, second = (
        None if each is None or time is None or time > datetime.max - each else each + time
        for each in _midnights(day)
    )
    return first, second


def _midnights(day: str) -> tuple[datetime | None, datetime | None]:
    if parts := compiled(_YEAR_LAST).match(day):
        first, second, year = parts.group("day", "month", "year")
        return _midnight(year, second, first), _midnight(year, first, second)
    for form in _UNAMBIGUOUS_FORMS:
        if (parts := compiled(form).match(day)) and (
            found := _midnight(*parts.group("year", "month", "day"))
        ):
            return found, found
    return None, None


def _midnight(year: str, month: str, day: str) -> datetime | None:
    full_year = int(year) + (0 if len(year) == 4 else 1900 if int(year) > _LAST_TWO_DIGIT_YEAR else 2000)
    try:
        return (
            datetime(full_year, _MONTHS.get(month) or int(month), int(day or 1))
            if full_year >= 1000
            else None
        )
    except ValueError:
        return None


def _parts(found: regex.Match[str], *names: str) -> list[float]:
    return [float(part.replace(",", ".")) if part else 0.0 for part in found.group(*names)]


def _time_of_day(text: str) -> timedelta | None:
    clock = compiled(_TIME).match(text)
    assert clock is not None
    hour, minute, second, *zone = _parts(clock, "hour", "minute", "second", "zone_hours", "zone_minutes")
    if hour > 24 or minute >= 60 or second >= 61:
        return None
    hour = hour % 12 + 12 * (clock["half"] == "pm") if clock["half"] else hour
    offset = (zone[0] * 60 + zone[1]) * (-1 if clock["sign"] == "-" else 1)
    return timedelta(0, 0, round(((hour * 60 + minute - offset) * 60 + second) * 1e6))


def date_readings(cells: pl.Series) -> pl.DataFrame:
    """The columns are `day_first` and `month_first`."""
    cell, rows = pl.col("cell"), cells.to_frame("cell")
    standard = cell.str.contains(_STANDARD_DATE) & ~cell.str.starts_with("0000")  # Python has no such year
    spelt = (
        pl.when(standard).then(cell).str.replace("T", " ", literal=True).str.replace("^.{10}$", "$0 00:00:00")
    )
    moment = spelt.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    readings = rows.select(day_first=moment).with_columns(month_first="day_first")
    possible = ~standard & (cell.str.len_bytes() <= _LONGEST_DATE) & cell.str.contains(_COULD_BE_DATE)
    lower = cell.str.to_lowercase().str.replace_all(r"\s+", " ")
    others = rows.with_row_index().filter(possible & ~cell.str.contains(_VERSION_NUMBER))
    others = others.with_columns(lower).filter(cell.str.contains(_ANY_DATE))
    if others.is_empty():
        return readings
    # Many moments share few days and few times of day.
    texts = others["cell"].str.replace(_WEEKDAY, "")
    days, clocks = texts.str.replace(_TIME, ""), texts.str.extract(_TIME, 0)
    times = {clock: _time_of_day(clock) for clock in clocks.drop_nulls().unique()}
    time = clocks.replace_strict(times, default=timedelta(), return_dtype=pl.Duration("us"))
    midnights = {day: _midnights(day) for day in days.unique()}
    columns = []
    for way, own in enumerate(readings):
        known = {day: each[way] for day, each in midnights.items()}
        moments = days.replace_strict(known, return_dtype=own.dtype) + time
        columns.append(own.clone().scatter(others["index"], moments.set(moments > datetime.max, None)))
    return pl.DataFrame(columns)


def time_reading(cell: str, moment: datetime | None) -> float | None:
    """A time of day or a duration, in seconds. `moment` is the cell's reading as a date."""
    if moment is not None:
        since = (moment - datetime(1899, 12, 31)).total_seconds()
        leap = SECONDS_A_DAY * (since >= 60 * SECONDS_A_DAY)  # a spreadsheet has a 29 February 1900
        return since + leap if _SERIAL_START <= moment < _SERIAL_TIMES_END else None
    for form in _CLOCK_FORMS if compiled(_COULD_BE_CLOCK).match(cell) else ():
        names = "days", "hour", "minute", "second"
        if (found := compiled(form).match(cell.lower())) and any(found.group(*names)):
            days, hour, minute, second = _parts(found, *names)
            hour = hour % 12 + 12 * (found["half"] == "p") if found["half"] else hour
            total = days * SECONDS_A_DAY + hour * 3600 + minute * 60 + second
            return -total if found["minus"] else total
    return None


def time_readings(cells: pl.Series, moments: pl.Series) -> pl.DataFrame:
    """The column is `seconds`."""
    possible = (moments < _SERIAL_TIMES_END).fill_null(cells.str.contains(_COULD_BE_CLOCK))
    readings = pl.Series("seconds", dtype=pl.Float64).clear(len(cells)).to_frame()
    return with_each(readings, possible, lambda *cell: (time_reading(*cell),), cells, moments)


def serial_date(number: float) -> datetime | None:
    """The moment for which a spreadsheet stores this number, between 1927 and 2119."""
    return _SERIAL_START + timedelta(0, round(number * SECONDS_A_DAY)) if 10_000 <= number <= 80_000 else None


def date_spelling(moment: datetime) -> str:
    text = moment.isoformat(" ")
    return text.removesuffix("000" if moment.microsecond else " 00:00:00")


def is_category(token: str, others: Sequence[str]) -> bool:
    """Whether a token that could mean missing is a value, judging by the column's other distinct values."""
    if token == "NA":
        return sum(bool(_CODE_LIKE_NA.fullmatch(other)) for other in others) * 2 >= max(len(others), 1)
    if token in _DASHES:
        return "+" in others or len(others) == 1
    return token.lower() not in _PLACEHOLDERS and token not in ("NaN", "nan", "NaT", ".")


def boolean_levels(cells: Collection[str]) -> tuple[str, str] | None:
    """The levels for false and for true, if these distinct cells are all spellings of booleans."""
    words = {cell.lower() for cell in cells}
    if not words or not any(words <= family for family in _BOOLEAN_FAMILIES):
        return None
    if len(words) == 1 and len(min(words)) == 1:
        return None  # a lone F is as likely to mean female
    return ("no", "yes") if words <= {"yes", "no", "y", "n"} else ("false", "true")
