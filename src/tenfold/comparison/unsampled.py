"""The delivered model on the rows outside the sample."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tenfold.arrays import Array
from tenfold.comparison.progress import Listener, Working
from tenfold.comparison.sample import Design, Placement, Sample
from tenfold.comparison.setup import Setup
from tenfold.comparison.verdict import Unsampled
from tenfold.data.table import Table
from tenfold.evaluation.labels import read_truth
from tenfold.evaluation.predictions import predict
from tenfold.evaluation.reservoir import predictions_kept
from tenfold.evaluation.running_scores import RunningScores
from tenfold.findings.finding import Finding
from tenfold.inference.intervals import Estimate
from tenfold.runtime.model import FittedModel

HURRIED_ROWS = 10_000  # that are kept for the intervals under a time limit


def score_unsampled(
    setup: Setup, sample: Sample, model: FittedModel, emit: Listener, deadline: float
) -> tuple[Unsampled, list[Finding]]:
    """One batch is scored whatever the deadline."""
    objective, design, done = setup.objective, sample.design, 0
    size = (
        predictions_kept(len(objective.target.classes)) if setup.options.time_limit is None else HURRIED_ROWS
    )
    scores = RunningScores(objective, setup.reported, size)
    for first, table in sample.source.batches(shuffled=setup.options.time_limit is not None):
        if scores.kept.seen and time.monotonic() > deadline:
            break
        emit(Working("Scoring the other rows", done, sample.table_rows))
        placed, done = design.place(first, table), done + table.frame.height
        if placed.scorable.any():
            outside, facts = taken_outside(design, first, table, placed, placed.scorable)
            truth = read_truth(outside, objective.target)
            if len(truth.rows):
                predictions = replace(predict(model, objective, outside, truth), **facts)
                scores.add(predictions.labelled, placed.keys[placed.scorable][truth.rows])
    unsampled = described(sample, scores.kept.seen, scores.estimates(setup.options.seed))
    return unsampled, list(_findings(sample, done))


def taken_outside(
    design: Design, first: int, table: Table, placed: Placement, wanted: Array
) -> tuple[Table, dict[str, Any]]:
    """Those rows, with their groups, and weights that give back to each class what the sample took."""
    rows = np.flatnonzero(wanted)
    facts = {"weights": design.own_weights(table, rows, first)}
    if design.lifts:
        facts["weights"] = facts["weights"] / (1 - placed.chances[rows])
    if design.roles.group:
        facts["groups"] = placed.keys[rows]
    return replace(table, frame=table.frame[rows]), facts


def described(sample: Sample, rows: int, estimates: dict[str, Estimate]) -> Unsampled:
    design = sample.design
    return Unsampled(rows, estimates, sample.table_rows, list(design.lifts), later=design.clock is not None)


def _findings(sample: Sample, done: int) -> Iterator[Finding]:
    if done < sample.table_rows:
        message = f"The time limit stopped the scoring after {done:,} of the {sample.table_rows:,} rows."
        yield Finding(
            "time_limit", None, f"{message} If their order means something, the scores may mislead."
        )
