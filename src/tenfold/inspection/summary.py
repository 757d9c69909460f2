"""An inspection: the table as `compare` would read it, and each column's measures."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tenfold.data.profile import ColumnProfile, column_profiles
from tenfold.data.table import Table
from tenfold.data.target import Labels, Target
from tenfold.data.task import Roles, Task, make_task, read_labels, typed_task
from tenfold.errors import TenfoldError
from tenfold.features.association import ClassCodes, feature_scores, views_of
from tenfold.features.discretization import SUPERVISED, Discretization
from tenfold.features.encoder import SKEWED, skewness
from tenfold.findings.checks import table_findings
from tenfold.findings.finding import Finding
from tenfold.inspection.by_group import ByGroup, by_group
from tenfold.runtime.schema import FeatureBlock, InputSchema

INSPECTION_FORMAT = 1

Measures = dict[str, Any]  # some fields of an InspectedColumn


@dataclass(frozen=True)
class InspectedColumn(ColumnProfile):
    skewed: bool = False
    skewness: float | None = None
    chi2: float | None = None
    mutual_info: float | None = None
    mutual_info_adjusted: float | None = None  # less what chance gives a column of so many values
    correlation: float | None = None
    p_value: float | None = None  # of chi2
    rank: int | None = None  # by chi2
    cuts: list[float] | None = None  # empty if none was worth making
    excluded: str | None = None  # constant or identifier
    misfits: int = 0
    missing_tokens: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class InspectionSummary:
    """The fields are the keys of `inspect --json`."""

    format: int
    data: str
    rows: int
    kind: str | None
    target: list[str]
    classes: dict[str, int] | None
    shares: dict[str, float] | None
    weighted: bool
    notes: list[str]
    excluded: dict[str, str]
    discretize: str | None
    columns: list[InspectedColumn]
    by: ByGroup | None
    findings: list[Finding]


def inspection_summary(
    table: Table, roles: Roles, discretization: Discretization | None, by: str | None = None
) -> InspectionSummary:
    task = _task(table, roles)
    names = task.target.names
    method = None if discretization is None else discretization.method
    if method in SUPERVISED and not names:
        raise TenfoldError(
            f"`--discretize {method}` cuts where the class changes, and {table.name} has no target. "
            "Name one with --target, or use `--discretize frequency`."
        )
    block = InputSchema.of(task.frame, task.columns, ngrams=False).encode(task.frame)
    columns = _columns(task, block, discretization)
    skewed = {column.name for column in columns if column.skewed}
    return InspectionSummary(
        format=INSPECTION_FORMAT,
        data=task.name,
        rows=len(task.rows),
        kind=task.target.kind if names else None,
        target=list(task.target.columns),
        classes=dict(zip(names, task.class_counts.tolist(), strict=True)) if names else None,
        shares=dict(zip(names, task.class_shares.tolist(), strict=True)) if names else None,
        weighted=task.weights is not None,
        notes=list(task.reading.notes),
        excluded=task.excluded,
        discretize=method,
        columns=columns,
        by=None if by is None else by_group(table, roles, task, by, skewed),
        findings=list(table_findings(task, block)),
    )


def _columns(task: Task, block: FeatureBlock, discretization: Discretization | None) -> list[InspectedColumn]:
    """The features, constants and identifiers, in the table's order."""
    typed = {column.name: column for column in (*task.columns, *task.unusable)}
    columns = [typed[name] for name in task.frame.columns if name in typed]
    classes = len(task.target.classes)
    profiles = column_profiles(task.frame, columns, task.truth if classes else None, classes)
    measures, misfits = _measures(task, block, discretization), task.reading.misfits
    return [
        InspectedColumn(
            **vars(profile),
            **measures.get(profile.name, {}),
            excluded=task.excluded.get(profile.name),
            misfits=misfits[profile.name].count if profile.name in misfits else 0,
            missing_tokens=task.reading.missing_tokens.get(profile.name, {}),
        )
        for profile in profiles
    ]


def _task(table: Table, roles: Roles) -> Task:
    """A target that the user names must be one. The file's own is passed over if it holds no classes."""
    if roles.label_columns:
        return make_task(table, roles)
    bare = replace(table, default_target=None, default_labels=())
    if table.default_target is None and not table.default_labels:
        return _without_target(bare, roles)
    try:
        read_labels(table, roles.resolved(table))
    except TenfoldError as refusal:
        note = f"The file's own target was not used. {refusal}"
        return _without_target(replace(bare, notes=(*table.notes, note)), roles)
    return make_task(table, roles)


def _without_target(table: Table, roles: Roles) -> Task:
    rows = np.arange(table.frame.height)
    return typed_task(table, roles.resolved(table), Labels(Target("none", (), ()), rows, np.zeros_like(rows)))


def _measures(task: Task, block: FeatureBlock, discretization: Discretization | None) -> dict[str, Measures]:
    if not task.columns:
        return {}
    parts = [_skews(block)]
    if task.target.classes:
        parts.append(_scores(block, ClassCodes.of(task.truth, task.weights)))
    if discretization is not None:
        discretization.fit(block, task.truth, task.weights)
        cuts = zip(discretization.positions_, discretization.cuts_, strict=True)
        # The last digits of a midpoint are noise: 3.35 comes out as 3.3499999999999996.
        parts.append({at: {"cuts": [float(f"{cut:.15g}") for cut in found]} for at, found in cuts})
    return {
        column.name: {key: value for part in parts for key, value in part.get(position, {}).items()}
        for position, column in enumerate(block.columns)
    }


def _skews(block: FeatureBlock) -> dict[int, Measures]:
    found = {}
    for position in block.positions("continuous"):
        values = block.values[:, position]
        values = values[~np.isnan(values)]
        if len(values) and values.min() < values.max():
            skew = float(skewness(values / np.abs(values).max()))
            found[position] = {"skewness": skew, "skewed": abs(skew) > SKEWED}
    return found


def _scores(block: FeatureBlock, classes: ClassCodes) -> dict[int, Measures]:
    views = views_of(block, classes)
    scores = feature_scores(views, classes)
    # Such a column varies only in where its gaps are, and has no correlation.
    flat = (views.ordered & ~views.numbers.any(axis=0))[scores["correlation"].view]
    surprise = scores["chi2"].adjusted
    return {
        position: {name: float(score.value[position]) for name, score in scores.items()}
        | {"mutual_info_adjusted": max(float(scores["mutual_info"].adjusted[position]), 0.0)}
        | ({"correlation": None} if flat[position] else {})
        | {"p_value": float(np.exp(-max(surprise[position], 0))), "rank": rank}
        for rank, position in enumerate(np.argsort(-surprise, kind="stable").tolist(), start=1)
        if np.isfinite(surprise[position])
    }
