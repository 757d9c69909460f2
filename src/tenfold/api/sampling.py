"""The table that `compare` and `inspect` hold: all of it, or a sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.api.arguments import labelled_table, with_role_columns
from tenfold.comparison.sample import Sample, draw_sample, sample_size
from tenfold.data.stream import Stream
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
    reading = replace(reading, expected=labels)
    stream = Stream.at(options.data, reading)
    size = stream and sample_size(stream, options.sample)
    given = [getattr(options, role, None) for role in ("target", "weight", "group", "time")]
    by_name = all(each is None or isinstance(each, str | int) for each in given)
    if stream and size and by_name:
        roles = options.build(Roles, target=name(options.target))
        if drawn := draw_sample(stream, roles, size, seed):
            return HeldTable(drawn[0], None, roles, {}, drawn[1])
    elif stream and size and sample_size(stream, None):
        raise TenfoldError(
            "This table is too large to match with arrays. Name its own columns in their place."
        )
    table, source, target = labelled_table(options.data, options.target, reading)
    table, columns = with_role_columns(table, options)
    roles = options.build(Roles, target=target, **columns)
    stream = Stream.over(table)
    size = sample_size(stream, options.sample or stream.rows)
    if size and size < stream.rows and (drawn := draw_sample(stream, roles, size, seed)):
        own = (
            take_rows(source, drawn[1].positions)
            if hasattr(source, "iloc") or isinstance(source, pl.DataFrame | np.ndarray)
            else None
        )
        return HeldTable(drawn[0], own, roles, columns, drawn[1])
    return HeldTable(table, source, roles, columns)
