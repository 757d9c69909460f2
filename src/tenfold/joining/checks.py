"""Warnings of a join: keys that do not match, a date that is not used, a history that ends early."""

from collections.abc import Iterator
from datetime import timedelta

from tenfold.data.relations import DAY, Related, Relations
from tenfold.errors import TenfoldError, counted, listing
from tenfold.joining.engine import Engine
from tenfold.runtime.schema import EPOCH


def unmatched(relations: Relations, table: Related, engine: Engine, fitting: bool) -> Iterator[str]:
    sql = engine.derivation(relations)
    sides = (
        f"SELECT {sql.key(table)} AS k, 1 AS ours, 0 AS theirs FROM {sql.read(table.parent)} "
        f"UNION ALL SELECT DISTINCT k, 0, 1 FROM {sql.read(table.name)}"
    )
    keys = (
        f"SELECT k, MAX(ours) AS ours, MAX(theirs) AS theirs FROM ({sides}) AS s "
        "WHERE k IS NOT NULL GROUP BY k"
    )
    loose = "LTRIM(LOWER(k), '0')" if engine.dialect.name == "sqlite" else "TRIM(LEADING '0' FROM LOWER(k))"
    alike = (
        "SELECT SUM(ours) AS ours, SUM(theirs) AS theirs, SUM(ours * theirs) AS shared, "
        "MIN(CASE WHEN theirs = 0 THEN k END) AS a, MIN(CASE WHEN ours = 0 THEN k END) AS b "
        f"FROM ({keys}) AS each_key GROUP BY {loose}"
    )
    near = "CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN {} END"
    totals = ["SUM(ours)", "SUM(theirs)", "SUM(shared)", f"COUNT({near.format(1)})"]
    examples = [f"MIN({near.format(side)})" for side in "ab"]
    [(*counts, ours_spelt, theirs_spelt)] = engine.fetch(sql.asking(totals + examples, f"({alike}) AS alike"))
    ours, theirs, shared, misspelt = (int(each or 0) for each in counts)
    if not misspelt and 2 * shared >= min(ours, theirs) > 0:
        return
    message = f"{shared:,} of the {ours:,} values of {listing(table.ours)} have a row in {table.name}."
    if misspelt:
        message += (
            f" {misspelt:,} more would, but for leading zeros or letter case "
            f'(such as "{ours_spelt}" here, and "{theirs_spelt}" there). Spell the keys alike in both tables.'
        )
    else:
        message += " Check that it is the right key, and spelt alike in both tables."
    if fitting and not shared:
        raise TenfoldError(message)
    yield message


def undated(relations: Relations) -> Iterator[str]:
    for table in relations.tables:
        if table.at is None and (dates := [each.name for each in table.columns if each.kind == "date"]):
            yield (
                f"{table.name} is joined with no `at`, so all its rows are seen at any time, and it has the "
                f"date {listing(dates)}. If a row is known only from then on, add `at {dates[0]}` to its "
                "--join."
            )
        if table.margin:
            yield (
                f"Of the times in {table.name} and the rows' moments, only one has a time zone, so the "
                "last 14 hours before each moment are left out. Give both a zone."
            )


def untimely(relations: Relations, table: Related, engine: Engine, predicting: bool) -> Iterator[str]:
    """Rows with no time, and for new rows a history that stops long before their moments."""
    if table.at is None:
        return
    sql = engine.derivation(relations)
    values = ["COUNT(*) - COUNT(dated)", "MAX(dated)", f"(SELECT MAX(m) FROM {sql.moments(table)})"]
    [(undated, end, moment)] = engine.fetch(sql.asking(values, sql.read(table.name)))
    if undated:
        yield f'Left out {counted(int(undated), "row")} of {table.name} with no time in "{table.at.name}".'
    if predicting and None not in (end, moment) and float(moment) - float(end) > table.longest_pause:
        shown = [
            f"{EPOCH + timedelta(milliseconds=float(each)):%Y-%m-%d}"
            if relations.unit == DAY
            else f"{each:g}"
            for each in (end, moment)
        ]
        yield (
            f"{table.name} ends at {shown[0]}, and rows are predicted as of {shown[1]}. It never paused so "
            "long in training, so those rows look quieter than they are. Bring it up to date."
        )
