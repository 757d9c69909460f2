"""The test set: checked before any fitting, and scored once by the delivered model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from tenfold.arrays import Array
from tenfold.data.gap import Gap, gap_words, time_values
from tenfold.data.parser import parse_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.task import Task
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.labels import Truth, new_class_findings, read_truth
from tenfold.evaluation.predictions import Predictions, predict, read_roles
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate
from tenfold.inference.subgroups import Subgroup
from tenfold.monitoring.drift import ASKED, Drift, any_drift, profile_of
from tenfold.monitoring.overlap import TrainingRows
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema
from tenfold.scoring.curves import Tables
from tenfold.training.objective import Objective


@dataclass(frozen=True, eq=False)
class TestSet:
    table: Table
    source: Any
    truth: Truth
    roles: dict[str, Any]  # the weights and groups of the labelled rows
    by: dict[str, pl.Series]
    findings: list[Finding]
    steady: bool | None  # whether no column has drifted, as `check` would say

    @property
    def rows(self) -> Array:
        return self.truth.rows


@dataclass(frozen=True)
class TestSetScores:
    rows: int
    estimates: dict[str, Estimate]
    # Some stored runs lack the rest.
    beats_baseline: bool | None = None
    by: list[Subgroup] = field(default_factory=list)
    curves: Tables = field(default_factory=dict)


def read_test_set(
    table: Table,
    source: Any,
    task: Task,
    schema: InputSchema,
    training: FeatureBlock,
    objective: Objective,
    by: Sequence[str],
) -> TestSet:
    truth = read_truth(table, task.target)
    if not len(rows := truth.rows):
        raise TenfoldError(
            f"{table.name} has no labelled row. --test needs the true classes, to score against."
        )
    new_classes = new_class_findings(Counter(truth.new), len(rows), task.target, table.name, "test row")
    profile = profile_of(training)
    reader = InputReader(schema, profile)
    block = reader.read(table)
    findings = [Finding("test_cells", None, f"In the test rows: {message}") for message in reader.messages()]
    if unlabelled := table.frame.height - len(rows):
        findings.append(
            Finding("missing_labels", None, f"Left out {counted(unlabelled, 'test row')} with no label.")
        )
    findings += new_classes
    objective.measured(table, rows)  # refuses a gap in the costs before any fitting
    if absent := [name for name in by if table.match(name) is None]:
        message = f"{table.name} lacks {listing(absent)}, so the test rows have no such subgroups."
        findings.append(Finding("not_applied", absent[0], message))
    columns = {name: cells_of(table.frame, found).gather(rows) for name in by if (found := table.match(name))}
    findings += _shared_rows(TrainingRows.of(task), reader.parsed[rows])
    findings += _within_gap(task.gap, table, rows) if task.gap else []
    drift = Drift(profile)
    drift.add(block)
    if warning := drift.warning(reader.new_levels, "The test rows"):
        findings.append(Finding("drift", *warning))
    drifted = any_drift(drift.shifts(ASKED, reader.new_levels).values())
    steady = None if drifted is None else not drifted
    roles = {role: name for name, role in task.excluded.items()}
    if "weight" in roles:
        table.find(roles["weight"], "--weight")  # refuses a test set that lacks the column
    if "group" in roles and (name := table.match(roles["group"])):
        groups = set(cells_of(table.frame, name).gather(rows).drop_nulls().cast(str))
        if shared := groups & set(cells_of(task.frame, roles["group"]).cast(str)):
            message = f"The test rows share {counted(len(shared), 'group')} with training, which flatters."
            findings.append(Finding("test_overlap", name, f"{message} Keep each group in one file."))
    return TestSet(table, source, truth, read_roles(table, roles, rows), columns, findings, steady)


def predict_test_set(test: TestSet, model: FittedModel, objective: Objective) -> Predictions:
    predictions = predict(model, objective, test.table, test.truth, model.read(test.table, test.source))
    return replace(predictions.labelled, **test.roles)


def score_test_set(
    test: TestSet, predictions: Predictions, metrics: Sequence[str], seed: int
) -> TestSetScores:
    return TestSetScores(
        len(predictions),
        predictions.estimates(metrics, seed),
        predictions.beats_guessing(seed),
        predictions.subgroups(test.by, predictions.objective.headline_metrics, seed),
        predictions.curves(),
    )


def _within_gap(gap: Gap, table: Table, rows: Array) -> list[Finding]:
    """The delivered model learns from every training row, so it is for the test rows to keep the gap."""
    name = gap.clock.name
    if table.match(name) is None:
        message = f'{table.name} lacks "{name}", so it is not known whether the test rows keep the gap.'
        return [Finding("not_applied", name, message)]
    times = time_values(cells_of(parse_columns(table, [gap.clock]).frame, name))[rows]
    if not (early := int((gap.train_before(times) <= gap.last).sum())):
        return []
    message = (
        f"{early:,} of the {len(rows):,} test rows are not at least {gap_words(gap.written)} later than the "
        "last training row. The model has learned from labels that were not yet known then, which flatters. "
        "Remove those test rows, or the last training rows."
    )
    return [Finding("test_overlap", name, message)]


def _shared_rows(training: TrainingRows, parsed: pl.DataFrame) -> list[Finding]:
    """Where the columns have few values, rows repeat by chance, and about as often within training."""
    if not (shared := int(training.contain(parsed).sum())):
        return []
    by_chance = training.repeated_share
    natural = f" ({by_chance:.0%} of the training rows repeat each other too)" if by_chance >= 0.01 else ""
    message = (
        f"{shared:,} of the {len(parsed):,} test rows also occur in training{natural}. "
        "If they are copies, the test score is too good: remove them from one file."
    )
    return [Finding("test_overlap", None, message)]
