"""Rows put together from the cells of other rows, on which reasons and effects are measured."""

from dataclasses import replace

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import ReadOptions, Table, cells_of
from tenfold.runtime.model import FittedModel


class Hybrids:
    """`frame` holds typed cells, of every column that the model reads."""

    def __init__(self, model: FittedModel, frame: pl.DataFrame) -> None:
        self._model, self._frame, self._block = model, frame, model.schema.encode(frame)

    def own_probabilities(self) -> Array:
        rows = np.arange(len(self._block))
        return self.probabilities(rows[:, None].repeat(len(self._block.columns), axis=1), rows)

    def probabilities(self, donors: Array, own: Array) -> Array:
        """`donors` says from which row each feature comes. Any other column comes from the `own` row."""
        block, adapter = self._block, self._model.frame_adapter
        mixed = replace(
            block,
            values=np.take_along_axis(block.values, donors, axis=0),
            counts={at: counts[donors[:, at]] for at, counts in block.counts.items()},
            vectors={at: vectors[donors[:, at]] for at, vectors in block.vectors.items()},
        )
        if adapter is not None:
            rows = dict(zip((column.name for column in block.columns), donors.T, strict=True))
            cells = {
                each.name: cells_of(self._frame, each.name).gather(rows.get(each.name, own))
                for each in adapter.columns
            }
            table = Table("the rows", pl.DataFrame(cells), ReadOptions(decimal="."))
            mixed = replace(mixed, frame=adapter.frame(None, table))
        elif not mixed.vectors:  # rows often have a cell in common, so many hybrids are equal
            _, distinct, places = np.unique(mixed.row_keys(), return_index=True, return_inverse=True)
            return self._model.probabilities(mixed.take(distinct))[places]
        return self._model.probabilities(mixed)


def typed_rows(model: FittedModel, frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """Some rows of a task's frame, with the columns that the model reads."""
    return pl.DataFrame({each.name: cells_of(frame, each.name).gather(rows) for each in model.read_columns})


def cell_texts(cells: pl.Series) -> pl.Series:
    """Typed cells as a person would write them."""
    texts = cells.alias("cells").cast(pl.String)
    if cells.dtype.is_float():
        return texts.str.strip_suffix(".0")
    return texts.str.replace(r"( 00:00:00)?\.0+$", "") if cells.dtype.is_temporal() else texts
