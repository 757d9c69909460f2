"""Numbers, dates, booleans and missing values as people write them."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl

LEADING_ZERO = r"^0[0-9]+$"
EXACT_INTEGERS = 2**53  # a float holds every integer up to this

_FULL_WIDTH = {chr(ord(narrow) + 0xFEE0): narrow for narrow in "0123456789.,+-%"}
_CURRENCY = r"(?:(?:US|[ACR]|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)"
_COULD_BE_NUMBER = rf"^(?:[-+−(\s]|{_CURRENCY})*[.,]?[0-9][0-9.,'’\seE+−-]*(?:[%)\s-]|{_CURRENCY})*$"  # noqa: RUF001

MOMENT = pl.Datetime("us")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: str(number)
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
    r"^(?<year>[0-9]{4})(?<month>[0-9]{2})(?<day>[0-9]{2})$",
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
_COULD_BE_CLOCK = r"^[^:]{0,14}[0-9]:[0-9]{2}|^-?PT?[0-9]+[DHMS.]|^[0-9]+ ?(?:d|hr?s?|m|min) ?[0-9]+ ?[hms]"
ONE_UNIT_OF_TIME = r"^[0-9.]+ ?(?:d|hr?s?|m|min|s|sec)$"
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


def number_readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell's value with a decimal `point` and with a decimal `comma`, and whether it is a `percent`.

    A cell that can be read only one way is null in the other. "12%" has the value 12.
    """
    if cells.str.contains(f"[{''.join(_FULL_WIDTH)}]").any():
        cells = cells.str.replace_many(_FULL_WIDTH)
    plain = cells.cast(pl.Float64, strict=False).fill_nan(None)
    readings = pl.DataFrame(
        {"point": plain, "comma": plain, "percent": cells.str.contains("%", literal=True)}
    )
    marked = cells.str.contains(r"[^0-9]") & cells.str.contains(_COULD_BE_NUMBER)
    places = marked.arg_true()
    if places.is_empty():
        return readings
    bare = (
        pl.col("cell")
        .str.replace_all("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(rf"\s*(?:{_CURRENCY}|%)\s*", "")
        .str.replace(r"^\((.*)\)$|^(.*[0-9])-$", "-${1}${2}")
        .str.replace_all(r"[\s\u2019]", "'")
    )
    read = (
        cells.gather(places)
        .to_frame("cell")
        .select(bare)
        .select(point=_number_value(".", ","), comma=_number_value(",", "."))
    )
    return readings.with_columns(
        plain.clone().scatter(places, read[mark]).alias(mark) for mark in read.columns
    )


def _number_value(decimal: str, thousands: str) -> pl.Expr:
    group = f"[{thousands}']"
    # The last form is the Indian grouping, 12,34,567.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    cell = pl.col("cell")
    well_formed = cell.str.contains(rf"^[-+]?(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    digits = cell.str.replace_many([thousands, "'", decimal], ["", "", "."])
    return pl.when(well_formed).then(digits.cast(pl.Float64, strict=False))


def with_plain_point(numbers: pl.Series) -> pl.Series:
    """Stored numbers as text. Without a fourth decimal, the point in "1.234" could mark thousands."""
    return numbers.cast(pl.String).str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def number_spelling(number: pl.Expr, cell: pl.Expr) -> pl.Expr:
    """One spelling for each number, so that 1, 1.0 and 1,00 are the same level."""
    spelt = number.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    # Long integers are kept as written, since a float would merge neighbours.
    return pl.when(cell.str.contains(r"^-?[1-9][0-9]*$")).then(cell).otherwise(spelt)


def date_readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell's moment, read with the `day_first` and with the `month_first`; null where it has none."""
    # The standard form needs none of the patterns, and is by far the commonest in large tables.
    cells = cells.str.replace(r"^[12][0-9]{3}-(?:0[1-9]|1[0-2])-[0-9]{2}$", "$0 00:00:00")
    standard = cells.str.contains(
        r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]+)?$"
    )
    quick = pl.select(pl.when(standard).then(cells)).to_series().str.replace("T", " ", literal=True)
    moments = quick.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    readings = pl.DataFrame({"day_first": moments, "month_first": moments})
    candidates = ~standard & (cells.str.len_bytes() <= 60) & cells.str.contains(_COULD_BE_DATE)
    places = (candidates & ~cells.str.contains(_VERSION_NUMBER)).arg_true()
    if places.is_empty():
        return readings
    read = _by_patterns(cells.gather(places))
    return readings.with_columns(
        moments.clone().scatter(places, read[way]).alias(way) for way in read.columns
    )


def _by_patterns(cells: pl.Series) -> pl.DataFrame:
    cell = cells.str.to_lowercase().str.replace(_WEEKDAY, "").str.replace_all(r"\s+", " ")
    time = cell.str.extract_groups(_TIME).struct.unnest().select(_time_of_day()).to_series()
    day = cell.str.replace(_TIME, "")
    unambiguous = [
        _midnight(day.str.extract_groups(form).struct.unnest(), "day", "month") for form in _UNAMBIGUOUS_FORMS
    ]
    year_last = day.str.extract_groups(_YEAR_LAST).struct.unnest()
    return pl.select(
        day_first=pl.coalesce(*unambiguous, _midnight(year_last, "day", "month")) + time,
        month_first=pl.coalesce(*unambiguous, _midnight(year_last, "month", "day")) + time,
    )


def _midnight(parts: pl.DataFrame, day: str, month: str) -> pl.Series:
    year = pl.col("year").cast(pl.Int32)
    century = (
        pl.when(pl.col("year").str.len_bytes() == 4).then(0).when(year > _LAST_TWO_DIGIT_YEAR).then(1900)
    )
    full_year = year + century.otherwise(2000)
    spelt = pl.concat_str(
        full_year, pl.col(month).replace(_MONTHS), pl.col(day).replace("", "1"), separator="-"
    )
    moment = spelt.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    return parts.select(pl.when(full_year >= 1000).then(moment)).to_series()


def _time_of_day() -> pl.Expr:
    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "pm"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = (part("zone_hours") * 60 + part("zone_minutes")) * sign
    seconds = (hour * 60 + part("minute") - offset) * 60 + part("second")
    possible = (part("hour") <= 24) & (part("minute") < 60) & (part("second") < 61)
    return pl.when(possible).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))


def time_readings(cells: pl.Series, moments: pl.Series) -> pl.DataFrame:
    """Each time of day or duration in `seconds`. `moments` are the cells' readings as dates."""
    # A spreadsheet shows these as the first days of its calendar, which has a 29 February 1900.
    moment = pl.first()
    since = (moment - datetime(1899, 12, 31)).dt.total_microseconds() / 1e6
    early = pl.when(moment.is_between(datetime(1899, 12, 30), datetime(1901, 1, 1), "left"))
    seconds = moments.to_frame().select(early.then(since + 86_400 * (since >= 60 * 86_400))).to_series()
    places = (cells.str.contains(f"{_COULD_BE_CLOCK}|{ONE_UNIT_OF_TIME}") & moments.is_null()).arg_true()
    if len(places):
        lower = cells.gather(places).str.to_lowercase()
        read = [
            lower.str.extract_groups(form).struct.unnest().select(_seconds()).to_series()
            for form in _CLOCK_FORMS
        ]
        seconds = seconds.scatter(places, pl.select(pl.coalesce(read)).to_series())
    return seconds.to_frame("seconds")


def _seconds() -> pl.Expr:
    days, hour, minute, second = (
        pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)
        for name in ("days", "hour", "minute", "second")
    )
    half = pl.col("half")
    hour = pl.when(half.is_in(["a", "p"])).then(hour % 12 + 12 * (half == "p")).otherwise(hour)
    total = pl.sum_horizontal(days * 86_400, hour * 3600, minute * 60, second)
    signed = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    return pl.when(pl.coalesce(days, hour, minute, second).is_not_null()).then(signed)


def serial_date(number: pl.Expr) -> pl.Expr:
    """The moment for which a spreadsheet stores this number, between 1927 and 2119."""
    # Spreadsheets count days from 1899-12-30, which is 25,569 days before 1970.
    since_1970 = ((number - 25_569) * 86_400).round() * 1e6
    return pl.when(number.is_between(10_000, 80_000)).then(since_1970).cast(pl.Int64).cast(MOMENT)


def date_spelling(moment: pl.Expr) -> pl.Expr:
    return moment.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")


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
