"""Warnings about single values: wild numbers, and levels that are spelt almost alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tenfold.data.target import loose_spelling
from tenfold.data.task import Task
from tenfold.errors import counted, listing
from tenfold.features.conditioning import wild_cells
from tenfold.findings.finding import Finding, likewise, option_text
from tenfold.runtime.schema import FeatureBlock

# A wild cell lies this many ranges beyond its column's other values. A long tail has wide gaps of its own.
WILD_GAP = 100
CODE_GAP = 3  # for a number such as -999
CODE = re.compile(r"-?9{2,}[78]?(\.9+)?")


def alike_sets(names: Iterable[str]) -> list[list[str]]:
    alike = defaultdict(list)
    for name in names:
        alike[loose_spelling(name)].append(name)
    return [each for each in alike.values() if len(each) > 1]


def wild_cell_findings(block: FeatureBlock) -> Iterator[Finding]:
    found = []
    for at in block.positions("continuous") if len(block) >= 20 else ():
        cells = block.values[:, at].copy()
        if (rows := wild_cells(cells[:, None], CODE_GAP).get(0)) is None:
            continue
        codes = [value for value in np.unique(cells[rows]) if CODE.fullmatch(f"{value:.15g}")]
        wild = np.isin(cells, codes)
        wild[wild_cells(cells[:, None], WILD_GAP).get(0, [])] = True
        if wild.any():
            found.append((block.columns[at].name, cells[wild], cells[~wild]))
    if not found:
        return
    name, wild, usual = found[0]
    shown = [f"{value:.15g}" for value in np.unique(wild)]
    others = likewise([each[0] for each in found[1:]])
    yield Finding(
        "wild_cells",
        name,
        f'"{name}" has {counted(len(wild), "cell")} ({listing(shown, 3)}) far from its other values, which '
        f"run from {np.nanmin(usual):.6g} to {np.nanmax(usual):.6g}.{others} They were kept. Mend any "
        f"errors, and name a code for a missing value, as in {option_text('--missing', shown[0])}.",
    )


def similar_level_findings(task: Task) -> Iterator[Finding]:
    found = {}
    for column in task.columns:
        sets = alike_sets(column.levels) if column.spelling == "text" else []
        if sets and len(sets) * 100 >= len(column.levels):  # among more, a pair changes little
            found[column.name] = sets
    if not found:
        return
    name, *rest = found
    shown = "; ".join(listing(levels, 4) for levels in found[name][:3])
    yield Finding(
        "similar_levels",
        name,
        f'"{name}" has values that are spelt almost alike, and were kept apart: {shown}.{likewise(rest)} '
        "If they are the same, mend the file.",
    )
