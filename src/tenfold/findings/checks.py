"""The findings that need no fitting, the gravest first, and the simple checks of columns and classes."""

from collections.abc import Container, Iterator

import numpy as np

from tenfold.arrays import Array
from tenfold.data.columns import Column
from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.findings.cells import alike_sets, similar_level_findings, wild_cell_findings
from tenfold.findings.dependence import (
    duplicate_row_findings,
    group_findings,
    neighbour_findings,
    time_findings,
)
from tenfold.findings.finding import Finding, likewise, option_text
from tenfold.findings.leaks import leak_findings
from tenfold.findings.sample import TableSample
from tenfold.runtime.schema import FeatureBlock, misfit_message

MOST_SEPARATE_FINDINGS = 5  # more of one kind are reported as one
DUPLICATE_CORRELATION = 0.995  # of ranks
FEWEST_VARYING_ROWS = 20  # columns that are nearly constant coincide by chance
ROWS_TO_CORRELATE = 2000
COLUMNS_TO_CORRELATE = 5000

GAP_WORDS = frozenset({"na", "n/a", "nan", "null", "?", "#n/a"})


def table_findings(
    task: Task, block: FeatureBlock, folds: int = 10, own_splits: bool = False
) -> Iterator[Finding]:
    """`block` holds the task's features. With `own_splits`, the user has decided which rows stay together."""
    yield from (Finding("layout", None, doubt) for doubt in task.reading.doubts)
    yield from (Finding("join", None, message) for message in task.reading.join_warnings)
    if not task.columns:
        yield from _reading_findings(task)
        return
    sample = TableSample.of(task, block)
    yield from leak_findings(sample)
    yield from _reading_findings(task)
    yield from wild_cell_findings(block)
    yield from similar_level_findings(task)
    if task.target.classes:
        if not own_splits and task.times is None:
            if task.groups is None and task.folds is None:
                yield from [*group_findings(sample), *time_findings(sample)] or neighbour_findings(
                    task, sample
                )
            yield from duplicate_row_findings(task, sample)
        yield from _rare(task, folds)
        if not task.target.any_of:
            yield from _confined_to_a_group(task)
            yield from _imbalance(task)
            yield from _spellings(task)
        yield from _high_dimension(task)
    yield from _duplicate_columns(
        sample, {each.name for each in task.relations.derived} if task.relations else ()
    )


def _high_dimension(task: Task) -> Iterator[Finding]:
    """With under two rows a column, most labellings are linearly separable (Cover's theorem)."""
    rows, columns = len(task.truth), len(task.columns)
    if columns >= 10 and rows < 2 * columns:
        yield Finding(
            "high_dimension",
            None,
            f"There are {columns:,} columns for only {rows:,} rows, so some will match the class by luck. "
            "Trust only held-out scores. Add rows, or keep fewer columns with `--select`, which chooses "
            "inside each fold.",
        )


def _reading_findings(task: Task) -> Iterator[Finding]:
    if task.reading.unlabelled:
        target = task.target.columns[0]
        rows = counted(task.reading.unlabelled, "row")
        yield Finding(
            "missing_labels",
            target,
            f'Left out {rows} with no label in "{target}". `tenfold fill` fills in such rows.',
        )
    yield from _identifiers(task)
    yield from _constants(task)
    yield from _misfits(task)
    yield from _nearly_numeric(task)


def _identifiers(task: Task) -> Iterator[Finding]:
    columns = [column for column in task.unusable if task.excluded[column.name] == "identifier"]
    if len(columns) > MOST_SEPARATE_FINDINGS:
        yield Finding(
            "identifier",
            columns[0].name,
            f"{len(columns):,} columns look like identifiers (a new value in nearly every row), so they were "
            f"left out: {listing((column.name for column in columns), 4)}. "
            "To keep one, add `--kind COLUMN=KIND`.",
        )
        return
    for column in columns:
        name, cells = column.name, cells_of(task.frame, column.name).drop_nulls()
        odd = task.reading.nearly_numeric.get(name)
        numeric = f" It is mostly numbers, but for cells such as {listing(odd)}." if odd else ""
        yield Finding(
            "identifier",
            name,
            f'"{name}" looks like an identifier ({cells.n_unique():,} different values in {len(cells):,} '
            "rows), so it was left out. To keep it, add "
            f"{option_text('--kind', f'{name}={column.kind}')}.{numeric}",
        )


def _each_or_first(task: Task, names: Container[str]) -> list[tuple[Column, str]]:
    """Each of these features. Of many, only the first, with a sentence that names the others."""
    columns = [column for column in task.columns if column.name in names]
    if len(columns) > MOST_SEPARATE_FINDINGS:
        return [(columns[0], likewise([column.name for column in columns[1:]]))]
    return [(column, "") for column in columns]


def _misfits(task: Task) -> Iterator[Finding]:
    for column, others in _each_or_first(task, task.reading.misfits):
        misfit = task.reading.misfits[column.name]
        message = misfit_message(column.name, column.kind, misfit.count, misfit.examples)
        option = option_text("--kind", f"{column.name}=KIND")
        remedy = f"Mend the cells, or read the column otherwise with {option}."
        yield Finding("misfit", column.name, f"{message}{others} {remedy}")


def _nearly_numeric(task: Task) -> Iterator[Finding]:
    found = task.reading.nearly_numeric
    for column, others in _each_or_first(task, found):
        option = option_text("--kind", f"{column.name}=continuous")
        yield Finding(
            "mostly_numbers",
            column.name,
            f'"{column.name}" is mostly numbers, but was read as {column.kind} for cells such as '
            f"{listing(found[column.name])}, so their order is lost.{others} If it is a quantity, mend those "
            f"cells, or add {option}, which takes what is no number as missing.",
        )


def _constants(task: Task) -> Iterator[Finding]:
    names = [name for name, reason in task.excluded.items() if reason == "constant"]
    if len(names) > MOST_SEPARATE_FINDINGS:
        message = (
            f"{len(names):,} columns are empty or never vary, so they were left out: {listing(names, 4)}."
        )
        yield Finding("constant", names[0], message)
        return
    for name in names:
        fault = "is empty" if cells_of(task.frame, name).count() == 0 else "has the same value in every row"
        if misfit := task.reading.misfits.get(name):
            fault = f"has cells that cannot be used ({listing(misfit.examples)}), and no others that vary"
        yield Finding("constant", name, f'"{name}" {fault}, so it was left out.')


def _duplicate_columns(sample: TableSample, derived: Container[str]) -> Iterator[Finding]:
    """Derived columns overlap by design."""
    rows = min(len(sample), ROWS_TO_CORRELATE)
    varying = ((1 - sample.mode_share) * rows >= FEWEST_VARYING_ROWS) & ~sample.of_kind("text")
    varying &= [sample.name(at) not in derived for at in range(len(varying))]
    positions = np.flatnonzero(varying)[:COLUMNS_TO_CORRELATE]
    duplicates = sorted((_correlated(sample, positions) | _recoded(sample, positions)).items())
    if not duplicates:
        return
    pairs = [f'"{sample.name(later)}" repeats "{sample.name(first)}"' for later, (first, _) in duplicates[:2]]
    later, (_, evidence) = duplicates[0]
    rest = f", and {len(duplicates) - 2:,} more likewise" if len(duplicates) > 2 else ""
    yield Finding(
        "duplicate_columns",
        sample.name(later),
        f"{', '.join([f'{pairs[0]} ({evidence})', *pairs[1:]])}{rest}. Such twins share their importance, "
        f"so each looks weaker than it is. Keep one, as with {option_text('--drop', sample.name(later))}.",
    )


def _correlated(sample: TableSample, positions: Array) -> dict[int, tuple[int, str]]:
    """Each column that an earlier one repeats, with that column and the evidence."""
    ranks = sample.ranks[positions, :ROWS_TO_CORRELATE]
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1e-9)
    correlations = ranks @ ranks.T
    duplicates: dict[int, tuple[int, str]] = {}
    for later, first in np.argwhere(np.tril(np.abs(correlations) >= DUPLICATE_CORRELATION, -1)).tolist():
        if (position := int(positions[later])) not in duplicates:
            duplicates[position] = int(positions[first]), f"rank correlation {correlations[later, first]:.3f}"
    return duplicates


def _recoded(sample: TableSample, positions: Array) -> dict[int, tuple[int, str]]:
    """Columns that split the rows in the same way, under other names.

    Two measurements that do so, and not in the same order, were only taken together, say once a month.
    """
    seen: dict[bytes, int] = {}
    duplicates, measured = {}, sample.of_kind("continuous", "date")
    for position in positions[sample.distinct[positions] <= len(sample) / 5].tolist():
        _, firsts, levels = np.unique(sample.values[position], return_index=True, return_inverse=True)
        first = seen.setdefault(firsts[levels].tobytes(), position)
        if first != position and not (measured[first] and measured[position]):
            duplicates[position] = first, "value for value"
    return duplicates


def _rare(task: Task, folds: int) -> Iterator[Finding]:
    counts, names = task.class_counts, task.target.names
    rare = [code for code in np.argsort(counts, kind="stable") if counts[code] < folds]
    if not rare:
        return
    shown = ", ".join(f'"{names[code]}" ({counted(int(counts[code]), "row")})' for code in rare[:5])
    more = f" and {len(rare) - 5} more" if len(rare) > 5 else ""
    alone = " A class with a single row cannot be both learned and tested." if counts.min() == 1 else ""
    yield Finding(
        "rare_class",
        task.target.columns[0],
        f"Fewer than {folds} rows for {shown}{more}. Every class is kept and its rows go to different folds, "
        f"so some folds test none of it, and its scores are unsure.{alone} Add rows, or merge classes.",
    )


def _confined_to_a_group(task: Task) -> Iterator[Finding]:
    if task.groups is None:
        return
    names = [
        name
        for code, name in enumerate(task.target.names)
        if len(np.unique(task.groups[task.truth == code])) == 1
    ]
    if names:
        yield Finding(
            "rare_class",
            task.target.columns[0],
            f"All rows of {listing(names, 5)} lie in one group, so the fold that tests the class has "
            "never seen it, and every such row counts as a mistake. Add groups, or merge classes.",
        )


def _imbalance(task: Task) -> Iterator[Finding]:
    shares = task.class_shares
    if shares.max() > 0.8:
        name = task.target.names[int(shares.argmax())]
        yield Finding(
            "imbalance",
            task.target.columns[0],
            f'Always answering "{name}" is {shares.max():.1%} accurate and finds no other class, so accuracy '
            "says little here. Read the balanced accuracy, or rank by it with `--metric balanced_accuracy`.",
        )


def _spellings(task: Task) -> Iterator[Finding]:
    column = task.target.columns[0]
    if sets := alike_sets(task.target.names):
        shown = "; ".join(listing(names, 4) for names in sets[:3])
        message = f"These classes are spelt almost alike, and were kept apart: {shown}."
        yield Finding("similar_classes", column, f"{message} If they are the same, mend the file.")
    for name in task.target.names:
        if name.casefold() in GAP_WORDS:
            message = f'"{name}" counts as a class. If it marks a missing label, add `--missing "{name}"`.'
            yield Finding("gap_as_class", column, message)
