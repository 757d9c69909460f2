"""The rules that give a column its kind."""

from dataclasses import dataclass, field, replace

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.numbers import LARGEST, LEADING_ZERO
from tenfold.data.table import Table
from tenfold.data.tokens import boolean_levels, is_category

_LEAST_FITTING_SHARE = 0.9
_FEW_VALUES = 10
_JUDGED_VALUES = 300


@dataclass(frozen=True)
class Tally:
    """A column's cells, counted. Tokens that could mean missing are listed, and in none of the counts."""

    cells: int = 0
    distinct: int = 0
    numbers: int = 0
    number_spellings: int = 0
    distinct_numbers: int = 0
    dates: int = 0
    date_spellings: int = 0
    distinct_dates: int = 0
    codes: int = 0
    phrases: int = 0
    spaces: int = 0
    first_values: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)


def tally_by_column(distinct: pl.DataFrame, columns: int) -> list[Tally]:
    cell, count, number, date = (
        pl.col("cell"),
        pl.col("count").cast(pl.Int64),
        pl.col("number"),
        pl.col("date"),
    )
    readings = distinct.filter(~pl.col("token")).with_columns(
        number=pl.coalesce("point", "comma"),
        date=pl.coalesce("day_first", "month_first"),
        code=cell.str.contains(LEADING_ZERO),
        spaces=cell.str.count_matches(" ", literal=True),
    )
    counted = readings.group_by("column").agg(
        cells=count.sum(),
        distinct=pl.len(),
        numbers=count.filter(number.is_not_null()).sum(),
        number_spellings=number.count(),
        distinct_numbers=number.filter(number.abs() <= LARGEST).n_unique(),
        dates=count.filter(date.is_not_null()).sum(),
        date_spellings=date.count(),
        distinct_dates=date.drop_nulls().n_unique(),
        codes=pl.col("code").sum(),
        phrases=count.filter(pl.col("spaces") > 0).sum(),
        spaces=(count * pl.col("spaces")).sum(),
        first_values=cell.bottom_k(_JUDGED_VALUES),
    )
    tallies = [Tally()] * columns
    for row in counted.iter_rows(named=True):
        place = row.pop("column")
        tallies[place] = Tally(**row)
    for place, tokens in distinct.filter("token").group_by("column").agg(cell.sort()).iter_rows():
        tallies[place] = replace(tallies[place], tokens=tokens)
    return tallies


def draft_column(table: Table, name: str, tally: Tally, kind: str | None) -> Column:
    """A column's kind and spelling. Its levels, and whether it has just two, show once its cells are read.

    `kind` is the user's choice, if any.
    """
    declared, missing = name in table.declared_categories, tuple(table.options.missing)
    if kind in ("continuous", "date"):
        return Column(name, kind, spelling="number" if kind == "continuous" else "date", missing=missing)
    # Where the user or the source says what is missing, there is nothing to guess.
    literal = declared or table.marks_missing or bool(missing)
    booleans = boolean_levels(tally.first_values) if tally.distinct <= _JUDGED_VALUES else None
    kept = tuple(token for token in tally.tokens if literal or is_category(token, tally.first_values))
    # Beside a single value, as in "yes" and "none", such a word is the other value.
    if kind != "text" and not (kept and (declared or tally.distinct == 1)):
        gaps_only = not literal and set(kept) <= {"NA", "None"}
        if booleans and (not kept or gaps_only):
            return Column(name, kind or "categorical", booleans, "boolean", missing)
        if not tally.codes and _mostly(tally, tally.numbers, tally.number_spellings, tally.distinct_numbers):
            natural = "categorical" if declared or tally.distinct_numbers == 2 else "continuous"
            return Column(name, kind or natural, spelling="number", missing=missing)
        if not tally.codes and _mostly(tally, tally.dates, tally.date_spellings, tally.distinct_dates):
            natural = "categorical" if declared or tally.distinct_dates == 2 else "date"
            return Column(name, kind or natural, spelling="date", missing=missing)
    natural = "text" if not declared and _is_prose(tally) else "categorical"
    return Column(name, kind or natural, missing=missing, kept=kept)


def _mostly(tally: Tally, fitting: int, spellings: int, values: int) -> bool:
    """Whether the cells that fit are the column, and the others are slips."""
    strays = tally.cells - fitting
    if not strays:
        return fitting > 0
    if values < 3 or (fitting < _LEAST_FITTING_SHARE * tally.cells and not (strays == 1 and fitting >= 4)):
        return False
    # Among a few numbers, a word that recurs is one more category, as in 0, 1, 2, "3+".
    return values > _FEW_VALUES or strays == tally.distinct - spellings


def _is_prose(tally: Tally) -> bool:
    varied = tally.distinct > 2 and tally.distinct * 2 > tally.cells
    # In a handful of rows, names such as "New York" are mostly distinct too.
    enough = tally.distinct > _FEW_VALUES or tally.spaces >= 2 * tally.cells
    return varied and enough and tally.phrases * 2 > tally.cells
