"""The schemes that split a task's rows, and the plan of splits that all candidates share."""

import copy
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.row_order import appearance_codes
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.training.fit import Split

BLOCKS = 5  # the folds of cross-fitting
MOST_SPLITS = 10_000
GROUP_TURNS = 3  # in time order, a group that spans many periods is tested in one of every so many


@dataclass(frozen=True, eq=False)
class SplitPlan:
    scheme: str  # kfold, loo, bootstrap, holdout, time, or given for the user's own splits
    splits: tuple[Split, ...]
    blocks: Array  # each row's block for cross-fitting; a row's repeats and its group share one

    @property
    def repeats(self) -> int:
        return self.splits[-1].repeat + 1

    @property
    def folds(self) -> int:
        return len(self.splits) // self.repeats

    @property
    def training_share(self) -> float:
        """Of the rows, in the last split, which in time order is the largest."""
        return len(self.splits[-1].training_rows(len(self.blocks))) / len(self.blocks)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256("".join(split.fingerprint for split in self.splits).encode()).hexdigest()


def unit_count(task: Task) -> int:
    return len(task.truth) if task.groups is None else int(task.groups.max()) + 1


def kfold(task: Task, folds: int, repeats: int, seed: int) -> SplitPlan:
    folds = min(folds, unit_count(task))
    _check_split_count(folds * repeats)
    rng = np.random.default_rng(seed)
    return _partitions([deal(task.truth, task.groups, folds, rng) for _ in range(repeats)])


def leave_one_out(task: Task, seed: int) -> SplitPlan:
    """One row at a time, or one group."""
    units = unit_count(task)
    if units > MOST_SPLITS:
        raise TenfoldError(
            f"Leave-one-out would fit each model {units:,} times, and the limit is {MOST_SPLITS:,}. "
            "At this size 10 folds are as good: leave out --validation."
        )
    if task.groups is not None:
        return _partitions([task.groups])
    splits = tuple(Split(np.array([row]), None, 0, row) for row in range(units))
    return SplitPlan("loo", splits, _dealt_blocks(task, seed))


def bootstrap(task: Task, resamples: int, seed: int) -> SplitPlan:
    """Train on rows, or whole groups, drawn with replacement; test on those not drawn."""
    _check_split_count(resamples)
    rng, size, rows = np.random.default_rng(seed), unit_count(task), np.arange(len(task.truth))
    splits: list[Split] = []
    while len(splits) < resamples:
        copies = np.bincount(rng.integers(size, size=size), minlength=size)
        copies = copies if task.groups is None else copies[task.groups]
        if not copies.all():
            splits.append(Split(rows[copies == 0], rows.repeat(copies), len(splits)))
    return SplitPlan("bootstrap", tuple(splits), _dealt_blocks(task, seed))


def holdout(task: Task, test_share: float, repeats: int, seed: int) -> SplitPlan:
    _check_split_count(repeats)
    rng, parts = np.random.default_rng(seed), min(unit_count(task), 100)
    tested = min(max(round(parts * test_share), 1), parts - 1)
    # Evenly spaced parts, since a rare class is dealt to neighbouring ones.
    chosen = ((np.arange(tested) + 0.5) * parts / tested).astype(int)
    tests = (np.isin(deal(task.truth, task.groups, parts, rng), chosen) for _ in range(repeats))
    splits = tuple(Split(np.flatnonzero(test), None, repeat) for repeat, test in enumerate(tests))
    return SplitPlan("holdout", splits, _dealt_blocks(task, seed))


def by_fold_column(task: Task, fold_of: Array) -> SplitPlan:
    _check_split_count(int(fold_of.max()) + 1)
    plan = _partitions([fold_of])
    _check_groups(task, plan.splits, "--fold-column")
    return plan


def from_user(task: Task, splitter: Any, source_rows: int, seed: int) -> SplitPlan:
    """From a scikit-learn splitter, or pairs of positions in the caller's table."""
    if hasattr(splitter, "split") and not isinstance(splitter, str):
        sides = _from_splitter(task, splitter, seed)
    elif isinstance(splitter, Iterable) and not isinstance(splitter, str):
        sides = [_labelled_sides(task, pair, source_rows) for pair in splitter]
    else:
        raise TenfoldError("splits= takes a scikit-learn splitter, or a list of (train, test) row positions.")
    _check_split_count(len(sides))
    splits: list[Split] = []
    tested = np.zeros(len(task.truth), dtype=bool)
    repeat = fold = 0
    for number, (train, test) in enumerate(sides, 1):
        if not len(train) or not len(test):
            raise TenfoldError(f"Split {number} of splits= has an empty side. Give it labelled rows on both.")
        if np.isin(test, train).any():
            raise TenfoldError(
                f"Split {number} of splits= tests on rows that it trains on. Keep the sides apart."
            )
        if tested[test].any():
            repeat, fold, tested[:] = repeat + 1, 0, False
        tested[test] = True
        splits.append(Split(np.unique(test), np.sort(train), repeat, fold))
        fold += 1
    _check_groups(task, splits, "splits=")
    return SplitPlan("given", tuple(splits), _blocks_of(task, splits, seed))


def _partitions(assignments: list[Array]) -> SplitPlan:
    splits = [
        Split(np.flatnonzero(fold_of == fold), None, repeat, fold)
        for repeat, fold_of in enumerate(assignments)
        for fold in range(fold_of.max() + 1)
    ]
    return SplitPlan("kfold", tuple(splits), assignments[0] % BLOCKS)


def _dealt_blocks(task: Task, seed: int) -> Array:
    return deal(task.truth, task.groups, min(BLOCKS, unit_count(task)), np.random.default_rng([seed, 1]))


def _blocks_of(task: Task, splits: list[Split], seed: int) -> Array:
    """Whole folds where there are several, since the user may have built groups into them."""
    first = [split for split in splits if split.repeat == 0]
    blocks = _dealt_blocks(task, seed)
    if len(first) > 1:
        for split in first:
            blocks[split.test] = split.fold % BLOCKS
    return blocks


def _from_splitter(task: Task, splitter: Any, seed: int) -> list[tuple[Array, Array]]:
    """It sees the rows in the source's order, on which one that does not shuffle relies."""
    splitter, order = copy.copy(splitter), task.source_order
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    grouping = {} if task.groups is None else {"groups": appearance_codes(task.groups[order])}
    try:
        sides = splitter.split(np.empty((len(order), 1)), task.truth[order], **grouping)
        return [(order[train], order[test]) for train, test in sides]
    except ValueError as error:
        remedy = "Change the splitter, or pass group= if it needs groups."
        raise TenfoldError(f"The splitter in splits= refused this table: {error} {remedy}") from None


def _labelled_sides(task: Task, pair: Any, source_rows: int) -> tuple[Array, Array]:
    position_of = np.full(source_rows, -1)
    position_of[task.rows] = np.arange(len(task.rows))
    try:
        train, test = (position_of[np.asarray(side)] if len(side) else position_of[:0] for side in pair)
    except (TypeError, ValueError, IndexError):
        raise TenfoldError(
            f"splits= must hold (train, test) pairs of row positions from 0 to {source_rows - 1:,}."
        ) from None
    return train[train >= 0], test[test >= 0]


def _check_split_count(count: int) -> None:
    if not 1 <= count <= MOST_SPLITS:
        raise TenfoldError(f"That makes {count:,} splits. Ask for between 1 and {MOST_SPLITS:,}.")


def _check_groups(task: Task, splits: Iterable[Split], option: str) -> None:
    if task.groups is None:
        return
    for split in splits:
        if np.isin(task.groups[split.test], task.groups[split.training_rows(len(task.truth))]).any():
            raise TenfoldError(
                f"{option} puts rows of one group on both sides of a split. "
                "Keep each group in one fold, or leave out one of the two options."
            )


def periods(times: Array, count: int) -> Array:
    """Up to `count` periods of about equal size, numbered in order. Tied times stay together."""
    distinct, codes, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return codes
    middles = np.cumsum(sizes) - sizes / 2
    return np.unique((middles * count // len(times))[codes], return_inverse=True)[1]


def expanding_window(task: Task, times: Array, folds: int) -> SplitPlan:
    """Each period after the first is tested by a model of all the earlier ones."""
    return _forward(task, periods(times, folds + 1))


def last_period(task: Task, times: Array, test_share: float) -> SplitPlan:
    start = max(np.quantile(times, 1 - test_share, method="higher"), np.unique(times)[1])
    return _forward(task, (times >= start).astype(np.int64))


def _forward(task: Task, period_of: Array) -> SplitPlan:
    splits: list[Split] = []
    groups, last = task.groups, period_of.max()
    if task.gap and not task.known_for(period_of == last).any():
        raise task.gap.too_long()
    for period in range(1, last + 1):
        present = period_of == period
        past = task.known_for(present)
        if period < last and past.sum() < (period_of == 0).sum() / 2:
            continue  # a gap has left so few rows that their model says little of the final one
        if groups is not None:
            # Testing every long-lived group would leave none to train on, so they are tested in turn.
            if np.isin(groups[past], groups[present]).mean() > 0.5:
                known = np.unique(groups[present])
                present &= np.isin(groups, known[period % min(GROUP_TURNS, len(known)) :: GROUP_TURNS])
            past &= ~np.isin(groups, groups[present])
        if past.any():
            splits.append(Split(np.flatnonzero(present), np.flatnonzero(past), 0, len(splits)))
    if not splits:
        raise TenfoldError(
            "No rows are both earlier than others and of another group. Leave out --time or --group."
        )
    return SplitPlan("time", tuple(splits), period_of)


def deal(truth: Array, groups: Array | None, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. No fold is empty, given at least as many rows or groups as folds."""
    if groups is None and truth.ndim == 1:
        return _deal_rows(truth, folds, rng)
    units = np.arange(len(truth)) if groups is None else groups
    members = truth if truth.ndim == 2 else truth[:, None] == _in_order_of_appearance(truth)
    counts = np.column_stack([np.bincount(units, column) for column in (*members.T, np.ones(len(truth)))])
    return _deal_units(counts[:, counts.any(axis=0)], folds, rng)[units]


def _in_order_of_appearance(truth: Array) -> Array:
    """Not by name, so that renaming the classes changes no fold."""
    return truth[np.sort(np.unique(truth, return_index=True)[1])]


def _deal_rows(truth: Array, folds: int, rng: np.random.Generator) -> Array:
    order = np.concatenate(
        [rng.permutation(np.flatnonzero(truth == c)) for c in _in_order_of_appearance(truth)]
    )
    fold_of = np.empty(len(truth), dtype=np.int64)
    fold_of[order] = np.arange(len(truth)) % folds
    return fold_of


def _deal_units(counts: Array, folds: int, rng: np.random.Generator) -> Array:
    """Greedy: units with most of some class go first, each to the fold lacking its classes."""
    shares = counts / counts.sum(axis=0)
    pulls = counts / np.sqrt(counts.sum(axis=0))
    order = np.argsort(-shares.max(axis=1) * rng.uniform(1, 2, len(counts)))
    held = np.zeros((folds, counts.shape[1]))
    fold_of = np.empty(len(counts), dtype=np.int64)
    for unit in order:
        fold_of[unit] = fold = (held @ pulls[unit]).argmin()
        held[fold] += pulls[unit]
    return fold_of
