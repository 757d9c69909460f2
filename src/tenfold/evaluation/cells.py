"""Columns of labels and of numbers, checked."""

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.kinds import decide_columns
from tenfold.data.labels import label_cells
from tenfold.data.table import Table, cells_of
from tenfold.errors import TenfoldError, counted, listing
from tenfold.evaluation.request import Source


def labels_of(table: Table, name: str) -> pl.Series:
    """Null where there is no label."""
    cells = label_cells(table, name)
    if cells.dtype != pl.String or table.separator is None:
        return cells
    # `tenfold predict` guards a label that a spreadsheet would run as a formula.
    return cells.str.replace(r"^'(\s*[-+=@])", "${1}")


def numbers_of(table: Table, source: Source) -> Array:
    """(rows, columns), with NaN where a cell is missing."""
    wanted = f"{source.option} needs finite numbers"
    remedy = "For a column of classes, use --predicted."
    try:
        typed = decide_columns(table, source.columns, dict.fromkeys(source.columns, "continuous"))
    except TenfoldError:
        raise TenfoldError(f'{wanted}, and "{source.name}" holds something else. {remedy}') from None
    for name, misfit in typed.misfits.items():
        raise TenfoldError(
            f'{wanted}, and "{name}" has {counted(misfit.count, "cell")} such as {listing(misfit.examples)}. '
            f"Mend them, or name them with --missing. {remedy}"
        )
    return np.column_stack([cells_of(typed.frame, name).to_numpy() for name in source.columns])


def check_probabilities(values: Array, source: Source, rows: Array) -> None:
    """`rows` are the positions of the values in the table."""
    for row, column in np.argwhere((values < 0) | (values > 1))[:1]:
        raise TenfoldError(
            f'"{source.columns[column]}" holds {values[row, column]:g} in data row {rows[row] + 1:,}, and '
            "--probabilities needs numbers from 0 to 1. For other scores of two classes, use --score."
        )
    sums = values.sum(axis=1)
    worst = int(np.abs(sums - 1).argmax())
    rounding = min(0.005 * len(source.columns), 0.05) + 0.001  # each may be written with two decimals
    if abs(sums[worst] - 1) > rounding:
        raise TenfoldError(
            f"{listing(source.columns)} sum to {sums[worst]:.4g} in data row {rows[worst] + 1:,}, not 1. "
            "Give --probabilities one model's column for every class."
        )
