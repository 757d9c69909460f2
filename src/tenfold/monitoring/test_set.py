"""The test set: checked before any fitting, and scored once by the delivered model.

`check` reads and scores labelled rows by the same functions.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.spellings import MISSING_TOKENS
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Target, label_answers, label_cells, label_text, read_paths
from tenfold.data.task import Task, read_weights
from tenfold.errors import TenfoldError, counted, listing
from tenfold.findings.finding import Finding
from tenfold.inference.bootstrap import Bootstrap
from tenfold.inference.intervals import Estimate, fixed_estimates
from tenfold.inference.pairs import beats_guessing
from tenfold.inference.subgroups import Subgroup, score_subgroups
from tenfold.monitoring.drift import ASKED, FEWEST_ROWS, Drift, profile_of
from tenfold.runtime.decisions import read_amounts
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock, InputReader, InputSchema, with_matrices
from tenfold.scoring.curves import Tables, tables
from tenfold.scoring.outcomes import Outcomes, required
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
    steady: bool | None  # whether no column has drifted, as `check` would say
    by: dict[str, pl.Series]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Their hashes, by which to know them again. The rare values that a model lacks tell many rows apart."""

    schema: InputSchema
    keys: Array

    @classmethod
    def of(cls, task: Task) -> "TrainingRows":
        schema = InputSchema.of(task.frame, task.columns, ngrams=False)
        return cls(schema, schema.encode(task.frame).row_keys())

    def keys_of(self, table: Table) -> Array:
        return with_matrices(InputReader(self.schema).read(table)).row_keys()


@dataclass(frozen=True, eq=False)
class Predicted:
    """A fitted model's predictions for labelled rows that it had no part in."""

    outcomes: Outcomes
    weights: Array | None
    groups: Array | None

    @property
    def rows(self) -> Array:
        return np.arange(len(self.outcomes.truth))

    @property
    def sample(self) -> Bootstrap:
        return Bootstrap.of(self.rows if self.groups is None else self.groups, self.weights)

    def estimates(self, metrics: Sequence[str], seed: int) -> dict[str, Estimate]:
        return fixed_estimates(self.outcomes, metrics, self.rows, self.weights, self.groups, seed)

    def subgroups(
        self, columns: Mapping[str, pl.Series], metrics: Sequence[str], seed: int
    ) -> list[Subgroup]:
        return score_subgroups(self.outcomes, columns, metrics, self.rows, self.weights, self.groups, seed)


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
    rows, truth, new = read_truth(table, task.target)
    if not len(rows):
        raise TenfoldError(
            f"{table.name} has no labelled row. --test needs the true classes, to score against."
        )
    if len(new) == len(rows):
        raise TenfoldError(
            f"No label in {table.name} is a class: it has {listing(sorted(set(new)), 4)}, and training has "
            f"{listing(task.target.names, 4)}. Spell them alike in both."
        )
    reader = InputReader(schema)
    block = reader.read(table)
    findings = [Finding("test_cells", None, f"In the test rows: {message}") for message in reader.messages()]
    if unlabelled := table.frame.height - len(rows):
        findings.append(
            Finding("missing_labels", None, f"Left out {counted(unlabelled, 'test row')} with no label.")
        )
    findings += new_class_findings(Counter(new), task.target, "test row")
    if objective.row_costs:
        objective.measured(table, rows)  # refuses a gap before any fitting
    if absent := [name for name in by if table.match(name) is None]:
        message = f"{table.name} lacks {listing(absent)}, so the test rows have no such subgroups."
        findings.append(Finding("not_applied", absent[0], message))
    columns = {name: cells_of(table.frame, found).gather(rows) for name in by if (found := table.match(name))}
    drift = Drift(profile_of(training))
    drift.add(block)
    known = TrainingRows.of(task)
    findings += _overlap(known.keys, known.keys_of(table)[rows])
    if warning := drift.warning(reader.new_levels, "The test rows"):
        findings.append(Finding("drift", *warning))
    shifts = drift.shifts(ASKED, reader.new_levels)
    steady = (
        not any(each.drifted for each in shifts.values()) if shifts and len(block) >= FEWEST_ROWS else None
    )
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
    return TestSet(table, source, rows, truth, weights, groups, findings, steady, columns)


def new_class_findings(new: Counter[str], target: Target, noun: str) -> list[Finding]:
    message = (
        f"Training never saw {listing(new, 4)} ({counted(new.total(), noun)}). Each counts as a mistake. "
        f"Its classes are {listing(target.names, 4)}."
    )
    return [Finding("new_class", target.columns[0], message)] if new else []


def predict_test_set(test: TestSet, model: FittedModel, objective: Objective) -> Predicted:
    probabilities = model.probabilities(model.read(test.table, test.source))
    decisions = model.decide(probabilities, test.table)
    amounts = read_amounts(objective.row_costs, test.table)[test.rows] if objective.row_costs else None
    outcomes = new_outcomes(objective, test.truth, probabilities[test.rows], decisions[test.rows], amounts)
    return Predicted(outcomes, test.weights, test.groups)


def score_test_set(
    test: TestSet, predicted: Predicted, objective: Objective, metrics: Sequence[str], seed: int
) -> TestSetScores:
    return TestSetScores(
        len(test.rows),
        predicted.estimates(metrics, seed),
        beats_guessing(predicted.outcomes, predicted.sample, seed),
        predicted.subgroups(test.by, objective.headline_metrics, seed),
        tables(predicted.outcomes, test.weights, objective.target.names, test.groups),
    )


def new_outcomes(
    objective: Objective, truth: Array, probabilities: Array, decisions: Array, amounts: Array | None = None
) -> Outcomes:
    """A class that is new has probability 0, a branch of its own, and the cost of the costliest mistake."""
    outcomes = objective.outcomes(truth, probabilities, decisions, None, amounts)
    if outcomes.any_of or truth.max(initial=0) < outcomes.classes:
        return outcomes
    by_row = outcomes.row_costs
    if by_row is not None:
        dearest = required(outcomes.costs, "costs").max()
        by_row = np.pad(np.where(truth[:, None] < outcomes.classes, by_row, dearest), ((0, 0), (0, 1)))
    costs, paths = outcomes.costs, outcomes.paths
    return replace(
        outcomes,
        classes=outcomes.classes + 1,
        row_costs=by_row,
        probabilities=np.pad(probabilities, ((0, 0), (0, 1))),
        costs=None if costs is None else np.pad(costs, (0, 1), constant_values=costs.max()),
        paths=None if paths is None else np.vstack([paths, paths.max() + 1 + np.arange(paths.shape[1])]),
    )


def read_truth(table: Table, target: Target) -> tuple[Array, Array, list[str]]:
    """The labelled rows, their codes, and the labels among them that are new."""
    if absent := [name for name in target.columns if table.match(name) is None]:
        raise TenfoldError(f"{table.name} lacks {listing(absent)}. Add the true classes, to score against.")
    names = [table.find(name, "") for name in target.columns]
    if target.any_of:
        return *label_answers(table, names), []
    if target.paths:
        rows, paths = read_paths(table, names)
        texts = pl.Series([" > ".join(step or "-" for step in path) for path in paths], dtype=pl.String)
        known = {" > ".join(step or "-" for step in path): code for code, path in enumerate(target.paths)}
    else:
        cells = label_cells(table, names[0], target.names)
        if cells.dtype == pl.String:  # a label that has not come yet may be marked as other gaps are
            marks = [each for each in cells.drop_nulls().unique() if each.strip().lower() in MISSING_TOKENS]
            cells = cells.set(
                cells.is_in([each for each in marks if target.match(each) is None]).fill_null(False), None
            )
        rows, cells = np.flatnonzero(cells.is_not_null().to_numpy()), cells.drop_nulls()
        distinct = cells.unique()
        texts = cells.replace_strict(distinct, list(map(label_text, distinct)), return_dtype=pl.String)
        known = {label: code for label in texts.unique() if (code := target.match(label)) is not None}
    new = len(target.classes)
    truth = texts.replace_strict(known, default=new, return_dtype=pl.Int64).to_numpy(writable=True)
    return rows, truth, texts.filter(truth == new).to_list()


def repeated_share(keys: Array) -> float:
    """Of the rows that equal another, which is about how often a new row equals one by chance."""
    return float(1 - (np.unique(keys, return_counts=True)[1] == 1).sum() / len(keys))


def _overlap(known: Array, new: Array) -> list[Finding]:
    """Where the columns have few values, rows repeat by chance, and about as often within training."""
    shared = int(np.isin(new, known).sum())
    by_chance = repeated_share(known)
    if not shared:
        return []
    natural = f" ({by_chance:.0%} of the training rows repeat each other too)" if by_chance >= 0.01 else ""
    message = (
        f"{shared:,} of the {len(new):,} test rows also occur in training{natural}. "
        "If they are copies, the test score is too good: remove them from one file."
    )
    return [Finding("test_overlap", None, message)]
