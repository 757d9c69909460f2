"""Rows put together from the cells of other rows, on which reasons and effects are measured."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from tenfold.arrays import Array
from tenfold.data.table import ReadOptions, Table, cells_of
from tenfold.runtime.model import FittedModel
from tenfold.runtime.schema import FeatureBlock


class Hybrids:
    """`frame` holds typed cells, of every column that the model reads."""

    def __init__(self, model: FittedModel, frame: pl.DataFrame) -> None:
        self._model, self._frame, self.block = model, frame, model.schema.arrays(frame)

    def own_probabilities(self) -> Array:
        rows = np.arange(len(self.block))
        return self.probabilities(rows[:, None].repeat(len(self.block.columns), axis=1), rows)

    def probabilities(self, donors: Array, own: Array) -> Array:
        """`donors` says from which row each feature comes. Any other column comes from the `own` row."""
        if (adapter := self._model.frame_adapter) is not None:
            rows = dict(zip((column.name for column in self.block.columns), donors.T, strict=True))
            cells = {
                each.name: cells_of(self._frame, each.name).gather(rows.get(each.name, own))
                for each in adapter.columns
            }
            table = Table("the rows", pl.DataFrame(cells), ReadOptions(decimal="."))
            return self._model.probabilities(replace(self._mixed(donors), frame=adapter.frame(None, table)))
        # Rows often have a cell in common, so many hybrids are equal.
        keys = _gathered(self._hashes, donors).sum(axis=1)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        # They keep their order: trees run much faster where each row is like the last.
        distinct = np.sort(firsts)
        found = self._model.probabilities(self._mixed(donors[distinct]))
        return found[np.searchsorted(distinct, firsts)[places]]

    def _mixed(self, donors: Array) -> FeatureBlock:
        block = self.block
        return replace(
            block,
            values=_gathered(block.values, donors),
            counts={at: counts.take(donors[:, at]) for at, counts in block.counts.items()},
            vectors={at: vectors[donors[:, at]] for at, vectors in block.vectors.items()},
        )

    @cached_property
    def _hashes(self) -> Array:
        """Of each cell with its column. They are well mixed, so that their sum is a hash of a row."""
        bits = np.where(np.isnan(self.block.values), np.inf, self.block.values).view(np.uint64)
        for at in self.block.counts:
            bits[:, at] = cells_of(self._frame, self.block.columns[at].name).hash().to_numpy()
        bits ^= np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
        for _ in range(3):
            bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        return bits


def _gathered(cells: Array, donors: Array) -> Array:
    return cells.take(donors * cells.shape[1] + np.arange(cells.shape[1]))


def typed_rows(model: FittedModel, frame: pl.DataFrame, rows: Array) -> pl.DataFrame:
    """Some rows of a task's frame, with the columns that the model reads."""
    return pl.DataFrame({each.name: cells_of(frame, each.name).gather(rows) for each in model.read_columns})


def cell_texts(cells: pl.Series) -> pl.Series:
    """Typed cells as a person would write them."""
    texts = cells.alias("cells").cast(pl.String)
    if cells.dtype.is_float():
        return texts.str.strip_suffix(".0")
    return texts.str.replace(r"( 00:00:00)?\.0+$", "") if cells.dtype.is_temporal() else texts
