"""Classes that form a tree: one column for each level, top level first."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.labels import Labels, check_class_count, label_cells
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError

Path = tuple[str | None, ...]
MOST_LEVELS = 32


def hierarchy(table: Table, names: Sequence[str]) -> Labels:
    """Each distinct path is a class. A branch may skip a level, or end early."""
    if not 2 <= len(names) <= MOST_LEVELS:
        raise TenfoldError(
            f"--hierarchy takes from 2 to {MOST_LEVELS} columns, top level first. For one, use --target."
        )
    rows, of_rows = read_paths(table, names)
    paths = sorted(set(of_rows), key=lambda path: [step or "" for step in path])
    _check_parents(paths, names)
    classes = _class_names(paths)
    check_class_count(classes, names[-1])
    codes = {path: code for code, path in enumerate(paths)}
    target = Target("hierarchy", tuple(names), classes, paths=tuple(paths))
    return Labels(target, rows, np.array([codes[path] for path in of_rows]))


def read_paths(table: Table, names: Sequence[str]) -> tuple[Array, list[Path]]:
    """The rows that have a value at some level, and their paths."""
    levels = pl.DataFrame(
        {str(at): label_cells(table, name).cast(pl.String) for at, name in enumerate(names)}
    )
    labelled = levels.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return np.flatnonzero(labelled.to_numpy()), levels.filter(labelled).rows()


def _check_parents(paths: list[Path], names: Sequence[str]) -> None:
    parents: dict[tuple[int, str], tuple[int, str] | None] = {}
    for path in paths:
        nodes = [(level, step) for level, step in enumerate(path) if step is not None]
        for parent, node in zip([None, *nodes], nodes, strict=False):
            if parents.setdefault(node, parent) != parent:
                one, other = ("none" if each is None else f'"{each[1]}"' for each in (parents[node], parent))
                raise TenfoldError(
                    f'"{node[1]}" in "{names[node[0]]}" has two parents: {one} and {other}. A class may have '
                    "one. Mend the rows or rename one of the two, and list --hierarchy top level first."
                )


def _class_names(paths: list[Path]) -> tuple[str, ...]:
    """The last step, or the whole path where two classes end in the same word."""
    steps = [[step for step in path if step is not None] for path in paths]
    endings = Counter(path[-1] for path in steps)
    return tuple(
        named[-1] if endings[named[-1]] == 1 else " > ".join(step or "-" for step in path)
        for named, path in zip(steps, paths, strict=True)
    )
