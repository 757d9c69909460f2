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
    positive: object = None
    weight: str | None = None
    group: str | None = None
    fold_column: str | None = None
    drop: tuple[str, ...] = ()
    kind: Mapping[str, str] = field(default_factory=dict)
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def resolved(self, table: Table) -> "Roles":
        """The same roles under the table's own spelling of each name."""

        def one(name: str | None, option: str) -> str | None:
            return None if name is None else table.find(name, option)

        roles = replace(
            self,
            target=one(self.target, "--target") or table.default_target,
            weight=one(self.weight, "--weight"),
            group=one(self.group, "--group"),
            fold_column=one(self.fold_column, "--fold-column"),
            drop=tuple(table.find(name, "--drop") for name in self.drop),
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
        return (self.target,) if self.target else ()

    @property
    def set_aside(self) -> dict[str, str]:
        """The columns that are neither label nor feature, each with its reason."""
        roles = {"weight": self.weight, "group": self.group, "fold": self.fold_column}
        return dict.fromkeys(self.drop, "dropped") | {name: role for role, name in roles.items() if name}


def read_weights(table: Table, name: str, rows: Array) -> Array:
    """Sampling weights, scaled to a mean of one."""
    weights = decide_columns(table, [name], {name: "continuous"}).frame[name].to_numpy()[rows]
    _refuse_rows(rows[~(weights >= 0)], name, "--weight", "is empty, negative or not a number")
    if not weights.any():
        raise TenfoldError(f'The --weight column "{name}" is zero in every row. Give some rows a weight.')
    return weights / weights.mean()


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
