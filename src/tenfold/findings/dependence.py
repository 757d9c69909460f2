"""Rows that are not independent, so that shuffled folds leak: groups, time order and duplicates."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tenfold.arrays import Array
from tenfold.data.kinds import IDENTIFIER_NAME
from tenfold.data.task import Task
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.sample import TableSample
from tenfold.runtime.schema import FeatureBlock

SOURCE_NAME = re.compile(
    r"(subject|patient|participant|person|speaker|user|customer|client|household|session|recording)"
    r"[\W_]?(id|no|nr|number|code|name)?",
    re.IGNORECASE,
)
TIME_NAME = re.compile(r"(^|[\W_])(time|timestamp|date|day|week|month|year|period)$", re.IGNORECASE)

# A similarity is 0 for unrelated rows, and 1 for equal ones.
SIMILAR = 0.5
NEARLY_EQUAL = 0.9
CONSTANT = 0.98
STANDARD_ERRORS = 4  # a similarity of classes below this many could be chance
FEWEST_DIFFERING_PAIRS = 10  # that chance would bring, for a column to be compared
MOST_PAIRS, MOST_COLUMNS = 2000, 100  # that are compared, which keeps the checks quick
FEWEST_GROUPS = 20
FEWEST_NAMED_GROUPS = 5  # where the column is named like an identifier or a source
SHORTEST_SEQUENCE = 50  # rows


def group_findings(sample: TableSample) -> Iterator[Finding]:
    """At most one, since there is one --group."""
    for position in _group_columns(sample):
        if evidence := _group_evidence(sample, position):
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


def _group_columns(sample: TableSample) -> list[int]:
    """Columns of names or whole numbers with many values that repeat, the likeliest first."""
    whole = sample.of_kind("continuous") & ~(sample.values > np.floor(sample.values)).any(axis=1)
    repeats = (len(sample) - sample.distinct >= 20) & (sample.mode_share <= 0.25)
    positions = np.flatnonzero((whole | sample.of_kind("categorical")) & repeats).tolist()
    named = {at: _is_named(sample.name(at)) for at in positions}
    kept = [
        at for at in positions if sample.distinct[at] >= (FEWEST_NAMED_GROUPS if named[at] else FEWEST_GROUPS)
    ]
    return sorted(kept, key=lambda at: (not named[at], whole[at], -sample.distinct[at]))[:30]


def _group_evidence(sample: TableSample, position: int) -> str | None:
    order, tied, name = sample.order[position], sample.tied[position], sample.name(position)
    first, second = order[:-1][tied], order[1:][tied]
    shared_class = class_similarity(sample, first, second)
    source = bool(SOURCE_NAME.fullmatch(name))
    if not source and not shared_class:
        return None
    near, equal = column_similarity(sample, first, second, skip=position)
    # A measurement also makes rows alike in class and in related measurements, so it has to show more.
    labelling = _is_named(name) or sample.block.columns[position].kind == "categorical"
    if (constant := int((equal >= CONSTANT).sum())) >= 2:
        return f"which agree in {constant} other columns"
    if source and sample.distinct[position] >= FEWEST_GROUPS and not shared_class:
        return "and its name suggests where they came from"
    if not labelling and not _in_even_runs(sample, position):
        return None
    if shared_class >= SIMILAR or (source and shared_class):
        return "which tend to share their class"
    if len(near) and np.median(near) >= (SIMILAR / 5 if source else SIMILAR):
        return "which are alike in other columns"
    return None


def _in_even_runs(sample: TableSample, position: int) -> bool:
    """Whether each value's rows stand together in the file, and about as many for each."""
    values = sample.as_in_source(position)[: len(sample)]
    starts = np.flatnonzero(values[1:] != values[:-1])
    sizes = np.diff(starts)
    return bool(1 < len(sizes) < len(np.unique(values)) and sizes.std() <= 0.3 * sizes.mean())


def time_findings(sample: TableSample) -> Iterator[Finding]:
    """At most one, since there is one --time."""
    dates = sample.of_kind("date")
    named = sample.of_kind("continuous") & [bool(TIME_NAME.search(c.name)) for c in sample.block.columns]
    candidates = np.flatnonzero((dates | named) & (sample.distinct >= 10))
    for position in candidates[:10].tolist() if len(sample) >= SHORTEST_SEQUENCE else []:
        steps = np.diff(sample.as_in_source(position))
        in_order = max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.99
        if not in_order and not dates[position]:
            continue
        first, second = sample.order[position, :-1], sample.order[position, 1:]
        shared_class = class_similarity(sample, first, second)
        near, _ = column_similarity(sample, first, second, skip=position)
        # A date that the file is not sorted by may be a mere feature, such as a date of birth.
        by_class = shared_class > (0 if in_order else SIMILAR)
        if by_class or (len(near) and np.median(near) >= SIMILAR):
            name = sample.name(position)
            yield Finding(
                "time_order",
                name,
                f'Rows that are close in "{name}" are alike in {"class" if by_class else "other columns"}. '
                "Shuffled folds let a model see the future, which flatters. To train on the past and test on "
                f"what follows, add {option_text('--time', name)}.",
            )
            return


def neighbour_findings(task: Task, sample: TableSample) -> Iterator[Finding]:
    """A sequence with no column to show it: most measurements hardly move from one row to the next."""
    positions = np.flatnonzero(sample.of_kind("continuous") & (sample.mode_share < 0.5))[:MOST_COLUMNS]
    if len(positions) < 3 or len(sample) < SHORTEST_SEQUENCE:
        return
    places = np.argsort(sample.source_order)
    rows = sample.rows[places[sample.rows] > 0][:MOST_PAIRS]
    # Compare with random rows of the same class, so that a file sorted by class does not count.
    rows = rows if task.target.any_of else rows[np.argsort(task.truth[rows], kind="stable")]
    previous = sample.source_order[places[rows] - 1]
    own, before = (sample.block.values[np.ix_(at, positions)] / 2 for at in (rows, previous))
    step, usual = (
        np.median(np.nan_to_num(np.abs(gaps), nan=np.inf), axis=0)
        for gaps in (own - before, own[1:] - own[:-1])
    )
    steady = int((step < usual * np.sqrt(1 - NEARLY_EQUAL)).sum())
    if steady > 2 / 3 * len(positions):
        yield Finding(
            "time_order",
            None,
            f"Each row nearly repeats the one before in {steady} of {len(positions)} measurements, as in "
            "a recording. Shuffled folds then flatter. Name a column of times with `--time`, or of "
            "recordings with `--group`.",
        )


def class_similarity(sample: TableSample, first: Array, second: Array) -> float:
    """Cohen's kappa between the pairs' classes, over all targets. It is 0 where chance could explain it."""
    if not sample.targets:
        return 0.0
    differing = np.mean([(target.codes[first] != target.codes[second]).mean() for target in sample.targets])
    chance = np.mean(
        [1 - ((np.bincount(target.codes) / len(sample)) ** 2).sum() for target in sample.targets]
    )
    noise = np.sqrt(2 * chance * (1 - chance) / len(first))  # doubled, since a row is in two pairs
    return float(1 - differing / chance) if chance - differing > STANDARD_ERRORS * noise else 0.0


def column_similarity(sample: TableSample, first: Array, second: Array, skip: int) -> tuple[Array, Array]:
    """For each other column that varies enough: how near the pairs' values are, and how often equal."""
    step = -(-len(first) // MOST_PAIRS)
    first, second = first[::step], second[::step]
    usable = ((1 - sample.match_chance) * len(first) >= FEWEST_DIFFERING_PAIRS) & ~sample.of_kind("text")
    usable[skip] = False
    positions = np.flatnonzero(usable)[:MOST_COLUMNS]
    steps = sample.ranks[np.ix_(positions, first)] - sample.ranks[np.ix_(positions, second)]
    equal = 1 - (steps != 0).mean(axis=1) / (1 - sample.match_chance[positions])
    spread = 2 * sample.ranks[positions, :MOST_PAIRS].var(axis=1).clip(min=1e-9)
    near = 1 - (steps**2).mean(axis=1) / spread
    return np.where(sample.of_kind("categorical")[positions], equal, near), equal


def duplicate_row_findings(task: Task, sample: TableSample) -> Iterator[Finding]:
    """Copies within one group or one given fold stay on one side of every split."""
    rows = len(sample.block)
    keys = _row_keys(sample.block)
    units = task.groups if task.folds is None else task.folds
    apart = rows if units is None else _count_distinct(keys + units.astype(np.uint64))
    copies = apart - _count_distinct(keys)
    if copies < max(5, rows * 0.02):
        return
    if _share_labels(task, keys) and copies >= 2 * _repeated_by_chance(task, sample) * rows:
        yield Finding(
            "duplicate_rows",
            None,
            f"{copies:,} of the {rows:,} rows ({copies / rows:.0%}) repeat another in every feature, so "
            "models are tested on rows they were trained on. If they are copies, that flatters: remove them, "
            "or tie them together with `--group`.",
        )


def _share_labels(task: Task, keys: Array) -> bool:
    """Whether equal rows have equal labels, as copies do and rows that merely coincide often do not."""
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    conflicts = (task.truth[order[same]] != task.truth[order[same + 1]]).reshape(len(same), -1).any(axis=1)
    return bool(conflicts.mean() <= 0.1)


def _repeated_by_chance(task: Task, sample: TableSample) -> float:
    """The share of rows that would repeat an earlier one if the columns were unrelated within a class."""
    if sample.block.positions("text"):
        return 0.0
    if len(sample) == len(sample.block):
        classes = np.zeros(len(sample)) if task.target.any_of else task.truth[sample.rows]
        shuffles = np.argsort(classes + np.random.default_rng(0).random(sample.values.shape), axis=1)
        unrelated = np.take_along_axis(sample.values, shuffles, axis=1).T
        return 1 - _count_distinct(FeatureBlock((), unrelated).row_keys()) / len(sample)
    matches = max(len(sample.block) * float(sample.match_chance.prod()), 1e-12)
    return float(1 + np.expm1(-matches) / matches)


def _row_keys(block: FeatureBlock) -> Array:
    """A hash of each row, computed in pieces that fit the processor's cache."""
    bare, starts = replace(block, frame=None), range(8192, len(block), 8192)
    return np.concatenate([bare.take(rows).row_keys() for rows in np.split(np.arange(len(block)), starts)])


def _count_distinct(keys: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))
