"""The table of `inspect --by`."""

import math
from collections.abc import Iterator
from datetime import timedelta

from tenfold.data.privacy import RARE, fewest_rows
from tenfold.errors import counted
from tenfold.inspection.by_group import ByGroup, ColumnByGroup, InGroup
from tenfold.report.blocks import Block, Grid, Row, Text
from tenfold.report.wording import UNDEFINED
from tenfold.runtime.schema import EPOCH

MOST_IN_TERMINAL, MOST_ON_PAGE = 100, 1000  # columns
WITHHELD = "too few"


def group_blocks(by: ByGroup, weighted: bool, on_page: bool, private: bool = False) -> list[Block]:
    """A `private` table has no value of under five rows, nor the figures from which one would follow."""
    most, total = MOST_ON_PAGE if on_page else MOST_IN_TERMINAL, sum(by.groups.values())
    fewest = fewest_rows(total + by.left_out) if private else 0
    names = [name if rows >= fewest else RARE for name, rows in by.groups.items()]
    lines = [["Rows", *(f"{count:,}" for count in (total, *by.groups.values())), ""]]
    for column in by.columns[:most]:
        lines += _lines(column, fewest)
    # The terminal has no room for all groups together.
    header, *body = (
        each if on_page else [each[0], *each[2:]] for each in [[by.column, "All", *names, "SMD"], *lines]
    )
    notes = [
        "A level has n (%), of the rows that have a value. Skewed columns and dates have the median, with "
        "the quartiles. SMD is a whole column's standardized mean difference"
        + (", averaged over the pairs of groups" if len(names) > 2 else "")
        + ": by custom, under 0.1 is negligible."
    ]
    if weighted:
        notes.append("All but the counts is weighted.")
    if by.left_out:
        notes.append(f"Left out {counted(by.left_out, 'row')} with no {by.column}.")
    if len(by.columns) > most:
        notes.append(f"{len(by.columns) - most:,} more columns are in the summary (`--json`).")
    if private:
        notes.append(
            f"Each median and quartile is the mean of {fewest} neighbouring cells, and a level or group of "
            f"under {fewest} rows is not described. `--show-rows` gives the exact figures."
        )
    return [Grid(header, [*map(Row, body)]), Text(" ".join(notes), "note")]


def _lines(column: ColumnByGroup, fewest: int) -> Iterator[list[str]]:
    parts, smd = [column.overall, *column.groups], UNDEFINED if column.smd is None else f"{column.smd:.2f}"
    small = [0 < each.rows < fewest for each in parts]
    small[0] = any(small)  # or it would follow from the other groups

    def line(name: str, cells: list[str], first: bool) -> list[str]:
        shown = (WITHHELD if hidden else cell for cell, hidden in zip(cells, small, strict=True))
        return [name, *shown, "" if not first else WITHHELD if small[0] else smd]

    if column.levels:
        places: dict[str | None, list[int]] = {}
        for at, level in enumerate(column.levels):
            places.setdefault(None if fewest and level in column.rare else level, []).append(at)
        for at, level in enumerate(sorted(places, key=lambda level: level is None)):
            name = f"{column.name}: {'(others)' if level is None else level}"
            yield line(name, [_count(each, places[level]) for each in parts], not at)
    elif column.kind != "text":
        by_median = column.skewed or column.kind == "date"
        title = f"{column.name}, {'median (IQR)' if by_median else 'mean (SD)'}"
        yield line(title, [_number(column, each, by_median, bool(fewest)) for each in parts], True)
    if column.overall.missing or column.kind == "text":
        yield [f"{column.name}: (missing)", *(f"{each.missing:,}" for each in parts), ""]


def _count(part: InGroup, places: list[int]) -> str:
    count = sum(part.counts[at] for at in places) if part.counts else 0
    return f"{count:,} ({100 * sum(part.shares[at] for at in places):.1f})" if part.shares else f"{count:,}"


def _number(column: ColumnByGroup, part: InGroup, by_median: bool, private: bool) -> str:
    """To three digits of the column's spread, alike in every group."""
    low, _, high = (column.overall.smoothed if private else column.overall.quartiles) or (0, 0, 0)
    spread = (high - low if by_median else 0) or column.overall.sd or 1
    decimals = max(2 - math.floor(math.log10(spread)), 0)

    def text(value: float | None) -> str:
        if value is None:
            return UNDEFINED
        if column.kind == "date":
            return str((EPOCH + timedelta(value)).date())
        return f"{value:,.{decimals}f}" if decimals < 7 and abs(value) < 1e12 else f"{value:.3g}"

    if not (quartiles := part.smoothed if private else part.quartiles):
        return "none"
    first, median, third = map(text, quartiles)
    return f"{median} ({first} to {third})" if by_median else f"{text(part.mean)} ({text(part.sd)})"
