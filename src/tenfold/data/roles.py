"""The parts that columns play other than being features, and their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError, counted, listing


@dataclass(frozen=True)
class Roles:
    target: str | None = None
    labels: tuple[str, ...] = ()
    hierarchy: tuple[str, ...] = ()
    positive: object = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    fold_column: str | None = None
    drop: tuple[str, ...] = ()
    kind: Mapping[str, str] = field(default_factory=dict)
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def resolved(self, table: Table) -> "Roles":
        """The same roles under the table's own spelling of each name."""

        def one(name: str | None, option: str) -> str | None:
            return None if name is None else table.find(name, option)

        def several(names: tuple[str, ...], option: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(table.find(name, option) for name in names))

        asked = sum(map(bool, (self.target, self.labels, self.hierarchy)))
        if asked > 1:
            raise TenfoldError("--target, --labels and --hierarchy each say what to predict. Give only one.")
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
        for name in roles.label_columns:
            if name in roles.set_aside:
                raise TenfoldError(
                    f'"{name}" is what is to be predicted, so it cannot also be {roles.set_aside[name]}. '
                    "Name another column for one of the two."
                )
        return roles

    @property
    def label_columns(self) -> tuple[str, ...]:
        return (self.target,) if self.target else self.labels or self.hierarchy

    @property
    def set_aside(self) -> dict[str, str]:
        """The columns that are neither label nor feature, each with its reason."""
        roles = {"weight": self.weight, "group": self.group, "time": self.time, "fold": self.fold_column}
        return dict.fromkeys(self.drop, "dropped") | {name: role for role, name in roles.items() if name}


def read_weights(table: Table, name: str, rows: Array) -> Array:
    """Sampling weights, scaled to a mean of one."""
    weights = decide_columns(table, [name], {name: "continuous"}).frame[name].to_numpy()[rows]
    _refuse_rows(rows[~(weights >= 0)], name, "--weight", "is empty, negative or not a number")
    if not weights.any():
        raise TenfoldError(f'The --weight column "{name}" is zero in every row. Give some rows a weight.')
    return weights / weights.mean()


def read_times(table: Table, name: str, rows: Array, roles: Roles) -> Array:
    """Each row's place in time: the rank of a date, a number or an ordinal level."""
    only = [
        {key: value for key, value in given.items() if key == name} for given in (roles.kind, roles.order)
    ]
    typed = decide_columns(table, [name], *only)  # type: ignore[arg-type]
    column = typed.columns[0]
    if column.kind == "binary" and column.spelling in ("number", "date"):
        typed = decide_columns(table, [name], {name: "date" if column.spelling == "date" else "continuous"})
    elif column.kind not in ("date", "continuous", "ordinal"):
        raise TenfoldError(
            f'The --time column "{name}" holds neither dates nor numbers. Choose another, '
            f"or give its order with `--order {name}=first,second,third`."
        )
    cells = cells_of(typed.frame, name).gather(rows)
    _refuse_rows(rows[cells.is_null().to_numpy()], name, "--time", "is empty or unreadable")
    if cells.n_unique() < 2:
        raise TenfoldError(f'The --time column "{name}" has one value. It needs at least two.')
    in_order = cells.cast(pl.Enum(column.levels)).to_physical() if column.kind == "ordinal" else cells
    return in_order.rank("dense").to_numpy().astype(np.int64)


def read_codes(table: Table, name: str, rows: Array, option: str) -> Array:
    """A code for each distinct value, in order of first appearance."""
    cells = cells_of(table.frame, name).gather(rows).cast(pl.String)
    _refuse_rows(rows[cells.is_null().to_numpy()], name, option, "is empty")
    distinct = cells.unique(maintain_order=True)
    if len(distinct) < 2:
        raise TenfoldError(
            f'The {option} column "{name}" has one value, {listing(distinct)}. It needs at least two.'
        )
    return cells.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64).to_numpy()


def _refuse_rows(rows: Array, name: str, option: str, fault: str) -> None:
    if len(rows):
        raise TenfoldError(
            f'The {option} column "{name}" {fault} in {counted(len(rows), "row")}, first in data row '
            f"{rows[0] + 1}. Fill in those cells or remove the rows."
        )
