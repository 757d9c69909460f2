"""From the label columns to class codes, once, at the boundary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.table import Table, cells_of
from tenfold.data.target import Label, Target
from tenfold.errors import TenfoldError, counted, listing

MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Labels:
    target: Target
    rows: Array  # positions of the rows that have a label
    truth: Array  # their codes; for any-of, rows by labels


def label_cells(table: Table, name: str) -> pl.Series:
    """A label column in the user's own values, null where there is no label."""
    cells = cells_of(table.frame, name)
    if cells.dtype.is_float():
        return cells.set(~cells.is_finite().fill_null(False), None)
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise TenfoldError(f'The column "{name}" holds lists or objects. Give one plain label in each cell.')
    cells = cells.cast(pl.String)
    blank = cells.str.strip_chars().is_in(["", *table.options.missing]).fill_null(True)
    return cells.set(blank, None)


def one_of(table: Table, name: str, trusted: bool = False) -> Labels:
    """One class a row. A trusted column counts as classes even if it looks like a quantity."""
    cells = label_cells(table, name)
    rows = np.flatnonzero(cells.is_not_null().to_numpy())
    cells = cells.drop_nulls()
    distinct = cells.unique()
    if not trusted:
        _refuse_non_classes(table, name, cells, len(distinct))
    check_class_count(distinct.head(MOST_CLASSES + 1).to_list(), name)
    classes = _in_order(distinct.to_list())
    truth = cells.replace_strict(classes, range(len(classes)), return_dtype=pl.Int64).to_numpy()
    kind = "binary" if len(classes) == 2 else "multiclass"
    return Labels(Target(kind, (name,), tuple(classes)), rows, truth)


def with_positive(labels: Labels, positive: object) -> Labels:
    """Settle the positive class of two: the one asked for, or else the rarer."""
    target = labels.target
    if target.any_of or len(target.classes) != 2:
        if positive is not None:
            raise TenfoldError(
                f"--positive needs exactly two classes, and there are {len(target.classes)}. Leave it out."
            )
        return labels
    counts = np.bincount(labels.truth, minlength=2)
    code = int(counts[1] <= counts[0]) if positive is None else target.code(positive, "--positive")
    return replace(labels, target=replace(target, positive=code))


def check_class_count(classes: Sequence[object], name: str) -> None:
    if len(classes) > MOST_CLASSES:
        raise TenfoldError(
            f'"{name}" has more than {MOST_CLASSES:,} classes, which is the limit. '
            "Merge the rare ones, or choose another --target."
        )
    if len(classes) < 2:
        found = f"only one class, {listing(classes)}" if classes else "no labels"
        raise TenfoldError(
            f'"{name}" has {found}. Classification needs at least two classes: '
            "add rows of another class, or choose another --target."
        )


def _in_order(classes: list[Label]) -> list[Label]:
    try:
        return sorted(classes, key=lambda label: (float(label), str(label)))
    except ValueError:
        return sorted(classes)


def _refuse_non_classes(table: Table, name: str, cells: pl.Series, distinct: int) -> None:
    if distinct <= 10 and distinct < len(cells):
        return
    typed = decide_columns(table, [name])
    evidence = f"{distinct:,} different values in {counted(len(cells), 'row')}"
    override = f"If they really are classes, add `--kind {name}=categorical`."
    if typed.columns[0].kind == "continuous":
        numbers = cells_of(typed.frame, name).drop_nulls()
        scarce = sum(count < 5 for count in Counter(numbers).values())
        if (numbers != numbers.floor()).any() or (distinct > 20 and scarce > distinct / 20):
            raise TenfoldError(
                f'"{name}" looks like a quantity, not a class: {evidence}. tenfold does classification, '
                f"so cut it into ranges or choose another --target. {override}"
            )
    if distinct > 20 and distinct > len(cells) / 2:
        raise TenfoldError(
            f'"{name}" does not look like a class: {evidence}. Choose another --target. {override}'
        )
