"""Rows that follow each other in time, while the folds are shuffled."""

import re
from collections.abc import Iterator

import numpy as np

from tenfold.data.task import Task
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.likeness import MOST_COLUMNS, MOST_PAIRS, class_likeness, column_likeness
from tenfold.findings.sample import Sample

TIME_NAME = re.compile(r"(^|[\W_])(time|timestamp|date|day|week|month|year|period)$", re.IGNORECASE)
FEWEST_ROWS = 50
FEWEST_TIMES = 10
MOST_CANDIDATES = 10
ALIKE = 0.5
NEAR_COPIES = 0.9


def time_findings(sample: Sample) -> Iterator[Finding]:
    """At most one, since there is one --time."""
    dates = sample.of_kind("date")
    named = sample.of_kind("continuous") & [bool(TIME_NAME.search(c.name)) for c in sample.block.columns]
    candidates = np.flatnonzero((dates | named) & (sample.distinct >= FEWEST_TIMES))
    for position in candidates[:MOST_CANDIDATES].tolist() if len(sample) >= FEWEST_ROWS else []:
        steps = np.diff(sample.block.values[:, position])
        in_order = max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.99
        if not in_order and not dates[position]:
            continue
        first, second = sample.order[position, :-1], sample.order[position, 1:]
        shared_class = class_likeness(sample, first, second)
        near, _ = column_likeness(sample, first, second, but=position)
        # A date that the file is not sorted by may be a mere feature, such as a date of birth.
        by_class = shared_class > (0 if in_order else ALIKE)
        if by_class or (len(near) and np.median(near) >= ALIKE):
            name = sample.name(position)
            yield Finding(
                "time_order",
                name,
                f'Rows that are close in "{name}" are alike in {"class" if by_class else "other columns"}. '
                "Shuffled folds let a model see the future, which flatters. To train on the past and test on "
                f"what follows, add {option_text('--time', name)}.",
            )
            return


def neighbour_findings(task: Task, sample: Sample) -> Iterator[Finding]:
    """A sequence with no column to show it: most measurements hardly move from one row to the next."""
    positions = np.flatnonzero(sample.of_kind("continuous") & (sample.commonest < 0.5))[:MOST_COLUMNS]
    if len(positions) < 3 or len(sample) < FEWEST_ROWS:
        return
    rows = sample.rows[sample.rows > 0][:MOST_PAIRS]
    # Rows of one class are the yardstick, so that a file sorted by class is no sequence.
    rows = rows if task.target.any_of else rows[np.argsort(task.truth[rows], kind="stable")]
    own, before = (sample.block.values[np.ix_(at, positions)] / 2 for at in (rows, rows - 1))
    step, usual = (
        np.median(np.nan_to_num(np.abs(gaps), nan=np.inf), axis=0)
        for gaps in (own - before, own[1:] - own[:-1])
    )
    steady = int((step < usual * np.sqrt(1 - NEAR_COPIES)).sum())
    if steady > 2 / 3 * len(positions):
        yield Finding(
            "time_order",
            None,
            f"Each row nearly repeats the one before in {steady} of {len(positions)} measurements, as in "
            "a recording. Shuffled folds then flatter. Name a column of times with `--time`, or of "
            "recordings with `--group`.",
        )
