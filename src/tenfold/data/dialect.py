"""Which reading to take of cells that have two: "1,234" and "03/04/2026"."""

from dataclasses import dataclass

import polars as pl

from tenfold.data.columns import Column
from tenfold.data.numbers import number_readings
from tenfold.data.table import Table

_SAMPLE_CELLS = 20_000


@dataclass(frozen=True)
class Clues:
    """What a column's own cells say: the reading that most of the one-way cells have, and a two-way cell."""

    decimal: str | None
    two_way_number: str | None
    day_first: bool | None
    two_way_date: str | None


def clues_by_column(distinct: pl.DataFrame, columns: int) -> list[Clues]:
    def lead(first: str, second: str) -> pl.Expr:
        one_way = pl.col(first).is_not_null().cast(pl.Int64) - pl.col(second).is_not_null().cast(pl.Int64)
        return (one_way * pl.col("count")).sum().sign().alias(first)

    def two_way(first: str, second: str) -> pl.Expr:
        return pl.col("cell").filter(pl.col(first) != pl.col(second)).first().alias(second)

    found = distinct.group_by("column").agg(
        lead("point", "comma"),
        two_way("point", "comma"),
        lead("day_first", "month_first"),
        two_way("day_first", "month_first"),
    )
    clues = [Clues(None, None, None, None)] * columns
    for place, point, number, day, date in found.iter_rows():
        clues[place] = Clues({1: ".", -1: ","}.get(point), number, {1: True, -1: False}.get(day), date)
    return clues


def file_decimal(table: Table) -> str | None:
    """The decimal mark of a table's text, where its first rows show one and not the other."""
    first = table.frame.head(max(1, _SAMPLE_CELLS // max(1, table.frame.width))).get_columns()
    texts = [cells for cells in first if cells.dtype == pl.String and cells.name not in table.point_columns]
    if not texts:
        return None
    cells = pl.concat(texts, rechunk=True).alias("cell")
    readings = number_readings(cells).with_columns(cell=cells, column=pl.int_range(pl.len()) // len(texts[0]))
    # Among categories, "1,2" is a list and shows nothing.
    among_numbers = (pl.coalesce("point", "comma").count() * 2 > pl.col("cell").count()).over("column")
    readings = readings.filter(among_numbers)
    point, comma = readings["point"].is_not_null(), readings["comma"].is_not_null()
    marks = [mark for mark, shown in ((".", point & ~comma), (",", comma & ~point)) if shown.any()]
    return marks[0] if len(marks) == 1 else None


def guess_decimal(cell: str, saved: Column | None, separator: str | None) -> str:
    """The decimal mark to read a two-way cell with, when nothing in its file settles it."""
    mark, other = (",", ".") if "," in cell else (".", ",")
    if saved is None:
        return mark if separator == ";" else "."
    return mark if mark == saved.decimal or saved.largest < 1000 else other
