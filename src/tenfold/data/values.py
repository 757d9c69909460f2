"""From cells to values, by a column's rules. Deciding and predicting both end here, so they cannot differ."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.dates import date_spelling, serial_date
from tenfold.data.numbers import LARGEST, number_spelling
from tenfold.data.tokens import TRUTH

_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0+)?")


def read_values(distinct: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Adds each distinct cell's `number`, `date` and `level`, and whether it is `missing` or a `misfit`."""
    rules = pl.DataFrame(
        {
            "kind": [column.kind for column in columns],
            "spelling": [column.spelling for column in columns],
            "decimal_comma": [column.decimal == "," for column in columns],
            "takes_day_first": [column.day_first for column in columns],
            # Beside 0.3, "12%" is 0.12. Beside 30 it is 12.
            "per_cent_divisor": [100.0 if column.largest <= 1 else 1.0 for column in columns],
        }
    )
    cell, kind, spelling = pl.col("cell"), pl.col("kind"), pl.col("spelling")
    number, date = pl.col("number"), pl.col("date")
    kept = [(place, token, True) for place, column in enumerate(columns) for token in column.kept]
    frame = _joined(distinct.hstack(rules[distinct["column"]]), kept, "cell", {"kept": pl.Boolean})
    written = _either("decimal_comma", "comma", "point")
    frame = frame.with_columns(
        missing=pl.col("token") & pl.col("kept").is_null(),
        number=pl.when("percent").then(written / pl.col("per_cent_divisor")).otherwise(written),
        date=pl.coalesce(_either("takes_day_first", "day_first", "month_first"), serial_date(written)),
    )
    unusable = (number.abs() > LARGEST).fill_null(False)
    # A long integer is no fit for a quantity, but it is a fine category.
    infinite = (spelling == "number") & unusable & ~cell.str.contains(r"^[0-9]+$")
    frame = frame.with_columns(
        number=pl.when(~unusable).then(number),
        misfit=~pl.col("missing")
        & pl.when(kind == "continuous")
        .then(number.is_null() | unusable)
        .when(kind == "date")
        .then(date.is_null())
        .otherwise(infinite),
    )
    has_levels = kind.is_in(KINDS_WITH_LEVELS)
    spelt_number = pl.when(has_levels & (spelling == "number")).then(number)
    spelt_date = pl.when(has_levels & (spelling == "date")).then(date)
    level = pl.coalesce(
        pl.when(spelt_number.is_not_null()).then(number_spelling(spelt_number, cell)),
        date_spelling(spelt_date),
        cell,
    )
    frame = frame.with_columns(level=pl.when(~pl.col("missing") & ~pl.col("misfit")).then(level))
    return _with_aliases(frame, columns)


def _either(prefer_first: str, first: str, second: str) -> pl.Expr:
    return pl.when(prefer_first).then(pl.coalesce(first, second)).otherwise(pl.coalesce(second, first))


def _joined(
    frame: pl.DataFrame, rows: Sequence[tuple], key: str, added: dict[str, type[pl.DataType]]
) -> pl.DataFrame:
    lookup = pl.DataFrame(rows, schema={"column": pl.Int64, key: pl.String, **added}, orient="row")
    return frame.join(lookup, on=["column", key], how="left", maintain_order="left")


def _with_aliases(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    aliases = [(place, *pair) for place, column in enumerate(columns) for pair in _aliases(column).items()]
    if not aliases:
        return frame
    keyed = frame.with_columns(
        key=pl.col("level").str.to_lowercase().str.replace(r"^(-?[0-9]+)\.0+$", "${1}")
    )
    aliased = _joined(keyed, aliases, "key", {"alias": pl.String})
    known = [(place, level, True) for place in {row[0] for row in aliases} for level in columns[place].levels]
    aliased = _joined(aliased, known, "level", {"known": pl.Boolean})
    return aliased.with_columns(level=pl.when("known").then("level").otherwise(pl.coalesce("alias", "level")))


def _aliases(column: Column) -> dict[str, str]:
    """The level that other formats mean by a spelling, given in lower case and without a trailing ".0"."""
    truths = TRUTH | {"1": True, "0": False}
    if column.spelling == "boolean":
        pair = ("no", "yes") if {"no", "yes"} & set(column.levels) else ("false", "true")
        return {word: pair[truth] for word, truth in truths.items()}
    if column.spelling == "number":
        return {word: str(int(truth)) for word, truth in TRUTH.items()} if column.levels == ("0", "1") else {}
    keys = {
        level: str(int(level.partition(".")[0])) if level[-1].isdigit() else level.lower()
        for level in column.levels
        if _WHOLE_NUMBER.fullmatch(level) or level.lower() in ("true", "false")
    }
    uses = Counter(keys.values())
    return {key: level for level, key in keys.items() if uses[key] == 1}
