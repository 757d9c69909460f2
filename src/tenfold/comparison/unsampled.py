"""The delivered model on the rows outside the sample."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.budget import Budget
from tenfold.comparison.leaderboard import Standings
from tenfold.comparison.progress import Listener, Working
from tenfold.comparison.sample import Design, Placement, Sample
from tenfold.comparison.setup import Setup
from tenfold.comparison.verdict import AllRows, Unsampled
from tenfold.data.source import bounded
from tenfold.data.table import Table
from tenfold.evaluation.labels import read_truth
from tenfold.evaluation.predictions import predict
from tenfold.evaluation.reservoir import predictions_kept
from tenfold.evaluation.running_scores import RunningScores
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import fixed_estimates
from tenfold.runtime.model import FittedModel

HURRIED_ROWS = 10_000  # that are kept for the intervals under a time limit


def score_unsampled(
    setup: Setup, sample: Sample, standings: Standings, model: FittedModel, emit: Listener, budget: Budget
) -> tuple[Unsampled, list[Finding]]:
    """One batch is scored whatever the deadline."""
    objective, design, done = setup.objective, sample.design, 0
    if not standings.models[model.name].pretrained:  # then no other row was learned from
        design = replace(design, kept_out=1.0)
    deadline = budget.last_scoring - budget.reserve.outside / 4
    size = (
        predictions_kept(len(objective.target.classes)) if setup.options.time_limit is None else HURRIED_ROWS
    )
    scores = RunningScores(objective, setup.reported, size)
    batches = sample.source.batches(shuffled=setup.options.time_limit is not None)
    for first, table in _bounded(batches, len(objective.target.classes)):
        if scores.kept.seen and time.monotonic() > deadline:
            break
        emit(Working("Scoring the other rows", done, sample.table_rows))
        placed, done = design.place(first, table), done + table.frame.height
        if placed.scorable.any():
            outside, facts = taken_outside(design, table, placed, placed.scorable)
            truth = read_truth(outside, objective.target)
            if len(truth.rows):
                predictions = replace(predict(model, objective, outside, truth), **facts)
                scores.add(predictions.labelled, placed.keys[placed.scorable][truth.rows])
    unsampled = Unsampled(
        scores.kept.seen,
        scores.estimates(setup.options.seed),
        sample.table_rows,
        list(design.lifts),
        later=design.clock is not None,
        all_rows=_all_rows(setup, standings, model.name),
    )
    return unsampled, list(_findings(sample, done))


def _bounded(batches: Iterator[tuple[int, Table]], classes: int) -> Iterator[tuple[int, Table]]:
    for first, batch in batches:
        for table in bounded(batch, classes):
            yield first, table
            first += table.frame.height


def taken_outside(
    design: Design, table: Table, placed: Placement, wanted: Array
) -> tuple[Table, dict[str, Any]]:
    """Those rows, with their groups, and weights that give back to each class what the sample took."""
    rows = np.flatnonzero(wanted)
    facts = {"weights": design.own_weights(table, rows)}
    if design.lifts:
        facts["weights"] = facts["weights"] / (1 - placed.chances[rows])
    if design.roles.group:
        facts["groups"] = placed.keys[rows]
    return table.take(rows), facts


def _all_rows(setup: Setup, standings: Standings, delivered: str) -> AllRows | None:
    models = standings.models.values()
    boosted = next((each for each in models if each.pretrained and not each.spec.blend), None)
    if boosted is None or boosted.pretrained is None:
        return None
    winner = next(each for each in models if not each.pretrained)
    chosen, held = bool(standings.models[delivered].pretrained), winner.held
    outcomes, metrics = (winner if chosen else boosted).outcomes, setup.objective.headline_metrics
    other = fixed_estimates(outcomes, metrics, held.rows, held.weights, held.groups, setup.options.seed)
    return AllRows(boosted.name, boosted.pretrained.rows, chosen, winner.name, other)


def _findings(sample: Sample, done: int) -> Iterator[Finding]:
    if done < sample.table_rows:
        message = f"The time limit stopped the scoring after {done:,} of the {sample.table_rows:,} rows."
        yield Finding(
            "time_limit", None, f"{message} If their order means something, the scores may mislead."
        )
