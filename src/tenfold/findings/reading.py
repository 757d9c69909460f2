"""Findings about how the table was read: what was left out, and what did not fit."""

from collections.abc import Iterator

from tenfold.data.table import cells_of
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.findings.finding import Finding
from tenfold.model.inputs import misfit_message

ONE_BY_ONE = 5  # more findings of a kind than this are told as one


def reading_findings(task: Task) -> Iterator[Finding]:
    if task.reading.unlabelled:
        target = task.target.columns[0]
        rows = counted(task.reading.unlabelled, "row")
        yield Finding("missing_labels", target, f'Left out {rows} with no label in "{target}".')
    for name, reason in task.excluded.items():
        if reason == "identifier":
            cells = cells_of(task.frame, name).drop_nulls()
            kind = next(column.kind for column in task.unusable if column.name == name)
            yield Finding(
                "identifier",
                name,
                f'"{name}" looks like an identifier ({cells.n_unique():,} different values in {len(cells):,} '
                f"rows), so it was left out. To keep it, add `--kind {name}={kind}`.",
            )
    yield from _constants(task)
    for column in task.columns:
        if misfit := task.reading.misfits.get(column.name):
            message = misfit_message(column.name, column.kind, misfit.count, misfit.examples)
            remedy = f"Mend the cells, or read the column otherwise with `--kind {column.name}=KIND`."
            yield Finding("misfit", column.name, f"{message} {remedy}")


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
