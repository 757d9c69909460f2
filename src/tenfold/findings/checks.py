"""All the findings that need no fitting, the gravest first."""

from collections.abc import Iterator

from tenfold.data.task import Task
from tenfold.features.block import Block
from tenfold.findings.classes import class_findings
from tenfold.findings.finding import Finding
from tenfold.findings.groups import group_findings
from tenfold.findings.leaks import leak_findings
from tenfold.findings.reading import reading_findings
from tenfold.findings.repeats import duplicate_column_findings, duplicate_row_findings
from tenfold.findings.sample import Sample
from tenfold.findings.sequence import neighbour_findings, time_findings

FEWEST_COLUMNS_TO_CROWD = 10


def table_findings(task: Task, block: Block, folds: int = 10, own_splits: bool = False) -> Iterator[Finding]:
    """`block` holds the task's features. With `own_splits`, the user has decided which rows stay together."""
    if not task.columns:
        yield from reading_findings(task)
        return
    sample = Sample.of(task, block)
    if not task.target.classes:
        yield from reading_findings(task)
        yield from duplicate_column_findings(sample)
        return
    yield from leak_findings(sample)
    yield from reading_findings(task)
    if not own_splits and task.times is None:
        if task.groups is None and task.folds is None:
            yield from [*group_findings(sample), *time_findings(sample)] or neighbour_findings(task, sample)
        yield from duplicate_row_findings(task, sample)
    yield from class_findings(task, folds)
    yield from _high_dimension(task)
    yield from duplicate_column_findings(sample)


def _high_dimension(task: Task) -> Iterator[Finding]:
    """With under two rows a column, a plane can part most labellings of the rows (Cover's theorem)."""
    rows, columns = len(task.truth), len(task.columns)
    if columns >= FEWEST_COLUMNS_TO_CROWD and rows < 2 * columns:
        yield Finding(
            "high_dimension",
            None,
            f"There are {columns:,} columns for only {rows:,} rows, so some will match the class by luck. "
            "Trust only held-out scores. Add rows, or keep fewer columns with `--select`, which chooses "
            "inside each fold.",
        )
