"""Columns that repeat other columns, and rows that repeat other rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.data.task import Task
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.sample import Sample
from tenfold.runtime.schema import FeatureBlock

SAME_ORDER = 0.995
MOST_ROWS = 2000
MOST_COLUMNS = 5000
FEWEST_TELLING_ROWS = 20  # columns that are nearly constant coincide by chance
FEWEST_COPIES = 5
LEAST_COPIED_SHARE = 0.02
TIMES_CHANCE = 2
MOST_CONFLICTS = 0.1
ROWS_AT_ONCE = 8192


def duplicate_column_findings(sample: Sample) -> Iterator[Finding]:
    rows = min(len(sample), MOST_ROWS)
    telling = ((1 - sample.commonest) * rows >= FEWEST_TELLING_ROWS) & ~sample.of_kind("text")
    positions = np.flatnonzero(telling)[:MOST_COLUMNS]
    twins = sorted((_correlated(sample, positions) | _recoded(sample, positions)).items())
    if not twins:
        return
    pairs = [f'"{sample.name(later)}" repeats "{sample.name(first)}"' for later, (first, _) in twins[:2]]
    later, (_, evidence) = twins[0]
    rest = f", and {len(twins) - 2:,} more likewise" if len(twins) > 2 else ""
    yield Finding(
        "duplicate_columns",
        sample.name(later),
        f"{', '.join([f'{pairs[0]} ({evidence})', *pairs[1:]])}{rest}. Such twins share their importance, "
        f"so each looks weaker than it is. Keep one, as with {option_text('--drop', sample.name(later))}.",
    )


def _correlated(sample: Sample, positions: Array) -> dict[int, tuple[int, str]]:
    """Each column that an earlier one repeats, with that column and the evidence."""
    ranks = sample.ranks[positions, :MOST_ROWS]
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1e-9)
    correlations = ranks @ ranks.T
    twins: dict[int, tuple[int, str]] = {}
    for later, first in np.argwhere(np.tril(np.abs(correlations) >= SAME_ORDER, -1)).tolist():
        if (position := int(positions[later])) not in twins:
            twins[position] = int(positions[first]), f"rank correlation {correlations[later, first]:.3f}"
    return twins


def _recoded(sample: Sample, positions: Array) -> dict[int, tuple[int, str]]:
    """Columns that part the rows in the same way, under other names."""
    seen: dict[bytes, int] = {}
    twins = {}
    for position in positions[sample.distinct[positions] <= len(sample) / 5].tolist():
        _, firsts, levels = np.unique(sample.values[position], return_index=True, return_inverse=True)
        if (first := seen.setdefault(firsts[levels].tobytes(), position)) != position:
            twins[position] = first, "value for value"
    return twins


def duplicate_row_findings(task: Task, sample: Sample) -> Iterator[Finding]:
    """Copies within one group or one given fold stay on one side of every split."""
    rows = len(sample.block)
    keys = _row_keys(sample.block)
    units = task.groups if task.folds is None else task.folds
    apart = rows if units is None else _count_distinct(keys + units.astype(np.uint64))
    copies = apart - _count_distinct(keys)
    if copies < max(FEWEST_COPIES, rows * LEAST_COPIED_SHARE):
        return
    if _share_labels(task, keys) and copies >= TIMES_CHANCE * _repeated_by_chance(task, sample) * rows:
        yield Finding(
            "duplicate_rows",
            None,
            f"{copies:,} of the {rows:,} rows ({copies / rows:.0%}) repeat another in every feature, so "
            "models are tested on rows they were trained on. If they are copies, that flatters: remove them, "
            "or tie them together with `--group`.",
        )


def _share_labels(task: Task, keys: Array) -> bool:
    """Copies of one record do. Rows that merely coincide often do not."""
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    conflicts = (task.truth[order[same]] != task.truth[order[same + 1]]).reshape(len(same), -1).any(axis=1)
    return bool(conflicts.mean() <= MOST_CONFLICTS)


def _repeated_by_chance(task: Task, sample: Sample) -> float:
    """The share of rows that would repeat an earlier one if the columns were unrelated within a class."""
    if sample.block.counts:
        return 0.0
    if len(sample) == len(sample.block):
        classes = np.zeros(len(sample)) if task.target.any_of else task.truth[sample.rows]
        shuffles = np.argsort(classes + np.random.default_rng(0).random(sample.values.shape), axis=1)
        unrelated = np.take_along_axis(sample.values, shuffles, axis=1).T
        return 1 - _count_distinct(FeatureBlock((), unrelated).row_keys()) / len(sample)
    matches = max(len(sample.block) * float(sample.agreement.prod()), 1e-12)
    return float(1 + np.expm1(-matches) / matches)


def _row_keys(block: FeatureBlock) -> Array:
    """In pieces that fit the processor's cache."""
    bare, starts = replace(block, frame=None), range(ROWS_AT_ONCE, len(block), ROWS_AT_ONCE)
    return np.concatenate([bare.take(rows).row_keys() for rows in np.split(np.arange(len(block)), starts)])


def _count_distinct(keys: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))
