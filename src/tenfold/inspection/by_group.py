"""Each column summarized in each group, with standardized differences: a paper's first table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import KINDS_WITH_LEVELS, Column
from tenfold.data.kinds import decide_columns
from tenfold.data.privacy import FEWEST_ROWS, nameable, quantiles
from tenfold.data.table import Table, cells_of
from tenfold.data.task import Roles, Task
from tenfold.errors import TenfoldError, counted
from tenfold.inference.subgroups import subgroups_of
from tenfold.runtime.schema import InputSchema

MOST_GROUPS = 12
MOST_LEVELS = 20  # of a column; the rarer ones are counted together
QUARTILES = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True)
class InGroup:
    """One column in one group. Weights bear on all but the counts. Dates are days since 1970."""

    rows: int  # with a value
    missing: int
    counts: list[int] | None = None  # of each level
    shares: list[float] | None = None  # of the rows with a value
    mean: float | None = None
    sd: float | None = None
    quartiles: list[float] | None = None
    smoothed: list[float] | None = None  # each the mean of five cells, which a page gives for the quartiles


@dataclass(frozen=True)
class ColumnByGroup:
    name: str
    kind: str
    skewed: bool
    levels: list[str | None]  # None stands for all others
    rare: list[str]  # the levels that a page does not name
    overall: InGroup
    groups: list[InGroup]
    smd: float | None


@dataclass(frozen=True)
class ByGroup:
    """The fields are the keys of `by` in `inspect --json`."""

    column: str
    groups: dict[str, int]
    left_out: int  # the rows that are in no group
    columns: list[ColumnByGroup]


def by_group(table: Table, roles: Roles, task: Task, by: str, skewed: Collection[str]) -> ByGroup:
    """Of the features and the labels."""
    by = table.find(by, "--by")
    others = [name for name in dict.fromkeys([*task.target.columns, by]) if name not in _names(task)]
    labelled = Table(table.name, table.frame[task.rows], table.options, declared_orders=table.declared_orders)
    kinds, orders = roles.resolved(table).declared(others)
    as_classes = {name: "categorical" for name in task.target.columns if name not in orders}
    typed = decide_columns(labelled, others, as_classes | kinds, orders)
    cells = {each.name: (each, cells_of(task.frame, each.name)) for each in task.columns}
    cells |= {each.name: (each, cells_of(typed.frame, each.name)) for each in typed.columns}
    groups = _groups(*cells.pop(by))
    weights = np.ones(len(task.rows)) if task.weights is None else task.weights
    members = [np.concatenate(list(groups.values())), *groups.values()]
    return ByGroup(
        by,
        {name: len(rows) for name, rows in groups.items()},
        len(task.rows) - len(members[0]),
        [_column(*pair, members, weights, name in skewed) for name, pair in cells.items()],
    )


def _names(task: Task) -> set[str]:
    return {column.name for column in task.columns}


def _groups(column: Column, cells: pl.Series) -> dict[str, Array]:
    has_levels = column.kind in KINDS_WITH_LEVELS
    count = cells.drop_nulls().n_unique()
    if count < 2 or (count > MOST_GROUPS and column.kind not in ("continuous", "date")):
        raise TenfoldError(
            f'"{column.name}" has {counted(count, "value")}, and --by compares from 2 to {MOST_GROUPS} '
            "groups. Choose another column."
        )
    found = subgroups_of(cells.cast(pl.Enum(column.levels)) if has_levels else cells)
    return {name: rows for name, rows in found if name is not None}


def _column(
    column: Column, cells: pl.Series, members: Sequence[Array], weights: Array, skewed: bool
) -> ColumnByGroup:
    """`members` are the rows of all groups together, and then of each."""
    levels: list[str | None] = []
    rare: list[str] = []
    smd = None
    if column.kind == "text":
        gaps = [int(cells.gather(rows).null_count()) for rows in members]
        found = [InGroup(len(rows) - count, count) for rows, count in zip(members, gaps, strict=True)]
        return ColumnByGroup(column.name, column.kind, False, levels, rare, found[0], found[1:], smd)
    values = InputSchema((column,), {}).arrays(pl.DataFrame({column.name: cells})).values[:, 0]
    if column.kind in KINDS_WITH_LEVELS:
        known = ~np.isnan(values)
        codes = values[known].astype(int)
        listed = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_LEVELS])
        levels = [column.levels[code] for code in listed] + [None] * (not np.isin(codes, listed).all())
        rare = [column.levels[code] for code in listed[~nameable(column, values[members[0]])[listed]]]
        places = np.full(len(column.levels), len(listed))
        places[listed] = np.arange(len(listed))
        values = values.copy()
        values[known] = places[codes]
    found = [_in_group(values[rows], weights[rows], len(levels), len(values)) for rows in members]
    if differences := [
        each for pair in combinations(found[1:], 2) if (each := _difference(*pair)) is not None
    ]:
        smd = float(np.mean(differences)) if np.isfinite(differences).all() else None
    return ColumnByGroup(column.name, column.kind, skewed, levels, rare, found[0], found[1:], smd)


@np.errstate(over="ignore", invalid="ignore")  # what overflows is undefined
def _in_group(values: Array, weights: Array, levels: int, table_rows: int) -> InGroup:
    known = ~np.isnan(values)
    values, weights, rows, missing = values[known], weights[known], int(known.sum()), int((~known).sum())
    if levels:
        codes = values.astype(int)
        shares = (np.bincount(codes, weights, levels) / weights.sum()).tolist() if weights.any() else None
        return InGroup(rows, missing, np.bincount(codes, minlength=levels).tolist(), shares)
    if not weights.any():
        return InGroup(rows, missing)
    mean = np.average(values, weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights) * rows / np.float64(rows - 1 or np.nan))
    if np.ptp(weights):
        quartiles = np.quantile(values, QUARTILES, method="inverted_cdf", weights=weights)
        ranks = np.searchsorted(np.cumsum(weights[np.argsort(values)]), QUARTILES * weights.sum()) / rows
    else:
        quartiles, ranks = np.quantile(values, QUARTILES), QUARTILES
    # Gaps are added so that the size of the table, and not of the group, sets how many cells are averaged.
    padded = np.append(values, np.full(min(table_rows - rows, 10 * FEWEST_ROWS), np.nan))
    smoothed = quantiles(padded[:, None], ranks)[:, 0]
    return InGroup(
        rows,
        missing,
        mean=float(mean) if np.isfinite(mean) else None,
        sd=float(sd) if np.isfinite(sd) else None,
        quartiles=quartiles.tolist(),
        smoothed=None if np.isnan(smoothed).any() else smoothed.tolist(),
    )


def _difference(first: InGroup, second: InGroup) -> float | None:
    """The absolute standardized difference: Austin's (2009), and for many levels Yang and Dalton's (2012).

    None if a group has too few values, and infinite if the groups differ though neither varies.
    """
    if first.shares and second.shares:
        a, b = np.array(first.shares), np.array(second.shares)
        gap, spread = a - b, (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
        if not (a * b).any():
            return np.inf
        return float(np.sqrt(max(gap @ np.linalg.pinv(spread, 1e-12, hermitian=True) @ gap, 0)))
    if first.mean is None or second.mean is None or first.sd is None or second.sd is None:
        return None
    distance, pooled = abs(first.mean - second.mean), float(np.hypot(first.sd, second.sd) / np.sqrt(2))
    return distance / pooled if pooled else np.inf if distance else 0.0
