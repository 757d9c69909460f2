"""Rows that belong together, such as the visits of one patient, while the folds are shuffled."""

import re
from collections.abc import Iterator

import numpy as np

from tenfold.data.unusable import IDENTIFIER_NAME
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.likeness import class_likeness, column_likeness
from tenfold.findings.sample import Sample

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
