"""A classification task: the labelled rows of a table, typed, with each column's role settled."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from tenfold._lazy import pl
from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.filled import ADDED_BY_FILL, added_columns
from tenfold.data.gap import Gap, time_values
from tenfold.data.kinds import IDENTIFIER_NAME, decide_columns, unusable_columns
from tenfold.data.parser import Misfit
from tenfold.data.relations import DATA, Relations
from tenfold.data.row_order import appearance_codes, content_order, value_codes
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Labels, Target, any_of, hierarchy, one_of, with_positive
from tenfold.errors import TenfoldError, counted, listing


@dataclass(frozen=True)
class Roles:
    """What the user says each column is for."""

    target: str | None = None
    labels: tuple[str, ...] = ()
    hierarchy: tuple[str, ...] = ()
    positive: object = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    gap: str | None = None
    fold_column: str | None = None
    drop: tuple[str, ...] = ()
    kind: Mapping[str, str] = field(default_factory=dict)
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)  # the columns on which related tables are joined
    added: tuple[str, ...] = ()  # by `fill`, from the labels

    def resolved(self, table: Table) -> Roles:
        """The same roles under the table's own spelling of each name."""

        def one(name: str | None, option: str) -> str | None:
            return None if name is None else table.find(name, option)

        def several(names: tuple[str, ...], option: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(table.find(name, option) for name in names))

        asked = sum(map(bool, (self.target, self.labels, self.hierarchy)))
        if asked > 1:
            raise TenfoldError("--target, --labels and --hierarchy each say what to predict. Give only one.")
        if self.gap is not None and self.time is None:
            raise TenfoldError("--gap needs --time. Name the column that holds each row's date or time.")
        roles = replace(
            self,
            target=one(self.target, "--target") if asked or table.default_labels else table.default_target,
            labels=several(self.labels, "--labels") if asked else table.default_labels,
            hierarchy=several(self.hierarchy, "--hierarchy"),
            weight=one(self.weight, "--weight"),
            group=one(self.group, "--group"),
            time=one(self.time, "--time"),
            fold_column=one(self.fold_column, "--fold-column"),
            drop=several(self.drop, "--drop"),
            kind={table.find(name, "--kind"): kind for name, kind in self.kind.items()},
            order={table.find(name, "--order"): levels for name, levels in self.order.items()},
        )
        declared = {*roles.label_columns, *roles.kind, *roles.order}
        added = added_columns(table.frame.columns, roles.label_columns)
        roles = replace(roles, added=tuple(name for name in added if name not in declared))
        # What the file says of a column holds unless the user has said something of it.
        marked = dict.fromkeys(filter(None, (table.default_weight, *table.default_drop)))
        unsaid = [name for name in marked if name not in declared and name not in roles.set_aside]
        weight = roles.weight or (table.default_weight if table.default_weight in unsaid else None)
        roles = replace(
            roles, weight=weight, drop=(*roles.drop, *(each for each in unsaid if each != weight))
        )
        for name in roles.label_columns:
            if name in roles.set_aside:
                raise TenfoldError(
                    f'"{name}" is what is to be predicted, so it cannot also be {roles.set_aside[name]}. '
                    "Name another column for one of the two."
                )
        return roles

    def declared(self, names: Container[str]) -> tuple[dict[str, str], dict[str, Sequence[str]]]:
        """The kinds and the orders that were given for these columns."""
        kinds = {name: kind for name, kind in self.kind.items() if name in names}
        return kinds, {name: levels for name, levels in self.order.items() if name in names}

    def with_relations(self, relations: Relations) -> Roles:
        """A summary is a quantity, even with two values. A history's key and the moment are no features."""
        quantities = {
            each.name: "continuous" for each in relations.derived if each.aggregate not in ("value", "last")
        }
        links = {
            key: "key"
            for each in relations.tables
            if each.parent == DATA and each.kind != "lookup"
            for key in each.ours
        }
        if relations.as_of and not relations.fixed:
            links[relations.as_of.name] = "moment"
        # A column's own kind, if the user gives one, keeps it.
        declared = {name.casefold() for name in (*self.kind, *self.order)}
        return replace(
            self,
            kind={name: kind for name, kind in quantities.items() if name.casefold() not in declared}
            | dict(self.kind),
            links={name: role for name, role in links.items() if name.casefold() not in declared},
        )

    @property
    def label_columns(self) -> tuple[str, ...]:
        return (self.target,) if self.target else self.labels or self.hierarchy

    @property
    def set_aside(self) -> dict[str, str]:
        """The columns that are neither label nor feature, each with its reason."""
        roles = {"weight": self.weight, "group": self.group, "time": self.time, "fold": self.fold_column}
        unused = dict.fromkeys(self.added, ADDED_BY_FILL) | dict.fromkeys(self.drop, "dropped")
        return {**self.links, **unused} | {name: role for role, name in roles.items() if name}


@dataclass(frozen=True)
class ReadingNotes:
    """What was decided, skipped or guessed on the way from the table to the task."""

    notes: tuple[str, ...] = ()
    unlabelled: int = 0
    misfits: dict[str, Misfit] = field(default_factory=dict)
    missing_tokens: dict[str, dict[str, int]] = field(default_factory=dict)
    nearly_numeric: dict[str, list[str]] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()  # about where the data starts, or which lines are rows
    join_warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Task:
    """The labelled rows, ready to learn from. `make_task` puts them in an order of their content."""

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
    gap: Gap | None = None
    train_before: Array | None = None  # with a gap: the first of `times` too recent for each row's model
    folds: Array | None = None
    amounts: Array | None = None  # (rows, columns) on which the costs depend
    index: pl.DataFrame | None = None  # the rows' labels in a pandas frame
    reading: ReadingNotes = field(default_factory=ReadingNotes)
    relations: Relations | None = None
    numbers: Array | None = None  # of the rows in the user's editor, if the source has one

    @property
    def row_numbers(self) -> Array:
        """As `Table.row_numbers`. A run of an earlier release has only positions."""
        return self.rows if self.numbers is None else self.numbers

    @property
    def identifier(self) -> str | None:
        """The column that names the rows: one that is called like an id, else any that was taken for one."""
        unused = [name for name, reason in self.excluded.items() if reason in ("identifier", "dropped")]
        named = [name for name in unused if IDENTIFIER_NAME.search(name)]
        return next(iter(named or [name for name in unused if self.excluded[name] == "identifier"]), None)

    @property
    def source_order(self) -> Array:
        """The task's rows, as the source has them."""
        return np.argsort(self.rows)

    def known_for(self, tested: Array) -> Array:
        """In time order, a mask of the rows that a model of the tested ones may learn from."""
        assert self.times is not None
        return self.times < (self.times if self.train_before is None else self.train_before)[tested].min()

    @property
    def class_counts(self) -> Array:
        return class_totals(self.truth, len(self.target.classes))

    @property
    def class_shares(self) -> Array:
        return class_totals(self.truth, len(self.target.classes), self.weights) / len(self.truth)


def make_task(table: Table, roles: Roles) -> Task:
    roles = roles.resolved(table)
    task = typed_task(table, roles, with_positive(read_labels(table, roles), roles.positive))
    rows, target = task.rows, task.target
    if not task.columns:
        raise TenfoldError(_no_features(table, task.excluded) + table.doubts_text)
    weightless = [name for name, share in zip(target.names, task.class_shares, strict=True) if not share]
    if weightless and not target.any_of:
        raise TenfoldError(
            f'The --weight column "{roles.weight}" is zero in every row of {listing(weightless)}, so '
            "there is nothing to learn that class from. Give some of its rows a weight, or remove them."
        )
    task = replace(
        task,
        groups=read_codes(table, roles.group, rows, "--group") if roles.group else None,
        folds=read_codes(table, roles.fold_column, rows, "--fold-column") if roles.fold_column else None,
    )
    return _in_content_order(_with_times(task, table, roles.time, roles) if roles.time else task)


def _in_content_order(task: Task) -> Task:
    """Folds and times lead, so that the cells of a later or a held-out row move no training row."""
    before, after = (
        [pl.Series(values) for values in roles if values is not None]
        for roles in ((task.folds, task.times), (task.weights, task.groups))
    )
    features = (task.frame.get_column(column.name) for column in task.columns)
    order = content_order(
        chain(before, features, after), task.truth, map(task.frame.get_column, task.excluded)
    )

    def taken(values: Array | None) -> Array | None:
        return None if values is None else values[order]

    return replace(
        task,
        truth=task.truth[order],
        rows=task.rows[order],
        frame=task.frame[order],
        weights=taken(task.weights),
        groups=None if task.groups is None else appearance_codes(task.groups[order]),  # not by their names
        times=taken(task.times),
        train_before=taken(task.train_before),
        folds=taken(task.folds),
        numbers=taken(task.numbers),
    )


def typed_task(table: Table, roles: Roles, labels: Labels) -> Task:
    """The features and weights of the labelled rows, whether or not they can be learned from."""
    rows = labels.rows
    names = [name for name in table.frame.columns if name not in (*roles.label_columns, *roles.set_aside)]
    wanted = set(names)
    kinds, orders = roles.declared(wanted)
    unlabelled = table.frame.height - len(rows)
    # Kinds are decided on the labelled rows alone, so that the others change nothing.
    labelled = table.take(rows) if unlabelled else table
    typed = decide_columns(labelled, names, kinds, orders)
    excluded = roles.set_aside | unusable_columns(typed.frame, typed.columns, {*kinds, *orders})
    if excluded.keys() >= wanted and len(numbers := _unnamed_identifiers(typed.columns, excluded)) > 1:
        # A table has little use for two row numbers and nothing else, so these are quantities.
        excluded = {name: reason for name, reason in excluded.items() if name not in numbers}
        note = f"Kept {listing(numbers)}, though they look like row numbers, as there is no other feature."
        typed = replace(typed, notes=(*typed.notes, note))
    notes = tuple(note for note in (*table.notes, *typed.notes) if note not in table.doubts)
    return Task(
        name=table.name,
        target=labels.target,
        truth=labels.truth,
        rows=rows,
        frame=pl.DataFrame([typed.frame[c.name] if c.name in wanted else c for c in labelled.frame]),
        columns=tuple(column for column in typed.columns if column.name not in excluded),
        excluded=excluded,
        unusable=tuple(replace(column, levels=()) for column in typed.columns if column.name in excluded),
        weights=read_weights(table, roles.weight, rows) if roles.weight else None,
        relations=table.relations,
        numbers=None if table.from_zero else labelled.row_numbers,
        reading=ReadingNotes(
            notes,
            unlabelled,
            typed.misfits,
            typed.missing_tokens,
            typed.nearly_numeric,
            table.doubts,
            table.join_warnings,
        ),
    )


def _unnamed_identifiers(columns: Sequence[Column], excluded: Mapping[str, str]) -> list[str]:
    """The numeric columns that were taken for identifiers by their values alone."""
    numeric = (column.name for column in columns if column.kind == "continuous")
    return [name for name in numeric if excluded[name] == "identifier" and not IDENTIFIER_NAME.search(name)]


def read_labels(table: Table, roles: Roles) -> Labels:
    if roles.labels:
        return any_of(table, roles.labels)
    if roles.hierarchy:
        return hierarchy(table, roles.hierarchy)
    if roles.target is None:
        raise TenfoldError(
            f"Say which column to predict with --target. {table.name} has {listing(table.frame.columns, 12)}."
            + table.doubts_text
        )
    return one_of(table, roles.target, trusted=roles.target in roles.kind)


def read_weights(table: Table, name: str, rows: Array) -> Array:
    """Sampling weights, scaled to a mean of one."""
    weights = decide_columns(table, [name], {name: "continuous"}).frame[name].to_numpy()[rows]
    refuse_rows(table, rows[~(weights >= 0)], name, "--weight", "is empty, negative or not a number")
    if not weights.any():
        raise TenfoldError(f'The --weight column "{name}" is zero in every row. Give some rows a weight.')
    return weights / np.sort(weights).mean()  # a sum's last digits depend on its order


def _with_times(task: Task, table: Table, name: str, roles: Roles) -> Task:
    """Each row's place in time: the rank of a date, a number or an ordinal level."""
    typed, rows = decide_columns(table, [name], *roles.declared([name])), task.rows
    column = typed.columns[0]
    if column.kind == "binary" and column.spelling in ("number", "date"):
        typed = decide_columns(table, [name], {name: "date" if column.spelling == "date" else "continuous"})
    elif column.kind not in ("date", "continuous", "ordinal"):
        raise TenfoldError(
            f'The --time column "{name}" holds neither dates nor numbers. Choose another, '
            f"or give its order with `--order {name}=first,second,third`."
        )
    cells = cells_of(typed.frame, name).gather(rows)
    refuse_rows(table, rows[cells.is_null().to_numpy()], name, "--time", "is empty or unreadable")
    if cells.n_unique() < 2:
        raise TenfoldError(f'The --time column "{name}" has one value. It needs at least two.')
    in_order = cells.cast(pl.Enum(column.levels)).to_physical() if column.kind == "ordinal" else cells
    task = replace(task, times=in_order.rank("dense").to_numpy().astype(np.int64))
    if roles.gap is None:
        return task
    values = time_values(in_order)
    gap = Gap.of(roles.gap, typed.columns[0], values)
    return replace(
        task, gap=gap, train_before=1 + np.searchsorted(np.unique(values), gap.train_before(values))
    )


def read_codes(table: Table, name: str, rows: Array, option: str) -> Array:
    """A code for each distinct value, from the least to the greatest."""
    cells = cells_of(table.frame, name).gather(rows).cast(pl.String)
    refuse_rows(table, rows[cells.is_null().to_numpy()], name, option, "is empty")
    distinct = cells.unique()
    if len(distinct) < 2:
        raise TenfoldError(
            f'The {option} column "{name}" has one value, {listing(distinct)}. It needs at least two.'
        )
    return value_codes(cells)


def class_totals(truth: Array, classes: int, weights: Array | None = None) -> Array:
    """The rows, or their weight, in each class or any-of label."""
    if truth.ndim == 1:
        return np.bincount(truth, weights, minlength=classes)
    return truth.sum(axis=0) if weights is None else weights @ truth


def refuse_rows(table: Table, rows: Array, name: str, option: str, fault: str) -> None:
    if len(rows):
        raise TenfoldError(
            f'The {option} column "{name}" {fault} in {counted(len(rows), "row")}, first in '
            f"{table.row_name(rows.min())}. Fill in those cells or remove the rows."
        )


def _no_features(table: Table, excluded: dict[str, str]) -> str:
    if not excluded:
        return f"{table.name} has no column besides the label. Add the columns to predict it from."
    reasons = ", ".join(f'"{name}" ({reason})' for name, reason in list(excluded.items())[:8])
    return (
        f"{table.name} has no usable feature. Left out: {reasons}. "
        "Add columns that describe each row, or keep one of these with `--kind COLUMN=KIND`."
    )
