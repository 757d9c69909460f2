"""The rows that the checks look at, with every column sorted once."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.runtime.schema import FeatureBlock

SAMPLED_CELLS = 1_500_000  # which keeps the checks quick on a large table
ROWS_OF_A_RARE_CLASS = 100  # a class is topped up to about this many


@dataclass(frozen=True, eq=False)
class TargetColumn:
    """One thing to be predicted: the class, a level of a hierarchy, or one label of an any-of task."""

    column: str
    names: tuple[str, ...]
    codes: Array


@dataclass(frozen=True, eq=False)
class TableSample:
    """Arrays are (columns, rows). The rows are shuffled, so that no order breaks ties."""

    block: FeatureBlock  # every row
    source_order: Array  # of those
    rows: Array
    targets: list[TargetColumn]
    any_of: bool
    values: Array
    order: Array  # the rows by rising value, gaps last
    tied: Array  # whether each row in that order has the value of the next. Gaps equal each other
    ranks: Array  # from 0 to 1, shared by ties, with gaps in the middle
    has_gaps: Array
    distinct: Array  # a gap counts as a value
    mode_share: Array  # the share of the commonest value
    match_chance: Array  # the chance that two rows have the same value

    @classmethod
    def of(cls, task: Task, block: FeatureBlock) -> "TableSample":
        rows = _draw(task, max(500, min(20_000, SAMPLED_CELLS // len(block.columns))))
        values, size = np.ascontiguousarray(block.values[rows].T), len(rows)
        for position in block.positions("text"):
            values[position, values[position] == 0] = np.nan  # a text of no terms
        rising = np.where(np.isnan(values), np.inf, values)
        order = np.argsort(rising, axis=1, kind="stable")
        rising = np.take_along_axis(rising, order, axis=1)
        tied, gaps = rising[:, 1:] == rising[:, :-1], np.isinf(rising)
        del rising
        starts = np.flatnonzero(np.pad(~tied, ((0, 0), (1, 0)), constant_values=True))
        sizes = np.diff(starts, append=values.size)
        firsts = np.flatnonzero(starts % size == 0)
        middles = np.repeat(starts % size + sizes / 2, sizes).reshape(values.shape)
        del starts
        ranks = np.empty(values.shape, dtype=np.float32)
        known = (~gaps).sum(axis=1, keepdims=True).clip(min=1)
        np.put_along_axis(ranks, order, np.where(gaps, 0.5, middles / known), axis=1)
        return cls(
            block,
            task.source_order,
            rows,
            _target_columns(task, rows),
            task.target.any_of,
            values,
            order,
            tied,
            ranks,
            has_gaps=gaps[:, -1],
            distinct=size - tied.sum(axis=1),
            mode_share=np.maximum.reduceat(sizes, firsts) / size,
            match_chance=np.add.reduceat(sizes * (sizes - 1), firsts) / max(size * (size - 1), 1),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def name(self, position: int) -> str:
        return self.block.columns[position].name

    def as_in_source(self, position: int) -> Array:
        """Every value of a column, in the source's order."""
        return self.block.values[self.source_order, position]

    def of_kind(self, *kinds: str) -> Array:
        return np.array([column.kind in kinds for column in self.block.columns])


def _draw(task: Task, size: int) -> Array:
    rng, total = np.random.default_rng(0), len(task.truth)
    rows = rng.choice(total, min(size, total), replace=False)
    if size >= total or task.target.any_of or not task.target.classes:
        return rows
    wanted = min(ROWS_OF_A_RARE_CLASS, size / len(task.target.classes))
    extra = np.flatnonzero(rng.random(total) * task.class_counts[task.truth] < wanted)
    return rng.permutation(np.union1d(rows, extra))


def _target_columns(task: Task, rows: Array) -> list[TargetColumn]:
    target, truth = task.target, task.truth[rows]
    if not target.classes:
        return []
    if target.any_of:
        targets = [
            TargetColumn(name, ("no", "yes"), truth[:, at].astype(np.int8))
            for at, name in enumerate(target.names)
        ]
    else:
        targets = [TargetColumn(target.columns[-1], target.names, truth.astype(np.int32))]
    for level in reversed(range(len(target.columns) - 1 if target.paths else 0)):
        names, codes = np.unique([path[level] or "-" for path in target.paths], return_inverse=True)
        targets.append(TargetColumn(target.columns[level], tuple(names.tolist()), codes[truth]))
    return [each for each in targets if each.codes.min() < each.codes.max()]
