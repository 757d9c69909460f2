"""Findings about how the table was read: what was left out, and what did not fit."""

from collections.abc import Iterator

from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.findings.finding import Finding, option_text
from tenfold.model.inputs import misfit_message

ONE_BY_ONE = 5  # more findings of a kind than this are told as one


def reading_findings(task: Task) -> Iterator[Finding]:
    if task.reading.unlabelled:
        target = task.target.columns[0]
        rows = counted(task.reading.unlabelled, "row")
        yield Finding("missing_labels", target, f'Left out {rows} with no label in "{target}".')
    yield from _identifiers(task)
    yield from _constants(task)
    yield from _misfits(task)


def _identifiers(task: Task) -> Iterator[Finding]:
    columns = [column for column in task.unusable if task.excluded[column.name] == "identifier"]
    if len(columns) > ONE_BY_ONE:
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
        yield Finding(
            "identifier",
            name,
            f'"{name}" looks like an identifier ({cells.n_unique():,} different values in {len(cells):,} '
            f"rows), so it was left out. To keep it, add {option_text('--kind', f'{name}={column.kind}')}.",
        )


def _misfits(task: Task) -> Iterator[Finding]:
    columns = [column for column in task.columns if column.name in task.reading.misfits]
    many = len(columns) > ONE_BY_ONE
    others = f" So it is with {listing((column.name for column in columns[1:]), 3)}." if many else ""
    for column in columns[:1] if many else columns:
        misfit = task.reading.misfits[column.name]
        message = misfit_message(column.name, column.kind, misfit.count, misfit.examples)
        option = option_text("--kind", f"{column.name}=KIND")
        remedy = f"Mend the cells, or read the column otherwise with {option}."
        yield Finding("misfit", column.name, f"{message}{others} {remedy}")


def _constants(task: Task) -> Iterator[Finding]:
    names = [name for name, reason in task.excluded.items() if reason == "constant"]
    if len(names) > ONE_BY_ONE:
        message = (
            f"{len(names):,} columns are empty or never vary, so they were left out: {listing(names, 4)}."
        )
        yield Finding("constant", names[0], message)
        return
    for name in names:
        fault = "is empty" if cells_of(task.frame, name).count() == 0 else "has the same value in every row"
        yield Finding("constant", name, f'"{name}" {fault}, so it was left out.')
