"""Warnings about single values: wild numbers, and levels that are spelt almost alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tenfold.data.target import loose_spelling
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.features.conditioning import wild_cells
from tenfold.findings.finding import Finding, option_text
from tenfold.runtime.schema import FeatureBlock

# Rules of thumb, in ranges of a column's other values. A long tail has wide gaps of its own.
WILD_GAP = 100
CODE_GAP = 3  # for a number such as -999
CODE = re.compile(r"-?9{2,}[78]?(\.9+)?")
FEWEST_ROWS = 20
LEVELS_FOR_A_SET = 100  # among more, one pair of spellings changes little


def cell_findings(task: Task, block: FeatureBlock) -> Iterator[Finding]:
    yield from _wild(block)
    yield from _similar_levels(task)


def alike_sets(names: Iterable[str]) -> list[list[str]]:
    alike = defaultdict(list)
    for name in names:
        alike[loose_spelling(name)].append(name)
    return [each for each in alike.values() if len(each) > 1]


def _wild(block: FeatureBlock) -> Iterator[Finding]:
    positions, found = block.positions("continuous"), []
    values = block.values[:, positions]
    for at, rows in wild_cells(values, CODE_GAP).items() if len(block) >= FEWEST_ROWS else ():
        cells = values[:, at]
        codes = [value for value in np.unique(cells[rows]) if CODE.fullmatch(f"{value:.15g}")]
        wild = np.isin(cells, codes)
        wild[wild_cells(cells[:, None], WILD_GAP).get(0, [])] = True
        if wild.any():
            found.append((block.columns[positions[at]].name, cells[wild], cells[~wild]))
    if not found:
        return
    name, wild, tame = found[0]
    shown = [f"{value:.15g}" for value in np.unique(wild)]
    others = f" So it is with {listing((each[0] for each in found[1:]), 3)}." if found[1:] else ""
    yield Finding(
        "wild_cells",
        name,
        f'"{name}" has {counted(len(wild), "cell")} ({listing(shown, 3)}) far from its other values, which '
        f"run from {np.nanmin(tame):.6g} to {np.nanmax(tame):.6g}.{others} They were kept. Mend any "
        f"errors, and name a code for a missing value, as in {option_text('--missing', shown[0])}.",
    )


def _similar_levels(task: Task) -> Iterator[Finding]:
    found = {}
    for column in task.columns:
        sets = alike_sets(column.levels) if column.spelling == "text" else []
        if sets and len(sets) * LEVELS_FOR_A_SET >= len(column.levels):
            found[column.name] = sets
    if not found:
        return
    name, *rest = found
    shown = "; ".join(listing(levels, 4) for levels in found[name][:3])
    others = f" So it is with {listing(rest, 3)}." if rest else ""
    yield Finding(
        "similar_levels",
        name,
        f'"{name}" has values that are spelt almost alike, and were kept apart: {shown}.{others} '
        "If they are the same, mend the file.",
    )
