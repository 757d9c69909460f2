"""What differs between databases. In a template, `{x}` is a value and `{y}` a pattern or a message."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tenfold.errors import TenfoldError, suggestion
from tenfold.export.inputs import SPACES

SMALLEST_LITERAL, LARGEST_LITERAL = 1e-305, 1e305
_BACKSLASHED = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
_CODES = [ord(space) for space in SPACES]
_ESCAPED_SPACES = "".join(f"\\u{code:04x}" for code in _CODES)
_RE2_SPACES = r"[\t-\r\x{{85}}\pZ]+"
_RE2_ENDS = f"^{_RE2_SPACES}|{_RE2_SPACES}$"


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    text: str  # any cell as text that compares exactly, whatever its collation
    trimmed: str  # without white space at its ends, and in NFC if the engine can
    is_number: str  # by the cell's type. It must hold for fractions, and never for text
    seconds: str  # since 1970, of a date in ISO 8601 with no zone. `{cell}` is the cell itself
    zoned_seconds: str = ""
    matches: str = ""  # a POSIX pattern. Without it, `is_plain` and `has_digit` are needed
    without: str = "REGEXP_REPLACE({x}, {y}, '')"
    is_plain: str = ""
    has_digit: str = ""
    fail: str = "CAST({y} || {x} AS {double})"  # it reads the cell, so that no planner works it out early
    double: str = "DOUBLE"
    row_number: str = "ROW_NUMBER() OVER ()"
    # Most engines would otherwise put each column's formula in its place, which grows exponentially.
    step: str = "(\n{x}\n)"
    ending: str = ""
    functions: Mapping[str, str] = field(default_factory=dict)
    quotes: str = '""'
    escapes: Mapping[str, str] = field(default_factory=lambda: {"'": "''"})
    decimal_literals: bool = False  # whether 1e0 is a decimal
    underflows: bool = False  # whether a result that is too near zero is an error
    ignores_case: bool = True  # in quoted names
    longest_name: int | None = None  # in bytes; the rest is cut off
    most_columns: int = 10_000
    most_nesting: int = 75  # places on SQLite's parser stack, which has 100, some of them taken by the WITH
    most_bytes: int | None = None
    tested: bool = False

    def quoted(self, name: str) -> str:
        start, end = self.quotes[0], self.quotes[1]
        if self.name == "bigquery" and any(each in name for each in "`\\\n\r"):
            raise TenfoldError(f'BigQuery allows no name such as "{name}". Rename it, and compare again.')
        if self.name == "clickhouse":
            name = name.replace("\\", "\\\\")
        return start + name.replace(end, end * 2) + end

    def literal(self, value: Any) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return f"CAST({value:d} AS BIT)" if self.name == "tsql" else str(value).upper()
        if isinstance(value, int):
            return str(value)
        if isinstance(value, float):
            size = 0.0 if abs(value) < SMALLEST_LITERAL else min(abs(float(value)), LARGEST_LITERAL)
            # With fewer digits, SQLite may read the next double.
            digits = f"{size:.17g}" if self.name == "sqlite" else repr(size).removesuffix(".0")
            return ("-" if value < 0 else "") + (digits if "e" in digits else f"{digits}e0")
        return self._string(str(value))

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def _string(self, text: str) -> str:
        quoted = "'" + text.translate(str.maketrans(dict(self.escapes))) + "'"
        # In MySQL and PostgreSQL, a setting decides what a backslash means in an ordinary string.
        match self.name:
            case "mysql" if "\\" in text:
                return f"_utf8mb4 X'{text.encode().hex()}'"
            case "mysql" if not text.isascii():
                return f"_utf8mb4{quoted}"
            case "postgres" if "\\" in text:
                return "E" + quoted.replace("\\", "\\\\")
            case "tsql":  # where a backslash at the end of a line joins it to the next
                return "N" + quoted.replace("\\\n", "\\' + N'\n").replace("\\\r", "\\' + N'\r")
        return quoted


_ALL = [
    Dialect(
        "duckdb",
        "DuckDB",
        text="(CAST({x} AS TEXT) COLLATE C)",
        trimmed=f"NFC_NORMALIZE(REGEXP_REPLACE({{x}}, '{_RE2_ENDS}', '', 'g'))",
        is_number="TYPEOF({x})[:5] IN ('DOUBL', 'FLOAT', 'DECIM', 'BIGIN', 'INTEG')",
        seconds="EPOCH(CAST({x} AS TIMESTAMP))",
        zoned_seconds="EPOCH(CAST({x} AS TIMESTAMPTZ))",
        matches="REGEXP_MATCHES({x}, {y})",
        without="REGEXP_REPLACE({x}, {y}, '', 'g')",
        fail="ERROR({y} || {x})",
        step="MATERIALIZED (\n{x}\n)",
        tested=True,
    ),
    Dialect(
        "postgres",
        "PostgreSQL",
        text='(CAST({x} AS TEXT) COLLATE "C")',
        trimmed=f"NORMALIZE(BTRIM({{x}}, E'{_ESCAPED_SPACES}'))",
        is_number="CAST(PG_TYPEOF({x}) AS OID) IN (20, 21, 23, 700, 701, 1700)",  # integers, floats, numeric
        seconds="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP))",
        zoned_seconds="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ))",
        matches="{x} ~ {y}",
        without="REGEXP_REPLACE({x}, {y}, '', 'g')",
        double="DOUBLE PRECISION",
        step="MATERIALIZED (\n{x}\n)",
        decimal_literals=True,
        underflows=True,
        ignores_case=False,
        longest_name=63,
        most_columns=1600,
        tested=True,
    ),
    Dialect(
        "sqlite",
        "SQLite",
        text="CAST({x} AS TEXT)",  # it is always trimmed, and a function's result has no collation
        trimmed=f"TRIM({{x}}, CHAR({', '.join(map(str, _CODES))}))",
        is_number="TYPEOF({x}) IN ('integer', 'real')",
        # It keeps milliseconds, and would take 31 February for a day in March.
        seconds="CASE WHEN DATE(SUBSTR({x}, 1, 10), '+0 days') = SUBSTR({x}, 1, 10) "
        "THEN ROUND((JULIANDAY({x}) - 2440587.5) * 864e5) / 1e3 END",
        is_plain="CAST({x} AS REAL) = {x}",  # CAST makes a number of any text, but a comparison does not
        has_digit="{x} GLOB '*[0-9]*'",
        fail="JSON_EXTRACT('0', {y} || {x})",
        double="REAL",
        step="MATERIALIZED (\n{x}\n)",
        functions={"minimum": "MIN({x})", "maximum": "MAX({x})"},
        most_columns=2000,
        tested=True,
    ),
    Dialect(
        "mysql",
        "MySQL",
        text="(CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin)",
        trimmed="REGEXP_REPLACE({x}, '^[[:space:]]+|[[:space:]]+$', '')",
        # Bytes and dates are binary too.
        is_number="CHARSET({x}) = 'binary' AND CONVERT({x} USING utf8mb4) REGEXP '^-?[0-9.]+(e-?[0-9]+)?$'",
        seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CAST({x} AS DATETIME(6))) / 1e6",
        matches="{x} REGEXP {y}",
        fail="EXP(710 + LENGTH(CONCAT({y}, {x})))",  # a bad CAST only warns, but an overflow is an error
        # MariaDB's window shuffles the rows. Only it reads this comment, and only it has ROWNUM.
        row_number="/*M!100601 ROWNUM() + 0 * */ ROW_NUMBER() OVER ()",
        step="(\n{x}\nLIMIT 18446744073709551615\n)",
        quotes="``",
        most_columns=1000,
        tested=True,
    ),
    Dialect(
        "clickhouse",
        "ClickHouse",
        text="CAST({x} AS Nullable(String))",
        trimmed="normalizeUTF8NFC(replaceRegexpAll({x}, '" + _RE2_ENDS.replace("\\", "\\\\") + "', ''))",
        is_number="match(toTypeName({x}), '^(Nullable[(])?(Float|Decimal|U?Int[0-9])')",
        # Its own types for dates end at 1900 or 1970, and move an earlier date there.
        seconds="CASE WHEN toTypeName({cell}) LIKE '%DateTime%' THEN CAST({cell} AS Nullable(Float64)) "
        "ELSE (toModifiedJulianDay(substring({x}, 1, 10)) - 40587) * 864e2 "
        "+ toFloat64OrZero(substring({x}, 12, 2)) * 3600 + toFloat64OrZero(substring({x}, 15, 2)) * 60 "
        "+ toFloat64OrZero(substring({x}, 18)) END",
        matches="match({x}, {y})",
        without="replaceRegexpAll({x}, {y}, '')",
        fail="throwIf(ifNull({x}, '') != '', {y})",
        double="Nullable(Float64)",
        # With its steps merged, it may run the branch that refuses a cell where that is not taken.
        ending="\nSETTINGS precise_float_parsing = 1, short_circuit_function_evaluation = 'force_enable', "
        "query_plan_merge_expressions = 0, "
        "max_ast_elements = 100000000, max_expanded_ast_elements = 100000000",
        # Its own EXP and LN are approximations.
        functions={"exp": "pow(e(), {x})", "log": "(log2({x}) / log2(e()))"},
        escapes=_BACKSLASHED,
        ignores_case=False,
        tested=True,
    ),
    Dialect(
        "snowflake",
        "Snowflake",
        text="COLLATE(CAST({x} AS VARCHAR), '')",
        trimmed=f"TRIM({{x}}, '{_ESCAPED_SPACES}')",
        is_number="TYPEOF(TO_VARIANT({x})) IN ('DOUBLE', 'DECIMAL', 'INTEGER')",
        seconds="DATE_PART(EPOCH_MICROSECOND, CAST({cell} AS TIMESTAMP_NTZ)) / 1e6",
        zoned_seconds="DATE_PART(EPOCH_MICROSECOND, CAST({cell} AS TIMESTAMP_TZ)) / 1e6",
        matches="REGEXP_INSTR({x}, {y}) > 0",
        row_number="ROW_NUMBER() OVER (ORDER BY SEQ8())",
        escapes=_BACKSLASHED,
        decimal_literals=True,
        ignores_case=False,
    ),
    Dialect(
        "bigquery",
        "BigQuery",
        text="COLLATE(CAST({x} AS STRING), '')",
        trimmed="NORMALIZE(TRIM({x}))",
        is_number="TYPEOF({x}) IN ('FLOAT64', 'NUMERIC', 'BIGNUMERIC', 'INT64')",
        seconds="UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6",
        zoned_seconds="UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6",
        matches="REGEXP_CONTAINS({x}, {y})",
        fail="ERROR({y} || {x})",
        double="FLOAT64",
        quotes="``",
        escapes=_BACKSLASHED,
        most_bytes=1_024_000,
    ),
    Dialect(
        "databricks",
        "Databricks",
        text="(CAST({x} AS STRING) COLLATE UTF8_BINARY)",
        trimmed=f"BTRIM({{x}}, '{_ESCAPED_SPACES}')",
        is_number="TYPEOF({x}) RLIKE '^(double|float|decimal|bigint|int$)'",
        # A TIMESTAMP is written in the session's zone, and anything else is taken to be in UTC.
        seconds="CASE WHEN TYPEOF({cell}) = 'timestamp' THEN UNIX_MICROS(CAST({cell} AS TIMESTAMP)) ELSE "
        "UNIX_MICROS(TO_TIMESTAMP({x} || IF(LENGTH({x}) = 10, ' 00:00:00Z', 'Z'))) END / 1e6",
        zoned_seconds="UNIX_MICROS(TO_TIMESTAMP({x})) / 1e6",
        matches="{x} RLIKE {y}",
        fail="RAISE_ERROR({y} || {x})",
        row_number="MONOTONICALLY_INCREASING_ID()",
        quotes="``",
        escapes=_BACKSLASHED | {"$": "\\u0024"},  # it puts a variable in the place of ${name}
    ),
    Dialect(
        "redshift",
        "Redshift",
        text="COLLATE(CAST({x} AS VARCHAR(MAX)), 'case_sensitive')",
        trimmed=f"BTRIM({{x}}, {' || '.join(f'CHR({code})' for code in _CODES)})",
        is_number="JSON_TYPEOF(CAST({x} AS SUPER)) = 'number'",
        seconds="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), CAST({x} AS TIMESTAMP)) / 1e6",
        zoned_seconds="DATEDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP), "
        "TIMEZONE('UTC', CAST({x} AS TIMESTAMPTZ))) / 1e6",
        matches="{x} ~ {y}",
        double="DOUBLE PRECISION",
        escapes={"\\": "\\\\", "'": "''"},
        decimal_literals=True,
        underflows=True,
        longest_name=127,
        most_columns=1600,
    ),
    Dialect(
        "tsql",
        "SQL Server",
        # Without style 126, a date is written in words and a float with six digits.
        text="(CONVERT(NVARCHAR(4000), {x}, 126) COLLATE Latin1_General_100_BIN2)",
        trimmed=f"TRIM({' + '.join(f'NCHAR({code})' for code in _CODES)} FROM {{x}})",
        is_number="SQL_VARIANT_PROPERTY({x}, 'BaseType') "
        "IN ('float', 'real', 'decimal', 'numeric', 'money', 'smallmoney', 'bigint', 'int')",
        seconds="DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIMEOFFSET), "
        "CAST({x} AS DATETIMEOFFSET)) / 1e6",
        is_plain="TRY_CAST({x} AS FLOAT) IS NOT NULL AND {x} LIKE '%[0-9]%' AND {x} NOT LIKE '%[^-+0-9.eE]%'",
        has_digit="{x} LIKE '%[0-9]%'",
        fail="CAST({y} + {x} AS INT)",  # the error for a FLOAT does not quote the text
        double="FLOAT",
        row_number="ROW_NUMBER() OVER (ORDER BY (SELECT NULL))",
        functions={"log": "LOG({x})"},
        quotes="[]",
        most_columns=4096,
        most_nesting=40,  # it allows 10 levels of CASE
    ),
]
DIALECTS = {each.name: each for each in _ALL}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql"}


def dialect_named(typed: str) -> Dialect:
    name = _OTHER_NAMES.get(typed.lower(), typed.lower())
    if name not in DIALECTS:
        remedy = suggestion(typed, list(DIALECTS), "--dialect", most=len(DIALECTS))
        raise TenfoldError(f'--dialect cannot be "{typed}". {remedy}')
    return DIALECTS[name]
