"""How related tables are linked and read, and which columns to derive from them.

No label is read. Windows and levels are chosen from the rows that some row of DATA may see.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.data.columns import Column
from tenfold.data.database import HEAD_ROWS, DatabaseSource
from tenfold.data.kinds import IDENTIFIER_NAME, decide_columns, unusable_columns
from tenfold.data.privacy import FEWEST_ROWS, without_rare_values
from tenfold.data.relations import DATA, DAY, Aggregate, Derived, Join, Related, Relations
from tenfold.data.source import Source
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError, counted, listing, suggestion
from tenfold.joining.engine import JOINING_DIALECTS, Engine
from tenfold.options import names

MOST_DERIVED, MOST_FROM_A_TABLE = 240, 80
MOST_SHARES = 5  # of a category's levels
HOUR = DAY / 24
SPANS = {  # that a window of dates may have
    **{HOUR / 60 * count: counted(count, "minute") for count in (1, 5, 15)},
    **{HOUR * count: counted(count, "hour") for count in (1, 6, 24)},
    **{DAY * count: f"{count} days" for count in (3, 7, 14, 30, 90, 180, 365)},
    **{DAY * 365 * count: f"{count} years" for count in (2, 5, 10)},
}
# A time with no zone may be local, and no zone is further from UTC.
ZONE_MARGIN = 14 * HOUR
ZONED = r":[0-9]{2}(\.[0-9]+)? ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?)$"


def time_column(table: Table, name: str, option: str) -> Column:
    name = table.find(name, option)
    [column] = decide_columns(table, [name]).columns
    if column.spelling not in ("date", "number"):
        raise TenfoldError(f'"{name}" of {table.name} holds neither dates nor numbers. Give {option} a time.')
    return _stored(replace(column, kind="date" if column.spelling == "date" else "continuous"))


def has_zone(cells: pl.Series) -> bool:
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dtype.time_zone is not None
    return bool(cells.cast(pl.String).str.strip_chars().str.contains(ZONED).any())


def has_only_days(cells: pl.Series) -> bool:
    return cells.count() > 0 and not cells.head(1000).cast(pl.String).str.contains(":", literal=True).any()


def filled_head(source: Source, head: Table) -> Table:
    """The first rows, by which columns are typed. A column that is empty there gets later cells."""
    head = replace(head, frame=head.frame.head(HEAD_ROWS))
    columns, rows = head.frame.to_dict(), head.frame.height
    for name in [name for name, cells in columns.items() if rows == HEAD_ROWS and not cells.count()]:
        later = source
        if isinstance(source, DatabaseSource) and source.dialect in JOINING_DIALECTS:
            cell = f"t.{source.database.quoted(None, name)}"
            later = source.selected(
                f"SELECT {cell} FROM {source.rows_sql} AS t WHERE {cell} IS NOT NULL LIMIT {rows}"
            )
        for table in later.tables([name]):
            if len(cells := cells_of(table.frame, name).drop_nulls().head(rows)):
                columns[name] = cells.extend_constant(None, rows - len(cells))
                break
    return replace(head, frame=pl.DataFrame(columns))


def link(joins: Mapping[str, Join], heads: Mapping[str, Table], dropped: Collection[str]) -> list[Related]:
    """Each table on the first one that has its key: DATA, or one that was joined before it."""
    tables: list[Related] = []
    for name, join in joins.items():
        if not (pairs := [key.partition("=") for key in names(join.on)]):
            raise TenfoldError(f"Say which column links {name} to the rows, as in `--join '{name} on id'`.")
        theirs = [heads[name].find((other or own).strip(), "--join") for own, _, other in pairs]
        wanted = [own.strip() for own, _, _ in pairs]
        parents = [DATA, *(each.name for each in tables)]
        parent = next((each for each in parents if all(map(heads[each].match, wanted))), None)
        if parent is None:
            remedy = suggestion(wanted[0], heads[DATA].frame.columns)
            raise TenfoldError(
                f"Neither {heads[DATA].name} nor a table joined before {name} has {listing(wanted)}. "
                f"{remedy} Where the names differ, write `on OURS=THEIRS`."
            )
        ours = tuple(heads[parent].find(each, "--join") for each in wanted)
        at = None if join.at is None else time_column(heads[name], join.at, "`at`")
        tables.append(Related(name, "history" if at else "lookup", parent, ours, tuple(theirs), at=at))
    return [replace(each, columns=_value_columns(heads[each.name], each, tables, dropped)) for each in tables]


def _value_columns(
    head: Table, table: Related, tables: Sequence[Related], dropped: Collection[str]
) -> tuple[Column, ...]:
    """Numbers, dates, categories and text. An identifier is a category, which a lookup leaves out."""
    keys = {key for each in tables if each.parent == table.name for key in each.ours}
    unused = {*table.theirs, table.at and table.at.name}
    wanted = [
        n for n in head.frame.columns if n not in unused and f"{table.name}: {n}".casefold() not in dropped
    ]
    typed = decide_columns(head, wanted)
    reasons, columns = unusable_columns(typed.frame, typed.columns, ()), []
    for column in typed.columns:
        unique = reasons.get(column.name) == "identifier"
        if unique and table.at is None:
            continue
        if column.spelling == "date":
            column = replace(column, kind="date")
        elif column.spelling == "boolean":
            column = replace(column, kind="continuous")
        elif column.spelling == "number" or head.frame[column.name].dtype.is_numeric():
            numbers = cells_of(typed.frame, column.name).cast(pl.Float64, strict=False)
            named = IDENTIFIER_NAME.search(column.name) and not (numbers % 1 != 0).any()
            code = (
                named or unique or column.name in keys or (column.kind == "categorical" and numbers.count())
            )
            column = replace(column, kind="categorical" if code else "continuous", spelling="number")
        elif column.kind in ("binary", "ordinal"):
            column = replace(column, kind="categorical")
        columns.append(_stored(column))
    return tuple(columns)


def _stored(column: Column) -> Column:
    return without_rare_values(replace(column, levels=(), complete=False), np.empty(0))


def with_kinds(relations: Relations, engine: Engine) -> Relations:
    """A table with no `at` is a lookup only if no key has two rows."""
    tables: dict[str, Related] = {}
    for each in relations.tables:
        if each.kind == "lookup" and repeated_keys(relations, each, engine):
            each = replace(each, kind="detail")
        parent = each.parent
        while parent != DATA and tables[parent].kind == "lookup":
            parent = tables[parent].parent
        if each.kind != "lookup" and parent != DATA:
            raise TenfoldError(
                f"{each.name} has several rows for a row of {parent}, which has several itself. Join it on "
                "a key of the rows to classify, or join the two in a view first."
            )
        tables[each.name] = each
    return replace(relations, tables=tuple(tables.values()))


def repeated_keys(relations: Relations, table: Related, engine: Engine) -> int:
    sql = engine.derivation(relations)
    [(count,)] = engine.fetch(sql.asking(["COUNT(k) - COUNT(DISTINCT k)"], sql.read(table.name)))
    return int(count)


def with_derived(relations: Relations, engine: Engine) -> tuple[Relations, list[str]]:
    """Also gives notes on what was left out."""
    own = [each for each in relations.tables if each.kind != "lookup"]
    looked_up = list(relations.lookups(DATA))
    derived, notes = list[Derived](), []
    for at, table in enumerate((*looked_up, *own)):
        most = min((MOST_DERIVED - len(derived)) // (len(looked_up) + len(own) - at), MOST_FROM_A_TABLE)
        if table.kind == "lookup":
            found = list(_of_a_lookup(table, relations.as_of))
        else:
            table, found = _of_a_history(relations, table, engine)
            relations = replace(
                relations,
                tables=tuple(table if each.name == table.name else each for each in relations.tables),
            )
        if len(found) > most:
            notes.append(
                f"{table.name} would give {len(found):,} columns, and the {most} plainest are kept. To make "
                f"room, leave out some of its own, as with `--drop '{table.name}: COLUMN'`."
            )
        derived += found[:most]
    return replace(relations, derived=tuple(derived)), notes


def _of_a_lookup(table: Related, as_of: Column | None) -> Iterator[Derived]:
    for column in table.columns:
        words, aggregate = column.name, "value"
        if column.kind == "date":
            dated = as_of is not None and as_of.kind == "date"
            words, aggregate = (f"days since {words}", "age") if dated else (f"year of {words}", "year")
        kind: Any = aggregate
        yield Derived(f"{table.name}: {words}", table.name, kind, (table.name, column.name))


def _of_a_history(relations: Relations, table: Related, engine: Engine) -> tuple[Related, list[Derived]]:
    """The plainest come first. Other dates and free text are not summarized."""
    columns = [(each.name, c) for each in (table, *relations.lookups(table.name)) for c in each.columns]
    uses = Counter(column.name for _, column in columns)
    words = {
        (owner, c.name): c.name if uses[c.name] == 1 or owner == table.name else f"{owner} {c.name}"
        for owner, c in columns
    }
    numbers, categories = (
        [(owner, c.name) for owner, c in columns if c.kind == kind][:MOST_FROM_A_TABLE]
        for kind in ("continuous", "categorical")
    )
    rows, windows, digits, table = _pace_and_sizes(relations, table, numbers, engine)
    found: list[tuple[int, Derived]] = []

    def add(
        rank: int, text: str, aggregate: Aggregate, column: Any = None, window: float = 0, level: str = ""
    ) -> None:
        during = f", last {_span(window, relations)}" if window else ""
        name = f"{table.name}: {text.format(words.get(column), level)}{during}"
        found.append(
            (rank, Derived(name, table.name, aggregate, column, window, level, digits.get(column, 0)))
        )

    middle = windows[len(windows) // 2 :][:1]
    for window in (0, *windows):
        add(0, "rows", "rows", window=window)
    if table.at:
        unit = "days" if table.at.kind == "date" else "time"
        add(0, f"{unit} since the last row", "since_last")
        add(0, f"{unit} since the first row", "since_first")
    for column in numbers:
        add(1, "mean {}", "mean", column)
        add(4, "total {}", "total", column)
        add(5, "spread of {}", "spread", column)
        if table.at:
            add(1, "last {}", "last", column)
        for window in windows:
            add(2 if window in middle else 3, "mean {}", "mean", column, window)
        for window in middle:
            add(4, "total {}", "total", column, window)
            add(5, "trend in {}", "trend", column, window)
    for column in categories:
        counts = _commonest(relations, table, column, engine)
        if not counts:  # it names single rows
            continue
        # The share of a rarer level is mostly zero, and serves a learner only to know a key again.
        levels = [level for at, (level, count) in enumerate(counts.items()) if not at or count >= rows / 10]
        levels = levels[:1] if len(counts) == 2 else levels
        add(3, "different values of {}", "different", column)
        if table.at:
            add(2, "last {}", "last", column)
        for place, level in enumerate(levels):
            add(4 if place else 2, "share with {} = {}", "share", column, level=level)
            for window in middle:
                add(6 if place else 3, "share with {} = {}", "share", column, window, level)
    return table, [each for _, each in sorted(found, key=lambda pair: pair[0])]


def _pace_and_sizes(
    relations: Relations, table: Related, numbers: Sequence[tuple[str, str]], engine: Engine
) -> tuple[int, list[float], dict[tuple[str, str], int], Related]:
    """Its rows, three windows from the pace of a key's rows to half their span, and the numbers' digits."""
    sql = engine.derivation(relations)
    day, cells = sql.number(DAY), [sql.alias(each) for each in numbers]
    by_key = [
        "COUNT(*) AS n",
        "MAX(dated) - MIN(dated) AS length",
        "MAX(latest) - MIN(dated) AS span",
        f"SUM(CASE WHEN dated = FLOOR(dated / {day}) * {day} THEN 1 ELSE 0 END) AS midnights",
        *(f"SUM(LN(ABS(NULLIF({c}, 0)))) AS l{c}, COUNT(NULLIF({c}, 0)) AS n{c}" for c in cells),
    ]
    overall = [
        *("SUM(n)", "SUM(midnights)", "SUM(n * span) / SUM(n)"),
        "AVG(LN(NULLIF(length, 0) / NULLIF(n - 1, 0)))",
        *(f"SUM(l{c}) / NULLIF(SUM(n{c}), 0)" for c in cells),
    ]
    keys = f"(SELECT {', '.join(by_key)} FROM {sql.seen(table)} GROUP BY k) AS each_key"
    [(rows, midnights, span, log_pace, *sizes)] = engine.fetch(sql.asking(overall, keys))
    if not rows:
        raise TenfoldError(
            f"No row of {table.name} is dated before the moment of a row with its key, so it tells nothing. "
            "Check `at`, and --as-of or --time."
        )
    digits = {
        each: 8 - round(float(size or 0) / math.log(10)) for each, size in zip(numbers, sizes, strict=True)
    }
    digits = {each: min(max(count, -30), 30) for each, count in digits.items()}
    if table.at is None:
        return int(rows), [], digits, table
    span = float(span)
    shortest = max(span / 8 if log_pace is None else math.exp(log_pace), span / 50)
    wanted = np.geomspace(shortest, max(span / 2, shortest), 3)
    ladder = np.array(
        [*SPANS] if table.at.kind == "date" else [s * 10.0**p for p in range(-6, 16) for s in (1, 2, 5)]
    )
    windows = sorted({float(ladder[np.abs(np.log(ladder / each)).argmin()]) for each in wanted})

    step = windows[0] / 30
    sql = engine.derivation(relations)
    query = sql.query(f"SELECT DISTINCT FLOOR(dated / {sql.number(step)}) FROM {sql.seen(table)}")
    pauses = np.diff(sorted(float(each) for (each,) in engine.fetch(query)))
    # Midnight is also what a date with no time of day is stored as.
    by_day = table.by_day or (table.at.kind == "date" and midnights > 0.3 * float(rows))
    longest_pause = (pauses.max(initial=0) + 2) * step + (DAY if by_day else 0)
    return int(rows), windows, digits, replace(table, by_day=bool(by_day), longest_pause=float(longest_pause))


def _commonest(
    relations: Relations, table: Related, column: tuple[str, str], engine: Engine
) -> dict[str, int]:
    sql = engine.derivation(relations)
    cell = sql.alias(column)
    query = (
        f"SELECT {cell}, COUNT(*) FROM {sql.seen(table)} WHERE {cell} IS NOT NULL GROUP BY {cell} "
        f"HAVING COUNT(*) >= {FEWEST_ROWS} ORDER BY 2 DESC, 1 LIMIT {MOST_SHARES}"
    )
    return {str(level): int(count) for level, count in engine.fetch(sql.query(query))}


def _span(window: float, relations: Relations) -> str:
    return SPANS[window] if relations.unit == DAY else f"{window:g}"
