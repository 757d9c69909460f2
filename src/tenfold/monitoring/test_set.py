"""The test set: checked before any fitting, and scored once by the delivered model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Target, label_answers, label_cells, label_text, read_paths
from tenfold.data.task import Task, read_weights
from tenfold.errors import TenfoldError, counted, listing
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate, fixed_estimates
from tenfold.monitoring.drift import Drift, profile_of
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema
from tenfold.scoring.outcomes import Outcomes
from tenfold.training.objective import Objective


@dataclass(frozen=True, eq=False)
class TestSet:
    table: Table
    source: Any
    rows: Array  # those with a label
    truth: Array  # a label that training never saw has the code after the last class
    weights: Array | None
    groups: Array | None
    findings: list[Finding]


@dataclass(frozen=True)
class TestSetScores:
    rows: int
    estimates: dict[str, Estimate]


def read_test_set(
    table: Table, source: Any, task: Task, schema: InputSchema, training: FeatureBlock
) -> TestSet:
    rows, truth, new = _truth(table, task.target)
    if not len(rows):
        raise TenfoldError(
            f"{table.name} has no labelled row. --test needs the true classes, to score against."
        )
    reader = InputReader(schema)
    block = reader.read(table)
    findings = [Finding("test_cells", None, f"In the test rows: {message}") for message in reader.messages()]
    if unlabelled := table.frame.height - len(rows):
        findings.append(
            Finding("missing_labels", None, f"Left out {counted(unlabelled, 'test row')} with no label.")
        )
    if new:
        message = f"Training never saw {listing(dict.fromkeys(new), 4)} ({counted(len(new), 'test row')})."
        findings.append(Finding("new_class", task.target.columns[0], f"{message} Each counts as a mistake."))
    labelled = block.take(rows)
    findings += _overlap(training, labelled) + _drift(training, labelled)
    roles = {role: name for name, role in task.excluded.items()}
    weights = (
        read_weights(table, table.find(roles["weight"], "--weight"), rows) if "weight" in roles else None
    )
    groups = None
    if "group" in roles and (name := table.match(roles["group"])):
        cells = cells_of(table.frame, name).gather(rows).cast(str).fill_null("")
        groups = cells.rank("dense").to_numpy().astype(np.int64) - 1
        if shared := set(cells) & set(cells_of(task.frame, roles["group"]).cast(str)):
            message = f"The test rows share {counted(len(shared), 'group')} with training, which flatters."
            findings.append(Finding("test_overlap", name, f"{message} Keep each group in one file."))
    return TestSet(table, source, rows, truth, weights, groups, findings)


def score_test_set(
    test: TestSet, model: FittedModel, objective: Objective, metrics: Sequence[str], seed: int
) -> TestSetScores:
    probabilities = model.probabilities(model.read(test.table, test.source))[test.rows]
    outcomes = objective.outcomes(test.truth, probabilities, model.rule.decide(probabilities))
    if not outcomes.any_of and test.truth.max() == outcomes.classes:
        outcomes = _with_a_new_class(outcomes, probabilities)
    estimates = fixed_estimates(outcomes, metrics, np.arange(len(test.rows)), test.weights, test.groups, seed)
    return TestSetScores(len(test.rows), estimates)


def _with_a_new_class(outcomes: Outcomes, probabilities: Array) -> Outcomes:
    """It has probability 0, a branch of its own, and the cost of the costliest mistake."""
    costs, paths = outcomes.costs, outcomes.paths
    return replace(
        outcomes,
        classes=outcomes.classes + 1,
        probabilities=np.pad(probabilities, ((0, 0), (0, 1))),
        costs=None if costs is None else np.pad(costs, (0, 1), constant_values=costs.max()),
        paths=None if paths is None else np.vstack([paths, paths.max() + 1 + np.arange(paths.shape[1])]),
    )


def _truth(table: Table, target: Target) -> tuple[Array, Array, list[str]]:
    """The labelled rows, their codes, and the labels among them that are new."""
    if absent := [name for name in target.columns if table.match(name) is None]:
        raise TenfoldError(
            f"{table.name} lacks {listing(absent)}. --test needs the true classes, to score against."
        )
    names = [table.find(name, "") for name in target.columns]
    if target.any_of:
        return *label_answers(table, names), []
    if target.paths:
        rows, paths = read_paths(table, names)
        labels = [" > ".join(step or "-" for step in path) for path in paths]
        known = {" > ".join(step or "-" for step in path): code for code, path in enumerate(target.paths)}
    else:
        cells = label_cells(table, names[0])
        rows, labels = (
            np.flatnonzero(cells.is_not_null().to_numpy()),
            list(map(label_text, cells.drop_nulls())),
        )
        known = {label: code for label in set(labels) if (code := target.match(label)) is not None}
    truth = np.array([known.get(label, len(target.classes)) for label in labels], dtype=np.int64)
    return rows, truth, [label for label in labels if label not in known]


def _drift(training: FeatureBlock, test: FeatureBlock) -> list[Finding]:
    drift = Drift(profile_of(training))
    drift.add(test)
    return [Finding("drift", drift.columns()[0], message) for message in drift.messages("The test rows")]


def _overlap(training: FeatureBlock, test: FeatureBlock) -> list[Finding]:
    """Where the columns have few values, rows repeat by chance, and about as often within training."""
    known, new = training.row_keys(), test.row_keys()
    shared = int(np.isin(new, known).sum())
    by_chance = 1 - (np.unique(known, return_counts=True)[1] == 1).sum() / len(known)
    if not shared:
        return []
    natural = f" ({by_chance:.0%} of the training rows repeat each other too)" if by_chance >= 0.01 else ""
    message = (
        f"{shared:,} of the {len(new):,} test rows also occur in training{natural}. "
        "If they are copies, the test score is too good: remove them from one file."
    )
    return [Finding("test_overlap", None, message)]
