"""All the findings that need no fitting."""

from collections.abc import Iterator

from tenfold.data.task import Task
from tenfold.findings.classes import class_findings
from tenfold.findings.finding import Finding
from tenfold.findings.reading import reading_findings


def table_findings(task: Task, folds: int = 10) -> Iterator[Finding]:
    yield from reading_findings(task)
    yield from class_findings(task, folds)
