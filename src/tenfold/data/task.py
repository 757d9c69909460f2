"""A classification task: the labelled rows of a table, typed, with each column's part settled."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.any_of import any_of
from tenfold.data.columns import Column
from tenfold.data.hierarchy import hierarchy
from tenfold.data.kinds import Misfit, decide_columns
from tenfold.data.labels import Labels, one_of, with_positive
from tenfold.data.roles import Roles, read_codes, read_times, read_weights
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.data.unusable import unusable_columns
from tenfold.errors import TenfoldError, listing


@dataclass(frozen=True)
class Reading:
    """What was decided, skipped or guessed on the way from the table to the task."""

    notes: tuple[str, ...] = ()
    unlabelled: int = 0
    misfits: dict[str, Misfit] = field(default_factory=dict)
    missing_tokens: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    target: Target
    truth: Array
    rows: Array  # each row's position in the source
    frame: pl.DataFrame  # every column
    columns: tuple[Column, ...]  # the features
    excluded: dict[str, str]  # every other column but the labels, with the reason
    unusable: tuple[Column, ...] = ()  # constants and identifiers, which only a user's pipeline is given
    weights: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    folds: Array | None = None
    reading: Reading = field(default_factory=Reading)

    @property
    def class_counts(self) -> Array:
        return class_totals(self.truth, len(self.target.classes))

    @property
    def class_shares(self) -> Array:
        return class_totals(self.truth, len(self.target.classes), self.weights) / len(self.truth)


def class_totals(truth: Array, classes: int, weights: Array | None = None) -> Array:
    if truth.ndim == 1:
        return np.bincount(truth, weights, minlength=classes)
    return truth.sum(axis=0) if weights is None else weights @ truth


def make_task(table: Table, roles: Roles) -> Task:
    roles = roles.resolved(table)
    labels = with_positive(read_labels(table, roles), roles.positive)
    rows = labels.rows
    names = [name for name in table.frame.columns if name not in (*roles.label_columns, *roles.set_aside)]
    wanted = set(names)
    kinds = {name: kind for name, kind in roles.kind.items() if name in wanted}
    orders = {name: levels for name, levels in roles.order.items() if name in wanted}
    unlabelled = table.frame.height - len(rows)
    # Kinds are decided on the labelled rows alone, so that the others change nothing.
    labelled = replace(table, frame=table.frame[rows]) if unlabelled else table
    typed = decide_columns(labelled, names, kinds, orders)
    excluded = roles.set_aside | unusable_columns(typed.frame, typed.columns, {*kinds, *orders})
    columns = tuple(column for column in typed.columns if column.name not in excluded)
    if not columns:
        raise TenfoldError(_no_features(table, excluded))
    return Task(
        name=table.name,
        target=labels.target,
        truth=labels.truth,
        rows=rows,
        frame=pl.DataFrame([typed.frame[c.name] if c.name in wanted else c for c in labelled.frame]),
        columns=columns,
        excluded=excluded,
        unusable=tuple(replace(column, levels=()) for column in typed.columns if column.name in excluded),
        weights=read_weights(table, roles.weight, rows) if roles.weight else None,
        groups=read_codes(table, roles.group, rows, "--group") if roles.group else None,
        times=read_times(table, roles.time, rows, roles) if roles.time else None,
        folds=read_codes(table, roles.fold_column, rows, "--fold-column") if roles.fold_column else None,
        reading=Reading((*table.notes, *typed.notes), unlabelled, typed.misfits, typed.missing_tokens),
    )


def read_labels(table: Table, roles: Roles) -> Labels:
    if roles.labels:
        return any_of(table, roles.labels)
    if roles.hierarchy:
        return hierarchy(table, roles.hierarchy)
    if roles.target is None:
        raise TenfoldError(
            f"Say which column to predict with --target. {table.name} has {listing(table.frame.columns, 12)}."
        )
    return one_of(table, roles.target, trusted=roles.target in roles.kind)


def _no_features(table: Table, excluded: dict[str, str]) -> str:
    if not excluded:
        return f"{table.name} has no column besides the label. Add the columns to predict it from."
    reasons = ", ".join(f'"{name}" ({reason})' for name, reason in list(excluded.items())[:8])
    return (
        f"{table.name} has no usable feature. Left out: {reasons}. "
        "Add columns that describe each row, or keep one of these with `--kind COLUMN=KIND`."
    )
