"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

import io
import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from tenfold.data.columns import SECONDS_A_DAY
from tenfold.data.files import File
from tenfold.data.frames import table_of_columns
from tenfold.data.source import Source
from tenfold.data.table import ReadOptions, Table, ValueLabels, cells_of, check_expanded
from tenfold.errors import TenfoldError, listing

# By pyreadstat's name for each format: its maker, and how its files begin.
_FORMATS = {
    "sav": ("SPSS", (b"$FL2", b"$FL3")),
    "por": ("SPSS", ()),
    "dta": ("Stata", (b"<stata_dta>",)),
    "sas7bdat": ("SAS", (bytes(12) + b"\xc2\xea\x81\x60",)),
    "xport": ("SAS", (b"HEADER RECORD*******LIB",)),
}
_SUFFIXES = {f".{kind}": kind for kind in _FORMATS} | {".zsav": "sav", ".xpt": "xport"}

# A date is stored as a number, whose unit only the display format tells. pyreadstat knows few of the formats.
_UNITS = {
    "SPSS": {
        "date in seconds": r"([AEJS]?DATE|QYR|MOYR|WKYR)[0-9.]*",
        "second": r"(DATETIME|YMDHMS)[0-9.]*",
        "clock": r"D?TIME[0-9.]*",
    },
    "SAS": {
        "day": r"(DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|NENGO|MINGUO"
        r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]"
        r"|H(EB)?DATE|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|(B|E|IS)8601DA)[0-9.]*",
        "second": r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
        r"|(B|E|IS)8601(D[NTXZ]|LX))[0-9.]*",
        "time of day": r"(TOD|TIMEAMPM|(B|E|IS)8601TM)[0-9.]*",
        "clock": r"(TIME|HHMM)[0-9.]*",
    },
    "Stata": {
        "time in milliseconds": r"%-?tc(hh|[:._!]|mm|ss?|a\.?m\.?)+",
        "millisecond": r"%-?tc.*",
        "day": r"%-?t?d.*",
        "week": r"%-?tw.*",
        "month": r"%-?tm.*",
        "quarter": r"%-?tq.*",
        "half-year": r"%-?th.*",
        "year": r"%-?ty.*",
    },
}
_PERIODS_A_YEAR = {"week": 52, "month": 12, "quarter": 4, "half-year": 2, "year": 1}
_MICROSECONDS = {
    "millisecond": 10**3,
    "second": 10**6,
    "date in seconds": 10**6,
    "day": SECONDS_A_DAY * 10**6,
}


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if not isinstance(data, File):
        return None
    by_start = (kind for kind, (_, starts) in _FORMATS.items() if data.start.startswith(starts))
    kind = next(by_start, _SUFFIXES.get(data.suffix))
    return data.held(lambda file: _read(file, kind)) if kind else None


def _read(file: File, kind: str) -> Table:
    name, content, options, maker = file.name, file.content(), file.options, _FORMATS[kind][0]
    try:
        import pyreadstat
    except ImportError:
        raise TenfoldError(
            f"{name} is a file of {maker}, which needs the `stats` extra. Run `pip install pyreadstat`."
        ) from None
    read, named = (
        getattr(pyreadstat, f"read_{kind}"),
        {"encoding": options.encoding} if options.encoding and kind != "por" else {},
    )
    try:
        _, about = read(io.BytesIO(content), output_format="dict", metadataonly=True, **named)
        check_expanded(name, about.number_rows or 0, about.number_columns)
        columns, about = read(
            io.BytesIO(content), output_format="dict", disable_datetime_conversion=True, **named
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise TenfoldError(
            f"{name} cannot be read as a file of {maker} ({error}). Save it again, or as CSV. If its text "
            "is in an old encoding, name that, as in `--encoding cp1252`."
        ) from error
    table = table_of_columns(name, list(columns.items()), options)
    table = table.numbered(range(1, table.frame.height + 1))
    coded, categories, orders, partly = {}, set(), {}, []
    for title in columns:
        cells = cells_of(table.frame, title)
        held = cells.drop_nulls().unique().sort()
        shown = about.original_variable_types.get(title) or ""
        unit = next(
            (unit for unit, form in _UNITS[maker].items() if re.fullmatch(form, shown, re.IGNORECASE)), None
        )
        if unit and cells.dtype.is_numeric():
            coded[title] = ValueLabels(held, _times(held, unit, maker), applied=True)
        elif labels := _value_labels(about.variable_value_labels.get(title, {}), cells):
            named_codes = held.is_in(labels.codes.implode()) | (held.cast(pl.String) == "")
            # A scale of which only the ends have names stays numbers.
            coded[title] = replace(labels, applied=named_codes.all())
            if coded[title].applied:
                categories.add(title)
                if about.variable_measure.get(title) == "ordinal":
                    orders[title] = tuple(labels.as_labels(held))
            elif named_codes.any():
                partly.append(title)
    converted = {
        title: replace(each, applied=False).as_labels(cells_of(table.frame, title))
        for title, each in coded.items()
        if each.applied
    }
    note = (
        f"Only some values of {listing(partly)} have labels, so the values were read. If one means "
        "missing, add `--missing`."
    )
    return replace(
        table,
        frame=pl.DataFrame(table.frame.to_dict() | converted),
        notes=(note,) if partly else (),
        declared_categories=frozenset(categories),
        declared_orders=orders,
        value_labels=coded,
        serial_days=False,
    )


def _value_labels(labels: dict[Any, str], cells: pl.Series) -> ValueLabels | None:
    """Stata also labels its missing values, whose codes are letters."""
    texts = cells.dtype == pl.String
    levels = _levels(dict(sorted(pair for pair in labels.items() if isinstance(pair[0], str) == texts)))
    if not levels:
        return None
    return ValueLabels(
        pl.Series(list(levels), strict=False).cast(cells.dtype), pl.Series(list(levels.values())), False
    )


def _times(stored: pl.Series, unit: str, maker: str) -> pl.Series:
    """Dates, moments, or times as text. A period is the day on which it starts."""
    number = pl.first().cast(pl.Float64)
    if unit in _PERIODS_A_YEAR:
        periods, whole = _PERIODS_A_YEAR[unit], number.floor().cast(pl.Int64, strict=False)
        year, part = whole // periods + (0 if unit == "year" else 1960), whole % periods
        start = pl.date(
            pl.when(year.is_between(1, 9999)).then(year),
            1 if unit == "week" else 1 + part * (12 // periods),
            1,
        )
        value = start + pl.duration(weeks=part) if unit == "week" else start
    elif unit in _MICROSECONDS:
        origin = datetime(1582, 10, 14) if maker == "SPSS" else datetime(1960, 1, 1)
        size = _MICROSECONDS[unit]
        # The fraction is taken apart, since a float cannot hold so many microseconds exactly.
        whole = pl.when((number * size).abs() < 2.5e17).then(number.floor()).cast(pl.Int64)
        since = whole * size + ((number - whole) * size).round().cast(pl.Int64)
        value = pl.lit(origin, pl.Datetime("us")) + since.cast(pl.Duration("us"))
        value = value.dt.date() if unit in ("day", "date in seconds") else value
    else:
        seconds = stored / 1000 if unit == "time in milliseconds" else stored
        return pl.Series(
            [_clock(each if unit == "clock" else each % SECONDS_A_DAY) for each in seconds], dtype=pl.String
        )
    return stored.to_frame().select(value).to_series()


def _clock(seconds: float) -> str | None:
    if not abs(seconds) < 1e12:
        return None
    minutes, rest = divmod(round(abs(seconds), 6), 60)
    text = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}".removesuffix(".000000")
    return f"-{text}" if seconds < 0 else text


def _levels(labels: dict[Any, str]) -> dict[Any, str]:
    """Values that share a label stay apart."""
    uses = Counter(label.strip() for label in labels.values())
    return {
        value: label.strip()
        if label.strip() and uses[label.strip()] == 1
        else f"{label} ({str(value).removesuffix('.0')})".strip()
        for value, label in labels.items()
    }
