"""The rows that the checks look at, with every column sorted once."""

from dataclasses import dataclass

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.runtime.schema import FeatureBlock

MOST_ROWS = 20_000
MOST_CELLS = 1_500_000
FEWEST_ROWS = 500
ROWS_OF_A_RARE_CLASS = 100

MOST_PAIRS = 2000
MOST_COLUMNS = 100
STANDARD_ERRORS = 4
FEWEST_EXPECTED = 10  # pairs that would differ by chance


@dataclass(frozen=True, eq=False)
class Head:
    """One thing to be predicted: the class, a level of a hierarchy, or one label of an any-of task."""

    column: str
    names: tuple[str, ...]
    codes: Array


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays are (columns, rows). The rows are shuffled, so that ties are in no telling order."""

    block: FeatureBlock  # every row
    rows: Array
    heads: list[Head]
    any_of: bool
    values: Array
    order: Array  # the rows by rising value, gaps last
    tied: Array  # whether each row in that order has the value of the next. Gaps equal each other
    ranks: Array  # from 0 to 1, shared by ties, with gaps in the middle
    has_gaps: Array
    distinct: Array  # a gap counts as a value
    commonest: Array  # the share of the commonest value
    agreement: Array  # the chance that two rows have the same value

    @classmethod
    def of(cls, task: Task, block: FeatureBlock) -> "Sample":
        rows = _draw(task, max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // len(block.columns))))
        values, size = np.ascontiguousarray(block.values[rows].T), len(rows)
        for position in block.counts:
            values[position, values[position] == 0] = np.nan  # a text of no terms
        filled = np.where(np.isnan(values), np.inf, values)
        order = np.argsort(filled, axis=1, kind="stable")
        rising = np.take_along_axis(filled, order, axis=1)
        tied = rising[:, 1:] == rising[:, :-1]
        starts = np.flatnonzero(np.pad(~tied, ((0, 0), (1, 0)), constant_values=True))
        sizes = np.diff(starts, append=values.size)
        firsts = np.flatnonzero(starts % size == 0)
        middles = np.repeat(starts % size + sizes / 2, sizes).reshape(values.shape)
        gaps = np.isinf(rising)
        ranks = np.empty(values.shape, dtype=np.float32)
        known = (~gaps).sum(axis=1, keepdims=True).clip(min=1)
        np.put_along_axis(ranks, order, np.where(gaps, 0.5, middles / known), axis=1)
        return cls(
            block,
            rows,
            _heads(task, rows),
            task.target.any_of,
            values,
            order,
            tied,
            ranks,
            has_gaps=gaps[:, -1],
            distinct=size - tied.sum(axis=1),
            commonest=np.maximum.reduceat(sizes, firsts) / size,
            agreement=np.add.reduceat(sizes * (sizes - 1), firsts) / max(size * (size - 1), 1),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def name(self, position: int) -> str:
        return self.block.columns[position].name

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


def _heads(task: Task, rows: Array) -> list[Head]:
    target, truth = task.target, task.truth[rows]
    if not target.classes:
        return []
    if target.any_of:
        heads = [
            Head(name, ("no", "yes"), truth[:, at].astype(np.int8)) for at, name in enumerate(target.names)
        ]
    else:
        heads = [Head(target.columns[-1], target.names, truth.astype(np.int32))]
    for level in reversed(range(len(target.columns) - 1 if target.paths else 0)):
        names, codes = np.unique([path[level] or "-" for path in target.paths], return_inverse=True)
        heads.append(Head(target.columns[level], tuple(names.tolist()), codes[truth]))
    return [head for head in heads if head.codes.min() < head.codes.max()]


def class_likeness(sample: Sample, first: Array, second: Array) -> float:
    """Cohen's kappa between the pairs' classes, over all heads. It is 0 where luck could explain it."""
    if not sample.heads:
        return 0.0
    differing = np.mean([(head.codes[first] != head.codes[second]).mean() for head in sample.heads])
    chance = np.mean([1 - ((np.bincount(head.codes) / len(sample)) ** 2).sum() for head in sample.heads])
    noise = np.sqrt(2 * chance * (1 - chance) / len(first))  # doubled, since a row is in two pairs
    return float(1 - differing / chance) if chance - differing > STANDARD_ERRORS * noise else 0.0


def column_likeness(sample: Sample, first: Array, second: Array, but: int) -> tuple[Array, Array]:
    """For each other column that varies enough: how near the pairs' values are, and how often equal."""
    step = -(-len(first) // MOST_PAIRS)
    first, second = first[::step], second[::step]
    usable = ((1 - sample.agreement) * len(first) >= FEWEST_EXPECTED) & ~sample.of_kind("text")
    usable[but] = False
    positions = np.flatnonzero(usable)[:MOST_COLUMNS]
    steps = sample.ranks[np.ix_(positions, first)] - sample.ranks[np.ix_(positions, second)]
    equal = 1 - (steps != 0).mean(axis=1) / (1 - sample.agreement[positions])
    spread = 2 * sample.ranks[positions, :MOST_PAIRS].var(axis=1).clip(min=1e-9)
    near = 1 - (steps**2).mean(axis=1) / spread
    return np.where(sample.of_kind("categorical")[positions], equal, near), equal
