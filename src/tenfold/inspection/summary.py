"""An inspection as one JSON document."""

from dataclasses import asdict
from typing import Any

from tenfold.data.profile import column_profiles
from tenfold.data.roles import Roles
from tenfold.data.table import Table
from tenfold.data.task import Task
from tenfold.errors import TenfoldError
from tenfold.features.block import Block
from tenfold.features.codebook import Codebook
from tenfold.features.discretization import SUPERVISED, Discretization
from tenfold.findings.checks import table_findings
from tenfold.inspection.measures import UNMEASURED, column_measures
from tenfold.inspection.subject import task_to_inspect

INSPECTION_FORMAT = 1


def inspection_summary(table: Table, roles: Roles, discretization: Discretization | None) -> dict[str, Any]:
    task = task_to_inspect(table, roles)
    names = task.target.names
    method = None if discretization is None else discretization.method
    if method in SUPERVISED and not names:
        raise TenfoldError(
            f"`--discretize {method}` cuts where the class changes, and {table.name} has no target. "
            "Name one with --target, or use `--discretize frequency`."
        )
    block = Codebook.of(task.frame, task.columns).encode(task.frame)
    return {
        "format": INSPECTION_FORMAT,
        "data": task.name,
        "rows": len(task.rows),
        "kind": task.target.kind if names else None,
        "target": list(task.target.columns),
        "classes": dict(zip(names, task.class_counts.tolist(), strict=True)) if names else None,
        "shares": dict(zip(names, task.class_shares.tolist(), strict=True)) if names else None,
        "weighted": task.weights is not None,
        "notes": list(task.reading.notes),
        "excluded": task.excluded,
        "discretize": method,
        "columns": _columns(task, block, discretization),
        "findings": [asdict(found) for found in table_findings(task, block)],
    }


def _columns(task: Task, block: Block, discretization: Discretization | None) -> list[dict[str, Any]]:
    """The features, constants and identifiers, in the table's order."""
    typed = {column.name: column for column in (*task.columns, *task.unusable)}
    columns = [typed[name] for name in task.frame.columns if name in typed]
    classes = len(task.target.classes)
    profiles = column_profiles(task.frame, columns, task.truth if classes else None, classes)
    measures = column_measures(task, block, discretization)
    for column, profile in zip(columns, profiles, strict=True):
        misfit = task.reading.misfits.get(column.name)
        profile |= UNMEASURED | measures.get(column.name, {})
        profile |= {
            "excluded": task.excluded.get(column.name),
            "misfits": misfit.count if misfit else 0,
            "missing_tokens": task.reading.missing_tokens.get(column.name, {}),
        }
    return profiles
