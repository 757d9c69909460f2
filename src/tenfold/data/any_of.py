"""Labels of which a row may have any number: one yes-or-no column each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.labels import MOST_CLASSES, Labels, label_cells
from tenfold.data.table import Table
from tenfold.data.target import Target
from tenfold.errors import TenfoldError, listing

YES = ("1", "1.0", "1,0", "+1", "true", "t", "yes", "y", "x")
NO = ("0", "0.0", "0,0", "-1", "-1.0", "false", "f", "no", "n")


def any_of(table: Table, names: Sequence[str]) -> Labels:
    if len(names) > MOST_CLASSES:
        raise TenfoldError(f"There are {len(names):,} labels, and the limit is {MOST_CLASSES:,}. Name fewer.")
    rows, truth = label_answers(table, names)
    if not (truth.any(axis=0) & ~truth.all(axis=0)).any():
        raise TenfoldError(
            f"None of the labels {listing(names)} varies among the rows that have them all filled in. "
            "Mark each cell 1 or 0, or name other --labels."
        )
    return Labels(Target("any_of", tuple(names), tuple(names)), rows, truth)


def label_answers(table: Table, names: Sequence[str]) -> tuple[Array, Array]:
    """The rows whose labels are known, and those labels. If no cell says no outright, an empty one does."""
    answers = np.column_stack([_answers(table, name) for name in names])
    if not (answers == 0).any():
        answers = np.nan_to_num(answers)
    rows = np.flatnonzero(~np.isnan(answers).any(axis=1))
    return rows, answers[rows] == 1


def _answers(table: Table, name: str) -> Array:
    cells = label_cells(table, name).cast(pl.String).str.strip_chars()
    words = cells.str.to_lowercase()
    others = cells.filter(~words.is_in([*YES, *NO])).unique(maintain_order=True)
    if len(others):
        raise TenfoldError(
            f'The label "{name}" must be 1 or 0 (or yes or no), but it holds {listing(others, 3)}. '
            "For one class a row, use --target."
        )
    return words.is_in(YES).cast(pl.Float64).to_numpy()
