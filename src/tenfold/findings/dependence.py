"""Rows that are not independent, by group or by time, while the folds are shuffled."""

import re
from collections.abc import Iterator

import numpy as np

from tenfold.data.kinds import IDENTIFIER_NAME
from tenfold.data.task import Task
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.sample import MOST_COLUMNS, MOST_PAIRS, Sample, class_likeness, column_likeness

SOURCE_NAME = re.compile(
    r"(subject|patient|participant|person|speaker|user|customer|client|household|session|recording)"
    r"[\W_]?(id|no|nr|number|code|name)?",
    re.IGNORECASE,
)
FEWEST_GROUPS = 20
FEWEST_NAMED_GROUPS = 5
LARGEST_GROUP = 0.25
FEWEST_PAIRS = 20
MOST_CANDIDATES = 30
CONSTANT = 0.98
ALIKE = 0.5

TIME_NAME = re.compile(r"(^|[\W_])(time|timestamp|date|day|week|month|year|period)$", re.IGNORECASE)
FEWEST_ROWS = 50
FEWEST_TIMES = 10
MOST_ORDERINGS = 10
NEAR_COPIES = 0.9


def group_findings(sample: Sample) -> Iterator[Finding]:
    """At most one, since there is one --group."""
    for position in _candidates(sample):
        if evidence := _evidence(sample, position):
            name, values = sample.name(position), sample.block.values[:, position]
            groups = len(np.unique(values))
            if len(values) >= 1.5 * groups:
                yield Finding(
                    "grouped_rows",
                    name,
                    f'The rows seem to come in groups: "{name}" has {groups:,} values with about '
                    f"{len(values) / groups:,.0f} rows each, {evidence}. Shuffled folds split the groups, "
                    f"which flatters. To test on new ones, add {option_text('--group', name)}.",
                )
                return


def _is_named(name: str) -> bool:
    return bool(SOURCE_NAME.fullmatch(name) or IDENTIFIER_NAME.search(name))


def _candidates(sample: Sample) -> list[int]:
    """Columns of names or whole numbers with many values that repeat, the likeliest first."""
    whole = sample.of_kind("continuous") & ~(sample.values > np.floor(sample.values)).any(axis=1)
    repeats = (len(sample) - sample.distinct >= FEWEST_PAIRS) & (sample.commonest <= LARGEST_GROUP)
    positions = np.flatnonzero((whole | sample.of_kind("categorical")) & repeats).tolist()
    named = {at: _is_named(sample.name(at)) for at in positions}
    kept = [
        at for at in positions if sample.distinct[at] >= (FEWEST_NAMED_GROUPS if named[at] else FEWEST_GROUPS)
    ]
    return sorted(kept, key=lambda at: (not named[at], whole[at], -sample.distinct[at]))[:MOST_CANDIDATES]


def _evidence(sample: Sample, position: int) -> str | None:
    order, tied, name = sample.order[position], sample.tied[position], sample.name(position)
    first, second = order[:-1][tied], order[1:][tied]
    shared_class = class_likeness(sample, first, second)
    source = bool(SOURCE_NAME.fullmatch(name))
    if not source and not shared_class:
        return None
    near, equal = column_likeness(sample, first, second, but=position)
    # A measurement also makes rows alike in class and in related measurements, so it has to show more.
    labelling = _is_named(name) or sample.block.columns[position].kind == "categorical"
    if (constant := int((equal >= CONSTANT).sum())) >= 2:
        return f"which agree in {constant} other columns"
    if source and sample.distinct[position] >= FEWEST_GROUPS and not shared_class:
        return "and its name suggests where they came from"
    if not labelling and not _in_even_runs(sample, position):
        return None
    if shared_class >= ALIKE or (source and shared_class):
        return "which tend to share their class"
    if len(near) and np.median(near) >= (ALIKE / 5 if source else ALIKE):
        return "which are alike in other columns"
    return None


def _in_even_runs(sample: Sample, position: int) -> bool:
    """Whether each value's rows stand together in the file, and about as many for each."""
    values = sample.block.values[: len(sample), position]
    starts = np.flatnonzero(values[1:] != values[:-1])
    sizes = np.diff(starts)
    return bool(1 < len(sizes) < len(np.unique(values)) and sizes.std() <= 0.3 * sizes.mean())


def time_findings(sample: Sample) -> Iterator[Finding]:
    """At most one, since there is one --time."""
    dates = sample.of_kind("date")
    named = sample.of_kind("continuous") & [bool(TIME_NAME.search(c.name)) for c in sample.block.columns]
    candidates = np.flatnonzero((dates | named) & (sample.distinct >= FEWEST_TIMES))
    for position in candidates[:MOST_ORDERINGS].tolist() if len(sample) >= FEWEST_ROWS else []:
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
