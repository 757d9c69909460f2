"""The table as `compare` would read it, even where there is nothing to predict."""

from dataclasses import replace

import numpy as np

from tenfold.data.kinds import decide_columns
from tenfold.data.roles import Roles, read_weights
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.data.task import Reading, Task, make_task, read_labels
from tenfold.data.unusable import unusable_columns
from tenfold.errors import TenfoldError

NO_TARGET = Target("none", (), ())


def task_to_inspect(table: Table, roles: Roles) -> Task:
    """A target that the user names must be one. The file's own is passed over if it holds no classes."""
    if roles.label_columns:
        return make_task(table, roles)
    bare = replace(table, default_target=None, default_labels=())
    if table.default_target is None and not table.default_labels:
        return _without_target(bare, roles)
    try:
        read_labels(table, roles.resolved(table))
    except TenfoldError as refusal:
        note = f"The file's own target was not used. {refusal}"
        return _without_target(replace(bare, notes=(*table.notes, note)), roles)
    return make_task(table, roles)


def _without_target(table: Table, roles: Roles) -> Task:
    roles = roles.resolved(table)
    aside = roles.set_aside
    typed = decide_columns(
        table,
        [name for name in table.frame.columns if name not in aside],
        {name: kind for name, kind in roles.kind.items() if name not in aside},
        {name: levels for name, levels in roles.order.items() if name not in aside},
    )
    unusable = unusable_columns(typed.frame, typed.columns, {*roles.kind, *roles.order})
    rows = np.arange(table.frame.height)
    return Task(
        name=table.name,
        target=NO_TARGET,
        truth=np.zeros_like(rows),
        rows=rows,
        frame=typed.frame,
        columns=tuple(column for column in typed.columns if column.name not in unusable),
        excluded=aside | unusable,
        unusable=tuple(column for column in typed.columns if column.name in unusable),
        weights=read_weights(table, roles.weight, rows) if roles.weight else None,
        reading=Reading((*table.notes, *typed.notes), 0, typed.misfits, typed.missing_tokens),
    )
