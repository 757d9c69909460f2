"""The ways of splitting a task's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.validation.dealing import deal
from tenfold.validation.plan import Plan, Split

BLOCKS = 5
MOST_SPLITS = 10_000


def unit_count(task: Task) -> int:
    return len(task.truth) if task.groups is None else int(task.groups.max()) + 1


def kfold(task: Task, folds: int, repeats: int, seed: int) -> Plan:
    folds = min(folds, unit_count(task))
    _check_split_count(folds * repeats)
    rng = np.random.default_rng(seed)
    return _partitions([deal(task.truth, task.groups, folds, rng) for _ in range(repeats)])


def leave_one_out(task: Task, seed: int) -> Plan:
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
    return Plan("loo", splits, _dealt_blocks(task, seed))


def bootstrap(task: Task, resamples: int, seed: int) -> Plan:
    """Train on rows, or whole groups, drawn with replacement; test on those not drawn."""
    _check_split_count(resamples)
    rng, size, rows = np.random.default_rng(seed), unit_count(task), np.arange(len(task.truth))
    splits: list[Split] = []
    while len(splits) < resamples:
        copies = np.bincount(rng.integers(size, size=size), minlength=size)
        copies = copies if task.groups is None else copies[task.groups]
        if not copies.all():
            splits.append(Split(rows[copies == 0], rows.repeat(copies), len(splits)))
    return Plan("bootstrap", tuple(splits), _dealt_blocks(task, seed))


def holdout(task: Task, test_share: float, repeats: int, seed: int) -> Plan:
    _check_split_count(repeats)
    rng, parts = np.random.default_rng(seed), min(unit_count(task), 100)
    tested = min(max(round(parts * test_share), 1), parts - 1)
    # Evenly spaced parts, since a rare class is dealt to neighbouring ones.
    chosen = ((np.arange(tested) + 0.5) * parts / tested).astype(int)
    tests = (np.isin(deal(task.truth, task.groups, parts, rng), chosen) for _ in range(repeats))
    splits = tuple(Split(np.flatnonzero(test), None, repeat) for repeat, test in enumerate(tests))
    return Plan("holdout", splits, _dealt_blocks(task, seed))


def by_fold_column(task: Task, fold_of: Array) -> Plan:
    _check_split_count(int(fold_of.max()) + 1)
    plan = _partitions([fold_of])
    _check_groups(task, plan.splits, "--fold-column")
    return plan


def given(task: Task, splitter: Any, source_rows: int, seed: int) -> Plan:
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
    return Plan("given", tuple(splits), _blocks_of(task, splits, seed))


def _partitions(assignments: list[Array]) -> Plan:
    splits = [
        Split(np.flatnonzero(fold_of == fold), None, repeat, fold)
        for repeat, fold_of in enumerate(assignments)
        for fold in range(fold_of.max() + 1)
    ]
    return Plan("kfold", tuple(splits), assignments[0] % BLOCKS)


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
    import copy

    splitter = copy.copy(splitter)
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    grouping = {} if task.groups is None else {"groups": task.groups}
    try:
        return list(splitter.split(np.empty((len(task.truth), 1)), task.truth, **grouping))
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
