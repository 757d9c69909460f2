"""The table that `compare` and `inspect` hold: all of it, or a sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tenfold.api.arguments import with_labels, with_role_columns, without_labels
from tenfold.comparison.sample import Sample, draw_sample, sample_size
from tenfold.data.database import DatabaseSource
from tenfold.data.reading import open_source
from tenfold.data.source import Sliced, Source
from tenfold.data.table import ReadOptions, Table
from tenfold.data.task import Roles
from tenfold.errors import TenfoldError
from tenfold.options import CompareOptions, InspectOptions, name, names
from tenfold.runtime.schema import take_rows

WEIGHT_COLUMN = "(sampling weight)"


@dataclass(frozen=True, eq=False)
class HeldTable:
    table: Table
    source: Any  # the caller's own form of the same rows
    roles: Roles
    columns: dict[str, str]  # by role, those that were made of arrays
    sample: Sample | None = None
    database: DatabaseSource | None = None  # if the rows came from one
    rejoin: Callable[[Source], Source] | None = None  # derives the same columns for other rows

    def described(self) -> tuple[Table, Roles]:
        """With a note on the sample, and its weights as a column."""
        table, roles, sample = self.table, self.roles, self.sample
        if sample is None:
            return table, roles
        note = f"These are {table.frame.height:,} rows, sampled from {sample.table_rows:,}."
        if sample.weights is not None:
            note += " Rare classes got more than their share, which weights undo."
            weights = sample.weights * sample.design.own_weights(table, np.arange(table.frame.height))
            table = replace(table, frame=table.frame.with_columns(pl.Series(WEIGHT_COLUMN, weights)))
            roles = replace(roles, weight=WEIGHT_COLUMN, drop=(*roles.drop, *filter(None, [roles.weight])))
        return replace(table, notes=(*table.notes, note)), roles


def table_or_sample(
    options: CompareOptions | InspectOptions, reading: ReadOptions, seed: int = 0
) -> HeldTable:
    labels = (*names(getattr(options, "labels", None)), *names(getattr(options, "hierarchy", None)))
    data, target = without_labels(options.data, options.target)
    source = open_source(data, replace(reading, expected=(target,) if isinstance(target, str) else labels))
    database = source if isinstance(source, DatabaseSource) else None
    if not options.join:
        if options.as_of is not None:
            raise TenfoldError("--as-of says what a row sees of related tables. Add --join, or leave it out.")
        return replace(
            _held(source, data, target, options, seed, partial(options.build, Roles)), database=database
        )
    from tenfold.joining.joined import joined

    time = getattr(options, "time", None)
    as_of = time if options.as_of is None and isinstance(time, str) else options.as_of
    wide = joined(source, options.join, as_of, options.drop, (target,) if isinstance(target, str) else labels)
    drop = tuple(name for name in options.drop if not wide.has_related(name))

    def roles_for(**columns: Any) -> Roles:
        return options.build(Roles, drop=drop, **columns).with_relations(wide.relations)

    held = _held(wide, data, target, options, seed, roles_for)
    return replace(held, source=None, database=database, rejoin=wide.for_rows)


def _held(
    source: Source,
    data: Any,
    target: Any,
    options: CompareOptions | InspectOptions,
    seed: int,
    roles_for: Callable[..., Roles],
) -> HeldTable:
    given = [target, *(getattr(options, role, None) for role in ("weight", "group", "time"))]
    size = source.size()
    if size and (rows := sample_size(size, options.sample)):
        if all(each is None or isinstance(each, str | int) for each in given):
            roles = roles_for(target=name(target))
            if drawn := draw_sample(source, roles, rows, seed):
                return HeldTable(drawn[0], None, roles, {}, drawn[1])
        elif sample_size(size, None):
            raise TenfoldError(
                "This table is too large to match with arrays. Name its own columns in their place."
            )
    table, target = with_labels(source.whole(), data, target)
    table, columns = with_role_columns(table, options)
    roles, held = roles_for(target=target, **columns), Sliced(table)
    rows = sample_size(held.size(), options.sample or table.frame.height)
    if rows and rows < table.frame.height and (drawn := draw_sample(held, roles, rows, seed)):
        own = (
            take_rows(data, drawn[1].positions)
            if hasattr(data, "iloc") or isinstance(data, pl.DataFrame | np.ndarray)
            else None
        )
        return HeldTable(drawn[0], own, roles, columns, drawn[1])
    return HeldTable(table, data, roles, columns)
