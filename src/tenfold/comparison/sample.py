"""A seeded sample of a table that is read in batches, by priority sampling.

A row's key is a hash of its position, or of its group. Its priority is the key over its lift, which is above
1 for a rare class. The sample is the rows of lowest priority, so any batch can tell which of its rows are in.
"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.gap import Gap
from tenfold.data.kinds import decide_columns
from tenfold.data.memory import check_memory
from tenfold.data.parser import parse_columns
from tenfold.data.row_order import uniform
from tenfold.data.source import Size, Source, copied, stacked
from tenfold.data.table import Table, cells_of
from tenfold.data.target import MOST_CLASSES, YES, label_cells
from tenfold.data.task import Roles, Task, read_labels, refuse_rows
from tenfold.errors import TenfoldError
from tenfold.runtime.schema import InputSchema

MOST_CELLS = 100_000_000  # a larger table is sampled without being asked
RARE_SHARE = 0.1  # each class gets this much of an even share of the sample, but at most half of its rows
LATEST_SHARE = 0.1  # in time order, these rows stay outside, since a model is only scored on later rows
TIMED_ROWS = 20_000  # whose times are kept, to find where the latest rows start


@dataclass(frozen=True, eq=False)
class Placement:
    """Of a batch's rows."""

    keys: Array  # from 0 to 1, and equal within a group
    priorities: Array
    chances: Array  # of being in the sample
    labelled: Array
    sampled: Array
    scorable: Array  # outside the sample and its groups, and in time order later than it
    draws: Array  # like the keys, and independent of them
    spare: Array  # in neither, so boosting on all rows may learn from them


@dataclass(frozen=True, eq=False)
class Design:
    """Which rows are in the sample. It holds no row, and can be sent to a worker."""

    roles: Roles
    seed: int
    lifts: dict[str, float] = field(default_factory=dict)  # of the rare classes
    lifted_groups: pl.DataFrame | None = None  # the key and the lift of each group that has such a row
    certain: tuple[float, ...] = ()  # the lowest key of each rare class, so that none is left out
    clock: Column | None = None
    late_from: float = math.inf
    gap: Gap | None = None
    cut: float = math.inf  # the lowest priority outside the sample
    shares: dict[str, float] | None = None  # of each class that is in the sample, where its rows are alike
    kept_out: float = 1.0  # the share of the other rows, or groups, that no model learns from

    def keys(self, first: int, table: Table) -> Array:
        if self.roles.group is None:
            units = np.arange(first, first + table.frame.height, dtype=np.uint64)
        else:
            units = cells_of(table.frame, self.roles.group).cast(pl.String).hash(0).to_numpy()
        return uniform(units, self.seed)

    def classes(self, table: Table) -> list[pl.Series]:
        """Each row's class as text, or null. For any-of there is one such column for each label."""
        cells = [label_cells(table, name).cast(pl.String) for name in self.roles.label_columns]
        if self.roles.labels:
            yes = (each.str.strip_chars().str.to_lowercase().is_in(YES).cast(pl.Int8) for each in cells)
            return [
                pl.Series([None, name]).gather(each)
                for name, each in zip(self.roles.labels, yes, strict=True)
            ]
        if len(cells) > 1:
            paths = pl.select(pl.concat_str(cells, separator=" > ", ignore_nulls=True)).to_series()
            return [paths.replace("", None)]
        return cells

    def times(self, table: Table) -> Array:
        assert self.clock is not None
        return InputSchema((self.clock,), {}).arrays(parse_columns(table, [self.clock]).frame).values[:, 0]

    def train_before(self, times: Any) -> Any:
        return times if self.gap is None else self.gap.train_before(times)

    def class_lifts(self, classes: list[pl.Series], rows: int) -> Array:
        found = (_looked_up(each, self.lifts, 1) for each in classes if self.lifts)
        return np.max([np.ones(rows), *found], axis=0)

    def place(self, first: int, table: Table) -> Placement:
        keys, classes = self.keys(first, table), self.classes(table)
        lifts = self.class_lifts(classes, len(keys))
        if self.lifted_groups is not None:
            known, theirs = (self.lifted_groups[name].to_numpy() for name in ("key", "lift"))
            at = np.searchsorted(known, keys).clip(max=len(known) - 1)
            lifts = np.where(known[at] == keys, theirs[at], 1)
        priorities = np.where(np.isin(keys, self.certain), 0, keys / lifts)
        labelled = np.ones(len(keys), bool)
        if classes and not self.roles.labels:
            labelled = classes[0].is_not_null().to_numpy()
        late = recent = np.zeros(len(keys), bool)
        if self.clock:  # the recent rows are the late ones, and those in the gap before them
            times = self.times(table)
            late, recent = times >= self.late_from, times >= self.train_before(self.late_from)
        drawn = ~(recent & (self.roles.group is None))  # such a row alone has no chance, but its group has
        chances = _looked_up(classes[0], self.shares, 0) if self.shares else (self.cut * lifts).clip(max=1)
        inside = drawn & (priorities < self.cut)
        draws, outside = uniform(keys.view(np.uint64), self.seed + 1), labelled & ~inside
        # In time order with no groups, the late rows are the ones that are kept out.
        kept = late if self.clock and self.roles.group is None else draws < self.kept_out
        return Placement(
            keys,
            priorities,
            chances * drawn,
            labelled,
            sampled=labelled & inside & ~recent,
            scorable=outside & kept & (late | (self.clock is None)),
            draws=draws,
            spare=outside & ~kept & ~recent,
        )

    def own_weights(self, table: Table, rows: Array) -> Array:
        """Those of `--weight`, on the column's own scale, which all batches share."""
        if (name := self.roles.weight) is None:
            return np.ones(len(rows))
        weights = decide_columns(table, [name], {name: "continuous"}).frame[name].to_numpy()[rows]
        refuse_rows(table, rows[~(weights >= 0)], name, "--weight", "is empty, negative or not a number")
        return weights


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    size: Size  # as the source stated it
    design: Design
    positions: Array  # of its rows in the source
    weights: Array | None  # that undo the lifts
    table_rows: int
    unlabelled: int

    def weighted(self, task: Task) -> Task:
        """The task of the sample's table, with weights that stand for the whole table's class shares."""
        task = replace(
            task, reading=replace(task.reading, unlabelled=task.reading.unlabelled + self.unlabelled)
        )
        if self.weights is None:
            return task
        weights = self.weights[task.rows] * (1 if task.weights is None else task.weights)
        return replace(task, weights=weights / weights.mean())

    def typical(self, task: Task) -> Array:
        """A mask of the task's rows that thins the rare classes to their share of the table."""
        weights = np.ones(len(self.positions)) if self.weights is None else self.weights
        weights = weights[np.searchsorted(self.positions, task.rows)]
        return np.random.default_rng(0).random(len(weights)) < weights / weights.max()


def sample_size(table: Size, asked: int | None) -> int | None:
    """None where the table is to be held whole. What cannot be held is refused."""
    size = usual_rows(table) if asked is None and table.cells > MOST_CELLS else asked
    subject = "This table" if size is None or size >= table.rows else f"A sample of {size:,} rows"
    held = min(size or table.rows, table.rows)
    remedy = f"Use fewer rows, as with `--sample {min(usual_rows(table), held // 4)}`."
    check_memory(subject, round(held * table.cells / max(table.rows, 1)), remedy)
    return size if table.rows else None


def usual_rows(table: Size) -> int:
    """Ten million cells, but from 1,000 to 200,000 rows."""
    return min(200_000, max(10_000_000 * table.rows // max(table.cells, 1), 1000))


def draw_sample(source: Source, roles: Roles, size: int, seed: int) -> tuple[Table, Sample] | None:
    """None if the table has no more rows than that."""
    stated = source.size()
    assert stated is not None
    design, counts, rows = _surveyed(source, Design(roles.resolved(source.head()), seed), size, stated)
    if rows <= size:
        return None
    table, positions, cut, labelled = _lowest(source, design, size)
    if not len(positions) and labelled:
        raise TenfoldError(
            f'A sample of {size:,} rows cannot hold whole groups of "{design.roles.group}". '
            "Give a larger --sample, or a --group whose groups are smaller."
        )
    design, weights = replace(design, cut=cut), None
    if design.lifts:
        if not (design.roles.group or design.roles.labels or design.clock):
            kept = Counter(design.classes(table)[0])
            design = replace(design, shares={name: kept[name] / count for name, count in counts.items()})
        weights = 1 / design.place(0, table).chances  # which do not depend on the rows' positions
    return source.annotated(table), Sample(source, stated, design, positions, weights, rows, rows - labelled)


def _surveyed(source: Source, design: Design, size: int, stated: Size) -> tuple[Design, Counter[str], int]:
    """The design but for its cut, each class's rows, and all rows."""
    roles, rng = design.roles, np.random.default_rng(design.seed)
    needed = [*dict.fromkeys(filter(None, (*roles.label_columns, roles.group, roles.time)))] or None
    counts, lowest, rows, timed = Counter[str](), dict[str, float](), 0, []
    for first, table in source.batches(needed):
        keys, rows = design.keys(first, table), rows + table.frame.height
        for cells in design.classes(table):
            found = pl.DataFrame({"class": cells, "key": keys}).drop_nulls().group_by("class")
            for name, count, key in found.agg(pl.len(), pl.min("key")).iter_rows():
                counts[name], lowest[name] = counts[name] + count, min(key, lowest.get(name, 1))
        if len(counts) > MOST_CLASSES:
            read_labels(table, roles)  # which may know better what is wrong
            raise TenfoldError(
                f"{table.name} has more than {MOST_CLASSES:,} classes, which is the limit. "
                "Merge the rare ones, or choose another --target."
            )
        if roles.time:
            chosen = rng.random(len(keys)) < TIMED_ROWS / stated.rows
            timed.append(copied(cells_of(table.frame, roles.time).filter(chosen).to_frame(roles.time)))
    if roles.time:
        design = _with_clock(design, replace(table, frame=stacked(table.name, timed)), roles.time)
    rate = size / max(rows if roles.labels else counts.total(), 1)
    lifts = {name: min(RARE_SHARE * size / len(counts) / count, 0.5) / rate for name, count in counts.items()}
    lifts = {name: lift for name, lift in sorted(lifts.items()) if lift > 1}
    scarce = (name for name, count in counts.items() if name in lifts or count * rate < 20)
    design = replace(design, lifts=lifts, certain=tuple(sorted(lowest[name] for name in scarce)))
    if lifts and roles.group:
        found_lifts = []
        for first, table in source.batches(needed):
            keys = design.keys(first, table)
            lifted = pl.DataFrame({"key": keys, "lift": design.class_lifts(design.classes(table), len(keys))})
            found_lifts.append(lifted.filter(pl.col("lift") > 1).unique())
        design = replace(design, lifted_groups=pl.concat(found_lifts).group_by("key").max().sort("key"))
    return design, counts, rows


def _with_clock(design: Design, times: Table, name: str) -> Design:
    """With fewer than three times, none can be spared. What is no time is refused with the task."""
    [clock] = decide_columns(times, [name], *design.roles.declared([name])).columns
    if clock.kind not in ("date", "continuous", "ordinal"):
        return design
    values = replace(design, clock=clock).times(times)
    values = values[~np.isnan(values)]
    if len(distinct := np.unique(values)) < 3:
        return design
    start = max(np.quantile(values, 1 - LATEST_SHARE, method="higher"), distinct[2])
    gap = None if design.roles.gap is None else Gap.of(design.roles.gap, clock, values)
    if gap and gap.train_before(start) <= distinct[1]:
        raise gap.too_long()
    return replace(design, clock=clock, late_from=float(start), gap=gap)


def _lowest(source: Source, design: Design, size: int) -> tuple[Table, Array, float, int]:
    """The sample in the source's order, its positions, the cut, and how many rows have a label."""
    frames, positions, priorities = list[pl.DataFrame](), np.empty(0, np.int64), np.empty(0)
    head, labelled, numbers = None, 0, positions

    def prune(name: str) -> None:
        nonlocal design, frames, positions, numbers, priorities
        if len(priorities) > size:
            design = replace(design, cut=float(np.partition(priorities, size)[size]))
        kept = priorities < design.cut
        frames = [copied(stacked(name, frames).filter(kept))]
        positions, numbers, priorities = positions[kept], numbers[kept], priorities[kept]

    for first, table in source.batches():
        placed, head = design.place(first, table), head or replace(table, frame=table.frame.clear())
        rows, labelled = np.flatnonzero(placed.sampled), labelled + int(placed.labelled.sum())
        frames.append(copied(table.frame[rows]))
        positions, numbers = np.append(positions, first + rows), np.append(numbers, table.row_numbers[rows])
        priorities = np.append(priorities, placed.priorities[rows])
        if len(priorities) > 1.5 * size:
            prune(table.name)
    assert head is not None
    prune(head.name)
    return replace(head, frame=frames[0], numbers=numbers), positions, design.cut, labelled


def _looked_up(cells: pl.Series, values: dict[str, float], otherwise: float) -> Array:
    return (
        cells.replace_strict(values, default=otherwise, return_dtype=pl.Float64)
        .fill_null(otherwise)
        .to_numpy()
    )
